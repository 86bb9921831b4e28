//! Finds the cause of a mismatch, for `coincide explain`.
//!
//! It runs the case under the simulator's checks, and narrows it down to the first stage or launch
//! that differs on the device. Experiments then run that part in other ways, and their results name
//! the cause. Last, it writes a small stand-alone case that shows the mismatch.

mod cause;
mod checks;
mod experiments;
mod folder;
mod launches;
mod log;
mod roundings;
mod shrink;
mod sources;
mod stage;
mod standalone;
#[cfg(test)]
mod tests;
mod trial;

use std::path::PathBuf;

use coincide_formats::names::counted;
use coincide_report::text::Diagnostic;
use coincide_runner::case::{self, Case, CaseLocation};
use coincide_runner::check::{Job, is_simulator, stored_answer};
use coincide_runner::results::Verdict;
use coincide_runner::{Registry, Stop};

use cause::Cause;
use checks::SimulatorChecks;
use folder::CaseFolder;
use log::Log;
use trial::{DeviceUnderTest, Narrowed, SCHEDULES, Trial};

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

/// Finds the cause of a case's failure on a backend. Each line of the explanation goes to `print`
/// as soon as it is known.
pub fn explain(
    options: ExplainOptions,
    registry: &Registry,
    print: &mut dyn FnMut(&str),
) -> Result<Conclusion, Stop> {
    let log = &mut Log::new(print);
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
    let (folder, info) = (CaseFolder::new(options.out, case.location())?, target.info());
    let repeat = if is_simulator(target) { 1 } else { options.repeat };
    let tested = DeviceUnderTest { target, job, repeat };
    log.line(format!("{} on {}: {} ({})\n", case.name(), target.name(), info.name, info.driver));

    let (checked, Narrowed { suspect, trial }) = narrow_down(case, &tested, log)?;
    let is_too_risky = checked.endangers(&tested);
    let cause = match &trial {
        Some(trial @ Trial { first: Some((_, mismatch)), .. }) => {
            log.line(format!(
                "\nfirst difference: {}\n{}\n",
                suspect.title(),
                Diagnostic(&mismatch.finding)
            ));
            Cause::of(&checked, Some(&experiments::run(&*suspect, &tested, trial, log)))
        }
        _ if is_too_risky => {
            log.line("\nIt was not run further, since it may crash or never end.");
            Cause::of(&checked, None)
        }
        _ => {
            log.line(format!("\nNothing differs in {}.", counted(repeat as usize, "run")));
            if let Case::Kernel(case) = case {
                launches::allowed_differences(case, &*suspect, target)
                    .into_iter()
                    .for_each(|line| log.line(line));
            }
            Cause::of(&checked, None)
        }
    };
    log.line(format!("\ncause: {cause}"));
    if matches!(cause, Cause::NothingWrong) {
        return Ok(Conclusion::NothingWrong);
    }

    let staged = folder.stage()?;
    let contents = suspect.write_case(&tested, &staged)?;
    staged.write("explanation.txt", log.text().as_bytes())?;
    staged.load(registry)?;
    // It gets its name before it is tried, because the driver may crash on it.
    let file = staged.commit()?.join("case.yaml");
    let mut job = Job { repeat, ..Job::new(&file.display().to_string(), target) };
    let written = Case::load(registry, CaseLocation::on_disk(file))?;
    if is_simulator(target) {
        job.schedules = SCHEDULES;
    }
    let remark = match (!is_too_risky).then(|| job.run(&written, target)) {
        Some(outcome) if outcome.bad_input => "; it lacks something, and does not build",
        Some(outcome) if outcome.verdict != Verdict::Fail => "; it passed there when it was tried",
        _ => "",
    };
    log.line(format!("wrote {}: {contents}{remark}\nreplay: {}", job.case, job.replay()));
    Ok(Conclusion::CaseWritten)
}

/// Runs the simulator's checks, and finds the first part of the case that differs on the device. Of
/// several sources, it takes the first that anything is wrong with.
fn narrow_down<'a>(
    case: &'a Case,
    tested: &DeviceUnderTest<'_>,
    log: &mut Log,
) -> Result<(SimulatorChecks, Narrowed<'a>), Stop> {
    let kernels = match case {
        Case::Chain(chain) => {
            let checked = SimulatorChecks::run(case, None, tested, log)?;
            let narrowed = stage::locate(chain, tested, &checked)?;
            return Ok((checked, narrowed));
        }
        Case::Kernel(kernels) => kernels,
        Case::Runtime(_) => return Err(nothing_to_narrow(case)),
    };
    let stored = kernels.expectations.iter().map(|expectation| stored_answer(kernels, expectation));
    let mut expected = stored.collect::<Result<Vec<_>, _>>()?;
    let mut source_files = kernels.sources_for(tested.target.info())?;
    loop {
        let source_file = source_files.remove(0);
        let checked = SimulatorChecks::run(case, Some(source_file), tested, log)?;
        let narrowed = launches::locate((kernels, source_file), &mut expected, tested, &checked)?;
        if source_files.is_empty() || narrowed.trial.is_some() || !checked.is_clean() {
            return Ok((checked, narrowed));
        }
    }
}

fn nothing_to_narrow(case: &Case) -> Stop {
    let problem = "it tests one thing, so there is nothing to narrow down; `coincide check` names \
                   the likely fault";
    Stop::at(case.name(), problem)
}
