//! Reading the parameters of a chain or a generator from the text that a user gave.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::error::{SettingError, closest_name};

/// Parameters as a user wrote them, by name.
pub type Settings = BTreeMap<String, String>;

/// Turns [`Settings`] into typed values, and refuses the ones that nobody asked for.
#[derive(Debug)]
pub struct SettingsReader<'a> {
    settings: &'a Settings,
    known: Vec<&'static str>,
}

impl<'a> SettingsReader<'a> {
    /// Starts reading; end with [`SettingsReader::finish`].
    pub fn new(settings: &'a Settings) -> Self {
        let known = Vec::new();
        Self { settings, known }
    }

    /// The text of a parameter, if it was given.
    pub fn text(&mut self, name: &'static str) -> Option<&'a str> {
        self.known.push(name);
        self.settings.get(name).map(|text| text.trim())
    }

    /// A number within `range`.
    pub fn number<T: FromStr + PartialOrd + Debug>(
        &mut self,
        name: &'static str,
        default: T,
        range: RangeInclusive<T>,
    ) -> Result<T, SettingError> {
        let Some(text) = self.text(name) else {
            return Ok(default);
        };
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            let (low, high) = range.into_inner();
            let whole = if "0.5".parse::<T>().is_ok() { "" } else { "whole " };
            let problem = format!("must be a {whole}number from {low:?} to {high:?}, not `{text}`");
            SettingError::new(name, problem)
        })
    }

    /// One of several named values; the first is the default.
    pub fn choice<T: Copy, const N: usize>(
        &mut self,
        name: &'static str,
        choices: [(&str, T); N],
    ) -> Result<T, SettingError> {
        let text = self.text(name);
        let is_chosen = |word: &str| text.is_none_or(|text| text.eq_ignore_ascii_case(word));
        let chosen = choices.iter().find(|(word, _)| is_chosen(word));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let words = choices.map(|(word, _)| word).join(", ");
            let text = text.unwrap_or_default();
            SettingError::new(name, format!("must be one of {words}, not `{text}`"))
        })
    }

    /// Fails if a parameter was given that nothing has read.
    pub fn finish(self) -> Result<(), SettingError> {
        let mut names = self.settings.keys();
        let Some(name) = names.find(|name| !self.known.contains(&name.as_str())) else {
            return Ok(());
        };
        let help = match closest_name(name, self.known.iter().copied()) {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!("there are {}", self.known.join(", ")),
        };
        Err(SettingError::new(name, format!("is not a parameter; {help}")))
    }
}
