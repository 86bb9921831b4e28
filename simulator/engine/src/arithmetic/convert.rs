//! `cvt`. Every float goes through `f64`, which holds all of them exactly.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float as _, FloatConvert, Round};

use super::ieee::{Float, rounding};
use super::{Semantics, Slots, narrow, with_raw};
use coincide_ptx::forms::{Form, Modifier};
use coincide_ptx::types::{Class, Format, Type};

const NEAREST: Round = Round::NearestTiesToEven;

#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    round: Round,
    is_to_whole: bool,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
    stays_finite: bool,
}

pub fn semantics(form: &Form, slots: Slots) -> Semantics {
    let (to, from) = (form.ty(), form.source_ty());
    let conversion = Conversion {
        to: to.element(),
        from: from.element(),
        round: rounding(form),
        is_to_whole: form
            .which(&[Modifier::Rni, Modifier::Rzi, Modifier::Rmi, Modifier::Rpi])
            .is_some(),
        // On the way to `f16`, the modifier has no effect.
        flushes: form.has(Modifier::Ftz) && !(to.is_float() && to.bits == 16),
        saturates: form.has(Modifier::Sat),
        rectifies: form.has(Modifier::Relu),
        stays_finite: form.has(Modifier::Satfinite),
    };
    if to.is_pair() {
        return slots.each(move |[a, b]| {
            let [high, low] = if from.is_pair() { [a >> conversion.from.bits, a] } else { [a, b] };
            conversion.float_to_float(high) << conversion.to.bits | conversion.float_to_float(low)
        });
    }
    match (from.is_float(), to.is_float()) {
        (false, false) if conversion.saturates => slots.each(move |[a]| to.saturate(from.value(a))),
        (false, false) if from == Type::U32 && to.bits == 64 && !slots.inputs[0].is_wide => {
            super::copy(slots)
        }
        (false, false) => with_raw!(slots.inputs[0], A => with_raw!(slots.output, D => {
            slots.rows1(move |a: A| to.extend(from.extend(a as _)) as D)
        })),
        (true, true) if from.format().or(to.format()).is_some() => {
            slots.each(move |[a]| conversion.float_to_float(a))
        }
        (false, true) if from.is_signed() && conversion.is_usual(slots, [32, 32]) => {
            slots.rows1(|a: i32| a as f32)
        }
        (false, true) if conversion.is_usual(slots, [32, 32]) => slots.rows1(|a: u32| a as f32),
        (true, true) if conversion.is_usual(slots, [32, 64]) => {
            let exact = slots.each(move |[a]| conversion.float_to_float(a));
            slots.rows_unless(|[a, ..]: [f32; 3]| f64::from(a), |_, result| result.is_nan(), exact)
        }
        (true, true) if conversion.is_usual(slots, [64, 32]) => {
            let exact = slots.each(move |[a]| conversion.float_to_float(a));
            slots.rows_unless(|[a, ..]: [f64; 3]| a as f32, |_, result| result.is_nan(), exact)
        }
        (false, true) => slots.each(move |[a]| conversion.integer_to_float(a)),
        (true, false) => slots.each(move |[a]| conversion.float_to_integer(a)),
        (true, true) if to == from && conversion.is_plain() => super::copy(slots),
        (true, true) => slots.each(move |[a]| conversion.float_to_float(a)),
    }
}

impl Conversion {
    fn is_plain(self) -> bool {
        !(self.is_to_whole || self.flushes || self.saturates)
    }

    /// Whether it rounds to the nearest with no modifier, between registers of exactly these widths.
    fn is_usual(self, slots: Slots, bits: [u32; 2]) -> bool {
        let registers =
            [slots.inputs[0], slots.output].map(|reg| if reg.is_wide { 64 } else { 32 });
        self.is_plain()
            && self.round == NEAREST
            && [self.from.bits, self.to.bits] == bits
            && registers == bits
    }

    fn integer_to_float(self, raw: u64) -> u64 {
        let value = self.from.value(raw);
        let value = if self.saturates { value.clamp(0, 1) } else { value };
        match (self.to.bits, i64::try_from(value)) {
            (32, Ok(value)) if self.round == NEAREST => (value as f32).bits(),
            (64, Ok(value)) if self.round == NEAREST => (value as f64).bits(),
            _ if self.to.format() == Some(Format::Brain) => {
                BFloat::from_i128_r(value, self.round).value.to_bits() as u64
            }
            (16, _) => Half::from_i128_r(value, self.round).value.to_bits() as u64,
            (32, _) => Single::from_i128_r(value, self.round).value.to_bits() as u64,
            _ => Double::from_i128_r(value, self.round).value.to_bits() as u64,
        }
    }

    fn float_to_integer(self, raw: u64) -> u64 {
        match self.source(raw) {
            value if !value.is_nan() => self.to.saturate(value as i128),
            _ if self.from.bits == 64 || self.to.bits == 64 => {
                self.to.extend(1 << (self.to.bits - 1))
            }
            _ => 0,
        }
    }

    fn float_to_float(self, raw: u64) -> u64 {
        let value = self.source(raw).saturated_if(self.saturates);
        if value.is_nan() {
            return self.nan(raw);
        } else if let Some(format) = self.to.format() {
            let limit = if self.stays_finite { narrow::greatest(format) } else { f64::INFINITY };
            let value = if self.rectifies { narrow::rectified(value) } else { value };
            return narrow::rounded(format, value.clamp(-limit, limit), self.round);
        }
        let single = |value: f64| match self.round {
            NEAREST => value as f32,
            round => f32::of_soft(value.soft().convert_r(round, &mut false).value),
        };
        match self.to.bits {
            64 => value.bits(),
            _ if self.flushes => {
                single(value).unless_tiny(|| single(2.0 * value)).flushed_if(true).bits()
            }
            _ => single(value).bits(),
        }
    }

    /// The source, after any flushing and rounding to a whole number.
    fn source(self, raw: u64) -> f64 {
        let value = match self.from.format() {
            Some(format) => narrow::value(format, raw),
            None if self.from.bits == 64 => f64::of_bits(raw),
            None => f32::of_bits(raw).flushed_if(self.flushes).into(),
        };
        match self.round {
            _ if !self.is_to_whole => value,
            Round::TowardZero => value.trunc(),
            Round::TowardNegative => value.floor(),
            Round::TowardPositive => value.ceil(),
            _ => value.round_ties_even(),
        }
    }

    /// A NaN keeps its sign and payload on its way into or out of `f64`, and loses them otherwise.
    fn nan(self, raw: u64) -> u64 {
        let (from, to) = (self.from, self.to);
        if (from.format(), to.class, to.bits) == (Some(Format::Brain), Class::Float, 32) {
            // That is only a shift.
            return raw << 16;
        } else if self.round == Round::NearestTiesToAway {
            // A GPU drops the low bits, and steps back from anything that is not finite.
            let step = 1 << 13;
            return (raw & !(step - 1)) - if self.stays_finite { step } else { 0 };
        } else if from.bits != 64 && to.bits != 64 {
            return to.format().map_or(to.mask() >> 1, narrow::nan);
        }
        let raw = if self.flushes && from.bits == 32 { from.mask() >> 1 } else { raw };
        let fraction_bits = |ty: Type| match ty.bits {
            16 if ty.format() == Some(Format::Brain) => 7,
            16 => 10,
            32 => 23,
            _ => 52,
        };
        let sign = (raw >> (from.bits - 1) & 1) << (to.bits - 1);
        let payload = raw << (64 - fraction_bits(from)) >> (64 - fraction_bits(to));
        let quiet_nan = to.mask() >> 1 >> (fraction_bits(to) - 1) << (fraction_bits(to) - 1);
        sign | quiet_nan | payload
    }
}
