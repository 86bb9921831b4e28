//! Events.

use std::time::Instant;

use coincide_sim::direct::Point;

use crate::model::Handle;
use crate::model::streams::{DeviceEvent, Frontier, Recording};
use crate::model::work::Op;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// With this flag, a capture gets a node that records the event or waits for it.
const EXTERNAL: u32 = 1;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaEventCreate" => |call| create(call, 0),
        "cudaEventCreateWithFlags" | "cuEventCreate" => |call| create(call, call.unsigned(1)),
        "cudaEventDestroy" | "cuEventDestroy_v2" => |call| {
            let event = call.word(0);
            call.model.events.remove(event).map(drop)
        },
        "cudaEventRecord" | "cuEventRecord" => |call| record(call, 0),
        "cudaEventRecordWithFlags" | "cuEventRecordWithFlags" => {
            |call| record(call, call.unsigned(2))
        }
        "cudaStreamWaitEvent" | "cuStreamWaitEvent" => make_wait,
        "cudaEventSynchronize" | "cuEventSynchronize" => {
            |call| point(call, call.word(0))?.map_or(Ok(()), |point| call.wait(&point))
        }
        "cudaEventQuery" | "cuEventQuery" => {
            |call| point(call, call.word(0))?.map_or(Ok(()), |point| call.poll(&point))
        }
        "cudaEventElapsedTime"
        | "cudaEventElapsedTime_v2"
        | "cuEventElapsedTime"
        | "cuEventElapsedTime_v2" => elapsed,
        _ => return None,
    })
}

fn create(call: &mut Caller<'_>, flags: u32) -> Outcome {
    let (context, handle, is_timed) =
        (call.context()?, call.model.new_handle(), flags & DISABLE_TIMING == 0);
    Status::INVALID_VALUE
        .unless(flags < 2 * INTERPROCESS && !(is_timed && flags & INTERPROCESS != 0))?;
    call.give(0, handle)?;
    call.model.events.0.insert(handle, DeviceEvent { context, is_timed, latest: None });
    Ok(())
}

fn record(call: &mut Caller<'_>, flags: u32) -> Outcome {
    let (event, stream) = (call.word(0), call.stream(call.word(1))?);
    let model = &mut *call.model;
    let (own, recorded) = (model.streams.get(stream)?, model.events.get(event)?);
    if own.lane.context != recorded.context {
        return Err(
            Status::INVALID_HANDLE.because("the event and the stream are on different devices")
        );
    }
    match own.capture.clone() {
        Some(frontier) if flags != EXTERNAL => {
            recorded.latest = Some(Recording::Captured(frontier));
            Ok(())
        }
        _ => call.submit(stream, Op::Record(event)).map(drop),
    }
}

fn make_wait(call: &mut Caller<'_>) -> Outcome {
    let (stream, event, flags) = (call.stream(call.word(0))?, call.word(1), call.unsigned(2));
    let model = &mut *call.model;
    let own = &mut model.streams.get(stream)?.capture;
    match (model.events.get(event)?.latest.clone(), own) {
        (Some(Recording::Captured(Frontier { graph, .. })), _)
            if !model.graphs.captures.contains_key(&graph) =>
        {
            Err(Status::INVALID_VALUE.because("the event was recorded in a capture that has ended"))
        }
        (Some(Recording::Captured(theirs)), Some(own)) if own.graph != theirs.graph => {
            Err(model.graphs.spoil(own.graph, Status::CAPTURE_MERGE))
        }
        // The stream becomes part of the capture, if it is not yet.
        (Some(Recording::Captured(Frontier { graph, nodes })), own) => {
            let own = &mut own.get_or_insert(Frontier { graph, nodes: Vec::new() }).nodes;
            own.retain(|node| !nodes.contains(node));
            own.extend(nodes);
            Ok(())
        }
        (Some(Recording::InStream(..)), Some(own)) if flags != EXTERNAL => {
            Err(model.graphs.spoil(own.graph, Status::CAPTURE_ISOLATION))
        }
        (None, Some(_)) if flags != EXTERNAL => Ok(()),
        _ => call.submit(stream, Op::Wait(event)).map(drop),
    }
}

/// Where an `event` was last recorded, if it has been.
fn point(call: &mut Caller<'_>, event: Handle) -> Outcome<Option<Point>> {
    call.model.sticky()?;
    match call.model.events.get(event)?.latest.clone() {
        Some(Recording::InStream(point, _)) => Ok(Some(point)),
        Some(Recording::Captured(Frontier { graph, .. })) => {
            Err(call.model.graphs.spoil(graph, Status::CAPTURED_EVENT))
        }
        None => Ok(None),
    }
}

/// The time is that which the simulator has taken, and says nothing about a GPU.
fn elapsed(call: &mut Caller<'_>) -> Outcome {
    let events = [call.word(1), call.word(2)];
    let mut time = |event: Handle| match call.model.events.get(event)? {
        DeviceEvent { is_timed: true, latest: Some(Recording::InStream(point, time)), .. } => {
            let (point, time) = (point.clone(), time.clone());
            call.poll(&point)?;
            Outcome::Ok(*time.get_or_init(Instant::now))
        }
        _ => {
            Err(Status::INVALID_HANDLE.because("an event has no timing, or has not been recorded"))
        }
    };
    let (start, end) = (time(events[0])?, time(events[1])?);
    let milliseconds = |from, to: Instant| to.saturating_duration_since(from).as_secs_f32() * 1e3;
    call.give(0, milliseconds(start, end) - milliseconds(end, start))
}
