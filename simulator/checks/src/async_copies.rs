//! Finds races with asynchronous copies that are in flight.
//!
//! No barrier orders such a copy, and neither does its own thread's program. So any use of its destination
//! by its group is a race, and so is any write to its source. The usual check sees each copy at its start
//! and at its end, which finds all other races.

use coincide_core::backend::FindingKind;
use coincide_engine::lines::WORD_BYTES;
use coincide_engine::machine::{Accessed, AsyncCopy, Direction, Event, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::Site;
use rustc_hash::FxHashMap;

use crate::report::{Fault, Report, verb};
use crate::slots::grown;

const HELP: &str =
    "wait for the copy first, and for another thread's copy put a barrier after that wait";

#[derive(Default)]
pub struct AsyncCopies {
    /// By group slot. It stays empty in a launch that copies nothing.
    groups: Vec<InFlight>,
}

#[derive(Default)]
struct InFlight {
    /// By the address of each word that is being written, the copy's site and its thread.
    destinations: FxHashMap<u64, (Site, Threads)>,
    copies: Vec<(Site, Threads, AsyncCopy)>,
}

fn words(copy: &AsyncCopy, lane: usize) -> impl Iterator<Item = u64> {
    (0..copy.bytes as u64).step_by(WORD_BYTES).map(move |skip| copy.to[lane] + skip)
}

impl AsyncCopies {
    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::CopyStarted(copy) => {
                grown(&mut self.groups, threads.group_slot).start(*site, *threads, copy)
            }
            Event::CopyEnded(copy) => {
                grown(&mut self.groups, threads.group_slot).end(*threads, copy)
            }
            Event::Started if let Some(group) = self.groups.get_mut(threads.group_slot) => {
                group.destinations.clear();
                group.copies.clear();
            }
            Event::Access(accessed) if let Some(group) = self.groups.get(threads.group_slot) => {
                group.check(report, *site, *threads, accessed);
            }
            _ => {}
        }
    }
}

impl InFlight {
    fn start(&mut self, site: Site, threads: Threads, copy: &AsyncCopy) {
        for lane in threads.lanes.iter() {
            self.destinations
                .extend(words(copy, lane).map(|word| (word, (site, threads.lane(lane)))));
        }
        self.copies.push((site, threads, copy.clone()));
    }

    fn end(&mut self, threads: Threads, copy: &AsyncCopy) {
        threads
            .lanes
            .iter()
            .flat_map(|lane| words(copy, lane))
            .for_each(|word| _ = self.destinations.remove(&word));
        self.copies.retain_mut(|(_, own, known)| {
            if own.warp == threads.warp && known.to == copy.to {
                own.lanes = own.lanes.without(threads.lanes);
            }
            !own.lanes.is_empty()
        });
    }

    /// A copy that writes any of so many `bytes` at `address`.
    fn writer(&self, address: u64, bytes: usize) -> Option<(Site, Threads)> {
        let first = address & !(WORD_BYTES as u64 - 1);
        (first..address + bytes as u64)
            .step_by(WORD_BYTES)
            .find_map(|word| self.destinations.get(&word).copied())
    }

    /// A copy that reads any of them.
    fn reader(&self, address: u64, bytes: usize) -> Option<(Site, Threads)> {
        self.copies.iter().find_map(|(site, threads, AsyncCopy { from, read, .. })| {
            let overlaps = |&lane: &usize| {
                from[lane].max(address)
                    < from[lane].saturating_add(read[lane].into()).min(address + bytes as u64)
            };
            Some((*site, threads.lane(threads.lanes.iter().find(overlaps)?)))
        })
    }

    #[inline(never)]
    fn check(
        &self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        let (rival_at, does): (fn(_, _, _) -> _, _) = match accessed.object.home {
            _ if self.copies.is_empty() => return,
            Home::Shared => (Self::writer, Direction::Write),
            Home::Device { .. } if accessed.direction != Direction::Read => {
                (Self::reader, Direction::Read)
            }
            _ => return,
        };
        let rival = |lane: usize| {
            Some((lane, rival_at(self, accessed.hits.addresses[lane], accessed.hits.size)?))
        };
        if let Some((lane, (start, copier))) = threads.lanes.iter().find_map(rival)
            && report.is_first("race", site, start)
        {
            let (own, theirs, who) = (verb(accessed.direction), verb(does), report.who(copier));
            let problem = &format!(
                "it {} {}, which an asynchronous copy {} that {who} started at {}, and nothing has waited for the copy",
                own.present,
                report.describe_lane(accessed, lane),
                theirs.present,
                report.show(start)
            );
            let other = report.mark(start, &format!("copy started by {who}"));
            let fault = Fault {
                kind: FindingKind::Race,
                problem,
                action: own.participle,
                other,
                help: HELP,
            };
            report.add_at(
                site,
                threads.lane(lane),
                fault,
                (accessed.object, accessed.hits.addresses[lane]),
            );
        }
    }
}
