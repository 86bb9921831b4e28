//! The table of one backend's kernels, as text and as JSON.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use coincide_core::backend::{Metric, MetricGroup, MetricValue};
use indexmap::IndexMap;
use serde::Serialize;

use super::log::{Log, Tally};

const NO_DATA: &str = "no data";

/// The time and the metrics of each kernel on one backend. Later releases may add keys to its JSON,
/// but never remove or change one.
#[derive(Serialize)]
pub struct KernelTable {
    backend: String,
    group: Option<MetricGroup>,
    /// The slowest first.
    kernels: Vec<Row>,
    dropped: Dropped,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    kernel: String,
    calls: u64,
    seconds: Option<f64>,
    estimated: bool,
    share: Option<f64>,
    samples: u64,
    values: IndexMap<String, Option<MetricValue>>,
}

#[derive(Serialize)]
struct Dropped {
    samples: u64,
    trace_samples: u64,
    trace_spans: u64,
}

impl KernelTable {
    pub(super) fn of(backend: &str, log: &Log) -> Self {
        let mut tallies = Vec::from_iter(&log.kernels);
        tallies.sort_by_key(|(kernel, tally)| (Reverse(tally.nanoseconds()), *kernel));
        let seconds = |tally: &Tally| tally.nanoseconds().map(|time| time as f64 / 1e9);
        let total: f64 = log.kernels.values().filter_map(seconds).sum();
        let metrics = || log.group.iter().flat_map(|group| &group.metrics).enumerate();
        let row = |(kernel, tally): (&String, &Tally)| Row {
            kernel: kernel.clone(),
            calls: tally.calls,
            seconds: seconds(tally),
            estimated: tally.is_estimated(),
            share: seconds(tally).filter(|_| total > 0.0).map(|own| own / total),
            samples: tally.samples,
            values: metrics().map(|(at, one)| (one.name.clone(), tally.value(at, one))).collect(),
        };
        Self {
            backend: backend.to_owned(),
            group: log.group.clone(),
            kernels: tallies.into_iter().map(row).collect(),
            dropped: Dropped {
                samples: log.lost_samples,
                trace_samples: log.untraced_samples,
                trace_spans: log.dropped_spans,
            },
            warnings: log.warnings.iter().cloned().collect(),
        }
    }

    /// The heading, and then each row.
    fn cells(&self) -> Vec<Vec<String>> {
        let mut heading = Vec::from(["kernel", "calls", "time", "share"].map(String::from));
        if let Some(group) = &self.group {
            heading.push("samples".into());
            heading.extend(group.metrics.iter().map(label));
        }
        let row = |row: &Row| {
            let time = row.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            let mut cells = vec![
                row.kernel.clone(),
                row.calls.to_string(),
                time.map_or(NO_DATA.into(), |time| {
                    format!("{}{time:.1?}", if row.estimated { "~" } else { "" })
                }),
                row.share.map_or(NO_DATA.into(), |share| format!("{:.1}%", share * 100.0)),
            ];
            if let Some(group) = &self.group {
                cells.push(row.samples.to_string());
                cells.extend(group.metrics.iter().map(|metric| shown(row.values[&metric.name])));
            }
            cells
        };
        [heading].into_iter().chain(self.kernels.iter().map(row)).collect()
    }
}

/// A metric's name, with its unit.
pub fn label(Metric { name, unit, .. }: &Metric) -> String {
    if unit.is_empty() { name.clone() } else { format!("{name} ({unit})") }
}

fn shown(value: Option<MetricValue>) -> String {
    match value {
        Some(MetricValue::Integer(whole)) => whole.to_string(),
        Some(MetricValue::Float(x)) if x.abs() >= 1000.0 => format!("{x:.0}"),
        // What is small must not read as zero.
        Some(MetricValue::Float(x)) if x != 0.0 && x.abs() < 0.1 => format!("{x:.1e}"),
        Some(MetricValue::Float(x)) => format!("{x:.2}"),
        _ => NO_DATA.into(),
    }
}

impl fmt::Display for KernelTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "kernels on {}, ", self.backend)?;
        match &self.group {
            Some(group) if group.simulated => {
                write!(out, "with simulated metrics `{}`", group.name)?
            }
            Some(group) => write!(out, "with metrics `{}`", group.name)?,
            None => write!(out, "without metrics")?,
        }
        let cells = self.cells();
        let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max();
        let widths = Vec::from_iter((0..cells[0].len()).filter_map(width));
        for row in &cells {
            write!(out, "\n  {:1$}", row[0], widths[0])?;
            row.iter()
                .zip(&widths)
                .skip(1)
                .try_for_each(|(cell, width)| write!(out, "  {cell:>width$}"))?;
        }
        let Dropped { samples, trace_samples, trace_spans } = self.dropped;
        if samples > 0 {
            write!(out, "\n  samples dropped: {samples}; try a longer period")?;
        }
        if trace_samples + trace_spans > 0 {
            write!(
                out,
                "\n  dropped from the trace, and not from this table: {trace_spans} spans, {trace_samples} samples"
            )?;
        }
        self.warnings.iter().try_for_each(|warning| write!(out, "\n  warning: {warning}"))
    }
}
