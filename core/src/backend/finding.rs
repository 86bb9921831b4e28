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
}

impl Finding {
    /// A finding with no place in a source file.
    pub fn new(kind: FindingKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), file: None, line: None }
    }

    /// Whether `other` is the same kind of fault at the same line, or with no line says the same.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, &self.file, self.line) == (other.kind, &other.file, other.line)
            && (self.line.is_some() || self.message == other.message)
    }
}
