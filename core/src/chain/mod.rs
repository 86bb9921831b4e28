//! Chains: lists of stages that turn a batch of events into products.
//!
//! A stage reads only the input and earlier stages' products. All else is scratch that ends with
//! the stage, so a stage can be run alone, and tuning one never moves a golden. A chain's host
//! code is written once, against [`Batch`], and a [`Pipeline`] runs it on any device.

mod arena;
mod batch;
mod device_table;
mod generator;
mod outbox;
mod pending;
mod pipeline;
mod settings;
mod stage;
mod workspace;

pub use batch::{Batch, Grid};
pub use device_table::{DeviceTable, Rows};
pub use generator::Generator;
pub use pending::Pending;
pub use pipeline::{Pipeline, RunOptions, Wanted};
pub use settings::{SettingError, Settings, SettingsReader};
pub use stage::Stage;

use crate::Error;
use crate::program::Program;
use crate::table::{Schema, Table};

/// A reconstruction algorithm: its input, kernels, stages and event generator.
pub trait Chain: Send + Sync {
    /// What users call it.
    fn name(&self) -> &str;

    /// The table that it reads, with any related ones.
    fn input(&self) -> Schema;

    /// Its kernels, with their twins for the scalar engine.
    fn program(&self) -> Program;

    /// Its stages under the given parameters. The last stage's products are the result.
    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError>;

    /// Whether this value of a parameter, its own or its generator's, is the path of a file. In a
    /// case, such a path starts at the case's folder.
    fn names_file(&self, _parameter: &str, _value: &str) -> bool {
        false
    }

    /// Its event generator under the given parameters. Without one, its input comes from files.
    fn generator(&self, _settings: &Settings) -> Result<Box<dyn Generator>, SettingError> {
        Err(SettingError::new(self.name(), "has no generator"))
    }

    /// The further related tables that [`Chain::validate`] needs, which its generator makes.
    fn truth(&self) -> Vec<Schema> {
        Vec::new()
    }

    /// Measures the `products` of all stages against the truth that comes with their `input`.
    fn validate(
        &self,
        _settings: &Settings,
        _input: &Table,
        _products: &[Table],
    ) -> Result<Vec<Figure>, Error> {
        Ok(Vec::new())
    }

    /// Like [`Chain::validate`], for plots: what each measures, with its unit, and its values.
    /// `generated` has every column and table of the generator.
    fn distributions(
        &self,
        _settings: &Settings,
        _generated: &Table,
        _products: &[Table],
    ) -> Result<Vec<(String, Vec<f64>)>, Error> {
        Ok(Vec::new())
    }
}

/// One measure of a chain's physics performance.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Figure {
    /// What it measures, with its unit.
    pub name: String,
    /// NaN if there was nothing to measure.
    pub value: f64,
    /// The number of things that it was measured on.
    pub count: usize,
}

impl Figure {
    /// Describes a measurement.
    pub fn new(name: impl Into<String>, value: f64, count: usize) -> Self {
        Self { name: name.into(), value, count }
    }
}
