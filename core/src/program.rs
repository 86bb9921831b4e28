//! Programs: the same kernels in one or more languages, and how to compile them.

use std::fmt::{self, Write};

use serde::Serialize;

use crate::twin::Twin;

/// A language that kernels are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Sequential [`Twin`]s, for the scalar engine.
    Rust,
    /// OpenCL C 1.2.
    OpenCl,
    /// CUDA C++.
    Cuda,
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rust => "Rust",
            Self::OpenCl => "OpenCL C",
            Self::Cuda => "CUDA",
        })
    }
}

/// A program's kernels in one language.
#[derive(Debug, Clone)]
pub struct Source {
    language: Language,
    text: String,
    twins: Vec<Twin>,
}

impl Source {
    /// One unit made of `(path, text)` files in order. Compilers' messages keep each file's own
    /// path and line numbers.
    pub fn from_files<'a>(
        language: Language,
        files: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let mut text = String::new();
        for (path, contents) in files {
            let _ = writeln!(text, "#line 1 {path:?}\n{contents}");
        }
        let twins = Vec::new();
        Self { language, text, twins }
    }

    /// The kernels' twins in Rust.
    pub fn from_twins(twins: Vec<Twin>) -> Self {
        Self { language: Language::Rust, text: String::new(), twins }
    }

    /// The language of this source.
    pub fn language(&self) -> Language {
        self.language
    }

    /// What a compiler is given; empty for Rust.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The twins; empty for any language but Rust.
    pub fn twins(&self) -> &[Twin] {
        &self.twins
    }
}

/// How freely a compiler may treat floating-point arithmetic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Math {
    /// No contraction, and correctly rounded division and root: the same bits everywhere.
    #[default]
    Strict,
    /// The compiler's defaults.
    Native,
    /// The compiler's fast mode.
    Fast,
}

/// What a backend turns into its compiler's flags.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct CompileOptions {
    /// The floating-point mode.
    pub math: Math,
    /// Whether the optimiser runs.
    pub optimise: bool,
    /// Further flags, passed as they are.
    pub flags: Vec<String>,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self { math: Math::Strict, optimise: true, flags: Vec::new() }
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
}
