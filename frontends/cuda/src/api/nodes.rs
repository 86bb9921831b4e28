//! The nodes of graphs: adding them, and changing what they do.

use coincide_sim::direct::LaunchShape;

use super::copies::{self, Ends};
use super::graphs::{graph, instance};
use super::launches::{Arguments, prepare};
use super::pools::pool_device;
use crate::model::graphs::{Action, Node};
use crate::model::memory::Kind;
use crate::model::work::{Callback, Launch, Op};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// Makes what a node does of the arguments from an index on.
type Decoder = fn(&mut Caller<'_>, usize) -> Outcome<Action>;

/// Each kind of node has up to three entry points, which take the same description at their ends.
macro_rules! kinds {
    ($name:expr; $($add:literal, $set:literal, $set_in_instance:literal => $decoder:expr;)*) => {
        match $name {
            $(
                $add => Some::<Handler>(|call| add(call, $decoder)),
                $set => Some::<Handler>(|call| set(call, $decoder)),
                $set_in_instance => Some::<Handler>(|call| set_in_instance(call, $decoder)),
            )*
            _ => None,
        }
    };
}

pub fn handler(name: &str) -> Option<Handler> {
    let name =
        name.strip_prefix("cudaGraph").or(name.strip_prefix("cuGraph"))?.trim_end_matches("_v2");
    let of_kind = kinds! { name;
        "AddKernelNode", "KernelNodeSetParams", "ExecKernelNodeSetParams" => kernel;
        "AddMemcpyNode", "MemcpyNodeSetParams", "ExecMemcpyNodeSetParams" => volume;
        "AddMemcpyNode1D", "MemcpyNodeSetParams1D", "ExecMemcpyNodeSetParams1D" => |call, first| copy(call, first, copies::linear);
        "AddMemcpyNodeToSymbol", "MemcpyNodeSetParamsToSymbol", "ExecMemcpyNodeSetParamsToSymbol" => |call, first| copy(call, first, copies::to_symbol);
        "AddMemcpyNodeFromSymbol", "MemcpyNodeSetParamsFromSymbol", "ExecMemcpyNodeSetParamsFromSymbol" => |call, first| copy(call, first, copies::from_symbol);
        "AddMemsetNode", "MemsetNodeSetParams", "ExecMemsetNodeSetParams" => fill;
        "AddHostNode", "HostNodeSetParams", "ExecHostNodeSetParams" => host;
        "AddEventRecordNode", "EventRecordNodeSetEvent", "ExecEventRecordNodeSetEvent" => |call, first| event(call, first, Op::Record);
        "AddEventWaitNode", "EventWaitNodeSetEvent", "ExecEventWaitNodeSetEvent" => |call, first| event(call, first, Op::Wait);
    };
    Some(match name {
        "AddEmptyNode" => |call| add(call, |_, _| Ok(Action::Op(Op::Nothing))),
        "AddChildGraphNode" => |call| add(call, child),
        "ExecChildGraphNodeSetParams" => |call| set_in_instance(call, child),
        "AddMemAllocNode" => |call| add(call, allocation),
        "AddMemFreeNode" => |call| {
            add(call, |call, first| {
                let known = call.model.allocations.live.get(&call.word(first));
                Status::INVALID_VALUE
                    .unless(known.is_some_and(|it| matches!(it.kind, Kind::InGraph { .. })))?;
                Ok(Action::Op(Op::Free(call.word(first))))
            })
        },
        "KernelNodeGetParams" => describe_kernel,
        "NodeGetType" => |call| {
            node(call).map(|node| node.action.type_code()).and_then(|code| call.give(1, code))
        },
        "DestroyNode" => |call| {
            let (handle, graphs) =
                (node(call).map(drop).map(|()| call.word(0))?, &mut call.model.graphs);
            let graph = graphs.owners.remove(handle)?;
            let nodes = &mut graphs.graph(graph)?.nodes;
            nodes.shift_remove(&handle);
            nodes.values_mut().for_each(|node| node.dependencies.retain(|&other| other != handle));
            Ok(())
        },
        "NodeSetEnabled" => |call| {
            let (node, is_enabled, instance) =
                (call.word(1), call.unsigned(2) != 0, instance(call)?);
            Status::INVALID_VALUE.unless(
                instance.graph.nodes.get(&node).is_some_and(|node| node.action.type_code() <= 2),
            )?;
            instance.disabled.retain(|&other| other != node);
            instance.disabled.extend((!is_enabled).then_some(node));
            instance.graph.plan(&instance.disabled).map(|plan| instance.plan = plan)
        },
        "NodeGetEnabled" => |call| {
            let node = call.word(1);
            instance(call)
                .map(|it| u32::from(!it.disabled.contains(&node)))
                .and_then(|is_enabled| call.give(2, is_enabled))
        },
        _ => return of_kind,
    })
}

/// The one in the first argument.
fn node<'c>(call: &'c mut Caller<'_>) -> Outcome<&'c mut Node> {
    let handle = call.word(0);
    call.model.graphs.node(handle)
}

fn add(call: &mut Caller<'_>, decode: Decoder) -> Outcome {
    let (graph, dependencies, action) =
        (call.word(1), call.read_array(call.word(2), call.size(3))?, decode(call, 4)?);
    let origin = (call.call_id()?, call.context()?);
    let node = call.model.add_node(graph, Node { action, dependencies, origin, original: None })?;
    call.give(0, node)
}

fn replace(node: &mut Node, action: Action, call: u32) -> Outcome {
    Status::INVALID_VALUE.unless(node.action.type_code() == action.type_code())?;
    (node.action, node.origin.0) = (action, call);
    Ok(())
}

fn set(call: &mut Caller<'_>, decode: Decoder) -> Outcome {
    let (action, id) = (decode(call, 1)?, call.call_id()?);
    replace(node(call)?, action, id)
}

fn set_in_instance(call: &mut Caller<'_>, decode: Decoder) -> Outcome {
    let (node, action, id, instance) =
        (call.word(1), decode(call, 2)?, call.call_id()?, instance(call)?);
    replace(instance.graph.nodes.get_mut(&node).ok_or(Status::INVALID_VALUE)?, action, id)?;
    instance.graph.plan(&instance.disabled).map(|plan| instance.plan = plan)
}

fn kernel(call: &mut Caller<'_>, first: usize) -> Outcome<Action> {
    let [mut function, a, b, c, shared_bytes, pointers, extra]: [u64; 7] =
        call.read(call.word(first))?;
    if function == 0 && call.is_driver() {
        // The driver's struct may name a kernel of a library after these fields.
        function = call.read(call.word(first) + 56)?;
    }
    let [groups, group_size] = bytemuck::cast([a, b, c]);
    let shape = LaunchShape { groups, group_size, shared_bytes: shared_bytes as u32 as usize };
    Ok(Action::Op(Op::Launch(prepare(call, (function, shape, Arguments { pointers, extra }))?)))
}

fn describe_kernel(call: &mut Caller<'_>) -> Outcome {
    let Action::Op(Op::Launch(Launch { function, kernel, shape, parameters, .. })) =
        node(call)?.action.clone()
    else {
        return Err(Status::INVALID_VALUE.into());
    };
    let values = call.remote.keep(&parameters)?;
    let pointers = Vec::from_iter(
        kernel.code.program().kernel.parameters.iter().map(|it| values + it.range.start as u64),
    );
    let (pointers, [a, b, c]) = (
        call.remote.keep(bytemuck::cast_slice(&pointers))?,
        bytemuck::cast::<_, [u64; 3]>([shape.groups, shape.group_size]),
    );
    call.give(1, [function, a, b, c, shape.shared_bytes as u64, pointers, 0])
}

fn copy(
    call: &mut Caller<'_>,
    first: usize,
    ends: fn(&mut Caller<'_>, usize) -> Outcome<Ends>,
) -> Outcome<Action> {
    let [from, to] = ends(call, first)?;
    Status::INVALID_VALUE.unless(from.bytes() > 0)?;
    call.side(&from, "reads")
        .and_then(|_| call.side(&to, "writes"))
        .map(|_| Action::Op(Op::Copy(from, to)))
}

fn volume(call: &mut Caller<'_>, first: usize) -> Outcome<Action> {
    copy(call, first, |call, first| match call.is_driver() {
        true => copies::driver_volume(call, call.word(first)),
        false => copies::runtime_volume(call, call.word(first)),
    })
}

fn fill(call: &mut Caller<'_>, first: usize) -> Outcome<Action> {
    let [start, pitch, element, width, height]: [usize; 5] = call.read(call.word(first))?;
    let (region, pattern) =
        copies::filling(start, pitch, (element as u32, element >> 32), [width, height])?;
    Status::INVALID_VALUE.unless(region.bytes() > 0)?;
    call.fillable_side(&region).map(|_| Action::Op(Op::Fill(region, pattern)))
}

fn host(call: &mut Caller<'_>, first: usize) -> Outcome<Action> {
    let [function, data] = call.read(call.word(first))?;
    call.require_host_pointer(function)?;
    Ok(Action::Op(Op::Call(Callback { function, arguments: [data, 0, 0], takes_status: false })))
}

fn event(call: &mut Caller<'_>, first: usize, op: fn(u64) -> Op) -> Outcome<Action> {
    let event = call.word(first);
    call.model.events.get(event).map(|_| Action::Op(op(event)))
}

fn child(call: &mut Caller<'_>, first: usize) -> Outcome<Action> {
    Ok(Action::Child(graph(call, first)?.clone()))
}

/// From a `cudaMemAllocNodeParams`, which also takes the address.
fn allocation(call: &mut Caller<'_>, first: usize) -> Outcome<Action> {
    const SIZE_OFFSET: u64 = 104;
    let given = call.word(first);
    pool_device(call, given)?;
    let len = call.read(given + SIZE_OFFSET)?;
    Status::INVALID_VALUE.unless(len > 0)?;
    let address = call.allocate(len, Kind::InGraph { is_live: false })?;
    call.write(given + SIZE_OFFSET + 8, &address.to_le_bytes())
        .map(|()| Action::Op(Op::Allocate(address)))
}
