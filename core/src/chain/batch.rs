use std::sync::atomic::Ordering;

use super::Stage;
use super::device_table::{DeviceTable, Rows, header};
use super::pending::{Describe, Pending};
use super::pipeline::Workspace;
use crate::Error;
use crate::backend::{Arg, Download, Slice, Upload};
use crate::conditions::{Conditions, DeviceConditions};
use crate::device::{Launch, View};
use crate::error::require;
use crate::table::{Element, Layout, Table, check_offsets, offsets_size};

/// The size of a one-dimensional launch. The pipeline chooses the group size.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Grid {
    /// At least this many work-items.
    Items(usize),
    /// Exactly this many groups.
    Groups(usize),
}

/// One batch of events on its way through a chain: what a stage's host code works with.
pub struct Batch<'a> {
    workspace: &'a mut Workspace,
    stage: Option<&'a Stage>,
    /// Host tables, the input first, that go to the device when a stage asks for them.
    given: &'a [Table],
    tables: Vec<DeviceTable>,
    uploads: Vec<Upload>,
    bad_rows: Vec<(Describe, View)>,
    conditions: Vec<DeviceConditions>,
}

impl<'a> Batch<'a> {
    pub(super) fn begin(workspace: &'a mut Workspace, given: &'a [Table]) -> Result<Self, Error> {
        // An earlier batch may have failed in mid-stage.
        workspace.scratch.release()?;
        workspace.products.release()?;
        workspace.acquired.clear();
        let (tables, uploads, bad_rows, conditions) = Default::default();
        let mut batch =
            Self { workspace, stage: None, given, tables, uploads, bad_rows, conditions };
        if let Some(marks) = &mut batch.workspace.marks {
            marks.clear();
            batch.input()?;
            batch.mark()?;
        }
        Ok(batch)
    }

    fn mark(&mut self) -> Result<(), Error> {
        if let Some(marks) = &mut self.workspace.marks {
            marks.push(self.workspace.queue.record()?);
        }
        Ok(())
    }

    pub(super) fn run(&mut self, stage: &'a Stage) -> Result<(), Error> {
        self.stage = Some(stage);
        (stage.body)(self)?;
        self.mark()?;
        let workspace = &mut *self.workspace;
        let used = workspace.products.used() + workspace.scratch.used();
        workspace.peak_bytes = workspace.peak_bytes.max(used);
        workspace.scratch.release()
    }

    /// Enqueues one copy to pinned memory for each product of `stages`.
    pub(super) fn acquire(
        self,
        stages: impl IntoIterator<Item = &'a Stage>,
    ) -> Result<Pending, Error> {
        let bad_rows = (self.bad_rows.iter())
            .map(|(describe, word)| Ok((*describe, self.download(word)?)))
            .collect::<Result<_, Error>>()?;
        let (mut downloads, mut acquired) = (Vec::new(), Vec::new());
        for stage in stages {
            for schema in stage.products() {
                let table = self.on_device(&schema.name).ok_or_else(|| {
                    Error::Invalid(format!("stage `{}` did not make `{}`", stage.name, schema.name))
                })?;
                let header = header(&table.layout, &table.block)?;
                self.workspace.queue.copy(&table.rows.offsets, &header)?;
                downloads.push((table.layout.clone(), self.download(&table.block)?));
                acquired.push(table.clone());
            }
        }
        self.workspace.acquired = acquired;
        // The queue is in order, so those of earlier batches are done with when this one is.
        let _conditions = std::mem::replace(&mut self.workspace.conditions, self.conditions);
        let (input, uploads) = (self.given[0].clone(), self.uploads);
        Ok(Pending { input, uploads, bad_rows, downloads, _conditions })
    }

    /// The number of events.
    pub fn events(&self) -> usize {
        self.given[0].events()
    }

    /// The chain's input.
    pub fn input(&mut self) -> Result<DeviceTable, Error> {
        let given = self.given;
        self.table(&given[0].schema().name)
    }

    /// The chain's input as the host has it.
    pub fn host_input(&self) -> &'a Table {
        &self.given[0]
    }

    /// The device's copy of `conditions`, which is uploaded on first use.
    pub fn conditions(&mut self, conditions: &Conditions) -> Result<DeviceConditions, Error> {
        let queue = &self.workspace.queue;
        let on_device = queue.device().conditions.get(conditions, queue)?;
        for held in [&mut self.conditions, &mut self.workspace.conditions] {
            if !held.iter().any(|known| known.is(&on_device)) {
                held.push(on_device.clone());
            }
        }
        Ok(on_device)
    }

    /// A `u32` that a kernel lowers, with an atomic minimum, to any row of the input that the chain
    /// cannot take. The batch then ends in [`Error::BadRow`], in the words that `describe` has for
    /// the input and that row. Later kernels still run, so they must be safe for such a row.
    pub fn first_bad_row(&mut self, describe: fn(&Table, usize) -> String) -> Result<View, Error> {
        let word =
            self.workspace.products.take("first_bad_row", size_of::<u32>())?.typed(u32::TYPE);
        self.fill(&word, 0xff)?;
        self.bad_rows.push((describe, word.clone()));
        Ok(word)
    }

    /// A product of an earlier stage.
    pub fn table(&mut self, name: &str) -> Result<DeviceTable, Error> {
        if let Some(table) = self.on_device(name) {
            return Ok(table.clone());
        }
        let given = (self.given.iter().find(|table| table.schema().name == name))
            .ok_or_else(|| Error::Invalid(format!("no earlier stage made a table `{name}`")))?;
        self.upload(given)
    }

    /// Room for one of this stage's products, whose columns the stage must then fill.
    pub fn product(&mut self, name: &str, rows: &Rows) -> Result<DeviceTable, Error> {
        let mut declared = self.stage.iter().flat_map(|stage| &stage.products);
        let schema = (declared.find(|schema| schema.name == name))
            .ok_or_else(|| Error::Invalid(format!("`{name}` is not a product of this stage")))?;
        require!(self.on_device(name).is_none(), "the product `{name}` was made twice");
        let alignment = self.workspace.queue.device().info().alignment;
        let layout = Layout::new(schema.clone(), self.events(), rows.capacity, alignment)?;
        let block = self.workspace.products.take(name, layout.bytes)?;
        let rows = rows.clone();
        let table = DeviceTable { layout, block, rows };
        self.tables.push(table.clone());
        Ok(table)
    }

    /// A new division of up to `capacity` rows into events, whose offsets the stage must fill.
    pub fn rows(&mut self, name: &str, capacity: usize) -> Result<Rows, Error> {
        let bytes = offsets_size(self.events());
        let offsets = self.workspace.products.take(name, bytes)?.typed(u32::TYPE);
        Ok(Rows { offsets, capacity })
    }

    /// Waits for the offsets of `rows` and shrinks its capacity to the rows that there are, so
    /// that a sparse product is copied at its true size. Other batches keep running.
    pub fn shrink(&self, rows: Rows) -> Result<Rows, Error> {
        self.workspace.queue.require_defined(&rows.offsets)?;
        let memory = self.download(&rows.offsets)?.finish()?;
        let offsets: &[u32] = bytemuck::cast_slice(memory.bytes());
        check_offsets(rows.offsets.name(), offsets, rows.capacity)?;
        let capacity = offsets[self.events()] as usize;
        Ok(Rows { capacity, ..rows })
    }

    /// Room for `len` elements with undefined contents, until the end of the stage.
    pub fn scratch<T: Element>(&mut self, name: &str, len: usize) -> Result<View, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        Ok(self.workspace.scratch.take(name, bytes)?.typed(T::TYPE))
    }

    /// Sets every byte of `view`.
    pub fn fill(&self, view: &View, byte: u8) -> Result<(), Error> {
        self.workspace.queue.fill(view, byte)
    }

    /// Copies between two views that have one length and do not overlap.
    pub fn copy(&self, from: &View, to: &View) -> Result<(), Error> {
        self.workspace.queue.copy(from, to)
    }

    /// Enqueues a kernel of the chain's program.
    pub fn launch(&self, name: &str, grid: Grid, args: Vec<Arg>) -> Result<(), Error> {
        let workspace = &*self.workspace;
        let kernel = workspace.module.kernel(name)?;
        let kernel_limit = 1 << kernel.info().max_group_size.max(1).ilog2();
        let group_size = workspace.group_size.min(kernel_limit);
        workspace.smallest_group.fetch_min(group_size, Ordering::Relaxed);
        let groups = match grid {
            Grid::Items(items) => items.div_ceil(group_size as usize),
            Grid::Groups(groups) => groups,
        };
        let groups = u32::try_from(groups)
            .map_err(|_| Error::Invalid(format!("`{name}` cannot run {groups} groups")))?;
        let mut launch = Launch::new([groups, 1, 1], [group_size, 1, 1], args);
        let Some(slice_groups) = workspace.slice_groups else {
            return workspace.queue.launch(&kernel, launch);
        };
        for first in (0..groups).step_by(slice_groups.get() as usize).rev() {
            launch.groups[0] = slice_groups.get().min(groups - first);
            launch.slice = Some(Slice { first_group: [first, 0, 0], all_groups: [groups, 1, 1] });
            workspace.queue.launch(&kernel, launch.clone())?;
        }
        Ok(())
    }

    fn on_device(&self, name: &str) -> Option<&DeviceTable> {
        self.tables.iter().find(|table| table.layout.schema.name == name)
    }

    fn upload(&mut self, table: &Table) -> Result<DeviceTable, Error> {
        let queue = &self.workspace.queue;
        let (layout, memory) = table.block();
        if !layout.alignment.is_multiple_of(queue.device().info().alignment) {
            return self.upload(&table.pinned(queue.device())?);
        }
        let block = self.workspace.products.take(&layout.schema.name, layout.bytes)?;
        self.uploads.push(queue.upload(memory.clone(), 0, &block)?);
        let rows = Rows { offsets: header(layout, &block)?, capacity: table.rows() };
        let layout = layout.clone();
        let table = DeviceTable { layout, block, rows };
        self.tables.push(table.clone());
        Ok(table)
    }

    fn download(&self, view: &View) -> Result<Download, Error> {
        let queue = &self.workspace.queue;
        let mut memory = queue.device().pinned(view.len())?;
        if let Some(byte) = self.workspace.poison {
            // A reused block still holds the last run's answer, which would hide a lost copy.
            memory.bytes_mut().fill(byte);
        }
        queue.download(view, memory, 0)
    }
}
