//! A product's block on the host, which several copies fill with ranges of its rows and columns.

use std::ops::Range;
use std::sync::Arc;

use super::DeviceTable;
use super::workspace::Workspace;
use crate::Error;
use crate::backend::Download;
use crate::backend::pieces::DividedMemory;
use crate::device::Queue;
use crate::table::{Layout, Schema, Table, alignment_on};

pub(super) struct Gathering {
    layout: Layout,
    /// Those of the events so far. The host writes them into the block at the end.
    pub offsets: Vec<u32>,
    copies: Vec<Download>,
    block: DividedMemory,
}

impl Gathering {
    pub fn new(
        workspace: &Workspace,
        schema: Arc<Schema>,
        (events, capacity): (usize, usize),
        offsets: Vec<u32>,
    ) -> Result<Self, Error> {
        let layout = Layout::new(schema, events, capacity, alignment_on(workspace.queue.device()))?;
        let block = DividedMemory::new(workspace.landing(layout.bytes)?);
        Ok(Self { layout, offsets, copies: Vec::new(), block })
    }

    /// Fills these `rows` from the leading rows of `from`. Its `columns` go to those from `first_column` on.
    pub fn copy(
        &mut self,
        queue: &Queue,
        (from, columns): (&DeviceTable, Range<usize>),
        first_column: usize,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        for run in from.layout().runs(columns.clone()) {
            let copy = |column: usize| {
                let view = from.leading(column, rows.len())?;
                let own = first_column + column - columns.start;
                let start = self.layout.columns[own].start
                    + rows.start * self.layout.schema.columns[own].element.size();
                let piece = self.block.lend(start..start + view.len());
                Ok((view, piece))
            };
            let copies = run.map(copy).collect::<Result<_, Error>>()?;
            self.copies.extend(queue.download_strided(copies)?);
        }
        Ok(())
    }

    /// Waits for the copies.
    pub fn finish(self) -> Result<Table, Error> {
        self.copies.into_iter().try_for_each(|copy| copy.finish().map(drop))?;
        let mut block = self.block.reunite().expect("the copies have given their pieces back");
        block.bytes_mut()[self.layout.offsets()]
            .copy_from_slice(bytemuck::cast_slice(&self.offsets));
        Table::from_block(self.layout, block)
    }
}
