//! Writes a buffer's contents to a device, with little host memory however large the buffer is.

use std::sync::Arc;

use coincide_core::Error;
use coincide_core::backend::HostMemory;
use coincide_core::device::{Queue, View};
use coincide_core::table::Value;

/// The most bytes in one upload. It is a multiple of the size of every element type.
pub const PIECE_BYTES: usize = 64 << 20;
const LEAST_PIECE_BYTES: usize = 128 << 10;

/// Sets the first `len` bytes of `view`. `write` fills each piece, and is given the piece's offset.
pub fn generated(
    queue: &Queue,
    view: &View,
    len: usize,
    write: impl Fn(usize, &mut [u8]),
) -> Result<(), Error> {
    // A small piece stays in the host's cache, and few pieces mean few waits for the device.
    let step = (len / 64).next_power_of_two().clamp(LEAST_PIECE_BYTES, PIECE_BYTES);
    for offset in (0..len).step_by(step) {
        let piece = view.part(view.name(), offset, step.min(len - offset))?;
        let mut memory = queue.device().pinned(piece.len())?;
        write(offset, memory.bytes_mut());
        queue.upload(memory.into(), 0, &piece)?.finish()?;
    }
    Ok(())
}

/// Copies `bytes` to the start of `view`.
pub fn bytes(queue: &Queue, view: &View, bytes: &[u8]) -> Result<(), Error> {
    generated(queue, view, bytes.len(), |offset, piece| {
        piece.copy_from_slice(&bytes[offset..][..piece.len()]);
    })
}

/// Sets every element of `view` to `value`. The device does that itself if all bytes of the value
/// are equal.
pub fn repeated(queue: &Queue, view: &View, value: Value) -> Result<(), Error> {
    let (pattern, len) = (value.bytes(), view.len());
    if pattern.iter().all(|&byte| byte == pattern[0]) {
        return queue.fill(view, pattern[0]);
    }
    let mut memory = queue.device().pinned(PIECE_BYTES.min(len))?;
    let elements = memory.bytes_mut().chunks_mut(pattern.len());
    elements.for_each(|element| element.copy_from_slice(pattern));
    let memory: Arc<dyn HostMemory> = memory.into();
    for offset in (0..len).step_by(PIECE_BYTES) {
        let piece = view.part(view.name(), offset, PIECE_BYTES.min(len - offset))?;
        queue.upload(memory.clone(), 0, &piece)?.finish()?;
    }
    Ok(())
}
