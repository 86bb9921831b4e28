//! Events, user events, markers and barriers.

use std::sync::Arc;

use opencl_sys::*;

use super::{counts, release, retain};
use crate::call::{Answer, Call, Enqueued, Handler};
use crate::model::commands::{Event, Queue, Ticket};
use crate::model::objects::{Context, Handle};
use crate::status::{Outcome, failure, require};

pub fn handler(name: &str) -> Option<Handler> {
    if name == "clCreateUserEvent" {
        return Some(Handler::Gives(Some(1), create));
    }
    Some(Handler::Plain(match name {
        "clSetUserEventStatus" => set_status,
        "clRetainEvent" => retain::<Event>,
        "clReleaseEvent" => release::<Event>,
        "clWaitForEvents" => |call| listed(call, 0).and_then(|(_, tickets)| call.wait(&tickets)),
        "clSetEventCallback" => set_callback,
        "clGetEventInfo" => info,
        "clGetEventProfilingInfo" => profiling_info,
        "clEnqueueMarkerWithWaitList" => {
            |call| call.enqueue(1, meeting(CL_COMMAND_MARKER, call.unsigned(1) == 0))
        }
        "clEnqueueBarrierWithWaitList" => {
            |call| call.enqueue(1, meeting(CL_COMMAND_BARRIER, call.unsigned(1) == 0))
        }
        "clEnqueueMarker" => marker,
        "clEnqueueBarrier" => {
            |call| call.enqueue_after(Vec::new(), 0, meeting(CL_COMMAND_BARRIER, true))
        }
        "clEnqueueWaitForEvents" => wait_in_queue,
        _ => return None,
    }))
}

/// A marker or a barrier.
fn meeting(kind: cl_command_type, waits_for_all: bool) -> Enqueued {
    Enqueued { kind, waits_for_all, ..Enqueued::default() }
}

fn marker(call: &mut Call<'_>) -> Outcome {
    call.object::<Queue>(0)?;
    require(call.word(1) != 0, CL_INVALID_VALUE, "it has no room for its event")?;
    call.enqueue_after(Vec::new(), call.word(1), meeting(CL_COMMAND_MARKER, true))
}

fn wait_in_queue(call: &mut Call<'_>) -> Outcome {
    let (own, (context, tickets)) = (call.context_of::<Queue>(0)?, listed(call, 1)?);
    require(own == context, CL_INVALID_CONTEXT, "its events belong to another context")?;
    call.enqueue_after(tickets, 0, meeting(CL_COMMAND_BARRIER, false))
}

/// The events of the list that starts at the argument with this `index`, after their context.
fn listed(call: &mut Call<'_>, index: usize) -> Outcome<(Handle, Vec<Arc<Ticket>>)> {
    let events = call.counted_list(index, CL_INVALID_VALUE)?;
    let first = *events.first().ok_or_else(|| failure(CL_INVALID_VALUE, "it names no event"))?;
    let context = call.model.objects.counted::<Event>(first)?.context;
    let ticket = |&event| Ok(call.model.objects.get_in::<Event>(event, context)?.ticket.clone());
    Ok((context, events.iter().map(ticket).collect::<Outcome<_>>()?))
}

fn create(call: &mut Call<'_>) -> Outcome<Handle> {
    call.object::<Context>(0)?;
    let ticket = Arc::<Ticket>::default();
    ticket.stamp(1);
    Ok(call.create(Event { queue: 0, command: CL_COMMAND_USER, ticket }, [call.word(0)]))
}

fn set_status(call: &mut Call<'_>) -> Outcome {
    let (Event { queue, ticket, .. }, status) = (call.object(0)?, call.unsigned(1).cast_signed());
    require(*queue == 0, CL_INVALID_EVENT, "it is no user event")?;
    require(
        status <= CL_COMPLETE,
        CL_INVALID_VALUE,
        "the status is neither `CL_COMPLETE` nor an error",
    )?;
    require(
        ticket.result.set(status).is_ok(),
        CL_INVALID_OPERATION,
        "the event has its status already",
    )?;
    let ticket = ticket.clone();
    call.model.end(&ticket);
    call.wake_all();
    call.model.release_held()?;
    call.watch_released()
}

fn set_callback(call: &mut Call<'_>) -> Outcome {
    let (handle, ticket, status) =
        (call.word(0), call.object::<Event>(0)?.ticket.clone(), call.unsigned(1));
    require(
        call.word(2) != 0 && status <= CL_SUBMITTED as u32,
        CL_INVALID_VALUE,
        "the callback is null, or its status is not one that has callbacks",
    )?;
    call.keep_going()?;
    call.model.objects.hold(handle);
    let callback = (call.word(2), [handle, status.into(), call.word(3)]);
    match ticket.status() {
        CL_SUBMITTED if status == CL_SUBMITTED as u32 => call.model.due.push_back((callback, None)),
        _ => ticket.callbacks.lock().push(callback),
    }
    if ticket.has_ended() {
        call.model.end(&ticket);
    }
    Ok(())
}

fn info(call: &mut Call<'_>) -> Outcome {
    let ((references, context), event) = (counts::<Event>(call)?, call.object::<Event>(0)?);
    let answer = match call.unsigned(1) {
        CL_EVENT_COMMAND_QUEUE => Answer::of(event.queue),
        CL_EVENT_CONTEXT => Answer::of(context),
        CL_EVENT_COMMAND_TYPE => Answer::of(event.command),
        CL_EVENT_REFERENCE_COUNT => Answer::of(references),
        CL_EVENT_COMMAND_EXECUTION_STATUS => Answer::of(call.poll(&event.ticket.clone())),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}

fn profiling_info(call: &mut Call<'_>) -> Outcome {
    let Event { queue, ticket, .. } = call.object(0)?;
    let is_timed = call
        .model
        .objects
        .get::<Queue>(*queue)
        .is_ok_and(|queue| queue.flags & CL_QUEUE_PROFILING_ENABLE != 0);
    require(
        is_timed,
        CL_PROFILING_INFO_NOT_AVAILABLE,
        "its queue was not made with `CL_QUEUE_PROFILING_ENABLE`",
    )?;
    let stage = call.unsigned(1).wrapping_sub(CL_PROFILING_COMMAND_QUEUED) as usize;
    require(stage <= ticket.times.len(), CL_INVALID_VALUE, "the query is not known")?;
    // A command has no children, so it is complete when it ends.
    let time = ticket.times[stage.min(3)].get().filter(|_| ticket.status() == CL_COMPLETE);
    let time = time
        .ok_or_else(|| failure(CL_PROFILING_INFO_NOT_AVAILABLE, "its command is not complete"))?;
    call.answer(2, Answer::of((*time - call.model.start).as_nanos() as u64))
}
