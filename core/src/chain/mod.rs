//! Chains: lists of stages that turn a batch of events into products.
//!
//! A stage reads only the input and earlier stages' products. All else is scratch that ends with
//! the stage, so a stage can be run alone, and tuning one never moves a golden. A chain's host
//! code is written once, against [`Batch`], and a [`Pipeline`] runs it on any device.

mod arena;
mod batch;
mod device_table;
mod generator;
mod pending;
mod pipeline;
mod settings;

use std::sync::Arc;

pub use batch::{Batch, Grid};
pub use device_table::{DeviceTable, Rows};
pub use generator::Generator;
pub use pending::Pending;
pub use pipeline::{Pipeline, RunOptions, Wanted};
pub use settings::{SettingError, Settings, SettingsReader};

use crate::Error;
use crate::program::Program;
use crate::table::Schema;

/// A reconstruction algorithm: its input, kernels, stages and event generator.
pub trait Chain: Send + Sync {
    /// What users call it.
    fn name(&self) -> &str;

    /// The table that it reads.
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
}

type StageBody = dyn Fn(&mut Batch<'_>) -> Result<(), Error> + Send + Sync;

/// One or more launches, and the tables that they produce.
pub struct Stage {
    name: String,
    products: Vec<Arc<Schema>>,
    body: Box<StageBody>,
    delivers: bool,
}

impl Stage {
    /// A stage whose `body` enqueues the launches that fill each of `products`.
    pub fn new(
        name: &str,
        products: impl IntoIterator<Item = Schema>,
        body: impl Fn(&mut Batch<'_>) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            products: products.into_iter().map(Arc::new).collect(),
            body: Box::new(body),
            delivers: false,
        }
    }

    /// Makes its products part of the chain's result, though it is not the last stage.
    pub fn deliver(mut self) -> Self {
        self.delivers = true;
        self
    }

    /// What reports call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tables that it produces.
    pub fn products(&self) -> impl Iterator<Item = &Schema> {
        self.products.iter().map(|schema| &**schema)
    }
}
