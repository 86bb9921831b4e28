//! Repeated timings of one thing, with statistics that a few outliers cannot move.

use serde::{Deserialize, Serialize};

/// For normally distributed values, this factor turns the median absolute deviation into the
/// standard deviation.
const MEDIAN_TO_STANDARD: f64 = 1.4826;

/// The times of several rounds of runs, in seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// The median of the rounds.
    pub median: f64,
    /// The median of each round of runs.
    pub rounds: Vec<f64>,
}

impl Series {
    /// Rounds the times to nanoseconds, and finds their median.
    pub fn new(mut rounds: Vec<f64>) -> Self {
        // No clock resolves less than a nanosecond, so a history need not store more digits.
        let to_nanoseconds = |seconds: f64| (seconds * 1e9).round() / 1e9;
        rounds.iter_mut().for_each(|round| *round = to_nanoseconds(*round));
        Self { median: to_nanoseconds(median(&rounds)), rounds }
    }

    /// The standard error of the median.
    pub fn noise(&self) -> f64 {
        let per_round = std::f64::consts::FRAC_PI_2 / self.rounds.len().max(1) as f64;
        deviation(&self.rounds) * per_round.sqrt()
    }
}

/// The median of `values`, or 0 if there are none.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => 0.0,
        len => sorted[(len - 1) / 2].midpoint(sorted[len / 2]),
    }
}

/// An estimate of the standard deviation that ignores outliers.
pub fn deviation(values: &[f64]) -> f64 {
    let centre = median(values);
    MEDIAN_TO_STANDARD * median(&Vec::from_iter(values.iter().map(|value| (value - centre).abs())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stray_value_moves_neither_the_median_nor_the_deviation() {
        for last in [6.0, 1e9] {
            let values = [3.0, 1.0, 2.0, 5.0, 4.0, last];
            assert_eq!((median(&values), deviation(&values)), (3.5, 1.5 * MEDIAN_TO_STANDARD));
        }
    }
}
