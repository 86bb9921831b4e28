//! Turns Arrow's nested arrays into plain columns. A struct's members are called `STRUCT.MEMBER`.

use std::fmt::Display;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, Float16Type,
};
use arrow_array::{Array as _, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Fields};
use coincide_core::table::ElementType;

use super::error::{BatchError, ColumnError};
use crate::columns::{Array, Cells, Field, Unreadable, Words};

pub const TYPES: [(DataType, ElementType); 10] = [
    (DataType::Int8, ElementType::I8),
    (DataType::UInt8, ElementType::U8),
    (DataType::Int16, ElementType::I16),
    (DataType::UInt16, ElementType::U16),
    (DataType::Int32, ElementType::I32),
    (DataType::UInt32, ElementType::U32),
    (DataType::Int64, ElementType::I64),
    (DataType::UInt64, ElementType::U64),
    (DataType::Float32, ElementType::F32),
    (DataType::Float64, ElementType::F64),
];

pub fn element(data_type: &DataType) -> Option<ElementType> {
    TYPES.iter().find(|(known, _)| known == data_type).map(|&(_, element)| element)
}

/// Whether single values of this type are numbers, flags or text.
pub fn is_readable(data_type: &DataType) -> bool {
    use DataType::{LargeUtf8, Utf8, Utf8View};
    is_numeric(data_type) || matches!(data_type, Utf8 | LargeUtf8 | Utf8View)
}

/// Whether values of this type are numbers or flags.
pub fn is_numeric(data_type: &DataType) -> bool {
    data_type.is_numeric() || *data_type == DataType::Boolean
}

/// One plain column, and the way to it through Arrow's lists and structs.
#[derive(Clone)]
pub struct Leaf {
    pub field: Field,
    /// The top-level column that holds it.
    pub root: usize,
    /// Its position in each struct on the way down.
    pub members: Vec<usize>,
    /// How many lists it lies in.
    pub depth: usize,
    pub data_type: DataType,
}

pub fn leaves(fields: &Fields) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    for (root, top) in fields.iter().enumerate() {
        let field = Field { name: top.name().clone(), is_list: Ok(false) };
        let leaf = Leaf { field, root, members: Vec::new(), depth: 0, data_type: DataType::Null };
        descend(leaf, top.data_type(), &mut leaves);
    }
    leaves
}

fn descend(mut leaf: Leaf, data_type: &DataType, leaves: &mut Vec<Leaf>) {
    use DataType::{Dictionary, FixedSizeList, LargeList, List, Struct};
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            leaf.depth += 1;
            let is_first = leaf.depth == 1;
            leaf.field.is_list = if is_first { Ok(true) } else { Err(Unreadable::NestedLists) };
            descend(leaf, item.data_type(), leaves);
        }
        // A struct without members is a leaf itself, so that its lists and its nulls count.
        Struct(members) if !members.is_empty() => {
            for (position, member) in members.iter().enumerate() {
                let mut leaf = leaf.clone();
                let dot = if leaf.field.name.is_empty() { "" } else { "." };
                leaf.field.name += &format!("{dot}{}", member.name());
                leaf.members.push(position);
                descend(leaf, member.data_type(), leaves);
            }
        }
        Dictionary(_, values) => descend(leaf, values, leaves),
        other => {
            if !is_readable(other) {
                leaf.field.is_list = Err(Unreadable::Type(other.to_string()));
            }
            leaves.push(Leaf { data_type: other.clone(), ..leaf });
        }
    }
}

impl Leaf {
    pub fn extract(&self, batch: &RecordBatch) -> Result<Array, BatchError> {
        let extracted = extract(batch.column(self.root), &self.members);
        extracted.map_err(|error| error.in_column(&self.field.name))
    }
}

pub fn extract(array: &ArrayRef, members: &[usize]) -> Result<Array, ColumnError> {
    let cells = match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            return unnest(array, lists.values(), |entry| lists.offsets()[entry] as usize, members);
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            return unnest(array, lists.values(), |entry| lists.offsets()[entry] as usize, members);
        }
        &DataType::FixedSizeList(_, len) => {
            return unnest(
                array,
                array.as_fixed_size_list().values(),
                |entry| entry * len as usize,
                members,
            );
        }
        DataType::Dictionary(..) => {
            let coded = array.as_any_dictionary();
            let decoded = arrow_select::take::take(coded.values(), coded.keys(), None);
            return extract(&decoded.map_err(ColumnError::Dictionary)?, members);
        }
        // pandas stores NaN as null.
        DataType::Float32 | DataType::Float64 => numbers(array),
        DataType::Float16 => {
            let floats = array
                .as_primitive::<Float16Type>()
                .iter()
                .map(|half| half.map_or(f32::NAN, half::f16::to_f32));
            Cells::Numbers(ElementType::F32, floats.flat_map(f32::to_ne_bytes).collect())
        }
        _ if array.null_count() > 0 => {
            return Err(ColumnError::NullValues);
        }
        DataType::Struct(_) => return extract(array.as_struct().column(members[0]), &members[1..]),
        DataType::Boolean => Cells::Numbers(
            ElementType::U8,
            array.as_boolean().values().iter().map(u8::from).collect(),
        ),
        DataType::Utf8 => Cells::Words(array.as_string::<i32>().iter().flatten().collect()),
        DataType::LargeUtf8 => Cells::Words(array.as_string::<i64>().iter().flatten().collect()),
        DataType::Utf8View => Cells::Words(array.as_string_view().iter().flatten().collect()),
        DataType::Decimal32(..) => decimals::<Decimal32Type>(array),
        DataType::Decimal64(..) => decimals::<Decimal64Type>(array),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(array),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(array),
        _ => numbers(array),
    };
    Ok(Array::new(cells, None))
}

/// A null list counts as empty.
fn unnest(
    lists: &ArrayRef,
    items: &ArrayRef,
    start: impl Fn(usize) -> usize,
    members: &[usize],
) -> Result<Array, ColumnError> {
    let counts: Vec<u32> =
        (0..lists.len()).map(|entry| (start(entry + 1) - start(entry)) as u32).collect();
    if (0..lists.len()).any(|entry| lists.is_null(entry) && counts[entry] > 0) {
        return Err(ColumnError::NullLists);
    }
    let Range { start, end } = start(0)..start(lists.len());
    Ok(extract(&items.slice(start, end - start), members)?.in_lists(counts))
}

/// Decimals stay exact as words. Those end in no zeros behind the point, so that the scale does not matter.
fn decimals<T: DecimalType<Native: Display>>(array: &ArrayRef) -> Cells {
    let (array, mut words) = (array.as_primitive::<T>(), Words::default());
    array
        .values()
        .iter()
        .for_each(|units| words.push(&scaled(&units.to_string(), array.scale().into())));
    Cells::Words(words)
}

/// Spells a whole number of `units`, each of which is ten to the power of `-scale`.
pub fn scaled(units: &str, scale: i32) -> String {
    let (sign, digits) = units.split_at(usize::from(units.starts_with('-')));
    let (places, zeros) =
        (scale.max(0) as usize, if digits == "0" { 0 } else { (-scale).max(0) as usize });
    let digits = format!("{digits:0>width$}{}", "0".repeat(zeros), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}

fn numbers(array: &ArrayRef) -> Cells {
    let (data, element) = (array.to_data(), element(array.data_type()).unwrap_or(ElementType::U8));
    let mut bytes =
        data.buffers()[0][data.offset() * element.size()..][..data.len() * element.size()].to_vec();
    if let (Some(nulls), Some(nan)) = (array.nulls(), element.parse("nan")) {
        let cells = bytes.chunks_exact_mut(element.size()).zip(nulls);
        cells
            .filter(|(_, is_valid)| !is_valid)
            .for_each(|(cell, _)| cell.copy_from_slice(nan.bytes()));
    }
    Cells::Numbers(element, bytes)
}
