//! Launches graphs, and keeps the rules of captures.

use coincide_sim::direct::Point;

use super::Caller;
use crate::model::Handle;
use crate::model::graphs::{Action, CaptureMode, Planned};
use crate::model::memory::Kind;
use crate::model::streams::Lane;
use crate::model::work::Op;
use crate::status::{Outcome, Status};
use coincide_frontend::findings::LaneName;

/// `cudaGraphInstantiateFlagAutoFreeOnLaunch`.
const AUTO_FREE: u64 = 1;

impl Caller<'_> {
    pub fn launch_graph(&mut self, handle: Handle, stream: Handle) -> Outcome {
        let call = self.call_id()?;
        let instance =
            self.model.graphs.instances.get(handle).map_err(|_| Status::INVALID_VALUE)?;
        let (plan, earlier_end, flags) =
            (instance.plan.clone(), instance.end.clone(), instance.flags);
        if self.model.streams.get(stream)?.capture.is_some() {
            let graph = self.model.graphs.instances.get(handle)?.graph.clone();
            return self.capture(stream, Action::Child(graph));
        }
        let is_allocated = |planned: &Planned| {
            matches!(planned.op, Op::Allocate(start) if self.model.allocations.at(start)
                .is_some_and(|it| matches!(it.kind, Kind::InGraph { is_live: true })))
        };
        if flags & AUTO_FREE == 0 && plan.iter().any(is_allocated) {
            return Err(Status::INVALID_VALUE
                .because("what the graph has allocated before is not yet freed"));
        }
        self.model.reporter.note_use();
        let lane = self.model.order_implicitly(stream)?;
        earlier_end.inspect(|end| self.model.gpu.make_wait(lane.queue, end));
        let start = self.issue(lane, call, Op::Nothing)?;
        let mut points = Vec::<Point>::new();
        let issued = plan.into_iter().try_for_each(
            |Planned { op, origin: (call, context), after, queue }| {
                let model = &mut *self.model;
                let queues = &mut model.graphs.instances.get(handle)?.queues;
                queues.resize_with(queues.len().max(queue + 1), || model.gpu.create_queue());
                let queue = queues[queue];
                after
                    .iter()
                    .map(|&index| &points[index])
                    .chain([&start])
                    .for_each(|point| model.gpu.make_wait(queue, point));
                self.issue(Lane { queue, context, name: LaneName::GRAPH }, call, op)
                    .map(|point| points.push(point))
            },
        );
        points.iter().for_each(|point| self.model.gpu.make_wait(lane.queue, point));
        let end = self.issue(lane, call, Op::Nothing)?;
        self.model.graphs.instances.get(handle)?.end = Some(end.clone());
        self.end_submission(stream, &end).and(issued)
    }

    /// Fails, and spoils the capture, if `stream` is captured.
    pub fn refuse_in_captured(&mut self, stream: Handle) -> Outcome {
        let graph = self.model.streams.get(stream)?.capture.as_ref().map(|frontier| frontier.graph);
        graph.map_or(Ok(()), |graph| {
            Err(self.model.graphs.spoil(graph, Status::CAPTURE_UNSUPPORTED))
        })
    }

    /// Fails, and spoils the capture, if one forbids this thread a call that a graph could not repeat.
    pub fn refuse_if_unsafe(&mut self) -> Outcome {
        let (own, mode) = (self.own.number, self.own.capture_mode);
        let forbidding =
            self.model.graphs.captures.iter().find(|(_, capture)| match (mode, capture.mode) {
                (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
                (CaptureMode::Global, CaptureMode::Global) => true,
                _ => capture.thread == own,
            });
        let graph = forbidding.map(|(&graph, _)| graph);
        graph.map_or(Ok(()), |graph| {
            Err(self.model.graphs.spoil(graph, Status::CAPTURE_UNSUPPORTED))
        })
    }
}
