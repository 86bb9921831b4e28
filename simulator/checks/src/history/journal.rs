//! Remembers what has changed in device memory, for a caller that records launches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use coincide_core::backend::Mark;
use coincide_engine::lines::{LINE_BYTES, LineBits, Lines, WORD_BYTES, by_line, line_bits};
use coincide_engine::machine::Accessed;
use coincide_engine::memory::{AllocationId, Home, Span};
use coincide_ptx::program::ProgramId;
use rustc_hash::FxHashMap;

use super::History;
use crate::places::Store;

#[derive(Default)]
pub struct Journal {
    /// The bytes that kernels have written.
    written: FxHashMap<AllocationId, Lines<[LineBits; 1]>>,
    /// Those that anything else has changed.
    changed: Vec<(AllocationId, Range<usize>)>,
}

/// An instruction that writes global memory.
#[derive(Debug, Default)]
pub struct Writer {
    /// Its place in the source.
    pub place: Option<Mark>,
    /// The size of its elements.
    pub element_bytes: usize,
    /// Whether those are `f32` or `f64`.
    pub is_float: bool,
    /// The latest atomic up to this instruction whose effect depends on the order of the threads.
    pub atomic: Option<Mark>,
}

/// The bytes of each allocation that a launch has written, in order, each run with its last writer.
pub type Footprint = BTreeMap<AllocationId, Vec<(Range<usize>, Arc<Writer>)>>;

impl Journal {
    pub(crate) fn note_line(&mut self, allocation: AllocationId, offset: usize, bytes: LineBits) {
        self.written.entry(allocation).or_default().touch(offset)[0] |= bytes;
    }

    #[inline(never)]
    pub(crate) fn note_store(&mut self, Accessed { object, hits, .. }: &Accessed<'_>) {
        let Home::Device { allocation, .. } = object.home else { return };
        let lines = self.written.entry(allocation).or_default();
        let mut note = |part: Range<usize>| lines.touch(part.start)[0] |= line_bits(&part);
        match hits.as_range() {
            Some(range) => by_line(range).for_each(note),
            None => {
                hits.lanes.for_each(|lane| note(hits.offset(lane)..hits.offset(lane) + hits.size))
            }
        }
    }

    pub(crate) fn note_change(&mut self, span: &Span) {
        self.changed.push((span.allocation, span.range.clone()));
    }
}

impl History {
    /// Starts to remember what changes. That needs at least one check to be on.
    pub fn keep_journal(&mut self) {
        self.journal = Some(Box::default());
        self.definedness.in_host_memory = Some(Vec::new());
    }

    /// Takes back the latest change, which has only given a variable its first value.
    pub fn forget_last_change(&mut self) {
        self.journal.as_mut().map(|journal| journal.changed.pop());
    }

    /// Ranges that cover all that has changed since the last call, apart from any footprints that have been taken.
    pub fn take_changes(&mut self) -> Vec<(AllocationId, Range<usize>)> {
        let Some(journal) = &mut self.journal else { return Vec::new() };
        self.definedness.in_host_memory = Some(Vec::new());
        let Journal { written, mut changed } = std::mem::take(&mut **journal);
        for (allocation, lines) in written {
            changed.extend(lines.within(0..usize::MAX).map(|(line, _)| (allocation, line)));
        }
        changed
    }

    /// What kernels have written since the last call.
    pub fn take_footprint(&mut self) -> Footprint {
        let written = self.journal.as_mut().map(|journal| std::mem::take(&mut journal.written));
        let mut writers = FxHashMap::<Option<usize>, Arc<Writer>>::default();
        let mut footprint = Footprint::new();
        for (allocation, lines) in written.unwrap_or_default() {
            let mut runs = Vec::<(Range<usize>, Option<usize>)>::new();
            let mut add = |bytes: Range<usize>, store| match runs.last_mut() {
                Some((last, own)) if last.end == bytes.start && *own == store => {
                    last.end = bytes.end
                }
                _ => runs.push((bytes, store)),
            };
            for (line, &[bytes]) in lines.within(0..usize::MAX) {
                let stores = self.writers.stores_in_line(allocation, line.start);
                if bytes == LineBits::MAX && stores.iter().all(|store| *store == stores[0]) {
                    add(line, stores[0]);
                    continue;
                }
                for byte in (0..LINE_BYTES).filter(|byte| bytes >> byte & 1 == 1) {
                    add(line.start + byte..line.start + byte + 1, stores[byte / WORD_BYTES]);
                }
            }
            let with_writer = |(bytes, store): (Range<usize>, Option<usize>)| {
                (bytes, writers.entry(store).or_insert_with(|| self.writer(store).into()).clone())
            };
            footprint.insert(allocation, runs.into_iter().map(with_writer).collect());
        }
        footprint
    }

    fn writer(&self, number: Option<usize>) -> Writer {
        let Some(number) = number else { return Writer { element_bytes: 1, ..Writer::default() } };
        let Store { place, arrival, is_arrival, element_bytes, is_float } =
            self.places.store(number);
        let mark = |place| self.places.get(place).mark("");
        let atomic = if is_arrival { Some(place) } else { arrival };
        Writer { place: mark(place), element_bytes, is_float, atomic: atomic.and_then(mark) }
    }

    /// The atomics of a `program` that have run, and whose effects depend on their order. Each comes with whether it
    /// adds floats.
    pub fn ordered_atomics(&self, program: ProgramId) -> Vec<(Mark, bool)> {
        let stores = self.places.stores().into_iter().filter(|store| store.is_arrival);
        let sites = stores.map(|store| (self.places.get(store.place), store.is_float));
        let own = sites.filter(|(site, _)| site.program == program);
        own.filter_map(|(site, is_float)| Some((site.mark("")?, is_float))).collect()
    }

    /// The parts of a `span` of the host's memory in which kernels have stored undefined bits, since the changes were
    /// last taken. They come in any order.
    pub fn undefined_stores(&self, span: &Span) -> impl Iterator<Item = Range<usize>> {
        let all = self.definedness.in_host_memory.iter().flatten();
        let own = all.filter(|(allocation, _)| *allocation == span.allocation);
        own.map(|(_, bytes)| bytes.start.max(span.range.start)..bytes.end.min(span.range.end))
            .filter(|bytes| !bytes.is_empty())
    }

    /// The parts of a `span` of device memory that are not defined.
    pub fn undefined(&self, span: &Span) -> Vec<Range<usize>> {
        match self.definedness.known(span.allocation) {
            Some(shadow) => shadow.undefined(span.range.clone()).collect(),
            None if self.definedness.starts_defined => Vec::new(),
            None => vec![span.range.clone()],
        }
    }
}
