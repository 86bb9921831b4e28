//! Comparison and selection.

use std::cmp::Ordering;
use std::num::FpCategory;

use super::ieee::Float;
use super::{Semantics, Slots, with_integer, with_raw};
use crate::ptx::forms::Form;
use crate::registers::{Raw, Word};

/// The ways in which two values can relate, for each of which a comparison is true or false.
#[derive(Clone, Copy)]
struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    fn named(name: &str) -> Self {
        let ordered = name.strip_suffix('u').unwrap_or(name);
        Self {
            less: matches!(ordered, "ne" | "lt" | "le" | "lo" | "ls" | "num"),
            equal: matches!(ordered, "eq" | "le" | "ge" | "ls" | "hs" | "num"),
            greater: matches!(ordered, "ne" | "gt" | "ge" | "hi" | "hs" | "num"),
            unordered: ordered != name || name == "nan",
        }
    }

    fn holds(self, order: Option<Ordering>) -> bool {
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
    let is_plain = slots.count == 2 && !form.has("ftz");
    Some(match form.opcode {
        "setp" if is_plain && source.is_float() && source.bits == 64 => {
            relation.on_rows::<f64>(slots)
        }
        "setp" if is_plain && source.is_float() => relation.on_rows::<f32>(slots),
        "setp" if is_plain => {
            // Integers are never unordered, and this makes `ne` the negation of `eq`.
            relation.unordered = form.has("ne");
            with_integer!(source, T => relation.on_rows::<T>(slots))
        }
        "setp" | "set" => comparison(form, slots, false),
        "selp" => with_raw!(slots.output, T => slots.rows3(|a, b, c: bool| T::select(c, a, b))),
        "slct" => {
            let (order, at_least) = (order(form), Relation::named("ge"));
            slots.each(move |[a, b, c]| if at_least.holds(order(c, 0)) { a } else { b })
        }
        "testp" => {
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

/// The second destination of `setp`, for which the comparison counts as its opposite.
pub fn opposite_comparison(form: &Form, slots: Slots) -> Semantics {
    comparison(form, slots, true)
}

fn comparison(form: &Form, slots: Slots, is_opposite: bool) -> Semantics {
    let (order, relation) = (order(form), Relation::named(form.leading()));
    let combine: fn(bool, bool) -> bool = match form.which(&["and", "or", "xor"]) {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => |a, _| a,
    };
    let truth =
        if form.opcode == "set" && form.ty().is_float() { 1.0_f32.bits() } else { u64::MAX };
    slots.each(
        move |[a, b, c]| {
            if combine(relation.holds(order(a, b)) != is_opposite, c != 0) { truth } else { 0 }
        },
    )
}

fn order(form: &Form) -> impl Fn(u64, u64) -> Option<Ordering> + use<> {
    let (ty, flushes) = (form.source_ty(), form.has("ftz"));
    let single = move |bits| f32::of_bits(bits).flushed_if(flushes);
    move |a, b| match (ty.is_float(), ty.bits) {
        (true, 64) => f64::of_bits(a).partial_cmp(&f64::of_bits(b)),
        (true, _) => single(a).partial_cmp(&single(b)),
        (false, _) => ty.value(a).partial_cmp(&ty.value(b)),
    }
}

fn passes(test: &str, category: FpCategory) -> bool {
    match test {
        "finite" => !matches!(category, FpCategory::Nan | FpCategory::Infinite),
        "infinite" => category == FpCategory::Infinite,
        "number" => category != FpCategory::Nan,
        "notanumber" => category == FpCategory::Nan,
        "normal" => matches!(category, FpCategory::Normal | FpCategory::Zero),
        _ => category == FpCategory::Subnormal,
    }
}
