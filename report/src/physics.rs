//! Histograms of a case's products against its generator's truth.

use coincide_runner::case::Case;
use coincide_runner::results::{Outcome, Verdict};
use serde::{Deserialize, Serialize};

const BINS: usize = 30;

#[derive(Clone, Serialize, Deserialize)]
pub struct Physics {
    pub case: String,
    /// The backends whose results were bit for bit the ones that are plotted.
    pub backends: Vec<String>,
    pub plots: Vec<Plot>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plot {
    pub name: String,
    pub mean: f64,
    pub width: f64,
    /// The bins' outer edges. The outer bins also hold what is beyond.
    pub range: [f64; 2],
    pub counts: Vec<usize>,
}

impl Physics {
    pub fn of(case: &Case, results: &[Outcome], note: impl Fn(String)) -> Option<Self> {
        let passed = results
            .iter()
            .filter(|outcome| outcome.case == case.name() && outcome.verdict == Verdict::Pass);
        let backends = Vec::from_iter(passed.map(|outcome| outcome.backend.clone()));
        let (Case::Chain(chain), false) = (case, backends.is_empty()) else { return None };
        let distributions = chain
            .distributions()
            .inspect_err(|why| note(format!("note: {} has no plots: {why}", case.name())));
        let plots = Vec::from_iter(distributions.ok()?.into_iter().filter_map(Plot::new));
        (!plots.is_empty()).then(|| Self { case: case.name().into(), backends, plots })
    }
}

impl Plot {
    fn new((name, mut values): (String, Vec<f64>)) -> Option<Self> {
        values.retain(|value| (*value as f32).is_finite());
        values.sort_by(f64::total_cmp);
        // A few far values would squeeze all others into one bin.
        let (tail, len) = (values.len() / 400, values.len());
        let (low, high) = (*values.get(tail)?, values[len - 1 - tail]);
        let range = if low < high { [low, high] } else { [low - 1.0, high + 1.0] };
        let mut counts = vec![0; BINS];
        for value in &values {
            counts[(((value - range[0]) / (range[1] - range[0]) * BINS as f64) as usize)
                .min(BINS - 1)] += 1;
        }
        let mean = values.iter().sum::<f64>() / len as f64;
        let width =
            (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / len as f64).sqrt();
        Some(Self { name, mean, width, range, counts })
    }
}
