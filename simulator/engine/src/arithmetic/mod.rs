//! What the instructions compute that need nothing but each lane's own registers.
//!
//! An instruction is decoded once, into a closure. Common ones work on whole rows of 32 lanes with the
//! host's vector instructions. Rare and slow ones visit the active lanes one by one. Where PTX leaves
//! a result open, as for a division by zero or the payload of a NaN, it is the one that an H100 gives.

mod bits;
mod compare;
mod convert;
mod float;
mod ieee;
mod integer;
mod matrices;
pub mod narrow;
mod nudges;
#[cfg(test)]
mod tests;
mod video;

use std::array::from_fn;

use coincide_ptx::address;
use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::program::{Formula, Reg};
use coincide_ptx::types::Type;

pub use float::atomic_sum;
pub use integer::combine;
pub use matrices::multiply;

use crate::lanes::{LANES, Lanes, Raw, row_of};
use crate::registers::{Registers, Word};
use crate::vector::{Vectorised, boxed};

/// One decoded instruction, bound to its registers.
pub type Semantics = Vectorised<Registers, Lanes>;

/// The registers of one computation.
#[derive(Debug, Clone, Copy)]
pub struct Slots {
    pub output: Reg,
    inputs: [Reg; 4],
    count: usize,
}

impl Slots {
    /// There are one to four inputs.
    pub fn new(output: Reg, inputs: &[Reg]) -> Self {
        let input = |index: usize| inputs.get(index).copied().unwrap_or(inputs[0]);
        Self { output, inputs: from_fn(input), count: inputs.len() }
    }

    pub fn inputs(&self) -> &[Reg] {
        &self.inputs[..self.count]
    }

    fn rows1<A: Word, D: Word>(self, f: impl Fn(A) -> D + Send + Sync + 'static) -> Semantics {
        boxed(
            #[inline(always)]
            move |registers: &mut Registers, lanes| {
                let a = registers.row(self.inputs[0]);
                let values = row_of(|lane| f(A::of_lane(a, lane)).to_raw());
                registers.set_row::<D>(self.output, lanes, &values);
            },
        )
    }

    fn rows2<A: Word, B: Word, D: Word>(
        self,
        f: impl Fn(A, B) -> D + Send + Sync + 'static,
    ) -> Semantics {
        boxed(
            #[inline(always)]
            move |registers: &mut Registers, lanes| {
                let (a, b) = (registers.row(self.inputs[0]), registers.row(self.inputs[1]));
                let values = row_of(|lane| f(A::of_lane(a, lane), B::of_lane(b, lane)).to_raw());
                registers.set_row::<D>(self.output, lanes, &values);
            },
        )
    }

    fn rows3<A: Word, B: Word, C: Word, D: Word>(
        self,
        f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
    ) -> Semantics {
        boxed(
            #[inline(always)]
            move |registers: &mut Registers, lanes| {
                let (a, b) = (registers.row(self.inputs[0]), registers.row(self.inputs[1]));
                let c = registers.row(self.inputs[2]);
                let values = row_of(|lane| {
                    f(A::of_lane(a, lane), B::of_lane(b, lane), C::of_lane(c, lane)).to_raw()
                });
                registers.set_row::<D>(self.output, lanes, &values);
            },
        )
    }

    /// Computes whole rows with `f`, which is given three inputs, of which the first stands in for any
    /// that the instruction lacks. Lanes whose inputs and result are special take the slower `exact` way.
    fn rows_unless<A: Word, D: Word>(
        self,
        f: impl Fn([A; 3]) -> D + Send + Sync + 'static,
        is_special: impl Fn([A; 3], D) -> bool + Send + Sync + 'static,
        exact: Semantics,
    ) -> Semantics {
        boxed(
            #[inline(always)]
            move |registers: &mut Registers, lanes: Lanes| {
                let (a, b) = (registers.row(self.inputs[0]), registers.row(self.inputs[1]));
                let c = registers.row(self.inputs[2]);
                let inputs =
                    |lane: usize| [A::of_lane(a, lane), A::of_lane(b, lane), A::of_lane(c, lane)];
                let values = row_of(|lane| f(inputs(lane)).to_raw());
                let is_special = |lane| is_special(inputs(lane), D::from_raw(values[lane]));
                // Asking whether there is any such lane is much cheaper than asking which they are.
                if !(0..LANES).fold(false, |any, lane| any | is_special(lane)) {
                    return registers.set_row::<D>(self.output, lanes, &values);
                }
                let special = lanes & Lanes::of_row::<D::Raw>(is_special);
                registers.write(self.output, &values, lanes.without(special));
                if !special.is_empty() {
                    exact(registers, special);
                }
            },
        )
    }

    /// Calls `f` for each active lane, with the raw contents of the first `N` inputs.
    fn each<const N: usize>(
        self,
        f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Semantics {
        boxed(
            #[inline(always)]
            move |registers: &mut Registers, lanes: Lanes| {
                for lane in lanes.iter() {
                    let value = f(from_fn(|input| registers.get(self.inputs[input], lane)));
                    registers.set(self.output, lane, value);
                }
            },
        )
    }
}

/// Evaluates `$body` with `$name` as the Rust type for an integer or bit type of 16 bits or more.
macro_rules! with_integer {
    ($ty:expr, $name:ident => $body:expr) => {
        match ($ty.is_signed(), $ty.bits) {
            (false, 16) => with_integer!(@ u16, $name, $body),
            (true, 16) => with_integer!(@ i16, $name, $body),
            (false, 64) => with_integer!(@ u64, $name, $body),
            (true, 64) => with_integer!(@ i64, $name, $body),
            (false, _) => with_integer!(@ u32, $name, $body),
            (true, _) => with_integer!(@ i32, $name, $body),
        }
    };
    (@ $rust:ty, $name:ident, $body:expr) => {{
        type $name = $rust;
        $body
    }};
}
use with_integer;

/// Evaluates `$body` with `$name` as what the rows of the register `$reg` hold.
macro_rules! with_raw {
    ($reg:expr, $name:ident => $body:expr) => {
        if $reg.is_wide {
            type $name = u64;
            $body
        } else {
            type $name = u32;
            $body
        }
    };
}
use with_raw;

/// The code for `formula`.
pub fn semantics(formula: &Formula, slots: Slots) -> Semantics {
    match *formula {
        Formula::Instruction(ref form) => {
            instruction(form, slots).expect("every form of the table that computes has a meaning")
        }
        Formula::OppositeComparison(ref form) => compare::opposite_comparison(form, slots),
        Formula::CarryOut(ref form) => integer::carry_out(form, slots),
        Formula::LookupLogic(table) => bits::lookup_logic(table, slots),
        Formula::Copy => copy(slots),
        Formula::Not => slots.rows1(|is_true: bool| !is_true),
        Formula::Pack(part) => slots.each(move |values: [u64; 4]| {
            values[..slots.count]
                .iter()
                .rfold(0, |sum, value| sum << part.bits | value & part.mask())
        }),
        Formula::Unpack(shift) => {
            with_raw!(slots.inputs[0], A => slots.rows1(move |a: A| (a >> shift).low_word()))
        }
        Formula::IsInSpace(space) => {
            slots.rows1(move |pointer| address::space_of(pointer) == space)
        }
        Formula::Video(ref instruction) => video::semantics(instruction, slots),
        Formula::Mbarrier(query) => slots.each(move |[first, second]| query.of(first, second)),
        Formula::Nudge(nudge) => nudges::semantics(nudge, slots),
        Formula::ToSpace(space) => slots.rows1(move |pointer| address::within(space, pointer)),
        Formula::ToGeneric(space) => slots.rows1(move |pointer| address::generic(space, pointer)),
    }
}

fn instruction(form: &Form, slots: Slots) -> Option<Semantics> {
    match form.opcode {
        Opcode::Mov => Some(copy(slots)),
        Opcode::Cvt if form.has(Modifier::Pack) => Some(video::pack(form, slots)),
        Opcode::Cvt => Some(convert::semantics(form, slots)),
        Opcode::Set | Opcode::Setp | Opcode::Selp | Opcode::Slct | Opcode::Testp => {
            compare::semantics(form, slots)
        }
        _ if form.ty().format().is_some() => narrow::semantics(form, slots),
        _ if form.ty().is_pair() || form.has(Modifier::Relu) => Some(video::on_pairs(form, slots)),
        _ if form.ty().is_float() && form.ty().bits == 64 => float::semantics::<f64>(form, slots),
        _ if form.ty().is_float() => float::semantics::<f32>(form, slots),
        _ => integer::semantics(form, slots).or_else(|| bits::semantics(form, slots)),
    }
}

/// Applies `f` to each element of the `operands`, which have the type `ty`, and packs the results.
#[inline(always)]
fn by_element<const N: usize>(ty: Type, operands: [u64; N], f: impl Fn([u64; N]) -> u64) -> u64 {
    let element = ty.element();
    let at = |shift: u32| {
        (f(operands.map(|raw| raw >> shift & element.mask())) & element.mask()) << shift
    };
    if ty.is_pair() { at(0) | at(element.bits) } else { at(0) }
}

/// The input, cut or padded with zeros to the output's width.
fn copy(slots: Slots) -> Semantics {
    if slots.output.is_predicate {
        return slots.rows1(|is_true: bool| is_true);
    }
    with_raw!(slots.inputs[0], A => with_raw!(slots.output, D => slots.rows1(|a: A| a as D)))
}
