//! Finds the header of a chain's input below any titles and comments, and with it the delimiter.

use coincide_core::table::Schema;

use super::error::{CsvError, NeededHeader};
use super::line::{Delimiter, Line};
use super::numbers::is_number;

/// The name of the column that says which event a row belongs to.
pub const EVENT: &str = "event";

pub const MAX_LINES_BEFORE_HEADER: usize = 1000;

const DELIMITERS: [Delimiter; 5] = [
    Delimiter::Byte(b','),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b'|'),
    Delimiter::Spaces,
];

pub struct Header {
    /// The offset of the line after the header.
    pub end: usize,
    pub delimiter: Delimiter,
    /// The number of fields, up to the last one with a name.
    pub width: usize,
    /// The field that holds the event, unless the file is one event.
    pub event: Option<usize>,
    /// The name of each field. Only a chain's input has these.
    pub names: Vec<String>,
    /// Whether the file has no header, so that this one is inferred from its rows.
    pub is_implied: bool,
    /// The wanted columns that the file has: each one's field, and its position among the wanted.
    pub columns: Vec<(usize, usize)>,
}

impl Header {
    /// Finds the line that names every required column, and `event` if that is given. A title or a comment
    /// can name them too, so among such lines above the first row, the header is the last one that is as
    /// wide as that row. An error comes with its offset in `text`.
    pub fn find(
        text: &str,
        schema: &Schema,
        event: Option<&str>,
    ) -> Result<Self, (usize, CsvError)> {
        let required = schema.columns.iter().filter(|column| !column.optional);
        let required: Vec<&str> =
            event.into_iter().chain(required.map(|column| &*column.name)).collect();
        let named = |line: &Line<'_>| {
            required.iter().filter(|name| positions(line, name).next().is_some()).count()
        };

        let (mut lines, mut first_row, mut start) = (Vec::<Line<'_>>::new(), None, 0);
        let mut complete_delimiters = Vec::new();
        for line in text.split_inclusive('\n').take(MAX_LINES_BEFORE_HEADER) {
            let split = |delimiter| Line::new(line, start, delimiter);
            if complete_delimiters.iter().any(|&delimiter| starts_a_table(&split(delimiter))) {
                first_row = Some(DELIMITERS.map(split));
                break;
            }
            // Of equal splits, `max_by_key` keeps the last, and the first is the usual one.
            let splits = DELIMITERS.map(|delimiter| split(delimiter).uncommented());
            let best = splits.into_iter().rev().max_by_key(named);
            if let Some(best) = best.filter(|_| !line.trim().is_empty()) {
                if named(&best) == required.len() && !complete_delimiters.contains(&best.delimiter)
                {
                    complete_delimiters.push(best.delimiter);
                }
                lines.push(best);
            }
            start += line.len();
        }

        let columns = required.iter().map(|&name| name.to_owned()).collect();
        let needed = NeededHeader { columns, is_optional: event.is_none() };
        if event.is_none() {
            let implied = || Self::implied(&lines, schema);
            if let Some(header) = complete_delimiters.is_empty().then(implied).flatten() {
                return Ok(header);
            }
        }
        let fits = |line: &Line<'_>| {
            let mut splits = first_row.iter().flatten();
            splits
                .any(|row| (row.delimiter, row.fields.len()) == (line.delimiter, line.fields.len()))
        };
        let best = lines
            .iter()
            .filter(|line| named(line) > 0)
            .max_by_key(|line| (named(line), fits(line), !line.starts_with_hash()));
        let best = best.or(lines.iter().find(|line| !line.fields.is_empty()));
        let best = best.ok_or_else(|| (0, CsvError::NoHeader(needed.clone())))?;
        let header =
            Self::named(best, schema, event, &needed).map_err(|problem| (best.start, problem))?;
        let mut above = lines.iter().take_while(|line| line.start < best.start);
        let is_row = |line: &&Line<'_>| {
            let row = line.split_by(best.delimiter);
            let is_cell = |field: usize| row.fields.get(field).is_some_and(|cell| is_number(cell));
            let cells = header.read_fields().filter(|&field| is_cell(field)).count();
            !row.starts_with_hash()
                && header.fits(&row.fields)
                && 2 * cells > header.read_fields().count()
        };
        match above.find(is_row) {
            Some(row) => Err((row.start, CsvError::RowBeforeHeader)),
            None => Ok(header),
        }
    }

    /// Whether a line has as many fields as the header, apart from empty ones beyond it.
    pub fn fits(&self, fields: &[&str]) -> bool {
        let beyond = fields.get(self.width..);
        beyond.is_some_and(|beyond| beyond.iter().all(|field| field.trim_start().is_empty()))
    }

    /// The fields whose values are used.
    pub fn read_fields(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|(field, _)| *field).chain(self.event)
    }

    /// Infers the header of a file that has only comments and titles above a row with one number for each
    /// required column.
    fn implied(lines: &[Line<'_>], schema: &Schema) -> Option<Self> {
        let required = (0..schema.columns.len()).filter(|&column| !schema.columns[column].optional);
        let columns: Vec<_> = required.enumerate().collect();
        // A row may have one bad cell, which its reader will name.
        let numbers_in_row = |line: &Line<'_>, delimiter| {
            let row = line.split_by(delimiter);
            Some(row.numbers())
                .filter(|numbers| row.fields.len() == columns.len() && numbers + 1 >= columns.len())
                .filter(|_| !row.starts_with_hash())
        };
        let (row, delimiter) = lines.iter().enumerate().find_map(|(position, line)| {
            let splits =
                DELIMITERS.map(|delimiter| Some((numbers_in_row(line, delimiter)?, delimiter)));
            let best = splits.into_iter().rev().flatten().max_by_key(|(numbers, _)| *numbers);
            Some((position, best?.1))
        })?;

        // Whatever follows the last title and the gap under it is judged as rows are.
        let (mut end, mut is_under_title) = (0, false);
        for line in &lines[..row] {
            let is_header = line.fields.len() == columns.len()
                && columns.iter().any(|&(_, column)| {
                    positions(line, &schema.columns[column].name).next().is_some()
                });
            let is_letter = |first: char| first.is_alphabetic() || !first.is_ascii();
            match line.split_by(delimiter).fields[..] {
                _ if is_header => return None,
                _ if line.starts_with_hash() => {}
                [] if is_under_title => end = line.end(),
                [] => {}
                [words] if words.starts_with(is_letter) && !is_number(words) => {
                    (end, is_under_title) = (line.end(), true);
                }
                // Anything else may be a damaged row, or a header of other columns.
                _ => return None,
            }
        }
        let (width, names) = (columns.len(), Vec::new());
        Some(Self { end, delimiter, width, event: None, names, is_implied: true, columns })
    }

    fn named(
        line: &Line<'_>,
        schema: &Schema,
        event: Option<&str>,
        needed: &NeededHeader,
    ) -> Result<Self, CsvError> {
        let find = |name: &str| match positions(line, name).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [position] => Ok(Some(position)),
            [first, second, ..] => Err(CsvError::DuplicateName {
                name: name.into(),
                first: first + 1,
                second: second + 1,
            }),
        };
        let missing = |name: &str| CsvError::MissingColumn {
            column: name.into(),
            found: line.fields.iter().map(|&field| field.to_owned()).collect(),
            needed: needed.clone(),
        };
        let event_field = find(event.unwrap_or(EVENT))?;
        if let Some(name) = event.filter(|_| event_field.is_none()) {
            return Err(missing(name));
        }
        let mut columns = Vec::new();
        for (wanted, column) in schema.columns.iter().enumerate() {
            match find(&column.name)? {
                Some(position) => columns.push((position, wanted)),
                None if column.optional => {}
                None => return Err(missing(&column.name)),
            }
        }
        Ok(Self {
            end: line.end(),
            delimiter: line.delimiter,
            width: line.fields.len(),
            event: event_field,
            names: line.fields.iter().map(|&name| name.to_owned()).collect(),
            is_implied: false,
            columns,
        })
    }
}

fn positions(line: &Line<'_>, wanted: &str) -> impl Iterator<Item = usize> {
    (0..line.fields.len()).filter(move |&field| line.fields[field].eq_ignore_ascii_case(wanted))
}

/// Whether `line` has several fields and a number among them, as a row has and a header has not.
fn starts_a_table(line: &Line<'_>) -> bool {
    !line.starts_with_hash() && line.fields.len() > 1 && line.numbers() > 0
}
