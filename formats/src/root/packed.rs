//! Decodes `Float16_t` and `Double32_t`, whose packing stands in a title as `[LEAST,MOST,BITS]`.

use std::f64::consts::PI;

use super::cursor::Cursor;
use super::error::RootError;

/// The bits of a `Float16_t`'s mantissa if its title gives none.
const USUAL_MANTISSA_BITS: u32 = 12;
/// With more bits than this, a mantissa and its sign would not fit in two bytes.
const MOST_MANTISSA_BITS: u32 = 14;

#[derive(Clone, Copy)]
pub enum Packing {
    /// A plain `f32`.
    Single,
    /// A count of steps from the least value.
    Steps { least: f64, steps_per_unit: f64 },
    /// A byte of exponent, and two with this many bits of mantissa and then the sign.
    Mantissa(u32),
}

impl Packing {
    /// It is `None` if the title has a range that cannot be understood.
    pub fn new(title: &str, is_float16: bool) -> Option<Self> {
        let usual = if is_float16 { Self::Mantissa(USUAL_MANTISSA_BITS) } else { Self::Single };
        // The first brackets may give an array's length.
        let brackets =
            title.split('[').skip(1).take(2).filter_map(|rest| Some(rest.split_once(']')?.0));
        let Some(range) = brackets.into_iter().find(|inside| inside.contains(',')) else {
            return Some(usual);
        };
        let mut parts = range.split(',');
        let (least, most) = (bound(parts.next()?)?, bound(parts.next()?)?);
        let bits = parts.next().map_or(Some(32), |bits| bits.trim().parse().ok())?;
        let bits = if (2..=32).contains(&bits) { bits } else { 32 };
        if least < most {
            let steps = 1_u32.checked_shl(bits).unwrap_or(u32::MAX);
            Some(Self::Steps { least, steps_per_unit: f64::from(steps) / (most - least) })
        } else if bits <= MOST_MANTISSA_BITS {
            Some(Self::Mantissa(bits))
        } else {
            Some(usual).filter(|_| least == 0.0)
        }
    }

    /// The stored bytes of a value.
    pub fn size(self) -> usize {
        if matches!(self, Self::Mantissa(_)) { 3 } else { 4 }
    }

    pub fn read(self, cursor: &mut Cursor<'_>) -> Result<f64, RootError> {
        Ok(match self {
            Self::Single => f32::from_bits(cursor.u32()?).into(),
            Self::Steps { least, steps_per_unit } => {
                f64::from(cursor.u32()?) / steps_per_unit + least
            }
            Self::Mantissa(bits) => {
                let (exponent, rest) = (u32::from(cursor.u8()?), u32::from(cursor.u16()?));
                let sign = 2 << bits;
                let size = f32::from_bits(exponent << 23 | (rest % sign) << (23 - bits));
                f64::from(if rest & sign == 0 { size } else { -size })
            }
        })
    }
}

/// A number, or one of the multiples of pi that ROOT knows by name.
fn bound(text: &str) -> Option<f64> {
    let text = text.replace(' ', "").to_lowercase();
    let named =
        [("2pi", 2.0), ("2*pi", 2.0), ("twopi", 2.0), ("pi/2", 0.5), ("pi/4", 0.25), ("pi", 1.0)];
    match named.into_iter().find(|(name, _)| text.contains(name)) {
        Some((_, factor)) => Some(if text.contains('-') { -factor * PI } else { factor * PI }),
        None => text.parse().ok(),
    }
}
