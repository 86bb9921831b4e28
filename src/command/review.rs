//! The options with which `check` and `run` fit a large project: waivers, a baseline, coverage and `--vary`.

use std::path::{Path, PathBuf};

use clap::Args;
use coincide_core::backend::Finding;
use coincide_formats::source::Source;
use coincide_report::{Report, RunKind, read};
use coincide_runner::baseline::Baseline;
use coincide_runner::case::waiver::{self, Waiver};
use coincide_runner::simulation::Simulation;

use crate::Stop;

#[derive(Args)]
pub struct ReviewOptions {
    /// Try each launch with fewer groups and with other group sizes too, where its kernel supports those
    #[arg(long)]
    vary: bool,
    /// Count how often each line of the kernels runs, and write that in the format of lcov
    #[arg(long, value_name = "FILE")]
    pub coverage: Option<PathBuf>,
    /// A YAML file of the findings that the whole project accepts
    #[arg(long, value_name = "FILE")]
    waivers: Option<String>,
    /// Print the waiver that would cover each finding
    #[arg(long)]
    pub print_waivers: bool,
    /// The JSON report of an earlier run. Only findings that it lacks fail
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

/// The files that those options name.
pub struct Review {
    pub waivers: Vec<Waiver>,
    pub baseline: Option<Baseline>,
    /// The options that name them, each after a space.
    pub options: String,
}

impl ReviewOptions {
    pub fn apply_to(&self, simulation: Simulation) -> Simulation {
        Simulation {
            varies_shapes: self.vary,
            counts_coverage: self.coverage.is_some(),
            ..simulation
        }
    }

    /// The files that are read, and what each is.
    pub fn inputs(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let waivers = self.waivers.iter().map(|path| (Path::new(path), "the file of waivers"));
        waivers.chain(self.baseline.iter().map(|path| (&**path, "the baseline")))
    }

    pub fn read(&self) -> Result<Review, Stop> {
        let read_baseline = |path: &PathBuf| {
            let source = Source::open_given(path)?;
            let report: Report = read::parse(&read::text(&source)?, &source.shown, 0)?;
            Ok::<_, Stop>(Baseline::new(report.results))
        };
        let option = |path: &String| format!(" --waivers {}", coincide_runner::check::quoted(path));
        Ok(Review {
            waivers: self
                .waivers
                .as_deref()
                .map(waiver::read_file)
                .transpose()?
                .unwrap_or_default(),
            baseline: self.baseline.as_ref().map(read_baseline).transpose()?,
            options: self.waivers.iter().map(option).collect(),
        })
    }
}

impl Review {
    /// Adds to `report` what holds for its whole run. The `further` waivers are those of its cases. A finding of the
    /// baseline has gone only if its case `is_checked`.
    pub fn conclude<'a>(
        &'a self,
        report: &mut Report,
        further: impl Iterator<Item = &'a Waiver>,
        is_checked: impl Fn(&Report, &str) -> bool,
    ) {
        for outcome in &mut report.results {
            // Under `run`, the program's own command comes last.
            let end = outcome.replay.find(" -- ").filter(|_| report.kind == RunKind::Run);
            outcome.replay.insert_str(end.unwrap_or(outcome.replay.len()), &self.options);
            report
                .coverage
                .iter_mut()
                .zip(outcome.coverage.take())
                .for_each(|(all, own)| all.add(own));
        }
        let is_sought = |kind| !report.checks_off.contains(&kind) && !report.interrupted;
        let is_checked =
            |case: &str, finding: &Finding| is_sought(finding.kind) && is_checked(report, case);
        let gone =
            self.baseline.as_ref().map(|baseline| baseline.gone(&report.results, is_checked));
        let waivers = self.waivers.iter().chain(further).filter(|waiver| is_sought(waiver.kind));
        (report.gone, report.unused_waivers) =
            (gone, waivers.map(|waiver| waiver.name.clone()).collect());
        report.drop_used_waivers();
    }
}
