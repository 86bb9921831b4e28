//! From a module's syntax to a [`Program`]: its names, variables and kernels.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use coincide_core::backend::{KernelInfo, Parameter};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Builder;
use super::error::{DecodeError, LoadError, NameProblem};
use super::{Builtin, Kernel, Modes, Paths, Pointer, Program, Site, Variable, sites};
use crate::address;
use crate::limits::{
    MAX_FUNCTIONS, MAX_PARAMETERS, MAX_SHARED_BYTES, MAX_SHARED_VARIABLES, MAX_VARIABLE_BYTES,
};
use crate::ptx;
use crate::ptx::syntax::{self, Initial, Shape};
use crate::ptx::types::{Class, Space};

/// Why a program is refused, and where.
pub struct SiteError(pub Site, pub DecodeError);

impl SiteError {
    pub fn at(line: u32, problem: DecodeError) -> Self {
        Self(Site { ptx_line: line, source: None }, problem)
    }
}

/// What a name outside any function stands for.
#[derive(Debug, Clone, Copy)]
pub enum Symbol {
    Function(usize),
    Builtin(Builtin),
    Variable(usize),
    Shared(usize),
    /// Declared, and left for a linker to find.
    Undefined,
}

/// What one function reaches directly.
#[derive(Default)]
pub struct Uses {
    pub functions: Vec<usize>,
    pub shared: Vec<usize>,
    pub calls_a_pointer: bool,
}

pub struct Loader<'a> {
    pub program: Program,
    pub modes: Modes,
    pub symbols: FxHashMap<&'a str, Symbol>,
    /// The functions that have a body, which is the order of [`Program::functions`]. After them
    /// come the kernels that are also called, as OpenCL allows, to be built again as functions.
    pub defined: Vec<&'a syntax::Function<'a>>,
    /// For each kernel that is called, the index of that second build.
    called_kernels: FxHashMap<usize, usize>,
    /// The source files whose lines say less than those of their callers.
    pub system_files: FxHashSet<u32>,
    pub branch_targets: usize,
    variable_bytes: usize,
}

impl Program {
    /// Decodes `text`, or says where and why it is refused. `path` is what to call the text.
    pub fn load(text: &str, path: Option<&str>, modes: Modes) -> Result<Self, LoadError> {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        let mut program = Self { id: LOADED.fetch_add(1, Ordering::Relaxed), ..Self::default() };
        program.paths.ptx = path.map(str::to_owned);
        let refused =
            |paths: &Paths, SiteError(site, cause)| LoadError { place: paths.show(site), cause };
        let module = ptx::parse(text).map_err(|error| {
            refused(&program.paths, SiteError::at(error.line, DecodeError::Syntax(error)))
        })?;
        program.paths.sources.clone_from(&module.files);
        program.shared.push(Default::default());

        let defined = module.functions.iter().filter(|function| function.body.is_some()).collect();
        let mut loader = Loader {
            program,
            modes,
            symbols: FxHashMap::default(),
            defined,
            called_kernels: FxHashMap::default(),
            system_files: sites::system_files(&module),
            branch_targets: 0,
            variable_bytes: 0,
        };
        match loader.load(&module) {
            Ok(()) => Ok(loader.program),
            Err(problem) => Err(refused(&loader.program.paths, problem)),
        }
    }
}

impl<'a> Loader<'a> {
    fn load(&mut self, module: &'a syntax::Module<'a>) -> Result<(), SiteError> {
        for function in &module.functions {
            let symbol = match function.name {
                "vprintf" => Symbol::Builtin(Builtin::CudaPrintf),
                "printf" => Symbol::Builtin(Builtin::OpenClPrintf {
                    single_precision: self.modes.prints_single_precision,
                }),
                "malloc" => Symbol::Builtin(Builtin::Allocate),
                "free" => Symbol::Builtin(Builtin::Free),
                "__assertfail" => Symbol::Builtin(Builtin::AssertionFailed),
                _ => Symbol::Undefined,
            };
            self.symbols.insert(function.name, symbol);
        }
        for (index, function) in self.defined.clone().into_iter().enumerate() {
            self.define(function.line, function.name, Symbol::Function(index))?;
        }
        let mut declared = Vec::new();
        for variable in &module.variables {
            let symbol = self.declare(variable).map_err(|why| SiteError::at(variable.line, why))?;
            self.define(variable.line, variable.name, symbol)?;
            declared.push(symbol);
        }
        // Only now, since a variable may point to one that comes later.
        for (variable, symbol) in module.variables.iter().zip(declared) {
            self.initialise(variable, symbol).map_err(|why| SiteError::at(variable.line, why))?;
        }

        let (mut uses, mut kernels, written) = (Vec::new(), Vec::new(), self.defined.len());
        if let Some(beyond) = self.defined.get(MAX_FUNCTIONS) {
            return Err(SiteError::at(beyond.line, DecodeError::TooManyFunctions));
        }
        while let Some(&function) = self.defined.get(uses.len()) {
            let is_kernel = function.is_kernel && uses.len() < written;
            let (mut built, used) = Builder::build(self, function, is_kernel)?;
            if is_kernel {
                kernels.push((uses.len(), std::mem::take(&mut built.parameters)));
            }
            self.program.functions.push(built);
            uses.push(used);
        }
        for (index, parameters) in kernels {
            let kernel = self.kernel(index, parameters, &uses)?;
            self.program.kernels.push(kernel);
        }
        Ok(())
    }

    /// The index of the function that a call to the one with `index` runs.
    pub fn callable(&mut self, index: usize) -> usize {
        if !self.defined[index].is_kernel {
            return index;
        }
        *self.called_kernels.entry(index).or_insert_with(|| {
            self.defined.push(self.defined[index]);
            self.defined.len() - 1
        })
    }

    fn define(&mut self, line: u32, name: &'a str, symbol: Symbol) -> Result<(), SiteError> {
        let known = self.symbols.entry(name).or_insert(Symbol::Undefined);
        match (*known, symbol) {
            (Symbol::Undefined | Symbol::Builtin(_), _) => *known = symbol,
            (_, Symbol::Undefined) | (Symbol::Shared(0), Symbol::Shared(0)) => {}
            _ => return Err(SiteError::at(line, NameProblem::DefinedTwice.of(name))),
        }
        Ok(())
    }

    /// Makes room for a `.global`, `.const` or `.shared` variable.
    pub fn declare(&mut self, variable: &syntax::Variable<'_>) -> Result<Symbol, DecodeError> {
        let (name, bytes, program) =
            (variable.name.to_owned(), variable.bytes(), &mut self.program);
        match variable.space {
            Space::Shared if variable.is_extern => Ok(Symbol::Shared(0)),
            _ if variable.is_extern => Ok(Symbol::Undefined),
            Space::Shared if bytes > MAX_SHARED_BYTES => {
                Err(NameProblem::BeyondSharedMemory(bytes).of(&name))
            }
            Space::Shared if program.shared.len() > MAX_SHARED_VARIABLES => {
                Err(DecodeError::TooManySharedVariables)
            }
            Space::Shared => {
                program.shared.push((name, bytes));
                Ok(Symbol::Shared(program.shared.len() - 1))
            }
            space => {
                self.variable_bytes = self.variable_bytes.saturating_add(bytes);
                if self.variable_bytes > MAX_VARIABLE_BYTES {
                    return Err(NameProblem::BeyondVariableMemory.of(&name));
                }
                let (is_constant, initial, pointers) = (space == Space::Const, vec![], vec![]);
                program.variables.push(Variable { name, is_constant, bytes, initial, pointers });
                Ok(Symbol::Variable(program.variables.len() - 1))
            }
        }
    }

    /// Gives a variable that has been declared as `symbol` its initial values.
    pub fn initialise(
        &mut self,
        declared: &syntax::Variable<'_>,
        symbol: Symbol,
    ) -> Result<(), DecodeError> {
        let Symbol::Variable(index) = symbol else { return Ok(()) };
        let (variable, size) = (&mut self.program.variables[index], declared.element.bytes());
        for initial in &declared.initial {
            let value = match *initial {
                Initial::Number(syntax::Number::Integer(0)) => 0,
                Initial::Number(number) => number
                    .bits(declared.element)
                    .ok_or_else(|| DecodeError::InitialValue(declared.name.to_owned()))?,
                Initial::Address { name, offset, mask } => match self.symbols.get(name) {
                    Some(&Symbol::Function(index)) => {
                        (address::of_function(index) & mask) >> mask.trailing_zeros()
                    }
                    Some(&Symbol::Variable(target)) => {
                        let at = variable.initial.len()..variable.initial.len() + size;
                        variable.pointers.push(Pointer { at, variable: target, offset, mask });
                        0
                    }
                    _ => return Err(NameProblem::NoInitialAddress.of(name)),
                },
            };
            variable.initial.extend(&value.to_le_bytes()[..size]);
        }
        Ok(())
    }

    fn kernel(
        &self,
        function: usize,
        parameters: Vec<Range<usize>>,
        uses: &[Uses],
    ) -> Result<Kernel, SiteError> {
        let declared = self.defined[function];
        if parameters.len() > MAX_PARAMETERS {
            let problem = DecodeError::TooManyParameters;
            return Err(SiteError::at(declared.line, problem));
        }
        let shared = self.reachable_shared(function, uses);
        let sizes = declared.required_group_size.or(declared.max_group_size);
        let limit = sizes.map_or(1024, |sizes| sizes.into_iter().fold(1, u32::saturating_mul));
        let info = KernelInfo::new(
            declared.parameters.iter().map(parameter).collect(),
            limit.min(1024),
            shared.iter().map(|&slot| self.program.shared[slot].1).sum(),
        );
        let required_group_size = declared.required_group_size;
        Ok(Kernel { function, info, parameters, required_group_size, shared })
    }

    fn reachable_shared(&self, kernel: usize, uses: &[Uses]) -> Vec<usize> {
        let (mut seen, mut pending) = (FxHashSet::from_iter([kernel]), vec![kernel]);
        let (mut slots, mut has_all) = (Vec::new(), false);
        while let Some(function) = pending.pop() {
            let used = &uses[function];
            slots.extend(&used.shared);
            pending.extend(used.functions.iter().filter(|&&callee| seen.insert(callee)));
            if used.calls_a_pointer && !std::mem::replace(&mut has_all, true) {
                let callable = (0..uses.len()).filter(|&index| !self.defined[index].is_kernel);
                pending.extend(callable.filter(|&callee| seen.insert(callee)));
            }
        }
        slots.sort_unstable();
        slots.dedup();
        slots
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
