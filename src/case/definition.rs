//! The contents of a case's YAML file.

use coincide_core::chain::Settings;
use serde::Deserialize;

use super::hashes::Hashes;
use crate::Stop;
use crate::files::yaml;

const FORMAT: u32 = 1;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default, rename = "description")]
    _description: String,
    pub chain: String,
    #[serde(default)]
    pub parameters: Settings,
    pub input: Input,
    pub group_size: Option<u32>,
    #[serde(default)]
    pub needs: Vec<Need>,
    /// Keeps only hashes, and no `expected.npz`.
    #[serde(default)]
    pub large: bool,
    #[serde(default)]
    pub hashes: Hashes,
}

/// Exactly one of the two is given.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub generate: Option<Generate>,
    pub file: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    pub events: u32,
    pub seed: u64,
    #[serde(default)]
    pub parameters: Settings,
}

/// What a device must have for a case to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Denormals,
}

impl Definition {
    pub fn parse(text: &str, path: &str) -> Result<Self, Stop> {
        // The version comes first, because it explains any key that this release does not know.
        #[derive(Deserialize)]
        #[serde(expecting = "a case, with keys such as `format`, `chain` and `input`")]
        struct Version {
            format: u32,
        }
        let Version { format } = yaml::parse(text, path)?;
        if format != FORMAT {
            let problem =
                format!("its format is {format}, and this coincide reads format {FORMAT}");
            return Err(Stop::at(path, problem));
        }
        yaml::parse(text, path)
    }
}
