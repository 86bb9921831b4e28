//! The queues, memory and kernels that a pipeline has on one device.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use super::arena::Arena;
use super::replay::Replays;
use super::{DeviceTable, Grid, RunOptions};
use crate::Error;
use crate::backend::{Arg, DeviceKind, Download, Finding, HostMemory, Schedule};
use crate::conditions::DeviceConditions;
use crate::device::{Device, Launch, Module, Queue, View};
use crate::error::require;

/// The work-items that a GPU's multiprocessor is taken to hold at once.
const ITEMS_PER_UNIT: usize = 1024;
/// Spreading more than so many gains nothing.
const SPREAD_ITEMS_PER_UNIT: usize = 256;
const MAX_KEPT_SCRATCH: usize = 64 << 20;

/// What a pipeline has on one device, and lends to each of its batches or to one part of each.
pub(super) struct Workspace {
    pub queue: Queue,
    /// The first is for early copies of products, and the rest for late uploads and for launches.
    side_queues: Vec<Queue>,
    pub module: Module,
    group_size: u32,
    is_group_size_set: bool,
    pub smallest_group: AtomicU32,
    poison: Option<u8>,
    schedule: Schedule,
    /// Released when the next batch begins.
    pub products: Arena,
    /// Released after each stage.
    pub scratch: Arena,
    pub replays: Replays,
    /// The products that the latest batch has sent to the host, and which of its events they hold.
    pub acquired: Vec<DeviceTable>,
    pub events: Range<usize>,
    /// The conditions of the latest batch, which the next batch is likely to need too.
    pub conditions: Vec<DeviceConditions>,
}

impl Workspace {
    pub fn new(device: &Device, module: Module, options: &RunOptions) -> Result<Self, Error> {
        let group_size = options.group_size.unwrap_or(match device.info().kind {
            DeviceKind::Cpu => 32,
            DeviceKind::Gpu => 256,
            DeviceKind::Simulator => 128,
        });
        require!(
            RunOptions::GROUP_SIZES.contains(&group_size),
            "the group size must be a power of two from 32 to 1024, not {group_size}"
        );
        let queue = device.queue()?;
        queue.set_schedule(options.schedule)?;
        Ok(Self {
            side_queues: Vec::new(),
            module,
            group_size,
            is_group_size_set: options.group_size.is_some(),
            smallest_group: group_size.into(),
            poison: options.poison,
            schedule: options.schedule,
            products: Arena::new(queue.clone(), options.poison),
            scratch: Arena::new(queue.clone(), options.poison),
            queue,
            replays: Replays::default(),
            events: 0..0,
            acquired: Vec::new(),
            conditions: Vec::new(),
        })
    }

    pub fn side_queues(&mut self, numbers: Range<usize>) -> Result<&[Queue], Error> {
        while self.side_queues.len() < numbers.end {
            let queue = self.queue.device().queue()?;
            queue.set_schedule(self.schedule)?;
            self.side_queues.push(queue);
        }
        Ok(&self.side_queues[numbers])
    }

    /// Returns these side queues, after making them wait for the main queue's work so far.
    pub fn fork(&mut self, numbers: Range<usize>) -> Result<Vec<Queue>, Error> {
        let (queues, event) = (self.side_queues(numbers)?.to_vec(), self.queue.record()?);
        queues.iter().try_for_each(|queue| queue.wait(&*event))?;
        Ok(queues)
    }

    /// Holds the main queue back until the work so far of `queues` is done.
    pub fn join(&self, queues: &[Queue]) -> Result<(), Error> {
        queues.iter().try_for_each(|queue| self.queue.wait(&*queue.record()?))
    }

    pub fn take_findings(&self) -> impl Iterator<Item = Finding> {
        [&self.queue].into_iter().chain(&self.side_queues).flat_map(Queue::take_findings)
    }

    pub fn launch(
        &self,
        queue: &Queue,
        name: &str,
        grid: Grid,
        args: Vec<Arg>,
    ) -> Result<(), Error> {
        let kernel = self.module.kernel(name)?;
        let kernel_limit = 1 << kernel.info().max_group_size.max(1).ilog2();
        let group_size = self.group_size_for(grid).min(kernel_limit);
        self.smallest_group.fetch_min(group_size, Ordering::Relaxed);
        let groups = match grid {
            Grid::Items(items) | Grid::UnevenItems(items) => items.div_ceil(group_size as usize),
            Grid::Groups(groups) | Grid::GroupsSharing { groups, .. } => groups,
        };
        let groups = u32::try_from(groups)
            .map_err(|_| Error::Invalid(format!("`{name}` cannot run {groups} groups")))?;
        queue.launch(&kernel, Launch::new([groups, 1, 1], [group_size, 1, 1], args))
    }

    fn group_size_for(&self, grid: Grid) -> u32 {
        let device = self.queue.device().info();
        match grid {
            _ if self.is_group_size_set => self.group_size,
            Grid::UnevenItems(_) => self.group_size.min(64),
            Grid::GroupsSharing { groups: groups @ 1.., items }
                if device.kind == DeviceKind::Gpu =>
            {
                let room = device.compute_units as usize * ITEMS_PER_UNIT / groups;
                let size = (items / groups).next_power_of_two().min(1 << room.max(1).ilog2());
                size.clamp(128, 1024) as u32
            }
            _ => self.group_size,
        }
    }

    /// Releases a stage's scratch memory. A GPU without graphs keeps a small amount until the batch ends, because
    /// NVIDIA's OpenCL driver takes tens of microseconds for a launch whose sub-buffer overlaps an earlier one.
    pub fn end_stage(&mut self) -> Result<(), Error> {
        let device = self.queue.device().info();
        let keeps = device.kind == DeviceKind::Gpu
            && !device.graphs
            && self.scratch.used() <= MAX_KEPT_SCRATCH;
        if keeps { Ok(()) } else { self.scratch.release() }
    }

    pub fn spread_for(&self, items: usize) -> usize {
        let device = self.queue.device().info();
        let room = device.compute_units as usize * SPREAD_ITEMS_PER_UNIT / items.max(1);
        if device.kind == DeviceKind::Gpu { 1 << room.clamp(1, 32).ilog2() } else { 1 }
    }

    /// The number of cores, if the device is a CPU.
    pub fn cpu_cores(&self) -> Option<usize> {
        let device = self.queue.device().info();
        (device.kind == DeviceKind::Cpu).then_some(device.compute_units as usize)
    }

    /// Pinned memory for a copy to arrive in.
    pub fn landing(&self, bytes: usize) -> Result<Box<dyn HostMemory>, Error> {
        let mut memory = self.queue.device().pinned(bytes)?;
        if let Some(byte) = self.poison {
            // A reused block still holds the last run's answer, which would hide a lost copy.
            memory.bytes_mut().fill(byte);
        }
        Ok(memory)
    }

    /// Starts to copy `view`, all of which must have been written, after the main queue's work so far.
    pub fn read_back(&self, view: &View) -> Result<Download, Error> {
        self.queue.require_defined(view)?;
        self.download(&self.queue, view)
    }

    pub fn download(&self, queue: &Queue, view: &View) -> Result<Download, Error> {
        queue.download(view, self.landing(view.len())?, 0)
    }
}
