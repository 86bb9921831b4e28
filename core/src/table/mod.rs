//! Tables of events, stored column by column in one block of memory.
//!
//! Event `e` owns the rows `offsets[e]..offsets[e + 1]`. The offsets and the columns share one
//! aligned block, laid out alike on the host and on a device, so a table moves in one copy.

mod layout;
mod parts;
mod schema;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use layout::{Layout, alignment_on, offsets_size};
pub use schema::{Column, Schema};

pub use crate::element::{Element, ElementType, Value};

use crate::Error;
use crate::backend::{HeapMemory, HostMemory};
use crate::device::Device;
use crate::error::require;

/// The most rows, and the most events, in one table: kernels index them with 32-bit integers.
pub const MAX_ROWS: usize = 1 << 30;

/// An immutable table in host memory. Clones share its block.
///
/// If an input has several tables, the first carries the others as its [`Table::related`] tables.
#[derive(Clone)]
pub struct Table {
    layout: Layout,
    block: Arc<dyn HostMemory>,
    /// The offsets of a window on another table's block.
    own_offsets: Option<Arc<dyn HostMemory>>,
    related: Vec<Table>,
}

impl Table {
    /// Copies `offsets`, and the bytes of each column of `schema`, into a new table.
    pub fn new(
        schema: Schema,
        offsets: &[u32],
        columns: &[impl AsRef<[u8]>],
    ) -> Result<Self, Error> {
        let name = &schema.name;
        require!(!offsets.is_empty(), "table `{name}` needs one more offset than it has events");
        require!(
            columns.len() == schema.columns.len(),
            "table `{name}` has {} columns, not {}",
            schema.columns.len(),
            columns.len()
        );
        let events = offsets.len() - 1;
        let rows = offsets[events] as usize;
        for (column, bytes) in schema.columns.iter().zip(columns) {
            let (given, needed) = (bytes.as_ref().len(), rows * column.element.size());
            require!(
                given == needed,
                "column `{name}.{}` has {given} bytes, and its {rows} rows need {needed}",
                column.name
            );
        }
        let layout = Layout::new(Arc::new(schema), events, rows, layout::LEAST_ALIGNMENT)?;
        let block = Box::new(HeapMemory::zeroed(layout.bytes)?);
        Self::filled(layout, block, offsets, columns.iter().map(AsRef::as_ref))
    }

    /// Starts a table whose rows belong to events as `offsets` says.
    pub fn builder<'a>(name: &str, row: &str, offsets: &'a [u32]) -> TableBuilder<'a> {
        TableBuilder { schema: Schema::new(name, row, []), offsets, columns: Vec::new() }
    }

    /// A copy in the pinned memory of `device`, from which uploads are fastest.
    pub fn pinned(&self, device: &Device) -> Result<Self, Error> {
        let schema = self.layout.schema.clone();
        let layout = Layout::new(schema, self.events(), self.rows(), alignment_on(device))?;
        let block = device.pinned(layout.bytes)?;
        let columns = self.columns().map(|column| column.bytes);
        let related = self.related.iter().map(|table| table.pinned(device));
        Self::filled(layout, block, self.offsets(), columns)?
            .with_related(related.collect::<Result<_, _>>()?)
    }

    /// Replaces the related tables, which must have the same number of events as this one.
    pub fn with_related(self, related: Vec<Self>) -> Result<Self, Error> {
        for table in &related {
            let (name, events) = (&table.schema().name, self.events());
            require!(
                table.events() == events,
                "table `{name}` has {} events, not {events}",
                table.events()
            );
        }
        Ok(Self { related, ..self })
    }

    /// The other tables that describe the same events.
    pub fn related(&self) -> &[Self] {
        &self.related
    }

    /// This table, followed by its related tables.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.related)
    }

    fn filled<'a>(
        layout: Layout,
        mut block: Box<dyn HostMemory>,
        offsets: &[u32],
        columns: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Self, Error> {
        let bytes = block.bytes_mut();
        bytes[layout.offsets()].copy_from_slice(bytemuck::cast_slice(offsets));
        for (place, column) in layout.columns.iter().zip(columns) {
            bytes[place.clone()].copy_from_slice(column);
        }
        Self::from_block(layout, block)
    }

    /// Adopts a block without copying it. A faulty device may have written any offsets.
    pub(crate) fn from_block(layout: Layout, block: Box<dyn HostMemory>) -> Result<Self, Error> {
        let block = block.into();
        let table = Self { layout, block, own_offsets: None, related: Vec::new() };
        check_offsets(&table.schema().name, table.offsets(), table.layout.capacity)?;
        Ok(table)
    }

    pub(crate) fn block(&self) -> (&Layout, &Arc<dyn HostMemory>) {
        (&self.layout, &self.block)
    }

    /// The memory that starts with the offsets, unless that is its block.
    pub(crate) fn own_offsets(&self) -> Option<&Arc<dyn HostMemory>> {
        self.own_offsets.as_ref()
    }

    /// The table's name and columns.
    pub fn schema(&self) -> &Schema {
        &self.layout.schema
    }

    /// The first row of each event, then the number of rows.
    pub fn offsets(&self) -> &[u32] {
        bytemuck::cast_slice(
            &self.own_offsets().unwrap_or(&self.block).bytes()[self.layout.offsets()],
        )
    }

    /// The number of events, empty ones included.
    pub fn events(&self) -> usize {
        self.layout.events
    }

    /// The number of rows in all events.
    pub fn rows(&self) -> usize {
        self.offsets()[self.events()] as usize
    }

    /// The rows of one event.
    ///
    /// # Panics
    /// If there is no such event.
    pub fn event_rows(&self, event: usize) -> Range<usize> {
        let offsets = self.offsets();
        offsets[event] as usize..offsets[event + 1] as usize
    }

    /// The column `name`, if there is one and it holds `T`.
    pub fn column<T: Element>(&self, name: &str) -> Option<&[T]> {
        let mut columns = self.columns();
        let values = columns.find(|values| values.column.name == name)?;
        (values.column.element == T::TYPE).then(|| bytemuck::cast_slice(values.bytes))
    }

    /// Every column, whatever its type.
    pub fn columns(&self) -> impl Iterator<Item = Values<'_>> {
        let rows = self.rows();
        let places = self.schema().columns.iter().zip(&self.layout.columns);
        places.map(move |(column, place)| Values {
            column,
            bytes: &self.block.bytes()[place.start..][..rows * column.element.size()],
        })
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = formatter.debug_struct(&self.schema().name);
        table.field("offsets", &self.offsets());
        for values in self.columns() {
            table.field(&values.column.name, &values.iter().collect::<Vec<_>>());
        }
        table.finish()
    }
}

pub(crate) fn check_offsets(table: &str, offsets: &[u32], capacity: usize) -> Result<(), Error> {
    let broken = |event, problem| Error::BrokenTable { table: table.to_owned(), event, problem };
    if offsets[0] != 0 {
        return Err(broken(0, format!("its rows start at {}, not 0", offsets[0])));
    }
    for (event, &[start, end]) in offsets.array_windows().enumerate() {
        if end < start || end as usize > capacity {
            let problem = format!("its rows are {start}..{end}, in a table of {capacity}");
            return Err(broken(event, problem));
        }
    }
    Ok(())
}

/// The contents of one column of a [`Table`].
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Values<'a> {
    /// Its name and type.
    pub column: &'a Column,
    /// Its rows, in the host's byte order.
    pub bytes: &'a [u8],
}

impl<'a> Values<'a> {
    /// The value in one row.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn get(self, row: usize) -> Value {
        let element = self.column.element;
        element.read(&self.bytes[row * element.size()..][..element.size()])
    }

    /// Every value, in order.
    pub fn iter(self) -> impl Iterator<Item = Value> + 'a {
        let element = self.column.element;
        let rows = self.bytes.chunks_exact(element.size());
        rows.map(move |bytes| element.read(bytes))
    }
}

/// Makes a [`Table`] from typed slices.
#[derive(Debug)]
pub struct TableBuilder<'a> {
    schema: Schema,
    offsets: &'a [u32],
    columns: Vec<&'a [u8]>,
}

impl<'a> TableBuilder<'a> {
    /// Adds a column.
    pub fn column<T: Element>(mut self, name: &str, values: &'a [T]) -> Self {
        self.schema.columns.push(Column::new::<T>(name));
        self.columns.push(bytemuck::cast_slice(values));
        self
    }

    /// Copies the columns into a table.
    pub fn build(self) -> Result<Table, Error> {
        Table::new(self.schema, self.offsets, &self.columns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(offsets: &[u32]) -> Result<Table, Error> {
        Table::builder("hits", "hit", offsets)
            .column("flag", &[1_u8, 0, 1])
            .column("energy", &[0.5_f64, 1.5, 2.5])
            .build()
    }

    #[test]
    fn columns_are_aligned_parts_of_one_block() {
        let table = table(&[0, 2, 2, 3]).unwrap();
        assert_eq!(table.layout.columns, [512..515, 1024..1048]);
        assert_eq!(table.column("energy"), Some(&[0.5, 1.5, 2.5][..]));
        assert_eq!(table.column::<f32>("energy"), None);
        assert_eq!(table.event_rows(1), 2..2);
    }

    #[test]
    fn offsets_that_do_not_fit_the_rows_are_refused() {
        let error = |offsets| table(offsets).unwrap_err().to_string();
        assert_eq!(
            error(&[0, 2, 1, 3]),
            "table `hits`, event 1: its rows are 2..1, in a table of 3"
        );
        assert_eq!(error(&[1, 3]), "table `hits`, event 0: its rows start at 1, not 0");
        assert_eq!(error(&[0, 4]), "column `hits.flag` has 3 bytes, and its 4 rows need 4");
    }
}
