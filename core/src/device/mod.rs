//! The API that host code uses. It validates each call once, and then passes it to the backend.

mod conditions_cache;
#[doc(hidden)]
pub mod cpp_names;
mod kernel;
mod module;
mod pinned;
mod queue;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use kernel::{Kernel, Launch};
pub use module::Module;
pub use queue::Queue;

pub use crate::backend::view::View;

use crate::Error;
use crate::backend::view::DeviceId;
use crate::backend::{Backend, DeviceError, DeviceInfo, HostMemory, Mark};
use crate::error::require;
use crate::program::{CompileOptions, Int64Use, Language, Math, Program, Source};
use conditions_cache::ConditionsCache;
use pinned::PinnedPool;

/// An open device. Clones share it, and it may be used from many threads.
#[derive(Clone)]
pub struct Device {
    backend: Arc<dyn Backend>,
    pinned: Arc<PinnedPool>,
    modules: Arc<Mutex<HashMap<ModuleKey, Module>>>,
    pub(crate) conditions: Arc<ConditionsCache>,
}

/// A source's language and text, its options and whether it is sliceable.
type ModuleKey = (Language, String, CompileOptions, bool);

impl Device {
    /// Takes over an opened backend.
    pub fn new(backend: Box<dyn Backend>) -> Self {
        let (pinned, modules, conditions) = Default::default();
        Self { backend: backend.into(), pinned, modules, conditions }
    }

    /// The device's properties and limits.
    pub fn info(&self) -> &DeviceInfo {
        self.backend.info()
    }

    /// Allocates device memory with undefined contents. Messages refer to it by `name`.
    pub fn allocate(&self, name: &str, bytes: usize) -> Result<View, Error> {
        if bytes > self.info().max_allocation {
            return Err(DeviceError::OutOfMemory(bytes).into());
        }
        let allocation = self.backend.allocate(bytes.max(1))?;
        Ok(View::whole(name, self.id(), allocation, bytes))
    }

    /// Returns pinned host memory with undefined contents. When it is dropped, it goes back to a
    /// pool for later calls.
    pub fn pinned(&self, bytes: usize) -> Result<Box<dyn HostMemory>, Error> {
        Ok(self.pinned.take(&*self.backend, bytes)?)
    }

    /// Creates an in-order queue.
    pub fn queue(&self) -> Result<Queue, Error> {
        Ok(Queue::new(self.clone(), self.backend.create_queue()?))
    }

    /// Compiles the source of `program` in the language that this device prefers. Asking again
    /// returns the same module, unless one of the program's headers has changed.
    pub fn compile(&self, program: &Program) -> Result<Module, Error> {
        let source = self.info().source_for(program)?;
        let build = |sliceable| {
            let compiled = self.backend.compile(source, &program.options)?;
            Ok(Module::new(self, compiled, sliceable))
        };
        if source.language() == Language::Rust {
            return build(false);
        }
        let key = (
            source.language(),
            [source.text(), source.headers(&program.options).hash()].concat(),
            program.options.clone(),
            program.sliceable,
        );
        let mut modules = lock(&self.modules);
        if let Some(module) = modules.get(&key) {
            return Ok(module.clone());
        }
        let module = build(program.sliceable)?;
        modules.insert(key, module.clone());
        Ok(module)
    }

    /// Returns the address at which kernels find `view`, for use as a pointer inside a struct. The
    /// address does not keep the allocation alive. An empty view gives the null pointer.
    ///
    /// # Errors
    /// [`Error::Unsupported`] unless the device has [`DeviceInfo::addresses`].
    pub fn address(&self, view: &View) -> Result<u64, Error> {
        require!(view.device == self.id(), "`{}` is on another device", view.name());
        if !self.info().addresses {
            return Err(Error::Unsupported("the device does not reveal addresses".into()));
        }
        Ok(if view.is_empty() { 0 } else { self.backend.address(view)? })
    }

    /// On a simulator, returns the source location at which a kernel last wrote element `index` of
    /// `view`, followed by any atomic operation whose order may have decided the value.
    pub fn last_write(&self, view: &View, index: usize) -> Vec<Mark> {
        let size = view.element_size().unwrap_or(1);
        let element = view.part(view.name(), index.saturating_mul(size), size).ok();
        let element = element.filter(|_| view.device == self.id());
        element.map(|element| self.backend.last_write(&element)).unwrap_or_default()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.id() == other.id()
    }

    fn id(&self) -> DeviceId {
        DeviceId(Arc::as_ptr(&self.backend).addr())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Device({})", self.info().name)
    }
}

impl DeviceInfo {
    /// The source of `program` that this device would compile.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the device has none of its languages, cannot keep its maths, or
    /// lacks the 64-bit integers that it needs.
    pub fn source_for<'a>(&self, program: &'a Program) -> Result<&'a Source, Error> {
        if program.options.math == Math::Strict && !self.exact_division {
            let reason = "the device has no correctly rounded division and square root";
            return Err(Error::Unsupported(reason.into()));
        }
        if self.lacks_int64 && program.needs_int64() {
            return Err(Error::Unsupported(Int64Use::REASON.into()));
        }
        let in_language = |language: &Language| {
            let mut sources = program.sources.iter();
            sources.find(|source| source.language() == *language)
        };
        self.languages.iter().find_map(in_language).ok_or_else(|| {
            let offered = program.sources.iter().map(|source| source.language().to_string());
            let offered: Vec<_> = offered.collect();
            let mut missing = self.missing_compilers.iter();
            Error::Unsupported(
                match missing.find(|(language, _)| in_language(language).is_some()) {
                    Some((_, why)) => why.to_string(),
                    None => format!("the device does not run {}", offered.join(" or ")),
                },
            )
        })
    }
}

/// Locks a cache, which a panic elsewhere cannot have left inconsistent.
pub(crate) fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}
