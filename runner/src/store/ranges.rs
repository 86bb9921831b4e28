//! Sets of bytes.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A stored set may stand for so many ranges.
const MAX_RANGES: usize = 1 << 28;

/// Ranges that are in order, and neither empty nor touching.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Series>", into = "Vec<Series>")]
pub struct Ranges(Vec<Range<usize>>);

/// The start, the length, the distance and the number of some ranges. A member of an array of structs needs only one.
type Series = [usize; 4];

#[derive(Debug, thiserror::Error)]
#[error("there are too many ranges, or they are too large")]
pub struct TooLarge;

impl From<Ranges> for Vec<Series> {
    fn from(Ranges(ranges): Ranges) -> Self {
        let mut all = Self::new();
        for range in ranges {
            match all.last_mut() {
                Some([start, len, step, count])
                    if *len == range.len()
                        && (*count == 1 || range.start == *start + *step * *count) =>
                {
                    (*step, *count) = ((range.start - *start) / *count, *count + 1);
                }
                _ => all.push([range.start, range.len(), 0, 1]),
            }
        }
        all
    }
}

impl TryFrom<Vec<Series>> for Ranges {
    type Error = TooLarge;

    fn try_from(all: Vec<Series>) -> Result<Self, TooLarge> {
        let count = all.iter().try_fold(0_usize, |total, &[start, len, step, count]| {
            step.checked_mul(count)?.checked_add(start)?.checked_add(len)?;
            total.checked_add(count)
        });
        count.filter(|&count| count <= MAX_RANGES).ok_or(TooLarge)?;
        let ranges = |[start, len, step, count]: Series| {
            (0..count).map(move |index| start + index * step..start + index * step + len)
        };
        Ok(all.into_iter().flat_map(ranges).collect())
    }
}

impl FromIterator<Range<usize>> for Ranges {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut ranges = Vec::from_iter(ranges.into_iter().filter(|range| !range.is_empty()));
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
            touches
        });
        Self(ranges)
    }
}

impl Ranges {
    /// The first `len` bytes.
    pub fn first(len: usize) -> Self {
        std::iter::once(0..len).collect()
    }

    /// Its ranges, in order.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.0.iter().cloned()
    }

    /// How many bytes it has.
    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The end of its last range.
    pub fn end(&self) -> usize {
        self.0.last().map_or(0, |last| last.end)
    }

    /// Its bytes that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        let mut left = Vec::new();
        for Range { mut start, end } in self.iter() {
            let holes = &other.0[other.0.partition_point(|hole| hole.end <= start)..];
            for hole in holes.iter().take_while(|hole| hole.start < end) {
                left.push(start..hole.start);
                start = hole.end;
            }
            left.push(start..end);
        }
        left.into_iter().collect()
    }

    /// The aligned elements of this `size` that it has whole.
    pub fn whole_elements(&self, size: usize) -> Self {
        self.iter().map(|run| run.start.next_multiple_of(size)..run.end / size * size).collect()
    }

    /// Its bytes of `all`, one after another.
    pub fn gather(&self, all: &[u8]) -> Vec<u8> {
        Vec::from_iter(self.iter().map(|run| &all[run])).concat()
    }

    /// The offset of the byte that [`Self::gather`] puts at `index`.
    pub fn offset_of(&self, mut index: usize) -> usize {
        for run in self.iter() {
            if index < run.len() {
                return run.start + index;
            }
            index -= run.len();
        }
        self.end()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_ranges() -> impl Strategy<Value = Vec<Range<usize>>> {
        prop::collection::vec(
            (0..40_usize, 0..5_usize).prop_map(|(at, len)| 4 * at..4 * at + len * len),
            0..20,
        )
    }

    proptest! {
        #[test]
        fn they_behave_like_sets_of_bytes_and_are_stored_whole(own in any_ranges(), other in any_ranges()) {
            let has = |ranges: &[Range<usize>], byte| ranges.iter().any(|range| range.contains(&byte));
            let left = Ranges::from_iter(own.clone()).without(&Ranges::from_iter(other.clone()));
            let bytes = Vec::from_iter((0..200).filter(|&byte| has(&own, byte) && !has(&other, byte)));
            prop_assert!(left.iter().flatten().eq(bytes.iter().copied()));
            prop_assert!((0..bytes.len()).map(|index| left.offset_of(index)).eq(bytes));
            prop_assert_eq!(Ranges::try_from(Vec::from(left.clone())).unwrap(), left);
        }
    }

    #[test]
    fn a_member_of_a_million_structs_is_stored_in_four_numbers() {
        let member = Ranges::from_iter((0..1_000_000).map(|index| 12 * index + 4..12 * index + 8));
        assert_eq!(Vec::from(member), [[4, 4, 12, 1_000_000]]);
    }
}
