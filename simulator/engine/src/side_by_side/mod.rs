//! Runs the groups of a launch on several host threads, with the result that one thread would give.
//!
//! Each thread takes groups in the schedule's order, and runs them one by one on its own draft. If no
//! thread has used a byte that another has changed, then each group has seen exactly what it would
//! have seen in turn. Integer atomics whose results are not used may share bytes, because their order
//! does not matter. If threads do depend on each other, one thread runs all groups instead.

mod threads;
mod worker;

pub use threads::map_apart;

use std::ops::Range;

use coincide_core::backend::Schedule;
use rustc_hash::FxHashMap;

use self::threads::on_threads;
use self::worker::{Board, Worker};
use crate::draft::{Attempt, Draft, Drafting};
use crate::lines::LINE_BYTES;
use crate::machine::{Grid, Observer, OneByOne};
use crate::memory::{AllocationId, Memory};

/// A thread is started only for this many instructions, about ten times what starting it costs.
const INSTRUCTIONS_PER_THREAD: u64 = 50_000;
/// Comparing fewer lines than this is not worth starting threads for.
const LINES_PER_THREAD: usize = 2_000;
/// After so many attempts that have read stale data, all reads are recorded.
const MAX_RETRIES: usize = 3;

/// How a launch may be run.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// How many host threads share its groups.
    pub threads: usize,
    /// Whether checks will rely on the drafts to know exactly which bytes have changed.
    pub is_checked: bool,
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
        let attempt =
            Attempt::new(memory, (!records_all).then_some(&recorded), !options.is_checked);
        let mut parts = attempt_once(grid, &attempt, options, &observer);
        let drafts = Vec::from_iter(parts.iter().map(|part| &part.draft));
        let stale = stale_reads(&drafts);
        if !stale.is_empty() {
            recorded.extend(stale);
            retries += 1;
        } else if !attempt.is_abandoned()
            && let Some(contended) = contended_lines(&drafts)
        {
            parts.iter_mut().zip(contended).for_each(|(part, lines)| part.contended = lines);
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
    options: Options,
    observer: &(impl Fn() -> O + Sync),
) -> Vec<Part<O>> {
    let board = Board::new(grid, options);
    let mut workers = on_threads(options.threads, |thread| {
        let groups = OneByOne::new(grid, Drafting::new(attempt, thread), observer());
        let mut worker = Worker::new(groups);
        worker.work(&board, 1);
        worker
    });
    // A group that has missed another's write may loop for ever, so long groups cannot wait for the end.
    let mut patience = 1_u64;
    while board.end_pause() && !attempt.is_abandoned() {
        let drafts = Vec::from_iter(workers.iter().map(|worker| &worker.groups.storage().draft));
        if !stale_reads(&drafts).is_empty() || contended_lines(&drafts).is_none() {
            attempt.abandon();
            break;
        }
        patience = patience.saturating_mul(2);
        map_apart(workers.iter_mut().collect(), true, |worker| worker.work(&board, patience));
    }
    let mut instructions = 0;
    let parts = Vec::from_iter(workers.into_iter().map(|worker| {
        let (drafting, observer, clock) = worker.groups.finish();
        instructions += clock;
        Part { draft: drafting.draft, observer, contended: Vec::new() }
    }));
    if !attempt.is_abandoned() {
        grid.executable.note_effort(instructions, grid.warp_count());
    }
    parts
}

/// The ranges that one of `drafts` has read without a record, and one has written.
fn stale_reads(drafts: &[&Draft]) -> Vec<(AllocationId, Range<usize>)> {
    drafts.iter().flat_map(|draft| draft.stale_reads(drafts.iter().copied())).collect()
}

/// The contended lines of each of `drafts`, or `None` if they depend on each other.
fn contended_lines(drafts: &[&Draft]) -> Option<Vec<Vec<usize>>> {
    if drafts.len() == 1 {
        return Some(vec![Vec::new()]);
    }
    let contended =
        |own: usize| drafts[own].contended_lines(&[&drafts[..own], &drafts[own + 1..]].concat());
    let are_large = drafts.iter().copied().any(is_large);
    map_apart((0..drafts.len()).collect(), are_large, contended).into_iter().collect()
}

/// Whether `parts` have so many lines that work on them is worth threads.
pub fn are_large<O>(parts: &[Part<O>]) -> bool {
    parts.len() > 1 && parts.iter().any(|part| is_large(&part.draft))
}

fn is_large(draft: &Draft) -> bool {
    draft.lines().len() > LINES_PER_THREAD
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
    let drafts = || parts.iter().map(|part| &part.draft);
    if are_large(parts) {
        for allocation in parts[0].draft.allocations().filter(|&id| memory.is_untouched(id)) {
            let lines: usize = drafts().map(|draft| draft.changed_lines(allocation)).sum();
            memory.expect_writes(allocation, lines * LINE_BYTES);
        }
    }
    drafts().for_each(|draft| draft.commit(memory));
    for ((allocation, offset), bytes) in merged {
        memory.stored_mut(allocation).0[offset..][..bytes.len()].copy_from_slice(&bytes);
    }
}
