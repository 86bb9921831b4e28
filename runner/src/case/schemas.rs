//! The JSON Schemas of a case's types that read by hand. Those of the others are derived.

use std::borrow::Cow;

use coincide_core::backend::Permission;
use coincide_core::table::ElementType;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::kernel::definition::{Argument, Expectation, ExpectationOrAgree, Fields, Words};
use super::{chain, kernel};

macro_rules! described {
    ($type:ident, |$generator:pat_param| $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

pub(crate) struct Case;
/// A value that stays text until its type is known.
pub(crate) struct Scalar;
pub(crate) struct ElementName;
pub(crate) struct Access;

fn element_names() -> Vec<String> {
    ElementType::ALL.iter().map(ToString::to_string).collect()
}

fn argument_keys(generator: &mut SchemaGenerator) -> serde_json::Map<String, serde_json::Value> {
    let others = [
        ("local", generator.subschema_for::<usize>()),
        ("struct", generator.subschema_for::<Fields>()),
    ];
    let numbers =
        element_names().into_iter().map(|name| (name, generator.subschema_for::<Words>()));
    numbers
        .chain(others.map(|(key, schema)| (key.to_owned(), schema)))
        .map(|(key, schema)| (key, schema.into()))
        .collect()
}

described!(Case, |generator| {
    "anyOf": [
        generator.subschema_for::<kernel::definition::Definition>(),
        generator.subschema_for::<chain::Definition>(),
    ]
});
described!(Scalar, |_| {"type": ["number", "string", "boolean"]});
described!(ElementName, |_| {"enum": element_names()});
described!(Access, |_| {"enum": [Permission::ReadWrite, Permission::ReadOnly, Permission::WriteOnly]});
described!(Words, |generator| {
    "anyOf": [generator.subschema_for::<Scalar>(), generator.subschema_for::<Vec<Scalar>>()]
});
described!(ExpectationOrAgree, |generator| {
    "anyOf": [{"const": "agree"}, generator.subschema_for::<Expectation>()]
});
described!(Argument, |generator| {
    "description": "The name of a buffer or a view, or a value with its type, such as `{i32: 4}`.",
    "type": ["string", "object"],
    "properties": argument_keys(generator),
    "additionalProperties": false,
    "minProperties": 1,
    "maxProperties": 1,
});
