//! Delimited text. On reading, what is ambiguous is refused, never guessed.

mod header;
mod numbers;
#[cfg(test)]
mod tests;
pub mod write;

use std::borrow::Cow;

use ::csv::{ReaderBuilder, StringRecord};
use coincide_core::Error;
use coincide_core::table::{Column, MAX_ROWS, Schema, Table};
use indexmap::IndexSet;

use super::text::{self, excerpt};
use crate::Stop;
use header::{Delimiter, Header};
use numbers::Numbers;

/// The column that says which event a row belongs to.
pub const EVENT: &str = "event";

/// A file's rows, grouped into events in the order of their first appearance.
#[derive(Debug)]
pub struct Events {
    pub table: Table,
    /// The file's own number for each event.
    pub ids: Vec<i128>,
    /// For each row of the file, its event's position.
    pub event_of_row: Vec<u32>,
    /// For each row of the file, its line.
    pub lines: Vec<usize>,
    pub path: String,
}

/// A problem, and the offset of the line that has it.
type Problem = (usize, String);

/// Reads the columns of `schema`, and ignores any others.
pub fn read(bytes: &[u8], path: &str, schema: &Schema) -> Result<Events, Stop> {
    let text = text::decode(bytes, path)?;
    let header = Header::find(&text, schema).map_err(|(offset, problem)| {
        Stop::at(format!("{path}:{}", text::line_at(&text, offset)), problem)
    })?;
    let body = match header.delimiter {
        Delimiter::Byte(_) => Cow::Borrowed(&text[header.end..]),
        Delimiter::Spaces => tabs_for_spaces(&text[header.end..]).into(),
    };
    let first_line = text::line_at(&text, header.end);
    let rows = Rows::read(&body, first_line, &header).map_err(|(offset, problem)| {
        let line = first_line + text::line_at(&body, offset) - 1;
        Stop::at(format!("{path}:{line}"), problem)
    })?;
    let columns = header.columns.into_iter().map(|(_, column)| column);
    rows.group(Schema::new(&schema.name, &schema.row, columns), path)
        .map_err(|error| Stop::at(path, error))
}

fn tabs_for_spaces(text: &str) -> String {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join("\t"));
    lines.collect::<Vec<_>>().join("\n")
}

/// The rows in the file's order.
struct Rows {
    ids: IndexSet<i128>,
    event_of_row: Vec<u32>,
    lines: Vec<usize>,
    columns: Vec<Vec<u8>>,
    numbers: Numbers,
}

impl Rows {
    fn read(body: &str, first_line: usize, header: &Header) -> Result<Self, Problem> {
        let mut rows = Self {
            ids: IndexSet::new(),
            event_of_row: Vec::new(),
            lines: Vec::new(),
            columns: vec![Vec::new(); header.columns.len()],
            numbers: Numbers::default(),
        };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(header.delimiter.byte()).has_headers(false).flexible(true);
        let (mut reader, mut record) = (builder.from_reader(body.as_bytes()), StringRecord::new());
        let (mut end, mut line, mut counted) = (0, first_line, 0);
        while reader.read_record(&mut record).map_err(|error| (end, error.to_string()))? {
            let next = reader.position().byte() as usize;
            let source = body.get(end..next).unwrap_or_default().trim_start_matches('\n');
            let offset = next - source.len();
            end = next;
            rows.add(&record, source, offset, header).map_err(|problem| (offset, problem))?;
            line += body.as_bytes()[counted..offset].iter().filter(|&&byte| byte == b'\n').count();
            counted = offset;
            rows.lines.resize(rows.event_of_row.len(), line);
        }
        rows.numbers.finish()?;
        Ok(rows)
    }

    fn add(
        &mut self,
        record: &StringRecord,
        source: &str,
        offset: usize,
        header: &Header,
    ) -> Result<(), String> {
        if source.contains('"') {
            check_quotes(source, header.delimiter.byte())?;
        }
        let is_blank = |field: &str| field.trim().is_empty();
        if record.iter().all(is_blank) || is_comment(source, record, header)? {
            return Ok(());
        }
        if record.len() < header.width || !record.iter().skip(header.width).all(is_blank) {
            return Err(format!(
                "the {} has {} fields and this row has {}: `{}`",
                if header.is_implied { "first row" } else { "header" },
                header.width,
                record.len(),
                excerpt(source.trim_end())
            ));
        }
        if self.event_of_row.len() == MAX_ROWS {
            return Err(format!("a file may have at most {MAX_ROWS} rows"));
        }

        let in_column = |name: &str, problem| format!("column `{name}`: {problem}");
        let id = header.event.map_or(Ok(0), |field| self.numbers.integer(&record[field], offset));
        let id = id.map_err(|problem| in_column(EVENT, problem))?;
        self.event_of_row.push(self.ids.insert_full(id).0 as u32);
        for ((position, column), bytes) in header.columns.iter().zip(&mut self.columns) {
            let value = self.numbers.value(&record[*position], column, offset);
            bytes.extend_from_slice(
                value.map_err(|problem| in_column(&column.name, problem))?.bytes(),
            );
        }
        Ok(())
    }

    fn group(self, schema: Schema, path: &str) -> Result<Events, Error> {
        let mut offsets = vec![0; self.ids.len() + 1];
        self.event_of_row.iter().for_each(|&event| offsets[event as usize + 1] += 1);
        (1..offsets.len()).for_each(|event| offsets[event] += offsets[event - 1]);

        let mut order: Vec<u32> = (0..self.event_of_row.len() as u32).collect();
        order.sort_by_key(|&row| self.event_of_row[row as usize]);
        let reorder = |(column, bytes): (&Column, Vec<u8>)| -> Vec<u8> {
            let size = column.element.size();
            order.iter().flat_map(|&row| &bytes[row as usize * size..][..size]).copied().collect()
        };
        let columns: Vec<_> = schema.columns.iter().zip(self.columns).map(reorder).collect();
        Ok(Events {
            table: Table::new(schema, &offsets, &columns)?,
            ids: self.ids.into_iter().collect(),
            event_of_row: self.event_of_row,
            lines: self.lines,
            path: path.to_owned(),
        })
    }
}

/// The CSV parser accepts any stray quote, and may then swallow rows or join digits.
fn check_quotes(source: &str, delimiter: u8) -> Result<(), String> {
    if source.starts_with('#') {
        // A comment may quote what it likes, as long as it takes no further line with it.
        if source.trim_end().contains('\n') {
            return Err("a quote is opened in this comment and not closed".into());
        }
        return Ok(());
    }
    let (mut rest, delimiter) = (source, char::from(delimiter));
    loop {
        if rest.starts_with('"') {
            // A doubled quote ends one quoted part and starts the next.
            while let Some(inside) = rest.strip_prefix('"') {
                rest = inside.split_once('"').ok_or("a quote is opened here and not closed")?.1;
            }
            let after = rest.split(delimiter).next().unwrap_or_default().trim();
            if !after.is_empty() {
                return Err(format!(
                    "a field quoted here goes on after its closing quote: `{}`",
                    excerpt(after)
                ));
            }
        }
        match rest.split_once(delimiter) {
            Some((_, next)) => rest = next,
            None => return Ok(()),
        }
    }
}

/// Whether a line is a comment, rather than a row whose first field starts with `#`, as a
/// spreadsheet's `#N/A` does.
fn is_comment(source: &str, record: &StringRecord, header: &Header) -> Result<bool, String> {
    let Some(first) = record[0].trim().strip_prefix('#').filter(|_| !source.starts_with('"'))
    else {
        return Ok(false);
    };
    let read = || header.columns.iter().map(|(position, _)| *position).chain(header.event);
    let is_cell = |field: &str| is_number(field) || field.trim().starts_with('#');
    let has_cells =
        read().any(|position| position > 0 && record.get(position).is_some_and(is_cell));
    if record.len() < header.width || !has_cells {
        return Ok(true);
    }
    if read().any(|position| position == 0) {
        return Ok(is_number(first));
    }
    Err("this may be a comment or a row; delete it, or put its first field in quotes".into())
}

fn is_number(field: &str) -> bool {
    let field = field.trim().replace(',', ".").replace('\u{2212}', "-");
    field.parse::<f64>().is_ok() || numbers::hexadecimal(&field).is_some()
}
