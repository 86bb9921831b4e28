//! A case's buffers and views: their types, sizes, places and first contents.

use std::path::{Path, PathBuf};

use coincide_core::backend::Permission;
use coincide_core::table::{ElementType, Value};
use coincide_formats::InputError;
use coincide_formats::numpy::npy;
use coincide_formats::yaml::{Document, KeyPath};

use super::arguments::Struct;
use super::definition::{self, Definition};
use super::layouts::{Holder, Layouts};
use super::names::Names;
use super::numbers::{element_type, number, numbers, whole};
use crate::case::CaseLocation;
use crate::host_memory;
use crate::store::Stored;

pub const MAX_BUFFER_BYTES: usize = 1 << 40;
/// An array of more bytes than this is copied to the host only if it is compared.
const HUGE_BYTES: usize = 1 << 30;

/// A buffer or a view.
pub struct Array {
    /// Its name in the case.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its number of elements. `None` stands for all of a variable, or for all that follows the
    /// start of a view with `counted_by`.
    pub len: Option<usize>,
    /// The array whose one element says how much of this view is compared.
    pub counted_by: Option<usize>,
    /// Where its memory is.
    pub home: Home,
    /// What it holds before the first launch, if the case says so.
    pub contents: Option<Contents>,
    /// How kernels may use it.
    pub permission: Permission,
}

/// Where the memory of an array is.
pub enum Home {
    /// It is an allocation of its own.
    Own,
    /// It is the program's global variable of this name.
    Symbol(String),
    /// It is a view of part of a buffer.
    Within {
        /// The buffer's index.
        buffer: usize,
        /// The view's start, in bytes.
        offset: usize,
    },
}

/// What an array holds before the first launch.
pub enum Contents {
    /// These bytes, from `values` or from a file.
    Bytes(Vec<u8>),
    /// This value in every element.
    Fill(Value),
    /// Seeded random numbers.
    Random {
        /// The least and the greatest value.
        range: [Value; 2],
        /// The same seed always gives the same numbers.
        seed: u64,
    },
    /// One struct.
    Struct(Struct),
    /// What a recording has stored.
    Stored {
        /// The bytes.
        stored: Stored,
        /// Whether their pointers are made to point into this run's buffers.
        relocates: bool,
    },
}

/// Validates a case's buffers and views, and reads their files.
pub struct Reader<'a> {
    pub names: &'a Names<'a>,
    pub location: &'a CaseLocation,
    pub layouts: &'a mut Layouts,
    /// Each file that is read is added here.
    pub inputs: &'a mut Vec<PathBuf>,
}

impl Array {
    /// Its first contents, if they come from a recording.
    pub fn stored(&self) -> Option<&Stored> {
        if let Some(Contents::Stored { stored, .. }) = &self.contents { Some(stored) } else { None }
    }

    /// Its size in bytes, if the case determines it.
    pub fn bytes(&self) -> Option<usize> {
        self.len.map(|len| len * self.element.size())
    }

    /// Whether it is too large to be copied to the host, unless a comparison needs that.
    pub fn is_huge(&self) -> bool {
        self.bytes().is_some_and(|bytes| bytes > HUGE_BYTES)
    }

    /// Whether it is part of another buffer.
    pub fn is_view(&self) -> bool {
        matches!(self.home, Home::Within { .. })
    }

    /// Its place in the case's file.
    pub fn place<'a>(&self, document: &'a Document) -> KeyPath<'a> {
        document.at(if self.is_view() { "views" } else { "buffers" }).key(&self.name)
    }
}

/// Reads a `.npy` file of at most `max_bytes`, if the host has room for it.
pub fn load_npy(
    file: &Path,
    element: Option<ElementType>,
    max_bytes: usize,
) -> Result<(ElementType, Vec<u8>), InputError> {
    // The command and its worker each hold an input, and an answer is copied into a table.
    let size = file.metadata().map_or(0, |found| found.len() as usize);
    host_memory::require(size.saturating_mul(2))
        .map_err(|why| InputError::at(file.display(), format!("reading it needs {why}")))?;
    // A pipe or a device does not say how long it is, and may never end.
    let max_bytes = max_bytes.min(size.max(HUGE_BYTES));
    npy::load(file, element, max_bytes).map_err(|error| InputError::at(file.display(), error))
}

impl Reader<'_> {
    pub fn read_all(
        &mut self,
        definition: &Definition,
        document: &Document,
    ) -> Result<Vec<Array>, InputError> {
        let mut arrays = Vec::<Array>::new();
        for (list, given) in [("buffers", &definition.buffers), ("views", &definition.views)] {
            for (name, given) in given {
                let place = document.at(list).key(name);
                if self.names.index(name, &place)? != arrays.len() {
                    return Err(place.error("a buffer has this name too"));
                }
                arrays.push(self.read(name, given, list == "views", &place)?);
            }
        }
        for view in &arrays {
            check_view(view, &arrays, &view.place(document))?;
        }
        Ok(arrays)
    }

    fn read(
        &mut self,
        name: &str,
        given: &definition::Array,
        is_view: bool,
        place: &KeyPath<'_>,
    ) -> Result<Array, InputError> {
        let home = match (is_view, &given.of, given.offset, &given.symbol) {
            (false, None, None, symbol) => symbol.clone().map_or(Home::Own, Home::Symbol),
            (false, ..) => {
                return Err(place.error("`of` and `offset` belong under `views`"));
            }
            (true, Some(of), offset, None) => Home::Within {
                buffer: self.names.index(of, &place.key("of"))?,
                offset: offset.unwrap_or(0),
            },
            (true, ..) => {
                return Err(place.error("a view needs `of`, and cannot have `symbol`"));
            }
        };
        if given.access.is_some() && !matches!(home, Home::Own) {
            return Err(place
                .key("access")
                .error("it is for a buffer of its own, and not for a view or a `symbol`"));
        }
        let permission = given.access.unwrap_or_default();
        let (element, contents) = self.contents((name, given), place)?;
        let counted = match &contents {
            Some(Contents::Bytes(bytes) | Contents::Struct(Struct { bytes, .. })) => {
                Some(bytes.len().div_ceil(element.size()))
            }
            _ => None,
        };

        let (at_len, limit) = (place.key("len"), MAX_BUFFER_BYTES / element.size());
        let (len, counted_by) = match given.len.as_deref().map(|text| (text, whole(text))) {
            None if counted.is_none() && !matches!(home, Home::Symbol(_)) => {
                return Err(place.error("give `len`, `values`, `file` or `struct`"));
            }
            None => (counted, None),
            Some((text, None))
                if is_view && !text.starts_with(|first: char| first.is_ascii_digit()) =>
            {
                (None, Some(self.names.index(text, &at_len)?))
            }
            Some((_, number)) => {
                let len =
                    number.and_then(|len| usize::try_from(len).ok()).filter(|&len| len <= limit);
                let len = len.ok_or_else(|| {
                    at_len.error(format!(
                        "it must be a whole number from 0 to {limit}: the limit for a buffer is {MAX_BUFFER_BYTES} bytes"
                    ))
                })?;
                if let Some(counted) = counted.filter(|&counted| counted != len) {
                    return Err(
                        at_len.error(format!("it is {len}, and there are {counted} values"))
                    );
                }
                (Some(len), None)
            }
        };
        if len.is_none() && is_view && counted.is_none() && contents.is_some() {
            return Err(at_len.error("with `fill` or `random`, it must be a number"));
        }
        Ok(Array { name: name.to_owned(), element, len, counted_by, home, contents, permission })
    }

    fn contents(
        &mut self,
        (name, given): (&str, &definition::Array),
        place: &KeyPath<'_>,
    ) -> Result<(ElementType, Option<Contents>), InputError> {
        let stated = given.element.as_ref().map(|name| element_type(name, &place.key("type")));
        let stated = stated.transpose()?;
        let needed =
            || stated.ok_or_else(|| place.error("give its `type`, such as `i32` or `f32`"));
        if given.relocate && given.data.is_none() {
            return Err(place.key("relocate").error("it goes with `data`"));
        }
        let has_others = [&given.file, &given.fill].iter().any(|it| it.is_some())
            || given.values.is_some()
            || given.random.is_some()
            || given.fields.is_some();
        if let Some(data) = &given.data {
            let len =
                given.len.as_deref().and_then(whole).and_then(|len| usize::try_from(len).ok());
            let len = len.filter(|_| !has_others && given.of.is_none());
            let len = len.ok_or_else(|| {
                place.error("`data` is for a buffer with a `len` and no other contents")
            })?;
            let stored = Stored {
                file: self.location.beside(data),
                len: len.saturating_mul(needed()?.size()),
            };
            self.inputs.push(stored.file.clone());
            return Ok((needed()?, Some(Contents::Stored { stored, relocates: given.relocate })));
        }
        let contents = match (&given.values, &given.file, &given.fill, &given.random, &given.fields)
        {
            (None, None, None, None, None) => return Ok((needed()?, None)),
            (Some(values), None, None, None, None) => {
                Contents::Bytes(numbers(needed()?, values, &place.key("values"))?)
            }
            (None, Some(name), None, None, None) => {
                let file = self.location.beside(name);
                let (element, bytes) = load_npy(&file, stated, MAX_BUFFER_BYTES)
                    .map_err(|why| place.key("file").error(why))?;
                self.inputs.push(file);
                return Ok((element, Some(Contents::Bytes(bytes))));
            }
            (None, None, Some(text), None, None) => {
                Contents::Fill(number(needed()?, text, &place.key("fill"))?)
            }
            (None, None, None, Some(random), None) => {
                random_contents(needed()?, random, &place.key("random"))?
            }
            (None, None, None, None, Some(fields)) => {
                let contents = Contents::Struct(match fields.has_names() {
                    true => {
                        self.layouts.take(&Holder::Array(name.to_owned()), &place.key("struct"))?
                    }
                    false => Struct::new(fields, self.names, &place.key("struct"), 1)?,
                });
                return Ok((stated.unwrap_or(ElementType::U8), Some(contents)));
            }
            _ => {
                return Err(
                    place.error("give only one of `values`, `file`, `fill`, `random` and `struct`")
                );
            }
        };
        Ok((needed()?, Some(contents)))
    }
}

fn random_contents(
    element: ElementType,
    given: &definition::Random,
    place: &KeyPath<'_>,
) -> Result<Contents, InputError> {
    let min = number(element, &given.min, &place.key("min"))?;
    let max = number(element, &given.max, &place.key("max"))?;
    let are_finite = min.to_f64().is_finite() && max.to_f64().is_finite();
    if !are_finite || (min.to_integer(), min.to_f64()) > (max.to_integer(), max.to_f64()) {
        return Err(place.error("`min` and `max` must be finite, and in that order"));
    }
    Ok(Contents::Random { range: [min, max], seed: given.seed })
}

fn check_view(view: &Array, arrays: &[Array], place: &KeyPath<'_>) -> Result<(), InputError> {
    let Home::Within { buffer, offset } = view.home else { return Ok(()) };
    let buffer = &arrays[buffer];
    let Some(room) = buffer.bytes().filter(|_| !buffer.is_view()) else {
        return Err(place.key("of").error("it must name a buffer whose length is known"));
    };
    if !offset.is_multiple_of(view.element.size()) {
        let problem = format!("it counts bytes, and must be a multiple of {}", view.element.size());
        return Err(place.key("offset").error(problem));
    }
    let needed = view.bytes().unwrap_or(match &view.contents {
        Some(Contents::Bytes(bytes) | Contents::Struct(Struct { bytes, .. })) => bytes.len(),
        _ => 0,
    });
    if offset.saturating_add(needed) > room {
        return Err(place.error(format!(
            "its {needed} bytes at {offset} do not fit in the {room} bytes of `{}`",
            buffer.name
        )));
    }
    match view.counted_by.map(|index| &arrays[index]) {
        Some(count) if count.len != Some(1) || count.element.is_float() => Err(place
            .key("len")
            .error(format!("`{}` must have one element, an integer", count.name))),
        _ => Ok(()),
    }
}
