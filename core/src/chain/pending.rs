use crate::Error;
use crate::backend::{DeviceError, Download, Upload};
use crate::conditions::DeviceConditions;
use crate::table::{Layout, Table};

/// Says what is wrong with a row of the input, counted over all events.
pub(super) type Describe = fn(&Table, usize) -> String;

/// A batch whose products are on their way to the host.
#[must_use = "dropping a batch waits for it and discards its products"]
pub struct Pending {
    pub(super) input: Table,
    pub(super) uploads: Vec<Upload>,
    /// The words of [`Batch::first_bad_row`](super::Batch::first_bad_row).
    pub(super) bad_rows: Vec<(Describe, Download)>,
    /// Products that other devices have already made.
    pub(super) ready: Vec<Table>,
    pub(super) downloads: Vec<(Layout, Download)>,
    /// Declared last, so that they outlive the work that reads them.
    pub(super) _conditions: Vec<DeviceConditions>,
}

impl Pending {
    /// Waits for the copies and hands over the tables in the pinned memory that they arrived in.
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
        let arrived = (self.downloads.into_iter())
            .map(|(layout, download)| Table::from_block(layout, download.finish()?));
        self.ready.into_iter().map(Ok).chain(arrived).collect()
    }
}

fn bad_row(input: &Table, row: usize, describe: Describe) -> Error {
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
