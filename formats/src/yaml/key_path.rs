//! Finds the line and column of a value in a YAML file, for errors that are found after parsing.

use std::cell::Cell;
use std::fmt::{self, Display};

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::InputError;

/// The keys and list positions that lead to one value of a YAML file, as in `launches[0].args`.
pub struct KeyPath<'a> {
    file: &'a str,
    text: &'a str,
    steps: Vec<Step>,
}

#[derive(Clone)]
enum Step {
    Key(String),
    Index(usize),
}

impl<'a> KeyPath<'a> {
    pub(super) fn root(file: &'a str, text: &'a str) -> Self {
        Self { file, text, steps: Vec::new() }
    }

    /// The path to the value of `key` in the map at this path.
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    /// The path to an item of the list at this path.
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    fn then(&self, step: Step) -> Self {
        Self { steps: [&self.steps[..], &[step]].concat(), ..*self }
    }

    /// Reports `problem` at this value or, if the file lacks it, at the nearest value that encloses it.
    pub fn error(&self, problem: impl Display) -> InputError {
        let steps_left = Cell::new(self.steps.len());
        let seek = Seek { steps: &self.steps, steps_left: &steps_left };
        let failure = seek.deserialize(serde_yaml::Deserializer::from_str(self.text)).err();
        let location = failure.and_then(|error| error.location());
        let (line, column) = location.map_or((1, 1), |found| (found.line(), found.column()));
        let reached = spell(&self.steps[..self.steps.len() - steps_left.get()]);
        InputError::at(format!("{}:{line}:{column}{reached}", self.file), problem)
    }
}

/// Spells `steps` as the YAML library does in its own errors, after a colon if there are any.
fn spell(steps: &[Step]) -> String {
    let spell = |(position, step): (usize, &Step)| match (position, step) {
        (0, Step::Key(key)) => format!(": {key}"),
        (0, Step::Index(index)) => format!(": .[{index}]"),
        (_, Step::Key(key)) => format!(".{key}"),
        (_, Step::Index(index)) => format!("[{index}]"),
    };
    steps.iter().enumerate().map(spell).collect()
}

/// Follows `steps` as far as it can and then fails, because only an error tells where the parser is.
#[derive(Clone, Copy)]
struct Seek<'a> {
    steps: &'a [Step],
    /// Receives the number of steps that could not be followed.
    steps_left: &'a Cell<usize>,
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.steps_left.set(self.steps.len());
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("nothing")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if let [Step::Key(wanted), steps @ ..] = self.steps {
            while let Some(key) = map.next_key::<String>()? {
                if key == *wanted {
                    return map.next_value_seed(Seek { steps, ..self });
                }
                map.next_value::<IgnoredAny>()?;
            }
        }
        Err(de::Error::custom(""))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [Step::Index(index), steps @ ..] = self.steps {
            (0..*index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(Seek { steps, ..self })?;
        }
        Err(de::Error::custom(""))
    }
}
