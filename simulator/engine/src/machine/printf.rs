//! A kernel's `printf`, with OpenCL's vectors. Its arguments lie one after another, each aligned
//! to its size.

use fish_printf::{Arg, printf_c_locale};

use crate::limits::MAX_PRINTED_BYTES;
use coincide_ptx::types::{Class, Type};

/// Widths and precisions are cut to this.
const MAX_WIDTH: u64 = 4096;

pub trait Reader {
    /// The number in `bytes` bytes at `address`, if those can be read.
    fn read(&mut self, address: u64, bytes: usize) -> Option<u64>;

    /// The string at `address`, as far as it can be read and has at most `limit` bytes.
    fn text(&mut self, address: u64, limit: usize) -> Vec<u8> {
        let addresses = (0..limit as u64).map(|offset| address.wrapping_add(offset));
        let bytes = addresses.map_while(|address| self.read(address, 1).filter(|&byte| byte != 0));
        bytes.map(|byte| byte as u8).collect()
    }
}

struct Formatter<'a, R> {
    reader: &'a mut R,
    rest: &'a [u8],
    next_argument: u64,
    used: u64,
    float_bits: u32,
}

/// The text for the format and arguments at these addresses, and how many arguments it used.
/// `float_bits` is the size that a floating-point argument was promoted to.
pub fn format(
    reader: &mut impl Reader,
    format: u64,
    arguments: u64,
    float_bits: u32,
) -> (Vec<u8>, u64) {
    let format = reader.text(format, MAX_PRINTED_BYTES);
    let mut formatter =
        Formatter { reader, rest: &format, next_argument: arguments, used: 0, float_bits };
    let mut text = Vec::new();
    while let Some((&byte, rest)) = formatter.rest.split_first()
        && text.len() < MAX_PRINTED_BYTES
    {
        formatter.rest = rest;
        match if byte == b'%' { formatter.conversion() } else { None } {
            Some(converted) => text.extend(converted.bytes()),
            None => {
                formatter.rest = rest;
                text.push(byte);
            }
        }
    }
    (text, formatter.used)
}

impl<R: Reader> Formatter<'_, R> {
    fn take(&mut self, wanted: &[u8]) -> String {
        let count = self.rest.iter().take_while(|byte| wanted.contains(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(count);
        String::from_utf8_lossy(taken).into_owned()
    }

    /// The address of the next argument.
    fn argument(&mut self, bytes: usize) -> Option<u64> {
        let address = self.next_argument.checked_next_multiple_of(bytes as u64)?;
        (self.next_argument, self.used) = (address.checked_add(bytes as u64)?, self.used + 1);
        Some(address)
    }

    /// A width or a precision, written out or given as an argument.
    fn size(&mut self) -> Option<Option<i64>> {
        if self.take(b"*").is_empty() {
            return Some(self.take(b"0123456789").parse().ok());
        }
        let address = self.argument(4)?;
        Some(Some((self.reader.read(address, 4)? as i32).into()))
    }

    /// What follows a `%`, formatted. `None` if it is no conversion or its argument is unreadable.
    fn conversion(&mut self) -> Option<String> {
        let mut specification = format!("%{}", self.take(b"-+ #0"));
        if let Some(width) = self.size()? {
            let sign = if width < 0 { "-" } else { "" };
            specification += &format!("{sign}{}", width.unsigned_abs().clamp(1, MAX_WIDTH));
        }
        if !self.take(b".").is_empty()
            && let Ok(precision) = u64::try_from(self.size()?.unwrap_or(0))
        {
            specification += &format!(".{}", precision.min(MAX_WIDTH));
        }
        let count: usize = match self.take(b"v").len() {
            0 => 1,
            _ => self.take(b"0123456789").parse().ok().filter(|n| [2, 3, 4, 8, 16].contains(n))?,
        };
        let length = self.take(b"hlzjtL");
        let letter = char::from(*self.rest.split_off_first()?);
        let (class, bits) = match (letter, &*length) {
            ('%', _) => return Some("%".into()),
            ('s' | 'p', _) => (Class::Unsigned, 64),
            ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', "hl") => (Class::Float, 32),
            ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', _) => (Class::Float, self.float_bits),
            ('d' | 'i', length) => (Class::Signed, integer_bits(length)),
            ('u' | 'o' | 'x' | 'X' | 'c', length) => (Class::Unsigned, integer_bits(length)),
            _ => return None,
        };
        let ty = Type { class, bits };
        let stride = if count == 1 { ty.bytes().max(4) } else { ty.bytes() };
        let start = self.argument(stride * count.next_power_of_two())?;
        specification.push(letter);
        let element = |index| {
            let raw = self.reader.read(start + (index * stride) as u64, ty.bytes())?;
            self.element(&specification, letter, ty, raw)
        };
        Some((0..count).map(element).collect::<Option<Vec<_>>>()?.join(","))
    }

    fn element(&mut self, specification: &str, letter: char, ty: Type, raw: u64) -> Option<String> {
        let argument = match (letter, ty.class) {
            ('p', _) => return Some(format!("{raw:#x}")),
            ('s', _) if raw == 0 => Arg::Str("(null)"),
            ('s', _) => {
                // With a precision, a string need not end.
                let precision = specification.trim_end_matches('s').split_once('.');
                let limit = precision
                    .and_then(|(_, digits)| digits.parse().ok())
                    .unwrap_or(MAX_PRINTED_BYTES);
                Arg::String(String::from_utf8_lossy(&self.reader.text(raw, limit)).into_owned())
            }
            ('c', _) => Arg::UInt(raw & 0xff),
            (_, Class::Float) if ty.bits == 32 => Arg::Float(f32::from_bits(raw as u32).into()),
            (_, Class::Float) => Arg::Float(f64::from_bits(raw)),
            (_, Class::Signed) => Arg::SInt(ty.extend(raw) as i64, 64),
            _ => Arg::UInt(raw),
        };
        let mut text = String::new();
        printf_c_locale(&mut text, specification, &mut [argument]).ok().map(|_| text)
    }
}

fn integer_bits(length: &str) -> u32 {
    match length {
        "hh" => 8,
        "h" => 16,
        "" | "hl" => 32,
        _ => 64,
    }
}
