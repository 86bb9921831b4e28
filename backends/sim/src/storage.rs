//! The state that a device keeps between launches: its memory, and what the checks remember of it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_core::backend::DeviceError;
use coincide_core::device::View;

use crate::checks::History;
use crate::memory::{Home, Memory, Object, Span};
use crate::registers::JUNK;

#[derive(Default)]
pub struct State {
    pub memory: Memory,
    pub history: History,
    /// The bytes that buffers can still take.
    room: usize,
}

impl State {
    /// The address at which kernels find `view`.
    pub fn address(&mut self, view: &View) -> Result<u64, DeviceError> {
        let Buffer { id, .. } = view.allocation().get()?;
        self.memory.address(*id, view.range(), view.name(), view.element_size())
    }
}

/// Holding its lock is what it means to be the work that runs now.
#[derive(Clone)]
pub struct Storage(Arc<Mutex<State>>);

impl Storage {
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Mutex::new(State { room: bytes, ..State::default() })))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        // Any bytes are valid contents, whatever a panic interrupted.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn allocate(&self, len: usize, is_writable: bool) -> Result<Buffer, DeviceError> {
        let (mut state, mut bytes) = (self.lock(), Vec::new());
        let room = state.room.checked_sub(len).filter(|_| bytes.try_reserve_exact(len).is_ok());
        state.room = room.ok_or(DeviceError::OutOfMemory(len))?;
        bytes.resize(len, JUNK);
        Ok(Buffer { id: state.memory.add(bytes, is_writable), len, storage: self.clone() })
    }
}

/// The owner of an allocation. It must not be dropped while the storage is locked.
pub struct Buffer {
    pub id: u64,
    pub len: usize,
    storage: Storage,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut state = self.storage.lock();
        state.memory.remove(self.id);
        state.history.forget(self.id);
        state.room += self.len;
    }
}

/// The bytes of `view`, as the checks know them.
pub fn span_of(view: &View) -> Result<Span<'_>, DeviceError> {
    let (buffer, offset): (&Buffer, _) = (view.allocation().get()?, view.range().start);
    let object = Object {
        home: Home::Device { allocation: buffer.id, bytes: buffer.len },
        name: view.name(),
        start: offset as u64,
        offset,
        len: view.len(),
        element_size: view.element_size(),
    };
    Ok(Span { allocation: buffer.id, allocation_bytes: buffer.len, object })
}
