//! The shadow of one call: its registers, and the memory of which each lane has its own.

use std::ops::Range;

use coincide_engine::executable::{ROW_BITS, row_bit};
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{Accessed, Pattern};
use coincide_engine::memory::WIDEST_ACCESS;
use coincide_ptx::program::{Function, Reg};
use rustc_hash::FxHashMap;

use super::taint::{Details, Shadowed, Taint};

#[derive(Default)]
pub struct Frame {
    pub registers: Taints,
    pub private: LaneShadow,
    pub parameters: LaneShadow,
}

impl Frame {
    pub fn reset(&mut self, function: &Function) {
        self.registers.reset(function);
        self.private.reset(function.private_bytes);
        self.parameters.reset(function.parameter_bytes);
    }
}

/// The shadow of a frame's registers.
#[derive(Default)]
pub struct Taints {
    /// By row, the lanes that have any undefined bit.
    lanes: Vec<Lanes>,
    /// The [`row_bit`] of each row that has such lanes. It is nearly always 0.
    pub summary: u64,
    /// By row, the taints of those lanes. A row with no entry has never been written.
    details: FxHashMap<u32, Box<[Taint; LANES]>>,
}

impl Taints {
    fn reset(&mut self, function: &Function) {
        self.lanes.clear();
        self.lanes.resize(function.rows, Lanes(0));
        self.summary = 0;
        for &reg in &function.unset_at_entry {
            self.lanes[reg.row as usize] = Lanes::ALL;
            self.summary |= row_bit(reg);
        }
        if !self.details.is_empty() {
            self.details.clear();
        }
    }

    #[inline]
    pub fn lanes(&self, reg: Reg) -> Lanes {
        self.lanes[reg.row as usize]
    }

    #[inline]
    pub fn define(&mut self, reg: Reg, lanes: Lanes) {
        let (row, bits) = (reg.row as usize, ROW_BITS as usize);
        if !(self.lanes[row] & lanes).is_empty() {
            self.lanes[row].0 &= !lanes.0;
            if self.lanes[row % bits..].iter().step_by(bits).all(|lanes| lanes.is_empty()) {
                self.summary &= !row_bit(reg);
            }
        }
    }

    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> Taint {
        if !self.lanes(reg).contains(lane) {
            return Taint::default();
        }
        self.details.get(&reg.row).map_or(Taint::FRESH, |details| details[lane])
    }

    pub fn set(&mut self, reg: Reg, lane: usize, mut taint: Taint) {
        taint.bits &= if reg.is_wide { u64::MAX } else { u32::MAX.into() };
        if taint.bits == 0 {
            return self.define(reg, Lanes::one(lane));
        }
        self.lanes[reg.row as usize] |= Lanes::one(lane);
        self.summary |= row_bit(reg);
        self.details.entry(reg.row).or_insert_with(|| [Taint::FRESH; LANES].into())[lane] = taint;
    }
}

/// The shadow of memory of which each lane has its own. The lanes mostly use the same offset.
#[derive(Default)]
pub struct LaneShadow {
    /// For each byte, the lanes in which it is wholly defined.
    defined: Vec<Lanes>,
    /// With one lane's bytes after those of another.
    details: Details,
}

impl LaneShadow {
    #[inline]
    fn reset(&mut self, bytes: usize) {
        if bytes > 0 {
            self.defined.clear();
            self.defined.resize(bytes.next_multiple_of(WIDEST_ACCESS), Lanes(0));
            self.details.reset();
        }
    }

    /// The lanes in which all of `range` is defined.
    #[inline]
    fn defined_lanes(&self, range: Range<usize>) -> Lanes {
        self.defined[range].iter().fold(Lanes::ALL, |all, &lanes| all & lanes)
    }

    #[inline]
    pub fn define_range(&mut self, range: Range<usize>, lanes: Lanes) {
        self.defined[range].iter_mut().for_each(|defined| *defined |= lanes);
    }

    fn taint(&self, lane: usize, offset: usize, size: usize) -> Taint {
        let defined =
            (0..size).map(|byte| u16::from(self.defined[offset + byte].contains(lane)) << byte);
        self.details.get(lane * self.defined.len() + offset, size, defined.sum())
    }

    fn set_taint(&mut self, lane: usize, offset: usize, size: usize, taint: Taint) {
        let defined = taint.defined_bytes(size);
        for (byte, lanes) in self.defined[offset..offset + size].iter_mut().enumerate() {
            lanes.0 = lanes.0 & !(1 << lane) | u32::from(defined >> byte & 1) << lane;
        }
        if defined.count_ones() < size as u32 {
            self.details.set(lane * self.defined.len() + offset, size, taint);
        }
    }

    /// Makes the bytes at `to` like those of `source` in the range `from`, in each of `lanes`.
    pub fn copy(&mut self, to: usize, source: &Self, from: Range<usize>, lanes: Lanes) {
        self.define_range(to..to + from.len(), lanes);
        for (target, byte) in (to..).zip(from) {
            for lane in lanes.without(source.defined[byte]).iter() {
                self.set_taint(lane, target, 1, source.taint(lane, byte, 1));
            }
        }
    }
}

impl Shadowed for LaneShadow {
    #[inline]
    fn is_defined(&mut self, Accessed { hits, .. }: &Accessed<'_>) -> bool {
        let defined = |offset: usize| self.defined_lanes(offset..offset + hits.size);
        match hits.pattern {
            Pattern::Uniform => hits.lanes.without(defined(hits.first_offset())).is_empty(),
            _ => hits.lanes.iter().all(|lane| defined(hits.offset(lane)).contains(lane)),
        }
    }

    #[inline]
    fn define(&mut self, Accessed { hits, .. }: &Accessed<'_>) {
        let mut define =
            |offset: usize, lanes| self.define_range(offset..offset + hits.size, lanes);
        match hits.pattern {
            Pattern::Uniform => define(hits.first_offset(), hits.lanes),
            _ => hits.lanes.iter().for_each(|lane| define(hits.offset(lane), Lanes::one(lane))),
        }
    }

    fn get(&mut self, accessed: &Accessed<'_>, lane: usize, skip: usize, size: usize) -> Taint {
        self.taint(lane, accessed.offset(lane) + skip, size)
    }

    fn set(
        &mut self,
        accessed: &Accessed<'_>,
        lane: usize,
        skip: usize,
        size: usize,
        taint: Taint,
    ) {
        self.set_taint(lane, accessed.offset(lane) + skip, size, taint);
    }
}
