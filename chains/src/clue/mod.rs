//! CLUE, the density-based clustering of weighted points in layers. See `docs/clue.md`.

mod generator;
pub mod stages;
mod tiles;
mod twins;

use std::ops::RangeInclusive;

use coincide_core::Error;
use coincide_core::chain::{
    Batching, Chain, Generator, SettingError, Settings, SettingsReader, Stage,
};
use coincide_core::program::Program;
use coincide_core::table::{Column, Schema, Table};
use coincide_core::twin::Twin;
use coincide_kernels_cu::Shipped;

use generator::Points;
use stages::Source;

/// The sizes that a weight other than zero may have: from the resolution of the sums.
pub const WEIGHTS: RangeInclusive<f32> = 1.0 / (1_u64 << 32) as f32..=1e9;
/// Keeps the square of a radius finite.
const MAX_LENGTH: f32 = 1e18;
/// The label of an outlier and of its followers.
pub const NO_CLUSTER: i32 = -1;

fn is_weight(value: f32) -> bool {
    value == 0.0 || WEIGHTS.contains(&value.abs())
}

/// The chain `clue`: clusters points by `x`, `y` and `weight`, within each `layer`.
#[derive(Debug, Default)]
pub struct ClueChain;

impl Chain for ClueChain {
    fn name(&self) -> &str {
        "clue"
    }

    fn input(&self) -> Schema {
        let float = Column::new::<f32>;
        let columns = [float("x"), float("y"), Column::new::<i32>("layer"), float("weight")];
        Schema::new("input", "index", columns).or_bare()
    }

    fn program(&self) -> Program {
        program(&[], coincide_kernels_cu::CLUE, Vec::new())
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let parameters = Parameters::read(&mut reader, 5.0, 1.0, ("rhoc", 8.0))?;
        reader.finish()?;
        Ok(stages::all(Source { table: None, row: "index", scale: None, origin: None }, parameters)
            .into())
    }

    fn batching(&self) -> Batching {
        let mut batching = Batching::default();
        batching.part_bytes = Some(8 << 20);
        batching
    }

    fn generator(&self, settings: &Settings) -> Result<Box<dyn Generator>, SettingError> {
        Ok(Box::new(Points::read(settings)?))
    }

    fn distributions(
        &self,
        _: &Settings,
        generated: &Table,
        products: &[Table],
    ) -> Result<Vec<(String, Vec<f64>)>, Error> {
        crate::truth::clue(generated, products)
    }
}

/// CLUE's kernels and twins, followed by those of a chain that builds on them.
pub fn program(bodies: &[(&str, &str)], ptx: Shipped, mut twins: Vec<Twin>) -> Program {
    twins.extend(twins::all().into_iter().chain(crate::bins::twins()));
    let bodies = [coincide_kernels_cl::TOOLS, coincide_kernels_cl::CLUE, bodies].concat();
    crate::program(&bodies, ptx, twins)
}

#[derive(Debug, Clone, Copy)]
pub struct Parameters {
    /// The radius of the density.
    dc: f32,
    /// A dense point further than this from any higher one is a seed.
    seed_delta: f32,
    /// Any other point further than this from any higher one is an outlier.
    outlier_delta: f32,
    /// The least density of a seed, or its factor on each point's scale.
    rhoc: f32,
    neighbour_weight: f32,
}

impl Parameters {
    /// The other arguments are the defaults, and the name that the chain has for `rhoc`.
    pub fn read(
        reader: &mut SettingsReader<'_>,
        dc: f32,
        neighbour_weight: f32,
        (rhoc_name, rhoc): (&'static str, f32),
    ) -> Result<Self, SettingError> {
        let dc = reader.number("dc", dc, 0.0..=MAX_LENGTH)?;
        Ok(Self {
            dc,
            seed_delta: reader.number("seed_delta", dc, 0.0..=MAX_LENGTH)?,
            outlier_delta: reader.number("outlier_delta", 2.0 * dc, 0.0..=MAX_LENGTH)?,
            rhoc: reader.number(rhoc_name, rhoc, -1e30..=1e30)?,
            neighbour_weight: reader.number("neighbour_weight", neighbour_weight, 0.0..=2.0)?,
        })
    }
}
