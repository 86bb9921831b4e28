//! The products of the tensor cores.
//!
//! PTX leaves open how floats are summed, and we follow an H100. It takes the exact products and the
//! accumulator, cuts each off 25 bits below the greatest exponent, and adds them exactly.

use std::array::from_fn;

use coincide_ptx::forms::{Modifier, Opcode};
use coincide_ptx::program::{Fragment, Product, Reg};
use coincide_ptx::types::{Class, Format, Type};
use rustc_apfloat::Float as _;

use super::ieee::{Float, rounding};
use super::narrow;
use crate::lanes::{LANES, Lanes};
use crate::registers::Registers;
use crate::vector::vectorised;

const KEPT_BITS: i32 = 25;
/// The least exponent that sums are aligned to.
const LEAST_EXPONENT: i32 = -133;
/// That of zero, which is never the greatest.
const NO_EXPONENT: i32 = -1000;
/// So many columns are summed at once. Every matrix has a multiple of this.
const COLUMNS: usize = 8;

/// The elements of a matrix, row by row, as `decode` makes them of their bits.
#[inline(always)]
fn gather<T: Copy + Default>(
    fragment: &Fragment,
    held: &[Reg],
    registers: &Registers,
    decode: impl Fn(u64) -> T,
) -> Vec<T> {
    let ([rows, columns], count) = (fragment.size, fragment.per_register());
    let mut matrix = vec![T::default(); rows * columns];
    for (first, &reg) in (0..).step_by(count).zip(held) {
        let values = registers.values(reg);
        for part in 0..count {
            for (lane, value) in values.iter().enumerate() {
                let [row, column] = fragment.place(lane, first + part);
                matrix[row * columns + column] =
                    decode(value >> (part as u32 * fragment.element.bits));
            }
        }
    }
    matrix
}

/// Gives `lanes` their part of the product of the matrices in `inputs`.
pub fn multiply(
    product: &Product,
    (inputs, outputs): (&[Reg], &[Reg]),
    registers: &mut Registers,
    lanes: Lanes,
) {
    let (held, result) = (product.split(inputs), &product.result);
    let matrix = match product.operands[0].element.class {
        Class::Narrow(format) => vectorised(
            #[inline(always)]
            || of_floats(product, format, held, registers),
        ),
        Class::Float => of_doubles(product, held, registers),
        _ => vectorised(
            #[inline(always)]
            || of_integers(product, held, registers),
        ),
    };
    let (count, element) = (result.per_register(), result.element);
    for (first, &output) in (0..).step_by(count).zip(outputs) {
        registers.set_each(output, lanes, |lane| {
            (0..count).fold(0, |word, part| {
                let [row, column] = result.place(lane % LANES, first + part);
                word | (matrix[row * result.size[1] + column] & element.mask())
                    << (part as u32 * element.bits)
            })
        });
    }
}

#[inline(always)]
fn of_integers(
    Product { form, operands, .. }: &Product,
    held: [&[Reg]; 3],
    registers: &Registers,
) -> Vec<u64> {
    let [a, b, c] = from_fn(|index| {
        let fragment = &operands[index];
        gather(fragment, held[index], registers, |raw| fragment.element.extend(raw) as i32)
    });
    let ([_, n, k], is_xor, saturates) =
        (form.shape(), form.has(Modifier::Xor), form.has(Modifier::Satfinite));
    let mut result = Vec::with_capacity(c.len());
    for (index, start) in c.as_chunks::<COLUMNS>().0.iter().enumerate() {
        let (row, column, mut sums) = (index * COLUMNS / n, index * COLUMNS % n, [0; COLUMNS]);
        for (&left, right) in a[row * k..][..k].iter().zip(b[column..].chunks(n)) {
            for (sum, &right) in sums.iter_mut().zip(&right[..COLUMNS]) {
                *sum = i32::wrapping_add(
                    *sum,
                    if is_xor { left ^ right } else { left.wrapping_mul(right) },
                );
            }
        }
        let add = if saturates { i32::saturating_add } else { i32::wrapping_add };
        result.extend(start.iter().zip(sums).map(|(&start, sum)| add(start, sum) as u64));
    }
    result
}

/// Each term is added with its own rounding, as `fma` would.
fn of_doubles(
    Product { form, operands, .. }: &Product,
    held: [&[Reg]; 3],
    registers: &Registers,
) -> Vec<u64> {
    let [a, b, c] =
        from_fn(|index| gather(&operands[index], held[index], registers, f64::from_bits));
    let ([_, n, k], round) = (form.shape(), rounding(form));
    let element = |(index, start): (usize, f64)| {
        let add = |sum: f64, term: usize| {
            let (left, right) = (a[index / n * k + term], b[term * n + index % n]);
            let result = match round {
                rustc_apfloat::Round::NearestTiesToEven => left.mul_add(right, sum),
                _ => f64::of_soft(left.soft().mul_add_r(right.soft(), sum.soft(), round).value),
            };
            result.or_nan_from([right, sum, left])
        };
        (0..k).fold(start, add).to_bits()
    };
    c.into_iter().enumerate().map(element).collect()
}

/// The exponent by which a number of this type is aligned. A denormal has that of the least normal.
#[inline(always)]
fn exponent(ty: Type, value: f64) -> i32 {
    let least = if ty.format() == Some(Format::Half) { -14 } else { -126 };
    if value == 0.0 {
        NO_EXPONENT
    } else {
        ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(least, 128)
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// What an accumulator of this type keeps of a sum.
#[inline(always)]
fn accumulated(ty: Type, sum: f64) -> f64 {
    if let Some(format) = ty.format() {
        return narrow::value(format, narrow::nearest(format, sum));
    }
    // Cutting digits off first makes the conversion exact, unless it overflows.
    let place = exponent(ty, sum).max(-126) - 23;
    f64::from(((sum * power_of_two(-place)).trunc() * power_of_two(place)) as f32)
}

#[inline(always)]
fn of_floats(
    Product { form, operands, result }: &Product,
    format: Format,
    held: [&[Reg]; 3],
    registers: &Registers,
) -> Vec<u64> {
    let [a, b, mut c] = from_fn(|index| match operands[index].element.format() {
        Some(Format::Half) => {
            gather(&operands[index], held[index], registers, |raw| narrow::value(Format::Half, raw))
        }
        Some(format) => {
            gather(&operands[index], held[index], registers, |raw| narrow::value(format, raw))
        }
        None => gather(&operands[index], held[index], registers, |raw| f32::of_bits(raw).into()),
    });
    let [a_exponents, b_exponents] = [&a, &b].map(|matrix| {
        Vec::from_iter(matrix.iter().map(|&value| exponent(operands[0].element, value)))
    });
    let [_, n, k] = form.shape();
    // Sums in `f16` are kept in that only if both C and D are.
    let ty = if operands[2].element == result.element { result.element } else { Type::F32 };
    let at_once = if (form.opcode, format) == (Opcode::Wmma, Format::Tensor) { 4 } else { k };
    for (index, sums) in c.as_chunks_mut::<COLUMNS>().0.iter_mut().enumerate() {
        let (row, column) = (index * COLUMNS / n, index * COLUMNS % n);
        for terms in (0..k).step_by(at_once).map(|first| first..first + at_once) {
            let mut greatest = sums.map(|sum| exponent(ty, sum).max(LEAST_EXPONENT));
            for term in terms.clone() {
                let (left, right) =
                    (a_exponents[row * k + term], &b_exponents[term * n + column..][..COLUMNS]);
                greatest = from_fn(|lane| greatest[lane].max(left.wrapping_add(right[lane])));
            }
            let scales = greatest.map(|exponent| power_of_two(KEPT_BITS - exponent));
            let mut scaled: [f64; COLUMNS] = from_fn(|lane| (sums[lane] * scales[lane]).trunc());
            for term in terms {
                let (left, right) = (a[row * k + term], &b[term * n + column..][..COLUMNS]);
                scaled = from_fn(|lane| scaled[lane] + (left * right[lane] * scales[lane]).trunc());
            }
            *sums = from_fn(|lane| accumulated(ty, scaled[lane] / scales[lane]) + 0.0);
        }
    }
    let bits = |sum: f64| match result.element.format() {
        Some(format) => narrow::nearest(format, sum),
        None => (sum as f32).or_nan_from([]).bits(),
    };
    c.into_iter().map(bits).collect()
}
