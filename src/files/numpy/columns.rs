//! Users' `.npz` and `.npy` files as tables, read bit by bit.
//!
//! An array is a column, a second axis makes it one of lists, and each field of a record is a column.
//! With an array `offsets`, all others are lists; `TABLE.offsets` does that for those called `TABLE.*`.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use coincide_core::table::ElementType;
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use npyz::{DType, Order};
use zip::{CompressionMethod, ZipArchive};

use super::npy;
use crate::case::chain::hashes::OFFSETS;
use crate::files::columns::{Array, Blocks, Cells, Columns, Field, Member, in_blocks};

/// A column's name, and where it lies or why it cannot be read.
type NamedLayout = (String, Result<Layout, String>);

/// Where one `.npy` lies.
#[derive(Clone)]
struct Stored {
    name: String,
    bytes: Part,
    is_deflated: bool,
    checksum: Option<u32>,
}

/// Reads at its own position, so that an archive's arrays can be read side by side.
#[derive(Clone)]
struct Part {
    file: Arc<File>,
    position: u64,
    left: u64,
}

impl Read for Part {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.left.min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..len], self.position)?;
        (self.position, self.left) = (self.position + read as u64, self.left - read as u64);
        Ok(read)
    }
}

pub fn array(file: File) -> Member {
    let bytes = Part { file: Arc::new(file), position: 0, left: u64::MAX };
    let stored = Stored { name: "values".into(), bytes, is_deflated: false, checksum: None };
    Member::new("", || Arrays::open(vec![stored]))
}

pub fn archive(file: File) -> Result<Vec<Member>, String> {
    let file = Arc::new(file);
    let mut arrays = list(&file).map_err(|error| format!("it is damaged or cut short: {error}"))?;
    let table =
        |stored: &Stored| Some(stored.name.strip_suffix(OFFSETS)?.strip_suffix('.')?.to_owned());
    let mut members = Vec::new();
    for name in Vec::from_iter(arrays.iter().filter_map(table)) {
        let prefix = format!("{name}.");
        let mut own: Vec<_> =
            arrays.extract_if(.., |stored| stored.name.starts_with(&prefix)).collect();
        own.iter_mut().for_each(|stored| stored.name.replace_range(..prefix.len(), ""));
        members.push(Member::new(&name, || Arrays::open(own)));
    }
    if !arrays.is_empty() {
        members.push(Member::new("", || Arrays::open(arrays)));
    }
    let refusal = "it is a zip archive without NumPy arrays; save a spreadsheet as CSV";
    if members.is_empty() { Err(refusal.into()) } else { Ok(members) }
}

fn list(file: &Arc<File>) -> io::Result<Vec<Stored>> {
    let (mut archive, mut arrays) = (ZipArchive::new(BufReader::new(&**file))?, Vec::new());
    for position in 0..archive.len() {
        let entry = archive.by_index_raw(position)?;
        if let Some(name) = entry.name().strip_suffix(".npy") {
            arrays.push(Stored {
                name: name.to_owned(),
                bytes: Part {
                    file: file.clone(),
                    position: entry.data_start(),
                    left: entry.compressed_size(),
                },
                is_deflated: entry.compression() != CompressionMethod::Stored,
                checksum: Some(entry.crc32()),
            });
        }
    }
    Ok(arrays)
}

/// An array, or one field of an array of records.
#[derive(Clone)]
struct Layout {
    stored: Stored,
    element: ElementType,
    is_big_endian: bool,
    /// The bytes of one item, and where the value starts in it.
    item: [usize; 2],
    entries: u64,
    /// The length of its second axis.
    width: Option<u32>,
    /// Whether the first axis runs fastest, as in what pandas hands to NumPy.
    is_transposed: bool,
}

struct Arrays {
    columns: Vec<(String, Result<Layout, String>)>,
    offsets: Option<Layout>,
}

impl Arrays {
    fn open(arrays: Vec<Stored>) -> Result<Self, String> {
        let mut columns = Vec::new();
        for stored in &arrays {
            let described = stored.columns(arrays.len() == 1);
            columns.extend(
                described.map_err(|problem| format!("array `{}`: {problem}", stored.name))?,
            );
        }
        let offsets = columns.extract_if(.., |(name, _)| name == OFFSETS).last();
        let offsets =
            offsets.map(|(_, layout)| layout.map_err(|what| format!("`{OFFSETS}` holds {what}")));
        Ok(Self { offsets: offsets.transpose()?, columns })
    }
}

impl Stored {
    /// Its header, and a reader of what follows.
    fn open(&self) -> Result<(npyz::NpyHeader, CrcReader<Box<dyn Read>>), String> {
        let bytes = BufReader::new(self.bytes.clone());
        let mut reader: CrcReader<Box<dyn Read>> = CrcReader::new(if self.is_deflated {
            Box::new(DeflateDecoder::new(bytes))
        } else {
            Box::new(bytes)
        });
        Ok((npy::read_header(&mut reader)?, reader))
    }

    fn columns(&self, is_alone: bool) -> Result<Vec<NamedLayout>, String> {
        let (header, _) = self.open()?;
        let (dtype, mut start) = (header.dtype(), 0);
        let shape = match *header.shape() {
            [entries] => Ok((entries, None)),
            [entries, width @ ..=0xffff_ffff] => Ok((entries, Some(width as u32))),
            _ => Err(format!("an array of {} dimensions", header.shape().len())),
        };
        let mut layout = |own: &DType| {
            let item = [dtype.num_bytes().unwrap_or(0), start];
            start = start.saturating_add(own.num_bytes().unwrap_or(0));
            let known = npy::element(own).filter(|_| item[0] > 0);
            let (element, is_big_endian) =
                known.ok_or_else(|| format!("values of the type {}", own.descr()))?;
            let (entries, width) = shape.clone()?;
            let is_transposed = width.is_some() && header.order() == Order::Fortran;
            Ok(Layout {
                stored: self.clone(),
                element,
                is_big_endian,
                item,
                entries,
                width,
                is_transposed,
            })
        };
        let DType::Record(fields) = &dtype else {
            return Ok(vec![(self.name.clone(), layout(&dtype))]);
        };
        let prefix = if is_alone { String::new() } else { format!("{}.", self.name) };
        Ok(fields
            .iter()
            .map(|field| (format!("{prefix}{}", field.name), layout(&field.dtype)))
            .collect())
    }
}

impl Columns for Arrays {
    fn fields(&self) -> Vec<Field> {
        let field = |(name, layout): &(String, Result<Layout, String>)| {
            let is_list = match layout {
                Ok(Layout { width: Some(_), .. }) if self.offsets.is_some() => {
                    Err("lists of lists".into())
                }
                Ok(layout) => Ok(layout.width.is_some() || self.offsets.is_some()),
                Err(what) => Err(what.clone()),
            };
            Field { name: name.clone(), is_list }
        };
        self.columns.iter().map(field).collect()
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String> {
        let open = |&position: &usize| Values::open(self.columns[position].1.clone()?);
        let mut readers: Vec<Values> = picked.iter().map(open).collect::<Result<_, _>>()?;
        let counts = self.offsets.map(read_counts).transpose()?;
        let (items, origin) = match (&counts, readers.first()) {
            (Some(counts), _) => (counts.iter().copied().map(u64::from).sum(), OFFSETS),
            (None, Some(first)) => (first.layout.entries, &*first.layout.stored.name),
            (None, None) => (0, ""),
        };
        if let Some(Values { layout, .. }) =
            readers.iter().find(|other| other.layout.entries != items)
        {
            let Layout { stored: Stored { name, .. }, entries, .. } = layout;
            return Err(format!("array `{name}` has {entries} rows, and `{origin}` gives {items}"));
        }
        let (entries, mut done) = (counts.as_ref().map_or(items, |counts| counts.len() as u64), 0);
        Ok(in_blocks(entries, move |entries| {
            let counts = counts.as_ref().map(|counts| &counts[done..done + entries]);
            done += entries;
            let read = |values: &mut Values| {
                let counts = counts
                    .map(<[u32]>::to_vec)
                    .or(values.layout.width.map(|width| vec![width; entries]));
                let items = counts
                    .as_ref()
                    .map_or(entries as u64, |counts| counts.iter().copied().map(u64::from).sum());
                Ok(Array { cells: values.read(items)?, counts })
            };
            readers.iter_mut().map(read).collect()
        }))
    }
}

fn read_counts(offsets: Layout) -> Result<Vec<u32>, String> {
    let entries = offsets.entries;
    let cells = Values::open(offsets)?.read(entries)?;
    let count = |end: usize| u32::try_from(cells.integer(end)? - cells.integer(end - 1)?).ok();
    let counts = (1..cells.len()).map(count).collect::<Option<_>>();
    let counts = counts.filter(|_| cells.len() > 0 && cells.integer(0) == Some(0));
    counts.ok_or_else(|| format!("`{OFFSETS}` must hold whole numbers that rise from 0"))
}

struct Values {
    layout: Layout,
    reader: CrcReader<Box<dyn Read>>,
    left: u64,
}

impl Values {
    fn open(layout: Layout) -> Result<Self, String> {
        let left = layout.entries.saturating_mul(layout.width.unwrap_or(1).into());
        let values = Self { reader: layout.stored.open()?.1, left, layout };
        if values.layout.is_transposed { values.transposed() } else { Ok(values) }
    }

    /// The same values entry by entry, from memory.
    fn transposed(mut self) -> Result<Self, String> {
        let cells = self.read(self.left)?;
        let (mut layout, len) = (self.layout, cells.len());
        let (entries, width) = (layout.entries as usize, layout.width.unwrap_or(1) as usize);
        let bytes = match cells.select((0..len).map(|item| item % width * entries + item / width)) {
            Cells::Numbers(_, bytes) => bytes,
            Cells::Words(_) => Vec::new(),
        };
        (layout.is_big_endian, layout.item, layout.stored.checksum) =
            (false, [layout.element.size(), 0], None);
        Ok(Self {
            layout,
            reader: CrcReader::new(Box::new(io::Cursor::new(bytes))),
            left: len as u64,
        })
    }

    fn read(&mut self, items: u64) -> Result<Cells, String> {
        let Layout { stored, element, is_big_endian, item: [stride, start], .. } = &self.layout;
        let damaged = |how: &str| format!("array `{}` is damaged: {how}", stored.name);
        self.left = self.left.saturating_sub(items);
        let (len, mut bytes) = (items.saturating_mul(*stride as u64), Vec::new());
        let mut reader = self.reader.by_ref().take(len.saturating_add((self.left == 0).into()));
        if reader.read_to_end(&mut bytes).map_err(|error| damaged(&error.to_string()))? as u64
            != len
        {
            return Err(damaged("its data do not fit its shape"));
        }
        if self.left == 0 && stored.checksum.is_some_and(|sum| sum != self.reader.crc().sum()) {
            return Err(damaged("its checksum is wrong"));
        }
        if *stride != element.size() {
            bytes = bytes
                .chunks_exact(*stride)
                .flat_map(|item| &item[*start..][..element.size()])
                .copied()
                .collect();
        }
        if *is_big_endian {
            bytes.chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
        }
        Ok(Cells::Numbers(*element, bytes))
    }
}
