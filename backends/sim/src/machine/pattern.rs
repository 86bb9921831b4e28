//! How the addresses of a warp's lanes lie in an object. Most accesses have one of two simple
//! patterns, which the machine and the checks handle for the whole warp at once.

use super::schedule::LaneOrder;
use crate::memory::Object;
use crate::registers::{LANES, Lanes};
use crate::vector::vectorised;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// All lanes load one value.
    Broadcast,
    /// The lanes are consecutive, and each one's bytes follow those of the lane before it.
    Contiguous,
    Scattered,
}

/// The lanes of an access that lie inside one object.
pub struct Hits<'a> {
    pub lanes: Lanes,
    pub pattern: Pattern,
    pub order: &'a LaneOrder,
    pub addresses: &'a [u64; LANES],
    /// The object's address, and the distance between the lanes' copies if each has its own.
    pub start: u64,
    pub stride: usize,
}

impl Hits<'_> {
    /// Where a lane's access starts among the object's bytes.
    #[inline]
    pub fn offset(&self, lane: usize) -> usize {
        lane * self.stride + self.addresses[lane].wrapping_sub(self.start) as usize
    }

    /// Whether a whole warp accesses one run of bytes.
    #[inline]
    pub fn are_one_row(&self) -> bool {
        self.pattern == Pattern::Contiguous && self.lanes == Lanes::ALL
    }
}

/// Those of `lanes` whose access of `size` bytes is aligned and inside `object`, and their pattern.
/// The size is a power of two, and at most that of the object.
#[inline]
pub fn classify(
    addresses: &[u64; LANES],
    lanes: Lanes,
    object: &Object<'_>,
    size: usize,
) -> (Lanes, Pattern) {
    let (start, last, shift) = (object.start, (object.len - size) as u64, size.ilog2());
    let is_inside =
        |address: u64| (address.wrapping_sub(start) <= last) & (address & (size as u64 - 1) == 0);
    vectorised(
        #[inline(always)]
        || {
            let all = |holds: Lanes| lanes.without(holds).is_empty();
            let (first, final_lane) = (lanes.first().unwrap_or(0), (lanes.0 | 1).ilog2() as usize);
            let (lowest, highest) = (addresses[first], addresses[final_lane]);
            // In either simple pattern, the two ends vouch for the lanes between them.
            if is_inside(lowest) && is_inside(highest) && !object.home.is_per_lane() {
                let origin = lowest.wrapping_sub((first as u64) << shift);
                let follows =
                    |lane: usize| addresses[lane] == origin.wrapping_add((lane as u64) << shift);
                if lowest == highest {
                    if all(Lanes::of_row::<u64>(|lane| addresses[lane] == lowest)) {
                        return (lanes, Pattern::Broadcast);
                    }
                } else if follows(final_lane)
                    && lanes.are_consecutive()
                    && all(Lanes::of_row::<u64>(follows))
                {
                    return (lanes, Pattern::Contiguous);
                }
            }
            (lanes & Lanes::of_row::<u64>(|lane| is_inside(addresses[lane])), Pattern::Scattered)
        },
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::memory::Home;
    use crate::vector::IS_FORBIDDEN;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn a_warp_hits_what_its_lanes_would_hit_one_by_one(
            (first, step, shift) in (-40..300_i64, 0..3_u64, 0..5_u32),
            (stray_lane, stray) in (0..2 * LANES, -300..300_i64),
            lanes in prop_oneof![Just(u32::MAX), Just(0xff00), 1..=u32::MAX].prop_map(Lanes),
            is_portable: bool,
        ) {
            let (start, len, size) = (4096_u64, 256, 1 << shift);
            let object = Object { home: Home::Shared, name: "", start, offset: 0, len, element_size: None };
            let addresses = std::array::from_fn(|lane| {
                let stray = if lane == stray_lane { stray } else { 0 };
                start.wrapping_add_signed(first + stray) + lane as u64 * step * size
            });
            IS_FORBIDDEN.set(is_portable);
            let (hits, pattern) = classify(&addresses, lanes, &object, size as usize);
            let is_inside = |address: u64| address >= start && address + size <= start + len as u64;
            prop_assert_eq!(hits, lanes.such_that(|lane| is_inside(addresses[lane]) && addresses[lane] % size == 0));
            let used = Vec::from_iter(hits.iter().map(|lane| addresses[lane]));
            let are_apart = |distance| used.windows(2).all(|pair| pair[1] == pair[0] + distance);
            match pattern {
                Pattern::Broadcast => prop_assert!(are_apart(0)),
                Pattern::Contiguous => prop_assert!(are_apart(size) && hits.are_consecutive()),
                Pattern::Scattered => {}
            }
        }
    }
}
