//! Trends over the runs of a history, and physics against truth.

use coincide_runner::results::Outcome;
use maud::{Markup, html};

use super::charts::{self, Datum};
use crate::counterpart::counterpart;
use crate::physics::Plot;
use crate::{Report, duration, three_digits};

const MAX_RUNS: usize = 90;

pub fn trends(report: &Report, earlier: &[Report]) -> Markup {
    let charts =
        Vec::from_iter(report.results.iter().filter_map(|outcome| trend(outcome, report, earlier)));
    html! { @if !charts.is_empty() { div.grid { @for chart in charts { (chart) } } } }
}

fn trend(outcome: &Outcome, report: &Report, earlier: &[Report]) -> Option<Markup> {
    let runs = earlier.iter().filter_map(|run| Some((run, counterpart(run, report, outcome)?)));
    let runs = Vec::from_iter(runs.chain([(report, outcome)]));
    let runs = &runs[runs.len().saturating_sub(MAX_RUNS)..];
    let [(first, _), .., _] = runs else { return None };
    let point = |(run, outcome): &(&Report, &Outcome)| {
        let (value, origin) = (outcome.timing.as_ref()?.end_to_end.median, &run.origin);
        let (commit, driver) = (
            origin.commit.as_deref().unwrap_or("unknown"),
            &run.devices_of(&outcome.backend).next()?.driver,
        );
        let tooltip = format!(
            "{}\n{}\ncommit {commit:.12}\n{driver}\n{}",
            duration(value),
            origin.started,
            outcome.reason.as_deref().unwrap_or_default()
        );
        Some(Datum {
            value,
            tooltip: tooltip.trim_end().into(),
            is_marked: outcome.verdict.is_failure(),
        })
    };
    let points = runs.iter().map(point).collect::<Option<Vec<_>>>()?;
    let days = [(0.0, *first), (1.0, report)]
        .map(|(share, run)| (share, format!("{:.10}", run.origin.started)));
    let title = format!("{} on {}, end to end", outcome.case, outcome.backend);
    Some(html! { figure.card { figcaption { (title) } (charts::line(&title, &points, &days)) } })
}

pub fn physics(report: &Report) -> Markup {
    html! {
        @for physics in &report.physics {
            p { b { (physics.case) } span.faint { ", with the same bits on " (physics.backends.join(", ")) } }
            div.grid { @for plot in &physics.plots { (histogram(plot)) } }
        }
    }
}

fn histogram(Plot { name, mean, width, range, counts }: &Plot) -> Markup {
    let [low, high] = *range;
    let edge = |bin: usize| three_digits(low + (high - low) * bin as f64 / counts.len() as f64);
    let bar = |(bin, &count): (usize, &usize)| Datum {
        value: count as f64,
        tooltip: format!("{} to {}: {count}", edge(bin), edge(bin + 1)),
        is_marked: false,
    };
    let labels = Vec::from_iter(
        charts::ticks(*range)
            .into_iter()
            .map(|tick| ((tick - low) / (high - low), charts::plain(tick))),
    );
    html! {
        figure.card {
            figcaption {
                (name) br;
                span.faint { "mean " (three_digits(*mean)) ", width " (three_digits(*width)) ", of " (counts.iter().map(|&count| count as f64).sum::<f64>()) }
            }
            (charts::bars(name, &Vec::from_iter(counts.iter().enumerate().map(bar)), &labels))
        }
    }
}
