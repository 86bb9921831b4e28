//! The YAML of a case for a user's own kernels, as it is written. Numbers stay text until their
//! type is known.

use std::fmt;

use coincide_core::program::Language;
use indexmap::IndexMap;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::case::waiver;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    pub description: String,
    pub source: Words,
    #[serde(default)]
    pub defines: IndexMap<String, String>,
    pub math: Option<Math>,
    #[serde(default)]
    pub include: Words,
    #[serde(default)]
    pub options: Words,
    pub compiler: Option<Compiler>,
    #[serde(default)]
    pub large: bool,
    #[serde(default)]
    pub buffers: IndexMap<String, Array>,
    #[serde(default)]
    pub views: IndexMap<String, Array>,
    pub launches: Vec<Launch>,
    #[serde(default)]
    pub expect: IndexMap<String, ExpectationOrAgree>,
    #[serde(default)]
    pub waive: Vec<waiver::Definition>,
}

impl Definition {
    /// Leaves out what only sources in other languages use.
    pub fn keep_only(&mut self, language: Language) {
        self.compiler = self.compiler.filter(|_| language == Language::Cuda);
        if language == Language::Ptx {
            (self.math, self.defines, self.options) = Default::default();
        }
    }
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Math {
    Strict,
    Native,
    Fast,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    Nvrtc,
    Nvcc,
}

/// A buffer or a view.
#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "keys such as `type`, `len` and `values`")]
pub struct Array {
    #[serde(rename = "type")]
    pub element: Option<String>,
    pub len: Option<String>,
    pub values: Option<Vec<String>>,
    pub file: Option<String>,
    pub fill: Option<String>,
    pub random: Option<Random>,
    #[serde(rename = "struct")]
    pub fields: Option<Vec<Argument>>,
    pub symbol: Option<String>,
    pub of: Option<String>,
    pub offset: Option<usize>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a range such as `{min: 0, max: 9, seed: 1}`")]
pub struct Random {
    pub min: String,
    pub max: String,
    pub seed: u64,
}

#[derive(Deserialize, Serialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a launch, with `kernel`, `groups`, `group_size` and `args`"
)]
pub struct Launch {
    pub kernel: String,
    pub groups: Words,
    pub group_size: Words,
    #[serde(default)]
    pub args: Vec<Argument>,
    #[serde(default)]
    pub shared_bytes: usize,
}

pub enum Argument {
    Array(String),
    /// A type, and one number or the elements of a vector or an array.
    Numbers(String, Words),
    Local(usize),
    Struct(Vec<Self>),
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub values: Option<Vec<String>>,
    pub file: Option<String>,
    pub agree: bool,
    pub ulp: Option<u64>,
    pub abs: Option<f64>,
    pub rel: Option<f64>,
    pub unordered: bool,
    pub labels: bool,
    pub none: Vec<i64>,
}

#[derive(Serialize)]
pub struct ExpectationOrAgree(pub Expectation);

/// A list of scalars, or one alone.
#[derive(Default, Serialize)]
pub struct Words(pub Vec<String>);

impl Serialize for Argument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Array(name) => name.serialize(serializer),
            Self::Numbers(element, Words(numbers)) => match &numbers[..] {
                [number] => serializer.collect_map([(element, number)]),
                _ => serializer.collect_map([(element, numbers)]),
            },
            Self::Local(bytes) => serializer.collect_map([("local", bytes)]),
            Self::Struct(fields) => serializer.collect_map([("struct", fields)]),
        }
    }
}

// These are written out because serde's untagged enums lose the place of an error.
macro_rules! deserialize_any {
    ($type:ident, $expecting:literal, { $($methods:tt)+ }) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Any;
                impl<'de> Visitor<'de> for Any {
                    type Value = $type;

                    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                        formatter.write_str($expecting)
                    }

                    $($methods)+
                }
                deserializer.deserialize_any(Any)
            }
        }
    };
}

deserialize_any!(Words, "one item, or a list", {
    fn visit_str<E>(self, word: &str) -> Result<Words, E> {
        Ok(Words(vec![word.to_owned()]))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Words, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Words, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Words, E> {
        self.visit_str(&format!("{number:?}"))
    }

    fn visit_bool<E: de::Error>(self, truth: bool) -> Result<Words, E> {
        self.visit_u64(truth.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Words, A::Error> {
        let words = std::iter::from_fn(|| items.next_element().transpose());
        words.collect::<Result<_, _>>().map(Words)
    }
});

deserialize_any!(Argument, "a buffer's name, or a value with its type, such as `{i32: 4}`", {
    fn visit_str<E>(self, name: &str) -> Result<Argument, E> {
        Ok(Argument::Array(name.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Argument, A::Error> {
        let not_one = || de::Error::custom("an argument has one key, as in `{i32: 4}`");
        let key: String = map.next_key()?.ok_or_else(not_one)?;
        let argument = match &*key {
            "local" => Argument::Local(map.next_value()?),
            "struct" => Argument::Struct(map.next_value()?),
            _ => Argument::Numbers(key, map.next_value()?),
        };
        map.next_key::<String>()?.map_or(Ok(argument), |_| Err(not_one()))
    }
});

deserialize_any!(ExpectationOrAgree, "`agree`, `{values: [...]}` or `{file: NAME.npy}`", {
    fn visit_str<E: de::Error>(self, word: &str) -> Result<ExpectationOrAgree, E> {
        if word != "agree" {
            return Err(E::invalid_value(de::Unexpected::Str(word), &self));
        }
        Ok(ExpectationOrAgree(Expectation { agree: true, ..Expectation::default() }))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ExpectationOrAgree, A::Error> {
        Expectation::deserialize(MapAccessDeserializer::new(map)).map(ExpectationOrAgree)
    }
});
