//! A program's code, whose kernels are decoded and shown to NVIDIA's assembler when they are first needed.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Once, OnceLock};

use coincide_checks::Tallies;
use coincide_compilers::check_target;
use coincide_compilers::ptxas::{Assembly, AssemblyError, Ptxas, Resources};
use coincide_core::backend::DeviceError;
use coincide_core::coverage::Coverage;
use coincide_ptx::program::Modes;
use coincide_ptx::{LoadError, ModuleText, Outline};
use rustc_hash::FxHashMap;

use crate::Profile;
use crate::kernel::Kernel;

type Assembled = Result<HashMap<String, Resources>, AssemblyError>;

/// How much of a program ptxas is asked about at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Assembling {
    Nothing,
    /// A whole program holds thousands of kernels that it never launches.
    EachKernel,
    WholeModule,
}

/// A program's code, which its reloaded copies share.
pub struct Code {
    /// Its names and its variables.
    pub outline: Outline,
    /// By each kernel's index among the functions, the kernel once it has been asked for.
    kernels: FxHashMap<usize, OnceLock<Arc<Kernel>>>,
    modules: Vec<ModuleText>,
    assembling: Assembling,
    capability: u32,
    has_nvidia_limits: bool,
    whole: OnceLock<Assembled>,
    unchecked: OnceLock<String>,
}

/// Prints a sentence from [`Code::unchecked`] on standard error, unless this process has printed one.
pub fn say_unchecked(sentence: &str) {
    static SAID: Once = Once::new();
    SAID.call_once(|| _ = writeln!(io::stderr(), "note: {sentence}"));
}

fn refusal(error: LoadError) -> DeviceError {
    DeviceError::Compile(error.to_string())
}

impl Code {
    /// Links `modules` for the hardware of `profile`, and decodes no kernel yet.
    pub(crate) fn link(
        modules: Vec<ModuleText>,
        modes: Modes,
        profile: &Profile,
        assembling: Assembling,
    ) -> Result<Self, DeviceError> {
        let (outline, capability) =
            (Outline::link(&modules, modes).map_err(refusal)?, profile.compute_capability);
        modules.iter().try_for_each(|module| check_target(&module.text, capability))?;
        let assembling = match assembling {
            _ if !profile.asks_ptxas => Assembling::Nothing,
            Assembling::WholeModule if modules.len() > 1 => Assembling::EachKernel,
            wanted => wanted,
        };
        Ok(Self {
            kernels: outline.kernels().map(|(index, _)| (index, OnceLock::new())).collect(),
            outline,
            modules,
            assembling,
            capability,
            has_nvidia_limits: modes.has_nvidia_limits,
            whole: OnceLock::new(),
            unchecked: OnceLock::new(),
        })
    }

    /// The kernel with `index`, which the first call decodes.
    pub fn kernel(&self, index: usize) -> Result<Arc<Kernel>, DeviceError> {
        let known = &self.kernels[&index];
        if let Some(kernel) = known.get() {
            return Ok(kernel.clone());
        }
        let program = coincide_ptx::decode(&self.outline, index).map_err(refusal)?;
        let kernel = Kernel::new(program, self.resources(index)?.as_ref(), self.has_nvidia_limits);
        Ok(known.get_or_init(|| kernel.into()).clone())
    }

    /// The PTX of the module that has the kernel with `index`, unless the kernel needs another module too.
    pub(crate) fn own_module(&self, index: usize) -> Option<Arc<str>> {
        let (module, name) = self.outline.definition(index);
        let own = &self.modules[module];
        let runs_alone = || {
            let outline = Outline::link(std::slice::from_ref(own), Modes::default()).ok()?;
            let (index, _) = outline.kernels().find(|(_, symbol)| *symbol == name)?;
            coincide_ptx::decode(&outline, index).ok()
        };
        (self.modules.len() == 1 || runs_alone().is_some()).then(|| own.text.clone())
    }

    /// For each of its kernels that can be decoded, the coverage that it has before it runs.
    pub(crate) fn unreached(&self) -> impl Iterator<Item = Coverage> {
        let programs = self
            .outline
            .kernels()
            .filter_map(|(index, _)| coincide_ptx::decode(&self.outline, index).ok());
        programs.map(|program| Tallies::unreached(&program))
    }

    /// If ptxas could not be asked about a kernel so far, a sentence that says what that leaves unchecked.
    pub fn unchecked(&self) -> Option<&str> {
        self.unchecked.get().map(String::as_str)
    }

    fn resources(&self, index: usize) -> Result<Option<Resources>, DeviceError> {
        let (module, name) = self.outline.definition(index);
        let ModuleText { path, text } = &self.modules[module];
        let assemble = |kernel| {
            let (path, is_partial) =
                (path.as_deref().unwrap_or("the compiler's PTX"), self.modules.len() > 1);
            Ptxas::find()?.assemble(Assembly {
                ptx: text,
                path,
                capability: self.capability,
                kernel,
                is_partial,
            })
        };
        let assembled = match self.assembling {
            Assembling::Nothing => return Ok(None),
            Assembling::EachKernel => &assemble(Some(name)),
            Assembling::WholeModule => self.whole.get_or_init(|| assemble(None)),
        };
        match assembled {
            Ok(all) => Ok(all.get(name).cloned()),
            Err(refused @ AssemblyError::Refused(_)) => {
                Err(DeviceError::Compile(refused.to_string()))
            }
            Err(why) => {
                self.unchecked.get_or_init(|| why.to_string());
                Ok(None)
            }
        }
    }
}
