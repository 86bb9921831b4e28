//! Copies a batch's products to the host, some of them while later stages are still running.

use std::collections::HashMap;
use std::sync::Arc;

use super::DeviceTable;
use super::pending::Shipment;
use super::workspace::Workspace;
use crate::Error;
use crate::backend::{Download, Event};
use crate::device::{Queue, View};

#[derive(Default)]
pub(super) struct Outbox {
    /// The products that are on their way already, and the queue that copies them.
    sent: HashMap<String, Download>,
    aside: Vec<Queue>,
    forwarded: Vec<Forwarded>,
}

/// A product whose columns the later one called `to` repeats.
struct Forwarded {
    from: DeviceTable,
    to: String,
    finished: Arc<dyn Event>,
}

impl Outbox {
    /// Starts to copy `tables` on a queue of their own.
    pub fn send_aside(
        &mut self,
        workspace: &mut Workspace,
        tables: &[DeviceTable],
    ) -> Result<(), Error> {
        self.aside = workspace.fork(0..1)?;
        for table in tables {
            let download = workspace.download(&self.aside[0], table.block())?;
            self.sent.insert(table.name().to_owned(), download);
        }
        Ok(())
    }

    pub fn forward(&mut self, from: DeviceTable, to: &str, finished: Arc<dyn Event>) {
        self.forwarded.push(Forwarded { from, to: to.to_owned(), finished });
    }

    /// Enqueues whatever of `tables` is not on its way yet.
    pub fn send_all(
        mut self,
        workspace: &mut Workspace,
        tables: &[DeviceTable],
    ) -> Result<Vec<Shipment>, Error> {
        if let Some(whole) = Shipment::one_block_of(tables).filter(|_| self.sent.is_empty()) {
            return Ok(vec![Shipment::new(tables, workspace.download(&workspace.queue, &whole)?)]);
        }
        // Whoever asks for both products wants to see what each stage has written.
        self.forwarded.retain(|early| tables.iter().all(|table| table.name() != early.from.name()));
        let send = |table: &DeviceTable| {
            let download = match self.sent.remove(table.name()) {
                Some(download) => download,
                None => self.send(workspace, table)?,
            };
            Ok(Shipment::new(std::slice::from_ref(table), download))
        };
        let shipments = tables.iter().map(send).collect::<Result<_, Error>>()?;
        // The next batch will reuse the memory that is being copied.
        workspace.join(&self.aside).and(Ok(shipments))
    }

    fn send(&self, workspace: &mut Workspace, table: &DeviceTable) -> Result<Download, Error> {
        let (block, mut done) = (table.block(), 0);
        let mut memory = workspace.landing(block.len())?;
        for (part, offset, finished) in self.early_parts(table)? {
            let queue = &workspace.side_queues(0..1)?[0];
            queue.wait(finished)?;
            // A copy owns its host memory, so the next must wait for it.
            memory = queue.download(&part, memory, offset)?.finish()?;
            done = offset + part.len();
        }
        workspace.queue.download(&block.part(block.name(), done, block.len() - done)?, memory, done)
    }

    /// What earlier products hold of the start of `table`'s block, each with its place in that.
    fn early_parts(&self, table: &DeviceTable) -> Result<Vec<(View, usize, &dyn Event)>, Error> {
        let (whole, mut parts, mut next) = (table.layout(), Vec::new(), 0);
        for Forwarded { from, finished, .. } in
            self.forwarded.iter().filter(|early| early.to == whole.schema.name)
        {
            let (columns, block) = (&from.layout().schema.columns, from.block());
            // The stage that makes the columns before these may have run in another batch.
            let follows = !columns.is_empty() && whole.schema.columns[next..].starts_with(columns);
            if !follows || from.layout().capacity != whole.capacity {
                break;
            }
            // The first brings the offsets along.
            let (start, offset) = match next {
                0 => (0, 0),
                _ => (from.layout().columns[0].start, whole.columns[next].start),
            };
            parts.push((
                block.part(block.name(), start, block.len() - start)?,
                offset,
                &**finished,
            ));
            next += columns.len();
        }
        Ok(parts)
    }
}
