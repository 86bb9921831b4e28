//! Whole graphs: their edges, and instantiating, updating and launching them.

use crate::model::Handle;
use crate::model::graphs::{Graph, Instance, Node};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// The values of `cudaGraphExecUpdateResult`.
const TOPOLOGY_CHANGED: u64 = 2;
const TYPE_CHANGED: u64 = 3;

/// The versions with a suffix have one more argument, for data on the edges.
pub fn handler(name: &str) -> Option<Handler> {
    Some(match name.strip_prefix("cudaGraph").or(name.strip_prefix("cuGraph"))? {
        "Create" => |call| {
            Status::INVALID_VALUE.unless(call.unsigned(1) == 0)?;
            let graph = call.model.create_graph();
            call.give(0, graph)
        },
        "Destroy" => |call| {
            let graph = call.word(0);
            call.model.graphs.destroy(graph)
        },
        "Clone" => clone,
        "NodeFindInClone" => |call| {
            let original = Some(call.word(1));
            let found = graph(call, 2)?
                .nodes
                .iter()
                .find(|(_, node)| node.original == original)
                .map(|(&handle, _)| handle);
            call.give(0, found.ok_or(Status::INVALID_VALUE)?)
        },
        "GetNodes" => |call| list_nodes(call, |_| true),
        "GetRootNodes" => |call| list_nodes(call, |node| node.dependencies.is_empty()),
        "GetEdges" => |call| list_edges(call, 3),
        "GetEdges_v2" => |call| list_edges(call, 4),
        "NodeGetDependencies" => |call| list_neighbours(call, 2, |(from, to)| (to, from)),
        "NodeGetDependencies_v2" => |call| list_neighbours(call, 3, |(from, to)| (to, from)),
        "NodeGetDependentNodes" => |call| list_neighbours(call, 2, |edge| edge),
        "NodeGetDependentNodes_v2" => |call| list_neighbours(call, 3, |edge| edge),
        "AddDependencies" => |call| change_edges(call, 3, true),
        "AddDependencies_v2" => |call| change_edges(call, 4, true),
        "RemoveDependencies" => |call| change_edges(call, 3, false),
        "RemoveDependencies_v2" => |call| change_edges(call, 4, false),
        "Instantiate" if name.starts_with("cuda") => |call| instantiate(call, call.word(2)),
        "Instantiate" | "Instantiate_v2" => |call| instantiate(call, 0),
        "InstantiateWithFlags" => |call| instantiate(call, call.word(2)),
        "InstantiateWithParams" => |call| {
            let flags = call.read(call.word(2))?;
            instantiate(call, flags).and_then(|()| call.write(call.word(2) + 16, &[0; 12]))
        },
        "ExecGetFlags" => {
            |call| instance(call).map(|it| it.flags).and_then(|flags| call.give(1, flags))
        }
        "ExecUpdate" if name.starts_with("cuda") => update,
        "ExecUpdate_v2" => update,
        "ExecDestroy" => |call| {
            let handle = instance(call).map(drop).map(|()| call.word(0))?;
            let model = &mut *call.model;
            model
                .graphs
                .instances
                .remove(handle)
                .map(|it| it.queues.into_iter().for_each(|queue| model.gpu.close_queue(queue)))
        },
        // There is nothing to prepare on the device.
        "Upload" => |call| instance(call).map(drop).and(call.stream(call.word(1)).map(drop)),
        "Launch" => |call| {
            call.stream(call.word(1)).and_then(|stream| call.launch_graph(call.word(0), stream))
        },
        _ => return None,
    })
}

pub fn graph<'c>(call: &'c mut Caller<'_>, index: usize) -> Outcome<&'c mut Graph> {
    let handle = call.word(index);
    call.model.graphs.graph(handle)
}

/// The one in the first argument.
pub fn instance<'c>(call: &'c mut Caller<'_>) -> Outcome<&'c mut Instance> {
    let handle = call.word(0);
    call.model
        .graphs
        .instances
        .get(handle)
        .map_err(|_| Status::INVALID_VALUE.because("there is no such executable graph"))
}

fn clone(call: &mut Caller<'_>) -> Outcome {
    let (original, model) = (graph(call, 1)?.clone(), &mut *call.model);
    let (clone, handles) =
        (model.create_graph(), Vec::from_iter(original.nodes.keys().map(|_| model.new_handle())));
    for ((&old, node), &new) in original.nodes.iter().zip(&handles) {
        let dependencies = node
            .dependencies
            .iter()
            .filter_map(|other| Some(handles[original.nodes.get_index_of(other)?]))
            .collect();
        model
            .graphs
            .graph(clone)?
            .nodes
            .insert(new, Node { dependencies, original: Some(old), ..node.clone() });
        model.graphs.owners.0.insert(new, clone);
    }
    call.give(0, clone)
}

/// Fills the arrays from the second argument on with `columns`. The argument with `count_index` has
/// their room and takes their length. Without arrays, it takes the length that they need.
fn list(call: &mut Caller<'_>, columns: &[Vec<Handle>], count_index: usize) -> Outcome {
    let count = columns[0].len();
    if call.word(1) == 0 {
        return call.give(count_index, count);
    }
    let room = call.read::<usize>(call.word(count_index))?.min(1 << 24);
    for index in (1..count_index)
        .filter(|&index| index <= columns.len() || call.word(index) != 0)
        .collect::<Vec<_>>()
    {
        // The data of a plain edge is a word of zeros too.
        let mut column = columns.get(index - 1).cloned().unwrap_or_default();
        column.resize(room, 0);
        call.write(call.word(index), bytemuck::cast_slice(&column))?;
    }
    call.give(count_index, count.min(room))
}

fn list_nodes(call: &mut Caller<'_>, is_listed: fn(&Node) -> bool) -> Outcome {
    let nodes = graph(call, 0)?
        .nodes
        .iter()
        .filter(|(_, node)| is_listed(node))
        .map(|(&handle, _)| handle)
        .collect();
    list(call, &[nodes], 2)
}

fn list_edges(call: &mut Caller<'_>, count_index: usize) -> Outcome {
    let columns = graph(call, 0)?.edges().unzip();
    list(call, &<[_; 2]>::from(columns), count_index)
}

/// Lists the ends of the edges that start at a node, once each is `turned`.
fn list_neighbours(
    call: &mut Caller<'_>,
    count_index: usize,
    turned: fn((Handle, Handle)) -> (Handle, Handle),
) -> Outcome {
    let (node, graphs) = (call.word(0), &mut call.model.graphs);
    graphs.node(node)?;
    let graph = *graphs.owners.get(node)?;
    let neighbours = graphs
        .graph(graph)?
        .edges()
        .map(turned)
        .filter(|&(start, _)| start == node)
        .map(|(_, end)| end)
        .collect();
    list(call, &[neighbours], count_index)
}

fn change_edges(call: &mut Caller<'_>, count_index: usize, are_added: bool) -> Outcome {
    let count = call.size(count_index);
    let (starts, ends) = (
        call.read_array::<Handle>(call.word(1), count)?,
        call.read_array::<Handle>(call.word(2), count)?,
    );
    let nodes = &mut graph(call, 0)?.nodes;
    for (from, to) in starts.into_iter().zip(ends) {
        Status::INVALID_VALUE.unless(from != to && nodes.contains_key(&from))?;
        let dependencies = &mut nodes.get_mut(&to).ok_or(Status::INVALID_VALUE)?.dependencies;
        Status::INVALID_VALUE.unless(dependencies.contains(&from) != are_added)?;
        dependencies.retain(|&other| other != from);
        dependencies.extend(are_added.then_some(from));
    }
    Ok(())
}

fn instantiate(call: &mut Caller<'_>, flags: u64) -> Outcome {
    let (graph, handle) = (graph(call, 1)?.clone(), call.model.new_handle());
    let instance = Instance {
        plan: graph.plan(&[])?,
        graph,
        disabled: Vec::new(),
        flags,
        queues: Vec::new(),
        end: None,
    };
    call.give(0, handle)?;
    call.model.graphs.instances.0.insert(handle, instance);
    Ok(())
}

/// Nodes are paired in the order in which they were added.
fn update(call: &mut Caller<'_>) -> Outcome {
    let (new, instance) = (graph(call, 1)?.clone(), instance(call)?);
    let shape = |graph: &Graph| {
        Vec::from_iter(
            graph.edges().map(|(from, to)| [from, to].map(|node| graph.nodes.get_index_of(&node))),
        )
    };
    let old = &mut instance.graph;
    let result = if old.nodes.len() != new.nodes.len() || shape(old) != shape(&new) {
        TOPOLOGY_CHANGED
    } else if old
        .nodes
        .values()
        .zip(new.nodes.values())
        .any(|(old, new)| old.action.type_code() != new.action.type_code())
    {
        TYPE_CHANGED
    } else {
        old.nodes
            .values_mut()
            .zip(new.nodes.into_values())
            .for_each(|(old, new)| (old.action, old.origin) = (new.action, new.origin));
        instance.plan = old.plan(&instance.disabled)?;
        0
    };
    call.give(2, [result, 0, 0]).and(Status::UPDATE_FAILED.unless(result == 0))
}
