//! Describes evenly spaced copies between the host and the device as one two-dimensional copy.

use std::ptr;

use coincide_core::backend::DeviceError;
use coincide_core::device::View;
use cudarc::driver::sys::CUDA_MEMCPY2D;
use cudarc::driver::sys::CUmemorytype::{
    CU_MEMORYTYPE_DEVICE as DEVICE, CU_MEMORYTYPE_HOST as HOST,
};

use crate::arguments::device_address;

/// The largest distance between rows that every GPU takes.
const MAX_PITCH: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Upload,
    Download,
}

/// The copy between each view and the host memory beside it, unless there is only one or they are too far apart.
pub fn as_one(
    direction: Direction,
    rows: &[(&View, *mut u8)],
) -> Result<Option<CUDA_MEMCPY2D>, DeviceError> {
    let [(view, host), (second_view, second_host), ..] = *rows else { return Ok(None) };
    let device = (device_address(view)?, second_view.range().start - view.range().start);
    let host = (host.cast_const().cast(), second_host.addr() - host.addr());
    let (from_type, from_pitch, to_type, to_pitch) = match direction {
        Direction::Upload => (HOST, host.1, DEVICE, device.1),
        Direction::Download => (DEVICE, device.1, HOST, host.1),
    };
    // Each side reads only the address that its type of memory names.
    Ok((from_pitch.max(to_pitch) <= MAX_PITCH).then_some(CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: from_type,
        srcHost: host.0,
        srcDevice: device.0,
        srcArray: ptr::null_mut(),
        srcPitch: from_pitch,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: to_type,
        dstHost: host.0.cast_mut(),
        dstDevice: device.0,
        dstArray: ptr::null_mut(),
        dstPitch: to_pitch,
        WidthInBytes: view.len(),
        Height: rows.len(),
    }))
}
