//! Runs launches in slices, which are parts of the grid. A fixed slice size tests that kernels can
//! be sliced, and a scheduler uses slices to share a device.

use std::num::NonZeroU32;
use std::path::Path;

use coincide_core::backend::layer::Layered;
use coincide_core::slicing::Sliced;
use coincide_scheduler::{Scheduled, Share, Status, WEIGHTS};
use serde::{Deserialize, Serialize};

use crate::{Stop, Target};

/// What `--slice` and `--scheduler` ask for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sharing {
    /// The most blocks in one slice, if launches are cut to a fixed size.
    pub slice: Option<NonZeroU32>,
    /// The seed for the order of the slices.
    pub seed: u64,
    /// The scheduler to join, and the share to ask it for.
    pub share: Option<Share>,
}

impl Sharing {
    /// Wraps `target` in the layers that were asked for. The scheduler was reachable when the run
    /// began, so if it has gone by now that is only a warning.
    pub fn apply(&self, target: &Target) -> Target {
        let target =
            self.share.as_ref().map_or_else(|| target.clone(), |share| target.joining(share));
        self.slice.map_or_else(|| target.clone(), |groups| target.sliced(groups, self.seed))
    }
}

/// Refuses a `share` that no scheduler would grant.
pub fn check(share: &Share) -> Result<(), Stop> {
    if !WEIGHTS.contains(&share.weight) {
        return Err(Stop::BadInput(format!(
            "a weight must be from {} to {}",
            WEIGHTS.start(),
            WEIGHTS.end()
        )));
    }
    status(&share.socket).map(drop)
}

/// Asks the scheduler at `socket` for its status.
pub fn status(socket: &Path) -> Result<Status, Stop> {
    coincide_scheduler::status(socket).map_err(|error| {
        Stop::Unavailable(format!(
            "{}: no scheduler can be reached there: {error}",
            socket.display()
        ))
    })
}

impl Target {
    /// The same device, on which each launch runs as slices of at most this many `groups`, in an order
    /// that follows from `seed`. A kernel that could not learn its place in the grid runs whole.
    pub fn sliced(&self, groups: NonZeroU32, seed: u64) -> Self {
        self.layered(move |inner| Box::new(Layered(Sliced::new(inner, groups, seed))))
    }

    /// The same device, whose launches run in the turns that `coincide scheduler` grants. If that goes
    /// away, they run on after a warning on standard error.
    ///
    /// # Errors
    /// If no scheduler can be reached now, or the weight is out of range.
    pub fn scheduled(&self, share: &Share) -> Result<Self, Stop> {
        check(share).map(|()| self.joining(share))
    }

    fn joining(&self, share: &Share) -> Self {
        let mut share = share.clone();
        share.name += &format!(" on {}", self.name());
        self.layered(move |inner| Scheduled::wrap(inner, &share))
    }
}
