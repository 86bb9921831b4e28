//! Reads a chain's input, which is one file or a folder with a file for each of the chain's tables.
//!
//! [`Sources`] opens the files, and a [`Stream`] gives their events in batches. The rows come from
//! `delimited` for text and from [`typed`] for every other format.

mod cast;
pub mod chunk;
mod delimited;
mod error;
mod identity;
mod loaded;
mod request;
mod stream;
pub mod typed;

use std::path::{Path, PathBuf};

use coincide_core::table::{Column, Schema};

use crate::InputError;
use crate::csv::EVENT;
use crate::mapping::{ENTRY, Picks};
use crate::source::{EXTENSIONS, Opened, Source};
use chunk::Origin;
pub use loaded::Input;
use request::Request;
use stream::Reader;
pub use stream::{MAX_CASE_ROWS, Next, Stream};

/// The path of each table's file in an input at `path`, if all the files have this `extension`.
pub fn paths<'a>(path: &Path, schema: &'a Schema, extension: &str) -> Vec<(PathBuf, &'a Schema)> {
    match schema.related.is_empty() {
        true => vec![(path.to_owned(), schema)],
        false => schema
            .all()
            .map(|table| (path.join(format!("{}.{extension}", table.name)), table))
            .collect(),
    }
}

/// Finds the file that each table is read from, in whichever format it exists. One file may hold all
/// tables.
pub fn find(path: &Path, schema: &Schema) -> Result<Vec<PathBuf>, InputError> {
    let in_folder = |table: &Schema| {
        let [usual, others @ ..] =
            EXTENSIONS.map(|extension| path.join(format!("{}.{extension}", table.name)));
        let mut found = [&usual].into_iter().chain(&others).filter(|file| file.exists());
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(InputError::at(
                one.display(),
                format!("{} is the same table; move one of them away", other.display()),
            )),
            (only, _) => Ok(only.unwrap_or(&usual).clone()),
        }
    };
    if schema.related.is_empty() && path.is_dir() {
        return Err(InputError::at(
            path.display(),
            "it is a folder, and this chain reads one file",
        ));
    }
    let is_one_file = schema.related.is_empty() || path.is_file();
    schema
        .all()
        .map(|table| if is_one_file { Ok(path.to_owned()) } else { in_folder(table) })
        .collect()
}

/// The open files of an input, which can be read more than once.
pub struct Sources {
    /// The file of each table, with the main table first.
    pub paths: Vec<PathBuf>,
    shown: String,
    files: Vec<Source>,
    schema: Schema,
    picks: Picks,
    /// Whether the input belongs to a blessed case. Its hashes then show any change in how it is read, so
    /// what the file leaves ambiguous need not be refused.
    pub is_pinned: bool,
}

impl Sources {
    /// Finds the files of the input at `path`, and opens each by calling `open`.
    pub fn open(
        path: &Path,
        schema: &Schema,
        picks: &Picks,
        open: impl Fn(&Path) -> Result<Source, InputError>,
    ) -> Result<Self, InputError> {
        let paths = find(path, schema)?;
        let files = paths.iter().map(|path| open(path)).collect::<Result<_, _>>()?;
        Ok(Self {
            paths,
            shown: path.display().to_string(),
            files,
            schema: schema.clone(),
            picks: picks.clone(),
            is_pinned: false,
        })
    }

    /// Starts to read the events from the beginning. Any earlier stream must have been dropped.
    pub fn stream(&self) -> Result<Stream<'_>, InputError> {
        let readers =
            self.files.iter().zip(self.schema.all()).map(|(file, table)| self.reader(file, table));
        Ok(Stream::new(&self.shown, readers.collect::<Result<_, _>>()?))
    }

    fn reader(&self, file: &Source, table: &Schema) -> Result<Reader, InputError> {
        let (wanted, picks) = (self.picks.renamed(table), &self.picks);
        let event = picks.mapping(table, EVENT).map(|mapping| &*mapping.source);
        let request = Request { wanted: &wanted, event, is_pinned: self.is_pinned };
        let opened = file.read()?;
        let origin =
            Origin { path: file.shown.clone(), is_text: matches!(opened, Opened::Text(_)) };
        let (present, chunks) = match opened {
            Opened::Text(_) if self.paths.len() > 1 && self.paths[0] == self.paths[1] => {
                let names: Vec<_> =
                    self.schema.all().map(|table| format!("{}.csv", table.name)).collect();
                return Err(file.error(format!("it must be a folder with {}", names.join(", "))));
            }
            Opened::Text(_) if event == Some(ENTRY) => {
                return Err(file.error(format!(
                    "{ENTRY} counts the entries of a file of lists, and text has none"
                )));
            }
            Opened::Text(text) => delimited::read(text, &request)?,
            Opened::Tables(members) => {
                let columns = file.choose(members, picks.tree.as_deref(), &table.name)?;
                typed::read(columns, &request, &origin).map_err(|error| file.error(error))?
            }
        };
        let schema = Schema::new(
            &table.name,
            &table.row,
            present.iter().map(|&position| table.columns[position].clone()),
        );
        let scale =
            |column: &Column| Some((picks.mapping(table, &column.name)?.scale?, column.element));
        let scales: Vec<_> = schema.columns.iter().map(scale).collect();
        let scaled = chunks.map(move |chunk| {
            let mut chunk = chunk?;
            for (bytes, scale) in chunk.columns.iter_mut().zip(&scales) {
                scale.iter().for_each(|(scale, element)| scale.apply(*element, bytes));
            }
            Ok(chunk)
        });
        Ok(Reader::new(schema, origin, Box::new(scaled)))
    }
}
