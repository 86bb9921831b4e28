//! Restores the index of a pandas frame. An evenly spaced index is stored only in the file's metadata.

use std::ops::Range;

use arrow_schema::Schema;
use coincide_core::table::ElementType;
use serde::Deserialize;
use serde_json::Value;

use crate::columns::{Array, Cells, Field};

#[derive(Clone, Deserialize)]
pub struct RangeIndex {
    name: Value,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// The evenly spaced levels of the index of the frame in `schema`. An index is left out if it has no name and
    /// only counts the rows from 0.
    pub fn levels(schema: &Schema) -> Vec<Self> {
        let text = schema.metadata().get("pandas").map_or("", String::as_str);
        let metadata: Value = serde_json::from_str(text).unwrap_or_default();
        let levels = metadata["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
        let range = |(position, level): (usize, &Value)| {
            let mut index = Self::deserialize(level).ok()?;
            // pyarrow does the same when it stores an index whose name a column has too.
            let is_taken = |name| schema.column_with_name(name).is_some();
            let is_unnamed = index.name.is_null() || index.name.as_str().is_some_and(is_taken);
            if is_unnamed {
                index.name = format!("__index_level_{position}__").into();
            }
            let is_trivial = is_unnamed && (index.start, index.step, levels.len()) == (0, 1, 1);
            (index.step != 0 && !is_trivial).then_some(index)
        };
        levels.iter().enumerate().filter_map(range).collect()
    }

    /// Whether the range has this number of `rows`. A table that pyarrow has filtered or joined keeps the
    /// metadata of the frame that it came from, and pandas then ignores the range too.
    pub fn fits(&self, rows: u64) -> bool {
        let span =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        span.max(0).unsigned_abs().div_ceil(self.step.unsigned_abs().into()) == rows.into()
    }

    pub fn field(&self) -> Field {
        let name = match &self.name {
            Value::String(name) => name.clone(),
            other => other.to_string(),
        };
        Field { name, is_list: Ok(false) }
    }

    pub fn values(&self, rows: Range<i64>) -> Array {
        let value = |row: i64| self.start.wrapping_add(row.wrapping_mul(self.step)).to_ne_bytes();
        Array::new(Cells::Numbers(ElementType::I64, rows.flat_map(value).collect()), None)
    }
}
