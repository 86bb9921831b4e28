//! Decodes a page of each column type into plain elements.

use coincide_core::table::ElementType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use crate::root::error::RootError::{self, Damaged};

/// The bytes of an element of a variant's column: an index of 8, and a tag of 4.
pub const SWITCH_BYTES: usize = 12;

/// What the elements of a column are, once they are decoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Numbers(ElementType),
    /// For each list, where it ends among the items of its cluster, as a `u64`.
    Ends,
    Switches,
}

impl Contents {
    pub fn size(self) -> usize {
        match self {
            Self::Numbers(element) => element.size(),
            Self::Ends => 8,
            Self::Switches => SWITCH_BYTES,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Encoding {
    pub contents: Contents,
    /// The stored size of an element.
    pub bits: usize,
    /// Whether a page has the first bytes of all elements first, then the second bytes, and so on.
    is_split: bool,
    transform: Transform,
}

#[derive(Clone, Copy)]
enum Transform {
    None,
    Flags,
    Half,
    Zigzag,
    Ends,
    /// The upper bits of an `f32`.
    Truncated,
    /// Equal steps between these two bounds.
    Quantised([f64; 2]),
}

impl Encoding {
    /// `code` is the specification's number for the column type.
    pub fn new(code: u16, bits: u16, range: Option<[f64; 2]>) -> Result<Self, RootError> {
        const WHOLE: [ElementType; 6] = [I16, U16, I32, U32, I64, U64];
        let plain = |element: ElementType, transform| {
            (Contents::Numbers(element), 8 * element.size(), transform)
        };
        let (is_split, bits) = ((0x11..=0x1b).contains(&code), usize::from(bits));
        let (contents, expected_bits, transform) = match (code, range) {
            (0x00, _) => (Contents::Numbers(U8), 1, Transform::Flags),
            (0x01 | 0x04, _) => plain(U8, Transform::None),
            (0x02 | 0x03, _) => plain(I8, Transform::None),
            (0x05..=0x0a, _) => plain(WHOLE[usize::from(code - 0x05)], Transform::None),
            (0x11 | 0x13 | 0x15, _) => plain(WHOLE[usize::from(code - 0x11)], Transform::Zigzag),
            (0x12 | 0x14 | 0x16, _) => plain(WHOLE[usize::from(code - 0x11)], Transform::None),
            (0x0b | 0x17, _) => (Contents::Numbers(F32), 16, Transform::Half),
            (0x0c | 0x18, _) => plain(F32, Transform::None),
            (0x0d | 0x19, _) => plain(F64, Transform::None),
            (0x0e | 0x1a, _) => (Contents::Ends, 32, Transform::Ends),
            (0x0f | 0x1b, _) => (Contents::Ends, 64, Transform::Ends),
            (0x10, _) => (Contents::Switches, 8 * SWITCH_BYTES, Transform::None),
            (0x1c, _) => (Contents::Numbers(F32), bits.clamp(10, 31), Transform::Truncated),
            (0x1d, Some(range)) => {
                (Contents::Numbers(F64), bits.clamp(1, 32), Transform::Quantised(range))
            }
            _ => return Err(RootError::UnknownColumnType { code }),
        };
        if bits != expected_bits {
            return Err(Damaged("a column has the wrong width for its type"));
        }
        Ok(Self { contents, bits, is_split, transform })
    }

    /// Decodes a `page`, which has just the bytes of this number of elements.
    pub fn decode(&self, mut page: Vec<u8>, len: usize) -> Vec<u8> {
        let width = self.bits / 8;
        if self.is_split {
            let planes = std::mem::replace(&mut page, vec![0; len * width]);
            for (position, plane) in planes.chunks_exact(len.max(1)).enumerate() {
                page.chunks_exact_mut(width)
                    .zip(plane)
                    .for_each(|(cell, &byte)| cell[position] = byte);
            }
        }
        let words = (0..len).map(|position| self.word(&page, position));
        match self.transform {
            Transform::None => page,
            Transform::Flags => words.map(|flag| flag as u8).collect(),
            Transform::Half => words
                .flat_map(|word| half::f16::from_bits(word as u16).to_f32().to_le_bytes())
                .collect(),
            Transform::Zigzag => words
                .flat_map(|word| {
                    (word >> 1 ^ (word & 1).wrapping_neg()).to_le_bytes().into_iter().take(width)
                })
                .collect(),
            Transform::Ends => {
                // A split column stores the differences within each page.
                let mut end = 0_u64;
                let next = |word| {
                    end = if self.is_split { end.wrapping_add(word) } else { word };
                    end.to_le_bytes()
                };
                words.flat_map(next).collect()
            }
            Transform::Truncated => {
                words.flat_map(|word| ((word as u32) << (32 - self.bits)).to_le_bytes()).collect()
            }
            Transform::Quantised([least, most]) => {
                let step = (most - least) / ((1_u64 << self.bits) - 1) as f64;
                words.flat_map(|word| (word as f64 * step + least).to_le_bytes()).collect()
            }
        }
    }

    /// The bits of one element, which are packed from the lowest bit of the page on.
    fn word(&self, page: &[u8], position: usize) -> u64 {
        let (rest, mut bytes) = (&page[position * self.bits / 8..], [0; 8]);
        match rest.first_chunk() {
            Some(whole) => bytes = *whole,
            None => bytes[..rest.len()].copy_from_slice(rest),
        }
        (u64::from_le_bytes(bytes) >> (position * self.bits % 8)) & (u64::MAX >> (64 - self.bits))
    }
}
