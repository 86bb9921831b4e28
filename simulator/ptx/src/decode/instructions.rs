//! Decoding an instruction's guard and operands, and the instructions that only compute.

use super::builder::{Binding, Builder};
use super::video;
use crate::address::{self, Region};
use crate::error::{DecodeError, NameProblem};
use crate::forms::{Form, Modifier, Opcode};
use crate::outline::Symbol;
use crate::program::{Computation, End, Flow, Formula, Object, Op, Reg, Rule, Special};
use crate::text::syntax::{Instruction, Number, Operand};
use crate::types::Type;

/// Whether a register must have an operand's size. Loads, stores and conversions take larger ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Exact,
    AtLeast,
}

/// The operands, if there are `N`.
pub fn exactly<'a, 'b, const N: usize>(
    operands: &'b [Operand<'a>],
) -> Result<&'b [Operand<'a>; N], DecodeError> {
    operands.try_into().map_err(|_| wrong_count(N, operands))
}

pub fn wrong_count(wanted: usize, operands: &[Operand<'_>]) -> DecodeError {
    DecodeError::OperandCount { wanted, given: operands.len() }
}

impl<'a> Builder<'a, '_> {
    pub fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Result<(), DecodeError> {
        let Instruction { guard, mnemonic, form, operands, .. } = instruction;
        let Some(form) = form else {
            let unknown = || DecodeError::UnknownInstruction((*mnemonic).to_owned());
            return Err(DecodeError::lacking(mnemonic).unwrap_or_else(unknown));
        };
        let form = self.loader.modes.apply(form.clone());
        self.guarded(guard.as_ref(), &form, operands).map_err(|why| DecodeError::InInstruction {
            mnemonic: (*mnemonic).to_owned(),
            cause: why.into(),
        })
    }

    fn guarded(
        &mut self,
        guard: Option<&Operand<'a>>,
        form: &Form,
        operands: &'a [Operand<'a>],
    ) -> Result<(), DecodeError> {
        let (needed, target) = (form.target(), self.module.header.target);
        if needed > target {
            return Err(DecodeError::NewerThanTarget { needed, target });
        }
        let Some(guard @ (Operand::Name(name) | Operand::Not(name))) = guard else {
            return self.unguarded(form, operands);
        };
        let predicate = self.declared_register(name, Type::PRED, Size::Exact)?;
        let branch = |taken, skipped| {
            let (if_true, if_false) =
                if matches!(guard, Operand::Not(_)) { (skipped, taken) } else { (taken, skipped) };
            End::Branch { predicate, if_true, if_false }
        };
        let after = self.new_block();
        if let (Opcode::Bra, [Operand::Name(label)]) = (form.opcode, operands) {
            let target = self.label(label)?;
            self.end_block(branch(target, after), after);
        } else {
            self.split(|inside| branch(inside, after));
            self.unguarded(form, operands)?;
            self.end_block(End::Jump(after), after);
        }
        Ok(())
    }

    fn unguarded(&mut self, form: &Form, operands: &'a [Operand<'a>]) -> Result<(), DecodeError> {
        match (form.opcode, operands) {
            (Opcode::Mov, [Operand::Vector(parts), whole]) => self.unpack(form.ty(), parts, whole),
            (Opcode::Mov, [whole, Operand::Vector(parts)]) => self.pack(form.ty(), whole, parts),
            (Opcode::Cvta | Opcode::Isspacep, _) => self.change_space(form, operands),
            (
                Opcode::Ld
                | Opcode::Ldu
                | Opcode::St
                | Opcode::Atom
                | Opcode::Red
                | Opcode::Prefetch
                | Opcode::Prefetchu,
                _,
            ) => self.transfer(form, operands),
            (Opcode::Cp, _) if !form.has(Modifier::Mbarrier) => self.async_copy(form, operands),
            (Opcode::Cp | Opcode::Mbarrier, _) => self.mbarrier(form, operands),
            (
                Opcode::Mma
                | Opcode::Wmma
                | Opcode::Ldmatrix
                | Opcode::Stmatrix
                | Opcode::Movmatrix,
                _,
            ) => self.matrix(form, operands),
            (Opcode::Tex | Opcode::Tld4, _) => {
                self.loader.reads_through_cache = true;
                self.fetch(form, operands)
            }
            (Opcode::Suld | Opcode::Sust, _) => self.surface(form, operands),
            (opcode, _) if let Some(width) = video::width(opcode) => {
                self.video(form, width, operands)
            }
            _ => match &form.operand_types()[..] {
                [] => self.control(form, operands),
                types => self.computation(form, types, operands),
            },
        }
    }

    fn computation(
        &mut self,
        form: &Form,
        types: &[Type],
        operands: &[Operand<'a>],
    ) -> Result<(), DecodeError> {
        if operands.len() != types.len() {
            return Err(wrong_count(types.len(), operands));
        }
        let size = if form.opcode == Opcode::Cvt { Size::AtLeast } else { Size::Exact };
        let sources = operands.iter().zip(types).skip(1);
        let inputs = sources.map(|(operand, &ty)| self.source(operand, ty, size));
        let mut inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        if matches!(form.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc) {
            inputs.push(self.carry);
        }

        // A second result waits in a temporary, since either may also be an input.
        let (output, second) = match (&operands[0], form.opcode) {
            (pair @ Operand::Pair(..), Opcode::Setp) => {
                let (output, second) = self.destinations(pair, Type::PRED)?;
                (output, Some((second, Formula::OppositeComparison(form.clone()))))
            }
            (output, _) => (
                self.destination(output, types[0], size)?,
                form.has(Modifier::Cc).then(|| (self.carry, Formula::CarryOut(form.clone()))),
            ),
        };
        let flow = Flow { hazard: self.hazard(form, operands.last()), ..Flow::of(form, types) };
        let waiting = second.map(|(target, formula)| {
            let temporary = self.register(Type::PRED);
            let rule = if flow.compares { flow.rule } else { Rule::Mixes };
            let flow = Flow { rule, output: Type::PRED, hazard: None, ..flow };
            self.compute(temporary, &inputs, flow, formula);
            (target, temporary)
        });

        if self.emit_in_mode(form, output, &inputs) {
            return Ok(());
        }
        let formula = match (form.opcode, operands.last()) {
            (Opcode::Lop3, Some(&Operand::Number(Number::Integer(table @ 0..256)))) => {
                Formula::LookupLogic(table as u8)
            }
            (Opcode::Lop3, _) => {
                return Err(DecodeError::OperandForm("its truth table must be a number up to 255"));
            }
            _ => Formula::Instruction(form.clone()),
        };
        self.compute(output, &inputs, flow, formula);
        if let Some((target, temporary)) = waiting {
            self.compute(target, &[temporary], Flow::new(Rule::Copies, Type::PRED), Formula::Copy);
        }
        Ok(())
    }

    pub fn compute(&mut self, output: Reg, inputs: &[Reg], flow: Flow, formula: Formula) {
        self.emit(Op::Compute(Computation { formula, output, inputs: inputs.to_vec(), flow }));
    }

    fn pack(
        &mut self,
        ty: Type,
        whole: &Operand<'a>,
        parts: &[Operand<'a>],
    ) -> Result<(), DecodeError> {
        let part = part_type(ty, parts)?;
        let inputs = parts.iter().map(|operand| self.source(operand, part, Size::Exact));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let output = self.destination(whole, ty, Size::Exact)?;
        self.compute(output, &inputs, Flow::new(Rule::Routes(4), ty), Formula::Pack(part));
        Ok(())
    }

    fn unpack(
        &mut self,
        ty: Type,
        parts: &[Operand<'a>],
        whole: &Operand<'a>,
    ) -> Result<(), DecodeError> {
        let (part, input) = (part_type(ty, parts)?, self.source(whole, ty, Size::Exact)?);
        for (place, operand) in (0..).zip(parts) {
            let (output, shift) =
                (self.destination(operand, part, Size::Exact)?, place * part.bits);
            let flow = Flow::new(Rule::Routes(1), part);
            self.compute(output, &[input], flow, Formula::Unpack(shift));
        }
        Ok(())
    }

    fn change_space(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ([output, input], space) = (exactly(operands)?, form.space());
        let input = self.source(input, Type::U64, Size::Exact)?;
        let (ty, formula) = match form.opcode {
            Opcode::Isspacep => (Type::PRED, Formula::IsInSpace(space)),
            _ if form.has(Modifier::To) => (Type::U64, Formula::ToSpace(space)),
            _ => (Type::U64, Formula::ToGeneric(space)),
        };
        let output = self.destination(output, ty, Size::Exact)?;
        self.compute(output, &[input], Flow::new(Rule::Mixes, ty), formula);
        Ok(())
    }

    pub fn declared_register(
        &mut self,
        name: &'a str,
        ty: Type,
        size: Size,
    ) -> Result<Reg, DecodeError> {
        match self.meaning(name)? {
            Binding::Register(reg, declared)
                if declared.bits == ty.bits || size == Size::AtLeast && declared.bits > ty.bits =>
            {
                Ok(reg)
            }
            Binding::Register(_, declared) => {
                Err(NameProblem::RegisterSize { declared, wanted: ty }.of(name))
            }
            _ => Err(NameProblem::NotARegister.of(name)),
        }
    }

    pub fn destination(
        &mut self,
        operand: &Operand<'a>,
        ty: Type,
        size: Size,
    ) -> Result<Reg, DecodeError> {
        match operand {
            Operand::Name("_") => Ok(self.register(ty)),
            Operand::Name(name) => self.declared_register(name, ty, size),
            _ => Err(DecodeError::OperandForm("its destination must be a register")),
        }
    }

    /// A destination, and the predicate that may follow it after `|`.
    pub fn destinations(
        &mut self,
        operand: &Operand<'a>,
        ty: Type,
    ) -> Result<(Reg, Reg), DecodeError> {
        let (first, second) = match *operand {
            Operand::Pair(first, second) => (&Operand::Name(first), second),
            _ => (operand, "_"),
        };
        let second = self.destination(&Operand::Name(second), Type::PRED, Size::Exact)?;
        Ok((self.destination(first, ty, Size::Exact)?, second))
    }

    pub fn source(
        &mut self,
        operand: &Operand<'a>,
        ty: Type,
        size: Size,
    ) -> Result<Reg, DecodeError> {
        match *operand {
            Operand::Number(number) => {
                let bits = number
                    .bits(ty)
                    .ok_or(DecodeError::OperandForm("a number does not have the operand's type"))?;
                Ok(self.constant(bits, ty))
            }
            Operand::Not(name) if ty == Type::PRED => {
                let input = self.declared_register(name, ty, size)?;
                let output = self.register(ty);
                let flow = Flow::new(Rule::Mixes, ty);
                self.compute(output, &[input], flow, Formula::Not);
                Ok(output)
            }
            Operand::Name("%reserved_smem_offset_1") => {
                let slot = self.loader.reserved_slot();
                Ok(self.shared_constant(slot, 0, ty))
            }
            Operand::Name(name) => match Special::named(name) {
                Some(special) => {
                    self.loader.uses_grid_barrier |= matches!(special, Special::GridBarrier(_));
                    let output = self.register(ty);
                    self.emit(Op::Special(output, special));
                    Ok(output)
                }
                None if matches!(self.meaning(name)?, Binding::Register(..)) => {
                    self.declared_register(name, ty, size)
                }
                None => self.address_of(name, 0, ty),
            },
            Operand::Displaced(name, offset) => self.address_of(name, offset, ty),
            _ => Err(DecodeError::OperandForm("a source must be a register, a number or a name")),
        }
    }

    /// A register with the address of a variable or a function, in its own space.
    pub fn address_of(&mut self, name: &'a str, offset: i64, ty: Type) -> Result<Reg, DecodeError> {
        let meaning = self.meaning(name)?;
        let is_short = matches!(meaning, Binding::Private(_) | Binding::Symbol(Symbol::Shared(_)));
        if ty.bits < if is_short { 32 } else { 64 } {
            return Err(DecodeError::NarrowAddress { name: name.to_owned(), bits: ty.bits });
        }
        let source = self.facts.variable(name);
        let mut fixed = |start: u64| Ok(self.constant(start.wrapping_add_signed(offset), ty));
        let (object, start) = match meaning {
            Binding::KernelParameter(range) => {
                return fixed(Region::KernelParameters.start() + range.start as u64);
            }
            Binding::Symbol(Symbol::Function(index)) => return fixed(address::of_function(index)),
            Binding::Symbol(Symbol::Shared(slot)) => {
                self.loader.used_shared.push(slot);
                self.loader.shared[slot].source = source.cloned();
                let address = self.shared_constant(slot, offset, ty);
                return Ok(if slot == 0 { self.dynamic_array(name, address, ty) } else { address });
            }
            Binding::Symbol(Symbol::Variable(index)) => {
                self.loader.variables.extend(source.map(|source| (index, source.clone())));
                (Object::Variable(index), 0)
            }
            Binding::Private(start) => (Object::Private, start),
            Binding::CallParameter(range) => (Object::CallParameters, range.start),
            _ => return Err(NameProblem::NoAddress.of(name)),
        };
        let output = self.register(ty);
        self.emit(Op::AddressOf(output, object, offset.wrapping_add(start as i64)));
        Ok(output)
    }
}

fn part_type(whole: Type, parts: &[Operand<'_>]) -> Result<Type, DecodeError> {
    match parts.len() as u32 {
        count @ (2 | 4) if whole.bits >= 8 * count => {
            Ok(Type { bits: whole.bits / count, ..Type::U32 })
        }
        count => Err(DecodeError::PartCount(count)),
    }
}
