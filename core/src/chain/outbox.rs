//! Copies a batch's products to the host, some of them while later stages are still running.
//!
//! A table is copied as one block if it is whole and wastes little room. Otherwise its live rows are
//! gathered column by column. Where its rows are those of an input, their places are known at once. For
//! any other table the host must first learn how many rows each part of the batch has made.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::DeviceTable;
use super::device_table::Origin;
use super::gathering::Gathering;
use super::pending::{BlockCopy, MAX_SHARED_BYTES, Shipment};
use super::workspace::Workspace;
use crate::Error;
use crate::backend::Download;
use crate::device::{Queue, lock};
use crate::error::require;
use crate::table::{Layout, Schema, Table, check_offsets};

/// What all parts of a batch send their products to.
pub(super) struct Outbox<'a> {
    given: Vec<&'a Table>,
    pub wanted: Vec<Arc<Schema>>,
    is_divided: bool,
    /// By the name of their first product.
    shipments: Mutex<HashMap<String, Shipment>>,
}

/// What one part of a batch has sent.
pub(super) struct Sender<'a> {
    pub outbox: &'a Outbox<'a>,
    /// Its events among those of the batch.
    pub events: Range<usize>,
    /// For some products, the number of leading columns that are on their way already.
    forwarded: HashMap<String, (usize, Origin)>,
    sent: Vec<String>,
    aside: Vec<Queue>,
    /// The products whose places depend on the other parts, with any copy of their offsets.
    unplaced: Vec<(DeviceTable, Option<Download>)>,
}

impl<'a> Outbox<'a> {
    pub fn new(given: &'a [Table], wanted: Vec<Arc<Schema>>, is_divided: bool) -> Self {
        let given = given.iter().flat_map(Table::all).collect();
        Self { given, wanted, is_divided, shipments: Mutex::default() }
    }

    pub fn sender(&'a self, events: Range<usize>) -> Sender<'a> {
        let (forwarded, sent, aside, unplaced) = Default::default();
        Sender { outbox: self, events, forwarded, sent, aside, unplaced }
    }

    pub fn wanted(&self, name: &str) -> Option<&Arc<Schema>> {
        self.wanted.iter().find(|schema| schema.name == name)
    }

    /// Calls `copy` with the gathering of a product, which `start` makes on the first call.
    fn gather(
        &self,
        name: &str,
        start: impl FnOnce() -> Result<Gathering, Error>,
        copy: impl FnOnce(&mut Gathering) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut shipments = lock(&self.shipments);
        let shipment = match shipments.entry(name.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Shipment::Gathered(start()?)),
        };
        match shipment {
            Shipment::Gathered(gathering) => copy(gathering),
            Shipment::Block(_) => unreachable!("a block is sent once, and whole"),
        }
    }

    /// The copies of the wanted products, in their order.
    pub fn take_shipments(&self) -> Vec<Shipment> {
        let mut shipments = lock(&self.shipments);
        self.wanted.iter().filter_map(|schema| shipments.remove(&schema.name)).collect()
    }
}

impl Sender<'_> {
    /// Starts to copy those of `tables` that are wanted on a queue of their own, if that needs no wait.
    pub fn send_aside(
        &mut self,
        workspace: &mut Workspace,
        tables: &[DeviceTable],
    ) -> Result<(), Error> {
        let is_ready = |table: &&DeviceTable| {
            self.outbox.wanted(table.name()).is_some()
                && !self.has_sent(table)
                && self.has_place(table)
        };
        let tables = Vec::from_iter(tables.iter().filter(is_ready));
        if tables.is_empty() || workspace.queue.is_capturing() {
            return Ok(());
        }
        self.aside = workspace.fork(0..1)?;
        let queue = self.aside[0].clone();
        tables.into_iter().try_for_each(|table| self.send(workspace, &queue, table))
    }

    /// See [`Batch::forward`](super::Batch::forward).
    pub fn forward(
        &mut self,
        workspace: &mut Workspace,
        from: &DeviceTable,
        to: &str,
    ) -> Result<(), Error> {
        let (origin, columns) = (&from.rows().origin, &from.layout().schema.columns);
        let (Some(whole), &Origin::Given(given)) = (self.outbox.wanted(to), origin) else {
            return Ok(());
        };
        let next = self.forwarded.get(to).map_or(0, |(count, _)| *count);
        let Layout { events, capacity, alignment, .. } = *from.layout();
        // Whoever asks for both products wants to see what each stage has written. The stage that makes
        // the columns before these may have run on another device.
        if self.outbox.wanted(from.name()).is_some()
            || !whole.columns[next..].starts_with(columns)
            || Layout::new(whole.clone(), events, capacity, alignment)?.bytes <= MAX_SHARED_BYTES
            || workspace.queue.is_capturing()
        {
            return Ok(());
        }
        self.aside = workspace.fork(0..1)?;
        self.forwarded.insert(to.to_owned(), (next + columns.len(), origin.clone()));
        self.send_columns(workspace, &self.aside[0], (from, 0..columns.len()), (whole, next), given)
    }

    /// Enqueues what is left of the wanted `tables`, as far as that needs no wait.
    pub fn send_all(&mut self, workspace: &Workspace, tables: &[DeviceTable]) -> Result<(), Error> {
        let (queue, is_untouched) =
            (&workspace.queue, self.sent.is_empty() && self.forwarded.is_empty());
        if is_untouched && !self.outbox.is_divided && BlockCopy::one_block_of(tables).is_some() {
            return self.send_block(workspace, queue, tables);
        }
        let left = tables.iter().filter(|table| !self.has_sent(table));
        let (placed, unplaced): (Vec<_>, Vec<_>) = left.partition(|table| self.has_place(table));
        // The offsets go first, so that the host can act on them while the rest is copied.
        for table in unplaced {
            let rows = table.rows();
            let offsets =
                (rows.origin == Origin::Device).then(|| workspace.read_back(&rows.offsets));
            self.unplaced.push((table.clone(), offsets.transpose()?));
        }
        placed.into_iter().try_for_each(|table| self.send(workspace, queue, table))
    }

    /// The room that this part has for each of the products that are still to be placed.
    pub fn unplaced_capacity(&self, name: &str) -> usize {
        let mut tables = self.unplaced.iter().map(|(table, _)| table);
        tables.find(|table| table.name() == name).map_or(0, |table| table.rows().capacity)
    }

    /// Waits for the offsets of the remaining products, and copies their rows behind those of the earlier
    /// parts. `later` gives the room that the later parts have for a product.
    pub fn finish(
        mut self,
        workspace: &Workspace,
        later: impl Fn(&str) -> usize,
    ) -> Result<(), Error> {
        for (table, download) in std::mem::take(&mut self.unplaced) {
            let memory = download.map(Download::finish).transpose()?;
            let offsets: &[u32] = match (&memory, &table.rows().origin) {
                (Some(memory), _) => bytemuck::cast_slice(memory.bytes()),
                (None, Origin::Read(offsets)) => offsets,
                _ => unreachable!("the rows of a given table have their places"),
            };
            check_offsets(table.name(), offsets, table.rows().capacity)?;
            let (schema, rows) = (&table.layout().schema, offsets[offsets.len() - 1] as usize);
            let room = (self.outbox.given[0].events(), rows + later(table.name()));
            let start = || Gathering::new(workspace, schema.clone(), room, vec![0]);
            self.outbox.gather(table.name(), start, |gathering| {
                require!(
                    gathering.offsets.len() == self.events.start + 1,
                    "the rows of `{}` must be made in the same way for each part of a batch",
                    table.name()
                );
                let first = gathering.offsets[self.events.start];
                gathering.offsets.extend(offsets[1..].iter().map(|offset| first + offset));
                let columns = (&table, 0..schema.columns.len());
                gathering.copy(&workspace.queue, columns, 0, first as usize..first as usize + rows)
            })?;
        }
        // The next batch will reuse the memory that is being copied.
        workspace.join(&self.aside)
    }

    /// Holds the main queue back until any copy of `table`, which may include its header, is done.
    pub fn await_copy_of(&self, workspace: &Workspace, table: &DeviceTable) -> Result<(), Error> {
        if self.has_sent(table) { workspace.join(&self.aside) } else { Ok(()) }
    }

    fn has_sent(&self, table: &DeviceTable) -> bool {
        self.sent.iter().any(|name| name == table.name())
    }

    fn is_one_block(&self, table: &DeviceTable) -> bool {
        let wastes_little = table.rows().is_exact || table.block().len() <= MAX_SHARED_BYTES;
        wastes_little && !self.outbox.is_divided && !self.forwarded.contains_key(table.name())
    }

    fn has_place(&self, table: &DeviceTable) -> bool {
        self.is_one_block(table)
            || matches!(table.rows().origin, Origin::Given(_))
            || self.forwarded.contains_key(table.name())
    }

    fn send(
        &mut self,
        workspace: &Workspace,
        queue: &Queue,
        table: &DeviceTable,
    ) -> Result<(), Error> {
        let (schema, origin) = (&table.layout().schema, &table.rows().origin);
        self.sent.push(schema.name.clone());
        let (next, promised) =
            self.forwarded.get(table.name()).map_or((0, origin), |(next, origin)| (*next, origin));
        require!(
            promised == origin,
            "`{}` must have the rows of the products that were forwarded to it",
            schema.name
        );
        match origin {
            &Origin::Given(given) if !self.is_one_block(table) => self.send_columns(
                workspace,
                queue,
                (table, next..schema.columns.len()),
                (schema, next),
                given,
            ),
            _ => self.send_block(workspace, queue, std::slice::from_ref(table)),
        }
    }

    /// Copies some columns that have the rows of a `given` table.
    fn send_columns(
        &self,
        workspace: &Workspace,
        queue: &Queue,
        from: (&DeviceTable, Range<usize>),
        (to, first_column): (&Arc<Schema>, usize),
        given: usize,
    ) -> Result<(), Error> {
        let (given, offsets) = (self.outbox.given[given], self.outbox.given[given].offsets());
        let rows = offsets[self.events.start] as usize..offsets[self.events.end] as usize;
        let start = || {
            Gathering::new(workspace, to.clone(), (given.events(), given.rows()), offsets.to_vec())
        };
        self.outbox
            .gather(&to.name, start, |gathering| gathering.copy(queue, from, first_column, rows))
    }

    /// Copies `tables`, which lie next to each other, in one piece.
    fn send_block(
        &self,
        workspace: &Workspace,
        queue: &Queue,
        tables: &[DeviceTable],
    ) -> Result<(), Error> {
        let known = |table: &DeviceTable| match &table.rows().origin {
            Origin::Given(given) => Ok(Some(self.outbox.given[*given].offsets().into())),
            Origin::Read(offsets) => Ok(Some(offsets.clone())),
            Origin::Device => table.fill_header(queue).and(Ok(None)),
        };
        let offsets = tables.iter().map(known).collect::<Result<_, Error>>()?;
        let block = BlockCopy::one_block_of(tables).unwrap_or_else(|| tables[0].block().clone());
        let copy = BlockCopy::new(tables, offsets, workspace.download(queue, &block)?);
        lock(&self.outbox.shipments).insert(tables[0].name().to_owned(), Shipment::Block(copy));
        Ok(())
    }
}
