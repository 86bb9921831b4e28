use std::sync::Arc;

use super::Stage;
use super::device_table::{DeviceTable, Rows, header};
use super::outbox::Outbox;
use super::pending::{Describe, Pending};
use super::workspace::Workspace;
use crate::Error;
use crate::backend::{Arg, Download, Event, Upload};
use crate::conditions::{Conditions, DeviceConditions};
use crate::device::{Queue, View};
use crate::error::require;
use crate::table::{Element, Layout, Table, alignment_on, check_offsets, offsets_size};

/// The size of a one-dimensional launch. The pipeline chooses the group size.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Grid {
    /// At least this many work-items.
    Items(usize),
    /// As many, whose work is long and uneven. Unless a group size is set, they get small groups, so
    /// that few wait for a slow one.
    UnevenItems(usize),
    /// Exactly this many groups.
    Groups(usize),
    /// As many, which share out some items. Unless a group size is set, a GPU that they would not
    /// fill gets larger groups.
    GroupsSharing {
        /// The number of groups.
        groups: usize,
        /// The items of all groups together.
        items: usize,
    },
}

/// One batch of events on its way through a chain: what a stage's host code works with.
pub struct Batch<'a> {
    workspace: &'a mut Workspace,
    stage: Option<&'a Stage>,
    /// Host tables, the input first, that go to the device when a stage asks for them.
    given: &'a [Table],
    tables: Vec<DeviceTable>,
    /// The names of those whose block does not start with their offsets yet.
    headless: Vec<String>,
    uploads: Vec<Upload>,
    outbox: Outbox,
    bad_rows: Vec<(Describe, View)>,
    conditions: Vec<DeviceConditions>,
}

impl<'a> Batch<'a> {
    pub(super) fn begin(workspace: &'a mut Workspace, given: &'a [Table]) -> Result<Self, Error> {
        // An earlier batch may have failed in mid-stage.
        workspace.scratch.release()?;
        workspace.products.release()?;
        workspace.acquired.clear();
        let (tables, headless, uploads, outbox, bad_rows, conditions) = Default::default();
        Ok(Self {
            workspace,
            stage: None,
            given,
            tables,
            headless,
            uploads,
            outbox,
            bad_rows,
            conditions,
        })
    }

    pub(super) fn record(&self) -> Result<Arc<dyn Event>, Error> {
        self.workspace.queue.record()
    }

    pub(super) fn run(&mut self, stage: &'a Stage) -> Result<(), Error> {
        self.stage = Some(stage);
        self.workspace.queue.set_stage(Some(&stage.name))?;
        let ran = (stage.body)(self);
        ran.and(self.workspace.queue.set_stage(None))?;
        if stage.copies_aside {
            let blocks = stage.products().map(|schema| self.sealed(stage, &schema.name));
            let blocks = blocks.collect::<Result<Vec<_>, _>>()?;
            self.outbox.send_aside(self.workspace, &blocks)?;
        }
        let workspace = &mut *self.workspace;
        let used = workspace.products.used() + workspace.scratch.used();
        workspace.peak_bytes = workspace.peak_bytes.max(used);
        workspace.scratch.release()
    }

    /// Enqueues the copies of the products of `stages` to pinned memory.
    pub(super) fn acquire(
        mut self,
        stages: impl IntoIterator<Item = &'a Stage>,
    ) -> Result<Pending, Error> {
        let bad_rows = (self.bad_rows.iter())
            .map(|(describe, word)| Ok((*describe, self.download(word)?)))
            .collect::<Result<_, Error>>()?;
        let mut acquired = Vec::new();
        for stage in stages {
            for schema in stage.products() {
                acquired.push(self.sealed(stage, &schema.name)?);
            }
        }
        let downloads = self.outbox.send_all(self.workspace, &acquired)?;
        self.workspace.acquired = acquired;
        // The queue is in order, so those of earlier batches are done with when this one is.
        let _conditions = std::mem::replace(&mut self.workspace.conditions, self.conditions);
        let (input, uploads) = (self.given[0].clone(), self.uploads);
        Ok(Pending { input, uploads, bad_rows, ready: Vec::new(), downloads, _conditions })
    }

    /// A product of `stage`, ready to travel.
    fn sealed(&mut self, stage: &Stage, name: &str) -> Result<DeviceTable, Error> {
        require!(self.on_device(name).is_some(), "stage `{}` did not make `{name}`", stage.name);
        self.with_header(name)
    }

    fn with_header(&mut self, name: &str) -> Result<DeviceTable, Error> {
        let table = self.table(name)?;
        if let Some(position) = self.headless.iter().position(|known| known == name) {
            self.headless.swap_remove(position);
            self.copy(&table.rows().offsets, &header(table.layout(), table.block())?)?;
        }
        Ok(table)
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

    /// Runs `work`, which uses only these `columns` of the input, while any after them are still on
    /// their way to the device.
    pub fn while_uploading<T>(
        &mut self,
        columns: &[&str],
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let input = self.host_input();
        if self.on_device(&input.schema().name).is_some() {
            return work(self);
        }
        let late = self.upload(input, Some(columns))?.1;
        let done = work(self);
        self.workspace.join(&late).and(done)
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

    /// A product of an earlier stage, or a related table of the input.
    pub fn table(&mut self, name: &str) -> Result<DeviceTable, Error> {
        if let Some(table) = self.on_device(name) {
            return Ok(table.clone());
        }
        let given =
            (self.given.iter().flat_map(Table::all).find(|table| table.schema().name == name))
                .ok_or_else(|| Error::Invalid(format!("no earlier stage made a table `{name}`")))?;
        Ok(self.upload(given, None)?.0)
    }

    /// A table as one argument, for a kernel that needs more columns than it can have parameters.
    ///
    /// It starts with the offsets. Each column follows, at the next multiple of the alignment in
    /// [`Batch::shape`]. The table's rows must be the input's, or come from [`Batch::shrink`].
    pub fn whole(&mut self, name: &str) -> Result<View, Error> {
        let table = self.with_header(name)?;
        require!(
            table.rows().is_exact,
            "`{name}` may have spare rows, so its columns cannot be found"
        );
        Ok(table.block().clone().typed(u32::TYPE))
    }

    /// For a kernel, two `u32`: the number of events, and the alignment of columns in words of 4 bytes.
    pub fn shape(&self) -> u64 {
        let words = alignment_on(self.workspace.queue.device()) / size_of::<u32>();
        bytemuck::cast([self.events() as u32, words as u32])
    }

    /// Room for one of this stage's products, whose columns the stage must then fill.
    pub fn product(&mut self, name: &str, rows: &Rows) -> Result<DeviceTable, Error> {
        let (layout, block) = self.room_for(name, rows.capacity)?;
        self.headless.push(name.to_owned());
        self.keep(layout, block, rows.clone())
    }

    /// Likewise for one of up to `capacity` rows, whose offsets the stage must fill too. They lie in
    /// its own block, which saves a copy on the device.
    pub fn product_with_offsets(
        &mut self,
        name: &str,
        capacity: usize,
    ) -> Result<DeviceTable, Error> {
        let (layout, block) = self.room_for(name, capacity)?;
        let rows = Rows { offsets: header(&layout, &block)?, capacity, is_exact: false };
        self.keep(layout, block, rows)
    }

    fn keep(&mut self, layout: Layout, block: View, rows: Rows) -> Result<DeviceTable, Error> {
        let table = DeviceTable::new(layout, block, rows)?;
        self.tables.push(table.clone());
        Ok(table)
    }

    fn room_for(&mut self, name: &str, capacity: usize) -> Result<(Layout, View), Error> {
        let mut declared = self.stage.iter().flat_map(|stage| &stage.products);
        let schema = (declared.find(|schema| schema.name == name))
            .ok_or_else(|| Error::Invalid(format!("`{name}` is not a product of this stage")))?;
        require!(self.on_device(name).is_none(), "the product `{name}` was made twice");
        let alignment = alignment_on(self.workspace.queue.device());
        let layout = Layout::new(schema.clone(), self.events(), capacity, alignment)?;
        let block = self.workspace.products.take(name, layout.bytes)?;
        Ok((layout, block))
    }

    /// A new division of up to `capacity` rows into events, whose offsets the stage must fill.
    pub fn rows(&mut self, name: &str, capacity: usize) -> Result<Rows, Error> {
        let bytes = offsets_size(self.events());
        let offsets = self.workspace.products.take(name, bytes)?.typed(u32::TYPE);
        Ok(Rows { offsets, capacity, is_exact: false })
    }

    /// Waits for the offsets of `rows` and shrinks its capacity to the rows that there are, so
    /// that a sparse product is copied at its true size. Other batches keep running.
    pub fn shrink(&self, rows: Rows) -> Result<Rows, Error> {
        let offsets = self.read_back(&rows)?;
        self.shrunk(rows, offsets)
    }

    /// Like [`Batch::shrink`], and meanwhile copies `finished` results of this stage to the host.
    pub fn shrink_while_sending(&mut self, rows: Rows, finished: &[&str]) -> Result<Rows, Error> {
        let tables = finished.iter().map(|name| self.with_header(name));
        let tables = tables.collect::<Result<Vec<_>, _>>()?;
        let offsets = self.read_back(&rows)?;
        self.outbox.send_aside(self.workspace, &tables)?;
        self.shrunk(rows, offsets)
    }

    /// Promises that the product `from` is finished, and that the later product `to` will have the
    /// same rows, and the same values in its first columns, or in those after any forwarded before.
    ///
    /// If only `to` is wanted, and it is large, the host takes those columns from `from` while the
    /// device is still at the later stages. Otherwise this has no effect, so a broken promise makes
    /// the result depend on how the chain is run.
    pub fn forward(&mut self, from: &str, to: &str) -> Result<(), Error> {
        let (from, finished) = (self.with_header(from)?, self.record()?);
        self.outbox.forward(from, to, finished);
        Ok(())
    }

    fn read_back(&self, rows: &Rows) -> Result<Download, Error> {
        self.workspace.queue.require_defined(&rows.offsets)?;
        self.download(&rows.offsets)
    }

    fn shrunk(&self, rows: Rows, offsets: Download) -> Result<Rows, Error> {
        let memory = offsets.finish()?;
        let offsets: &[u32] = bytemuck::cast_slice(memory.bytes());
        check_offsets(rows.offsets.name(), offsets, rows.capacity)?;
        let capacity = offsets[self.events()] as usize;
        Ok(Rows { capacity, is_exact: true, ..rows })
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
        self.workspace.launch(&self.workspace.queue, name, grid, args)
    }

    /// Deals launches that do not depend on each other out to this many further queues. Events put
    /// them after the work so far, and before all that follows.
    pub fn launch_across<'n>(
        &mut self,
        queues: usize,
        launches: impl IntoIterator<Item = (&'n str, Grid, Vec<Arg>)>,
    ) -> Result<(), Error> {
        require!(queues > 0, "launches need at least one queue");
        let queues = self.workspace.fork(1..1 + queues)?;
        let mut dealt = launches.into_iter().zip(queues.iter().cycle());
        let launched = dealt.try_for_each(|((name, grid, args), queue)| {
            self.workspace.launch(queue, name, grid, args)
        });
        launched.and(self.workspace.join(&queues))
    }

    fn on_device(&self, name: &str) -> Option<&DeviceTable> {
        self.tables.iter().find(|table| table.name() == name)
    }

    /// The columns after those that are needed `first` follow on another queue, which is returned.
    fn upload(
        &mut self,
        table: &Table,
        first: Option<&[&str]>,
    ) -> Result<(DeviceTable, Vec<Queue>), Error> {
        let (queue, (layout, memory)) = (self.workspace.queue.clone(), table.block());
        if layout.alignment != alignment_on(queue.device()) {
            return self.upload(&table.pinned(queue.device())?, first);
        }
        let (name, bytes) = (&layout.schema.name, layout.bytes);
        let block = self.workspace.products.take(name, bytes)?;
        let positions = first.into_iter().flatten().filter_map(|name| layout.schema.position(name));
        let late = positions.max().and_then(|last| layout.columns.get(last + 1));
        let early = late.map_or(bytes, |column| column.start);
        self.uploads.push(queue.upload(memory.clone(), 0, &block.part(name, 0, early)?)?);
        let side = if early < bytes { self.workspace.fork(0..1)? } else { Vec::new() };
        for queue in &side {
            self.uploads.push(queue.upload(
                memory.clone(),
                early,
                &block.part(name, early, bytes - early)?,
            )?);
        }
        let rows =
            Rows { offsets: header(layout, &block)?, capacity: table.rows(), is_exact: true };
        Ok((self.keep(layout.clone(), block, rows)?, side))
    }

    fn download(&self, view: &View) -> Result<Download, Error> {
        self.workspace.download(&self.workspace.queue, view)
    }
}
