//! The options `--map` and `--tree`, which say where in a user's file the columns of a table are.

use coincide_core::table::{ElementType, Schema, Value};

use crate::csv::EVENT;
use crate::names::unknown_name;

/// With `--map event=@entry`, the entries of a file of lists are numbered from 0.
pub const ENTRY: &str = "@entry";
/// With `--map event=@none`, all rows of a flat table are one event.
pub(crate) const NONE: &str = "@none";

/// Why a `--map` option, or the key `map` of a case, is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MappingError {
    /// The text has no `=`.
    #[error("write it as COLUMN=SOURCE, or COLUMN=SOURCE*FACTOR")]
    Syntax,
    /// The column or the source is empty.
    #[error("it needs both a column and a source")]
    Incomplete,
    /// The factor or divisor is zero, subnormal, infinite or not a number.
    #[error("the factor `{0}` must be a finite number other than 0")]
    BadFactor(String),
    /// The input has no such column.
    #[error("{}", unknown_name("input column", column, &Vec::from_iter(known.iter().map(String::as_str))))]
    UnknownColumn {
        /// The column that the mapping names.
        column: String,
        /// The columns that the input has.
        known: Vec<String>,
    },
    /// A factor was given for this column of integers.
    #[error("`{0}` holds whole numbers, and takes no factor")]
    ScaledIntegers(String),
}

/// A user's choice of the table and the columns to read from a file.
#[derive(Clone, Default)]
pub struct Picks {
    /// The name of the table, in a file that has several.
    pub tree: Option<String>,
    /// The columns that the file has under other names or in other units.
    pub map: Vec<Mapping>,
}

/// Says which column of a file fills one column of a table.
#[derive(Clone)]
pub struct Mapping {
    /// The column to fill, as `COLUMN` or `TABLE.COLUMN`.
    pub column: String,
    /// The column's name in the file.
    pub source: String,
    /// The conversion from the file's unit, if there is one.
    pub scale: Option<Scale>,
}

/// A conversion between units. Dividing is not the same as multiplying by the inverse, bit for bit.
#[derive(Clone, Copy)]
pub enum Scale {
    /// Multiplies each value by this factor.
    Times(f64),
    /// Divides each value by this divisor.
    Over(f64),
}

impl Scale {
    /// Scales each float of a column as an `f64`, and rounds it back.
    pub fn apply(self, element: ElementType, bytes: &mut [u8]) {
        for cell in bytes.chunks_exact_mut(element.size()) {
            let scaled = match self {
                Self::Times(factor) => element.read(cell).to_f64() * factor,
                Self::Over(divisor) => element.read(cell).to_f64() / divisor,
            };
            let value = if element == ElementType::F32 {
                Value::F32(scaled as f32)
            } else {
                Value::F64(scaled)
            };
            cell.copy_from_slice(value.bytes());
        }
    }
}

impl Mapping {
    /// Parses `COLUMN=SOURCE`.
    pub fn parse(text: &str) -> Result<Self, MappingError> {
        let (column, source) = text.split_once('=').ok_or(MappingError::Syntax)?;
        Self::new(column, source)
    }

    /// Maps `source`, which may end in `*FACTOR` or `/DIVISOR`, to `column`.
    pub fn new(column: &str, mut source: &str) -> Result<Self, MappingError> {
        let mut scale = None;
        if let Some(at) = source.rfind(['*', '/']) {
            let (is_factor, number) = (source[at..].starts_with('*'), source[at + 1..].trim());
            match number.parse::<f64>() {
                Ok(number) if number.is_normal() => {
                    scale =
                        Some(if is_factor { Scale::Times(number) } else { Scale::Over(number) });
                    source = &source[..at];
                }
                // A name may have a unit, as in `z/mm`.
                Err(_) if !is_factor => {}
                _ => return Err(MappingError::BadFactor(number.to_owned())),
            }
        }
        let (column, source) = (column.trim().to_owned(), source.trim().to_owned());
        if column.is_empty() || source.is_empty() {
            return Err(MappingError::Incomplete);
        }
        Ok(Self { column, source, scale })
    }

    fn is_for(&self, table: &Schema, column: &str) -> bool {
        let own = self.column.strip_prefix(&table.name).and_then(|rest| rest.strip_prefix('.'));
        own.unwrap_or(&self.column).eq_ignore_ascii_case(column)
    }
}

impl Picks {
    /// The mapping for a column of `table`. If there are several, the last one counts.
    pub(crate) fn mapping(&self, table: &Schema, column: &str) -> Option<&Mapping> {
        self.map.iter().rfind(|mapping| mapping.is_for(table, column))
    }

    /// The schema `table` with the file's names for its columns. A mapped column is no longer optional.
    pub(crate) fn renamed(&self, table: &Schema) -> Schema {
        let mut renamed = table.clone();
        for column in &mut renamed.columns {
            if let Some(mapping) = self.mapping(table, &column.name) {
                (column.name, column.optional) = (mapping.source.clone(), false);
            }
        }
        renamed
    }

    /// Refuses a mapping that `input` has no column for, or that scales whole numbers.
    pub fn check(&self, input: &Schema) -> Result<(), MappingError> {
        let columns = || {
            input.all().flat_map(|table| {
                let own =
                    table.columns.iter().map(move |column| (table, &*column.name, column.element));
                [(table, EVENT, ElementType::I64)].into_iter().chain(own)
            })
        };
        for mapping in &self.map {
            let mut found =
                columns().filter(|(table, name, _)| mapping.is_for(table, name)).peekable();
            if found.peek().is_none() {
                let names: indexmap::IndexSet<_> = columns().map(|(_, name, _)| name).collect();
                let known = names.into_iter().map(str::to_owned).collect();
                return Err(MappingError::UnknownColumn { column: mapping.column.clone(), known });
            }
            if mapping.scale.is_some() && found.any(|(_, _, element)| !element.is_float()) {
                return Err(MappingError::ScaledIntegers(mapping.column.clone()));
            }
        }
        Ok(())
    }
}
