//! The word of an `mbarrier`. PTX leaves its layout open. An arrival's token is the word as it was.

/// The most arrivals that a phase can wait for.
pub const MAX_COUNT: u64 = (1 << COUNT_BITS) - 1;
/// A word that expects no arrival, so that any arrival is one too many.
pub const INVALID: u64 = 0;

/// The low half has the arrivals that are pending, and the high half those that each phase expects.
const COUNT_BITS: u32 = 20;
const PHASE: u64 = 1 << 63;

/// What can be computed from a word.
#[derive(Debug, Clone, Copy)]
pub enum Query {
    /// The word of a new barrier, from its count.
    Initial,
    /// Whether the phase of a token has ended, from a word and the token.
    HasEnded,
    /// Likewise from a word and the parity of a phase.
    HasParityEnded,
    /// The arrivals that were pending, from a token.
    Pending,
}

impl Query {
    /// Its result for these inputs.
    pub fn of(self, first: u64, second: u64) -> u64 {
        match self {
            Self::Initial => first << 32 | first,
            Self::HasEnded => u64::from((first ^ second) & PHASE != 0),
            Self::HasParityEnded => u64::from(is_odd(first) != (second & 1 != 0)),
            Self::Pending => first & u64::from(u32::MAX),
        }
    }
}

/// Whether the phase that a `word` is in has an odd number.
pub fn is_odd(word: u64) -> bool {
    word & PHASE != 0
}

/// The `word` after `count` arrivals, of which `dropped` are not expected in later phases.
pub fn arrive(word: u64, count: u64, dropped: u64) -> u64 {
    let expected = (word >> 32 & MAX_COUNT).saturating_sub(dropped);
    match Query::Pending.of(word, 0).saturating_sub(count) {
        0 => !word & PHASE | expected << 32 | expected,
        pending => word & PHASE | expected << 32 | pending,
    }
}
