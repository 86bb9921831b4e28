//! Moves floats as far as another device may. Equal values move alike, as they would there.

use coincide_ptx::program::{Nudge, NudgeKind};
use coincide_ptx::types::Class;

use super::ieee::Float;
use super::{Semantics, Slots};

pub fn semantics(nudge: Nudge, slots: Slots) -> Semantics {
    match (nudge.ty.class, nudge.ty.bits) {
        (Class::Float, 64) => of_floats::<f64>(nudge, slots),
        (Class::Float, _) => of_floats::<f32>(nudge, slots),
        // One or two narrow floats change their last bits, unless they are zero.
        _ => slots.each(|[pair]| {
            let last_bit = |shift: u32| u64::from(pair >> shift & 0x7fff != 0) << shift;
            pair ^ last_bit(0) ^ last_bit(16)
        }),
    }
}

fn of_floats<F: Float>(Nudge { kind, seed, .. }: Nudge, slots: Slots) -> Semantics {
    let goes_up =
        move |value: F| fastrand::Rng::with_seed(value.bits() ^ u64::from(seed) << 40).bool();
    match kind {
        NudgeKind::Product => slots.each(move |raw: [u64; 3]| {
            let [a, b, term] = raw.map(F::of_bits);
            let mut product = a * b;
            if product.into().is_normal() && a.mul_add(b, -product) != F::of_bits(0) {
                let bits = product.bits();
                product = F::of_bits(if goes_up(product) { bits + 1 } else { bits - 1 });
            }
            if slots.inputs().len() == 3 { product + term } else { product }.bits()
        }),
        NudgeKind::Error { relative, absolute } => slots.each(move |[raw]| {
            let value = F::of_bits(raw);
            let wide: f64 = value.into();
            let error = wide.abs() * relative + absolute;
            match wide.is_finite() && error > 0.0 {
                true => F::nearest(if goes_up(value) { wide + error } else { wide - error }).bits(),
                false => raw,
            }
        }),
    }
}
