//! How the addresses of a warp's lanes lie in an object. Most accesses have one of two simple
//! patterns, which the machine and the checks handle for the whole warp at once.

use std::ops::Range;

use crate::lanes::{LANES, Lanes};
use crate::lines::LINE_BYTES;
use crate::memory::Object;
use crate::vector::scans::{are_in_line, spread};

/// How the lanes' addresses relate to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All lanes use one address.
    Uniform,
    /// The lanes are consecutive, and each one's bytes follow those of the lane before it.
    Contiguous,
    /// The lanes lie in any order in one line, all of which is part of the object.
    InOneLine,
    /// Anything else.
    Scattered,
}

/// The lanes of an access that lie inside one object.
#[derive(Clone, Copy)]
pub struct Hits<'a> {
    /// There is at least one.
    pub lanes: Lanes,
    /// How their addresses lie.
    pub pattern: Pattern,
    /// The bytes that each lane moves.
    pub size: usize,
    /// Each lane's address.
    pub addresses: &'a [u64; LANES],
    /// The address that the first byte of the object's home would have.
    pub origin: u64,
}

impl<'a> Hits<'a> {
    /// Those of `lanes` whose access of `size` bytes is aligned and inside `object`, if the first one's
    /// is. The size is a power of two.
    #[inline(always)]
    pub(crate) fn find(
        addresses: &'a [u64; LANES],
        lanes: Lanes,
        object: &Object,
        size: usize,
    ) -> Option<Self> {
        let (start, step) = (object.start, size as u64);
        let last = (object.len as u64).checked_sub(step)?;
        let is_inside =
            |address: u64| (address.wrapping_sub(start) <= last) & (address & (step - 1) == 0);
        let [first, final_lane] = lanes.ends();
        let (lowest, highest) = (addresses[first], addresses[final_lane]);
        if !is_inside(lowest) {
            return None;
        }
        let origin = start.wrapping_sub(object.offset as u64);
        let hits = |lanes, pattern| Some(Self { lanes, pattern, size, addresses, origin });
        let lane_zero = lowest.wrapping_sub(first as u64 * step);
        // In either simple pattern, the two ends vouch for the lanes between them.
        if highest.wrapping_sub(lowest) == (final_lane - first) as u64 * step {
            if first == final_lane {
                return hits(lanes, Pattern::Uniform);
            }
            if is_inside(highest)
                && lanes.are_consecutive()
                && are_in_line(addresses, lanes, lane_zero, step)
            {
                return hits(lanes, Pattern::Contiguous);
            }
        } else if lowest == highest && are_in_line(addresses, lanes, lowest, 0) {
            return hits(lanes, Pattern::Uniform);
        }
        // Measured from the start of the first lane's line, the offsets also show whether all are in it.
        let line = lowest & !(LINE_BYTES as u64 - 1);
        if highest ^ lowest < LINE_BYTES as u64
            && line >= start
            && is_inside(line + LINE_BYTES as u64 - step)
            && spread(addresses, lanes, line, 0).0 & !(LINE_BYTES as u64 - step) == 0
            && origin.is_multiple_of(LINE_BYTES as u64)
        {
            return hits(lanes, Pattern::InOneLine);
        }
        match spread(addresses, lanes, start, last) {
            (bits, true) if (bits | start) & (step - 1) == 0 => hits(lanes, Pattern::Scattered),
            _ => hits(lanes.such_that(|lane| is_inside(addresses[lane])), Pattern::Scattered),
        }
    }

    /// Those of a whole warp that is known to be contiguous, if all of it is aligned and inside `object`.
    #[inline(always)]
    pub(crate) fn of_run(
        addresses: &'a [u64; LANES],
        object: &Object,
        size: usize,
    ) -> Option<Self> {
        let last = object.len.checked_sub(LANES * size)? as u64;
        let origin = object.start.wrapping_sub(object.offset as u64);
        (addresses[0].wrapping_sub(object.start) <= last
            && addresses[0].is_multiple_of(size as u64))
        .then_some(Self {
            lanes: Lanes::ALL,
            pattern: Pattern::Contiguous,
            size,
            addresses,
            origin,
        })
    }

    /// Where in the object's home a lane's access starts.
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.addresses[lane % LANES].wrapping_sub(self.origin) as usize
    }

    /// Calls `action` with each lane and its [offset](Self::offset), in order. It reads several offsets
    /// ahead, because a host that has seen stores alias makes each load wait for all earlier stores.
    #[inline(always)]
    pub fn for_each_offset(&self, mut action: impl FnMut(usize, usize)) {
        const AHEAD: usize = 8;
        if self.lanes != Lanes::ALL {
            return self.lanes.iter().for_each(|lane| action(lane, self.offset(lane)));
        }
        for first in (0..LANES).step_by(AHEAD) {
            let offsets: [usize; AHEAD] = std::array::from_fn(|lane| self.offset(first + lane));
            for (lane, offset) in offsets.into_iter().enumerate() {
                action(first + lane, offset);
            }
        }
    }

    /// Where that of the first lane starts.
    #[inline(always)]
    pub fn first_offset(&self) -> usize {
        self.offset(self.lanes.ends()[0])
    }

    /// A short run of bytes that has all that the lanes use, and perhaps others of the object.
    #[inline(always)]
    pub fn hull(&self) -> Option<Range<usize>> {
        let line = self.first_offset() / LINE_BYTES * LINE_BYTES;
        if self.pattern == Pattern::InOneLine {
            Some(line..line + LINE_BYTES)
        } else {
            self.as_range()
        }
    }

    /// The bytes of the home that the lanes use, if those are one run.
    #[inline(always)]
    pub fn as_range(&self) -> Option<Range<usize>> {
        let [first, last] = self.lanes.ends();
        matches!(self.pattern, Pattern::Uniform | Pattern::Contiguous)
            .then(|| self.offset(first)..self.offset(last) + self.size)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::memory::Home;
    use crate::vector::{IS_FORBIDDEN, vectorised};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn a_warp_hits_what_its_lanes_would_hit_one_by_one(
            (first, step, shift) in (-40..300_i64, 0..3_u64, 0..5_u32),
            (stray_lane, stray) in (0..2 * LANES, prop_oneof![-300..300_i64, any::<i64>()]),
            lanes in prop_oneof![Just(u32::MAX), Just(0xff00), 1..=u32::MAX].prop_map(Lanes),
            is_portable: bool,
        ) {
            let (start, len, size) = (4096_u64, 256, 1 << shift);
            let object = Object::new(Home::Shared, "".into(), start, 0..len as usize);
            let addresses = std::array::from_fn(|lane| {
                let stray = if lane == stray_lane { stray } else { 0 };
                (start.wrapping_add_signed(first) + lane as u64 * step * size).wrapping_add_signed(stray)
            });
            IS_FORBIDDEN.set(is_portable);
            let hits = vectorised(#[inline(always)] || Hits::find(&addresses, lanes, &object, size as usize));
            let is_inside = |address: u64| address >= start && address <= start + len - size;
            let inside = lanes.such_that(|lane| is_inside(addresses[lane]) && addresses[lane] % size == 0);
            prop_assert_eq!(hits.map(|hits| hits.lanes), (inside.first() == lanes.first()).then_some(inside));
            let used = Vec::from_iter(inside.iter().map(|lane| addresses[lane]));
            let are_apart = |distance| used.windows(2).all(|pair| pair[1] == pair[0] + distance);
            match hits.map(|hits| hits.pattern) {
                Some(Pattern::Uniform) => prop_assert!(are_apart(0)),
                Some(Pattern::Contiguous) => prop_assert!(are_apart(size) && inside.are_consecutive()),
                Some(Pattern::InOneLine) => prop_assert!(used.iter().all(|address| address / 128 == used[0] / 128)),
                _ => {}
            }
        }
    }
}
