//! The CMS pixel vertex finder. Its results match the original serial code bit for bit. See
//! `docs/vertex.md`.

mod generator;
mod limit;
mod parameters;
mod stages;
mod twins;

use coincide_core::Error;
use coincide_core::chain::{Batching, Chain, Generator, SettingError, Settings, Stage};
use coincide_core::program::Program;
use coincide_core::table::{Column, Schema, Table};

use generator::Collisions;
use parameters::Parameters;

/// The label of a track that is unselected, noise or an outlier.
const NO_VERTEX: i32 = -1;

const QUALITIES: &[&str] = &["bad", "dup", "loose", "strict", "tight", "highPurity"];

/// The chain `vertex`: finds the collision points along the beam from tracks' `z`, `ez` and `pt`.
#[derive(Debug, Default)]
pub struct VertexChain;

impl Chain for VertexChain {
    fn name(&self) -> &str {
        "vertex"
    }

    fn input(&self) -> Schema {
        let measured = ["z", "ez", "pt"].map(Column::new::<f32>);
        let hits = Column::new::<i32>("hits").optional();
        let quality = Column::new::<i32>("quality").optional().with_labels(QUALITIES);
        Schema::new("input", "track", measured.into_iter().chain([hits, quality]))
    }

    fn program(&self) -> Program {
        crate::program(coincide_kernels_cl::VERTEX, coincide_kernels_cu::VERTEX, twins::all())
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        Ok(stages::all(Parameters::read(settings)?))
    }

    fn batching(&self) -> Batching {
        let mut batching = Batching::default();
        batching.part_bytes = Some(2_000_000);
        batching.replay_key = Some(stages::replay_key);
        batching
    }

    fn generator(&self, settings: &Settings) -> Result<Box<dyn Generator>, SettingError> {
        Ok(Box::new(Collisions::read(settings)?))
    }

    fn distributions(
        &self,
        _: &Settings,
        generated: &Table,
        products: &[Table],
    ) -> Result<Vec<(String, Vec<f64>)>, Error> {
        crate::truth::vertex(generated, products)
    }
}
