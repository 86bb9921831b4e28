//! What is known about a module once it is loaded: its names and its variables, and where each
//! function lies in the text.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::{DecodeError, LoadError, NameProblem, SiteError};
use super::{Builtin, EarlyExit, Modes, Paths, Pointer, Variable, sites};
use crate::address;
use crate::limits::{MAX_FUNCTIONS, MAX_SHARED_BYTES, MAX_SHARED_VARIABLES, MAX_VARIABLE_BYTES};
use crate::ptx::syntax::{self, Definition, Initial, Statement};
use crate::ptx::types::Space;
use crate::ptx::{self, SyntaxError, bodies};

/// What a name outside any function stands for.
#[derive(Debug, Clone, Copy)]
pub enum Symbol {
    Function(usize),
    Builtin(Builtin),
    Variable(usize),
    Shared(usize),
    /// Declared, and left for a linker to find.
    Undefined,
    /// Its declaration is refused, for the reason with this index in [`Outline::refusals`].
    Unsupported(usize),
}

/// What all kernels of a module have in common. None of its functions is decoded.
#[derive(Default)]
pub struct Outline {
    pub text: Arc<str>,
    /// Its `.global` and `.const` variables, including those that functions declare.
    pub variables: Vec<Variable>,
    pub early_exit: EarlyExit,
    /// A number that no other module in this process has.
    pub(super) id: u64,
    pub(super) modes: Modes,
    pub(super) paths: Arc<Paths>,
    /// The functions that have a body. A function's address is made from its index here.
    pub(super) functions: Vec<Definition>,
    pub(super) symbols: FxHashMap<String, Symbol>,
    pub(super) refusals: Vec<SyntaxError>,
    /// The name and size of each `.shared` variable outside the functions, by slot.
    pub(super) shared: Vec<(String, usize)>,
    /// The source files whose lines say less than those of their callers.
    pub(super) system_files: FxHashSet<u32>,
    /// The variables that functions declare, by the address of their names in `text`.
    inner_variables: FxHashMap<usize, Symbol>,
    /// The functions whose addresses are initial values of variables.
    stored_functions: Vec<usize>,
    pointer_targets: OnceLock<Vec<usize>>,
    variable_bytes: usize,
}

impl Outline {
    /// Reads the declarations of `text`, or says where and why it is refused. `path` is what to call
    /// the text.
    pub fn load(text: Arc<str>, path: Option<&str>, modes: Modes) -> Result<Self, LoadError> {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        let mut paths = Paths { ptx: path.map(str::to_owned), ..Paths::default() };
        let module = ptx::parse(&text).map_err(|error| SiteError::from(error).shown(&paths))?;
        paths.sources.clone_from(&module.files);
        let mut outline = Self {
            text: text.clone(),
            id: LOADED.fetch_add(1, Ordering::Relaxed),
            modes,
            paths: paths.into(),
            shared: vec![Default::default()],
            system_files: sites::system_files(&module, &text),
            ..Self::default()
        };
        outline.declare_all(&text, module).map_err(|error| error.shown(&outline.paths))?;
        Ok(outline)
    }

    /// Each kernel's index among the functions, and its name.
    pub fn kernels(&self) -> impl Iterator<Item = (usize, &str)> {
        let kernels = self.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
        kernels.map(|(index, kernel)| (index, &*kernel.name))
    }

    /// The functions that a call through a pointer may reach. Any kernel may have stored the pointer,
    /// so the first use searches the whole module.
    pub(super) fn pointer_targets(&self) -> &[usize] {
        self.pointer_targets.get_or_init(|| {
            let texts = self.functions.iter().map(|function| function.body(&self.text));
            let mut targets = self.stored_functions.clone();
            for name in texts.flat_map(bodies::names_used_as_values) {
                if let Some(&Symbol::Function(index)) = self.symbols.get(name) {
                    targets.push(index);
                }
            }
            targets.retain(|&index| !self.functions[index].is_kernel);
            targets.sort_unstable();
            targets.dedup();
            targets
        })
    }

    /// The symbol of a `.global` or `.const` variable that a function declares.
    pub(super) fn inner_variable(&self, variable: &syntax::Variable<'_>) -> Option<Symbol> {
        self.inner_variables.get(&variable.name.as_ptr().addr()).copied()
    }

    fn declare_all(&mut self, text: &str, module: syntax::Module<'_>) -> Result<(), SiteError> {
        for name in module.prototypes {
            self.symbols.insert(name.to_owned(), self.supplied(name));
        }
        for (index, function) in module.functions.iter().enumerate() {
            self.define(function.line, &function.name, Symbol::Function(index))?;
        }
        for (name, refusal) in module.unsupported {
            self.define(refusal.line, name, Symbol::Unsupported(self.refusals.len()))?;
            self.refusals.push(refusal);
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
        if let Some(beyond) = module.functions.get(MAX_FUNCTIONS) {
            return Err(SiteError::at(beyond.line, DecodeError::TooManyFunctions));
        }
        for function in &module.functions {
            // A function that cannot be parsed is refused when a kernel needs it.
            if bodies::may_declare_variables(function.body(text))
                && let Ok(parsed) = function.parse(text)
            {
                self.declare_inner(&parsed.body)?;
            }
        }
        self.functions = module.functions;
        Ok(())
    }

    /// What a function with no body stands for.
    fn supplied(&self, name: &str) -> Symbol {
        Symbol::Builtin(match name {
            "vprintf" => Builtin::CudaPrintf,
            "printf" => {
                Builtin::OpenClPrintf { single_precision: self.modes.prints_single_precision }
            }
            "malloc" => Builtin::Allocate,
            "free" => Builtin::Free,
            "__assertfail" => Builtin::AssertionFailed,
            _ => return Symbol::Undefined,
        })
    }

    fn define(&mut self, line: u32, name: &str, symbol: Symbol) -> Result<(), SiteError> {
        let known = self.symbols.entry(name.to_owned()).or_insert(Symbol::Undefined);
        match (*known, symbol) {
            (Symbol::Undefined | Symbol::Builtin(_), _) => *known = symbol,
            (_, Symbol::Undefined)
            | (Symbol::Shared(0), Symbol::Shared(0))
            | (Symbol::Unsupported(_), Symbol::Unsupported(_)) => {}
            _ => return Err(SiteError::at(line, NameProblem::DefinedTwice.of(name))),
        }
        Ok(())
    }

    /// Declares a function's `.global` and `.const` variables, of which all kernels share one copy.
    fn declare_inner(&mut self, statements: &[Statement<'_>]) -> Result<(), SiteError> {
        for statement in statements {
            match statement {
                Statement::Scope(inner) => self.declare_inner(inner)?,
                Statement::Variable(variable)
                    if matches!(variable.space, Space::Global | Space::Const) =>
                {
                    let refused = |why| SiteError::at(variable.line, why);
                    let symbol = self.declare(variable).map_err(refused)?;
                    self.initialise(variable, symbol).map_err(refused)?;
                    self.inner_variables.insert(variable.name.as_ptr().addr(), symbol);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes room for a `.global`, `.const` or `.shared` variable.
    fn declare(&mut self, variable: &syntax::Variable<'_>) -> Result<Symbol, DecodeError> {
        match variable.space {
            Space::Shared => declare_shared(&mut self.shared, variable),
            _ if variable.is_extern => Ok(Symbol::Undefined),
            space => {
                let (name, bytes) = (variable.name.to_owned(), variable.bytes());
                self.variable_bytes = self.variable_bytes.saturating_add(bytes);
                if self.variable_bytes > MAX_VARIABLE_BYTES {
                    return Err(NameProblem::BeyondVariableMemory.of(&name));
                }
                let (is_constant, initial, pointers) = (space == Space::Const, vec![], vec![]);
                self.variables.push(Variable { name, is_constant, bytes, initial, pointers });
                Ok(Symbol::Variable(self.variables.len() - 1))
            }
        }
    }

    /// Gives a variable that has been declared as `symbol` its initial values.
    fn initialise(
        &mut self,
        declared: &syntax::Variable<'_>,
        symbol: Symbol,
    ) -> Result<(), DecodeError> {
        let Symbol::Variable(index) = symbol else { return Ok(()) };
        let (variable, size) = (&mut self.variables[index], declared.element.bytes());
        for initial in &declared.initial {
            let value = match *initial {
                Initial::Number(syntax::Number::Integer(0)) => 0,
                Initial::Number(number) => number
                    .bits(declared.element)
                    .ok_or_else(|| DecodeError::InitialValue(declared.name.to_owned()))?,
                Initial::Address { name, offset, mask } => match self.symbols.get(name) {
                    Some(&Symbol::Function(index)) => {
                        self.stored_functions.push(index);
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
}

/// Gives a `.shared` variable the next of the `slots`.
pub fn declare_shared(
    slots: &mut Vec<(String, usize)>,
    variable: &syntax::Variable<'_>,
) -> Result<Symbol, DecodeError> {
    let bytes = variable.bytes();
    if variable.is_extern {
        Ok(Symbol::Shared(0))
    } else if bytes > MAX_SHARED_BYTES {
        Err(NameProblem::BeyondSharedMemory(bytes).of(variable.name))
    } else if slots.len() > MAX_SHARED_VARIABLES {
        Err(DecodeError::TooManySharedVariables)
    } else {
        slots.push((variable.name.to_owned(), bytes));
        Ok(Symbol::Shared(slots.len() - 1))
    }
}
