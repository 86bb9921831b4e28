//! The figures of a benchmark, as the terminal and the page show them.

use coincide_runner::results::{Outcome, Timing};
use indicatif::DecimalBytes;

use super::{duration, three_digits};

pub const HEADINGS: [&str; 8] =
    ["end to end", "noise", "change", "per event", "events/s", "bandwidth", "copies", "memory"];

/// The figure for each of the [`HEADINGS`]. One that does not apply is empty.
pub fn of(outcome: &Outcome, timing: &Timing) -> [String; 8] {
    let (seconds, percent) =
        (timing.end_to_end.median, |share: f64| format!("{:.1}%", 100.0 * share));
    let events = timing.events.filter(|&events| events > 0);
    [
        Some(duration(seconds)),
        Some(percent(timing.end_to_end.noise() / seconds)),
        timing.baseline.map(|baseline| format!("{:+.1}%", 100.0 * (seconds / baseline - 1.0))),
        events.map(|events| duration(seconds / events as f64)),
        timing.events_per_second.map(three_digits),
        Some(percent(timing.bandwidth_share)),
        timing.copy_share.map(percent),
        outcome.peak_bytes.map(|bytes| DecimalBytes(bytes as u64).to_string()),
    ]
    .map(Option::unwrap_or_default)
}
