use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

/// Why a run ends before it has verdicts. Each kind has its own exit code.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// A device failed while it worked: exit code 1.
    #[error("{0}")]
    Failed(String),
    /// Bad usage or bad input: exit code 2.
    #[error("{0}")]
    BadInput(String),
    /// A backend that was asked for is missing, or nothing could run: exit code 3.
    #[error("{0}")]
    Unavailable(String),
}

impl Stop {
    /// Bad input, found at `place`.
    pub(crate) fn at(place: impl Display, problem: impl Display) -> Self {
        Self::BadInput(format!("{place}: {problem}"))
    }

    pub(crate) fn report(&self) -> ExitCode {
        // With standard error closed, the exit code is all that is left to say.
        let _ = writeln!(io::stderr(), "error: {}", printable(&self.to_string()));
        ExitCode::from(match self {
            Self::Failed(_) => 1,
            Self::BadInput(_) => 2,
            Self::Unavailable(_) => 3,
        })
    }
}

/// `text` with its control characters spelt out, so that a name from a file cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Says that `name` is no `kind`, and offers the nearest of `known` or else all of them.
pub(crate) fn unknown_name(kind: &str, name: &str, known: &[&str]) -> String {
    match coincide_core::closest_name(name, known.iter().copied()) {
        Some(closest) => format!("there is no {kind} `{name}`; did you mean `{closest}`?"),
        None if known.is_empty() => format!("there is no {kind} `{name}`, nor any other"),
        None => format!("there is no {kind} `{name}`; choose from {}", known.join(", ")),
    }
}
