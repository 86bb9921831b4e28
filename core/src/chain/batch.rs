//! The API through which a stage's host code allocates tables and launches kernels.

use std::sync::Arc;

use super::Stage;
use super::device_table::{DeviceTable, Rows, header};
use super::outbox::Outbox;
use super::pending::{DescribeBadRow, Pending};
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
    /// At least this many work-items, whose work is long and uneven. Unless a group size is set,
    /// they run in small groups, so that few of them wait for a slow one.
    UnevenItems(usize),
    /// Exactly this many groups.
    Groups(usize),
    /// Exactly this many groups, which divide some items between them. Unless a group size is set,
    /// the groups are made larger on a GPU that they would not fill.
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
    host_tables: &'a [Table],
    tables: Vec<DeviceTable>,
    /// The names of the tables whose offsets have not yet been copied to the start of their block.
    without_offsets: Vec<String>,
    uploads: Vec<Upload>,
    outbox: Outbox,
    bad_rows: Vec<(DescribeBadRow, View)>,
    conditions: Vec<DeviceConditions>,
}

impl<'a> Batch<'a> {
    pub(super) fn begin(
        workspace: &'a mut Workspace,
        host_tables: &'a [Table],
    ) -> Result<Self, Error> {
        // An earlier batch may have failed in mid-stage.
        workspace.scratch.release()?;
        workspace.products.release()?;
        workspace.acquired.clear();
        let (tables, without_offsets, uploads, outbox, bad_rows, conditions) = Default::default();
        Ok(Self {
            workspace,
            stage: None,
            host_tables,
            tables,
            without_offsets,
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
            let blocks = stage.products().map(|schema| self.finished_product(stage, &schema.name));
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
                acquired.push(self.finished_product(stage, &schema.name)?);
            }
        }
        let downloads = self.outbox.send_all(self.workspace, &acquired)?;
        self.workspace.acquired = acquired;
        // The queue runs in order, so earlier batches' conditions are unused once this batch is
        // done.
        let _conditions = std::mem::replace(&mut self.workspace.conditions, self.conditions);
        let (input, uploads) = (self.host_tables[0].clone(), self.uploads);
        Ok(Pending { input, uploads, bad_rows, ready: Vec::new(), downloads, _conditions })
    }

    /// Returns a product of `stage`, with its offsets in place for the copy to the host.
    fn finished_product(&mut self, stage: &Stage, name: &str) -> Result<DeviceTable, Error> {
        require!(self.on_device(name).is_some(), "stage `{}` did not make `{name}`", stage.name);
        self.with_header(name)
    }

    fn with_header(&mut self, name: &str) -> Result<DeviceTable, Error> {
        let table = self.table(name)?;
        if let Some(position) = self.without_offsets.iter().position(|known| known == name) {
            self.without_offsets.swap_remove(position);
            self.copy(&table.rows().offsets, &header(table.layout(), table.block())?)?;
        }
        Ok(table)
    }

    /// The number of events.
    pub fn events(&self) -> usize {
        self.host_tables[0].events()
    }

    /// The chain's input.
    pub fn input(&mut self) -> Result<DeviceTable, Error> {
        let host_tables = self.host_tables;
        self.table(&host_tables[0].schema().name)
    }

    /// Runs `work` while the rest of the input is still being uploaded. `work` may use only these
    /// `columns` of the input, because any columns after them arrive later.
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
        &self.host_tables[0]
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

    /// Returns a `u32` through which kernels report a row of the input that the chain cannot
    /// process. A kernel writes the row's index with an atomic minimum. The batch then fails with
    /// [`Error::BadRow`], and `describe` supplies the message from the input and that index. Later
    /// kernels still run, so they must be safe for such a row.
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
        let on_host = (self
            .host_tables
            .iter()
            .flat_map(Table::all)
            .find(|table| table.schema().name == name))
        .ok_or_else(|| Error::Invalid(format!("no earlier stage made a table `{name}`")))?;
        Ok(self.upload(on_host, None)?.0)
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

    /// Packs two `u32` into one kernel argument: the number of events, and the alignment of columns
    /// in words of 4 bytes.
    pub fn shape(&self) -> u64 {
        let words = alignment_on(self.workspace.queue.device()) / size_of::<u32>();
        bytemuck::cast([self.events() as u32, words as u32])
    }

    /// Allocates one of this stage's products. The stage must then fill its columns.
    pub fn product(&mut self, name: &str, rows: &Rows) -> Result<DeviceTable, Error> {
        let (layout, block) = self.room_for(name, rows.capacity)?;
        self.without_offsets.push(name.to_owned());
        self.keep(layout, block, rows.clone())
    }

    /// Allocates a product of up to `capacity` rows, whose offsets the stage must fill too. The
    /// offsets lie in the product's own block, which saves a copy on the device.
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

    /// Allocates offsets that divide up to `capacity` rows into events. The stage must fill them.
    pub fn rows(&mut self, name: &str, capacity: usize) -> Result<Rows, Error> {
        let bytes = offsets_size(self.events());
        let offsets = self.workspace.products.take(name, bytes)?.typed(u32::TYPE);
        Ok(Rows { offsets, capacity, is_exact: false })
    }

    /// Waits for the offsets of `rows`, and shrinks the capacity to the actual number of rows, so
    /// that a sparse product is copied at its true size. Other batches keep running meanwhile.
    pub fn shrink(&self, rows: Rows) -> Result<Rows, Error> {
        let offsets = self.read_back(&rows)?;
        self.shrunk(rows, offsets)
    }

    /// Like [`Batch::shrink`], and meanwhile copies some `finished` results to the host.
    pub fn shrink_while_sending(&mut self, rows: Rows, finished: &[&str]) -> Result<Rows, Error> {
        let tables = finished.iter().map(|name| self.with_header(name));
        let tables = tables.collect::<Result<Vec<_>, _>>()?;
        let offsets = self.read_back(&rows)?;
        self.outbox.send_aside(self.workspace, &tables)?;
        self.shrunk(rows, offsets)
    }

    /// Promises that the product `from` is finished, and that the later product `to` will repeat
    /// it. `to` must have the same rows, and the same values in its first columns. If other
    /// products have been forwarded to `to` already, this applies to the columns that follow
    /// theirs.
    ///
    /// If only `to` is wanted, and it is large, the host copies those columns from `from` while the
    /// device is still running the later stages. Otherwise the call has no effect. A broken promise
    /// therefore makes the result depend on how the chain is run.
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

    /// Allocates `len` elements with undefined contents, which are released at the end of the
    /// stage.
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

    /// Distributes independent launches over this many extra queues. Events order them after the
    /// work so far and before all later work.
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

    /// Uploads `table`. Any columns after those that are needed `first` are copied on a side queue,
    /// which is returned.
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
