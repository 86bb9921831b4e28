//! Questions about pointers, and hints about managed memory.

use coincide_client::Door;

use crate::model::memory::{Allocation, Kind};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

/// The values of `cudaMemoryType`. The driver API takes managed memory for the device's.
const HOST: u32 = 1;
const DEVICE: u32 = 2;
const MANAGED: u32 = 3;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaPointerGetAttributes" => runtime_attributes,
        "cuPointerGetAttribute" => |call| {
            let value =
                attribute(call, call.unsigned(1), call.word(2))?.ok_or(Status::INVALID_VALUE)?;
            call.write(call.word(0), &value)
        },
        "cuPointerGetAttributes" => |call| {
            let count = call.unsigned(0) as usize;
            let (numbers, places) =
                (call.read_array(call.word(1), count)?, call.read_array(call.word(2), count)?);
            numbers.into_iter().zip(places).try_for_each(|(number, place)| {
                let value = attribute(call, number, call.word(3))?
                    .unwrap_or_else(|| vec![0; attribute_bytes(number)]);
                call.write(place, &value)
            })
        },
        "cuMemGetAddressRange_v2" => |call| {
            let &Allocation { start, len, .. } =
                call.model.allocations.at(call.word(2)).ok_or(Status::NOT_FOUND)?;
            call.offer(0, start).and(call.offer(1, len))
        },
        "cudaHostGetDevicePointer" | "cuMemHostGetDevicePointer_v2" => |call| {
            let address = call.word(1);
            Status::INVALID_VALUE
                .unless(call.model.allocations.at(address).is_some_and(Allocation::is_on_host))?;
            call.model.map_registered(address);
            call.give(0, address)
        },
        "cudaHostGetFlags" | "cuMemHostGetFlags" => |call| {
            const MAPPED: u32 = 2;
            match call.model.allocations.at(call.word(1)).map(|it| &it.kind) {
                Some(&Kind::Pinned(_, flags)) => call.give(0, flags | MAPPED),
                Some(Kind::Registered(_)) => call.give(0, MAPPED),
                _ => Err(Status::INVALID_VALUE.into()),
            }
        },
        // Managed memory is everywhere at once here, so a hint about its place changes nothing.
        "cudaMemAdvise" | "cudaMemAdvise_v2" | "cuMemAdvise" | "cuMemAdvise_v2" => {
            |call| require_managed(call, call.word(0), call.size(1))
        }
        "cudaMemPrefetchAsync" | "cuMemPrefetchAsync" => {
            |call| call.stream(call.word(3)).and(require_managed(call, call.word(0), call.size(1)))
        }
        "cudaMemPrefetchAsync_v2" | "cuMemPrefetchAsync_v2" => {
            |call| call.stream(call.word(4)).and(require_managed(call, call.word(0), call.size(1)))
        }
        "cudaStreamAttachMemAsync" | "cuStreamAttachMemAsync" => {
            |call| call.stream(call.word(0)).and(require_managed(call, call.word(1), call.size(2)))
        }
        _ => return None,
    })
}

fn require_managed(call: &mut Caller<'_>, address: u64, len: usize) -> Outcome {
    call.context()?;
    match call.model.allocations.at(address) {
        Some(it @ Allocation { kind: Kind::Managed(_), .. })
            if len as u64 <= it.range().end - address =>
        {
            Ok(())
        }
        _ => Err(Status::INVALID_VALUE.because("not all of the range is managed memory")),
    }
}

fn memory_type(allocation: &Allocation) -> u32 {
    match allocation.kind {
        Kind::Managed(_) => MANAGED,
        Kind::Pinned(..) | Kind::Registered(_) => HOST,
        _ => DEVICE,
    }
}

fn runtime_attributes(call: &mut Caller<'_>) -> Outcome {
    const NO_DEVICE: i32 = -2;
    let address = call.word(1);
    call.model.map_registered(address);
    let (kind, device, on_device, on_host) = match call.model.allocations.at(address) {
        Some(it) => {
            (memory_type(it), it.device as i32, address, if it.is_on_host() { address } else { 0 })
        }
        None => (0, NO_DEVICE, 0, address),
    };
    let mut words = vec![u64::from(device as u32) << 32 | u64::from(kind), on_device, on_host];
    words.resize(if call.entry.door == Door::CudaRuntime13 { 11 } else { 3 }, 0);
    call.write(call.word(0), bytemuck::cast_slice(&words))
}

fn attribute_bytes(number: u32) -> usize {
    if matches!(number, 1 | 3 | 4 | 7 | 11 | 12) { 8 } else { 4 }
}

/// The bytes of a `CUpointer_attribute`, if the memory at `address` has it.
fn attribute(call: &mut Caller<'_>, number: u32, address: u64) -> Outcome<Option<Vec<u8>>> {
    call.model.map_registered(address);
    let Some(it) = call.model.allocations.at(address) else { return Ok(None) };
    let value = match number {
        1 => it.context,
        2 => memory_type(it).min(DEVICE).into(),
        3 => address,
        4 if it.is_on_host() => address,
        4 => return Ok(None),
        7 | 11 => it.start,
        8 => matches!(it.kind, Kind::Managed(_)).into(),
        9 => it.device as u64,
        12 => it.len as u64,
        13 => 1,
        _ => return Err(call.refuse(format!(
            "the program asks for attribute {number} of a pointer, which coincide does not support"
        ))),
    };
    Ok(Some(value.to_le_bytes()[..attribute_bytes(number)].to_vec()))
}
