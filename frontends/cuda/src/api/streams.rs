//! Streams, and callbacks in them.

use crate::model::properties::PRIORITIES;
use crate::model::streams::Stream;
use crate::model::work::{Callback, Op};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};
use coincide_frontend::findings::LaneName;

const NON_BLOCKING: u32 = 1;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaStreamCreate" => |call| create(call, 0, 0),
        "cudaStreamCreateWithFlags" | "cuStreamCreate" => |call| create(call, call.unsigned(1), 0),
        "cudaStreamCreateWithPriority" | "cuStreamCreateWithPriority" => {
            |call| create(call, call.unsigned(1), call.int(2))
        }
        "cudaStreamDestroy" | "cuStreamDestroy_v2" => |call| {
            let stream = call.word(0);
            call.model.destroy_stream(stream)
        },
        "cudaStreamSynchronize" | "cuStreamSynchronize" => {
            |call| call.stream(call.word(0)).and_then(|stream| call.wait_for_stream(stream))
        }
        "cudaStreamQuery" | "cuStreamQuery" => |call| {
            let end = call.stream(call.word(0)).and_then(|stream| call.end_of(stream))?;
            call.poll(&end)
        },
        "cudaStreamGetFlags" | "cuStreamGetFlags" => {
            |call| tell(call, |stream| u32::from(!stream.is_blocking))
        }
        "cudaStreamGetPriority" | "cuStreamGetPriority" => {
            |call| tell(call, |stream| stream.priority)
        }
        "cudaStreamGetId" | "cuStreamGetId" => |call| tell(call, |stream| stream.lane.queue),
        "cuStreamGetCtx" => |call| tell(call, |stream| stream.lane.context),
        "cuStreamGetCtx_v2" => {
            |call| tell(call, |stream| stream.lane.context).and(call.offer(2, 0_u64))
        }
        "cudaStreamGetDevice" | "cuStreamGetDevice" => |call| {
            let context = call
                .stream(call.word(0))
                .and_then(|stream| Ok(call.model.streams.get(stream)?.lane.context))?;
            let device = call.model.context(context)?.device;
            call.give(1, device as i32)
        },
        "cudaStreamSetAttribute" | "cuStreamSetAttribute" => set_attribute,
        "cudaLaunchHostFunc" | "cuLaunchHostFunc" => |call| call_back(call, [call.word(2), 0, 0]),
        "cudaStreamAddCallback" | "cuStreamAddCallback" => |call| {
            Status::INVALID_VALUE.unless(call.unsigned(3) == 0)?;
            let stream = call.stream(call.word(0))?;
            call.refuse_in_captured(stream)?;
            call_back(call, [call.word(0), Status::SUCCESS.0.into(), call.word(2)])
        },
        _ => return None,
    })
}

fn create(call: &mut Caller<'_>, flags: u32, priority: i32) -> Outcome {
    let context = call.context()?;
    Status::INVALID_VALUE.unless(flags <= NON_BLOCKING)?;
    call.require_host_pointer(call.word(0))?;
    let model = &mut *call.model;
    model.created_streams = model.created_streams % LaneName::LAST_NUMBER + 1;
    let stream = model.create_stream(
        context,
        LaneName(model.created_streams),
        flags == 0,
        priority.clamp(PRIORITIES[1], PRIORITIES[0]),
    );
    call.give(0, stream)
}

fn set_attribute(call: &mut Caller<'_>) -> Outcome {
    const PRIORITY: u32 = 8;
    /// These are hints about caches, about how the host waits, and about the cost of fences.
    const HINTS: [u32; 4] = [1, 3, 9, 10];
    let (stream, value) = (call.stream(call.word(0))?, call.read::<i32>(call.word(2))?);
    if call.unsigned(1) != PRIORITY {
        return Status::INVALID_VALUE.unless(HINTS.contains(&call.unsigned(1)));
    }
    call.model.streams.get(stream)?.priority = value.clamp(PRIORITIES[1], PRIORITIES[0]);
    Ok(())
}

/// Gives a `value` of the stream in the first argument.
fn tell<T: bytemuck::Pod>(call: &mut Caller<'_>, value: fn(&Stream) -> T) -> Outcome {
    let stream = call.stream(call.word(0))?;
    let value = value(call.model.streams.get(stream)?);
    call.give(1, value)
}

fn call_back(call: &mut Caller<'_>, arguments: [u64; 3]) -> Outcome {
    let (stream, function) = (call.stream(call.word(0))?, call.word(1));
    call.require_host_pointer(function)?;
    call.submit(
        stream,
        Op::Call(Callback {
            function,
            arguments,
            takes_status: call.entry.name.ends_with("AddCallback"),
        }),
    )
    .map(drop)
}
