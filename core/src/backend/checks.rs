//! The choice of which kinds of fault a simulator looks for.

use super::FindingKind;

/// The kinds of finding that are looked for. A wrong result is always reported, so
/// [`FindingKind::Mismatch`] is in no set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CheckSet(u32);

impl CheckSet {
    /// Every kind that can be chosen.
    pub const KINDS: [FindingKind; 8] = [
        FindingKind::Race,
        FindingKind::OutOfBounds,
        FindingKind::Misaligned,
        FindingKind::Uninitialized,
        FindingKind::BarrierDivergence,
        FindingKind::OrderDependence,
        FindingKind::Hang,
        FindingKind::ApiError,
    ];

    /// The set with no check.
    pub const NONE: Self = Self(0);

    /// Whether faults of this `kind` are looked for.
    #[inline]
    pub fn contains(self, kind: FindingKind) -> bool {
        self.0 >> kind as u32 & 1 == 1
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
        Self(chosen.fold(0, |bits, kind| bits | 1 << kind as u32))
    }
}
