//! `coincide devices`, which lists the devices that cases can run on.

use clap::Args;
use coincide_report::terminal::devices;
use coincide_runner::worker::{WorkerOptions, WorkerPool, metric_groups};

use super::interrupt;
use crate::{Registry, Stop};

#[derive(Args)]
#[command(after_help = "Example:\n  coincide devices --metrics")]
pub struct Devices {
    /// Also list each device's metric groups, for `--metrics GROUP`
    #[arg(long)]
    metrics: bool,
}

impl Devices {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let options = WorkerOptions { halt: interrupt::defer(), ..WorkerOptions::default() };
        let found = WorkerPool::find(registry, &[], options.clone())?.found;
        let asked = Vec::from_iter(found.targets.iter().filter(|_| self.metrics));
        devices::list_with_metrics(&found, metric_groups(&asked, &options));
        Ok(())
    }
}
