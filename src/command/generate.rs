//! `coincide generate`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use coincide_core::table::Schema;

use super::{SetOptions, counted, note, progress};
use crate::{Registry, Stop};
use coincide_formats::output::{NewFolders, Output, require_folder};
use coincide_formats::sink::{Format, Sink, events_from};
use coincide_formats::{earlier, input};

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
    /// By default that of the file's extension, or else csv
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
        let (format, schema) = (self.format()?, generator.schema());
        let folder = (!schema.related.is_empty()).then_some(&*self.out);
        folder.iter().try_for_each(|folder| require_folder(folder, "--out"))?;
        let _folders = NewFolders::create(folder)?;
        let files = input::paths(&self.out, &schema, format.extension());
        for (path, table) in &files {
            earlier::require_replaceable(path, &table.columns)?;
            if folder.is_some() {
                earlier::require_no_other_format(path, &table.columns)?;
            }
        }
        let create =
            |(path, table): &(PathBuf, &Schema)| Sink::create(path, format, &table.columns);
        let mut sinks: Vec<Sink> = files.iter().map(create).collect::<Result<_, _>>()?;
        let bar = progress(self.events.into());
        for index in bar.wrap_iter(0..self.events) {
            let event = generator
                .event(self.seed, index.into())
                .map_err(|error| Stop::at("--set", error))?;
            for (sink, table) in sinks.iter_mut().zip(event.all()) {
                sink.write(&events_from(index as usize, table), table)?;
            }
        }
        bar.finish_and_clear();
        let events = counted(self.events as usize, "event");
        let line = |sink: &Sink| {
            format!("wrote {} in {events} to {}", counted(sink.rows, "row"), sink.path.display())
        };
        let lines = Vec::from_iter(sinks.iter().map(line));
        Output::commit_all(sinks.into_iter().map(Sink::finish).collect::<Result<_, _>>()?)?;
        lines.into_iter().for_each(note);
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
