//! Carrying the race check from one slice of a launch to the next.
//!
//! Slices are enqueued one after another, but their groups are those of one launch, and nothing
//! orders them. So a slice is checked against the accesses of the slices before it.

use rustc_hash::FxHashSet;

use crate::races::Races;
use coincide_engine::machine::{Grid, Shape};
use coincide_ptx::program::ProgramId;

/// A launch of which only some groups may have run.
pub struct SlicedLaunch {
    kernel: ProgramId,
    shape: Shape,
    /// The index in the whole grid of each group that has run.
    done: FxHashSet<u64>,
    races: Races,
}

impl SlicedLaunch {
    /// The launch that `grid` is a slice of, if it is not a whole one, and the race check to go on
    /// with. A slice continues the `earlier` launch, which was the queue's latest work, if it has
    /// other groups of the same kernel and grid.
    pub fn enter(earlier: Option<Self>, grid: &Grid) -> (Option<Self>, Races) {
        if grid.groups == grid.shape.all_groups {
            return (None, Races::default());
        }
        let kernel = grid.program().id;
        let groups =
            || (0..grid.group_count()).map(|index| grid.shape.group_index(grid.group_id(index)));
        let continued = earlier.filter(|earlier| {
            (earlier.kernel, earlier.shape) == (kernel, grid.shape)
                && groups().all(|group| !earlier.done.contains(&group))
        });
        let (mut done, races) =
            continued.map(|launch| (launch.done, launch.races)).unwrap_or_default();
        done.extend(groups());
        (Some(Self { kernel, shape: grid.shape, done, races: Races::default() }), races)
    }

    /// Keeps `races` for the next slice, unless this one was the last.
    pub fn leave(self, mut races: Races) -> Option<Self> {
        races.forget_local_memory();
        let is_over =
            self.done.len() as u64 >= coincide_core::slicing::count(self.shape.all_groups);
        (!is_over).then_some(Self { races, ..self })
    }
}
