//! Moves values between a warp's registers and the bytes that its lanes hit. `SIZE` is always that of
//! one element.

use coincide_ptx::address;
use coincide_ptx::program::{Atomic, Operation, Reg};
use coincide_ptx::types::{Space, Type};

use super::Direction;
use super::access::{Extent, Transfer};
use super::pattern::{Hits, Pattern};
use crate::arithmetic::{atomic_sum, combine};
use crate::lanes::{LANES, Lanes};
use crate::memory::copy_with_key;
use crate::registers::Registers;

pub struct Load<'a, const SIZE: usize> {
    pub registers: &'a mut Registers,
    pub targets: &'a [Reg],
    pub element: Type,
}

pub struct Store<'a, const SIZE: usize> {
    pub registers: &'a Registers,
    pub values: &'a [Reg],
}

pub struct Update<'a, const SIZE: usize> {
    pub registers: &'a mut Registers,
    pub atomic: &'a Atomic,
    pub element: Type,
    pub addresses: &'a [u64; LANES],
    pub has_changed: bool,
}

/// At most eight bytes, as a little-endian number.
#[inline(always)]
pub fn read(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

#[inline(always)]
pub fn write(bytes: &mut [u8], value: u64) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}

/// Whether a whole warp moves one run of bytes that is laid out like the register.
#[inline(always)]
fn is_one_row(hits: &Hits<'_>, stride: usize, reg: Reg, element_size: usize) -> bool {
    (hits.pattern, hits.lanes, stride) == (Pattern::Contiguous, Lanes::ALL, 0)
        && [hits.size, reg.bytes()] == [element_size; 2]
}

impl<const SIZE: usize> Transfer for Load<'_, SIZE> {
    const DIRECTION: Direction = Direction::Read;

    #[inline(always)]
    fn read(&mut self, hits: &Hits<'_>, Extent { bytes, key, stride, .. }: Extent<'_, &[u8]>) {
        let (keys, element) = (read(&[key; SIZE]), self.element);
        let raw = |offset: usize| read(&bytes[offset..offset + SIZE]) ^ keys;
        for (index, &target) in self.targets.iter().enumerate() {
            let of_lane = |lane: usize| raw(lane * stride + hits.offset(lane) + index * SIZE);
            if hits.pattern == Pattern::Uniform && stride == 0 {
                self.registers.fill(
                    target,
                    element.extend(of_lane(hits.lanes.ends()[0])),
                    hits.lanes,
                );
            } else if is_one_row(hits, stride, target, SIZE) {
                let row = &mut self.registers.bytes_mut(target)[..LANES * SIZE];
                copy_with_key(row, &bytes[hits.offset(0)..], key);
            } else if element.is_signed() && target.bytes() > SIZE {
                self.registers.set_each(target, hits.lanes, |lane| element.extend(of_lane(lane)));
            } else {
                self.registers.set_each(target, hits.lanes, of_lane);
            }
        }
    }
}

impl<const SIZE: usize> Transfer for Store<'_, SIZE> {
    const DIRECTION: Direction = Direction::Write;

    #[inline(always)]
    fn write(&mut self, hits: &Hits<'_>, extent: Extent<'_, &mut [u8]>) -> Lanes {
        let Extent { bytes, key, stride, order } = extent;
        let (keys, mask) = (read(&[key; SIZE]), read(&[0xff; SIZE]));
        if let [value] = *self.values
            && is_one_row(hits, stride, value, SIZE)
        {
            let old = &mut bytes[hits.offset(0)..][..LANES * SIZE];
            let new = &self.registers.bytes(value)[..LANES * SIZE];
            let element = |bytes: &[u8], lane: usize| read(&bytes[lane * SIZE..][..SIZE]);
            let changed =
                Lanes::of_row::<u32>(|lane| element(old, lane) ^ element(new, lane) != keys);
            copy_with_key(old, new, key);
            return changed;
        }
        // Lanes that share an address share all of its elements, so the elements can take turns.
        let mut changed = 0;
        for (index, &value) in self.values.iter().enumerate() {
            let values = self.registers.values(value);
            order.for_each(
                hits.lanes,
                #[inline(always)]
                |lane| {
                    let start = lane * stride + hits.offset(lane) + index * SIZE;
                    let (bytes, stored) =
                        (&mut bytes[start..start + SIZE], values[lane] & mask ^ keys);
                    changed |= u32::from(read(bytes) != stored) << lane;
                    write(bytes, stored);
                },
            );
        }
        Lanes(changed)
    }
}

impl<const SIZE: usize> Transfer for Update<'_, SIZE> {
    const DIRECTION: Direction = Direction::Update;

    #[inline(always)]
    fn write(&mut self, hits: &Hits<'_>, extent: Extent<'_, &mut [u8]>) -> Lanes {
        let (ty, Atomic { operation, operands, .. }) = (self.element, *self.atomic);
        let first = self.registers.values(operands[0]);
        if operation == Operation::Add && !ty.is_float() {
            return self.each(hits, extent, |lane, old| old.wrapping_add(first[lane]));
        }
        let second = self.registers.values(operands[1]);
        let is_global = address::space_of(self.addresses[hits.lanes.ends()[0]]) == Space::Global;
        self.each(hits, extent, |lane, old| match ty.is_float() {
            true => atomic_sum(ty.bits, is_global, old, first[lane]),
            false => combine(operation, ty, old, [first[lane], second[lane]]),
        })
    }
}

impl<const SIZE: usize> Update<'_, SIZE> {
    /// Replaces each lane's element by what `update` makes of it.
    #[inline(always)]
    fn each(
        &mut self,
        hits: &Hits<'_>,
        Extent { bytes, key, stride, order }: Extent<'_, &mut [u8]>,
        update: impl Fn(usize, u64) -> u64,
    ) -> Lanes {
        let (keys, mask) = (read(&[key; SIZE]), read(&[0xff; SIZE]));
        let (mut olds, mut changed) = ([0; LANES], 0);
        for lane in order.of(hits.lanes) {
            let start = lane * stride + hits.offset(lane);
            let bytes = &mut bytes[start..start + SIZE];
            olds[lane] = read(bytes) ^ keys;
            let new = update(lane, olds[lane]) & mask;
            write(bytes, new ^ keys);
            changed |= u32::from(new != olds[lane]) << lane;
        }
        if self.atomic.is_observed {
            self.registers.set_each(self.atomic.old, hits.lanes, |lane| olds[lane]);
        }
        self.has_changed |= changed != 0;
        Lanes(changed)
    }
}
