//! How the bits of an instruction's result depend on those of its operands.

use crate::ptx::forms::Form;
use crate::ptx::types::Type;

#[derive(Debug, Clone, Copy)]
pub struct Flow {
    pub rule: Rule,
    /// The first operand's type, which may be narrower than its register.
    pub input: Type,
    /// The bits of the result that mean anything.
    pub output: Type,
    /// Whether it compares numbers, as a loop does to end.
    pub compares: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Copies,
    /// Each bit depends on at most one bit of each of the first so many operands. The others steer.
    Routes(usize),
    /// Each bit depends on the bits at and below its place.
    Carries,
    /// Likewise for the product of the first two operands, to which a third is added.
    Multiplies,
    /// Whether two integers are equal.
    Equates,
    /// Which of two integers is the greater.
    Orders,
    /// Any bit may depend on any.
    Mixes,
}

impl Flow {
    pub fn new(rule: Rule, output: Type) -> Self {
        Self { rule, input: Type::U64, output, compares: false }
    }

    /// That of `form`, whose operands have `types`, the result's first.
    pub fn of(form: &Form, types: &[Type]) -> Self {
        let is_exact = !types.iter().any(|ty| ty.is_float()) && !form.has("sat");
        let rule = match form.opcode {
            "mov" => Rule::Copies,
            "and" | "or" | "xor" | "not" | "lop3" | "selp" | "brev" => Rule::Routes(4),
            "shl" | "shr" | "bfe" | "szext" => Rule::Routes(1),
            "shf" | "bfi" | "prmt" | "slct" => Rule::Routes(2),
            _ if !is_exact => Rule::Mixes,
            "cvt" => Rule::Routes(1),
            "add" | "sub" | "neg" => Rule::Carries,
            "mul" | "mad" if !form.has("hi") => Rule::Multiplies,
            "set" | "setp" if !matches!(form.leading(), "eq" | "ne") => Rule::Orders,
            "set" | "setp" if types.len() == 3 => Rule::Equates,
            _ => Rule::Mixes,
        };
        // A conversion widens its result to fill the register.
        let output = if form.opcode == "cvt" && is_exact { Type::U64 } else { types[0] };
        let compares = matches!(form.opcode, "set" | "setp" | "slct" | "testp");
        Self { rule, input: types[1], output, compares }
    }
}
