//! What has been recorded of one backend. Times are those of [`super::clock`].

use coincide_core::backend::{CheckedLaunch, Metric, MetricGroup, MetricKind, MetricValue};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::results::Verdict;

/// A trace keeps only the oldest spans and samples, up to these limits. The totals include all of
/// them.
pub const MAX_SPANS: usize = 500_000;
pub const MAX_SAMPLES: usize = 100_000;
const MAX_WARNINGS: usize = 8;

/// A process's id, and a number that no other queue of it has had.
pub type QueueId = (u32, u32);

/// The spans, samples and totals that have been recorded for one backend.
#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    pub(crate) group: Option<MetricGroup>,
    pub(crate) kernels: IndexMap<String, Tally>,
    pub(crate) cases: Vec<CaseSpan>,
    pub(crate) spans: Vec<Span>,
    pub(crate) samples: Vec<Reading>,
    pub(crate) dropped_spans: u64,
    /// Lost before any kernel could get them, by the source or on the way from it.
    pub(crate) lost_samples: u64,
    /// Counted in the tallies, and left out of `samples`.
    pub(crate) untraced_samples: u64,
    pub(crate) warnings: IndexSet<String>,
}

impl Log {
    pub(crate) fn is_empty(&self) -> bool {
        self.kernels.is_empty()
            && self.spans.is_empty()
            && self.samples.is_empty()
            && self.warnings.is_empty()
            && self.lost_samples == 0
    }

    pub(crate) fn tally(&mut self, kernel: &str) -> &mut Tally {
        let known = self.kernels.get_index_of(kernel);
        let index =
            known.unwrap_or_else(|| self.kernels.insert_full(kernel.into(), Tally::default()).0);
        &mut self.kernels[index]
    }

    pub(crate) fn drop_samples(&mut self, count: u64) {
        self.lost_samples = self.lost_samples.saturating_add(count);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.insert(warning);
        }
    }

    pub(crate) fn absorb(&mut self, later: Self) {
        self.group = self.group.take().or(later.group);
        later.kernels.iter().for_each(|(kernel, tally)| self.tally(kernel).absorb(tally));
        self.cases.extend(later.cases);
        self.dropped_spans += later.dropped_spans + fill(&mut self.spans, later.spans, MAX_SPANS);
        self.untraced_samples +=
            later.untraced_samples + fill(&mut self.samples, later.samples, MAX_SAMPLES);
        self.drop_samples(later.lost_samples);
        later.warnings.into_iter().for_each(|warning| self.warn(warning));
    }
}

/// Returns how many found no room.
fn fill<T>(buffer: &mut Vec<T>, items: Vec<T>, capacity: usize) -> u64 {
    let room = capacity.saturating_sub(buffer.len());
    let dropped = items.len().saturating_sub(room);
    buffer.extend(items.into_iter().take(room));
    dropped as u64
}

/// The time that a worker has spent on a case.
#[derive(Serialize, Deserialize)]
pub struct CaseSpan {
    pub name: String,
    /// `None` for a run that only gives other backends its outputs.
    pub verdict: Option<Verdict>,
    pub start: u64,
    pub end: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Span {
    pub queue: QueueId,
    /// That of the stage, the kernel or the buffer.
    pub name: String,
    pub work: Work,
    pub start: u64,
    pub end: u64,
}

/// The kind of work in a span. A copy or a fill holds its size in bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Work {
    Stage,
    Launch(Grid),
    Slice(Grid),
    Upload(usize),
    Download(usize),
    Copy(usize),
    Fill(usize),
    Wait,
}

/// Some or all of a launch's groups.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub first_group: [u32; 3],
    pub groups: [u32; 3],
    pub all_groups: [u32; 3],
    pub group_size: [u32; 3],
}

impl Grid {
    pub fn whole(self) -> Self {
        Self { first_group: [0; 3], groups: self.all_groups, ..self }
    }
}

impl From<&CheckedLaunch<'_>> for Grid {
    fn from(launch: &CheckedLaunch<'_>) -> Self {
        let (place, &CheckedLaunch { groups, group_size, .. }) = (launch.place(), launch);
        Self { first_group: place.first_group, groups, all_groups: place.all_groups, group_size }
    }
}

/// A sample, with one finite value or none for each metric of the group.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub start: u64,
    pub end: u64,
    pub values: Vec<Option<MetricValue>>,
}

impl Reading {
    pub fn midpoint(&self) -> u64 {
        self.start.midpoint(self.end)
    }
}

/// The totals of one kernel.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    /// Each launch is one piece, or one for each of its slices.
    pieces: u64,
    timed_pieces: u64,
    timed_nanoseconds: u64,
    pub samples: u64,
    sums: Vec<Sum>,
}

/// Whole numbers are kept apart, so that counts stay exact beyond 2^53.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sum {
    values: u64,
    whole: u64,
    all: f64,
}

impl Tally {
    pub fn add_time(&mut self, is_new_call: bool, nanoseconds: Option<u64>) {
        self.calls += u64::from(is_new_call);
        self.pieces += 1;
        self.timed_pieces += u64::from(nanoseconds.is_some());
        self.timed_nanoseconds = self.timed_nanoseconds.saturating_add(nanoseconds.unwrap_or(0));
    }

    /// Pieces that were not timed count as the mean of the others, if there are any.
    pub fn nanoseconds(&self) -> Option<u128> {
        (u128::from(self.timed_nanoseconds) * u128::from(self.pieces))
            .checked_div(self.timed_pieces.into())
    }

    pub fn is_estimated(&self) -> bool {
        (1..self.pieces).contains(&self.timed_pieces)
    }

    pub fn add_sample(&mut self, values: &[Option<MetricValue>]) {
        self.samples += 1;
        self.add_sums(values.iter().map(|value| match *value {
            Some(MetricValue::Integer(whole)) => Sum { values: 1, whole, all: whole as f64 },
            Some(MetricValue::Float(all)) => Sum { values: 1, whole: all as u64, all },
            _ => Sum::default(),
        }));
    }

    /// The total of a count or the mean of a level, if the metric at `position` has had a value.
    pub fn value(&self, position: usize, metric: &Metric) -> Option<MetricValue> {
        let sum = self.sums.get(position).filter(|sum| sum.values > 0)?;
        Some(match metric.kind {
            MetricKind::Count if metric.is_float => MetricValue::Float(sum.all),
            MetricKind::Count => MetricValue::Integer(sum.whole),
            _ => MetricValue::Float(sum.all / sum.values as f64),
        })
    }

    fn absorb(&mut self, other: &Self) {
        self.pieces += other.pieces;
        self.timed_pieces += other.timed_pieces;
        self.timed_nanoseconds = self.timed_nanoseconds.saturating_add(other.timed_nanoseconds);
        self.calls += other.calls;
        self.samples += other.samples;
        self.add_sums(other.sums.iter().copied());
    }

    fn add_sums(&mut self, more: impl ExactSizeIterator<Item = Sum>) {
        self.sums.resize(self.sums.len().max(more.len()), Sum::default());
        for (sum, more) in self.sums.iter_mut().zip(more) {
            sum.values += more.values;
            sum.whole = sum.whole.saturating_add(more.whole);
            sum.all += more.all;
        }
    }
}
