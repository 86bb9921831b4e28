//! Decoding barriers, and the instructions that a warp or a sub-group executes together.

use super::builder::Builder;
use super::instructions::{Size, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier, Opcode};
use crate::program::{Barrier, End, Exchange, ExchangeKind, Operation, Reg, Vote};
use crate::text::syntax::Operand;
use crate::types::Type;

impl Barrier {
    pub(super) fn plain(id: Reg) -> Self {
        let (threads, vote, fences) = (None, None, None);
        Self { id, threads, waits: true, vote, fences, is_aligned: true, is_in_a_loop: false }
    }
}

impl<'a> Builder<'a, '_> {
    pub fn barrier(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let (vote, operands) = match operands {
            [output, middle @ .., input] if form.has(Modifier::Red) => {
                let result = self.destination(output, form.ty(), Size::Exact)?;
                let predicate = self.source(input, Type::PRED, Size::Exact)?;
                (Some(Vote { operation: Operation::of(form), predicate, result }), middle)
            }
            _ if form.has(Modifier::Red) => return Err(wrong_count(3, operands)),
            _ => (None, operands),
        };
        let waits = !form.has(Modifier::Arrive);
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
        let is_aligned = form.opcode == Opcode::Bar || form.has(Modifier::Aligned);
        let barrier = Barrier { threads, waits, vote, is_aligned, ..Barrier::plain(id) };
        self.split(|next| End::Barrier(barrier, next));
        Ok(())
    }

    pub fn exchange(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let mode = form.leading();
        let (ty, word, pred) = (form.ty(), Type::U32, Type::PRED);
        let (kind, output, input) = match (form.opcode, mode) {
            (Opcode::Bar, _) => (ExchangeKind::Synchronise, word, word),
            (Opcode::Shfl, Some(Modifier::Up)) => (ExchangeKind::ShuffleUp, word, word),
            (Opcode::Shfl, Some(Modifier::Down)) => (ExchangeKind::ShuffleDown, word, word),
            (Opcode::Shfl, Some(Modifier::Bfly)) => (ExchangeKind::ShuffleXor, word, word),
            (Opcode::Shfl, _) => (ExchangeKind::ShuffleFrom, word, word),
            (Opcode::Vote, Some(Modifier::All)) => (ExchangeKind::All, pred, pred),
            (Opcode::Vote, Some(Modifier::Any)) => (ExchangeKind::Any, pred, pred),
            (Opcode::Vote, Some(Modifier::Uni)) => (ExchangeKind::Uniform, pred, pred),
            (Opcode::Vote, _) => (ExchangeKind::Ballot, word, pred),
            (Opcode::Match, Some(Modifier::Any)) => (ExchangeKind::MatchAny, word, ty),
            (Opcode::Match, _) => (ExchangeKind::MatchAll, word, ty),
            _ => (ExchangeKind::Reduce(Operation::of(form), ty), word, word),
        };
        let (target, sources, members) = match (form.opcode, operands) {
            (Opcode::Bar, [members]) => (&Operand::Name("_"), &[][..], members),
            (Opcode::Bar, _) => return Err(wrong_count(1, operands)),
            (Opcode::Shfl, [target, _, _, _, members]) => (target, &operands[1..4], members),
            (Opcode::Shfl, _) => return Err(wrong_count(5, operands)),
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
}
