//! Describes outcomes and findings in plain text, for the terminal, the test harness and JUnit.

mod diagnostic;

use std::fmt;

use coincide_runner::results::{LocatedFinding, Outcome, Verdict};

pub use diagnostic::Diagnostic;

/// Displays an outcome: its verdict, its findings and the command that replays it.
pub struct OutcomeText<'a>(pub &'a Outcome);

impl fmt::Display for OutcomeText<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(outcome) = self;
        writeln!(formatter, "{}: {} on {}", outcome.verdict, outcome.case, outcome.backend)?;
        for LocatedFinding { finding, .. } in &outcome.findings {
            writeln!(formatter, "{}", Diagnostic(finding))?;
        }
        if let Some(reason) = &outcome.reason {
            writeln!(formatter, "  {}", reason.replace('\n', "\n  "))?;
        }
        if let Some(known) = outcome.known.as_ref().filter(|_| outcome.verdict == Verdict::Known) {
            writeln!(formatter, "  expected: {}", known.reason.replace('\n', "\n  "))?;
        }
        if outcome.hashes.len() > outcome.sources.len().max(1) {
            writeln!(
                formatter,
                "  flaky: {} runs gave {} different results",
                outcome.repeats,
                outcome.hashes.len()
            )?;
        }
        if outcome.backend == "scalar" && outcome.findings.iter().any(|found| found.stage.is_some())
        {
            writeln!(
                formatter,
                "  help: goldens come from this engine, so it or the case has changed since `coincide bless`"
            )?;
        }
        write!(formatter, "  replay: {}", outcome.replay)
    }
}
