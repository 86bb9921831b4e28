//! The user's choice of how the simulator runs kernels, such as that of `--checks` and `--threads`.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use coincide_core::backend::{CheckSet, FindingKind};
use serde::{Deserialize, Serialize};

/// The word of `--checks` that makes a stored NaN or infinity a fault.
const NON_FINITE: &str = "non-finite";

/// The most host threads that one simulated launch may be given.
pub const MAX_THREADS: usize = 1024;

/// How the simulator runs kernels. The default has every check on, and uses every core.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Simulation {
    /// The kinds of fault to look for.
    pub checks: Checks,
    /// The most host threads for one launch, if the user has limited them.
    pub threads: Option<NonZeroUsize>,
    /// Whether each launch is tried in other shapes too.
    pub varies_shapes: bool,
    /// Whether the lines that run are counted.
    pub counts_coverage: bool,
}

impl Simulation {
    /// The command-line options that select this, each after a space.
    pub fn options(self) -> String {
        let checks =
            (self.checks != Checks::default()).then(|| format!(" --checks {}", self.checks));
        let threads = self.threads.map(|threads| format!(" --threads {threads}"));
        checks
            .into_iter()
            .chain(threads)
            .chain(self.varies_shapes.then(|| " --vary".into()))
            .collect()
    }
}

/// A [`CheckSet`] that is parsed and displayed as the value of `--checks`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks(pub CheckSet);

impl Checks {
    /// Whether faults of this `kind` are looked for.
    pub fn contains(self, kind: FindingKind) -> bool {
        self.0.contains(kind)
    }

    /// The kinds that are looked for in a case by default, and that are switched off here.
    pub fn off(self) -> Vec<FindingKind> {
        let mut off = self.off_in_programs();
        // A case has no host code.
        off.retain(|&kind| kind != FindingKind::ApiError);
        off
    }

    /// Likewise for a whole program.
    pub fn off_in_programs(self) -> Vec<FindingKind> {
        let mut usual = Vec::from(Self::default());
        usual.retain(|&kind| !self.contains(kind));
        usual
    }

    /// Whether one of the checks needs a case to run in more than one order.
    pub fn need_schedules(self) -> bool {
        self.contains(FindingKind::Race) || self.contains(FindingKind::OrderDependence)
    }
}

impl From<Vec<FindingKind>> for Checks {
    fn from(kinds: Vec<FindingKind>) -> Self {
        Self(CheckSet::from_iter(kinds))
    }
}

impl From<Checks> for Vec<FindingKind> {
    fn from(checks: Checks) -> Self {
        CheckSet::KINDS.into_iter().filter(|&kind| checks.contains(kind)).collect()
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            CheckSet::NONE => formatter.write_str("none"),
            _ => {
                formatter.write_str(&join_kinds(&Vec::from(*self), ","))?;
                if self.0.forbids_non_finite { write!(formatter, ",{NON_FINITE}") } else { Ok(()) }
            }
        }
    }
}

/// The names of `kinds`, with `separator` between them.
pub fn join_kinds(kinds: &[FindingKind], separator: &str) -> String {
    Vec::from_iter(kinds.iter().map(FindingKind::to_string)).join(separator)
}

/// Why a text is not a value of `--checks`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidChecks {
    /// The list has `mismatch`.
    #[error("a mismatch is always reported, so it is not a check; {}", choices())]
    Mismatch,
    /// The list, or an item of it, is empty.
    #[error("a name is missing; {}", choices())]
    Empty,
    /// The list has this word, which names no check.
    #[error("there is no check `{word}`; {choices}", word = .0, choices = choices())]
    Unknown(String),
}

fn choices() -> String {
    format!(
        "choose from {}, {NON_FINITE}, default, none and all",
        join_kinds(&CheckSet::KINDS, ", ")
    )
}

impl FromStr for Checks {
    type Err = InvalidChecks;

    /// Parses words with commas between them. Each word adds its kinds to the set.
    fn from_str(text: &str) -> Result<Self, InvalidChecks> {
        let (mut kinds, mut forbids_non_finite) = (Vec::new(), false);
        for word in text.split(',').map(str::trim) {
            match word {
                "none" => {}
                "default" => kinds.extend(Vec::from(Self::default())),
                "all" | NON_FINITE => {
                    kinds.extend(
                        CheckSet::KINDS
                            .into_iter()
                            .filter(|&kind| word == "all" || kind == FindingKind::Arithmetic),
                    );
                    forbids_non_finite = true;
                }
                "mismatch" => return Err(InvalidChecks::Mismatch),
                "" => return Err(InvalidChecks::Empty),
                _ => {
                    let kind = CheckSet::KINDS.into_iter().find(|kind| kind.to_string() == word);
                    kinds.push(kind.ok_or_else(|| InvalidChecks::Unknown(word.to_owned()))?);
                }
            }
        }
        let mut checks = Self::from(kinds);
        checks.0.forbids_non_finite = forbids_non_finite;
        Ok(checks)
    }
}

/// The text given to [`parse_threads`] is not a sensible number of threads.
#[derive(Debug, thiserror::Error)]
#[error("give a whole number from 1 to {MAX_THREADS}")]
pub struct InvalidThreads;

/// Parses the value of `--threads`.
pub fn parse_threads(text: &str) -> Result<NonZeroUsize, InvalidThreads> {
    let threads = text.trim().parse::<NonZeroUsize>().ok();
    threads.filter(|threads| threads.get() <= MAX_THREADS).ok_or(InvalidThreads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_of_checks_is_parsed_from_its_own_text() {
        for bits in 0..1_u32 << CheckSet::KINDS.len() {
            let chosen = (0..).zip(CheckSet::KINDS).filter(|(bit, _)| bits >> bit & 1 == 1);
            let checks = Checks(chosen.map(|(_, kind)| kind).collect());
            assert_eq!(checks.to_string().parse(), Ok(checks));
        }
    }

    #[test]
    fn each_word_adds_its_kinds() {
        assert_eq!("none, hang,hang".parse(), Ok(Checks::from(vec![FindingKind::Hang])));
        assert_eq!("race,default".parse(), Ok(Checks::default()));
        assert_eq!("all".parse::<Checks>().unwrap().off(), []);
    }
}
