//! The floats that are less precise than `f32`, and arithmetic in those of 16 bits. It is done in `f64`
//! and rounded once.

use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::types::{Format, Type};
use half::{bf16, f16};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half};
use rustc_apfloat::{Float as _, FloatConvert, Round};

use super::float::Extreme;
use super::ieee::Float;
use super::{Semantics, Slots, by_element};

/// The bits of an `f32` that a `tf32` does not use.
const BELOW_TENSOR: u32 = (1 << 13) - 1;

/// The number that the low bits of `raw` stand for.
#[inline]
pub fn value(format: Format, raw: u64) -> f64 {
    match format {
        Format::Half => f16::from_bits(raw as u16).to_f32_const().into(),
        Format::Brain => f32::from_bits((raw as u32) << 16).into(),
        Format::Tensor => f32::from_bits(raw as u32 & !BELOW_TENSOR).into(),
        Format::E4m3 => {
            f64::of_soft(Float8E4M3FN::from_bits((raw as u8).into()).convert(&mut false).value)
        }
        Format::E5m2 => value(Format::Half, raw << 8),
    }
}

/// The bits of the one NaN that a GPU makes.
pub fn nan(format: Format) -> u64 {
    match format {
        Format::Tensor => (u32::MAX >> 1 & !BELOW_TENSOR).into(),
        _ => u64::MAX >> (65 - format.bits()),
    }
}

/// The greatest finite number.
pub fn greatest(format: Format) -> f64 {
    let bits = match format {
        Format::Half => 0x7bff,
        Format::Brain => 0x7f7f,
        Format::Tensor => 0x7f7f_e000,
        Format::E4m3 => 0x7e,
        Format::E5m2 => 0x7b,
    };
    value(format, bits)
}

/// The least normal number of a format of 16 bits.
pub fn least_normal(format: Format) -> f64 {
    if format == Format::Half { f16::MIN_POSITIVE.to_f64_const() } else { f32::MIN_POSITIVE.into() }
}

/// The bits of the number that is nearest to `exact`.
#[inline]
pub fn nearest(format: Format, exact: f64) -> u64 {
    rounded(format, exact, Round::NearestTiesToEven)
}

/// The bits of `exact`, rounded in any way.
#[inline]
pub fn rounded(format: Format, exact: f64, round: Round) -> u64 {
    fn soft<F: rustc_apfloat::Float>(exact: f64, round: Round) -> u64
    where
        Double: FloatConvert<F>,
    {
        exact.soft().convert_r(round, &mut false).value.to_bits() as u64
    }
    // An inexact `f32` that is odd rounds as the number itself would.
    let single = exact as f32;
    let odd = match single.to_bits() {
        bits if f64::from(single) == exact => bits,
        bits => (bits - u32::from(f64::from(single).abs() > exact.abs())) | 1,
    };
    match (format, round) {
        _ if exact.is_nan() => nan(format),
        (Format::Half, Round::NearestTiesToEven) => {
            f16::from_f32_const(f32::from_bits(odd)).to_bits().into()
        }
        (Format::Brain, Round::NearestTiesToEven) => {
            bf16::from_f32(f32::from_bits(odd)).to_bits().into()
        }
        (Format::Half, _) => soft::<Half>(exact, round),
        (Format::Brain, _) => soft::<BFloat>(exact, round),
        (Format::E4m3, _) => soft::<Float8E4M3FN>(exact, round),
        (Format::E5m2, _) => soft::<Float8E5M2>(exact, round),
        (Format::Tensor, Round::TowardZero) => (odd & !BELOW_TENSOR).into(),
        (Format::Tensor, _) => {
            let breaks_tie_upwards =
                round == Round::NearestTiesToAway || odd & (BELOW_TENSOR + 1) != 0;
            ((odd + BELOW_TENSOR / 2 + u32::from(breaks_tie_upwards)) & !BELOW_TENSOR).into()
        }
    }
}

/// `value`, or zero if it is below the normal numbers of a format of 16 bits.
pub fn flushed(format: Format, value: f64) -> f64 {
    if value.abs() < least_normal(format) { 0.0_f64.copysign(value) } else { value }
}

/// What `.relu` makes of a result.
pub fn rectified(value: f64) -> f64 {
    if value <= 0.0 { 0.0 } else { value }
}

/// A sum that is made odd if it is inexact, so that rounding it again gives the nearest number.
#[inline]
fn odd_sum(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let error = (a - (sum - (sum - a))) + (b - (sum - a));
    if error == 0.0 || !sum.is_finite() {
        return sum;
    }
    f64::from_bits((sum.to_bits() - u64::from((error < 0.0) != (sum < 0.0))) | 1)
}

/// The modifiers that apply around any operation.
#[derive(Clone, Copy)]
struct Modes {
    slots: Slots,
    ty: Type,
    format: Format,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
}

impl Modes {
    fn each<const N: usize>(
        self,
        operation: impl Fn([f64; N]) -> f64 + Send + Sync + 'static,
    ) -> Semantics {
        let format = self.format;
        let flush = move |value| if self.flushes { flushed(format, value) } else { value };
        self.slots.each(move |raw: [u64; N]| {
            by_element(self.ty, raw, |elements| {
                let result = operation(elements.map(|bits| flush(value(format, bits))));
                let result = if self.rectifies {
                    rectified(result)
                } else {
                    result.saturated_if(self.saturates)
                };
                // It is tiny if it is so when it has been rounded with all its digits.
                let is_tiny = self.flushes
                    && flush(value(format, nearest(format, 2.0 * result)) / 2.0) == 0.0;
                nearest(format, if is_tiny { 0.0_f64.copysign(result) } else { result })
            })
        })
    }
}

pub fn semantics(form: &Form, slots: Slots) -> Option<Semantics> {
    let [flushes, saturates, rectifies] =
        [Modifier::Ftz, Modifier::Sat, Modifier::Relu].map(|it| form.has(it));
    let modes =
        Modes { slots, ty: form.ty(), format: form.ty().format()?, flushes, saturates, rectifies };
    let extreme = Extreme::of(form);
    Some(match form.opcode {
        Opcode::Add => modes.each(|[a, b]| odd_sum(a, b)),
        Opcode::Sub => modes.each(|[a, b]| odd_sum(a, -b)),
        Opcode::Mul => modes.each(|[a, b]| a * b),
        Opcode::Fma => modes.each(|[a, b, c]| odd_sum(a * b, c)),
        Opcode::Abs => modes.each(|[a]| a.abs()),
        Opcode::Neg => modes.each(|[a]| -a),
        Opcode::Min | Opcode::Max => modes.each(move |[a, b]| extreme.between(a, b)),
        Opcode::Ex2 => modes.each(|[a]| libm::exp2(a)),
        Opcode::Tanh => modes.each(|[a]| libm::tanh(a)),
        _ => return None,
    })
}
