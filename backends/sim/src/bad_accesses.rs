//! The observer that reports accesses outside their objects, or at addresses that their size does
//! not allow.

use coincide_core::backend::{Finding, FindingKind};
use rustc_hash::FxHashSet;

use crate::machine::{Direction, Event, Grid, Miss, Observer, Threads};
use crate::program::Site;

pub struct BadAccesses<'p> {
    grid: &'p Grid<'p>,
    reported: FxHashSet<(Site, bool)>,
    pub findings: Vec<Finding>,
}

impl<'p> BadAccesses<'p> {
    pub fn new(grid: &'p Grid<'p>) -> Self {
        Self { grid, reported: FxHashSet::default(), findings: Vec::new() }
    }

    #[cold]
    fn report(&mut self, site: Site, thread: Threads, action: String, miss: Miss<'_>) {
        let (kind, problem) = match miss {
            Miss::Nothing { address } if address < 1 << 32 => (
                FindingKind::OutOfBounds,
                format!("at {address:#x}, from a null pointer or a number"),
            ),
            Miss::Nothing { address } => (
                FindingKind::OutOfBounds,
                format!("at {address:#x}, where there is no such memory"),
            ),
            Miss::Outside { name, offset, len } => {
                (FindingKind::OutOfBounds, format!("at byte {offset} of {name}, which has {len}"))
            }
            Miss::ReadOnly { name } => {
                (FindingKind::OutOfBounds, format!("of {name}, which is constant"))
            }
            Miss::Misaligned { name, offset } => (
                FindingKind::Misaligned,
                format!("at byte {offset} of {name}, which is not aligned to that"),
            ),
        };
        self.findings.push(self.grid.finding(
            kind,
            site,
            thread,
            &format!("it {action} {problem}"),
        ));
    }
}

impl Observer for BadAccesses<'_> {
    #[inline]
    fn see(&mut self, site: Site, threads: Threads, event: Event<'_>) {
        if let Event::Missed { access, direction, miss } = event
            && self.reported.insert((site, matches!(miss, Miss::Misaligned { .. })))
        {
            let verb = match direction {
                Direction::Read => "reads",
                Direction::Write => "writes",
                Direction::Update => "updates",
            };
            self.report(site, threads, format!("{verb} {} bytes", access.bytes()), miss);
        }
    }
}
