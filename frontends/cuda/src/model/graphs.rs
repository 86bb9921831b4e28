//! Graphs, their captures, and the plans that instantiating makes of them.

use coincide_sim::direct::{Point, QueueId};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::work::Op;
use super::{Handle, Model, Table};
use crate::status::{Failure, Outcome, Status};
use coincide_frontend::calls::CallId;

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: IndexMap<Handle, Node>,
}

#[derive(Clone)]
pub struct Node {
    pub action: Action,
    pub dependencies: Vec<Handle>,
    /// The call that has added it, and the context of that.
    pub origin: (CallId, Handle),
    /// In a clone, the node that it is a copy of.
    pub original: Option<Handle>,
}

#[derive(Clone)]
pub enum Action {
    Op(Op),
    Child(Graph),
}

impl Action {
    /// Its `cudaGraphNodeType`.
    pub fn type_code(&self) -> u32 {
        match self {
            Self::Op(Op::Launch(_)) => 0,
            Self::Op(Op::Copy(..)) => 1,
            Self::Op(Op::Fill(..)) => 2,
            Self::Op(Op::Call(_)) => 3,
            Self::Child(_) => 4,
            Self::Op(Op::Nothing) => 5,
            Self::Op(Op::Wait(_)) => 6,
            Self::Op(Op::Record(_)) => 7,
            Self::Op(Op::Allocate(_)) => 10,
            Self::Op(Op::Free(_)) => 11,
        }
    }
}

/// A `cudaStreamCaptureMode`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CaptureMode {
    #[default]
    Global,
    ThreadLocal,
    Relaxed,
}

pub struct Capture {
    /// The stream that has begun it.
    pub stream: Handle,
    pub mode: CaptureMode,
    pub thread: usize,
    pub is_spoilt: bool,
}

/// A graph that can be launched.
pub struct Instance {
    /// Its own copy, which the program can update.
    pub graph: Graph,
    pub disabled: Vec<Handle>,
    pub flags: u64,
    pub plan: Vec<Planned>,
    /// Nodes that do not depend on each other run on different queues, so that their races are found.
    pub queues: Vec<QueueId>,
    /// The end of its latest launch, which the next one waits for.
    pub end: Option<Point>,
}

/// A node of an [`Instance`] or of one of its children.
#[derive(Clone)]
pub struct Planned {
    pub op: Op,
    pub origin: (CallId, Handle),
    /// The indices of the earlier ones that it waits for.
    pub after: Vec<usize>,
    /// The index of its queue.
    pub queue: usize,
}

#[derive(Default)]
pub struct Graphs {
    pub all: Table<Graph>,
    /// The graph of each node.
    pub owners: Table<Handle>,
    /// By the graphs that they build.
    pub captures: FxHashMap<Handle, Capture>,
    pub instances: Table<Instance>,
}

impl Graphs {
    /// Makes the capture of `graph` fail, and gives the failure for the call that has caused that.
    pub fn spoil(&mut self, graph: Handle, status: Status) -> Failure {
        self.captures.entry(graph).and_modify(|capture| capture.is_spoilt = true);
        status.into()
    }

    pub fn graph(&mut self, handle: Handle) -> Outcome<&mut Graph> {
        self.all.get(handle).map_err(|_| Status::INVALID_VALUE.because("there is no such graph"))
    }

    pub fn node(&mut self, handle: Handle) -> Outcome<&mut Node> {
        let graph = self.owners.0.get(&handle).and_then(|graph| self.all.0.get_mut(graph));
        graph
            .and_then(|graph| graph.nodes.get_mut(&handle))
            .ok_or_else(|| Status::INVALID_VALUE.because("there is no such node"))
    }

    pub fn destroy(&mut self, handle: Handle) -> Outcome {
        self.graph(handle)?;
        self.all.remove(handle)?.nodes.keys().for_each(|node| _ = self.owners.0.remove(node));
        Ok(())
    }
}

impl Model {
    pub fn create_graph(&mut self) -> Handle {
        let handle = self.new_handle();
        self.graphs.all.0.insert(handle, Graph::default());
        handle
    }

    pub fn add_node(&mut self, graph: Handle, node: Node) -> Outcome<Handle> {
        let (handle, nodes) = (self.new_handle(), &mut self.graphs.graph(graph)?.nodes);
        Status::INVALID_VALUE
            .unless(node.dependencies.iter().all(|other| nodes.contains_key(other)))?;
        nodes.insert(handle, node);
        self.graphs.owners.0.insert(handle, graph);
        Ok(handle)
    }
}

impl Graph {
    /// Each dependency, as the node that comes first and the node that waits.
    pub fn edges(&self) -> impl Iterator<Item = (Handle, Handle)> {
        self.nodes
            .iter()
            .flat_map(|(&to, node)| node.dependencies.iter().map(move |&from| (from, to)))
    }

    /// All its work in an order that can run, with a queue for each piece.
    pub fn plan(&self, disabled: &[Handle]) -> Outcome<Vec<Planned>> {
        let mut plan = Vec::new();
        self.add_to(&mut plan, &[], disabled)?;
        // A node goes on in the queue of a node that it waits for, if no other has done so.
        let mut lasts = Vec::<usize>::new();
        for index in 0..plan.len() {
            let taken_over = plan[index]
                .after
                .iter()
                .map(|&earlier| (earlier, plan[earlier].queue))
                .find(|&(earlier, queue)| lasts[queue] == earlier);
            plan[index].queue = taken_over.map_or(lasts.len(), |(_, queue)| queue);
            lasts.resize(lasts.len().max(plan[index].queue + 1), index);
            lasts[plan[index].queue] = index;
        }
        Ok(plan)
    }

    /// Its first nodes wait for those at `start`. Returns the indices of all its nodes.
    fn add_to(
        &self,
        plan: &mut Vec<Planned>,
        start: &[usize],
        disabled: &[Handle],
    ) -> Outcome<Vec<usize>> {
        let (mut placed, mut waiting) =
            (FxHashMap::<Handle, usize>::default(), Vec::from_iter(&self.nodes));
        while !waiting.is_empty() {
            let before = waiting.len();
            for (handle, node) in std::mem::take(&mut waiting) {
                let Some(mut after) = node
                    .dependencies
                    .iter()
                    .map(|other| placed.get(other).copied())
                    .collect::<Option<Vec<_>>>()
                else {
                    waiting.push((handle, node));
                    continue;
                };
                after.extend(start.iter().filter(|_| node.dependencies.is_empty()));
                let op = match &node.action {
                    Action::Op(op) if !disabled.contains(handle) => op.clone(),
                    Action::Op(_) => Op::Nothing,
                    Action::Child(child) => {
                        after.extend(child.add_to(plan, &after.clone(), &[])?);
                        Op::Nothing
                    }
                };
                placed.insert(*handle, plan.len());
                plan.push(Planned { op, origin: node.origin, after, queue: 0 });
            }
            if waiting.len() == before {
                return Err(Status::INVALID_VALUE.because("the graph has a cycle"));
            }
        }
        Ok(placed.into_values().collect())
    }
}
