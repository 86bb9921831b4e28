//! The PTX line and the source line of each instruction.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

/// Where an instruction comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Site {
    /// Its line, counted through all modules that are linked together.
    pub ptx_line: u32,
    /// The innermost inlined frame outside system headers, if there is one.
    pub source: Option<SourceLocation>,
}

/// A place that a `.loc` names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SourceLocation {
    /// The number that the file has in its module.
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if it is not known.
    pub column: u32,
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
        if call.source.is_some() && self.source.is_none() { call } else { self }
    }
}

/// A place in a file that a user can open.
#[derive(Debug, Clone, Copy)]
pub struct FileLocation<'a> {
    /// The file's path.
    pub file: &'a str,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 for the whole line.
    pub column: u32,
}

/// What the files of a program are called.
#[derive(Default)]
pub struct Paths(pub(crate) Vec<ModulePaths>);

/// What the files of one module are called.
pub(crate) struct ModulePaths {
    /// The lines of the modules before it.
    pub lines_before: u32,
    /// `None` if it was compiled just now, so that nobody has it to look at.
    pub ptx: Option<String>,
    pub sources: FxHashMap<u32, String>,
}

impl Paths {
    /// The place that best shows `site`.
    pub fn locate(&self, site: Site) -> Option<FileLocation<'_>> {
        let (ptx, line, in_source) = self.resolve(site);
        in_source.or(ptx.map(|file| FileLocation { file, line, column: 0 }))
    }

    /// Every place that is known for `site`, as a message starts.
    pub fn show(&self, site: Site) -> String {
        let (ptx, line, in_source) = self.resolve(site);
        match (ptx, in_source.map(|at| format!("{}:{}", at.file, at.line))) {
            (Some(ptx), Some(source)) => format!("{ptx}:{line} ({source})"),
            (Some(ptx), None) => format!("{ptx}:{line}"),
            (None, Some(source)) => source,
            (None, None) => format!("line {line} of the compiler's PTX"),
        }
    }

    /// The module of `site`, its line in that module, and its place in the source.
    fn resolve(&self, site: Site) -> (Option<&str>, u32, Option<FileLocation<'_>>) {
        let later = self.0.partition_point(|module| module.lines_before < site.ptx_line);
        let Some(module) = self.0.get(later.saturating_sub(1)) else {
            return (None, site.ptx_line, None);
        };
        let in_source = site.source.and_then(|SourceLocation { file, line, column }| {
            Some(FileLocation { file: module.sources.get(&file)?, line, column })
        });
        (module.ptx.as_deref(), site.ptx_line - module.lines_before, in_source)
    }
}

/// What a block stands for in the source. Its lines are known only under [`Modes::records_lines`](super::Modes).
#[derive(Default)]
pub struct BlockLines {
    /// Those of its instructions, and of the inlined calls that lead to them.
    pub lines: Vec<LineCopy>,
    /// The [`LineCopy::copy`] of its last instruction.
    pub last_copy: u64,
    /// Whether it ends in a branch that is the user's, and not one of a library or of the decoder.
    pub has_own_branch: bool,
}

/// A line of the source, in one of the places that it has been inlined into.
#[derive(Clone, Copy)]
pub struct LineCopy {
    /// An instruction of that line.
    pub site: Site,
    /// Tells it from the line's other copies in the function.
    pub copy: u64,
}
