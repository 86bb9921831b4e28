//! `--slice` and `--scheduler`, which `check` and `reco` share.

use std::num::NonZeroU32;

use clap::Args;

use crate::Stop;
use crate::sharing::Sharing;

#[derive(Args)]
pub struct SharingOptions {
    /// Run each launch as slices of this many groups, in a seeded order
    #[arg(long, value_name = "GROUPS")]
    slice: Option<NonZeroU32>,
}

impl SharingOptions {
    pub fn check(&self) -> Result<(), Stop> {
        Ok(())
    }

    pub fn with_seed(&self, seed: u64) -> Sharing {
        Sharing { slice: self.slice, seed }
    }
}
