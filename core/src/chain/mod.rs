//! A chain is a list of stages that processes a batch of events. The tables that a stage writes are
//! called its products.
//!
//! A stage reads only the input and the products of earlier stages. Any other memory is scratch,
//! which is released when the stage ends. A stage can therefore run alone, and tuning one stage
//! never changes a golden (a stored expected result). A chain's host code is written once, against
//! [`Batch`], and a [`Pipeline`] runs it on any device.

mod arena;
mod batch;
mod batching;
mod device_table;
mod gathering;
mod generator;
mod outbox;
mod parts;
mod pending;
mod pipeline;
mod replay;
mod settings;
mod stage;
mod upload;
mod workspace;

pub use batch::{Batch, Grid};
pub use batching::Batching;
pub use device_table::{DeviceTable, Rows};
pub use generator::Generator;
pub use pending::{Pending, Reading};
pub use pipeline::{Pipeline, RunOptions, Wanted};
pub use settings::{Settings, SettingsReader};
pub use stage::Stage;

pub use crate::error::SettingError;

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

    /// What its stages promise, so that a pipeline can save time. By default they promise nothing.
    fn batching(&self) -> Batching {
        Batching::default()
    }

    /// Whether this value of a parameter of the chain or its generator is the path of a file. In a
    /// test case, such a path is relative to the case's folder.
    fn names_file(&self, _parameter: &str, _value: &str) -> bool {
        false
    }

    /// Its event generator under the given parameters. Without one, its input comes from files.
    fn generator(&self, _settings: &Settings) -> Result<Box<dyn Generator>, SettingError> {
        Err(SettingError::new(self.name(), "has no generator"))
    }

    /// The tables of simulated truth that the generator makes and [`Chain::validate`] needs.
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

    /// Like [`Chain::validate`], but returns data for plots: for each plot, its quantity with the
    /// unit, and the values. `generated` has every column and table of the generator.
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
