//! The silicon of CMS's high-granularity calorimeter, from hits to layer clusters. See
//! `docs/hgcal.md`.

mod cell;
mod conditions;
mod file;
mod generator;
mod geometry;
mod stages;
mod twins;

use coincide_core::Error;
use coincide_core::chain::{
    Batching, Chain, Generator, SettingError, Settings, SettingsReader, Stage,
};
use coincide_core::program::Program;
use coincide_core::table::{Column, Schema, Table};

use crate::clue;
use conditions::Detector;
pub use file::File as ConditionsFile;
use generator::Showers;

/// The parameter that picks the conditions, for the chain and for its generator.
const CONDITIONS: &str = "conditions";

/// The chain `hgcal`: calibrates hits, places them, and clusters each layer with CLUE.
#[derive(Debug, Default)]
pub struct HgcalChain;

impl Chain for HgcalChain {
    fn name(&self) -> &str {
        "hgcal"
    }

    fn input(&self) -> Schema {
        let (float, whole) = (Column::new::<f32>, Column::new::<u32>);
        let columns = [whole("id"), float("amplitude"), float("jitter"), whole("lumi").optional()];
        Schema::new("input", "hit", columns)
    }

    fn program(&self) -> Program {
        clue::program(coincide_kernels_cl::HGCAL, coincide_kernels_cu::HGCAL, twins::all())
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let detector = read_detector(&mut reader)?;
        let noise_cut = reader.number("noise_cut", 3.0, 0.0..=1e6)?;
        let clustering = clue::Parameters::read(&mut reader, 1.3, 0.5, ("kappa", 9.0))?;
        reader.finish()?;
        Ok(stages::all(&detector, noise_cut, clustering))
    }

    fn names_file(&self, parameter: &str, value: &str) -> bool {
        parameter == CONDITIONS && file::is_path(value.trim())
    }

    fn batching(&self) -> Batching {
        let mut batching = Batching::default();
        batching.part_bytes = Some(64 << 20);
        batching
    }

    fn generator(&self, settings: &Settings) -> Result<Box<dyn Generator>, SettingError> {
        Ok(Box::new(Showers::read(settings)?))
    }

    fn distributions(
        &self,
        _: &Settings,
        generated: &Table,
        products: &[Table],
    ) -> Result<Vec<(String, Vec<f64>)>, Error> {
        crate::truth::hgcal(generated, products)
    }
}

fn read_detector(reader: &mut SettingsReader<'_>) -> Result<Detector, SettingError> {
    file::load(reader.text(CONDITIONS))
        .map_err(|why| SettingError::new(CONDITIONS, format!("cannot be used: {why}")))
}
