//! Reads a ROOT file as a store of compressed records, each of which starts with a key.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use twox_hash::XxHash64;

use super::classes::Classes;
use super::cursor::Cursor;
use super::error::RootError::{self, Damaged};

/// ROOT's own limit for a record.
const MAX_RECORD_BYTES: usize = 1 << 30;
const MAX_DIRECTORIES: usize = 100_000;
const MAX_PATH_BYTES: usize = 1000;
/// The most that a directory's own record takes.
const DIRECTORY_BYTES: u64 = 42;

#[derive(Clone)]
pub struct Key {
    pub class: String,
    pub name: String,
    /// The length of the key alone.
    pub len: usize,
    address: u64,
    stored_len: usize,
    object_len: usize,
    /// Counts the times that an object of this name was written.
    pub cycle: u16,
}

impl Key {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, RootError> {
        let (stored_len, version, object_len) = (cursor.size()?, cursor.u16()?, cursor.size()?);
        let (_date, len, cycle) = (cursor.u32()?, cursor.u16()?.into(), cursor.u16()?);
        let (address, _parent) = (cursor.address(version > 1000)?, cursor.address(version > 1000)?);
        let (class, name, _title) = (cursor.string()?, cursor.string()?, cursor.string()?);
        Ok(Self { class, name, len, address, stored_len, object_len, cycle })
    }

    /// The object in `record`, which starts with this key.
    pub fn unpack(&self, record: &[u8]) -> Result<Vec<u8>, RootError> {
        unpack(
            record.get(self.len..).ok_or(Damaged("a key has impossible sizes"))?,
            self.object_len as u64,
        )
    }
}

/// Decompresses `stored` to `len` bytes, unless it has that many already.
pub fn unpack(stored: &[u8], len: u64) -> Result<Vec<u8>, RootError> {
    if len > MAX_RECORD_BYTES as u64 {
        return Err(Damaged("a record has more than ROOT's limit of 1 GiB"));
    }
    if let Some(plain) = stored.get(..len as usize) {
        return Ok(plain.to_vec());
    }
    let (mut blocks, mut object) = (Cursor::new(stored), Vec::new());
    while object.len() < len as usize {
        let header = blocks.take(9)?;
        let size = |at: usize| {
            u32::from_le_bytes([header[at], header[at + 1], header[at + 2], 0]) as usize
        };
        object.extend(decompress(&header[..2], blocks.take(size(3))?, size(6))?);
    }
    if object.len() != len as usize {
        return Err(Damaged("a record is longer than its key says"));
    }
    Ok(object)
}

fn decompress(method: &[u8], block: &[u8], len: usize) -> Result<Vec<u8>, RootError> {
    let all = |reader: &mut dyn Read| {
        let mut bytes = Vec::with_capacity(len + 1);
        // Reading past the end verifies the checksum.
        reader.take(len as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = match method {
        b"ZL" => all(&mut flate2::bufread::ZlibDecoder::new(block)),
        b"XZ" => all(&mut lzma_rust2::XzReader::new(block, false)),
        b"ZS" => zstd::bulk::decompress(block, len),
        b"L4" => match block.split_first_chunk() {
            Some((sum, rest)) if u64::from_be_bytes(*sum) == XxHash64::oneshot(0, rest) => {
                lz4_flex::block::decompress(rest, len).map_err(io::Error::other)
            }
            _ => Err(io::Error::other("its checksum is wrong")),
        },
        b"CS" => return Err(RootError::ObsoleteCompression),
        _ => return Err(Damaged("a block has no known compression")),
    };
    let bytes = bytes.map_err(|error| RootError::Decompression(error.into()))?;
    if bytes.len() == len { Ok(bytes) } else { Err(Damaged("a block has the wrong length")) }
}

/// The addresses of the top directory, and of the descriptions of classes.
struct Header {
    top: u64,
    classes: u64,
}

pub struct Records {
    file: File,
    len: u64,
    classes: OnceLock<Classes>,
}

impl Records {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { len: file.metadata()?.len(), file, classes: OnceLock::new() })
    }

    /// The record at `address`, with its key.
    pub fn read(&self, address: u64) -> Result<Vec<u8>, RootError> {
        let len = Cursor::new(&self.up_to(4, address)?).size()?;
        self.range(address, len as u64)
    }

    pub fn range(&self, address: u64, len: u64) -> Result<Vec<u8>, RootError> {
        self.require_range(address, len).and_then(|()| self.up_to(len, address))
    }

    pub fn require_range(&self, address: u64, len: u64) -> Result<(), RootError> {
        let fits = address.saturating_add(len) <= self.len && len <= MAX_RECORD_BYTES as u64;
        fits.then_some(()).ok_or(Damaged("a record passes the file's end"))
    }

    /// The file's classes. If it describes none, or not legibly, the members that need them stay bytes.
    pub fn classes(&self) -> &Classes {
        self.classes.get_or_init(|| Classes::read(self).unwrap_or_default())
    }

    /// The key and the object of the record that describes the file's classes.
    pub fn class_descriptions(&self) -> Result<(Key, Vec<u8>), RootError> {
        let record = self.read(self.header()?.classes)?;
        let key = Key::read(&mut Cursor::new(&record))?;
        key.unpack(&record).map(|object| (key, object))
    }

    pub fn object(&self, key: &Key) -> Result<Vec<u8>, RootError> {
        key.unpack(&self.up_to(key.stored_len as u64, key.address)?)
    }

    fn up_to(&self, len: u64, address: u64) -> Result<Vec<u8>, RootError> {
        let mut bytes = vec![0; len.min(self.len.saturating_sub(address)) as usize];
        self.file.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }

    /// The cycles of each object in any directory, by its path. The latest comes first.
    pub fn keys(&self) -> Result<BTreeMap<String, Vec<Key>>, RootError> {
        let (mut found, mut directories) =
            (BTreeMap::<_, Vec<Key>>::new(), vec![(String::new(), self.header()?.top)]);
        for _ in 0..MAX_DIRECTORIES {
            let Some((path, address)) = directories.pop() else {
                found.values_mut().for_each(|keys| keys.sort_by_key(|key| Reverse(key.cycle)));
                return Ok(found);
            };
            for key in self.directory(address)? {
                let name = format!("{path}{}", key.name);
                if !key.class.starts_with("TDirectory") {
                    found.entry(name).or_default().push(key);
                } else if name.len() < MAX_PATH_BYTES {
                    directories.push((name + "/", key.address.saturating_add(key.len as u64)));
                } else {
                    return Err(RootError::PathTooLong { limit: MAX_PATH_BYTES });
                }
            }
        }
        Err(RootError::TooManyDirectories { limit: MAX_DIRECTORIES })
    }

    fn header(&self) -> Result<Header, RootError> {
        let header = self.up_to(64, 0)?;
        let mut header = Cursor::new(&header);
        let (_magic, is_wide, begin) = (header.u32()?, header.i32()? >= 1_000_000, header.size()?);
        let (end, _free) = (header.address(is_wide)?, header.address(is_wide)?);
        if end > self.len {
            return Err(RootError::CutShort { actual: self.len, stated: end });
        }
        header.skip(8)?;
        let (top, _units, _compression) =
            ((begin + header.size()?) as u64, header.u8()?, header.u32()?);
        Ok(Header { top, classes: header.address(is_wide)? })
    }

    fn directory(&self, address: u64) -> Result<Vec<Key>, RootError> {
        let record = self.up_to(DIRECTORY_BYTES, address)?;
        let mut record = Cursor::new(&record);
        let (is_wide, _dates, len) = (record.u16()? > 1000, record.u64()?, record.size()?);
        record.skip(if is_wide { 20 } else { 12 })?;
        let list = match record.address(is_wide)? {
            0 => return Err(RootError::NotClosed),
            address => self.up_to(len as u64, address)?,
        };
        let mut list = Cursor::new(&list);
        Key::read(&mut list)?;
        (0..list.size()?).map(|_| Key::read(&mut list)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_lz4_block_that_still_decompresses_is_refused_by_its_checksum() {
        let packed = lz4_flex::block::compress(b"abcd");
        let mut block = [&XxHash64::oneshot(0, &packed).to_be_bytes(), &packed[..]].concat();
        assert_eq!(decompress(b"L4", &block, 4).unwrap(), b"abcd");
        *block.last_mut().unwrap() = b'x';
        assert!(
            decompress(b"L4", &block, 4)
                .unwrap_err()
                .to_string()
                .ends_with("its checksum is wrong")
        );
    }

    #[test]
    fn a_zlib_block_that_still_decompresses_is_refused_by_its_checksum() {
        let mut block = Vec::new();
        let mut stored = flate2::read::ZlibEncoder::new(&b"abcd"[..], flate2::Compression::none());
        stored.read_to_end(&mut block).unwrap();
        assert_eq!(decompress(b"ZL", &block, 4).unwrap(), b"abcd");
        *block.iter_mut().find(|byte| **byte == b'a').unwrap() = b'x';
        assert!(decompress(b"ZL", &block, 4).is_err());
    }
}
