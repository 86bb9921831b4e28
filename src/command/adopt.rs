//! `coincide adopt`, which makes a golden case out of a user's events.

use std::path::PathBuf;

use clap::Args;
use coincide_formats::names::counted;
use coincide_runner::adopt::{Adopted, Adoption};
use coincide_runner::check::quoted;

use super::picks::PickOptions;
use super::{SetOptions, note};
use crate::{Registry, Stop};

#[derive(Args)]
#[command(
    after_help = "Example:\n  coincide adopt vertex tracks.parquet --events 100 --out cases/tracks"
)]
pub struct Adopt {
    /// The chain to run
    chain: String,
    /// Its input, as for `reco`
    input: PathBuf,
    /// The folder for the case, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Take only the first N events
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    events: Option<u32>,
    #[command(flatten)]
    parameters: SetOptions,
    #[command(flatten)]
    picks: PickOptions,
}

impl Adopt {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let chain = registry.chain(&self.chain)?;
        self.parameters.read(|settings| chain.stages(settings))?;
        let adoption = Adoption {
            chain: &*chain,
            parameters: self.parameters.settings(),
            input: &self.input,
            picks: self.picks.for_input(&chain.input())?,
            max_events: self.events,
            folder: &self.out,
        };
        let Adopted { case_file, events } = adoption.write()?;
        let (case, events) = (case_file.display().to_string(), counted(events, "event"));
        note(format!("wrote a case of {events}; run it with `coincide check {}`", quoted(&case)));
        Ok(())
    }
}
