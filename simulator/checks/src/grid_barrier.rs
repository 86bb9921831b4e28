//! The barrier of a cooperative launch. A driver supplies only its memory, and the code of cooperative
//! groups counts the arrivals there with atomics.

use coincide_core::backend::DeviceError;
use coincide_engine::memory::{Kind, Memory, Span};

use crate::history::History;

/// A word that kernels do not use, and the count.
const BYTES: usize = 8;

/// Allocates a barrier at which nobody waits, and returns its address.
pub fn create(memory: &mut Memory, history: &mut History) -> Result<u64, DeviceError> {
    let (allocation, name) =
        (memory.allocate(BYTES, Kind::Device)?, "the barrier of the grid".into());
    let span = Span {
        allocation,
        allocation_bytes: BYTES,
        range: 0..BYTES,
        origin: 0,
        name,
        element_size: None,
    };
    memory.fill(allocation, 0..BYTES, 0);
    history.overwrite(&span, true);
    memory.address(&span)
}

/// Frees the one at `address`, if there is one.
pub fn destroy(memory: &mut Memory, history: &mut History, address: u64) {
    if let Some(span) = memory.span_at(address, BYTES) {
        memory.free(span.allocation);
        history.forget(span.allocation);
    }
}
