//! Comparison and selection.

use std::cmp::Ordering;
use std::num::FpCategory;

use super::ieee::Float;
use super::{Semantics, Slots, by_element, narrow, with_integer, with_raw};
use crate::lanes::Raw;
use crate::registers::Word;
use coincide_ptx::forms::{Form, Modifier, Opcode};

/// The ways in which two values can relate, for each of which a comparison is true or false.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    pub fn named(name: Option<Modifier>) -> Self {
        use Modifier::{
            Eq, Equ, Ge, Geu, Gt, Gtu, Hi, Hs, Le, Leu, Lo, Ls, Lt, Ltu, Nan, Ne, Neu, Num,
        };
        let is_among = |names: &[Modifier]| name.is_some_and(|name| names.contains(&name));
        Self {
            less: is_among(&[Ne, Neu, Lt, Ltu, Le, Leu, Lo, Ls, Num]),
            equal: is_among(&[Eq, Equ, Le, Leu, Ge, Geu, Ls, Hs, Num]),
            greater: is_among(&[Ne, Neu, Gt, Gtu, Ge, Geu, Hi, Hs, Num]),
            unordered: is_among(&[Equ, Neu, Ltu, Leu, Gtu, Geu, Nan]),
        }
    }

    pub fn holds(self, order: Option<Ordering>) -> bool {
        match order {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }

    /// With one comparison in each lane, where there is one that says it all.
    fn on_rows<T: Word + PartialOrd>(self, slots: Slots) -> Semantics {
        let flip = self.unordered;
        match [self.less, self.equal, self.greater].map(|is_true| is_true != flip) {
            [true, false, false] => slots.rows2(move |a: T, b: T| (a < b) != flip),
            [true, true, false] => slots.rows2(move |a: T, b: T| (a <= b) != flip),
            [false, true, false] => slots.rows2(move |a: T, b: T| (a == b) != flip),
            [false, true, true] => slots.rows2(move |a: T, b: T| (a >= b) != flip),
            [false, false, true] => slots.rows2(move |a: T, b: T| (a > b) != flip),
            _ => slots.rows2(move |a: T, b: T| self.holds(a.partial_cmp(&b))),
        }
    }
}

pub fn semantics(form: &Form, slots: Slots) -> Option<Semantics> {
    let (source, mut relation) = (form.source_ty(), Relation::named(form.leading()));
    let is_plain = slots.count == 2 && !form.has(Modifier::Ftz) && source.format().is_none();
    Some(match form.opcode {
        Opcode::Setp if is_plain && source.is_float() && source.bits == 64 => {
            relation.on_rows::<f64>(slots)
        }
        Opcode::Setp if is_plain && source.is_float() => relation.on_rows::<f32>(slots),
        Opcode::Setp if is_plain => {
            // Integers are never unordered, and this makes `ne` the negation of `eq`.
            relation.unordered = form.has(Modifier::Ne);
            with_integer!(source, T => relation.on_rows::<T>(slots))
        }
        Opcode::Setp | Opcode::Set => comparison(form, slots, false),
        Opcode::Selp => {
            with_raw!(slots.output, T => slots.rows3(|a, b, c: bool| T::select(c, a, b)))
        }
        Opcode::Slct => {
            let (order, at_least) = (order(form), Relation::named(Some(Modifier::Ge)));
            slots.each(move |[a, b, c]| if at_least.holds(order(c, 0)) { a } else { b })
        }
        Opcode::Testp => {
            let test = form.leading();
            slots.each(move |[a]| {
                let category = match source.bits {
                    64 => f64::of_bits(a).classify(),
                    _ => f32::of_bits(a).classify(),
                };
                passes(test, category).into()
            })
        }
        _ => return None,
    })
}

/// The second destination of `setp`. For pairs it compares the high halves, and otherwise the
/// comparison counts as its opposite.
pub fn opposite_comparison(form: &Form, slots: Slots) -> Semantics {
    comparison(form, slots, true)
}

fn comparison(form: &Form, slots: Slots, is_second: bool) -> Semantics {
    let (order, relation) = (order(form), Relation::named(form.leading()));
    let combine: fn(bool, bool) -> bool =
        match form.which(&[Modifier::And, Modifier::Or, Modifier::Xor]) {
            Some(Modifier::And) => |a, b| a & b,
            Some(Modifier::Or) => |a, b| a | b,
            Some(Modifier::Xor) => |a, b| a ^ b,
            _ => |a, _| a,
        };
    let (ty, source) = (form.ty(), form.source_ty());
    let truth = match ty.format() {
        _ if form.opcode == Opcode::Setp || !ty.is_float() => u64::MAX,
        Some(format) => narrow::nearest(format, 1.0),
        None => 1.0_f32.bits(),
    };
    let is_opposite = is_second && !source.is_pair();
    let outcome = move |a, b, c| {
        if combine(relation.holds(order(a, b)) != is_opposite, c != 0) { truth } else { 0 }
    };
    if form.opcode == Opcode::Set && source.is_pair() {
        return slots.each(move |[a, b, c]| by_element(source, [a, b], |[a, b]| outcome(a, b, c)));
    }
    let shift = if is_second && source.is_pair() { 16 } else { 0 };
    slots.each(move |[a, b, c]| outcome(a >> shift, b >> shift, c))
}

fn order(form: &Form) -> impl Fn(u64, u64) -> Option<Ordering> + use<> {
    let (ty, flushes) = (form.source_ty(), form.has(Modifier::Ftz));
    let single = move |bits| f32::of_bits(bits).flushed_if(flushes);
    move |a, b| match (ty.is_float(), ty.bits) {
        _ if let Some(format) = ty.format() => {
            let values = [a, b].map(|raw| narrow::value(format, raw));
            let [a, b] =
                values.map(|value| if flushes { narrow::flushed(format, value) } else { value });
            a.partial_cmp(&b)
        }
        (true, 64) => f64::of_bits(a).partial_cmp(&f64::of_bits(b)),
        (true, _) => single(a).partial_cmp(&single(b)),
        (false, _) => ty.value(a).partial_cmp(&ty.value(b)),
    }
}

fn passes(test: Option<Modifier>, category: FpCategory) -> bool {
    match test {
        Some(Modifier::Finite) => !matches!(category, FpCategory::Nan | FpCategory::Infinite),
        Some(Modifier::Infinite) => category == FpCategory::Infinite,
        Some(Modifier::Number) => category != FpCategory::Nan,
        Some(Modifier::Notanumber) => category == FpCategory::Nan,
        Some(Modifier::Normal) => matches!(category, FpCategory::Normal | FpCategory::Zero),
        _ => category == FpCategory::Subnormal,
    }
}
