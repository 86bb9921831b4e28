use crate::Error;
use crate::backend::Arg;
use crate::device::{Queue, View};
use crate::table::{ElementType, Layout};

/// How a table's rows divide into events, as the device knows it. Tables can share one.
#[derive(Debug, Clone)]
pub struct Rows {
    pub(super) offsets: View,
    pub(super) capacity: usize,
    /// Whether the capacity is known to be the number of rows.
    pub(super) is_exact: bool,
}

impl Rows {
    /// A `u32` for each event, its first row, and then the number of rows.
    pub fn offsets(&self) -> View {
        self.offsets.clone()
    }

    /// The rows that there is room for. For the input, that is the number that there are.
    pub fn capacity(&self) -> usize {
        self.capacity
    }
}

/// A table in device memory, valid until its batch ends.
#[derive(Debug, Clone)]
pub struct DeviceTable {
    pub(super) layout: Layout,
    pub(super) block: View,
    pub(super) rows: Rows,
}

impl DeviceTable {
    /// How its rows divide into events.
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// Whether it has the column `name`, which only an optional one can lack.
    pub fn has(&self, name: &str) -> bool {
        self.layout.schema.position(name).is_some()
    }

    /// The column `name`, for a launch.
    pub fn column(&self, name: &str) -> Result<View, Error> {
        let table = &self.layout.schema.name;
        let position = (self.layout.schema.position(name))
            .ok_or_else(|| Error::Invalid(format!("table `{table}` has no column `{name}`")))?;
        let place = &self.layout.columns[position];
        let view = self.block.part(&format!("{table}.{name}"), place.start, place.len())?;
        Ok(view.typed(self.layout.schema.columns[position].element))
    }

    /// Several columns, as arguments of a launch.
    pub fn columns(&self, names: &[&str]) -> Result<Vec<Arg>, Error> {
        names.iter().map(|name| self.column(name).map(Arg::Buffer)).collect()
    }

    /// Declares its offsets and the first `rows` of each column results.
    pub(super) fn require_defined(&self, queue: &Queue, rows: usize) -> Result<(), Error> {
        queue.require_defined(&self.rows.offsets)?;
        self.layout.schema.columns.iter().try_for_each(|column| {
            let whole = self.column(&column.name)?;
            let live = whole.part(whole.name(), 0, rows * column.element.size())?;
            queue.require_defined(&live.typed(column.element))
        })
    }
}

/// The part of a table's block that holds its offsets when it travels.
pub(super) fn header(layout: &Layout, block: &View) -> Result<View, Error> {
    let name = format!("{}.offsets", layout.schema.name);
    Ok(block.part(&name, 0, layout.offsets().len())?.typed(ElementType::U32))
}
