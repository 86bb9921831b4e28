//! `coincide generate`.

use std::io;
use std::path::PathBuf;

use clap::Args;

use super::output::Output;
use super::{SetOptions, counted, progress};
use crate::files::csv::EVENT;
use crate::files::csv::write::{write_header, write_values};
use crate::{Registry, Stop};

#[derive(Args)]
pub struct Generate {
    /// The chain whose input to simulate
    chain: String,
    /// The CSV file to write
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
        let (bar, mut rows, mut refusal) = (progress(self.events.into()), 0, None);
        let file = Output::write(&self.out, |out| {
            write_header(out, &[EVENT], &generator.schema())?;
            for index in bar.wrap_iter(0..self.events) {
                let event = generator.event(self.seed, index.into());
                let event =
                    event.map_err(|error| io::Error::other(refusal.insert(error).clone()))?;
                for row in 0..event.rows() {
                    write!(out, "{index}")?;
                    write_values(out, &event, row)?;
                }
                rows += event.rows();
            }
            Ok(())
        });
        let file = file.map_err(|stop| refusal.map_or(stop, |error| Stop::at("--set", error)))?;
        bar.finish_and_clear();
        Output::commit_all(vec![file])?;
        let events = counted(self.events as usize, "event");
        super::note(format!(
            "wrote {} in {events} to {}",
            counted(rows, "row"),
            self.out.display()
        ));
        Ok(())
    }
}
