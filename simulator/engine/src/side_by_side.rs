//! Runs the groups of a launch on several host threads, with the result that one thread would give.
//!
//! Each thread takes groups in the schedule's order, and runs them one by one on its own draft. If no
//! thread has used a byte that another has changed, then each group has seen exactly what it would
//! have seen in turn. Integer atomics whose results are not used may share bytes, because their order
//! does not matter. If threads do depend on each other, one thread runs all groups instead.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use coincide_core::backend::Schedule;
use rustc_hash::FxHashMap;

use crate::draft::{Attempt, Draft, Drafting};
use crate::lines::LINE_BYTES;
use crate::machine::{Grid, Observer, OneByOne};
use crate::memory::{AllocationId, Memory};

/// Starting a thread costs about as much as a tenth of this many instructions.
const INSTRUCTIONS_PER_THREAD: u64 = 50_000;
/// Comparing fewer lines than this is not worth starting threads for.
const LINES_PER_THREAD: usize = 2_000;
/// A thread takes this part of its share of the remaining groups at a time.
const PORTIONS: u64 = 8;
/// After so many attempts that have read stale data, all reads are recorded.
const MAX_RETRIES: usize = 3;

/// How a launch may be run.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// How many host threads share its groups.
    pub threads: usize,
    /// Whether one thread should draft the launch if several cannot.
    pub tries_one_thread: bool,
    /// Whether the drafts must know every byte that was read, even in objects that nothing writes.
    pub records_all_reads: bool,
    /// Whether no other work can run, so that nothing outside the launch can end a wait.
    pub is_alone: bool,
}

/// What one host thread has made of its groups.
pub struct Part<O> {
    /// What they have done to global memory.
    pub draft: Draft,
    /// The observer of their events.
    pub observer: O,
    /// The numbers of the draft's lines that another thread has changed too, in order.
    pub contended: Vec<usize>,
}

/// Of at `most` so many threads, how many are worth starting for `grid`. A random schedule interleaves
/// its groups, and gets none.
pub fn threads_for(grid: &Grid, most: usize) -> usize {
    let expected = grid.executable.expected_effort(grid.warp_count());
    let worth = expected.map_or(u64::MAX, |effort| effort / INSTRUCTIONS_PER_THREAD);
    match grid.schedule {
        Schedule::Forward | Schedule::Reverse => {
            worth.min(grid.group_count()).clamp(1, most as u64) as usize
        }
        _ => 0,
    }
}

/// Drafts a whole launch, with an `observer` for each thread. Returns `None` if the launch must run in
/// turn: because it fails, waits, prints, allocates or reads the clock, or an observer gives up.
pub fn run<O: Observer + Send>(
    grid: &Grid,
    memory: &Memory,
    mut options: Options,
    observer: impl Fn() -> O + Sync,
) -> Option<Vec<Part<O>>> {
    let (mut recorded, mut retries) = (Vec::<(AllocationId, Range<usize>)>::new(), 0);
    loop {
        let records_all = options.records_all_reads || retries >= MAX_RETRIES;
        let attempt = Attempt::new(memory, (!records_all).then_some(&recorded));
        let mut parts = attempt_once(grid, &attempt, options, &observer);
        let drafts = parts.iter().map(|part| &part.draft);
        let stale =
            Vec::from_iter(drafts.clone().flat_map(|draft| draft.stale_reads(drafts.clone())));
        if !stale.is_empty() {
            recorded.extend(stale);
            retries += 1;
        } else if !attempt.is_abandoned() && are_independent(&mut parts) {
            return Some(parts);
        } else if options.threads > 1 && options.tries_one_thread {
            options.threads = 1;
        } else {
            return None;
        }
    }
}

fn attempt_once<O: Observer + Send>(
    grid: &Grid,
    attempt: &Attempt<'_>,
    Options { threads, is_alone, .. }: Options,
    observer: &(impl Fn() -> O + Sync),
) -> Vec<Part<O>> {
    let (count, taken, instructions) = (grid.group_count(), AtomicU64::new(0), AtomicU64::new(0));
    let portion =
        |start: u64| start..start + ((count - start) / (PORTIONS * threads as u64)).max(1);
    let take = || {
        taken.fetch_update(Relaxed, Relaxed, |start| (start < count).then(|| portion(start).end))
    };
    let parts = on_threads(threads, |thread| {
        let mut groups =
            OneByOne::new(grid, Drafting { draft: Draft::default(), attempt, thread }, observer());
        let mut places = std::iter::from_fn(|| take().ok()).flat_map(portion);
        let index =
            |place| if grid.schedule == Schedule::Reverse { count - 1 - place } else { place };
        if !places.all(|place| groups.run(index(place), is_alone && count == 1)) {
            attempt.abandon();
        }
        let (drafting, observer, clock) = groups.finish();
        instructions.fetch_add(clock, Relaxed);
        Part { draft: drafting.draft, observer, contended: Vec::new() }
    });
    if !attempt.is_abandoned() {
        grid.executable.note_effort(instructions.into_inner(), grid.warp_count());
    }
    parts
}

/// Also finds each part's contended lines.
fn are_independent<O>(parts: &mut [Part<O>]) -> bool {
    if parts.len() == 1 {
        return true;
    }
    let drafts = Vec::from_iter(parts.iter().map(|part| &part.draft));
    let contended =
        |own: usize| drafts[own].contended_lines(&[&drafts[..own], &drafts[own + 1..]].concat());
    let all: Option<Vec<_>> =
        match drafts.iter().any(|draft| draft.lines().len() > LINES_PER_THREAD) {
            true => on_threads(drafts.len(), contended).into_iter().collect(),
            false => (0..drafts.len()).map(contended).collect(),
        };
    all.map(|all| parts.iter_mut().zip(all).for_each(|(part, lines)| part.contended = lines))
        .is_some()
}

/// Calls `work` with each number below `count`, on as many threads, of which this is the first. What
/// the system has no thread for is done here afterwards.
pub fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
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

/// Writes the drafts of a launch to `memory`.
pub fn commit<O>(parts: &[Part<O>], memory: &mut Memory) {
    let mut merged = FxHashMap::<(AllocationId, usize), Vec<u8>>::default();
    for Part { draft, contended, .. } in parts {
        for line in contended.iter().map(|&number| draft.line(number)) {
            let bytes = merged.entry((line.allocation, line.offset)).or_insert_with(|| {
                memory.stored(line.allocation).0[line.offset..]
                    .iter()
                    .take(LINE_BYTES)
                    .copied()
                    .collect()
            });
            draft.merge_line(&line, memory, bytes);
        }
    }
    parts.iter().for_each(|part| part.draft.commit(memory));
    for ((allocation, offset), bytes) in merged {
        memory.stored_mut(allocation).0[offset..][..bytes.len()].copy_from_slice(&bytes);
    }
}
