//! The faults that a backend or a comparison finds in a kernel.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The class of a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// A product differs from its golden.
    Mismatch,
    /// Two unordered accesses to one byte, at least one of them a write.
    Race,
    /// An access outside its buffer.
    OutOfBounds,
    /// An access at an address that its type does not allow.
    Misaligned,
    /// A use of memory that nothing wrote.
    Uninitialized,
    /// A barrier that only part of a group reaches.
    BarrierDivergence,
    /// A result that changes with the schedule.
    OrderDependence,
    /// A kernel that makes no progress.
    Hang,
    /// A call that failed without the program learning of it, or that broke a rule of the API.
    ApiError,
    /// A result that the language leaves undefined and that is used, or a stored NaN or infinity.
    Arithmetic,
    /// A broken promise that two pointers lead to separate memory, or that some memory is only read.
    Aliasing,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One spelling for reports and for the terminal.
        self.serialize(formatter)
    }
}

/// One fault, as a report shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The class of the fault.
    pub kind: FindingKind,
    /// What happened, in the kernel's own names.
    pub message: String,
    /// The source file, where one is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The kernel that was running, if the fault is in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// For a race or an access outside its object, the variable or the buffer, if that has a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// Every place that takes part, starting with that line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    /// Under `coincide run`, sentences on the host's part: where the work was enqueued, and the memory
    /// allocated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    /// Under `coincide run`, in how many launches or calls the fault has occurred.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// A hint on how such a fault is usually fixed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// Whether the finding is only a note: it did no harm in this run, and so fails nothing.
    #[serde(skip)]
    pub is_note: bool,
    /// Whether its message has names from debug information, which only an unoptimised build gives.
    #[serde(skip)]
    pub has_source_names: bool,
}

impl Finding {
    /// A finding with no place in a source file.
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        let (message, marks, context) = (message.into(), Vec::new(), Vec::new());
        Self {
            kind,
            message,
            file: None,
            line: None,
            kernel: None,
            variable: None,
            marks,
            context,
            count: None,
            help: None,
            is_note: false,
            has_source_names: false,
        }
    }

    /// Adds source locations. The first one also sets the finding's `file` and `line`.
    pub fn with_marks(mut self, marks: impl IntoIterator<Item = Mark>) -> Self {
        self.marks.extend(marks);
        if let Some(first) = self.marks.first() {
            (self.file, self.line) = (Some(first.file.clone()), Some(first.line));
        }
        self
    }

    /// Adds a hint.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// The file and the line of each place that takes part, in order, each once.
    pub fn lines(&self) -> Vec<(&str, u32)> {
        let marked = self.marks.iter().map(|mark| (&*mark.file, mark.line));
        let mut lines = Vec::from_iter(marked.chain(self.file.as_deref().zip(self.line)));
        lines.sort_unstable();
        lines.dedup();
        lines
    }

    /// Its kernel without any template arguments. A fault of one line counts anew in each of those.
    pub fn kernel_stem(&self) -> Option<&str> {
        self.kernel.as_deref()?.split('<').next()
    }

    /// Both sides of a race. Other findings have one place, and any further marks only explain it.
    pub fn places(&self) -> &[Mark] {
        &self.marks[..self.marks.len().min(if self.kind == FindingKind::Race { 2 } else { 1 })]
    }

    /// Whether `other` [is like](Self::is_like) it, and has the same lines, kernel and variable too.
    pub fn is_same_fault(&self, other: &Self) -> bool {
        self.is_like(other)
            && (self.lines(), &self.kernel, &self.variable)
                == (other.lines(), &other.kernel, &other.variable)
    }

    /// Whether `other` repeats this finding. It must be of the same kind, and be at the same line
    /// or between the same two lines. Findings without a line must have the same message.
    pub fn is_like(&self, other: &Self) -> bool {
        let is_same = |a: &Mark, b: &Mark| (&a.file, a.line) == (&b.file, b.line);
        let is_mirrored = match (&self.marks[..], &other.marks[..]) {
            ([a, b], [c, d]) => is_same(a, d) && is_same(b, c),
            _ => false,
        };
        let is_here = (&self.file, self.line) == (&other.file, other.line)
            && (self.line.is_some() || self.message == other.message);
        (self.kind, self.is_note) == (other.kind, other.is_note) && (is_here || is_mirrored)
    }
}

/// A place in a source file that takes part in a [`Finding`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mark {
    /// The file, as the compiler named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The byte in that line, counted from 1. A column of 0 marks the whole line.
    pub column: u32,
    /// What happened at this location, and in which work-items.
    pub label: String,
    /// The text of the line. A backend leaves it out, and a caller that has the source adds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The name of the function that the line is in, which that caller adds too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
}

impl Mark {
    /// A place whose text is not known yet.
    pub fn new(file: impl Into<String>, line: u32, column: u32, label: impl Into<String>) -> Self {
        Self { file: file.into(), line, column, label: label.into(), text: None, within: None }
    }
}
