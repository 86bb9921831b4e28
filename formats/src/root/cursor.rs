//! Reads ROOT's big-endian fields and object headers, and checks every length.

use super::error::RootError::{self, Damaged};
use crate::text;

/// Set in a word that gives the length of what follows it.
const HAS_LENGTH: u32 = 0x4000_0000;
const NEW_CLASS: u32 = u32::MAX;
const OLD_CLASS: u32 = 0x8000_0000;
/// Set in a `TObject`'s bits if a process id follows.
const IS_REFERENCED: u32 = 0x10;

#[derive(Clone)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    pub position: usize,
    /// References count from this number of bytes before `bytes`.
    origin: usize,
}

/// What a pointer points to.
pub struct Object<'a> {
    pub class: &'a [u8],
    /// A number that is the same for every pointer to this object.
    pub identity: usize,
    pub contents: Cursor<'a>,
}

macro_rules! numbers {
    ($($type:ident),+) => {$(
        pub fn $type(&mut self) -> Result<$type, RootError> {
            Ok($type::from_be_bytes(bytemuck::pod_read_unaligned(self.take(size_of::<$type>())?)))
        }
    )+};
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0, origin: 0 }
    }

    /// For an object that was stored behind a key of this length.
    pub fn behind_key(bytes: &'a [u8], key_len: usize) -> Self {
        Self { bytes, position: 0, origin: key_len + 2 }
    }

    numbers!(u8, u16, i32, u32, u64);

    pub fn take(&mut self, len: usize) -> Result<&'a [u8], RootError> {
        let taken = self.bytes.get(self.position..).and_then(|rest| rest.get(..len));
        self.position = self.position.saturating_add(len);
        taken.ok_or(Damaged("a record ends too early"))
    }

    pub fn skip(&mut self, len: usize) -> Result<(), RootError> {
        self.take(len).map(drop)
    }

    pub fn size(&mut self) -> Result<usize, RootError> {
        self.i32()?.try_into().map_err(|_| Damaged("a size is negative"))
    }

    /// A place in the file, which takes 8 bytes only where files are large.
    pub fn address(&mut self, is_wide: bool) -> Result<u64, RootError> {
        if is_wide { self.u64() } else { self.u32().map(u64::from) }
    }

    pub fn string(&mut self) -> Result<String, RootError> {
        let len = match self.u8()? {
            u8::MAX => self.size()?,
            short => short.into(),
        };
        Ok(text::from_bytes(self.take(len)?.to_vec()))
    }

    /// The version of the member or base class that comes next, and the rest of it.
    pub fn part(&mut self) -> Result<(u16, Self), RootError> {
        let mut part = self.counted()?;
        Ok((part.u16()?, part))
    }

    fn counted(&mut self) -> Result<Self, RootError> {
        let (word, position) = (self.u32()?, self.position);
        if word & HAS_LENGTH == 0 {
            return Err(Damaged("an object does not start with its length"));
        }
        self.skip((word & !HAS_LENGTH) as usize)?;
        Ok(Self { bytes: &self.bytes[..self.position], position, origin: self.origin })
    }

    /// Reads a `TObject`, and returns the number that its user has given it.
    pub fn object_id(&mut self) -> Result<u32, RootError> {
        let (_version, id) = (self.u16()?, self.u32()?);
        self.object_bits().map(|_| id)
    }

    /// The bits of a `TObject`, without the process id that may follow them.
    pub fn object_bits(&mut self) -> Result<u32, RootError> {
        let bits = self.u32()?;
        self.skip(if bits & IS_REFERENCED == 0 { 0 } else { 2 }).map(|()| bits)
    }

    pub fn is_at_end(&self) -> bool {
        self.position >= self.bytes.len()
    }

    /// The name and title of a `TNamed`.
    pub fn named(&mut self) -> Result<(String, String), RootError> {
        let (_, mut part) = self.part()?;
        part.object_id()?;
        Ok((part.string()?, part.string()?))
    }

    /// The objects of a `TObjArray`.
    pub fn objects(&mut self) -> Result<Vec<Option<Object<'a>>>, RootError> {
        let (_, mut part) = self.part()?;
        part.object_id()?;
        let (_name, len, _first_index) = (part.string()?, part.size()?, part.i32()?);
        (0..len).map(|_| part.pointer()).collect()
    }

    /// The objects of a `TList` or one of its kin.
    pub fn list(&mut self) -> Result<Vec<Object<'a>>, RootError> {
        let (_, mut part) = self.part()?;
        let (_id, _name, len) = (part.object_id()?, part.string()?, part.size()?);
        let mut objects = Vec::new();
        for _ in 0..len {
            let (object, _option) = (part.pointer()?, part.string()?);
            objects.extend(object);
        }
        Ok(objects)
    }

    /// The stored items of a `TList` or one of its kin, unless it has none.
    pub fn list_items(&mut self) -> Result<Option<&'a [u8]>, RootError> {
        let (_, mut part) = self.part()?;
        part.object_id()?;
        let (_name, len) = (part.string()?, part.size()?);
        Ok(part.bytes.get(part.position..).filter(|_| len > 0))
    }

    /// Follows a pointer. An object is stored at the first pointer to it, and later pointers give that
    /// position.
    pub fn pointer(&mut self) -> Result<Option<Object<'a>>, RootError> {
        let (mut ahead, start) = (self.clone(), self.position);
        let mut tag = ahead.u32()?;
        if tag & HAS_LENGTH == 0 {
            self.skip(4)?;
        } else {
            // ROOT puts a length only before an object, and other writers put one before a position too.
            tag = self.counted()?.u32()?;
            if tag & OLD_CLASS != 0 {
                return Self { position: start, ..ahead }.object().map(Some);
            }
        }
        if tag == 0 { Ok(None) } else { self.at(tag)?.object().map(Some) }
    }

    fn object(&mut self) -> Result<Object<'a>, RootError> {
        let (identity, mut contents) = (self.position, self.counted()?);
        let class = match contents.clone().u32()? {
            NEW_CLASS => contents.class()?,
            place => contents.skip(4).and_then(|()| self.at(place ^ OLD_CLASS)?.class())?,
        };
        Ok(Object { class, identity, contents })
    }

    fn class(&mut self) -> Result<&'a [u8], RootError> {
        let is_class = self.u32()? == NEW_CLASS;
        let len =
            self.bytes[self.position..].iter().position(|&byte| byte == 0).filter(|_| is_class);
        let len = len.ok_or(Damaged("an object has no class"))?;
        Ok(&self.take(len + 1)?[..len])
    }

    fn at(&self, place: u32) -> Result<Self, RootError> {
        let position = (place as usize).checked_sub(self.origin);
        Ok(Self { position: position.ok_or(Damaged("a reference leads nowhere"))?, ..*self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_followed_with_or_without_a_length_before_it() {
        let object = b"\x40\0\0\x07\xff\xff\xff\xffT\0!";
        let bytes =
            [object, &b"\0\0\0\x02"[..], b"\x40\0\0\x04\0\0\0\x02", b"\x40\0\0\x04\0\0\0\0"]
                .concat();
        let mut cursor = Cursor::behind_key(&bytes, 0);
        for _ in 0..3 {
            let Object { class, identity, mut contents } = cursor.pointer().unwrap().unwrap();
            assert_eq!((class, identity, contents.u8().unwrap()), (&b"T"[..], 0, b'!'));
        }
        assert!(cursor.pointer().unwrap().is_none() && cursor.is_at_end());
    }
}
