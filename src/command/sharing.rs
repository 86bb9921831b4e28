//! `--slice` and `--scheduler`, which `check` and `reco` share.

use std::num::NonZeroU32;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use coincide_runner::sharing::{self, Sharing};

use super::values;
use crate::{Share, Stop};

#[derive(Args)]
pub struct SharingOptions {
    /// Run each launch as slices of this many groups, in a seeded order
    #[arg(long, value_name = "GROUPS", value_parser = values::groups)]
    slice: Option<NonZeroU32>,
    /// Share the device through the `coincide scheduler` that listens here
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    scheduler: Option<String>,
    /// With --scheduler, this run's priority. Runs with a higher one go first
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        requires = "scheduler",
        allow_negative_numbers = true
    )]
    priority: i32,
    /// With --scheduler, this run's share of the device relative to runs of the same priority, from 1 to 1000
    #[arg(long, value_name = "N", default_value_t = 1, requires = "scheduler")]
    weight: u32,
}

impl SharingOptions {
    pub fn check(&self) -> Result<(), Stop> {
        self.share().as_ref().map_or(Ok(()), sharing::check)
    }

    pub fn with_seed(&self, seed: u64) -> Sharing {
        Sharing { slice: self.slice, seed, share: self.share() }
    }

    fn share(&self) -> Option<Share> {
        let subcommand = std::env::args_os().nth(1).unwrap_or_default();
        let mut share = Share::new(self.scheduler.as_ref()?, subcommand.to_string_lossy());
        (share.priority, share.weight) = (self.priority, self.weight);
        Some(share)
    }
}
