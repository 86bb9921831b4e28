//! Reads the little-endian fields and the frames of an envelope, and checks every length.

use crate::root::error::RootError::{self, Damaged};
use crate::text;

/// The only kind of locator, beside the usual one, that a file can have.
const LARGE_LOCATOR: i8 = 1;

/// Where some compressed bytes are in the file.
#[derive(Clone, Copy)]
pub struct Locator {
    pub address: u64,
    pub len: u64,
}

/// An envelope's place, and its length once it is decompressed.
#[derive(Clone, Copy)]
pub struct Link {
    pub locator: Locator,
    pub len: u64,
}

/// What is left of an envelope or a frame.
pub struct Frame<'a>(pub &'a [u8]);

macro_rules! numbers {
    ($($type:ident),+) => {$(
        pub fn $type(&mut self) -> Result<$type, RootError> {
            Ok($type::from_le_bytes(bytemuck::pod_read_unaligned(self.take(size_of::<$type>() as u64)?)))
        }
    )+};
}

impl<'a> Frame<'a> {
    numbers!(u16, i32, u32, i64, u64, f64);

    fn take(&mut self, len: u64) -> Result<&'a [u8], RootError> {
        self.0.split_off(..len as usize).ok_or(Damaged("a frame ends too early"))
    }

    pub fn string(&mut self) -> Result<String, RootError> {
        let len = self.u32()?;
        Ok(text::from_bytes(self.take(len.into())?.to_vec()))
    }

    /// Fails if a feature is flagged, since a reader must know each of those.
    pub fn features(&mut self) -> Result<(), RootError> {
        match self.u64()? {
            0 => Ok(()),
            flags => Err(RootError::UnknownFeatures { flags }),
        }
    }

    pub fn record(&mut self) -> Result<Self, RootError> {
        self.inner(false)
    }

    /// The number of items in a list frame, and its contents.
    pub fn list(&mut self) -> Result<(u32, Self), RootError> {
        let mut list = self.inner(true)?;
        Ok((list.u32()?, list))
    }

    /// Reads each record of a list with `read`.
    pub fn records<T>(
        &mut self,
        mut read: impl FnMut(Self) -> Result<T, RootError>,
    ) -> Result<Vec<T>, RootError> {
        let (len, mut list) = self.list()?;
        (0..len).map(|_| read(list.record()?)).collect()
    }

    fn inner(&mut self, is_list: bool) -> Result<Self, RootError> {
        let size = self.i64()?;
        let len = size.unsigned_abs().checked_sub(8).filter(|_| (size < 0) == is_list);
        self.take(len.ok_or(Damaged("a frame is of the wrong kind"))?).map(Self)
    }

    pub fn locator(&mut self) -> Result<Locator, RootError> {
        let len = match self.i32()? {
            len @ 0.. => len as u64,
            // Writers negate the whole word, whose top byte is the kind.
            word if (word.unsigned_abs() >> 24) as i8 == LARGE_LOCATOR => self.u64()?,
            _ => return Err(Damaged("a locator does not point into a file")),
        };
        Ok(Locator { len, address: self.u64()? })
    }

    pub fn link(&mut self) -> Result<Link, RootError> {
        Ok(Link { len: self.u64()?, locator: self.locator()? })
    }
}
