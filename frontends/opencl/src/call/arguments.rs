//! A call's arguments, and the memory that they point to.

use bytemuck::Pod;
use opencl_sys::*;

use super::Call;
use crate::model::objects::{Handle, Kind};
use crate::status::{Outcome, failure, require};

/// The most items of a list that a program passes.
const MAX_ITEMS: usize = 1 << 24;

/// The value of a query.
pub struct Answer(pub Vec<u8>);

impl Answer {
    pub fn of<T: Pod>(value: T) -> Self {
        Self::list(&[value])
    }

    pub fn list<T: Pod>(values: &[T]) -> Self {
        Self(bytemuck::cast_slice(values).to_vec())
    }

    pub fn text(text: &str) -> Self {
        Self([text.as_bytes(), &[0]].concat())
    }

    pub fn truth(is_true: bool) -> Self {
        Self::of(cl_bool::from(is_true))
    }

    pub fn unknown() -> Outcome {
        Err(failure(CL_INVALID_VALUE, "the query is not known"))
    }
}

impl Call<'_> {
    /// The argument with this `index`, if it is a pointer or has 64 bits.
    pub fn word(&self, index: usize) -> u64 {
        self.arguments[index]
    }

    pub fn size(&self, index: usize) -> usize {
        self.arguments[index] as usize
    }

    pub fn unsigned(&self, index: usize) -> u32 {
        self.arguments[index] as u32
    }

    /// The object that the argument with this `index` is the handle of.
    pub fn object<T: Kind>(&self, index: usize) -> Outcome<&T> {
        self.model.objects.get(self.word(index))
    }

    /// The context of that object.
    pub fn context_of<T: Kind>(&mut self, index: usize) -> Outcome<Handle> {
        let handle = self.word(index);
        Ok(self.model.objects.counted::<T>(handle)?.context)
    }

    /// The bytes of some `parts` of the program's memory, each of which is an address and a length.
    pub fn read_parts(&mut self, parts: &[(u64, usize)]) -> Outcome<Vec<u8>> {
        parts.iter().try_for_each(|&(address, _)| self.prepare_access(address, false))?;
        let mut bytes = vec![0; parts.iter().map(|(_, len)| len).sum()];
        Ok(self.remote.read(parts.iter().copied(), &mut bytes).map(|()| bytes)?)
    }

    /// So many values, to which the argument with this `index` points.
    pub fn list<T: Pod>(&mut self, index: usize, count: usize) -> Outcome<Vec<T>> {
        require(count <= MAX_ITEMS, CL_OUT_OF_HOST_MEMORY, "a list is too long")?;
        let parts =
            Vec::from_iter((count > 0).then_some((self.word(index), count * size_of::<T>())));
        Ok(bytemuck::pod_collect_to_vec(&self.read_parts(&parts)?))
    }

    pub fn value<T: Pod>(&mut self, index: usize) -> Outcome<T> {
        Ok(self.list(index, 1)?[0])
    }

    /// The list whose length is the argument with this `index`, and to which the next points. It is an error with
    /// this `code` if only one of the two is 0.
    pub fn counted_list(&mut self, index: usize, code: cl_int) -> Outcome<Vec<u64>> {
        let count = self.unsigned(index) as usize;
        require(
            (count == 0) == (self.word(index + 1) == 0),
            code,
            "a list's length and its pointer must both be 0, or neither",
        )?;
        self.list(index + 1, count)
    }

    /// The keys and values that the argument with this `index` points to, with the 0 that ends them. It may be null.
    pub fn properties(&mut self, index: usize) -> Outcome<Vec<u64>> {
        let (start, mut words) = (self.word(index), Vec::new());
        while start != 0 && (words.len() % 2 == 0 || words.last() != Some(&0)) {
            require(words.len() < 64, CL_INVALID_PROPERTY, "its list of properties has no end")?;
            let word = self.read_parts(&[(start + 8 * words.len() as u64, 8)])?;
            words.push(bytemuck::pod_read_unaligned(&word));
        }
        let keys = Vec::from_iter(words.iter().step_by(2));
        require(
            (0..keys.len()).all(|at| !keys[..at].contains(&keys[at])),
            CL_INVALID_PROPERTY,
            "a property is given twice",
        )?;
        Ok(words)
    }

    /// The C string at `address`. A null pointer gives an empty one.
    pub fn text(&mut self, address: u64) -> Outcome<String> {
        let bytes = if address == 0 { Vec::new() } else { self.remote.read_text(address)? };
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        self.prepare_access(address, true)?;
        self.remote.write(address, bytes);
        Ok(())
    }

    /// Stores `values` where the argument with this `index` points, unless that is null.
    pub fn offer<T: Pod>(&mut self, index: usize, values: &[T]) -> Outcome {
        if self.word(index) == 0 {
            Ok(())
        } else {
            self.write(self.word(index), bytemuck::cast_slice(values))
        }
    }

    /// Answers a query, whose three last arguments start at `index`.
    pub fn answer(&mut self, index: usize, Answer(bytes): Answer) -> Outcome {
        require(
            self.word(index + 1) == 0 || self.size(index) >= bytes.len(),
            CL_INVALID_VALUE,
            "the answer does not fit in its room",
        )?;
        self.offer(index + 1, &bytes)?;
        self.offer(index + 2, &[bytes.len()])
    }

    /// Gives as many of `items` as fit. The room, the pointer to it and the pointer to their count start at `index`.
    pub fn answer_list<T: Pod>(&mut self, index: usize, items: &[T]) -> Outcome {
        let room = self.unsigned(index) as usize;
        require(
            room > 0 || self.word(index + 1) == 0,
            CL_INVALID_VALUE,
            "there is room for no item",
        )?;
        self.offer(index + 1, &items[..items.len().min(room)])?;
        self.offer(index + 2, &[items.len() as u32])
    }
}
