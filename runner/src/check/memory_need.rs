//! Estimates the host memory that a case for a user's kernels needs, before anything is allocated.

use coincide_core::backend::{DeviceInfo, DeviceKind};

use crate::case::KernelCase;
use crate::case::kernel::{Array, Home};
use crate::{Stop, host_memory};

/// The copies of an output that the host may hold at once: the answer, the download, and the outputs
/// of the first, the previous and the present run, with one to spare for another build or backend.
const COPIES_OF_AN_OUTPUT: usize = 6;

/// Fails if the host has no room to run `case` on `device`.
pub fn require_room(case: &KernelCase, device: &DeviceInfo) -> Result<(), Stop> {
    let size = |array: &Array| array.bytes().unwrap_or(0);
    let buffers = || case.arrays.iter().filter(|array| matches!(array.home, Home::Own));
    // The device refuses such a buffer before any memory is touched, and that says more.
    if buffers().any(|array| size(array) > device.max_allocation) {
        return Ok(());
    }
    // A CPU's buffers are host memory, and so is the part of a simulator's that is written.
    let on_device: Vec<&Array> = match device.kind {
        DeviceKind::Cpu => buffers().collect(),
        DeviceKind::Simulator => {
            case.arrays.iter().filter(|array| array.contents.is_some()).collect()
        }
        _ => Vec::new(),
    };
    let of_each = case.expectations.chunk_by(|one, next| one.array == next.array);
    let outputs = of_each.map(|expectations| &case.arrays[expectations[0].array]);
    let needs = outputs.map(|array| (array, size(array) * COPIES_OF_AN_OUTPUT));
    let needs = needs.chain(on_device.into_iter().map(|array| (array, size(array))));
    let Some((largest, _)) = needs.clone().max_by_key(|&(_, bytes)| bytes) else { return Ok(()) };
    host_memory::require(needs.map(|(_, bytes)| bytes).sum()).map_err(|why| {
        let problem = format!(
            "on this device the case needs {why}; use smaller buffers, or fill and compare only \
             views of them"
        );
        Stop::Failed(largest.place(&case.document).error(problem).to_string())
    })
}
