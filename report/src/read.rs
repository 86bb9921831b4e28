//! Reads a JSON report, with errors that give the line and the column.

use coincide_formats::InputError;
use coincide_formats::source::Source;
use coincide_formats::text;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::FORMAT;

/// The largest report that will be read.
pub const MAX_BYTES: usize = 1 << 30;

/// Reads all of `source` as text.
pub fn text(source: &Source) -> Result<String, InputError> {
    let bytes = source.start(MAX_BYTES + 1)?;
    if bytes.len() > MAX_BYTES {
        return Err(source.error(format!("a report may have at most {MAX_BYTES} bytes")));
    }
    Ok(text::decode(&bytes, &source.shown)?.into_owned())
}

/// Parses a report. For messages, `shown` names its file, and `lines_before` counts the lines of
/// that file before `text`.
pub fn parse<T: DeserializeOwned>(
    text: &str,
    shown: &str,
    lines_before: usize,
) -> Result<T, InputError> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `format` and `results`")]
    struct Heading {
        format: u32,
    }
    let refusal = |error: serde_json::Error| {
        let (line, column) = (error.line(), error.column());
        let problem = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        let place = format!("{shown}:{}:{column}", lines_before + line);
        InputError::at(
            place,
            format!("this is no whole report of `coincide check --json` or `bench`: {problem}"),
        )
    };
    let Heading { format } = serde_json::from_str(text).map_err(refusal)?;
    if format != FORMAT {
        return Err(InputError::at(
            shown,
            format!("its format is {format}, and this coincide reads format {FORMAT}"),
        ));
    }
    serde_json::from_str(text).map_err(refusal)
}
