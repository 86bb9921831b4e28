//! Decoding loads, stores and atomics.

use super::builder::{Binding, Builder};
use super::instructions::{Size, exactly};
use crate::error::{DecodeError, NameProblem};
use crate::forms::{Form, Modifier, Opcode};
use crate::outline::Symbol;
use crate::program::{Access, Atomic, End, Op, Operation, Order, ReadPath, Reg, Scope};
use crate::text::syntax::Operand;
use crate::types::{Space, Type};

impl Operation {
    pub(super) fn of(form: &Form) -> Self {
        let operations = [
            (Modifier::And, Self::And),
            (Modifier::Or, Self::Or),
            (Modifier::Xor, Self::Xor),
            (Modifier::Min, Self::Min),
            (Modifier::Max, Self::Max),
            (Modifier::Inc, Self::Increment),
            (Modifier::Dec, Self::Decrement),
            (Modifier::Exch, Self::Exchange),
            (Modifier::Cas, Self::CompareAndSwap),
        ];
        let named = operations.into_iter().find(|(modifier, _)| form.has(*modifier));
        named.map_or(Self::Add, |(_, operation)| operation)
    }
}

impl Scope {
    pub(super) fn of(form: &Form) -> Self {
        if form.has(Modifier::Cta) { Self::Group } else { Self::Device }
    }
}

impl Order {
    fn of(form: &Form) -> Self {
        match form.which(&[
            Modifier::Volatile,
            Modifier::Relaxed,
            Modifier::Acquire,
            Modifier::Release,
            Modifier::AcqRel,
        ]) {
            Some(Modifier::Volatile) => Self::Volatile,
            Some(Modifier::Acquire) => Self::Acquire,
            Some(Modifier::Release) => Self::Release,
            Some(Modifier::AcqRel) => Self::AcquireRelease,
            None if !matches!(form.opcode, Opcode::Atom | Opcode::Red) => Self::Weak,
            _ => Self::Relaxed,
        }
    }
}

impl<'a> Builder<'a, '_> {
    pub fn transfer(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ty = form.ty();
        let op = match form.opcode {
            Opcode::Ld | Opcode::Ldu => {
                let [targets, address] = exactly(operands)?;
                let mut access = self.access(form, address)?;
                if form.has(Modifier::Nc) || form.opcode == Opcode::Ldu {
                    (access.path, self.loader.reads_through_cache) = (ReadPath::ReadOnly, true);
                }
                let targets = self.targets(targets, access.count, ty)?;
                match (&targets[..], self.place_among_parameters(address, &access)?) {
                    (&[target], Some(offset)) => Op::Parameter(target, ty, offset),
                    _ => Op::Load(access, targets),
                }
            }
            Opcode::St => {
                let [address, values] = exactly(operands)?;
                let access = self.access(form, address)?;
                Op::Store(access, self.sources(values, access.count, ty)?)
            }
            Opcode::Red => {
                let [address, value] = exactly(operands)?;
                self.atomic(form, &Operand::Name("_"), address, [value, value])?
            }
            Opcode::Atom if form.has(Modifier::Cas) => {
                let [old, address, expected, value] = exactly(operands)?;
                self.loader.has_swaps = true;
                self.atomic(form, old, address, [expected, value])?
            }
            Opcode::Atom => {
                let [old, address, value] = exactly(operands)?;
                self.atomic(form, old, address, [value, value])?
            }
            _ => {
                let [prefetched] = exactly(operands)?;
                return self.access(form, prefetched).map(drop);
            }
        };
        let is_strong = op.is_strong();
        self.emit(op);
        if is_strong {
            // A schedule can switch to other threads only between blocks.
            self.split(End::Jump);
        }
        Ok(())
    }

    /// Where `access` lies among the kernel's parameters, if it names one and cannot go wrong.
    fn place_among_parameters(
        &mut self,
        address: &Operand<'a>,
        access: &Access,
    ) -> Result<Option<usize>, DecodeError> {
        let &Operand::Address { base: Some(name), offset } = address else { return Ok(None) };
        let Binding::KernelParameter(range) = self.meaning(name)? else { return Ok(None) };
        let is_inside = |&start: &usize| {
            range.contains(&start)
                && start + access.bytes() <= range.end
                && start.is_multiple_of(access.bytes())
        };
        Ok(range.start.checked_add_signed(offset as isize).filter(is_inside))
    }

    fn atomic(
        &mut self,
        form: &Form,
        old: &Operand<'a>,
        address: &Operand<'a>,
        values: [&Operand<'a>; 2],
    ) -> Result<Op, DecodeError> {
        let (access, ty) = (self.access(form, address)?, form.ty());
        let [first, second] = values.map(|value| self.source(value, ty, Size::Exact));
        let (operation, old) = (Operation::of(form), self.destination(old, ty, Size::Exact)?);
        let operands = [first?, second?];
        Ok(Op::Atomic(access, Atomic { operation, operands, old, is_observed: true }))
    }

    pub fn access(&mut self, form: &Form, address: &Operand<'a>) -> Result<Access, DecodeError> {
        self.access_in(form.space(), form, address)
    }

    pub fn access_in(
        &mut self,
        space: Space,
        form: &Form,
        address: &Operand<'a>,
    ) -> Result<Access, DecodeError> {
        let &Operand::Address { base, offset } = address else {
            return Err(DecodeError::OperandForm("its address must be in square brackets"));
        };
        let (base, space) = match base {
            Some(name) => self.base(name, space)?,
            None => (self.constant(0, Type::U64), space),
        };
        let count = vector_length(form);
        let (element, order, scope) = (form.ty(), Order::of(form), Scope::of(form));
        Ok(Access { offset, count, order, scope, ..Access::plain(space, base, element) })
    }

    /// The register that an address starts from, and the space that it is an address in.
    fn base(&mut self, name: &'a str, space: Space) -> Result<(Reg, Space), DecodeError> {
        let is_short = space.has_short_addresses();
        let own = match self.meaning(name)? {
            Binding::Register(reg, ty) if reg.is_wide || is_short && ty.bits == 32 => {
                return Ok((reg, space));
            }
            Binding::Register(..) => return Err(NameProblem::TooSmallForAddress.of(name)),
            Binding::Private(_) => Space::Local,
            Binding::Symbol(Symbol::Shared(_)) => Space::Shared,
            Binding::Symbol(Symbol::Variable(index)) => {
                if self.outline.variables[index].is_constant { Space::Const } else { Space::Global }
            }
            _ => Space::Param,
        };
        if space != own && space != Space::Generic {
            return Err(NameProblem::WrongSpace.of(name));
        }
        Ok((self.address_of(name, 0, Type::U64)?, own))
    }
}

pub fn vector_length(form: &Form) -> usize {
    if form.has(Modifier::V4) { 4 } else { 1 + usize::from(form.has(Modifier::V2)) }
}

pub fn elements<'a, 'b>(
    operand: &'b Operand<'a>,
    count: usize,
) -> Result<&'b [Operand<'a>], DecodeError> {
    match operand {
        Operand::Vector(elements) if elements.len() == count => Ok(elements),
        _ if count == 1 => Ok(std::slice::from_ref(operand)),
        _ => Err(DecodeError::VectorLength(count)),
    }
}
