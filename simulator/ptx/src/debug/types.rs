//! The source's types, and the names that they give to the bytes of a value.

use std::ops::Range;
use std::sync::Arc;

use super::SourceVariable;

/// No real type nests deeper, and one that contains itself must not be followed for ever.
const MAX_DEPTH: usize = 64;
/// The largest value, and the most parts of one, that are searched for padding or for pointers.
const MAX_SEARCHED: usize = 1 << 20;

/// The index of a type among those of its module.
pub(super) type TypeId = usize;

#[derive(Default)]
pub(super) enum Definition {
    #[default]
    Unknown,
    Scalar(usize),
    Float(usize),
    Pointer(Option<TypeId>),
    /// A `typedef`, or a type with a qualifier.
    Alias {
        of: TypeId,
        is_volatile: bool,
    },
    /// A vector has its own size, since one of three elements has room for four.
    Array {
        element: TypeId,
        count: usize,
        vector_bytes: Option<usize>,
    },
    Struct {
        bytes: usize,
        fields: Vec<Field>,
        is_union: bool,
    },
}

pub(super) struct Field {
    /// It is empty for a base class, and for an anonymous struct or union.
    pub name: String,
    pub offset: usize,
    pub ty: TypeId,
    pub is_bit_field: bool,
}

/// A type of the source.
#[derive(Clone)]
pub struct SourceType {
    all: Arc<[Definition]>,
    id: TypeId,
}

/// A member of a struct.
pub(crate) struct Member {
    pub name: String,
    pub offset: usize,
    pub ty: SourceType,
    pub is_last: bool,
}

impl PartialEq for SourceType {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.definition(), other.definition())
    }
}

impl SourceType {
    pub(super) fn new(all: &Arc<[Definition]>, id: TypeId) -> Self {
        Self { all: all.clone(), id }
    }

    fn other(&self, id: TypeId) -> Self {
        Self::new(&self.all, id)
    }

    /// Its own definition, and then each that it is an alias of.
    fn aliases(&self) -> impl Iterator<Item = &Definition> {
        let next = |definition: &&Definition| match definition {
            Definition::Alias { of, .. } => Some(&self.all[*of]),
            _ => None,
        };
        std::iter::successors(Some(&self.all[self.id]), next).take(MAX_DEPTH)
    }

    fn definition(&self) -> &Definition {
        self.aliases().last().unwrap_or(&Definition::Unknown)
    }

    /// Its size, or 0 if that is not known.
    pub fn bytes(&self) -> usize {
        let (mut ty, mut copies) = (self.clone(), 1_usize);
        for _ in 0..MAX_DEPTH {
            ty = match *ty.definition() {
                Definition::Scalar(bytes)
                | Definition::Float(bytes)
                | Definition::Struct { bytes, .. }
                | Definition::Array { vector_bytes: Some(bytes), .. } => {
                    return copies.saturating_mul(bytes);
                }
                Definition::Pointer(_) => return copies.saturating_mul(size_of::<u64>()),
                Definition::Array { element, count, .. } => {
                    copies = copies.saturating_mul(count);
                    ty.other(element)
                }
                _ => break,
            };
        }
        0
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.aliases().any(|it| matches!(it, Definition::Alias { is_volatile: true, .. }))
    }

    /// Whether it is a pointer or a reference.
    pub fn is_pointer(&self) -> bool {
        matches!(self.definition(), Definition::Pointer(_))
    }

    /// Whether it is a struct, a union or an array, and so has parts with names of their own.
    pub fn has_parts(&self) -> bool {
        matches!(
            self.definition(),
            Definition::Struct { .. } | Definition::Array { vector_bytes: None, .. }
        )
    }

    /// If it is a number, or a vector or an array of numbers, whether each is a float, and its size.
    pub fn numbers(&self) -> Option<(bool, usize)> {
        let element = self.innermost_element();
        let element = match *element.definition() {
            Definition::Array { element: lane, .. } => element.other(lane),
            _ => element,
        };
        match *element.definition() {
            Definition::Scalar(bytes) => Some((false, bytes)),
            Definition::Float(bytes) => Some((true, bytes)),
            _ => None,
        }
    }

    /// If it is a struct or a union with no bit-field, each of its fields after its offset. The fields of base classes and of
    /// anonymous structs count as its own.
    pub fn fields(&self) -> Option<Vec<(usize, SourceVariable)>> {
        let Definition::Struct { .. } = self.definition() else { return None };
        let whole = SourceVariable { name: String::new(), ty: self.clone() };
        let (mut found, mut pending) = (Vec::new(), vec![(0_usize, whole)]);
        for _ in 0..MAX_SEARCHED {
            let Some((start, own)) = pending.pop() else { break };
            match own.ty.definition() {
                Definition::Struct { fields, .. } if own.name.is_empty() => {
                    if fields.iter().any(|field| field.is_bit_field) {
                        return None;
                    }
                    pending.extend(fields.iter().rev().map(
                        |Field { name, offset, ty, .. }| {
                            (
                                start.saturating_add(*offset),
                                SourceVariable { name: name.clone(), ty: self.other(*ty) },
                            )
                        },
                    ));
                }
                _ => found.push((start, own)),
            }
        }
        Some(found)
    }

    /// What it points or refers to.
    pub fn pointee(&self) -> Option<Self> {
        if let Definition::Pointer(to) = *self.definition() { Some(self.other(to?)) } else { None }
    }

    /// If it is an array, the type and the number of its elements.
    pub fn elements(&self) -> Option<(Self, usize)> {
        match *self.definition() {
            Definition::Array { element, count, vector_bytes: None } => {
                Some((self.other(element), count))
            }
            _ => None,
        }
    }

    /// What is left of it without the dimensions of an array.
    pub fn innermost_element(&self) -> Self {
        let inner = std::iter::successors(Some(self.clone()), |ty| Some(ty.elements()?.0));
        inner.take(MAX_DEPTH).last().unwrap_or_else(|| self.clone())
    }

    /// If it is a struct, the member that has the byte at `offset`.
    pub(crate) fn member_at(&self, offset: usize) -> Option<Member> {
        let Definition::Struct { fields, is_union: false, .. } = self.definition() else {
            return None;
        };
        let last = fields.iter().map(|field| field.offset).max()?;
        let has_it = |field: &&Field| {
            let ty = self.other(field.ty);
            let is_open = field.offset == last
                && (ty.is_open_ended() || ty.elements().is_some_and(|it| it.1 <= 1));
            offset.checked_sub(field.offset).is_some_and(|within| is_open || within < ty.bytes())
        };
        // An empty base class shares its offset with the member after it.
        let Field { name, offset, ty, .. } = fields.iter().rfind(has_it)?;
        Some(Member {
            name: name.clone(),
            offset: *offset,
            ty: self.other(*ty),
            is_last: *offset == last,
        })
    }

    /// The parts that have the byte at `offset`, from the outermost on. Each comes with what the source
    /// writes to reach it from the one before, and with the byte's offset in it.
    pub fn parts_at(&self, offset: usize) -> impl Iterator<Item = (String, Self, usize)> + use<> {
        let inner = |(_, ty, offset): &(String, Self, usize)| match ty.elements() {
            Some((element, _)) => {
                let bytes = element.bytes();
                Some((format!("[{}]", offset.checked_div(bytes)?), element, offset % bytes))
            }
            None => {
                let Member { name, offset: start, ty, .. } = ty.member_at(*offset)?;
                Some((if name.is_empty() { name } else { format!(".{name}") }, ty, offset - start))
            }
        };
        std::iter::successors(Some((String::new(), self.clone(), offset)), inner)
            .skip(1)
            .take(MAX_DEPTH)
    }

    /// Its scalars, pointers and vectors, each after the bytes that it uses. It is `None` for a type
    /// that is too large, or of which a part is not known.
    fn leaves(&self) -> Option<Vec<(Range<usize>, Self)>> {
        let (mut leaves, mut pending) = (Vec::new(), vec![(0_usize, self.clone())]);
        for _ in 0..MAX_SEARCHED {
            let Some((start, ty)) = pending.pop() else { return Some(leaves) };
            let at = |offset: usize, id| (start.saturating_add(offset), ty.other(id));
            match *ty.definition() {
                Definition::Struct { ref fields, .. } => {
                    pending.extend(fields.iter().map(|field| at(field.offset, field.ty)));
                }
                Definition::Array { element, count, .. } if count <= MAX_SEARCHED => {
                    let bytes = ty.other(element).bytes();
                    pending
                        .extend((0..count).map(|index| at(index.saturating_mul(bytes), element)));
                }
                Definition::Scalar(_) | Definition::Float(_) | Definition::Pointer(_) => {
                    leaves.push((start..start.saturating_add(ty.bytes()), ty));
                }
                _ => return None,
            }
            if pending.len() > MAX_SEARCHED {
                break;
            }
        }
        None
    }

    /// The pointers that a value of it holds, each after its offset.
    pub fn pointers(&self) -> impl Iterator<Item = (usize, Self)> + use<> {
        let leaves = self.leaves().into_iter().flatten();
        leaves.filter(|(_, ty)| ty.is_pointer()).map(|(bytes, ty)| (bytes.start, ty))
    }

    /// If it has padding, whether each of its bytes is part of that.
    pub fn padding(&self) -> Option<Vec<bool>> {
        let size =
            Some(self.bytes()).filter(|&size| size <= MAX_SEARCHED && !self.is_open_ended())?;
        let mut is_padding = vec![true; size];
        for (bytes, _) in self.leaves().filter(|leaves| !leaves.is_empty())? {
            is_padding.get_mut(bytes)?.fill(false);
        }
        is_padding.contains(&true).then_some(is_padding)
    }

    /// Whether it ends in an array of at most one element, after which more may follow.
    pub fn is_open_ended(&self) -> bool {
        let last = |ty: &Self| match ty.definition() {
            Definition::Struct { fields, .. } => Some(ty.other(fields.last()?.ty)),
            _ => None,
        };
        let mut ends = std::iter::successors(last(self), last).take(MAX_DEPTH);
        ends.any(|ty| ty.elements().is_some_and(|(_, count)| count <= 1))
    }
}
