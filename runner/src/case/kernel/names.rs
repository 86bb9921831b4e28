//! Resolves the names by which a case refers to its buffers and views.

use coincide_formats::InputError;
use coincide_formats::names::unknown_name;
use coincide_formats::yaml::KeyPath;

use super::definition::Definition;

/// The names of the buffers and then of the views, which is the order of their indices.
pub struct Names<'a>(Vec<&'a str>);

impl<'a> Names<'a> {
    pub fn new(definition: &'a Definition) -> Self {
        Self(definition.buffers.keys().chain(definition.views.keys()).map(String::as_str).collect())
    }

    /// The index of the buffer or view `name`, which the case mentions at `place`.
    pub fn index(&self, name: &str, place: &KeyPath<'_>) -> Result<usize, InputError> {
        let position = self.0.iter().position(|known| *known == name);
        position.ok_or_else(|| place.error(unknown_name("buffer or view", name, &self.0)))
    }
}
