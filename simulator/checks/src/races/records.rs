//! The earlier accesses that are remembered for each word of memory.
//!
//! A new access replaces the accesses of its own kind that are ordered before it. Of the unordered
//! ones, we keep the two whose threads are furthest apart. A barrier that orders both of those also
//! orders every thread between them, so the others are not needed.

use std::sync::LazyLock;

use super::knowledge::Time;
use coincide_engine::lanes::LANES;
use coincide_engine::lines::{LINE_WORDS, Lines, word_in_line};
use coincide_engine::machine::Direction;

/// How many records a line's words can have, step by step.
const DEPTHS: [usize; 7] = [0, 1, 2, 3, 5, 12, 24];
/// Going deeper than this draws on [`SPARE_BYTES`].
const FREE_DEPTH: usize = 5;
pub const SPARE_BYTES: usize = 4 << 20;

pub const MAX_SITES: usize = 1 << 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    VolatileRead,
    AtomicRead,
    GroupAtomicRead,
    Write,
    VolatileWrite,
    AtomicWrite,
    GroupAtomicWrite,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Read,
        Self::VolatileRead,
        Self::AtomicRead,
        Self::GroupAtomicRead,
        Self::Write,
        Self::VolatileWrite,
        Self::AtomicWrite,
        Self::GroupAtomicWrite,
    ];

    /// A bit for each kind that this one conflicts with, in one group or across two.
    #[inline]
    pub fn possible_conflicts(self) -> u8 {
        static BY_KIND: LazyLock<[u8; 8]> = LazyLock::new(|| {
            let bit =
                |own: Kind, other: Kind| u8::from(own.conflicts_with(other, false)) << other as u8;
            Kind::ALL.map(|own| Kind::ALL.into_iter().map(|other| bit(own, other)).sum())
        });
        BY_KIND[self as usize]
    }

    #[inline]
    pub fn writes(self) -> bool {
        self as u8 >= Self::Write as u8
    }

    #[inline]
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }

    #[inline]
    pub fn is_volatile(self) -> bool {
        matches!(self, Self::VolatileRead | Self::VolatileWrite)
    }

    #[inline]
    pub fn is_atomic_write(self) -> bool {
        matches!(self, Self::AtomicWrite | Self::GroupAtomicWrite)
    }

    #[inline]
    pub fn is_store(self) -> bool {
        matches!(self, Self::Write | Self::VolatileWrite)
    }

    #[inline]
    pub fn is_group_scoped(self) -> bool {
        matches!(self, Self::GroupAtomicRead | Self::GroupAtomicWrite)
    }

    /// Whether two such accesses race if nothing orders them.
    #[inline]
    pub fn conflicts_with(self, other: Self, is_one_group: bool) -> bool {
        let either = |holds: fn(Self) -> bool| holds(self) || holds(other);
        let is_polled = either(|kind| matches!(kind, Self::AtomicRead | Self::GroupAtomicRead));
        either(Self::writes)
            && (either(Self::is_plain)
                || either(Self::is_store) && !is_polled
                || either(Self::is_group_scoped) && !is_one_group)
    }

    pub fn direction(self) -> Direction {
        match self {
            _ if self.is_atomic_write() => Direction::Update,
            _ if self.writes() => Direction::Write,
            _ => Direction::Read,
        }
    }
}

/// One thread's access to some bytes of a word. Its time tells its group.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Record(u64);

impl Record {
    #[inline]
    pub fn new(time: Time, site: usize, thread: usize, kind: Kind, bytes: u8) -> Self {
        let rest = site << 17 | thread << 7 | (kind as usize) << 4 | usize::from(bytes);
        Self(u64::from(time) << 32 | rest as u64)
    }

    #[inline]
    pub fn time(self) -> Time {
        (self.0 >> 32) as Time
    }

    pub fn site(self) -> usize {
        self.0 as usize >> 17 & (MAX_SITES - 1)
    }

    #[inline]
    pub fn thread(self) -> usize {
        self.0 as usize >> 7 & 1023
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::ALL[self.0 as usize >> 4 & 7]
    }

    /// A byte with the bit of its kind.
    #[inline]
    pub fn kind_bit(self) -> u8 {
        1 << (self.0 >> 4 & 7)
    }

    /// A bit for each. A record with none is no record.
    #[inline]
    pub fn bytes(self) -> u8 {
        self.0 as u8 & 15
    }

    /// For a record of a warp's lane 0, the same record of another `lane`.
    #[inline(always)]
    pub fn of_lane(self, lane: usize) -> Self {
        Self(self.0 | (lane as u64) << 7)
    }

    /// This record with its lane XORed with that of `other`, so that doing it twice undoes it. It is
    /// empty if this one is, or is from before `horizon`.
    #[inline(always)]
    pub fn relative_to(self, other: Self, horizon: Time) -> Self {
        let is_live = self.0 > u64::from(horizon) << 32;
        Self(if is_live { self.0 ^ other.0 & (LANES as u64 - 1) << 7 } else { 0 })
    }

    #[inline]
    pub fn without(self, bytes: u8) -> Self {
        Self(self.0 & !u64::from(bytes))
    }
}

/// For each word, its records from the oldest on, and then empty ones.
#[derive(Default)]
pub struct Cells(Lines<Box<[Record]>>);

impl Cells {
    /// Those of all words of the line at `offset`, each word's after those of the one before.
    #[inline(always)]
    pub fn line(&mut self, offset: usize) -> &mut [Record] {
        self.0.touch(offset)
    }

    /// The first record of the word at `offset`.
    #[inline(always)]
    pub fn peek(&self, offset: usize) -> Record {
        let first =
            |line: &[Record]| line.get(word_in_line(offset) * (line.len() / LINE_WORDS)).copied();
        self.0.get(offset).and_then(|line| first(line)).unwrap_or_default()
    }

    /// Those of the word at `offset`.
    #[inline(always)]
    pub fn word(&mut self, offset: usize) -> &mut [Record] {
        let line = self.0.touch(offset);
        let depth = line.len() / LINE_WORDS;
        &mut line[word_in_line(offset) * depth..][..depth]
    }

    /// Makes room for more records in the line at `offset`, if that is allowed.
    #[cold]
    pub fn deepen(&mut self, offset: usize, spare_bytes: &mut usize) -> bool {
        let line = self.0.touch(offset);
        let depth = line.len() / LINE_WORDS;
        let Some(deeper) = DEPTHS.into_iter().find(|&deeper| deeper > depth) else { return false };
        if deeper > FREE_DEPTH {
            let cost = (deeper - depth) * LINE_WORDS * size_of::<Record>();
            let Some(rest) = spare_bytes.checked_sub(cost) else { return false };
            *spare_bytes = rest;
        }
        let mut records = vec![Record::default(); deeper * LINE_WORDS];
        for (word, cell) in records.chunks_mut(deeper).enumerate() {
            cell[..depth].copy_from_slice(&line[word * depth..][..depth]);
        }
        *line = records.into();
        true
    }
}
