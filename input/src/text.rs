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
    if let Some((_, format)) = BINARY_FORMATS.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(Stop::at(path, format!("it is {format}, not text")));
    }
    let without_mark: &'static Encoding = match bytes {
        [0, 1..=127, ..] => UTF_16BE,
        [1..=127, 0, ..] => UTF_16LE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    };
    let (mut text, _, _) = without_mark.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    match text.find('\0') {
        Some(offset) => {
            let place = format!("{path}:{}", line_at(&text, offset));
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
