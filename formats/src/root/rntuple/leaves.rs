//! Reads the values of one innermost field, with the lengths of the lists that it lies in.

use std::rc::Rc;

use coincide_core::table::ElementType;

use super::encodings::{Contents, SWITCH_BYTES};
use super::envelopes::{Blobs, Cluster};
use super::pages::{Column, ColumnReader};
use crate::columns::{Array, Cells, Field, Unreadable, Words};
use crate::root::error::RootError::{self, Damaged};
use crate::text;

/// The most arrays that are read at once. Their lengths are not stored, so the file's size is no bound.
const MAX_ARRAYS: usize = 1 << 26;

/// An innermost field.
pub struct Leaf {
    pub name: String,
    /// Its own description, and those of the fields that it lies in.
    pub titles: Vec<String>,
    /// From the outermost list on.
    pub levels: Vec<Level>,
    pub value: Value,
}

/// What divides the values into lists.
#[derive(Clone)]
pub enum Level {
    Collection(Column),
    Array(u64),
    /// The choice of a variant with this tag, as a list of one value or none.
    Choice(Column, u32),
}

pub enum Value {
    /// With the field's own type, if that is known.
    Number(Option<ElementType>, Column),
    /// The columns of the ends and of the bytes.
    Text([Column; 2]),
    /// An object that is only known as bytes.
    Streamed { columns: [Column; 2], class: String },
    /// The length of a list.
    Count(Level),
}

impl Leaf {
    pub fn field(&self) -> Field {
        let is_list = match (&self.value, self.levels.len()) {
            (_, 2..) => Err(Unreadable::NestedLists),
            (Value::Streamed { class, .. }, 0) => Err(Unreadable::Class(class.clone())),
            (_, depth) => Ok(depth == 1),
        };
        Field { name: self.name.clone(), is_list }
    }
}

/// A reader of the lengths at one level.
struct Lengths {
    /// An array has none.
    column: Option<ColumnReader>,
    level: Level,
    /// The items of this cluster so far.
    items: u64,
}

impl Lengths {
    fn new(level: &Level, blobs: &Rc<Blobs>) -> Result<Self, RootError> {
        let column = match level {
            Level::Collection(column) => Some(ColumnReader::new(column, Contents::Ends, blobs)?),
            Level::Choice(column, _) => Some(ColumnReader::new(column, Contents::Switches, blobs)?),
            Level::Array(_) => None,
        };
        Ok(Self { column, level: level.clone(), items: 0 })
    }

    fn read(&mut self, lists: usize) -> Result<Vec<u32>, RootError> {
        let bytes = self.column.as_mut().map_or(Ok(Vec::new()), |column| column.read(lists))?;
        let items = &mut self.items;
        let lengths: Option<Vec<u32>> = match self.level {
            Level::Array(_) if lists > MAX_ARRAYS => {
                return Err(RootError::TooManyValues { limit: MAX_ARRAYS });
            }
            Level::Array(len) => len.try_into().ok().map(|len| vec![len; lists]),
            Level::Collection(_) => {
                let length = |&end| {
                    let end = u64::from_le_bytes(end);
                    end.checked_sub(std::mem::replace(items, end))?.try_into().ok()
                };
                bytes.as_chunks().0.iter().map(length).collect()
            }
            Level::Choice(_, tag) => {
                let length = |switch: &[u8; SWITCH_BYTES]| {
                    let (index, chosen) = switch.split_at(8);
                    let (is_chosen, is_next) =
                        (chosen == tag.to_le_bytes(), index == items.to_le_bytes());
                    *items += u64::from(is_chosen);
                    (is_next || !is_chosen).then_some(is_chosen.into())
                };
                bytes.as_chunks().0.iter().map(length).collect()
            }
        };
        lengths.ok_or(Damaged("a list has an impossible length"))
    }
}

/// What the innermost lengths stand for.
#[derive(Clone, Copy)]
enum Innermost {
    Numbers(ElementType),
    Text,
    Bytes,
    Counts,
}

pub struct LeafReader {
    name: String,
    /// Those of the leaf, and then that of its strings or its counts.
    levels: Vec<Lengths>,
    depth: usize,
    values: Option<ColumnReader>,
    innermost: Innermost,
}

impl LeafReader {
    pub fn new(leaf: &Leaf, blobs: &Rc<Blobs>) -> Result<Self, RootError> {
        Self::open(leaf, blobs).map_err(|error| error.in_field(&leaf.name))
    }

    fn open(leaf: &Leaf, blobs: &Rc<Blobs>) -> Result<Self, RootError> {
        let (own_level, values, innermost) = match &leaf.value {
            Value::Number(element, column) => {
                let element = element.map_or_else(|| column.element(), Ok)?;
                (None, Some((column, element)), Innermost::Numbers(element))
            }
            Value::Text([ends, bytes]) => (
                Some(Level::Collection(ends.clone())),
                Some((bytes, ElementType::I8)),
                Innermost::Text,
            ),
            Value::Streamed { columns: [ends, bytes], .. } => (
                Some(Level::Collection(ends.clone())),
                Some((bytes, ElementType::U8)),
                Innermost::Bytes,
            ),
            Value::Count(level) => (Some(level.clone()), None, Innermost::Counts),
        };
        let levels = leaf.levels.iter().chain(&own_level).map(|level| Lengths::new(level, blobs));
        let values = values
            .map(|(column, element)| ColumnReader::new(column, Contents::Numbers(element), blobs));
        Ok(Self {
            name: leaf.name.clone(),
            levels: levels.collect::<Result<_, _>>()?,
            depth: leaf.levels.len(),
            values: values.transpose()?,
            innermost,
        })
    }

    fn columns(&mut self) -> impl Iterator<Item = &mut ColumnReader> {
        self.levels.iter_mut().filter_map(|level| level.column.as_mut()).chain(&mut self.values)
    }

    pub fn empty(&self) -> Array {
        Array::nested(self.cells(Vec::new(), &[]), vec![Vec::new(); self.depth])
    }

    pub fn enter(&mut self, cluster: &Cluster) {
        self.levels.iter_mut().for_each(|level| level.items = 0);
        self.columns().for_each(|column| column.enter(cluster));
    }

    /// Reads the next `entries` of the cluster, which may be its last.
    pub fn read(&mut self, entries: usize, are_last: bool) -> Result<Array, RootError> {
        self.read_entries(entries, are_last).map_err(|error| error.in_field(&self.name))
    }

    fn read_entries(&mut self, mut items: usize, are_last: bool) -> Result<Array, RootError> {
        let mut lengths = Vec::new();
        for level in &mut self.levels {
            let own = level.read(items)?;
            items = own.iter().map(|&len| len as usize).sum();
            lengths.push(own);
        }
        let bytes = self.values.as_mut().map_or(Ok(Vec::new()), |values| values.read(items))?;
        if are_last {
            self.columns().try_for_each(|column| column.leave())?;
        }
        let innermost = lengths.split_off(self.depth).concat();
        Ok(Array::nested(self.cells(bytes, &innermost), lengths))
    }

    fn cells(&self, bytes: Vec<u8>, lengths: &[u32]) -> Cells {
        let spell = match self.innermost {
            Innermost::Numbers(element) => return Cells::Numbers(element, bytes),
            Innermost::Counts => {
                return Cells::Numbers(ElementType::U32, bytemuck::cast_slice(lengths).to_vec());
            }
            Innermost::Text => |word: &[u8]| text::from_bytes(word.to_vec()),
            Innermost::Bytes => |word: &[u8]| word.escape_ascii().to_string(),
        };
        let (mut words, mut rest) = (Words::default(), &bytes[..]);
        for &len in lengths {
            words.push(&spell(rest.split_off(..len as usize).unwrap_or_default()));
        }
        Cells::Words(words)
    }
}
