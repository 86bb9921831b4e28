//! A warp's registers, as rows of 32 lanes that the host's vector units work on at once.

use coincide_ptx::program::Reg;

use crate::lanes::{LANES, Lanes, Raw, Row, row_of};
use crate::vector::scans;

/// What memory and registers hold before anything writes them.
pub const JUNK: u8 = 0xcd;
pub(crate) const JUNK_WORD: u64 = u64::from_ne_bytes([JUNK; 8]);

// Rows are copied to and from simulated memory as they are, and PTX is little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

/// The registers of one call of one function.
#[derive(Default, Clone, PartialEq)]
pub struct Registers(Vec<Row>);

impl Registers {
    pub(crate) const ROW_BYTES: usize = size_of::<Row>();

    /// So many rows of junk, and a spare one, so that the last could be that of a wide register.
    pub fn new(rows: usize) -> Self {
        Self(vec![Row([u32::from_ne_bytes([JUNK; 4]); LANES]); rows + 1])
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    /// The first so many rows.
    #[inline]
    pub(crate) fn first_rows(&self, count: usize) -> &[Row] {
        &self.0[..count]
    }

    #[inline(always)]
    pub(crate) fn rows_mut(&mut self) -> &mut [Row] {
        &mut self.0
    }

    #[inline(always)]
    pub(crate) fn row<R: Raw>(&self, reg: Reg) -> &[R; LANES] {
        let rows = &self.0[reg.row as usize..][..size_of::<R>() / 4];
        bytemuck::must_cast_slice::<_, R>(rows)
            .try_into()
            .expect("the rows hold a value for each lane")
    }

    #[inline(always)]
    pub(crate) fn row_mut<R: Raw>(&mut self, reg: Reg) -> &mut [R; LANES] {
        let rows = &mut self.0[reg.row as usize..][..size_of::<R>() / 4];
        bytemuck::must_cast_slice_mut::<_, R>(rows)
            .try_into()
            .expect("the rows hold a value for each lane")
    }

    /// Writes `values` in `lanes`, and leaves the others as they are.
    #[inline(always)]
    pub(crate) fn write<R: Raw>(&mut self, reg: Reg, values: &[R; LANES], lanes: Lanes) {
        let row = self.row_mut(reg);
        if lanes == Lanes::ALL {
            *row = *values;
        } else {
            let is_written = |lane| R::from(lanes.0) & R::LANE_BITS[lane] == R::LANE_BITS[lane];
            *row = row_of(|lane| R::select(is_written(lane), values[lane], row[lane]));
        }
    }

    /// Like [`Self::write`], for `values` that may be those of a predicate.
    #[inline(always)]
    pub(crate) fn set_row<D: Word>(&mut self, reg: Reg, lanes: Lanes, values: &[D::Raw; LANES]) {
        if D::IS_PREDICATE {
            self.set_predicate(
                reg,
                Lanes::of_row::<u32>(|lane| values[lane] != D::Raw::from(0)),
                lanes,
            );
        } else {
            self.write(reg, values, lanes);
        }
    }

    /// In `lanes`, makes a predicate true where `are_true` says so, and false elsewhere.
    #[inline(always)]
    pub(crate) fn set_predicate(&mut self, reg: Reg, are_true: Lanes, lanes: Lanes) {
        let bits = &mut self.0[reg.row as usize].0[0];
        *bits = *bits & !lanes.0 | are_true.0 & lanes.0;
    }

    /// The value in one lane.
    #[inline(always)]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        match reg {
            Reg { is_wide: true, .. } => self.row::<u64>(reg)[lane],
            Reg { is_predicate: true, .. } => self.true_lanes(reg).contains(lane).into(),
            _ => self.row::<u32>(reg)[lane].into(),
        }
    }

    /// Sets the value in one lane.
    #[inline]
    pub fn set(&mut self, reg: Reg, lane: usize, value: u64) {
        if reg.is_wide {
            self.row_mut::<u64>(reg)[lane] = value;
        } else if reg.is_predicate {
            self.set_predicate(reg, Lanes(u32::from(value != 0) << lane), Lanes::one(lane));
        } else {
            self.row_mut::<u32>(reg)[lane] = value as u32;
        }
    }

    /// Sets each of `lanes` of a register that is no predicate to its own `value`.
    #[inline(always)]
    pub(crate) fn set_each(&mut self, reg: Reg, lanes: Lanes, value: impl Fn(usize) -> u64) {
        #[inline(always)]
        fn set<R>(row: &mut [R; LANES], lanes: Lanes, value: impl Fn(usize) -> R) {
            if lanes == Lanes::ALL {
                for (lane, slot) in row.iter_mut().enumerate() {
                    *slot = value(lane);
                }
            } else {
                for lane in lanes.iter() {
                    row[lane] = value(lane);
                }
            }
        }
        match reg.is_wide {
            true => set(self.row_mut(reg), lanes, value),
            false => set(
                self.row_mut(reg),
                lanes,
                #[inline(always)]
                |lane| value(lane) as u32,
            ),
        }
    }

    /// The values of all lanes, one after another, as memory would hold them.
    #[inline]
    pub(crate) fn bytes(&self, reg: Reg) -> &[u8] {
        bytemuck::cast_slice(&self.0[reg.row as usize..][..reg.bytes() / 4])
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self, reg: Reg) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0[reg.row as usize..][..reg.bytes() / 4])
    }

    /// Every lane's value.
    #[inline(always)]
    pub fn values(&self, reg: Reg) -> [u64; LANES] {
        if reg.is_wide {
            *self.row::<u64>(reg)
        } else if reg.is_predicate {
            row_of(|lane| self.true_lanes(reg).contains(lane).into())
        } else {
            let row = self.row::<u32>(reg);
            row_of(|lane| row[lane].into())
        }
    }

    /// Gives all of `lanes` one value.
    #[inline(always)]
    pub(crate) fn fill(&mut self, reg: Reg, value: u64, lanes: Lanes) {
        match reg.is_wide {
            true => self.write(reg, &[value; LANES], lanes),
            _ if reg.is_predicate => {
                self.set_predicate(reg, Lanes(if value != 0 { u32::MAX } else { 0 }), lanes)
            }
            false => self.write(reg, &[value as u32; LANES], lanes),
        }
    }

    /// The lanes in which a predicate is true.
    #[inline(always)]
    pub(crate) fn true_lanes(&self, predicate: Reg) -> Lanes {
        Lanes(self.0[predicate.row as usize].0[0])
    }

    /// Whether all of `lanes` have the same value in a 32-bit register.
    #[inline(always)]
    pub(crate) fn is_uniform(&self, reg: Reg, lanes: Lanes) -> bool {
        let row = self.row::<u32>(reg);
        let first = row[lanes.ends()[0]];
        !reg.is_wide && lanes.without(scans::lanes_with(row, first)).is_empty()
    }
}

/// A type that instructions compute with.
pub(crate) trait Word: Copy + 'static {
    type Raw: Raw;

    const IS_PREDICATE: bool = false;

    fn from_raw(raw: Self::Raw) -> Self;
    fn to_raw(self) -> Self::Raw;

    /// The value that a register's `row` has in one lane.
    #[inline(always)]
    fn of_lane(row: &[Self::Raw; LANES], lane: usize) -> Self {
        Self::from_raw(row[lane])
    }
}

impl Word for bool {
    type Raw = u32;

    const IS_PREDICATE: bool = true;

    #[inline]
    fn from_raw(raw: u32) -> Self {
        raw != 0
    }

    #[inline]
    fn to_raw(self) -> u32 {
        self.into()
    }

    #[inline(always)]
    fn of_lane(row: &[u32; LANES], lane: usize) -> Self {
        row[0] & u32::LANE_BITS[lane] != 0
    }
}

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
    u16: u32 = |raw| raw as u16, u32::from;
    i16: u32 = |raw| raw as i16, |word| word as u32;
    u32: u32 = u32::from, u32::from;
    i32: u32 = u32::cast_signed, i32::cast_unsigned;
    u64: u64 = u64::from, u64::from;
    i64: u64 = u64::cast_signed, i64::cast_unsigned;
    f32: u32 = f32::from_bits, f32::to_bits;
    f64: u64 = f64::from_bits, f64::to_bits;
}
