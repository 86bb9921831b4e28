//! A program is a set of kernels, written in one or more languages, with its compile options.

mod directives;
mod flags;
mod headers;
mod integers;

use std::fmt::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use headers::{Coverage, Headers};
pub use integers::Int64Use;

use crate::twin::Twin;

/// A language that kernels are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Sequential [`Twin`]s, for the scalar engine.
    Rust,
    /// OpenCL C 1.2.
    OpenCl,
    /// CUDA C++.
    Cuda,
    /// NVIDIA's virtual instruction set, which runs as it was compiled.
    Ptx,
    /// PTX from OpenCL C, for the simulator alone, which runs it at any sub-group width.
    #[serde(rename = "portable-ptx")]
    PortablePtx,
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rust => "Rust",
            Self::OpenCl => "OpenCL C",
            Self::Cuda => "CUDA",
            Self::Ptx => "PTX",
            Self::PortablePtx => "portable PTX",
        })
    }
}

/// A program's kernels in one language.
#[derive(Debug, Clone)]
pub struct Source {
    language: Language,
    text: String,
    files: Vec<File>,
    twins: Vec<Twin>,
}

/// Where one file lies in the text of its [`Source`].
#[derive(Debug, Clone)]
struct File {
    path: String,
    first_line: usize,
    bytes: Range<usize>,
}

impl Source {
    /// Joins `(path, text)` files, in order, into one translation unit. A compiler's messages keep
    /// each file's own path and line numbers. The simulator links files of PTX that are whole modules.
    pub fn from_files<'a>(
        language: Language,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let mut source = Self { language, ..Self::from_twins(Vec::new()) };
        for (path, contents) in files {
            if !source.text.is_empty() {
                // A second line end, in case the last line ends in a backslash.
                source.text += "\n\n";
            }
            if !matches!(language, Language::Ptx | Language::PortablePtx) {
                let _ = writeln!(source.text, "#line 1 {}", c_string(path));
            }
            source.files.push(File {
                path: path.to_owned(),
                first_line: 1 + source.text.matches('\n').count(),
                bytes: source.text.len()..source.text.len() + contents.len(),
            });
            source.text += contents;
        }
        source
    }

    /// The kernels' twins in Rust.
    pub fn from_twins(twins: Vec<Twin>) -> Self {
        Self { language: Language::Rust, text: String::new(), files: Vec::new(), twins }
    }

    /// The file that holds a line of [`Source::text`], and the line in that file. Both count
    /// from 1.
    pub fn place(&self, line: usize) -> Option<(&str, usize)> {
        let file = self.files.iter().rfind(|file| file.first_line <= line)?;
        Some((&file.path, 1 + line - file.first_line))
    }

    /// The language of this source.
    pub fn language(&self) -> Language {
        self.language
    }

    /// The text that is passed to a compiler. It is empty for Rust.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The `(path, text)` files that it was made of, in order.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|file| (file.path.as_str(), &self.text[file.bytes.clone()]))
    }

    /// The BLAKE3 hash of [`Source::text`], in hexadecimal. `coincide kernels` exports the same
    /// hash, so that a backend can look up a binary that was compiled ahead of time.
    pub fn hash(&self) -> String {
        blake3::hash(self.text.as_bytes()).to_string()
    }

    /// The files on disk that compiling it with `options` may read.
    pub fn headers(&self, options: &CompileOptions) -> Headers {
        match self.language {
            Language::OpenCl | Language::Cuda => Headers::of(&self.text, options),
            _ => Headers::default(),
        }
    }

    /// The twins; empty for any language but Rust.
    pub fn twins(&self) -> &[Twin] {
        &self.twins
    }
}

fn c_string(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace(char::is_control, "?"))
}

/// How freely a compiler may treat floating-point arithmetic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Math {
    /// No contraction into fused multiply-adds, and correctly rounded division and square root.
    /// Every device then gives the same bits.
    #[default]
    Strict,
    /// The compiler's defaults.
    Native,
    /// The compiler's fast mode.
    Fast,
}

/// The options that a backend translates into its compiler's flags.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CompileOptions {
    /// The floating-point mode.
    pub math: Math,
    /// Whether the optimiser runs.
    pub optimise: bool,
    /// Whether the kernels must follow OpenCL's barrier rule in every language: no work-item may
    /// return while others of its group still have a barrier to pass. A simulator checks this.
    pub portable: bool,
    /// Whether NaNs and infinities are among the kernels' specified results. A simulator then does not say
    /// where they were made.
    pub expects_non_finite: bool,
    /// Folders to search for headers.
    pub include: Vec<PathBuf>,
    /// Further flags, passed as they are.
    pub flags: Vec<String>,
}

impl Default for CompileOptions {
    fn default() -> Self {
        let (include, flags) = (Vec::new(), Vec::new());
        Self {
            math: Math::Strict,
            optimise: true,
            portable: false,
            expects_non_finite: false,
            include,
            flags,
        }
    }
}

impl CompileOptions {
    /// Whether `text` or the flags ask for other files. [`Headers`] finds them.
    pub fn reads_files(&self, text: &str) -> bool {
        headers::asks_for_files(&directives::Directives::of(text), &flags::Named::by(&self.flags))
    }

    /// Whether one of the further flags is exactly `flag`.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// Whether OpenCL C must round division and roots correctly. Strict maths asks for that,
    /// unless a flag relaxes it.
    pub fn opencl_divides_exactly(&self) -> bool {
        let relaxing = ["-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"];
        self.math == Math::Strict && !relaxing.iter().any(|flag| self.has_flag(flag))
    }

    /// Whether OpenCL C must not fuse products and sums. Strict maths asks for that, unless a flag
    /// relaxes it.
    pub fn opencl_forbids_contraction(&self) -> bool {
        self.opencl_divides_exactly() && !self.has_flag("-cl-mad-enable")
    }

    /// Returns the flag that sets the version of OpenCL C, and all the other flags. If several
    /// flags set a version, only the last is kept, because pocl would take the first and clang the
    /// last.
    pub fn opencl_flags(&self) -> (&str, impl Iterator<Item = &str>) {
        let is_version = |flag: &&str| flag.starts_with("-cl-std=");
        let flags = self.flags.iter().map(String::as_str);
        let version = flags.clone().rfind(is_version).unwrap_or("-cl-std=CL1.2");
        (version, flags.filter(move |flag| !is_version(flag)))
    }
}

/// A set of kernels. Each backend takes the source whose language it prefers.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Program {
    /// The same kernels, once for each language.
    pub sources: Vec<Source>,
    /// How to compile them.
    pub options: CompileOptions,
    /// Whether each kernel's first parameter is a [`Slice`](crate::backend::Slice). Launches
    /// supply it, so callers leave it out. Twins never have it.
    pub sliceable: bool,
}

impl Program {
    /// A program with strict maths, whose kernels take no [`Slice`](crate::backend::Slice).
    pub fn new(sources: Vec<Source>) -> Self {
        Self { sources, options: CompileOptions::default(), sliceable: false }
    }

    /// Whether the kernels need 64-bit integers, judging by their OpenCL C source.
    pub fn needs_int64(&self) -> bool {
        let mut sources = self.sources.iter().filter(|source| source.language == Language::OpenCl);
        sources.any(|source| Int64Use::of(&source.text) == Int64Use::Always)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_the_unit_is_a_line_of_one_file() {
        for language in [Language::OpenCl, Language::Ptx] {
            let source = Source::from_files(language, [("a", "one\n"), ("b", "two\nthree")]);
            let place = |word| {
                source.place(1 + source.text().lines().position(|line| line == word).unwrap())
            };
            assert_eq!(
                ["one", "two", "three"].map(place),
                [("a", 1), ("b", 1), ("b", 2)].map(Some)
            );
        }
    }

    #[test]
    fn a_source_made_of_the_files_of_another_has_its_hash() {
        let files = [("a", "one\n"), ("empty", ""), ("b", "two\\")];
        let source = Source::from_files(Language::OpenCl, files);
        assert_eq!(source.files().collect::<Vec<_>>(), files);
        assert_eq!(Source::from_files(Language::OpenCl, source.files()).hash(), source.hash());
        assert_ne!(Source::from_files(Language::OpenCl, [files[0]]).hash(), source.hash());
    }
}
