//! The contents of a chain case's YAML file.

use coincide_core::chain::{Chain, Settings};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::hashes::Hashes;
use crate::case::waiver;

#[derive(Debug, Clone, Deserialize)]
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
    /// Whether reports plot its products against the generator's truth.
    #[serde(default)]
    pub plots: bool,
    #[serde(default)]
    pub golden: Origin,
    #[serde(default)]
    pub waive: Vec<waiver::Definition>,
    /// Only older cases have their hashes here, and not in a file beside them.
    #[serde(rename = "hashes")]
    pub inline_hashes: Option<Hashes>,
}

impl Definition {
    /// The parameters, of the chain and of its generator, whose values are paths.
    pub fn file_parameters(
        &mut self,
        chain: &dyn Chain,
    ) -> impl Iterator<Item = (&String, &mut String)> {
        let generator = self.input.generate.iter_mut().flat_map(|input| &mut input.parameters);
        self.parameters
            .iter_mut()
            .chain(generator)
            .filter(|(name, value)| chain.names_file(name, value))
    }
}

/// Where the expected products come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// From `coincide bless`.
    #[default]
    Stored,
    /// From the chain's twins, each time.
    Reference,
}

/// Exactly one of the first two is given.
#[derive(Debug, Clone, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub generate: Option<Generate>,
    pub file: Option<String>,
    /// As `--map` and `--tree`.
    #[serde(default)]
    pub map: IndexMap<String, String>,
    pub tree: Option<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    pub events: u32,
    pub seed: u64,
    #[serde(default)]
    pub parameters: Settings,
}

/// What a device must have for a case to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    Denormals,
}
