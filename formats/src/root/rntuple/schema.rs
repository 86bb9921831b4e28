//! Reads an RNTuple's tree of fields, and finds the columns on the way to each innermost field.

use std::collections::HashSet;

use coincide_core::table::ElementType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use super::encodings::Encoding;
use super::frames::Frame;
use super::leaves::{Leaf, Level, Value};
use super::pages::Column;
use crate::root::error::RootError::{self, Damaged};

const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 4096;

const COLLECTION: u16 = 1;
const RECORD: u16 = 2;
const VARIANT: u16 = 3;
const STREAMED: u16 = 4;

const IS_REPEATED: u16 = 1;
const IS_DEFERRED: u16 = 1;
const HAS_RANGE: u16 = 2;

/// How ROOT's importer names the collections that it makes of a tree's counted arrays.
const IMPORTED_COLLECTION: &str = "_collection";

#[derive(Default)]
pub struct Schema {
    fields: Vec<StoredField>,
    columns: Vec<StoredColumn>,
    /// Each is a column, and a further field that shows it.
    aliases: Vec<[usize; 2]>,
}

struct StoredField {
    parent: usize,
    role: u16,
    name: String,
    type_name: String,
    title: String,
    /// The length of an array.
    repeats: Option<u64>,
}

struct StoredColumn {
    field: usize,
    /// A field may have several sets of columns, of which each cluster uses one.
    representation: u16,
    /// The elements before this one were written before the column existed.
    first_element: i64,
    encoding: Result<Encoding, RootError>,
}

impl Schema {
    /// Adds the fields and columns that come next in `frame`.
    pub fn extend(&mut self, frame: &mut Frame<'_>) -> Result<(), RootError> {
        self.fields.extend(frame.records(|mut field| {
            let (_versions, parent) = (field.u64()?, field.u32()? as usize);
            let (role, flags) = (field.u16()?, field.u16()?);
            let (name, type_name) = (field.string()?, field.string()?);
            let (_alias, title) = (field.string()?, field.string()?);
            let repeats = (flags & IS_REPEATED != 0).then(|| field.u64()).transpose()?;
            Ok(StoredField { parent, role, name, type_name, title, repeats })
        })?);
        self.columns.extend(frame.records(|mut column| {
            let (code, bits, field) = (column.u16()?, column.u16()?, column.u32()? as usize);
            let (flags, representation) = (column.u16()?, column.u16()?);
            let first_element = if flags & IS_DEFERRED != 0 { column.i64()? } else { 0 };
            let range =
                if flags & HAS_RANGE != 0 { Some([column.f64()?, column.f64()?]) } else { None };
            Ok(StoredColumn {
                field,
                representation,
                first_element,
                encoding: Encoding::new(code, bits, range),
            })
        })?);
        self.aliases
            .extend(frame.records(|mut alias| Ok([alias.u32()? as usize, alias.u32()? as usize]))?);
        Ok(())
    }

    /// One leaf for each innermost field.
    pub fn leaves(&self) -> Result<Vec<Leaf>, RootError> {
        let len = self.fields.len();
        let mut walk = Walk {
            schema: self,
            children: vec![Vec::new(); len],
            columns: vec![Vec::new(); len],
            hidden: HashSet::new(),
            leaves: Vec::new(),
        };
        let lost = || Damaged("its schema refers to something that it lacks");
        for (id, field) in self.fields.iter().enumerate().filter(|(id, field)| field.parent != *id)
        {
            walk.children[..id].get_mut(field.parent).ok_or_else(lost)?.push(id);
        }
        let own = self.columns.iter().enumerate().map(|(id, column)| [id, column.field]);
        for [column, field] in own.chain(self.aliases.iter().copied()) {
            self.columns.get(column).ok_or_else(lost)?;
            walk.columns.get_mut(field).ok_or_else(lost)?.push(column);
        }
        let shown_again =
            HashSet::from_iter(self.aliases.iter().map(|&[column, _]| self.columns[column].field));
        for (id, field) in self.fields.iter().enumerate().filter(|(id, field)| field.parent == *id)
        {
            let is_imported =
                field.name.starts_with(IMPORTED_COLLECTION) && field.type_name.is_empty();
            walk.hidden = if is_imported { shown_again.clone() } else { HashSet::new() };
            let path =
                Path { name: field.name.clone(), titles: Vec::new(), levels: Vec::new(), depth: 0 };
            walk.descend(id, path)?;
        }
        Ok(walk.leaves)
    }
}

/// The way from a top-level field to one inside it.
#[derive(Clone)]
struct Path {
    name: String,
    /// The descriptions on the way.
    titles: Vec<String>,
    levels: Vec<Level>,
    depth: usize,
}

struct Walk<'a> {
    schema: &'a Schema,
    /// By field.
    children: Vec<Vec<usize>>,
    columns: Vec<Vec<usize>>,
    /// The fields that get no leaf, because another field shows their values under the user's name.
    hidden: HashSet<usize>,
    leaves: Vec<Leaf>,
}

impl Walk<'_> {
    fn descend(&mut self, id: usize, mut path: Path) -> Result<(), RootError> {
        let (field, children) = (&self.schema.fields[id], std::mem::take(&mut self.children[id]));
        path.depth += 1;
        if path.depth > MAX_DEPTH || path.name.len() > MAX_NAME_BYTES {
            return Err(Damaged("its fields nest too deeply"));
        }
        if !field.title.is_empty() {
            path.titles.push(field.title.clone());
        }
        path.levels.extend(field.repeats.map(Level::Array));
        if field.role == COLLECTION {
            path.levels.push(Level::Collection(self.column(id, 0)));
        }
        if children.is_empty() && !self.hidden.contains(&id) {
            let value = self.value(id, &mut path.levels);
            let Path { name, titles, levels, .. } = path.clone();
            self.leaves.extend(value.map(|value| Leaf { name, titles, levels, value }));
        }
        for (tag, &child) in (1..).zip(&children) {
            let (mut path, name) = (path.clone(), &self.schema.fields[child].name);
            if field.role == VARIANT {
                path.levels.push(Level::Choice(self.column(id, 0), tag));
            }
            // The item of a collection, and a base class, have no name of the user's.
            if matches!(field.role, RECORD | VARIANT) && !name.starts_with(':') {
                path.name += &format!(".{name}");
            }
            self.descend(child, path)?;
        }
        Ok(())
    }

    /// An empty class has no value, but the number of such objects in a list is one.
    fn value(&self, id: usize, levels: &mut Vec<Level>) -> Option<Value> {
        let (field, first) = (&self.schema.fields[id], self.column(id, 0));
        let has_second = !self.column(id, 1).representations.is_empty();
        Some(match field.role {
            _ if self.columns[id].is_empty() || field.role == COLLECTION => {
                Value::Count(levels.pop()?)
            }
            STREAMED => Value::Streamed {
                columns: [first, self.column(id, 1)],
                class: field.type_name.clone(),
            },
            _ if has_second => Value::Text([first, self.column(id, 1)]),
            _ if field.type_name.contains("RNTupleCardinality<") => {
                Value::Count(Level::Collection(first))
            }
            _ => Value::Number(named_type(&field.type_name), first),
        })
    }

    /// The column at this `position` among those of a field, in each of its representations.
    fn column(&self, field: usize, position: usize) -> Column {
        let stored = &self.schema.columns;
        let same = |&one: &usize, &other: &usize| {
            stored[one].representation == stored[other].representation
        };
        let ids = Vec::from_iter(
            self.columns[field].chunk_by(same).filter_map(|ids| ids.get(position).copied()),
        );
        Column {
            zeros: ids.first().map_or(0, |&id| stored[id].first_element.max(0) as u64),
            representations: ids.into_iter().map(|id| (id, stored[id].encoding.clone())).collect(),
        }
    }
}

fn named_type(name: &str) -> Option<ElementType> {
    Some(match name.strip_prefix("std::").unwrap_or(name) {
        "char" | "int8_t" => I8,
        "bool" | "byte" | "uint8_t" => U8,
        "int16_t" => I16,
        "uint16_t" => U16,
        "int32_t" => I32,
        "uint32_t" => U32,
        "int64_t" => I64,
        "uint64_t" => U64,
        "float" => F32,
        "double" => F64,
        _ => return None,
    })
}
