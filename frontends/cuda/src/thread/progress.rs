//! Runs enqueued work when the program needs it, on the thread that needs it.

use std::time::{Duration, Instant};

use coincide_core::backend::FindingKind;
use coincide_sim::direct::{Aim, LaunchError, Operation, Point, Step};
use parking_lot::MutexGuard;

use super::Caller;
use crate::guard::Claimed;
use crate::model::{Breakdown, Handle, Model};
use crate::status::{Outcome, Status};
use coincide_frontend::findings::Origin;
use coincide_frontend::terms::cuda_terms;

/// Beyond so many waiting operations, the oldest run although nothing needs them yet.
const MAX_PENDING: usize = 1024;
/// A call that does not block returns once launches have been suspended this often.
const SUSPENSIONS_PER_POLL: usize = 8;
/// A launch that makes no progress hangs, unless another thread of the host helps it within this time.
const TIME_TO_HELP: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(1);

/// What has come of a step.
#[derive(PartialEq, Eq)]
pub(super) enum Stepped {
    Idle,
    Ran,
    Suspended { is_stuck: bool },
}

impl Caller<'_> {
    /// Gives one operation a turn, and passes on what it has found.
    pub(super) fn step(
        &mut self,
        point: Option<&Point>,
        is_awaited: bool,
        may_give_up: bool,
    ) -> Stepped {
        let skips_work = self.model.breakdown.is_some();
        let stepped = match self.model.gpu.step(Aim { point, is_awaited, may_give_up, skips_work })
        {
            Step::Idle => Stepped::Idle,
            Step::Ran => Stepped::Ran,
            Step::Suspended { is_stuck } => {
                // The launch may be waiting for the host, or the host for it.
                self.model.mapped_ranges().into_iter().for_each(|range| _ = self.merge(range));
                Stepped::Suspended { is_stuck }
            }
            Step::Host(job, point) => {
                self.start_job(job, point);
                Stepped::Ran
            }
        };
        self.collect_output();
        stepped
    }

    fn collect_output(&mut self) {
        let model = &mut *self.model;
        for (work, found) in std::mem::take(&mut model.gpu.output.findings) {
            let stray =
                found.object.as_ref().filter(|_| found.finding.kind == FindingKind::OutOfBounds);
            let freed_by = stray.and_then(|object| model.allocations.freed_by(&object.name));
            model.reporter.add_found(&work, found, freed_by);
        }
        for (work, used) in std::mem::take(&mut model.gpu.output.host_uses) {
            let ways = [(used.read & !used.changed, false), (used.changed, true)]
                .into_iter()
                .filter(|&(bytes, _)| bytes != 0);
            if model.signalling_calls.contains(&Origin::of(&work).call) {
                model.has_signalled |= used.changed != 0;
            } else if !model.gpu.is_awaited(&work) {
                ways.for_each(|(bytes, is_written)| {
                    model.claim(
                        Claimed { range: used.lines.clone(), bytes, is_written },
                        (work.clone(), None),
                    )
                });
            }
        }
        if let Some((work, error)) = model.gpu.output.failure.take() {
            let message = cuda_terms(&error.to_string());
            let status = match error {
                LaunchError::Asserted(_) => Status::ASSERT,
                LaunchError::Trapped(_) | LaunchError::Aborted(_) => Status::LAUNCH_FAILED,
                LaunchError::Endless(_) => Status::TIMEOUT,
                LaunchError::NoDoubles => {
                    model.reporter.refuse(message.clone());
                    Status::NOT_SUPPORTED
                }
            };
            if status == Status::ASSERT {
                self.remote.print(format!("{message}\n").as_bytes(), true);
            }
            model.breakdown = Some(Breakdown {
                status,
                message,
                origin: Origin::of(&work),
                is_sticky: false,
                is_known: false,
            });
        }
    }

    /// Lets other threads use the model for a while, or until a callback is due or has ended.
    pub(super) fn pause(&mut self, time: Duration) {
        self.update_program();
        self.session.changed.wait_for(&mut self.model, time);
    }

    /// Runs work until `point` is reached, or all work if there is none.
    fn run_until(&mut self, point: Option<&Point>, is_awaited: bool) {
        let mut stuck_since = None::<Instant>;
        while !point.map_or(self.model.gpu.pending() == 0, |point| point.latest.is_done()) {
            let has_ended = self.session.process.has_ended();
            let is_hopeless = stuck_since
                .is_some_and(|since| since.max(self.model.last_enqueued).elapsed() > TIME_TO_HELP);
            let may_give_up = has_ended || is_hopeless && !self.model.callbacks.is_running;
            match self.step(point, is_awaited, may_give_up) {
                Stepped::Ran => stuck_since = None,
                Stepped::Suspended { is_stuck: false } => {
                    self.update_program();
                    MutexGuard::bump(&mut self.model);
                }
                Stepped::Suspended { is_stuck: true } => {
                    stuck_since.get_or_insert_with(Instant::now);
                    self.pause(PAUSE);
                }
                Stepped::Idle if has_ended && !self.model.callbacks.due.is_empty() => {
                    self.skip_callbacks()
                }
                Stepped::Idle => self.pause(100 * PAUSE),
            }
        }
    }

    /// Runs all work, for a process that has ended.
    pub(super) fn run_all(&mut self) {
        self.run_until(None, false);
    }

    /// Runs work towards `point` as far as that goes without the host's help. The program learns no
    /// order from this. Returns whether the point is reached.
    pub fn run_a_while(&mut self, point: Option<&Point>) -> bool {
        let mut suspensions = 0;
        while !point.map_or(self.model.gpu.pending() == 0, |point| point.latest.is_done()) {
            match self.step(point, false, false) {
                Stepped::Ran => {}
                Stepped::Suspended { .. } if suspensions < SUSPENSIONS_PER_POLL => suspensions += 1,
                _ => return false,
            }
        }
        true
    }

    /// Runs the oldest work if too much has piled up.
    pub(super) fn relieve(&mut self) {
        while self.model.gpu.pending() > MAX_PENDING
            && self.step(None, false, false) == Stepped::Ran
        {}
    }

    /// The host waits for `point`.
    pub fn wait(&mut self, point: &Point) -> Outcome {
        self.run_until(Some(point), true);
        self.model.reach(point)
    }

    /// The host asks whether `point` has been reached.
    pub fn poll(&mut self, point: &Point) -> Outcome {
        Status::NOT_READY.unless(self.run_a_while(Some(point)))?;
        // A program that does not look at the answer has learnt nothing.
        if !self.model.gpu.is_awaited(&point.latest)
            && self.call_id().map(|call| self.discards_result(call))?
        {
            return Ok(());
        }
        self.model.reach(point)
    }

    /// The host waits for all work of a `context`.
    pub fn wait_for_context(&mut self, context: Handle) -> Outcome {
        let model = &mut *self.model;
        let queue = model.gpu.create_queue();
        model.contexts.get(context)?.ends.values().for_each(|end| model.gpu.make_wait(queue, end));
        let point = model.gpu.enqueue(queue, Operation::Nothing, 0);
        model.gpu.close_queue(queue);
        self.wait(&point)
    }
}

impl Model {
    /// Notes that the host has seen `point`. An error of the device shows no earlier than this.
    fn reach(&mut self, point: &Point) -> Outcome {
        self.mark_awaited(point);
        self.breakdown.iter_mut().for_each(|breakdown| breakdown.is_sticky = true);
        self.sticky()
    }
}
