//! Memory that is allocated and freed in the order of a stream, and its pools.

use super::devices::device;
use crate::model::Handle;
use crate::model::memory::{Kind, Pool, pool_bit};
use crate::model::work::Op;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// `cudaMemLocationTypeDevice`.
const ON_DEVICE: i32 = 1;
/// `cudaMemAccessFlagsProtReadWrite`.
const READ_WRITE: i32 = 3;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaMallocAsync" | "cuMemAllocAsync" => |call| {
            let stream = call.stream(call.word(2))?;
            let context = call.model.streams.get(stream)?.lane.context;
            let device = call.model.context(context)?.device;
            allocate(call, call.model.devices[device].current_pool, stream)
        },
        "cudaMallocFromPoolAsync" | "cuMemAllocFromPoolAsync" => {
            |call| call.stream(call.word(3)).and_then(|stream| allocate(call, call.word(2), stream))
        }
        "cudaFreeAsync" | "cuMemFreeAsync" => free,
        "cudaDeviceGetDefaultMemPool" | "cuDeviceGetDefaultMemPool" => {
            |call| call.give(0, call.model.devices[device(call, 1)?].default_pool)
        }
        "cudaDeviceGetMemPool" | "cuDeviceGetMemPool" => {
            |call| call.give(0, call.model.devices[device(call, 1)?].current_pool)
        }
        "cudaDeviceSetMemPool" | "cuDeviceSetMemPool" => |call| {
            let device = device(call, 0)?;
            Status::INVALID_VALUE.unless(pool(call, 1)?.device == device)?;
            call.model.devices[device].current_pool = call.word(1);
            Ok(())
        },
        "cudaMemPoolCreate" | "cuMemPoolCreate" => |call| {
            let (device, handle) = (pool_device(call, call.word(1))?, call.model.new_handle());
            call.model.allocations.pools.0.insert(handle, Pool::new(device));
            call.give(0, handle)
        },
        "cudaMemPoolDestroy" | "cuMemPoolDestroy" => |call| {
            let (handle, device) = (call.word(0), pool(call, 0)?.device);
            let device = &mut call.model.devices[device];
            Status::INVALID_VALUE.unless(handle != device.default_pool)?;
            if device.current_pool == handle {
                device.current_pool = device.default_pool;
            }
            call.model.allocations.pools.remove(handle).map(drop)
        },
        // Nothing is kept for reuse, so nothing is there to trim.
        "cudaMemPoolTrimTo" | "cuMemPoolTrimTo" => |call| pool(call, 0).map(drop),
        "cudaDeviceGraphMemTrim" | "cuDeviceGraphMemTrim" => |call| device(call, 0).map(drop),
        "cudaDeviceGetGraphMemAttribute" | "cuDeviceGetGraphMemAttribute" => graph_memory,
        "cudaMemPoolSetAccess" | "cuMemPoolSetAccess" => set_access,
        "cudaMemPoolGetAccess" | "cuMemPoolGetAccess" => |call| {
            let device = call.read(call.word(2)).and_then(|location| located(call, location))?;
            let has_access = pool(call, 1)?.reached_by & pool_bit(device) != 0;
            call.give(0, if has_access { READ_WRITE } else { 0 })
        },
        "cudaMemPoolSetAttribute" | "cuMemPoolSetAttribute" => set_attribute,
        "cudaMemPoolGetAttribute" | "cuMemPoolGetAttribute" => |call| {
            let (attribute, pool) = (call.size(1) as u32 as usize, pool(call, 0)?);
            let (options, used, most) = (pool.options, pool.used_bytes, pool.most_bytes);
            match attribute {
                1..=3 => call.give(2, options[attribute - 1] as i32),
                4 => call.give(2, options[3]),
                5 | 7 => call.give(2, used),
                6 | 8 => call.give(2, most),
                _ => Err(Status::INVALID_VALUE.into()),
            }
        },
        _ => return None,
    })
}

/// Gives the bytes that a device holds for the allocations of graphs.
fn graph_memory(call: &mut Caller<'_>) -> Outcome {
    const USED: u32 = 0;
    const MOST_USED: u32 = 1;
    const RESERVED: u32 = 2;
    const MOST_RESERVED: u32 = 3;
    let device = device(call, 0)?;
    match call.unsigned(1) {
        USED | RESERVED => {}
        MOST_USED | MOST_RESERVED => return Err(call.refuse("the program asks for the most memory that its graphs have held, which coincide does not support".into())),
        _ => return Err(Status::INVALID_VALUE.into()),
    }
    let own = call.model.allocations.live.values().filter(|it| it.device == device);
    let bytes: usize =
        own.filter(|it| matches!(it.kind, Kind::InGraph { .. })).map(|it| it.len).sum();
    call.give(2, bytes)
}

fn pool<'c>(call: &'c mut Caller<'_>, index: usize) -> Outcome<&'c mut Pool> {
    let handle = call.word(index);
    call.model
        .allocations
        .pools
        .get(handle)
        .map_err(|_| Status::INVALID_VALUE.because("there is no such pool"))
}

/// The device that the `cudaMemPoolProps` at `address` name.
pub fn pool_device(call: &mut Caller<'_>, address: u64) -> Outcome<usize> {
    match call.read::<[i32; 4]>(address)? {
        [_, 0, ON_DEVICE, ordinal] => call.model.device(ordinal),
        _ => Err(call.refuse(format!("the program calls `{}` for a pool that is on the host or can be exported, which coincide does not support", call.entry.name))),
    }
}

/// The device that a `cudaMemLocation` names.
fn located(call: &Caller<'_>, [kind, ordinal]: [i32; 2]) -> Outcome<usize> {
    Status::INVALID_VALUE.unless(kind == ON_DEVICE).and_then(|()| call.model.device(ordinal))
}

fn set_access(call: &mut Caller<'_>) -> Outcome {
    let (handle, Pool { device: own, mut reached_by, .. }) = (call.word(0), *pool(call, 0)?);
    for [kind, ordinal, flags] in call.read_array::<[i32; 3]>(call.word(1), call.size(2))? {
        match (located(call, [kind, ordinal])?, flags) {
            (device, READ_WRITE) => reached_by |= pool_bit(device),
            (device, 0) if device != own => reached_by &= !pool_bit(device),
            _ => return Err(Status::INVALID_VALUE.into()),
        }
    }
    pool(call, 0)?.reached_by = reached_by;
    let model = &mut *call.model;
    for it in model
        .allocations
        .live
        .values()
        .filter(|it| matches!(it.kind, Kind::Pooled(pool) if pool == handle))
    {
        model.gpu.label(it.start, reached_by, u64::from(it.call) + 1);
    }
    Ok(())
}

fn set_attribute(call: &mut Caller<'_>) -> Outcome {
    let attribute = call.unsigned(1) as usize;
    let value = if attribute <= 3 {
        call.read::<u32>(call.word(2))?.into()
    } else {
        call.read(call.word(2))?
    };
    let pool = pool(call, 0)?;
    match (attribute, value) {
        (1..=4, _) => pool.options[attribute - 1] = value,
        (6 | 8, 0) => pool.most_bytes = pool.used_bytes,
        _ => return Err(Status::INVALID_VALUE.into()),
    }
    Ok(())
}

fn allocate(call: &mut Caller<'_>, pool: Handle, stream: Handle) -> Outcome {
    call.give(0, 0_u64)?;
    if call.size(1) == 0 {
        return Ok(());
    }
    let is_captured = call.model.streams.get(stream)?.capture.is_some();
    let address = call.allocate(
        call.size(1),
        if is_captured { Kind::InGraph { is_live: false } } else { Kind::Pooled(pool) },
    )?;
    call.submit(stream, Op::Allocate(address)).and_then(|_| call.give(0, address))
}

fn free(call: &mut Caller<'_>) -> Outcome {
    let (address, stream) = (call.word(0), call.stream(call.word(1))?);
    let is_fitting = match call.model.streams.get(stream)?.capture {
        _ if address == 0 => return Ok(()),
        Some(_) => call
            .model
            .allocations
            .live
            .get(&address)
            .is_some_and(|it| matches!(it.kind, Kind::InGraph { .. })),
        None => matches!(
            call.allocation_to_free(address)?.kind,
            Kind::Device | Kind::Pooled(_) | Kind::InGraph { .. }
        ),
    };
    Status::INVALID_VALUE.unless(is_fitting)?;
    call.submit(stream, Op::Free(address)).map(drop)
}
