//! Collects the key-value metadata of Parquet and Arrow files. Libraries keep their own bookkeeping
//! there too, and of that only what their user has set counts as content.

use arrow_schema::{DataType, Field, Schema};
use serde_json::Value;

use super::arrays::Leaf;
use crate::columns::{Annotations, Metadata, MetadataKind};

/// The keys that only record the writer, or how it has encoded the table.
const BOOKKEEPING: [&str; 5] = [
    "ARROW:schema",
    "PARQUET:field_id",
    "created_by",
    "org.apache.spark.version",
    "writer.model.name",
];
const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
/// In Parquet, Awkward Array describes all columns under this key. In Arrow, it describes each field
/// in an extension type.
const AWKWARD_COLUMNS: &str = "awkward_array_metadata";

/// The metadata of a table, whose file has the pairs `of_file` beside those of its `schema`.
pub fn collect(schema: &Schema, leaves: &[Leaf], of_file: &[(String, String)]) -> Metadata {
    let mut of_table = Annotations::default();
    let of_file = of_file.iter().map(|(key, value)| (key, value));
    for (key, value) in schema.metadata().iter().chain(of_file) {
        add_to_table(key, value, &mut of_table);
    }
    let awkward = schema.metadata().get(AWKWARD_COLUMNS).and_then(|text| parse(text));
    let awkward = awkward.unwrap_or_default();
    let of_leaf = |leaf: &Leaf| {
        let (root, mut found) = (schema.field(leaf.root), Annotations::default());
        add_field(root, "", &leaf.members, &awkward[root.name()], &mut found);
        found
    };
    let of_fields = leaves.iter().map(of_leaf).collect();
    Metadata { kind: MetadataKind::ArrowKeyValues, of_table, of_fields }
}

fn parse(json: &str) -> Option<Value> {
    serde_json::from_str(json).ok()
}

fn add_to_table(key: &str, value: &str, found: &mut Annotations) {
    match (key, parse(value)) {
        _ if BOOKKEEPING.contains(&key) => {}
        (AWKWARD_COLUMNS, Some(_)) => {}
        // pandas stores a frame's `attrs` in either or both of these.
        ("pandas", Some(frame)) => add_members(&frame["attributes"], "attrs/", found),
        ("PANDAS_ATTRS", Some(attrs @ Value::Object(_))) => add_members(&attrs, "attrs/", found),
        ("ak:parameters", Some(Value::Array(nodes))) => {
            let nodes = nodes.iter().filter_map(Value::as_object).flat_map(|node| node.values());
            nodes.for_each(|parameters| add_members(parameters, "", found));
        }
        _ => found.add(key, value),
    }
}

/// Adds each member of a JSON object, with `prefix` before its key.
fn add_members(object: &Value, prefix: &str, found: &mut Annotations) {
    // Awkward Array marks its strings with `__array__`, which Arrow's types say already.
    for (key, value) in object.as_object().into_iter().flatten() {
        if key != "__array__" {
            found.add(format!("{prefix}{key}"), value.to_string());
        }
    }
}

/// Adds the metadata of `field`, and of the fields in it on the way through the struct `members`.
/// `awkward` is what Awkward Array has stored about the field elsewhere.
fn add_field(
    field: &Field,
    prefix: &str,
    members: &[usize],
    awkward: &Value,
    found: &mut Annotations,
) {
    let pairs = field.metadata();
    let is_awkward = pairs.get(EXTENSION_NAME).is_some_and(|name| name == "awkward");
    let own = pairs.get(EXTENSION_METADATA).filter(|_| is_awkward).and_then(|text| parse(text));
    for (key, value) in pairs.iter() {
        let is_unpacked = own.is_some() && [EXTENSION_NAME, EXTENSION_METADATA].contains(&&**key);
        if !is_unpacked && !BOOKKEEPING.contains(&&**key) {
            found.add(format!("{prefix}{key}"), value);
        }
    }
    let awkward = own.as_ref().unwrap_or(awkward);
    for part in ["node_parameters", "mask_parameters", "attrs"] {
        add_members(&awkward[part], prefix, found);
    }
    let mut data_type = field.data_type();
    while let DataType::Dictionary(_, values) = data_type {
        data_type = values;
    }
    if let DataType::Timestamp(_, Some(zone)) = data_type {
        found.add(format!("{prefix}time zone"), if &**zone == "+00:00" { "UTC" } else { zone });
    }
    let (chosen, members) = match (data_type, members) {
        (DataType::Struct(_), [first, rest @ ..]) => (Some(*first), rest),
        _ => (None, members),
    };
    for (position, (name, inner)) in inner_fields(data_type).into_iter().enumerate() {
        if chosen.is_none_or(|chosen| chosen == position) {
            let awkward = &awkward["subfield_metadata"][position];
            add_field(inner, &format!("{prefix}{name}/"), members, awkward, found);
        }
    }
}

/// The fields directly inside a nested type. Writers differ in what they call the parts of a list or
/// a map, so those get fixed names.
pub fn inner_fields(data_type: &DataType) -> Vec<(&str, &Field)> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map, Struct, Union};
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) => vec![("item", item)],
        ListView(item) | LargeListView(item) => vec![("item", item)],
        Struct(members) => members.iter().map(|field| (&**field.name(), &**field)).collect(),
        Union(choices, _) => choices.iter().map(|(_, field)| (&**field.name(), &**field)).collect(),
        Map(entries, _) => {
            let parts = inner_fields(entries.data_type()).into_iter().map(|(_, field)| field);
            ["key", "value"].into_iter().zip(parts).collect()
        }
        _ => Vec::new(),
    }
}
