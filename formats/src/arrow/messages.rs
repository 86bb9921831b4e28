//! Reads the key-value metadata of an Arrow file's footer and of single record batches, which the
//! library's readers of batches do not return.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use arrow_ipc::{KeyValue, MessageHeader, root_as_footer, root_as_message};

const FILE_MAGIC: &[u8] = b"ARROW1";
/// This stands before the length of a message, except in the oldest files.
const CONTINUATION: u32 = u32::MAX;

/// All pairs that are outside the schema. A key of the batch number N starts with `batch N/`.
pub fn key_values(file: &File) -> io::Result<Vec<(String, String)>> {
    let (mut found, len) = (Vec::new(), file.metadata()?.len());
    let mut batches = 0;
    if read_at(file, 0, FILE_MAGIC.len() as u64)? == FILE_MAGIC {
        let end = len.saturating_sub(FILE_MAGIC.len() as u64 + 4);
        let footer_len = word_at(file, end)?.into();
        let bytes = read_at(file, end.saturating_sub(footer_len), footer_len)?;
        let footer = root_as_footer(&bytes).map_err(|_| io::ErrorKind::InvalidData)?;
        found.extend(footer.custom_metadata().into_iter().flatten().map(|pair| owned("", pair)));
        for block in footer.recordBatches().into_iter().flatten() {
            add_message(file, block.offset() as u64, &mut batches, &mut found)?;
        }
    } else {
        let mut next = Some(0);
        while let Some(offset) = next.filter(|&offset| offset < len) {
            next = add_message(file, offset, &mut batches, &mut found)?;
        }
    }
    Ok(found)
}

/// Adds the pairs of the message at `offset`, and counts it if it is a batch. Returns where the
/// next message starts, unless this is the end mark.
fn add_message(
    file: &File,
    offset: u64,
    batches: &mut usize,
    found: &mut Vec<(String, String)>,
) -> io::Result<Option<u64>> {
    let (start, len) = match word_at(file, offset)? {
        CONTINUATION => (offset + 8, word_at(file, offset + 4)?),
        len => (offset + 4, len),
    };
    if len == 0 {
        return Ok(None);
    }
    let bytes = read_at(file, start, len.into())?;
    let message = root_as_message(&bytes).map_err(|_| io::ErrorKind::InvalidData)?;
    if message.header_type() == MessageHeader::RecordBatch {
        let pairs = message.custom_metadata().into_iter().flatten();
        found.extend(pairs.map(|pair| owned(&format!("batch {batches}/"), pair)));
        *batches += 1;
    }
    Ok((start + u64::from(len)).checked_add(message.bodyLength() as u64))
}

fn owned(prefix: &str, pair: KeyValue<'_>) -> (String, String) {
    let key = format!("{prefix}{}", pair.key().unwrap_or_default());
    (key, pair.value().unwrap_or_default().to_owned())
}

fn word_at(file: &File, offset: u64) -> io::Result<u32> {
    let mut word = [0; 4];
    file.read_exact_at(&mut word, offset).map(|()| u32::from_le_bytes(word))
}

/// Checks the range first, so that a damaged length cannot ask for much memory.
fn read_at(file: &File, offset: u64, len: u64) -> io::Result<Vec<u8>> {
    if offset.saturating_add(len) > file.metadata()?.len() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
