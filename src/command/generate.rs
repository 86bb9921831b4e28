//! `coincide generate`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{SetOptions, counted, note, progress};
use crate::files::csv::EVENT;
use crate::files::csv::write::{write_events, write_header};
use crate::files::input;
use crate::files::output::{Output, cannot_write, create_folder, require_folder};
use crate::{Registry, Stop};

#[derive(Args)]
pub struct Generate {
    /// The chain whose input to simulate
    chain: String,
    /// The CSV file to write, or the folder for a chain whose input has several tables
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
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
        let extension = self.out.extension().unwrap_or_default();
        if ["npz", "npy", "parquet", "arrow", "root", "gz", "tsv"]
            .iter()
            .any(|other| extension.eq_ignore_ascii_case(other))
        {
            return Err(Stop::at(
                self.out.display(),
                "events are written as CSV; end the name in .csv",
            ));
        }
        let schema = generator.schema();
        if !schema.related.is_empty() {
            require_folder(&self.out, "--out")?;
            create_folder(&self.out)?;
        }
        let (mut files, mut outputs) = (Vec::new(), Vec::new());
        for (path, schema) in input::paths(&self.out, &schema) {
            let (output, mut out) = Output::start(&path)?;
            write_header(&mut out, &[EVENT], schema)
                .map_err(|error| cannot_write(&path, &error))?;
            outputs.push(output);
            files.push((path, out, 0));
        }
        let bar = progress(self.events.into());
        for index in bar.wrap_iter(0..self.events) {
            let event = generator
                .event(self.seed, index.into())
                .map_err(|error| Stop::at("--set", error))?;
            for ((path, out, rows), table) in files.iter_mut().zip(event.all()) {
                write_events(out, table, index as usize, false)
                    .map_err(|error| cannot_write(path, &error))?;
                *rows += table.rows();
            }
        }
        bar.finish_and_clear();
        files.iter_mut().try_for_each(|(path, out, _)| {
            out.flush().map_err(|error| cannot_write(path, &error))
        })?;
        Output::commit_all(outputs)?;
        let events = counted(self.events as usize, "event");
        for (path, _, rows) in files {
            note(format!("wrote {} in {events} to {}", counted(rows, "row"), path.display()));
        }
        Ok(())
    }
}
