//! Reads ROOT's RNTuple, following version 1.0 of its binary format specification.
//!
//! An anchor leads to `envelopes`, which hold the `schema` of fields and columns, and the lists of each
//! cluster's pages. `pages` decodes one column, and `leaves` joins columns into the values of one field.

mod encodings;
mod envelopes;
mod frames;
mod leaves;
mod pages;
mod schema;

use std::rc::Rc;
use std::sync::Arc;

use super::error::RootError;
use super::records::{Key, Records};
use super::tree::TITLE;
use crate::columns::{
    Annotations, Array, Blocks, Columns, Field, Metadata, MetadataKind, ReadError, in_blocks,
    nested_encoding,
};
use envelopes::{Blobs, Description};
use leaves::{Leaf, LeafReader, Value};

/// An RNTuple, as a table with one column for each innermost field.
pub struct Ntuple {
    blobs: Blobs,
    description: Description,
    leaves: Vec<Leaf>,
}

impl Ntuple {
    pub fn new(records: Arc<Records>, key: &Key) -> Result<Self, RootError> {
        let (blobs, description) = envelopes::open(records, key)?;
        Ok(Self { leaves: description.schema.leaves()?, blobs, description })
    }

    /// Whether it links to further RNTuples that annotate its entries.
    pub fn has_attributes(&self) -> bool {
        self.description.has_attributes
    }
}

impl Columns for Ntuple {
    fn fields(&self) -> Vec<Field> {
        self.leaves.iter().map(Leaf::field).collect()
    }

    fn metadata(&self) -> Result<Option<Metadata>, ReadError> {
        let titled = |titles: &[String]| {
            let mut annotations = Annotations::default();
            for title in titles.iter().filter(|title| !title.is_empty()) {
                annotations.add(TITLE, title);
            }
            annotations
        };
        Ok(Some(Metadata {
            kind: MetadataKind::RootTitles,
            of_table: titled(std::slice::from_ref(&self.description.title)),
            of_fields: self.leaves.iter().map(|leaf| titled(&leaf.titles)).collect(),
        }))
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let clusters = self.description.clusters(&self.blobs)?;
        let entries = clusters.last().map_or(0, |last| last.entries.end);
        let blobs = Rc::new(self.blobs);
        let open = |&position: &usize| LeafReader::new(&self.leaves[position], &blobs);
        let mut readers: Vec<_> = picked.iter().map(open).collect::<Result<_, _>>()?;
        let (mut clusters, mut left) = (clusters.into_iter(), 0);
        Ok(in_blocks(entries, move |mut entries| {
            let mut arrays: Vec<Array> = readers.iter().map(LeafReader::empty).collect();
            while entries > 0 {
                while left == 0
                    && let Some(cluster) = clusters.next()
                {
                    left = cluster.entries.end - cluster.entries.start;
                    readers.iter_mut().for_each(|reader| reader.enter(&cluster));
                }
                let now = left.min(entries as u64);
                (left, entries) = (left - now, entries - now as usize);
                for (reader, array) in readers.iter_mut().zip(&mut arrays) {
                    array.append(reader.read(now as usize, left == 0)?);
                }
            }
            Ok::<_, RootError>(arrays)
        }))
    }

    fn encoding(&self, field: usize) -> Option<String> {
        let leaf = &self.leaves[field];
        match &leaf.value {
            Value::Streamed { class, .. } => {
                Some(format!("{}streamed `{class}`", "lists of ".repeat(leaf.levels.len())))
            }
            _ => nested_encoding(leaf.levels.len()),
        }
    }
}
