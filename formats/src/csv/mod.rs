//! Delimited text. On reading, what is ambiguous is refused, never guessed.

mod any;
mod header;
mod layout;
mod line;
mod numbers;
mod rows;
#[cfg(test)]
mod tests;
mod text;
pub mod write;

pub use any::AnyTable;
pub use numbers::Numbers;
pub use rows::read;
pub use text::Text;

/// The column that says which event a row belongs to.
pub const EVENT: &str = "event";

/// A problem, and the line that has it.
type Problem = (u64, String);

pub fn is_number(field: &str) -> bool {
    let field = field.trim();
    field.parse::<f64>().is_ok()
        || numbers::hexadecimal(field).is_some()
        || field.contains([',', '\u{2212}'])
            && field.replace(',', ".").replace('\u{2212}', "-").parse::<f64>().is_ok()
}
