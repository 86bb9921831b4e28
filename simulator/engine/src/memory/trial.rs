//! Lets a launch run on the device's memory and leave no trace there. An allocation is copied when it is
//! first written, so not even the host sees the launch's writes.

use std::collections::BTreeMap;

use super::contents::Contents;
use super::{AllocationId, Memory, place};

/// Bytes are copied and compared in pieces of this size.
const PAGE_BYTES: usize = 4096;

/// A trial that is under way.
#[derive(Default)]
pub(super) struct Trial {
    originals: BTreeMap<AllocationId, Contents>,
    /// Whether the launch has wanted the heap, whose state cannot be put back.
    pub has_used_heap: bool,
}

/// What a trial has left in each allocation that it wrote.
pub struct Writes(BTreeMap<AllocationId, Contents>);

impl Writes {
    /// Those of a launch that writes nothing.
    pub const NONE: Self = Self(BTreeMap::new());
}

impl Memory {
    /// Keeps the writes of launches apart, until [`Self::end_trial`].
    pub fn begin_trial(&mut self) {
        self.trial = Some(Box::default());
    }

    /// Takes back all writes of the trial, and returns them unless it could not run as it would have.
    pub fn end_trial(&mut self) -> Option<Writes> {
        let Trial { originals, has_used_heap } = *self.trial.take()?;
        let restore = |(id, original)| {
            let allocation = self.allocations[place(id)].as_mut().filter(|known| known.id == id)?;
            Some((id, std::mem::replace(&mut allocation.contents, original)))
        };
        Some(Writes(originals.into_iter().filter_map(restore).collect())).filter(|_| !has_used_heap)
    }

    #[cold]
    pub(super) fn preserve(&mut self, id: AllocationId) {
        if self.trial.as_ref().is_some_and(|trial| !trial.originals.contains_key(&id)) {
            let contents = &mut self.allocation_mut(id).contents;
            let original = std::mem::replace(contents, copy_of(contents));
            self.trial.get_or_insert_default().originals.insert(id, original);
        }
    }

    /// The bytes that two trials have left different, as the offsets in each allocation.
    pub fn differences<'a>(
        &'a self,
        trials: [&'a Writes; 2],
    ) -> impl Iterator<Item = (AllocationId, impl Iterator<Item = usize>)> {
        let only_in_second = trials[1].0.keys().filter(move |id| !trials[0].0.contains_key(id));
        trials[0].0.keys().chain(only_in_second).map(move |&id| {
            let [first, second] = trials
                .map(|writes| writes.0.get(&id).unwrap_or(&self.allocation(id).contents).stored());
            let pages = (0..first.len())
                .step_by(PAGE_BYTES)
                .map(|start| start..first.len().min(start + PAGE_BYTES));
            let changed = pages.filter(move |page| first[page.clone()] != second[page.clone()]);
            (id, changed.flatten().filter(move |&offset| first[offset] != second[offset]))
        })
    }

    /// Copies the bytes that a trial has left at `offset` of an allocation `into` the host's memory.
    pub fn read_after(&self, trial: &Writes, id: AllocationId, offset: usize, into: &mut [u8]) {
        trial.0.get(&id).unwrap_or(&self.allocation(id).contents).read(offset, into);
    }

    /// Whether two trials have left the same bytes.
    pub fn are_alike(&self, trials: [&Writes; 2]) -> bool {
        self.differences(trials).all(|(_, mut offsets)| offsets.next().is_none())
    }

    /// The address that kernels have for the byte at `offset` of an allocation.
    pub fn address_in(&self, id: AllocationId, offset: usize) -> Option<u64> {
        let windows =
            self.allocation(id).windows.iter().filter(|(range, _)| range.contains(&offset));
        let (range, start) = windows.min_by_key(|(range, _)| (range.len(), range.start))?;
        Some(start + (offset - range.start) as u64)
    }
}

/// Pages that nothing has written take no memory in the copy either.
fn copy_of(original: &Contents) -> Contents {
    let mut copy =
        Contents::new(original.stored().len()).expect("the system has addresses for a copy");
    copy.key = original.key;
    if !original.is_untouched {
        let pages =
            copy.stored_mut().chunks_mut(PAGE_BYTES).zip(original.stored().chunks(PAGE_BYTES));
        pages
            .filter(|(_, own)| **own != [0; PAGE_BYTES])
            .for_each(|(page, own)| page.copy_from_slice(own));
    }
    copy
}
