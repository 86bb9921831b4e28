//! The Rust versions of the functions in `kernels-cl/maths.cl`.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

const MAX_TERM: f32 = 2e9;
const UNITS_PER_ONE: f32 = (1_u64 << 32) as f32;

/// A sum whose order cannot matter: each term is cut toward zero to a multiple of 2^-32.
#[derive(Default)]
pub struct ExactSum(i128);

impl ExactSum {
    pub fn add(&mut self, term: f32) {
        self.0 += i128::from((term.clamp(-MAX_TERM, MAX_TERM) * UNITS_PER_ONE) as i64);
    }

    /// The nearest float.
    pub fn round(self) -> f32 {
        self.0 as f32 / UNITS_PER_ONE
    }
}

/// The natural logarithm of a positive normal number.
pub fn natural_log(x: f32) -> f32 {
    let exponent = (x.to_bits() as i32 - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    // ln m = 2 artanh s.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    let tail = s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0 + s2 * (2.0 / 9.0))));
    exponent as f32 * LN_2 + (2.0 * s + s * tail)
}

/// The largest float whose root is at most `radius`, so that a search need take no roots.
pub fn largest_square(radius: f32) -> f32 {
    let mut square = radius * radius;
    while square.sqrt() <= radius {
        square = square.next_up();
    }
    while square.sqrt() > radius {
        square = square.next_down();
    }
    square
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn our_logarithm_is_within_2_ulp() {
        let normal = f32::MIN_POSITIVE.to_bits()..=f32::MAX.to_bits();
        for x in normal.step_by(997).map(f32::from_bits) {
            let exact = f64::from(x).ln() as f32;
            assert!(natural_log(x).to_bits().abs_diff(exact.to_bits()) <= 2, "ln({x})");
        }
        assert_eq!(natural_log(1.0), 0.0);
    }

    #[test]
    fn a_sum_is_rounded_once() {
        let sum = |terms: &[f32]| {
            let mut sum = ExactSum::default();
            terms.iter().for_each(|&term| sum.add(term));
            sum.round()
        };
        assert_eq!(sum(&[1e9, 0.25, -1e9]), 0.25);
        assert_eq!(sum(&[16_777_216.0, 1.0, 1.0]), 16_777_218.0);
        assert_eq!(sum(&[1e-10; 100]), 0.0);
    }

    proptest! {
        #[test]
        fn squares_compare_as_their_roots_do(bits in 0..=1e18_f32.to_bits()) {
            let (radius, square) = (f32::from_bits(bits), largest_square(f32::from_bits(bits)));
            prop_assert!(square.sqrt() <= radius && square.next_up().sqrt() > radius);
        }
    }
}
