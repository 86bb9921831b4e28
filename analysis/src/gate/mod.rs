//! The performance gate, which decides whether a case has become slower than in earlier runs.

pub mod baseline;
pub mod gaps;
pub mod history;
mod reference;
#[cfg(test)]
mod tests;
