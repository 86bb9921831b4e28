//! Text as editors and spreadsheets really save it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Stop;

const BINARY_FORMATS: [(&[u8], &str); 5] = [
    (b"root\0", "a ROOT file"),
    (b"PAR1", "a Parquet file"),
    (b"PK\x03\x04", "a zip archive, such as .npz or .xlsx"),
    (b"\x93NUMPY", "a .npy file"),
    (b"\x1f\x8b", "compressed with gzip"),
];

/// Decodes UTF-8, UTF-16 or Windows-1252, drops a byte-order mark, and ends every line in `\n`.
pub fn decode<'a>(bytes: &'a [u8], path: &str) -> Result<Cow<'a, str>, Stop> {
    refuse_binary(bytes, path)?;
    let encoding = wide_encoding(bytes).unwrap_or_else(|| narrow_encoding(bytes));
    tidy(encoding.decode(bytes).0, path, 1)
}

/// For lines that are not in UTF-16, of which the first has this number.
pub(crate) fn decode_lines<'a>(
    bytes: &'a [u8],
    path: &str,
    line: usize,
) -> Result<Cow<'a, str>, Stop> {
    tidy(narrow_encoding(bytes).decode_without_bom_handling(bytes).0, path, line)
}

pub(crate) fn refuse_binary(start: &[u8], path: &str) -> Result<(), Stop> {
    let found = BINARY_FORMATS.iter().find(|(magic, _)| start.starts_with(magic));
    found.map_or(Ok(()), |(_, format)| Err(Stop::at(path, format!("it is {format}, not text"))))
}

/// UTF-16 that has no byte-order mark.
pub(crate) fn wide_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0, 1..=127, ..] => Some(UTF_16BE),
        [1..=127, 0, ..] => Some(UTF_16LE),
        _ => None,
    }
}

fn narrow_encoding(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 }
}

fn tidy<'a>(mut text: Cow<'a, str>, path: &str, first_line: usize) -> Result<Cow<'a, str>, Stop> {
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    match text.find('\0') {
        Some(offset) => {
            let place = format!("{path}:{}", first_line + line_at(&text, offset) - 1);
            Err(Stop::at(place, "a NUL byte, so this is not a text file"))
        }
        None => Ok(text),
    }
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// The start of `text` on one line, for quoting in a message.
pub fn excerpt(text: &str) -> String {
    let text = text.replace('\n', "\\n");
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
