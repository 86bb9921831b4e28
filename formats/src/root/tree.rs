//! Reads the description of a `TTree`: its branches, and where their baskets are in the file.

use std::collections::HashSet;

use super::baskets::{Basket, Baskets, Stored};
use super::classes::Classes;
use super::cursor::{Cursor, Object};
use super::error::RootError::{self, Damaged};
use super::leaves::{Element, Layout, StoredLeaf, plain_layouts};
use super::titles;
use crate::columns::{Annotations, Unreadable};

/// Geant4 writes the first of each, and ROOT from 5.08 to 6 the others.
const TREE_VERSIONS: &[u16] = &[5, 16, 17, 18, 19, 20];
const BRANCH_VERSIONS: &[u16] = &[8, 10, 11, 12, 13];
const MAX_DEPTH: usize = 64;
/// The key of a title among the metadata.
pub const TITLE: &str = "title";

pub struct Tree {
    pub entries: u64,
    /// The titles of the tree, and of the branches that only hold other branches.
    pub titles: Annotations,
    pub leaves: Vec<Leaf>,
    /// Each list that is kept with the tree and is not empty: what it is, and its stored items.
    pub attachments: Result<Vec<(&'static str, Vec<u8>)>, RootError>,
}

pub struct Leaf {
    pub name: String,
    /// The title of its branch, unless ROOT has generated that.
    pub titles: Annotations,
    pub identity: usize,
    pub baskets: Baskets,
    /// Those of its branch.
    pub entries: u64,
    /// Where the values lie in each entry, or else why they cannot be read.
    pub layout: Result<Layout, Unreadable>,
    /// Its class, and the sizes and ranges in its title, on which the meaning of its bytes depends.
    pub declaration: String,
}

impl Tree {
    pub fn read(mut cursor: Cursor<'_>, class: &str, classes: &Classes) -> Result<Self, RootError> {
        if class != "TTree" {
            cursor = cursor.part()?.1;
        }
        let (version, mut tree) = known_part(&mut cursor, "TTree", TREE_VERSIONS)?;
        let since = |first: u16, bytes: usize| if version >= first { bytes } else { 0 };
        let ((_name, title), mut titles) = (tree.named()?, Annotations::default());
        if !title.is_empty() {
            titles.add(TITLE, title);
        }
        // The styles of its lines, areas and markers.
        (0..3).try_for_each(|_| tree.part().map(drop))?;
        let mut entries = tree.u64()?;
        if version == 5 {
            entries = f64::from_bits(entries) as u64;
            tree.skip(52)?;
        } else {
            tree.skip(44 + since(17, 4) + since(18, 8))?;
            let clusters = if version >= 19 { tree.size()? } else { 0 };
            tree.skip(40 + since(18, 8) + since(19, 2 + 16 * clusters))?;
        }
        if version >= 20 {
            tree.part()?;
        }
        let branches = tree.objects()?;
        let attachments = if version == 5 { Ok(Vec::new()) } else { attachments(tree) };
        let mut read = Self { entries, titles, leaves: Vec::new(), attachments };
        let mut seen = HashSet::new();
        branches
            .into_iter()
            .flatten()
            .try_for_each(|branch| read.add_branch(branch, 0, classes, &mut seen))?;
        Ok(read)
    }

    fn add_branch(
        &mut self,
        mut object: Object<'_>,
        depth: usize,
        classes: &Classes,
        seen: &mut HashSet<usize>,
    ) -> Result<(), RootError> {
        // A branch that is referred to twice could multiply the tree without end.
        if depth > MAX_DEPTH || !seen.insert(object.identity) {
            return Err(Damaged("its branches nest too deeply, or repeat"));
        }
        let mut derived =
            (object.class != b"TBranch").then(|| object.contents.part()).transpose()?;
        let base = derived.as_mut().map_or(&mut object.contents, |(_, rest)| rest);
        let Branch { name, title, children, leaves, baskets, entries } = Branch::read(base)?;
        let is_split = !children.is_empty();
        let layouts = match derived {
            None => plain_layouts(&leaves),
            Some((version, rest)) if object.class == b"TBranchElement" && leaves.len() == 1 => {
                vec![Element::read(version, rest)?.layout(&name, &leaves[0], is_split, classes)]
            }
            Some(_) => vec![Err(Unreadable::Objects); leaves.len()],
        };
        let (is_alone, leaves_before) = (leaves.len() == 1, self.leaves.len());
        for (leaf, layout) in leaves.into_iter().zip(layouts) {
            let name = if is_alone { name.clone() } else { format!("{name}.{}", leaf.name) };
            if layout.is_ok() || !is_split || !baskets.iter().all(Stored::is_empty) {
                self.leaves.push(Leaf {
                    name,
                    titles: Annotations::default(),
                    identity: leaf.identity,
                    baskets: baskets.clone(),
                    entries,
                    layout,
                    declaration: leaf.declaration,
                });
            }
        }
        match (title, &mut self.leaves[leaves_before..]) {
            (Some(title), []) => self.titles.add(format!("{name}/{TITLE}"), title),
            (Some(title), own) => own.iter_mut().for_each(|leaf| leaf.titles.add(TITLE, &title)),
            (None, _) => {}
        }
        children.into_iter().try_for_each(|child| self.add_branch(child, depth + 1, classes, seen))
    }
}

/// Reads the lists that are kept with a tree. `rest` is what follows the tree's branches.
fn attachments(mut rest: Cursor<'_>) -> Result<Vec<(&'static str, Vec<u8>)>, RootError> {
    let (_leaves, aliases) = (rest.part()?, rest.pointer()?);
    // The index is derived from the branches.
    [8, 4].into_iter().try_for_each(|size| rest.size().and_then(|len| rest.skip(size * len)))?;
    let (_index, friends, user_info) = (rest.pointer()?, rest.pointer()?, rest.pointer()?);
    let mut found = Vec::new();
    for (name, list) in [("Aliases", aliases), ("Friends", friends), ("UserInfo", user_info)] {
        if let Some(mut list) = list {
            found.extend(list.contents.list_items()?.map(|items| (name, items.to_vec())));
        }
    }
    Ok(found)
}

pub fn known_part<'a>(
    cursor: &mut Cursor<'a>,
    class: &'static str,
    known: &'static [u16],
) -> Result<(u16, Cursor<'a>), RootError> {
    let (version, part) = cursor.part()?;
    if !known.contains(&version) {
        return Err(RootError::UnknownVersion { class, version, known });
    }
    Ok((version, part))
}

struct Branch<'a> {
    name: String,
    /// `None` if ROOT has generated it.
    title: Option<String>,
    children: Vec<Object<'a>>,
    leaves: Vec<StoredLeaf>,
    baskets: Baskets,
    entries: u64,
}

impl<'a> Branch<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, RootError> {
        let (version, mut branch) = known_part(cursor, "TBranch", BRANCH_VERSIONS)?;
        let ((name, title), _style) = (branch.named()?, branch.part()?);
        branch.skip(12)?;
        let (written, entry_bytes) = (branch.size()?, if version == 8 { 4 } else { 8 });
        branch.skip(entry_bytes)?;
        if version >= 13 {
            branch.part()?;
        }
        let (_offset, slots) = (branch.i32()?, branch.size()?);
        let (_split_level, entries) = (branch.i32()?, branch.u64()?);
        let entries = if version == 8 { f64::from_bits(entries) as u64 } else { entries };
        branch.skip(if version >= 11 { 24 } else { 16 })?;
        let (children, leaves, mut held) =
            (branch.objects()?, branch.objects()?, branch.objects()?);
        // The baskets' lengths and first entries, which each basket has too.
        branch.skip(2 + (4 + entry_bytes) * slots)?;
        let (is_wide, mut baskets) = (branch.u8()? == 2 || version > 8, Vec::new());
        for slot in 0..=written.min(slots) {
            let address = if slot < written { branch.address(is_wide)? } else { 0 };
            if address != 0 {
                baskets.push(Stored::At(address));
            } else if let Some(Some(basket)) = held.get_mut(slot) {
                baskets.push(Stored::InTree(Basket::in_tree(&mut basket.contents)?));
            }
        }
        let leaves: Vec<_> =
            leaves.into_iter().flatten().map(StoredLeaf::read).collect::<Result<_, _>>()?;
        let named = Vec::from_iter(leaves.iter().map(|leaf| [&*leaf.name, &*leaf.title]));
        Ok(Self {
            title: Some(title).filter(|title| !titles::is_generated(title, &name, &named)),
            name,
            children: children.into_iter().flatten().collect(),
            leaves,
            baskets: baskets.into(),
            entries,
        })
    }
}
