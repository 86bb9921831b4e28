//! The contents of a chain case's YAML file.

use coincide_core::chain::Settings;
use serde::{Deserialize, Serialize};

use super::hashes::Hashes;
use crate::case::waiver;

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
    pub golden: Origin,
    #[serde(default)]
    pub waive: Vec<waiver::Definition>,
    #[serde(default)]
    pub hashes: Hashes,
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

/// Exactly one of the two is given.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub generate: Option<Generate>,
    pub file: Option<String>,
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
