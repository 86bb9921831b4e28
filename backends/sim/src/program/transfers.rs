//! Decoding loads, stores and atomics.

use super::builder::{Binding, Builder};
use super::error::{DecodeError, NameProblem};
use super::instructions::{Size, exactly};
use super::outline::Symbol;
use super::{Access, Atomic, End, Op, Operation, Order, Scope};
use crate::ptx::forms::Form;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Space, Type};
use crate::registers::Reg;

impl Operation {
    pub fn of(form: &Form) -> Self {
        let names = ["and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"];
        match form.which(&names) {
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "min" => Self::Min,
            "max" => Self::Max,
            "inc" => Self::Increment,
            "dec" => Self::Decrement,
            "exch" => Self::Exchange,
            "cas" => Self::CompareAndSwap,
            _ => Self::Add,
        }
    }
}

impl Scope {
    pub fn of(form: &Form) -> Self {
        if form.has("cta") { Self::Group } else { Self::Device }
    }
}

impl Order {
    fn of(form: &Form) -> Self {
        match form.which(&["volatile", "relaxed", "acquire", "release", "acq_rel"]) {
            "volatile" => Self::Volatile,
            "acquire" => Self::Acquire,
            "release" => Self::Release,
            "acq_rel" => Self::AcquireRelease,
            "" if !matches!(form.opcode, "atom" | "red") => Self::Weak,
            _ => Self::Relaxed,
        }
    }
}

impl<'a> Builder<'a, '_> {
    pub fn transfer(&mut self, form: &Form, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let ty = form.ty();
        let op = match form.opcode {
            "ld" | "ldu" => {
                let [targets, address] = exactly(operands)?;
                let access = self.access(form, address)?;
                let targets = elements(targets, access.count)?.iter();
                let targets = targets.map(|target| self.destination(target, ty, Size::AtLeast));
                Op::Load(access, targets.collect::<Result<_, _>>()?)
            }
            "st" => {
                let [address, values] = exactly(operands)?;
                let access = self.access(form, address)?;
                let values = elements(values, access.count)?.iter();
                let values = values.map(|value| self.source(value, ty, Size::AtLeast));
                Op::Store(access, values.collect::<Result<_, _>>()?)
            }
            "red" => {
                let [address, value] = exactly(operands)?;
                self.atomic(form, &Operand::Name("_"), address, [value, value])?
            }
            "atom" if form.has("cas") => {
                let [old, address, expected, value] = exactly(operands)?;
                self.atomic(form, old, address, [expected, value])?
            }
            "atom" => {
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

    fn access(&mut self, form: &Form, address: &Operand<'a>) -> Result<Access, DecodeError> {
        let &Operand::Address { base, offset } = address else {
            return Err(DecodeError::OperandForm("its address must be in square brackets"));
        };
        let (base, space) = match base {
            Some(name) => self.base(name, form.space())?,
            None => (self.constant(0, Type::U64), form.space()),
        };
        let count = if form.has("v4") { 4 } else { 1 + usize::from(form.has("v2")) };
        let (element, order, scope) = (form.ty(), Order::of(form), Scope::of(form));
        Ok(Access { space, base, offset, element, count, idle_elements: 0, order, scope })
    }

    /// The register that an address starts from, and the space that it is an address in.
    fn base(&mut self, name: &'a str, space: Space) -> Result<(Reg, Space), DecodeError> {
        let is_short = matches!(space, Space::Shared | Space::Local);
        let own = match self.meaning(name)? {
            Binding::Register(reg, ty) if reg.is_wide || is_short && ty.bits == 32 => {
                return Ok((reg, space));
            }
            Binding::Register(..) => return Err(NameProblem::TooSmallForAddress.of(name)),
            Binding::Private(_) => Space::Local,
            Binding::Symbol(Symbol::Shared(_)) => Space::Shared,
            Binding::Symbol(Symbol::Variable(index)) => {
                if self.module.variables[index].is_constant { Space::Const } else { Space::Global }
            }
            _ => Space::Param,
        };
        if space != own && space != Space::Generic {
            return Err(NameProblem::WrongSpace.of(name));
        }
        Ok((self.address_of(name, 0, Type::U64)?, own))
    }
}

fn elements<'a, 'b>(
    operand: &'b Operand<'a>,
    count: usize,
) -> Result<&'b [Operand<'a>], DecodeError> {
    match operand {
        Operand::Vector(elements) if elements.len() == count => Ok(elements),
        _ if count == 1 => Ok(std::slice::from_ref(operand)),
        _ => Err(DecodeError::VectorLength(count)),
    }
}
