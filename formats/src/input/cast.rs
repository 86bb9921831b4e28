//! Converts the values of a binary file to the type of a chain's column.

use coincide_core::table::{Column, ElementType, Value};

use crate::columns::Cells;
use crate::csv::{NumberError, Numbers};

/// Why a value in a binary file cannot be converted.
#[derive(Debug, Clone, thiserror::Error)]
pub enum ValueError {
    /// The value is a string that does not spell a suitable number.
    #[error(transparent)]
    Text(#[from] NumberError),
    /// An integer is needed, and this float is too large to be sure of its last digits.
    #[error("the float {0} may have lost digits; store it as an integer")]
    LostDigits(Value),
    /// An integer is needed, and this float has a fraction or is not finite.
    #[error("{0} is not a whole number")]
    NotWhole(Value),
    /// The column has labels, and the value is not the position of one.
    #[error("{value} is not a number from 0 to {}", labels - 1)]
    NotALabel {
        /// The value in the file.
        value: Value,
        /// How many labels the column has.
        labels: usize,
    },
    /// The value does not fit the column's type.
    #[error("{value} is outside the range of {element}")]
    OutOfRange {
        /// The value in the file.
        value: Value,
        /// The column's type.
        element: ElementType,
    },
}

/// Reads the cell at `position` as the number of an event.
pub fn event_id(cells: &Cells, position: usize) -> Result<i128, ValueError> {
    match cells {
        Cells::Words(words) => Ok(Numbers::default().integer(words.get(position), 0)?),
        Cells::Numbers(..) => cells.number(position).map_or(Ok(0), whole),
    }
}

fn whole(value: Value) -> Result<i128, ValueError> {
    let (float, exact_below) = match value {
        Value::F32(float) => (float.into(), 2_f64.powi(24)),
        Value::F64(float) => (float, 2_f64.powi(53)),
        _ => return Ok(value.to_integer().unwrap_or_default()),
    };
    match float.fract() == 0.0 {
        true if float.abs() < exact_below => Ok(float as i128),
        true => Err(ValueError::LostDigits(value)),
        false => Err(ValueError::NotWhole(value)),
    }
}

/// Converts `cells` to the type of `column`. An error comes with the position of its cell.
pub fn cast(cells: &Cells, column: &Column) -> Result<Vec<u8>, (usize, ValueError)> {
    let (mut bytes, mut numbers) =
        (Vec::with_capacity(cells.len() * column.element.size()), Numbers::default());
    for position in 0..cells.len() {
        let value = match cells {
            Cells::Numbers(element, same)
                if *element == column.element && column.labels.is_empty() =>
            {
                return Ok(same.clone());
            }
            Cells::Numbers(element, bytes) => {
                convert(element.read(&bytes[position * element.size()..][..element.size()]), column)
            }
            Cells::Words(words) => numbers
                .value(words.get(position), column, position as u64)
                .map_err(ValueError::Text),
        };
        bytes.extend_from_slice(value.map_err(|error| (position, error))?.bytes());
    }
    numbers.finish().map(|()| bytes).map_err(|(position, error)| (position as usize, error.into()))
}

fn convert(value: Value, column: &Column) -> Result<Value, ValueError> {
    let (float, labels) = (value.to_f64(), column.labels.len());
    let converted = match column.element {
        ElementType::F32 => Some(Value::F32(float as f32))
            .filter(|narrow| narrow.to_f64().is_finite() == float.is_finite()),
        ElementType::F64 => Some(Value::F64(float)),
        _ if labels > 0 && !(0..labels as i128).contains(&whole(value)?) => {
            return Err(ValueError::NotALabel { value, labels });
        }
        element => element.integer(whole(value)?),
    };
    converted.ok_or(ValueError::OutOfRange { value, element: column.element })
}
