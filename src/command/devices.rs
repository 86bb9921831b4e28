//! `coincide devices`.

use clap::Args;

use super::interrupt;
use crate::{Registry, Stop};
use coincide_report::terminal::devices;
use coincide_runner::worker::{WorkerOptions, WorkerPool, metric_groups};

#[derive(Args)]
#[command(after_help = "Example:\n  coincide devices --metrics")]
pub struct Devices {
    /// Also list each device's metric groups, for `--metrics GROUP`
    #[arg(long)]
    metrics: bool,
}

impl Devices {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let terms = WorkerOptions { halt: interrupt::defer(), ..WorkerOptions::default() };
        let found = WorkerPool::find(registry, &[], terms.clone())?.found;
        let asked = Vec::from_iter(found.targets.iter().filter(|_| self.metrics));
        devices::list_with_metrics(&found, metric_groups(&asked, &terms));
        Ok(())
    }
}
