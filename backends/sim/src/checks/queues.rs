//! Races between queues: two uses of a byte, one of them a write, with no event between them.
//!
//! A use is remembered until the host has waited for it. Of those that it never waits for, the
//! oldest are forgotten once an allocation has many.

use std::fmt;
use std::ops::Range;

use coincide_core::backend::{Finding, FindingKind, Mark};
use rustc_hash::FxHashMap;

use super::lines::{LINE_BYTES, Lines};
use super::queue_order::{Point, Work};
use super::report::{Fault, KernelSites, Report};
use super::writers::Writers;
use crate::machine::{Accessed, Direction, Event, Threads};
use crate::memory::Home;
use crate::memory::Span;
use crate::program::{Order, Site};

const MAX_USES: usize = 256;
/// An allocation's uses may have this many lines more than twice those of the largest.
const SPARE_LINES: usize = 4096;
const HELP: &str = "record an event after the first, and make the other queue wait for it";

/// For each of [`WAYS`], a bit for each byte of a line.
type Bits = [[u64; LINE_BYTES / 64]; 3];
/// Here an update stands for any atomic access.
const WAYS: [Direction; 3] = [Direction::Read, Direction::Write, Direction::Update];

#[derive(PartialEq)]
enum Footprint {
    Whole(Range<usize>, Direction),
    /// By the line's number, in order.
    Lines(Vec<(u32, Bits)>),
}

impl Footprint {
    /// The first byte of `range` that was used in a way that `direction` conflicts with.
    fn conflict(&self, range: Range<usize>, direction: Direction) -> Option<(usize, Direction)> {
        let conflicts = |way: Direction| way != direction || way == Direction::Write;
        let overlap = |other: Range<usize>| range.start.max(other.start)..range.end.min(other.end);
        match self {
            Self::Whole(own, way) => {
                overlap(own.clone()).next().zip(conflicts(*way).then_some(*way))
            }
            Self::Lines(lines) => {
                let start = |line: u32| line as usize * LINE_BYTES;
                let first = lines.partition_point(|(line, _)| start(line + 1) <= range.start);
                let mut near =
                    lines[first..].iter().take_while(|(line, _)| start(*line) < range.end);
                near.find_map(|(line, bits)| {
                    overlap(start(*line)..start(line + 1)).find_map(|offset| {
                        let has = |way: Direction| {
                            bits[way as usize][offset % LINE_BYTES / 64] >> (offset % 64) & 1 == 1
                        };
                        let mut ways =
                            WAYS.into_iter().rev().filter(|&way| conflicts(way) && has(way));
                        ways.next().map(|way| (offset, way))
                    })
                })
            }
        }
    }

    fn lines(&self) -> usize {
        if let Self::Lines(lines) = self { lines.len() } else { 0 }
    }
}

/// The work that has used some bytes.
enum User {
    Transfer(Direction),
    Kernel(String),
}

impl fmt::Display for User {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transfer(Direction::Read) => write!(formatter, "a copy"),
            Self::Transfer(_) => write!(formatter, "a copy or a fill"),
            Self::Kernel(name) => write!(formatter, "a launch of `{name}`"),
        }
    }
}

struct Use {
    work: Work,
    user: User,
    footprint: Footprint,
}

/// By allocation, the oldest first.
#[derive(Default)]
pub struct Uses(FxHashMap<u64, Vec<Use>>);

/// The other side of a race.
struct ConflictingUse {
    offset: usize,
    /// Continues "which ...".
    description: String,
    mark: Option<Mark>,
}

impl Uses {
    pub fn forget(&mut self, allocation: u64) {
        self.0.remove(&allocation);
    }

    fn add(&mut self, allocation: u64, new: Use) {
        let uses = self.0.entry(allocation).or_default();
        let is_repeated =
            |old: &Use| old.work.shares_queue_with(&new.work) && old.footprint == new.footprint;
        uses.retain(|old| !old.work.is_awaited() && !is_repeated(old));
        uses.push(new);
        let lines = || uses.iter().map(|one| one.footprint.lines());
        let mut room = 2 * lines().max().unwrap_or(0) + SPARE_LINES;
        let fits = |lines: &usize| room.checked_sub(*lines).inspect(|rest| room = *rest).is_some();
        let kept = lines().rev().take(MAX_USES).take_while(fits).count();
        uses.drain(..uses.len() - kept);
    }

    fn unordered<'a>(&'a self, allocation: u64, point: &'a Point) -> impl Iterator<Item = &'a Use> {
        let all = self.0.get(&allocation).into_iter().flatten();
        all.rev().filter(|other| !point.follows(&other.work))
    }

    fn rival(
        &self,
        (allocation, point): (u64, &Point),
        (range, direction): (Range<usize>, Direction),
        (writers, places): (&Writers, &KernelSites),
    ) -> Option<ConflictingUse> {
        self.unordered(allocation, point).find_map(|other| {
            let (offset, way) = other.footprint.conflict(range.clone(), direction)?;
            let write = writers.last(allocation, offset, places);
            let write = write.filter(|write| {
                way != Direction::Read
                    && matches!(&other.user, User::Kernel(name) if *name == write.place.kernel)
            });
            let by = write.as_ref().map(|write| format!(" ({}, {})", write.place.shown, write.who));
            let (what, did, by) = (&other.user, way.verb().past, by.unwrap_or_default());
            let description =
                format!("{what}{by} {did} on another queue, with no event between them");
            Some(ConflictingUse { offset, description, mark: write.and_then(|write| write.mark()) })
        })
    }

    /// Notes a copy or a fill, which is the work at `point`, and returns any race.
    pub fn transfer(
        &mut self,
        point: &Point,
        span: Span<'_>,
        direction: Direction,
        history: (&Writers, &KernelSites),
    ) -> Option<Finding> {
        let rival = self.rival((span.allocation, point), (span.range(), direction), history);
        let what = User::Transfer(direction);
        let footprint = Footprint::Whole(span.range(), direction);
        self.add(
            span.allocation,
            Use { work: point.latest.clone(), user: User::Transfer(direction), footprint },
        );
        rival.map(|ConflictingUse { offset, description, mark }| {
            let (does, element) = (direction.verb().present, span.describe(offset));
            let message = format!("{what} {does} {element}, which {description}");
            Finding::new(FindingKind::Race, message).with_marks(mark).with_help(HELP)
        })
    }
}

/// Follows one launch.
pub struct Queues<'a> {
    uses: &'a mut Uses,
    point: Point,
    /// By allocation: whether other queues may be using it, and what this launch has done to it.
    touched: FxHashMap<u64, (bool, Lines<Bits>)>,
}

impl<'a> Queues<'a> {
    pub fn new(uses: &'a mut Uses, point: Point) -> Self {
        Self { uses, point, touched: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        writers: &Writers,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Access(accessed) => {
                if let Home::Device { allocation, bytes } = accessed.object.home
                    && self.note((allocation, bytes), *threads, accessed)
                {
                    self.check(report, writers, allocation, (*site, *threads), accessed);
                }
            }
            Event::Freed(Some(allocation)) => {
                self.touched.remove(&allocation);
                self.uses.forget(allocation);
            }
            _ => {}
        }
    }

    /// Returns whether other queues may be using the allocation.
    fn note(
        &mut self,
        (allocation, bytes): (u64, usize),
        threads: Threads,
        accessed: &Accessed<'_>,
    ) -> bool {
        let (is_contested, lines) = self.touched.entry(allocation).or_insert_with(|| {
            (self.uses.unordered(allocation, &self.point).next().is_some(), Lines::new(bytes))
        });
        let way = way_of(accessed) as usize;
        let mut mark =
            |offset: usize, bits: u64| lines.touch(offset)[way][offset % LINE_BYTES / 64] |= bits;
        if let Some(Range { mut start, end }) = accessed.as_range(threads.lanes) {
            while start < end {
                let len = (64 - start % 64).min(end - start);
                mark(start, u64::MAX >> (64 - len) << (start % 64));
                start += len;
            }
        } else {
            let ones = (1_u64 << accessed.access.bytes()) - 1;
            // Neighbouring lanes mostly share a word of bits, which is then looked up once.
            let (mut pending, mut bits) = (accessed.offset(threads.first_lane()), 0);
            for offset in threads.lanes.iter().map(|lane| accessed.offset(lane)) {
                if offset / 64 != pending / 64 {
                    mark(std::mem::replace(&mut pending, offset), std::mem::take(&mut bits));
                }
                bits |= ones << (offset % 64);
            }
            mark(pending, bits);
        }
        *is_contested
    }

    #[cold]
    fn check(
        &self,
        report: &mut Report<'_>,
        writers: &Writers,
        allocation: u64,
        (site, threads): (Site, Threads),
        accessed: &Accessed<'_>,
    ) {
        let race = threads.lanes.iter().find_map(|lane| {
            let bytes = accessed.offset(lane)..accessed.offset(lane) + accessed.access.bytes();
            let (here, history) = ((allocation, &self.point), (writers, &*report.places));
            Some((lane, self.uses.rival(here, (bytes, way_of(accessed)), history)?))
        });
        if let Some((lane, rival)) = race.filter(|_| report.is_first("queues", site, site)) {
            let (verb, element) = (accessed.direction.verb(), accessed.describe(lane));
            let problem = &format!("it {} {element}, which {}", verb.present, rival.description);
            let (kind, action) = (FindingKind::Race, verb.participle);
            let fault = Fault { kind, problem, action, other: rival.mark, help: HELP };
            report.add(site, threads.lane(lane), fault);
        }
    }

    pub fn finish(self, kernel: &str) {
        for (allocation, (_, lines)) in self.touched {
            let (work, user) = (self.point.latest.clone(), User::Kernel(kernel.to_owned()));
            self.uses.add(
                allocation,
                Use { work, user, footprint: Footprint::Lines(lines.into_sorted()) },
            );
        }
    }
}

fn way_of(accessed: &Accessed<'_>) -> Direction {
    match accessed.access.order {
        Order::Weak | Order::Volatile => accessed.direction,
        _ => Direction::Update,
    }
}
