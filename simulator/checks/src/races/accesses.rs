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
        let (cells, space, allocation) = match accessed.object.home {
            Home::Device { allocation, .. } => {
                (self.global.entry(allocation).or_default(), 1, allocation)
            }
            _ => (&mut group.local, 0, 0),
        };
        let (clocks, turn) = (&group.clocks[space], self.timeline.turn_of(group.number));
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
        let (access, raising) = (accessed.access, group.flags.raising(threads.warp));
        let step = if access.idle_elements == 0 { access.bytes() } else { access.element.bytes() }
            .min(WORD_BYTES);
        let is_usual =
            step == WORD_BYTES && access.idle_elements == 0 && kind != Kind::VolatileWrite;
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
            let is_signal = kind.writes() && !kind.is_plain() && !accessed.unchanged.contains(lane);
            let unlocks = is_signal
                && group.flags.signal(threads.lane(lane), (allocation, offset), is_swap(accessed));
            let kind = if kind == Kind::VolatileWrite && (unlocks || raising.contains(lane)) {
                Kind::AtomicWrite
            } else {
                kind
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
                view.access((cells, &mut self.spare_bytes), offset + skip, new, |old| {
                    let is_repeat = is_same && kind.is_store() && old.kind().is_store();
                    if is_repeat {
                        let first = view.is_own(old).then_some(old.thread());
                        self.repeats.add((allocation, offset), who, first);
                    }
                    let sites = [site, self.sites[old.site()]];
                    let lacks_flag = view.is_own(old) && old.time() < group.clocks[1 - space].floor;
                    let race = Race { sites, records: [new, old], is_repeat, lacks_flag };
                    race.report(report, &view, threads.lane(lane), (accessed, skip));
                });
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

fn is_swap(accessed: &Accessed<'_>) -> bool {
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
