//! A chain's input: a file, or a folder with one for each of its tables.

pub mod chunk;
pub mod identity;
mod stream;
pub mod typed;

use std::path::{Path, PathBuf};

use coincide_core::Error;
use coincide_core::table::{Column, Schema, Table};
use indexmap::IndexSet;

pub use stream::{MAX_CASE_ROWS, Next, Stream};

use super::csv::{self, EVENT};
use super::mapping::{ENTRY, Picks};
use super::source::{EXTENSIONS, Opened, Source};
use crate::InputError;
use chunk::{Events, Origin};
use stream::Reader;

/// The file of each table of an input at `path`, if they all have one `extension`.
pub fn paths<'a>(path: &Path, schema: &'a Schema, extension: &str) -> Vec<(PathBuf, &'a Schema)> {
    match schema.related.is_empty() {
        true => vec![(path.to_owned(), schema)],
        false => schema
            .all()
            .map(|table| (path.join(format!("{}.{extension}", table.name)), table))
            .collect(),
    }
}

/// The file that each table is read from, in whichever format it is there. One file may hold all.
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

/// What is wanted of one table's file.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// With the file's names.
    pub wanted: &'a Schema,
    /// The source of `event`, if the user has given one.
    pub event: Option<&'a str>,
    /// Whether hashes will show if it is read otherwise than when its case was blessed. What the file
    /// leaves open is then settled, and need not be refused.
    pub is_pinned: bool,
}

/// The open files of an input, which can be read more than once.
pub struct Sources {
    pub paths: Vec<PathBuf>,
    shown: String,
    files: Vec<Source>,
    schema: Schema,
    picks: Picks,
    /// As in [`Request`].
    pub is_pinned: bool,
}

impl Sources {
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

    pub fn stream(&self) -> Result<Stream<'_>, InputError> {
        let readers =
            self.files.iter().zip(self.schema.all()).map(|(file, table)| self.reader(file, table));
        Ok(Stream::new(self, readers.collect::<Result<_, _>>()?))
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
            Opened::Text(text) => csv::read(text, &request)?,
            Opened::Tables(members) => {
                let columns = file.choose(members, picks.tree.as_deref(), &table.name)?;
                typed::read(columns, &request, &origin).map_err(|problem| file.error(problem))?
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

/// Events in memory.
pub struct Input {
    /// With its related tables.
    pub table: Table,
    /// The files' own number for each event, in the order of first appearance.
    pub ids: Vec<i128>,
    /// The main table's first.
    pub files: Vec<Events>,
}

impl Input {
    fn new(files: Vec<Events>) -> Result<Self, Error> {
        let ids: IndexSet<i128> = files.iter().flat_map(|file| &file.ids).copied().collect();
        let mut tables =
            files.iter().map(|file| in_order(file, &ids)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            table: tables.remove(0).with_related(tables)?,
            ids: ids.into_iter().collect(),
            files,
        })
    }

    /// The error as bad input at its line, if it is about a row.
    pub fn blame(&self, error: &Error) -> Option<InputError> {
        let Error::BadRow { table, event, row, problem } = error else { return None };
        let (file, id) =
            (self.files.iter().find(|file| file.table.schema().name == *table)?, self.ids[*event]);
        let rows = file.event_of_row.iter().zip(&file.places);
        let (_, &place) = rows.filter(|(of, _)| file.ids[**of as usize] == id).nth(*row)?;
        Some(InputError::at(format!("{}: event {id}", file.origin.show(place)), problem))
    }
}

/// A file's table with the events `ids`, of which it may lack some.
fn in_order(file: &Events, ids: &IndexSet<i128>) -> Result<Table, Error> {
    let (table, schema) = (&file.table, file.table.schema());
    if file.ids.iter().eq(ids) {
        return Ok(table.clone());
    }
    let empty = Table::new(schema.clone(), &[0, 0], &vec![[]; schema.columns.len()])?;
    let mut events = vec![empty; ids.len()];
    for (own, id) in file.ids.iter().enumerate() {
        events[ids.get_index_of(id).unwrap_or_default()] = table.select(own..own + 1)?;
    }
    Table::concat(schema, &events.iter().collect::<Vec<_>>())
}
