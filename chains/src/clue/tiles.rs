//! Sorts points into tiles, so that a kernel can search around each. See `kernels-cl/clue/tiles.cl`.

use coincide_core::backend::Arg;
use coincide_core::chain::{Batch, DeviceTable, Grid};
use coincide_core::device::View;
use coincide_core::table::Element;
use coincide_core::{Error, args};

use super::twins::{BINS_PER_POINT, Point};
use crate::events::{in_events, of_events};
use crate::maths::largest_square;
use crate::scan::scan_into;

/// Any smaller distance can square to zero.
pub const LEAST_REACH: f32 = 1e-18;
pub const PLACE: [&str; 3] = ["x", "y", "layer"];

/// The scratch memory of a search, which can serve one radius after another.
pub struct Tiles {
    points: DeviceTable,
    radius: f32,
    /// By bin, and then the [largest crowd](Self::largest_crowd).
    sizes: View,
    /// Each point's bin and its place in that.
    binned: Vec<Arg>,
    first_slot: View,
    slots: Vec<Arg>,
}

impl Tiles {
    /// Bins the `points` for a search within `radius`. This reads only their [`PLACE`].
    pub fn new(batch: &mut Batch<'_>, points: DeviceTable, radius: f32) -> Result<Self, Error> {
        let count = points.rows().capacity();
        let mut words = |name, length| batch.scratch::<u32>(name, length);
        let first_slot = words("bin_first", BINS_PER_POINT * count + 1)?;
        let mut tiles = Self {
            points,
            radius,
            sizes: words("bin_sizes", BINS_PER_POINT * count + 1)?,
            binned: args![words("bin", count)?, words("place_in_bin", count)?],
            slots: args![
                first_slot,
                words("slot_point", count)?,
                words("slots", count * size_of::<Point>() / size_of::<u32>())?
            ],
            first_slot,
        };
        tiles.bin(batch, radius).and(Ok(tiles))
    }

    /// Bins the points again, for another radius.
    pub fn bin(&mut self, batch: &mut Batch<'_>, radius: f32) -> Result<(), Error> {
        self.radius = radius;
        batch.fill(&self.sizes, 0)?;
        let rows = self.points.rows();
        let args = [
            in_events(batch, rows),
            self.points.columns(&PLACE)?,
            args![self.reach().recip(), self.sizes],
            self.binned.clone(),
        ];
        batch.launch("clue_find_bins", Grid::Items(rows.capacity()), args.concat())?;
        let sizes = self.sizes.part("bin_sizes", 0, self.sizes.len() - size_of::<u32>())?;
        scan_into(batch, &sizes.typed(u32::TYPE), &self.first_slot)
    }

    /// A `u32` with the size of the largest bin if that is crowded, and otherwise 0.
    pub fn largest_crowd(&self) -> Result<View, Error> {
        let word = size_of::<u32>();
        Ok(self.sizes.part("largest_crowd", self.sizes.len() - word, word)?.typed(u32::TYPE))
    }

    /// Copies the points into the order of their bins, each with the `value` that its neighbours need.
    pub fn fill(&self, batch: &Batch<'_>, value: &View) -> Result<(), Error> {
        let count = self.points.rows().capacity();
        let args = [
            of_events(batch, self.points.rows()),
            self.binned.clone(),
            self.points.columns(&PLACE)?,
            args![*value],
            self.slots.clone(),
        ];
        batch.launch("clue_fill_slots", Grid::Items(count), args.concat())
    }

    /// Launches a kernel over the filled slots. It takes the search's arguments and then the `rest`.
    pub fn search(&self, batch: &Batch<'_>, kernel: &str, rest: Vec<Arg>) -> Result<(), Error> {
        let (rows, reach) = (self.points.rows(), self.reach());
        let search = args![reach, reach.recip(), largest_square(self.radius), self.sizes];
        batch.launch(
            kernel,
            Grid::Items(rows.capacity()),
            [in_events(batch, rows), self.slots.clone(), search, rest].concat(),
        )
    }

    /// A distance just above the radius can round down to it.
    fn reach(&self) -> f32 {
        (self.radius * 1.001).max(LEAST_REACH)
    }
}
