//! The track merger of ALICE's time projection chamber. See `docs/tpc.md`.

mod detector;
mod generator;
mod helix;
mod input;
mod stages;
mod tables;
mod truth;
mod twins;

use coincide_core::Error;
use coincide_core::chain::{
    Batching, Chain, Figure, Generator, SettingError, Settings, SettingsReader, Stage,
};
use coincide_core::program::Program;
use coincide_core::table::{Schema, Table};

use crate::sort::Launches;
use detector::{Detector, NOMINAL_FIELD, SECTORS};

/// The chain `tpc`: joins the segments that each sector has found into tracks, and fits them.
#[derive(Debug, Default)]
pub struct TpcChain;

impl Chain for TpcChain {
    fn name(&self) -> &str {
        "tpc"
    }

    fn input(&self) -> Schema {
        input::schema()
    }

    fn program(&self) -> Program {
        let shared = crate::bins::twins().into_iter().chain([crate::sort::twin()]);
        let bodies = [coincide_kernels_cl::TOOLS, coincide_kernels_cl::TPC].concat();
        crate::program(&bodies, coincide_kernels_cu::TPC, shared.chain(twins::all()).collect())
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        Ok(stages::all(Parameters::read(settings)?))
    }

    fn batching(&self) -> Batching {
        let mut batching = Batching::default();
        batching.part_bytes = Some(96 << 20);
        batching
    }

    fn generator(&self, settings: &Settings) -> Result<Box<dyn Generator>, SettingError> {
        Ok(Box::new(generator::Collisions::read(settings)?))
    }

    fn truth(&self) -> Vec<Schema> {
        truth::schemas()
    }

    fn validate(
        &self,
        settings: &Settings,
        input: &Table,
        products: &[Table],
    ) -> Result<Vec<Figure>, Error> {
        truth::figures(&Parameters::read(settings)?.detector, input, products)
    }

    fn distributions(
        &self,
        settings: &Settings,
        generated: &Table,
        products: &[Table],
    ) -> Result<Vec<(String, Vec<f64>)>, Error> {
        truth::distributions(&Parameters::read(settings)?.detector, generated, products)
    }
}

/// Only the detector can change a result.
#[derive(Clone, Copy)]
struct Parameters {
    detector: Detector,
    border_sort: Launches,
    sorts_tracks: bool,
    delays_output: bool,
}

impl Parameters {
    fn read(settings: &Settings) -> Result<Self, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let field = read_field(&mut reader)?;
        let is_extended = reader.choice("rules", [("extended", true), ("original", false)])?;
        let apart = Launches::Apart {
            period: SECTORS as usize,
            queues: reader.number("queues", 4, 1..=SECTORS as usize)?,
        };
        let parameters = Self {
            detector: Detector::new(field, is_extended),
            border_sort: reader
                .choice("border_sort", [("together", Launches::One), ("per_sector", apart)])?,
            sorts_tracks: reader.choice("sort_tracks", [("true", true), ("false", false)])?,
            delays_output: reader.choice("delayed_output", [("false", false), ("true", true)])?,
        };
        reader.finish()?;
        Ok(parameters)
    }
}

/// In kG.
fn read_field(reader: &mut SettingsReader<'_>) -> Result<f32, SettingError> {
    reader.number("bz", NOMINAL_FIELD, -50.0..=50.0)
}
