//! Works out the type of a leaf's values, and where they lie in the bytes of an entry.

use coincide_core::table::ElementType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use super::classes::Classes;
use super::cursor::{Cursor, Object};
use super::error::RootError;
use super::packed::Packing;
use crate::columns::Unreadable;

/// The bytes of the length and the version that a container or a `std::string` starts with.
const HEADER_BYTES: usize = 6;
const MAX_CONTAINER_DEPTH: usize = 16;
/// The containers that are stored as a count and then the items.
const SEQUENCES: [&str; 8] = [
    "vector",
    "ROOT::VecOps::RVec",
    "list",
    "deque",
    "set",
    "multiset",
    "unordered_set",
    "unordered_multiset",
];

/// Codes of ROOT's for the type of a member. An array adds `ARRAY` to its item's code, and a pointer `POINTER`.
const ARRAY: i32 = 20;
const POINTER: i32 = 40;
const TSTRING: i32 = 65;
const CONTAINERS: [i32; 3] = [300, 365, 500];

#[derive(Clone)]
pub struct Layout {
    pub scalar: Scalar,
    /// The lists that the values lie in, from the outermost on.
    pub lists: Vec<Length>,
    /// The bytes of each entry before and after its values.
    pub margins: [usize; 2],
}

#[derive(Clone, Copy)]
pub enum Scalar {
    Number(ElementType),
    /// Any byte but 0 is read as 1.
    Flag,
    /// The bits of a `TObject`, which a process id may follow.
    ObjectBits,
    /// A `Float16_t` is an `F32`, and a `Double32_t` an `F64`.
    Packed(Packing, ElementType),
    Text,
}

impl Scalar {
    /// The stored bytes of a value, if all values have the same.
    fn size(self) -> Option<usize> {
        match self {
            Self::Number(element) => Some(element.size()),
            Self::Flag => Some(1),
            Self::Packed(packing, _) => Some(packing.size()),
            Self::ObjectBits | Self::Text => None,
        }
    }

    fn packed(title: &str, element: ElementType) -> Option<Self> {
        Some(Self::Packed(Packing::new(title, element == F32)?, element))
    }
}

/// How many items a list has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Fixed(usize),
    /// The leaf with this identity holds the length.
    Counted(usize),
    /// The list starts with its length, as a `std::vector` does.
    Stated,
}

/// A `TLeaf` as the file describes it.
pub struct StoredLeaf {
    pub name: String,
    pub title: String,
    pub identity: usize,
    scalar: Option<Scalar>,
    /// It is `None` if the leaf's length is negative, as it is for some members of classes.
    lists: Option<Vec<Length>>,
    pub declaration: String,
}

impl StoredLeaf {
    pub fn read(Object { class, identity, mut contents }: Object<'_>) -> Result<Self, RootError> {
        let (_, mut leaf) = contents.part()?.1.part()?;
        let ((name, title), len) = (leaf.named()?, leaf.i32()?);
        leaf.skip(9)?;
        let (is_unsigned, counter) = (leaf.u8()? != 0, leaf.pointer()?);
        let whole = |pair: [ElementType; 2]| Some(Scalar::Number(pair[usize::from(is_unsigned)]));
        // The range of a packed float follows all of an array's sizes.
        let range = title.rfind('[').map_or("", |start| &title[start..]);
        let scalar = match class.strip_prefix(b"TLeaf").unwrap_or(class) {
            b"O" => Some(Scalar::Flag),
            b"B" => whole([I8, U8]),
            b"S" => whole([I16, U16]),
            b"I" => whole([I32, U32]),
            b"L" | b"G" => whole([I64, U64]),
            b"F" => Some(Scalar::Number(F32)),
            b"D" => Some(Scalar::Number(F64)),
            b"F16" => Scalar::packed(range, F32),
            b"D32" => Scalar::packed(range, F64),
            b"C" => Some(Scalar::Text),
            _ => None,
        };
        // Brackets with a comma hold the range of a packed float.
        let is_array = title.split('[').skip(1).any(|inside| !inside.contains(','));
        let lists = usize::try_from(len).ok().map(|len| match (counter, len) {
            (None, _) if matches!(scalar, Some(Scalar::Text)) => Vec::new(),
            (None, 1) if !is_array => Vec::new(),
            (None, _) => fixed_axes(&title, len),
            (Some(counter), 1) => vec![Length::Counted(counter.identity)],
            (Some(counter), _) => {
                [vec![Length::Counted(counter.identity)], fixed_axes(&title, len)].concat()
            }
        });
        let sizes = title.find('[').map_or("", |start| &title[start..]);
        let sign = if is_unsigned { "unsigned " } else { "" };
        let declaration = format!("{sign}{}{sizes}", class.escape_ascii());
        Ok(Self { name, title, identity, scalar, lists, declaration })
    }

    /// Its bytes in each entry, if all entries have the same.
    fn size(&self) -> Option<usize> {
        self.lists.as_ref()?.iter().try_fold(self.scalar?.size()?, |size, length| match length {
            Length::Fixed(len) => Some(size * len),
            Length::Counted(_) | Length::Stated => None,
        })
    }
}

/// The axes of an array with `len` values. A leaf stores only that product, so they come from its `title`,
/// as in `m[2][3]`. An array whose title does not account for the product has one axis.
fn fixed_axes(title: &str, len: usize) -> Vec<Length> {
    let size = |rest: &str| rest.split_once(']')?.0.trim().parse::<usize>().ok();
    let sizes = Vec::from_iter(title.split('[').skip(1).filter_map(size));
    let product = sizes.iter().try_fold(1_usize, |product, &size| product.checked_mul(size));
    match len > 0 && product == Some(len) && (2..=MAX_CONTAINER_DEPTH).contains(&sizes.len()) {
        true => sizes.into_iter().map(Length::Fixed).collect(),
        false => vec![Length::Fixed(len)],
    }
}

/// The leaves of one `TBranch` lie side by side in each entry.
pub fn plain_layouts(leaves: &[StoredLeaf]) -> Vec<Result<Layout, Unreadable>> {
    let total = |leaves: &[StoredLeaf]| {
        leaves.iter().map(StoredLeaf::size).sum::<Option<usize>>().ok_or(Unreadable::VariableRecord)
    };
    let layout = |(position, leaf): (usize, &StoredLeaf)| {
        let (scalar, lists) = leaf.scalar.zip(leaf.lists.clone()).ok_or(Unreadable::Objects)?;
        Ok(Layout {
            scalar,
            lists,
            margins: [total(&leaves[..position])?, total(&leaves[position + 1..])?],
        })
    };
    leaves.iter().enumerate().map(layout).collect()
}

/// What a `TBranchElement` holds: an object, or one member of an object.
pub struct Element {
    class: String,
    class_version: u32,
    is_member: bool,
    role: i32,
    code: i32,
}

impl Element {
    /// `rest` is what follows the `TBranch` in a `TBranchElement` of this `version`.
    pub fn read(version: u16, mut rest: Cursor<'_>) -> Result<Self, RootError> {
        let class = rest.string()?;
        if version > 1 {
            let (_parent, _clones, _checksum) = (rest.string()?, rest.string()?, rest.u32()?);
        }
        let class_version = if version >= 10 { rest.u16()?.into() } else { rest.u32()? };
        Ok(Self {
            class,
            class_version,
            is_member: rest.i32()? >= 0,
            role: rest.i32()?,
            code: rest.i32()?,
        })
    }

    pub fn layout(
        &self,
        branch: &str,
        leaf: &StoredLeaf,
        is_split: bool,
        classes: &Classes,
    ) -> Result<Layout, Unreadable> {
        let found = match self.role {
            // A split collection keeps its size, and its members are its children.
            3 | 4 => Some((Scalar::Number(I32), Vec::new(), 0)),
            _ if is_split => None,
            _ if self.is_member => self.of_member(branch, leaf, classes),
            _ => named_type(&self.class, 0).and_then(|(scalar, depth)| match (scalar, depth) {
                (Scalar::Text, 0) => Some((scalar, Vec::new(), 0)),
                (_, 0) => None,
                _ => Some((scalar, vec![Length::Stated; depth], HEADER_BYTES)),
            }),
        };
        let contents = if self.is_member { Unreadable::ClassMember } else { Unreadable::Class };
        let (scalar, lists, before) = found.ok_or_else(|| contents(self.class.clone()))?;
        Ok(Layout { scalar, lists, margins: [before, 0] })
    }

    /// The type of a member's values, their lists, and the bytes before them.
    fn of_member(
        &self,
        branch: &str,
        leaf: &StoredLeaf,
        classes: &Classes,
    ) -> Option<(Scalar, Vec<Length>, usize)> {
        use Length::{Counted, Fixed};
        let (member, lists) =
            (classes.member(&self.class, self.class_version, branch), leaf.lists.clone()?);
        let coded = |code| coded_type(code, member.map(|member| &*member.title));
        // The roles 31 and 41 are members of the items of a split collection.
        let own = match (self.role, &lists[..]) {
            (0, own) | (31 | 41, [Counted(_), own @ ..]) => own,
            _ => return None,
        };
        match own {
            [] if self.code == TSTRING => Some((Scalar::Text, lists, 0)),
            [] if CONTAINERS.contains(&self.code) => {
                let (scalar, depth) =
                    named_type(&member.filter(|member| !member.is_array)?.type_name, 0)?;
                Some((scalar, [lists, vec![Length::Stated; depth]].concat(), HEADER_BYTES))
            }
            [] => Some((coded(self.code)?, lists, 0)),
            [Fixed(_), ..] => Some((coded(self.code.saturating_sub(ARRAY))?, lists, 0)),
            // A pointer has a byte that says whether it is null.
            [Counted(_)] => Some((coded(self.code.saturating_sub(POINTER))?, lists, 1)),
            _ => None,
        }
    }
}

/// From ROOT's `EDataType`. A packed float needs its member's `title`.
fn coded_type(code: i32, title: Option<&str>) -> Option<Scalar> {
    Some(Scalar::Number(match code {
        1 => I8,
        2 => I16,
        3 | 6 => I32,
        4 | 16 => I64,
        5 => F32,
        8 => F64,
        9 => return Scalar::packed(title?, F64),
        11 => U8,
        12 => U16,
        13 => U32,
        14 | 17 => U64,
        15 => return Some(Scalar::ObjectBits),
        18 => return Some(Scalar::Flag),
        19 => return Scalar::packed(title?, F32),
        _ => return None,
    }))
}

/// The values of a C++ type that lies in `depth` containers, and the number of containers that they lie in.
fn named_type(name: &str, depth: usize) -> Option<(Scalar, usize)> {
    let name = name.trim().trim_start_matches("std::");
    // The innermost item ends at the first `,` or `>`. Only allocators and the like can follow it.
    let (head, rest) = name.split_at(name.find(['<', ',', '>']).unwrap_or(name.len()));
    if let Some(item) = rest.strip_prefix('<') {
        let is_known =
            SEQUENCES.contains(&head) && depth < MAX_CONTAINER_DEPTH && !item.contains('*');
        return is_known.then(|| named_type(item, depth + 1))?;
    }
    let scalar = match head.trim() {
        "bool" => Scalar::Flag,
        "string" | "TString" => Scalar::Text,
        "Float16_t" => Scalar::packed("", F32)?,
        "Double32_t" => Scalar::packed("", F64)?,
        number => Scalar::Number(match number {
            "char" => I8,
            "unsigned char" => U8,
            "short" => I16,
            "unsigned short" => U16,
            "int" => I32,
            "unsigned int" => U32,
            "long" | "long long" | "Long64_t" => I64,
            "unsigned long" | "unsigned long long" | "ULong64_t" => U64,
            "float" => F32,
            "double" => F64,
            _ => return None,
        }),
    };
    Some((scalar, depth))
}
