//! An event's parts, with the refits of their segments.

use crate::records::{Reader, Shape};
use crate::tpc::tables::{NONE, Part, Refit};

pub struct Parts<'a> {
    pub rows: Reader<'a, Part>,
    refits: Reader<'a, Refit>,
}

impl<'a> Parts<'a> {
    pub fn new(shape: Shape, parts: &'a [u32], refits: &'a [u32], event: usize) -> Self {
        Self { rows: shape.of(parts, event), refits: shape.of(refits, event) }
    }

    pub fn get(&self, part: i32) -> Part {
        self.rows.get(part)
    }

    pub fn refit(&self, part: i32) -> Refit {
        self.refits.get(self.get(part).segment)
    }

    /// The least and the greatest z of the chain from `part` on.
    pub fn z_extent(&self, mut part: i32, next: impl Fn(i32) -> i32) -> [f32; 2] {
        let mut extent = [f32::MAX, -f32::MAX];
        while part != NONE {
            let Refit { low_z, high_z, .. } = self.refit(part);
            (extent, part) = ([extent[0].min(low_z), extent[1].max(high_z)], next(part));
        }
        extent
    }
}
