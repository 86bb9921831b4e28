//! Compiled programs, and looking up their kernels and variables by name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Device, DeviceId, Kernel, View, cpp_names, lock};
use crate::Error;
use crate::backend::{Backend, Compiled, DeviceError};

/// A program, compiled for one device. Clones share its variables.
#[derive(Clone)]
pub struct Module {
    backend: Arc<dyn Backend>,
    device: DeviceId,
    compiled: Compiled,
    sliceable: bool,
    kernels: Arc<Mutex<HashMap<String, Kernel>>>,
}

impl Module {
    pub(super) fn new(device: &Device, compiled: Compiled, sliceable: bool) -> Self {
        Self {
            backend: device.backend.clone(),
            device: device.id(),
            compiled,
            sliceable,
            kernels: Arc::default(),
        }
    }

    /// The options that the compiler received.
    pub fn compile_options(&self) -> &str {
        &self.compiled.options
    }

    /// Whether an earlier run compiled it, and it came from the disk cache.
    pub fn is_from_cache(&self) -> bool {
        self.compiled.from_cache
    }

    /// The same program with variables of its own, which have their initial values.
    pub fn reloaded(&self) -> Result<Self, Error> {
        let module = self.backend.reload(&self.compiled.module)?;
        let compiled = Compiled { module, ..self.compiled.clone() };
        Ok(Self { compiled, kernels: Arc::default(), ..self.clone() })
    }

    /// Looks up a kernel by its symbol or its C++ name, such as `ns::scan<unsigned>`.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let mut kernels = lock(&self.kernels);
        if let Some(kernel) = kernels.get(name) {
            return Ok(kernel.clone());
        }
        let (handle, info) =
            look_up(name, |symbol| self.backend.kernel(&self.compiled.module, symbol))?;
        let kernel = Kernel {
            name: name.into(),
            device: self.device,
            handle,
            info: Arc::new(info),
            sliceable: self.sliceable,
        };
        kernels.insert(name.to_owned(), kernel.clone());
        Ok(kernel)
    }

    /// Looks up a `__device__` or `__constant__` variable by its symbol or its C++ name.
    pub fn variable(&self, name: &str) -> Result<View, Error> {
        let (allocation, bytes) =
            look_up(name, |symbol| self.backend.variable(&self.compiled.module, symbol))?;
        Ok(View::whole(name, self.device, allocation, bytes))
    }
}

/// Tries `name` as a symbol, and then as the C++ name of one of those that the backend offers.
fn look_up<T>(name: &str, find: impl Fn(&str) -> Result<T, DeviceError>) -> Result<T, Error> {
    let mut found = find(name);
    if let Err(
        DeviceError::NoSuchKernel { candidates, .. }
        | DeviceError::NoSuchVariable { candidates, .. },
    ) = &mut found
    {
        let named = candidates.iter().filter(|symbol| cpp_names::is_called(symbol, name));
        match named.collect::<Vec<_>>()[..] {
            [] => *candidates = cpp_names::distinct(candidates),
            [symbol] => return Ok(find(symbol)?),
            ref overloads => {
                let full: Vec<_> = overloads.iter().map(|symbol| cpp_names::full(symbol)).collect();
                let choices = full.join("` or `");
                return Err(Error::Invalid(format!("`{name}` is ambiguous; write `{choices}`")));
            }
        }
    }
    Ok(found?)
}
