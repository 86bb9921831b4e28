//! How the bits of an instruction's result depend on those of its operands.

use crate::forms::{Form, Modifier, Opcode};
use crate::types::Type;

/// What the checks need to know about a computation.
#[derive(Debug, Clone, Copy)]
pub struct Flow {
    /// How its bits depend on those of its operands.
    pub rule: Rule,
    /// The first operand's type, which may be narrower than its register.
    pub input: Type,
    /// The bits of the result that mean anything.
    pub output: Type,
    /// Whether it compares numbers, as a loop does to end.
    pub compares: bool,
    /// How the source's language may leave its result undefined.
    pub hazard: Option<Hazard>,
    /// Whether it copies its first operand, which a function of the compiler's library has made of the others.
    pub is_library_result: bool,
}

/// An operation whose result is defined only for some operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hazard {
    /// An integer `div` or `rem`, whose divisor must not be zero, and whose quotient must fit.
    Division(Opcode),
    /// A shift, which must be by less than the width of its operand.
    Shift,
    /// A conversion to an integer with this rounding, whose result must fit.
    Conversion(Modifier),
    /// `mul24` or `mad24`, whose factors must fit in 24 bits.
    Beyond24Bits,
    /// A signed `add`, `sub` or `mul`, whose result must fit.
    Overflow(Opcode),
    /// Likewise, if the source's type is signed. NVIDIA's compilers do not say whether it is.
    OverflowIfSigned(Opcode),
}

impl Hazard {
    /// The roundings that give an integer.
    pub const ROUNDINGS: [Modifier; 4] =
        [Modifier::Rzi, Modifier::Rni, Modifier::Rmi, Modifier::Rpi];
}

/// How the bits of a result depend on those of the operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Each bit is that of the first operand.
    Copies,
    /// Each bit depends on at most one bit of each of the first so many operands. The others steer.
    Routes(usize),
    /// Each bit depends on the bits at its place, and on those below whose carry can reach it.
    Carries,
    /// It is the place of the highest bit that is set, so the bits below that do not matter.
    Scans,
    /// Each bit depends on all bits at and below its place. The first two operands are multiplied, and a
    /// third is added.
    Multiplies,
    /// Whether two integers are equal.
    Equates,
    /// Which of two integers is the greater.
    Orders,
    /// Each half depends on the same half of each operand.
    Pairs,
    /// The high half depends on the first operand, and the low half on the second.
    Joins,
    /// Each byte depends on some bytes of the operands, which trying a few values shows.
    Selects,
    /// Any bit may depend on any.
    Mixes,
}

impl Flow {
    pub(crate) fn new(rule: Rule, output: Type) -> Self {
        Self {
            rule,
            input: Type::U64,
            output,
            compares: false,
            hazard: None,
            is_library_result: false,
        }
    }

    /// That of `form`, whose operands have `types`, the result's first.
    pub(crate) fn of(form: &Form, types: &[Type]) -> Self {
        let is_exact = !types.iter().any(|ty| ty.is_float()) && !form.has(Modifier::Sat);
        let rule = match form.opcode {
            Opcode::Mov => Rule::Copies,
            Opcode::And
            | Opcode::Or
            | Opcode::Xor
            | Opcode::Not
            | Opcode::Lop3
            | Opcode::Selp
            | Opcode::Brev => Rule::Routes(4),
            Opcode::Shl | Opcode::Shr | Opcode::Bfe | Opcode::Szext => Rule::Routes(1),
            Opcode::Shf | Opcode::Bfi | Opcode::Prmt | Opcode::Slct => Rule::Routes(2),
            Opcode::Cvt if types[0].is_pair() && types.len() == 3 => Rule::Joins,
            _ if types[1].is_pair() && types[0].bits == types[1].bits => Rule::Pairs,
            _ if !is_exact => Rule::Mixes,
            Opcode::Cvt => Rule::Routes(1),
            Opcode::Clz => Rule::Scans,
            Opcode::Bfind if !types[1].is_signed() => Rule::Scans,
            Opcode::Add | Opcode::Sub | Opcode::Neg => Rule::Carries,
            Opcode::Mul | Opcode::Mad if !form.has(Modifier::Hi) => Rule::Multiplies,
            Opcode::Set | Opcode::Setp
                if !matches!(form.leading(), Some(Modifier::Eq | Modifier::Ne)) =>
            {
                Rule::Orders
            }
            Opcode::Set | Opcode::Setp if types.len() == 3 => Rule::Equates,
            _ => Rule::Mixes,
        };
        // A conversion widens its result to fill the register.
        let output = if form.opcode == Opcode::Cvt && is_exact { Type::U64 } else { types[0] };
        let compares =
            matches!(form.opcode, Opcode::Set | Opcode::Setp | Opcode::Slct | Opcode::Testp);
        Self { input: types[1], compares, ..Self::new(rule, output) }
    }

    /// Whether its result is a float that it has worked out, and not one that it has only moved.
    pub fn makes_floats(&self) -> bool {
        self.is_library_result
            || self.output.is_float() && !matches!(self.rule, Rule::Copies | Rule::Routes(_))
    }
}
