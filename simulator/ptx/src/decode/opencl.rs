//! Decoding the simulator's own instructions. Its headers for OpenCL C use them, and so does what it adds
//! to an unoptimised build.

use super::builder::Builder;
use super::instructions::{Size, exactly, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier};
use crate::program::{
    Barrier, CompoundKind, End, Fence, Fences, GroupCopyStep, MemberArray, Op, Reg, Remark, Scope,
    SubGroup,
};
use crate::text::syntax::{Number, Operand};
use crate::types::{Space, Type};

fn literal(operand: &Operand<'_>) -> Result<u32, DecodeError> {
    match *operand {
        Operand::Number(Number::Integer(value)) if let Ok(value @ 1..) = value.try_into() => {
            Ok(value)
        }
        _ => Err(DecodeError::OperandForm("a size must be a positive number of 32 bits")),
    }
}

impl<'a> Builder<'a, '_> {
    pub fn opencl(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        match form.leading() {
            Some(Modifier::Barrier) => {
                let [fences] = exactly(operands)?;
                let fences = Some(self.source(fences, Type::U32, Size::Exact)?);
                let barrier = Barrier { fences, ..Barrier::plain(self.constant(0, Type::U32)) };
                self.split(|next| End::Barrier(barrier, next));
            }
            Some(Modifier::Fence) => self.emit(Op::Fence(Fence {
                scope: Scope::Group,
                memory: if form.space() == Space::Shared { Fences::LOCAL } else { Fences::GLOBAL },
                acquires: !form.has(Modifier::Release),
                releases: !form.has(Modifier::Acquire),
            })),
            Some(Modifier::Checked) => self.facts.checks_next = true,
            Some(Modifier::Result) => {
                let [result, given @ ..] = operands else { return Err(wrong_count(3, operands)) };
                if !(2..=4).contains(&given.len()) {
                    return Err(wrong_count(3, operands));
                }
                let inputs = self.exact_sources(given, form.ty())?;
                let result = self.destination(result, form.ty(), Size::Exact)?;
                self.library_result(result, &inputs, form.ty());
            }
            Some(Modifier::Member) => {
                let [result, start, bytes, element_bytes] = exactly(operands)?;
                let (bytes, element_bytes) =
                    (literal(bytes)? as usize, literal(element_bytes)? as usize);
                let start = self.source(start, Type::U64, Size::Exact)?;
                let result = self.destination(result, Type::U64, Size::Exact)?;
                self.copy(result, start, Type::U64);
                self.bound([result; 2], MemberArray { bytes, element_bytes, if_named: None });
            }
            Some(Modifier::Rebased) => {
                let [result, address] = exactly(operands)?;
                let result = self.destination(result, Type::U64, Size::Exact)?;
                let address = self.source(address, Type::U64, Size::Exact)?;
                self.copy(result, address, Type::U64);
                self.remark(Remark::Rebased, &[result]);
            }
            Some(Modifier::Aligned) => {
                let [address, alignment] = exactly(operands)?;
                let address = self.source(address, Type::U64, Size::Exact)?;
                self.remark(Remark::Aligned(literal(alignment)?), &[address]);
            }
            Some(step @ (Modifier::Copy | Modifier::Copied | Modifier::Wait)) => {
                self.group_copy(step, form.space(), operands)?;
            }
            _ => {
                let [result, value, source, fences] = exactly(operands)?;
                let sub_group = SubGroup {
                    result: self.destination(result, Type::U64, Size::Exact)?,
                    value: self.source(value, Type::U64, Size::Exact)?,
                    source: self.source(source, Type::U32, Size::Exact)?,
                    fences: self.source(fences, Type::U32, Size::Exact)?,
                    is_uniform: form.leading().is_some(),
                    is_broadcast: form.has(Modifier::Broadcast),
                };
                self.split(|next| End::SubGroup(sub_group, next));
            }
        }
        Ok(())
    }

    fn exact_sources(
        &mut self,
        operands: &[Operand<'a>],
        ty: Type,
    ) -> Result<Vec<Reg>, DecodeError> {
        operands.iter().map(|operand| self.source(operand, ty, Size::Exact)).collect()
    }

    /// `destination` is the space that a copy goes to.
    fn group_copy(
        &mut self,
        step: Modifier,
        destination: Space,
        operands: &[Operand<'a>],
    ) -> Result<(), DecodeError> {
        let (step, count) = match step {
            Modifier::Copy => (GroupCopyStep::Start, 7),
            Modifier::Copied => (GroupCopyStep::Started, 0),
            _ => (GroupCopyStep::Wait, 1),
        };
        if operands.len() != count {
            return Err(wrong_count(count, operands));
        }
        let mut inputs = self.exact_sources(operands, Type::U64)?;
        if let GroupCopyStep::Start = step {
            let local = &mut inputs[usize::from(destination != Space::Shared)];
            *local = self.generic(Space::Shared, *local);
        }
        self.loader.has_group_copies = true;
        self.compound(CompoundKind::GroupCopy(step), inputs, Vec::new());
        Ok(())
    }
}
