//! The means to decode one instruction into several simple steps, which the checks already understand.

use super::builder::Builder;
use super::instructions::Size;
use super::transfers::elements;
use crate::error::DecodeError;
use crate::forms::Form;
use crate::program::{Access, Compound, CompoundKind, End, Flow, Formula, Op, Reg, Rule, Special};
use crate::text::syntax::Operand;
use crate::types::{Space, Type};

impl<'a> Builder<'a, '_> {
    /// A register with a constant of 32 bits.
    pub fn word(&mut self, value: usize) -> Reg {
        self.constant(value as u64, Type::U32)
    }

    /// Emits the instruction with this `mnemonic`, and returns a new register with its result.
    pub fn apply(&mut self, mnemonic: &str, inputs: &[Reg]) -> Reg {
        let form = Form::find(mnemonic).expect("the table has it");
        let types = form.operand_types();
        let output = self.register(types[0]);
        self.compute(output, inputs, Flow::of(&form, &types), Formula::Instruction(form));
        output
    }

    /// Likewise for an instruction whose second operand is a constant of 32 bits.
    pub fn apply_with(&mut self, mnemonic: &str, input: Reg, constant: usize) -> Reg {
        let constant = self.word(constant);
        self.apply(mnemonic, &[input, constant])
    }

    pub fn copy(&mut self, output: Reg, input: Reg, ty: Type) {
        self.compute(output, &[input], Flow::new(Rule::Copies, ty), Formula::Copy);
    }

    pub fn lane(&mut self) -> Reg {
        let lane = self.register(Type::U32);
        self.emit(Op::Special(lane, Special::Lane));
        lane
    }

    /// Emits `steps` for only the lanes in which `predicate` is true.
    pub fn when(&mut self, predicate: Reg, steps: impl FnOnce(&mut Self)) {
        let after = self.new_block();
        self.split(|inside| End::Branch { predicate, if_true: inside, if_false: after });
        steps(self);
        self.end_block(End::Jump(after), after);
    }

    /// Ends the launch if `predicate` is true in any lane, since that breaks a rule.
    pub fn abort_when(&mut self, predicate: Reg, problem: &'static str) {
        self.when(predicate, |this| this.split(|_| End::Abort(problem)));
    }

    pub fn compound(&mut self, kind: CompoundKind, inputs: Vec<Reg>, outputs: Vec<Reg>) {
        self.emit(Op::Compound(Compound { kind, inputs, outputs, access_number: 0 }.into()));
    }

    /// New registers for [`Compound::staging`].
    pub fn staging(&mut self) -> Vec<Reg> {
        [Type::U32, Type::U32, Type::U32, Type::U32, Type::U64].map(|ty| self.register(ty)).into()
    }

    /// A register with the generic address that `access` starts at.
    pub fn generic_address(&mut self, Access { space, base, offset, .. }: Access) -> Reg {
        let mut address = if base.is_wide { base } else { self.apply("cvt.u64.u32", &[base]) };
        if offset != 0 {
            let offset = self.constant(offset as u64, Type::U64);
            address = self.apply("add.u64", &[address, offset]);
        }
        if space.has_short_addresses() { self.generic(space, address) } else { address }
    }

    /// A register with the 32-bit address in shared memory that `access` starts at.
    pub fn shared_address(&mut self, access: Access) -> Reg {
        let generic = self.generic_address(access);
        let address = self.in_space(generic, Formula::ToSpace(Space::Shared));
        self.apply("cvt.u32.u64", &[address])
    }

    /// A register with the generic form of an `address` in `space`.
    pub fn generic(&mut self, space: Space, address: Reg) -> Reg {
        self.in_space(address, Formula::ToGeneric(space))
    }

    fn in_space(&mut self, address: Reg, formula: Formula) -> Reg {
        let output = self.register(Type::U64);
        self.compute(output, &[address], Flow::new(Rule::Mixes, Type::U64), formula);
        output
    }

    /// The registers of an operand that has `count` sources in braces.
    pub fn sources(
        &mut self,
        operand: &Operand<'a>,
        count: usize,
        ty: Type,
    ) -> Result<Vec<Reg>, DecodeError> {
        elements(operand, count)?
            .iter()
            .map(|source| self.source(source, ty, Size::AtLeast))
            .collect()
    }

    /// Likewise for destinations.
    pub fn targets(
        &mut self,
        operand: &Operand<'a>,
        count: usize,
        ty: Type,
    ) -> Result<Vec<Reg>, DecodeError> {
        elements(operand, count)?
            .iter()
            .map(|target| self.destination(target, ty, Size::AtLeast))
            .collect()
    }
}
