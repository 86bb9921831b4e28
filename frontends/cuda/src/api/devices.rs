//! Devices: their number and their properties, and what they can reach of each other.

use coincide_client::Door;

use crate::model::properties::{self, PRIORITIES};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cuInit" => |call| Status::INVALID_VALUE.unless(call.unsigned(0) == 0),
        "cudaGetDeviceCount" | "cuDeviceGetCount" => {
            |call| call.give(0, call.model.devices.len() as i32)
        }
        "cuDeviceGet" => |call| call.give(0, device(call, 1)? as i32),
        // All devices are alike.
        "cudaChooseDevice" => |call| call.give(0, 0_i32),
        "cudaGetDeviceProperties" | "cudaGetDeviceProperties_v2" => |call| {
            let is_13 = call.entry.door == Door::CudaRuntime13;
            let bytes = properties::device_properties(
                &call.model.settings.profile,
                device(call, 1)?,
                is_13,
            );
            call.write(call.word(0), &bytes)
        },
        "cudaDeviceGetAttribute" | "cuDeviceGetAttribute" => |call| {
            let value =
                properties::attribute(&call.model.settings.profile, device(call, 2)?, call.int(1));
            call.give(0, value.ok_or(Status::INVALID_VALUE)?)
        },
        "cuDeviceGetName" => |call| {
            device(call, 2).and_then(|_| call.give_text(&call.model.settings.profile.name.clone()))
        },
        "cuDeviceGetUuid" | "cuDeviceGetUuid_v2" => {
            |call| call.give(0, properties::uuid(device(call, 1)?))
        }
        "cuDeviceTotalMem_v2" => |call| {
            device(call, 1).and_then(|_| call.give(0, call.model.settings.profile.global_memory))
        },
        "cuDeviceComputeCapability" => |call| {
            let capability = call.model.settings.profile.compute_capability;
            device(call, 2).and(call.give(0, capability / 10)).and(call.give(1, capability % 10))
        },
        "cudaDeviceGetPCIBusId" | "cuDeviceGetPCIBusId" => {
            |call| call.give_text(&bus_id(device(call, 2)?))
        }
        "cudaDeviceGetByPCIBusId" | "cuDeviceGetByPCIBusId" => |call| {
            let given = call.read_text(call.word(1))?.to_uppercase();
            let device = (0..call.model.devices.len()).find(|&device| bus_id(device) == given);
            call.give(0, device.ok_or(Status::INVALID_DEVICE)? as i32)
        },
        "cudaDeviceGetStreamPriorityRange" | "cuCtxGetStreamPriorityRange" => {
            |call| call.offer(0, PRIORITIES[0]).and(call.offer(1, PRIORITIES[1]))
        }
        "cudaMemGetInfo" | "cuMemGetInfo_v2" => |call| {
            let (device, total) = (call.device()?, call.model.settings.profile.global_memory);
            call.offer(0, total - call.model.devices[device].used_bytes).and(call.offer(1, total))
        },
        "cudaDeviceCanAccessPeer" | "cuDeviceCanAccessPeer" => {
            |call| call.give(0, i32::from(device(call, 1)? != device(call, 2)?))
        }
        "cudaDeviceGetP2PAttribute" | "cuDeviceGetP2PAttribute" => |call| {
            const ACCESS_AND_ATOMICS: [i32; 2] = [2, 3];
            Status::INVALID_DEVICE.unless(device(call, 2)? != device(call, 3)?)?;
            Status::INVALID_VALUE.unless((1..=5).contains(&call.int(1)))?;
            call.give(0, i32::from(ACCESS_AND_ATOMICS.contains(&call.int(1))))
        },
        "cudaDeviceEnablePeerAccess" => |call| set_peer_access(call, device(call, 0)?, true),
        "cudaDeviceDisablePeerAccess" => |call| set_peer_access(call, device(call, 0)?, false),
        "cuCtxEnablePeerAccess" => {
            |call| device_of_context(call).and_then(|peer| set_peer_access(call, peer, true))
        }
        "cuCtxDisablePeerAccess" => {
            |call| device_of_context(call).and_then(|peer| set_peer_access(call, peer, false))
        }
        // As on a GPU, these do nothing unless a profiler is attached.
        "cudaProfilerStart" | "cudaProfilerStop" | "cuProfilerStart" | "cuProfilerStop" => {
            |call| call.context().map(drop)
        }
        _ => return None,
    })
}

/// The device that the argument with `index` names.
pub fn device(call: &Caller<'_>, index: usize) -> Outcome<usize> {
    call.model.device(call.int(index))
}

fn device_of_context(call: &mut Caller<'_>) -> Outcome<usize> {
    let context = call.word(0);
    Ok(call.model.context(context)?.device)
}

fn bus_id(device: usize) -> String {
    format!("0000:{:02X}:00.0", device + 1)
}

fn set_peer_access(call: &mut Caller<'_>, peer: usize, is_wanted: bool) -> Outcome {
    Status::INVALID_VALUE.unless(!is_wanted || call.unsigned(1) == 0)?;
    let context = call.context()?;
    let context = call.model.context(context)?;
    Status::PEER_UNSUPPORTED.unless(peer != context.device)?;
    let refusal = if is_wanted { Status::PEER_ALREADY_ENABLED } else { Status::PEER_NOT_ENABLED };
    refusal.unless((context.reachable >> peer & 1 == 1) != is_wanted)?;
    context.reachable ^= 1 << peer;
    Ok(())
}
