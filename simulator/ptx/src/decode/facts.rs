//! Adds what the source says about each instruction: which results its language leaves undefined, and
//! which variable or argument an address comes from.

use std::ops::RangeInclusive;

use super::builder::{Binding, Builder};
use super::members::Inference;
use crate::debug::{DebugInfo, FunctionInfo, SourceVariable};
use crate::forms::{Form, Modifier, Opcode};
use crate::outline::{Module, Symbol};
use crate::program::{
    CompoundKind, Flow, Formula, Hazard, MemberArray, Reg, Remark, Rule, SourceLocation,
};
use crate::text::syntax::{Definition, Instruction, Number, Operand};
use crate::types::{Class, Space, Type};

/// The register in which compilers keep the generic address of a call's private memory.
pub const FRAME: &str = "%SP";
/// Starts the last line but one of a build whose `restrict` is respelt. The names that follow are not `restrict`.
const REALLY_VOLATILE: &str = "// coincide: really volatile: ";

/// What is known about the source of the function that is being built.
#[derive(Default)]
pub struct Facts<'a> {
    pub debug: Option<&'a DebugInfo>,
    pub function: Option<&'a FunctionInfo>,
    /// The innermost place that the current instruction comes from, even in a system header.
    pub at: Option<SourceLocation>,
    /// Whether the next computation is an operator of OpenCL C, and not a part of its library.
    pub checks_next: bool,
    /// The lines of the function's inline assembly, which means what PTX says, and of OpenCL's inlined library.
    assembly: Vec<RangeInclusive<u32>>,
    /// The floats that are being passed to a call, and whether that call goes to the compiler's library.
    float_arguments: Vec<(Reg, Type)>,
    calls_library: bool,
    pub inference: Inference<'a>,
}

impl<'a> Facts<'a> {
    pub fn new(module: &'a Module, definition: &Definition) -> Self {
        let Some(debug) = module.debug() else { return Self::default() };
        let (mut assembly, mut first) = (Vec::new(), 0);
        let [start, end] = match debug.is_from_nvidia {
            true => ["// begin inline asm", "// end inline asm"],
            false => ["// coincide: library", "// coincide: source"],
        };
        let lines = module.text[definition.start..definition.braces.end].lines();
        for (number, line) in (definition.line..).zip(lines) {
            match line.trim() {
                line if line == start => first = number,
                line if line == end => assembly.push(first..=number),
                _ => {}
            }
        }
        let function = debug.functions.get(&definition.name);
        Self { debug: Some(debug), function, assembly, ..Self::default() }
    }

    /// Whether the instruction at this `line` of the PTX is assembly or the library's, although it has a line of the user's.
    pub fn is_foreign(&self, line: u32) -> bool {
        let next = self.assembly.partition_point(|lines| *lines.end() < line);
        self.assembly.get(next).is_some_and(|lines| lines.contains(&line))
    }

    /// Whether each operator of the source has become instructions of its own.
    pub fn is_literal_cuda(&self) -> bool {
        self.debug.is_some_and(|debug| debug.is_from_nvidia) && self.function.is_some()
    }

    /// What the source says about the variable with this `name` in the PTX.
    pub fn variable(&self, name: &str) -> Option<&'a SourceVariable> {
        let is_it = |it: &&SourceVariable| {
            name.starts_with("_ZZ") && name.ends_with(&format!("E{}{}", it.name.len(), it.name))
        };
        self.debug?.symbols.get(name).or_else(|| {
            // Two in different scopes may share a name.
            let mut namesakes = self.function?.shared.iter().filter(is_it);
            namesakes.next().filter(|first| namesakes.all(|other| other.ty == first.ty))
        })
    }

    /// What the source calls each of the `declared` parameters.
    pub fn parameters<'d>(
        &self,
        declared: impl ExactSizeIterator<Item = &'d str>,
    ) -> Vec<Option<SourceVariable>> {
        match (self.debug, self.function) {
            (_, Some(function)) if function.parameters.len() == declared.len() => {
                function.parameters.iter().cloned().map(Some).collect()
            }
            (Some(debug), _) => declared.map(|name| debug.symbols.get(name).cloned()).collect(),
            _ => Vec::new(),
        }
    }
}

impl<'a> Builder<'a, '_> {
    /// Whether the instruction is an operator that the user has written in CUDA C++. An optimiser relies
    /// on what PTX defines, and so do the intrinsics in NVIDIA's headers.
    pub fn is_users_operator(&self) -> bool {
        self.facts.is_literal_cuda()
            && self.facts.at.is_some_and(|at| !self.module.installed_files.contains(&at.file))
            && !self.facts.is_foreign(self.site.ptx_line)
    }

    /// How the result of a computation may be undefined. `last` is its last operand.
    pub fn hazard(&mut self, form: &Form, last: Option<&Operand<'_>>) -> Option<Hazard> {
        let (is_opencl, is_cuda) =
            (std::mem::take(&mut self.facts.checks_next), self.is_users_operator());
        let literal = match last {
            Some(&Operand::Number(Number::Integer(value))) => Some(value & form.ty().mask()),
            _ => None,
        };
        let (ty, opcode) = (form.ty(), form.opcode);
        let is_plain = form.modifiers().iter().all(|&modifier| modifier == Modifier::Lo);
        Some(match opcode {
            _ if ty.is_float() => return None,
            Opcode::Div | Opcode::Rem if literal.is_none_or(|it| it == 0 || it == ty.mask()) => {
                Hazard::Division(opcode)
            }
            Opcode::Shl | Opcode::Shr if is_cuda && literal.is_none_or(|it| it >= 32) => {
                Hazard::Shift
            }
            Opcode::Cvt if (is_opencl || is_cuda) && form.source_ty().class == Class::Float => {
                Hazard::Conversion(form.leading().filter(|it| Hazard::ROUNDINGS.contains(it))?)
            }
            Opcode::Mul24 | Opcode::Mad24 if is_opencl => Hazard::Beyond24Bits,
            Opcode::Add | Opcode::Sub | Opcode::Mul if is_plain && is_opencl => {
                Hazard::Overflow(opcode)
            }
            Opcode::Add | Opcode::Sub | Opcode::Mul if is_plain && is_cuda && ty.is_signed() => {
                Hazard::OverflowIfSigned(opcode)
            }
            _ => return None,
        })
    }

    pub fn remark(&mut self, remark: Remark, inputs: &[Reg]) {
        self.compound(CompoundKind::Remark(remark), inputs.into(), Vec::new());
    }

    /// Says that the first register points into an `array` which starts at the second.
    pub fn bound(&mut self, registers: [Reg; 2], array: MemberArray) {
        self.remark(Remark::Member(self.loader.member_arrays.len() as u32), &registers);
        self.loader.member_arrays.push(array);
    }

    /// Copies the first of `inputs`, which a function of the compiler's library has made of the others.
    pub fn library_result(&mut self, result: Reg, inputs: &[Reg], ty: Type) {
        let flow = Flow { input: ty, is_library_result: true, ..Flow::new(Rule::Copies, ty) };
        self.compute(result, inputs, flow, Formula::Copy);
    }

    /// A register with `address`, which is that of the `extern __shared__` array with this `name`.
    pub fn dynamic_array(&mut self, name: &str, address: Reg, ty: Type) -> Reg {
        let known = &mut self.loader.dynamic_arrays;
        let index = known.iter().position(|known| known == name).unwrap_or_else(|| {
            known.push(name.to_owned());
            known.len() - 1
        });
        let Ok(index) = index.try_into() else { return address };
        let own = self.register(ty);
        self.copy(own, address, ty);
        self.remark(Remark::DynamicArray(index), &[own]);
        own
    }

    pub fn register_named(&mut self, name: &'a str) -> Option<Reg> {
        if let Ok(Binding::Register(reg, _)) = self.meaning(name) { Some(reg) } else { None }
    }

    /// The name in the PTX of the function that a `call` with these `operands` names.
    pub fn callee(&mut self, operands: &[Operand<'a>]) -> Option<&'a str> {
        let mut names = operands
            .iter()
            .filter_map(|it| if let Operand::Name(name) = it { Some(*name) } else { None });
        names
            .next()
            .filter(|name| matches!(self.meaning(name), Ok(Binding::Symbol(Symbol::Function(_)))))
    }

    /// Adds the facts about an `instruction` that has just been decoded.
    pub fn add_facts(&mut self, instruction: &'a Instruction<'a>) -> Option<()> {
        let (debug, form) = (self.facts.debug?, instruction.form.as_ref()?);
        let is_float = form.ty().class == Class::Float && form.space() == Space::Param;
        match (form.opcode, &instruction.operands[..]) {
            _ if instruction.guard.is_some() => return None,
            (
                Opcode::Add,
                &[
                    Operand::Name(target),
                    Operand::Name(FRAME),
                    Operand::Number(Number::Integer(offset)),
                ],
            ) => {
                let frame = self.facts.function.iter().flat_map(|function| &function.frame);
                let sizes =
                    frame.filter(|(start, _)| *start as u64 == offset).map(|(_, it)| it.ty.bytes());
                let (offset, bytes) =
                    (offset.try_into().ok()?, sizes.max().unwrap_or(0).try_into().ok()?);
                let target = self.register_named(target)?;
                self.remark(Remark::Variable { offset, bytes }, &[target]);
            }
            (Opcode::St, &[_, Operand::Name(value)]) if is_float => {
                let value = self.register_named(value)?;
                self.facts.float_arguments.push((value, form.ty()));
            }
            (Opcode::Call, operands) => {
                let is_unknown = |name| !debug.functions.contains_key(name);
                self.facts.calls_library = self.callee(operands).is_some_and(is_unknown);
            }
            (Opcode::Ld, &[Operand::Name(target), _]) if is_float && self.facts.calls_library => {
                let (result, ty) = (self.register_named(target)?, form.ty());
                let arguments = &self.facts.float_arguments;
                if (1..=3).contains(&arguments.len()) && arguments.iter().all(|(_, own)| *own == ty)
                {
                    let inputs =
                        Vec::from_iter([result].into_iter().chain(arguments.iter().map(|it| it.0)));
                    self.library_result(result, &inputs, ty);
                }
            }
            (
                Opcode::Ld,
                &[Operand::Name(target), Operand::Address { base: Some(name), offset: 0 }],
            ) if form.space() == Space::Param && self.function.restrict_parameters != 0 => {
                self.mark_argument(name, target);
            }
            _ => {}
        }
        self.infer(form, &instruction.operands)
    }

    fn mark_argument(&mut self, parameter: &str, target: &'a str) -> Option<()> {
        let position = self.declared.parameters.iter().position(|it| it.name == parameter)?;
        let source = self.function.source_parameters.get(position)?.as_ref()?;
        if source.ty.is_pointer() && position < u64::BITS as usize {
            let target = self.register_named(target)?;
            self.remark(Remark::Argument(position as u8), &[target]);
        }
        Some(())
    }

    /// Forgets the call that the scope which has just ended was for.
    pub fn end_call(&mut self) {
        self.facts.float_arguments.clear();
        self.facts.calls_library = false;
    }

    /// Gives the function the names and the types of its parameters and its private variables.
    pub fn describe_function(&mut self) {
        let parameters = self.facts.parameters(self.declared.parameters.iter().map(|it| it.name));
        if self.loader.modes.marks_restrict {
            let exempt = self.module.text.lines().nth_back(1);
            let exempt = exempt.and_then(|line| line.strip_prefix(REALLY_VOLATILE)).unwrap_or("");
            let is_restrict = |it: &SourceVariable| {
                it.ty.is_pointer()
                    && it.ty.is_volatile()
                    && !exempt.split(' ').any(|name| name == it.name)
            };
            let bit = |(position, it): (u32, &Option<SourceVariable>)| {
                u64::from(it.as_ref().is_some_and(is_restrict)) << position
            };
            self.function.restrict_parameters = (0..u64::BITS).zip(&parameters).map(bit).sum();
        }
        self.function.source_parameters = parameters;
        self.function.private_variables =
            self.facts.function.map(|it| it.frame.clone()).unwrap_or_default();
    }
}
