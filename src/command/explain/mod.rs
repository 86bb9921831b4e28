//! `coincide explain`: finding what differs first, trying it in other ways, and naming the cause.

mod cause;
mod experiments;
mod folder;
mod launches;
mod shrink;
mod sources;
mod stage;
mod standalone;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use coincide_core::backend::{DeviceKind, Finding, FindingKind};
use coincide_core::program::Math;
use coincide_core::table::Table;
use coincide_sim::Profile;

use super::{counted, say};
use crate::case::{self, Case, Variant};
use crate::check::{Diagnostic, Job, Located, Schedules, Verdict, quoted};
use crate::profiles::SimDriver;
use crate::stop::printable;
use crate::{Registry, Stop, Target};
use cause::{Cause, Checked};
use folder::Folder;

/// Forward, reverse and two seeded ones.
const SCHEDULES: Schedules = Schedules { count: 4, ..Schedules::DEFAULT };

#[derive(Args)]
pub struct Explain {
    /// One built-in case, or a .yaml file
    case: String,
    /// The backend on which it goes wrong
    #[arg(short, long, value_name = "BACKEND")]
    backend: String,
    /// A new folder for the stand-alone case [default: the case's name and `-explained`]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How often to try each thing on the backend
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Work-items in a group of a chain, as for `check`
    #[arg(long, value_name = "N", value_parser = super::check::group_size)]
    group_size: Option<u32>,
}

/// What one run has given: its outputs, or how it broke.
type Outputs = Result<Vec<Table>, Box<Located>>;

/// The least part of a case that goes wrong: a stage or a launch with the right inputs, or all.
trait Subject {
    fn title(&self) -> String;

    fn math(&self) -> Math;

    /// Fails only if it cannot be run so.
    fn run(&self, target: &Target, variant: Variant) -> Result<Outputs, Stop>;

    fn mismatch(&self, outputs: &Outputs) -> Option<Located>;

    /// Writes `case.yaml` and its files, and says in a few words what they hold.
    fn write_case(&self, bench: &Bench<'_>, folder: &Folder) -> Result<String, Stop>;
}

/// The device in question, and how to try things on it.
struct Bench<'a> {
    target: &'a Target,
    job: Job,
    repeat: u32,
}

/// How a subject has fared in some runs on the device.
struct Tally {
    runs: u32,
    wrong: u32,
    /// The first wrong outputs, with what is wrong with them.
    first: Option<(Outputs, Located)>,
    /// Whether some runs differ from others.
    varies: bool,
}

impl Bench<'_> {
    fn tally(&self, subject: &dyn Subject, variant: Variant) -> Result<Tally, Stop> {
        let mut tally = Tally { runs: self.repeat, wrong: 0, first: None, varies: false };
        for _ in 0..self.repeat {
            let outputs = subject.run(self.target, variant)?;
            if let Some(mismatch) = subject.mismatch(&outputs) {
                tally.wrong += 1;
                tally.varies |= tally
                    .first
                    .as_ref()
                    .is_some_and(|(first, _)| !experiments::are_same(first, &outputs));
                tally.first.get_or_insert((outputs, mismatch));
            }
        }
        tally.varies |= (1..tally.runs).contains(&tally.wrong);
        Ok(tally)
    }
}

fn simulator(profile: Profile) -> Target {
    let driver = Arc::new(SimDriver::default());
    let found = driver.add("explain", profile);
    Target::new(driver, found)
}

/// Prints as it goes, since a driver may crash, and keeps the text for the stand-alone case.
struct Log {
    text: String,
    print: fn(&str),
}

impl Log {
    fn line(&mut self, text: impl AsRef<str>) {
        let text = printable(text.as_ref());
        (self.print)(&text);
        self.text += &(text + "\n");
    }
}

impl Explain {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        self.explain(registry, &mut Log { text: String::new(), print: |line| say(line) })
    }

    fn explain(self, registry: &Registry, log: &mut Log) -> Result<ExitCode, Stop> {
        let cases = case::find(registry, std::slice::from_ref(&self.case))?;
        let [case] = &cases[..] else {
            let problem = format!(
                "it has {}; name one, such as `{}`",
                counted(cases.len(), "case"),
                cases[0].name()
            );
            return Err(Stop::at(&self.case, problem));
        };
        let target = &registry.find(&[&self.backend])?.targets[0];
        let job = Job { large: true, group_size: self.group_size, ..Job::new(case.name(), target) };
        if let Some(why) = job.skip_reason(case, target.info()) {
            return Err(Stop::Unavailable(format!(
                "{} cannot run on {}: {why}",
                case.name(),
                target.name()
            )));
        }
        let (folder, info) = (Folder::new(self.out, case.location())?, target.info());
        let repeat = if info.kind == DeviceKind::Simulator { 1 } else { self.repeat };
        let bench = Bench { target, job, repeat };
        log.line(format!(
            "{} on {}: {} ({})\n",
            case.name(),
            target.name(),
            info.name,
            info.driver
        ));

        let checked = check(case, &bench, log)?;
        let hangs = checked.has(|kind| kind == FindingKind::Hang);
        let (subject, tally) = match case {
            Case::Chain(case) => stage::locate(case, &bench, hangs)?,
            Case::Kernel(case) => launches::locate(case, &bench, hangs)?,
        };
        let cause = match &tally {
            Some(tally @ Tally { first: Some((_, mismatch)), .. }) => {
                log.line(format!(
                    "\nfirst difference: {}\n{}\n",
                    subject.title(),
                    Diagnostic(&mismatch.finding)
                ));
                Cause::of(&checked, Some(&experiments::run(&*subject, &bench, tally, log)))
            }
            _ if hangs => {
                log.line("\nIt was not run further, since it may never end.");
                Cause::of(&checked, None)
            }
            _ => {
                log.line(format!("\nNothing differs in {}.", counted(repeat as usize, "run")));
                Cause::of(&checked, None)
            }
        };
        log.line(format!("\ncause: {cause}"));
        if matches!(cause, Cause::NothingWrong) {
            return Ok(ExitCode::SUCCESS);
        }

        let contents = subject.write_case(&bench, &folder)?;
        let written = folder.load(registry)?;
        let job = Job { repeat, schedules: SCHEDULES, ..bench.job.clone() };
        let does_fail = hangs || job.run(&written, target, &[]).verdict == Verdict::Fail;
        folder.write("explanation.txt", log.text.as_bytes())?;
        let path = folder.commit()?.join("case.yaml").display().to_string();
        let remark = if does_fail { "" } else { "; it passed there when it was tried" };
        log.line(format!("wrote {path}: {contents}{remark}"));
        log.line(format!("replay: coincide check {} -b {}", quoted(&path), quoted(target.name())));
        Ok(ExitCode::FAILURE)
    }
}

/// Runs the whole case with the simulator's checks: on the backend itself, if that is a simulator.
fn check(case: &Case, bench: &Bench<'_>, log: &mut Log) -> Result<Checked, Stop> {
    let is_own = bench.target.info().kind == DeviceKind::Simulator;
    let target = if is_own { bench.target.clone() } else { simulator(Profile::default()) };
    let outcome = Job { schedules: SCHEDULES, ..bench.job.clone() }.run(case, &target, &[]);
    let findings = outcome.findings.into_iter().map(|located| located.finding);
    let findings: Vec<_> =
        findings.filter(|finding| finding.kind != FindingKind::Mismatch).collect();
    let summary = match (&findings[..], outcome.reason.as_ref()) {
        (_, Some(why)) if outcome.bad_input && is_own => return Err(Stop::BadInput(why.clone())),
        (_, Some(why)) if outcome.verdict == Verdict::Skip && is_own => {
            return Err(Stop::Unavailable(why.clone()));
        }
        ([], Some(why)) => format!("not finished: {why}"),
        ([], None) => "nothing found".into(),
        _ => counted(findings.len(), "finding"),
    };
    log.line(format!("the simulator's checks: {summary}"));
    findings.iter().for_each(|finding| log.line(Diagnostic(finding).to_string()));
    Ok(Checked { findings, has_finished: outcome.reason.is_none() })
}

/// The outputs of a run that the device has failed in. Any other stop is not the device's doing.
fn broken(stop: Stop) -> Result<Outputs, Stop> {
    match stop {
        Stop::Failed(why) => Ok(Err(Box::new(Finding::new(FindingKind::Mismatch, why).into()))),
        other => Err(other),
    }
}
