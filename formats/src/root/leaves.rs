//! Works out the type of a leaf's values, and where they lie in the bytes of an entry.

use coincide_core::table::ElementType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use super::cursor::{Cursor, Object};
use super::error::RootError;
use crate::columns::Unreadable;

/// The code of `bool` in ROOT's `EDataType`. Arrays add 20 to a code, and pointers add 40.
const BOOL: i32 = 18;

#[derive(Clone, Copy)]
pub struct Layout {
    pub element: ElementType,
    /// Whether the values are flags, in which any byte but 0 is read as 1.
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
    /// The leaf with this identity holds the length.
    Counted(usize),
    /// The entry starts with its length, as a `std::vector` does.
    Stated,
}

/// A `TLeaf` as the file describes it.
pub struct StoredLeaf {
    pub name: String,
    pub title: String,
    pub identity: usize,
    element: Result<ElementType, Unreadable>,
    is_bool: bool,
    length: Result<Length, Unreadable>,
    pub declaration: String,
}

impl StoredLeaf {
    pub fn read(Object { class, identity, mut contents }: Object<'_>) -> Result<Self, RootError> {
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
            b"C" => Err(Unreadable::Text),
            _ => Err(Unreadable::Packed),
        };
        let length = match (counter, len) {
            (None, 1) if !title.contains('[') => Ok(Length::One),
            (None, len) => Ok(Length::Fixed(len)),
            (Some(counter), 1) => Ok(Length::Counted(counter.identity)),
            _ => Err(Unreadable::NestedLists),
        };
        let element = element.map(|pair| pair[usize::from(is_unsigned)]);
        let sizes = title.find('[').map_or("", |start| &title[start..]);
        let sign = if is_unsigned { "unsigned " } else { "" };
        let declaration = format!("{sign}{}{sizes}", class.escape_ascii());
        Ok(Self {
            name,
            title,
            identity,
            element,
            is_bool: class == b"TLeafO",
            length,
            declaration,
        })
    }
}

/// The leaves of one `TBranch` lie side by side in each entry.
pub fn plain_layouts(leaves: &[StoredLeaf]) -> Vec<Result<Layout, Unreadable>> {
    let bytes = |leaf: &StoredLeaf| match (&leaf.element, &leaf.length) {
        (Ok(element), Ok(Length::One)) => Ok(element.size()),
        (Ok(element), Ok(Length::Fixed(len))) => Ok(element.size() * len),
        _ => Err(Unreadable::VariableRecord),
    };
    let total = |leaves: &[StoredLeaf]| leaves.iter().map(bytes).sum::<Result<usize, Unreadable>>();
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

/// The layout of a `TBranchElement`, which holds an object or one member of an object.
pub fn member_layout(
    version: u16,
    mut rest: Cursor<'_>,
    leaf: &StoredLeaf,
    is_split: bool,
) -> Result<Result<Layout, Unreadable>, RootError> {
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
    let contents = if member < 0 {
        Unreadable::Class(class.clone())
    } else {
        Unreadable::ClassMember(class.clone())
    };
    let is_bool = if member < 0 { item == Some("bool") } else { code % 20 == BOOL };
    Ok(element
        .ok_or(contents)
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
