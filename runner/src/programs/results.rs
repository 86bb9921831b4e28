//! Gathers what a worker says about its process, and makes an outcome of that.

use std::time::Instant;

use coincide_core::backend::Finding;
use coincide_core::coverage::Coverage;
use coincide_frontend::Event;
use rustix::process::{Pid, WaitStatus};

use super::{Options, processes};
use crate::check::source_lines::Texts;
use crate::results::{Outcome, Verdict, Waived};

/// One process of the program.
pub struct Record {
    pub process: Pid,
    pub findings: Vec<Finding>,
    pub launches: u64,
    pub recorded: u64,
    pub missing_tool: Option<String>,
    /// Whether its worker has checked all its work.
    pub is_finished: bool,
    /// How the process has failed, if it is the program itself, or how its worker has.
    pub failure: Option<(Verdict, String)>,
    pub command: String,
    recording_failure: Option<String>,
    replay: String,
    refusals: Vec<String>,
    coverage: Option<Coverage>,
    /// The texts of the sources that it has given as strings.
    texts: Texts<'static>,
    uses_device: bool,
    start: Instant,
    seconds: f64,
}

impl Record {
    /// For a `process` with this `command` line, which works in the run's folder or in another.
    pub fn new(process: Pid, command: String, options: &Options) -> Self {
        let folder = processes::other_folder(process)
            .map(|folder| format!("cd {} && ", processes::quote([folder])));
        let replay =
            format!("{}coincide run{} -- {command}", folder.unwrap_or_default(), options.words());
        let (findings, refusals, missing_tool, failure) = Default::default();
        Self {
            process,
            findings,
            launches: 0,
            recorded: 0,
            recording_failure: None,
            missing_tool,
            is_finished: false,
            failure,
            command,
            replay,
            refusals,
            coverage: None,
            texts: Texts::new(None),
            uses_device: false,
            start: Instant::now(),
            seconds: 0.0,
        }
    }

    pub fn add(&mut self, event: Event) {
        self.seconds = self.start.elapsed().as_secs_f64();
        match event {
            Event::UsesDevice => self.uses_device = true,
            Event::Progress(launches, _) => self.launches = launches,
            Event::Found(mut finding, is_note) => {
                (finding.is_note, finding.count) = (is_note, Some(1));
                self.findings.push(*finding);
            }
            Event::Repeated(index) => self
                .findings
                .get_mut(index)
                .into_iter()
                .flat_map(|it| &mut it.count)
                .for_each(|count| *count += 1),
            Event::Refused(message) => self.refusals.push(message),
            Event::MissingTool(message) => self.missing_tool = Some(message),
            Event::Source(name, text) => self.texts.insert(name, text),
            Event::Covered(coverage) => self.coverage.get_or_insert_default().add(coverage),
            Event::Recorded => self.recorded += 1,
            Event::RecordingStopped(why) => self.recording_failure = Some(why),
            Event::Finished => self.is_finished = true,
            Event::Printed(_) | Event::Unchecked(_) => {}
        }
    }

    /// Its outcome, unless there is nothing to say about it.
    pub fn outcome(mut self, (backend, options): (&str, &Options)) -> Option<Outcome> {
        self.texts.add_lines(self.findings.iter_mut());
        self.coverage.iter_mut().for_each(|coverage| self.texts.add_to(coverage));
        if let Ok(folder) = std::env::current_dir() {
            let prefix = format!("{}/", folder.display());
            self.findings.iter_mut().for_each(|finding| shorten_paths(finding, &prefix));
            let shorten = |path: &str| path.strip_prefix(&prefix).unwrap_or(path).to_owned();
            self.coverage = self.coverage.map(|coverage| coverage.with_paths(shorten));
        }
        let mut outcome = Outcome { coverage: self.coverage, ..Outcome::default() };
        self.findings.retain(|finding| {
            let Some(waiver) = outcome.waiver_for(finding, &options.waivers) else { return true };
            outcome.waived.push(Waived {
                finding: finding.clone(),
                reason: waiver.reason,
                waiver: waiver.name,
            });
            false
        });
        let (notes, findings): (Vec<_>, Vec<_>) =
            self.findings.into_iter().partition(|finding| finding.is_note);
        let bad_input = !self.refusals.is_empty();
        let (verdict, reason) = match (self.missing_tool, self.failure) {
            (Some(missing), _) if findings.is_empty() => (Verdict::Skip, Some(missing)),
            _ if bad_input => (Verdict::Fail, Some(self.refusals.join("\n"))),
            _ if let Some(why) = self.recording_failure => {
                let kept =
                    "the launches before that are whole, and the later ones are not recorded";
                (Verdict::Fail, Some(format!("{why}; {kept}")))
            }
            (_, Some((verdict, reason))) => (verdict, Some(reason)),
            _ if !findings.is_empty() => (Verdict::Fail, None),
            _ if self.uses_device || !outcome.waived.is_empty() => (Verdict::Pass, None),
            _ => return None,
        };
        Some(Outcome {
            case: self.command,
            backend: backend.to_owned(),
            verdict,
            reason,
            bad_input,
            findings: findings.into_iter().map(Into::into).collect(),
            notes,
            checks_off: options.simulation.checks.off_in_programs(),
            replay: self.replay,
            seed: options.seed,
            repeats: 1,
            launches: Some(self.launches),
            seconds: self.seconds,
            ..outcome
        })
    }
}

/// Debug information has whole paths. Those that start with `prefix` lose it.
fn shorten_paths(finding: &mut Finding, prefix: &str) {
    let shorten = |text: &mut String| {
        let inner = [" ", "("]
            .iter()
            .fold(text.clone(), |text, before| text.replace(&format!("{before}{prefix}"), before));
        *text = inner.strip_prefix(prefix).unwrap_or(&inner).to_owned();
    };
    let files = finding.marks.iter_mut().map(|mark| &mut mark.file).chain(&mut finding.file);
    files.chain(&mut finding.context).chain([&mut finding.message]).for_each(shorten);
}

/// How a process has failed, if it has.
pub fn failure(what: &str, status: WaitStatus) -> Option<(Verdict, String)> {
    match (status.exit_status(), status.terminating_signal()) {
        (Some(0), _) => None,
        (Some(code), _) => Some((Verdict::Fail, format!("{what} has exited with code {code}"))),
        (_, signal) => {
            let name = signal.and_then(signal_hook::low_level::signal_name).unwrap_or("a signal");
            Some((Verdict::Crash, format!("{what} was killed by {name}")))
        }
    }
}
