//! Enqueues work on streams, or adds it to the graph that a stream captures.

use std::sync::Arc;

use coincide_sim::direct::{Multiprocessor, Operation, Placement, Point, Region, capture};

use super::Caller;
use crate::model::Handle;
use crate::model::contexts::STACK_LIMIT;
use crate::model::graphs::{Action, Node};
use crate::model::memory::{Freed, Kind};
use crate::model::streams::{Frontier, Lane, Recording};
use crate::model::work::{HostJob, Launch, Op};
use crate::status::{Outcome, Status};
use coincide_frontend::calls::CallId;
use coincide_frontend::findings::{LaneName, Origin};

impl Caller<'_> {
    /// Returns the point after `op`, unless the stream is captured.
    pub fn submit(&mut self, stream: Handle, op: Op) -> Outcome<Option<Point>> {
        let call = self.call_id()?;
        if self.model.streams.get(stream)?.capture.is_some() {
            return self.capture(stream, Action::Op(op)).map(|()| None);
        }
        if !matches!(op, Op::Nothing | Op::Record(_) | Op::Wait(_)) {
            self.model.reporter.note_use();
        }
        let lane = self.model.order_implicitly(stream)?;
        let point = self.issue(lane, call, op)?;
        self.end_submission(stream, &point).map(|()| Some(point))
    }

    /// Notes that the work of `stream` now ends at `point`, and runs what cannot wait.
    pub(super) fn end_submission(&mut self, stream: Handle, point: &Point) -> Outcome {
        self.model.note_end(stream, point)?;
        if std::mem::take(&mut self.is_urgent) && !self.run_a_while(Some(point)) {
            self.keep_going()?;
        }
        // Such a launch can tell the host how far its stream has come, in ways that nobody can follow.
        let has_signalled = std::mem::take(&mut self.model.has_signalled);
        for launch in std::mem::take(&mut self.signallers) {
            if has_signalled || !launch.latest.is_done() {
                self.model.guard.release(|work| launch.follows(work));
            }
        }
        self.relieve();
        Ok(())
    }

    /// Adds a node to the graph that `stream` captures.
    pub(super) fn capture(&mut self, stream: Handle, action: Action) -> Outcome {
        let call = self.call_id()?;
        let captured = self.model.streams.get(stream)?;
        let (context, Frontier { graph, nodes }) =
            (captured.lane.context, captured.capture.clone().ok_or(Status::ILLEGAL_STATE)?);
        Status::CAPTURE_INVALIDATED
            .unless(self.model.graphs.captures.get(&graph).is_some_and(|it| !it.is_spoilt))?;
        let node = self.model.add_node(
            graph,
            Node { action, dependencies: nodes, origin: (call, context), original: None },
        )?;
        self.model.streams.get(stream)?.capture = Some(Frontier { graph, nodes: vec![node] });
        Ok(())
    }

    /// Hands `op` to the simulator, and returns the point after it.
    pub fn issue(&mut self, lane: Lane, call: CallId, op: Op) -> Outcome<Point> {
        let tag = Origin { call, lane: lane.name }.tag();
        let operation = match op {
            Op::Nothing => Operation::Nothing,
            Op::Launch(launch) => return self.issue_launch(lane, call, launch),
            Op::Copy(from, to) => return self.issue_copy(lane, tag, from, to),
            Op::Fill(region, pattern) => return self.issue_fill(lane, tag, region, pattern),
            Op::Call(callback) => {
                self.keep_going().map(|()| Operation::Host(HostJob::Call(callback)))?
            }
            Op::Record(event) => {
                let (event, time) = (self.model.events.get(event).map(|_| event)?, Arc::default());
                let point =
                    self.model.gpu.enqueue(lane.queue, Operation::Record(Arc::clone(&time)), tag);
                self.model.events.get(event)?.latest =
                    Some(Recording::InStream(point.clone(), time));
                return Ok(point);
            }
            Op::Wait(event) => {
                if let Some(Recording::InStream(point, _)) =
                    self.model.events.get(event)?.latest.clone()
                {
                    self.model.gpu.make_wait(lane.queue, &point);
                }
                Operation::Nothing
            }
            Op::Allocate(start) => {
                let (region, is_in_graph) = self.set_live(start, true)?;
                if is_in_graph {
                    let devices = 1 << self.model.allocations.live[&start].device;
                    self.model.gpu.enqueue(lane.queue, Operation::Expose(start, devices), tag);
                }
                Operation::Allocate(region)
            }
            Op::Free(start) => match self.set_live(start, false)? {
                (region, true) => {
                    self.model.gpu.enqueue(lane.queue, Operation::Release(region), tag);
                    Operation::Expose(start, 0)
                }
                (region, false) => {
                    self.model
                        .remove_allocation(start)
                        .into_iter()
                        .for_each(|freed| self.remember(Freed(freed, call)));
                    Operation::Free(region)
                }
            },
        };
        Ok(self.model.gpu.enqueue(lane.queue, operation, tag))
    }

    /// The bytes of the allocation at `start`, and whether it belongs to a graph.
    fn set_live(&mut self, start: u64, now: bool) -> Outcome<(Region, bool)> {
        let allocation =
            self.model.allocations.live.get_mut(&start).ok_or(Status::INVALID_VALUE)?;
        if let Kind::InGraph { is_live } = &mut allocation.kind {
            *is_live = now;
        }
        Ok((Region::linear(start, allocation.len), matches!(allocation.kind, Kind::InGraph { .. })))
    }

    fn issue_launch(
        &mut self,
        lane: Lane,
        call: CallId,
        Launch { kernel, shape, parameters, is_cooperative, .. }: Launch,
    ) -> Outcome<Point> {
        let (variables, loaded) =
            (self.variables(kernel.module, lane.context)?, self.code(kernel.module)?);
        let model = &mut *self.model;
        let (profile, threads) = (&model.settings.profile, shape.group_size.into_iter().product());
        let (blocks, context) = (
            kernel.code.occupancy(profile, threads, shape.shared_bytes).max(1),
            model.contexts.get(lane.context)?,
        );
        let placement = Placement {
            variables,
            devices: context.reachable,
            resident_groups: (blocks * Multiprocessor::of(profile).count) as usize,
            is_cooperative,
            stack_bytes: context.limits[STACK_LIMIT],
            textures: context.textures.clone(),
            schedule: model.settings.schedule,
        };
        if !model.allocations.registered.is_empty() {
            parameters
                .as_chunks()
                .0
                .iter()
                .for_each(|&word| model.map_registered(u64::from_le_bytes(word)));
        }
        let code = || (loaded.code.clone(), capture::Origin::Ptx(shape.shared_bytes));
        let description = model.reporter.note_launch((call, &kernel.name), code);
        let launch = Operation::launch(
            (&kernel.name, &kernel.code),
            parameters,
            shape,
            placement,
            description,
        );
        let point = self.enqueue_merged(
            lane,
            Origin { call, lane: lane.name }.tag(),
            launch,
            &self.model.mapped_ranges(),
        );
        self.survey_modules();
        let model = &mut *self.model;
        // Only running a launch shows which of the host's pages it uses.
        self.is_urgent |= model.allocations.on_host > 0;
        if kernel.code.program().kernel.may_signal_host {
            model.signalling_calls.insert(call);
            self.signallers.push(point.clone());
        }
        Ok(point)
    }

    /// Enqueues an `operation` that may use some `ranges` of registered memory.
    pub(super) fn enqueue_merged(
        &mut self,
        lane: Lane,
        tag: u64,
        operation: Operation<HostJob>,
        ranges: &[std::ops::Range<u64>],
    ) -> Point {
        let merges = || ranges.iter().map(|range| Operation::Host(HostJob::Merge(range.clone())));
        let all = merges().chain([operation]).chain(merges());
        all.fold(Point::default(), |_, operation| {
            self.model.gpu.enqueue(lane.queue, operation, tag)
        })
    }

    /// The point after all that a wait for `stream` waits for.
    pub fn end_of(&mut self, stream: Handle) -> Outcome<Point> {
        self.refuse_in_captured(stream)?;
        let lane = self.model.streams.get(stream)?.lane;
        if lane.name == LaneName::LEGACY {
            self.model.order_implicitly(stream)?;
        }
        Ok(self.model.gpu.enqueue(lane.queue, Operation::Nothing, 0))
    }

    /// The host waits for `stream`.
    pub fn wait_for_stream(&mut self, stream: Handle) -> Outcome {
        let end = self.end_of(stream)?;
        self.wait(&end)
    }
}
