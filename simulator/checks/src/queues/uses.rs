//! Remembers which bytes the work of each queue has used.
//!
//! For each byte and each way of using it, only a queue's latest use is kept. That loses nothing,
//! because whatever is not ordered after an earlier use is not ordered after the latest either. So the
//! records grow with the memory that is used, and not with the number of launches.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use coincide_engine::draft::{Draft, DraftedLine};
use coincide_engine::lines::{LINE_BYTES, LineBits, line_bits};
use coincide_engine::machine::Direction;
use coincide_engine::memory::{AllocationId, Span};
use coincide_engine::queues::{Point, Work};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

/// Here an update stands for any atomic access.
const WAYS: [Direction; 3] = [Direction::Read, Direction::Write, Direction::Update];

/// What work other than a launch does to some bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// A copy reads them.
    Read,
    /// A copy or a fill writes them.
    Write,
    /// They are allocated in the order of a queue.
    Allocate,
    /// They are freed in the order of a queue.
    Free,
}

impl Transfer {
    pub(crate) fn way(self) -> Direction {
        if self == Self::Read { Direction::Read } else { Direction::Write }
    }
}

/// What kind of work has used some bytes.
pub enum UserKind {
    Transfer(Transfer),
    Kernel(String),
}

impl fmt::Display for UserKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transfer(Transfer::Read) => write!(formatter, "a copy"),
            Self::Transfer(Transfer::Write) => write!(formatter, "a copy or a fill"),
            Self::Transfer(Transfer::Allocate) => write!(formatter, "a stream-ordered allocation"),
            Self::Transfer(Transfer::Free) => write!(formatter, "a stream-ordered free"),
            Self::Kernel(name) => write!(formatter, "a launch of `{name}`"),
        }
    }
}

pub struct User {
    pub work: Work,
    pub kind: UserKind,
}

/// The same bytes of each line in a run of lines.
#[derive(Clone)]
struct Use {
    bytes: LineBits,
    way: Direction,
    user: Arc<User>,
}

impl PartialEq for Use {
    fn eq(&self, other: &Self) -> bool {
        (self.bytes, self.way) == (other.bytes, other.way) && Arc::ptr_eq(&self.user, &other.user)
    }
}

/// What one queue has done to one allocation.
struct QueueUses {
    latest: Work,
    /// By the numbers of the lines, with the oldest use first.
    lines: RangeMap<usize, Vec<Use>>,
}

/// Some lines of an allocation, and the bytes of each that were used in each of the [`WAYS`].
pub struct Footprint {
    pub allocation: AllocationId,
    pub lines: Range<usize>,
    pub bytes: [LineBits; 3],
}

impl From<DraftedLine> for Footprint {
    fn from(DraftedLine { allocation, offset, uses, .. }: DraftedLine) -> Self {
        Self { allocation, lines: offset / LINE_BYTES..offset / LINE_BYTES + 1, bytes: uses }
    }
}

impl Footprint {
    /// A `range` of bytes as its whole lines, and any parts of lines at its ends.
    pub fn of_range(
        allocation: AllocationId,
        range: Range<usize>,
        way: Direction,
    ) -> impl Iterator<Item = Self> {
        let first_whole = range.start.next_multiple_of(LINE_BYTES).min(range.end);
        let last_whole = (range.end - range.end % LINE_BYTES).max(first_whole);
        let parts = [range.start..first_whole, first_whole..last_whole, last_whole..range.end];
        parts.into_iter().filter(|part| !part.is_empty()).map(move |part| {
            let bits = line_bits(&(part.start..part.end.min(part.start + LINE_BYTES)));
            let bytes = WAYS.map(|each| if each == way { bits } else { 0 });
            Self {
                allocation,
                lines: part.start / LINE_BYTES..part.end.div_ceil(LINE_BYTES),
                bytes,
            }
        })
    }
}

/// The other side of a race.
pub struct Conflict<'a> {
    pub offset: usize,
    pub way: Direction,
    pub user: &'a User,
}

/// Some lines of a watched allocation, which a launch has used.
pub struct HostUse {
    /// Their addresses.
    pub lines: Range<u64>,
    /// The bytes of each line that it has read.
    pub read: LineBits,
    /// Those that it has written or updated.
    pub changed: LineBits,
}

#[derive(Default)]
pub struct Uses {
    /// The address of the first line of each allocation whose uses are also handed out.
    pub watched: FxHashMap<AllocationId, u64>,
    pub host_uses: Vec<HostUse>,
    allocations: FxHashMap<AllocationId, Vec<QueueUses>>,
    /// The latest work of each queue that has a use here.
    latest: Vec<Work>,
}

impl Uses {
    pub fn forget(&mut self, allocation: AllocationId) {
        self.allocations.remove(&allocation);
        self.watched.remove(&allocation);
    }

    /// Whether the work at `point` could race with anything that is remembered.
    pub fn are_any_unordered(&self, point: &Point) -> bool {
        self.latest.iter().any(|work| !point.follows(work))
    }

    /// The first byte at which the work at `point` races, if it has this `footprint`.
    pub fn conflict(&self, point: &Point, footprint: &Footprint) -> Option<Conflict<'_>> {
        let ([read, written, updated], lines) = (footprint.bytes, &footprint.lines);
        let conflicting = [written | updated, read | written | updated, read | written];
        let queues = self.allocations.get(&footprint.allocation)?.iter();
        let runs = queues
            .filter(|queue| !point.follows(&queue.latest))
            .flat_map(|queue| queue.lines.overlapping(lines));
        runs.into_iter().find_map(|(run, uses)| {
            uses.iter().rev().find_map(|Use { bytes, way, user }| {
                let shared = bytes & conflicting[*way as usize];
                let offset =
                    run.start.max(lines.start) * LINE_BYTES + shared.trailing_zeros() as usize;
                (shared != 0 && !point.follows(&user.work)).then_some(Conflict {
                    offset,
                    way: *way,
                    user,
                })
            })
        })
    }

    /// Whether the launch at `point` races in what it has done to `draft`.
    pub fn race_with(&self, point: &Point, draft: &Draft) -> bool {
        draft.lines().any(|line| self.conflict(point, &line.into()).is_some())
    }

    pub fn add_transfer(&mut self, point: &Point, span: &Span, transfer: Transfer) {
        let footprints = Footprint::of_range(span.allocation, span.range.clone(), transfer.way());
        self.add(point, UserKind::Transfer(transfer), footprints);
    }

    pub fn add_launch(
        &mut self,
        point: &Point,
        kernel: &str,
        footprints: impl Iterator<Item = Footprint>,
    ) {
        // Most lines follow one that was used in the same way, and runs are much cheaper to record.
        let (mut runs, mut open) = (Vec::<Footprint>::new(), FxHashMap::<_, usize>::default());
        for next in footprints {
            let end = (next.allocation, next.lines.end);
            match open
                .remove(&(next.allocation, next.lines.start))
                .filter(|&run| runs[run].bytes == next.bytes)
            {
                Some(run) => {
                    runs[run].lines.end = next.lines.end;
                    open.insert(end, run);
                }
                None => {
                    open.insert(end, runs.len());
                    runs.push(next);
                }
            }
        }
        self.host_uses.extend(runs.iter().filter_map(
            |&Footprint { allocation, ref lines, bytes: [read, written, updated] }| {
                let start = self.watched.get(&allocation)?;
                let address = |line| start + (line * LINE_BYTES) as u64;
                Some(HostUse {
                    lines: address(lines.start)..address(lines.end),
                    read,
                    changed: written | updated,
                })
            },
        ));
        self.add(point, UserKind::Kernel(kernel.to_owned()), runs.into_iter());
    }

    fn add(&mut self, point: &Point, kind: UserKind, footprints: impl Iterator<Item = Footprint>) {
        let (work, user) = (&point.latest, Arc::new(User { work: point.latest.clone(), kind }));
        if self.latest.iter().all(Work::is_settled) {
            self.allocations = FxHashMap::default();
        }
        self.latest.retain(|other| !other.is_settled() && other.queue() != work.queue());
        self.latest.push(work.clone());
        for footprint in footprints {
            let queues = self.allocations.entry(footprint.allocation).or_default();
            queues.retain(|queue| !queue.latest.is_settled());
            let own = queues.iter().position(|queue| queue.latest.queue() == work.queue());
            let own = own.unwrap_or_else(|| {
                queues.push(QueueUses { latest: work.clone(), lines: RangeMap::new() });
                queues.len() - 1
            });
            queues[own].add(&user, &footprint);
        }
    }
}

impl QueueUses {
    fn add(&mut self, user: &Arc<User>, Footprint { lines, bytes, .. }: &Footprint) {
        self.latest.clone_from(&user.work);
        let clipped = |run: &Range<usize>| run.start.max(lines.start)..run.end.min(lines.end);
        let known = self.lines.overlapping(lines).map(|(run, uses)| (clipped(run), uses.clone()));
        for (run, mut uses) in
            Vec::from_iter(known.chain(self.lines.gaps(lines).map(|gap| (gap, Vec::new()))))
        {
            uses.retain_mut(|old| {
                old.bytes &= !bytes[old.way as usize];
                old.bytes != 0 && !old.user.work.is_settled()
            });
            let used = WAYS.into_iter().zip(*bytes).filter(|(_, bytes)| *bytes != 0);
            uses.extend(used.map(|(way, bytes)| Use { bytes, way, user: user.clone() }));
            uses.shrink_to_fit();
            self.lines.insert(run, uses);
        }
    }
}
