//! Charts as inline SVG. They take their colours from the page, and each mark has a tooltip.

use maud::{Markup, html};

use crate::duration;

/// The edges of the area that is drawn in.
const LEFT: f64 = 52.0;
const RIGHT: f64 = 340.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 130.0;
const COLOURS: usize = 8;

/// One bar or point.
pub struct Datum {
    pub value: f64,
    pub tooltip: String,
    pub is_marked: bool,
}

/// A few round numbers within a range, for an axis.
pub fn ticks([low, high]: [f64; 2]) -> Vec<f64> {
    let magnitude = 10_f64.powf(((high - low) / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|factor| factor * magnitude)
        .into_iter()
        .find(|step| (high - low) / step <= 5.0);
    let from =
        |step: f64| (0..=6).map(move |steps| ((low / step).ceil() + f64::from(steps)) * step + 0.0);
    step.into_iter().flat_map(from).filter(|&tick| tick <= high).collect()
}

/// Formats a tick without the rounding error of binary fractions.
pub fn plain(tick: f64) -> String {
    (tick as f32).to_string()
}

fn height(value: f64, [low, high]: [f64; 2]) -> f64 {
    BOTTOM - (value - low) / (high - low) * (BOTTOM - TOP)
}

fn across(share: f64) -> f64 {
    LEFT + share * (RIGHT - LEFT)
}

fn short(coordinate: f64) -> String {
    format!("{coordinate:.1}")
}

/// Draws the axes around `marks`. Each of the `labels` has its position as a fraction of the width.
fn frame(
    title: &str,
    range: [f64; 2],
    y_ticks: Vec<(f64, String)>,
    labels: &[(f64, String)],
    marks: Markup,
) -> Markup {
    html! {
        svg viewBox="0 0 372 150" role="img" aria-label=(title) {
            @for (tick, label) in y_ticks {
                @let y = short(height(tick, range));
                line x1=(LEFT) x2=(RIGHT) y1=(y) y2=(y) {}
                text x=(LEFT - 6.0) y=(y) dy="4" text-anchor="end" { (label) }
            }
            @for (share, label) in labels {
                text x=(short(across(*share))) y=(BOTTOM + 15.0) text-anchor="middle" { (label) }
            }
            (marks)
        }
    }
}

/// A bar chart of counts.
pub fn bars(title: &str, data: &[Datum], labels: &[(f64, String)]) -> Markup {
    let range = [0.0, data.iter().map(|datum| datum.value).fold(1.0, f64::max)];
    let width = (RIGHT - LEFT) / data.len() as f64;
    let marks = html! {
        @for (position, datum) in data.iter().enumerate().filter(|(_, datum)| datum.value > 0.0) {
            // One wrong row among a million must still show.
            @let top = height(datum.value, range).min(BOTTOM - 1.5);
            rect.marked[datum.is_marked] x=(short(LEFT + (position as f64 + 0.06) * width)) y=(short(top))
                width=(short(0.88 * width)) height=(short(BOTTOM - top)) { title { (datum.tooltip) } }
        }
    };
    let whole = ticks(range).into_iter().filter(|tick| tick.fract() == 0.0);
    frame(title, range, whole.map(|tick| (tick, plain(tick))).collect(), labels, marks)
}

/// A line chart of at least two times in seconds, evenly spaced.
pub fn line(title: &str, data: &[Datum], labels: &[(f64, String)]) -> Markup {
    let values = || data.iter().map(|datum| datum.value);
    // The margins keep a steady time from looking wild.
    let range = [0.95 * values().fold(f64::MAX, f64::min), 1.05 * values().fold(1e-9, f64::max)];
    let place = |(position, value): (usize, f64)| {
        [across(position as f64 / (data.len() - 1) as f64), height(value, range)].map(short)
    };
    let points = Vec::from_iter(values().enumerate().map(place));
    let marks = html! {
        polyline points=(Vec::from_iter(points.iter().map(|point| point.join(","))).join(" ")) {}
        @for ([x, y], datum) in points.iter().zip(data) {
            circle.marked[datum.is_marked] cx=(x) cy=(y) r=(if datum.is_marked { 4.5 } else { 2.5 }) { title { (datum.tooltip) } }
        }
    };
    frame(
        title,
        range,
        ticks(range).into_iter().map(|tick| (tick, duration(tick))).collect(),
        labels,
        marks,
    )
}

/// One bar of named times in seconds, with its key.
pub fn stack(parts: &[(&str, f64)]) -> Markup {
    let total: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
    let colour = |position: usize| format!("background: var(--c{})", position % COLOURS);
    html! {
        div.stack {
            @for (position, (name, seconds)) in parts.iter().enumerate() {
                div style={ (colour(position)) "; flex: " (short(1000.0 * seconds / total)) } title={ (name) " " (duration(*seconds)) } {}
            }
        }
        @for (position, (name, seconds)) in parts.iter().enumerate() {
            span.key { i style=(colour(position)) {} (name) " " span.faint { (duration(*seconds)) } } " "
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_within_their_range() {
        let shown = |range| Vec::from_iter(ticks(range).into_iter().map(plain)).join(" ");
        assert_eq!(shown([-0.31, 0.45]), "-0.2 0 0.2 0.4");
        assert_eq!(shown([0.0, 1234.0]), "0 500 1000");
        assert_eq!([shown([1.0, 1.0]), shown([f64::NAN, 1.0])], ["", ""]);
    }
}
