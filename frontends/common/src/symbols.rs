//! Turns a backtrace into the user's own functions and lines.

use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use coincide_core::device::cpp_names;
use coincide_sim::direct::is_installed;
use rustc_hash::FxHashMap;

use super::calls::{CallId, Calls};

use super::names::brief;

/// A program often makes its calls through helpers of its own, so one frame would say too little.
const SHOWN_FRAMES: usize = 3;
/// Without lines, only their names tell the functions of the compiler and the libraries from the user's.
const FOREIGN_PREFIXES: [&str; 10] = [
    "__",
    "_start",
    "start_thread",
    "std::",
    "thrust::",
    "cub::",
    "cuda::",
    "cl::",
    "execute_native_thread",
    "clone",
];

/// A function of the user's, and the place in it if there is debug information.
#[derive(Default)]
pub struct Frame {
    pub function: Option<String>,
    /// The file, the line and the column.
    pub place: Option<(String, u32, u32)>,
}

struct Binary {
    loader: Loader,
    /// Whether its addresses count from where it is loaded.
    is_relocated: bool,
}

thread_local! {
    static BINARIES: RefCell<FxHashMap<PathBuf, Option<Binary>>> = RefCell::default();
}

impl Binary {
    fn open(path: &Path) -> Option<Self> {
        const SHARED_OBJECT: u8 = 3;
        let mut header = [0; 17];
        File::open(path).ok()?.read_exact(&mut header).ok()?;
        Some(Self { loader: Loader::new(path).ok()?, is_relocated: header[16] == SHARED_OBJECT })
    }

    /// The frames at `address`, from the innermost that is inlined there.
    fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Ok(mut inlined) = self.loader.find_frames(address) {
            while let Ok(Some(frame)) = inlined.next() {
                let function =
                    frame.function.and_then(|name| Some(cpp_names::short(&name.raw_name().ok()?)));
                let place = frame
                    .location
                    .and_then(|at| Some((at.file?.to_owned(), at.line?, at.column.unwrap_or(0))));
                frames.push(Frame { function, place });
            }
        }
        if frames.is_empty() {
            frames.push(Frame {
                function: self.loader.find_symbol(address).map(cpp_names::short),
                place: None,
            });
        }
        frames
    }
}

impl Calls {
    /// The innermost frames of a call that are the user's own.
    pub(crate) fn user_frames(&self, id: CallId) -> Vec<Frame> {
        let site = self.get(id);
        let at = |&address: &u64| {
            let code = self.code_at(address).filter(|code| !code.file.starts_with("/usr/lib"))?;
            BINARIES.with_borrow_mut(|binaries| {
                let binary = binaries
                    .entry(code.file.clone())
                    .or_insert_with(|| Binary::open(&code.file))
                    .as_ref()?;
                // A return address lies just after the call.
                Some(binary.frames(address - 1 - if binary.is_relocated { code.base } else { 0 }))
            })
        };
        // The compiler makes a host function with the kernel's own name, and a stub that this calls.
        let stem = |name: &str| {
            name.split(['<', '('])
                .next()
                .and_then(|name| name.rsplit("::").next())
                .map(str::to_owned)
        };
        let is_own = |frame: &Frame| {
            let function = frame.function.as_deref().unwrap_or_default();
            let is_generated = function.contains("__device_stub_")
                || stem(function) == site.kernel.as_deref().and_then(stem)
                || stem(function)
                    .is_some_and(|stem| stem.starts_with("cuda") && site.entry.starts_with(&stem));
            !is_generated
                && match &frame.place {
                    Some((file, ..)) => !is_installed(file) && !file.ends_with("coincide.h"),
                    None => {
                        !function.is_empty()
                            && !FOREIGN_PREFIXES.iter().any(|prefix| function.starts_with(prefix))
                    }
                }
        };
        site.frames.iter().filter_map(at).flatten().filter(is_own).take(SHOWN_FRAMES).collect()
    }
}

/// The file and the line of the first of `frames`, or else its function.
pub fn innermost(frames: &[Frame]) -> Option<String> {
    let Frame { function, place } = frames.first()?;
    let line = place.as_ref().map(|(file, line, _)| format!("{file}:{line}"));
    line.or_else(|| Some(format!("`{}`", brief(function.as_deref()?))))
}

/// Such as " at src/a.cu:8, in `f`, called from a.cu:20". It is empty if there are no `frames`.
pub fn describe(frames: &[Frame]) -> String {
    let words = |(index, Frame { function, place }): (usize, &Frame)| match (
        index,
        place,
        function.as_deref().map(brief),
    ) {
        (0, Some((file, line, _)), Some(function)) => format!(" at {file}:{line}, in `{function}`"),
        (0, Some((file, line, _)), None) => format!(" at {file}:{line}"),
        (0, None, Some(function)) => format!(" in `{function}`"),
        (_, Some((file, line, _)), _) => {
            format!(", called from {}:{line}", file.rsplit('/').next().unwrap_or(file))
        }
        (_, None, function) => {
            function.iter().map(|function| format!(", called from `{function}`")).collect()
        }
    };
    frames.iter().enumerate().map(words).collect()
}
