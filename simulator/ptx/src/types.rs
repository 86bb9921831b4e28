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
    /// As an `f32` or an `f64`.
    Float,
    /// As one number of a narrower format, or as several side by side.
    Narrow(Format),
    /// As two integers of 16 bits side by side.
    Pair {
        /// Whether they have a sign.
        is_signed: bool,
    },
    /// As true or false.
    Predicate,
}

/// The floating-point formats that are less precise than `f32`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// `f16`.
    Half,
    /// `bf16`, which is the high half of an `f32`.
    Brain,
    /// `tf32`, which is an `f32` whose low 13 bits are not used.
    Tensor,
    /// `e4m3`, of 8 bits.
    E4m3,
    /// `e5m2`, of 8 bits.
    E5m2,
}

impl Format {
    /// The bits that one number takes.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Tensor => 32,
            Self::Half | Self::Brain => 16,
            Self::E4m3 | Self::E5m2 => 8,
        }
    }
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
    /// `.s32`.
    pub const S32: Self = Self { class: Class::Signed, bits: 32 };
    /// `.f32`.
    pub const F32: Self = Self { class: Class::Float, bits: 32 };
    /// `.u64`.
    pub const U64: Self = Self { class: Class::Unsigned, bits: 64 };

    /// From a name without its dot, such as `u32`.
    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name {
            "pred" => return Some(Self::PRED),
            "f32" => (Class::Float, 32),
            "f64" => (Class::Float, 64),
            "f16" => (Class::Narrow(Format::Half), 16),
            "f16x2" => (Class::Narrow(Format::Half), 32),
            "bf16" => (Class::Narrow(Format::Brain), 16),
            "bf16x2" => (Class::Narrow(Format::Brain), 32),
            "tf32" => (Class::Narrow(Format::Tensor), 32),
            "e4m3x2" => (Class::Narrow(Format::E4m3), 16),
            "e5m2x2" => (Class::Narrow(Format::E5m2), 16),
            "u16x2" | "s16x2" => (Class::Pair { is_signed: name == "s16x2" }, 32),
            "b1" => (Class::Bits, 1),
            "u2" | "u4" | "u8" | "u16" | "u32" | "u64" => {
                (Class::Unsigned, name[1..].parse().ok()?)
            }
            "s2" | "s4" | "s8" | "s16" | "s32" | "s64" => (Class::Signed, name[1..].parse().ok()?),
            "b8" | "b16" | "b32" | "b64" => (Class::Bits, name[1..].parse().ok()?),
            _ => return None,
        };
        Some(Self { class, bits })
    }

    /// Whether a variable or a register can have it. The others only say how an instruction reads bits.
    pub(crate) fn is_declarable(self) -> bool {
        match self.class {
            Class::Narrow(format) => format == Format::Half,
            Class::Pair { .. } => false,
            Class::Predicate => true,
            _ => self.bits >= 8,
        }
    }

    /// The type of each value that it holds, which is itself unless it is a pair.
    #[inline]
    pub fn element(self) -> Self {
        match self.class {
            Class::Narrow(format) => Self { bits: format.bits(), ..self },
            Class::Pair { is_signed: true } => Self { class: Class::Signed, bits: 16 },
            Class::Pair { is_signed: false } => Self { class: Class::Unsigned, bits: 16 },
            _ => self,
        }
    }

    /// Whether it holds two values side by side.
    #[inline]
    pub fn is_pair(self) -> bool {
        self.element() != self
    }

    /// The format of its numbers, if that is less precise than `f32`.
    #[inline]
    pub fn format(self) -> Option<Format> {
        if let Class::Narrow(format) = self.class { Some(format) } else { None }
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
        matches!(self.class, Class::Float | Class::Narrow(_))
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
