use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use super::arena::Arena;
use super::{Batch, Chain, DeviceTable, Pending, Settings, Stage};
use crate::Error;
use crate::backend::{DeviceKind, Event, Finding, Mark, Schedule};
use crate::conditions::DeviceConditions;
use crate::device::{Device, Module, Queue};
use crate::error::require;
use crate::table::{Schema, Table};

/// Ways to run a chain, none of which may change its products.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Work-items in a group: a power of two from 32 to 1024, lowered for a kernel that cannot
    /// have so many. By default it suits the device.
    pub group_size: Option<u32>,
    /// A byte that all device and pinned memory starts with, so that a value never written shows.
    pub poison: Option<u8>,
    /// Runs each launch as slices of this many groups, last slice first.
    pub slice_groups: Option<NonZeroU32>,
    /// The order in which a simulator runs each launch.
    pub schedule: Schedule,
    /// Whether to record [`Pipeline::stage_times`].
    pub timed: bool,
}

impl RunOptions {
    /// The group sizes that every chain must be correct for.
    pub const GROUP_SIZES: [u32; 6] = [32, 64, 128, 256, 512, 1024];
}

/// Which products reach the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wanted {
    /// Those of every stage, in order.
    All,
    /// The results: those of the last stage, after those of any that [`Stage::deliver`].
    Final,
}

impl Wanted {
    /// Those of a chain's `stages` whose products these are.
    pub fn among(self, stages: &[Stage]) -> impl Iterator<Item = &Stage> {
        let is_wanted = move |(number, stage): &(usize, &Stage)| {
            self == Self::All || stage.delivers || *number == stages.len()
        };
        (1..).zip(stages).filter(is_wanted).map(|(_, stage)| stage)
    }
}

/// What a pipeline lends to each of its batches.
pub(super) struct Workspace {
    pub queue: Queue,
    pub module: Module,
    pub group_size: u32,
    pub smallest_group: AtomicU32,
    pub poison: Option<u8>,
    pub slice_groups: Option<NonZeroU32>,
    /// Released when the next batch begins.
    pub products: Arena,
    /// Released after each stage.
    pub scratch: Arena,
    pub peak_bytes: usize,
    /// The products that the latest batch has sent to the host.
    pub acquired: Vec<DeviceTable>,
    /// Those of the latest batch, which the next one is likely to want too.
    pub conditions: Vec<DeviceConditions>,
    /// If it is timed, the events before, between and after the latest batch's stages.
    pub marks: Option<Vec<Arc<dyn Event>>>,
}

/// A chain, ready to run on one device, with a queue and memory of its own.
///
/// Batches of one pipeline run in order. Batches of several, on one device, overlap.
pub struct Pipeline {
    input: Schema,
    stages: Vec<Stage>,
    workspace: Workspace,
}

impl Pipeline {
    /// Compiles `chain` for `device`, if that has not been done yet.
    pub fn new(
        device: &Device,
        chain: &dyn Chain,
        settings: &Settings,
        options: &RunOptions,
    ) -> Result<Self, Error> {
        let stages = chain.stages(settings)?;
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
        let workspace = Workspace {
            module: device.compile(&chain.program())?,
            group_size,
            smallest_group: group_size.into(),
            poison: options.poison,
            slice_groups: options.slice_groups,
            products: Arena::new(queue.clone(), options.poison),
            scratch: Arena::new(queue.clone(), options.poison),
            queue,
            peak_bytes: 0,
            acquired: Vec::new(),
            conditions: Vec::new(),
            marks: options.timed.then(Vec::new),
        };
        Ok(Self { input: chain.input(), stages, workspace })
    }

    /// The chain's stages.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The chain's kernels, as compiled.
    pub fn module(&self) -> &Module {
        &self.workspace.module
    }

    /// The smallest group size that any launch has had, since a kernel's limit can lower it.
    pub fn group_size(&self) -> u32 {
        self.workspace.smallest_group.load(Ordering::Relaxed)
    }

    /// The most device memory that any batch has had in use, in bytes.
    pub fn peak_bytes(&self) -> usize {
        self.workspace.peak_bytes
    }

    /// With [`RunOptions::timed`], the device's time for each stage of the latest batch. The copies
    /// of the input and of the products are in none of them.
    pub fn stage_times(&self) -> Result<Vec<Duration>, Error> {
        let marks = self.workspace.marks.as_deref().unwrap_or_default();
        let time =
            |[start, end]: &[Arc<dyn Event>; 2]| end.wait().and_then(|()| end.since(&**start));
        Ok(marks.array_windows().map(time).collect::<Result<_, _>>()?)
    }

    /// The faults that the backend has seen in this pipeline's kernels since the last call.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.workspace.queue.take_findings()
    }

    /// [`Device::last_write`] for a row, counted over all events, of the latest batch's products.
    pub fn last_write(&self, table: &str, column: &str, row: usize) -> Vec<Mark> {
        let mut tables = self.workspace.acquired.iter();
        let view = tables.find(|known| known.layout.schema.name == table);
        let view = view.and_then(|table| table.column(column).ok());
        view.map(|view| self.workspace.queue.device().last_write(&view, row)).unwrap_or_default()
    }

    /// Runs the chain over one batch and waits for its products.
    pub fn run(&mut self, input: &Table, wanted: Wanted) -> Result<Vec<Table>, Error> {
        let pending = self.acquire(input, wanted)?;
        self.finish(pending)
    }

    /// Enqueues the whole chain over one batch, and the copies of its products. It waits for the
    /// device only where a stage calls [`Batch::shrink`].
    pub fn acquire(&mut self, input: &Table, wanted: Wanted) -> Result<Pending, Error> {
        self.check_input(input)?;
        let mut batch = Batch::begin(&mut self.workspace, std::slice::from_ref(input))?;
        for stage in &self.stages {
            batch.run(stage)?;
        }
        batch.acquire(wanted.among(&self.stages))
    }

    /// Runs one stage alone and returns its products. `earlier` stands in for the products of the
    /// stages before it, and must be what those give for `input`: kernels index by them.
    pub fn run_stage(
        &mut self,
        name: &str,
        input: &Table,
        earlier: &[Table],
    ) -> Result<Vec<Table>, Error> {
        self.check_input(input)?;
        require!(
            earlier.iter().all(|table| table.events() == input.events()),
            "the earlier products must have the input's {} events",
            input.events()
        );
        let stage = (self.stages.iter().find(|stage| stage.name == name))
            .ok_or_else(|| Error::Invalid(format!("the chain has no stage `{name}`")))?;
        let given = [std::slice::from_ref(input), earlier].concat();
        let mut batch = Batch::begin(&mut self.workspace, &given)?;
        batch.run(stage)?;
        let pending = batch.acquire([stage])?;
        self.finish(pending)
    }

    /// Only now is it known which rows are results.
    fn finish(&self, pending: Pending) -> Result<Vec<Table>, Error> {
        let products = pending.produce()?;
        let Workspace { queue, acquired, .. } = &self.workspace;
        // Naming every column takes time, and only a simulator can use it.
        if queue.device().info().kind == DeviceKind::Simulator {
            for (on_device, product) in acquired.iter().zip(&products) {
                on_device.require_defined(queue, product.rows())?;
            }
        }
        Ok(products)
    }

    fn check_input(&self, input: &Table) -> Result<(), Error> {
        let given = input.schema();
        require!(
            (self.stages.iter().flat_map(Stage::products))
                .all(|product| product.name != given.name),
            "the input cannot be called `{}`, which is a product's name",
            given.name
        );
        for wanted in &self.input.columns {
            let found = given.position(&wanted.name).map(|at| given.columns[at].element);
            require!(
                found.map_or(wanted.optional, |element| element == wanted.element),
                "the input needs a column `{}` of {}",
                wanted.name,
                wanted.element
            );
        }
        Ok(())
    }
}
