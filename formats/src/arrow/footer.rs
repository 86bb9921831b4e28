//! Loads the footer of a Parquet file, as other readers accept it.
//!
//! Thrift lets a reader skip a field whose type it does not expect, and some writers have put fields of
//! their own where the format later put others. The Parquet library goes by a field's number alone. So it
//! gets a copy of the footer in which each column has only the fields that are needed to read it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::file::metadata::ParquetMetaDataReader;

use super::error::{BatchError, guarded};
use super::writers;

const MAGIC: &[u8; 4] = b"PAR1";
const MAX_DEPTH: usize = 64;

/// The numbers of the fields that lead from the footer to a row group, to a column and to its description.
const TO_COLUMN: [i16; 3] = [4, 1, 3];
/// The field of the footer that says how the file is encrypted.
const ENCRYPTION: i16 = 8;
/// The fields of a column up to this one say how to read it. So does the address of its dictionary.
const DATA_ADDRESS: i16 = 9;
const DICTIONARY_ADDRESS: i16 = 11;

/// The types of Thrift's compact protocol.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;

pub fn load(file: &File) -> Result<ArrowReaderMetadata, BatchError> {
    let (start, stored) = read(file).ok_or(BatchError::Footer)?;
    let mut copier =
        Copier { rest: &stored, copy: Vec::new(), path: Vec::new(), is_encrypted: false };
    copier.value(STRUCT, 0).ok_or(BatchError::Footer)?;
    if copier.is_encrypted {
        return Err(BatchError::Encrypted);
    }
    let footer = guarded(|| ParquetMetaDataReader::decode_metadata(&copier.copy))?;
    guarded(|| writers::mend(footer, start))
}

/// Where the footer starts, and its bytes.
fn read(file: &File) -> Option<(u64, Vec<u8>)> {
    let (end, mut tail) = (file.metadata().ok()?.len().checked_sub(8)?, [0; 8]);
    file.read_exact_at(&mut tail, end).ok()?;
    let len = u32::from_le_bytes(tail.strip_suffix(MAGIC)?.try_into().ok()?);
    let (start, mut bytes) = (end.checked_sub(len.into())?, vec![0; len as usize]);
    file.read_exact_at(&mut bytes, start).ok().map(|()| (start, bytes))
}

struct Copier<'a> {
    rest: &'a [u8],
    copy: Vec<u8>,
    /// The numbers of the fields that the current value lies in.
    path: Vec<i16>,
    is_encrypted: bool,
}

impl Copier<'_> {
    fn bytes(&mut self, len: u64) -> Option<()> {
        self.rest.split_off(..len as usize).map(|bytes| self.copy.extend(bytes))
    }

    fn byte(&mut self) -> Option<u8> {
        self.bytes(1).and_then(|()| self.copy.last().copied())
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => None,
            TRUE | FALSE | BYTE => self.bytes(1),
            4..DOUBLE => self.varint().map(drop),
            DOUBLE => self.bytes(8),
            BINARY => self.varint().and_then(|len| self.bytes(len)),
            LIST | SET => {
                let header = self.byte()?;
                let len = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
                (0..len).try_for_each(|_| self.value(header & 15, depth + 1))
            }
            MAP => {
                let len = self.varint()?;
                let kinds = if len > 0 { self.byte()? } else { 0 };
                (0..len).try_for_each(|_| {
                    self.value(kinds >> 4, depth + 1)
                        .and_then(|()| self.value(kinds & 15, depth + 1))
                })
            }
            STRUCT => self.fields(depth),
            _ => None,
        }
    }

    /// A field's header usually gives its number as a step from the one before, which may be dropped. So the
    /// copy's headers have the numbers themselves.
    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut number = 0_i16;
        loop {
            let (start, header) = (self.copy.len(), self.byte()?);
            let kind = header & 15;
            number = match header >> 4 {
                _ if header == 0 => return Some(()),
                0 => i16::try_from(self.varint()? / 2).ok()?,
                step => number.checked_add(step.into())?,
            };
            self.copy.truncate(start);
            // It is twice the number, in three bytes of seven bits.
            self.copy.extend([
                kind,
                (number << 1) as u8 | 0x80,
                (number >> 6) as u8 | 0x80,
                (number >> 13) as u8,
            ]);
            let value = self.copy.len();
            self.is_encrypted |= self.path.is_empty() && number == ENCRYPTION;
            self.path.push(number);
            if !matches!(kind, TRUE | FALSE) {
                self.value(kind, depth + 1)?;
            }
            self.path.pop();
            // Some writers give the address 0 to a dictionary that does not exist.
            let has_dictionary = number == DICTIONARY_ADDRESS && self.copy[value..] != [0];
            if self.path == TO_COLUMN && number > DATA_ADDRESS && !has_dictionary {
                self.copy.truncate(start);
            }
        }
    }
}
