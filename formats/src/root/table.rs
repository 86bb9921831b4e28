//! Presents a `TTree` as a table with one column for each leaf.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::baskets::{self, Values};
use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};
use super::leaves::Length;
use super::records::{Key, Records};
use super::tree::{Leaf, Tree};
use crate::columns::{Array, Blocks, Columns, Field, Metadata, MetadataKind, ReadError, in_blocks};

/// A tree, with the file that holds its baskets.
pub struct OpenTree {
    records: Arc<Records>,
    pub tree: Tree,
}

impl OpenTree {
    pub fn new(records: Arc<Records>, key: &Key) -> Result<Self, RootError> {
        let tree = Tree::read(Cursor::behind_key(&records.object(key)?, key.len), &key.class)?;
        Ok(Self { records, tree })
    }

    fn values(&self, leaf: &Leaf) -> Result<Values, RootError> {
        let (layout, mut counter) = (leaf.layout.clone()?, None);
        if let Length::Counted(identity) = layout.length {
            let is_it = |other: &&Leaf| {
                other.identity == identity
                    && other.layout.as_ref().is_ok_and(|its| its.length == Length::One)
            };
            let found = self.tree.leaves.iter().find(is_it);
            counter = Some(self.values(found.ok_or(Damaged("its counter is missing"))?)?);
        }
        Ok(Values::new(layout, leaf.baskets.clone(), counter))
    }
}

impl Columns for OpenTree {
    fn fields(&self) -> Vec<Field> {
        let field = |leaf: &Leaf| {
            let is_list = leaf.layout.clone().map(|layout| layout.length != Length::One);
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
        let mut readers = Vec::new();
        for leaf in picked.iter().map(|&position| &self.tree.leaves[position]) {
            let values = self.values(leaf).map_err(|error| error.in_branch(&leaf.name))?;
            readers.push((leaf.name.clone(), values));
        }
        let shared = Rc::new((RefCell::new(readers), self.records));
        let at_end = shared.clone();
        let blocks = in_blocks(self.tree.entries, move |entries| {
            let read = |(name, values): &mut (String, Values)| {
                values.read(&shared.1, entries).map_err(|error| error.in_branch(name))
            };
            shared.0.borrow_mut().iter_mut().map(read).collect::<Result<_, _>>()
        });
        let surplus = iter::once_with(move || {
            at_end.0.borrow_mut().iter_mut().find_map(|(name, values)| {
                Some(Err(values.finish(&at_end.1).err()?.in_branch(name).into()))
            })
        });
        Ok(Box::new(blocks.chain(surplus.flatten())))
    }

    fn read_whole(self: Box<Self>, picked: &[usize]) -> Result<Vec<Array>, ReadError> {
        let read = |leaf: &Leaf| {
            if leaf.layout.is_err() {
                return baskets::spell(&leaf.baskets, &self.records);
            }
            let mut values = self.values(leaf)?;
            let array = values.read(&self.records, self.tree.entries as usize)?;
            values.finish(&self.records).map(|()| array)
        };
        let leaves = picked.iter().map(|&position| &self.tree.leaves[position]);
        leaves.map(|leaf| read(leaf).map_err(|error| error.in_branch(&leaf.name).into())).collect()
    }

    fn encoding(&self, field: usize) -> Option<String> {
        let Leaf { layout, declaration, .. } = &self.tree.leaves[field];
        layout.as_ref().err().map(|what| format!("{what} in ROOT's {declaration}"))
    }
}
