//! What all threads of a process share. Both APIs work on this one model.

pub mod arrays;
pub mod contexts;
pub mod graphs;
pub mod memory;
pub mod modules;
pub mod properties;
pub mod streams;
pub mod work;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use coincide_frontend::Settings;
use coincide_sim::direct::{Gpu, Point};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::guard::Guard;
use crate::status::{Failure, Outcome, Status};
use coincide_frontend::calls::CallId;
use coincide_frontend::findings::{Origin, Reporter};
use contexts::{Context, Device};
use graphs::Graphs;
use memory::Allocations;
use modules::{Function, Link, Loaded, Module};
use streams::{DeviceEvent, Stream};
use work::{Callback, HostJob};

/// What the program holds in place of a stream, an event, a graph or the like. None is used twice.
pub type Handle = u64;

/// The objects of one kind, by their handles.
pub struct Table<T>(pub FxHashMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

fn unknown_handle() -> Failure {
    Status::INVALID_HANDLE.because("its handle was never created, or has been destroyed")
}

impl<T> Table<T> {
    pub fn get(&mut self, handle: Handle) -> Outcome<&mut T> {
        self.0.get_mut(&handle).ok_or_else(unknown_handle)
    }

    pub fn remove(&mut self, handle: Handle) -> Outcome<T> {
        self.0.remove(&handle).ok_or_else(unknown_handle)
    }
}

/// A launch that has ended early, after which the devices run nothing more.
pub struct Breakdown {
    pub status: Status,
    pub message: String,
    pub origin: Origin,
    /// Whether the host has waited since, so that calls return the status.
    pub is_sticky: bool,
    /// Whether the program has looked at the status.
    pub is_known: bool,
}

/// How far the callbacks have come.
#[derive(Default)]
pub struct Callbacks {
    pub has_thread: bool,
    /// Those whose turn has come.
    pub due: VecDeque<(Callback, Point)>,
    pub is_running: bool,
}

pub struct Model {
    pub settings: Settings,
    pub gpu: Gpu<HostJob>,
    pub reporter: Reporter,
    pub guard: Guard,
    pub devices: Vec<Device>,
    pub contexts: Table<Context>,
    pub streams: Table<Stream>,
    pub events: Table<DeviceEvent>,
    pub allocations: Allocations,
    pub modules: Table<Module>,
    /// The runtime's functions have the address of their host stub as their handle.
    pub functions: Table<Function>,
    /// For the address of each registered host variable, its module and the address of its name.
    pub symbols: FxHashMap<u64, (Handle, u64)>,
    pub links: Table<Link>,
    /// If coverage is counted, all code that has been loaded.
    pub all_code: Vec<Arc<Loaded>>,
    /// For the description of each registered module, the addresses of its fat binaries.
    pub fat_binaries: FxHashMap<u64, Vec<u64>>,
    pub graphs: Graphs,
    /// The launches of kernels that could signal to the host, whose accesses to its memory are not guarded.
    pub signalling_calls: FxHashSet<CallId>,
    /// Whether such a launch has written the host's memory, since this was last cleared.
    pub has_signalled: bool,
    pub callbacks: Callbacks,
    /// Since when the program may be waiting, without a call, for work to go on.
    pub unattended_since: Option<Instant>,
    pub last_enqueued: Instant,
    pub breakdown: Option<Breakdown>,
    /// The failures that each thread has not asked about, with their counts.
    pub unasked: IndexMap<(usize, CallId, Status), (Failure, u64)>,

    /// The address of each text that the program has been given.
    pub texts: FxHashMap<String, u64>,
    pub is_initialised: bool,
    /// Whether the runtime API has been called, which keeps the primary contexts alive.
    pub is_runtime_used: bool,
    /// Whether the process was forked from one that was initialised, and so cannot use the device.
    pub is_forked: bool,
    pub created_streams: u32,
    last_handle: Handle,
}

impl Model {
    pub fn new(settings: Settings, reporter: Reporter) -> Self {
        let mut model = Self {
            gpu: settings.gpu(),
            settings,
            reporter,
            guard: Guard::default(),
            devices: Vec::new(),
            contexts: Table::default(),
            streams: Table::default(),
            events: Table::default(),
            allocations: Allocations::default(),
            modules: Table::default(),
            functions: Table::default(),
            symbols: FxHashMap::default(),
            links: Table::default(),
            all_code: Vec::new(),
            fat_binaries: FxHashMap::default(),
            graphs: Graphs::default(),
            signalling_calls: FxHashSet::default(),
            has_signalled: false,
            callbacks: Callbacks::default(),
            unattended_since: None,
            last_enqueued: Instant::now(),
            breakdown: None,
            unasked: IndexMap::new(),

            texts: FxHashMap::default(),
            is_initialised: false,
            is_runtime_used: false,
            is_forked: false,
            created_streams: 0,
            // No program has memory here, so a handle is never mistaken for the address of a function.
            last_handle: 1 << 43,
        };
        (0..model.settings.devices).for_each(|_| model.add_device());
        model
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    /// The error that every call now returns, if there is one.
    pub fn sticky(&self) -> Outcome {
        self.breakdown.as_ref().filter(|it| it.is_sticky).map_or(Ok(()), |it| Err(it.status.into()))
    }
}
