//! The types and state spaces of PTX.

/// How the bits of a type are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// As bits with no meaning of their own.
    Bits,
    /// As an unsigned integer.
    Unsigned,
    /// As a signed integer.
    Signed,
    /// As an IEEE 754 number.
    Float,
    /// As true or false.
    Predicate,
}

/// A scalar type, such as `.s32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    /// How its bits are read.
    pub class: Class,
    /// How many it has.
    pub bits: u32,
}

impl Type {
    /// `.pred`.
    pub const PRED: Self = Self { class: Class::Predicate, bits: 1 };
    /// `.u32`.
    pub const U32: Self = Self { class: Class::Unsigned, bits: 32 };
    /// `.u64`.
    pub const U64: Self = Self { class: Class::Unsigned, bits: 64 };

    /// From a name without its dot, such as `u32`.
    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(Self::PRED),
            ("f", "16x2") => (Class::Bits, "32"),
            ("f", bits) if bits != "8" => (Class::Float, bits),
            ("b", bits) => (Class::Bits, bits),
            ("u", bits) => (Class::Unsigned, bits),
            ("s", bits) => (Class::Signed, bits),
            _ => return None,
        };
        let bits = ["8", "16", "32", "64"].iter().position(|known| *known == bits)?;
        Some(Self { class, bits: 8 << bits })
    }

    /// Its size in memory.
    #[inline]
    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    /// Whether it is a signed integer.
    #[inline]
    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// Whether it is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub(crate) fn doubled(self) -> Self {
        Self { bits: 2 * self.bits, ..self }
    }

    /// Ones in the bits that the type has.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The low bits of `raw` as this type, widened with its sign if it has one.
    #[inline]
    pub fn extend(self, raw: u64) -> u64 {
        let sign = u64::from(self.is_signed()) << (self.bits - 1);
        ((raw & self.mask()) ^ sign).wrapping_sub(sign)
    }

    /// The integer that the low bits of `raw` stand for.
    #[inline]
    pub fn value(self, raw: u64) -> i128 {
        let wide = self.extend(raw);
        if self.is_signed() { (wide as i64).into() } else { wide.into() }
    }

    /// The nearest value that this integer type has.
    #[inline]
    pub fn saturate(self, value: i128) -> u64 {
        let lowest = if self.is_signed() { -(1 << (self.bits - 1)) } else { 0 };
        value.clamp(lowest, lowest + i128::from(self.mask())) as u64
    }
}

/// Where a variable lives, or where an instruction looks. In OpenCL's words, `Shared` is local
/// memory and `Local` is private memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// `.reg`.
    Reg,
    /// `.param`.
    Param,
    /// `.local`.
    Local,
    /// `.shared`.
    Shared,
    /// `.global`.
    Global,
    /// `.const`.
    Const,
    /// Any of them; the address tells which.
    Generic,
}

impl Space {
    /// Whether its addresses have only 32 bits.
    #[inline]
    pub fn has_short_addresses(self) -> bool {
        matches!(self, Self::Shared | Self::Local)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Reg,
            "param" => Self::Param,
            "local" => Self::Local,
            "shared" | "shared::cta" => Self::Shared,
            "global" => Self::Global,
            "const" => Self::Const,
            _ => return None,
        })
    }
}
