//! Races between queues: two uses of a byte, one of them a write, with no event between them.
//!
//! Whichever side runs second finds the race.

mod uses;

use coincide_core::backend::{Finding, FindingKind, Mark};
use coincide_engine::lines::{LINE_BYTES, LineBits, Lines, by_line, line_bits};
use coincide_engine::machine::{Accessed, Direction, Event, Threads};
use coincide_engine::memory::{AllocationId, Home, Span};
use coincide_engine::queues::{Point, Work};
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

pub use uses::{HostUse, Transfer, Uses};

use crate::Found;
use crate::places::KernelSites;
use crate::report::{Fault, Report, Verb, verb};
use crate::writers::Writers;
use uses::{Conflict, Footprint, UserKind};

const HELP: &str = "record an event after the first, and make the other queue wait for it";

/// The other side of a race, in words.
struct Rival {
    offset: usize,
    /// Continues "which ...".
    description: String,
    mark: Option<Mark>,
    work: Work,
}

fn verb_of(transfer: Transfer) -> Verb {
    match transfer {
        Transfer::Read | Transfer::Write => verb(transfer.way()),
        Transfer::Allocate => {
            Verb { present: "provides", past: "provided", participle: "provided" }
        }
        Transfer::Free => Verb { present: "releases", past: "released", participle: "released" },
    }
}

impl Uses {
    fn rival(
        &self,
        point: &Point,
        mut footprints: impl Iterator<Item = Footprint>,
        (writers, places): (&Writers, &KernelSites),
    ) -> Option<Rival> {
        let (allocation, Conflict { offset, way, user }) = footprints.find_map(|footprint| {
            Some((footprint.allocation, self.conflict(point, &footprint)?))
        })?;
        let write = writers.last(allocation, offset, places).filter(|write| {
            way != Direction::Read
                && matches!(&user.kind, UserKind::Kernel(name) if *name == write.place.kernel)
        });
        let by = write.as_ref().map(|write| format!(" ({}, {})", write.place.shown, write.who));
        let did = if let UserKind::Transfer(transfer) = user.kind {
            verb_of(transfer)
        } else {
            verb(way)
        };
        let (what, did, by) = (&user.kind, did.past, by.unwrap_or_default());
        Some(Rival {
            offset,
            description: format!("{what}{by} {did} on another queue, with no event between them"),
            mark: write.and_then(|write| write.mark()),
            work: user.work.clone(),
        })
    }

    /// Any race of a copy or a fill, which is the work at `point`.
    pub fn check_transfer(
        &self,
        point: &Point,
        span: &Span,
        transfer: Transfer,
        history: (&Writers, &KernelSites),
    ) -> Option<Found> {
        let footprints = Footprint::of_range(span.allocation, span.range.clone(), transfer.way());
        let Rival { offset, description, mark, work } = self.rival(point, footprints, history)?;
        let (what, does) = (UserKind::Transfer(transfer), verb_of(transfer).present);
        let message = format!("{what} {does} {}, which {description}", span.describe(offset));
        let finding = Finding::new(FindingKind::Race, message).with_marks(mark).with_help(HELP);
        Some(Found { rival: Some(work), ..finding.into() })
    }
}

/// Follows one launch.
pub struct QueueCheck {
    point: Point,
    /// Whether work that has run already may race with it.
    is_contested: bool,
    /// What it has done to each allocation, if work that runs later may race with it.
    touched: Option<FxHashMap<AllocationId, Lines<[LineBits; 3]>>>,
    findings: Vec<Found>,
}

impl QueueCheck {
    pub fn new(point: Point, may_be_raced: bool) -> Self {
        let touched = may_be_raced.then(FxHashMap::default);
        Self { point, is_contested: false, touched, findings: Vec::new() }
    }

    /// For when the launch starts or goes on.
    pub fn resume(&mut self, uses: &Uses) {
        self.is_contested = uses.are_any_unordered(&self.point);
    }

    /// For when it ends or is suspended. Records what it has used, and returns what has been found.
    pub fn pause(&mut self, uses: &mut Uses, kernel: &str) -> Vec<Found> {
        if let Some(touched) = self.touched.as_mut().map(std::mem::take) {
            let footprints = touched.iter().flat_map(|(&allocation, lines)| {
                lines.within(0..usize::MAX).map(move |(part, &bytes)| Footprint {
                    allocation,
                    lines: part.start / LINE_BYTES..part.end / LINE_BYTES,
                    bytes,
                })
            });
            uses.add_launch(&self.point, kernel, footprints);
        }
        std::mem::take(&mut self.findings)
    }

    #[inline(always)]
    pub fn see(
        &mut self,
        history: (&Uses, &Writers),
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Access(accessed) => {
                let Home::Device { allocation, .. } = accessed.object.home else { return };
                if let Some(touched) = &mut self.touched {
                    note(touched.entry(allocation).or_default(), accessed);
                }
                if self.is_contested {
                    self.check(history, report, allocation, (*site, *threads), accessed);
                }
            }
            Event::Freed(Some(allocation)) => {
                self.touched.iter_mut().for_each(|touched| _ = touched.remove(&allocation));
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn check(
        &mut self,
        (uses, writers): (&Uses, &Writers),
        report: &mut Report<'_>,
        allocation: AllocationId,
        (site, threads): (Site, Threads),
        accessed: &Accessed<'_>,
    ) {
        let (way, history) = (accessed.direction.way(accessed.access), (writers, &report.places));
        let rival =
            |bytes| uses.rival(&self.point, Footprint::of_range(allocation, bytes, way), history);
        if report.has_had("queues", site, site)
            || accessed.hits.as_range().is_some_and(|all| rival(all).is_none())
        {
            return;
        }
        let bytes = |lane| accessed.offset(lane)..accessed.offset(lane) + accessed.hits.size;
        let race = threads.lanes.iter().find_map(|lane| Some((lane, rival(bytes(lane))?)));
        if let Some((lane, rival)) = race.filter(|_| report.is_first("queues", site, site)) {
            let (verb, element) = (verb(accessed.direction), report.describe_lane(accessed, lane));
            let problem = &format!("it {} {element}, which {}", verb.present, rival.description);
            let (kind, action) = (FindingKind::Race, verb.participle);
            let fault = Fault { kind, problem, action, other: rival.mark, help: HELP };
            let (object, rival) = (Some(accessed.object.clone()), Some(rival.work));
            self.findings.push(Found {
                object,
                rival,
                ..report.finding(site, threads.lane(lane), fault)
            });
        }
    }
}

#[inline(never)]
fn note(lines: &mut Lines<[LineBits; 3]>, accessed: &Accessed<'_>) {
    let (hits, way) = (&accessed.hits, accessed.direction.way(accessed.access) as usize);
    let mut mark = |part: std::ops::Range<usize>| lines.touch(part.start)[way] |= line_bits(&part);
    match hits.as_range() {
        Some(range) => by_line(range).for_each(mark),
        None => hits
            .lanes
            .iter()
            .for_each(|lane| mark(hits.offset(lane)..hits.offset(lane) + hits.size)),
    }
}
