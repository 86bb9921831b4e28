//! Which bytes of an allocation, or of a group's shared memory, are defined.

use std::ops::Range;

use coincide_engine::lines::{ByteSet, LINE_BYTES, LineBits, by_line, line_bits};
use coincide_engine::machine::Accessed;

use super::taint::{Details, Shadowed, Taint};

const PAGE_LINES: usize = 32;
const PAGE_BYTES: usize = PAGE_LINES * LINE_BYTES;
/// The states of a page that need no bits. Any other says where the page's bits are.
const UNDEFINED: u32 = 0;
const DEFINED: u32 = 1;
const FIRST_MIXED: u32 = 2;

/// The shadow of some memory, in which all starts undefined.
#[derive(Default)]
pub struct Shadow {
    pages: Vec<u32>,
    /// The wholly defined bytes of the pages that have both kinds.
    mixed: ByteSet,
    /// States whose bits no page uses.
    vacant: Vec<u32>,
    pub details: Details,
}

/// Where the byte at `offset` lies among the bits of the mixed pages.
#[inline(always)]
fn among_mixed(state: u32, offset: usize) -> usize {
    (state - FIRST_MIXED) as usize * PAGE_BYTES + offset % PAGE_BYTES
}

#[inline(always)]
fn by_page(mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = range.start..((range.start | (PAGE_BYTES - 1)) + 1).min(range.end);
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}

impl Shadow {
    pub fn new(bytes: usize) -> Self {
        Self { pages: vec![UNDEFINED; bytes.div_ceil(PAGE_BYTES)], ..Self::default() }
    }

    /// Makes it all undefined, and for so many `bytes`.
    pub fn reset(&mut self, bytes: usize) {
        self.pages.clear();
        self.pages.resize(bytes.div_ceil(PAGE_BYTES), UNDEFINED);
        self.mixed.0.clear();
        self.vacant.clear();
        self.details.reset();
    }

    /// Whether every byte of `range` is defined.
    #[inline]
    pub fn has(&self, range: Range<usize>) -> bool {
        by_page(range).all(|part| match self.pages[part.start / PAGE_BYTES] {
            state @ (UNDEFINED | DEFINED) => state == DEFINED,
            state => self
                .mixed
                .has(among_mixed(state, part.start)..among_mixed(state, part.start) + part.len()),
        })
    }

    /// The same for one lane's access.
    #[inline(always)]
    pub fn has_access(&self, offset: usize, size: usize) -> bool {
        match self.pages[offset / PAGE_BYTES] {
            state @ (UNDEFINED | DEFINED) => state == DEFINED,
            state => self.mixed.has_access(among_mixed(state, offset), size),
        }
    }

    /// The defined bytes of the line at `offset`.
    #[inline]
    fn line(&self, offset: usize) -> LineBits {
        match self.pages[offset / PAGE_BYTES] {
            UNDEFINED => 0,
            DEFINED => LineBits::MAX,
            state => self.mixed.0[among_mixed(state, offset) / LINE_BYTES],
        }
    }

    /// The same, for changing them.
    #[inline]
    fn line_mut(&mut self, offset: usize) -> &mut LineBits {
        if self.pages[offset / PAGE_BYTES] < FIRST_MIXED {
            self.mix(offset);
        }
        &mut self.mixed.0[among_mixed(self.pages[offset / PAGE_BYTES], offset) / LINE_BYTES]
    }

    #[cold]
    fn mix(&mut self, offset: usize) {
        let (lines, bits) = (self.mixed.0.len(), self.line(offset));
        let state = self.vacant.pop().unwrap_or(FIRST_MIXED + (lines / PAGE_LINES) as u32);
        let first = among_mixed(state, 0) / LINE_BYTES;
        self.mixed.0.resize(lines.max(first + PAGE_LINES), 0);
        self.mixed.0[first..first + PAGE_LINES].fill(bits);
        self.pages[offset / PAGE_BYTES] = state;
    }

    fn set_page(&mut self, page: usize, state: u32) {
        // Pages that are only read cost no memory.
        if self.pages[page] != state {
            let old = std::mem::replace(&mut self.pages[page], state);
            self.vacant.extend((old >= FIRST_MIXED).then_some(old));
        }
    }

    /// Makes these `bytes` of the line at `offset` defined.
    #[inline]
    pub fn define_line(&mut self, offset: usize, bytes: LineBits) {
        if bytes & !self.line(offset) == 0 {
            return;
        }
        let line = self.line_mut(offset);
        *line |= bytes;
        if *line == LineBits::MAX {
            let first = among_mixed(self.pages[offset / PAGE_BYTES], 0) / LINE_BYTES;
            let lines = &self.mixed.0[first..first + PAGE_LINES];
            if [lines[0], lines[PAGE_LINES - 1]]
                .iter()
                .chain(lines)
                .all(|&line| line == LineBits::MAX)
            {
                self.set_page(offset / PAGE_BYTES, DEFINED);
            }
        }
    }

    /// The taint of an element.
    pub fn taint(&self, offset: usize, size: usize) -> Taint {
        self.details.get(offset, size, (self.line(offset) >> (offset % LINE_BYTES)) as u16)
    }

    pub fn set_taint(&mut self, offset: usize, size: usize, taint: Taint) {
        let (all, defined) = (
            line_bits(&(offset..offset + size)),
            LineBits::from(taint.defined_bytes(size)) << (offset % LINE_BYTES),
        );
        if defined == all {
            return self.define_line(offset, all);
        }
        let line = self.line_mut(offset);
        *line = *line & !all | defined;
        self.details.set(offset, size, taint);
    }

    pub fn fill(&mut self, range: Range<usize>, is_defined: bool) {
        self.details.clear(range.clone());
        for part in by_page(range) {
            if part.len() == PAGE_BYTES {
                self.set_page(
                    part.start / PAGE_BYTES,
                    if is_defined { DEFINED } else { UNDEFINED },
                );
                continue;
            }
            for line in by_line(part) {
                if is_defined {
                    self.define_line(line.start, line_bits(&line));
                } else if self.line(line.start) != 0 {
                    *self.line_mut(line.start) &= !line_bits(&line);
                }
            }
        }
    }

    /// The runs of bytes in `range` that are not wholly defined, in order. None crosses a page.
    pub fn undefined(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut at = range.start;
        std::iter::from_fn(move || {
            while at < range.end {
                let (start, state) = (at, self.pages[at / PAGE_BYTES]);
                let bits = self.line(at) >> (at % LINE_BYTES);
                let len = match state {
                    UNDEFINED | DEFINED => PAGE_BYTES - at % PAGE_BYTES,
                    _ => (bits.trailing_zeros().max(bits.trailing_ones()) as usize)
                        .min(LINE_BYTES - at % LINE_BYTES),
                };
                at = range.end.min(at + len);
                if bits & 1 == 0 {
                    return Some(start..at);
                }
            }
            None
        })
    }
}

impl Shadowed for Shadow {
    #[inline]
    fn is_defined(&mut self, Accessed { hits, .. }: &Accessed<'_>) -> bool {
        hits.hull().is_some_and(|range| self.has(range))
            || hits.lanes.iter().all(|lane| self.has_access(hits.offset(lane), hits.size))
    }

    #[inline]
    fn define(&mut self, Accessed { hits, .. }: &Accessed<'_>) {
        if let Some(range) = hits.as_range() {
            return by_line(range).for_each(|part| self.define_line(part.start, line_bits(&part)));
        }
        for offset in hits.lanes.iter().map(|lane| hits.offset(lane)) {
            if !self.has_access(offset, hits.size) {
                self.define_line(offset, line_bits(&(offset..offset + hits.size)));
            }
        }
    }

    fn get(&mut self, accessed: &Accessed<'_>, lane: usize, skip: usize, size: usize) -> Taint {
        self.taint(accessed.offset(lane) + skip, size)
    }

    fn set(
        &mut self,
        accessed: &Accessed<'_>,
        lane: usize,
        skip: usize,
        size: usize,
        taint: Taint,
    ) {
        self.set_taint(accessed.offset(lane) + skip, size, taint);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BYTES: usize = 3 * PAGE_BYTES - 40;

    proptest! {
        #[test]
        fn pages_and_lines_agree_with_the_bits_of_each_byte(
            steps in prop::collection::vec(
                (0..BYTES, prop_oneof![0..300_usize, 0..2 * BYTES], any::<bool>(), any::<Option<u8>>()),
                1..20,
            ),
        ) {
            let (mut shadow, mut undefined) = (Shadow::new(BYTES), vec![0xff; BYTES]);
            for (start, len, is_defined, bits) in steps {
                let range = start.saturating_sub(len / 2)..BYTES.min(start + len / 2);
                prop_assert_eq!(shadow.has(range.clone()), undefined[range.clone()].iter().all(|&bits| bits == 0));
                if let Some(bits) = bits {
                    undefined[start] = bits;
                    shadow.set_taint(start, 1, Taint { bits: bits.into(), origin: 0 });
                } else {
                    undefined[range.clone()].fill(if is_defined { 0 } else { 0xff });
                    shadow.fill(range, is_defined);
                }
            }
            prop_assert!(shadow.undefined(0..BYTES).flatten().eq((0..BYTES).filter(|&byte| undefined[byte] != 0)));
            prop_assert!((0..BYTES).all(|byte| shadow.taint(byte, 1).bits == undefined[byte].into()));
        }
    }
}
