//! Integers that are packed into words: the video instructions, `cvt.pack`, and pairs of 16 bits.

use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::program::{Selection, Video};
use coincide_ptx::types::Type;

use super::compare::Relation;
use super::{Semantics, Slots, by_element};

/// `cvt.pack`, which saturates two integers and shifts them into a third.
pub fn pack(form: &Form, slots: Slots) -> Semantics {
    let (to, from) = (form.ty(), form.types()[1]);
    let narrowed = move |raw| to.saturate(from.value(raw)) & to.mask();
    slots.each(move |[a, b, c]| (c << to.bits | narrowed(a)) << to.bits | narrowed(b))
}

/// `add`, `min` or `max`, on a pair or with `.relu`.
pub fn on_pairs(form: &Form, slots: Slots) -> Semantics {
    let (ty, operation) = (form.ty(), operation(form));
    let least = if form.has(Modifier::Relu) { 0 } else { i128::MIN };
    slots.each(move |raw| {
        by_element(ty, raw, |[a, b]| {
            operation(ty.element().value(a), ty.element().value(b)).max(least) as u64
        })
    })
}

/// What an instruction makes of one part of each source.
fn operation(form: &Form) -> impl Fn(i128, i128) -> i128 + use<> {
    use Opcode::*;
    let (opcode, relation, clamps) =
        (form.opcode, Relation::named(form.leading()), form.has(Modifier::Clamp));
    let amount = move |b: i128| if clamps { b.min(32) } else { b % 32 };
    move |a, b| match opcode {
        Add | Vadd | Vadd2 | Vadd4 => a + b,
        Vsub | Vsub2 | Vsub4 => a - b,
        Vavrg2 | Vavrg4 => (a + b + i128::from(a + b >= 0)) >> 1,
        Vabsdiff | Vabsdiff2 | Vabsdiff4 => (a - b).abs(),
        Min | Vmin | Vmin2 | Vmin4 => a.min(b),
        Max | Vmax | Vmax2 | Vmax4 => a.max(b),
        Vshl => a << amount(b),
        Vshr => a >> amount(b),
        Vmad => a * b,
        _ => relation.holds(Some(a.cmp(&b))).into(),
    }
}

/// The part of `raw` that `selection` takes for the result's part with `index`.
fn part(selection: &Selection, ty: Type, raw: u64, index: usize) -> i128 {
    Type { bits: selection.bits, ..ty }.value(raw >> (selection.bits * selection.parts[index]))
}

pub fn semantics(video: &Video, slots: Slots) -> Semantics {
    let Video { form, width, written, read: [left, right], .. } = video.clone();
    let (to, types) = match *form.types() {
        [to, a, b] => (to, [a, b]),
        _ => (Type::U32, [form.ty(), form.source_ty()]),
    };
    let (operation, to_part) = (operation(&form), Type { bits: written.bits, ..to });
    let exact = move |a: u64, b: u64, index: usize| {
        let [a, b] = if width == 1 { [a, b] } else { [b << 32 | a; 2] };
        operation(part(&left, types[0], a, index), part(&right, types[1], b, index))
    };
    if form.opcode == Opcode::Vmad {
        let finish = multiply_add(video, types);
        return slots.each(move |[a, b, c]| finish(exact(a, b, 0), c));
    }
    let (saturates, second) =
        (form.has(Modifier::Sat), form.which(&[Modifier::Add, Modifier::Min, Modifier::Max]));
    slots.each(move |[a, b, c]| {
        written.parts.iter().fold(c, |c, &place| {
            let value = exact(a, b, if width == 1 { 0 } else { place as usize });
            let value = if saturates { to_part.value(to_part.saturate(value)) } else { value };
            let shift = place * written.bits;
            match second {
                Some(Modifier::Add) => c.wrapping_add(value as u64),
                Some(Modifier::Min) => value.min(to.value(c)) as u64,
                Some(_) => value.max(to.value(c)) as u64,
                None => c & !(to_part.mask() << shift) | (value as u64 & to_part.mask()) << shift,
            }
        })
    })
}

/// What `vmad` makes of its product and of `c`.
fn multiply_add(
    &Video { ref form, negations, .. }: &Video,
    types: [Type; 2],
) -> impl Fn(i128, u64) -> u64 + use<> {
    let is_signed = types.iter().any(|ty| ty.is_signed()) || negations.contains(&true);
    let ty = if is_signed { Type::S32 } else { Type::U32 };
    let shift =
        if form.has(Modifier::Shr15) { 15 } else { 7 * u32::from(form.has(Modifier::Shr7)) };
    let (extra, saturates) = (i128::from(form.has(Modifier::Po)), form.has(Modifier::Sat));
    move |product, c| {
        let signed = |value: i128, is_negated| if is_negated { -value } else { value };
        let sum =
            (signed(product, negations[0]) + signed(ty.value(c), negations[1]) + extra) >> shift;
        if saturates { ty.saturate(sum) } else { sum as u64 }
    }
}
