//! A benchmark's figures, and where the time went.

use coincide_runner::results::{Outcome, Series, Timing};
use indexmap::IndexMap;
use maud::{Markup, html};

use super::verdicts::badge;
use super::{charts, family};
use crate::{Report, duration, figures, three_digits};

fn timed(report: &Report) -> impl Iterator<Item = (usize, &Outcome, &Timing)> {
    report
        .results
        .iter()
        .enumerate()
        .filter_map(|(position, outcome)| Some((position, outcome, outcome.timing.as_ref()?)))
}

pub fn table(report: &Report) -> Markup {
    let bandwidths = IndexMap::<_, _>::from_iter(
        timed(report).map(|(_, outcome, timing)| (&outcome.backend, timing.bandwidth)),
    );
    let rate = |bytes: f64| format!("{} GB/s", three_digits(bytes / 1e9));
    html! {
        @if !bandwidths.is_empty() { div.card {
            table.wide {
                thead { tr { th { "case" } th { "backend" } th {} @for heading in figures::HEADINGS { th.number { (heading) } } } }
                tbody { @for (position, outcome, timing) in timed(report) { tr {
                    td { (outcome.case) } td { (outcome.backend) } td { (badge(position, outcome)) }
                    @for figure in figures::of(outcome, timing) { td.number { (figure) } }
                } } }
            }
            p.faint {
                "Change is against the baseline. Bandwidth is the share of the device's that the least traffic takes, "
                "and copies the share of the time that they take at best. "
                @for (backend, measured) in bandwidths {
                    (backend) " copies " (rate(measured.on_device)) ", " (rate(measured.to_device)) " from the host and " (rate(measured.to_host)) " to it. "
                }
            }
        } }
    }
}

pub fn stages(report: &Report) -> Markup {
    let mut checked = IndexMap::<_, IndexMap<&str, f64>>::new();
    for outcome in &report.results {
        for (stage, seconds) in &outcome.stage_seconds {
            *checked
                .entry((family(&outcome.case), &outcome.backend))
                .or_default()
                .entry(stage)
                .or_default() += seconds;
        }
    }
    html! {
        @if !checked.is_empty() { div.card {
            p.faint { "The host's time for each stage alone, with its copies, over all cases of a folder. For the device's own, run `coincide bench`." }
            @for ((family, backend), stages) in checked {
                div.row { b { (family) } " on " (backend) (charts::stack(&Vec::from_iter(stages))) }
            }
        } }
        @for (_, outcome, timing) in timed(report) {
            @let parts = if timing.stages.is_empty() { &timing.kernels } else { &timing.stages };
            div.card {
                b { (outcome.case) } " on " (outcome.backend)
                (charts::stack(&Vec::from_iter(parts.iter().map(|(name, series)| (&**name, series.median)))))
                (kernels(&timing.kernels))
            }
        }
    }
}

fn kernels(kernels: &IndexMap<String, Series>) -> Markup {
    let mut longest_first = Vec::from_iter(kernels);
    longest_first.sort_by(|(_, one), (_, other)| other.median.total_cmp(&one.median));
    html! {
        details {
            summary.faint { "Kernels" }
            table {
                thead { tr { th { "kernel" } th.number { "all its launches" } th.number { "noise" } } }
                tbody { @for (name, series) in longest_first {
                    tr { td { (name) } td.number { (duration(series.median)) } td.number { (duration(series.noise())) } }
                } }
            }
        }
    }
}
