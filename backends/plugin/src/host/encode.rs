//! Converts views, sources and launches to the C interface's structs. A struct stays valid for as
//! long as it is lent to the plug-in.

use std::ptr;

use coincide_core::backend::{Arg, CheckedLaunch, DeviceError};
use coincide_core::device::View;
use coincide_core::program::{CompileOptions, Source};

use super::objects::Connection;
use crate::abi::*;
use crate::codes::Coded;
use crate::record::{Record, Strings};

pub fn view(
    connection: &Connection,
    view: &View,
    strings: &mut Strings,
) -> Result<CoincideView, DeviceError> {
    Ok(CoincideView {
        buffer: connection.raw(view.allocation())?,
        offset: view.range().start,
        size: view.len(),
        name: strings.add(view.name()),
        element_size: view.element_size().unwrap_or(0),
        ..Record::blank()
    })
}

pub fn with_source<T>(
    source: &Source,
    options: &CompileOptions,
    borrower: impl FnOnce(&CoincideSource) -> T,
) -> Result<T, DeviceError> {
    if source.text().contains('\0') {
        return Err(DeviceError::Compile("it holds a NUL byte".into()));
    }
    let no_language = || DeviceError::Unsupported(format!("no plug-in runs {}", source.language()));
    let language = source.language().code().ok_or_else(no_language)?;
    let mut strings = Strings::default();
    let file = |(path, text)| CoincideFile {
        path: strings.add(path),
        text: strings.add(text),
        ..Record::blank()
    };
    let files: Vec<_> = source.files().map(file).collect();
    let files = pointers(&files);
    let folders = options.include.iter().map(|folder| folder.as_os_str().as_encoded_bytes());
    let folders: Vec<_> = folders.map(|folder| strings.add(folder)).collect();
    let words: Vec<_> = options.flags.iter().map(|word| strings.add(word)).collect();
    let bit = |is_set, flag: CoincideCompile| if is_set { flag as u64 } else { 0 };
    Ok(borrower(&CoincideSource {
        text: strings.add(source.text()),
        hash: strings.add(source.hash()),
        files: files.as_ptr(),
        file_count: files.len(),
        include_folders: folders.as_ptr(),
        include_folder_count: folders.len(),
        options: words.as_ptr(),
        option_count: words.len(),
        language,
        math: options.math.code().unwrap_or_default(),
        flags: bit(options.optimise, CoincideCompile::Optimise)
            | bit(options.portable, CoincideCompile::Portable),
        ..Record::blank()
    }))
}

pub fn with_launch<T>(
    connection: &Connection,
    launch: &CheckedLaunch<'_>,
    borrower: impl FnOnce(&CoincideLaunch) -> T,
) -> Result<T, DeviceError> {
    let mut strings = Strings::default();
    let views = launch.args.iter().map(|arg| match arg {
        Arg::Buffer(buffer) => view(connection, buffer, &mut strings).map(Some),
        _ => Ok(None),
    });
    let views: Vec<_> = views.collect::<Result<_, _>>()?;
    let arguments = launch.args.iter().zip(&views).map(|(arg, view)| argument(arg, view.as_ref()));
    let arguments: Vec<_> = arguments.collect();
    let arguments = pointers(&arguments);
    Ok(borrower(&CoincideLaunch {
        kernel: connection.raw(launch.kernel)?,
        name: strings.add(launch.name),
        arguments: arguments.as_ptr(),
        argument_count: arguments.len(),
        groups: launch.groups,
        group_size: launch.group_size,
        first_group: launch.slice.first_group,
        all_groups: launch.slice.all_groups,
        dimensions: launch.dimensions,
        global_offset: launch.global_offset,
        shared_bytes: launch.shared_bytes,
        ..Record::blank()
    }))
}

fn argument(arg: &Arg, view: Option<&CoincideView>) -> CoincideArgument {
    let of = |kind: CoincideArgumentKind| CoincideArgument { kind: kind as u32, ..Record::blank() };
    match arg {
        Arg::Buffer(_) => CoincideArgument {
            view: view.map_or(ptr::null(), ptr::from_ref),
            ..of(CoincideArgumentKind::Buffer)
        },
        &Arg::Address(address) => CoincideArgument { address, ..of(CoincideArgumentKind::Address) },
        &Arg::Local(size) => CoincideArgument { size, ..of(CoincideArgumentKind::Local) },
        Arg::Value(bytes) => CoincideArgument {
            value: bytes.as_ptr().cast(),
            size: bytes.len(),
            ..of(CoincideArgumentKind::Value)
        },
    }
}

fn pointers<T>(records: &[T]) -> Vec<*const T> {
    records.iter().map(ptr::from_ref).collect()
}
