//! Integer arithmetic.

use super::{Semantics, Slots, with_integer, with_raw};
use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::program::{Operation, mbarrier};
use coincide_ptx::types::Type;

pub fn semantics(form: &Form, slots: Slots) -> Option<Semantics> {
    let ty = form.ty();
    if form.has(Modifier::Cc) || matches!(form.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc) {
        let sum = extended_sum(form);
        return Some(slots.each(move |inputs| sum(inputs) as u64));
    }
    let part = form.which(&[Modifier::Lo, Modifier::Hi, Modifier::Wide]);
    Some(match form.opcode {
        Opcode::Add if form.has(Modifier::Sat) => slots.rows2(i32::saturating_add),
        Opcode::Sub if form.has(Modifier::Sat) => slots.rows2(i32::saturating_sub),
        Opcode::Add => with_raw!(slots.output, T => slots.rows2(T::wrapping_add)),
        Opcode::Sub => with_raw!(slots.output, T => slots.rows2(T::wrapping_sub)),
        Opcode::Neg => with_raw!(slots.output, T => slots.rows1(T::wrapping_neg)),
        Opcode::Abs if ty.bits == 32 => slots.rows1(i32::wrapping_abs),
        Opcode::Abs => slots.each(move |[a]| ty.value(a).unsigned_abs() as u64),
        Opcode::Min => with_integer!(ty, T => slots.rows2(T::min)),
        Opcode::Max => with_integer!(ty, T => slots.rows2(T::max)),
        Opcode::Div => with_integer!(ty, T => slots.each(|[a, b]| match b as T {
            0 => u64::MAX,
            divisor => i128::from((a as T).wrapping_div(divisor)) as u64,
        })),
        Opcode::Rem => with_integer!(ty, T => slots.each(|[a, b]| match b as T {
            0 => u64::MAX,
            divisor => i128::from((a as T).wrapping_rem(divisor)) as u64,
        })),
        Opcode::Mul if part == Some(Modifier::Lo) => {
            with_raw!(slots.output, T => slots.rows2(T::wrapping_mul))
        }
        Opcode::Mad if part == Some(Modifier::Lo) => with_raw!(slots.output, T => {
            slots.rows3(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c))
        }),
        Opcode::Mul if part == Some(Modifier::Wide) && ty == Type::U32 => {
            slots.rows2(|a: u32, b: u32| u64::from(a) * u64::from(b))
        }
        Opcode::Mul if part == Some(Modifier::Wide) && ty.bits == 32 => {
            slots.rows2(|a: i32, b: i32| i64::from(a) * i64::from(b))
        }
        Opcode::Mul if part == Some(Modifier::Hi) && ty == Type::U32 => {
            slots.rows2(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32)
        }
        Opcode::Mul if part == Some(Modifier::Hi) && ty.bits == 32 => {
            slots.rows2(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32)
        }
        Opcode::Mad if part == Some(Modifier::Wide) && ty == Type::U32 => {
            slots.rows3(|a: u32, b: u32, c: u64| c.wrapping_add(u64::from(a) * u64::from(b)))
        }
        Opcode::Mad if part == Some(Modifier::Wide) && ty.bits == 32 => {
            slots.rows3(|a: i32, b: i32, c: i64| c.wrapping_add(i64::from(a) * i64::from(b)))
        }
        Opcode::Mul | Opcode::Mul24 => {
            let product = product(form);
            slots.each(move |[a, b]| product(a, b))
        }
        Opcode::Mad | Opcode::Mad24 if form.has(Modifier::Sat) => {
            let product = product(form);
            slots.each(move |[a, b, c]| ty.saturate(ty.value(product(a, b)) + ty.value(c)))
        }
        Opcode::Mad | Opcode::Mad24 => {
            let product = product(form);
            slots.each(move |[a, b, c]| product(a, b).wrapping_add(c))
        }
        Opcode::Sad => {
            slots.each(move |[a, b, c]| c.wrapping_add(ty.value(a).abs_diff(ty.value(b)) as u64))
        }
        Opcode::Dp4a | Opcode::Dp2a => dot_product(form, slots),
        _ => return None,
    })
}

/// The part of a product that `form` takes.
fn product(form: &Form) -> impl Fn(u64, u64) -> u64 + use<> {
    let is_24 = matches!(form.opcode, Opcode::Mul24 | Opcode::Mad24);
    let ty = Type { bits: if is_24 { 24 } else { form.ty().bits }, ..form.ty() };
    let shift = match form.has(Modifier::Hi) {
        true if is_24 => 16,
        true => ty.bits,
        false => 0,
    };
    move |a, b| (ty.value(a).wrapping_mul(ty.value(b)) >> shift) as u64
}

/// A sum or difference with any carry that goes into it, and one more bit than its type.
fn extended_sum(form: &Form) -> impl Fn([u64; 4]) -> u128 + use<> {
    let (mask, product) = (form.ty().mask(), product(form));
    let takes_carry = matches!(form.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc);
    let multiplies = matches!(form.opcode, Opcode::Mad | Opcode::Madc);
    let subtracts = matches!(form.opcode, Opcode::Sub | Opcode::Subc);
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
        Opcode::Dp4a => (4, 0),
        _ => (2, if form.has(Modifier::Hi) { 2 } else { 0 }),
    };
    let left = Type { bits: 32 / terms, ..form.ty() };
    let right = Type { bits: 8, ..form.source_ty() };
    slots.each(move |[a, b, c]| {
        let term = |i| left.value(a >> (left.bits * i)) * right.value(b >> (8 * (first_byte + i)));
        c.wrapping_add((0..terms).map(term).sum::<i128>() as u64)
    })
}

/// The integer that an atomic or a reduction makes of `old`. The bits beyond `ty` mean nothing.
#[inline]
pub fn combine(operation: Operation, ty: Type, old: u64, [first, second]: [u64; 2]) -> u64 {
    // With its sign flipped, a signed number compares like an unsigned one.
    let rank = |raw: u64| ty.extend(raw) ^ u64::from(ty.is_signed()) << 63;
    let (current, given) = (rank(old), rank(first));
    match operation {
        Operation::Add => old.wrapping_add(first),
        Operation::And => old & first,
        Operation::Or => old | first,
        Operation::Xor => old ^ first,
        Operation::Min if given < current => first,
        Operation::Max if given > current => first,
        Operation::Increment if current >= given => 0,
        Operation::Increment => old + 1,
        Operation::Decrement if current == 0 || current > given => first,
        Operation::Decrement => old - 1,
        Operation::Exchange => first,
        Operation::Arrive => mbarrier::arrive(old, first, second),
        Operation::CompareAndSwap if current == given => second,
        Operation::Min | Operation::Max | Operation::CompareAndSwap => old,
    }
}
