//! Reads and writes YAML, with errors that name the line and column.
//!
//! This is the only module that knows which YAML library is in use.

mod key_path;
#[cfg(test)]
mod tests;
mod wording;
mod write;

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::{Deserializer, Value};

use crate::InputError;
use crate::text::{self, line_at};
pub use key_path::KeyPath;
pub use write::{to_sparse_string, to_string};

/// The size limit for a YAML file.
pub const MAX_BYTES: usize = 256 << 10;
/// The scanner takes time quadratic in the depth of brackets before it refuses them.
const MAX_DEPTH: usize = 128;

/// A YAML file.
pub struct Document {
    /// The name of the file in messages.
    pub path: String,
    /// The decoded contents of the file.
    pub text: String,
}

impl Document {
    /// Reads the file at `path`.
    pub fn read(path: &str) -> Result<Self, InputError> {
        // UTF-16 takes more room than the text that it holds.
        let bytes = crate::read(Path::new(path), 4 * MAX_BYTES);
        let bytes = bytes.map_err(|error| InputError::at(path, error))?;
        Ok(Self { path: path.to_owned(), text: text::decode(&bytes, path)?.into_owned() })
    }

    /// Parses the file as a `T`. An error names the line and the column.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        let Self { path, text } = self;
        let at =
            |offset, problem| InputError::at(format!("{path}:{}", line_at(text, offset)), problem);
        if text.len() > MAX_BYTES {
            return Err(at(MAX_BYTES, format!("a YAML file may have at most {MAX_BYTES} bytes")));
        }
        if let Some(offset) = too_deep(text) {
            return Err(at(offset, format!("brackets may nest at most {MAX_DEPTH} deep")));
        }
        // Only the untyped parser refuses a key that a map has twice.
        let parsed = serde_yaml::from_str::<Value>(text)
            .and_then(|_| wording::deserialize(Deserializer::from_str(text)));
        parsed.map_err(|error| {
            let message = error.to_string();
            let Some(place) = error.location() else {
                let second_document = text.rfind("\n---").filter(|_| has_second_document(text));
                return at(second_document.map_or(0, |offset| offset + 1), message);
            };
            let (line, column) = (place.line(), place.column());
            let message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
            // The library words this itself, before the adapter in `wording` can see it.
            let message = message.replacen("invalid type: unit value,", "it is empty;", 1);
            // The parser may notice a fault only on the line after it.
            let nearby = text.lines().take(line).skip(line.saturating_sub(2));
            let cause = nearby.map(invisible_cause).filter(|cause| !cause.is_empty()).last();
            InputError::at(format!("{path}:{line}:{column}"), message + cause.unwrap_or_default())
        })
    }

    /// Refuses the file if the version `given` in its key `format` is not the `known` one.
    pub fn require_format(&self, given: u32, known: u32) -> Result<(), InputError> {
        let problem = || format!("it is {given}, and this coincide reads format {known}");
        if given == known { Ok(()) } else { Err(self.at("format").error(problem())) }
    }

    /// The path to the whole document.
    pub fn root(&self) -> KeyPath<'_> {
        KeyPath::root(&self.path, &self.text)
    }

    /// The path to the value of a top-level key.
    pub fn at(&self, key: &str) -> KeyPath<'_> {
        self.root().key(key)
    }
}

/// Whether the first document of `text` is sound, and another one follows it.
fn has_second_document(text: &str) -> bool {
    let mut documents = Deserializer::from_str(text);
    documents.next().is_some_and(|first| Value::deserialize(first).is_ok())
        && documents.next().is_some()
}

/// The offset of the first bracket that nests too deep.
fn too_deep(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    text.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

/// A hint about characters that the user cannot see in `line`, or an empty text.
fn invisible_cause(line: &str) -> &'static str {
    if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if line.contains('\u{a0}') {
        "; this line or the one above has a no-break space, so retype it"
    } else {
        ""
    }
}
