//! The memory of a captured launch. An offset here counts from the first byte that the program can use.

use std::ops::Range;

use coincide_checks::{Footprint, Tried};
use coincide_engine::memory::{AllocationId, Home, Object, Span};
use coincide_ptx::address::CONSTANT_MEMORY;

use super::Capture;

/// No pointer of a process lies beyond this.
const ADDRESS_END: u64 = 1 << 47;

/// A buffer or a variable.
pub struct Allocation {
    /// What findings call it.
    pub name: String,
    /// The address of its first byte.
    pub address: u64,
    /// Its size.
    pub len: usize,
    /// Whether kernels can write it.
    pub is_writable: bool,
    /// Whether the host can change it at any time.
    pub is_host_visible: bool,
}

/// What a pointer points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    /// The allocation.
    pub allocation: AllocationId,
    /// The distance from its first byte. It may lie a little outside.
    pub offset: i64,
}

impl Capture<'_> {
    fn whole(&self, id: AllocationId) -> Option<&Object> {
        self.around.memory.whole_object(id)
    }

    /// The bytes of the allocation that come before its first.
    fn lead(&self, id: AllocationId) -> usize {
        self.whole(id).map_or(0, |whole| whole.offset)
    }

    fn span(&self, id: AllocationId, range: &Range<usize>) -> Option<Span> {
        self.around.memory.span_at(self.whole(id)?.start + range.start as u64, range.len())
    }

    /// The allocation with this `id`, unless it has been freed.
    pub fn allocation(&self, id: AllocationId) -> Option<Allocation> {
        let &Object { ref name, start, len, is_writable, is_host_visible, .. } = self.whole(id)?;
        Some(Allocation {
            name: name.to_string(),
            address: start,
            len,
            is_writable,
            is_host_visible,
        })
    }

    /// What `word` points to, if it is an address that kernels can use.
    #[inline]
    pub fn target(&self, word: u64) -> Option<Target> {
        (CONSTANT_MEMORY.start..ADDRESS_END).contains(&word).then(|| self.find_target(word))?
    }

    fn find_target(&self, address: u64) -> Option<Target> {
        let object = self.around.memory.pointee(address)?;
        let Home::Device { allocation, .. } = object.home else { return None };
        let skipped = (object.offset - self.lead(allocation)) as i64;
        Some(Target { allocation, offset: address.wrapping_sub(object.start) as i64 + skipped })
    }

    /// Each word of `bytes` that is a pointer, after its offset in them.
    pub fn pointers_in(&self, bytes: &[u8]) -> Vec<(usize, Target)> {
        let words = bytes.as_chunks().0.iter().enumerate();
        words
            .filter_map(|(index, word)| Some((index * 8, self.target(u64::from_le_bytes(*word))?)))
            .collect()
    }

    /// The allocation and the symbol of each variable of the launch's code, by its index there.
    pub fn variables(&self) -> impl Iterator<Item = Option<(AllocationId, &str)>> {
        let all = self.description.code.outline.variables.iter().zip(&*self.grid.variables);
        all.map(|(variable, &address)| Some((self.target(address)?.allocation, &*variable.name)))
    }

    /// Copies the bytes at `offset` of an allocation `into` the host's memory, as they are now or after a `trial`.
    pub fn read(&self, trial: Option<&Tried>, id: AllocationId, offset: usize, into: &mut [u8]) {
        let (memory, offset) = (&self.around.memory, offset + self.lead(id));
        match trial {
            Some(trial) => memory.read_after(&trial.writes, id, offset, into),
            None => memory.read(id, offset, into),
        }
    }

    /// Changes the bytes at `offset` of an allocation, and not whether they are defined.
    pub fn write(&mut self, id: AllocationId, offset: usize, bytes: &[u8]) {
        let offset = offset + self.lead(id);
        self.around.memory.write(id, offset, bytes);
    }

    /// Counts a `range` of an allocation as defined.
    pub fn define(&mut self, id: AllocationId, range: Range<usize>) {
        if let Some(span) = self.span(id, &range) {
            self.around.history.overwrite(&span, true);
            self.around.history.forget_last_change();
        }
    }

    /// The parts of a `range` of an allocation that are undefined now, or that a `trial` has made so. They come
    /// in any order.
    pub fn undefined(
        &self,
        trial: Option<&Tried>,
        id: AllocationId,
        range: Range<usize>,
    ) -> Vec<Range<usize>> {
        let (Some(span), lead) = (self.span(id, &range), self.lead(id)) else { return Vec::new() };
        let history = trial.map_or(&*self.around.history, |trial| &trial.history);
        let unwritten =
            trial.is_none().then(|| self.around.memory.unwritten_by_host(&span)).flatten();
        let mut runs = unwritten.unwrap_or_else(|| history.undefined(&span));
        runs.extend(history.undefined_stores(&span));
        runs.into_iter().map(|run| run.start - lead..run.end - lead).collect()
    }

    /// Ranges that cover all that has changed since the last call, apart from what [`Self::simulate`] has told of.
    pub fn take_changes(&mut self) -> Vec<(AllocationId, Range<usize>)> {
        let changes = self.around.history.take_changes().into_iter();
        let shift = |(id, range): (AllocationId, Range<usize>)| {
            let lead = self.lead(id);
            (id, range.start.saturating_sub(lead)..range.end.saturating_sub(lead))
        };
        changes.map(shift).collect()
    }

    pub(super) fn take_footprint(&mut self) -> Footprint {
        let footprint = self.around.history.take_footprint();
        self.without_leads(footprint)
    }

    /// Leaves out the allocations that have ended too, such as the barrier of a cooperative launch.
    pub(super) fn without_leads(&self, mut footprint: Footprint) -> Footprint {
        footprint.retain(|&id, runs| {
            let Some(whole) = self.whole(id) else { return false };
            for (bytes, _) in runs {
                *bytes = bytes.start - whole.offset..bytes.end - whole.offset;
            }
            true
        });
        footprint
    }
}
