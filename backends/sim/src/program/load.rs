//! From a module's [`Outline`] to the [`Program`] of one kernel.

use std::ops::Range;

use coincide_core::backend::{KernelInfo, Parameter};

use super::builder::Builder;
use super::error::{DecodeError, LoadError, SiteError};
use super::{Function, Functions, Kernel, Modes, Outline, Program};
use crate::limits::MAX_PARAMETERS;
use crate::ptx::syntax::{self, Shape};
use crate::ptx::types::{Class, Space};

/// What has been gathered from the functions of one kernel that are built so far.
#[derive(Default)]
pub struct Loader {
    pub modes: Modes,
    /// The module's `.shared` variables by slot, followed by those of the functions.
    pub shared: Vec<(String, usize)>,
    pub used_shared: Vec<usize>,
    /// Functions that are called, and may not have been built yet.
    pub callees: Vec<usize>,
    pub calls_a_pointer: bool,
    pub branch_targets: usize,
}

impl Outline {
    /// Decodes the kernel with `index` and all that it can call, or says where and why it is refused.
    pub fn decode(&self, index: usize) -> Result<Program, LoadError> {
        self.program(index).map_err(|error| error.shown(&self.paths))
    }

    fn program(&self, index: usize) -> Result<Program, SiteError> {
        let mut loader =
            Loader { modes: self.modes, shared: self.shared.clone(), ..Loader::default() };
        let declared = self.functions[index].parse(&self.text)?;
        let mut entry = Builder::build(self, &mut loader, &declared, true)?;
        let parameters = std::mem::take(&mut entry.parameters);
        let mut functions = Functions::default();
        functions.insert(index, entry);

        self.build_callees(&mut loader, &mut functions)?;
        if loader.calls_a_pointer {
            loader.callees.extend(self.pointer_targets());
            self.build_callees(&mut loader, &mut functions)?;
        }
        Ok(Program {
            functions,
            kernel: loader.kernel(index, &declared, parameters)?,
            shared: loader.shared,
            paths: self.paths.clone(),
            id: self.id,
            early_exit: self.early_exit,
        })
    }

    fn build_callees(&self, loader: &mut Loader, built: &mut Functions) -> Result<(), SiteError> {
        while let Some(index) = loader.callees.pop() {
            if built.get(index).is_none() {
                built.insert(index, self.build_callee(loader, index)?);
            }
        }
        Ok(())
    }

    fn build_callee(&self, loader: &mut Loader, index: usize) -> Result<Function, SiteError> {
        let declared = self.functions[index % self.functions.len()].parse(&self.text)?;
        Builder::build(self, loader, &declared, false)
    }

    /// The index of the function that a call to the one with `index` runs. A kernel that is called,
    /// as OpenCL allows, is built again as a function, with an index beyond those of the module.
    pub(super) fn callable(&self, index: usize) -> usize {
        if self.functions[index].is_kernel { self.functions.len() + index } else { index }
    }
}

impl Loader {
    fn kernel(
        &self,
        function: usize,
        declared: &syntax::Function<'_>,
        parameters: Vec<Range<usize>>,
    ) -> Result<Kernel, SiteError> {
        if parameters.len() > MAX_PARAMETERS {
            return Err(SiteError::at(declared.line, DecodeError::TooManyParameters));
        }
        let mut shared = self.used_shared.clone();
        shared.sort_unstable();
        shared.dedup();
        let sizes = declared.required_group_size.or(declared.max_group_size);
        let limit = sizes.map_or(1024, |sizes| sizes.into_iter().fold(1, u32::saturating_mul));
        let info = KernelInfo::new(
            declared.parameters.iter().map(parameter).collect(),
            limit.min(1024),
            shared.iter().map(|&slot| self.shared[slot].1).sum(),
        );
        let required_group_size = declared.required_group_size;
        Ok(Kernel { function, info, parameters, required_group_size, shared })
    }
}

fn parameter(declared: &syntax::Variable<'_>) -> Parameter {
    let bytes = declared.bytes();
    match (declared.pointee, declared.element.class) {
        _ if declared.shape != Shape::Scalar => Parameter::Value(Some(bytes)),
        (Some(Space::Shared), _) => Parameter::Local,
        (Some(_), _) => Parameter::Buffer,
        (None, Class::Unsigned | Class::Bits) if bytes == 8 => Parameter::BufferOrValue,
        (None, Class::Unsigned | Class::Signed) => Parameter::Integer(bytes),
        (None, Class::Float) => Parameter::Float(bytes),
        (None, _) => Parameter::Value(Some(bytes)),
    }
}
