//! The first thread to take a lock needs no fence after taking it, because nobody has held it before. But
//! any other thread could have been first, and then that fence would matter. So we remember what each first
//! holder did before its fence, and later holders race with that.

use coincide_ptx::program::Scope;
use rustc_hash::FxHashMap;

use super::clocks::AtomicLocation;
use super::knowledge::Time;

/// Each slot of a hash table looks like a lock when it is claimed.
const MAX_LOCKS: usize = 1 << 16;

/// A group's number and a thread's index.
type Who = (u32, usize);

struct FirstHolder {
    who: Who,
    taken: Time,
    /// When it had first fenced for its group, and for the device.
    fenced: [Time; 2],
    released: Option<Time>,
}

/// By a lock's word, and for shared memory its group.
#[derive(Default)]
pub struct Locks(FxHashMap<(AtomicLocation, u32), FirstHolder>);

fn key(lock: AtomicLocation, (group, _): Who) -> (AtomicLocation, u32) {
    (lock, if lock.0 == 0 { group } else { 0 })
}

impl Locks {
    /// `now` is asked only if `who` is the first.
    pub fn take(&mut self, lock: AtomicLocation, who: Who, now: impl FnOnce() -> Time) {
        if self.0.len() < MAX_LOCKS {
            let first =
                || FirstHolder { who, taken: now(), fenced: [Time::MAX; 2], released: None };
            self.0.entry(key(lock, who)).or_insert_with(first);
        }
    }

    fn held_by(&mut self, lock: AtomicLocation, who: Who) -> Option<&mut FirstHolder> {
        self.0.get_mut(&key(lock, who)).filter(|first| first.who == who && first.released.is_none())
    }

    pub fn fence(&mut self, lock: AtomicLocation, who: Who, scope: Scope, now: Time) {
        for first in self.held_by(lock, who).into_iter() {
            first.fenced[..=scope as usize].iter_mut().for_each(|time| *time = now.min(*time));
        }
    }

    /// A second compare-and-swap shows that the word was a value to update, and no lock.
    pub fn release(
        &mut self,
        lock: AtomicLocation,
        who: Who,
        is_swap: bool,
        now: impl FnOnce() -> Time,
    ) {
        if let Some(first) = self.held_by(lock, who) {
            first.released = Some(if is_swap { first.taken } else { now() });
        }
    }

    /// Whether what `other` did at `time` under the `lock` that `who` now holds lacked a fence for `who`.
    pub fn was_unguarded(&self, lock: AtomicLocation, who: Who, other: Who, time: Time) -> bool {
        self.0.get(&key(lock, who)).is_some_and(|first| {
            let end = first.released.unwrap_or(0).min(first.fenced[usize::from(who.0 != other.0)]);
            first.who == other && other != who && (first.taken..end).contains(&time)
        })
    }
}
