//! How a run ends early, and the wording of its messages.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::Stop;

pub(crate) fn report(stop: &Stop) -> ExitCode {
    // With standard error closed, the exit code is all that is left to say.
    let _ = writeln!(io::stderr(), "error: {}", printable(&stop.to_string()));
    ExitCode::from(match stop {
        Stop::BadInput(_) => 2,
        Stop::Unavailable(_) => 3,
        _ => 1,
    })
}

/// `text` with its control characters spelt out, so that a name from a file cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if let Some(byte) = crate::files::text::raw_byte(character) {
            shown.extend(byte.escape_ascii().map(char::from));
        } else if character.is_control() && !matches!(character, '\n' | '\t') {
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
