//! `coincide check`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Args;
use indexmap::IndexMap;

use super::matrix::Matrix;
use super::output::{Output, create_folder, keep_apart, require_folder};
use super::place::PlaceOptions;
use super::{counted, devices, dump, note, progress, reports, say};
use crate::case::{self, Case};
use crate::check::{Diagnostic, Job, Outcome, Schedules, Verdict};
use crate::stop::printable;
use crate::{Found, Registry, Stop, Target};

#[derive(Args)]
pub struct Check {
    /// A built-in name or its leading folders, a .yaml file, or a folder of them [default: every
    /// built-in case]
    #[arg(value_name = "CASE")]
    cases: Vec<String>,
    /// scalar, sim[:PROFILE or FILE], opencl[:INDEX or NAME] or cuda[:INDEX]; may be repeated. The
    /// profiles are warp32, wave64, simd16 and embedded [default: all found, and of those warp32]
    #[arg(short, long = "backend", value_name = "BACKEND")]
    backends: Vec<String>,
    /// List the cases and run nothing
    #[arg(long)]
    list: bool,
    /// Write a JSON report
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Run each case this many times; every run must be right
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Work-items in a group, a power of two from 32 to 1024 [default: the case's or the device's]
    #[arg(long, value_name = "N", value_parser = group_size)]
    group_size: Option<u32>,
    /// Orders in which the simulator runs each case: forward, reverse, then seeded ones. With 1 it
    /// also leaves out the unoptimised build
    #[arg(long, value_name = "N", default_value_t = Schedules::DEFAULT.count, value_parser = clap::value_parser!(u32).range(1..))]
    schedules: u32,
    /// The seed of the third schedule; each further one has the next
    #[arg(long, value_name = "N", default_value_t = Schedules::DEFAULT.seed)]
    seed: u64,
    /// Run large cases on the simulator too
    #[arg(long)]
    large: bool,
    /// Exit with 1 if any case is skipped
    #[arg(long)]
    no_skips: bool,
    /// Exit with 3 if fewer devices than this are found; the scalar engine counts as one
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    expect_devices: usize,
    #[command(flatten)]
    placement: PlaceOptions,
    /// Write what each stage of a chain has made to DIR/CASE/BACKEND
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
}

pub fn group_size(text: &str) -> Result<u32, String> {
    case::chain::check_group_size(text.parse().unwrap_or(0))
}

impl Check {
    pub fn run(self, registry: &Registry) -> Result<ExitCode, Stop> {
        let cases = case::find(registry, &self.cases)?;
        if self.list {
            cases.iter().for_each(|case| say(printable(case.name())));
            return Ok(ExitCode::SUCCESS);
        }
        self.check_report_paths(&cases)?;
        if self.seed != Schedules::DEFAULT.seed && self.schedules <= 2 {
            note("note: --seed changes nothing unless --schedules is 3 or more".into());
        }
        let placed = self.placement.find(registry, cases.iter().flat_map(Case::stages))?;
        if let Some(folder) = &self.dump {
            require_folder(folder, "--dump").and_then(|()| create_folder(folder))?;
        }
        let found = registry.find(&self.backends)?;
        devices::list(&found);
        if found.targets.len() < self.expect_devices {
            let (expected, there) = (counted(self.expect_devices, "device"), found.targets.len());
            return Err(Stop::Unavailable(format!("expected {expected}, and found {there}")));
        }

        let start = Instant::now();
        let (outcomes, dumped) = self.run_all(cases, &found, &placed);
        let count = |verdict| outcomes.iter().filter(|outcome| outcome.verdict == verdict).count();
        let [passed, failed, skipped] = [Verdict::Pass, Verdict::Fail, Verdict::Skip].map(count);
        show_details(&outcomes);
        let seconds = start.elapsed().as_secs_f64();
        say(format!("\n{passed} passed, {failed} failed, {skipped} skipped in {seconds:.1} s"));

        let json = self
            .json
            .map(|path| Output::write(&path, |out| reports::json(out, &found, &outcomes, seconds)));
        let junit = self
            .junit
            .map(|path| Output::write(&path, |out| reports::junit(out, &found, &outcomes)));
        Output::commit_all(json.into_iter().chain(junit).collect::<Result<_, _>>()?)?;
        dumped?;

        if let Some(reason) =
            outcomes.iter().find(|outcome| outcome.bad_input).and_then(|bad| bad.reason.clone())
        {
            Err(Stop::BadInput(reason))
        } else if failed > 0 {
            Ok(ExitCode::FAILURE)
        } else if skipped > 0 && self.no_skips {
            Err(Stop::Failed(format!("--no-skips: {} skipped", counted(skipped, "case"))))
        } else if passed == 0 {
            Err(Stop::Unavailable("nothing could run".into()))
        } else {
            Ok(ExitCode::SUCCESS)
        }
    }

    fn check_report_paths(&self, cases: &[Case]) -> Result<(), Stop> {
        if let (Some(json), Some(junit)) = (&self.json, &self.junit) {
            keep_apart(junit, json, "the JSON report")?;
        }
        for report in self.json.iter().chain(&self.junit) {
            cases
                .iter()
                .flat_map(Case::files)
                .try_for_each(|file| keep_apart(report, &file, "part of a case"))?;
            Output::probe(report)?;
        }
        Ok(())
    }

    /// Takes the cases by value, so that each golden is freed when its row is done. A dump that
    /// cannot be written does not end the run.
    fn run_all(
        &self,
        cases: Vec<Case>,
        found: &Found,
        placed: &[(String, Target)],
    ) -> (Vec<Outcome>, Result<(), Stop>) {
        let matrix = Matrix::start(&cases, &found.targets);
        let bar = progress((cases.len() * found.targets.len()) as u64);
        let (mut outcomes, mut dumped) = (Vec::new(), Ok(()));
        for case in cases {
            let row_start = outcomes.len();
            let mut placed = placed.to_vec();
            placed.retain(|(name, _)| case.stages().iter().any(|stage| stage.name() == name));
            for target in &found.targets {
                bar.set_message(printable(&format!("{} on {}", case.name(), target.name())));
                let job = Job {
                    repeat: self.repeat,
                    group_size: self.group_size,
                    large: self.large,
                    schedules: Schedules { count: self.schedules, seed: self.seed },
                    placed: placed.clone(),
                    ..Job::new(case.name(), target)
                };
                outcomes.push(job.run_watched(&case, target, &mut |stage, products| {
                    if let Some(root) = self.dump.as_ref().filter(|_| dumped.is_ok()) {
                        dumped = dump::write(
                            &dump::folder(root, case.name(), target.name()),
                            stage,
                            products,
                        );
                    }
                }));
                bar.inc(1);
            }
            bar.suspend(|| matrix.row(&case, &outcomes[row_start..]));
        }
        (outcomes, dumped)
    }
}

/// Prints why cases were skipped, once for each backend and reason, what was waived or noted,
/// and each failure.
fn show_details(outcomes: &[Outcome]) {
    let mut skips = IndexMap::<_, Vec<&str>>::new();
    for Outcome { case, backend, reason, .. } in
        outcomes.iter().filter(|outcome| outcome.verdict == Verdict::Skip)
    {
        skips.entry((backend, reason.as_deref().unwrap_or_default())).or_default().push(case);
    }
    for ((backend, reason), cases) in skips {
        let cases =
            if let [case] = cases[..] { case.to_owned() } else { counted(cases.len(), "case") };
        say(printable(&format!("\nskip: {cases} on {backend}\n  {reason}")));
    }
    for outcome in outcomes {
        let job = format!("{} on {}", outcome.case, outcome.backend);
        for waived in &outcome.waived {
            let (finding, reason) = (&waived.finding, &waived.reason);
            let (kind, message) = (finding.kind, &finding.message);
            say(printable(&format!("\nwaived: {job}\n  {kind}: {message}\n  reason: {reason}")));
        }
        for note in &outcome.notes {
            say(printable(&format!("\nnote: {job}\n{}", Diagnostic(note))));
        }
        if let Some(why) = &outcome.unchecked {
            let why = why.replace('\n', "\n  ");
            say(printable(&format!(
                "\nnote: {job}\n  the unoptimised build was not checked: {why}"
            )));
        }
        if outcome.verdict == Verdict::Fail {
            say(printable(&format!("\n{outcome}")));
        }
    }
}
