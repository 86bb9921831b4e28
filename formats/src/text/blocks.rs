//! Decodes a text file of any size in blocks of whole lines.

use std::io::{Cursor, Read};

use super::{count_lines, decoder, is_utf_16, refuse_binary, to_lines};
use crate::InputError;

const BLOCK_BYTES: usize = 1 << 20;
/// The limit for one line, or for one row whose quoted fields span several lines.
pub const MAX_ROW_BYTES: usize = 16 << 20;

/// A file's text, as [`crate::text::decode`] would give it.
pub struct LineBlocks {
    reader: Box<dyn Read>,
    path: String,
    is_utf_16: bool,
    /// What has been read beyond the last block.
    rest: Vec<u8>,
    /// The number of the next block's first line.
    line: usize,
}

impl LineBlocks {
    /// Starts on `reader`, which messages call `path`.
    pub fn new(path: &str, mut reader: impl Read + 'static) -> Result<Self, InputError> {
        let mut start = Vec::new();
        reader
            .by_ref()
            .take(8)
            .read_to_end(&mut start)
            .map_err(|error| InputError::at(path, error))?;
        refuse_binary(&start, path)?;
        let is_utf_16 = is_utf_16(&start);
        let reader = Box::new(decoder(Cursor::new(start).chain(reader)));
        Ok(Self { reader, path: path.to_owned(), is_utf_16, rest: Vec::new(), line: 1 })
    }

    /// Reads the next lines, and says whether they are the last.
    pub fn read(&mut self) -> Result<(String, bool), InputError> {
        let mut bytes = std::mem::take(&mut self.rest);
        let is_last = loop {
            bytes.reserve(BLOCK_BYTES);
            let read = self.reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes);
            if read.map_err(|error| InputError::at(&self.path, error))? < BLOCK_BYTES {
                break true;
            }
            // A `\r` at the very end may be half of `\r\n`.
            let known = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            if let Some(end) = known.iter().rposition(|byte| b"\r\n".contains(byte)) {
                self.rest = bytes.split_off(end + 1);
                break false;
            }
            if bytes.len() > MAX_ROW_BYTES {
                let place = format!("{}:{}", self.path, self.line);
                return Err(InputError::at(
                    place,
                    format!("a line may have at most {MAX_ROW_BYTES} bytes"),
                ));
            }
        };
        let text = to_lines(bytes, self.is_utf_16, &self.path, self.line)?;
        self.line += count_lines(&text);
        Ok((text, is_last))
    }
}
