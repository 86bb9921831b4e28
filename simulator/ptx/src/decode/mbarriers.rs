//! Decoding `mbarrier`. An arrival becomes an atomic that releases, and a wait a load that acquires, so
//! the checks see the order that the barrier makes.

use super::builder::Builder;
use super::instructions::{Size, exactly, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier, Opcode};
use crate::program::mbarrier::{INVALID, MAX_COUNT, Query};
use crate::program::{
    Access, Atomic, CopyStep, End, Flow, Formula, Op, Operation, Order, Reg, Rule, Scope,
};
use crate::text::syntax::Operand;
use crate::types::{Space, Type};

impl<'a> Builder<'a, '_> {
    pub fn mbarrier(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        match form.leading() {
            _ if form.opcode == Opcode::Cp => {
                let [address] = exactly(operands)?;
                let access = self.barrier_word(form, address)?;
                self.arrive_after_copies(access, !form.has(Modifier::Noinc));
            }
            Some(Modifier::Init) => {
                let [address, count] = exactly(operands)?;
                let (access, count) = (
                    self.barrier_word(form, address)?,
                    self.source(count, Type::U32, Size::Exact)?,
                );
                let less = self.apply_with("sub.u32", count, 1);
                let is_wrong = self.apply_with("setp.ge.u32", less, MAX_COUNT as usize);
                self.abort_when(is_wrong, "an `mbarrier` must expect from 1 to 1,048,575 arrivals");
                let word = self.query(Query::Initial, &[count], Type::U64);
                self.emit(Op::Store(access, vec![word]));
            }
            Some(Modifier::Inval) => {
                let [address] = exactly(operands)?;
                let (access, word) =
                    (self.barrier_word(form, address)?, self.constant(INVALID, Type::U64));
                // libcu++ lets one lane of each warp leave a pipeline for all of them, so a plain store
                // by the last would race with the others' waits. A later use still finds it invalid.
                self.update_word(access, Order::Relaxed, Operation::Exchange, [word; 2]);
            }
            Some(Modifier::PendingCount) => {
                let [count, token] = exactly(operands)?;
                let token = self.source(token, Type::U64, Size::Exact)?;
                let (count, pending) = (
                    self.destination(count, Type::U32, Size::Exact)?,
                    self.query(Query::Pending, &[token], Type::U32),
                );
                self.copy(count, pending, Type::U32);
            }
            Some(Modifier::TestWait | Modifier::TryWait) => self.test_phase(form, operands)?,
            _ => {
                let ([token, address] | [token, address, _]) = operands else {
                    return Err(wrong_count(2, operands));
                };
                let count = match operands.get(2) {
                    Some(count) => self.source(count, Type::U32, Size::Exact)?,
                    None => self.word(1),
                };
                let dropped = if form.has(Modifier::ArriveDrop) { count } else { self.word(0) };
                let access = self.barrier_word(form, address)?;
                let old = self.arrive(access, [count, dropped], !form.has(Modifier::NoComplete));
                let token = self.destination(token, Type::U64, Size::Exact)?;
                self.copy(token, old, Type::U64);
            }
        }
        Ok(())
    }

    fn barrier_word(&mut self, form: &Form, address: &Operand<'a>) -> Result<Access, DecodeError> {
        let access =
            Access { order: Order::Weak, scope: Scope::Group, ..self.access(form, address)? };
        if access.space != Space::Shared {
            let (address, is_shared) = (self.generic_address(access), self.register(Type::PRED));
            self.compute(
                is_shared,
                &[address],
                Flow::new(Rule::Mixes, Type::PRED),
                Formula::IsInSpace(Space::Shared),
            );
            let is_elsewhere = self.apply("not.pred", &[is_shared]);
            self.abort_when(is_elsewhere, "an `mbarrier` must lie in shared memory");
        }
        Ok(access)
    }

    fn query(&mut self, query: Query, inputs: &[Reg], ty: Type) -> Reg {
        let (output, compares) = (self.register(ty), ty == Type::PRED);
        self.compute(
            output,
            inputs,
            Flow { compares, ..Flow::new(Rule::Mixes, ty) },
            Formula::Mbarrier(query),
        );
        output
    }

    /// Returns the word as it was.
    fn update_word(
        &mut self,
        access: Access,
        order: Order,
        operation: Operation,
        operands: [Reg; 2],
    ) -> Reg {
        let old = self.register(Type::U64);
        self.emit(Op::Atomic(
            Access { order, ..access },
            Atomic { operation, operands, old, is_observed: true },
        ));
        self.split(End::Jump);
        old
    }

    /// Arrives with a count, and drops so many from later phases. Returns the token.
    fn arrive(&mut self, access: Access, counts: [Reg; 2], may_complete: bool) -> Reg {
        let old = self.update_word(access, Order::Release, Operation::Arrive, counts);
        let pending = self.query(Query::Pending, &[old], Type::U32);
        let (test, problem) = match may_complete {
            true => (
                "setp.gt.u32",
                "more threads arrive at an `mbarrier` than it expects, or it is not valid",
            ),
            false => (
                "setp.ge.u32",
                "an arrival with `.noComplete` completes the phase of its `mbarrier`",
            ),
        };
        let is_wrong = self.apply(test, &[counts[0], pending]);
        self.abort_when(is_wrong, problem);
        old
    }

    fn arrive_after_copies(&mut self, access: Access, is_extra: bool) {
        let (address, one, none) = (self.generic_address(access), self.word(1), self.word(0));
        // The phase cannot end before this arrival. An extra one first adds itself to those that are pending.
        let added = if is_extra { one } else { none };
        let word = self.update_word(access, Order::Relaxed, Operation::Add, [added; 2]);
        self.copy_step(CopyStep::Attach, vec![address, word]);
        self.arrive(access, [one, none], true);
    }

    fn test_phase(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        // The fourth operand of `try_wait` only says how long it may pause.
        let ([result, address, phase] | [result, address, phase, _]) = operands else {
            return Err(wrong_count(3, operands));
        };
        let (query, ty) = match form.has(Modifier::Parity) {
            true => (Query::HasParityEnded, Type::U32),
            false => (Query::HasEnded, Type::U64),
        };
        let (access, phase) =
            (self.barrier_word(form, address)?, self.source(phase, ty, Size::Exact)?);
        let (word, address) = (self.register(Type::U64), self.generic_address(access));
        self.emit(Op::Load(Access { order: Order::Acquire, ..access }, vec![word]));
        let has_ended = self.query(query, &[word, phase], Type::PRED);
        self.when(has_ended, |this| this.copy_step(CopyStep::Collect, vec![address, word]));
        let is_pending = self.apply("not.pred", &[has_ended]);
        self.when(is_pending, |this| this.split(End::Yield));
        let result = self.destination(result, Type::PRED, Size::Exact)?;
        self.copy(result, has_ended, Type::PRED);
        Ok(())
    }
}
