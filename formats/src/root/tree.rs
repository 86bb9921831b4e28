//! Reads the description of a `TTree`: its branches, and where their baskets are in the file.

use std::collections::{HashMap, HashSet};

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
/// The keys of a tree's weight, and of the branches above a leaf that its name does not show.
const WEIGHT: &str = "weight";
const PARENT: &str = "parent";

pub struct Tree {
    pub entries: u64,
    /// The tree's weight and title, and the titles of the branches that only hold other branches.
    pub titles: Annotations,
    pub leaves: Vec<Leaf>,
    /// Each list that is kept with the tree and is not empty: what it is, and its stored items.
    pub attachments: Result<Vec<(&'static str, Vec<u8>)>, RootError>,
}

pub struct Leaf {
    pub name: String,
    /// The branches above it that its branch's name leaves out, each with a dot behind it. ROOT names a member
    /// after its object only if the object's name ends in a dot.
    parents: String,
    /// The title of its branch, unless ROOT has generated that, and its `parents`.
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
            tree.skip(24 + since(18, 8))?;
            // ROOT scales every histogram that it draws from the tree by this.
            let weight = f64::from_bits(tree.u64()?);
            if weight != 1.0 {
                titles.add(WEIGHT, weight.to_string());
            }
            tree.skip(12 + since(17, 4))?;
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
            .try_for_each(|branch| read.add_branch(branch, &[], classes, &mut seen))?;
        read.show_parents();
        Ok(read)
    }

    /// Puts the parents into the names that several leaves share, and into the metadata of the other leaves.
    fn show_parents(&mut self) {
        let mut uses = HashMap::<String, usize>::new();
        self.leaves.iter().for_each(|leaf| *uses.entry(leaf.name.clone()).or_default() += 1);
        for leaf in self.leaves.iter_mut().filter(|leaf| !leaf.parents.is_empty()) {
            match uses[&leaf.name] {
                1 => leaf.titles.add(PARENT, leaf.parents.trim_end_matches('.')),
                _ => leaf.name.insert_str(0, &leaf.parents),
            }
        }
    }

    /// `above` has the names of the branches that it lies in, from the outermost on.
    fn add_branch(
        &mut self,
        mut object: Object<'_>,
        above: &[&str],
        classes: &Classes,
        seen: &mut HashSet<usize>,
    ) -> Result<(), RootError> {
        // A branch that is referred to twice could multiply the tree without end.
        if above.len() > MAX_DEPTH || !seen.insert(object.identity) {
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
        let path = [above, &[&name]].concat();
        let (is_alone, leaves_before) = (leaves.len() == 1, self.leaves.len());
        for (leaf, layout) in leaves.into_iter().zip(layouts) {
            let name = if is_alone { name.clone() } else { format!("{name}.{}", leaf.name) };
            if layout.is_ok() || !is_split || !baskets.iter().all(Stored::is_empty) {
                self.leaves.push(Leaf {
                    name,
                    parents: unnamed_parents(&path),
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
        children.into_iter().try_for_each(|child| self.add_branch(child, &path, classes, seen))
    }
}

/// The branches on a `path` whose names the next one does not repeat, each with a dot behind it.
fn unnamed_parents(path: &[&str]) -> String {
    let dotted = |pair: &[&str]| {
        let parent = format!("{}.", pair[0].trim_end_matches('.'));
        (!pair[1].starts_with(&parent)).then_some(parent)
    };
    path.windows(2).filter_map(dotted).collect()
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
