//! Waiting for a batch's products, and turning the copied memory into tables.

use super::DeviceTable;
use crate::Error;
use crate::backend::{DeviceError, Download, HeapMemory, HostMemory, Upload};
use crate::conditions::DeviceConditions;
use crate::device::View;
use crate::table::{Layout, Table};

/// Says what is wrong with a row of the input, counted over all events.
pub(super) type DescribeBadRow = fn(&Table, usize) -> String;

/// A batch whose products are on their way to the host.
#[must_use = "dropping a batch waits for it and discards its products"]
pub struct Pending {
    pub(super) input: Table,
    pub(super) uploads: Vec<Upload>,
    /// The values of [`Batch::first_bad_row`](super::Batch::first_bad_row), on their way to the
    /// host.
    pub(super) bad_rows: Vec<(DescribeBadRow, Download)>,
    /// Products that other devices have already made.
    pub(super) ready: Vec<Table>,
    pub(super) downloads: Vec<Shipment>,
    /// Declared last, so that they outlive the work that reads them.
    pub(super) _conditions: Vec<DeviceConditions>,
}

impl Pending {
    /// Waits for the copies and hands over the tables. All but small ones stay in the pinned memory
    /// that they arrived in.
    pub fn produce(self) -> Result<Vec<Table>, Error> {
        for upload in self.uploads {
            upload.finish()?;
        }
        for (describe, download) in self.bad_rows {
            let row: u32 = bytemuck::pod_read_unaligned(download.finish()?.bytes());
            if row != u32::MAX {
                return Err(bad_row(&self.input, row as usize, describe));
            }
        }
        let mut tables = self.ready;
        for shipment in self.downloads {
            tables.extend(shipment.unpack()?);
        }
        Ok(tables)
    }
}

/// Up to this size, starting another copy from the device costs more than an extra copy on the
/// host.
const MAX_SHARED_BYTES: usize = 1 << 16;

/// One copy to the host, and the tables in it, each with its first byte.
pub(super) struct Shipment {
    tables: Vec<(Layout, usize)>,
    download: Download,
}

impl Shipment {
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
    pub fn new(tables: &[DeviceTable], download: Download) -> Self {
        let start =
            |table: &DeviceTable| table.block().range().start - tables[0].block().range().start;
        Self {
            tables: tables.iter().map(|table| (table.layout().clone(), start(table))).collect(),
            download,
        }
    }

    fn unpack(mut self) -> Result<Vec<Table>, Error> {
        let memory = self.download.finish()?;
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
