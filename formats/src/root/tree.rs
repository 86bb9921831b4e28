//! What a `TTree` says of its branches: their types, and where their baskets are.

use coincide_core::table::ElementType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use super::baskets::{Basket, Baskets, Stored};
use super::cursor::{Cursor, Object, damaged};

/// Geant4 writes the first of each, and ROOT from 5.08 to 6 the others.
const TREE_VERSIONS: &[u16] = &[5, 16, 17, 18, 19, 20];
const BRANCH_VERSIONS: &[u16] = &[8, 10, 11, 12, 13];
const MAX_DEPTH: usize = 64;
/// In `EDataType`. Arrays and pointers add 20 and 40.
const BOOL: i32 = 18;

pub struct Tree {
    pub entries: u64,
    pub leaves: Vec<Leaf>,
    /// Each list that is kept with the tree and is not empty: what it is, and its stored items.
    pub attachments: Result<Vec<(&'static str, Vec<u8>)>, String>,
}

pub struct Leaf {
    pub name: String,
    pub identity: usize,
    pub baskets: Baskets,
    /// Or what it holds, if that cannot be read.
    pub layout: Result<Layout, String>,
    /// Its class, and the sizes and ranges in its title, on which the meaning of its bytes depends.
    pub declaration: String,
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub element: ElementType,
    /// Any byte but 0 is then 1.
    pub is_bool: bool,
    pub length: Length,
    /// The bytes of each entry before and after its values.
    pub margins: [usize; 2],
}

/// How many values an entry has. A basket need not have its entries' offsets, so none is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    One,
    Fixed(usize),
    /// That of the leaf with this identity.
    Counted(usize),
    /// A `std::vector` starts with it.
    Stated,
}

impl Tree {
    pub fn read(mut cursor: Cursor<'_>, class: &str) -> Result<Self, String> {
        if class != "TTree" {
            cursor = cursor.part()?.1;
        }
        let (version, mut tree) = known_part(&mut cursor, "TTree", TREE_VERSIONS)?;
        let since = |first: u16, bytes: usize| if version >= first { bytes } else { 0 };
        // Its name, and the styles of its lines, areas and markers.
        (0..4).try_for_each(|_| tree.part().map(drop))?;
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
        let mut read = Self { entries, leaves: Vec::new(), attachments };
        branches.into_iter().flatten().try_for_each(|branch| read.add_branch(branch, 0))?;
        Ok(read)
    }

    fn add_branch(&mut self, mut object: Object<'_>, depth: usize) -> Result<(), String> {
        // A branch that is only referred to could multiply the tree without end.
        if depth > MAX_DEPTH || self.leaves.len() > 1_000_000 {
            return Err(damaged("its branches nest too deeply"));
        }
        let mut derived =
            (object.class != b"TBranch").then(|| object.contents.part()).transpose()?;
        let base = derived.as_mut().map_or(&mut object.contents, |(_, rest)| rest);
        let Branch { name, children, leaves, baskets } = Branch::read(base)?;
        let is_split = !children.is_empty();
        let layouts = match derived {
            None => plain_layouts(&leaves),
            Some((version, rest)) if object.class == b"TBranchElement" && leaves.len() == 1 => {
                vec![member_layout(version, rest, &leaves[0], is_split)?]
            }
            Some(_) => vec![Err("objects".into()); leaves.len()],
        };
        let is_alone = leaves.len() == 1;
        for (leaf, layout) in leaves.into_iter().zip(layouts) {
            let name = if is_alone { name.clone() } else { format!("{name}.{}", leaf.name) };
            if layout.is_ok() || !is_split || !baskets.iter().all(Stored::is_empty) {
                self.leaves.push(Leaf {
                    name,
                    identity: leaf.identity,
                    baskets: baskets.clone(),
                    layout,
                    declaration: leaf.declaration,
                });
            }
        }
        children.into_iter().try_for_each(|child| self.add_branch(child, depth + 1))
    }
}

/// `rest` is what follows a tree's branches.
fn attachments(mut rest: Cursor<'_>) -> Result<Vec<(&'static str, Vec<u8>)>, String> {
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

fn known_part<'a>(
    cursor: &mut Cursor<'a>,
    class: &str,
    known: &[u16],
) -> Result<(u16, Cursor<'a>), String> {
    let (version, part) = cursor.part()?;
    if !known.contains(&version) {
        return Err(format!("its {class} has version {version}, and only {known:?} are read"));
    }
    Ok((version, part))
}

struct Branch<'a> {
    name: String,
    children: Vec<Object<'a>>,
    leaves: Vec<StoredLeaf>,
    baskets: Baskets,
}

impl<'a> Branch<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, String> {
        let (version, mut branch) = known_part(cursor, "TBranch", BRANCH_VERSIONS)?;
        let ((name, _title), _style) = (branch.named()?, branch.part()?);
        branch.skip(12)?;
        let (written, entry_bytes) = (branch.size()?, if version == 8 { 4 } else { 8 });
        branch.skip(entry_bytes)?;
        if version >= 13 {
            branch.part()?;
        }
        let (_offset, slots) = (branch.i32()?, branch.size()?);
        branch.skip(if version >= 11 { 36 } else { 28 })?;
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
        let leaves =
            leaves.into_iter().flatten().map(StoredLeaf::read).collect::<Result<_, _>>()?;
        Ok(Self {
            name,
            children: children.into_iter().flatten().collect(),
            leaves,
            baskets: baskets.into(),
        })
    }
}

struct StoredLeaf {
    name: String,
    identity: usize,
    element: Result<ElementType, String>,
    is_bool: bool,
    length: Result<Length, String>,
    declaration: String,
}

impl StoredLeaf {
    fn read(Object { class, identity, mut contents }: Object<'_>) -> Result<Self, String> {
        let (_, mut leaf) = contents.part()?.1.part()?;
        let ((name, title), len) = (leaf.named()?, leaf.size()?);
        leaf.skip(9)?;
        let (is_unsigned, counter) = (leaf.u8()? != 0, leaf.pointer()?);
        let element = match class.strip_prefix(b"TLeaf").unwrap_or(class) {
            b"O" => Ok([U8; 2]),
            b"B" => Ok([I8, U8]),
            b"S" => Ok([I16, U16]),
            b"I" => Ok([I32, U32]),
            b"L" | b"G" => Ok([I64, U64]),
            b"F" => Ok([F32; 2]),
            b"D" => Ok([F64; 2]),
            b"C" => Err("text"),
            _ => Err("packed numbers or objects"),
        };
        let length = match (counter, len) {
            (None, 1) if !title.contains('[') => Ok(Length::One),
            (None, len) => Ok(Length::Fixed(len)),
            (Some(counter), 1) => Ok(Length::Counted(counter.identity)),
            _ => Err("lists of lists".into()),
        };
        let element = element.map(|pair| pair[usize::from(is_unsigned)]).map_err(String::from);
        let sizes = title.find('[').map_or("", |start| &title[start..]);
        let sign = if is_unsigned { "unsigned " } else { "" };
        let declaration = format!("{sign}{}{sizes}", class.escape_ascii());
        Ok(Self { name, identity, element, is_bool: class == b"TLeafO", length, declaration })
    }
}

/// The leaves of one `TBranch` lie side by side in each entry.
fn plain_layouts(leaves: &[StoredLeaf]) -> Vec<Result<Layout, String>> {
    let bytes = |leaf: &StoredLeaf| match (&leaf.element, &leaf.length) {
        (Ok(element), Ok(Length::One)) => Ok(element.size()),
        (Ok(element), Ok(Length::Fixed(len))) => Ok(element.size() * len),
        _ => Err("a part of a record whose size varies".to_owned()),
    };
    let total = |leaves: &[StoredLeaf]| leaves.iter().map(bytes).sum::<Result<usize, String>>();
    let layout = |(position, leaf): (usize, &StoredLeaf)| {
        let (element, length) = (leaf.element.clone()?, leaf.length.clone()?);
        Ok(Layout {
            element,
            is_bool: leaf.is_bool,
            length,
            margins: [total(&leaves[..position])?, total(&leaves[position + 1..])?],
        })
    };
    leaves.iter().enumerate().map(layout).collect()
}

/// That of a `TBranchElement`, which holds an object or one member of one.
fn member_layout(
    version: u16,
    mut rest: Cursor<'_>,
    leaf: &StoredLeaf,
    is_split: bool,
) -> Result<Result<Layout, String>, String> {
    let class = rest.string()?;
    if version > 1 {
        let (_parent, _clones, _checksum) = (rest.string()?, rest.string()?, rest.u32()?);
    }
    rest.skip(if version >= 10 { 2 } else { 4 })?;
    let (member, role, code) = (rest.i32()?, rest.i32()?, rest.i32()?);
    let items = class.strip_prefix("vector<").or(class.strip_prefix("ROOT::VecOps::RVec<"));
    let item = items.and_then(|rest| rest.split([',', '>']).next());
    let (element, length, before) = match (role, leaf.length.clone()) {
        // A split collection keeps its size, and its members are its children.
        (3 | 4, _) => (Some(I32), Ok(Length::One), 0),
        _ if member < 0 => (item.filter(|_| !is_split).and_then(named_type), Ok(Length::Stated), 6),
        // A member that is a pointer has a byte that says whether it is null.
        (0, length @ Ok(Length::Counted(_))) => (coded_type(code.saturating_sub(40)), length, 1),
        (0, length @ Ok(Length::Fixed(_))) => (coded_type(code.saturating_sub(20)), length, 0),
        (0, length) | (31 | 41, length @ Ok(Length::Counted(_))) => (coded_type(code), length, 0),
        (_, length) => (None, length, 0),
    };
    let what = if member < 0 {
        format!("`{class}`")
    } else {
        format!("a member of `{class}` that is no plain number")
    };
    let is_bool = if member < 0 { item == Some("bool") } else { code % 20 == BOOL };
    Ok(element
        .ok_or(what)
        .and_then(|element| Ok(Layout { element, is_bool, length: length?, margins: [before, 0] })))
}

/// From ROOT's `EDataType`.
fn coded_type(code: i32) -> Option<ElementType> {
    Some(match code {
        1 => I8,
        2 => I16,
        3 | 6 => I32,
        4 | 16 => I64,
        5 => F32,
        8 => F64,
        11 | BOOL => U8,
        12 => U16,
        13 | 15 => U32,
        14 | 17 => U64,
        _ => return None,
    })
}

fn named_type(name: &str) -> Option<ElementType> {
    Some(match name {
        "char" => I8,
        "bool" | "unsigned char" => U8,
        "short" => I16,
        "unsigned short" => U16,
        "int" => I32,
        "unsigned int" => U32,
        "long" | "long long" | "Long64_t" => I64,
        "unsigned long" | "unsigned long long" | "ULong64_t" => U64,
        "float" => F32,
        "double" => F64,
        _ => return None,
    })
}
