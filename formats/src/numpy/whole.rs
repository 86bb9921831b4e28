//! Reads an array of any type and shape at once, for `diff`.

use std::io::Read;

use npyz::DType;

use super::error::{Damage, NumpyError};
use super::golden::OFFSETS;
use super::npy;
use super::stored::Stored;
use crate::columns::{Array, Cells, Words};

/// An array, or one field of an array of records.
pub struct Slot {
    pub stored: Stored,
    pub dtype: DType,
    /// The bytes of one item, which are 0 if that is not known, and where the value starts in it.
    pub item: [usize; 2],
    pub shape: Vec<u64>,
    /// Whether the first axis runs fastest.
    pub is_fortran: bool,
}

impl Slot {
    /// The type of a single value, and the axes that a record's field adds to the array's.
    fn scalar(&self) -> (&DType, Vec<u64>) {
        let (mut dtype, mut axes) = (&self.dtype, Vec::new());
        while let DType::Array(len, inner) = dtype {
            axes.push(*len);
            dtype = inner;
        }
        (dtype, axes)
    }

    /// Describes how the values are stored. A plain column of text has no encoding, because it can be
    /// compared with text in any format.
    pub fn encoding(&self) -> Option<String> {
        let (scalar, axes) = self.scalar();
        let values = match npy::element(scalar) {
            Some(_) => "numbers".into(),
            None if is_text(scalar) && self.shape.len() == 1 && axes.is_empty() => return None,
            None if is_text(scalar) => "texts".into(),
            None if npy::is_pickled(scalar) => "pickled objects".into(),
            None => scalar.descr(),
        };
        let rest = self.shape.iter().skip(1).chain(&axes).map(u64::to_string);
        let shape = Vec::from_iter(self.shape.first().map(|_| "n".into()).into_iter().chain(rest));
        Some(format!("a NumPy array of {values} with the shape ({})", shape.join(", ")))
    }

    /// Reads the whole array. An entry is one position on the first axis or, with `counts`, that many
    /// positions.
    pub fn read(&self, counts: Option<&[u32]>) -> Result<Array, NumpyError> {
        let ((_, mut reader), mut bytes) = (self.stored.open()?, Vec::new());
        reader.read_to_end(&mut bytes).map_err(|error| self.stored.damaged(Damage::Io(error)))?;
        self.stored.verify(&reader)?;
        let (scalar, axes) = self.scalar();
        let size = scalar.num_bytes().unwrap_or(0);
        if self.item[0] == 0 || size == 0 || npy::is_pickled(scalar) {
            // Objects are pickled all together.
            let word = format!("{:?} {}", self.shape, bytes.escape_ascii());
            return Ok(Array::new(Cells::Words([&*word].into_iter().collect()), None));
        }
        let cells = decode(scalar, size, self.own_bytes(bytes)?);
        let Some((&rows, rest)) = self.shape.split_first() else {
            return Ok(Array::new(cells, None));
        };
        let width = rest.iter().chain(&axes).fold(1_u64, |width, &len| width.saturating_mul(len));
        let name = &self.stored.name;
        let times_width = |rows: u32| {
            u32::try_from(width.saturating_mul(rows.into()))
                .map_err(|_| NumpyError::EntryTooLong { array: name.clone() })
        };
        let counts = match counts {
            Some(counts) => {
                let items: u64 = counts.iter().copied().map(u64::from).sum();
                if items != rows {
                    let (array, origin) = (name.clone(), OFFSETS.to_owned());
                    return Err(NumpyError::WrongLength { array, rows, origin, expected: items });
                }
                Some(counts.iter().copied().map(times_width).collect::<Result<_, _>>()?)
            }
            None if rest.is_empty() && axes.is_empty() => None,
            None if width == 0 && rows > u32::MAX.into() => {
                return Err(self.stored.damaged(Damage::Shape));
            }
            None => Some(vec![times_width(1)?; rows as usize]),
        };
        Ok(Array::new(cells, counts))
    }

    /// This field's part of each item, in C's order.
    fn own_bytes(&self, bytes: Vec<u8>) -> Result<Vec<u8>, NumpyError> {
        let ([stride, start], len) = (self.item, self.dtype.num_bytes().unwrap_or(0));
        let items: u64 = self.shape.iter().product();
        if items.checked_mul(stride as u64) != Some(bytes.len() as u64) {
            return Err(self.stored.damaged(Damage::DataLength));
        }
        if len == stride && !self.is_fortran {
            return Ok(bytes);
        }
        let transposed = |item: u64| {
            let step =
                |(place, rest): (u64, u64), len: &u64| (place * len + rest % len, rest / len);
            self.shape.iter().rev().fold((0, item), step).0
        };
        let places = (0..items).map(|item| if self.is_fortran { transposed(item) } else { item });
        let own = |place: u64| &bytes[place as usize * stride + start..][..len];
        Ok(places.flat_map(own).copied().collect())
    }
}

fn is_text(scalar: &DType) -> bool {
    matches!(scalar, DType::Plain(name) if name.type_char() == npyz::TypeChar::UnicodeStr)
}

/// Values of `size` bytes as numbers or text, or else as their bytes in hexadecimal.
fn decode(scalar: &DType, size: usize, mut bytes: Vec<u8>) -> Cells {
    if let Some((element, is_big_endian)) = npy::element(scalar) {
        if is_big_endian {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        return Cells::Numbers(element, bytes);
    }
    let is_big_endian = scalar.descr().starts_with("'>");
    let code = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut words = Words::default();
    for cell in bytes.chunks_exact(size) {
        let characters = cell.as_chunks().0.iter().map(|&unit| char::from_u32(code(unit)));
        match is_text(scalar).then(|| characters.collect::<Option<String>>()).flatten() {
            Some(text) => words.push(text.trim_end_matches('\0')),
            None => words.push(&format!("{cell:02x?}")),
        }
    }
    Cells::Words(words)
}
