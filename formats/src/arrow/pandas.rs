//! Restores the index of a pandas frame. An evenly spaced index is stored only in the file's metadata.

use std::ops::Range;

use arrow_schema::Schema;
use coincide_core::table::ElementType;
use serde::Deserialize;
use serde_json::Value;

use crate::columns::{Array, Cells, Field, UNNAMED_INDEX};

#[derive(Clone, Deserialize)]
pub struct RangeIndex {
    name: Value,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// The index of the frame in `schema`, unless it has no name and only counts the rows from 0.
    pub fn of(schema: &Schema) -> Option<Self> {
        let metadata: Value = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        let mut index = Self::deserialize(metadata.get("index_columns")?.get(0)?).ok()?;
        // pyarrow does the same when it stores an index whose name a column has too.
        if index.name.as_str().is_some_and(|name| schema.column_with_name(name).is_some()) {
            index.name = Value::Null;
        }
        let is_trivial = index.name.is_null() && (index.start, index.step) == (0, 1);
        (index.step != 0 && !is_trivial).then_some(index)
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
            Value::Null => UNNAMED_INDEX.into(),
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
