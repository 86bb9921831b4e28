//! Parses the exact number that a word spells, however many digits it has.

use std::fmt;

use coincide_formats::columns::NULL;
use coincide_formats::csv::Numbers;

/// An exact number. Two are equal only if they are the same number, and the sign of zero counts.
#[derive(PartialEq, Eq)]
pub enum Decimal {
    NotANumber,
    Infinite {
        is_negative: bool,
    },
    /// `digits` times ten to the power of `exponent`. They neither start nor end with a zero.
    Finite {
        is_negative: bool,
        digits: String,
        exponent: i64,
    },
}

/// The `f64` that is nearest to `word`, if that is a number or a flag. pandas writes NaN as nothing.
pub fn nearest(word: &str) -> Option<f64> {
    match word {
        "" | NULL => Some(f64::NAN),
        _ => word.parse().ok().or_else(|| Some(flag_or_hexadecimal(word)? as f64)),
    }
}

/// Parses `true`, `false` or a hexadecimal integer.
fn flag_or_hexadecimal(word: &str) -> Option<i128> {
    let flag = ["false", "true"].iter().position(|known| known.eq_ignore_ascii_case(word));
    let is_hexadecimal = word.starts_with("0x") || word.starts_with("0X");
    let hexadecimal = || is_hexadecimal.then(|| Numbers::default().integer(word, 0).ok()).flatten();
    flag.map(|flag| flag as i128).or_else(hexadecimal)
}

impl Decimal {
    pub fn parse(word: &str) -> Option<Self> {
        if let Some(whole) = flag_or_hexadecimal(word) {
            return Self::parse(&whole.to_string());
        }
        let (float, is_negative) = (nearest(word)?, word.starts_with('-'));
        if !word.bytes().any(|byte| byte.is_ascii_digit()) {
            return Some(if float.is_nan() {
                Self::NotANumber
            } else {
                Self::Infinite { is_negative }
            });
        }
        let unsigned = word.trim_start_matches(['-', '+']);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        let zeros = all.len() - all.trim_end_matches('0').len();
        let digits = all.trim_matches('0').to_owned();
        let exponent =
            i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        Some(Self::Finite {
            is_negative,
            exponent: if digits.is_empty() { 0 } else { exponent },
            digits,
        })
    }

    /// Its value, if it is a whole number that an `i128` holds. Negative zero is a float.
    pub fn to_integer(&self) -> Option<i128> {
        let Self::Finite { is_negative, digits, exponent } = self else { return None };
        if digits.is_empty() {
            return (!is_negative).then_some(0);
        }
        let scale = 10_i128.checked_pow(u32::try_from(*exponent).ok()?)?;
        let magnitude = digits.parse::<i128>().ok()?.checked_mul(scale)?;
        Some(if *is_negative { -magnitude } else { magnitude })
    }

    /// The number of its significant digits.
    pub fn precision(&self) -> usize {
        if let Self::Finite { digits, .. } = self { digits.len() } else { 0 }
    }
}

/// One form for each number.
impl fmt::Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |is_negative: &bool| if *is_negative { "-" } else { "" };
        match (self, self.to_integer()) {
            (_, Some(whole)) => write!(out, "{whole}"),
            (Self::NotANumber, _) => write!(out, "NaN"),
            (Self::Infinite { is_negative }, _) => write!(out, "{}inf", sign(is_negative)),
            (Self::Finite { is_negative, digits, exponent }, _) => {
                let Some((first, rest)) = digits.split_at_checked(1) else {
                    return write!(out, "-0");
                };
                let point = if rest.is_empty() { "" } else { "." };
                write!(out, "{}{first}{point}{rest}", sign(is_negative))?;
                match exponent + rest.len() as i64 {
                    0 => Ok(()),
                    exponent => write!(out, "e{exponent}"),
                }
            }
        }
    }
}
