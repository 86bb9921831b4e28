//! Floating-point arithmetic. A multiplication and an addition are never fused, though a GPU's
//! assembler may fuse those that name no rounding.

use std::array::from_fn;
use std::hint::black_box;

use rustc_apfloat::ieee::{Double, Quad};
use rustc_apfloat::{Float as _, FloatConvert, Round};

use super::ieee::{Float, rounding};
use super::{Semantics, Slots, by_element, narrow};
use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::types::Type;

/// The modifiers that apply around any operation.
#[derive(Clone, Copy)]
struct Modes {
    slots: Slots,
    flushes: bool,
    saturates: bool,
    /// Factors for the operands that double the result, if that can round up to the least normal.
    doubling: Option<[f64; 3]>,
    /// Of several NaNs, most operations pass on the second operand, and the first only last.
    prefers_first_nan: bool,
}

impl Modes {
    fn each<F: Float, const N: usize>(
        self,
        operation: impl Fn([F; N]) -> F + Send + Sync + 'static,
    ) -> Semantics {
        self.slots.each(move |raw: [u64; N]| {
            let operands = raw.map(|bits| F::of_bits(bits).flushed_if(self.flushes));
            let mut result = operation(operands);
            if result.is_nan() && !self.saturates {
                // To the optimiser one NaN is as good as another, and it would keep the host's.
                return black_box(self.nan_from(operands)).bits();
            }
            if let Some(factors) = self.doubling.filter(|_| self.flushes) {
                let doubled = || operation(from_fn(|i| operands[i] * F::nearest(factors[i])));
                result = result.unless_tiny(doubled);
            }
            result.flushed_if(self.flushes).saturated_if(self.saturates).bits()
        })
    }

    /// Like [`Self::each`], for an `operation` that the host's vector units have. Only lanes with a
    /// NaN, or with a value that may be flushed, go one by one.
    fn rows<F: Float, const N: usize>(
        self,
        operation: impl Fn([F; N]) -> F + Copy + Send + Sync + 'static,
    ) -> Semantics {
        let (slots, exact) = (self.slots, self.each(operation));
        let quick = move |inputs: [F; 3]| operation(from_fn(|input| inputs[input]));
        let is_tiny =
            |value: F| (value != F::of_bits(0)) & (value.abs() <= F::of_bits(F::LEAST_NORMAL));
        let may_flush = move |[a, b, c]: [F; 3], result: F| {
            result.is_nan() | is_tiny(a) | is_tiny(b) | is_tiny(c) | is_tiny(result)
        };
        match (self.saturates, self.flushes) {
            (true, _) => exact,
            (_, true) => slots.rows_unless(quick, may_flush, exact),
            (_, false) => slots.rows_unless(quick, |_, result| result.is_nan(), exact),
        }
    }

    fn nan_from<F: Float, const N: usize>(self, mut operands: [F; N]) -> F {
        if !self.prefers_first_nan {
            operands.rotate_left(1);
        }
        F::nan_from(operands)
    }
}

/// A `min` or a `max`, for the rarer forms that need not be quick.
#[derive(Clone, Copy)]
pub struct Extreme {
    wants_lower: bool,
    keeps_nan: bool,
    /// Whether it compares magnitudes, and gives the sign of the product.
    is_of_magnitudes: bool,
}

impl Extreme {
    pub fn of(form: &Form) -> Self {
        let (keeps_nan, is_of_magnitudes) =
            (form.has(Modifier::KeepNan), form.has(Modifier::Xorsign));
        Self { wants_lower: form.opcode == Opcode::Min, keeps_nan, is_of_magnitudes }
    }

    pub fn between(self, a: f64, b: f64) -> f64 {
        let [first, second] = if self.is_of_magnitudes { [a.abs(), b.abs()] } else { [a, b] };
        let is_first = match a.is_nan() || b.is_nan() {
            true => a.is_nan() == self.keeps_nan,
            false => first.total_cmp(&second).is_lt() == self.wants_lower,
        };
        let chosen = if is_first { first } else { second };
        if self.is_of_magnitudes && a.is_sign_negative() != b.is_sign_negative() {
            -chosen
        } else {
            chosen
        }
    }
}

pub fn semantics<F: Float>(form: &Form, slots: Slots) -> Option<Semantics> {
    let doubling = match form.opcode {
        Opcode::Mul | Opcode::Div | Opcode::Fma | Opcode::Mad => Some([2.0, 1.0, 2.0]),
        Opcode::Rcp => Some([0.5; 3]),
        _ => None,
    };
    let (flushes, saturates) = (form.has(Modifier::Ftz), form.has(Modifier::Sat));
    let modes = Modes {
        slots,
        flushes,
        saturates,
        doubling,
        prefers_first_nan: form.opcode == Opcode::Div,
    };
    let (round, one) = (rounding(form), F::nearest(1.0));
    if form.has(Modifier::Approx) {
        return approximation::<F>(form, modes);
    }
    if round != Round::NearestTiesToEven {
        return directed::<F>(form, modes, round);
    }
    Some(match form.opcode {
        Opcode::Add => modes.rows(|[a, b]: [F; 2]| a + b),
        Opcode::Sub => modes.rows(|[a, b]: [F; 2]| a - b),
        Opcode::Mul => modes.rows(|[a, b]: [F; 2]| a * b),
        Opcode::Div => modes.rows(|[a, b]: [F; 2]| a / b),
        Opcode::Abs => modes.rows(|[a]: [F; 1]| a.abs()),
        Opcode::Neg => modes.rows(|[a]: [F; 1]| -a),
        Opcode::Fma | Opcode::Mad => modes.rows(|[a, b, c]: [F; 3]| a.mul_add(b, c)),
        Opcode::Rcp => modes.rows(move |[a]: [F; 1]| one / a),
        Opcode::Sqrt => modes.rows(|[a]: [F; 1]| a.sqrt()),
        Opcode::Min | Opcode::Max if form.has(Modifier::Xorsign) => {
            let extreme = Extreme::of(form);
            modes.each(move |[a, b]: [F; 2]| F::nearest(extreme.between(a.into(), b.into())))
        }
        Opcode::Min | Opcode::Max => {
            let (wants_lower, keeps_nan) =
                (form.opcode == Opcode::Min, form.has(Modifier::KeepNan));
            modes.rows(move |[a, b]: [F; 2]| {
                // Without branches, so that it vectorises.
                let is_lower = (a < b) | (a == b) & a.is_sign_negative();
                let has_nan = a.is_nan() | b.is_nan();
                let is_first =
                    has_nan & (a.is_nan() == keeps_nan) | !has_nan & (is_lower == wants_lower);
                if is_first { a } else { b }
            })
        }
        Opcode::Copysign => slots.each(|[sign, value]| sign & F::SIGN | value & !F::SIGN),
        _ => return None,
    })
}

fn directed<F: Float>(form: &Form, modes: Modes, round: Round) -> Option<Semantics> {
    let one = F::nearest(1.0);
    Some(match form.opcode {
        Opcode::Add => {
            modes.each(move |[a, b]: [F; 2]| F::of_soft(a.soft().add_r(b.soft(), round).value))
        }
        Opcode::Sub => {
            modes.each(move |[a, b]: [F; 2]| F::of_soft(a.soft().sub_r(b.soft(), round).value))
        }
        Opcode::Mul => {
            modes.each(move |[a, b]: [F; 2]| F::of_soft(a.soft().mul_r(b.soft(), round).value))
        }
        Opcode::Div => {
            modes.each(move |[a, b]: [F; 2]| F::of_soft(a.soft().div_r(b.soft(), round).value))
        }
        Opcode::Fma | Opcode::Mad => modes.each(move |[a, b, c]: [F; 3]| {
            F::of_soft(a.soft().mul_add_r(b.soft(), c.soft(), round).value)
        }),
        Opcode::Rcp => {
            modes.each(move |[a]: [F; 1]| F::of_soft(one.soft().div_r(a.soft(), round).value))
        }
        Opcode::Sqrt => modes.each(move |[a]: [F; 1]| directed_root(a, round)),
        _ => return None,
    })
}

/// The nearest root, or its neighbour if it lies on the wrong side. Its square is exact in `Quad`.
fn directed_root<F: Float>(square: F, round: Round) -> F {
    let exact = |value: F| -> Quad {
        Double::from_bits(value.into().to_bits().into()).convert(&mut false).value
    };
    let root = square.sqrt();
    let (got, wanted) = ((exact(root) * exact(root)).value, exact(square));
    match round {
        Round::TowardPositive if got < wanted => F::of_bits(root.bits() + 1),
        Round::TowardZero | Round::TowardNegative if got > wanted => F::of_bits(root.bits() - 1),
        _ => root,
    }
}

/// Well inside the error that PTX allows, and the same on every host, but not a GPU's own bits.
fn approximation<F: Float>(form: &Form, modes: Modes) -> Option<Semantics> {
    let function: fn(f64) -> f64 = match form.opcode {
        Opcode::Rcp => f64::recip,
        Opcode::Sqrt => f64::sqrt,
        Opcode::Rsqrt => |a| a.sqrt().recip(),
        Opcode::Sin => libm::sin,
        Opcode::Cos => libm::cos,
        Opcode::Lg2 => libm::log2,
        Opcode::Ex2 => libm::exp2,
        Opcode::Tanh => libm::tanh,
        Opcode::Div => {
            return Some(modes.each(|[a, b]: [f32; 2]| {
                // It multiplies by the reciprocal, which is flushed to zero for such a divisor.
                if b.abs() > f32::MIN_POSITIVE.recip() { a * 0.0_f32.copysign(b) } else { a / b }
            }));
        }
        _ => return None,
    };
    if form.ty().bits == 64 && modes.flushes {
        const HIGH_WORD: u64 = u64::MAX << 32;
        return Some(modes.slots.each(move |[a]| {
            let result = function(f64::from_bits(a & HIGH_WORD).flushed_if(true)).flushed_if(true);
            (if result.is_nan() { u64::MAX >> 1 } else { result.to_bits() }) & HIGH_WORD
        }));
    }
    Some(modes.each(move |[a]: [F; 1]| F::nearest(function(a.into()))))
}

/// What an atomic addition leaves in memory. Global memory has adders of its own, which flush
/// `f32` denormals and pass an `f64` NaN on as it is.
pub fn atomic_sum(ty: Type, is_global: bool, old: u64, term: u64) -> u64 {
    fn sum<F: Float>(flushes: bool, raw: [u64; 2]) -> u64 {
        let [a, b] = raw.map(|bits| F::of_bits(bits).flushed_if(flushes));
        (a + b).or_nan_from([a, b]).flushed_if(flushes).bits()
    }
    if let Some(format) = ty.format() {
        let add = |raw: [u64; 2]| {
            narrow::nearest(format, raw.map(|bits| narrow::value(format, bits)).iter().sum())
        };
        return by_element(ty, [old, term], add);
    } else if ty.bits == 32 {
        return sum::<f32>(is_global, [old, term]);
    }
    let nan = [term, old].into_iter().find(|&bits| is_global && f64::from_bits(bits).is_nan());
    nan.unwrap_or_else(|| sum::<f64>(false, [old, term]))
}
