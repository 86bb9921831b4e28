//! Runs every case on every backend. Each backend goes through the cases at its own pace, and the
//! results come back in the order of the cases.

use std::path::Path;
use std::sync::mpsc;
use std::thread;

use crate::baseline::Baseline;
use crate::case::Case;
use crate::check::{Job, unrun};
use crate::known::KnownFailures;
use crate::results::{Outcome, Verdict};
use crate::worker::WorkerPool;
use crate::{Target, dump};

/// How cases are run on the backends of a pool.
pub struct Sweep<'a> {
    /// The backends and their worker processes.
    pub pool: &'a WorkerPool,
    /// The failures that are expected.
    pub known: &'a KnownFailures,
    /// The findings that are old, if there is an earlier run to compare with.
    pub baseline: Option<&'a Baseline>,
    /// The folder below which the products of every stage are written, if they are wanted.
    pub dump: Option<&'a Path>,
    /// Makes the job for one case on one backend.
    pub job: &'a (dyn Fn(&Case, &Target) -> Job + Sync),
}

/// What a sweep reports while it runs.
pub enum SweepEvent<'a> {
    /// The sweep now waits for one result.
    Waiting {
        /// The name of the case.
        case: &'a str,
        /// The name of the backend.
        backend: &'a str,
    },
    /// One backend has ended one case.
    JobEnded,
    /// Every backend has ended a case, with these results.
    CaseEnded(&'a [Outcome]),
}

impl Sweep<'_> {
    /// Returns the results case by case, with a skip for each source that no backend has run.
    pub fn run(&self, cases: &[Case], on_event: impl Fn(SweepEvent<'_>) + Sync) -> Vec<Outcome> {
        let (targets, on_event) = (&self.pool.found.targets, &on_event);
        thread::scope(|scope| {
            let start_backend = |position| {
                let (sender, receiver) = mpsc::channel();
                scope.spawn(move || {
                    cases.iter().try_for_each(|case| {
                        let outcome = self.run_one(case, position);
                        on_event(SweepEvent::JobEnded);
                        sender.send(outcome).ok()
                    })
                });
                receiver
            };
            let receivers = Vec::from_iter((0..targets.len()).map(start_backend));
            let mut outcomes = Vec::new();
            for case in cases {
                let row_start = outcomes.len();
                for (receiver, target) in receivers.iter().zip(targets) {
                    on_event(SweepEvent::Waiting { case: case.name(), backend: target.name() });
                    outcomes.extend(receiver.recv());
                }
                self.pool.forget(case);
                let row: &[Outcome] = &outcomes[row_start..];
                let has_run = |position: usize| {
                    row.get(position).is_some_and(|outcome| outcome.verdict != Verdict::Skip)
                };
                outcomes.extend(unrun::skips(case, targets, has_run).concat());
                on_event(SweepEvent::CaseEnded(&outcomes[row_start..]));
            }
            outcomes
        })
    }

    fn run_one(&self, case: &Case, position: usize) -> Outcome {
        let target = &self.pool.found.targets[position];
        let dump = self.dump.map(|root| dump::folder(root, case.name(), target.name()));
        let mut outcome = self.pool.run(case, position, (self.job)(case, target), dump.as_deref());
        outcome.launch = case.recorded().map(Into::into);
        self.baseline.inspect(|baseline| baseline.judge(&mut outcome));
        self.known.judge(&mut outcome, target.info());
        outcome
    }
}
