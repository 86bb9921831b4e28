//! Logic, shifts and bit fields.

use super::{Semantics, Slots, with_integer, with_raw};
use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::types::Type;

pub fn semantics(form: &Form, slots: Slots) -> Option<Semantics> {
    let (ty, clamps) = (form.ty(), form.has(Modifier::Clamp));
    let amount = move |raw: u64| if clamps { raw.min(32) } else { raw & 31 };
    Some(match form.opcode {
        Opcode::And if ty == Type::PRED => slots.rows2(|a: bool, b: bool| a & b),
        Opcode::Or if ty == Type::PRED => slots.rows2(|a: bool, b: bool| a | b),
        Opcode::Xor if ty == Type::PRED => slots.rows2(|a: bool, b: bool| a ^ b),
        Opcode::Not if ty == Type::PRED => slots.rows1(|a: bool| !a),
        Opcode::And => with_raw!(slots.output, T => slots.rows2(|a: T, b: T| a & b)),
        Opcode::Or => with_raw!(slots.output, T => slots.rows2(|a: T, b: T| a | b)),
        Opcode::Xor => with_raw!(slots.output, T => slots.rows2(|a: T, b: T| a ^ b)),
        Opcode::Not => with_raw!(slots.output, T => slots.rows1(|a: T| !a)),
        Opcode::Cnot => slots.each(move |[a]| (a & ty.mask() == 0).into()),
        Opcode::Shl => with_raw!(slots.output, T => slots.rows2(T::unbounded_shl)),
        Opcode::Shr => with_integer!(ty, T => slots.rows2(T::unbounded_shr)),
        Opcode::Shf if form.has(Modifier::L) => {
            slots.each(move |[a, b, c]| (b << 32 | a) << amount(c) >> 32)
        }
        Opcode::Shf => slots.each(move |[a, b, c]| (b << 32 | a) >> amount(c)),
        Opcode::Popc => slots.each(|[a]| a.count_ones().into()),
        Opcode::Clz => slots.each(move |[a]| (a.leading_zeros() - (64 - ty.bits)).into()),
        Opcode::Brev => slots.each(move |[a]| a.reverse_bits() >> (64 - ty.bits)),
        Opcode::Bfind => {
            let from_top = form.has(Modifier::Shiftamt);
            slots.each(move |[a]| {
                let value = ty.value(a);
                let highest = if value < 0 { !value } else { value }.checked_ilog2();
                highest
                    .map_or(u32::MAX, |bit| if from_top { ty.bits - 1 - bit } else { bit })
                    .into()
            })
        }
        Opcode::Fns => slots.each(|[mask, base, offset]| nth_set_bit(mask, base, offset as i32)),
        Opcode::Bfe => slots.each(move |[a, start, len]| field(ty, ty.extend(a), start, len)),
        Opcode::Bfi => slots.each(move |[a, b, start, len]| {
            let (start, len) = (field_operand(ty, start), field_operand(ty, len));
            let mask = low_bits(len).unbounded_shl(start);
            b & !mask | a.unbounded_shl(start) & mask
        }),
        Opcode::Szext => slots.each(move |[a, len]| field(ty, ty.extend(a), 0, amount(len))),
        Opcode::Bmsk => {
            slots.each(move |[start, len]| low_bits(amount(len) as u32) << amount(start))
        }
        Opcode::Prmt => {
            let selectors = mode_selectors(form);
            slots.each(move |[a, b, c]| {
                permute(b << 32 | a, selectors.map_or(c, |table| table[c as usize % 4]))
            })
        }
        _ => return None,
    })
}

/// `lop3`: the function of three bits whose truth table is `table`.
pub fn lookup_logic(table: u8, slots: Slots) -> Semantics {
    with_raw!(slots.output, R => slots.rows3(move |a: R, b: R, c: R| {
        let all_if = |is_set: bool| R::from(is_set).wrapping_neg();
        let term = |row: u8| {
            let pick = |word: R, bit: u8| word ^ all_if(row & bit == 0);
            all_if(table >> row & 1 == 1) & pick(a, 4) & pick(b, 2) & pick(c, 1)
        };
        (0..8).fold(0, |sum, row| sum | term(row))
    }))
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// PTX defines a field's start and length only up to 255.
fn field_operand(ty: Type, raw: u64) -> u32 {
    if ty.bits == 64 { raw as u32 } else { raw as u32 & 0xff }
}

fn field(ty: Type, extended: u64, start: u64, len: u64) -> u64 {
    let (start, len) = (field_operand(ty, start), field_operand(ty, len));
    let shifted = if ty.is_signed() {
        (extended as i64).unbounded_shr(start) as u64
    } else {
        extended.unbounded_shr(start)
    };
    if len == 0 { 0 } else { Type { bits: len.min(64), ..ty }.extend(shifted) }
}

fn nth_set_bit(mask: u64, base: u64, offset: i32) -> u64 {
    let is_set = |bit: &u64| *bit < 32 && mask >> bit & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        i32::MIN => Some(0),
        _ if base > 31 => None,
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}

/// What each of the four values of a mode's selector stands for in the general form.
fn mode_selectors(form: &Form) -> Option<[u64; 4]> {
    Some(
        match form.which(&[
            Modifier::F4e,
            Modifier::B4e,
            Modifier::Rc8,
            Modifier::Ecl,
            Modifier::Ecr,
            Modifier::Rc16,
        ]) {
            Some(Modifier::F4e) => [0x3210, 0x4321, 0x5432, 0x6543],
            Some(Modifier::B4e) => [0x5670, 0x6701, 0x7012, 0x0123],
            Some(Modifier::Rc8) => [0x0000, 0x1111, 0x2222, 0x3333],
            Some(Modifier::Ecl) => [0x3210, 0x3211, 0x3222, 0x3333],
            Some(Modifier::Ecr) => [0x0000, 0x1110, 0x2210, 0x3210],
            Some(Modifier::Rc16) => [0x1010, 0x3232, 0x1010, 0x3232],
            _ => return None,
        },
    )
}

fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |place: usize| {
        let selector = selectors >> (4 * place);
        let byte = bytes.to_le_bytes()[selector as usize % 8];
        if selector & 8 == 0 { byte } else { (byte.cast_signed() >> 7).cast_unsigned() }
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}
