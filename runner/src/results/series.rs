//! Repeated timings of one thing, and statistics that a few stray ones cannot move.

use serde::{Deserialize, Serialize};

/// Makes a median deviation the standard one, if values are normal.
const MEDIAN_TO_STANDARD: f64 = 1.4826;

/// In seconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub median: f64,
    /// The median of each round of runs.
    pub rounds: Vec<f64>,
}

impl Series {
    pub fn new(mut rounds: Vec<f64>) -> Self {
        // No clock resolves less, and a history need not store it.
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

/// 0 for no values.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => 0.0,
        len => sorted[(len - 1) / 2].midpoint(sorted[len / 2]),
    }
}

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
