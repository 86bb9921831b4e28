//! Reading JSON of ours, with errors at their place.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::FORMAT;
use coincide_formats::source::Source;
use coincide_formats::text;
use coincide_runner::Stop;

pub const MAX_BYTES: usize = 1 << 30;

pub fn text(source: &Source) -> Result<String, Stop> {
    let bytes = source.start(MAX_BYTES + 1)?;
    if bytes.len() > MAX_BYTES {
        return Err(source.error(format!("a report may have at most {MAX_BYTES} bytes")).into());
    }
    Ok(text::decode(&bytes, &source.shown)?.into_owned())
}

/// A report whose `text` follows so many lines of the file `shown`.
pub fn parse<T: DeserializeOwned>(text: &str, shown: &str, lines_before: usize) -> Result<T, Stop> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `format` and `results`")]
    struct Heading {
        format: u32,
    }
    let refusal = |error: serde_json::Error| {
        let (line, column) = (error.line(), error.column());
        let problem = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        let place = format!("{shown}:{}:{column}", lines_before + line);
        Stop::at(
            place,
            format!("this is no whole report of `coincide check --json` or `bench`: {problem}"),
        )
    };
    let Heading { format } = serde_json::from_str(text).map_err(refusal)?;
    if format != FORMAT {
        return Err(Stop::at(
            shown,
            format!("its format is {format}, and this coincide reads format {FORMAT}"),
        ));
    }
    serde_json::from_str(text).map_err(refusal)
}
