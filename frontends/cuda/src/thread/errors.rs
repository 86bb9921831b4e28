//! The last error, failures that the program never asks about, and what is left at its end.

use coincide_core::backend::{Finding, FindingKind};

use super::Caller;
use coincide_frontend::Event;
use coincide_frontend::calls::CallId;
use coincide_frontend::findings::Part;

use crate::model::memory::Kind;
use crate::model::{Breakdown, Model};
use crate::status::{Failure, Outcome, Status};

const ASK: &str = "check what each call returns, and call `cudaGetLastError` after each launch";

impl Caller<'_> {
    /// Fails the run with `message`, and gives the failure for the call.
    pub fn refuse(&mut self, message: String) -> Failure {
        self.refuse_with(Status::NOT_SUPPORTED, message)
    }

    /// Likewise with another `status`.
    pub fn refuse_with(&mut self, status: Status, message: String) -> Failure {
        self.model.reporter.refuse(message);
        status.reported()
    }

    /// Reports a fault in this call, and gives the failure for it.
    pub fn blame(&mut self, finding: Finding, others: impl IntoIterator<Item = Part>) -> Failure {
        if let Ok(call) = self.call_id() {
            let parts = Vec::from_iter([Part::Culprit(call, "called")].into_iter().chain(others));
            self.model.reporter.add(finding, &parts);
        }
        Status::INVALID_VALUE.reported()
    }

    /// The value that the call returns.
    pub(super) fn conclude(&mut self, outcome: Outcome) -> u64 {
        let Err(failure) = outcome else { return self.result.unwrap_or(0) };
        let status = if self.is_driver() { failure.status.for_driver() } else { failure.status };
        if status != Status::NOT_READY {
            if !self.is_driver() {
                self.own.last_error = status;
            }
            // If the process has ended, it has not had the chance to ask.
            let _ = self.note_failure(Failure { status, ..failure });
        }
        status.0.into()
    }

    fn note_failure(&mut self, failure: Failure) -> Outcome {
        // Enabling what is enabled already does no harm, and programs rely on that.
        if failure.is_reported || failure.status == Status::PEER_ALREADY_ENABLED {
            return Ok(());
        }
        let call = self.call_id()?;
        let is_discarded = std::mem::take(&mut self.own.is_in_stub) || self.discards_result(call);
        // The driver API has no last error, so no thread can ever ask.
        let asker = if self.is_driver() { usize::MAX } else { self.own.number };
        match &mut self.model.breakdown {
            Some(breakdown) if breakdown.is_sticky && breakdown.status == failure.status => {
                breakdown.is_known |= !is_discarded
            }
            _ if is_discarded => {
                self.model.unasked.entry((asker, call, failure.status)).or_insert((failure, 0)).1 +=
                    1
            }
            // This failure has replaced the earlier ones as the last error, and the program sees only it.
            _ => {
                let hidden =
                    Vec::from_iter(self.model.unasked.extract_if(.., |key, _| key.0 == asker));
                for ((_, call, status), (failure, count)) in hidden {
                    self.model
                        .unasked
                        .entry((usize::MAX, call, status))
                        .or_insert((failure, 0))
                        .1 += count;
                }
            }
        }
        Ok(())
    }

    pub(super) fn discards_result(&mut self, call: CallId) -> bool {
        self.model.reporter.discards_result(call, self.remote)
    }

    /// The thread's last error, which the program now knows of.
    pub fn reveal_last_error(&mut self) -> Status {
        let (status, own) = (self.own.last_error, self.own.number);
        if status != Status::SUCCESS {
            self.model.unasked.retain(|&(asker, ..), _| asker != own);
            self.model
                .breakdown
                .iter_mut()
                .for_each(|breakdown| breakdown.is_known |= breakdown.status == status);
        }
        status
    }

    /// Runs the work that the process has left behind, and reports what it has never asked about.
    pub fn finish(mut self) {
        self.run_all();
        let printed = std::mem::take(&mut self.model.gpu.output.printed);
        let model = &mut *self.model;
        if !printed.is_empty() {
            model.reporter.send(Event::Printed(printed));
        }
        for ((_, call, status), (failure, count)) in std::mem::take(&mut model.unasked) {
            let site = model.reporter.calls.get(call);
            let what = site.kernel.as_ref().map_or_else(
                || format!("`{}`", site.entry),
                |kernel| format!("the launch of `{kernel}`"),
            );
            let name = status
                .words()
                .map_or("an error", |words| words[usize::from(!site.entry.contains("cuda"))]);
            let reason =
                failure.reason.map(|reason| format!(", because {reason}")).unwrap_or_default();
            let message =
                format!("{what} has failed with `{name}`{reason}, and the program never asks");
            let finding = Finding::new(FindingKind::ApiError, message).with_help(ASK);
            (0..count).for_each(|_| {
                model.reporter.add(finding.clone(), &[Part::Culprit(call, "called")])
            });
        }
        model.end_breakdown();
        model.note_leaks();
        let coverage = model.gpu.coverage(model.all_code.iter().map(|loaded| &*loaded.code));
        coverage.into_iter().for_each(|coverage| model.reporter.send(Event::Covered(coverage)));
    }
}

impl Model {
    /// Says why a launch has ended early. That is a fault if the program has not noticed.
    pub fn end_breakdown(&mut self) {
        // A hang is a finding of its own.
        if let Some(Breakdown { message, origin, is_known, .. }) =
            self.breakdown.take().filter(|it| it.status != Status::TIMEOUT)
        {
            let mut finding = match is_known {
                true => Finding::new(
                    FindingKind::ApiError,
                    format!("{message}, and the program has been told"),
                ),
                false => Finding::new(
                    FindingKind::ApiError,
                    format!("{message}, and the program never asks"),
                )
                .with_help(ASK),
            };
            finding.is_note = is_known;
            self.reporter.add(finding, &[Part::Work(origin)]);
        }
    }

    fn note_leaks(&mut self) {
        let is_kept = |kind: &Kind| {
            matches!(kind, Kind::Variable | Kind::InGraph { is_live: false } | Kind::Registered(_))
        };
        let variables = Vec::from_iter(
            self.modules.0.values().flat_map(|module| module.managed_addresses.values()),
        );
        let leaks = self
            .allocations
            .live
            .values()
            .filter(|it| !is_kept(&it.kind) && !variables.contains(&&it.start));
        self.reporter.note_leaks(leaks.map(|leak| (leak.call, leak.len)));
    }
}
