//! The calls that need no device: the last error, the names of errors, versions, and descriptions of channels.

use coincide_client::Door;

use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// The version of the newest API that the doors have.
const DRIVER_VERSION: i32 = 13_000;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaGetLastError" => {
            |call| last_error(call).map(|()| call.own.last_error = Status::SUCCESS)
        }
        "cudaPeekAtLastError" => last_error,
        "cudaGetErrorName" => |call| runtime_text(call, 0),
        "cudaGetErrorString" => |call| runtime_text(call, 2),
        "cuGetErrorName" => |call| driver_text(call, 1),
        "cuGetErrorString" => |call| driver_text(call, 2),
        "cudaDriverGetVersion" | "cuDriverGetVersion" => |call| call.give(0, DRIVER_VERSION),
        // It returns a struct, through a pointer that comes before its arguments.
        "cudaCreateChannelDesc" => |call| {
            call.result = Some(call.word(0));
            call.give(0, [1, 2, 3, 4, 5].map(|index| call.unsigned(index)))
        },
        "cudaRuntimeGetVersion" => |call| {
            call.give(
                0,
                if call.entry.door == Door::CudaRuntime12 { 12_090 } else { DRIVER_VERSION },
            )
        },
        _ => return None,
    })
}

fn last_error(call: &mut Caller<'_>) -> Outcome {
    call.result = Some(call.reveal_last_error().0.into());
    Ok(())
}

/// Returns one of the [words](Status::words) of a status.
fn runtime_text(call: &mut Caller<'_>, index: usize) -> Outcome {
    let text =
        Status(call.unsigned(0)).words().map_or("unrecognized error code", |words| words[index]);
    call.lasting(text).map(|address| call.result = Some(address))
}

fn driver_text(call: &mut Caller<'_>, index: usize) -> Outcome {
    let words = Status(call.unsigned(0)).words();
    let address = words.map_or(Ok(0), |words| call.lasting(words[index]))?;
    call.give(1, address).and(Status::INVALID_VALUE.unless(words.is_some()))
}
