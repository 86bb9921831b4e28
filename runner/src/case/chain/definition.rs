//! The contents of a chain case's YAML file.

use coincide_core::chain::{Chain, Settings};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hashes::Hashes;
use crate::case::schemas::Scalar;
use crate::case::waiver;

/// A chain case as it is written.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ChainCase")]
pub struct Definition {
    /// The version of the format, which is 1.
    #[serde(rename = "format")]
    _format: u32,
    /// What the case is for.
    #[serde(default, rename = "description")]
    _description: String,
    /// The name of a registered chain.
    pub chain: String,
    /// The chain's parameters, as `reco --set` takes them.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Scalar>")]
    pub parameters: Settings,
    /// Where the events come from.
    pub input: Input,
    /// The group size of the launches, if it is not the default.
    pub group_size: Option<u32>,
    /// What a device must have to run the case.
    #[serde(default)]
    pub needs: Vec<Need>,
    /// Whether the golden is only hashes, with no `expected.npz`.
    #[serde(default)]
    pub large: bool,
    /// Whether reports plot its products against the generator's truth.
    #[serde(default)]
    pub plots: bool,
    /// Where the expected products come from.
    #[serde(default)]
    pub golden: Origin,
    /// The findings that the case is meant to have.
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// `coincide bless` has stored them.
    #[default]
    Stored,
    /// The scalar engine computes them on every run.
    Reference,
}

/// Where a case's events come from. Exactly one of `generate` and `file` is given.
#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// What to ask of the chain's generator.
    pub generate: Option<Generate>,
    /// A file or folder of events, relative to the case.
    pub file: Option<String>,
    /// The source of each column, as `--map` takes it.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Scalar>")]
    pub map: IndexMap<String, String>,
    /// The tree of a ROOT file, as `--tree` takes it.
    pub tree: Option<String>,
}

#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Generate {
    pub events: u32,
    pub seed: u64,
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Scalar>")]
    pub parameters: Settings,
}

/// What a device must have for a case to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Need {
    /// The device must not flush denormal floats to zero.
    Denormals,
}
