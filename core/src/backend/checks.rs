//! The choice of which kinds of fault a simulator looks for.

use serde::{Deserialize, Serialize};

use super::FindingKind;

/// The kinds of finding that are looked for. A wrong result is always reported, so
/// [`FindingKind::Mismatch`] is in no set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckSet {
    kinds: u32,
    /// Whether a stored NaN or infinity that was made from finite values is a fault, and not only a note.
    pub forbids_non_finite: bool,
    /// Whether to note each sum or product in CUDA C++ that overflows if its type is signed.
    pub notes_possible_overflows: bool,
}

impl CheckSet {
    /// Every kind that can be chosen.
    pub const KINDS: [FindingKind; 10] = [
        FindingKind::Race,
        FindingKind::OutOfBounds,
        FindingKind::Misaligned,
        FindingKind::Uninitialized,
        FindingKind::BarrierDivergence,
        FindingKind::OrderDependence,
        FindingKind::Hang,
        FindingKind::ApiError,
        FindingKind::Arithmetic,
        FindingKind::Aliasing,
    ];
    /// The set with no check.
    pub const NONE: Self =
        Self { kinds: 0, forbids_non_finite: false, notes_possible_overflows: false };

    /// The same set with some further `kinds`.
    pub fn with(self, kinds: impl IntoIterator<Item = FindingKind>) -> Self {
        Self { kinds: self.kinds | Self::from_iter(kinds).kinds, ..self }
    }

    /// Whether faults of this `kind` are looked for.
    #[inline]
    pub fn contains(self, kind: FindingKind) -> bool {
        self.kinds >> kind as u32 & 1 == 1
    }
}

impl Default for CheckSet {
    fn default() -> Self {
        Self::from_iter(Self::KINDS)
    }
}

impl FromIterator<FindingKind> for CheckSet {
    fn from_iter<I: IntoIterator<Item = FindingKind>>(kinds: I) -> Self {
        let chosen = kinds.into_iter().filter(|kind| Self::KINDS.contains(kind));
        Self { kinds: chosen.fold(0, |bits, kind| bits | 1 << kind as u32), ..Self::NONE }
    }
}
