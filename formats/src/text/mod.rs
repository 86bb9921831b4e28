//! Turning a file's bytes into text.
//!
//! A byte-order mark says that a file is UTF-16. Everything else is passed through as UTF-8. A
//! `String` cannot hold a byte that is not UTF-8, so each such byte is kept as a private-use character
//! of its own. It does no harm in a comment, two different bytes stay different, and [`to_bytes`]
//! gives it back. Damaged UTF-16 cannot be kept in that way, so it is refused.

pub(crate) mod blocks;

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::InputError;

const BINARY_FORMATS: [(&[u8], &str); 5] = [
    (b"root\0", "a ROOT file"),
    (b"PAR1", "a Parquet file"),
    (b"PK\x03\x04", "a zip archive, such as .npz or .xlsx"),
    (b"\x93NUMPY", "a .npy file"),
    (b"\x1f\x8b", "compressed with gzip"),
];

/// The character that stands for a raw byte is this plus the byte.
const RAW_BYTES: u32 = 0xF_0000;
/// In UTF-8, each of those characters starts with this byte.
const RAW_BYTES_LEAD: u8 = 0xF3;

/// Why a file's bytes are not read as text.
#[derive(Debug, thiserror::Error)]
enum TextError {
    #[error(
        "a NUL byte, so this is not text, or is UTF-16 without a byte-order mark; save it as UTF-8"
    )]
    Nul,
    #[error(
        "this UTF-16 text has half a character, or U+FFFD in the place of one; repair it, or save it as UTF-8"
    )]
    DamagedUtf16,
}

/// Follows and drops a byte-order mark, and otherwise passes the bytes through.
fn decoder(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// The text of the file `path`, with `\n` for every line ending.
pub fn decode(bytes: &[u8], path: &str) -> Result<Cow<'static, str>, InputError> {
    refuse_binary(bytes, path)?;
    let mut decoded = Vec::with_capacity(bytes.len());
    decoder(bytes).read_to_end(&mut decoded).map_err(|error| InputError::at(path, error))?;
    to_lines(decoded, is_utf_16(bytes), path, 1).map(Cow::Owned)
}

fn is_utf_16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

fn refuse_binary(start: &[u8], path: &str) -> Result<(), InputError> {
    let found = BINARY_FORMATS.iter().find(|(magic, _)| start.starts_with(magic));
    found.map_or(Ok(()), |(_, format)| {
        Err(InputError::at(path, format!("it is {format}, not text")))
    })
}

/// The text of whole lines from the [`decoder`], of which the first has the number `first_line`.
fn to_lines(
    bytes: Vec<u8>,
    was_utf_16: bool,
    path: &str,
    first_line: usize,
) -> Result<String, InputError> {
    let mut text = from_bytes(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let refuse = |offset, problem| {
        Err(InputError::at(format!("{path}:{}", first_line + line_at(&text, offset) - 1), problem))
    };
    if let Some(offset) = text.find('\0') {
        return refuse(offset, TextError::Nul);
    }
    // The decoder gives this one character for any damage, so two different files would read alike.
    if was_utf_16 && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        return refuse(offset, TextError::DamagedUtf16);
    }
    Ok(text)
}

/// `bytes` as a string, with nothing lost. Different bytes always give different strings.
pub fn from_bytes(bytes: Vec<u8>) -> String {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if !text.as_bytes().contains(&RAW_BYTES_LEAD) => return text,
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    let stand_in = |&byte: &u8| char::from_u32(RAW_BYTES + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            // A file's own use of such a character must not pass for the byte that it stands for.
            match raw_byte(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().flat_map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().flat_map(stand_in));
    }
    text
}

/// The reverse of [`from_bytes`], for writing a user's text back.
pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

/// The byte that `character` stands for, if the file had one there that is not UTF-8.
pub fn raw_byte(character: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(character).checked_sub(RAW_BYTES)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// The number of line ends in `text`.
pub(crate) fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// The start of `text` on one line, for quoting in a message.
pub fn excerpt(text: &str) -> String {
    let (mut shown, mut characters) = (String::new(), text.chars());
    for character in characters.by_ref().take(60) {
        match raw_byte(character) {
            Some(byte) => shown += &byte.escape_ascii().to_string(),
            None if character == '\n' => shown += "\\n",
            None => shown.push(character),
        }
    }
    shown + if characters.next().is_some() { "..." } else { "" }
}

/// `text` with its control characters spelt out, so that a name from a file cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if let Some(byte) = raw_byte(character) {
            shown.extend(byte.escape_ascii().map(char::from));
        } else if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_followed_and_dropped() {
        let units = || "\u{feff}é\r\nb".encode_utf16();
        let little = Vec::from_iter(units().flat_map(u16::to_le_bytes));
        let big = Vec::from_iter(units().flat_map(u16::to_be_bytes));
        for bytes in ["é\rb".as_bytes(), "\u{feff}é\nb".as_bytes(), &little, &big] {
            assert_eq!(decode(bytes, "a").unwrap(), "é\nb");
        }
        let refusal = decode(&little[2..], "a").unwrap_err().to_string();
        assert!(refusal.starts_with("a:1: a NUL byte"), "{refusal}");
    }

    #[test]
    fn half_a_utf_16_character_is_refused_and_a_whole_pair_is_read() {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            let file = |units: &[u16]| {
                Vec::from_iter([0xfeff, 0x0a].iter().chain(units).flat_map(|&unit| to_bytes(unit)))
            };
            assert_eq!(decode(&file(&[0xd835, 0xdf07]), "a").unwrap(), "\n\u{1d707}");
            let cut = file(&[0x41])[..5].to_vec();
            for bytes in [file(&[0xd800, 0x41]), file(&[0xdc00]), file(&[0xd835]), cut] {
                let refusal = decode(&bytes, "a").unwrap_err().to_string();
                assert!(refusal.starts_with("a:2: this UTF-16 text has half"), "{refusal}");
            }
        }
        assert_eq!(decode("\u{fffd}".as_bytes(), "a").unwrap(), "\u{fffd}");
    }

    #[test]
    fn bytes_that_are_not_utf_8_are_kept() {
        for bytes in [b"Z\xfcrich", &b"\xc3"[..], "ü\u{f00fc}\u{f0041}".as_bytes()] {
            assert_eq!(to_bytes(&decode(bytes, "a").unwrap()), bytes);
        }
        assert_eq!(excerpt(&decode(b"\xc3\xbc \xfc", "a").unwrap()), "ü \\xfc");
    }
}
