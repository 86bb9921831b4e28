//! Reads the arrays of a user's `.npz` or `.npy` file as a table, a block at a time.
//!
//! An array is a column, a second axis makes it one of lists, and each field of a record is a column.
//! With an array `offsets`, all others are lists; `TABLE.offsets` does that for those called `TABLE.*`.

use std::io::{self, Read};
use std::iter;

use coincide_core::table::ElementType;
use flate2::CrcReader;
use npyz::{DType, Order};

use super::error::{Damage, NumpyError};
use super::golden::OFFSETS;
use super::npy::{self, NpyError};
use super::stored::{Reader, Stored};
use super::whole::Slot;
use crate::columns::{
    Array, Block, Blocks, Cells, Columns, Field, ReadError, Unreadable, in_blocks,
};

/// An array, or one field of an array of records.
#[derive(Clone)]
struct Layout {
    stored: Stored,
    element: ElementType,
    is_big_endian: bool,
    /// The size of one item in bytes, and the offset of this value within it.
    item: [usize; 2],
    entries: u64,
    /// The length of its second axis.
    width: Option<u32>,
    /// Whether the first axis runs fastest, as in what pandas hands to NumPy.
    is_transposed: bool,
}

struct Column {
    name: String,
    slot: Slot,
    /// How to read the column a block at a time, or else why that cannot be done.
    layout: Result<Layout, Unreadable>,
}

pub struct Arrays {
    columns: Vec<Column>,
    offsets: Option<Layout>,
    name_of_records: Option<String>,
}

impl Arrays {
    pub fn open(arrays: Vec<Stored>) -> Result<Self, NumpyError> {
        let mut columns = Vec::new();
        for stored in &arrays {
            let described = columns_of(stored, arrays.len() == 1);
            columns.extend(
                described
                    .map_err(|error| NumpyError::InArray { array: stored.name.clone(), error })?,
            );
        }
        // With nothing to divide into lists, it is a column like any other.
        let has_items =
            columns.iter().any(|other| other.name != OFFSETS && !other.slot.shape.is_empty());
        let position = columns.iter().position(|column| has_items && column.name == OFFSETS);
        let offsets = position.map(|position| match columns.remove(position).layout {
            Ok(Layout { width: Some(_), .. }) => Err(NumpyError::OffsetsShape),
            layout => layout.map_err(NumpyError::OffsetsType),
        });
        let name_of_records = match &arrays[..] {
            [only] => name_of_records(only),
            _ => None,
        };
        Ok(Self { offsets: offsets.transpose()?, columns, name_of_records })
    }

    fn field(&self, column: &Column) -> Field {
        let is_list = match &column.layout {
            Ok(Layout { width: Some(_), .. }) if self.offsets.is_some() => {
                Err(Unreadable::NestedLists)
            }
            Ok(layout) => Ok(layout.width.is_some() || self.offsets.is_some()),
            Err(what) => Err(what.clone()),
        };
        Field { name: column.name.clone(), is_list }
    }
}

/// The name that the user has given an array of records in an archive.
fn name_of_records(stored: &Stored) -> Option<String> {
    // Only an archive's members have checksums, and `numpy.savez` calls an unnamed array `arr_0`.
    let is_named = stored.checksum.is_some() && stored.name != "arr_0";
    let has_records = matches!(stored.open().ok()?.0.dtype(), DType::Record(_));
    (is_named && has_records).then(|| stored.name.clone())
}

fn columns_of(stored: &Stored, is_alone: bool) -> Result<Vec<Column>, NpyError> {
    let (header, _) = stored.open()?;
    let (dtype, mut start) = (header.dtype(), 0);
    let is_fortran = header.order() == Order::Fortran;
    let shape = match *header.shape() {
        [entries] => Ok((entries, None)),
        [entries, width @ ..=0xffff_ffff] => Ok((entries, Some(width as u32))),
        _ => Err(Unreadable::Dimensions(header.shape().len())),
    };
    let mut column = |name: String, own: &DType| {
        let item = [dtype.num_bytes().unwrap_or(0), start];
        start = start.saturating_add(own.num_bytes().unwrap_or(0));
        let known = npy::element(own).filter(|_| item[0] > 0);
        let known = known.ok_or_else(|| match npy::is_pickled(own) {
            true => Unreadable::Pickled,
            false => Unreadable::Type(own.descr()),
        });
        let layout = known.and_then(|(element, is_big_endian)| {
            let ((entries, width), stored) = (shape.clone()?, stored.clone());
            let is_transposed = width.is_some() && is_fortran;
            Ok(Layout { stored, element, is_big_endian, item, entries, width, is_transposed })
        });
        let (stored, dtype, shape) = (stored.clone(), own.clone(), header.shape().to_vec());
        Column { name, slot: Slot { stored, dtype, item, shape, is_fortran }, layout }
    };
    let fields = match &dtype {
        DType::Record(fields) if !npy::is_pickled(&dtype) => fields,
        _ => return Ok(vec![column(stored.name.clone(), &dtype)]),
    };
    let prefix = if is_alone { String::new() } else { format!("{}.", stored.name) };
    let named = |field: &npyz::Field| {
        let column = column(format!("{prefix}{}", field.name), &field.dtype);
        // NumPy writes the gaps of an aligned record as fields without a name.
        (!field.name.is_empty() || !field.dtype.descr().starts_with("'|V")).then_some(column)
    };
    Ok(fields.iter().filter_map(named).collect())
}

impl Columns for Arrays {
    fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| self.field(column)).collect()
    }

    /// The name of an archive's only array, if that holds records and so names no column.
    fn name(&self) -> Option<&str> {
        self.name_of_records.as_deref()
    }

    fn encoding(&self, field: usize) -> Option<String> {
        let column = &self.columns[field];
        self.field(column).is_list.err().and_then(|_| column.slot.encoding())
    }

    /// Only plain columns of one length can be read in blocks.
    fn read_any(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let entries = |&position: &usize| {
            let column = &self.columns[position];
            let layout = self.field(column).is_list.and(column.layout.clone()).ok()?;
            // NumPy stores an empty array as one with no entries, or with no width.
            Some(layout.entries).filter(|&entries| entries > 0 && layout.width != Some(0))
        };
        if picked
            .iter()
            .all(|position| entries(position).is_some() && entries(position) == entries(&picked[0]))
        {
            return self.read(picked);
        }
        let counts = self.offsets.map(read_counts).transpose()?;
        let read = |&position: &usize| self.columns[position].slot.read(counts.as_deref());
        let arrays = picked.iter().map(read).collect::<Result<_, _>>()?;
        Ok(Box::new(iter::once(Ok(Block { arrays, done: 1.0 }))))
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let open = |&position: &usize| Values::open(self.columns[position].layout.clone()?);
        let mut readers: Vec<Values> = picked.iter().map(open).collect::<Result<_, _>>()?;
        let counts = self.offsets.map(read_counts).transpose()?;
        let (items, origin) = match (&counts, readers.first()) {
            (Some(counts), _) => (counts.iter().copied().map(u64::from).sum(), OFFSETS),
            (None, Some(first)) => (first.layout.entries, &*first.layout.stored.name),
            (None, None) => (0, ""),
        };
        if let Some(Values { layout, .. }) =
            readers.iter().find(|other| other.layout.entries != items)
        {
            let (array, origin) = (layout.stored.name.clone(), origin.to_owned());
            return Err(NumpyError::WrongLength {
                array,
                rows: layout.entries,
                origin,
                expected: items,
            }
            .into());
        }
        let (entries, mut done) = (counts.as_ref().map_or(items, |counts| counts.len() as u64), 0);
        Ok(in_blocks(entries, move |entries| {
            let counts = counts.as_ref().map(|counts| &counts[done..done + entries]);
            done += entries;
            let read = |values: &mut Values| {
                let counts = counts
                    .map(<[u32]>::to_vec)
                    .or(values.layout.width.map(|width| vec![width; entries]));
                let items = counts
                    .as_ref()
                    .map_or(entries as u64, |counts| counts.iter().copied().map(u64::from).sum());
                Ok(Array::new(values.read(items)?, counts))
            };
            readers.iter_mut().map(read).collect::<Result<_, NumpyError>>()
        }))
    }
}

fn read_counts(offsets: Layout) -> Result<Vec<u32>, NumpyError> {
    let entries = offsets.entries;
    let cells = Values::open(offsets)?.read(entries)?;
    let count = |end: usize| u32::try_from(cells.integer(end)? - cells.integer(end - 1)?).ok();
    let counts = (1..cells.len()).map(count).collect::<Option<_>>();
    let counts = counts.filter(|_| !cells.is_empty() && cells.integer(0) == Some(0));
    counts.ok_or(NumpyError::OffsetsOrder)
}

struct Values {
    layout: Layout,
    reader: Reader,
    left: u64,
}

impl Values {
    fn open(layout: Layout) -> Result<Self, NumpyError> {
        let left = layout.entries.saturating_mul(layout.width.unwrap_or(1).into());
        let values = Self { reader: layout.stored.open()?.1, left, layout };
        if values.layout.is_transposed { values.transposed() } else { Ok(values) }
    }

    /// The same values entry by entry, from memory.
    fn transposed(mut self) -> Result<Self, NumpyError> {
        let cells = self.read(self.left)?;
        let (mut layout, len) = (self.layout, cells.len());
        let (entries, width) = (layout.entries as usize, layout.width.unwrap_or(1) as usize);
        let bytes = match cells.select((0..len).map(|item| item % width * entries + item / width)) {
            Cells::Numbers(_, bytes) => bytes,
            Cells::Words(_) => Vec::new(),
        };
        (layout.is_big_endian, layout.item, layout.stored.checksum) =
            (false, [layout.element.size(), 0], None);
        Ok(Self {
            layout,
            reader: CrcReader::new(Box::new(io::Cursor::new(bytes))),
            left: len as u64,
        })
    }

    fn read(&mut self, items: u64) -> Result<Cells, NumpyError> {
        let Layout { stored, element, is_big_endian, item: [stride, start], .. } = &self.layout;

        self.left = self.left.saturating_sub(items);
        let (len, mut bytes) = (items.saturating_mul(*stride as u64), Vec::new());
        let mut reader = self.reader.by_ref().take(len.saturating_add((self.left == 0).into()));
        if reader.read_to_end(&mut bytes).map_err(|error| stored.damaged(Damage::Io(error)))? as u64
            != len
        {
            return Err(stored.damaged(Damage::DataLength));
        }
        if self.left == 0 {
            stored.verify(&self.reader)?;
        }
        if *stride != element.size() {
            bytes = bytes
                .chunks_exact(*stride)
                .flat_map(|item| &item[*start..][..element.size()])
                .copied()
                .collect();
        }
        if *is_big_endian {
            bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
        }
        Ok(Cells::Numbers(*element, bytes))
    }
}
