//! Decoding barriers, and the instructions that a warp or a sub-group executes together.

use super::builder::Builder;
use super::error::DecodeError;
use super::instructions::{Size, exactly, wrong_count};
use super::{Barrier, End, Exchange, ExchangeKind, Operation, SubGroup};
use crate::arithmetic::Slots;
use crate::ptx::forms::Form;
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;
use crate::registers::Reg;

impl Barrier {
    fn plain(id: Reg) -> Self {
        let (threads, reduction, fences) = (None, None, None);
        Self { id, threads, waits: true, reduction, fences, is_aligned: true, is_in_a_loop: false }
    }
}

impl<'a> Builder<'a, '_> {
    pub fn barrier(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let (reduction, operands) = match operands {
            [output, middle @ .., input] if form.has("red") => {
                let output = self.destination(output, form.ty(), Size::Exact)?;
                let input = self.source(input, Type::PRED, Size::Exact)?;
                (Some((Operation::of(form), Slots::new(output, &[input]))), middle)
            }
            _ if form.has("red") => return Err(wrong_count(3, operands)),
            _ => (None, operands),
        };
        let waits = !form.has("arrive");
        let (id, threads) = match operands {
            [id] if waits => (id, None),
            [id, threads] => (id, Some(self.source(threads, Type::U32, Size::Exact)?)),
            _ => {
                return Err(DecodeError::OperandForm(
                    "it takes a barrier's number, and a number of threads",
                ));
            }
        };
        let id = self.source(id, Type::U32, Size::Exact)?;
        let is_aligned = form.opcode == "bar" || form.has("aligned");
        let barrier = Barrier { threads, waits, reduction, is_aligned, ..Barrier::plain(id) };
        self.split(|next| End::Barrier(barrier, next));
        Ok(())
    }

    pub fn exchange(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let mode = form.which(&["up", "down", "bfly", "idx", "all", "any", "uni", "ballot"]);
        let (ty, word, pred) = (form.ty(), Type::U32, Type::PRED);
        let (kind, output, input) = match (form.opcode, mode) {
            ("bar", _) => (ExchangeKind::Synchronise, word, word),
            ("shfl", "up") => (ExchangeKind::ShuffleUp, word, word),
            ("shfl", "down") => (ExchangeKind::ShuffleDown, word, word),
            ("shfl", "bfly") => (ExchangeKind::ShuffleXor, word, word),
            ("shfl", _) => (ExchangeKind::ShuffleFrom, word, word),
            ("vote", "all") => (ExchangeKind::All, pred, pred),
            ("vote", "any") => (ExchangeKind::Any, pred, pred),
            ("vote", "uni") => (ExchangeKind::Uniform, pred, pred),
            ("vote", _) => (ExchangeKind::Ballot, word, pred),
            ("match", "any") => (ExchangeKind::MatchAny, word, ty),
            ("match", _) => (ExchangeKind::MatchAll, word, ty),
            _ => (ExchangeKind::Reduce(Operation::of(form), ty), word, word),
        };
        let (target, sources, members) = match (form.opcode, operands) {
            ("bar", [members]) => (&Operand::Name("_"), &[][..], members),
            ("bar", _) => return Err(wrong_count(1, operands)),
            ("shfl", [target, _, _, _, members]) => (target, &operands[1..4], members),
            ("shfl", _) => return Err(wrong_count(5, operands)),
            (_, [target, _, members]) => (target, &operands[1..2], members),
            _ => return Err(wrong_count(3, operands)),
        };
        let members = self.source(members, word, Size::Exact)?;
        let mut inputs = [members; 3];
        for (slot, source) in inputs.iter_mut().zip(sources) {
            *slot = self.source(source, input, Size::Exact)?;
        }
        let (result, flag) = self.destinations(target, output)?;
        self.split(|next| End::Exchange(Exchange { kind, members, inputs, result, flag }, next));
        Ok(())
    }

    /// The simulator's own instructions, which `opencl.h` uses.
    pub fn opencl(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        if form.has("barrier") {
            let [fences] = exactly(operands)?;
            let fences = Some(self.source(fences, Type::U32, Size::Exact)?);
            let barrier = Barrier { fences, ..Barrier::plain(self.constant(0, Type::U32)) };
            self.split(|next| End::Barrier(barrier, next));
            return Ok(());
        }
        let [result, value, source, fences] = exactly(operands)?;
        let sub_group = SubGroup {
            result: self.destination(result, Type::U64, Size::Exact)?,
            value: self.source(value, Type::U64, Size::Exact)?,
            source: self.source(source, Type::U32, Size::Exact)?,
            fences: self.source(fences, Type::U32, Size::Exact)?,
            is_uniform: form.has("uniform"),
        };
        self.split(|next| End::SubGroup(sub_group, next));
        Ok(())
    }
}
