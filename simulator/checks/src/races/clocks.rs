//! The happens-before order of one group's threads, in one kind of memory.
//!
//! A barrier orders every earlier access in its group, and `syncwarp` every earlier access in its warp.
//! So one time, called the floor, is enough for each. A thread gets a vector clock of its own only
//! after a fence or a partial mask.
//!
//! A release or an acquire does what follows for its own location alone, with no fence.
//!
//! As in PTX, a fence followed by an atomic write publishes what the thread knew at the fence. Another
//! thread receives that with an atomic read, and may rely on it after a fence of its own. GPUs also let
//! a different thread take the next of these steps after a barrier. PTX does not promise that, but we
//! allow it.

use rustc_hash::FxHashMap;

use super::knowledge::{Joins, Knowledge, Time};
use crate::slots::grown;
use coincide_engine::lanes::LANES;
use coincide_engine::machine::{BARRIERS, Threads};
use coincide_ptx::program::Scope;

const MAX_THREADS: usize = 1024;

/// An allocation, or 0 for the group's own memory, and an offset.
pub type AtomicLocation = (u64, usize);

/// What atomic writes have published at each location.
pub type Published = FxHashMap<AtomicLocation, Knowledge>;

/// Within the group, and across the device.
type ByScope = [Knowledge; 2];

#[derive(Default, Clone)]
struct Own {
    known: Knowledge,
    heard: ByScope,
    /// What it has heard by taking a lock. No access may rely on that without a fence.
    taken: ByScope,
    /// The location of its latest release, which its own later stores there do not undo.
    released_at: Option<AtomicLocation>,
    /// What fences of each scope have ordered, apart from its latest ones.
    fenced: ByScope,
    latest: [Option<Fence>; 2],
}

/// What a thread may do with the news that an atomic read brings.
#[derive(Clone, Copy)]
pub enum Hearing {
    /// It may rely on it after a fence, and for volatile and atomic accesses at once.
    Relaxed,
    /// It may rely on it only after a fence, because the read has taken a lock.
    Locking,
    /// It may rely on it at once.
    Acquiring,
}

/// What a thread knew at a fence. Most are followed by no write, so this is made a clock only late.
#[derive(Clone)]
struct Fence {
    known: [Knowledge; 2],
    /// For each of its [`keys`].
    times: [Time; 3],
}

#[derive(Default)]
pub struct Clocks {
    /// The group's number in the launch.
    group: u32,
    /// All that the group did before this time is known to all its threads.
    pub floor: Time,
    warp_floors: [Time; MAX_THREADS / LANES],
    /// What all its threads know and have heard.
    common: Own,
    /// Empty until a thread differs from the others.
    threads: Vec<Own>,
    /// What has been brought to each barrier that counts its threads.
    arrived: [Knowledge; BARRIERS],
    published: Published,
    /// For each scope, what the latest publisher knew and what it left. The next one mostly knows the
    /// same, and then adds only its own times.
    latest_news: [[Knowledge; 3]; 2],
    joins: Joins,
}

/// The keys of a thread, its warp and its group.
fn keys(group: u32, thread: usize) -> [u64; 3] {
    [thread, MAX_THREADS + thread / LANES, 2 * MAX_THREADS - 1]
        .map(|within| u64::from(group) * 2 * MAX_THREADS as u64 + within as u64)
}

impl Clocks {
    pub fn new(group: u32, now: Time) -> Self {
        Self { group, floor: now, ..Self::default() }
    }

    fn own(&mut self, thread: usize) -> &mut Own {
        grown(&mut self.threads, thread)
    }

    /// Whether all lanes of a warp know the same of each other.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.threads.is_empty()
    }

    /// Whether floors and program order are all that there is.
    #[inline]
    pub fn is_plain(&self) -> bool {
        let Own { known, heard, .. } = &self.common;
        self.is_uniform() && known.is_empty() && heard.iter().all(Knowledge::is_empty)
    }

    /// All that a warp did before this time is known to all its lanes.
    #[inline]
    pub fn warp_floor(&self, warp: usize) -> Time {
        self.warp_floors[warp]
    }

    /// Whether a floor puts what `other`, of this group, did at `time` before what `thread` does now.
    #[inline]
    pub fn is_below_floors(&self, thread: usize, other: usize, time: Time) -> bool {
        time < self.floor
            || other / LANES == thread / LANES
                && (other == thread || time < self.warp_floors[thread / LANES % LANES])
    }

    /// Whether `thread` knows of what a thread of any group did at `time`. An access that bypasses
    /// the caches needs no fence after the news, so for it `hearing_is_enough`.
    pub fn knows(
        &self,
        thread: usize,
        (group, other): (u32, usize),
        time: Time,
        hearing_is_enough: bool,
    ) -> bool {
        let covers =
            |clock: &Knowledge| keys(group, other).iter().any(|&key| time < clock.time_of(key));
        let mut clocks = self.threads.get(thread).into_iter().chain([&self.common]);
        clocks.any(|own| covers(&own.known) || hearing_is_enough && own.heard.iter().any(covers))
    }

    /// The whole group passes a barrier.
    pub fn pass_barrier(&mut self, now: Time) {
        let mut common = std::mem::take(&mut self.common);
        (0..self.threads.len()).for_each(|thread| self.share(thread, &mut common));
        (self.common, self.floor) = (common, now);
        self.threads.clear();
    }

    /// Adds all that `thread` knows, has heard and has fenced to `shared`.
    fn share(&mut self, thread: usize, shared: &mut Own) {
        self.settle_fences(thread);
        let Some(own) = self.threads.get(thread) else { return };
        self.joins.join(&mut shared.known, &own.known);
        for within in 0..own.heard.len() {
            self.joins.join(&mut shared.heard[within], &own.heard[within]);
            self.joins.join(&mut shared.fenced[within], &own.fenced[within]);
            self.joins.join(&mut shared.taken[within], &own.taken[within]);
        }
    }

    fn settle_fences(&mut self, thread: usize) {
        let Some(Own { fenced, latest, .. }) = self.threads.get_mut(thread) else { return };
        for (fenced, latest) in fenced.iter_mut().zip(latest) {
            if let Some(Fence { known, times }) = latest.take() {
                known.iter().for_each(|known| self.joins.join(fenced, known));
                keys(self.group, thread)
                    .into_iter()
                    .zip(times)
                    .for_each(|(key, time)| fenced.learn(key, time));
            }
        }
    }

    /// What `threads` know, and have done, by `now`.
    fn gather(&self, into: &mut Knowledge, threads: Threads, now: Time) {
        threads
            .indices()
            .filter_map(|thread| self.threads.get(thread))
            .for_each(|own| into.join(&own.known));
        let warp = keys(self.group, threads.first())[1];
        if threads.lanes.0 == u32::MAX {
            return into.learn(warp, now);
        }
        into.learn(warp, self.warp_floors[threads.warp]);
        threads.indices().for_each(|thread| into.learn(keys(self.group, thread)[0], now));
    }

    /// `members` meet. With `is_whole_warp`, they are all that is left of one.
    pub fn synchronise(&mut self, members: &[Threads], is_whole_warp: bool, now: Time) {
        if is_whole_warp {
            self.warp_floors[members[0].warp] = now;
            if self.is_uniform() {
                return;
            }
        }
        let all = || members.iter().copied().flat_map(Threads::indices);
        let mut shared = Own::default();
        members.iter().for_each(|&threads| self.gather(&mut shared.known, threads, now));
        all().for_each(|thread| self.share(thread, &mut shared));
        all().for_each(|thread| *self.own(thread) = shared.clone());
    }

    pub fn arrive(&mut self, id: usize, threads: Threads, now: Time) {
        let mut brought = std::mem::take(&mut self.arrived[id]);
        self.gather(&mut brought, threads, now);
        self.arrived[id] = brought;
    }

    /// The warps with these bits go on from a barrier that counts its threads.
    pub fn pass_counted_barrier(&mut self, id: usize, warps: u32) {
        let brought = std::mem::take(&mut self.arrived[id]);
        for thread in (0..MAX_THREADS).filter(|thread| warps >> (thread / LANES) & 1 == 1) {
            self.own(thread).known.join(&brought);
        }
    }

    pub fn acquire(&mut self, thread: usize, scope: Scope) {
        let Own { known, heard, taken, .. } = grown(&mut self.threads, thread);
        let news = [(heard, &self.common.heard), (taken, &self.common.taken)];
        for (own, common) in news
            .into_iter()
            .flat_map(|(own, common)| own.iter_mut().zip(common).take(scope as usize + 1))
        {
            self.joins.join(known, common);
            self.joins.join(known, &std::mem::take(own));
        }
    }

    pub fn release(&mut self, thread: usize, scope: Scope, now: Time) {
        let known = [self.common.known.clone(), self.own(thread).known.clone()];
        let times = [now, self.warp_floors[thread / LANES], self.floor];
        self.own(thread).latest[..=scope as usize].fill(Some(Fence { known, times }));
    }

    /// An atomic read. `device` is what has been published across groups, if that matters here.
    pub fn hear(
        &mut self,
        thread: usize,
        (location, scope): (AtomicLocation, Scope),
        hearing: Hearing,
        device: Option<&mut Published>,
    ) {
        let all = [&self.published].into_iter().chain(device.as_deref()).take(scope as usize + 1);
        for (within, published) in all.enumerate() {
            if let Some(news) = published.get(&location) {
                let own = grown(&mut self.threads, thread);
                let clock = match hearing {
                    Hearing::Relaxed => &mut own.heard[within],
                    Hearing::Locking => &mut own.taken[within],
                    Hearing::Acquiring => &mut own.known,
                };
                self.joins.join(clock, news);
            }
        }
    }

    /// An atomic write that releases at the time `now`. Unlike a fence, it does nothing for later writes elsewhere.
    pub fn publish_released(
        &mut self,
        thread: usize,
        (location, scope): (AtomicLocation, Scope),
        (replaces, now): (bool, Time),
        device: Option<&mut Published>,
    ) {
        let fences = self.own(thread).latest.clone();
        self.release(thread, scope, now);
        self.publish(thread, (location, scope), replaces, device);
        let own = self.own(thread);
        (own.latest, own.released_at) = (fences, Some(location));
    }

    /// An atomic write. One that `replaces` the value ends what was published there before.
    pub fn publish(
        &mut self,
        thread: usize,
        (location, scope): (AtomicLocation, Scope),
        replaces: bool,
        device: Option<&mut Published>,
    ) {
        for (within, published) in [&mut self.published].into_iter().chain(device).enumerate() {
            if replaces
                && self.threads.get(thread).is_none_or(|own| own.released_at != Some(location))
            {
                published.remove(&location);
            }
            // A thread's latest fence orders all that earlier ones did.
            let latest = self.threads.get(thread).and_then(|own| own.latest[within].as_ref());
            if let Some(Fence { known, times }) = latest.filter(|_| within <= scope as usize) {
                let news = published.entry(location).or_default();
                let now = [&known[0], &known[1], &*news];
                if !self.latest_news[within].iter().zip(now).all(|(then, now)| then.is(now)) {
                    known.iter().for_each(|known| self.joins.join(news, known));
                }
                let own_times = keys(self.group, thread).into_iter().zip(*times);
                own_times.for_each(|(key, time)| news.learn(key, time));
                self.latest_news[within] = [known[0].clone(), known[1].clone(), news.clone()];
                continue;
            }
            let all = self
                .threads
                .get(thread)
                .into_iter()
                .chain([&self.common])
                .map(|own| &own.fenced[within]);
            for fenced in all.filter(|fenced| within <= scope as usize && !fenced.is_empty()) {
                self.joins.join(published.entry(location).or_default(), fenced);
            }
        }
    }
}
