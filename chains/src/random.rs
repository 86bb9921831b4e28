//! Random numbers whose streams never change, on any machine: ChaCha8, and distributions built
//! from `+ - * /` and square roots alone. Goldens depend on every line of this file.

use std::f64::consts::{LN_2, SQRT_2};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

pub struct Random(ChaCha8Rng);

impl Random {
    /// One of the independent streams of `seed`, which is the key's first eight bytes.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut generator = ChaCha8Rng::from_seed(key);
        generator.set_stream(stream);
        Self(generator)
    }

    /// Uniform strictly between 0 and 1.
    fn unit(&mut self) -> f64 {
        ((self.0.next_u64() >> 12) as f64 + 0.5) / (1_u64 << 52) as f64
    }

    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    /// Uniform in `0..count`.
    pub fn index(&mut self, count: usize) -> usize {
        ((u128::from(self.0.next_u64()) * count as u128) >> 64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).rev().for_each(|last| items.swap(last, self.index(last + 1)));
    }

    /// The cosine and sine of a uniform angle.
    pub fn direction(&mut self) -> [f64; 2] {
        let (x, y) = (self.normal(), self.normal());
        [x, y].map(|part| part / (x * x + y * y).sqrt())
    }

    /// Exponential with mean 1.
    pub fn exponential(&mut self) -> f64 {
        -ln(self.unit())
    }

    /// Standard normal, by Marsaglia's polar method.
    pub fn normal(&mut self) -> f64 {
        loop {
            let (x, y) = (self.uniform(-1.0, 1.0), self.uniform(-1.0, 1.0));
            let radius2 = x * x + y * y;
            if radius2 < 1.0 {
                return x * (-2.0 * ln(radius2) / radius2).sqrt();
            }
        }
    }

    /// Poisson, as the number of exponential gaps that fit in `mean`.
    pub fn poisson(&mut self, mean: f64) -> usize {
        let (mut count, mut time) = (0, self.exponential());
        while time < mean {
            count += 1;
            time += self.exponential();
        }
        count
    }
}

/// The logarithm of a positive normal number. The system's differs in its last bits between
/// machines.
fn ln(x: f64) -> f64 {
    let exponent = (x.to_bits() >> 52) as f64 - 1023.0;
    let mantissa = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1.0_f64.to_bits());
    let (mantissa, exponent) =
        if mantissa > SQRT_2 { (mantissa / 2.0, exponent + 1.0) } else { (mantissa, exponent) };
    // ln m = 2 artanh s, and |s| < 0.172 makes twelve terms of the series enough.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = (0..12).rev().fold(0.0, |sum, k| sum * s * s + 1.0 / f64::from(2 * k + 1));
    exponent * LN_2 + 2.0 * s * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_logarithm_is_within_rounding_of_the_systems() {
        let mut random = Random::new(1, 0);
        for x in (0..10_000).map(|power| random.unit().powi(power % 9 + 1)) {
            assert!((ln(x) - x.ln()).abs() <= 1e-15 * x.ln().abs(), "ln({x})");
        }
    }

    #[test]
    fn distributions_have_their_mean_and_variance() {
        let check = |draw: fn(&mut Random) -> f64, mean: f64, variance: f64| {
            const DRAWS: usize = 100_000;
            let mut random = Random::new(2, 0);
            let offsets: Vec<f64> = (0..DRAWS).map(|_| draw(&mut random) - mean).collect();
            let moment = |power| offsets.iter().map(|x| x.powi(power)).sum::<f64>() / DRAWS as f64;
            assert!(moment(1).abs() < 4.0 * (variance / DRAWS as f64).sqrt(), "{}", moment(1));
            assert!((moment(2) / variance - 1.0).abs() < 0.04, "{}", moment(2));
        };
        check(Random::normal, 0.0, 1.0);
        check(Random::exponential, 1.0, 1.0);
        check(|random| random.poisson(10.0) as f64, 10.0, 10.0);
        check(|random| random.index(4) as f64, 1.5, 1.25);
    }
}
