//! Data races within a launch: two accesses to a byte, one of them a write, that nothing orders.
//!
//! Order is by happens-before, so a race is found whether or not it went wrong in this schedule.
//! Local and global memory have separate clocks, since an OpenCL barrier may order only one.
//!
//! `volatile` is atomic only where it is used as a flag: in a load that polls, and in a store after a fence
//! to a word that some thread tests. Otherwise it races as a plain access does, except that a load may meet
//! atomics.
//!
//! Few accesses are kept for each word. That loses nothing where barriers make the order, but with
//! fences or partial masks a race can hide among many accesses that are ordered.

mod accesses;
mod clocks;
mod describe;
mod excuses;
mod flags;
mod guesses;
mod knowledge;
mod locks;
mod plain;
mod records;
mod repeats;
mod timeline;
mod word;

use rustc_hash::FxHashMap;

use crate::report::Report;
use crate::slots::grown;
use clocks::{Clocks, Hearing, Published};
use coincide_engine::lanes::Lanes;
use coincide_engine::machine::{Accessed, BARRIERS, Direction, Event, Threads};
use coincide_engine::memory::Home;
use coincide_ptx::program::{Barrier, Fence, Fences, Op, Operation, Order, Scope, Site};
use excuses::Excuses;
use flags::Flags;
use knowledge::Time;
use locks::Locks;
use records::{Cells, SPARE_BYTES};
use repeats::Repeats;
use timeline::Timeline;

/// The index of each kind of memory among a group's clocks, and its fence flag.
const SPACES: [(usize, Fences); 2] = [(0, Fences::LOCAL), (1, Fences::GLOBAL)];

/// The launch has used up the times that the race check can tell apart.
#[derive(Debug, thiserror::Error)]
#[error("a launch may synchronise at most {} times", Time::MAX - 1)]
pub struct TooManySynchronisations;

pub struct Races {
    timeline: Timeline,
    groups: Vec<Group>,
    global: FxHashMap<u64, Cells>,
    /// Of global memory, across groups.
    published: Published,
    /// Until a thread has fenced, atomics order nothing.
    has_fences: bool,
    repeats: Repeats,
    excuses: Excuses,
    locks: Locks,
    /// The numbers by which records know their sites. The first stands for all beyond the limit.
    sites: Vec<Site>,
    site_numbers: FxHashMap<Site, usize>,
    spare_bytes: usize,
}

#[derive(Default)]
struct Group {
    number: u32,
    start: Time,
    clocks: [Clocks; 2],
    flags: Flags,
    /// A bit for each warp whose next shuffle tells its lanes that one of them has come to a tile's barrier.
    relaying: u32,
    /// They pass from one group to the next in a slot, behind the floor.
    local: Cells,
    /// For each barrier that all must come to, the memory that all arrivals order.
    fences: [Option<Fences>; BARRIERS],
}

impl Default for Races {
    fn default() -> Self {
        Self {
            timeline: Timeline::default(),
            groups: Vec::new(),
            global: FxHashMap::default(),
            published: Published::default(),
            has_fences: false,
            repeats: Repeats::default(),
            excuses: Excuses::default(),
            locks: Locks::default(),
            sites: vec![Site::default()],
            site_numbers: FxHashMap::default(),
            spare_bytes: SPARE_BYTES,
        }
    }
}

impl Races {
    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Access(accessed) if accessed.object.home.is_between_threads() => {
                self.access(report, *site, *threads, accessed);
            }
            Event::Started => {
                self.start(threads.group_slot, report.grid.shape.group_index(threads.group))
            }
            Event::Step(&Op::Fence(fence), _) => self.fence(*threads, fence),
            Event::Exchanged { partners, .. }
                if self.groups[threads.group_slot].relaying >> threads.warp & 1 == 1 =>
            {
                self.groups[threads.group_slot].relaying &= !(1 << threads.warp);
                self.synchronise(
                    &[Threads { lanes: partners, ..*threads }],
                    partners == Lanes::ALL,
                    Fences::ALL,
                );
            }
            Event::Arrived { id, barrier, fences } => self.arrive(*threads, id, barrier, fences),
            Event::Released { id, warps } => self.pass_barrier(threads.group_slot, id, warps),
            Event::Synchronised { is_whole } => {
                self.synchronise(&[*threads], is_whole, Fences::ALL)
            }
            Event::Gathered { members, fences, .. } if fences.0 != 0 => {
                let members: Vec<Threads> = members.iter().map(|member| member.threads).collect();
                let is_whole = matches!(members[..], [Threads { lanes: Lanes::ALL, .. }]);
                self.synchronise(&members, is_whole, fences);
            }
            Event::Exited => self.excuses.guesses.exit(*threads),
            Event::Freed(Some(allocation)) => _ = self.global.remove(&allocation),
            _ => {}
        }
    }

    /// Withdraws the findings that have turned out to be no races.
    pub fn settle(&mut self, report: &mut Report<'_>) {
        self.excuses.settle(report);
    }

    pub fn finish(&self) -> Result<(), TooManySynchronisations> {
        if self.timeline.has_run_out() { Err(TooManySynchronisations) } else { Ok(()) }
    }

    /// For when all groups that have started have ended, and others are to come.
    pub fn forget_local_memory(&mut self) {
        self.groups.clear();
    }

    fn start(&mut self, group_slot: usize, index: u64) {
        let (number, start) = (self.timeline.groups.len() as u32, self.timeline.tick());
        self.timeline.groups.push(index);
        let (group, clocks) =
            (grown(&mut self.groups, group_slot), SPACES.map(|_| Clocks::new(number, start)));
        *group = Group {
            number,
            start,
            clocks,
            local: std::mem::take(&mut group.local),
            ..Group::default()
        };
    }

    fn arrive(&mut self, threads: Threads, id: usize, barrier: &Barrier, fences: Fences) {
        let group = &mut self.groups[threads.group_slot];
        if barrier.threads.is_none() {
            group.fences[id].get_or_insert(fences).0 &= fences.0;
        } else {
            let now = self.timeline.tick();
            group.clocks.iter_mut().for_each(|clocks| clocks.arrive(id, threads, now));
        }
    }

    fn pass_barrier(&mut self, group_slot: usize, id: usize, warps: u32) {
        let (group, now) = (&mut self.groups[group_slot], self.timeline.tick());
        let fences = group.fences[id].take();
        self.repeats.clear(group.number);
        group.flags.pass_barrier();
        for (space, flag) in SPACES {
            match fences {
                Some(fences) if fences.contains(flag) => group.clocks[space].pass_barrier(now),
                Some(_) => {}
                None => group.clocks[space].pass_counted_barrier(id, warps),
            }
        }
    }

    fn synchronise(&mut self, members: &[Threads], is_whole_warp: bool, fences: Fences) {
        let (group, now) = (&mut self.groups[members[0].group_slot], self.timeline.tick());
        for (space, _) in SPACES.into_iter().filter(|(_, flag)| fences.contains(*flag)) {
            group.clocks[space].synchronise(members, is_whole_warp, now);
        }
    }

    /// Calls `action` for each of `threads` in each kind of memory, with what is published there.
    fn each(
        &mut self,
        threads: Threads,
        mut action: impl FnMut(&mut Clocks, usize, Option<&mut Published>),
    ) {
        let [local, global] = &mut self.groups[threads.group_slot].clocks;
        for thread in threads.indices() {
            // No other group can use what is known of local memory.
            action(local, thread, None);
            action(global, thread, Some(&mut self.published));
        }
    }

    #[inline(never)]
    fn fence(&mut self, threads: Threads, Fence { scope, memory, acquires, releases }: Fence) {
        let (group, now) = (&mut self.groups[threads.group_slot], self.timeline.tick());
        for thread in threads.indices() {
            for (space, _) in SPACES.into_iter().filter(|(_, flag)| memory.contains(*flag)) {
                if acquires && self.has_fences {
                    group.clocks[space].acquire(thread, scope);
                }
                if releases {
                    group.clocks[space].release(thread, scope, now);
                }
            }
            if let Some(lock) = group.flags.held_by(thread).filter(|_| acquires) {
                self.locks.fence(lock, (group.number, thread), scope, now);
            }
        }
        if releases {
            group.flags.fence(threads);
            self.has_fences = true;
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
        let (order, scope) = (accessed.access.order, accessed.access.scope);
        let releases = matches!(order, Order::Release | Order::AcquireRelease);
        let acquires = matches!(order, Order::Acquire | Order::AcquireRelease);
        self.has_fences |= releases;
        if order == Order::Weak || !self.has_fences {
            return self.check(report, site, threads, accessed);
        }
        let (allocation, scope) = match accessed.object.home {
            Home::Device { allocation, .. } => (allocation, scope),
            _ => (0, Scope::Group),
        };
        if is_arrival_at_tile(threads, accessed) {
            self.excuses.tile_barriers.insert(accessed.offset(threads.first_lane()));
            self.groups[threads.group_slot].relaying |= 1 << threads.warp;
        }
        let release_time = releases.then(|| self.timeline.tick());
        for lane in accessed.order.of(threads.lanes) {
            let (thread, target) =
                (threads.lane(lane), ((allocation, accessed.offset(lane)), scope));
            let has_changed = !accessed.unchanged.contains(lane);
            if acquires || accessed.direction == Direction::Read || accesses::is_observing(accessed)
            {
                let is_locking = has_changed && accesses::is_swap(accessed);
                let hearing = if acquires {
                    Hearing::Acquiring
                } else if is_locking {
                    Hearing::Locking
                } else {
                    Hearing::Relaxed
                };
                self.each(thread, |clocks, thread, device| {
                    clocks.hear(thread, target, hearing, device)
                });
            }
            self.check(report, site, thread, accessed);
            // Nobody can tell that an update has happened if it has changed nothing.
            let replaces = accessed.direction == Direction::Write;
            if replaces || has_changed {
                self.each(thread, |clocks, thread, device| match release_time {
                    Some(now) => clocks.publish_released(thread, target, (replaces, now), device),
                    None => clocks.publish(thread, target, replaces, device),
                });
            }
        }
    }
}

/// Whether the access is the one with which cooperative groups let a warp arrive at the barrier of a tile of
/// several warps. NVIDIA's code for those relies on shuffles to order the lanes' use of the tile's own memory.
fn is_arrival_at_tile(
    threads: Threads,
    Accessed { op, access, object, .. }: &Accessed<'_>,
) -> bool {
    matches!(op, Some(Op::Atomic(_, atomic)) if atomic.operation == Operation::Or && atomic.is_observed)
        && (access.order, access.scope, object.home)
            == (Order::AcquireRelease, Scope::Group, Home::Shared)
        && threads.lanes.len() == 1
}
