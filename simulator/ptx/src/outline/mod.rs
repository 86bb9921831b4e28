//! What is known about a program once it is loaded: its names and its variables, and where each
//! function lies in the text.

mod link;
mod system_files;
mod variables;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

pub use system_files::is_installed;
pub(crate) use variables::declare_shared;
pub use variables::{Pointer, Variable};

use crate::debug::DebugInfo;
use crate::error::{DecodeError, LoadError, NameProblem, SiteError};
use crate::limits::{MAX_FUNCTIONS, MAX_LINKED_BYTES};
use crate::program::{Builtin, Modes, ModulePaths, Paths, SharedVariable};
use crate::text::syntax::{self, Definition, Header, Linkage};
use crate::text::{self, SyntaxError, bodies};
use link::Export;

/// One PTX module, as it is given to [`Outline::link`].
#[derive(Debug, Clone)]
pub struct ModuleText {
    /// What messages call it, or `None` if it was compiled just now and nobody has it to look at.
    pub path: Option<String>,
    /// The PTX.
    pub text: Arc<str>,
}

/// What a name outside any function stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Symbol {
    Function(usize),
    Builtin(Builtin),
    Variable(usize),
    Shared(usize),
    /// It is declared, and no module defines it.
    Undefined,
    /// Its declaration is refused, for the reason with this index in [`Outline::refusals`].
    Unsupported(usize),
}

/// The names of one module.
pub(crate) struct Module {
    pub text: Arc<str>,
    pub header: Header,
    pub symbols: FxHashMap<String, Symbol>,
    /// The source files whose lines say less than those of their callers.
    pub system_files: FxHashSet<u32>,
    /// The headers of the compiler and the system, even those that a kernel is written in.
    pub installed_files: FxHashSet<u32>,
    /// Whether it names any source file.
    pub has_sources: bool,

    sections: Vec<(String, Range<usize>)>,
    debug: OnceLock<Option<DebugInfo>>,
    /// The variables that its functions declare, by the address of their names in `text`.
    inner_variables: FxHashMap<usize, Symbol>,
}

impl Module {
    /// Its debug information, which the first use reads.
    pub fn debug(&self) -> Option<&DebugInfo> {
        let sections = self.sections.iter().map(|(name, body)| (&**name, &self.text[body.clone()]));
        let has_any = self.sections.iter().any(|(name, _)| name == ".debug_info");
        self.debug.get_or_init(|| has_any.then(|| DebugInfo::read(sections))?).as_ref()
    }

    /// The symbol of a `.global` or `.const` variable that a function declares.
    pub fn inner_variable(&self, variable: &syntax::Variable<'_>) -> Option<Symbol> {
        self.inner_variables.get(&variable.name.as_ptr().addr()).copied()
    }
}

/// What all kernels of a program have in common. None of its functions is decoded.
#[derive(Default)]
pub struct Outline {
    /// Its `.global` and `.const` variables, including those that functions declare.
    pub variables: Vec<Variable>,
    /// A number that no other outline in this process has.
    pub(crate) id: u64,
    pub(crate) modes: Modes,
    pub(crate) paths: Arc<Paths>,
    pub(crate) modules: Vec<Module>,
    /// The functions that have a body, each after the index of its module. A function's address is
    /// made from its index here.
    pub(crate) functions: Vec<(usize, Definition)>,
    pub(crate) refusals: Vec<SyntaxError>,
    /// Each `.shared` variable outside the functions, by slot.
    pub(crate) shared: Vec<SharedVariable>,
    /// The functions whose addresses are initial values of variables.
    stored_functions: Vec<usize>,
    pointer_targets: OnceLock<Vec<usize>>,
    variable_bytes: usize,
}

impl Outline {
    /// Reads the declarations of `modules` and joins their names, or says where and why they are
    /// refused.
    pub fn link(modules: &[ModuleText], modes: Modes) -> Result<Self, LoadError> {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        let (mut paths, mut parsed) = (Paths::default(), Vec::new());
        let (mut lines_before, mut bytes) = (0, 0);
        for (index, ModuleText { path, text }) in modules.iter().enumerate() {
            let mut own =
                ModulePaths { lines_before, ptx: path.clone(), sources: Default::default() };
            bytes += text.len() + 1;
            let module = match bytes {
                ..=MAX_LINKED_BYTES => text::parse(text, lines_before + 1).map_err(SiteError::from),
                _ => Err(SiteError::at(lines_before + 1, DecodeError::TooMuchText)),
            };
            module.iter().for_each(|module| own.sources.clone_from(&module.files));
            paths.0.push(own);
            parsed.push(module.map_err(|error| error.shown(&paths))?);
            if index + 1 < modules.len() {
                lines_before += 1 + text.bytes().filter(|&byte| byte == b'\n').count() as u32;
            }
        }
        let mut outline = Self {
            id: LOADED.fetch_add(1, Ordering::Relaxed),
            modes,
            paths: paths.into(),
            shared: vec![Default::default()],
            ..Self::default()
        };
        outline.declare_all(modules, parsed).map_err(|error| error.shown(&outline.paths))?;
        Ok(outline)
    }

    /// Each kernel's index among the functions, and its name.
    pub fn kernels(&self) -> impl Iterator<Item = (usize, &str)> {
        self.functions.iter().enumerate().filter_map(|(index, (module, function))| {
            let is_used =
                || self.modules[*module].symbols[&function.name] == Symbol::Function(index);
            (function.is_kernel && is_used()).then_some((index, &*function.name))
        })
    }

    /// The text of each module.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.modules.iter().map(|module| &*module.text)
    }

    /// The index of the module that has the function with `index`, and the function's name.
    pub fn definition(&self, index: usize) -> (usize, &str) {
        let (module, function) = &self.functions[index];
        (*module, &function.name)
    }

    /// The function with `index`, and its module.
    pub(crate) fn function(&self, index: usize) -> (&Module, &Definition) {
        let (module, function) = &self.functions[index];
        (&self.modules[*module], function)
    }

    /// The functions that a call through a pointer may reach. Any kernel may have stored the pointer,
    /// so the first use searches the whole program.
    pub(crate) fn pointer_targets(&self) -> &[usize] {
        self.pointer_targets.get_or_init(|| {
            let mut targets = self.stored_functions.clone();
            for (module, function) in (0..self.functions.len()).map(|index| self.function(index)) {
                for name in bodies::names_used_as_values(function.body(&module.text)) {
                    if let Some(&Symbol::Function(index)) = module.symbols.get(name) {
                        targets.push(index);
                    }
                }
            }
            targets.retain(|&index| !self.functions[index].1.is_kernel);
            targets.sort_unstable();
            targets.dedup();
            targets
        })
    }

    fn declare_all(
        &mut self,
        texts: &[ModuleText],
        parsed: Vec<syntax::Module<'_>>,
    ) -> Result<(), SiteError> {
        let (mut exports, mut declared) = (Vec::new(), Vec::new());
        for (ModuleText { text, .. }, module) in texts.iter().zip(&parsed) {
            declared.push(self.add_module(text, module, &mut exports)?);
        }
        self.resolve(&exports)?;
        // Only now, since a variable may point to one that comes later.
        for (index, (module, symbols)) in parsed.iter().zip(declared).enumerate() {
            for ((_, variable), symbol) in module.variables.iter().zip(symbols) {
                let refused = |why| SiteError::at(variable.line, why);
                self.initialise(index, variable, symbol).map_err(refused)?;
            }
            let text = &texts[index].text;
            for function in &module.functions {
                // A function that cannot be parsed is refused when a kernel needs it.
                if bodies::may_declare_variables(function.body(text))
                    && let Ok(parsed) = function.parse(text)
                {
                    self.declare_inner(index, &parsed.body)?;
                }
            }
        }
        self.place_constants()
    }

    /// Declares the names of the next module. Returns the symbol of each of its variables.
    fn add_module<'a>(
        &mut self,
        text: &Arc<str>,
        parsed: &'a syntax::Module<'a>,
        exports: &mut Vec<Export<'a>>,
    ) -> Result<Vec<Symbol>, SiteError> {
        if let Some(beyond) = parsed.functions.get(MAX_FUNCTIONS) {
            return Err(SiteError::at(beyond.line, DecodeError::TooManyFunctions));
        }
        let supplied = parsed.prototypes.iter().map(|&name| (name.to_owned(), self.supplied(name)));
        let (mut symbols, module) = (FxHashMap::from_iter(supplied), self.modules.len());
        let mut define = |line, name: &'a str, linkage, symbol| {
            if linkage != Linkage::Internal {
                exports.push(Export { name, line, linkage, module, symbol });
            }
            define(&mut symbols, name, symbol).map_err(|why| SiteError::at(line, why))
        };
        for function in &parsed.functions {
            let symbol = Symbol::Function(self.functions.len());
            define(function.line, &function.name, function.linkage, symbol)?;
            self.functions.push((module, function.clone()));
        }
        for (name, refusal) in &parsed.unsupported {
            define(
                refusal.line,
                name,
                Linkage::Internal,
                Symbol::Unsupported(self.refusals.len()),
            )?;
            self.refusals.push(refusal.clone());
        }
        let mut declared = Vec::new();
        for (linkage, variable) in &parsed.variables {
            let symbol = self
                .declare(variable, *linkage)
                .map_err(|why| SiteError::at(variable.line, why))?;
            define(variable.line, variable.name, *linkage, symbol)?;
            declared.push(symbol);
        }
        let installed_files = system_files::installed_files(parsed);
        self.modules.push(Module {
            text: text.clone(),
            header: parsed.header,
            symbols,
            system_files: system_files::system_files(parsed, text, installed_files.clone()),
            installed_files,
            has_sources: !parsed.files.is_empty(),

            sections: parsed
                .sections
                .iter()
                .map(|(name, body)| ((*name).to_owned(), body.clone()))
                .collect(),
            debug: OnceLock::new(),
            inner_variables: FxHashMap::default(),
        });
        Ok(declared)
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
}

fn define(
    symbols: &mut FxHashMap<String, Symbol>,
    name: &str,
    symbol: Symbol,
) -> Result<(), DecodeError> {
    let known = symbols.entry(name.to_owned()).or_insert(Symbol::Undefined);
    match (*known, symbol) {
        (Symbol::Undefined | Symbol::Builtin(_), _) => *known = symbol,
        (_, Symbol::Undefined)
        | (Symbol::Shared(0), Symbol::Shared(0))
        | (Symbol::Unsupported(_), Symbol::Unsupported(_)) => {}
        _ => return Err(NameProblem::DefinedTwice.of(name)),
    }
    Ok(())
}
