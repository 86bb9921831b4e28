//! Finds the host's accesses to pinned and managed memory that work on the device may be using.
//!
//! From when work is enqueued until the host has waited for it, the work has a *claim* on the bytes
//! that it uses. The pages of those bytes are protected in the program, so an access faults. If it is
//! only a neighbour of the claimed bytes, the program is let past it, one instruction at a time.

use std::ops::Range;

use coincide_client::Protection;
use coincide_sim::direct::{LINE_BYTES, Point, QueueId, Work};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

pub const PAGE: u64 = 4096;
/// Letting an access past costs as much as thousands of others, so a page is opened after so many.
const STEPS_PER_PAGE: u32 = 64;
/// After so many in one process, it is opened at once.
const MAX_STEPS: u32 = 50_000;

/// Some bytes of the host, and how a queue uses them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Claimed {
    pub range: Range<u64>,
    /// Which bytes of each line in the range are meant.
    pub bytes: u128,
    pub is_written: bool,
}

struct Claim {
    work: Work,
    /// The work's place, unless it had run already when it made the claim.
    point: Option<Point>,
    pages: Range<u64>,
    /// Whether the work waits for the callback that is running, which may then use the bytes.
    follows_callback: bool,
}

/// What an access that has faulted turns out to be.
pub enum Access {
    /// It races with this work, which writes the byte if the flag is set.
    Race(Work, bool),
    /// It is harmless, and its page should be opened for it alone.
    Step,
    /// It is harmless, and its page is open now.
    Open,
}

#[derive(Default)]
pub struct Guard {
    /// Only a queue's latest claim on the same bytes matters.
    claims: FxHashMap<(QueueId, Claimed), Claim>,
    /// The callback that is running, which may use what later work has claimed.
    callback: Option<Work>,
    wanted: RangeMap<u64, Protection>,
    applied: RangeMap<u64, Protection>,
    has_changes: bool,
    steps_by_page: FxHashMap<u64, u32>,
    steps: u32,
}

/// The pages that have any byte of `range`.
pub fn pages_around(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)
}

/// The pages that lie wholly in `range`.
pub fn pages_within(range: &Range<u64>) -> Range<u64> {
    range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE
}

fn follows(point: Option<&Point>, callback: Option<&Work>) -> bool {
    point.zip(callback).is_some_and(|(point, callback)| point.follows(callback))
}

impl Guard {
    /// Gives `work` a claim, for which these `pages` are protected.
    pub fn claim(
        &mut self,
        claimed: Claimed,
        (work, point): (Work, Option<Point>),
        pages: Range<u64>,
    ) {
        let follows_callback = follows(point.as_ref(), self.callback.as_ref());
        let claim = Claim { work, point, pages, follows_callback };
        if !follows_callback {
            self.has_changes |= tighten(&mut self.wanted, &claim.pages, claimed.is_written);
        }
        self.claims.insert((claim.work.queue(), claimed), claim);
    }

    /// Ends the claims of all work that `is_over`.
    pub fn release(&mut self, is_over: impl Fn(&Work) -> bool) {
        self.retain(|_, claim| !is_over(&claim.work));
    }

    /// Ends the claims on an allocation that is freed.
    pub fn forget(&mut self, range: &Range<u64>) {
        self.retain(|claimed, _| {
            claimed.range.end <= range.start || range.end <= claimed.range.start
        });
    }

    fn retain(&mut self, keeps: impl Fn(&Claimed, &Claim) -> bool) {
        let before = self.claims.len();
        self.claims.retain(|(_, claimed), claim| keeps(claimed, claim));
        if self.claims.len() < before {
            self.start_over();
        }
    }

    /// Notes that a callback starts or ends. It must not count as awaited yet, since all work follows such.
    pub fn set_callback(&mut self, callback: Option<Work>) {
        for claim in self.claims.values_mut() {
            claim.follows_callback = follows(claim.point.as_ref(), callback.as_ref());
        }
        self.callback = callback;
        self.start_over();
    }

    fn start_over(&mut self) {
        (self.wanted, self.steps_by_page, self.has_changes) =
            (RangeMap::new(), FxHashMap::default(), true);
        for ((_, claimed), claim) in self.claims.iter().filter(|(_, claim)| !claim.follows_callback)
        {
            tighten(&mut self.wanted, &claim.pages, claimed.is_written);
        }
    }

    /// Judges an access to `address` that has faulted.
    pub fn judge(&mut self, address: u64, is_write: bool) -> Access {
        let races = |((_, claimed), claim): &(&(QueueId, Claimed), &Claim)| {
            claimed.range.contains(&address)
                && claimed.bytes >> (address % LINE_BYTES as u64) & 1 == 1
                && (is_write || claimed.is_written)
                && !claim.follows_callback
        };
        if let Some(((_, claimed), claim)) =
            self.claims.iter().filter(races).max_by_key(|(_, claim)| claim.work.number)
        {
            return Access::Race(claim.work.clone(), claimed.is_written);
        }
        let page = pages_around(&(address..address + 1));
        let steps = self.steps_by_page.entry(page.start).or_default();
        if self.wanted.contains_key(&address) && *steps < STEPS_PER_PAGE && self.steps < MAX_STEPS {
            (*steps, self.steps) = (*steps + 1, self.steps + 1);
            return Access::Step;
        }
        self.wanted.remove(page);
        Access::Open
    }

    /// Notes that some pages have been opened. The next [changes](Self::changes) protect them again.
    pub fn note_opened(&mut self, pages: Range<u64>) {
        self.applied.remove(pages);
        self.has_changes = true;
    }

    /// The protected parts of `pages`.
    pub fn protected(&self, pages: &Range<u64>) -> Vec<Range<u64>> {
        self.applied.overlapping(pages).map(|(range, _)| range.clone()).collect()
    }

    /// What must be done to the program's pages now.
    pub fn changes(&mut self) -> Vec<(Range<u64>, Protection)> {
        if !std::mem::take(&mut self.has_changes) {
            return Vec::new();
        }
        let opened = self
            .applied
            .iter()
            .flat_map(|(range, _)| self.wanted.gaps(range))
            .map(|gap| (gap, Protection::Open));
        let is_new = |(range, protection): &(&Range<u64>, &Protection)| {
            self.applied
                .get_key_value(&range.start)
                .is_none_or(|(old, was)| old.end < range.end || was != *protection)
        };
        let closed = self
            .wanted
            .iter()
            .filter(is_new)
            .map(|(range, &protection)| (range.clone(), protection));
        let changes = opened.chain(closed).collect();
        self.applied.clone_from(&self.wanted);
        changes
    }
}

/// Protects `pages` for a claim, and returns whether they were not so already.
fn tighten(wanted: &mut RangeMap<u64, Protection>, pages: &Range<u64>, is_written: bool) -> bool {
    let protection = if is_written { Protection::Closed } else { Protection::ReadOnly };
    let is_enough =
        |(range, &known): (&Range<u64>, &Protection)| pages.end <= range.end && known <= protection;
    if pages.is_empty() || wanted.get_key_value(&pages.start).is_some_and(is_enough) {
        return false;
    }
    let parts = if is_written { vec![pages.clone()] } else { wanted.gaps(pages).collect() };
    parts.into_iter().for_each(|part| wanted.insert(part, protection));
    true
}
