//! Decoding `cp.async`, and the waits for it.

use super::builder::{Binding, Builder};
use super::instructions::{Size, exactly, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier};
use crate::program::{CompoundKind, CopyStep, Reg};
use crate::text::syntax::{Number, Operand};
use crate::types::{Space, Type};

impl<'a> Builder<'a, '_> {
    pub fn async_copy(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        match form.which(&[Modifier::CommitGroup, Modifier::WaitGroup, Modifier::WaitAll]) {
            None => return self.start_copy(form, operands),
            Some(Modifier::WaitGroup) => {
                let [Operand::Number(Number::Integer(left))] = operands else {
                    return Err(DecodeError::OperandForm("it takes a number of groups"));
                };
                self.copy_step(
                    CopyStep::Wait(u32::try_from(*left).unwrap_or(u32::MAX)),
                    Vec::new(),
                );
            }
            Some(step) => {
                let [] = exactly(operands)?;
                self.copy_step(CopyStep::Commit, Vec::new());
                if step == Modifier::WaitAll {
                    self.copy_step(CopyStep::Wait(0), Vec::new());
                }
            }
        }
        Ok(())
    }

    pub fn copy_step(&mut self, step: CopyStep, inputs: Vec<Reg>) {
        let staging = self.staging();
        self.compound(CompoundKind::Copy(step), inputs, staging);
    }

    fn start_copy(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ([to, from, size] | [to, from, size, _]) = operands else {
            return Err(wrong_count(3, operands));
        };
        let bytes = match *size {
            Operand::Number(Number::Integer(16)) => 16,
            Operand::Number(Number::Integer(bytes @ (4 | 8))) if !form.has(Modifier::Cg) => {
                bytes as usize
            }
            _ => return Err(DecodeError::OperandForm("it copies 16 bytes, or with `.ca` 4 or 8")),
        };
        let (to, from) =
            (self.access_in(Space::Shared, form, to)?, self.access_in(Space::Global, form, from)?);
        let (to, from, whole) =
            (self.generic_address(to), self.generic_address(from), self.word(bytes));
        let read = match operands.get(3) {
            None => whole,
            Some(ignores @ (Operand::Name(name) | Operand::Not(name)))
                if matches!(self.meaning(name), Ok(Binding::Register(_, Type::PRED))) =>
            {
                let (ignores, none) =
                    (self.source(ignores, Type::PRED, Size::Exact)?, self.word(0));
                self.apply("selp.u32", &[none, whole, ignores])
            }
            Some(read) => {
                let read = self.source(read, Type::U32, Size::Exact)?;
                let is_too_much = self.apply("setp.gt.u32", &[read, whole]);
                self.abort_when(
                    is_too_much,
                    "an asynchronous copy reads more bytes than it copies",
                );
                read
            }
        };
        self.copy_step(CopyStep::Start(bytes), vec![to, from, read]);
        Ok(())
    }
}
