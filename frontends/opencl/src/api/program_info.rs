//! Asking about programs, and their binaries.

use opencl_sys::*;

use super::counts;
use crate::call::{Answer, Call, Handler};
use crate::model::builds::Unit;
use crate::model::options;
use crate::model::programs::Program;
use crate::status::{Outcome, failure, require};

/// A binary starts with this, and goes on with a checksum, and then its type and its sources as JSON.
const HEADING: &str = "coincide OpenCL binary, format 1\n";

pub fn handler(name: &str) -> Option<Handler> {
    Some(Handler::Plain(match name {
        "clGetProgramInfo" => info,
        "clGetProgramBuildInfo" => build_info,
        _ => return None,
    }))
}

fn encode(Program { binary_type, units, .. }: &Program) -> Vec<u8> {
    match *binary_type {
        CL_PROGRAM_BINARY_TYPE_NONE => Vec::new(),
        _ => {
            let json = serde_json::json!([binary_type, units]).to_string();
            format!("{HEADING}{}{json}", blake3::hash(json.as_bytes())).into_bytes()
        }
    }
}

/// The type and the sources of a binary, if it is a sound one.
pub fn decode(bytes: &[u8]) -> Option<(cl_program_binary_type, Vec<Unit>)> {
    let (checksum, json) =
        bytes.strip_prefix(HEADING.as_bytes())?.split_at_checked(2 * blake3::OUT_LEN)?;
    let (kind, units): (_, Vec<Unit>) = serde_json::from_slice(json).ok()?;
    let is_sound = blake3::hash(json).to_hex().as_bytes() == checksum
        && !units.is_empty()
        && units.iter().flat_map(|unit| &unit.flags).all(|flag| options::is_flag(flag));
    (is_sound
        && [
            CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            CL_PROGRAM_BINARY_TYPE_LIBRARY,
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        ]
        .contains(&kind))
    .then_some((kind, units))
}

fn info(call: &mut Call<'_>) -> Outcome {
    let ((references, context), program) = (counts::<Program>(call)?, call.object::<Program>(0)?);
    let kernels =
        || {
            program.executable.as_ref().map(|built| &built.kernels).ok_or_else(|| {
                failure(CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built")
            })
        };
    let answer = match call.unsigned(1) {
        CL_PROGRAM_REFERENCE_COUNT => Answer::of(references),
        CL_PROGRAM_CONTEXT => Answer::of(context),
        CL_PROGRAM_NUM_DEVICES => Answer::of(program.devices.len() as u32),
        CL_PROGRAM_DEVICES => Answer::list(&program.devices),
        CL_PROGRAM_SOURCE => Answer::text(program.source.as_deref().unwrap_or_default()),
        CL_PROGRAM_IL => Answer(Vec::new()),
        CL_PROGRAM_BINARY_SIZES => {
            Answer::list(&vec![encode(program).len(); program.devices.len()])
        }
        CL_PROGRAM_BINARIES => return give_binaries(call, &encode(program), program.devices.len()),
        CL_PROGRAM_NUM_KERNELS => Answer::of(kernels()?.len()),
        CL_PROGRAM_KERNEL_NAMES => {
            Answer::text(&Vec::from_iter(kernels()?.iter().map(|kernel| &*kernel.name)).join(";"))
        }
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            Answer::truth(false)
        }
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}

/// The room for this answer holds a pointer for each of so many `devices`.
fn give_binaries(call: &mut Call<'_>, binary: &[u8], devices: usize) -> Outcome {
    let len = devices * size_of::<u64>();
    if call.word(3) != 0 {
        require(call.size(2) >= len, CL_INVALID_VALUE, "the answer does not fit in its room")?;
        call.list::<u64>(3, devices)?
            .into_iter()
            .filter(|&address| address != 0)
            .try_for_each(|address| call.write(address, binary))?;
    }
    call.offer(4, &[len])
}

fn build_info(call: &mut Call<'_>) -> Outcome {
    let (program, device) = (call.object::<Program>(0)?, call.word(1));
    require(
        program.devices.contains(&device),
        CL_INVALID_DEVICE,
        "the device is not one of the program's",
    )?;
    let attempt = program.attempt.as_ref().filter(|attempt| attempt.devices.contains(&device));
    let answer = match call.unsigned(2) {
        CL_PROGRAM_BUILD_STATUS => {
            Answer::of(attempt.map_or(CL_BUILD_NONE, |attempt| attempt.status))
        }
        CL_PROGRAM_BUILD_OPTIONS => Answer::text(attempt.map_or("", |attempt| &attempt.options)),
        CL_PROGRAM_BUILD_LOG => Answer::text(attempt.map_or("", |attempt| &attempt.log)),
        CL_PROGRAM_BINARY_TYPE => Answer::of(program.binary_type),
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => Answer::of(0_usize),
        _ => return Answer::unknown(),
    };
    call.answer(3, answer)
}
