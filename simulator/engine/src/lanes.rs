//! Sets of a warp's lanes, and rows with a value for each lane.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use bytemuck::Pod;

/// The lanes of a warp.
pub const LANES: usize = 32;

/// One word for each lane.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Row(pub [u32; LANES]);

/// A set of a warp's lanes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lanes(pub u32);

impl Lanes {
    /// A whole warp.
    pub const ALL: Self = Self(u32::MAX);

    /// The set of one lane.
    #[inline]
    pub fn one(lane: usize) -> Self {
        Self(1 << lane)
    }

    /// Whether it has no lane.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many lanes it has.
    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether it has `lane`.
    #[inline]
    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    /// Its lanes that `other` does not have.
    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Its lowest lane.
    #[inline]
    pub fn first(self) -> Option<usize> {
        (self.0 != 0).then_some(self.0.trailing_zeros() as usize % LANES)
    }

    /// Its lowest and its highest lane, or lane 0 if it is empty.
    #[inline]
    pub fn ends(self) -> [usize; 2] {
        [self.0.trailing_zeros() as usize % LANES, (self.0 | 1).ilog2() as usize]
    }

    /// Calls `action` with each, in order. For a whole warp that is a plain loop.
    #[inline(always)]
    pub fn for_each(self, mut action: impl FnMut(usize)) {
        if self == Self::ALL {
            for lane in 0..LANES {
                action(lane);
            }
        } else {
            for lane in self.iter() {
                action(lane);
            }
        }
    }

    /// Its lanes, from the lowest.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let lane = self.first()?;
            self.0 &= self.0 - 1;
            Some(lane)
        })
    }

    /// The lanes of a whole warp for which `holds`. Unlike [`Self::such_that`], this vectorises. `R` is
    /// the width of the values that `holds` looks at.
    #[inline(always)]
    pub fn of_row<R: Raw>(holds: impl Fn(usize) -> bool) -> Self {
        let mut bits = R::zeroed();
        for lane in 0..LANES {
            bits = bits | R::select(holds(lane), R::LANE_BITS[lane], R::zeroed());
        }
        Self(bits.low_word())
    }

    /// Whether they have no gap between them.
    #[inline]
    pub fn are_consecutive(self) -> bool {
        let shifted = self.0.unbounded_shr(self.0.trailing_zeros());
        shifted & shifted.wrapping_add(1) == 0
    }

    /// Those for which `holds`.
    #[inline]
    pub fn such_that(self, mut holds: impl FnMut(usize) -> bool) -> Self {
        Self(self.iter().fold(0, |bits, lane| bits | u32::from(holds(lane)) << lane))
    }

    /// Splits into the sets of lanes that have the same key.
    pub fn by_key<K: PartialEq>(
        mut self,
        key: impl Fn(usize) -> K,
    ) -> impl Iterator<Item = (K, Self)> {
        std::iter::from_fn(move || {
            let first = key(self.first()?);
            let same = self.such_that(|lane| key(lane) == first);
            self = self.without(same);
            Some((first, same))
        })
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOrAssign for Lanes {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// A row with `value` of each lane. `array::from_fn` would not always be inlined and vectorised.
#[inline(always)]
pub fn row_of<R: Raw>(mut value: impl FnMut(usize) -> R) -> [R; LANES] {
    let mut row = [R::zeroed(); LANES];
    for (lane, slot) in row.iter_mut().enumerate() {
        *slot = value(lane);
    }
    row
}

/// What a row holds in each lane.
pub trait Raw: Pod + From<u32> + PartialEq + BitAnd<Output = Self> + BitOr<Output = Self> {
    /// Each lane's own bit. Masking with these vectorises, where shifting by the lane does not.
    const LANE_BITS: [Self; LANES];

    /// One of two values, chosen without a branch.
    fn select(is_first: bool, first: Self, second: Self) -> Self;

    /// Its low 32 bits.
    fn low_word(self) -> u32;
}

macro_rules! raw {
    ($($raw:ty),+) => {$(
        impl Raw for $raw {
            const LANE_BITS: [Self; LANES] = {
                let (mut bits, mut lane) = ([0; LANES], 0);
                while lane < LANES {
                    bits[lane] = 1 << lane;
                    lane += 1;
                }
                bits
            };

            #[inline]
            fn low_word(self) -> u32 {
                self as u32
            }

            #[inline]
            fn select(is_first: bool, first: Self, second: Self) -> Self {
                second ^ (first ^ second) & Self::from(is_first).wrapping_neg()
            }
        }
    )+};
}
raw!(u32, u64);
