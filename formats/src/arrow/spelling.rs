//! Spells Arrow values of any type as words, with their nulls, so that `diff` can compare all of them.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, RecordBatch, make_array};
use arrow_schema::DataType;

use super::arrays::{self, Leaf};
use super::error::{BatchError, ColumnError};
use super::metadata::inner_fields;
use super::times;
use crate::columns::{Array, Cells, NULL, Unreadable, Words, nested_encoding};

/// What one place of an array holds.
enum Node<'a> {
    Null,
    /// A struct that is null, this many levels above the value. It differs from a struct with a null
    /// member.
    NullStruct(usize),
    /// The items, and the way through any structs in them.
    List(ArrayRef, &'a [usize]),
    /// An array of just this value.
    Value(ArrayRef),
}

impl Leaf {
    /// How it is stored, if it is not readable.
    pub fn encoding(&self) -> Option<String> {
        match self.field.is_list {
            Err(Unreadable::Type(_)) => Some(format!(
                "Arrow's {}{}",
                "lists of ".repeat(self.depth),
                describe(&self.data_type)
            )),
            _ => nested_encoding(self.depth),
        }
    }

    /// As [`Self::extract`] where that loses nothing, and otherwise as words.
    pub fn extract_any(&self, batch: &RecordBatch) -> Result<Array, BatchError> {
        let (column, is_readable) = (batch.column(self.root), arrays::is_readable(&self.data_type));
        if is_readable
            && !has_null_lists(column)
            && let Ok(array) = self.extract(batch)
        {
            return Ok(array);
        }
        let (mut words, mut lengths) =
            (Words::default(), vec![Vec::new(); if is_readable { self.depth } else { 0 }]);
        let spelt = spell_lists(column, &self.members, &mut lengths, &mut words);
        spelt.map_err(|error| error.in_column(&self.field.name))?;
        Ok(Array::nested(Cells::Words(words), lengths))
    }
}

/// Adds the `lengths` of the outer levels of lists in `array`, and a word for each item inside those.
fn spell_lists(
    array: &ArrayRef,
    members: &[usize],
    lengths: &mut [Vec<u32>],
    words: &mut Words,
) -> Result<(), ColumnError> {
    for row in 0..array.len() {
        match (node(array.slice(row, 1), members)?, &mut *lengths) {
            (Node::List(items, members), [own, inner @ ..]) => {
                own.push(items.len() as u32);
                spell_lists(&items, members, inner, words)?;
            }
            // A null in place of a list counts as a list with one word, which says what is missing.
            (other, lengths) => {
                lengths.iter_mut().for_each(|level| level.push(1));
                words.push(&(spell(other)? + &" list".repeat(lengths.len())));
            }
        }
    }
    Ok(())
}

/// Names a type so that two have the same name only if their values are spelt alike.
fn describe(data_type: &DataType) -> String {
    let inner = inner_fields(data_type);
    let parts = Vec::from_iter(inner.iter().map(|(_, field)| describe(field.data_type())));
    match data_type {
        number if number.is_numeric() => "numbers".into(),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text".into(),
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => "bytes".into(),
        DataType::Dictionary(_, values) => describe(values),
        DataType::Map(..) => format!("maps of {}", parts.join(" to ")),
        DataType::Struct(_) => format!("structs of ({})", parts.join(", ")),
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => {
            format!("lists of {}", parts.concat())
        }
        other => times::kind(other).map_or_else(|| other.to_string(), str::to_owned),
    }
}

fn has_null_lists(array: &ArrayRef) -> bool {
    let data = array.to_data();
    let mut children = data.child_data().iter().map(|child| make_array(child.clone()));
    (array.data_type().is_nested() && array.null_count() > 0)
        || children.any(|child| has_null_lists(&child))
}

/// `one` has a single value. `members` are the positions to take in the structs on the way down.
fn node(one: ArrayRef, members: &[usize]) -> Result<Node<'_>, ColumnError> {
    let items: ArrayRef = match one.data_type() {
        // pandas stores NaN as null.
        DataType::Float16 | DataType::Float32 | DataType::Float64 => return Ok(Node::Value(one)),
        DataType::Null => return Ok(Node::Null),
        DataType::Struct(_) if one.is_null(0) => return Ok(Node::NullStruct(members.len())),
        _ if one.is_null(0) => return Ok(Node::Null),
        DataType::Struct(_) if !members.is_empty() => {
            return node(one.as_struct().column(members[0]).clone(), &members[1..]);
        }
        DataType::Dictionary(..) => {
            let coded = one.as_any_dictionary();
            return node(coded.values().slice(coded.normalized_keys()[0], 1), members);
        }
        DataType::List(_) => one.as_list::<i32>().value(0),
        DataType::LargeList(_) => one.as_list::<i64>().value(0),
        DataType::ListView(_) => one.as_list_view::<i32>().value(0),
        DataType::LargeListView(_) => one.as_list_view::<i64>().value(0),
        DataType::FixedSizeList(..) => one.as_fixed_size_list().value(0),
        DataType::Map(..) => std::sync::Arc::new(one.as_map().value(0)),
        _ => return Ok(Node::Value(one)),
    };
    Ok(Node::List(items, members))
}

fn spell_all(items: &ArrayRef, members: &[usize]) -> Result<Vec<String>, ColumnError> {
    (0..items.len()).map(|item| spell(node(items.slice(item, 1), members)?)).collect()
}

fn spell(node: Node<'_>) -> Result<String, ColumnError> {
    let one = match node {
        Node::Null => return Ok(NULL.into()),
        Node::NullStruct(levels) => {
            return Ok(format!("{NULL} {}", vec!["struct"; levels.max(1)].join(" of ")));
        }
        Node::List(items, members) => return Ok(format!("{:?}", spell_all(&items, members)?)),
        Node::Value(one) => one,
    };
    let escaped = |bytes: &[u8]| bytes.escape_ascii().to_string();
    Ok(match one.data_type() {
        DataType::Struct(fields) => {
            let member = |(position, field): (usize, &arrow_schema::FieldRef)| {
                Ok((field.name().clone(), spell_all(&one, &[position])?.concat()))
            };
            let members: Result<Vec<_>, ColumnError> =
                fields.iter().enumerate().map(member).collect();
            format!("{:?}", members?)
        }
        DataType::Union(..) => {
            let union = one.as_union();
            format!("choice {}: {}", union.type_id(0), spell(self::node(union.value(0), &[])?)?)
        }
        DataType::Binary => escaped(one.as_binary::<i32>().value(0)),
        DataType::LargeBinary => escaped(one.as_binary::<i64>().value(0)),
        DataType::BinaryView => escaped(one.as_binary_view().value(0)),
        DataType::FixedSizeBinary(_) => escaped(one.as_fixed_size_binary().value(0)),
        known if arrays::is_readable(known) => {
            arrays::extract(&one, &[])?.cells.into_words().get(0).to_owned()
        }
        other => {
            let refusal = || ColumnError::UnknownType(other.clone());
            let (size, data) = (other.primitive_width().ok_or_else(refusal)?, one.to_data());
            let bytes = &data.buffers()[0][data.offset() * size..][..size];
            times::spell(other, bytes).unwrap_or_else(|| format!("{bytes:02x?}"))
        }
    })
}
