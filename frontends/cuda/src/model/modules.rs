//! Modules of device code, and their functions.

use std::sync::Arc;

use coincide_sim::direct::{self, Code};
use rustc_hash::FxHashMap;

use super::Handle;
use super::memory::Shared;
use crate::status::Outcome;

#[derive(Default)]
pub struct Module {
    /// For a module that the runtime has registered, the address of the description of its fat binary.
    pub wrapper: Option<u64>,
    /// A registered module is loaded when it is first needed.
    pub code: Option<Outcome<Arc<Loaded>>>,
    /// Whether it has been loaded, or that has failed, only to list its kernels in the coverage.
    pub is_surveyed: bool,
    /// For each managed variable, the address of the host's pointer to it, and that of its name.
    pub managed: Vec<(u64, u64)>,
    /// The address of each of those, by its index among the variables. All contexts share them.
    pub managed_addresses: FxHashMap<usize, u64>,
    /// The addresses of its variables in each context that has used it.
    pub variables: FxHashMap<Handle, Arc<[u64]>>,
    /// The functions that the driver API has asked for.
    pub functions: FxHashMap<String, Handle>,
}

pub struct Loaded {
    pub code: Arc<Code>,
    /// The index of each kernel, by its symbol.
    pub kernels: FxHashMap<String, usize>,
    /// The compute capability that it was compiled for.
    pub capability: u32,
}

/// What the driver's linker has been given.
#[derive(Default)]
pub struct Link {
    pub modules: Vec<String>,
    /// The most registers that the program allows a thread.
    pub registers: Option<u32>,
    /// What it has made of them, each with its address in the program.
    pub results: Vec<(u64, Shared)>,
}

pub struct Function {
    pub module: Handle,
    pub symbol: Symbol,
    pub kernel: Option<Arc<Kernel>>,
    /// The most dynamic shared memory, if the program has set that.
    pub shared_limit: Option<usize>,
    pub carveout: i32,
}

#[derive(Clone)]
pub enum Symbol {
    /// The address of its text in the program.
    At(u64),
    Known(String),
}

impl Function {
    pub fn new(module: Handle, symbol: Symbol) -> Self {
        Self { module, symbol, kernel: None, shared_limit: None, carveout: -1 }
    }
}

/// A function that has been decoded.
pub struct Kernel {
    pub module: Handle,
    pub symbol: String,
    /// As its author would write it.
    pub name: Arc<str>,
    pub code: Arc<direct::Kernel>,
    pub capability: u32,
}
