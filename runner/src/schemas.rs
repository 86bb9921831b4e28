//! The JSON Schema of each YAML format, from which editors offer completion.
//!
//! They are derived from the types that read the files.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::case::schemas::Case;
use crate::case::{chain, waiver};

/// A format's name, and what makes its schema.
pub type Format = (&'static str, fn() -> Schema);

/// All YAML formats.
pub const FORMATS: &[Format] = &[
    ("case", schema_of::<Case>),
    ("waivers", schema_of::<waiver::File>),
    ("known", schema_of::<Option<Vec<crate::known::Entry>>>),
    #[cfg(feature = "sim")]
    ("profile", schema_of::<coincide_sim::Profile>),
    ("conditions", schema_of::<coincide_chains::ConditionsFile>),
    ("hashes", schema_of::<chain::hashes::HashesFile>),
];

/// It is in draft 7, which is the latest that all editors know.
fn schema_of<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}
