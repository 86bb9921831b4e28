//! The current device and the current context, their settings, and waiting for them.

use super::devices::device;
use crate::model::Handle;
use crate::model::contexts::Context;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// `cudaDeviceMapHost`, which every context has.
const MAPS_HOST_MEMORY: u32 = 8;
const ALL_FLAGS: u32 = 0xff;
const HEAP_LIMIT: usize = 2;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaSetDevice" => |call| {
            call.set_context(call.model.devices[device(call, 0)?].primary);
            call.context().map(drop)
        },
        "cudaInitDevice" => {
            |call| device(call, 0).map(|device| call.model.devices[device].is_active = true)
        }
        "cudaGetDevice" => |call| {
            let current =
                call.own.contexts.last().and_then(|context| call.model.contexts.0.get(context));
            call.give(0, current.map_or(0, |context| context.device as i32))
        },
        "cuCtxGetDevice" => |call| call.device().and_then(|device| call.give(0, device as i32)),
        "cuCtxGetDevice_v2" => |call| {
            let device = given_or_current(call, 1)
                .and_then(|context| Ok(call.model.context(context)?.device))?;
            call.give(0, device as i32)
        },
        "cudaDeviceSynchronize" | "cudaThreadSynchronize" | "cuCtxSynchronize" => {
            |call| call.context().and_then(|context| synchronise(call, context))
        }
        "cuCtxSynchronize_v2" => {
            |call| given_or_current(call, 0).and_then(|context| synchronise(call, context))
        }
        "cudaDeviceReset" | "cudaThreadExit" => |call| {
            let current =
                call.own.contexts.last().and_then(|context| call.model.contexts.0.get(context));
            call.own.last_error = Status::SUCCESS;
            call.close_context(
                call.model.devices[current.map_or(0, |context| context.device)].primary,
            )
        },
        "cudaSetDeviceFlags" | "cuCtxSetFlags" => {
            |call| call.context().and_then(|context| set_flags(call, context, call.unsigned(0)))
        }
        "cudaGetDeviceFlags" | "cuCtxGetFlags" => {
            |call| tell(call, |context| context.flags | MAPS_HOST_MEMORY)
        }
        "cudaDeviceSetCacheConfig" | "cuCtxSetCacheConfig" => |call| {
            let preference = call.unsigned(0);
            Status::INVALID_VALUE.unless(preference <= 3)?;
            current(call).map(|context| context.cache_preference = preference)
        },
        "cudaDeviceGetCacheConfig" | "cuCtxGetCacheConfig" => {
            |call| tell(call, |context| context.cache_preference)
        }
        // Banks have had one size since before this device, and it has no cache that keeps lines.
        "cudaDeviceSetSharedMemConfig" | "cudaCtxResetPersistingL2Cache" => {
            |call| call.context().map(drop)
        }
        "cudaDeviceGetSharedMemConfig" => |call| tell(call, |_| 1),
        "cudaDeviceSetLimit" | "cuCtxSetLimit" => |call| {
            let (limit, value) = (call.unsigned(0) as usize, call.size(1));
            *current(call)?.limits.get_mut(limit).ok_or(Status::INVALID_VALUE)? = value;
            if limit == HEAP_LIMIT {
                call.model.gpu.limit_heap(value);
            }
            Ok(())
        },
        "cudaDeviceGetLimit" | "cuCtxGetLimit" => |call| {
            let limit = call.unsigned(1) as usize;
            let value = *current(call)?.limits.get(limit).ok_or(Status::INVALID_VALUE)?;
            call.give(0, value)
        },

        "cuDevicePrimaryCtxRetain" => |call| {
            let device = device(call, 1)?;
            let device = &mut call.model.devices[device];
            (device.retains, device.is_active) = (device.retains + 1, true);
            let primary = device.primary;
            call.give(0, primary)
        },
        "cuDevicePrimaryCtxRelease" | "cuDevicePrimaryCtxRelease_v2" => |call| {
            let (device, is_in_use) = (device(call, 0)?, call.model.is_runtime_used);
            let device = &mut call.model.devices[device];
            device.retains = device.retains.checked_sub(1).ok_or(Status::INVALID_CONTEXT)?;
            let unused = (device.retains == 0 && !is_in_use).then_some(device.primary);
            unused.map_or(Ok(()), |primary| call.close_context(primary))
        },
        "cuDevicePrimaryCtxReset" | "cuDevicePrimaryCtxReset_v2" => {
            |call| call.close_context(call.model.devices[device(call, 0)?].primary)
        }
        "cuDevicePrimaryCtxSetFlags" | "cuDevicePrimaryCtxSetFlags_v2" => {
            |call| set_flags(call, call.model.devices[device(call, 0)?].primary, call.unsigned(1))
        }
        "cuDevicePrimaryCtxGetState" => |call| {
            let device = &call.model.devices[device(call, 0)?];
            let (primary, is_active) = (device.primary, device.is_active);
            let flags = call.model.context(primary)?.flags;
            call.give(1, flags).and(call.give(2, i32::from(is_active)))
        },
        "cuCtxCreate_v2" => |call| create(call, 1),
        "cuCtxCreate_v3" => |call| create(call, 3),
        "cuCtxCreate_v4" => |call| create(call, 2),
        "cuCtxDestroy_v2" => |call| {
            let context = call.word(0);
            Status::INVALID_CONTEXT
                .unless(call.model.devices.iter().all(|device| device.primary != context))?;
            call.own.contexts.pop_if(|current| *current == context);
            call.close_context(context)
        },
        "cuCtxGetCurrent" => |call| call.give(0, call.own.contexts.last().copied().unwrap_or(0)),
        "cuCtxSetCurrent" => |call| match call.word(0) {
            0 => Ok(_ = call.own.contexts.pop()),
            context => call.model.context(context).map(drop).map(|()| call.set_context(context)),
        },
        "cuCtxPushCurrent_v2" => |call| {
            let context = call.word(0);
            call.model.context(context).map(|_| call.own.contexts.push(context))
        },
        "cuCtxPopCurrent_v2" => |call| {
            let context = call.own.contexts.pop().ok_or(Status::INVALID_CONTEXT)?;
            call.offer(0, context)
        },
        "cuCtxGetId" => |call| given_or_current(call, 0).and_then(|context| call.give(1, context)),
        "cuCtxGetApiVersion" => {
            |call| given_or_current(call, 0).and_then(|_| call.give(1, 3020_u32))
        }
        _ => return None,
    })
}

fn current<'c>(call: &'c mut Caller<'_>) -> Outcome<&'c mut Context> {
    let context = call.context()?;
    call.model.context(context)
}

/// Gives a `value` of the current context.
fn tell(call: &mut Caller<'_>, value: fn(&Context) -> u32) -> Outcome {
    let value = value(current(call)?);
    call.give(0, value)
}

fn given_or_current(call: &mut Caller<'_>, index: usize) -> Outcome<Handle> {
    match call.word(index) {
        0 => call.context(),
        context => call.model.context(context).map(|_| context),
    }
}

fn set_flags(call: &mut Caller<'_>, context: Handle, flags: u32) -> Outcome {
    Status::INVALID_VALUE.unless(flags <= ALL_FLAGS)?;
    call.model.context(context).map(|context| context.flags = flags)
}

/// The flags are the argument with `index`, and the device follows them.
fn create(call: &mut Caller<'_>, index: usize) -> Outcome {
    let (flags, device, context) =
        (call.unsigned(index), device(call, index + 1)?, call.model.new_handle());
    call.give(0, context)?;
    call.model.open_context(context, device, flags);
    call.own.contexts.push(context);
    Ok(())
}

fn synchronise(call: &mut Caller<'_>, context: Handle) -> Outcome {
    let model = &mut *call.model;
    let is_here =
        |stream| model.streams.0.get(stream).is_some_and(|stream| stream.lane.context == context);
    match model.graphs.captures.iter().find(|(_, capture)| is_here(&capture.stream)) {
        Some((&graph, _)) => Err(model.graphs.spoil(graph, Status::CAPTURE_UNSUPPORTED)),
        None => call.wait_for_context(context),
    }
}
