//! Tables whose rows are structs of 32-bit fields. A kernel takes such a table as a single
//! argument. This module is the Rust version of `kernels-cl/records.cl`.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use coincide_core::Error;
use coincide_core::table::{Column, Element, Schema, Table};

/// A field of a record, or a whole one.
pub trait Record: Pod {
    /// Its columns, under the name that it has in its record.
    fn columns(name: &str) -> Vec<Column>;

    /// A table of such rows.
    fn schema(name: &str, row: &str) -> Schema {
        Schema::new(name, row, Self::columns(""))
    }
}

impl<T: Element> Record for T {
    fn columns(name: &str) -> Vec<Column> {
        const { assert!(size_of::<T>() == 4) };
        vec![Column::new::<T>(name)]
    }
}

/// The column name of `field` inside the field `outer`. Either may be empty.
pub fn nested(outer: &str, field: &str) -> String {
    match (outer, field) {
        (name, "") | ("", name) => name.to_owned(),
        _ => format!("{outer}_{field}"),
    }
}

/// What a field adds to the names of its columns.
macro_rules! column_prefix {
    ($field:ident) => {
        stringify!($field)
    };
    ($field:ident flatten) => {
        ""
    };
}
pub(crate) use column_prefix;

/// Declares structs that are [`Record`]s. A field marked `[flatten]` leaves its own name out of
/// the names of its columns.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty $([$flatten:ident])?),+ $(,)? })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type),+
        }

        impl $crate::records::Record for $name {
            fn columns(name: &str) -> Vec<coincide_core::table::Column> {
                [$(<$type as $crate::records::Record>::columns(&$crate::records::nested(name, $crate::records::column_prefix!($field $($flatten)?)))),+].concat()
            }
        }
    )+};
}
pub(crate) use records;

/// What a kernel needs to find the columns of any table of a batch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub events: usize,
    /// In words.
    alignment: usize,
}

impl Shape {
    /// From the value of `Batch::shape`.
    pub fn new(packed: u64) -> Self {
        let [events, alignment] = bytemuck::cast::<_, [u32; 2]>(packed).map(|word| word as usize);
        Self { events, alignment }
    }

    /// One event's rows of a whole table.
    pub fn of<T, Block: AsRef<[u32]>>(self, block: Block, event: usize) -> Rows<T, Block> {
        let offsets = block.as_ref();
        let rows = offsets[event] as usize..offsets[event + 1] as usize;
        let stride = (offsets[self.events] as usize).next_multiple_of(self.alignment);
        let start = (self.events + 1).next_multiple_of(self.alignment) + rows.start;
        Rows { block, start, stride, rows, record: PhantomData }
    }
}

/// The rows of one event, counted from 0.
#[derive(Clone)]
pub struct Rows<T, Block> {
    block: Block,
    start: usize,
    stride: usize,
    /// Counted over the whole batch.
    pub rows: Range<usize>,
    record: PhantomData<T>,
}

pub type Reader<'a, T> = Rows<T, &'a [u32]>;
pub type Writer<'a, T> = Rows<T, &'a mut [u32]>;

impl<T: Pod, Block: AsRef<[u32]>> Rows<T, Block> {
    pub fn indices(&self) -> Range<i32> {
        0..self.rows.len() as i32
    }

    /// The position of a row in the whole batch.
    pub fn in_batch(&self, row: i32) -> usize {
        assert!(self.indices().contains(&row), "there is no row {row}");
        self.rows.start + row as usize
    }

    pub fn get(&self, row: i32) -> T {
        let (mut record, first) = (T::zeroed(), self.start + self.in_batch(row) - self.rows.start);
        for (column, word) in words(&mut record).iter_mut().enumerate() {
            *word = self.block.as_ref()[first + column * self.stride];
        }
        record
    }

    pub fn iter(&self) -> impl Iterator<Item = (i32, T)> {
        self.indices().map(|row| (row, self.get(row)))
    }
}

impl<T: Pod> Writer<'_, T> {
    pub fn set(&mut self, row: i32, mut record: T) {
        let first = self.start + self.in_batch(row) - self.rows.start;
        for (column, word) in words(&mut record).iter().enumerate() {
            self.block[first + column * self.stride] = *word;
        }
    }

    pub fn update(&mut self, row: i32, change: impl FnOnce(&mut T)) {
        let mut record = self.get(row);
        change(&mut record);
        self.set(row, record);
    }
}

fn words<T: Pod>(record: &mut T) -> &mut [u32] {
    bytemuck::cast_slice_mut(std::slice::from_mut(record))
}

/// A host table of one event, from rows whose fields all have 32 bits.
pub fn to_table<T: Pod>(schema: Schema, rows: &[T]) -> Result<Table, Error> {
    let fields: &[[u8; 4]] = bytemuck::cast_slice(rows);
    let column =
        |first| fields.iter().skip(first).step_by(size_of::<T>() / 4).flatten().copied().collect();
    let columns: Vec<Vec<u8>> = (0..schema.columns.len()).map(column).collect();
    Table::new(schema, &[0, rows.len() as u32], &columns)
}

/// Fails unless `table` has just the columns of a record.
pub fn require_columns<T: Record>(table: &Table) -> Result<(), Error> {
    let schema = table.schema();
    if schema.columns != T::columns("") {
        let names: Vec<_> = T::columns("")
            .into_iter()
            .map(|column| format!("{} ({})", column.name, column.element))
            .collect();
        return Err(Error::Invalid(format!(
            "table `{}` must have just the columns {}",
            schema.name,
            names.join(", ")
        )));
    }
    Ok(())
}

/// One event of a host table, unless its columns are not those of `T`.
pub fn from_table<T: Record>(table: &Table, event: usize) -> Result<Vec<T>, Error> {
    require_columns::<T>(table)?;
    let mut records = vec![T::zeroed(); table.event_rows(event).len()];
    for (column, values) in table.columns().enumerate() {
        let values: &[u32] = &bytemuck::cast_slice(values.bytes)[table.event_rows(event)];
        records.iter_mut().zip(values).for_each(|(record, value)| words(record)[column] = *value);
    }
    Ok(records)
}
