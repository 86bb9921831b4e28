//! Moves values between a warp's registers and the bytes that its lanes hit. `SIZE` is always that of
//! one element.

use std::ops::Range;

use coincide_ptx::address;
use coincide_ptx::program::{Atomic, Operation, Reg};
use coincide_ptx::types::{Space, Type};

use super::Direction;
use super::access::{Extent, Transfer};
use super::pattern::{Hits, Pattern};
use crate::arithmetic::{atomic_sum, combine};
use crate::lanes::{LANES, Lanes, row_of};
use crate::memory::copy_with_key;
use crate::registers::Registers;
use crate::vector::scans::{gather, lanes_that_differ_by, lanes_with};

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
    pub has_changed: &'a mut bool,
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

/// If the lanes move one run of bytes that is laid out like their part of the register, that part.
#[inline(always)]
fn part_of_row(
    hits: &Hits<'_>,
    stride: usize,
    reg: Reg,
    element_size: usize,
) -> Option<Range<usize>> {
    let is_alike = (hits.pattern, stride) == (Pattern::Contiguous, 0)
        && [hits.size, reg.bytes()] == [element_size; 2];
    let [first, last] = hits.lanes.ends();
    is_alike.then(|| first * element_size..(last + 1) * element_size)
}

impl<const SIZE: usize> Transfer for Load<'_, SIZE> {
    const DIRECTION: Direction = Direction::Read;

    #[inline(always)]
    fn read(&mut self, hits: &Hits<'_>, Extent { bytes, key, stride, .. }: Extent<'_, &[u8]>) {
        let (keys, element) = (read(&[key; SIZE]), self.element);
        // Accesses are aligned within their home, which spares each lane a second check of its bounds.
        let (elements, origin, addresses) =
            (bytes.as_chunks::<SIZE>().0, hits.origin, hits.addresses);
        for (index, &target) in self.targets.iter().enumerate() {
            let origin = origin.wrapping_sub((index * SIZE) as u64);
            let at = |offset: usize| read(&elements[offset / SIZE]) ^ keys;
            let of_lane =
                |lane: usize| at(lane * stride + addresses[lane].wrapping_sub(origin) as usize);
            if hits.pattern == Pattern::Uniform && stride == 0 {
                self.registers.fill(
                    target,
                    element.extend(of_lane(hits.lanes.ends()[0])),
                    hits.lanes,
                );
            } else if let Some(part) = part_of_row(hits, stride, target, SIZE) {
                let (row, bytes) =
                    (self.registers.bytes_mut(target), &bytes[hits.first_offset()..]);
                // A length that is known makes the copy a few instructions.
                match hits.lanes {
                    Lanes::ALL => copy_with_key(&mut row[..LANES * SIZE], bytes, key),
                    _ => copy_with_key(&mut row[part], bytes, key),
                }
            } else if element.is_signed() && target.bytes() > SIZE {
                self.registers.set_each(target, hits.lanes, |lane| element.extend(of_lane(lane)));
            } else if (SIZE, target.bytes(), stride, hits.lanes) == (4, 4, 0, Lanes::ALL) {
                gather(
                    self.registers.row_mut(target),
                    bytes.as_chunks().0,
                    addresses,
                    origin,
                    keys as u32,
                );
            } else if stride == 0 {
                self.registers.set_each(target, hits.lanes, |lane| {
                    at(addresses[lane].wrapping_sub(origin) as usize)
                });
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
            && (hits.lanes, SIZE) == (Lanes::ALL, 4)
            && part_of_row(hits, stride, value, SIZE).is_some()
            && let Some(old) = bytes[hits.offset(0)..].first_chunk_mut()
            && let Some(new) = self.registers.bytes(value).first_chunk()
        {
            let unchanged = lanes_that_differ_by(old, new, keys as u32);
            copy_with_key(old, new, key);
            return Lanes::ALL.without(unchanged);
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
            if !self.atomic.is_observed && extent.stride == 0 {
                return add_blindly::<SIZE>(hits, extent, &first);
            }
            return self.each(hits, extent, |lane, old| old.wrapping_add(first[lane]));
        }
        let second = self.registers.values(operands[1]);
        let is_global = address::space_of(self.addresses[hits.lanes.ends()[0]]) == Space::Global;
        self.each(hits, extent, |lane, old| match ty.is_float() {
            true => atomic_sum(ty, is_global, old, first[lane]),
            false => combine(operation, ty, old, [first[lane], second[lane]]),
        })
    }
}

/// The commonest atomic: an integer sum whose result is not used, so that the lanes' order is free.
#[inline(always)]
fn add_blindly<const SIZE: usize>(
    hits: &Hits<'_>,
    Extent { bytes, key, .. }: Extent<'_, &mut [u8]>,
    amounts: &[u64; LANES],
) -> Lanes {
    let (keys, mask) = (read(&[key; SIZE]), read(&[0xff; SIZE]));
    let (elements, hits) = (bytes.as_chunks_mut::<SIZE>().0, *hits);
    hits.for_each_offset(
        #[inline(always)]
        |lane, offset| {
            let bytes = &mut elements[offset / SIZE];
            let sum = (read(bytes) ^ keys).wrapping_add(amounts[lane]);
            write(bytes, sum ^ keys);
        },
    );
    let folded =
        row_of(|lane| (amounts[lane] & mask) as u32 | ((amounts[lane] & mask) >> 32) as u32);
    hits.lanes.without(lanes_with(&folded, 0))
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
        let (elements, hits) = (bytes.as_chunks_mut::<SIZE>().0, *hits);
        order.for_each(
            hits.lanes,
            #[inline(always)]
            |lane| {
                let bytes = &mut elements[(lane * stride + hits.offset(lane)) / SIZE];
                let old = read(bytes) ^ keys;
                let new = update(lane, old) & mask;
                write(bytes, new ^ keys);
                (olds[lane], changed) = (old, changed | u32::from(new != old) << lane);
            },
        );
        if self.atomic.is_observed {
            self.registers.set_each(self.atomic.old, hits.lanes, |lane| olds[lane]);
        }
        *self.has_changed |= changed != 0;
        Lanes(changed)
    }
}
