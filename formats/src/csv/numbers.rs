//! Parses numbers as people and spreadsheets write them.

use std::borrow::Cow;

use coincide_core::table::{Column, ElementType, Value};

use super::error::NumberError;

/// Reads the numbers of one file, which has either decimal points or decimal commas.
#[derive(Default, Clone, PartialEq, Eq)]
pub struct Numbers {
    /// The decimal mark, and the first number that had it.
    mark: Option<(char, String)>,
    commas: Commas,
}

/// Whether the file's commas could be separating thousands.
#[derive(Default, Clone, PartialEq, Eq)]
enum Commas {
    #[default]
    Unseen,
    /// Every comma so far could. This is the first such number, with its line.
    Doubtful(u64, String),
    Decimal,
}

impl Numbers {
    /// Parses `field`, which is on this `line`, as a value of `column`.
    pub(crate) fn value(
        &mut self,
        field: &str,
        column: &Column,
        line: u64,
    ) -> Result<Value, NumberError> {
        // Nearly all numbers are written as Rust writes them.
        if column.element == ElementType::F32
            && matches!(self.mark, Some(('.', _)))
            && let Ok(plain) = field.parse::<f32>()
            && plain.is_finite()
        {
            return Ok(plain.into());
        }
        let (field, element) = (bare(field), column.element);
        let out_of_range = || NumberError::OutOfRange { field: field.into(), element };
        if matches!(element, ElementType::F32 | ElementType::F64) {
            let text = self.normalise(field, line)?;
            let value =
                element.parse(&text).ok_or_else(|| NumberError::NotANumber(field.into()))?;
            let is_infinite = matches!(value, Value::F32(x) if x.is_infinite())
                || matches!(value, Value::F64(x) if x.is_infinite());
            let overflowed =
                is_infinite && text.contains(|character: char| character.is_ascii_digit());
            return if overflowed { Err(out_of_range()) } else { Ok(value) };
        }
        let labels = column.labels;
        let number = match labels.iter().position(|label| label.eq_ignore_ascii_case(field)) {
            Some(position) => position as i128,
            None if labels.is_empty() => self.integer(field, line)?,
            None => {
                let number = self.integer(field, line).ok();
                number
                    .filter(|number| (0..labels.len() as i128).contains(number))
                    .ok_or_else(|| NumberError::NotALabel { field: field.into(), labels })?
            }
        };
        element.integer(number).ok_or_else(out_of_range)
    }

    /// Parses a whole number, which may be written `3.00` or `3.0e+00` as long as no digit is lost.
    pub fn integer(&mut self, field: &str, line: u64) -> Result<i128, NumberError> {
        if let Ok(plain) = field.parse::<i64>() {
            return Ok(plain.into());
        }
        let field = bare(field);
        if let Some(number) = field.parse().ok().or_else(|| hexadecimal(field)) {
            return Ok(number);
        }
        let text = self.normalise(field, line)?;
        let invalid = || NumberError::NotWhole(field.into());
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
        let exponent: usize = exponent.parse().map_err(|_| invalid())?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (shifted, rest) = fraction
            .split_at_checked(exponent)
            .ok_or_else(|| NumberError::LostDigits(field.into()))?;
        let number = format!("{whole}{shifted}").parse().ok();
        number.filter(|_| rest.bytes().all(|digit| digit == b'0')).ok_or_else(invalid)
    }

    /// Fails, with a line number, if nothing in the file has shown what its commas mean.
    pub(crate) fn finish(&self) -> Result<(), (u64, NumberError)> {
        match &self.commas {
            Commas::Doubtful(line, field) => {
                Err((*line, NumberError::AmbiguousComma(field.clone())))
            }
            Commas::Unseen | Commas::Decimal => Ok(()),
        }
    }

    /// Returns `field` with a decimal point and an ASCII minus.
    pub(crate) fn normalise<'a>(
        &mut self,
        field: &'a str,
        line: u64,
    ) -> Result<Cow<'a, str>, NumberError> {
        let mut text = Cow::Borrowed(field);
        if !field.is_ascii() {
            text = field.replace('\u{2212}', "-").into();
        }
        let Some(mark) = text.chars().find(|character| matches!(character, '.' | ',')) else {
            return Ok(text);
        };
        let (first_mark, first) = self.mark.get_or_insert_with(|| (mark, field.to_owned()));
        if *first_mark != mark {
            return Err(NumberError::MixedMarks { field: field.into(), earlier: first.clone() });
        }
        if mark == '.' {
            return Ok(text);
        }
        if !could_group_thousands(&text) {
            self.commas = Commas::Decimal;
        } else if matches!(self.commas, Commas::Unseen) {
            self.commas = Commas::Doubtful(line, field.to_owned());
        }
        Ok(text.replace(',', ".").into())
    }
}

/// Whether `field` is a number, with either decimal mark or in hexadecimal.
pub fn is_number(field: &str) -> bool {
    let field = field.trim();
    field.parse::<f64>().is_ok()
        || hexadecimal(field).is_some()
        || field.contains([',', '\u{2212}'])
            && field.replace(',', ".").replace('\u{2212}', "-").parse::<f64>().is_ok()
}

/// A number such as `0x901008CF`, as detector ids are written.
pub fn hexadecimal(field: &str) -> Option<i128> {
    let digits = field.strip_prefix("0x").or(field.strip_prefix("0X"))?;
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+')).map(i128::from)
}

/// A field without its padding, and the quotes that padding hides from the CSV parser.
pub fn bare(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(field, str::trim)
}

fn could_group_thousands(number: &str) -> bool {
    number.trim_start_matches(['-', '+']).split_once(',').is_some_and(|(before, after)| {
        let are_digits = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit());
        are_digits
            && (1..=3).contains(&before.len())
            && !before.starts_with('0')
            && after.len() == 3
    })
}
