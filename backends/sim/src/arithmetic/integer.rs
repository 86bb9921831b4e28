//! Integer arithmetic.

use super::{Semantics, Slots, with_integer, with_raw};
use crate::ptx::forms::Form;
use crate::ptx::types::Type;

pub fn semantics(form: &Form, slots: Slots) -> Option<Semantics> {
    let ty = form.ty();
    if form.has("cc") || matches!(form.opcode, "addc" | "subc" | "madc") {
        let sum = extended_sum(form);
        return Some(slots.each(move |inputs| sum(inputs) as u64));
    }
    let part = form.which(&["lo", "hi", "wide"]);
    Some(match form.opcode {
        "add" if form.has("sat") => slots.rows2(i32::saturating_add),
        "sub" if form.has("sat") => slots.rows2(i32::saturating_sub),
        "add" => with_raw!(slots.output, T => slots.rows2(T::wrapping_add)),
        "sub" => with_raw!(slots.output, T => slots.rows2(T::wrapping_sub)),
        "neg" => with_raw!(slots.output, T => slots.rows1(T::wrapping_neg)),
        "abs" => slots.each(move |[a]| ty.value(a).unsigned_abs() as u64),
        "min" => with_integer!(ty, T => slots.rows2(T::min)),
        "max" => with_integer!(ty, T => slots.rows2(T::max)),
        "div" => with_integer!(ty, T => slots.each(|[a, b]| match b as T {
            0 => u64::MAX,
            divisor => i128::from((a as T).wrapping_div(divisor)) as u64,
        })),
        "rem" => with_integer!(ty, T => slots.each(|[a, b]| match b as T {
            0 => u64::MAX,
            divisor => i128::from((a as T).wrapping_rem(divisor)) as u64,
        })),
        "mul" if part == "lo" => with_raw!(slots.output, T => slots.rows2(T::wrapping_mul)),
        "mad" if part == "lo" => with_raw!(slots.output, T => {
            slots.rows3(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c))
        }),
        "mul" if part == "wide" && ty == Type::U32 => {
            slots.rows2(|a: u32, b: u32| u64::from(a) * u64::from(b))
        }
        "mul" if part == "wide" && ty.bits == 32 => {
            slots.rows2(|a: i32, b: i32| i64::from(a) * i64::from(b))
        }
        "mul" if part == "hi" && ty == Type::U32 => {
            slots.rows2(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        "mul" if part == "hi" && ty.bits == 32 => {
            slots.rows2(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32)
        }
        "mul" | "mul24" => {
            let product = product(form);
            slots.each(move |[a, b]| product(a, b))
        }
        "mad" | "mad24" if form.has("sat") => {
            let product = product(form);
            slots.each(move |[a, b, c]| ty.saturate(ty.value(product(a, b)) + ty.value(c)))
        }
        "mad" | "mad24" => {
            let product = product(form);
            slots.each(move |[a, b, c]| product(a, b).wrapping_add(c))
        }
        "sad" => {
            slots.each(move |[a, b, c]| c.wrapping_add(ty.value(a).abs_diff(ty.value(b)) as u64))
        }
        "dp4a" | "dp2a" => dot_product(form, slots),
        _ => return None,
    })
}

/// The part of a product that `form` takes.
fn product(form: &Form) -> impl Fn(u64, u64) -> u64 + use<> {
    let is_24 = form.opcode.ends_with("24");
    let ty = Type { bits: if is_24 { 24 } else { form.ty().bits }, ..form.ty() };
    let shift = match form.has("hi") {
        true if is_24 => 16,
        true => ty.bits,
        false => 0,
    };
    move |a, b| (ty.value(a).wrapping_mul(ty.value(b)) >> shift) as u64
}

/// A sum or difference with any carry that goes into it, and one more bit than its type.
fn extended_sum(form: &Form) -> impl Fn([u64; 4]) -> u128 + use<> {
    let (mask, product) = (form.ty().mask(), product(form));
    let (name, takes_carry) = (&form.opcode[..3], form.opcode.ends_with('c'));
    let (multiplies, subtracts) = (name == "mad", name == "sub");
    move |[a, b, c, d]| {
        let (left, right, carry) = if multiplies { (product(a, b), c, d) } else { (a, b, c) };
        // A difference is the sum with the complement, so its flag is set where it does not borrow.
        let right = if subtracts { !right } else { right };
        let carry = if takes_carry { carry != 0 } else { subtracts };
        u128::from(left & mask) + u128::from(right & mask) + u128::from(carry)
    }
}

/// The carry flag after an instruction with `.cc`.
pub fn carry_out(form: &Form, slots: Slots) -> Semantics {
    let (sum, bits) = (extended_sum(form), form.ty().bits);
    slots.each(move |inputs| (sum(inputs) >> bits) as u64)
}

fn dot_product(form: &Form, slots: Slots) -> Semantics {
    let (terms, first_byte) = match form.opcode {
        "dp4a" => (4, 0),
        _ => (2, if form.has("hi") { 2 } else { 0 }),
    };
    let left = Type { bits: 32 / terms, ..form.ty() };
    let right = Type { bits: 8, ..form.source_ty() };
    slots.each(move |[a, b, c]| {
        let term = |i| left.value(a >> (left.bits * i)) * right.value(b >> (8 * (first_byte + i)));
        c.wrapping_add((0..terms).map(term).sum::<i128>() as u64)
    })
}
