//! Questions about all lanes of a row at once, which a compiler does not vectorise reliably.

#![allow(unsafe_code)]

use crate::lanes::{LANES, Lanes};

/// Defines each function with a portable body, and uses its namesake in `avx2` if the host can.
macro_rules! scans {
    ($($(#[$doc:meta])* pub fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $portable:block)+) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($argument: $type),*) -> $result {
            #[inline(never)]
            fn portably($($argument: $type),*) -> $result $portable

            #[cfg(target_arch = "x86_64")]
            if super::has_avx2() {
                // SAFETY: the host has every feature that the function is compiled for.
                return unsafe { avx2::$name($($argument),*) };
            }
            portably($($argument),*)
        }
    )+};
}

scans! {
    /// The lanes in which two rows, which are given by their bytes, differ by exactly `difference`.
    pub fn lanes_that_differ_by(first: &[u8; 4 * LANES], second: &[u8; 4 * LANES], difference: u32) -> Lanes {
        let word = |row: &[u8], lane: usize| bytemuck::pod_read_unaligned::<u32>(&row[4 * lane..][..4]);
        Lanes::ALL.such_that(|lane| word(first, lane) ^ word(second, lane) == difference)
    }

    /// The lanes that hold `value`.
    pub fn lanes_with(row: &[u32; LANES], value: u32) -> Lanes {
        Lanes::ALL.such_that(|lane| row[lane] == value)
    }

    /// Whether each of `lanes` holds `first` plus its number times `step`.
    pub fn are_in_line(row: &[u64; LANES], lanes: Lanes, first: u64, step: u64) -> bool {
        lanes.iter().all(|lane| row[lane] == first.wrapping_add(lane as u64 * step))
    }

    /// Sets each lane of `row` to one of `words`, XORed with `key`. The first word has the address `origin`.
    pub fn gather(row: &mut [u32; LANES], words: &[[u8; 4]], addresses: &[u64; LANES], origin: u64, key: u32) -> () {
        *row = addresses.map(|address| u32::from_le_bytes(words[address.wrapping_sub(origin) as usize / 4]) ^ key);
    }

    /// The bits that any of `lanes` has after `origin` is subtracted from it, and whether all of those
    /// differences are at most `last`, which is below 2^63.
    pub fn spread(row: &[u64; LANES], lanes: Lanes, origin: u64, last: u64) -> (u64, bool) {
        let differences = || lanes.iter().map(|lane| row[lane].wrapping_sub(origin));
        (differences().fold(0, |any, bits| any | bits), differences().all(|difference| difference <= last))
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::must_cast as cast;

    use super::super::interpreter::{lane_bits, select, wide_mask};
    use crate::lanes::{LANES, Lanes};

    #[target_feature(enable = "avx2")]
    #[inline]
    fn equal_lanes(vector: impl Fn(usize) -> __m256i, value: u32) -> Lanes {
        let is_equal = |at| _mm256_cmpeq_epi32(vector(at), _mm256_set1_epi32(value as i32));
        Lanes(lane_bits([is_equal(0), is_equal(1), is_equal(2), is_equal(3)]))
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn lanes_that_differ_by(
        first: &[u8; 4 * LANES],
        second: &[u8; 4 * LANES],
        difference: u32,
    ) -> Lanes {
        let [first, second]: [[__m256i; 4]; 2] = [cast(*first), cast(*second)];
        equal_lanes(|at| _mm256_xor_si256(first[at], second[at]), difference)
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn lanes_with(row: &[u32; LANES], value: u32) -> Lanes {
        let row: [__m256i; 4] = cast(*row);
        equal_lanes(|at| row[at], value)
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn are_in_line(row: &[u64; LANES], lanes: Lanes, first: u64, step: u64) -> bool {
        let mut expected =
            _mm256_add_epi64(_mm256_set1_epi64x(first as i64), cast([0, step, 2 * step, 3 * step]));
        let (mut any, stride) = (_mm256_setzero_si256(), _mm256_set1_epi64x(4 * step as i64));
        for (at, values) in row.as_chunks::<4>().0.iter().enumerate() {
            let differences = _mm256_xor_si256(cast(*values), expected);
            any = _mm256_or_si256(any, only(differences, lanes, at));
            expected = _mm256_add_epi64(expected, stride);
        }
        _mm256_testz_si256(any, any) != 0
    }

    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn spread(row: &[u64; LANES], lanes: Lanes, origin: u64, last: u64) -> (u64, bool) {
        let (origins, lasts) = (_mm256_set1_epi64x(origin as i64), _mm256_set1_epi64x(last as i64));
        let (mut any, mut beyond) = (_mm256_setzero_si256(), _mm256_setzero_si256());
        for (at, values) in row.as_chunks::<4>().0.iter().enumerate() {
            let differences = only(_mm256_sub_epi64(cast(*values), origins), lanes, at);
            any = _mm256_or_si256(any, differences);
            beyond = _mm256_or_si256(beyond, _mm256_sub_epi64(lasts, differences));
        }
        let [a, b, c, d]: [u64; 4] = cast(any);
        (a | b | c | d, _mm256_movemask_pd(cast(_mm256_or_si256(any, beyond))) == 0)
    }

    /// Whole vectors are stored, since the next instruction would have to wait long for single words.
    #[target_feature(enable = "avx2")]
    #[inline]
    pub fn gather(
        row: &mut [u32; LANES],
        words: &[[u8; 4]],
        addresses: &[u64; LANES],
        origin: u64,
        key: u32,
    ) {
        for (values, addresses) in
            row.as_chunks_mut::<8>().0.iter_mut().zip(addresses.as_chunks::<8>().0)
        {
            let word = |lane: usize| {
                i32::from_le_bytes(words[addresses[lane].wrapping_sub(origin) as usize / 4])
            };
            let vector = _mm256_setr_epi32(
                word(0),
                word(1),
                word(2),
                word(3),
                word(4),
                word(5),
                word(6),
                word(7),
            );
            *values = cast(_mm256_xor_si256(vector, _mm256_set1_epi32(key as i32)));
        }
    }

    /// The vector `at` of a wide row, with zeros outside `lanes`.
    #[target_feature(enable = "avx2")]
    #[inline]
    fn only(values: __m256i, lanes: Lanes, at: usize) -> __m256i {
        if lanes == Lanes::ALL {
            values
        } else {
            select(wide_mask(lanes.0, at), values, _mm256_setzero_si256())
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::IS_FORBIDDEN;
    use super::*;

    proptest! {
        #[test]
        fn each_scan_agrees_with_its_portable_version(
            (first, step, last) in (any::<u64>(), 0..3_u64, 0..80_u64),
            strays in prop::collection::vec((0..LANES, prop_oneof![-3..3_i64, any::<i64>()]), 0..3),
            lanes in prop_oneof![Just(u32::MAX), any::<u32>()].prop_map(Lanes),
        ) {
            let mut row: [u64; LANES] = std::array::from_fn(|lane| first.wrapping_add(lane as u64 * step));
            strays.into_iter().for_each(|(lane, by)| row[lane] = row[lane].wrapping_add_signed(by));
            let (narrow, plain) = (row.map(|value| value as u32), [first as u32; LANES]);
            let [vectorised, portable] = [false, true].map(|is_portable| {
                IS_FORBIDDEN.set(is_portable);
                let differing = lanes_that_differ_by(&bytemuck::cast(narrow), &bytemuck::cast(plain), step as u32);
                let (words, mut gathered) = (narrow.map(u32::to_le_bytes), [0; LANES]);
                gather(&mut gathered, &words, &row.map(|value| last + value % 32 * 4), last, step as u32);
                (gathered, differing, lanes_with(&narrow, plain[0]), are_in_line(&row, lanes, first, step), spread(&row, lanes, first, last))
            });
            prop_assert_eq!(vectorised, portable);
        }
    }
}
