//! What `f32` and `f64` have in common, and what a GPU adds to IEEE 754.

use std::ops::{Add, Div, Mul, Neg, Sub};

use rustc_apfloat::Round;
use rustc_apfloat::ieee::{Double, Single};

use crate::registers::Word;
use coincide_ptx::forms::{Form, Modifier};

/// The rounding that `form` asks for, to a float or to a whole number.
pub fn rounding(form: &Form) -> Round {
    match form.which(&[
        Modifier::Rz,
        Modifier::Rzi,
        Modifier::Rm,
        Modifier::Rmi,
        Modifier::Rp,
        Modifier::Rpi,
        Modifier::Rna,
    ]) {
        Some(Modifier::Rz | Modifier::Rzi) => Round::TowardZero,
        Some(Modifier::Rm | Modifier::Rmi) => Round::TowardNegative,
        Some(Modifier::Rp | Modifier::Rpi) => Round::TowardPositive,
        Some(Modifier::Rna) => Round::NearestTiesToAway,
        _ => Round::NearestTiesToEven,
    }
}

pub trait Float:
    Word
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Send
    + Sync
{
    /// The same format in software, for the roundings that the host cannot select.
    type Soft: rustc_apfloat::Float;

    const SIGN: u64;
    const LEAST_NORMAL: u64;

    fn of_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn nearest(value: f64) -> Self;
    fn is_nan(self) -> bool;
    fn is_subnormal(self) -> bool;
    fn is_sign_negative(self) -> bool;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// The NaN that an operation gives, where `operands` are in the order in which they count.
    fn nan_from<const N: usize>(operands: [Self; N]) -> Self;

    /// This result, with the GPU's NaN in place of the host's.
    #[inline]
    fn or_nan_from<const N: usize>(self, operands: [Self; N]) -> Self {
        if self.is_nan() { Self::nan_from(operands) } else { self }
    }

    fn flushed_if(self, flushes: bool) -> Self {
        if flushes && self.is_subnormal() { Self::of_bits(self.bits() & Self::SIGN) } else { self }
    }

    /// Zero in place of the least normal number, if that was only reached by rounding to the
    /// coarser steps of denormals. `doubled` computes twice the result, where the steps are fine.
    fn unless_tiny(self, doubled: impl FnOnce() -> Self) -> Self {
        let magnitude = |value: Self| value.bits() & !Self::SIGN;
        let is_tiny =
            magnitude(self) == Self::LEAST_NORMAL && magnitude(doubled()) < 2 * Self::LEAST_NORMAL;
        if is_tiny { Self::of_bits(self.bits() & Self::SIGN) } else { self }
    }

    /// Clamped to the range from 0 to 1, with 0 for NaN.
    fn saturated_if(self, saturates: bool) -> Self {
        match self.into() {
            _ if !saturates => self,
            value if value > 0.0 => Self::nearest(value.min(1.0)),
            _ => Self::of_bits(0),
        }
    }

    fn soft(self) -> Self::Soft {
        rustc_apfloat::Float::from_bits(self.bits().into())
    }

    fn of_soft(soft: Self::Soft) -> Self {
        Self::of_bits(rustc_apfloat::Float::to_bits(soft) as u64)
    }
}

macro_rules! float {
    ($float:ty, $soft:ty, $nan_from:expr) => {
        impl Float for $float {
            type Soft = $soft;

            const SIGN: u64 = 1 << (8 * size_of::<Self>() - 1);
            const LEAST_NORMAL: u64 = 1 << (Self::MANTISSA_DIGITS - 1);

            #[inline]
            fn of_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline]
            fn nearest(value: f64) -> Self {
                value as Self
            }

            #[inline]
            fn is_nan(self) -> bool {
                self.is_nan()
            }

            #[inline]
            fn is_subnormal(self) -> bool {
                self.is_subnormal()
            }

            #[inline]
            fn is_sign_negative(self) -> bool {
                self.is_sign_negative()
            }

            #[inline]
            fn abs(self) -> Self {
                self.abs()
            }

            #[inline]
            fn sqrt(self) -> Self {
                self.sqrt()
            }

            #[inline]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                self.mul_add(factor, term)
            }

            #[inline]
            fn nan_from<const N: usize>(operands: [Self; N]) -> Self {
                Self::from_bits($nan_from(operands))
            }
        }
    };
}

float!(f32, Single, |_| 0x7fff_ffff);
float!(f64, Double, |operands: [f64; N]| {
    let first = operands.into_iter().find(|operand| operand.is_nan());
    first.map_or(0xfff8 << 48, |nan| nan.to_bits() | 1 << 51)
});
