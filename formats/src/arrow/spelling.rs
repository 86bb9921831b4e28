//! Spells Arrow values of any type as words, with their nulls, so that `diff` can compare all of them.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, RecordBatch, make_array};
use arrow_schema::DataType;

use super::arrays::{self, Leaf};
use super::error::{BatchError, ColumnError};
use super::metadata::inner_fields;
use crate::columns::{Array, Cells, NULL, Words};

/// The only item of a list that is null, which is not the same as an empty one.
const NULL_LIST: &str = "\0null list";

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
        let values = describe(&self.data_type);
        let lists = "lists of ".repeat(self.depth);
        self.field.is_list.is_err().then(|| format!("Arrow's {lists}{values}"))
    }

    /// As [`Self::extract`] where that loses nothing, and otherwise as words.
    pub fn extract_whole(&self, batch: &RecordBatch) -> Result<Array, BatchError> {
        let column = batch.column(self.root);
        if self.field.is_list.is_ok()
            && !has_null_lists(column)
            && let Ok(array) = self.extract(batch)
        {
            return Ok(array);
        }
        self.spell(column).map_err(|error| error.in_column(&self.field.name))
    }

    fn spell(&self, column: &ArrayRef) -> Result<Array, ColumnError> {
        let (mut words, mut counts) = (Words::default(), Vec::new());
        let is_list = self.field.is_list == Ok(true);
        for row in 0..column.len() {
            match node(column.slice(row, 1), &self.members)? {
                Node::Null if is_list => {
                    words.push(NULL_LIST);
                    counts.push(1);
                }
                Node::List(items, members) if is_list => {
                    spell_all(&items, members)?.iter().for_each(|word| words.push(word));
                    counts.push(items.len() as u32);
                }
                other => {
                    words.push(&spell(other)?);
                    counts.push(1);
                }
            }
        }
        Ok(Array { cells: Cells::Words(words), counts: is_list.then_some(counts) })
    }
}

/// Names a type so that two have the same name only if their values are spelt alike.
fn describe(data_type: &DataType) -> String {
    let inner = inner_fields(data_type);
    let parts = Vec::from_iter(inner.iter().map(|(_, field)| describe(field.data_type())));
    match data_type {
        number if arrays::element(number).is_some() => "numbers".into(),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text".into(),
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => "bytes".into(),
        DataType::Dictionary(_, values) => describe(values),
        DataType::Map(..) => format!("maps of {}", parts.join(" to ")),
        DataType::Struct(_) => format!("structs of ({})", parts.join(", ")),
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => {
            format!("lists of {}", parts.concat())
        }
        other => other.to_string(),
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
        DataType::Float32 | DataType::Float64 => return Ok(Node::Value(one)),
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
            // Without its type, the number 7 would be spelt as the string "7" is.
            let choice = one.as_union().value(0);
            format!("{} {}", describe(choice.data_type()), spell(self::node(choice, &[])?)?)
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
            format!("{:02x?}", &data.buffers()[0][data.offset() * size..][..size])
        }
    })
}
