//! Works out which addresses point into an array that is a member of a struct, in what NVIDIA's compilers
//! make without optimising.
//!
//! They reach a member by adding its offset, and an element by adding its scaled index. So the types of the
//! source's variables can be followed from one instruction to the next. A cast leaves no instruction, and
//! neither does a first member. Where those two cannot be told apart, the source's text must decide.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::builder::{Binding, Builder};
use super::facts::FRAME;
use crate::debug::{Member, SourceType};
use crate::forms::{Form, Opcode};
use crate::program::{MemberArray, Mention, Op, Reg, Remark, Site, SourceLocation};
use crate::text::syntax::{Number, Operand};
use crate::types::{Space, Type};

/// This keeps the time linear.
const MAX_MEMBERS_IN_A_STATEMENT: usize = 64;

/// What a register or a `.param` variable is known to hold.
#[derive(Clone)]
enum Value {
    /// The address of something that has this type.
    Pointer(SourceType),
    /// The address of a member that is an array.
    Array(SourceType, String),
    /// An index, multiplied by this.
    Scaled(usize),
}

/// What is known at the instruction that is being decoded.
#[derive(Default)]
pub struct Inference<'a> {
    values: FxHashMap<&'a str, Value>,
    /// The register that has last been stored in each `.param` variable.
    arguments: FxHashMap<&'a str, &'a str>,
    /// What the latest call returns.
    result: Option<SourceType>,
    /// The current statement, and the line of the PTX at which its instructions start.
    statement: Option<SourceLocation>,
    first_line: u32,
}

/// The type of the part of `ty` that starts at `offset`, and has no parts itself.
fn leaf_at(ty: &SourceType, offset: i64) -> Option<SourceType> {
    let offset = offset.checked_rem_euclid(ty.bytes().try_into().ok()?)? as usize;
    let (leaf, rest) = ty.parts_at(offset).last().map_or((ty.clone(), offset), |it| (it.1, it.2));
    (rest == 0).then_some(leaf)
}

/// The members that start where `ty` does, from the outermost on.
fn first_members(ty: &SourceType) -> impl Iterator<Item = Member> {
    let inner = |member: &Member| member.ty.member_at(0);
    std::iter::successors(ty.member_at(0), inner).take(ty.parts_at(0).count())
}

/// The elements of `array`, or of its rows, that are `stride` bytes long.
fn elements_with(array: &SourceType, stride: usize) -> Option<SourceType> {
    let rows = array.parts_at(0).scan(array.clone(), |outer, (_, inner, _)| {
        std::mem::replace(outer, inner.clone()).elements().map(|_| inner)
    });
    rows.into_iter().find(|row| row.bytes() == stride)
}

impl Member {
    /// Whether it is an array that ends where its type says.
    fn is_bounded_array(&self) -> bool {
        self.ty.elements().is_some_and(|(_, count)| count > usize::from(self.is_last))
    }
}

impl<'a> Builder<'a, '_> {
    /// Follows an instruction that has just been decoded.
    pub fn infer(&mut self, form: &Form, operands: &[Operand<'a>]) -> Option<()> {
        if std::mem::replace(&mut self.facts.inference.statement, self.facts.at) != self.facts.at {
            self.facts.inference.first_line = self.site.ptx_line;
        }
        match *operands {
            _ if !self.facts.is_literal_cuda() => {}
            [Operand::Address { base: Some(parameter), .. }, Operand::Name(value)]
                if form.space() == Space::Param =>
            {
                self.facts.inference.arguments.insert(parameter, value);
            }
            [Operand::Name(target), ref sources @ ..] if form.opcode != Opcode::Call => {
                let inferred = self.result_of(form, target, sources);
                match self.with_declarations(target, inferred) {
                    Some(value) => self.facts.inference.values.insert(target, value),
                    None => self.facts.inference.values.remove(target),
                };
            }
            _ => {}
        }
        Some(())
    }

    /// A register that holds a pointer variable has that variable's type, whatever it was cast from.
    fn with_declarations(&self, register: &str, inferred: Option<Value>) -> Option<Value> {
        let declared = self.facts.function?.registers.get(register).into_iter().flatten();
        let mut structs = declared.filter_map(SourceType::pointee).filter(SourceType::has_parts);
        match structs.next() {
            Some(first) => structs.all(|other| other == first).then_some(Value::Pointer(first)),
            None => inferred,
        }
    }

    fn value(&self, name: &str) -> Option<Value> {
        self.facts.inference.values.get(name).cloned()
    }

    fn result_of(
        &mut self,
        form: &Form,
        target: &'a str,
        sources: &[Operand<'a>],
    ) -> Option<Value> {
        let number = |value: u64| usize::try_from(value).ok();
        match (form.opcode, sources) {
            (Opcode::Mov | Opcode::Cvta | Opcode::Cvt, &[Operand::Name(source)]) => {
                match (self.facts.variable(source), self.value(source)) {
                    (Some(variable), _) => Some(Value::Pointer(variable.ty.clone())),
                    // A copy may meet others after a branch, which point into other arrays.
                    (_, Some(Value::Array(ty, _))) => Some(Value::Pointer(ty)),
                    (_, value) => value.filter(|value| matches!(value, Value::Pointer(_))),
                }
            }
            (Opcode::Ld, &[Operand::Address { base: Some(base), offset }])
                if form.ty().bits == 64 =>
            {
                self.loaded(form.space(), base, offset)?.pointee().map(Value::Pointer)
            }
            (Opcode::Shl, &[_, Operand::Number(Number::Integer(shift))])
                if form.ty().bits == 64 =>
            {
                1_usize.checked_shl(shift.try_into().ok()?).map(Value::Scaled)
            }
            (Opcode::Mul, &[_, Operand::Number(Number::Integer(by))]) => {
                number(by).map(Value::Scaled)
            }
            (Opcode::Add, &[Operand::Name(FRAME), Operand::Number(Number::Integer(offset))]) => {
                let mut frame = self.facts.function?.frame.iter();
                Some(Value::Pointer(frame.find(|it| it.0 as u64 == offset)?.1.ty.clone()))
            }
            (Opcode::Add, &[Operand::Name(base), Operand::Number(Number::Integer(offset))])
                if form.ty().bits == 64 && offset.cast_signed() < 0 =>
            {
                let is_step = self.is_step_back([base, target], offset.wrapping_neg());
                let target = self.register_named(target)?;
                self.remark(if is_step { Remark::SteppedBack } else { Remark::Rebased }, &[target]);
                None
            }
            (Opcode::Add, &[Operand::Name(base), Operand::Number(Number::Integer(offset))]) => {
                self.displaced(target, self.value(base)?, number(offset)?)
            }
            (Opcode::Add, &[Operand::Name(base), Operand::Name(index)]) => {
                let stride = if let Some(Value::Scaled(by)) = self.value(index) { by } else { 1 };
                let registers = [self.register_named(target)?, self.register_named(base)?];
                self.indexed(registers, self.value(base)?, stride).map(Value::Pointer)
            }
            _ => None,
        }
    }

    /// Whether the user's code holds one of `registers` as a pointer to wide elements, of which `bytes` make a whole number.
    fn is_step_back(&self, registers: [&str; 2], bytes: u64) -> bool {
        let declared = |name| self.facts.function.and_then(|function| function.registers.get(name));
        let mut pointees = Vec::from_iter(
            registers.into_iter().filter_map(declared).flatten().map(SourceType::pointee),
        );
        if let (true, Some(Value::Pointer(ty))) = (pointees.is_empty(), self.value(registers[0])) {
            pointees.push(Some(ty));
        }
        let fits = |ty: &SourceType| ty.bytes() > 1 && bytes.is_multiple_of(ty.bytes() as u64);
        self.is_users_operator()
            && !pointees.is_empty()
            && pointees.iter().all(|ty| ty.as_ref().is_some_and(fits))
    }

    /// The type of what lies at `[base+offset]`.
    fn loaded(&self, space: Space, base: &str, offset: i64) -> Option<SourceType> {
        if space == Space::Param {
            let position = self.declared.parameters.iter().position(|it| it.name == base);
            let parameter =
                |at: usize| Some(self.function.source_parameters.get(at)?.as_ref()?.ty.clone());
            return leaf_at(
                &position.map_or(self.facts.inference.result.clone(), parameter)?,
                offset,
            );
        }
        match self.value(base) {
            _ if base == FRAME => self.facts.function?.frame.iter().find_map(|(start, it)| {
                let within = usize::try_from(offset).ok()?.checked_sub(*start)?;
                leaf_at(&it.ty, within as i64).filter(|_| within < it.ty.bytes())
            }),
            Some(Value::Pointer(ty) | Value::Array(ty, _)) => leaf_at(&ty, offset),
            _ => None,
        }
    }

    /// What a pointer leads to once a constant `offset` has been added to it.
    fn displaced(&mut self, target: &'a str, base: Value, offset: usize) -> Option<Value> {
        let (Value::Pointer(ty) | Value::Array(ty, _)) = base else { return None };
        let element = ty.innermost_element();
        if offset.checked_rem(element.bytes())? == 0 {
            return Some(Value::Pointer(element));
        }
        let mut structs = [ty.clone()].into_iter().chain(first_members(&ty).map(|first| first.ty));
        let member =
            structs.find_map(|it| it.member_at(offset).filter(|member| member.offset == offset))?;
        if !member.is_bounded_array() {
            return Some(Value::Pointer(member.ty));
        }
        // This could also be the end of the array before it.
        let target = self.register_named(target)?;
        self.bound_member([target; 2], &member.ty, Some(&member.name));
        Some(Value::Array(member.ty, member.name))
    }

    /// What a pointer leads to once an index has been added to it, which is scaled by `stride`.
    fn indexed(&mut self, registers: [Reg; 2], base: Value, stride: usize) -> Option<SourceType> {
        match base {
            Value::Array(ty, name) => {
                let element = elements_with(&ty, stride)?;
                // Any index that is not scaled could be a number of bytes.
                self.bound_member(registers, &ty, (stride == 1).then_some(&name));
                Some(element)
            }
            Value::Pointer(ty) if ty.bytes() == stride => Some(ty),
            Value::Pointer(ty) if ty.elements().is_some() => elements_with(&ty, stride),
            Value::Pointer(ty) => {
                let member = first_members(&ty).find(|member| member.ty.elements().is_some())?;
                let element = elements_with(&member.ty, stride)?;
                if member.is_bounded_array() {
                    self.bound_member(registers, &member.ty, Some(&member.name));
                    self.count_indexing();
                }
                Some(element)
            }
            Value::Scaled(_) => None,
        }
    }

    fn bound_member(&mut self, registers: [Reg; 2], array: &SourceType, if_named: Option<&String>) {
        let statement = Site { source: self.facts.at, ..self.site };
        let if_named = if_named.map(|name| Mention { statement, name: name.clone(), indexings: 0 });
        let element_bytes = array.innermost_element().bytes();
        self.bound(registers, MemberArray { bytes: array.bytes(), element_bytes, if_named });
    }

    /// Counts how often the current statement seems to index this first member, and notes that in each of its mentions.
    fn count_indexing(&mut self) -> Option<()> {
        let mentions = self.loader.member_arrays.iter_mut().rev().take(MAX_MEMBERS_IN_A_STATEMENT);
        let mut own = mentions.filter_map(|array| array.if_named.as_mut());
        let (latest, first_line) = (own.next()?, self.facts.inference.first_line);
        latest.indexings = 1;
        let alike = Vec::from_iter(own.filter(|other| {
            other.statement.ptx_line >= first_line
                && other.name == latest.name
                && other.indexings > 0
        }));
        latest.indexings += alike.len();
        alike.into_iter().for_each(|other| other.indexings = latest.indexings);
        Some(())
    }

    /// Before a call, bounds each struct's first member that is passed as a pointer to its elements.
    pub fn infer_call(&mut self, operands: &[Operand<'a>]) -> Option<()> {
        self.facts.inference.result = None;
        let name = self.callee(operands).filter(|_| self.facts.is_literal_cuda())?;
        let callee = self.facts.debug?.functions.get(name)?;
        self.facts.inference.result.clone_from(&callee.result);
        let Some(Operand::List(arguments)) = operands.last() else { return None };
        if arguments.len() == callee.parameters.len() {
            for (argument, parameter) in arguments.iter().zip(&callee.parameters) {
                if let (&Operand::Name(argument), Some(wanted)) = (argument, parameter.ty.pointee())
                {
                    self.bound_argument(argument, &wanted);
                }
            }
        }
        Some(())
    }

    fn bound_argument(&mut self, argument: &'a str, wanted: &SourceType) -> Option<()> {
        let given = *self.facts.inference.arguments.get(argument)?;
        let Value::Pointer(ty) = self.value(given)? else { return None };
        let member = first_members(&ty).find(Member::is_bounded_array)?;
        let range: Range<usize> = match self.meaning(argument) {
            Ok(Binding::CallParameter(range)) if member.ty.elements()?.0 == *wanted => range,
            _ => return None,
        };
        let (given, bounded) = (self.register_named(given)?, self.register(Type::U64));
        self.copy(bounded, given, Type::U64);
        self.bound_member([bounded; 2], &member.ty, Some(&member.name));
        self.exchange_with(&range, bounded, Type::U64, Op::Store);
        Some(())
    }
}
