//! Finding the header under any titles and comments, and with it the delimiter.

use ::csv::ReaderBuilder;
use coincide_core::table::{Column, Schema};

use super::{EVENT, Problem};
use crate::files::text::excerpt;

const MAX_LINES_BEFORE_HEADER: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

const DELIMITERS: [Delimiter; 5] = [
    Delimiter::Byte(b','),
    Delimiter::Byte(b';'),
    Delimiter::Byte(b'\t'),
    Delimiter::Byte(b'|'),
    Delimiter::Spaces,
];

pub struct Header {
    /// The offset of the line after it.
    pub end: usize,
    pub delimiter: Delimiter,
    /// The number of fields, up to the last one with a name.
    pub width: usize,
    /// The field that holds the event.
    pub event: usize,
    /// The wanted columns that the file has, each with its field.
    pub columns: Vec<(usize, Column)>,
}

/// One line, split by one delimiter.
struct Candidate {
    start: usize,
    end: usize,
    delimiter: Delimiter,
    names: Vec<String>,
}

impl Header {
    /// Of the lines above the first row of numbers, the header is the one that names the most
    /// required columns. The later line wins a tie, since a title or a comment can name them too.
    pub fn find(text: &str, schema: &Schema) -> Result<Self, Problem> {
        let required = schema.columns.iter().filter(|column| !column.optional);
        let required: Vec<&str> =
            [EVENT].into_iter().chain(required.map(|column| &*column.name)).collect();
        let score = |line: &Candidate| {
            let named = required.iter().filter(|name| line.positions(name).next().is_some());
            (named.count(), !text[line.start..].starts_with('#'))
        };

        let (mut best, mut start) = (None::<Candidate>, 0);
        for line in text.split_inclusive('\n').take(MAX_LINES_BEFORE_HEADER) {
            let splits = DELIMITERS.map(|delimiter| Candidate::new(line, start, delimiter));
            start += line.len();
            let is_row = !line.starts_with('#')
                && splits.iter().any(|split| split.numbers() + 1 >= required.len());
            if is_row && best.as_ref().is_some_and(|best| score(best).0 > 0) {
                break;
            }
            // Of equal splits, `max_by_key` keeps the last, and the first is the usual one.
            let split = splits.into_iter().rev().max_by_key(|split| score(split).0);
            let is_better = |split: &Candidate| match &best {
                Some(best) => score(split).0 > 0 && score(split) >= score(best),
                None => !split.names.is_empty(),
            };
            best = split.filter(is_better).or(best);
        }
        let needed = format!("the header must name {}", required.join(", "));
        let best = best.ok_or_else(|| (0, format!("the file is empty; {needed}")))?;
        let start = best.start;
        best.into_header(schema, &needed).map_err(|problem| (start, problem))
    }
}

impl Candidate {
    fn new(line: &str, start: usize, delimiter: Delimiter) -> Self {
        // NumPy writes the header as a comment.
        let bare = line.strip_prefix('#').unwrap_or(line);
        let name = |field: &str| field.trim().trim_matches('"').trim().to_owned();
        let mut names: Vec<String> = match delimiter {
            Delimiter::Spaces => bare.split_whitespace().map(name).collect(),
            Delimiter::Byte(byte) => {
                let mut reader = ReaderBuilder::new()
                    .delimiter(byte)
                    .has_headers(false)
                    .from_reader(bare.as_bytes());
                let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
                record.iter().map(name).collect()
            }
        };
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Self { start, end: start + line.len(), delimiter, names }
    }

    fn positions(&self, wanted: &str) -> impl Iterator<Item = usize> {
        (0..self.names.len())
            .filter(move |&position| self.names[position].eq_ignore_ascii_case(wanted))
    }

    fn numbers(&self) -> usize {
        self.names.iter().filter(|name| name.replace(',', ".").parse::<f64>().is_ok()).count()
    }

    fn into_header(self, schema: &Schema, needed: &str) -> Result<Header, String> {
        let find = |name: &str| match self.positions(name).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [position] => Ok(Some(position)),
            [first, second, ..] => {
                Err(format!("fields {} and {} are both called `{name}`", first + 1, second + 1))
            }
        };
        let missing = |name: &str| {
            let present: Vec<String> =
                self.names.iter().take(40).map(|name| format!("`{}`", excerpt(name))).collect();
            format!("there is no column `{name}` among {}; {needed}", present.join(", "))
        };
        let event = find(EVENT)?.ok_or_else(|| missing(EVENT))?;
        let mut columns = Vec::new();
        for column in &schema.columns {
            match find(&column.name)? {
                Some(position) => columns.push((position, column.clone())),
                None if column.optional => {}
                None => return Err(missing(&column.name)),
            }
        }
        Ok(Header {
            end: self.end,
            delimiter: self.delimiter,
            width: self.names.len(),
            event,
            columns,
        })
    }
}
