//! A soak runs the generated cases again and again, each time with fresh events, and compares the
//! results with those of the scalar engine.

use std::path::{self, Path};
use std::str::FromStr;
use std::time::{Duration, Instant};

use coincide_formats::output::{Output, cannot_write, create_folder};
use coincide_formats::temporary::TemporaryFolder;
use coincide_formats::{InputError, yaml};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::case::{self, Case, CaseLocation, ChainCase};
use crate::results::{Outcome, Verdict};
use crate::worker::Cancellation;
use crate::{Registry, Stop};

/// How long a soak goes on.
#[derive(Clone, Copy, Serialize)]
pub enum SoakLength {
    /// No case is started after this time.
    Time(Duration),
    /// This many rounds, in each of which every case gets one fresh input.
    Rounds(u64),
}

/// The text is neither a time nor a number of rounds.
#[derive(Debug, thiserror::Error)]
#[error("give a time such as 90s, 10m or 2h, or a number of inputs for each case such as 20x")]
pub struct InvalidLength;

impl FromStr for SoakLength {
    type Err = InvalidLength;

    fn from_str(text: &str) -> Result<Self, InvalidLength> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let time = |seconds: f64| {
            let time =
                Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok();
            time.filter(|time| !time.is_zero()).map(Self::Time)
        };
        let length = match unit {
            "x" => number.trim().parse().ok().filter(|&rounds| rounds > 0).map(Self::Rounds),
            "" | "s" => time(1.0),
            "m" | "min" => time(60.0),
            "h" => time(3600.0),
            _ => None,
        };
        length.ok_or(InvalidLength)
    }
}

/// Why a soak cannot take `case`, if it cannot. `large` says whether large cases are asked for.
fn skip_reason(case: &Case, large: bool) -> Option<&'static str> {
    if !matches!(case, Case::Chain(case) if case.seed().is_some()) {
        return Some("a soak needs a chain's case with `input.generate`");
    }
    let is_left_out = case.is_large() && !large && !case.location().is_named;
    is_left_out.then_some("the case is large; name it in full, or add --large")
}

/// Drops the built-in cases that a soak cannot take. The user's own, and any that are named in
/// full, remain and are reported as skipped.
pub fn keep_generated(cases: &mut Vec<Case>, large: bool) -> Result<(), InputError> {
    if cases.iter().all(|case| skip_reason(case, large).is_some()) {
        let problem = "it needs a chain's case with `input.generate`, and none is among these";
        return Err(InputError::at("--soak", problem));
    }
    cases.retain(|case| {
        let location = case.location();
        skip_reason(case, large).is_none() || location.is_named || !location.is_builtin
    });
    Ok(())
}

/// The settings of a soak, and the callbacks through which it reports.
pub struct Soak<'a> {
    /// Holds the chains that the cases name.
    pub registry: &'a Registry,
    /// When the soak ends.
    pub length: SoakLength,
    /// Decides the events of every round.
    pub seed: u64,
    /// Whether large cases take part even if they are not named in full.
    pub large: bool,
    /// The folder for the cases that fail.
    pub failures: &'a Path,
    /// Ends the soak early.
    pub cancellation: &'a Cancellation,
    /// Is given the fraction of the soak that is done, from 0 to 1.
    pub on_progress: &'a dyn Fn(f64),
    /// Is given the name of a case that has failed, and the file in which it is saved.
    pub on_saved: &'a dyn Fn(&str, &Path),
}

impl Soak<'_> {
    /// Returns one result for each case and backend: its first failure, or else its last pass. After
    /// a case fails, the soak stops running it. `run` runs one case on all `backends`.
    pub fn run(
        &self,
        cases: &[Case],
        backends: &[&str],
        run: impl Fn(&Case) -> Vec<Outcome>,
    ) -> Result<Vec<Outcome>, Stop> {
        let scratch =
            TemporaryFolder::new().map_err(|error| cannot_write(&std::env::temp_dir(), &error))?;
        let not_run = |case: &Case, backend: &str| Outcome {
            case: case.name().into(),
            backend: backend.into(),
            reason: Some(
                skip_reason(case, self.large).unwrap_or("the soak ended before its turn").into(),
            ),
            ..Outcome::default()
        };
        let mut rows = Vec::from_iter(
            cases
                .iter()
                .map(|case| Vec::from_iter(backends.iter().map(|backend| not_run(case, backend)))),
        );
        let start = Instant::now();
        let fraction_done = |round: u64| match self.length {
            SoakLength::Time(time) => start.elapsed().div_duration_f64(time),
            SoakLength::Rounds(rounds) => round as f64 / rounds as f64,
        };
        let should_run = |row: &[Outcome], round| {
            round == 0
                || row.iter().all(|outcome| !outcome.verdict.is_failure())
                    && row.iter().any(|outcome| outcome.verdict == Verdict::Pass)
        };
        for round in 0.. {
            let mut has_run = false;
            for (case, row) in cases.iter().zip(&mut rows) {
                if skip_reason(case, self.large).is_some() || !should_run(row, round) {
                    continue;
                }
                let (Case::Chain(case), true) =
                    (case, fraction_done(round) < 1.0 && !self.cancellation.is_raised())
                else {
                    break;
                };
                (self.on_progress)(fraction_done(round));
                self.run_once(case, round, scratch.path(), row, &run)?;
                has_run = true;
            }
            if !has_run {
                break;
            }
        }
        Ok(rows.concat())
    }

    fn run_once(
        &self,
        case: &ChainCase,
        round: u64,
        scratch: &Path,
        row: &mut [Outcome],
        run: impl Fn(&Case) -> Vec<Outcome>,
    ) -> Result<(), Stop> {
        // The seed depends on no other case, so a shard gets the same events as an unsharded run.
        let hash = blake3::hash(format!("{} {round} {}", self.seed, case.location.name).as_bytes());
        let seed = bytemuck::pod_read_unaligned::<u64>(&hash.as_bytes()[..8]) >> 11;
        let plain = |letter: char| if letter.is_alphanumeric() { letter } else { '-' };
        let stem =
            String::from_iter(case.location.name.trim_end_matches(".yaml").chars().map(plain));
        let stem =
            stem[stem.ceil_char_boundary(stem.len().saturating_sub(100))..].trim_matches('-');
        let (saved, file) =
            (self.failures.join(format!("{stem}-{seed}.yaml")), scratch.join("case.yaml"));
        let text = with_seed(case, seed)?;
        std::fs::write(&file, &text).map_err(|error| cannot_write(&file, &error))?;

        let location = CaseLocation {
            file,
            is_named: case.location.is_named,
            ..CaseLocation::on_disk(saved.clone())
        };
        let outcomes = run(&Case::load(self.registry, location)?);
        if outcomes.iter().any(|outcome| outcome.verdict.is_failure()) {
            create_folder(self.failures)?;
            Output::commit_all(vec![Output::write(&saved, |out| out.write_all(text.as_bytes()))?])?;
            (self.on_saved)(&case.location.name, &saved);
        }
        for (kept, mut outcome) in row.iter_mut().zip(outcomes) {
            if !outcome.verdict.is_failure() {
                outcome.replay.clear();
            }
            if outcome.verdict != Verdict::Skip || kept.verdict == Verdict::Skip {
                let soaked =
                    Some(kept.soaked.unwrap_or(0) + u64::from(outcome.verdict != Verdict::Skip));
                *kept = Outcome {
                    case: kept.case.clone(),
                    seconds: kept.seconds + outcome.seconds,
                    soaked,
                    ..outcome
                };
            }
        }
        Ok(())
    }
}

/// The text of a case like `case`, with other events and no stored golden, that works in any folder.
fn with_seed(case: &ChainCase, seed: u64) -> Result<String, Stop> {
    let mut definition = case.definition.clone();
    for (_, file) in definition.file_parameters(&*case.chain) {
        *file =
            path::absolute(&*file).map_err(|error| Stop::at(&file, error))?.display().to_string();
    }
    definition.input.generate.iter_mut().for_each(|generate| generate.seed = seed);
    let mut keys: IndexMap<String, Value> = case::read(&case.location)?.0.parse()?;
    keys.retain(|key, _| !["hashes", "plots"].contains(&key.as_str()));
    keys.insert("description".into(), format!("{} with other events.", case.location.name).into());
    keys.insert("parameters".into(), json!(definition.parameters));
    keys.insert("input".into(), json!({"generate": definition.input.generate}));
    keys.insert("golden".into(), "reference".into());
    Ok(yaml::to_string(&keys)?)
}
