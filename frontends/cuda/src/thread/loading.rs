//! Takes PTX from the program, and finds kernels and variables in it.

use std::sync::Arc;

use coincide_compilers::cuobjdump::{Cuobjdump, EmbeddedPtx};
use coincide_compilers::{check_target, target_of};
use coincide_core::backend::DeviceError;
use coincide_core::device::cpp_names;
use coincide_sim::direct::variable_name;

use super::Caller;
use crate::model::Handle;
use crate::model::memory::Kind;
use crate::model::modules::{Kernel, Loaded, Symbol};
use crate::status::{Failure, Outcome, Status};
use coincide_frontend::Event;

/// What linking gives is the text of its modules, with this between them.
pub const MODULE_SEPARATOR: &str = "\n// The next module follows.\n";

const ADD_PTX: &str = "compile it with `-arch=sm_80` or `-arch=compute_80`, which both keep PTX; in CMake, set `CMAKE_CUDA_ARCHITECTURES` to 80";
/// The newest target for which NVIDIA's headers use only what the simulator has.
const WHOLE_TARGET: u32 = 89;
const MAX_IMAGE_BYTES: usize = 1 << 30;
/// The first word of the description of a fat binary, which NVIDIA's `fatbinary_section.h` declares.
const WRAPPER_MAGIC: u32 = 0x4662_43b1;
/// The version of such a description that also lists the fat binaries which were linked.
const LINKED_VERSION: u64 = 2;

impl Caller<'_> {
    /// The addresses of the fat binaries that hold the PTX for a `wrapper`.
    fn fat_binaries(&mut self, wrapper: u64) -> Outcome<Vec<u64>> {
        let [head, own, list]: [u64; 3] = self.read(wrapper)?;
        if head >> 32 != LINKED_VERSION {
            return Ok(vec![own]);
        }
        let linked = (list..).step_by(8).map(|place| self.read::<u64>(place));
        linked.take_while(|address| !matches!(address, Ok(0))).collect()
    }

    /// The best PTX of a fat binary, if it has any.
    fn ptx_of(&mut self, bytes: &[u8]) -> Outcome<Option<String>> {
        let listed = Cuobjdump::find().map(|tool| tool.ptx(bytes)).map_err(|why| {
            self.model.reporter.send(Event::MissingTool(why.to_string()));
            Status::NO_IMAGE.reported()
        })?;
        let listed = listed.map_err(|why| {
            self.refuse_with(
                Status::INVALID_IMAGE,
                format!("cuobjdump cannot read the program's device code: {why}"),
            )
        })?;
        // A GPU would take the newest that it can run, but the simulator lacks parts of later targets.
        let own = self.model.settings.profile.compute_capability;
        let rank = |EmbeddedPtx { capability, text }: &EmbeddedPtx| {
            (
                check_target(text, own).is_err(),
                *capability > WHOLE_TARGET,
                capability.abs_diff(WHOLE_TARGET),
            )
        };
        Ok(listed.into_iter().min_by_key(rank).map(|ptx| ptx.text))
    }

    fn refuse_machine_code(&mut self, what: &str, mend: &str) -> Failure {
        self.refuse_with(
            Status::NO_IMAGE,
            format!("{what} has only machine code, and coincide runs PTX; {mend}"),
        )
    }

    /// The PTX modules of an `image`, which is text or a fat binary.
    pub fn modules_in(&mut self, image: &[u8]) -> Outcome<Vec<String>> {
        if is_text(image) {
            let text = image.split(|&byte| byte == 0).next().unwrap_or_default();
            return Ok(String::from_utf8_lossy(text)
                .split(MODULE_SEPARATOR)
                .map(str::to_owned)
                .collect());
        }
        let ptx = if image.starts_with(b"\x7fELF") { None } else { self.ptx_of(image)? };
        let mend = "load PTX in its place, such as that of `nvrtcGetPTX` or `nvcc -ptx`; for numba-cuda, uninstall nvJitLink";
        ptx.map(|ptx| vec![ptx])
            .ok_or_else(|| self.refuse_machine_code("a module that the program loads", mend))
    }

    /// Likewise for an image at `address`, whose size the program does not give.
    pub fn modules_at(&mut self, address: u64) -> Outcome<Vec<String>> {
        let start: [u8; 4] = self.read(address)?;
        if u32::from_le_bytes(start) == WRAPPER_MAGIC {
            return self.registered_modules(address);
        }
        let image = match &start {
            b"\x7fELF" => start.to_vec(),
            _ if is_text(&start) => self.read_text(address)?.into_bytes(),
            _ => self.read_parts(&[(
                address,
                self.model.reporter.calls.readable_at(address).min(MAX_IMAGE_BYTES),
            )])?,
        };
        self.modules_in(&image)
    }

    fn registered_modules(&mut self, wrapper: u64) -> Outcome<Vec<String>> {
        let (own, mut modules) = (self.fat_binaries(wrapper)?, Vec::new());
        // One fat binary ends no later than the next one starts.
        let mut starts = own.clone();
        for other in
            Vec::from_iter(self.model.modules.0.values().filter_map(|module| module.wrapper))
        {
            if !self.model.fat_binaries.contains_key(&other) {
                let found = self.fat_binaries(other)?;
                self.model.fat_binaries.insert(other, found);
            }
            starts.extend(&self.model.fat_binaries[&other]);
        }
        for start in own {
            let to_next = starts
                .iter()
                .filter(|&&other| other > start)
                .min()
                .map_or(usize::MAX, |next| (next - start) as usize);
            let len =
                self.model.reporter.calls.readable_at(start).min(to_next).min(MAX_IMAGE_BYTES);
            let image = self.read_parts(&[(start, len)])?;
            modules.extend(self.ptx_of(&image)?);
        }
        // NVIDIA's device runtime is linked into a program with PTX for the newest GPU only.
        let capability = self.model.settings.profile.compute_capability;
        let fits = |ptx: &String| check_target(ptx, capability).is_ok();
        if modules.iter().any(fits) {
            modules.retain(fits);
        }
        if modules.is_empty() {
            let file = self
                .model
                .reporter
                .calls
                .file_at(wrapper)
                .map_or("the program".into(), |file| file.display().to_string());
            return Err(self.refuse_machine_code(&file, ADD_PTX));
        }
        Ok(modules)
    }

    /// Links `modules` of PTX.
    pub fn link(&mut self, modules: Vec<String>) -> Outcome<Arc<Loaded>> {
        let capability = modules.first().and_then(|text| target_of(text)).unwrap_or_default().0;
        let code = self.model.gpu.load(modules).map_err(|error| {
            self.refuse_with(
                Status::INVALID_PTX,
                format!("the simulator cannot load the program's PTX: {}", cause(error)),
            )
        })?;
        let kernels =
            code.outline.kernels().map(|(index, symbol)| (symbol.to_owned(), index)).collect();
        let loaded = Arc::new(Loaded { code: code.into(), kernels, capability });
        if self.model.settings.profile.counts_coverage {
            self.model.all_code.push(loaded.clone());
        }
        Ok(loaded)
    }

    /// If coverage is counted, loads the modules that nothing has needed, while the program is still there to be read.
    pub fn survey_modules(&mut self) {
        if !self.model.settings.profile.counts_coverage {
            return;
        }
        let modules = self
            .model
            .modules
            .0
            .iter_mut()
            .filter(|(_, it)| it.wrapper.is_some() && it.code.is_none());
        let new = modules.filter_map(|(&handle, it)| {
            (!std::mem::replace(&mut it.is_surveyed, true)).then_some(handle)
        });
        let new = Vec::from_iter(new);
        self.model.reporter.is_lenient = true;
        for module in new {
            // One that cannot be loaded is refused only if the program comes to need it.
            if self.code(module).is_err() {
                self.model.modules.get(module).into_iter().for_each(|module| module.code = None);
            }
        }
        self.model.reporter.is_lenient = false;
    }

    /// The code of a `module`, which the first call loads.
    pub fn code(&mut self, module: Handle) -> Outcome<Arc<Loaded>> {
        if let Some(known) = &self.model.modules.get(module)?.code {
            return known.clone();
        }
        let code = self.registered_modules(module).and_then(|modules| self.link(modules));
        self.model.modules.get(module)?.code.insert(code).clone()
    }

    /// The kernel of a `function`, which the first call decodes.
    pub fn kernel(&mut self, function: Handle) -> Outcome<Arc<Kernel>> {
        let known = self
            .model
            .functions
            .get(function)
            .map_err(|_| Status::INVALID_HANDLE.because("that is no kernel"))?;
        if let Some(kernel) = &known.kernel {
            return Ok(kernel.clone());
        }
        let (module, symbol) = (known.module, known.symbol.clone());
        let symbol = match symbol {
            Symbol::At(address) => self.read_text(address)?,
            Symbol::Known(symbol) => symbol,
        };
        let (loaded, name) = (self.code(module)?, cpp_names::short(&symbol));
        let index = *loaded
            .kernels
            .get(&symbol)
            .ok_or_else(|| self.refuse_machine_code(&format!("`{name}`"), ADD_PTX))?;
        let was_checked = loaded.code.unchecked().is_none();
        let code = loaded
            .code
            .kernel(index)
            .map_err(|error| self.refuse(format!("`{name}` cannot run: {}", cause(error))))?;
        if let Some(unchecked) = loaded.code.unchecked().filter(|_| was_checked) {
            self.model.reporter.send(Event::Unchecked(unchecked.into()));
        }
        let kernel = Arc::new(Kernel {
            module,
            symbol,
            name: name.into(),
            code,
            capability: loaded.capability,
        });
        Ok(self.model.functions.get(function)?.kernel.insert(kernel).clone())
    }

    /// The addresses of the variables of a `module` in a `context`, which the first call allocates.
    pub fn variables(&mut self, module: Handle, context: Handle) -> Outcome<Arc<[u64]>> {
        if let Some(known) = self.model.modules.get(module)?.variables.get(&context) {
            return Ok(known.clone());
        }
        let (loaded, call) = (self.code(module)?, self.call_id()?);
        let managed = self.model.modules.get(module)?.managed.clone().into_iter();
        let managed = managed
            .map(|(pointer, name)| Ok((self.read_text(name)?, pointer)))
            .collect::<Outcome<Vec<_>>>()?;
        let (mut addresses, mut fresh) = (Vec::new(), Vec::new());
        for (index, variable) in loaded.code.outline.variables.iter().enumerate() {
            let (name, len) =
                (cpp_names::short(variable_name(&variable.name)), variable.bytes.max(1));
            let pointer = managed
                .iter()
                .find(|(symbol, _)| *symbol == variable.name && !variable.is_replaced);
            let known = self.model.modules.get(module)?.managed_addresses.get(&index).copied();
            fresh.push(known.is_none());
            addresses.push(match (known, pointer) {
                (Some(address), _) => address,
                (None, Some(&(_, pointer))) => {
                    let address = self.allocate_shared(len, name, Kind::Managed)?;
                    self.write(pointer, &address.to_le_bytes())?;
                    *self
                        .model
                        .modules
                        .get(module)?
                        .managed_addresses
                        .entry(index)
                        .or_insert(address)
                }
                (None, None) => self.model.allocate(
                    (context, call),
                    len,
                    Kind::Variable,
                    name,
                    Some(variable),
                )?,
            });
        }
        for ((variable, &address), _) in loaded
            .code
            .outline
            .variables
            .iter()
            .zip(&addresses)
            .zip(fresh)
            .filter(|&(_, is_fresh)| is_fresh)
        {
            self.model.gpu.initialise(variable, address, &addresses);
        }
        Ok(self
            .model
            .modules
            .get(module)?
            .variables
            .entry(context)
            .or_insert(addresses.into())
            .clone())
    }

    /// The address and the size of the variable of a `module` with this `symbol`, in the current context.
    pub fn variable(&mut self, module: Handle, symbol: &str) -> Outcome<(u64, usize)> {
        let (context, loaded) = (self.context()?, self.code(module)?);
        let variables = &loaded.code.outline.variables;
        let index = variables.iter().position(|it| it.name == symbol && !it.is_replaced);
        let index = index.ok_or_else(|| {
            Status::INVALID_SYMBOL.because(format!("the module has no variable `{symbol}`"))
        })?;
        Ok((self.variables(module, context)?[index], variables[index].bytes))
    }

    /// Likewise for the variable that the runtime API names by its twin on the `host`.
    pub fn symbol(&mut self, host: u64) -> Outcome<(u64, usize)> {
        if let Some(&(module, name)) = self.model.symbols.get(&host) {
            let name = self.read_text(name)?;
            return self.variable(module, &name);
        }
        let is_managed = self
            .model
            .modules
            .0
            .values()
            .any(|module| module.managed_addresses.values().any(|&it| it == host));
        let managed = self.model.allocations.live.get(&host).filter(|_| is_managed);
        managed.map(|it| (it.start, it.len)).ok_or_else(|| {
            Status::INVALID_SYMBOL.because("that is no `__device__` or `__constant__` variable")
        })
    }
}

/// What is wrong with some PTX, without the words that introduce a compiler's error.
fn cause(error: DeviceError) -> String {
    match error {
        DeviceError::Compile(cause) | DeviceError::Unsupported(cause) => cause,
        other => other.to_string(),
    }
}

fn is_text(image: &[u8]) -> bool {
    image
        .iter()
        .take(4)
        .all(|&byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace() || byte == 0)
}
