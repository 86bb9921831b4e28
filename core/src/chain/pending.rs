//! Waiting for a batch's products, and turning the copied memory into tables.

use std::marker::PhantomData;
use std::sync::Arc;

use super::DeviceTable;
use super::gathering::Gathering;
use crate::Error;
use crate::backend::{DeviceError, Download, HeapMemory, HostMemory, Upload};
use crate::conditions::DeviceConditions;
use crate::device::View;
use crate::table::{Element, Layout, Table};

/// Says what is wrong with a row of the input, counted over all events.
pub(super) type DescribeBadRow = fn(&Table, usize) -> String;

/// A batch whose products are on their way to the host.
#[must_use = "dropping a batch waits for it and discards its products"]
#[derive(Default)]
pub struct Pending {
    pub(super) uploads: Vec<Upload>,
    pub(super) bad_rows: Vec<BadRowCheck>,
    /// Products that other devices have already made.
    pub(super) ready: Vec<Table>,
    pub(super) downloads: Vec<Shipment>,
    /// Declared last, so that they outlive the work that reads them.
    pub(super) conditions: Vec<DeviceConditions>,
}

/// A value of [`Batch::first_bad_row`](super::Batch::first_bad_row), on its way to the host.
pub(super) struct BadRowCheck {
    pub row: Reading<u32>,
    pub describe: DescribeBadRow,
    /// The part of the batch that the row is in, and the position of its first event.
    pub input: Table,
    pub first_event: usize,
}

/// Some values on their way from the device. See [`Batch::read`](super::Batch::read).
#[must_use = "dropping it waits for the values and discards them"]
pub struct Reading<T>(pub(super) Download, pub(super) PhantomData<T>);

impl<T: Element> Reading<T> {
    /// Waits for the values.
    pub fn wait(self) -> Result<Vec<T>, Error> {
        Ok(bytemuck::pod_collect_to_vec(self.0.finish()?.bytes()))
    }
}

impl Pending {
    /// Waits for the copies and hands over the tables. All but small ones stay in the pinned memory
    /// that they arrived in.
    pub fn produce(self) -> Result<Vec<Table>, Error> {
        for upload in self.uploads {
            upload.finish()?;
        }
        for BadRowCheck { row, describe, input, first_event } in self.bad_rows {
            let row = row.wait()?[0];
            if row != u32::MAX {
                return Err(in_batch(bad_row(&input, row as usize, describe), first_event));
            }
        }
        let mut tables = self.ready;
        for shipment in self.downloads {
            match shipment {
                Shipment::Block(copy) => tables.extend(copy.unpack()?),
                Shipment::Gathered(gathering) => tables.push(gathering.finish()?),
            }
        }
        Ok(tables)
    }
}

/// Up to this size, starting another copy from the device costs more than an extra copy on the
/// host.
pub(super) const MAX_SHARED_BYTES: usize = 1 << 16;

pub(super) enum Shipment {
    Block(BlockCopy),
    Gathered(Gathering),
}

/// One copy to the host, and the tables in it, each with its first byte.
pub(super) struct BlockCopy {
    tables: Vec<(Layout, usize)>,
    /// For each table its offsets, unless the copy brings them.
    offsets: Vec<Option<Arc<[u32]>>>,
    download: Download,
}

impl BlockCopy {
    /// The memory of `tables`, if they are small and have only padding between them.
    pub fn one_block_of(tables: &[DeviceTable]) -> Option<View> {
        let (first, rest) = tables.split_first()?;
        let join =
            |whole: View, next: &DeviceTable| whole.joined(next.block(), next.layout().alignment);
        rest.iter()
            .try_fold(first.block().clone(), join)
            .filter(|whole| whole.len() <= MAX_SHARED_BYTES)
    }

    /// `download` starts with the first of `tables`.
    pub fn new(
        tables: &[DeviceTable],
        offsets: Vec<Option<Arc<[u32]>>>,
        download: Download,
    ) -> Self {
        let start =
            |table: &DeviceTable| table.block().range().start - tables[0].block().range().start;
        Self {
            tables: tables.iter().map(|table| (table.layout().clone(), start(table))).collect(),
            offsets,
            download,
        }
    }

    fn unpack(mut self) -> Result<Vec<Table>, Error> {
        let mut memory = self.download.finish()?;
        for ((layout, start), offsets) in self.tables.iter().zip(&self.offsets) {
            if let Some(offsets) = offsets {
                memory.bytes_mut()[*start..][layout.offsets()]
                    .copy_from_slice(bytemuck::cast_slice(offsets));
            }
        }
        if self.tables.len() == 1 {
            return Ok(vec![Table::from_block(self.tables.remove(0).0, memory)?]);
        }
        let apart = |(layout, start): (Layout, usize)| {
            let mut own = HeapMemory::zeroed(layout.bytes)?;
            own.bytes_mut().copy_from_slice(&memory.bytes()[start..][..layout.bytes]);
            Table::from_block(layout, Box::new(own))
        };
        self.tables.into_iter().map(apart).collect()
    }
}

/// Makes an error about a part of a batch count its events from the start of the batch.
pub(super) fn in_batch(mut error: Error, first_event: usize) -> Error {
    if let Error::BadRow { event, .. } | Error::BrokenTable { event, .. } = &mut error {
        *event += first_event;
    }
    error
}

fn bad_row(input: &Table, row: usize, describe: DescribeBadRow) -> Error {
    if row >= input.rows() {
        let problem = format!("the device refused row {row}, and the input has {}", input.rows());
        return DeviceError::Driver(problem).into();
    }
    let event = input.offsets().partition_point(|&first| first as usize <= row) - 1;
    let problem = describe(input, row);
    Error::BadRow {
        table: input.schema().name.clone(),
        event,
        row: row - input.event_rows(event).start,
        problem,
    }
}
