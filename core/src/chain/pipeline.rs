//! Runs a chain's stages over batches of events, on one device or several.

use std::mem::take;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::parts::{Span, Work};
use super::stage::Guard;
use super::workspace::Workspace;
use super::{Batching, Chain, Pending, Settings, Stage};
use crate::Error;
use crate::backend::{DeviceKind, Finding, Mark, Schedule};
use crate::device::{Device, Module};
use crate::error::require;
use crate::table::{Schema, Table};

/// Ways to run a chain, none of which may change its products.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Work-items in a group: a power of two from 32 to 1024, lowered for a kernel that cannot
    /// have so many. By default it suits the device.
    pub group_size: Option<u32>,
    /// A byte to fill all device and pinned memory with, so that a value that was never written
    /// shows.
    pub poison: Option<u8>,
    /// The order in which a simulator runs each launch.
    pub schedule: Schedule,
    /// The number of parts that a batch is divided into, if its chain [allows that](Batching::part_bytes)
    /// and all stages run on one device. By default it suits the device and the size of the batch.
    pub parts: Option<usize>,
    /// Whether to record [`Pipeline::stage_times`]. A timed batch is neither divided nor replayed.
    pub timed: bool,
    /// Stages, by name, that run on another device. Products pass between devices through the host.
    pub placed: Vec<(String, Device)>,
}

impl RunOptions {
    /// The group sizes that every chain must be correct for.
    pub const GROUP_SIZES: [u32; 6] = [32, 64, 128, 256, 512, 1024];
}

/// Which products reach the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wanted {
    /// The products of every stage, in order.
    All,
    /// The chain's results: the products of any stage marked with [`Stage::deliver`], followed by
    /// those of the last stage.
    Final,
}

impl Wanted {
    /// Selects the stages whose products are wanted.
    pub fn among(self, stages: &[Stage]) -> impl Iterator<Item = &Stage> {
        let is_wanted = move |(number, stage): &(usize, &Stage)| {
            self == Self::All || stage.delivers || *number == stages.len()
        };
        (1..).zip(stages).filter(is_wanted).map(|(_, stage)| stage)
    }
}

/// A chain, ready to run on a device, with queues and memory of its own.
///
/// Batches of one pipeline run in order. Batches of several, on one device, overlap.
pub struct Pipeline {
    input: Schema,
    stages: Vec<Stage>,
    batching: Batching,
    options: RunOptions,
    /// One for each device, the main one first.
    workspaces: Vec<Workspace>,
    /// For the parts of a batch after the first, and how many of them the latest batch has used.
    part_workspaces: Vec<Workspace>,
    further_parts: usize,
    peak_bytes: usize,
    /// The position of each stage's workspace.
    stage_workspaces: Vec<usize>,
    /// If it is timed, the events around each stage of the latest batch.
    spans: Option<Vec<Span>>,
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
        let workspace =
            |device: &Device| Workspace::new(device, device.compile(&chain.program())?, options);
        let mut pipeline = Self {
            input: chain.input(),
            batching: chain.batching(),
            options: options.clone(),
            workspaces: vec![workspace(device)?],
            part_workspaces: Vec::new(),
            further_parts: 0,
            peak_bytes: 0,
            stage_workspaces: vec![0; stages.len()],
            spans: options.timed.then(Vec::new),
            stages,
        };
        for (name, device) in &options.placed {
            let (stage, workspaces) = (pipeline.position(name)?, &mut pipeline.workspaces);
            let known = workspaces.iter().position(|workspace| workspace.queue.device().is(device));
            if known.is_none() {
                workspaces.push(workspace(device)?);
            }
            pipeline.stage_workspaces[stage] = known.unwrap_or(workspaces.len() - 1);
        }
        Ok(pipeline)
    }

    /// The chain's stages.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The chain's kernels, as compiled for the main device.
    pub fn module(&self) -> &Module {
        &self.workspaces[0].module
    }

    /// The smallest group size that any launch has had, since a kernel's limit can lower it.
    pub fn group_size(&self) -> u32 {
        let sizes =
            self.all_workspaces().map(|workspace| workspace.smallest_group.load(Ordering::Relaxed));
        sizes.min().unwrap_or_default()
    }

    /// The most memory that any batch has had in use on one device, in bytes.
    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes
    }

    /// With [`RunOptions::timed`], the device's time for each stage of the latest batch. The copies
    /// of the input and of the products are in none of them.
    pub fn stage_times(&self) -> Result<Vec<Duration>, Error> {
        let time = |[start, end]: &Span| end.wait().and_then(|()| end.since(&**start));
        Ok(self.spans.iter().flatten().map(time).collect::<Result<_, _>>()?)
    }

    /// The faults that the backend has seen in this pipeline's kernels since the last call.
    pub fn take_findings(&self) -> Vec<Finding> {
        self.all_workspaces().flat_map(Workspace::take_findings).collect()
    }

    /// [`Device::last_write`] for a row, counted over all events, of the latest batch's products.
    /// It is empty if that batch was divided.
    pub fn last_write(&self, table: &str, column: &str, row: usize) -> Vec<Mark> {
        let on = |workspace: &Workspace| {
            let table = workspace.acquired.iter().find(|known| known.name() == table)?;
            Some(workspace.queue.device().last_write(&table.column(column).ok()?, row))
        };
        self.workspaces.iter().filter(|_| self.further_parts == 0).find_map(on).unwrap_or_default()
    }

    /// Runs the chain over one batch and waits for its products.
    pub fn run(&mut self, input: &Table, wanted: Wanted) -> Result<Vec<Table>, Error> {
        let pending = self.acquire(input, wanted)?;
        self.finish(self.stages.len().saturating_sub(1), pending)
    }

    /// Enqueues the whole chain over one batch, and the copies of its products. It waits only where
    /// a stage waits, where the next stage is on another device, and at the end for the number of rows
    /// of any large product that has spare rows.
    pub fn acquire(&mut self, input: &Table, wanted: Wanted) -> Result<Pending, Error> {
        let (mut start, end) = (0, self.stages.len());
        let mut guards = self.begin(input, start..end)?;
        let names: Vec<String> =
            wanted.among(&self.stages).map(|stage| stage.name.clone()).collect();
        let is_wanted = |stage: &Stage| names.contains(&stage.name);
        let mut given = vec![input.clone()];
        while let Some(next) =
            (start..end).find(|&stage| self.stage_workspaces[stage] != self.stage_workspaces[start])
        {
            let pending = self.enqueue(start..next, (&given, take(&mut guards)), |_| true)?;
            given.extend(self.finish(start, pending)?);
            start = next;
        }
        let mut pending = self.enqueue(start..end, (&given, guards), is_wanted)?;
        let makers = self.stages.iter().flat_map(|stage| stage.products().map(move |_| stage));
        pending.ready.extend(
            given
                .drain(1..)
                .zip(makers)
                .filter(|(_, stage)| is_wanted(stage))
                .map(|(table, _)| table),
        );
        Ok(pending)
    }

    /// Runs one stage alone and returns its products. `earlier` stands in for the products of the
    /// stages before it, and must be what those give for `input`: kernels index by them.
    pub fn run_stage(
        &mut self,
        name: &str,
        input: &Table,
        earlier: &[Table],
    ) -> Result<Vec<Table>, Error> {
        let stage = self.position(name)?;
        let guards = self.begin(input, stage..stage + 1)?;
        require!(
            earlier.iter().all(|table| table.events() == input.events()),
            "the earlier products must have the input's {} events",
            input.events()
        );
        let given = [std::slice::from_ref(input), earlier].concat();
        let pending = self.enqueue(stage..stage + 1, (&given, guards), |_| true)?;
        self.finish(stage, pending)
    }

    fn position(&self, name: &str) -> Result<usize, Error> {
        let found = self.stages.iter().position(|stage| stage.name == name);
        found.ok_or_else(|| Error::Invalid(format!("the chain has no stage `{name}`")))
    }

    fn workspace_of(&self, stage: usize) -> usize {
        self.stage_workspaces.get(stage).copied().unwrap_or_default()
    }

    /// Enqueues consecutive stages that run on the same device, once the `guards` have passed the input.
    fn enqueue(
        &mut self,
        stages: Range<usize>,
        (given, guards): (&[Table], Vec<Guard>),
        is_wanted: impl Fn(&Stage) -> bool,
    ) -> Result<Pending, Error> {
        let (main, input) = (self.workspace_of(stages.start), &given[0]);
        let is_plain =
            stages.len() == self.stages.len() && given.len() == 1 && self.spans.is_none();
        let batching = if is_plain { self.batching } else { Batching::default() };
        let (device, module) =
            (self.workspaces[main].queue.device(), &self.workspaces[main].module);
        self.further_parts = batching.parts(input, device.info(), self.options.parts) - 1;
        while self.part_workspaces.len() < self.further_parts {
            self.part_workspaces.push(Workspace::new(device, module.clone(), &self.options)?);
        }
        let stages = &self.stages[stages];
        let wanted =
            stages.iter().filter(|stage| is_wanted(stage)).flat_map(|stage| &stage.products);
        let work = Work {
            stages,
            input: &self.input,
            given,
            guards: &guards,
            wanted: wanted.cloned().collect(),
            replay_key: batching.replay_key.filter(|_| guards.is_empty()),
        };
        let further = &mut self.part_workspaces[..self.further_parts];
        let workspaces = [&mut self.workspaces[main]].into_iter().chain(further).collect();
        let (pending, bytes) = work.enqueue(workspaces, self.spans.as_mut())?;
        self.peak_bytes = self.peak_bytes.max(bytes);
        Ok(pending)
    }

    fn all_workspaces(&self) -> impl Iterator<Item = &Workspace> {
        self.workspaces.iter().chain(&self.part_workspaces)
    }

    /// Waits for the products, and only then tells a simulator which rows are results, since their
    /// number was not known before. `stage` is one of the stages that have just run.
    fn finish(&self, stage: usize, pending: Pending) -> Result<Vec<Table>, Error> {
        let products = pending.produce()?;
        let main = &self.workspaces[self.workspace_of(stage)];
        // Naming every column takes time, and only a simulator can use it.
        if main.queue.device().info().kind == DeviceKind::Simulator {
            for Workspace { queue, acquired, events, .. } in
                [main].into_iter().chain(&self.part_workspaces[..self.further_parts])
            {
                for (on_device, product) in
                    acquired.iter().zip(&products[products.len() - acquired.len()..])
                {
                    let rows = product.offsets()[events.end] - product.offsets()[events.start];
                    on_device.require_defined(queue, rows as usize)?;
                }
            }
        }
        Ok(products)
    }

    /// Checks the input's columns, and forgets the times of the last batch. Returns the guards of these `stages`.
    fn begin(&mut self, input: &Table, stages: Range<usize>) -> Result<Vec<Guard>, Error> {
        self.spans.iter_mut().for_each(Vec::clear);
        for name in input.all().map(|table| &table.schema().name) {
            require!(
                self.stages.iter().flat_map(Stage::products).all(|product| product.name != *name),
                "the input cannot be called `{name}`, which is a product's name"
            );
        }
        check_columns(&self.input, input.schema(), "the input")?;
        for wanted in &self.input.related {
            check_columns(
                wanted,
                input.find(&wanted.name)?.schema(),
                &format!("`{}`", wanted.name),
            )?;
        }
        Ok(self.stages[stages].iter().filter_map(|stage| stage.guard).collect())
    }
}

fn check_columns(wanted: &Schema, given: &Schema, what: &str) -> Result<(), Error> {
    for wanted in &wanted.columns {
        let found = given.position(&wanted.name).map(|at| given.columns[at].element);
        require!(
            found.map_or(wanted.optional, |element| element == wanted.element),
            "{what} needs a column `{}` of {}",
            wanted.name,
            wanted.element
        );
    }
    Ok(())
}
