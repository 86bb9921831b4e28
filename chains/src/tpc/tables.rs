//! The rows of the input and of the products, as in `kernels-cl/tpc/tables.cl`. Every index counts
//! from the start of its event, and -1 is none.

use bytemuck::{Pod, Zeroable};

use super::helix::{Estimate, State};
use crate::records::records;

pub const NONE: i32 = -1;

/// What became of a segment in the refit.
pub const DROPPED: i32 = 0;
pub const REFITTED: i32 = 1;
pub const CRUDE: i32 = 2;
pub const EXTRAPOLATED: i32 = 3;

/// What the fit made of a track's cluster; 0 if it used it.
pub const REJECTED: i32 = 1;
pub const NOT_FITTED: i32 = 2;

/// The bits of a claim on a cluster. The greatest claim wins.
pub const ATTACHED: u32 = 1 << 30;
pub const USED: u32 = 1 << 29;
pub const PRIMARY_LEG: u32 = 1 << 28;
pub const NEARBY: u32 = 1 << 27;
pub const INCLINED: u32 = 1 << 26;
/// A track's rank, and in the end its index.
pub const OWNER: u32 = INCLINED - 1;

records! {
    /// A sector tracker's result.
    Segment {
        sector: i32,
        /// For an extrapolated segment, the local one that it continues.
        parent: i32,
        /// Its rows of `segment_clusters`, which follow those of the segment before.
        size: i32,
        state: State [flatten],
    }

    SegmentCluster { cluster: i32 }

    Refit {
        status: i32,
        has_inner: i32,
        /// Its first row of `segment_clusters`.
        first: i32,
        first_row: i32,
        low_z: f32,
        high_z: f32,
        estimate: Estimate [flatten],
        inner: Estimate,
    }

    /// A segment that has survived the refit.
    Part { segment: i32, sector: i32, size: i32, parent: i32 }

    PartOfSegment { part: i32 }

    /// How parts are joined: into chains of one half-turn, whose heads form ladders of legs.
    Joins { component: i32, previous: i32, next: i32, previous_leg: i32, next_leg: i32 }

    /// A part or a track on the plane where it may meet another.
    Border {
        /// It can match those of the other table with the same one.
        list: i32,
        size: i32,
        /// Of its cluster at the central electrode.
        row: i32,
        x: f32,
        y: f32, z: f32, s: f32, t: f32, q: f32,
        c_yy: f32, c_zz: f32, c_ss: f32, c_tt: f32, c_qq: f32, c_ys: f32, c_zt: f32, c_yq: f32, c_sq: f32,
    }

    Link { partner: i32 }

    /// A track before its fit.
    Candidate {
        /// Its rows of the table of entries.
        first: i32,
        size: i32,
        legs: i32,
        /// Whether it was joined across the central electrode.
        crosses: i32,
        /// The parts that own its first and its last cluster.
        first_part: i32,
        last_part: i32,
        longest_part: i32,
        sector: i32,
        state: State [flatten],
    }

    /// A cluster of a track. The last leg is the primary one.
    Entry { cluster: i32, leg: i32 }

    Rank { rank: i32 }

    Use { tracks: u32, claim: u32 }

    Claim { claim: u32 }

    Fit {
        is_valid: i32,
        attempts: i32,
        fitted: i32,
        result: Fitted [flatten],
    }

    Verdict { flags: i32 }

    /// Where the last pass of a fit left one leg for the next.
    Turn {
        track: i32,
        /// 1 toward greater x, -1 toward lower, 0 if the fit did not get here.
        heading: i32,
        /// The first cluster of the next leg.
        target: i32,
        sector: i32,
        state: State [flatten],
    }

    Looper { is_looper: i32 }

    Track {
        /// The index that claims know it by.
        candidate: i32,
        /// Its rows of `track_clusters`.
        first: i32,
        size: i32,
        is_looper: i32,
        result: Fitted [flatten],
    }

    Fitted { ndf: i32, chi2: f32, sector: i32, estimate: Estimate [flatten], outer_sector: i32, outer: Estimate }

    TrackCluster { cluster: i32, sector: i32, row: i32 }
}

/// A cluster as the kernels read it, in one load.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Hit {
    pub y: f32,
    pub z: f32,
    pub charge: f32,
    /// The row, the sector and the flags, a byte each from the lowest.
    pub place: u32,
}

impl Hit {
    /// Those of one event, from a kernel's arguments.
    pub fn of_event<'a>(hits: &'a [u32], offsets: &[u32], event: usize) -> Hits<'a> {
        Hits(&bytemuck::cast_slice(hits)[offsets[event] as usize..offsets[event + 1] as usize])
    }

    pub fn row(self) -> i32 {
        self.place as i32 & 0xff
    }

    pub fn sector(self) -> i32 {
        self.place as i32 >> 8 & 0xff
    }

    pub fn flags(self) -> u32 {
        self.place >> 16
    }
}

#[derive(Clone, Copy)]
pub struct Hits<'a>(pub &'a [Hit]);

impl Hits<'_> {
    pub fn at(self, cluster: i32) -> Hit {
        self.0[cluster as usize]
    }
}
