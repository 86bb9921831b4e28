//! `check --soak`: the cases again and again, each time with fresh events, against the scalar engine.

use std::path::{self, Path};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::{note, progress_by_share};
use crate::{Registry, Stop};
use coincide_formats::output::{Output, cannot_write, create_folder};
use coincide_formats::temporary::TemporaryFolder;
use coincide_formats::yaml;
use coincide_runner::case::{self, Case, CaseLocation, ChainCase};
use coincide_runner::results::{Outcome, Verdict};
use coincide_runner::worker::Cancellation;

#[derive(Clone, Copy, Serialize)]
pub enum Length {
    Time(Duration),
    /// In each, every case gets one fresh input.
    Rounds(u64),
}

impl Length {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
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
        length.ok_or(
            "give a time such as 90s, 10m or 2h, or a number of inputs for each case such as 20x",
        )
    }
}

/// Why a soak cannot take `case`, if it cannot. `large` says whether large cases are asked for.
fn obstacle(case: &Case, large: bool) -> Option<&'static str> {
    if !matches!(case, Case::Chain(case) if case.seed().is_some()) {
        return Some("a soak needs a chain's case with `input.generate`");
    }
    let is_left_out = case.is_large() && !large && !case.location().is_named;
    is_left_out.then_some("the case is large; name it in full, or add --large")
}

/// Drops the built-in cases that a soak cannot take. The user's own, and any that are named in
/// full, remain and are reported as skipped.
pub fn keep_generated(cases: &mut Vec<Case>, large: bool) -> Result<(), Stop> {
    if cases.iter().all(|case| obstacle(case, large).is_some()) {
        let problem = "it needs a chain's case with `input.generate`, and none is among these";
        return Err(Stop::at("--soak", problem));
    }
    cases.retain(|case| {
        let location = case.location();
        obstacle(case, large).is_none() || location.is_named || !location.is_builtin
    });
    Ok(())
}

pub struct Soak<'a> {
    pub registry: &'a Registry,
    pub length: Length,
    pub seed: u64,
    /// Whether large cases take part even if they are not named in full.
    pub large: bool,
    /// The folder for the cases that fail.
    pub failures: &'a Path,
    pub halt: &'a Cancellation,
}

impl Soak<'_> {
    /// One result for each case and backend: its first failure, after which the case rests, or else its
    /// last pass. `run` runs a case on all `backends`.
    pub fn run(
        &self,
        cases: &[Case],
        backends: &[&str],
        run: impl Fn(&Case) -> Vec<Outcome>,
    ) -> Result<Vec<Outcome>, Stop> {
        let scratch =
            TemporaryFolder::new().map_err(|error| cannot_write(&std::env::temp_dir(), &error))?;
        let unrun = |case: &Case, backend: &str| Outcome {
            case: case.name().into(),
            backend: backend.into(),
            reason: Some(
                obstacle(case, self.large).unwrap_or("the soak ended before its turn").into(),
            ),
            ..Outcome::default()
        };
        let mut rows = Vec::from_iter(
            cases
                .iter()
                .map(|case| Vec::from_iter(backends.iter().map(|backend| unrun(case, backend)))),
        );
        let (start, bar) = (Instant::now(), progress_by_share());
        let done = |round: u64| match self.length {
            Length::Time(time) => start.elapsed().div_duration_f64(time),
            Length::Rounds(rounds) => round as f64 / rounds as f64,
        };
        let goes_on = |row: &[Outcome], round| {
            round == 0
                || row.iter().all(|outcome| !outcome.verdict.is_failure())
                    && row.iter().any(|outcome| outcome.verdict == Verdict::Pass)
        };
        for round in 0.. {
            let mut has_run = false;
            for (case, row) in cases.iter().zip(&mut rows) {
                if obstacle(case, self.large).is_some() || !goes_on(row, round) {
                    continue;
                }
                let (Case::Chain(case), true) = (case, done(round) < 1.0 && !self.halt.is_raised())
                else {
                    break;
                };
                bar(done(round));
                self.once(case, round, scratch.path(), row, &run)?;
                has_run = true;
            }
            if !has_run {
                break;
            }
        }
        Ok(rows.concat())
    }

    fn once(
        &self,
        case: &ChainCase,
        round: u64,
        scratch: &Path,
        row: &mut [Outcome],
        run: impl Fn(&Case) -> Vec<Outcome>,
    ) -> Result<(), Stop> {
        // It depends on no other case, so shards get the events that one run would.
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
            note(format!(
                "{} has failed with fresh events, which are saved as {}",
                case.location.name,
                saved.display()
            ));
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
