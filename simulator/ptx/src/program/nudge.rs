//! Moves a result as far as another device may, to learn which outputs depend on that.

use crate::types::Type;

/// A computation that stands for a rounding which the code leaves open.
#[derive(Debug, Clone, Copy)]
pub struct Nudge {
    /// What it computes.
    pub kind: NudgeKind,
    /// The type of its inputs and its result.
    pub ty: Type,
    /// Decides, together with the value, in which direction it moves.
    pub seed: u32,
}

/// What a [`Nudge`] computes.
#[derive(Debug, Clone, Copy)]
pub enum NudgeKind {
    /// The product of two inputs, plus any third. A product that is not exact moves to a neighbouring float, as it may
    /// seem to when it is fused with a sum, or is parted from one.
    Product,
    /// Its input, with an error of this size.
    Error {
        /// As a share of the value.
        relative: f64,
        /// Whatever the value is.
        absolute: f64,
    },
}
