//! Streams and events, and the order that the legacy stream puts between streams.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use coincide_sim::direct::{Point, QueueId};

use super::{Handle, Model};
use crate::status::{Outcome, Status};
use coincide_frontend::findings::LaneName;

/// A queue of the simulator: that of a stream, or one of those that run a graph.
#[derive(Clone, Copy)]
pub struct Lane {
    pub queue: QueueId,
    pub context: Handle,
    pub name: LaneName,
}

pub struct Stream {
    pub lane: Lane,
    /// Whether it waits for the legacy stream, and that for it.
    pub is_blocking: bool,
    pub priority: i32,
    /// While it is captured, the nodes that its next one depends on.
    pub capture: Option<Frontier>,
}

/// Some nodes of a graph that is being captured.
#[derive(Clone)]
pub struct Frontier {
    pub graph: Handle,
    pub nodes: Vec<Handle>,
}

pub struct DeviceEvent {
    pub context: Handle,
    pub is_timed: bool,
    pub latest: Option<Recording>,
}

#[derive(Clone)]
pub enum Recording {
    /// A point in a stream, and the time at which that is reached.
    InStream(Point, Arc<OnceLock<Instant>>),
    Captured(Frontier),
}

impl Model {
    pub fn create_stream(
        &mut self,
        context: Handle,
        name: LaneName,
        is_blocking: bool,
        priority: i32,
    ) -> Handle {
        let (handle, lane) =
            (self.new_handle(), Lane { queue: self.gpu.create_queue(), context, name });
        self.streams.0.insert(handle, Stream { lane, is_blocking, priority, capture: None });
        handle
    }

    /// Its work still runs.
    pub fn destroy_stream(&mut self, handle: Handle) -> Outcome {
        let stream = self.streams.remove(handle)?;
        self.gpu.close_queue(stream.lane.queue);
        // Nothing else could end a capture that it has begun.
        let begun = stream.capture.map(|frontier| frontier.graph);
        if let Some(graph) = begun
            .filter(|graph| self.graphs.captures.get(graph).is_some_and(|it| it.stream == handle))
        {
            self.graphs.captures.remove(&graph);
            self.streams
                .0
                .values_mut()
                .for_each(|other| _ = other.capture.take_if(|it| it.graph == graph));
            self.graphs.destroy(graph)?;
        }
        Ok(())
    }

    /// Makes the next work of a stream wait for what it must without being told to.
    pub fn order_implicitly(&mut self, handle: Handle) -> Outcome<Lane> {
        let &mut Stream { lane, is_blocking, .. } = self.streams.get(handle)?;
        if lane.name == LaneName::LEGACY {
            self.refuse_to_join_captures(lane.context)?;
        }
        let context = self.contexts.get(lane.context)?;
        if lane.name == LaneName::LEGACY {
            context.blocking_ends.drain().for_each(|(_, end)| self.gpu.make_wait(lane.queue, &end));
        } else if is_blocking && let Some(end) = &context.legacy_end {
            self.gpu.make_wait(lane.queue, end);
        }
        Ok(lane)
    }

    fn refuse_to_join_captures(&mut self, context: Handle) -> Outcome {
        if self.graphs.captures.is_empty() {
            return Ok(());
        }
        let mut blocking = self
            .streams
            .0
            .values()
            .filter(|stream| stream.is_blocking && stream.lane.context == context);
        let captured = blocking
            .find_map(|stream| self.graphs.captures.get_key_value(&stream.capture.as_ref()?.graph));
        captured
            .map(|(&graph, _)| graph)
            .map_or(Ok(()), |graph| Err(self.graphs.spoil(graph, Status::CAPTURE_IMPLICIT)))
    }

    /// Notes that the work of a stream now ends at `end`.
    pub fn note_end(&mut self, handle: Handle, end: &Point) -> Outcome {
        let &mut Stream { lane, is_blocking, .. } = self.streams.get(handle)?;
        let context = self.contexts.get(lane.context)?;
        context.ends.insert(lane.queue, end.clone());
        if lane.name == LaneName::LEGACY {
            context.legacy_end = Some(end.clone());
        } else if is_blocking {
            context.blocking_ends.insert(lane.queue, end.clone());
        }
        self.last_enqueued = Instant::now();
        Ok(())
    }

    /// Notes that the host has seen `point` being reached.
    pub fn mark_awaited(&mut self, point: &Point) {
        let Self { gpu, guard, contexts, .. } = self;
        gpu.mark_awaited(point);
        guard.release(|work| gpu.is_awaited(work));
        let is_open = |end: &Point| !(end.latest.is_done() && gpu.is_awaited(&end.latest));
        for context in contexts.0.values_mut() {
            context.ends.retain(|_, end| is_open(end));
            context.blocking_ends.retain(|_, end| is_open(end));
        }
    }
}
