//! Starts host threads for a list of jobs, and waits for them.

use std::sync::{Mutex, PoisonError};
use std::thread;

/// Calls `work` with each of `items`, on a thread for each if that `is_worth_it`.
pub fn map_apart<T: Send, U: Send>(
    items: Vec<T>,
    is_worth_it: bool,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    if !is_worth_it {
        return items.into_iter().map(work).collect();
    }
    let (count, items) = (items.len(), Mutex::new(items.into_iter().enumerate()));
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    let done = on_threads(count, |_| next().map(|(index, item)| (index, work(item))));
    let mut done = Vec::from_iter(done.into_iter().flatten());
    done.sort_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Calls `work` with each number below `count`, on as many threads, of which this is the first. What
/// the system has no thread for is done here afterwards.
pub(super) fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let work = &work;
        let spawn =
            |number| (number, thread::Builder::new().spawn_scoped(scope, move || work(number)));
        let others = Vec::from_iter((1..count).map(spawn));
        let mut results = vec![work(0)];
        for (number, other) in others {
            let ended = other.map_or_else(|_| Ok(work(number)), thread::ScopedJoinHandle::join);
            results.push(ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
