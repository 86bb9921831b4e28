//! Running launches as slices: of one size, to test kernels, or as a scheduler grants them.

use std::num::NonZeroU32;

use coincide_core::backend::layer::Layered;
use coincide_core::slicing::Sliced;
use serde::{Deserialize, Serialize};

use crate::Target;

/// What `--slice` and `--scheduler` ask for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sharing {
    pub slice: Option<NonZeroU32>,
    pub seed: u64,
}

impl Sharing {
    pub fn apply(&self, target: &Target) -> Target {
        self.slice.map_or_else(|| target.clone(), |groups| target.sliced(groups, self.seed))
    }
}

impl Target {
    /// The same device, on which each launch runs as slices of at most this many `groups`, in an order
    /// that follows from `seed`. A kernel that could not learn its place in the grid runs whole.
    pub fn sliced(&self, groups: NonZeroU32, seed: u64) -> Self {
        self.layered(move |inner| Box::new(Layered(Sliced::new(inner, groups, seed))))
    }
}
