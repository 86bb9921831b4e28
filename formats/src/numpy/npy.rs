//! Reads and writes one array in NumPy's `.npy` format.

use std::io::{self, Read, Write};
use std::path::Path;

use coincide_core::table::ElementType;
use npyz::{DType, NpyHeader, Order};

/// NumPy's own limit. The header's parser is slow on long or deeply nested text.
const MAX_HEADER_BYTES: usize = 10_000;

/// Stands for the type of Python's objects, which the header's parser does not know.
const PICKLED: &str = "'|V0'";

/// Why a `.npy` file cannot be read. The caller adds the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NpyError {
    /// The file does not start with NumPy's magic bytes.
    #[error("it is not a .npy file")]
    NotNpy,
    /// The header's stated length is impossible, or the file ends within it.
    #[error("its header is cut short or damaged")]
    HeaderLength,
    /// The header's text does not parse.
    #[error("its header is damaged")]
    HeaderSyntax,
    /// The shape has more elements than any file can hold.
    #[error("its shape is impossible")]
    ImpossibleShape,
    /// The type is a record that has records as fields.
    #[error("it holds records within records; save their fields as plain arrays")]
    NestedRecords,
    /// The type is a record, where plain numbers are needed.
    #[error("it holds records; save their elements as one plain array")]
    Records,
    /// The array holds Python objects.
    #[error("it holds pickled objects; save plain numbers")]
    Pickled,
    /// The type, under NumPy's name for it, is not an [`ElementType`].
    #[error("its type is {0}, and must be a plain integer, float32 or float64")]
    UnsupportedType(String),
    /// The first axis runs fastest.
    #[error("it is in Fortran's order; save `numpy.ascontiguousarray` of it")]
    FortranOrder,
    /// The file has more or less data than its shape needs.
    #[error("it has {bytes} bytes of data, which do not fit its shape {shape:?}")]
    DataLength {
        /// The number of bytes after the header.
        bytes: usize,
        /// The shape that the header states.
        shape: Vec<u64>,
    },
}

/// Why [`load`] cannot give an array. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file cannot be read, or is far over the limit.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is not a plain array of numbers.
    #[error(transparent)]
    Npy(#[from] NpyError),
    /// The array has more than this number of bytes.
    #[error("the limit for an array is {0} bytes")]
    TooLarge(usize),
    /// The elements have another type than the caller needs.
    #[error("it holds {found}, not {wanted}; convert it with `astype`, or change `type`")]
    WrongType {
        /// The type in the file.
        found: ElementType,
        /// The type that the caller needs.
        wanted: ElementType,
    },
}

/// Whether an array holds Python objects, and so is pickled as a whole.
pub(crate) fn is_pickled(dtype: &DType) -> bool {
    dtype.descr().contains(PICKLED)
}

/// NumPy's name for a type, such as `<f4`.
pub(crate) fn dtype(element: ElementType) -> io::Result<DType> {
    let order = if element.size() == 1 { '|' } else { '<' };
    let name = format!("{order}{}{}", &element.to_string()[..1], element.size());
    name.parse().map(DType::new_scalar).map_err(io::Error::other)
}

/// Reads an array of any shape, and returns its type and its little-endian elements in C's order. The array
/// must have the type `wanted`, if one is given.
pub fn load(
    file: &Path,
    wanted: Option<ElementType>,
    max_bytes: usize,
) -> Result<(ElementType, Vec<u8>), LoadError> {
    let (found, bytes) = read(crate::read(file, max_bytes + MAX_HEADER_BYTES)?)?;
    match wanted {
        _ if bytes.len() > max_bytes => Err(LoadError::TooLarge(max_bytes)),
        Some(wanted) if wanted != found => Err(LoadError::WrongType { found, wanted }),
        _ => Ok((found, bytes)),
    }
}

fn read(mut bytes: Vec<u8>) -> Result<(ElementType, Vec<u8>), NpyError> {
    let mut rest = &bytes[..];
    let (header, start) = (read_header(&mut rest)?, bytes.len() - rest.len());
    let (element, is_big_endian) =
        element(&header.dtype()).ok_or_else(|| match header.dtype() {
            dtype if is_pickled(&dtype) => NpyError::Pickled,
            DType::Plain(name) => NpyError::UnsupportedType(name.to_string()),
            _ => NpyError::Records,
        })?;
    if header.order() == Order::Fortran && header.shape().iter().filter(|&&len| len > 1).count() > 1
    {
        return Err(NpyError::FortranOrder);
    }
    let size =
        header.shape().iter().try_fold(element.size() as u64, |size, &len| size.checked_mul(len));
    bytes.drain(..start);
    if size != Some(bytes.len() as u64) {
        return Err(NpyError::DataLength { bytes: bytes.len(), shape: header.shape().to_vec() });
    }
    if is_big_endian {
        bytes.chunks_mut(element.size()).for_each(<[u8]>::reverse);
    }
    Ok((element, bytes))
}

/// The type that `named` stands for, and whether it is big-endian.
pub(crate) fn element(named: &DType) -> Option<(ElementType, bool)> {
    let name = named.descr().replace('\'', "").replace("|b1", "|u1");
    let is_named = |element: &&ElementType| {
        dtype(**element).is_ok_and(|dtype| dtype.descr().get(2..4) == name.get(1..))
    };
    Some((*ElementType::ALL.iter().find(is_named)?, name.starts_with('>')))
}

/// Reads the header, and leaves `reader` at the first element.
pub(crate) fn read_header(reader: &mut impl Read) -> Result<NpyHeader, NpyError> {
    let mut bytes = Vec::new();
    reader.take(12).read_to_end(&mut bytes).map_err(|_| NpyError::HeaderLength)?;
    let (prefix, length) = match *bytes.strip_prefix(b"\x93NUMPY").ok_or(NpyError::NotNpy)? {
        [1, _, a, b, _, _] => (10, u16::from_le_bytes([a, b]).into()),
        [_, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => (0, 0),
    };
    if !(12..=MAX_HEADER_BYTES).contains(&length) {
        return Err(NpyError::HeaderLength);
    }
    bytes.resize(prefix + length, 0);
    reader.read_exact(&mut bytes[12..]).map_err(|_| NpyError::HeaderLength)?;
    let text = &bytes[prefix..];
    let mut depths = text.iter().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"([{".contains(byte)))
            .saturating_sub(b")]}".contains(byte).into());
        Some(*depth)
    });
    if depths.any(|depth| depth > 4) {
        return Err(NpyError::NestedRecords);
    }
    let shape = String::from_utf8_lossy(text);
    let text = shape.split_once("'shape'").map_or(text, |(_, shape)| shape.as_bytes());
    // The parser multiplies the shape out, and must not overflow.
    let numbers = text.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let product: f64 = numbers
        .map(|digits| String::from_utf8_lossy(digits).parse().unwrap_or(1.0_f64).max(1.0))
        .product();
    if product > 1e18 {
        return Err(NpyError::ImpossibleShape);
    }
    if let Ok(text) = str::from_utf8(&bytes[prefix..])
        && text.contains("'|O'")
    {
        let text = text.replace("'|O'", PICKLED);
        bytes = [b"\x93NUMPY\x03\x00", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()]
            .concat();
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|_| NpyError::HeaderSyntax)
}

/// Writes the header of a one-dimensional array of `len` elements.
pub(crate) fn write_header(mut file: impl Write, element: ElementType, len: u64) -> io::Result<()> {
    let text = format!(
        "{{'descr': {}, 'fortran_order': False, 'shape': ({len},), }}",
        dtype(element)?.descr()
    );
    // The elements start at byte 128.
    file.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(file, "{text:117}")
}

/// Writes `bytes` as a one-dimensional array.
pub fn write(mut file: impl Write, element: ElementType, bytes: &[u8]) -> io::Result<()> {
    write_header(&mut file, element, (bytes.len() / element.size()) as u64)?;
    file.write_all(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(header: &str, data: &[u8]) -> Vec<u8> {
        let length = (header.len() as u16 + 1).to_le_bytes();
        [b"\x93NUMPY\x01\x00", &length[..], header.as_bytes(), b"\n", data].concat()
    }

    #[test]
    fn any_shape_and_byte_order_is_read_and_the_rest_refused() {
        let read = |descr: &str, order: &str, shape: &str| {
            let header =
                format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}");
            read(file(&header, &[0, 1, 0, 2, 0, 3, 0, 4]))
        };
        assert_eq!(
            read("'>i2'", "False", "(2, 2)"),
            Ok((ElementType::I16, vec![1, 0, 2, 0, 3, 0, 4, 0]))
        );
        assert_eq!(read("'<f8'", "True", "()").unwrap().0, ElementType::F64);
        assert_eq!(read("'|b1'", "False", "(8,)").unwrap().0, ElementType::U8);
        for (descr, order, shape, problem) in [
            ("'<i2'", "True", "(2, 2)", "Fortran"),
            ("'<i2'", "False", "(5,)", "do not fit its shape"),
            ("'<f2'", "False", "(4,)", "its type is <f2"),
            ("[('a', '<i8')]", "False", "(1,)", "records"),
            ("'<i2'", "False", "(4294967296, 4294967296, 4)", "impossible"),
        ] {
            assert!(
                read(descr, order, shape).unwrap_err().to_string().contains(problem),
                "{problem}"
            );
        }
    }

    #[test]
    fn no_cut_or_changed_header_gives_other_bytes() {
        let (mut whole, data) = (Vec::new(), [1, 2, 3, 4, 5, 6, 7, 8]);
        write(&mut whole, ElementType::U32, &data).unwrap();
        assert_eq!(read(whole.clone()), Ok((ElementType::U32, data.to_vec())));
        for position in 0..whole.len() - data.len() {
            assert!(read(whole[..position + data.len()].to_vec()).is_err());
            let mut changed = whole.clone();
            changed[position] ^= 0x11;
            assert!(read(changed).map_or(true, |(_, bytes)| bytes == data), "byte {position}");
        }
    }
}
