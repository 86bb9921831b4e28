//! Words serde's errors for users: it suggests the nearest key, and avoids the names of Rust's types.
//!
//! The YAML library keeps an error only as text. So [`Worded`] wraps its deserializer, and all that
//! the deserializer hands out, in order to see each error while serde still has its parts.

use std::fmt::{self, Display};

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, EnumAccess, Expected, MapAccess, SeqAccess,
    Unexpected, VariantAccess, Visitor,
};

/// Deserializes a `T`, with errors in plain words.
pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::deserialize(Worded(deserializer)).map_err(WordedError::into_inner)
}

/// Says what a visitor expects, in place of the name of a Rust type that serde gives for numbers.
fn in_plain_words(expected: &dyn Expected) -> String {
    match &*expected.to_string() {
        "f32" => "a number",
        "u32" | "u64" | "usize" => "a whole number, with no sign or unit",
        other => other,
    }
    .to_owned()
}

/// The library's own error, made with our words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WordedError<E>(E);

impl<E: de::Error> WordedError<E> {
    fn into_inner(self) -> E {
        self.0
    }

    fn suggesting(error: de::value::Error, unknown: &str, known: &[&str]) -> Self {
        Self(match coincide_core::closest_name(unknown, known.iter().copied()) {
            Some(closest) => E::custom(format!("{error}; did you mean `{closest}`?")),
            None => E::custom(error),
        })
    }
}

impl<E: de::Error> de::Error for WordedError<E> {
    fn custom<T: Display>(message: T) -> Self {
        Self(E::custom(message))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self(E::invalid_type(found, &in_plain_words(expected).as_str()))
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self(E::invalid_value(found, &in_plain_words(expected).as_str()))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::suggesting(de::Error::unknown_field(field, known), field, known)
    }

    fn unknown_variant(variant: &str, known: &'static [&'static str]) -> Self {
        Self::suggesting(de::Error::unknown_variant(variant, known), variant, known)
    }
}

/// Passes every call on to what it wraps, so that the type being read sees only [`WordedError`]s.
struct Worded<T>(T);

/// Methods that take a visitor as their last argument.
macro_rules! forward_with_visitor {
    ($($method:ident($($name:ident: $type:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($name,)* Worded(visitor)).map_err(WordedError)
        }
    )+};
}

/// A visitor's methods for single values.
macro_rules! forward_values {
    ($($method:ident($($value:ident: $type:ty)?))+) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?).map_err(WordedError::into_inner)
        }
    )+};
}

/// A visitor's methods for values that contain others.
macro_rules! forward_containers {
    ($($method:ident($access:ident))+) => {$(
        fn $method<A: $access<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.0.$method(Worded(access)).map_err(WordedError::into_inner)
        }
    )+};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Worded<D> {
    type Error = WordedError<D::Error>;

    forward_with_visitor! {
        deserialize_any() deserialize_ignored_any() deserialize_identifier() deserialize_bool()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_char() deserialize_str() deserialize_string()
        deserialize_bytes() deserialize_byte_buf() deserialize_option() deserialize_unit()
        deserialize_seq() deserialize_map() deserialize_tuple(len: usize)
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Worded<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&in_plain_words(&self.0))
    }

    // YAML has no bytes, and gives no numbers narrower than these.
    forward_values! {
        visit_none() visit_unit() visit_bool(value: bool) visit_f64(value: f64)
        visit_i64(value: i64) visit_i128(value: i128) visit_u64(value: u64) visit_u128(value: u128)
        visit_str(value: &str) visit_borrowed_str(value: &'de str) visit_string(value: String)
    }

    forward_containers! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Worded<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Worded(deserializer)).map_err(WordedError::into_inner)
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Worded<A> {
    type Error = WordedError<A::Error>;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Self::Error> {
        self.0.next_element_seed(Worded(seed)).map_err(WordedError)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Worded<A> {
    type Error = WordedError<A::Error>;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Self::Error> {
        self.0.next_key_seed(Worded(seed)).map_err(WordedError)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        self.0.next_value_seed(Worded(seed)).map_err(WordedError)
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Worded<A> {
    type Error = WordedError<A::Error>;
    type Variant = Worded<A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), Self::Error> {
        let (value, variant) = self.0.variant_seed(Worded(seed)).map_err(WordedError)?;
        Ok((value, Worded(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Worded<A> {
    type Error = WordedError<A::Error>;

    fn unit_variant(self) -> Result<(), Self::Error> {
        self.0.unit_variant().map_err(WordedError)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<S::Value, Self::Error> {
        self.0.newtype_variant_seed(Worded(seed)).map_err(WordedError)
    }

    forward_with_visitor! {
        tuple_variant(len: usize) struct_variant(fields: &'static [&'static str])
    }
}
