//! The video instructions, which work on the bytes or the halves of words.

use crate::forms::Form;

/// A video instruction, with what its operands say. Its inputs are `a`, `b` and `c`.
#[derive(Debug, Clone)]
pub struct Video {
    /// The instruction.
    pub form: Form,
    /// How many parts it works on at once: 1, 2 or 4.
    pub width: usize,
    /// The parts of the destination that it writes.
    pub written: Selection,
    /// The parts that it reads in place of `a`, and of `b`.
    pub read: [Selection; 2],
    /// For `vmad`, whether the product is negated, and whether `c` is.
    pub negations: [bool; 2],
}

/// Some parts of a word, as a suffix such as `.b3210` names them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// The size of each.
    pub bits: u32,
    /// Their indices, for the lowest part of the result first. If several are worked on at once, the
    /// parts of `b` are counted after those of `a`.
    pub parts: Vec<u32>,
}
