//! Tables in device memory, as a stage's host code sees them.

use std::ops::Range;
use std::sync::Arc;

use crate::Error;
use crate::backend::Arg;
use crate::device::{Queue, View};
use crate::table::{Column, ElementType, Layout};

/// How a table's rows divide into events, as the device knows it. Tables can share one.
#[derive(Debug, Clone)]
pub struct Rows {
    pub(super) offsets: View,
    pub(super) capacity: usize,
    /// Whether the capacity is known to be the number of rows.
    pub(super) is_exact: bool,
    pub(super) origin: Origin,
}

/// Where the host can learn the offsets of some [`Rows`].
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Origin {
    /// They are those of the table at this position among the ones that the batch was given.
    Given(usize),
    /// They have been read back.
    Read(Arc<[u32]>),
    /// Only the device has them.
    Device,
}

impl Rows {
    /// The offsets, as `u32`: the first row of each event, followed by the total number of rows.
    pub fn offsets(&self) -> View {
        self.offsets.clone()
    }

    /// The number of rows that there is room for. For the input it is the exact number of rows,
    /// unless the chain has a [replay key](super::Batching::replay_key).
    pub fn capacity(&self) -> usize {
        self.capacity
    }
}

/// A table in device memory, valid until its batch ends.
#[derive(Debug, Clone)]
pub struct DeviceTable(Arc<Parts>);

/// Made once and shared, since for a small batch the host's work between launches decides the time.
#[derive(Debug)]
struct Parts {
    layout: Layout,
    block: View,
    rows: Rows,
    columns: Vec<View>,
}

impl DeviceTable {
    pub(super) fn new(layout: Layout, block: View, rows: Rows) -> Result<Self, Error> {
        let view = |(column, place): (&Column, &Range<usize>)| {
            let name = qualified(&layout, &column.name);
            Ok(block.part(&name, place.start, place.len())?.typed(column.element))
        };
        let columns = layout.schema.columns.iter().zip(&layout.columns).map(view);
        let columns = columns.collect::<Result<_, Error>>()?;
        Ok(Self(Arc::new(Parts { layout, block, rows, columns })))
    }

    pub(super) fn name(&self) -> &str {
        &self.0.layout.schema.name
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(super) fn block(&self) -> &View {
        &self.0.block
    }

    /// How its rows divide into events.
    pub fn rows(&self) -> &Rows {
        &self.0.rows
    }

    /// Whether it has the column `name`, which only an optional one can lack.
    pub fn has(&self, name: &str) -> bool {
        self.layout().schema.position(name).is_some()
    }

    /// The column `name`, for a launch.
    pub fn column(&self, name: &str) -> Result<View, Error> {
        let missing = || Error::Invalid(format!("table `{}` has no column `{name}`", self.name()));
        Ok(self.0.columns[self.layout().schema.position(name).ok_or_else(missing)?].clone())
    }

    /// Several columns, as arguments of a launch.
    pub fn columns(&self, names: &[&str]) -> Result<Vec<Arg>, Error> {
        names.iter().map(|name| self.column(name).map(Arg::Buffer)).collect()
    }

    /// Some rows of the column at `position`, from the first on.
    pub(super) fn leading(&self, position: usize, rows: usize) -> Result<View, Error> {
        let (whole, element) =
            (&self.0.columns[position], self.layout().schema.columns[position].element);
        Ok(whole.part(whole.name(), 0, rows * element.size())?.typed(element))
    }

    /// Copies the offsets to the start of the block, unless that is where they live.
    pub(super) fn fill_header(&self, queue: &Queue) -> Result<(), Error> {
        let (offsets, header) = (&self.rows().offsets, header(self.layout(), self.block())?);
        if offsets.overlaps(&header) { Ok(()) } else { queue.copy(offsets, &header) }
    }

    /// Tells the backend that the offsets and the first `rows` values of each column are results.
    pub(super) fn require_defined(&self, queue: &Queue, rows: usize) -> Result<(), Error> {
        queue.require_defined(&self.rows().offsets)?;
        (0..self.0.columns.len())
            .try_for_each(|column| queue.require_defined(&self.leading(column, rows)?))
    }
}

/// The start of a table's block, which holds the offsets when the table is copied.
pub(super) fn header(layout: &Layout, block: &View) -> Result<View, Error> {
    let name = qualified(layout, "offsets");
    Ok(block.part(&name, 0, layout.offsets().len())?.typed(ElementType::U32))
}

fn qualified(layout: &Layout, part: &str) -> String {
    [&layout.schema.name, ".", part].concat()
}
