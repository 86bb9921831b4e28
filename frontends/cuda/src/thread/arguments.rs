//! A call's arguments, and the memory that they point to.

use bytemuck::Pod;
use coincide_sim::direct::is_device_address;

use super::Caller;
use crate::status::{Outcome, Status};

/// Nothing is ever mapped below this.
const LOWEST_ADDRESS: u64 = 4096;
/// The most elements of an array that a program passes, such as a node's dependencies.
const MAX_ELEMENTS: usize = 1 << 24;

impl Caller<'_> {
    /// The argument in the register with `index`. From 6 on, those are the words on the stack, where a
    /// struct of more than 16 bytes always goes.
    pub fn word(&self, index: usize) -> u64 {
        self.arguments[index]
    }

    pub fn size(&self, index: usize) -> usize {
        self.word(index) as usize
    }

    pub fn int(&self, index: usize) -> i32 {
        self.word(index) as i32
    }

    pub fn unsigned(&self, index: usize) -> u32 {
        self.word(index) as u32
    }

    /// A `dim3`, which takes two registers.
    pub fn dimensions(&self, index: usize) -> [u32; 3] {
        [self.unsigned(index), (self.word(index) >> 32) as u32, self.unsigned(index + 1)]
    }

    /// Fails unless the host could have memory at `address`.
    pub fn require_host_pointer(&self, address: u64) -> Outcome {
        match address {
            ..LOWEST_ADDRESS => Err(Status::INVALID_VALUE.because("a pointer is null")),
            _ if is_device_address(address) => {
                Err(Status::INVALID_VALUE.because("a pointer to host memory is a device pointer"))
            }
            _ => Ok(()),
        }
    }

    /// Reads `parts` of the program's memory, one after another. Each is an address and a length.
    pub fn read_parts(&mut self, parts: &[(u64, usize)]) -> Outcome<Vec<u8>> {
        parts.iter().try_for_each(|&(address, len)| self.prepare_access(address, len))?;
        let mut bytes = vec![0; parts.iter().map(|&(_, len)| len).sum()];
        self.remote.read(parts.iter().copied(), &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_array<T: Pod>(&mut self, address: u64, count: usize) -> Outcome<Vec<T>> {
        Status::INVALID_VALUE.unless(count <= MAX_ELEMENTS)?;
        Ok(bytemuck::pod_collect_to_vec(&self.read_parts(&[(address, count * size_of::<T>())])?))
    }

    pub fn read<T: Pod>(&mut self, address: u64) -> Outcome<T> {
        Ok(self.read_array(address, 1)?[0])
    }

    pub fn read_text(&mut self, address: u64) -> Outcome<String> {
        self.prepare_access(address, 1)?;
        Ok(String::from_utf8_lossy(&self.remote.read_text(address)?).into())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        self.prepare_access(address, bytes.len())?;
        self.remote.write(address, bytes);
        Ok(())
    }

    /// Stores `value` where the argument with `index` points.
    pub fn give<T: Pod>(&mut self, index: usize, value: T) -> Outcome {
        self.write(self.word(index), bytemuck::bytes_of(&value))
    }

    /// Likewise, unless the pointer is null.
    pub fn offer<T: Pod>(&mut self, index: usize, value: T) -> Outcome {
        if self.word(index) == 0 { Ok(()) } else { self.give(index, value) }
    }

    /// The address of a lasting copy of `text` in the program.
    pub fn lasting(&mut self, text: &str) -> Outcome<u64> {
        if let Some(&known) = self.model.texts.get(text) {
            return Ok(known);
        }
        let address = self.remote.keep(text.as_bytes())?;
        self.model.texts.insert(text.to_owned(), address);
        Ok(address)
    }

    /// Stores as much of `text` as fits in the buffer of the first two arguments.
    pub fn give_text(&mut self, text: &str) -> Outcome {
        let room = usize::try_from(self.int(1))
            .ok()
            .and_then(|room| room.checked_sub(1))
            .ok_or(Status::INVALID_VALUE)?;
        self.write(self.word(0), &[&text.as_bytes()[..text.len().min(room)], &[0]].concat())
    }

    /// An argument may lie on a page that is protected for its neighbour's sake.
    fn prepare_access(&mut self, address: u64, len: usize) -> Outcome {
        if len > 0 {
            self.require_host_pointer(address)?;
            self.open_pages(&(address..address.saturating_add(len as u64).min(1 << 62)));
        }
        Ok(())
    }
}
