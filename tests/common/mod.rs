//! What the test targets share.

// No one target uses all of it.
#![allow(dead_code)]

pub mod points;
pub mod tpc;
pub mod trial;

use coincide::Registry;
use coincide::chain::{Batching, Chain, SettingError, Settings, Stage};
use coincide::compare::compare;
use coincide::device::Device;
use coincide::program::Program;
use coincide::table::{Schema, Table};

pub fn scalar() -> Device {
    Registry::builtin().find(&["scalar"]).unwrap().targets[0].open().unwrap()
}

pub fn assert_same(expected: &[Table], actual: &[Table]) {
    assert_eq!(expected.len(), actual.len());
    for (expected, actual) in expected.iter().zip(actual) {
        if let Some(difference) = compare(expected, actual) {
            panic!("table `{}`, {difference}", expected.schema().name);
        }
    }
}

/// From `name=value` with spaces between.
pub fn settings(text: &str) -> Settings {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

/// A chain with another program.
pub struct WithProgram<'a>(pub &'a dyn Chain, pub Program);

impl Chain for WithProgram<'_> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn input(&self) -> Schema {
        self.0.input()
    }

    fn program(&self) -> Program {
        self.1.clone()
    }

    fn batching(&self) -> Batching {
        self.0.batching()
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        self.0.stages(settings)
    }
}
