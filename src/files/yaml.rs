//! The only module that knows which YAML library is in use.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Stop;

const MAX_BYTES: usize = 256 << 10;
/// The scanner takes time quadratic in the depth of brackets before it refuses them.
const MAX_DEPTH: usize = 128;

pub fn parse<T: DeserializeOwned>(text: &str, path: &str) -> Result<T, Stop> {
    if text.len() > MAX_BYTES {
        return Err(Stop::at(path, format!("a YAML file may have at most {MAX_BYTES} bytes")));
    }
    if bracket_depth(text) > MAX_DEPTH {
        return Err(Stop::at(path, format!("brackets may nest at most {MAX_DEPTH} deep")));
    }
    // Only the untyped parser refuses a key that a map has twice.
    let parsed =
        serde_yaml::from_str::<serde_yaml::Value>(text).and_then(|_| serde_yaml::from_str(text));
    parsed.map_err(|error| {
        let message = error.to_string();
        let Some(place) = error.location() else {
            return Stop::at(path, message);
        };
        let (line, column) = (place.line(), place.column());
        let message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
        let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        Stop::at(
            format!("{path}:{line}:{column}"),
            with_suggestion(message) + invisible_cause(source),
        )
    })
}

fn bracket_depth(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'[' | b'{' => *depth += 1,
            b']' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// What may be wrong with a line that looks right.
fn invisible_cause(line: &str) -> &'static str {
    if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if line.contains('\u{a0}') {
        "; the line has a no-break space, so retype it"
    } else {
        ""
    }
}

/// Serde names an unknown key and then the known ones, each in backticks.
fn with_suggestion(message: String) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| message.contains("unknown "));
    match unknown.and_then(|unknown| coincide_core::closest_name(unknown, quoted)) {
        Some(closest) => format!("{message}; did you mean `{closest}`?"),
        None => message,
    }
}

pub fn to_string(value: &impl Serialize) -> Result<String, Stop> {
    serde_yaml::to_string(value).map_err(|error| Stop::Failed(error.to_string()))
}
