//! `coincide generate`, which writes simulated events.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use coincide_formats::sink::Format;
use coincide_runner::generate::Events;

use super::{SetOptions, counted, note, progress};
use crate::{Registry, Stop};

#[derive(Args)]
#[command(
    after_help = "Example:\n  coincide generate vertex --events 100 --set vertices=200 --out events.parquet"
)]
pub struct Generate {
    /// The chain whose input to simulate
    chain: String,
    /// The file to write, or the folder for a chain whose input has several tables
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// The file format [default: the one that the extension names, or else csv]
    #[arg(long)]
    format: Option<Format>,
    /// The number of events
    #[arg(long, value_name = "N", default_value_t = 10)]
    events: u32,
    /// The same seed and parameters always give the same events
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    parameters: SetOptions,
}

impl Generate {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let chain = registry.chain(&self.chain)?;
        let generator = self.parameters.read(|settings| chain.generator(settings))?;
        self.parameters.keep_apart(&*chain, &self.out)?;
        let (format, bar) = (self.format()?, progress(self.events.into()));
        let events = Events { generator: &*generator, seed: self.seed, count: self.events };
        let files = events.write(&self.out, format, || bar.inc(1))?;
        bar.finish_and_clear();
        let events = counted(self.events as usize, "event");
        for (path, rows) in files {
            note(format!("wrote {} in {events} to {}", counted(rows, "row"), path.display()));
        }
        Ok(())
    }

    fn format(&self) -> Result<Format, Stop> {
        let extension = self.out.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let named = Format::from_str(&extension, false).ok();
        let problem = match (self.format, named) {
            (Some(given), Some(named)) if given != named => "its extension is not that of --format",
            _ if ["npy", "arrow", "feather", "root", "gz", "tsv"].contains(&&*extension) => {
                "end the name in .csv, .npz or .parquet, which are the formats that are written"
            }
            (given, named) => return Ok(given.or(named).unwrap_or_default()),
        };
        Err(Stop::at(self.out.display(), problem))
    }
}
