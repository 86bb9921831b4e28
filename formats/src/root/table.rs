//! Presents a `TTree` as a table with one column for each leaf.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};
use super::leaves::Length;
use super::records::{Key, Records};
use super::tree::{Leaf, Tree};
use super::values::Values;
use crate::columns::{
    Blocks, Columns, Field, Metadata, MetadataKind, ReadError, Unreadable, in_blocks,
    nested_encoding,
};

/// A tree, with the file that holds its baskets.
pub struct OpenTree {
    records: Arc<Records>,
    pub tree: Tree,
}

/// A leaf that is being read.
struct Reader {
    name: String,
    values: Values,
    entries_left: u64,
}

impl OpenTree {
    pub fn new(records: Arc<Records>, key: &Key) -> Result<Self, RootError> {
        let object = records.object(key)?;
        let tree = Tree::read(Cursor::behind_key(&object, key.len), &key.class, records.classes())?;
        Ok(Self { records, tree })
    }

    fn values(&self, leaf: &Leaf) -> Result<Values, RootError> {
        let (layout, mut counter) = (leaf.layout.clone().ok(), None);
        if let Some(&Length::Counted(identity)) =
            layout.as_ref().and_then(|layout| layout.lists.first())
        {
            let is_it = |other: &&Leaf| {
                other.identity == identity
                    && other.layout.as_ref().is_ok_and(|its| its.lists.is_empty())
            };
            let found = self.tree.leaves.iter().find(is_it);
            counter = Some(self.values(found.ok_or(Damaged("its counter is missing"))?)?);
        }
        Ok(Values::new(layout, leaf.baskets.clone(), counter))
    }

    /// Reads as many `entries` of each leaf as that function gives, which must be all that it has.
    fn blocks(
        &self,
        picked: &[usize],
        entries: impl Fn(&Leaf) -> u64,
    ) -> Result<Blocks, ReadError> {
        let mut readers = Vec::new();
        for leaf in picked.iter().map(|&position| &self.tree.leaves[position]) {
            let values = self.values(leaf).map_err(|error| error.in_branch(&leaf.name))?;
            readers.push(Reader { name: leaf.name.clone(), values, entries_left: entries(leaf) });
        }
        let most = readers.iter().map(|reader| reader.entries_left).max().unwrap_or(0);
        let shared = Rc::new((RefCell::new(readers), self.records.clone()));
        let at_end = shared.clone();
        let blocks = in_blocks(most, move |entries| {
            let read = |Reader { name, values, entries_left }: &mut Reader| {
                let entries = (entries as u64).min(*entries_left);
                *entries_left -= entries;
                values.read(&shared.1, entries as usize).map_err(|error| error.in_branch(name))
            };
            shared.0.borrow_mut().iter_mut().map(read).collect::<Result<_, _>>()
        });
        let surplus = iter::once_with(move || {
            at_end.0.borrow_mut().iter_mut().find_map(|Reader { name, values, .. }| {
                Some(Err(values.finish(&at_end.1).err()?.in_branch(name).into()))
            })
        });
        Ok(Box::new(blocks.chain(surplus.flatten())))
    }
}

impl Columns for OpenTree {
    fn fields(&self) -> Vec<Field> {
        let field = |leaf: &Leaf| {
            let is_list = match leaf.layout.as_ref().map(|layout| layout.lists.len()) {
                Ok(2..) => Err(Unreadable::NestedLists),
                depth => depth.map(|depth| depth == 1).map_err(Unreadable::clone),
            };
            Field { name: leaf.name.clone(), is_list }
        };
        self.tree.leaves.iter().map(field).collect()
    }

    fn metadata(&self) -> Result<Option<Metadata>, ReadError> {
        Ok(Some(Metadata {
            kind: MetadataKind::RootTitles,
            of_table: self.tree.titles.clone(),
            of_fields: self.tree.leaves.iter().map(|leaf| leaf.titles.clone()).collect(),
        }))
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        self.blocks(picked, |_| self.tree.entries)
    }

    /// A branch that was filled by itself may have more or fewer entries than its tree.
    fn read_any(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        self.blocks(picked, |leaf| leaf.entries)
    }

    fn encoding(&self, field: usize) -> Option<String> {
        let Leaf { layout, declaration, .. } = &self.tree.leaves[field];
        match layout {
            Ok(layout) => nested_encoding(layout.lists.len()),
            Err(what) => Some(format!("{what} in ROOT's {declaration}")),
        }
    }
}
