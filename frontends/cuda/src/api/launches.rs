//! Every form of launch.

use coincide_client::Door;
use coincide_sim::direct::{LaunchShape, MAX_GROUPS, Multiprocessor};

use super::functions::{blocks_per_multiprocessor, max_dynamic_shared};
use crate::model::Handle;
use crate::model::properties::are_within;
use crate::model::work::{Launch, Op};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// The `cudaLaunchAttributeID`s that are hints, about caches, priority and overlap.
const HINTS: [u32; 8] = [0, 1, 3, 6, 8, 9, 10, 14];
const COOPERATIVE: u32 = 2;

/// Where a launch's arguments are: behind an array of pointers, or in the driver's list of `extra`s.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub pointers: u64,
    pub extra: u64,
}

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "__cudaPushCallConfiguration" => |call| {
            let shape = LaunchShape {
                groups: call.dimensions(0),
                group_size: call.dimensions(2),
                shared_bytes: call.size(4),
            };
            call.own.configurations.push((shape, call.word(5)));
            Ok(())
        },
        "__cudaPopCallConfiguration" => |call| {
            let (shape, stream) =
                call.own.configurations.pop().ok_or(Status::MISSING_CONFIGURATION)?;
            call.own.is_in_stub = true;
            call.give(0, shape.groups)
                .and(call.give(1, shape.group_size))
                .and(call.give(2, shape.shared_bytes))
                .and(call.give(3, stream))
        },
        "cudaLaunchKernel" | "__cudaLaunchKernel" => |call| runtime_launch(call, false),
        "cudaLaunchCooperativeKernel" => |call| runtime_launch(call, true),
        "cudaLaunchKernelExC" => |call| configured_launch(call, 0),
        "cuLaunchKernel" => |call| driver_launch(call, call.word(10), false),
        "cuLaunchCooperativeKernel" => |call| driver_launch(call, 0, true),
        "cuLaunchKernelEx" => |call| configured_launch(call, call.word(3)),
        _ => return None,
    })
}

fn runtime_launch(call: &mut Caller<'_>, is_cooperative: bool) -> Outcome {
    let shape = LaunchShape {
        groups: call.dimensions(1),
        group_size: call.dimensions(3),
        shared_bytes: call.size(6),
    };
    let arguments = Arguments { pointers: call.word(5), extra: 0 };
    launch(call, (call.word(0), shape, arguments), call.word(7), is_cooperative)
        .map(|()| call.own.is_in_stub = false)
}

fn driver_launch(call: &mut Caller<'_>, extra: u64, is_cooperative: bool) -> Outcome {
    let sizes = |first: usize| [0, 1, 2].map(|axis| call.unsigned(first + axis));
    let shape = LaunchShape {
        groups: sizes(1),
        group_size: sizes(4),
        shared_bytes: call.unsigned(7) as usize,
    };
    launch(
        call,
        (call.word(0), shape, Arguments { pointers: call.word(9), extra }),
        call.word(8),
        is_cooperative,
    )
}

/// From a `cudaLaunchConfig_t` or a `CUlaunchConfig`, which differ only in the size of one field.
fn configured_launch(call: &mut Caller<'_>, extra: u64) -> Outcome {
    let words @ [.., shared_bytes, stream, attributes, count]: [u64; 7] =
        call.read(call.word(0))?;
    let [groups, group_size] = bytemuck::cast([words[0], words[1], words[2]]);
    let shared_bytes =
        if call.is_driver() { shared_bytes as u32 as usize } else { shared_bytes as usize };
    let mut is_cooperative = false;
    for [id, _, value, ..] in call.read_array::<[u32; 18]>(attributes, count as u32 as usize)? {
        match id {
            COOPERATIVE => is_cooperative = value != 0,
            _ if HINTS.contains(&id) => {}
            _ => return Err(call.refuse(format!(
                "the program launches a kernel with attribute {id}, which coincide does not support"
            ))),
        }
    }
    let (shape, arguments) = (
        LaunchShape { groups, group_size, shared_bytes },
        Arguments { pointers: call.word(2), extra },
    );
    launch(call, (call.word(1), shape, arguments), stream, is_cooperative)
}

fn launch(
    call: &mut Caller<'_>,
    given: (Handle, LaunchShape, Arguments),
    stream: Handle,
    is_cooperative: bool,
) -> Outcome {
    let (context, launch) = (call.context()?, prepare(call, given)?);
    let stream = call.stream(stream)?;
    if call.model.streams.get(stream)?.lane.context != context && !call.is_driver() {
        return Err(Status::INVALID_HANDLE.because("its stream is not on the current device"));
    }
    if is_cooperative {
        let LaunchShape { groups, group_size, shared_bytes } = launch.shape;
        let each = blocks_per_multiprocessor(
            call,
            launch.function,
            group_size.into_iter().product(),
            shared_bytes,
        )?;
        let blocks: u64 = groups.into_iter().map(u64::from).product();
        let resident = each * Multiprocessor::of(&call.model.settings.profile).count;
        if blocks > resident.into() {
            return Err(Status::COOPERATIVE_TOO_LARGE.because(format!(
                "it has {blocks} blocks, and the device holds {resident} of those at once"
            )));
        }
    }
    call.submit(stream, Op::Launch(Launch { is_cooperative, ..launch })).map(drop)
}

/// Checks a launch of `function`, and takes its arguments.
pub fn prepare(
    call: &mut Caller<'_>,
    (function, shape, arguments): (Handle, LaunchShape, Arguments),
) -> Outcome<Launch> {
    let kernel = call.kernel(function)?;
    call.note_call(Some(kernel.name.clone()))?;
    let (LaunchShape { groups, group_size, shared_bytes }, profile) =
        (shape, &call.model.settings.profile);
    let fits = |sizes: [u32; 3], first: i32| {
        are_within(profile, sizes.map(|size| size as usize).into_iter().zip(first..))
    };
    let threads = group_size.into_iter().fold(1, u32::saturating_mul);
    let status = if call.entry.door == Door::CudaRuntime12 {
        Status::INVALID_CONFIGURATION
    } else {
        Status::INVALID_VALUE
    };
    if !fits(groups, 5) {
        return Err(status.because(format!("no grid can have {groups:?} blocks")));
    }
    if !fits(group_size, 2) || threads > profile.max_group_size {
        return Err(status.because(format!("no block can have {group_size:?} threads")));
    }
    let declared = &kernel.code.program().kernel;
    if threads > kernel.code.launch_bound()
        || declared.required_group_size.is_some_and(|required| required != group_size)
    {
        return Err(Status::INVALID_VALUE
            .because(format!("its launch bounds do not allow {group_size:?} threads")));
    }
    if threads > kernel.code.max_threads(profile) {
        return Err(Status::OUT_OF_RESOURCES.because(format!(
            "each thread takes {} registers, so a block can have at most {} threads",
            kernel.code.registers,
            kernel.code.max_threads(profile)
        )));
    }
    let limit = max_dynamic_shared(call, function)?;
    if shared_bytes > limit {
        return Err(Status::INVALID_VALUE.because(format!(
            "it asks for {shared_bytes} bytes of dynamic shared memory, and may have {limit}"
        )));
    }
    if groups.into_iter().map(u64::from).product::<u64>() > MAX_GROUPS {
        return Err(call.refuse(format!(
            "a launch of `{}` has more than the simulator's {MAX_GROUPS} blocks",
            kernel.name
        )));
    }
    let ranges =
        Vec::from_iter(declared.parameters.iter().map(|parameter| parameter.range.clone()));
    let mut parameters = vec![0; ranges.last().map_or(0, |last| last.end)];
    if arguments.pointers == 0 && arguments.extra != 0 {
        let (address, len) = argument_buffer(call, arguments.extra)?;
        Status::INVALID_VALUE.unless(len >= parameters.len())?;
        parameters = call.read_parts(&[(address, parameters.len())])?;
    } else {
        let pointers = call.read_array::<u64>(arguments.pointers, ranges.len())?;
        let values = call.read_parts(&Vec::from_iter(
            pointers.into_iter().zip(ranges.iter().map(|range| range.len())),
        ))?;
        ranges
            .into_iter()
            .flatten()
            .zip(values)
            .for_each(|(offset, byte)| parameters[offset] = byte);
    }
    Ok(Launch { function, kernel, shape, parameters, is_cooperative: false })
}

/// The address and the size of the block of parameters that the list at `extra` names.
fn argument_buffer(call: &mut Caller<'_>, extra: u64) -> Outcome<(u64, usize)> {
    const END: u64 = 0;
    const POINTER: u64 = 1;
    const SIZE: u64 = 2;
    let (mut address, mut len) = (0, 0);
    for place in (extra..).step_by(16) {
        match call.read(place)? {
            END => break,
            POINTER => address = call.read(place + 8)?,
            SIZE => len = call.read(place + 8).and_then(|size| call.read(size))?,
            _ => return Err(Status::INVALID_VALUE.into()),
        }
    }
    Ok((address, len))
}
