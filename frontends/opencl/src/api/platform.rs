//! The platform, and how the loader finds it.

use coincide_client::Door;
use opencl_sys::*;

use crate::call::{Answer, Call, Handler};
use crate::status::{Outcome, require};

pub const VERSION: &str = concat!("OpenCL 3.0 coincide ", env!("CARGO_PKG_VERSION"));
/// The entry points of extensions, which a program has to ask for.
const FURTHER: [&str; 3] =
    ["clIcdGetPlatformIDsKHR", "clGetPlatformInfo", "clGetKernelSubGroupInfoKHR"];

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clGetPlatformIDs" | "clIcdGetPlatformIDsKHR" => Handler::Plain(ids),
        "clGetPlatformInfo" => Handler::Plain(info),
        "clGetExtensionFunctionAddress" => Handler::Gives(None, |call| function(call, 0)),
        "clGetExtensionFunctionAddressForPlatform" => Handler::Gives(None, |call| {
            if call.word(0) == call.model.platform { function(call, 1) } else { Ok(0) }
        }),
        "clUnloadCompiler" => Handler::Plain(|_| Ok(())),
        "clUnloadPlatformCompiler" => Handler::Plain(|call| check(call, call.word(0))),
        _ => return None,
    })
}

/// Fails unless `handle` is the platform's, or null.
pub fn check(call: &Call<'_>, handle: u64) -> Outcome {
    require(
        handle == 0 || handle == call.model.platform,
        CL_INVALID_PLATFORM,
        "that is no platform",
    )
}

/// A `cl_version`.
pub const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

/// A list of `cl_name_version`.
pub fn versioned<'a>(items: impl IntoIterator<Item = (&'a str, u32)>) -> Answer {
    let item = |(name, version): (&'a str, u32)| {
        version.to_le_bytes().into_iter().chain(name.bytes().chain(std::iter::repeat(0)).take(64))
    };
    Answer(items.into_iter().flat_map(item).collect())
}

fn ids(call: &mut Call<'_>) -> Outcome {
    require(call.word(1) != 0 || call.word(2) != 0, CL_INVALID_VALUE, "it asks for nothing")?;
    call.answer_list(0, &[call.model.platform])
}

fn info(call: &mut Call<'_>) -> Outcome {
    check(call, call.word(0))?;
    let answer = match call.unsigned(1) {
        CL_PLATFORM_PROFILE => {
            Answer::text(super::devices::profile_name(&call.model.settings.profile))
        }
        CL_PLATFORM_VERSION => Answer::text(VERSION),
        CL_PLATFORM_NUMERIC_VERSION => Answer::of(version(3, 0)),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR | CL_PLATFORM_ICD_SUFFIX_KHR => {
            Answer::text("coincide")
        }
        CL_PLATFORM_EXTENSIONS => Answer::text("cl_khr_icd"),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => versioned([("cl_khr_icd", version(1, 0))]),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => Answer::of(0_u64),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}

/// The address of the function that the argument with this `index` names, or 0.
fn function(call: &mut Call<'_>, index: usize) -> Outcome<u64> {
    let wanted = call.text(call.word(index))?;
    let place =
        Door::OpenCl.entries().position(|(_, name)| name == wanted && FURTHER.contains(&name));
    let Some(place) = place else { return Ok(0) };
    Ok(bytemuck::pod_read_unaligned(&call.read_parts(&[(call.model.table + 8 * place as u64, 8)])?))
}
