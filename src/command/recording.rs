//! `--metrics` and `--trace`, which the commands that run kernels share.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use coincide_core::backend::MetricGroup;
use coincide_formats::names::unknown_name;
use coincide_formats::output::Output;
use coincide_formats::text::printable;
use coincide_runner::timeline::{DEFAULT_GROUP, KernelTable, Plan, find_group};
use indexmap::IndexSet;

use super::{note, say, values};
use crate::{Recorder, Stop, Target};

#[derive(Args)]
pub struct RecordingOptions {
    /// Sample this metric group, and show a table of the kernels: `default`, or one that `coincide
    /// devices --metrics` lists
    #[arg(long, value_name = "GROUP")]
    metrics: Option<String>,
    /// Milliseconds between samples
    #[arg(long, value_name = "MS", default_value = "10", requires = "metrics", value_parser = values::sampling_period)]
    metrics_period: Duration,
    /// Write a timeline as Chrome trace JSON, for Perfetto, and show a table of the kernels
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
}

impl RecordingOptions {
    /// `None` if nothing is to be recorded.
    pub fn recorder(&self) -> Option<Recorder> {
        let metrics = self.metrics.clone().map(|group| (group, self.metrics_period));
        let traces = self.trace.is_some();
        (traces || metrics.is_some()).then(|| Recorder::planned(Plan { metrics, traces }))
    }

    /// Refuses a group that none of `targets` has, and notes those that lack it. `list` gives the
    /// groups of each, or why they are not known.
    pub fn check_group<'a, E: Display>(
        &self,
        targets: impl IntoIterator<Item = &'a Target>,
        list: impl FnOnce(&[&Target]) -> Vec<Result<Vec<MetricGroup>, E>>,
    ) -> Result<(), Stop> {
        let Some(name) = self.metrics.as_ref().filter(|name| *name != DEFAULT_GROUP) else {
            return Ok(());
        };
        let (mut targets, mut seen) = (Vec::from_iter(targets), IndexSet::new());
        targets.retain(|target| seen.insert(target.name()));
        let listed = list(&targets);
        let lacks = |groups: &Result<Vec<MetricGroup>, E>| {
            groups.as_ref().is_ok_and(|groups| find_group(groups, name).is_none())
        };
        if listed.iter().all(lacks) {
            let names = listed.iter().flatten().flatten().map(|group| group.name.as_str());
            let known: IndexSet<_> = [DEFAULT_GROUP].into_iter().chain(names).collect();
            let problem = unknown_name("metric group", name, &Vec::from_iter(known));
            return Err(Stop::at("--metrics", problem));
        }
        for (backend, groups) in targets.iter().map(|target| target.name()).zip(&listed) {
            if let Err(why) = groups {
                note(format!("note: {backend} may have no metric group `{name}`: {why}"));
            } else if lacks(groups) {
                note(format!("note: {backend} has no metric group `{name}`, so it is only timed"));
            }
        }
        Ok(())
    }

    /// The trace, if one is wanted, ready to be committed with the command's other files.
    pub fn write_trace(&self, recorder: Option<&Recorder>) -> Result<Option<Output>, Stop> {
        let wanted = self.trace.as_ref().zip(recorder);
        Ok(wanted
            .map(|(path, recorder)| Output::write(path, |out| recorder.write_trace(out)))
            .transpose()?)
    }
}

pub fn show(tables: &[KernelTable]) {
    tables.iter().for_each(|table| say(printable(&format!("\n{table}"))));
}
