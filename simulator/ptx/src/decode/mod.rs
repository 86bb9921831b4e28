//! From a program's [`Outline`] to the [`Program`] of one kernel. This resolves the names in each
//! function, and checks each instruction's operands against their declarations.

mod builder;
mod control;
mod cooperation;
mod instructions;
mod modes;
mod transfers;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::error::{DecodeError, LoadError, SiteError};
use crate::limits::{MAX_PARAMETERS, MAX_REGISTERS};
use crate::outline::Outline;
use crate::program::{Function, Kernel, Modes, Parameter, Program};
use crate::text::syntax::{self, Shape};
use crate::{address, passes};
use builder::Builder;
use control::Signature;

/// What has been gathered from the functions of one kernel that are built so far.
#[derive(Default)]
struct Loader {
    modes: Modes,
    /// The outline's `.shared` variables by slot, followed by those of the functions.
    shared: Vec<(String, usize)>,
    used_shared: Vec<usize>,
    /// The outline's index of each function that is called. A kernel that is called, as OpenCL
    /// allows, is built again as a function.
    callees: Vec<usize>,
    /// For each of those, its index in the program.
    numbers: FxHashMap<usize, usize>,
    /// By the outline's index, so that a signature is parsed once and not for every call.
    signatures: FxHashMap<usize, Rc<Signature>>,
    calls_a_pointer: bool,
    may_signal_host: bool,
    branch_targets: usize,
}

/// Decodes the kernel with `index` and all that it can call, or says where and why it is refused.
pub fn decode(outline: &Outline, index: usize) -> Result<Program, LoadError> {
    let loader =
        Loader { modes: outline.modes, shared: outline.shared.clone(), ..Loader::default() };
    loader.program(outline, index).map_err(|error| error.shown(&outline.paths))
}

impl Loader {
    fn program(mut self, outline: &Outline, index: usize) -> Result<Program, SiteError> {
        let (mut entry, declared) = self.build(outline, index, true)?;
        let parameters = std::mem::take(&mut entry.parameters);
        let (mut functions, mut pointer_targets) = (vec![entry], FxHashMap::default());
        self.build_callees(outline, &mut functions)?;
        if self.calls_a_pointer {
            for &target in outline.pointer_targets() {
                pointer_targets.insert(address::of_function(target), self.number(target));
            }
            self.build_callees(outline, &mut functions)?;
        }
        Ok(Program {
            accesses: passes::number_accesses(&mut functions),
            functions,
            pointer_targets,
            kernel: self.kernel(&declared, parameters)?,
            shared: self.shared,
            paths: outline.paths.clone(),
            id: (outline.id, index),
            early_exit: outline.modes.early_exit,
        })
    }

    /// The index in the program of the outline's function with `index`, which will then be built.
    fn number(&mut self, index: usize) -> usize {
        *self.numbers.entry(index).or_insert_with(|| {
            self.callees.push(index);
            self.callees.len()
        })
    }

    fn build_callees(
        &mut self,
        outline: &Outline,
        built: &mut Vec<Function>,
    ) -> Result<(), SiteError> {
        while let Some(&index) = self.callees.get(built.len() - 1) {
            built.push(self.build(outline, index, false)?.0);
        }
        Ok(())
    }

    fn build<'a>(
        &mut self,
        outline: &'a Outline,
        index: usize,
        is_kernel: bool,
    ) -> Result<(Function, syntax::Function<'a>), SiteError> {
        let (module, definition) = outline.function(index);
        let declared = definition.parse(&module.text)?;
        let mut function = Builder::build((outline, module), self, &declared, is_kernel)?;
        passes::run(&mut function);
        if function.rows > MAX_REGISTERS {
            return Err(SiteError::at(declared.line, DecodeError::TooManyRegisters));
        }
        Ok((function, declared))
    }

    fn kernel(
        &self,
        declared: &syntax::Function<'_>,
        ranges: Vec<Range<usize>>,
    ) -> Result<Kernel, SiteError> {
        if ranges.len() > MAX_PARAMETERS {
            return Err(SiteError::at(declared.line, DecodeError::TooManyParameters));
        }
        let mut shared = self.used_shared.clone();
        shared.sort_unstable();
        shared.dedup();
        let parameters =
            declared.parameters.iter().zip(ranges).map(|(variable, range)| Parameter {
                range,
                scalar: (variable.shape == Shape::Scalar).then_some(variable.element),
                pointee: variable.pointee,
            });
        Ok(Kernel {
            parameters: parameters.collect(),
            required_group_size: declared.required_group_size,
            max_group_size: declared.max_group_size,
            shared,
            may_signal_host: self.may_signal_host,
        })
    }
}
