//! The API through which a stage's host code allocates tables and launches kernels.

mod lifecycle;

use std::marker::PhantomData;

use super::Stage;
use super::device_table::{DeviceTable, Origin, Rows, header};
use super::outbox::Sender;
use super::pending::{DescribeBadRow, Reading};
use super::upload::upload;
use super::workspace::Workspace;
use crate::Error;
use crate::backend::{Arg, Upload};
use crate::conditions::{Conditions, DeviceConditions};
use crate::device::View;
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

/// One batch of events on its way through a chain: what a stage's host code works with. Where a
/// pipeline [divides](super::Batching::part_bytes) a batch, the stages see each part as a batch.
pub struct Batch<'a> {
    workspace: &'a mut Workspace,
    stage: Option<&'a Stage>,
    /// Host tables, the input first, that go to the device when a stage asks for them.
    host_tables: &'a [Table],
    tables: Vec<DeviceTable>,
    /// The names of the tables whose offsets have not yet been copied to the start of their block.
    without_offsets: Vec<String>,
    uploads: Vec<Upload>,
    sender: Sender<'a>,
    bad_rows: Vec<(DescribeBadRow, View)>,
    conditions: Vec<DeviceConditions>,
    peak_bytes: usize,
}

impl<'a> Batch<'a> {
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
        let (table, all) =
            (self.room_for_given(0, input.rows(), true)?, input.schema().columns.len());
        let positions = columns.iter().filter_map(|name| input.schema().position(name));
        let early = positions.max().map_or(all, |last| last + 1);
        self.uploads.extend(upload(&self.workspace.queue, input, &table, 0..early)?);
        let late = if early < all { self.workspace.fork(1..2)? } else { Vec::new() };
        for queue in &late {
            self.uploads.extend(upload(queue, input, &table, early..all)?);
        }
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
        let position = (self.given().position(|table| table.schema().name == name))
            .ok_or_else(|| Error::Invalid(format!("no earlier stage made a table `{name}`")))?;
        let on_host = self.given().nth(position).expect("it was just found");
        let table = self.room_for_given(position, on_host.rows(), true)?;
        self.upload(on_host, &table).and(Ok(table))
    }

    /// A table as one argument, for a kernel that needs more columns than it can have parameters.
    ///
    /// It starts with the offsets. Each column follows, at the next multiple of the alignment in
    /// [`Batch::shape`]. The table's rows must be the input's, or come from [`Batch::shrink`].
    pub fn whole(&mut self, name: &str) -> Result<View, Error> {
        let table = self.table(name)?;
        if let Some(position) = self.without_offsets.iter().position(|known| known == name) {
            self.without_offsets.swap_remove(position);
            self.sender.await_copy_of(self.workspace, &table)?;
            table.fill_header(&self.workspace.queue)?;
        }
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
        let rows = Rows {
            offsets: header(&layout, &block)?,
            capacity,
            is_exact: false,
            origin: Origin::Device,
        };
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
        Ok(Rows { offsets, capacity, is_exact: false, origin: Origin::Device })
    }

    /// Waits for the offsets of `rows`, and shrinks the capacity to the actual number of rows, so
    /// that a sparse product is copied at its true size. Other batches keep running meanwhile.
    pub fn shrink(&self, rows: Rows) -> Result<Rows, Error> {
        let memory = self.workspace.read_back(&rows.offsets)?.finish()?;
        let offsets: &[u32] = bytemuck::cast_slice(memory.bytes());
        check_offsets(rows.offsets.name(), offsets, rows.capacity)?;
        let capacity = offsets[self.events()] as usize;
        Ok(Rows { capacity, is_exact: true, origin: Origin::Read(offsets.into()), ..rows })
    }

    /// Starts to copy some `finished` products to the host on a queue of their own, if they are wanted and
    /// the host knows their rows. [`Stage::deliver_aside`] does that at the end of a stage.
    pub fn send_aside(&mut self, finished: &[&str]) -> Result<(), Error> {
        let tables = finished.iter().map(|name| self.table(name)).collect::<Result<Vec<_>, _>>()?;
        self.sender.send_aside(self.workspace, &tables)
    }

    /// Promises that the product `from` is finished, and that the later product `to` will repeat
    /// it. `to` must have the same rows, and the same values in its first columns. If other
    /// products have been forwarded to `to` already, this applies to the columns that follow
    /// theirs.
    ///
    /// If only `to` is wanted, and it is large and has the rows of the input, the host copies those columns from `from` while the
    /// device is still running the later stages. Otherwise the call has no effect. A broken promise
    /// therefore makes the result depend on how the chain is run.
    pub fn forward(&mut self, from: &str, to: &str) -> Result<(), Error> {
        let from = self.table(from)?;
        self.sender.forward(self.workspace, &from, to)
    }

    /// Starts to copy `view` to the host, so that a stage can decide from its values what to launch.
    /// Launches that are enqueued before the wait keep the device busy meanwhile.
    pub fn read<T: Element>(&self, view: &View) -> Result<Reading<T>, Error> {
        Ok(Reading(self.workspace.read_back(view)?, PhantomData))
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

    /// For a launch of so many long and uneven `items`: how many work-items each can have, of which one
    /// works, before a GPU is full. Fewer items then share a warp, and wait for each other's branches.
    /// It is a power of two up to 32, and 1 on other devices.
    pub fn spread_for(&self, items: usize) -> usize {
        self.workspace.spread_for(items)
    }

    /// The number of cores, if the device is a CPU. A CPU runs a group's work-items one after another, so
    /// it gains nothing from extra work that only keeps a GPU's warps in step.
    pub fn cpu_cores(&self) -> Option<usize> {
        self.workspace.cpu_cores()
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

    fn given(&self) -> impl Iterator<Item = &'a Table> + use<'a> {
        self.host_tables.iter().flat_map(Table::all)
    }

    /// Allocates the device's copy of the table at `position` among the given ones.
    fn room_for_given(
        &mut self,
        position: usize,
        capacity: usize,
        is_exact: bool,
    ) -> Result<DeviceTable, Error> {
        let schema =
            self.given().nth(position).expect("it is one of them").block().0.schema.clone();
        let alignment = alignment_on(self.workspace.queue.device());
        let layout = Layout::new(schema, self.events(), capacity, alignment)?;
        let block = self.workspace.products.take(&layout.schema.name, layout.bytes)?;
        let rows = Rows {
            offsets: header(&layout, &block)?,
            capacity,
            is_exact,
            origin: Origin::Given(position),
        };
        self.keep(layout, block, rows)
    }

    fn upload(&mut self, from: &Table, to: &DeviceTable) -> Result<(), Error> {
        let columns = 0..from.schema().columns.len();
        self.uploads.extend(upload(&self.workspace.queue, from, to, columns)?);
        Ok(())
    }
}
