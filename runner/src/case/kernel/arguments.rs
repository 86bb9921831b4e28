//! Launches and their arguments, and structs laid out as C lays them out.

use coincide_formats::InputError;
use coincide_formats::yaml::KeyPath;

use super::arrays::Array;
use super::definition::{self, Fields, Words};
use super::layouts::{Holder, Layouts};
use super::names::Names;
use super::numbers::{element_type, numbers, whole};
use super::order::Order;

pub const MAX_STRUCT_DEPTH: usize = 16;
const MAX_REPEATS: u32 = 1_000_000;

/// One validated launch of a kernel.
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The number of groups (blocks) along each axis.
    pub groups: [u32; 3],
    /// The number of work-items (threads) in a group along each axis.
    pub group_size: [u32; 3],
    /// How many axes the case has given.
    pub dimensions: u32,
    /// What OpenCL adds to the global ids.
    pub global_offset: [usize; 3],
    /// The kernel's arguments, in order.
    pub arguments: Vec<Argument>,
    /// The size of the dynamic shared memory.
    pub shared_bytes: usize,
    /// Whether all groups must run at once.
    pub cooperative: bool,
    /// How many times it runs.
    pub repeat: u32,
    /// Its queue, and the launches that it waits for.
    pub order: Order,
}

/// One argument of a kernel.
pub enum Argument {
    /// The index of a buffer or a view.
    Array(usize),
    /// This many bytes of local memory.
    Local(usize),
    /// One number, passed by value.
    Number {
        /// Its bytes, little-endian.
        bytes: Vec<u8>,
        /// Whether it is a float.
        is_float: bool,
    },
    /// A struct or a vector, passed by value.
    Struct(Struct),
}

/// A struct with the layout that C gives it.
#[derive(Default, PartialEq)]
pub struct Struct {
    /// Its bytes, with zeros for padding and for pointers.
    pub bytes: Vec<u8>,
    /// Each pointer's offset, and the index of the buffer or view that it points to.
    pub pointers: Vec<(usize, usize)>,
    pub(super) alignment: usize,
}

impl Launch {
    pub(super) fn new(
        (launch, given, order): (usize, &definition::Launch, Order),
        (names, layouts): (&Names<'_>, &mut Layouts),
        place: &KeyPath<'_>,
    ) -> Result<Self, InputError> {
        let list = place.key("args");
        let argument =
            |(position, given): (usize, &definition::Argument)| match given.has_named_fields() {
                true => layouts
                    .take(&Holder::Argument { launch, position }, &list.index(position))
                    .map(Argument::Struct),
                false => Argument::new(given, names, &list.index(position), 0),
            };
        if given.global_offset.len() > 3 {
            return Err(place.key("global_offset").error("give one to three whole numbers"));
        }
        Ok(Self {
            global_offset: std::array::from_fn(|axis| {
                given.global_offset.get(axis).copied().unwrap_or(0)
            }),
            kernel: given.kernel.clone(),
            groups: sizes(&given.groups, 0, &place.key("groups"))?,
            group_size: sizes(&given.group_size, 1, &place.key("group_size"))?,
            dimensions: given.groups.0.len().max(given.group_size.0.len()) as u32,
            arguments: given.args.iter().enumerate().map(argument).collect::<Result<_, _>>()?,
            shared_bytes: given.shared_bytes,
            cooperative: given.cooperative,
            repeat: Some(given.repeat.unwrap_or(1))
                .filter(|count| (1..=MAX_REPEATS).contains(count))
                .ok_or_else(|| {
                    place.key("repeat").error(format!("it must be from 1 to {MAX_REPEATS}"))
                })?,
            order,
        })
    }
}

fn sizes(Words(given): &Words, least: u32, place: &KeyPath<'_>) -> Result<[u32; 3], InputError> {
    let bad =
        || place.error(format!("give one to three whole numbers from {least} to {}", u32::MAX));
    if !(1..=3).contains(&given.len()) {
        return Err(bad());
    }
    let mut sizes = [1; 3];
    for (size, text) in sizes.iter_mut().zip(given) {
        let number = whole(text).and_then(|number| number.try_into().ok());
        *size = number.filter(|&number| number >= least).ok_or_else(bad)?;
    }
    Ok(sizes)
}

impl Argument {
    /// Its bytes, and the names of the `arrays` that it points to. Those mean the same in another case.
    pub fn described<'a>(&self, arrays: &'a [Array]) -> (Vec<u8>, Vec<(usize, &'a str)>) {
        match self {
            Self::Array(index) => (Vec::new(), vec![(0, &arrays[*index].name)]),
            Self::Local(bytes) => (bytes.to_le_bytes().into(), Vec::new()),
            Self::Number { bytes, .. } => (bytes.clone(), Vec::new()),
            Self::Struct(Struct { bytes, pointers, .. }) => (
                bytes.clone(),
                pointers.iter().map(|&(at, index)| (at, &*arrays[index].name)).collect(),
            ),
        }
    }

    pub(super) fn new(
        given: &definition::Argument,
        names: &Names<'_>,
        place: &KeyPath<'_>,
        depth: usize,
    ) -> Result<Self, InputError> {
        Ok(match given {
            definition::Argument::Array(name) => Self::Array(names.index(name, place)?),
            definition::Argument::Local(bytes) => Self::Local(*bytes),
            definition::Argument::Struct(fields) => {
                Self::Struct(Struct::new(fields, names, &place.key("struct"), depth + 1)?)
            }
            definition::Argument::Numbers(name, Words(texts)) => {
                let element = element_type(name, place)?;
                let bytes = numbers(element, texts, &place.key(name))?;
                match texts.len() {
                    0 => return Err(place.error("give at least one number")),
                    1 => Self::Number { bytes, is_float: element.is_float() },
                    _ => {
                        Self::Struct(Struct { bytes, pointers: vec![], alignment: element.size() })
                    }
                }
            }
        })
    }
}

impl Struct {
    pub(super) fn new(
        fields: &Fields,
        names: &Names<'_>,
        place: &KeyPath<'_>,
        depth: usize,
    ) -> Result<Self, InputError> {
        if depth > MAX_STRUCT_DEPTH {
            return Err(place.error(format!("structs may nest at most {MAX_STRUCT_DEPTH} deep")));
        }
        let Fields::Listed(fields) = fields else {
            return Err(place.error("give the fields around it by name too"));
        };
        if fields.is_empty() {
            return Err(
                place.error("a struct needs a field; an empty C++ one is `{struct: [{u8: 0}]}`")
            );
        }
        let mut whole = Self::default();
        for (index, field) in fields.iter().enumerate() {
            let place = place.index(index);
            let field = Self::of_field(Argument::new(field, names, &place, depth)?, &place)?;
            let start = whole.bytes.len().next_multiple_of(field.alignment);
            whole.bytes.resize(start + field.bytes.len(), 0);
            whole.alignment = whole.alignment.max(field.alignment);
            whole.put(start, field);
        }
        whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.alignment), 0);
        Ok(whole)
    }

    /// One that holds only `field`, which is at `place`.
    pub(super) fn of_field(field: Argument, place: &KeyPath<'_>) -> Result<Self, InputError> {
        Ok(match field {
            Argument::Array(array) => {
                Self { bytes: vec![0; 8], pointers: vec![(0, array)], alignment: 8 }
            }
            Argument::Number { bytes, .. } => {
                Self { alignment: bytes.len(), bytes, pointers: vec![] }
            }
            Argument::Struct(inner) => inner,
            Argument::Local(_) => return Err(place.error("a struct cannot hold local memory")),
        })
    }

    /// Writes a `field` that starts at `start`, and must fit.
    pub(super) fn put(&mut self, start: usize, field: Self) {
        self.bytes[start..][..field.bytes.len()].copy_from_slice(&field.bytes);
        self.pointers.extend(field.pointers.iter().map(|&(offset, array)| (start + offset, array)));
    }
}
