//! The YAML of a case for a user's own kernels, as it is written. Numbers stay text until their
//! type is known.

use coincide_core::backend::Permission;
use std::fmt;

use coincide_core::program::Language;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use super::recorded_definition::{Part, Recorded};
use crate::case::schemas::{Access, ElementName, Scalar};
use crate::case::waiver;

/// A case for a user's own kernels, as it is written.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "KernelCase")]
pub struct Definition {
    /// The version of the format, which is 1.
    pub format: u32,
    /// What the case is for.
    #[serde(default)]
    pub description: String,
    /// Where its launch comes from, if `coincide run --record` has written it.
    pub recorded: Option<Recorded>,
    /// The `.cl`, `.cu` and `.ptx` files, relative to the case.
    pub source: Words,
    /// The value of each macro to define.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Scalar>")]
    pub defines: IndexMap<String, String>,
    /// The float mode, which is strict by default.
    pub math: Option<Math>,
    /// The folders in which to look for headers.
    #[serde(default)]
    pub include: Words,
    /// Further flags for the compiler.
    #[serde(default)]
    pub options: Words,
    /// The compiler for a `.cu` source.
    pub compiler: Option<Compiler>,
    /// Whether the simulator runs the case only on request.
    #[serde(default)]
    pub large: bool,
    /// The allocations and the program's variables, by name.
    #[serde(default)]
    pub buffers: IndexMap<String, Array>,
    /// Parts of buffers, by name.
    #[serde(default)]
    pub views: IndexMap<String, Array>,
    /// The launches, in order.
    pub launches: Vec<Launch>,
    /// What each named buffer or view must hold afterwards.
    #[serde(default)]
    pub expect: IndexMap<String, ExpectationOrAgree>,
    /// The findings that the case is meant to have.
    #[serde(default)]
    pub waive: Vec<waiver::Definition>,
}

impl Definition {
    /// Leaves out the first `count` launches, and all waits for them.
    pub fn drop_launches(&mut self, count: usize) {
        self.launches.drain(..count);
        let mut earlier = Vec::new();
        for launch in &mut self.launches {
            launch.after.0.retain(|name| earlier.contains(name));
            earlier.extend(launch.name.clone().into_iter().chain([launch.queue_name().to_owned()]));
        }
    }

    /// Leaves out what only sources in other languages use.
    pub fn keep_only(&mut self, language: Language) {
        self.compiler = self.compiler.filter(|_| language == Language::Cuda);
        if language == Language::Ptx {
            (self.math, self.defines, self.options) = Default::default();
        }
    }
}

/// How freely the compiler may treat float arithmetic.
#[derive(Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Math {
    /// Every operation is rounded as it is written.
    Strict,
    /// The compiler's own defaults apply.
    Native,
    /// The compiler's fast-maths options are on.
    Fast,
}

/// A compiler of CUDA C++.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compiler {
    /// NVIDIA's run-time compilation library.
    Nvrtc,
    /// NVIDIA's offline compiler.
    Nvcc,
}

/// A buffer or a view.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "keys such as `type`, `len` and `values`")]
pub struct Array {
    /// The type of its elements, such as `f32`.
    #[serde(rename = "type")]
    #[schemars(with = "Option<ElementName>")]
    pub element: Option<String>,
    /// The number of elements, or for a view the name of the array that holds that number.
    #[schemars(with = "Option<Scalar>")]
    pub len: Option<String>,
    /// Its initial contents, as a list.
    #[schemars(with = "Option<Vec<Scalar>>")]
    pub values: Option<Vec<String>>,
    /// A `.npy` file with its initial contents.
    pub file: Option<String>,
    /// A recording's file with its initial contents.
    pub data: Option<String>,
    /// Whether the pointers in that file are made to point into this run's buffers.
    #[serde(default)]
    pub relocate: bool,
    /// The initial value of every element.
    #[schemars(with = "Option<Scalar>")]
    pub fill: Option<String>,
    /// A range from which to draw its initial contents.
    pub random: Option<Random>,
    /// The fields of the one struct that it holds.
    #[serde(rename = "struct")]
    pub fields: Option<Fields>,
    /// The program's global variable that it stands for.
    pub symbol: Option<String>,
    /// The buffer of which a view is a part.
    pub of: Option<String>,
    /// A view's start in its buffer, in bytes.
    pub offset: Option<usize>,
    /// How kernels may use it, if not in every way.
    #[schemars(with = "Option<Access>")]
    pub access: Option<Permission>,
}

/// Seeded random contents.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a range such as `{min: 0, max: 9, seed: 1}`")]
pub struct Random {
    /// The least value.
    #[schemars(with = "Scalar")]
    pub min: String,
    /// The greatest value.
    #[schemars(with = "Scalar")]
    pub max: String,
    /// The same seed always gives the same numbers.
    pub seed: u64,
}

/// One launch of a kernel.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a launch, with `kernel`, `groups`, `group_size` and `args`"
)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The number of groups (blocks) along one to three axes.
    pub groups: Words,
    /// The size of a group along one to three axes.
    pub group_size: Words,
    /// What OpenCL adds to the global ids along one to three axes.
    #[serde(default)]
    pub global_offset: Vec<usize>,
    /// The kernel's arguments, in order.
    #[serde(default)]
    pub args: Vec<Argument>,
    /// The size of the dynamic shared memory.
    #[serde(default)]
    pub shared_bytes: usize,
    /// Whether all groups must run at once, so that they can synchronise the grid.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cooperative: bool,
    /// How many times it runs, one after the other. The default is once.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub repeat: Option<u32>,
    /// A name by which later launches can wait for it.
    pub name: Option<String>,
    /// The name of its queue (stream). The default is `main`.
    pub queue: Option<String>,
    /// The earlier launches that it waits for, by their own names or by those of their queues.
    #[serde(default)]
    pub after: Words,
}

impl Launch {
    /// The name of its queue.
    pub fn queue_name(&self) -> &str {
        self.queue.as_deref().unwrap_or("main")
    }
}

/// An argument of a kernel, or a field of a struct.
pub enum Argument {
    /// A pointer to the buffer or view of this name.
    Array(String),
    /// A type, and one number or the elements of a vector or an array.
    Numbers(String, Words),
    /// This many bytes of local memory.
    Local(usize),
    /// A struct with these fields.
    Struct(Fields),
}

/// The fields of a struct.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Fields {
    /// In order, each aligned to its element type.
    Listed(Vec<Argument>),
    /// By their names in the source, in the order of their declarations.
    Named(IndexMap<String, Argument>),
}

/// What an output must hold. Exactly one of `values`, `file`, `data` and `agree` is given.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    /// The expected contents, as a list.
    #[schemars(with = "Option<Vec<Scalar>>")]
    pub values: Option<Vec<String>>,
    /// A `.npy` file with the expected contents.
    pub file: Option<String>,
    /// A recording's file with the expected contents.
    pub data: Option<String>,
    /// The parts of that which have a type or a tolerance of their own. All other defined bytes must be the same.
    pub parts: Vec<Part>,
    /// Whether it is enough that all runs give the same contents.
    pub agree: bool,
    /// The tolerance in units in the last place.
    pub ulp: Option<u64>,
    /// The absolute tolerance.
    pub abs: Option<f64>,
    /// The relative tolerance.
    pub rel: Option<f64>,
    /// Whether the elements may come in any order.
    pub unordered: bool,
    /// Whether the elements label groups, which may be numbered in another way.
    pub labels: bool,
    /// The labels that mean "in no group".
    pub none: Vec<i64>,
}

/// An expectation, which may be written as the single word `agree`.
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

deserialize_any!(Fields, "a list of fields, or a map from their names", {
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Fields, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Fields::Listed)
    }
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Fields, A::Error> {
        IndexMap::deserialize(MapAccessDeserializer::new(map)).map(Fields::Named)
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
