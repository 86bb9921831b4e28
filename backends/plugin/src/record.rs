//! Reads structs, arrays and strings that the other side of the C interface wrote. Its structs may
//! be shorter or longer than ours, because it may be built for another version.

use std::ffi::{CStr, CString, c_char};
use std::mem::{self, offset_of};

use crate::abi::*;
use crate::violation::Violation;

/// More than any struct will ever have, and less than most garbage.
const LARGEST_STRUCT: usize = 1 << 16;
/// More than any array has.
const LONGEST_ARRAY: usize = 1 << 16;

/// A struct of the interface.
///
/// # Safety
/// It starts with its size as a `usize`, and any bytes are a valid value of it.
pub unsafe trait Record: Copy {
    const NAME: &str;
    /// The least that the other side may give. When a struct grows, this must stay what it was.
    const REQUIRED: usize;

    /// One with its size, and all else zero.
    fn blank() -> Self {
        // SAFETY: the trait's promise.
        unsafe {
            let mut record: Self = mem::zeroed();
            (&raw mut record).cast::<usize>().write(size_of::<Self>());
            record
        }
    }
}

macro_rules! records {
    ($($name:ident up to $last:ident,)+) => {$(
        // SAFETY: it starts with `struct_size`, and holds only numbers and nullable pointers.
        unsafe impl Record for $name {
            const NAME: &str = stringify!($name);
            const REQUIRED: usize = offset_of!($name, $last) + size_of_field(|all: &$name| &all.$last);
        }
    )+};
}

const fn size_of_field<T, Field>(_: fn(&T) -> &Field) -> usize {
    size_of::<Field>()
}

records! {
    CoincidePlugin up to launch,
    CoincideReply up to finding,
    CoincideError up to bytes,
    CoincideDeviceInfo up to alignment,
    CoincideMissingCompiler up to remedy,
    CoincideModuleInfo up to options,
    CoincideKernelInfo up to local_memory,
    CoincideParameter up to size,
    CoincideMark up to label,
    CoincideFinding up to mark_count,
    CoincideView up to element_size,
    CoincideFile up to text,
    CoincideSource up to flags,
    CoincideArgument up to size,
    CoincideLaunch up to shared_bytes,
    CoincideMetric up to value_type,
    CoincideMetricGroup up to metric_count,
    CoincideValue up to real,
    CoincideSample up to value_count,
}

/// A copy of a struct, with zero in the fields that its size does not cover.
///
/// # Safety
/// `record` is null, or leads to as many bytes as it says.
pub unsafe fn read<T: Record>(record: *const T) -> Result<T, Violation> {
    // SAFETY: the caller's promise.
    let size = unsafe { declared_size(record) }?;
    // Every version ends at a whole word, so this never takes half of a pointer.
    let shared = size.min(size_of::<T>()) / size_of::<usize>() * size_of::<usize>();
    let mut copy = T::blank();
    // SAFETY: both have `shared` bytes, and any bytes are a valid `T`.
    unsafe { record.cast::<u8>().copy_to_nonoverlapping((&raw mut copy).cast(), shared) };
    Ok(copy)
}

/// # Safety
/// `record` is null, or leads to a `usize`.
unsafe fn declared_size<T: Record>(record: *const T) -> Result<usize, Violation> {
    let (name, required) = (T::NAME, T::REQUIRED);
    if record.is_null() {
        return Err(Violation::NullStruct(name));
    }
    // SAFETY: the caller's promise.
    let size = unsafe { record.cast::<usize>().read_unaligned() };
    match size {
        _ if size < required => Err(Violation::StructTooShort { name, size, required }),
        _ if size > LARGEST_STRUCT => Err(Violation::StructTooLong { name, size }),
        _ => Ok(size),
    }
}

/// A copy of a plain array of structs, which may each be longer than ours.
///
/// # Safety
/// `first` is null, or leads to `count` structs of the size that the first says.
pub unsafe fn records<T: Record>(
    field: &str,
    first: *const T,
    count: usize,
) -> Result<Vec<T>, Violation> {
    if !has_elements(field, first, count)? {
        return Ok(Vec::new());
    }
    // SAFETY: the caller's promise.
    let stride = unsafe { declared_size(first) }?;
    let element = |index| {
        let record = first.wrapping_byte_add(index * stride);
        // SAFETY: the caller's promise, and `read` gets only an element of the promised size.
        unsafe {
            match declared_size(record) {
                Ok(size) if size == stride => read(record),
                _ => Err(Violation::UnevenArray { field: field.into(), index }),
            }
        }
    };
    (0..count).map(element).collect()
}

/// A copy of an array of numbers or pointers.
///
/// # Safety
/// `first` is null, or leads to `count` elements.
pub unsafe fn array<T: Copy>(
    field: &str,
    first: *const T,
    count: usize,
) -> Result<Vec<T>, Violation> {
    has_elements(field, first, count)?;
    // SAFETY: the caller's promise.
    Ok((0..count).map(|index| unsafe { first.add(index).read_unaligned() }).collect())
}

fn has_elements<T>(field: &str, first: *const T, count: usize) -> Result<bool, Violation> {
    match count {
        0 => Ok(false),
        _ if count > LONGEST_ARRAY => Err(Violation::ArrayTooLong { field: field.into(), count }),
        _ if first.is_null() => Err(Violation::NullArray { field: field.into(), count }),
        _ => Ok(true),
    }
}

/// The bytes of a string, unless it is null.
///
/// # Safety
/// `start` is null, or leads to a terminated string that outlives the result.
pub unsafe fn bytes<'a>(start: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_bytes())
}

/// A string that must be there, and be UTF-8.
///
/// # Safety
/// As for [`bytes`].
pub unsafe fn text<'a>(field: &str, start: *const c_char) -> Result<&'a str, Violation> {
    // SAFETY: the caller's promise.
    let bytes =
        unsafe { bytes(start) }.ok_or_else(|| Violation::NullString { field: field.into() })?;
    str::from_utf8(bytes).map_err(|_| Violation::NotUtf8 { field: field.into() })
}

/// A copy of an array of strings.
///
/// # Safety
/// As for [`array`], and for [`bytes`] of each element.
pub unsafe fn texts(
    field: &str,
    first: *const *const c_char,
    count: usize,
) -> Result<Vec<String>, Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        let starts = array(field, first, count)?.into_iter().enumerate();
        starts.map(|(index, start)| Ok(text(&format!("{field}[{index}]"), start)?.into())).collect()
    }
}

/// Keeps C strings alive for the structs that point to them.
#[derive(Default)]
pub struct Strings(Vec<CString>);

impl Strings {
    /// A copy of `text` that lives as long as `self`. A zero byte becomes a question mark.
    pub fn add(&mut self, text: impl AsRef<[u8]>) -> *const c_char {
        let bytes = text.as_ref().iter().map(|&byte| if byte == 0 { b'?' } else { byte });
        self.0.push(CString::new(bytes.collect::<Vec<_>>()).unwrap_or_default());
        self.0[self.0.len() - 1].as_ptr()
    }
}
