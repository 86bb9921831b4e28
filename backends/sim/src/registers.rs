//! A warp's registers, as rows of 32 lanes that the host's vector units work on at once.

use std::ops::{BitAnd, BitOr};

use bytemuck::{Pod, Zeroable};

use crate::vector::vectorised;

pub const LANES: usize = 32;

/// What memory and registers hold before anything writes them.
pub const JUNK: u8 = 0xcd;

/// A set of a warp's lanes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lanes(pub u32);

impl Lanes {
    pub const ALL: Self = Self(u32::MAX);

    pub fn one(lane: usize) -> Self {
        Self(1 << lane)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, lane: usize) -> bool {
        self.0 >> lane & 1 == 1
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn first(self) -> Option<usize> {
        (self.0 != 0).then_some(self.0.trailing_zeros() as usize % LANES)
    }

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
        let bit = |lane| R::select(holds(lane), R::LANE_BITS[lane], R::zeroed());
        Self((0..LANES).fold(R::zeroed(), |bits, lane| bits | bit(lane)).low_word())
    }

    /// Whether they have no gap between them.
    pub fn are_consecutive(self) -> bool {
        let shifted = self.0.unbounded_shr(self.0.trailing_zeros());
        shifted & shifted.wrapping_add(1) == 0
    }

    /// Those for which `holds`.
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

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::BitOrAssign for Lanes {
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

/// A register or a constant. A wide one has 64 bits and takes two rows. Any other takes one, and
/// the bits beyond its type mean nothing. A predicate is true if its row is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reg {
    pub row: u32,
    pub is_wide: bool,
}

impl Reg {
    /// The size of one lane's value.
    #[inline]
    pub fn bytes(self) -> usize {
        if self.is_wide { 8 } else { 4 }
    }
}

// Rows are copied to and from simulated memory as they are, and PTX is little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Row([u32; LANES]);

/// The registers of one call of one function.
#[derive(Default, Clone, PartialEq)]
pub struct Registers(Vec<Row>);

impl Registers {
    pub const ROW_BYTES: usize = size_of::<Row>();

    pub fn new(rows: usize) -> Self {
        Self(vec![Row([u32::from_ne_bytes([JUNK; 4]); LANES]); rows])
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn row<R: Raw>(&self, reg: Reg) -> &[R; LANES] {
        let rows = &self.0[reg.row as usize..][..size_of::<R>() / 4];
        bytemuck::from_bytes(bytemuck::cast_slice(rows))
    }

    #[inline(always)]
    pub fn row_mut<R: Raw>(&mut self, reg: Reg) -> &mut [R; LANES] {
        let rows = &mut self.0[reg.row as usize..][..size_of::<R>() / 4];
        bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(rows))
    }

    /// Writes `values` in `lanes`, and leaves the others as they are.
    #[inline(always)]
    pub fn write<R: Raw>(&mut self, reg: Reg, values: &[R; LANES], lanes: Lanes) {
        let row = self.row_mut(reg);
        if lanes == Lanes::ALL {
            *row = *values;
        } else {
            let is_written = |lane| R::from(lanes.0) & R::LANE_BITS[lane] == R::LANE_BITS[lane];
            *row = row_of(|lane| R::select(is_written(lane), values[lane], row[lane]));
        }
    }

    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        if reg.is_wide { self.row::<u64>(reg)[lane] } else { self.row::<u32>(reg)[lane].into() }
    }

    #[inline]
    pub fn set(&mut self, reg: Reg, lane: usize, value: u64) {
        if reg.is_wide {
            self.row_mut::<u64>(reg)[lane] = value;
        } else {
            self.row_mut::<u32>(reg)[lane] = value as u32;
        }
    }

    /// Sets each of `lanes` to its own `value`.
    #[inline(always)]
    pub fn set_each(&mut self, reg: Reg, lanes: Lanes, value: impl Fn(usize) -> u64) {
        match (lanes, reg.is_wide) {
            (Lanes::ALL, true) => *self.row_mut(reg) = row_of(value),
            (Lanes::ALL, false) => *self.row_mut(reg) = row_of(|lane| value(lane) as u32),
            _ => lanes.iter().for_each(|lane| self.set(reg, lane, value(lane))),
        }
    }

    /// The values of all lanes, one after another, as memory would hold them.
    #[inline]
    pub fn bytes(&self, reg: Reg) -> &[u8] {
        bytemuck::cast_slice(&self.0[reg.row as usize..][..reg.bytes() / 4])
    }

    #[inline]
    pub fn bytes_mut(&mut self, reg: Reg) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0[reg.row as usize..][..reg.bytes() / 4])
    }

    /// Every lane's value.
    #[inline]
    pub fn values(&self, reg: Reg) -> [u64; LANES] {
        if reg.is_wide {
            *self.row::<u64>(reg)
        } else {
            let row = self.row::<u32>(reg);
            row_of(|lane| row[lane].into())
        }
    }

    /// Gives all of `lanes` one value.
    #[inline]
    pub fn fill(&mut self, reg: Reg, value: u64, lanes: Lanes) {
        vectorised(
            #[inline(always)]
            || match reg.is_wide {
                true => self.write(reg, &[value; LANES], lanes),
                false => self.write(reg, &[value as u32; LANES], lanes),
            },
        );
    }

    /// The lanes in which a predicate is true.
    #[inline]
    pub fn true_lanes(&self, predicate: Reg) -> Lanes {
        let row = self.row::<u32>(predicate);
        vectorised(
            #[inline(always)]
            || Lanes::of_row::<u32>(|lane| row[lane] != 0),
        )
    }

    /// Whether all of `lanes` have the same value in a 32-bit register.
    pub fn is_uniform(&self, reg: Reg, lanes: Lanes) -> bool {
        let row = self.row::<u32>(reg);
        let first = row[lanes.first().unwrap_or(0)];
        let same = vectorised(
            #[inline(always)]
            || Lanes::of_row::<u32>(|lane| row[lane] == first),
        );
        !reg.is_wide && lanes.without(same).is_empty()
    }
}

/// What a row holds in each lane.
pub trait Raw: Pod + From<u32> + PartialEq + BitAnd<Output = Self> + BitOr<Output = Self> {
    /// Each lane's own bit. Masking with these vectorises, where shifting by the lane does not.
    const LANE_BITS: [Self; LANES];

    fn select(is_first: bool, first: Self, second: Self) -> Self;
    fn low_word(self) -> u32;
}

/// A type that instructions compute with.
pub trait Word: Copy + 'static {
    type Raw: Raw;

    fn from_raw(raw: Self::Raw) -> Self;
    fn to_raw(self) -> Self::Raw;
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
                // With masks, since a branch in each lane would not vectorise.
                second ^ (first ^ second) & Self::from(is_first).wrapping_neg()
            }
        }
    )+};
}
raw!(u32, u64);

macro_rules! word {
    ($($word:ty: $raw:ty = $from:expr, $to:expr;)+) => {$(
        impl Word for $word {
            type Raw = $raw;

            #[inline]
            fn from_raw(raw: $raw) -> Self {
                $from(raw)
            }

            #[inline]
            fn to_raw(self) -> $raw {
                $to(self)
            }
        }
    )+};
}
word! {
    bool: u32 = |raw| raw != 0, u32::from;
    u16: u32 = |raw| raw as u16, u32::from;
    i16: u32 = |raw| raw as i16, |word| word as u32;
    u32: u32 = u32::from, u32::from;
    i32: u32 = u32::cast_signed, i32::cast_unsigned;
    u64: u64 = u64::from, u64::from;
    i64: u64 = u64::cast_signed, i64::cast_unsigned;
    f32: u32 = f32::from_bits, f32::to_bits;
    f64: u64 = f64::from_bits, f64::to_bits;
}
