//! Finding the header under any titles and comments, and with it the delimiter.

use ::csv::ReaderBuilder;
use coincide_core::table::Schema;

use super::{EVENT, is_number};
use crate::files::input::chunk::RUN;
use crate::files::names;

pub const MAX_LINES_BEFORE_HEADER: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

impl Delimiter {
    /// What separates fields once runs of spaces have been made tabs.
    pub fn byte(self) -> u8 {
        match self {
            Self::Byte(byte) => byte,
            Self::Spaces => b'\t',
        }
    }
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
    /// The field that holds the event, unless the file is one event.
    pub event: Option<usize>,
    pub run: Option<usize>,
    /// Whether the file has none, so that this only stands for one.
    pub is_implied: bool,
    /// The wanted columns that the file has: each one's field, and its position among the wanted.
    pub columns: Vec<(usize, usize)>,
}

/// One line, split by one delimiter.
pub struct Candidate {
    pub start: usize,
    pub end: usize,
    delimiter: Delimiter,
    pub names: Vec<String>,
    pub is_comment: bool,
}

impl Header {
    /// The header names every required column. A title or a comment can too, so of those above the
    /// first row, it is the last one that is as wide as that row. A problem comes with its offset.
    pub fn find(
        text: &str,
        schema: &Schema,
        given_event: Option<&str>,
    ) -> Result<Self, (usize, String)> {
        let required = schema.columns.iter().filter(|column| !column.optional);
        let event = given_event.or((!schema.may_be_bare).then_some(EVENT));
        let required: Vec<&str> =
            event.into_iter().chain(required.map(|column| &*column.name)).collect();
        let named = |line: &Candidate| {
            required.iter().filter(|name| line.positions(name).next().is_some()).count()
        };

        let (mut lines, mut first_row, mut start) = (Vec::<Candidate>::new(), None, 0);
        let mut complete_delimiters = Vec::new();
        for line in text.split_inclusive('\n').take(MAX_LINES_BEFORE_HEADER) {
            let split = |delimiter| Candidate::new(line, start, delimiter);
            if complete_delimiters.iter().any(|&delimiter| split(delimiter).starts_a_table()) {
                first_row = Some(line);
                break;
            }
            // Of equal splits, `max_by_key` keeps the last, and the first is the usual one.
            let best = DELIMITERS.map(split).into_iter().rev().max_by_key(named);
            if let Some(best) = best.filter(|best| !best.names.is_empty()) {
                if named(&best) == required.len() && !complete_delimiters.contains(&best.delimiter)
                {
                    complete_delimiters.push(best.delimiter);
                }
                lines.push(best);
            }
            start += line.len();
        }

        let mut needed = format!("the header must name {}", required.join(", "));
        if event.is_none() {
            needed += ", or else be left out of a file that has just those, in that order";
            let implied = || Self::implied(text, &lines, schema);
            if let Some(header) = complete_delimiters.is_empty().then(implied).flatten() {
                return Ok(header);
            }
        }
        let fits = |line: &Candidate| {
            first_row.is_some_and(|row| {
                Candidate::new(row, 0, line.delimiter).names.len() == line.names.len()
            })
        };
        let best = lines
            .iter()
            .filter(|line| named(line) > 0)
            .max_by_key(|line| (named(line), fits(line), !line.is_comment));
        let best =
            best.or(lines.first()).ok_or_else(|| (0, format!("the file is empty; {needed}")))?;
        let header =
            best.to_header(schema, event, &needed).map_err(|problem| (best.start, problem))?;
        let mut above =
            lines.iter().take_while(|line| line.start < best.start).filter(|line| !line.is_comment);
        let is_row = |line: &&Candidate| {
            let fields = Candidate::new(&text[line.start..line.end], 0, best.delimiter).names;
            fields.len() == header.width && fields.iter().all(|field| is_number(field))
        };
        match above.find(is_row) {
            Some(row) => Err((row.start, "this row of numbers comes before the header".into())),
            None => Ok(header),
        }
    }

    /// For a file with only comments and titles above a row of one number for each required column.
    fn implied(text: &str, lines: &[Candidate], schema: &Schema) -> Option<Self> {
        let required = (0..schema.columns.len()).filter(|&column| !schema.columns[column].optional);
        let columns: Vec<_> = required.enumerate().collect();
        let split =
            |line: &Candidate, delimiter| Candidate::new(&text[line.start..line.end], 0, delimiter);
        // A row may have one bad cell, which its reader will name.
        let numbers_in_row = |line: &Candidate, delimiter| {
            let fields = split(line, delimiter).names;
            let numbers = fields.iter().filter(|field| is_number(field)).count();
            Some(numbers).filter(|_| fields.len() == columns.len() && numbers + 1 >= columns.len())
        };
        let (_, delimiter) = lines.iter().filter(|line| !line.is_comment).find_map(|line| {
            let splits =
                DELIMITERS.map(|delimiter| Some((numbers_in_row(line, delimiter)?, delimiter)));
            splits.into_iter().rev().flatten().max_by_key(|(numbers, _)| *numbers)
        })?;
        let (above, row) = lines
            .split_at(lines.iter().position(|line| numbers_in_row(line, delimiter).is_some())?);

        // Anything else may be a damaged row, or a header of other columns.
        let is_title = |line: &Candidate| match &split(line, delimiter).names[..] {
            [words] => words.starts_with(|first: char| first.is_alphabetic() || !first.is_ascii()),
            fields => fields.is_empty(),
        };
        let is_header = |line: &Candidate| {
            line.names.len() == columns.len()
                && columns.iter().any(|&(_, column)| {
                    line.positions(&schema.columns[column].name).next().is_some()
                })
        };
        let (end, width) = (row[0].start, columns.len());
        (above.iter().all(|line| (line.is_comment || is_title(line)) && !is_header(line)))
            .then_some(Self {
                end,
                delimiter,
                width,
                event: None,
                run: None,
                is_implied: true,
                columns,
            })
    }
}

impl Candidate {
    pub fn new(line: &str, start: usize, delimiter: Delimiter) -> Self {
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
        Self { start, end: start + line.len(), delimiter, names, is_comment: line.starts_with('#') }
    }

    fn positions(&self, wanted: &str) -> impl Iterator<Item = usize> {
        (0..self.names.len())
            .filter(move |&position| self.names[position].eq_ignore_ascii_case(wanted))
    }

    /// Whether it has several fields and a number among them, as a row has and a header has not.
    fn starts_a_table(&self) -> bool {
        !self.is_comment && self.names.len() > 1 && self.names.iter().any(|field| is_number(field))
    }

    fn to_header(
        &self,
        schema: &Schema,
        required_event: Option<&str>,
        needed: &str,
    ) -> Result<Header, String> {
        let find = |name: &str| match self.positions(name).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [position] => Ok(Some(position)),
            [first, second, ..] => {
                Err(format!("fields {} and {} are both called `{name}`", first + 1, second + 1))
            }
        };
        let missing = |name: &str| {
            let present = Vec::from_iter(self.names.iter().map(String::as_str));
            format!("{}; {needed}; --map picks columns", names::missing("column", name, &present))
        };
        let event = find(required_event.unwrap_or(EVENT))?;
        if let Some(name) = required_event.filter(|_| event.is_none()) {
            return Err(missing(name));
        }
        if let Some(name) = self.names.iter().find(|name| event.is_none() && means_event(name)) {
            return Err(format!(
                "rename `{name}` to `{EVENT}`, or to something else if all rows are one event"
            ));
        }
        let mut columns = Vec::new();
        for (wanted, column) in schema.columns.iter().enumerate() {
            match find(&column.name)? {
                Some(position) => columns.push((position, wanted)),
                None if column.optional => {}
                None => return Err(missing(&column.name)),
            }
        }
        Ok(Header {
            end: self.end,
            delimiter: self.delimiter,
            width: self.names.len(),
            event,
            run: event.and(self.positions(RUN).next()),
            is_implied: false,
            columns,
        })
    }
}

/// Whether it is another usual name for the column of the event.
pub fn means_event(name: &str) -> bool {
    let letters = name.to_lowercase().replace(['_', ' ', '-', '.'], "");
    let ending = ["event", "evt"].iter().find_map(|start| letters.strip_prefix(start));
    ending.is_some_and(|ending| {
        ["", "s", "id", "no", "nr", "num", "number", "index"].contains(&ending)
    })
}
