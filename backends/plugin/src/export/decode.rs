//! Converts the host's requests to Rust types, and turns the backend's objects into opaque pointers
//! and back.
//!
//! Each `unsafe` function needs pointers as the host passes them during a call.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;
use std::sync::{Arc, Mutex};

use coincide_core::backend::{Arg, Backend, Event, Handle, HostMemory, MetricStream, Slice};
use coincide_core::device::{Launch, View};
use coincide_core::program::{CompileOptions, Language, Math, Source};

use crate::abi::*;
use crate::codes::Coded;
use crate::record::{array, bytes, read, text, texts};
use crate::violation::Violation;

/// A kind of object, whose pointers are boxes of `Ours`.
pub trait Kind {
    type Ours;
}

macro_rules! kinds {
    ($($kind:ident: $ours:ty),+) => {$(
        impl Kind for $kind {
            type Ours = $ours;
        }
    )+};
}

kinds!(
    CoincideDevice: Box<dyn Backend>, CoincidePinned: Box<dyn HostMemory>, CoincideEvent: Pending,
    CoincideBuffer: Handle, CoincideQueue: Handle, CoincideModule: Handle, CoincideKernel: Handle,
    CoincideMetricStream: Mutex<Box<dyn MetricStream>>
);

/// An event, and any transfer that ends with it, since dropping that would wait.
pub struct Pending {
    pub event: Arc<dyn Event>,
    pub _transfer: Option<Box<dyn Send + Sync>>,
}

pub unsafe fn give<T: Kind>(place: *mut *mut T, object: T::Ours) {
    // SAFETY: the caller's promise.
    unsafe { place.write(Box::into_raw(Box::new(object)).cast()) };
}

pub unsafe fn get<'a, T: Kind>(object: *mut T) -> &'a T::Ours {
    // SAFETY: it came from `give`, and the host releases nothing that a call is using.
    unsafe { &*object.cast() }
}

pub unsafe fn release<T: Kind>(object: *mut T) {
    // SAFETY: it came from `give`, and the host releases it once.
    let object = unsafe { Box::from_raw(object.cast::<T::Ours>()) };
    // A release cannot fail, and the panic's message has been printed.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(object)));
}

/// Memory that the host has lent to one copy.
pub struct Lent {
    start: *mut u8,
    len: usize,
}

// SAFETY: it is plain memory, which the host leaves alone until the copy is over.
unsafe impl Send for Lent {}
// SAFETY: through `&Lent` it is only read.
unsafe impl Sync for Lent {}

impl Lent {
    /// The bytes up to the end of a copy of `view` at `offset`. The result must go to that copy,
    /// behind an `Arc` unless they are writable.
    pub unsafe fn new(host: *const c_void, offset: usize, view: &View) -> Self {
        Self { start: host.cast_mut().cast(), len: offset + view.len() }
    }
}

impl HostMemory for Lent {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are valid until the copy's event has fired, and a backend gives the
        // memory to that copy's transfer, which never looks at it.
        unsafe { slice::from_raw_parts(self.start, self.len) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`. Only a download borrows it exclusively.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }
    }
}

pub unsafe fn view(raw: *const CoincideView) -> Result<View, Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        let CoincideView { buffer, offset, size, name, element_size, .. } = read(raw)?;
        let (name, buffer) = (text("name", name)?, get(buffer).clone());
        let element_size = (element_size > 0).then_some(element_size);
        Ok(View::validated_elsewhere(name, buffer, offset..offset + size, element_size))
    }
}

pub unsafe fn source(raw: *const CoincideSource) -> Result<(Source, CompileOptions), Violation> {
    let (mut files, mut options) = (Vec::new(), CompileOptions::default());
    // SAFETY: the caller's promise.
    let raw = unsafe {
        let raw = read(raw)?;
        for file in array("files", raw.files, raw.file_count)? {
            let file = read(file)?;
            files.push((text("path", file.path)?, text("text", file.text)?));
        }
        for folder in array("include_folders", raw.include_folders, raw.include_folder_count)? {
            options.include.extend(bytes(folder).map(|folder| OsStr::from_bytes(folder).into()));
        }
        options.flags = texts("options", raw.options, raw.option_count)?;
        raw
    };
    options.math = Math::from_code(raw.math)?;
    options.optimise = raw.flags & CoincideCompile::Optimise as u64 != 0;
    options.portable = raw.flags & CoincideCompile::Portable as u64 != 0;
    Ok((Source::from_files(Language::from_code(raw.language)?, files), options))
}

/// A launch's kernel, the kernel's name, and the rest.
pub unsafe fn launch<'a>(
    raw: *const CoincideLaunch,
) -> Result<(&'a Handle, &'a str, Launch), Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = read(raw)?;
        let arguments = array("arguments", raw.arguments, raw.argument_count)?.into_iter();
        let args = arguments.map(|raw| argument(raw)).collect::<Result<_, _>>()?;
        let mut launch = Launch::new(raw.groups, raw.group_size, args);
        launch.slice = Some(Slice { first_group: raw.first_group, all_groups: raw.all_groups });
        (launch.dimensions, launch.global_offset) = (raw.dimensions, raw.global_offset);
        launch.shared_bytes = raw.shared_bytes;
        Ok((get(raw.kernel), text("name", raw.name)?, launch))
    }
}

unsafe fn argument(raw: *const CoincideArgument) -> Result<Arg, Violation> {
    // SAFETY: the caller's promise.
    unsafe {
        let raw = read(raw)?;
        Ok(match CoincideArgumentKind::from_code(raw.kind)? {
            CoincideArgumentKind::Buffer => Arg::Buffer(view(raw.view)?),
            CoincideArgumentKind::Address => Arg::Address(raw.address),
            CoincideArgumentKind::Local => Arg::Local(raw.size),
            CoincideArgumentKind::Value => Arg::Value(array("value", raw.value.cast(), raw.size)?),
        })
    }
}
