//! PTX as text: from characters to a syntax tree. Names mean nothing here yet.

pub mod bodies;
mod lexer;
mod module;
mod operands;
mod parser;
pub mod syntax;

pub use module::parse;

/// Why a program cannot be loaded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    /// The line of the PTX, from 1.
    pub line: u32,
    pub problem: String,
}

/// Returns a [`SyntaxError`] at a line, with the formatted problem.
macro_rules! refuse {
    ($line:expr, $($problem:tt)+) => {
        return Err($crate::text::SyntaxError { line: $line, problem: format!($($problem)+) })
    };
}
pub(crate) use refuse;
