//! From blocks of text to rows of fields.

use std::fs::File;
use std::io::{Read, Seek};

use ::csv::{ReaderBuilder, StringRecord};
use coincide_input::blocks::{Blocks, MAX_ROW_BYTES};

use super::header::{Delimiter, Header};
use super::{Problem, is_number};
use crate::Stop;
use crate::files::text::{excerpt, line_at};

pub struct Text {
    pub path: String,
    blocks: Blocks,
    /// A handle that shares the reader's position.
    file: Option<File>,
    /// What has been decoded, and not yet split.
    pending: String,
    /// The number of its first line.
    line: u64,
    is_last: bool,
}

impl Text {
    pub fn new(path: &str, reader: impl Read + 'static, file: Option<File>) -> Result<Self, Stop> {
        let mut blocks = Blocks::new(path, reader)?;
        let (pending, is_last) = blocks.read()?;
        Ok(Self { path: path.to_owned(), blocks, file, pending, line: 1, is_last })
    }

    pub fn error(&self, (line, problem): Problem) -> Stop {
        Stop::at(format!("{}:{line}", self.path), problem)
    }

    /// Goes past the header that `find` finds in the first block. Its problem has an offset.
    pub fn header(
        &mut self,
        find: impl FnOnce(&str) -> Result<Header, (usize, String)>,
    ) -> Result<Header, Stop> {
        let found = find(&self.pending);
        let header = found.map_err(|(offset, problem)| {
            self.error((line_at(&self.pending, offset) as u64, problem))
        })?;
        self.line = line_at(&self.pending, header.end) as u64;
        self.pending.replace_range(..header.end, "");
        Ok(header)
    }

    /// The share of the file that has been read.
    pub fn done(&self) -> f64 {
        let share = |mut file: &File| {
            Some(file.stream_position().ok()? as f64 / file.metadata().ok()?.len() as f64)
        };
        self.file.as_ref().and_then(share).unwrap_or(1.0)
    }

    /// Gives `add` the fields and the line of each row in one block, and returns whether more follow.
    pub fn read_rows(
        &mut self,
        header: &Header,
        mut add: impl FnMut(&[&str], u64) -> Result<(), String>,
    ) -> Result<bool, Stop> {
        let mut text = std::mem::take(&mut self.pending);
        if header.delimiter == Delimiter::Spaces {
            text = tabs_for_spaces(&text);
        }
        let mut line = self.line;
        let mut row = |fields: &[&str], source: &str, lines: usize| {
            let added = is_row(fields, source, header)
                .and_then(|is_row| if is_row { add(fields, line) } else { Ok(()) });
            added.map_err(|problem| (line, problem))?;
            line += lines as u64;
            Ok(())
        };
        let delimiter = header.delimiter.byte();
        let rest = match text.contains('"') {
            true => split_quoted(&text, delimiter, self.is_last, &mut row),
            false => split_plain(&text, delimiter, &mut row).map(|()| ""),
        };
        let rest = rest.map_err(|problem| self.error(problem))?;
        self.line = line;
        if self.is_last {
            return Ok(false);
        }
        if rest.len() > MAX_ROW_BYTES {
            return Err(self.error((line, format!("{UNCLOSED} within {MAX_ROW_BYTES} bytes"))));
        }
        (self.pending, self.is_last) = self.blocks.read()?;
        self.pending.insert_str(0, rest);
        Ok(true)
    }
}

const UNCLOSED: &str = "a quote is opened here and not closed";

fn tabs_for_spaces(text: &str) -> String {
    let mut tabbed = String::with_capacity(text.len());
    for line in text.lines() {
        for (position, field) in line.split_whitespace().enumerate() {
            tabbed.extend([if position == 0 { "" } else { "\t" }, field]);
        }
        tabbed.push('\n');
    }
    tabbed
}

/// `row` takes a row's fields, its text and its number of line ends.
fn split_plain(
    text: &str,
    delimiter: u8,
    row: &mut impl FnMut(&[&str], &str, usize) -> Result<(), Problem>,
) -> Result<(), Problem> {
    let mut fields = Vec::new();
    for line in text.split_terminator('\n') {
        let mut start = 0;
        fields.clear();
        for (end, _) in line.bytes().enumerate().filter(|(_, byte)| *byte == delimiter) {
            fields.push(&line[std::mem::replace(&mut start, end + 1)..end]);
        }
        fields.push(&line[start..]);
        row(&fields, line, 1)?;
    }
    Ok(())
}

/// Returns the last row unsplit if it may go on in the next block.
fn split_quoted<'a>(
    text: &'a str,
    delimiter: u8,
    is_last: bool,
    row: &mut impl FnMut(&[&str], &str, usize) -> Result<(), Problem>,
) -> Result<&'a str, Problem> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    let (mut reader, mut record, mut end) =
        (builder.from_reader(text.as_bytes()), StringRecord::new(), 0);
    // It reads valid text from memory, and takes rows of any width, so it cannot fail.
    while reader.read_record(&mut record).unwrap_or(false) {
        let next = reader.position().byte() as usize;
        if next == text.len() && !is_last {
            break;
        }
        let source = text.get(end..next).unwrap_or_default().trim_start_matches('\n');
        row(&[], "", next - end - source.len())?;
        row(
            &Vec::from_iter(&record),
            source,
            source.bytes().filter(|&byte| byte == b'\n').count(),
        )?;
        end = next;
    }
    Ok(&text[end..])
}

/// Whether a line has values, and is neither blank nor a comment.
fn is_row(fields: &[&str], source: &str, header: &Header) -> Result<bool, String> {
    if source.contains('"') {
        check_quotes(source, header.delimiter.byte())?;
    }
    let is_blank = |field: &&str| field.trim_start().is_empty();
    if fields.iter().all(is_blank) || is_comment(source, fields, header)? {
        return Ok(false);
    }
    if fields.len() < header.width || !fields[header.width..].iter().all(is_blank) {
        return Err(format!(
            "the {} has {} fields and this row has {}: `{}`",
            if header.is_implied { "first row" } else { "header" },
            header.width,
            fields.len(),
            excerpt(source.trim_end())
        ));
    }
    Ok(true)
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
                rest = inside.split_once('"').ok_or(UNCLOSED)?.1;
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
fn is_comment(source: &str, record: &[&str], header: &Header) -> Result<bool, String> {
    let Some(first) = record[0].trim().strip_prefix('#').filter(|_| !source.starts_with('"'))
    else {
        return Ok(false);
    };
    let read = || header.columns.iter().map(|(field, _)| *field).chain(header.event);
    let is_cell = |field: &&str| is_number(field) || field.trim().starts_with('#');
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
