//! Remembers in which ways each byte has been used, for the checks of promises about aliasing. Order does
//! not matter to those, so nothing is ever replaced.

use std::ops::Range;

use coincide_engine::lines::{LINE_BYTES, LineBits, by_line, line_bits};
use coincide_engine::machine::{Accessed, Direction, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

/// One instruction's use of memory, in a `way` that the check defines.
#[derive(Clone, Copy, PartialEq)]
pub struct Use<W> {
    pub way: W,
    pub direction: Direction,
    pub site: Site,
}

impl<W> Use<W> {
    pub fn writes(&self) -> bool {
        self.direction != Direction::Read
    }
}

/// A home, the lane that the log is for if it is for one, and the number of a line.
type Line = (u64, Option<u8>, usize);

pub struct UseLog<W>(FxHashMap<Line, Vec<(LineBits, Use<W>)>>);

impl<W> Default for UseLog<W> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<W: Copy + PartialEq> UseLog<W> {
    pub fn clear(&mut self) {
        if !self.0.is_empty() {
            *self = Self::default();
        }
    }

    /// Notes the access of `threads`. Returns a lane of theirs and an earlier use of its bytes that
    /// `clashes`. If the log `is_per_lane`, only a lane's own uses count.
    pub fn add(
        &mut self,
        (threads, accessed): (Threads, &Accessed<'_>),
        (own, is_per_lane): (Use<W>, bool),
        clashes: impl Fn(&Use<W>) -> bool,
    ) -> Option<(usize, Use<W>)> {
        let home = match accessed.object.home {
            Home::Device { allocation, .. } => allocation,
            Home::Private(storage) => !(storage as u64),
            _ => 0,
        };
        let mut add = |lane: Option<u8>, range: Range<usize>| {
            by_line(range).fold(None, |found, part| {
                let (uses, bytes) = (
                    self.0.entry((home, lane, part.start / LINE_BYTES)).or_default(),
                    line_bits(&part),
                );
                let clash = uses.iter().find(|(used, other)| used & bytes != 0 && clashes(other));
                let clash = clash.map(|(used, other)| {
                    (
                        part.start / LINE_BYTES * LINE_BYTES
                            + (used & bytes).trailing_zeros() as usize,
                        *other,
                    )
                });
                match uses.iter_mut().find(|(_, other)| *other == own) {
                    Some((used, _)) => *used |= bytes,
                    None => uses.push((bytes, own)),
                }
                found.or(clash)
            })
        };
        let (access, hits) = (accessed.access, &accessed.hits);
        if let Some(range) = hits
            .as_range()
            .filter(|_| !is_per_lane && access.idle_elements == 0 && threads.lanes == hits.lanes)
        {
            let (offset, other) = add(None, range)?;
            return Some((
                hits.lanes.iter().find(|&lane| hits.offset(lane) + hits.size > offset)?,
                other,
            ));
        }
        let (size, mut found) = (access.element.bytes(), None);
        for lane in threads.lanes.iter() {
            for element in
                (0..access.count).filter(|element| access.idle_elements >> element & 1 == 0)
            {
                let start = hits.offset(lane) + element * size;
                let clash = add(is_per_lane.then_some(lane as u8), start..start + size);
                found = found.or(clash.map(|(_, other)| (lane, other)));
            }
        }
        found
    }
}
