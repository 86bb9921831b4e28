//! `coincide explain`: finding what differs first, trying it in other ways, and naming the cause.

mod cause;
mod checks;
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
use std::sync::Arc;

use coincide_core::backend::{Finding, FindingKind};
use coincide_core::program::CompileOptions;
use coincide_sim::Profile;

use cause::Cause;
use checks::Checked;
use coincide_formats::names::counted;
use coincide_formats::text::printable;
use coincide_report::text::Diagnostic;
use coincide_runner::case::{self, Case, CaseLocation, Variant};
use coincide_runner::check::{Job, Outputs, POISONS, is_simulator, stored_answer};
use coincide_runner::profiles::SimDriver;
use coincide_runner::results::{LocatedFinding, Schedules, Verdict};
use coincide_runner::{Registry, Stop, Target};
use folder::{Folder, Staged};

/// Forward, reverse and two seeded ones.
const SCHEDULES: Schedules = Schedules { count: 4, ..Schedules::DEFAULT };

/// What to explain, and how hard to try.
pub struct ExplainOptions {
    /// The name of one built-in case, or the path of a `.yaml` file.
    pub case: String,
    /// The backend on which the case goes wrong.
    pub backend: String,
    /// A new folder for the stand-alone case. By default, it is named after the case.
    pub out: Option<PathBuf>,
    /// How often each experiment runs on the backend.
    pub repeat: u32,
    /// The number of work-items in a group of a chain, if it is not the default.
    pub group_size: Option<u32>,
}

/// How an explanation has ended.
pub enum Conclusion {
    /// Nothing differs, and the simulator's checks have found nothing.
    NothingWrong,
    /// Something is wrong, and a stand-alone case that shows it has been written.
    CaseWritten,
}

/// The least part of a case that goes wrong: a stage or a launch with the right inputs, or all.
trait Subject {
    fn title(&self) -> String;

    fn options(&self) -> CompileOptions;

    /// Fails only if it cannot be run so.
    fn run(&self, target: &Target, variant: Variant, poison: u8) -> Result<Outputs, Stop>;

    fn mismatch(&self, outputs: &Outputs) -> Option<LocatedFinding>;

    /// Writes `case.yaml` and its files, and says in a few words what they hold.
    fn write_case(&self, bench: &Bench<'_>, folder: &Staged) -> Result<String, Stop>;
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
    first: Option<(Outputs, LocatedFinding)>,
    /// Whether runs differ that start from the same memory.
    varies: bool,
}

impl Bench<'_> {
    fn tally(&self, subject: &dyn Subject, variant: Variant) -> Result<Tally, Stop> {
        let mut tally = Tally { runs: self.repeat, wrong: 0, first: None, varies: false };
        let mut first_with_poison: [Option<Option<Outputs>>; 2] = [None, None];
        for run in 0..self.repeat as usize {
            let outputs = subject.run(self.target, variant, POISONS[run % 2])?;
            let wrong = subject.mismatch(&outputs).map(|mismatch| {
                tally.wrong += 1;
                tally.first.get_or_insert_with(|| (outputs.clone(), mismatch));
                outputs
            });
            tally.varies |=
                match (&*first_with_poison[run % 2].get_or_insert_with(|| wrong.clone()), &wrong) {
                    (Some(first), Some(now)) => !experiments::are_same(first, now),
                    (first, now) => first.is_some() != now.is_some(),
                };
        }
        Ok(tally)
    }
}

fn simulator(profile: Profile) -> Target {
    let driver = Arc::new(SimDriver::default());
    let found = driver.add("explain", profile);
    Target::new(driver, found)
}

/// Prints as it goes, since a driver may crash, and keeps the text for the stand-alone case.
struct Log<'a> {
    text: String,
    print: &'a mut dyn FnMut(&str),
}

impl Log<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        let text = printable(text.as_ref());
        (self.print)(&text);
        self.text += &(text + "\n");
    }
}

/// Finds the cause of a case's failure on a backend. Each line of the explanation goes to `print`
/// as soon as it is known.
pub fn explain(
    options: ExplainOptions,
    registry: &Registry,
    print: &mut dyn FnMut(&str),
) -> Result<Conclusion, Stop> {
    let log = &mut Log { text: String::new(), print };
    let cases = case::find(registry, std::slice::from_ref(&options.case))?;
    let [case] = &cases[..] else {
        let problem = format!(
            "it has {}; name one, such as `{}`",
            counted(cases.len(), "case"),
            cases[0].name()
        );
        return Err(Stop::at(&options.case, problem));
    };
    if matches!(case, Case::Runtime(_)) {
        return Err(nothing_to_narrow(case));
    }
    let target = &registry.find(&[&options.backend])?.targets[0];
    let job = Job { large: true, group_size: options.group_size, ..Job::new(case.name(), target) };
    if let Some(why) = job.skip_reason(case, target.info()) {
        return Err(Stop::Unavailable(format!(
            "{} cannot run on {}: {why}",
            case.name(),
            target.name()
        )));
    }
    let (folder, info) = (Folder::new(options.out, case.location())?, target.info());
    let repeat = if is_simulator(target) { 1 } else { options.repeat };
    let bench = Bench { target, job, repeat };
    log.line(format!("{} on {}: {} ({})\n", case.name(), target.name(), info.name, info.driver));

    let Inquiry { checked, subject, tally } = Inquiry::of(case, &bench, log)?;
    let is_spared = checked.endangers(&bench);
    let cause = match &tally {
        Some(tally @ Tally { first: Some((_, mismatch)), .. }) => {
            log.line(format!(
                "\nfirst difference: {}\n{}\n",
                subject.title(),
                Diagnostic(&mismatch.finding)
            ));
            Cause::of(&checked, Some(&experiments::run(&*subject, &bench, tally, log)))
        }
        _ if is_spared => {
            log.line("\nIt was not run further, since it may crash or never end.");
            Cause::of(&checked, None)
        }
        _ => {
            log.line(format!("\nNothing differs in {}.", counted(repeat as usize, "run")));
            Cause::of(&checked, None)
        }
    };
    log.line(format!("\ncause: {cause}"));
    if matches!(cause, Cause::NothingWrong) {
        return Ok(Conclusion::NothingWrong);
    }

    let staged = folder.stage()?;
    let contents = subject.write_case(&bench, &staged)?;
    staged.write("explanation.txt", log.text.as_bytes())?;
    staged.load(registry)?;
    // It gets its name before it is tried, because the driver may crash on it.
    let file = staged.commit()?.join("case.yaml");
    let mut job = Job { repeat, ..Job::new(&file.display().to_string(), target) };
    let written = Case::load(registry, CaseLocation::on_disk(file))?;
    if is_simulator(target) {
        job.schedules = SCHEDULES;
    }
    let remark = match (!is_spared).then(|| job.run(&written, target)) {
        Some(outcome) if outcome.bad_input => "; it lacks something, and does not build",
        Some(outcome) if outcome.verdict != Verdict::Fail => "; it passed there when it was tried",
        _ => "",
    };
    log.line(format!("wrote {}: {contents}{remark}\nreplay: {}", job.case, job.replay()));
    Ok(Conclusion::CaseWritten)
}

/// What the checks say of a chain or a source, and the first part of it that differs, if one does.
struct Inquiry<'a> {
    checked: Checked,
    subject: Box<dyn Subject + 'a>,
    tally: Option<Tally>,
}

impl<'a> Inquiry<'a> {
    /// Of several sources, it is the first that anything is wrong with.
    fn of(case: &'a Case, bench: &Bench<'_>, log: &mut Log) -> Result<Self, Stop> {
        let kernels = match case {
            Case::Chain(chain) => {
                return stage::locate(chain, bench, Checked::run(case, None, bench, log)?);
            }
            Case::Kernel(kernels) => kernels,
            Case::Runtime(_) => return Err(nothing_to_narrow(case)),
        };
        let stored =
            kernels.expectations.iter().map(|expectation| stored_answer(kernels, expectation));
        let mut expected = stored.collect::<Result<Vec<_>, _>>()?;
        let mut units = kernels.units_for(bench.target.info()).map_err(Stop::Unavailable)?;
        loop {
            let unit = units.remove(0);
            let checked = Checked::run(case, Some(unit), bench, log)?;
            let inquiry = launches::locate((kernels, unit), &mut expected, bench, checked)?;
            if units.is_empty() || inquiry.tally.is_some() || !inquiry.checked.is_clean() {
                return Ok(inquiry);
            }
        }
    }
}

fn nothing_to_narrow(case: &Case) -> Stop {
    let problem = "it tests one thing, so there is nothing to narrow down; `coincide check` names \
                   the likely fault";
    Stop::at(case.name(), problem)
}

/// The outputs of a run that the device has failed in. Any other stop is not the device's doing.
fn broken(stop: Stop) -> Result<Outputs, Stop> {
    match stop {
        Stop::Failed(why) => Ok(Err(Box::new(Finding::new(FindingKind::Mismatch, why).into()))),
        other => Err(other),
    }
}
