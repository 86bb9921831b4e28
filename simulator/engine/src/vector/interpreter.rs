//! Runs [`RowOps`] with AVX2. A test holds each of them to the portable closure of its instruction.

#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::must_cast as cast;

use super::row_ops::{Code, RowOp, RowOps};
use crate::lanes::{Lanes, Row};

type Ints = __m256i;
/// The vectors of a narrow register, and of a wide one.
type Narrow = [Ints; 4];
type Wide = [Ints; 8];

/// Of each lane in one `vector` of a narrow row, the top bit says whether it is one of `lanes`.
#[target_feature(enable = "avx2")]
#[inline]
fn narrow_mask(lanes: u32, vector: usize) -> Ints {
    let shifts: [u32; 8] = std::array::from_fn(|lane| (31 - 8 * vector - lane) as u32);
    _mm256_sllv_epi32(_mm256_set1_epi32(lanes as i32), cast(shifts))
}

/// Likewise for a wide row, in both halves of each lane.
#[target_feature(enable = "avx2")]
#[inline]
pub fn wide_mask(lanes: u32, vector: usize) -> Ints {
    let shifts: [u32; 8] = std::array::from_fn(|half| (31 - 4 * vector - half / 2) as u32);
    _mm256_sllv_epi32(_mm256_set1_epi32(lanes as i32), cast(shifts))
}

/// Takes `chosen` where the `mask` says so, and `other` elsewhere.
#[target_feature(enable = "avx2")]
#[inline]
pub fn select(mask: Ints, chosen: Ints, other: Ints) -> Ints {
    cast(_mm256_blendv_ps(cast(other), cast(chosen), cast(mask)))
}

/// A bit for each lane of a row that holds all ones there, where the others hold zero.
#[target_feature(enable = "avx2")]
#[inline]
pub fn lane_bits([a, b, c, d]: Narrow) -> u32 {
    let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
    _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, cast([0, 4, 1, 5, 2, 6, 3, 7]))) as u32
}

/// The low halves of the lanes of two wide vectors.
#[target_feature(enable = "avx2")]
#[inline]
fn low_halves([first, second]: [Ints; 2]) -> Ints {
    _mm256_permute4x64_epi64::<0b11_01_10_00>(cast(_mm256_shuffle_ps::<0b10_00_10_00>(
        cast(first),
        cast(second),
    )))
}

/// The low 64 bits of each lane's product.
#[target_feature(enable = "avx2")]
#[inline]
fn product(a: Ints, b: Ints) -> Ints {
    let high_by_low = |x, y| _mm256_mul_epu32(_mm256_srli_epi64::<32>(x), y);
    let cross = _mm256_add_epi64(high_by_low(a, b), high_by_low(b, a));
    _mm256_add_epi64(_mm256_mul_epu32(a, b), _mm256_slli_epi64::<32>(cross))
}

/// Whether any lane of an `f32` row is a NaN.
#[target_feature(enable = "avx2")]
#[inline]
fn has_nan([a, b, c, d]: [__m256; 4]) -> bool {
    _mm256_movemask_ps(_mm256_or_ps(
        _mm256_cmp_ps::<_CMP_UNORD_Q>(a, b),
        _mm256_cmp_ps::<_CMP_UNORD_Q>(c, d),
    )) != 0
}

/// Runs a `part` of the `ops` in `lanes`. Stops before one that must be left to its closure, and
/// returns its index, or else the end of the part.
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
#[inline]
pub fn run(ops: &RowOps, part: Range<usize>, rows: &mut [Row], lanes: Lanes) -> usize {
    assert!(rows.len() >= ops.rows);
    let (start, rest, rows) = (part.start, &ops.ops[part], rows.as_mut_ptr());
    // SAFETY: the rows are borrowed mutably, and hold all that the ops name.
    start + unsafe { each(rest, rows, lanes.0) }
}

/// # Safety
/// `rows` must be valid for reads and writes up to and including the row after each that `ops` name.
#[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
unsafe fn each(ops: &[RowOp], rows: *mut Row, active: u32) -> usize {
    for (index, op) in ops.iter().enumerate() {
        let lanes = active | op.spare_lanes;
        // An operand is at most two rows, which are aligned for every type that they are read as.
        macro_rules! input {
            ($index:expr, $ty:ty) => {
                // SAFETY: the caller vouches for the rows.
                unsafe { rows.byte_add(op.inputs[$index] as usize).cast::<$ty>().read() }
            };
        }
        macro_rules! output {
            ($ty:ty) => {
                // SAFETY: the caller vouches for the rows, and no other reference to them exists.
                unsafe { &mut *rows.byte_add(op.output as usize).cast::<$ty>() }
            };
        }
        // Sets each vector `$at` of the output, from the same vector of inputs of the given types.
        macro_rules! set {
            ($row:ty, $mask:ident, $at:ident, |$($name:ident: $ty:ty = $index:literal),*| $value:expr) => {{
                $(let $name = input!($index, $ty);)*
                let output = output!($row);
                let mut values = *output;
                for $at in 0..values.len() {
                    $(let $name = $name[$at];)*
                    values[$at] = cast($value);
                }
                if lanes != u32::MAX {
                    for at in 0..values.len() {
                        values[at] = select($mask(lanes, at), values[at], output[at]);
                    }
                }
                *output = values;
            }};
        }
        macro_rules! narrow {
            (|$($name:ident $index:literal),*| $value:expr) => { set!(Narrow, narrow_mask, at, |$($name: Narrow = $index),*| $value) };
        }
        macro_rules! wide {
            (|$($name:ident: $ty:ty = $index:literal),*| $value:expr) => { set!(Wide, wide_mask, at, |$($name: $ty = $index),*| $value) };
        }
        // A GPU has only one `f32` NaN. A branch keeps that out of the way of what needs the result.
        macro_rules! single {
            (|$($name:ident $index:literal),*| $value:expr) => {{
                $(let $name = input!($index, [__m256; 4]);)*
                let mut values = [_mm256_setzero_ps(); 4];
                for (at, value) in values.iter_mut().enumerate() {
                    $(let $name = $name[at];)*
                    *value = $value;
                }
                if has_nan(values) {
                    for value in &mut values {
                        *value = _mm256_blendv_ps(*value, cast([i32::MAX; 8]), _mm256_cmp_ps::<_CMP_UNORD_Q>(*value, *value));
                    }
                }
                set!(Narrow, narrow_mask, at, | | values[at])
            }};
        }
        // Which `f64` NaN survives depends on the instruction, so those are left to its closure.
        macro_rules! double {
            (|$($name:ident $index:literal),*| $value:expr) => {{
                $(let $name = input!($index, [__m256d; 8]);)*
                let (mut values, mut nans) = ([_mm256_setzero_pd(); 8], 0);
                for (at, value) in values.iter_mut().enumerate() {
                    $(let $name = $name[at];)*
                    *value = $value;
                    nans |= (_mm256_movemask_pd(_mm256_cmp_pd::<_CMP_UNORD_Q>(*value, *value)) as u32) << (4 * at);
                }
                if nans & active != 0 {
                    return index;
                }
                set!(Wide, wide_mask, at, | | values[at])
            }};
        }
        // Of a number and a NaN, a minimum or a maximum gives the number. That is left to its closure.
        macro_rules! extreme {
            (|$a:ident, $b:ident| $value:expr) => {{
                if has_nan(input!(0, [__m256; 4])) | has_nan(input!(1, [__m256; 4])) {
                    return index;
                }
                set!(Narrow, narrow_mask, at, |$a: [__m256; 4] = 0, $b: [__m256; 4] = 1| $value)
            }};
        }
        macro_rules! predicate {
            ($value:expr) => {{
                let (value, output): (u32, _) = ($value, output!(u32));
                *output = *output & !lanes | (value ^ u32::from(op.negates).wrapping_neg()) & lanes;
            }};
        }
        macro_rules! compare {
            (Wide, |$a:ident, $b:ident| $holds:expr) => {{
                let (first, second) = (input!(0, Wide), input!(1, Wide));
                let holds = |at: usize| {
                    let ($a, $b) = (first[at], second[at]);
                    $holds
                };
                // Each pack takes turns between the halves of its vectors, which one shuffle undoes.
                let pair = |at: usize| _mm256_packs_epi32(holds(2 * at), holds(2 * at + 1));
                let bytes = _mm256_packs_epi16(_mm256_packs_epi32(pair(0), pair(1)), _mm256_packs_epi32(pair(2), pair(3)));
                let halves = _mm256_permute4x64_epi64::<0b11_01_10_00>(bytes);
                const ORDER: [u8; 16] = [0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15];
                predicate!(_mm256_movemask_epi8(_mm256_shuffle_epi8(halves, cast([ORDER; 2]))) as u32)
            }};
            ($row:ty, |$a:ident, $b:ident| $holds:expr) => {{
                let (first, second) = (input!(0, $row), input!(1, $row));
                let holds = |at: usize| {
                    let ($a, $b) = (first[at], second[at]);
                    cast($holds)
                };
                predicate!(lane_bits([holds(0), holds(1), holds(2), holds(3)]))
            }};
        }
        type Halves = [__m128i; 8];
        let (sign, sign64) = (_mm256_set1_epi32(i32::MIN), _mm256_set1_epi64x(i64::MIN));
        let (unsigned, signed) =
            (|half| _mm256_cvtepu32_epi64(half), |half| _mm256_cvtepi32_epi64(half));
        match op.code {
            Code::Copy => narrow!(|a 0| a),
            Code::Add => narrow!(|a 0, b 1| _mm256_add_epi32(a, b)),
            Code::Sub => narrow!(|a 0, b 1| _mm256_sub_epi32(a, b)),
            Code::Mul => narrow!(|a 0, b 1| _mm256_mullo_epi32(a, b)),
            Code::Mad => narrow!(|a 0, b 1, c 2| _mm256_add_epi32(_mm256_mullo_epi32(a, b), c)),
            Code::And => narrow!(|a 0, b 1| _mm256_and_si256(a, b)),
            Code::Or => narrow!(|a 0, b 1| _mm256_or_si256(a, b)),
            Code::Xor => narrow!(|a 0, b 1| _mm256_xor_si256(a, b)),
            Code::Not => narrow!(|a 0| _mm256_xor_si256(a, _mm256_set1_epi32(-1))),
            Code::Shl => narrow!(|a 0, b 1| _mm256_sllv_epi32(a, b)),
            Code::ShrU => narrow!(|a 0, b 1| _mm256_srlv_epi32(a, b)),
            Code::ShrS => narrow!(|a 0, b 1| _mm256_srav_epi32(a, b)),
            Code::MinU => narrow!(|a 0, b 1| _mm256_min_epu32(a, b)),
            Code::MinS => narrow!(|a 0, b 1| _mm256_min_epi32(a, b)),
            Code::MaxU => narrow!(|a 0, b 1| _mm256_max_epu32(a, b)),
            Code::MaxS => narrow!(|a 0, b 1| _mm256_max_epi32(a, b)),
            Code::Select => {
                let firsts = input!(2, u32);
                set!(Narrow, narrow_mask, at, |a: Narrow = 0, b: Narrow = 1| select(narrow_mask(firsts, at), a, b));
            }
            Code::Equal => compare!(Narrow, |a, b| _mm256_cmpeq_epi32(a, b)),
            Code::GreaterS => compare!(Narrow, |a, b| _mm256_cmpgt_epi32(a, b)),
            Code::GreaterU => compare!(Narrow, |a, b| {
                _mm256_cmpgt_epi32(_mm256_xor_si256(a, sign), _mm256_xor_si256(b, sign))
            }),

            Code::Copy64 => wide!(|a: Wide = 0| a),
            Code::Add64 => wide!(|a: Wide = 0, b: Wide = 1| _mm256_add_epi64(a, b)),
            Code::Sub64 => wide!(|a: Wide = 0, b: Wide = 1| _mm256_sub_epi64(a, b)),
            Code::Mul64 => wide!(|a: Wide = 0, b: Wide = 1| product(a, b)),
            Code::Mad64 => {
                wide!(|a: Wide = 0, b: Wide = 1, c: Wide = 2| _mm256_add_epi64(product(a, b), c))
            }
            Code::ShlAdd64 => wide!(|a: Wide = 0, b: Halves = 1, c: Wide = 2| {
                _mm256_add_epi64(_mm256_sllv_epi64(a, unsigned(b)), c)
            }),
            Code::And64 => wide!(|a: Wide = 0, b: Wide = 1| _mm256_and_si256(a, b)),
            Code::Or64 => wide!(|a: Wide = 0, b: Wide = 1| _mm256_or_si256(a, b)),
            Code::Xor64 => wide!(|a: Wide = 0, b: Wide = 1| _mm256_xor_si256(a, b)),
            Code::Shl64 => wide!(|a: Wide = 0, b: Halves = 1| _mm256_sllv_epi64(a, unsigned(b))),
            Code::ShrU64 => wide!(|a: Wide = 0, b: Halves = 1| _mm256_srlv_epi64(a, unsigned(b))),
            Code::Select64 => {
                let firsts = input!(2, u32);
                set!(Wide, wide_mask, at, |a: Wide = 0, b: Wide = 1| select(wide_mask(firsts, at), a, b));
            }
            Code::Equal64 => compare!(Wide, |a, b| _mm256_cmpeq_epi64(a, b)),
            Code::GreaterS64 => compare!(Wide, |a, b| _mm256_cmpgt_epi64(a, b)),
            Code::GreaterU64 => compare!(Wide, |a, b| {
                _mm256_cmpgt_epi64(_mm256_xor_si256(a, sign64), _mm256_xor_si256(b, sign64))
            }),
            Code::MulWideU => {
                wide!(|a: Halves = 0, b: Halves = 1| _mm256_mul_epu32(unsigned(a), unsigned(b)))
            }
            Code::MulWideS => {
                wide!(|a: Halves = 0, b: Halves = 1| _mm256_mul_epi32(unsigned(a), unsigned(b)))
            }
            Code::MadWideU => wide!(|a: Halves = 0, b: Halves = 1, c: Wide = 2| {
                _mm256_add_epi64(_mm256_mul_epu32(unsigned(a), unsigned(b)), c)
            }),
            Code::MadWideS => wide!(|a: Halves = 0, b: Halves = 1, c: Wide = 2| {
                _mm256_add_epi64(_mm256_mul_epi32(unsigned(a), unsigned(b)), c)
            }),
            Code::ExtendU => wide!(|a: Halves = 0| unsigned(a)),
            Code::ExtendS => wide!(|a: Halves = 0| signed(a)),
            Code::Truncate => {
                set!(Narrow, narrow_mask, at, |pair: [[Ints; 2]; 4] = 0| low_halves(pair))
            }

            Code::AddF => single!(|a 0, b 1| _mm256_add_ps(a, b)),
            Code::SubF => single!(|a 0, b 1| _mm256_sub_ps(a, b)),
            Code::MulF => single!(|a 0, b 1| _mm256_mul_ps(a, b)),
            Code::DivF => single!(|a 0, b 1| _mm256_div_ps(a, b)),
            Code::FmaF => single!(|a 0, b 1, c 2| _mm256_fmadd_ps(a, b, c)),
            Code::SqrtF => single!(|a 0| _mm256_sqrt_ps(a)),
            Code::NegF => single!(|a 0| _mm256_xor_ps(a, cast(sign))),
            Code::AbsF => single!(|a 0| _mm256_andnot_ps(cast(sign), a)),
            // The host's own instructions take the second of two zeros, whatever their signs.
            Code::MinF => extreme!(|a, b| _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a))),
            Code::MaxF => extreme!(|a, b| _mm256_and_ps(_mm256_max_ps(a, b), _mm256_max_ps(b, a))),
            Code::FromS => narrow!(|a 0| _mm256_cvtepi32_ps(a)),
            Code::EqualF => {
                compare!([__m256; 4], |a, b| _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b))
            }
            Code::GreaterF => {
                compare!([__m256; 4], |a, b| _mm256_cmp_ps::<_CMP_GT_OQ>(a, b))
            }
            Code::AtLeastF => {
                compare!([__m256; 4], |a, b| _mm256_cmp_ps::<_CMP_GE_OQ>(a, b))
            }
            Code::AddF64 => double!(|a 0, b 1| _mm256_add_pd(a, b)),
            Code::SubF64 => double!(|a 0, b 1| _mm256_sub_pd(a, b)),
            Code::MulF64 => double!(|a 0, b 1| _mm256_mul_pd(a, b)),
            Code::DivF64 => double!(|a 0, b 1| _mm256_div_pd(a, b)),
            Code::FmaF64 => double!(|a 0, b 1, c 2| _mm256_fmadd_pd(a, b, c)),
            Code::SqrtF64 => double!(|a 0| _mm256_sqrt_pd(a)),

            Code::CopyPred => predicate!(input!(0, u32)),
            Code::AndPred => predicate!(input!(0, u32) & input!(1, u32)),
            Code::OrPred => predicate!(input!(0, u32) | input!(1, u32)),
            Code::XorPred => predicate!(input!(0, u32) ^ input!(1, u32)),
            Code::Other => return index,
        }
    }
    ops.len()
}
