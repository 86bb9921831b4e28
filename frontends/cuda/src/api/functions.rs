//! The attributes and the occupancy of kernels.

use coincide_sim::direct::Multiprocessor;

use crate::model::Handle;
use crate::model::properties::DEFAULT_SHARED_BYTES;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// The numbers of `CUfunction_attribute`, which `cudaFuncAttribute` shares.
const MAX_DYNAMIC_SHARED: i32 = 8;
const CARVEOUT: i32 = 9;
const LAST_ATTRIBUTE: i32 = 15;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaFuncGetAttributes" => |call| {
            let mut value = |number| attribute(call, call.word(1), number);
            let sizes = [value(1)?, value(2)?, value(3)?].map(i64::from);
            let mut numbers = [0; 30];
            for (slot, number) in
                numbers.iter_mut().zip([0, 4, 5, 6, 7, MAX_DYNAMIC_SHARED, CARVEOUT])
            {
                *slot = value(number)?;
            }
            call.write(
                call.word(0),
                &[bytemuck::bytes_of(&sizes), bytemuck::bytes_of(&numbers)].concat(),
            )
        },
        "cuFuncGetAttribute" | "cuKernelGetAttribute" => {
            |call| attribute(call, call.word(2), call.int(1)).and_then(|value| call.give(0, value))
        }
        "cudaFuncSetAttribute" | "cudaKernelSetAttributeForDevice" | "cuFuncSetAttribute" => {
            |call| set_attribute(call, call.word(0), call.int(1), call.int(2))
        }
        "cuKernelSetAttribute" => {
            |call| set_attribute(call, call.word(2), call.int(0), call.int(1))
        }
        // The simulator has no cache to divide.
        "cudaFuncSetCacheConfig"
        | "cudaFuncSetSharedMemConfig"
        | "cuFuncSetCacheConfig"
        | "cuFuncSetSharedMemConfig"
        | "cuKernelSetCacheConfig" => |call| call.kernel(call.word(0)).map(drop),
        "cudaFuncGetName" | "cuFuncGetName" | "cuKernelGetName" => |call| {
            let name = call.kernel(call.word(1)).and_then(|kernel| call.lasting(&kernel.symbol))?;
            call.give(0, name)
        },
        "cudaFuncGetParamInfo" | "cuFuncGetParamInfo" | "cuKernelGetParamInfo" => |call| {
            let kernel = call.kernel(call.word(0))?;
            let range = &kernel
                .code
                .program()
                .kernel
                .parameters
                .get(call.size(1))
                .ok_or(Status::INVALID_VALUE)?
                .range;
            call.offer(2, range.start).and(call.offer(3, range.len()))
        },
        // One handle serves as a kernel and as a function, in every context.
        "cudaGetKernel" | "cudaGetFuncBySymbol" | "cuKernelGetFunction" => |call| {
            Status::INVALID_FUNCTION.unless(call.model.functions.0.contains_key(&call.word(1)))?;
            call.give(0, call.word(1))
        },
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
        | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags"
        | "cuOccupancyMaxActiveBlocksPerMultiprocessor"
        | "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => |call| {
            Status::INVALID_VALUE.unless(call.int(2) > 0)?;
            blocks_per_multiprocessor(call, call.word(1), call.unsigned(2), call.size(3))
                .and_then(|blocks| call.give(0, blocks))
        },
        "cudaOccupancyAvailableDynamicSMemPerBlock" | "cuOccupancyAvailableDynamicSMemPerBlock" => {
            |call| {
                let (function, blocks) = (call.word(1), call.unsigned(2));
                Status::INVALID_VALUE.unless(
                    (1..=blocks_per_multiprocessor(call, function, call.unsigned(3), 0)?)
                        .contains(&blocks),
                )?;
                let room = Multiprocessor::of(&call.model.settings.profile)
                    .shared_bytes_for(blocks as usize);
                let room = room
                    .saturating_sub(call.kernel(function)?.code.shared_bytes)
                    .min(max_dynamic_shared(call, function)?);
                call.give(0, room)
            }
        }
        "cuOccupancyMaxPotentialBlockSize" | "cuOccupancyMaxPotentialBlockSizeWithFlags" => {
            best_block_size
        }
        _ => return None,
    })
}

/// The most dynamic shared memory that a launch of `function` may ask for.
pub fn max_dynamic_shared(call: &mut Caller<'_>, function: Handle) -> Outcome<usize> {
    let default = DEFAULT_SHARED_BYTES
        .min(call.model.settings.profile.local_memory)
        .saturating_sub(call.kernel(function)?.code.shared_bytes);
    Ok(call.model.functions.get(function)?.shared_limit.unwrap_or(default))
}

fn max_threads(call: &mut Caller<'_>, function: Handle) -> Outcome<u32> {
    Ok(call.kernel(function)?.code.max_threads(&call.model.settings.profile))
}

pub fn blocks_per_multiprocessor(
    call: &mut Caller<'_>,
    function: Handle,
    threads: u32,
    dynamic_bytes: usize,
) -> Outcome<u32> {
    if threads > max_threads(call, function)? || dynamic_bytes > max_dynamic_shared(call, function)?
    {
        return Ok(0);
    }
    Ok(call.kernel(function)?.code.occupancy(&call.model.settings.profile, threads, dynamic_bytes))
}

fn attribute(call: &mut Caller<'_>, function: Handle, number: i32) -> Outcome<i32> {
    let kernel = call.kernel(function)?;
    Ok(match number {
        0 => max_threads(call, function)? as i32,
        1 => kernel.code.shared_bytes as i32,
        2 => call
            .code(kernel.module)?
            .code
            .outline
            .variables
            .iter()
            .filter(|it| it.is_constant)
            .map(|it| it.bytes as i32)
            .sum(),
        3 => kernel.code.stack_bytes as i32,
        4 => kernel.code.registers as i32,
        5 => kernel.capability as i32,
        6 => call.model.settings.profile.compute_capability as i32,
        MAX_DYNAMIC_SHARED => max_dynamic_shared(call, function)? as i32,
        CARVEOUT => call.model.functions.get(function)?.carveout,
        7 | 10..=LAST_ATTRIBUTE => 0,
        _ => return Err(Status::INVALID_VALUE.into()),
    })
}

fn set_attribute(call: &mut Caller<'_>, function: Handle, number: i32, value: i32) -> Outcome {
    let room = call
        .model
        .settings
        .profile
        .local_memory
        .saturating_sub(call.kernel(function)?.code.shared_bytes);
    let function = call.model.functions.get(function)?;
    match (number, usize::try_from(value)) {
        (MAX_DYNAMIC_SHARED, Ok(bytes)) if bytes <= room => function.shared_limit = Some(bytes),
        (CARVEOUT, _) if (-1..=100).contains(&value) => function.carveout = value,
        _ => {
            return Err(Status::INVALID_VALUE
                .because(format!("attribute {number} of this kernel cannot be {value}")));
        }
    }
    Ok(())
}

/// The largest block that fills a multiprocessor best, and the grid that then fills the device.
fn best_block_size(call: &mut Caller<'_>) -> Outcome {
    let (function, bytes_for, fixed_bytes) = (call.word(2), call.word(3), call.size(4));
    let limit =
        max_threads(call, function)?.min(if call.int(5) > 0 { call.unsigned(5) } else { u32::MAX });
    let mut best = (0, 0);
    for threads in (32..limit).step_by(32).chain([limit]) {
        let bytes = if bytes_for == 0 {
            fixed_bytes
        } else {
            call.call_function(bytes_for, [threads.into(), 0, 0]) as usize
        };
        let blocks = blocks_per_multiprocessor(call, function, threads, bytes)?;
        if blocks > 0 && blocks * threads >= best.0 * best.1 {
            best = (blocks, threads);
        }
    }
    call.give(0, best.0 * Multiprocessor::of(&call.model.settings.profile).count)
        .and(call.give(1, best.1))
}
