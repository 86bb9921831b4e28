//! What the checks remember about device memory between launches, and how copies and fills change it.

use std::ops::Range;

use coincide_core::backend::{Finding, Mark};

use super::Queue;
use super::queues::Uses;
use super::report::KernelSites;
use super::uninit::Definedness;
use super::writers::Writers;
use crate::machine::Direction;
use crate::memory::Span;

#[derive(Default)]
pub struct History {
    pub(super) places: KernelSites,
    pub(super) definedness: Definedness,
    pub(super) uses: Uses,
    pub(super) writers: Writers,
}

impl History {
    pub fn forget(&mut self, allocation: u64) {
        self.definedness.forget(allocation);
        self.uses.forget(allocation);
        self.writers.forget(allocation);
    }

    /// A copy or a fill, which is the queue's latest work, reads or writes `span`.
    pub fn transfer(&mut self, queue: &mut Queue, span: Span<'_>, direction: Direction) {
        let race = self.uses.transfer(&queue.point, span, direction, (&self.writers, &self.places));
        queue.add(race);
        if direction == Direction::Write {
            self.overwrite((span.allocation, span.allocation_bytes), span.range(), true);
        }
    }

    /// These bytes no longer hold what any kernel wrote.
    pub fn overwrite(
        &mut self,
        (allocation, bytes): (u64, usize),
        range: Range<usize>,
        is_defined: bool,
    ) {
        self.definedness.of(allocation, bytes).fill(range.clone(), is_defined);
        self.writers.clear(allocation, range);
    }

    /// `to` has just been overwritten with the bytes of `from`.
    pub fn carry_over(&mut self, from: Span<'_>, to: Span<'_>) {
        self.definedness.carry_over(from, to);
    }

    pub fn undefined_results(&mut self, span: Span<'_>) -> Vec<Finding> {
        self.definedness.undefined_results(span, &self.writers, &self.places)
    }

    pub fn last_write(&self, span: Span<'_>) -> Vec<Mark> {
        let Some(write) = self.writers.last(span.allocation, span.object.offset, &self.places)
        else {
            return Vec::new();
        };
        let arrival =
            write.arrival.and_then(|place| place.mark("the order of this atomic matters"));
        write.mark().into_iter().chain(arrival).collect()
    }
}
