//! How the addresses of a warp's lanes lie in an object. Most accesses have one of two simple
//! patterns, which the machine and the checks handle for the whole warp at once.

use std::ops::Range;

use crate::lanes::{LANES, Lanes, Raw};
use crate::memory::Object;

/// How the lanes' addresses relate to each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All lanes use one address.
    Uniform,
    /// The lanes are consecutive, and each one's bytes follow those of the lane before it.
    Contiguous,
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
        let (last, shift) = ((object.len as u64).checked_sub(step)?, size.trailing_zeros());
        let is_inside =
            |address: u64| (address.wrapping_sub(start) <= last) & (address & (step - 1) == 0);
        let [first, final_lane] = lanes.ends();
        let (lowest, highest) = (addresses[first], addresses[final_lane]);
        if !is_inside(lowest) {
            return None;
        }
        let origin = start.wrapping_sub(object.offset as u64);
        let hits = |lanes, pattern| Some(Self { lanes, pattern, size, addresses, origin });
        let lane_zero = lowest.wrapping_sub((first as u64) << shift);
        let in_line = |lane: usize| lane_zero.wrapping_add((lane as u64) << shift);
        // In either simple pattern, the two ends vouch for the lanes between them.
        if first == final_lane
            || lowest == highest && are_zero(lanes, |lane| addresses[lane] ^ lowest)
        {
            return hits(lanes, Pattern::Uniform);
        }
        if highest == in_line(final_lane)
            && is_inside(highest)
            && lanes.are_consecutive()
            && are_zero(lanes, |lane| addresses[lane] ^ in_line(lane))
        {
            return hits(lanes, Pattern::Contiguous);
        }
        // The top bit of a difference is set if the address is below or beyond the object.
        let faults = |lane: usize| {
            let offset = addresses[lane].wrapping_sub(start);
            (offset | last.wrapping_sub(offset)) & 1 << 63 | addresses[lane] & (step - 1)
        };
        if are_zero(lanes, faults) {
            return hits(lanes, Pattern::Scattered);
        }
        hits(lanes.such_that(|lane| is_inside(addresses[lane])), Pattern::Scattered)
    }

    /// Where in the object's home a lane's access starts.
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.addresses[lane % LANES].wrapping_sub(self.origin) as usize
    }

    /// Where that of the first lane starts.
    #[inline(always)]
    pub fn first_offset(&self) -> usize {
        self.offset(self.lanes.ends()[0])
    }

    /// The bytes of the home that the lanes use, if those are one run.
    #[inline(always)]
    pub fn as_range(&self) -> Option<Range<usize>> {
        let [first, last] = self.lanes.ends();
        (self.pattern != Pattern::Scattered)
            .then(|| self.offset(first)..self.offset(last) + self.size)
    }
}

/// Whether `value` is zero in all of `lanes`.
#[inline(always)]
fn are_zero(lanes: Lanes, value: impl Fn(usize) -> u64) -> bool {
    let mut any = 0;
    if lanes == Lanes::ALL {
        for lane in 0..LANES {
            any |= value(lane);
        }
    } else {
        for (lane, bit) in u64::LANE_BITS.into_iter().enumerate() {
            any |= u64::select(u64::from(lanes.0) & bit == 0, 0, value(lane));
        }
    }
    any == 0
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
                _ => {}
            }
        }
    }
}
