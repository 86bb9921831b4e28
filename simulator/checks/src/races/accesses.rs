//! Splits a warp's access into one access for each lane and word, and checks each for races.

use super::Races;
use super::describe::Race;
use super::plain::{PlainAccess, WHOLE_WORD};
use super::records::{Kind, MAX_SITES, Record};
use super::word::OrderingContext;
use crate::report::Report;
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::lines::{LINE_BYTES, WORD_BYTES};
use coincide_engine::machine::{Accessed, Direction, Pattern, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::{Op, Operation, Order, Scope, Site};

impl Races {
    /// Holds each lane's access against the records, and adds it to them.
    pub(super) fn check(
        &mut self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        let (site_number, kind) = (self.site_number(site), kind_of(accessed));
        let group = &mut self.groups[threads.group_slot];
        if kind == Kind::VolatileRead {
            group.flags.lower(threads);
        }
        group.flags.leave_entry(threads);
        let (is_swap, warps) = (is_swap(accessed), report.grid.shape.warps());
        let (cells, space, allocation) = match accessed.object.home {
            Home::Device { allocation, .. } => {
                (self.global.entry(allocation).or_default(), 1, allocation)
            }
            _ => (&mut group.local, 0, 0),
        };
        let word = |offset: usize| (allocation, offset - offset % WORD_BYTES);
        if is_testing(accessed) {
            self.excuses.note_test(
                site_number,
                threads.lanes.iter().map(|lane| word(accessed.offset(lane))),
            );
        }
        if is_swap {
            self.excuses.guesses.swap(threads, accessed);
        } else if kind == Kind::Read && report.grid.program().kernel.has_swaps {
            self.excuses.guesses.load(site_number, threads, accessed);
        }
        if kind == Kind::VolatileWrite
            && !(group.flags.raising(threads.warp) & threads.lanes).is_empty()
        {
            self.excuses.after_fence.insert(site_number);
        }
        let (clocks, turn) = (&group.clocks[space], self.timeline.turn_of(group.number));
        let mut unlocking = Lanes(0);
        let may_be_lock = kind.writes() && !kind.is_plain() && (is_swap || group.flags.has_locks());
        let signalling =
            if may_be_lock { threads.lanes.without(accessed.unchanged) } else { Lanes(0) };
        for lane in signalling.iter() {
            let (lock, who) =
                ((allocation, accessed.offset(lane)), (group.number, threads.index(lane)));
            if group.flags.signal(threads.lane(lane), lock, is_swap) {
                unlocking |= Lanes::one(lane);
                self.locks.release(lock, who, is_swap, || self.timeline.tick());
            } else if is_swap {
                self.locks.take(lock, who, || self.timeline.tick());
                if matches!(accessed.access.order, Order::Acquire | Order::AcquireRelease) {
                    self.locks.fence(lock, who, accessed.access.scope, self.timeline.now);
                }
            }
        }
        let view = OrderingContext {
            clocks,
            timeline: &self.timeline,
            group: group.number,
            start: group.start,
            turn,
            horizon: if space == 0 { clocks.floor } else { 0 },
            is_observing: is_observing(accessed),
        };
        let mut lanes = threads.lanes;
        if accessed.hits.pattern == Pattern::Uniform
            && accessed.direction == Direction::Read
            && clocks.is_uniform()
        {
            lanes = Lanes(1 << lanes.0.trailing_zeros() | 1 << lanes.0.ilog2());
        }
        let access = accessed.access;
        let step = if access.idle_elements == 0 { access.bytes() } else { access.element.bytes() }
            .min(WORD_BYTES);
        let is_usual = step == WORD_BYTES
            && access.idle_elements == 0
            && kind != Kind::VolatileWrite
            && !is_swap;
        let plain = PlainAccess::new(&view, threads.warp, kind).filter(|_| is_usual);
        if let Some(plain) =
            plain.as_ref().filter(|_| self.repeats.is_empty() && access.bytes() == WORD_BYTES)
        {
            let first =
                Record::new(self.timeline.now, site_number, threads.index(0), kind, WHOLE_WORD);
            let (mut accesses, mut count) = ([(0, first); LANES], 0);
            accessed.order.for_each(lanes, |lane| {
                accesses[count % LANES] = (accessed.offset(lane), first.of_lane(lane));
                count += 1;
            });
            let is_scattered =
                accesses[0].0.abs_diff(accesses[count.saturating_sub(1)].0) > 4 * LINE_BYTES;
            let done = plain.try_all(cells, &accesses[..count], is_scattered);
            if done == count {
                return;
            }
            // The general way takes over at the first lane that needs it, so the order is kept.
            lanes = accessed
                .order
                .of(lanes)
                .take(done)
                .fold(lanes, |rest, lane| rest.without(Lanes::one(lane)));
        }
        for lane in accessed.order.of(lanes) {
            let (thread, offset) = (threads.index(lane), accessed.offset(lane));
            let kind = match kind {
                Kind::VolatileWrite if unlocking.contains(lane) => Kind::AtomicWrite,
                // A compare-and-swap that fails is only a load.
                Kind::AtomicWrite if is_swap && accessed.unchanged.contains(lane) => {
                    Kind::AtomicRead
                }
                Kind::GroupAtomicWrite if is_swap && accessed.unchanged.contains(lane) => {
                    Kind::GroupAtomicRead
                }
                kind => kind,
            };
            let (who, is_same) = ((group.number, thread), accessed.unchanged.contains(lane));
            if self.repeats.excuses((allocation, offset), who, kind, is_same) {
                continue;
            }
            for skip in (0..access.bytes()).step_by(step) {
                let kind = match access.idle_elements {
                    idle if idle == 0 || idle >> (skip / access.element.bytes()) & 1 == 0 => kind,
                    // What is written back as it was read can only undo another's write.
                    _ if kind.writes() => Kind::Read,
                    _ => continue,
                };
                let bytes = ((1 << step) - 1) << ((offset + skip) % WORD_BYTES);
                let new = Record::new(self.timeline.now, site_number, thread, kind, bytes);
                if plain
                    .as_ref()
                    .is_some_and(|plain| plain.try_record(cells.word(offset + skip), new))
                {
                    continue;
                }
                let lock =
                    group.flags.held_by(thread).filter(|_| kind.is_plain() || kind.is_volatile());
                let lacks_fence = |old: Record| {
                    let other = (self.timeline.group_at(old.time()), old.thread());
                    lock.is_some_and(|lock| self.locks.was_unguarded(lock, who, other, old.time()))
                };
                let lacks_fence = lock.map(|_| &lacks_fence as &dyn Fn(Record) -> bool);
                view.access(
                    (cells, &mut self.spare_bytes),
                    offset + skip,
                    (new, lacks_fence),
                    |old, is_predicted| {
                        let is_repeat =
                            is_same && kind.is_store() && old.kind().is_store() && !is_predicted;
                        if is_repeat {
                            let first = view.is_own(old).then_some(old.thread());
                            self.repeats.add((allocation, offset), who, first);
                        }
                        let is_one_warp = view.is_own(old) && old.thread() / LANES == threads.warp;
                        let excuse = self
                            .excuses
                            .for_conflict([new, old], word(offset + skip), is_one_warp)
                            .filter(|_| !is_predicted);
                        if excuse.is_some_and(|excuse| self.excuses.is_final(excuse, warps)) {
                            return;
                        }
                        let (sites, index) =
                            ([site, self.sites[old.site()]], report.findings.len());
                        let lacks_flag =
                            view.is_own(old) && old.time() < group.clocks[1 - space].floor;
                        let race = Race {
                            sites,
                            records: [new, old],
                            is_repeat,
                            lacks_flag,
                            is_predicted,
                        };
                        race.report(report, &view, threads.lane(lane), (accessed, skip));
                        if let Some(excuse) = excuse.filter(|_| report.findings.len() > index) {
                            self.excuses.defer(index, excuse);
                        }
                    },
                );
            }
        }
    }

    fn site_number(&mut self, site: Site) -> usize {
        *self.site_numbers.entry(site).or_insert_with(|| {
            self.sites.push(site);
            if self.sites.len() <= MAX_SITES { self.sites.len() - 1 } else { 0 }
        })
    }
}

/// Whether the access is an atomic whose result is used. Arriving at an `mbarrier` does not count,
/// since only the wait orders a thread after the others.
pub fn is_observing(accessed: &Accessed<'_>) -> bool {
    matches!(accessed.op, Some(Op::Atomic(_, atomic)) if atomic.is_observed && atomic.operation != Operation::Arrive)
}

/// Whether the access is one with which a thread could look at a flag.
fn is_testing(accessed: &Accessed<'_>) -> bool {
    match accessed.access.order {
        Order::Weak => false,
        Order::Volatile => accessed.access.is_tested,
        _ => accessed.direction == Direction::Read || is_observing(accessed),
    }
}

pub fn is_swap(accessed: &Accessed<'_>) -> bool {
    matches!(accessed.op, Some(Op::Atomic(_, atomic)) if atomic.operation == Operation::CompareAndSwap)
}

fn kind_of(accessed: &Accessed<'_>) -> Kind {
    let [read, write] = match (accessed.access.order, accessed.access.scope) {
        (Order::Weak, _) => [Kind::Read, Kind::Write],
        (Order::Volatile, _) => [Kind::VolatileRead, Kind::VolatileWrite],
        (_, Scope::Group) => [Kind::GroupAtomicRead, Kind::GroupAtomicWrite],
        (_, Scope::Device) => [Kind::AtomicRead, Kind::AtomicWrite],
    };
    if accessed.direction == Direction::Read { read } else { write }
}
