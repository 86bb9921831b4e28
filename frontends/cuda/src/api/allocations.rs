//! Allocating, registering and freeing memory.

use crate::model::memory::Kind;
use crate::model::properties::PITCH_ALIGNMENT;
use crate::model::streams::Lane;
use crate::model::work::Op;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};
use coincide_frontend::findings::LaneName;

/// The flags of `cudaHostAlloc` are portable, mapped and write-combined.
const PINNED_FLAGS: u32 = 7;
const REGISTER_FLAGS: u32 = 15;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaMalloc" | "cuMemAlloc_v2" => |call| allocate(call, call.size(1), on_device),
        "cudaMallocPitch" | "cuMemAllocPitch_v2" => |call| {
            let (pitch, len) = pitched([call.size(2), call.size(3), 1])?;
            call.give(1, pitch).and_then(|()| allocate(call, len, on_device))
        },
        "cudaMalloc3D" => |call| {
            let extent = [6, 7, 8].map(|index| call.size(index));
            let (pitch, len) = pitched(extent)?;
            call.give(0, [0, pitch, extent[0], extent[1]])
                .and_then(|()| allocate(call, len, on_device))
        },
        "cudaMallocHost" | "cuMemAllocHost_v2" => |call| pinned(call, 0),
        "cudaHostAlloc" | "cuMemHostAlloc" => |call| pinned(call, call.unsigned(2)),
        "cudaMallocManaged" | "cuMemAllocManaged" => |call| {
            const GLOBAL_OR_HOST: [u32; 2] = [1, 2];
            Status::INVALID_VALUE.unless(GLOBAL_OR_HOST.contains(&call.unsigned(2)))?;
            allocate(call, call.size(1), |call, len| {
                let name = call.model.allocations.next_name("managed");
                call.model.reporter.note_use();
                call.allocate_shared(len, name, Kind::Managed)
            })
        },
        "cudaFree" | "cuMemFree_v2" => |call| {
            free(call, call.word(0), |kind| {
                !matches!(
                    kind,
                    Kind::Pinned(..) | Kind::Registered(_) | Kind::Variable | Kind::Array(_)
                )
            })
        },
        "cudaFreeHost" | "cuMemFreeHost" => {
            |call| free(call, call.word(0), |kind| matches!(kind, Kind::Pinned(..)))
        }
        "cudaHostRegister" | "cuMemHostRegister_v2" => |call| {
            Status::INVALID_VALUE.unless(call.unsigned(2) <= REGISTER_FLAGS)?;
            call.register(call.word(0), call.size(1))
        },
        "cudaHostUnregister" | "cuMemHostUnregister" => |call| {
            let known = call.model.allocations.live.get(&call.word(0));
            Status::NOT_REGISTERED
                .unless(known.is_some_and(|it| matches!(it.kind, Kind::Registered(_))))?;
            free(call, call.word(0), |_| true)
        },
        _ => return None,
    })
}

fn on_device(call: &mut Caller<'_>, len: usize) -> Outcome<u64> {
    call.allocate(len, Kind::Device)
}

/// Gives the address of `len` new bytes. The runtime API gives null for none.
fn allocate(
    call: &mut Caller<'_>,
    len: usize,
    make: impl FnOnce(&mut Caller<'_>, usize) -> Outcome<u64>,
) -> Outcome {
    call.context()?;
    call.refuse_if_unsafe()?;
    call.give(0, 0_u64)?;
    match len {
        0 => Status::INVALID_VALUE.unless(!call.is_driver() || call.entry.name.contains("Host")),
        _ => make(call, len).and_then(|address| call.give(0, address)),
    }
}

fn pinned(call: &mut Caller<'_>, flags: u32) -> Outcome {
    Status::INVALID_VALUE.unless(flags <= PINNED_FLAGS)?;
    allocate(call, call.size(1), |call, len| {
        let name = call.model.allocations.next_name("pinned");
        call.allocate_shared(len, name, |shared| Kind::Pinned(shared, flags))
    })
}

/// The pitch and the size of an allocation with this extent.
fn pitched([width, height, depth]: [usize; 3]) -> Outcome<(usize, usize)> {
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::OUT_OF_MEMORY)?;
    Ok((pitch, pitch.saturating_mul(height).saturating_mul(depth)))
}

/// Frees the first argument, if its kind `is_fitting` for this entry point.
pub fn free(call: &mut Caller<'_>, address: u64, is_fitting: fn(&Kind) -> bool) -> Outcome {
    let current = call.context()?;
    if address == 0 {
        return Ok(());
    }
    call.refuse_if_unsafe()?;
    let allocation = call.allocation_to_free(address)?;
    if !is_fitting(&allocation.kind) {
        return Err(Status::INVALID_VALUE
            .because(format!("`{}` is another kind of memory than it frees", allocation.name)));
    }
    if matches!(allocation.kind, Kind::Pooled(_) | Kind::InGraph { .. }) {
        // This waits for nothing, so it races with all work that the host has not waited for.
        let (lane, id) = (
            Lane { queue: call.model.gpu.create_queue(), context: current, name: LaneName::HOST },
            call.call_id()?,
        );
        let point = call.issue(lane, id, Op::Free(address))?;
        call.model.gpu.close_queue(lane.queue);
        return call.wait(&point);
    }
    // Memory of the host may be in use on any device, and a GPU waits for those that it is mapped on.
    let (owner, is_on_host) = (allocation.context, allocation.is_on_host());
    let mapped = call
        .model
        .contexts
        .0
        .iter()
        .filter(|&(&context, _)| is_on_host || context == owner || context == current);
    for context in Vec::from_iter(mapped.map(|(&context, _)| context)) {
        call.wait_for_context(context)?;
    }
    call.release(address)
}
