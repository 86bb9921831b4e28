//! `--checks` and `--threads`, which the commands that judge cases on the simulator share.

use std::num::NonZeroUsize;

use clap::Args;
use coincide_runner::simulation::{Checks, Simulation, parse_threads};

#[derive(Args)]
pub struct SimulationOptions {
    /// The kinds of fault to look for, with commas: race, out-of-bounds, misaligned, uninitialized,
    /// barrier-divergence, order-dependence, hang, arithmetic, aliasing and api-error; or default or none. With
    /// non-finite or all, a stored NaN or infinity is a fault too. A case's wrong result always fails [default: default]
    #[arg(long, value_name = "LIST")]
    checks: Option<Checks>,
    /// Host threads for one simulated launch, from 1 to 1024 [default: one for each core]
    #[arg(long, value_name = "N", value_parser = parse_threads)]
    threads: Option<NonZeroUsize>,
}

impl SimulationOptions {
    pub fn get(&self) -> Simulation {
        Simulation {
            checks: self.checks.unwrap_or_default(),
            threads: self.threads,
            ..Simulation::default()
        }
    }
}
