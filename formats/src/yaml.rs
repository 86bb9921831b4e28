//! The only module that knows which YAML library is in use.

use std::fmt::{self, Display};
use std::path::Path;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde::{Deserializer, Serialize};
use serde_yaml::Value;

use crate::InputError;
use crate::text::{self, line_at};

const MAX_BYTES: usize = 256 << 10;
/// The scanner takes time quadratic in the depth of brackets before it refuses them.
const MAX_DEPTH: usize = 128;

/// A YAML file.
pub struct Document {
    /// What messages call it.
    pub path: String,
    /// Its contents.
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

    /// Its contents as a `T`.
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
        let parsed = serde_yaml::from_str::<Value>(text).and_then(|_| serde_yaml::from_str(text));
        parsed.map_err(|error| {
            let message = error.to_string();
            let Some(place) = error.location() else {
                let second_document = text.rfind("\n---").filter(|_| message.contains("document"));
                return at(second_document.map_or(0, |offset| offset + 1), message);
            };
            let (line, column) = (place.line(), place.column());
            let message = message.replacen(&format!(" at line {line} column {column}"), "", 1);
            let message = in_plain_words(message);
            // The parser may notice a line later.
            let nearby = text.lines().take(line).skip(line.saturating_sub(2));
            let cause = nearby.map(invisible_cause).filter(|cause| !cause.is_empty()).last();
            InputError::at(
                format!("{path}:{line}:{column}"),
                with_suggestion(message) + cause.unwrap_or_default(),
            )
        })
    }

    /// Refuses a file whose `format` is `given`, unless that is the one `known`.
    pub fn require_format(&self, given: u32, known: u32) -> Result<(), InputError> {
        let problem = || format!("it is {given}, and this coincide reads format {known}");
        if given == known { Ok(()) } else { Err(self.at("format").error(problem())) }
    }

    /// The place of the whole.
    pub fn root(&self) -> KeyPath<'_> {
        KeyPath { document: self, steps: Vec::new() }
    }

    /// The place of a top-level key.
    pub fn at(&self, key: &str) -> KeyPath<'_> {
        self.root().key(key)
    }
}

/// The way to one value of a [`Document`], for blaming it.
pub struct KeyPath<'a> {
    document: &'a Document,
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

impl KeyPath<'_> {
    /// The value of `key` in the map here.
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    /// An item of the list here.
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    fn then(&self, step: Step) -> Self {
        Self { document: self.document, steps: [&self.steps[..], &[step]].concat() }
    }

    /// Bad input here, or where the value does not exist, at the nearest that encloses it.
    pub fn error(&self, problem: impl Display) -> InputError {
        let Document { path, text } = self.document;
        let failure = Seek(&self.steps).deserialize(serde_yaml::Deserializer::from_str(text));
        let (way, place) = failure.err().map(|error| (error.to_string(), error.location())).unzip();
        let (line, column) = place.flatten().map_or((1, 1), |place| (place.line(), place.column()));
        let way = way.as_deref().and_then(|way| way.split_once(": ")).map_or("", |(way, _)| way);
        let way = if way.is_empty() || way == "invalid type" {
            String::new()
        } else {
            format!(": {way}")
        };
        InputError::at(format!("{path}:{line}:{column}{way}"), problem)
    }
}

/// Fails at the end of its steps, since only an error tells where the parser is.
struct Seek<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("nothing")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let [Step::Key(wanted), rest @ ..] = self.0 {
            while let Some(key) = map.next_key::<String>()? {
                if key == *wanted {
                    return map.next_value_seed(Seek(rest));
                }
                map.next_value::<IgnoredAny>()?;
            }
        }
        Err(de::Error::custom(""))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [Step::Index(index), rest @ ..] = self.0 {
            (0..*index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(Seek(rest))?;
        }
        Err(de::Error::custom(""))
    }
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

/// What may be wrong with a line that looks right.
fn invisible_cause(line: &str) -> &'static str {
    if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if line.contains('\u{a0}') {
        "; this line or the one above has a no-break space, so retype it"
    } else {
        ""
    }
}

/// Serde speaks of Rust's types.
fn in_plain_words(message: String) -> String {
    let message = message.replacen("invalid type: unit value,", "it is empty;", 1);
    if let Some(start) = message.strip_suffix("expected f32") {
        return format!("{start}expected a number");
    }
    let start = ["usize", "u32", "u64"]
        .iter()
        .find_map(|name| message.strip_suffix(&format!("expected {name}")));
    start.map_or(message.clone(), |start| {
        format!("{start}expected a whole number, with no sign or unit")
    })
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

/// `value` as YAML.
pub fn to_string(value: &impl Serialize) -> Result<String, InputError> {
    serde_yaml::to_string(value)
        .map_err(|error| InputError::at("the YAML that was to be written", error))
}

/// As one would write it: with no keys that are empty or off, and no quotes round whole numbers.
pub fn to_sparse_string(value: &impl Serialize) -> Result<String, InputError> {
    let mut value = serde_yaml::to_value(value)
        .map_err(|error| InputError::at("the YAML that was to be written", error))?;
    thin_out(&mut value, None);
    to_string(&value)
}

fn thin_out(value: &mut Value, key: Option<&str>) {
    match value {
        Value::Mapping(map) => map.retain(|key, value| {
            thin_out(value, key.as_str());
            let is_empty = value.as_sequence().is_some_and(Vec::is_empty) && key != "struct"
                || value.as_mapping().is_some_and(|map| map.is_empty());
            !is_empty && !matches!(value, Value::Null | Value::Bool(false))
        }),
        Value::Sequence(items) => items.iter_mut().for_each(|item| thin_out(item, key)),
        // Among arguments, a bare word is a buffer's name.
        Value::String(text) if !matches!(key, Some("args" | "struct")) => {
            if let Some(number) =
                text.parse::<i64>().ok().filter(|number| number.to_string() == *text)
            {
                *value = number.into();
            }
        }
        _ => {}
    }
}
