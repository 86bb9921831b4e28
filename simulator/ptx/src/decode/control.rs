//! Decoding branches and calls.
//!
//! Arguments and results travel in `.param` variables. One that is a register gets such a variable
//! of its own.

use std::ops::Range;
use std::rc::Rc;

use super::builder::{Binding, Builder, place};
use super::instructions::{Size, exactly, wrong_count};
use crate::error::DecodeError;
use crate::forms::{Form, Modifier, Opcode};
use crate::limits::MAX_BRANCH_TARGETS;
use crate::outline::Symbol;
use crate::program::{
    Access, Builtin, Call, Callee, End, Fence, Fences, Object, Op, Reg, Scope, Special,
};
use crate::text::syntax::{Operand, Shape, Variable};
use crate::types::{Space, Type};

/// The `.param` variable for an argument or a result, and any register that it stands for.
type Actual = (Range<usize>, Option<(Reg, Type)>);

/// What a caller needs to know about a function.
pub struct Signature {
    /// The type of each parameter's elements, which is that of a literal argument.
    elements: Vec<Type>,
    /// The size of each parameter, and of each result.
    sizes: [Vec<usize>; 2],
}

impl<'a> Builder<'a, '_> {
    /// Declares the parameters and results.
    pub fn enter(&mut self) -> Result<(), DecodeError> {
        let (declared, mut kernel_top) = (self.declared, 0);
        for parameter in &declared.parameters {
            let range = if self.is_kernel {
                let range = place(&mut kernel_top, parameter)?;
                self.name(parameter.name, Binding::KernelParameter(range.clone()))?;
                range
            } else {
                self.formal(parameter)?
            };
            if let Binding::Register(reg, ty) = self.meaning(parameter.name)? {
                self.exchange_with(&range, reg, ty, Op::Load);
            }
            self.function.parameters.push(range);
        }
        for result in &declared.results {
            let range = self.formal(result)?;
            if let Binding::Register(reg, ty) = self.meaning(result.name)? {
                self.result_registers.push((range.clone(), reg, ty));
            }
            self.function.results.push(range);
        }
        Ok(())
    }

    fn formal(&mut self, variable: &Variable<'a>) -> Result<Range<usize>, DecodeError> {
        self.declare(variable)?;
        match self.meaning(variable.name)? {
            Binding::CallParameter(range) => Ok(range),
            _ => self.call_parameter(variable),
        }
    }

    /// Returns, which for a kernel is to exit.
    ///
    /// Every `ret` shares the steps that store the results. Otherwise their number would be the
    /// product of two counts that the text chooses.
    pub fn leave(&mut self) {
        if let Some(epilogue) = self.epilogue {
            return self.split(|_| End::Jump(epilogue));
        }
        if !self.result_registers.is_empty() {
            let epilogue = self.new_block();
            self.epilogue = Some(epilogue);
            self.end_block(End::Jump(epilogue), epilogue);
            for (range, reg, ty) in std::mem::take(&mut self.result_registers) {
                self.exchange_with(&range, reg, ty, Op::Store);
            }
        }
        let is_kernel = self.is_kernel;
        self.split(|_| if is_kernel { End::Exit } else { End::Return });
    }

    /// Loads a register from a `.param` variable, or stores it there.
    pub fn exchange_with(
        &mut self,
        range: &Range<usize>,
        reg: Reg,
        element: Type,
        op: fn(Access, Vec<Reg>) -> Op,
    ) {
        let base = self.register(Type::U64);
        self.emit(Op::AddressOf(base, Object::CallParameters, range.start as i64));
        self.emit(op(Access::plain(Space::Param, base, element), vec![reg]));
    }

    pub fn control(&mut self, form: &Form, operands: &'a [Operand<'a>]) -> Result<(), DecodeError> {
        match form.opcode {
            Opcode::Call => {
                self.infer_call(operands);
                return self.call(operands);
            }
            Opcode::Bar | Opcode::Barrier if !form.has(Modifier::Warp) => {
                return self.barrier(form, operands);
            }
            Opcode::Bar | Opcode::Shfl | Opcode::Vote | Opcode::Match | Opcode::Redux => {
                return self.exchange(form, operands);
            }
            Opcode::Coincide => return self.opencl(form, operands),
            Opcode::Bra => {
                let [Operand::Name(label)] = operands else {
                    return Err(DecodeError::OperandForm("it takes a label"));
                };
                let target = self.label(label)?;
                self.split(|_| End::Jump(target));
            }
            Opcode::Brx => {
                let [index, list] = exactly(operands)?;
                let index = self.source(index, Type::U32, Size::Exact)?;
                let Some(Binding::BranchTargets(targets)) = self.meaning_of(list)? else {
                    return Err(DecodeError::OperandForm("it takes a list of `.branchtargets`"));
                };
                self.loader.branch_targets += targets.len();
                if self.loader.branch_targets > MAX_BRANCH_TARGETS {
                    return Err(DecodeError::TooManyBranchTargets);
                }
                self.split(|_| End::Switch { index, targets: targets.to_vec() });
            }
            Opcode::Activemask => {
                let [output] = exactly(operands)?;
                let output = self.destination(output, Type::U32, Size::Exact)?;
                self.emit(Op::Special(output, Special::ActiveLanes));
            }
            Opcode::Nanosleep => {
                let [time] = exactly(operands)?;
                self.source(time, Type::U32, Size::Exact)?;
                self.emit(Op::Sleep);
            }
            _ if !operands.is_empty() => return Err(wrong_count(0, operands)),
            Opcode::Membar | Opcode::Fence => self.emit(Op::Fence(Fence {
                scope: Scope::of(form),
                memory: Fences::ALL,
                acquires: true,
                releases: true,
            })),
            Opcode::Ret => self.leave(),
            Opcode::Exit => self.split(|_| End::Exit),
            Opcode::Trap => self.split(|_| End::Trap),
            _ => return Err(DecodeError::Unsupported),
        }
        Ok(())
    }

    fn meaning_of(&mut self, operand: &Operand<'a>) -> Result<Option<Binding>, DecodeError> {
        if let Operand::Name(name) = operand { self.meaning(name).map(Some) } else { Ok(None) }
    }

    fn call(&mut self, operands: &[Operand<'a>]) -> Result<(), DecodeError> {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (target, arguments) = match rest {
            [target, Operand::List(arguments)] | [target, Operand::List(arguments), _] => {
                (target, &arguments[..])
            }
            [target] | [target, Operand::Name(_)] => (target, &[][..]),
            _ => {
                return Err(DecodeError::OperandForm("expected results, a function and arguments"));
            }
        };
        let (callee, formals) = match self.meaning_of(target)? {
            Some(Binding::Symbol(Symbol::Builtin(builtin))) => (Callee::Builtin(builtin), None),
            Some(Binding::Symbol(Symbol::Function(index))) => {
                (Callee::Function(self.loader.number(index)), Some(self.signature(index)?))
            }
            _ => {
                self.loader.calls_a_pointer = true;
                (Callee::Pointer(self.source(target, Type::U64, Size::Exact)?), None)
            }
        };

        let mut call = Call { callee, arguments: Vec::new(), results: Vec::new() };
        for (position, argument) in arguments.iter().enumerate() {
            let formal =
                formals.as_ref().and_then(|formals| formals.elements.get(position).copied());
            let (range, in_register) = self.actual(argument, formal)?;
            in_register.inspect(|&(reg, ty)| self.exchange_with(&range, reg, ty, Op::Store));
            call.arguments.push(range);
        }
        let mut returned = Vec::new();
        for result in results {
            let (range, in_register) = self.actual(result, None)?;
            returned.extend(in_register.map(|(reg, ty)| (range.clone(), reg, ty)));
            call.results.push(range);
        }

        let signature: Option<[Vec<usize>; 2]> = match (callee, formals) {
            (_, Some(formals)) => Some(formals.sizes.clone()),
            (Callee::Builtin(Builtin::AssertionFailed), _) => Some([vec![8, 8, 4, 8, 8], vec![]]),
            (Callee::Builtin(Builtin::Allocate), _) => Some([vec![8], vec![8]]),
            (Callee::Builtin(Builtin::Free), _) => Some([vec![8], vec![]]),
            (Callee::Builtin(_), _) => Some([vec![8, 8], vec![4]]),
            _ => None,
        };
        if let Some([arguments, results]) = signature
            && !call.fits(arguments.iter().copied(), results.iter().copied())
        {
            return Err(DecodeError::Signature { arguments, results });
        }
        self.split(|next| End::Call(call, next));
        for (range, reg, ty) in returned {
            self.exchange_with(&range, reg, ty, Op::Load);
        }
        Ok(())
    }

    /// That of the outline's function with `index`.
    fn signature(&mut self, index: usize) -> Result<Rc<Signature>, DecodeError> {
        if let Some(known) = self.loader.signatures.get(&index) {
            return Ok(known.clone());
        }
        let (module, definition) = self.outline.function(index);
        let function = definition.parse_signature(&module.text).map_err(DecodeError::Syntax)?;
        let sizes = |formals: &[Variable<'_>]| formals.iter().map(Variable::bytes).collect();
        let signature = Rc::new(Signature {
            elements: function.parameters.iter().map(|parameter| parameter.element).collect(),
            sizes: [sizes(&function.parameters), sizes(&function.results)],
        });
        self.loader.signatures.insert(index, signature.clone());
        Ok(signature)
    }

    fn actual(
        &mut self,
        operand: &Operand<'a>,
        formal: Option<Type>,
    ) -> Result<Actual, DecodeError> {
        let (reg, element) = match (self.meaning_of(operand)?, formal) {
            (Some(Binding::CallParameter(range)), _) => return Ok((range, None)),
            (Some(Binding::Register(reg, ty)), _) => (reg, ty),
            (_, Some(formal)) => (self.source(operand, formal, Size::Exact)?, formal),
            _ => {
                return Err(DecodeError::OperandForm("expected a register or a `.param` variable"));
            }
        };
        let variable = Variable {
            line: self.site.ptx_line,
            name: "an argument",
            space: Space::Param,
            element,
            shape: Shape::Scalar,
            alignment: element.bytes(),
            is_extern: false,
            pointee: None,
            initial: Vec::new(),
        };
        Ok((self.call_parameter(&variable)?, Some((reg, element))))
    }
}
