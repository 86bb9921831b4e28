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

    fn skip_tobject(&mut self) -> Result<(), RootError> {
        self.skip(6)?;
        let bits = self.u32()?;
        self.skip(if bits & IS_REFERENCED == 0 { 0 } else { 2 })
    }

    /// The name and title of a `TNamed`.
    pub fn named(&mut self) -> Result<(String, String), RootError> {
        let (_, mut part) = self.part()?;
        part.skip_tobject()?;
        Ok((part.string()?, part.string()?))
    }

    /// The objects of a `TObjArray`.
    pub fn objects(&mut self) -> Result<Vec<Option<Object<'a>>>, RootError> {
        let (_, mut part) = self.part()?;
        part.skip_tobject()?;
        let (_name, len, _first_index) = (part.string()?, part.size()?, part.i32()?);
        (0..len).map(|_| part.pointer()).collect()
    }

    /// The stored items of a `TList` or one of its kin, unless it has none.
    pub fn list_items(&mut self) -> Result<Option<&'a [u8]>, RootError> {
        let (_, mut part) = self.part()?;
        part.skip_tobject()?;
        let (_name, len) = (part.string()?, part.size()?);
        Ok(part.bytes.get(part.position..).filter(|_| len > 0))
    }

    /// Follows a pointer. An object is stored at the first pointer to it, and later pointers give that
    /// position.
    pub fn pointer(&mut self) -> Result<Option<Object<'a>>, RootError> {
        match self.clone().u32()? {
            0 => self.skip(4).map(|()| None),
            word if word & HAS_LENGTH != 0 => self.object().map(Some),
            place => self.skip(4).and_then(|()| self.at(place)?.object().map(Some)),
        }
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
