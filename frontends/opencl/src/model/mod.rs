//! What all threads of a process share.

pub mod builds;
pub mod commands;
pub mod formats;
mod host_uses;
pub mod memory;
pub mod objects;
pub mod options;
pub mod programs;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Instant;

use coincide_frontend::Settings;
use coincide_frontend::findings::Reporter;
use coincide_sim::direct::{Gpu, Point, Work};

use commands::{Command, Job, Watch};
use host_uses::HostUses;
use objects::{Callback, Handle, Objects};

pub struct Model {
    pub settings: Settings,
    pub gpu: Gpu<Job>,
    pub reporter: Reporter,
    pub objects: Objects,
    /// The address of the dispatch table, once the loader has looked for the driver.
    pub table: u64,
    pub platform: Handle,
    pub devices: Vec<Handle>,
    /// The commands that depend on a user event which has no status yet, in the order of their enqueueing.
    pub held: Vec<Command>,
    /// The host's memory that pending transfers use.
    pub watches: Vec<Watch>,
    /// Those of commands that are held back. The host may fill their memory until it sets the user event.
    pub held_watches: Vec<Watch>,
    pub host_uses: HostUses,
    /// The memory objects whose views are open only for the driver's sake.
    pub opened_for_driver: BTreeSet<Handle>,
    /// By its address in the program, each memory object's own room for mapping it.
    pub views: BTreeMap<u64, Handle>,
    /// The memory objects that are mapped.
    pub mapped: Vec<Handle>,
    /// The callbacks of events whose turn has come, each with what the program learns from it.
    pub due: VecDeque<(Callback, Option<Point>)>,
    pub has_thread: bool,
    pub callback_thread: Option<ThreadId>,
    /// The launches that have ended early, until their commands end.
    pub failed: Vec<Work>,
    /// The bytes of all buffers and images.
    pub used_bytes: usize,
    /// Whether the program may be waiting, without a call, for commands to run.
    pub is_unattended: bool,
    pub last_enqueued: Instant,
    /// The time from which events count.
    pub start: Instant,
    /// If coverage is counted, all code that has been built.
    pub all_code: Vec<Arc<builds::Executable>>,
    /// The texts of all sources, by the name of their first kernel.
    pub source_names: BTreeMap<String, Vec<Arc<str>>>,
    pub queue_count: u32,
    pub mapping_count: u32,
    counter: u32,
}

impl Model {
    pub fn new(settings: Settings, reporter: Reporter) -> Self {
        Self {
            gpu: settings.gpu(),
            settings,
            reporter,
            objects: Objects::default(),
            table: 0,
            platform: 0,
            devices: Vec::new(),
            held: Vec::new(),
            watches: Vec::new(),
            held_watches: Vec::new(),
            host_uses: HostUses::default(),
            opened_for_driver: BTreeSet::new(),
            views: BTreeMap::new(),
            mapped: Vec::new(),
            due: VecDeque::new(),
            has_thread: false,
            callback_thread: None,
            failed: Vec::new(),
            used_bytes: 0,
            is_unattended: false,
            last_enqueued: Instant::now(),
            start: Instant::now(),
            all_code: Vec::new(),
            source_names: BTreeMap::new(),
            queue_count: 0,
            mapping_count: 0,
            counter: 0,
        }
    }

    /// A number that messages can tell a memory object by.
    pub fn next_number(&mut self) -> u32 {
        self.counter = self.counter % (1 << 31) + 1;
        self.counter
    }
}
