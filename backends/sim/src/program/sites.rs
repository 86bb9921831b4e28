//! The PTX line and the source line of each instruction.

use std::hash::{Hash, Hasher};

use coincide_core::backend::Mark;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ptx::bodies;
use crate::ptx::syntax::{Module, SourceLocation};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Site {
    pub ptx_line: u32,
    /// The innermost inlined frame outside system headers, if there is one.
    pub source: Option<SourceLocation>,
}

/// The checks look a site up for every access, and its line of PTX nearly always tells it apart.
impl Hash for Site {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(
            u64::from(self.ptx_line) << 32 | u64::from(self.source.map_or(0, |at| at.line)),
        );
    }
}

impl Site {
    /// Itself, unless it is in a function of a system header, for which the `call` says more.
    #[inline]
    pub fn or<'a>(&'a self, call: &'a Self) -> &'a Self {
        if self.source.is_none() && call.source.is_some() { call } else { self }
    }
}

/// What the files of a program are called.
#[derive(Default)]
pub struct Paths {
    /// `None` if it was compiled just now, so that nobody has it to look at.
    pub ptx: Option<String>,
    pub sources: FxHashMap<u32, String>,
}

impl Paths {
    /// The place that best shows `site`.
    pub fn mark(&self, site: Site, label: &str) -> Option<Mark> {
        let in_source =
            |(file, at): (&str, SourceLocation)| Mark::new(file, at.line, at.column, label);
        let in_ptx = || Some(Mark::new(self.ptx.as_deref()?, site.ptx_line, 0, label));
        self.in_source(site).map(in_source).or_else(in_ptx)
    }

    fn in_source(&self, site: Site) -> Option<(&str, SourceLocation)> {
        let at = site.source?;
        Some((self.sources.get(&at.file)?, at))
    }

    /// Every place that is known for `site`, as a message starts.
    pub fn show(&self, site: Site) -> String {
        let in_source = self.in_source(site).map(|(file, at)| format!("{file}:{}", at.line));
        match (&self.ptx, in_source) {
            (Some(ptx), Some(source)) => format!("{ptx}:{} ({source})", site.ptx_line),
            (Some(ptx), None) => format!("{ptx}:{}", site.ptx_line),
            (None, Some(source)) => source,
            (None, None) => format!("line {} of the compiler's PTX", site.ptx_line),
        }
    }
}

/// The files of the compiler and of the system, except any that a kernel itself is written in.
pub fn system_files(module: &Module<'_>, text: &str) -> FxHashSet<u32> {
    let installed = module.files.iter().filter(|(_, path)| is_installed(path));
    let mut files: FxHashSet<u32> = installed.map(|(&number, _)| number).collect();
    for kernel in module.functions.iter().filter(|function| function.is_kernel) {
        if files.is_empty() {
            break;
        }
        bodies::own_file(kernel.body(text)).inspect(|file| _ = files.remove(file));
    }
    files
}

fn is_installed(path: &str) -> bool {
    let toolkit = path.rsplit_once("/include/").map_or("", |(above, _)| above);
    ["/bin/..", "/targets/", "/nvidia/"].iter().any(|part| toolkit.contains(part))
        || ["/usr/include/", "/usr/lib/"].iter().any(|folder| path.starts_with(folder))
        || path.ends_with("__nv_nvrtc_builtin_header.h")
}
