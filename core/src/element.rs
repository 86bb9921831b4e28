//! The numeric types that a table's column or a kernel's argument can have.

use std::fmt;

mod sealed {
    pub trait Sealed {}
}

/// A number that a column can hold.
pub trait Element: bytemuck::Pod + Send + Sync + Into<Value> + sealed::Sealed {
    /// The run-time name of this type.
    const TYPE: ElementType;
}

macro_rules! element_types {
    ($($variant:ident($type:ident)),+) => {
        /// The type of a column.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),+
        }

        /// One element of a column. It prints in the shortest form that reads back to its bits.
        #[derive(Debug, Clone, Copy, PartialEq)]
        #[non_exhaustive]
        pub enum Value {
            $(#[doc = concat!("A `", stringify!($type), "`.")] $variant($type)),+
        }

        $(
            impl sealed::Sealed for $type {}

            impl Element for $type {
                const TYPE: ElementType = ElementType::$variant;
            }

            impl From<$type> for Value {
                fn from(value: $type) -> Self {
                    Self::$variant(value)
                }
            }
        )+

        impl ElementType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Whether it is `f32` or `f64`.
            pub fn is_float(self) -> bool {
                matches!(self, Self::F32 | Self::F64)
            }

            /// The size of one element in bytes.
            #[inline]
            pub fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>()),+
                }
            }

            /// Reads a number of this type as Rust writes it.
            #[inline]
            pub fn parse(self, text: &str) -> Option<Value> {
                match self {
                    $(Self::$variant => text.parse().ok().map(Value::$variant)),+
                }
            }

            /// `number` as this type, if that is an integer that can hold it.
            #[inline]
            pub fn integer(self, number: i128) -> Option<Value> {
                let value = match self {
                    $(Self::$variant => Value::$variant(number as $type)),+
                };
                (value.to_integer() == Some(number)).then_some(value)
            }

            #[doc(hidden)]
            #[inline]
            pub fn read(self, bytes: &[u8]) -> Value {
                match self {
                    $(Self::$variant => Value::$variant(bytemuck::pod_read_unaligned(bytes))),+
                }
            }
        }

        impl fmt::Display for ElementType {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(match self {
                    $(Self::$variant => stringify!($type)),+
                })
            }
        }

        impl Value {
            /// The nearest `f64`.
            pub fn to_f64(self) -> f64 {
                match self {
                    $(Self::$variant(value) => value as f64),+
                }
            }

            /// The number, unless it is a float.
            #[inline]
            pub fn to_integer(self) -> Option<i128> {
                match self {
                    $(Self::$variant(value) => (!ElementType::$variant.is_float()).then_some(value as i128)),+
                }
            }

            /// The value as a column stores it.
            #[inline]
            pub fn bytes(&self) -> &[u8] {
                match self {
                    $(Self::$variant(value) => bytemuck::bytes_of(value)),+
                }
            }
        }

        impl fmt::Display for Value {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                // `Debug` switches to an exponent where `Display` would print 38 digits.
                match self {
                    $(Self::$variant(value) => write!(formatter, "{value:?}")),+
                }
            }
        }
    };
}

element_types!(
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    U64(u64),
    F32(f32),
    F64(f64)
);

impl Value {
    /// The same value with any NaN replaced by the positive quiet NaN without payload.
    pub fn canonical(self) -> Self {
        match self {
            Self::F32(value) if value.is_nan() => Self::F32(f32::from_bits(0x7fc0_0000)),
            Self::F64(value) if value.is_nan() => Self::F64(f64::from_bits(0x7ff8 << 48)),
            other => other,
        }
    }
}
