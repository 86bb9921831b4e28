//! Finds loads through a read-only cache, of memory that the same launch writes.
//!
//! `ld.global.nc` promises that the launch does not write those bytes at all. A texture may be read first
//! and written afterwards, but a fetch does not see what the launch has written before it.

use std::ops::Range;

use coincide_core::backend::FindingKind;
use coincide_engine::machine::{Accessed, Direction, Event, Grid, Threads};
use coincide_engine::memory::{AllocationId, Home};
use coincide_ptx::program::{ReadPath, Site};

use crate::libraries::compacts_in_place;
use crate::report::{Fault, Report, verb};
use crate::use_log::{Use, UseLog};

/// The exact check.
#[derive(Default)]
pub struct CachedReads(UseLog<ReadPath>);

impl CachedReads {
    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        if let Event::Access(accessed) = *event
            && matches!(accessed.object.home, Home::Device { .. })
            && (accessed.direction != Direction::Read || accessed.access.path != ReadPath::Coherent)
        {
            self.access(report, *site, *threads, accessed);
        }
    }

    #[inline(never)]
    fn access(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        let own = Use { way: accessed.access.path, direction: accessed.direction, site };
        let clashes = |other: &Use<_>| {
            if own.writes() { other.way == ReadPath::ReadOnly } else { other.writes() }
        };
        let Some((lane, other)) = self.0.add((threads, accessed), (own, false), clashes) else {
            return;
        };
        if report.has_had("cached", site, other.site)
            || compacts_in_place(report, [site, other.site], own.writes())
            || !report.is_first("cached", site, other.site)
        {
            return;
        }
        let (element, at) = (report.describe_lane(accessed, lane), report.show(other.site));
        let cache = if own.way == ReadPath::Texture { "a texture" } else { "the read-only cache" };
        let problem = &match own.writes() {
            true => format!(
                "it {} {element}, which this launch read through {cache} at {at}",
                verb(own.direction).present
            ),
            false => {
                format!("it reads {element} through {cache}, and this launch wrote that at {at}")
            }
        };
        let help = match own.way {
            ReadPath::Texture => {
                "a texture may keep its old values until the launch ends; write to other memory"
            }
            _ => {
                "`__ldg` and `restrict` promise that nothing else in the launch writes this memory; \
                  use a plain load, or separate buffers"
            }
        };
        let other = report.mark(other.site, &format!("{} here", verb(other.direction).participle));
        let fault = Fault {
            kind: FindingKind::Aliasing,
            problem,
            action: verb(own.direction).participle,
            other,
            help,
        };
        report.add_at(
            site,
            threads.lane(lane),
            fault,
            (accessed.object, accessed.hits.addresses[lane]),
        );
    }
}

/// For a screen, ranges that cover all that has been read through such a cache.
pub struct CachedRanges {
    /// By each access of the program, the range in the allocation that it has used last.
    latest: Vec<Option<(AllocationId, Range<usize>)>>,
    earlier: Vec<(AllocationId, Range<usize>)>,
}

impl CachedRanges {
    pub fn new(grid: &Grid) -> Self {
        Self { latest: vec![None; grid.program().accesses], earlier: Vec::new() }
    }

    #[inline(always)]
    pub fn see(&mut self, event: &Event<'_>) {
        if let Event::Access(accessed) = *event
            && accessed.access.path != ReadPath::Coherent
            && let Home::Device { allocation, .. } = accessed.object.home
        {
            self.widen(allocation, accessed);
        }
    }

    #[inline(never)]
    fn widen(&mut self, allocation: AllocationId, Accessed { access, hits, .. }: &Accessed<'_>) {
        let join = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        let of_lane = |lane: usize| hits.offset(lane)..hits.offset(lane) + hits.size;
        let first = of_lane(hits.lanes.ends()[0]);
        let own = hits.hull().unwrap_or_else(|| {
            hits.lanes.iter().fold(first, |all, lane| join(&all, &of_lane(lane)))
        });
        match &mut self.latest[access.number] {
            Some((known, range)) if *known == allocation => *range = join(range, &own),
            latest => {
                let Some((allocation, range)) = latest.replace((allocation, own)) else { return };
                match self.earlier.iter_mut().find(|(known, _)| *known == allocation) {
                    Some((_, known)) => *known = join(known, &range),
                    None => self.earlier.push((allocation, range)),
                }
            }
        }
    }

    pub fn into_ranges(self) -> Vec<(AllocationId, Range<usize>)> {
        self.latest.into_iter().flatten().chain(self.earlier).collect()
    }
}
