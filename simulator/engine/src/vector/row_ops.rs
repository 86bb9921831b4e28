//! The commonest computations, as a list that one loop of vector instructions can run.

use coincide_ptx::forms::{Form, Modifier, Opcode};
use coincide_ptx::program::{Computation, Formula, Reg};
use coincide_ptx::types::{Class, Type};

use crate::lanes::Row;

/// What a [`RowOp`] does. A name without a width works on 32 bits, and `Pred` on predicates.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Code {
    Copy, Add, Sub, Mul, Mad, And, Or, Xor, Not, Shl, ShrU, ShrS, MinU, MinS, MaxU, MaxS, Select,
    Equal, GreaterU, GreaterS,
    Copy64, Add64, Sub64, Mul64, Mad64, ShlAdd64, And64, Or64, Xor64, Shl64, ShrU64, Select64, Equal64, GreaterU64, GreaterS64,
    MulWideU, MulWideS, MadWideU, MadWideS, ExtendU, ExtendS, Truncate,
    AddF, SubF, MulF, DivF, FmaF, SqrtF, NegF, AbsF, MinF, MaxF, FromS, EqualF, GreaterF, AtLeastF,
    AddF64, SubF64, MulF64, DivF64, FmaF64, SqrtF64,
    CopyPred, AndPred, OrPred, XorPred,
    /// Anything else, which is left to its closure.
    Other,
}

impl Code {
    pub(super) fn sets_predicate(self) -> bool {
        use Code::*;
        matches!(
            self,
            Equal
                | GreaterU
                | GreaterS
                | Equal64
                | GreaterU64
                | GreaterS64
                | EqualF
                | GreaterF
                | AtLeastF
                | CopyPred
                | AndPred
                | OrPred
                | XorPred
        )
    }
}

/// What a function keeps in its rows.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    /// No idle lane needs the rows beyond these.
    pub lasting_rows: usize,
    /// The value of each of the first rows, if it holds a literal.
    pub literals: &'a [Option<u64>],
}

impl Layout<'_> {
    pub fn literal(self, reg: Reg) -> Option<u64> {
        *self.literals.get(reg.row as usize)?
    }
}

/// One computation. Its registers are given by their offsets in bytes.
#[derive(Debug, Clone, Copy)]
pub struct RowOp {
    pub code: Code,
    /// Whether a predicate that it computes is negated.
    pub negates: bool,
    /// The lanes that it may write even if they are idle.
    pub spare_lanes: u32,
    pub output: u32,
    pub inputs: [u32; 3],
}

/// The computations of a run of steps.
pub struct RowOps {
    pub(super) ops: Box<[RowOp]>,
    /// So many rows hold every register that they name, even if all of those were wide.
    pub(super) rows: usize,
}

impl RowOps {
    pub fn new<'a>(
        computations: impl Iterator<Item = &'a Computation>,
        layout: Layout<'_>,
    ) -> Self {
        let ops: Box<[_]> =
            computations.map(|computation| RowOp::new(computation, layout)).collect();
        let last = ops.iter().flat_map(|op| op.inputs.into_iter().chain([op.output])).max();
        Self { rows: last.map_or(0, |offset| offset as usize / size_of::<Row>() + 2), ops }
    }
}

impl RowOp {
    fn new(Computation { formula, output, inputs, .. }: &Computation, layout: Layout<'_>) -> Self {
        let mut inputs = Vec::clone(inputs);
        let (code, negates) = match formula {
            Formula::Instruction(form) if form.opcode == Opcode::Setp => {
                comparison(form, &mut inputs).unwrap_or((Code::Other, false))
            }
            Formula::Instruction(form)
                if (form.opcode, form.ty()) == (Opcode::Xor, Type::PRED)
                    && let Some(flips) = layout.literal(inputs[1]) =>
            {
                (Code::CopyPred, flips != 0)
            }
            Formula::Instruction(form) => (
                instruction(form, *output, inputs[0]).unwrap_or(Code::Other),
                form.opcode == Opcode::Not,
            ),
            Formula::Not => (Code::CopyPred, true),
            Formula::ToSpace(space) | Formula::ToGeneric(space) if !space.has_short_addresses() => {
                (Code::Copy64, false)
            }
            _ => (Code::Other, false),
        };
        let offset = |reg: &Reg| reg.row * size_of::<Row>() as u32;
        let inputs = [0, 1, 2].map(|index| offset(inputs.get(index).unwrap_or(output)));
        let spare_lanes = if (output.row as usize) < layout.lasting_rows { 0 } else { u32::MAX };
        Self { code, negates, spare_lanes, output: offset(output), inputs }
    }
}

/// The code of a `setp` and whether its result is negated. It may swap the `inputs`.
fn comparison(form: &Form, inputs: &mut [Reg]) -> Option<(Code, bool)> {
    use Modifier::{Eq, Ge, Geu, Gt, Gtu, Hi, Hs, Le, Leu, Lo, Ls, Lt, Ltu, Ne, Neu};
    let (ty, relation) =
        (form.ty(), form.leading().filter(|_| inputs.len() == 2 && !form.has(Modifier::Ftz))?);
    let [equal, greater] = match (ty.class, ty.bits) {
        (Class::Float, 32) => [Code::EqualF, Code::GreaterF],
        (Class::Float | Class::Narrow(_), _) | (_, ..32) => return None,
        (Class::Signed, 32) => [Code::Equal, Code::GreaterS],
        (_, 32) => [Code::Equal, Code::GreaterU],
        (Class::Signed, _) => [Code::Equal64, Code::GreaterS64],
        _ => [Code::Equal64, Code::GreaterU64],
    };
    let (code, is_swapped, negates) = match (relation, ty.is_float()) {
        (Eq, _) => (equal, false, false),
        (Ne, false) | (Neu, _) => (equal, false, true),
        (Gt | Hi, _) => (greater, false, false),
        (Lt | Lo, _) => (greater, true, false),
        (Le | Ls, false) | (Leu, _) => (greater, false, true),
        (Ge | Hs, false) | (Geu, _) => (greater, true, true),
        (Ge, true) => (Code::AtLeastF, false, false),
        (Le, true) => (Code::AtLeastF, true, false),
        (Ltu, _) => (Code::AtLeastF, false, true),
        (Gtu, _) => (Code::AtLeastF, true, true),
        _ => return None,
    };
    inputs.rotate_left(is_swapped.into());
    Some((code, negates))
}

fn instruction(form: &Form, output: Reg, input: Reg) -> Option<Code> {
    let (ty, part) = (form.ty(), form.leading());
    let sized = |narrow, wide| Some(if output.is_wide { wide } else { narrow });
    let signed = |unsigned, signed| {
        (ty.bits == 32).then_some(if ty.is_signed() { signed } else { unsigned })
    };
    match (form.opcode, part) {
        _ if ty.format().is_some() || ty.is_pair() || form.has(Modifier::Relu) => None,
        (Opcode::Mov | Opcode::Not, _) if ty == Type::PRED => Some(Code::CopyPred),
        (Opcode::And, _) if ty == Type::PRED => Some(Code::AndPred),
        (Opcode::Or, _) if ty == Type::PRED => Some(Code::OrPred),
        (Opcode::Xor, _) if ty == Type::PRED => Some(Code::XorPred),
        (Opcode::Mov, _) => sized(Code::Copy, Code::Copy64),
        (Opcode::Selp, _) => sized(Code::Select, Code::Select64),
        (Opcode::Cvt, None) => conversion(form, [input, output]),
        (opcode, None) if ty.is_float() => float(opcode, ty),
        _ if ty.is_float() => None,
        (Opcode::Add, None) => sized(Code::Add, Code::Add64),
        (Opcode::Sub, None) => sized(Code::Sub, Code::Sub64),
        (Opcode::And, _) => sized(Code::And, Code::And64),
        (Opcode::Or, _) => sized(Code::Or, Code::Or64),
        (Opcode::Xor, _) => sized(Code::Xor, Code::Xor64),
        (Opcode::Not, _) => (!output.is_wide).then_some(Code::Not),
        (Opcode::Shl, _) => sized(Code::Shl, Code::Shl64),
        (Opcode::Shr, _) if ty.bits == 64 && !ty.is_signed() => Some(Code::ShrU64),
        (Opcode::Shr, _) => signed(Code::ShrU, Code::ShrS),
        (Opcode::Min, _) => signed(Code::MinU, Code::MinS),
        (Opcode::Max, _) => signed(Code::MaxU, Code::MaxS),
        (Opcode::Mul, Some(Modifier::Lo)) => sized(Code::Mul, Code::Mul64),
        (Opcode::Mul, Some(Modifier::Wide)) => signed(Code::MulWideU, Code::MulWideS),
        (Opcode::Mad, Some(Modifier::Lo)) if !form.has(Modifier::Cc) => {
            (!output.is_wide).then_some(Code::Mad)
        }
        (Opcode::Mad, Some(Modifier::Wide)) => signed(Code::MadWideU, Code::MadWideS),
        _ => None,
    }
}

/// For a form that rounds to the nearest, and has no other modifier.
fn float(opcode: Opcode, ty: Type) -> Option<Code> {
    let [single, double] = match opcode {
        Opcode::Add => [Code::AddF, Code::AddF64],
        Opcode::Sub => [Code::SubF, Code::SubF64],
        Opcode::Mul => [Code::MulF, Code::MulF64],
        Opcode::Div => [Code::DivF, Code::DivF64],
        Opcode::Fma | Opcode::Mad => [Code::FmaF, Code::FmaF64],
        Opcode::Sqrt => [Code::SqrtF, Code::SqrtF64],
        Opcode::Neg => [Code::NegF, Code::Other],
        Opcode::Abs => [Code::AbsF, Code::Other],
        Opcode::Min => [Code::MinF, Code::Other],
        Opcode::Max => [Code::MaxF, Code::Other],
        _ => return None,
    };
    Some(if ty.bits == 64 { double } else { single })
}

/// Likewise for `cvt`, whose `registers` may be larger than its types.
fn conversion(form: &Form, registers: [Reg; 2]) -> Option<Code> {
    let (from, to) = (form.source_ty(), form.ty());
    if from.is_float() || [from, to].map(Type::bytes) != registers.map(Reg::bytes) {
        return None;
    }
    match (from.bits, to.bits, to.is_float()) {
        (32, 32, true) => from.is_signed().then_some(Code::FromS),
        (32, 64, false) => Some(if from.is_signed() { Code::ExtendS } else { Code::ExtendU }),
        (64, 32, false) => Some(Code::Truncate),
        _ => None,
    }
}
