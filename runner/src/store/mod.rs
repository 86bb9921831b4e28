//! The data of a recording. Each file is named by the hash of its contents, so nothing is stored twice, and damage
//! cannot go unnoticed.
//!
//! A buffer is cut into [pieces](Piece). One that has several also has a file that lists them.

mod ranges;

use std::collections::HashSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use coincide_formats::InputError;
use coincide_formats::output::cannot_write;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use ranges::Ranges;

/// The version of the recordings that this release reads and writes.
pub const FORMAT: u32 = 1;
/// The size of every piece but a buffer's last.
pub const PIECE_BYTES: usize = 256 << 10;
/// The folder of a recording that holds its data.
pub const DATA_FOLDER: &str = "data";
/// The file that marks a folder as a recording.
pub const HEADING_FILE: &str = "recording.json";
/// Each data file starts with this. CBOR follows.
const HEADING: &[u8] = b"coincide data 1\n";
const MAX_FILE_BYTES: usize = 1 << 30;

/// What [`HEADING_FILE`] holds.
#[derive(Serialize, Deserialize)]
pub struct Heading {
    /// The version of the recording.
    pub format: u32,
    /// A warning to whoever passes the folder on.
    pub notice: String,
    /// The command line that was run.
    pub program: String,
    /// The device that has run the launches.
    pub device: String,
    /// The pattern for the kernels that were recorded.
    pub kernels: Option<String>,
    /// The most launches of each kernel that were recorded.
    pub limit: Option<u64>,
}

impl Heading {
    /// That of the recording in `folder`.
    pub fn read(folder: &Path) -> Result<Self, InputError> {
        let file = folder.join(HEADING_FILE);
        let contents = coincide_formats::read(&file, MAX_FILE_BYTES)
            .map_err(|error| InputError::at(file.display(), error))?;
        serde_json::from_slice(&contents).map_err(|_| damaged(&file))
    }
}

/// The hash of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "serde_bytes")] [u8; 16]);

impl Digest {
    /// That of some `contents`.
    pub fn of(contents: &[u8]) -> Self {
        let hash = blake3::hash(contents);
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    /// The path of the data file that has it, from the recording's folder.
    pub fn path(self) -> String {
        format!("{DATA_FOLDER}/{self}")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Part of a buffer. Its offsets count from its own start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Piece {
    /// Its bytes, with zeros for those that are undefined. It is empty if all are.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The bytes that nothing had written, or that held undefined values.
    pub undefined: Ranges,
    /// The words that held addresses.
    pub pointers: Vec<Pointer>,
}

impl Piece {
    /// The first of its defined bytes that is another in `bytes`.
    pub fn first_difference(&self, bytes: &[u8]) -> Option<usize> {
        let defined = Ranges::first(self.bytes.len()).without(&self.undefined);
        let mut differing =
            defined.iter().filter(|run| self.bytes[run.clone()] != bytes[run.clone()]);
        differing.next()?.find(|&offset| self.bytes[offset] != bytes[offset])
    }
}

/// A word that held an address.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    /// Where the word starts.
    pub at: usize,
    /// The name of the buffer that it pointed into.
    pub buffer: String,
    /// Its distance from that buffer's start.
    pub offset: i64,
}

/// The bytes of each piece of a buffer that has `len` bytes.
pub fn piece_ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(PIECE_BYTES).map(move |start| start..len.min(start + PIECE_BYTES))
}

/// Says that `file` is not as it was written.
pub fn damaged(file: &Path) -> InputError {
    InputError::at(
        file.display(),
        "this file of the recording is damaged; restore it, or record the program again",
    )
}

/// The contents of a `file` that must have this `hash`.
pub fn read_checked(file: &Path, hash: &str) -> Result<Vec<u8>, InputError> {
    let contents = coincide_formats::read(file, MAX_FILE_BYTES)
        .map_err(|error| InputError::at(file.display(), error))?;
    if Digest::of(&contents).to_string() == hash { Ok(contents) } else { Err(damaged(file)) }
}

/// The value in a data `file`.
pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T, InputError> {
    let contents = read_checked(file, &file.file_name().unwrap_or_default().to_string_lossy())?;
    let value = contents.strip_prefix(HEADING).and_then(|rest| ciborium::from_reader(rest).ok());
    value.ok_or_else(|| unfit(file))
}

fn unfit(file: &Path) -> InputError {
    InputError::at(file.display(), "it does not hold what the case says")
}

/// The stored contents of a buffer. Nothing is read until it is needed.
#[derive(Clone, PartialEq, Eq)]
pub struct Stored {
    /// Its only piece, or the list of its pieces.
    pub file: PathBuf,
    /// Its size in bytes.
    pub len: usize,
}

impl Stored {
    /// Whether `other` has the same hash, wherever the two lie.
    pub fn is_like(&self, other: &Self) -> bool {
        self.file.file_name() == other.file.file_name()
    }

    /// The file of each piece.
    pub fn piece_files(&self) -> Result<Vec<PathBuf>, InputError> {
        if self.len <= PIECE_BYTES {
            return Ok(vec![self.file.clone()]);
        }
        let list: Vec<Digest> = read(&self.file)?;
        let files = list.iter().map(|digest| self.file.with_file_name(digest.to_string()));
        (list.len() == self.len.div_ceil(PIECE_BYTES))
            .then(|| files.collect())
            .ok_or_else(|| unfit(&self.file))
    }

    /// Each piece, after its bytes in the buffer.
    pub fn pieces(
        &self,
    ) -> Result<impl Iterator<Item = Result<(Range<usize>, Piece), InputError>> + use<>, InputError>
    {
        Ok(piece_ranges(self.len).zip(self.piece_files()?).map(|(range, file)| {
            let (piece, len) = (read::<Piece>(&file)?, range.len());
            let fits = piece.undefined.end() <= len
                && (piece.bytes.len() == len
                    || piece.bytes.is_empty() && piece.undefined.len() == len)
                && piece
                    .pointers
                    .iter()
                    .all(|pointer| pointer.at.saturating_add(8) <= piece.bytes.len());
            if fits { Ok((range, piece)) } else { Err(unfit(&file)) }
        }))
    }

    /// All of it, as one piece.
    pub fn whole(&self) -> Result<Piece, InputError> {
        let (mut whole, mut undefined) = (Piece::default(), Vec::new());
        for piece in self.pieces()? {
            let (Range { start, end }, piece) = piece?;
            whole.bytes.extend(piece.bytes);
            whole.bytes.resize(end, 0);
            undefined.extend(piece.undefined.iter().map(|run| start + run.start..start + run.end));
            whole
                .pointers
                .extend(piece.pointers.into_iter().map(|it| Pointer { at: start + it.at, ..it }));
        }
        Ok(Piece { undefined: Ranges::from_iter(undefined), ..whole })
    }
}

/// Adds files to a recording. Each appears whole or not at all, and several processes may add the same.
pub struct Writer {
    folder: PathBuf,
    /// What this process writes a file as, until that is whole.
    temporary: PathBuf,
    known: HashSet<Digest>,
    buffer: Vec<u8>,
}

impl Writer {
    /// One for the recording in `folder`, which has its folder for data.
    pub fn new(folder: PathBuf) -> Self {
        let temporary = folder.join(DATA_FOLDER).join(format!("unfinished-{}", std::process::id()));
        Self { folder, temporary, known: HashSet::new(), buffer: Vec::new() }
    }

    /// Writes a file with this `name`, which is a path from the recording's folder.
    pub fn write(&self, name: &str, contents: &[u8]) -> Result<(), InputError> {
        let path = self.folder.join(name);
        let write = || -> io::Result<()> {
            File::create(&self.temporary)?.write_all(contents)?;
            fs::rename(&self.temporary, &path)
        };
        write().map_err(|error| {
            // It would only take up the room that is lacking.
            let _ = fs::remove_file(&self.temporary);
            cannot_write(&path, &error)
        })
    }

    /// Likewise, after making the folders that it lies in.
    pub fn write_below(&self, name: &str, contents: &[u8]) -> Result<(), InputError> {
        coincide_formats::output::create_folder(&self.folder.join(name).with_file_name(""))?;
        self.write(name, contents)
    }

    /// Writes a data file, unless that has been done.
    pub fn add(&mut self, value: &impl Serialize) -> Result<Digest, InputError> {
        self.buffer.clear();
        self.buffer.extend(HEADING);
        ciborium::into_writer(value, &mut self.buffer).expect("a vector takes any value");
        let digest = Digest::of(&self.buffer);
        if !self.known.contains(&digest) {
            self.write(&digest.path(), &self.buffer)?;
            self.known.insert(digest);
        }
        Ok(digest)
    }
}
