//! Opens a user's file of tables, and tells its format by its first bytes.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::columns::{Columns, FormatError, Inventory, Member, ReadError};
use crate::csv::{self, Text};
use crate::{InputError, names, numpy, text};

/// The extensions of the files that count as tables when a folder is searched.
pub const EXTENSIONS: [&str; 12] = [
    "csv", "tsv", "csv.gz", "tsv.gz", "parquet", "pq", "arrow", "arrows", "feather", "npz", "npy",
    "root",
];

/// The tree that is read from a file with several if none is named. CMS's files keep their events in it.
pub const USUAL_TREE: &str = "Events";

/// An open input file, which can be read more than once.
pub struct Source {
    /// The name of the file in messages.
    pub shown: String,
    contents: Contents,
}

enum Contents {
    File(File),
    Embedded(&'static [u8]),
}

/// A format that is recognised by its first bytes, but is not read.
#[derive(Debug, thiserror::Error)]
enum UnsupportedFormat {
    #[error("it is Feather 1; save it as version 2")]
    Feather1,
    #[error("it is an encrypted Parquet file; decrypt it first")]
    Encrypted,
    #[error("it is packed with bzip2, xz or zstd; unpack it, or use gzip")]
    Compressed,
    #[cfg(not(feature = "columnar"))]
    #[error("ROOT, Parquet and Arrow need coincide's feature `formats`")]
    NotBuiltIn,
}

impl FormatError for UnsupportedFormat {}

/// What a file turns out to hold.
pub(crate) enum Opened {
    Text(Text),
    Tables(Vec<Member>),
}

impl Source {
    /// Opens `path`, where `-` stands for standard input. A pipe is first copied to a temporary file.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(if path == "-" { Path::new("/dev/stdin") } else { path })?;
        // It may be read twice, or from its end.
        if !file.metadata()?.is_file() {
            let mut copy = tempfile::tempfile()?;
            let mut start = Vec::new();
            file.by_ref().take(64).read_to_end(&mut start)?;
            // Nothing that can be read starts so, and a device of zeros would fill the disk.
            let rest = if start == [0; 64] { 0 } else { u64::MAX };
            io::copy(&mut start.chain(file.take(rest)), &mut copy)?;
            file = copy;
        }
        Ok(Self { shown: path.display().to_string(), contents: Contents::File(file) })
    }

    /// Opens a path that the user has given, and names it in the error.
    pub fn open_given(path: &Path) -> Result<Self, InputError> {
        Self::open(path).map_err(|error| InputError::at(path.display(), error))
    }

    /// A text file that is built into the program, and that messages call `shown`.
    pub fn embedded(shown: String, text: &'static [u8]) -> Self {
        Self { shown, contents: Contents::Embedded(text) }
    }

    /// Reports `problem` in this file.
    pub fn error(&self, problem: impl std::fmt::Display) -> InputError {
        InputError::at(&self.shown, problem)
    }

    /// Reads the first bytes of the file, up to `limit`.
    pub fn start(&self, limit: usize) -> Result<Vec<u8>, InputError> {
        let mut bytes = Vec::new();
        let read = match &self.contents {
            Contents::File(file) => {
                let mut file = file;
                file.rewind().and_then(|()| file.take(limit as u64).read_to_end(&mut bytes))
            }
            Contents::Embedded(text) => text.take(limit as u64).read_to_end(&mut bytes),
        };
        read.map(|_| bytes).map_err(|error| self.error(error))
    }

    fn ends_with(&self, magic: &[u8; 4]) -> bool {
        let (Contents::File(file), mut end) = (&self.contents, [0; 4]) else { return false };
        let read = file
            .metadata()
            .and_then(|found| file.read_exact_at(&mut end, found.len().saturating_sub(4)));
        read.is_ok() && end == *magic
    }

    /// Whether the file starts with a JSON object, or its name ends in `.json`.
    pub fn is_json(&self) -> bool {
        let start = self.start(64).unwrap_or_default();
        let is_object =
            text::decode(&start, "").is_ok_and(|text| text.trim_start().starts_with('{'));
        is_object || self.shown.ends_with(".json")
    }

    /// Starts to read the file from its beginning. Any earlier reader must have finished, because they
    /// share one position.
    pub(crate) fn read(&self) -> Result<Opened, InputError> {
        let file = match &self.contents {
            Contents::File(file) => file,
            Contents::Embedded(text) => {
                return Ok(Opened::Text(Text::new(&self.shown, *text, None)?));
            }
        };
        let reopen = || {
            file.try_clone()
                .and_then(|mut file| file.rewind().map(|()| file))
                .map_err(|error| self.error(error))
        };
        let members = match &self.start(8)?[..] {
            [b'P', b'K', 3 | 5, 4 | 6, ..] => numpy::archive::tables(reopen()?),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(vec![numpy::archive::array(reopen()?)]),
            [b'F', b'E', b'A', b'1', ..] => Err(UnsupportedFormat::Feather1.into()),
            [b'P', b'A', b'R', b'E', ..] if self.ends_with(b"PARE") => {
                Err(UnsupportedFormat::Encrypted.into())
            }
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..]
            | [0xfd, b'7', b'z', b'X', b'Z', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..] => Err(UnsupportedFormat::Compressed.into()),
            start => match self.columnar(start, reopen()?) {
                Some(members) => members,
                None if start.starts_with(b"\x1f\x8b") => {
                    // The handles share one position, and the decoder starts to read at once.
                    let (handle, unpacked) =
                        (reopen()?, MultiGzDecoder::new(BufReader::new(reopen()?)));
                    return Ok(Opened::Text(Text::new(&self.shown, unpacked, Some(handle))?));
                }
                None => {
                    return Ok(Opened::Text(Text::new(&self.shown, reopen()?, Some(reopen()?))?));
                }
            },
        };
        members.map(Opened::Tables).map_err(|problem| self.error(problem))
    }

    #[cfg(feature = "columnar")]
    fn columnar(&self, start: &[u8], file: File) -> Option<Result<Vec<Member>, ReadError>> {
        use crate::arrow::Batches;
        let open = match start {
            [b'r', b'o', b'o', b't', 0, ..] => {
                return Some(crate::root::members(file));
            }
            [b'P', b'A', b'R', b'1', ..] => Batches::parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Batches::arrow_file,
            [0xff, 0xff, 0xff, 0xff, ..] => Batches::arrow_stream,
            _ => return None,
        };
        Some(Ok(vec![Member::new("", move || open(file))]))
    }

    #[cfg(not(feature = "columnar"))]
    fn columnar(&self, start: &[u8], _: File) -> Option<Result<Vec<Member>, ReadError>> {
        let starts: [&[u8]; 4] = [b"root\0", b"PAR1", b"ARROW1", &[0xff; 4]];
        let refusal = || Err(UnsupportedFormat::NotBuiltIn.into());
        starts.iter().any(|known| start.starts_with(known)).then(refusal)
    }

    /// Whether its first bytes are those of a format that holds nothing but tables and objects.
    pub fn is_binary_table(&self) -> Result<bool, InputError> {
        let (start, known) = (self.start(8)?, [&b"root\0"[..], b"PAR1", b"ARROW1", b"\x93NUMPY"]);
        Ok(known.iter().any(|known| start.starts_with(known)))
    }

    /// Lists everything that the file holds, and says whether it is text, whose cells come as words.
    pub fn inventory(&self) -> Result<(Inventory, bool), InputError> {
        let mut objects = Vec::new();
        if let Contents::File(file) = &self.contents {
            let file = file.try_clone().map_err(|error| self.error(error))?;
            match &self.start(8)?[..] {
                #[cfg(feature = "columnar")]
                [b'r', b'o', b'o', b't', 0, ..] => {
                    let found = crate::root::inventory(file);
                    return Ok((found.map_err(|problem| self.error(problem))?, false));
                }
                [b'P', b'K', 3, 4, ..] => {
                    objects = numpy::archive::objects(file).map_err(|why| self.error(why))?;
                }
                _ => {}
            }
        }
        Ok(match self.read()? {
            Opened::Tables(tables) => {
                (Inventory { tables, objects, ..Inventory::default() }, false)
            }
            Opened::Text(text) => {
                let table = csv::AnyTable::new(text)?;
                (
                    Inventory {
                        tables: vec![Member::new("", || Ok::<_, ReadError>(table))],
                        ..Inventory::default()
                    },
                    true,
                )
            }
        })
    }

    /// Opens the table that `tree` names. Without one, it opens the only table, or else the one called
    /// `table`, or else [`USUAL_TREE`].
    pub(crate) fn choose(
        &self,
        mut members: Vec<Member>,
        tree: Option<&str>,
        table: &str,
    ) -> Result<Box<dyn Columns>, InputError> {
        let names: Vec<&str> = members.iter().map(|member| &*member.name).collect();
        let position = |wanted: &str| names.iter().position(|name| *name == wanted);
        let position = match tree {
            Some(tree) if names != [""] => {
                position(tree).ok_or_else(|| self.error(names::missing("tree", tree, &names)))?
            }
            _ if names.len() == 1 => 0,
            _ => position(table)
                .or(position(USUAL_TREE))
                .ok_or_else(|| self.several_tables(&names))?,
        };
        members.swap_remove(position).open().map_err(|error| self.error(error))
    }

    /// The error for a file that has the tables `names`, when nothing says which of them to read.
    pub fn several_tables(&self, names: &[&str]) -> InputError {
        let names = names::listed("", names);
        self.error(format!("it has several tables; pick one of {names} with --tree"))
    }
}
