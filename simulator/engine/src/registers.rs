//! A warp's registers, as rows of 32 lanes that the host's vector units work on at once.

use bytemuck::{Pod, Zeroable};
use coincide_ptx::program::Reg;

use crate::lanes::{LANES, Lanes, Raw, row_of};

/// What memory and registers hold before anything writes them.
pub const JUNK: u8 = 0xcd;
pub(crate) const JUNK_WORD: u64 = u64::from_ne_bytes([JUNK; 8]);

// Rows are copied to and from simulated memory as they are, and PTX is little-endian.
const _: () = assert!(cfg!(target_endian = "little"));

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Row([u32; LANES]);

/// The registers of one call of one function.
#[derive(Default, Clone, PartialEq)]
pub struct Registers(Vec<Row>);

impl Registers {
    pub(crate) const ROW_BYTES: usize = size_of::<Row>();

    /// So many rows of junk.
    pub fn new(rows: usize) -> Self {
        Self(vec![Row([u32::from_ne_bytes([JUNK; 4]); LANES]); rows])
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.0.len()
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

    /// The value in one lane.
    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        if reg.is_wide { self.row::<u64>(reg)[lane] } else { self.row::<u32>(reg)[lane].into() }
    }

    /// Sets the value in one lane.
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
            false => self.write(reg, &[value as u32; LANES], lanes),
        }
    }

    /// The lanes in which a predicate is true.
    #[inline(always)]
    pub(crate) fn true_lanes(&self, predicate: Reg) -> Lanes {
        let row = self.row::<u32>(predicate);
        Lanes::of_row::<u32>(|lane| row[lane] != 0)
    }

    /// Whether all of `lanes` have the same value in a 32-bit register.
    #[inline(always)]
    pub(crate) fn is_uniform(&self, reg: Reg, lanes: Lanes) -> bool {
        let row = self.row::<u32>(reg);
        let first = row[lanes.ends()[0]];
        !reg.is_wide && lanes.without(Lanes::of_row::<u32>(|lane| row[lane] == first)).is_empty()
    }
}

/// A type that instructions compute with.
pub(crate) trait Word: Copy + 'static {
    type Raw: Raw;

    fn from_raw(raw: Self::Raw) -> Self;
    fn to_raw(self) -> Self::Raw;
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
