//! Writes values as YAML.

use serde::Serialize;
use serde_yaml::Value;

use crate::InputError;

/// Writes `value` as YAML.
pub fn to_string(value: &impl Serialize) -> Result<String, InputError> {
    serde_yaml::to_string(value).map_err(unwritable)
}

/// Writes `value` as a person would: without keys that are empty or false, and without quotes round
/// whole numbers.
pub fn to_sparse_string(value: &impl Serialize) -> Result<String, InputError> {
    let mut value = serde_yaml::to_value(value).map_err(unwritable)?;
    thin_out(&mut value, None);
    to_string(&value)
}

fn unwritable(error: serde_yaml::Error) -> InputError {
    InputError::at("the YAML that was to be written", error)
}

fn thin_out(value: &mut Value, key: Option<&str>) {
    let is_struct = key == Some("struct");
    match value {
        Value::Mapping(map) => map.retain(|key, value| {
            // A struct's field may have any name, and its value is an argument.
            thin_out(value, if is_struct { Some("args") } else { key.as_str() });
            let is_empty = value.as_sequence().is_some_and(Vec::is_empty) && key != "struct"
                || value.as_mapping().is_some_and(|map| map.is_empty());
            !is_empty && !matches!(value, Value::Null | Value::Bool(false))
        }),
        Value::Sequence(items) => items.iter_mut().for_each(|item| thin_out(item, key)),
        // Among arguments, a bare word is a buffer's name.
        Value::String(text) if !matches!(key, Some("args" | "struct")) => {
            if let Some(number) =
                text.parse::<i64>().ok().filter(|number| number.to_string() == *text)
            {
                *value = number.into();
            }
        }
        _ => {}
    }
}
