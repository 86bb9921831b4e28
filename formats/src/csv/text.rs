//! Splits the text of a file into rows of fields, one block of lines at a time.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek};

use ::csv::{ReaderBuilder, StringRecord};
use rayon::prelude::*;

use super::error::CsvError;
use super::header::Header;
use super::line::Delimiter;
use crate::InputError;
use crate::text::blocks::{LineBlocks, MAX_ROW_BYTES};
use crate::text::{count_lines, excerpt, line_at};

/// The text that one thread takes at a time.
const PIECE_BYTES: usize = 32 << 10;

/// A text file that is being read as rows.
pub struct Text {
    pub path: String,
    blocks: LineBlocks,
    /// A handle that shares the reader's position, for reporting progress.
    file: Option<File>,
    /// What has been decoded, and not yet split.
    pending: String,
    /// The number of the first line of `pending`.
    line: u64,
    is_last: bool,
    /// In a table of one column, the blank lines since the last row.
    blank_lines: Vec<u64>,
}

impl Text {
    pub fn new(
        path: &str,
        reader: impl Read + 'static,
        file: Option<File>,
    ) -> Result<Self, InputError> {
        let mut blocks = LineBlocks::new(path, reader)?;
        let (pending, is_last) = blocks.read()?;
        Ok(Self {
            path: path.to_owned(),
            blocks,
            file,
            pending,
            line: 1,
            is_last,
            blank_lines: Vec::new(),
        })
    }

    pub fn error(&self, (line, problem): (u64, impl Display)) -> InputError {
        InputError::at(format!("{}:{line}", self.path), problem)
    }

    /// Calls `find` on the first block, and skips the header that it finds. An error from `find` comes with
    /// its offset in the block.
    pub fn header<T, E: Display>(
        &mut self,
        find: impl FnOnce(&str) -> Result<(Header, T), (usize, E)>,
    ) -> Result<(Header, T), InputError> {
        let found = find(&self.pending);
        let (header, more) = found.map_err(|(offset, problem)| {
            self.error((line_at(&self.pending, offset) as u64, problem))
        })?;
        self.line = line_at(&self.pending, header.end) as u64;
        self.pending.replace_range(..header.end, "");
        Ok((header, more))
    }

    /// The share of the file that has been read.
    pub fn done(&self) -> f64 {
        let share = |mut file: &File| {
            Some(file.stream_position().ok()? as f64 / file.metadata().ok()?.len() as f64)
        };
        self.file.as_ref().and_then(share).unwrap_or(1.0)
    }

    /// The number of blank lines at the end of a table of one column, once all rows are read.
    pub fn final_blank_lines(&self) -> usize {
        self.blank_lines.len()
    }

    /// Fails if a table of one column ends in a blank line, because that line may be a row.
    pub fn refuse_final_blank_lines(&self) -> Result<(), InputError> {
        self.blank_lines
            .first()
            .map_or(Ok(()), |&line| Err(self.error((line, CsvError::BlankOrRow))))
    }

    /// Gives `add` the fields and the line of each row in one block, and returns whether more follow.
    /// `is_comment` judges each line that starts with `#`, by its fields and its text.
    pub fn read_rows<E: From<CsvError> + Display>(
        &mut self,
        header: &Header,
        is_comment: impl FnMut(&[&str], &str) -> Result<bool, E>,
        add: impl FnMut(&[&str], u64) -> Result<(), E>,
    ) -> Result<bool, InputError> {
        let lines = Lines { text: &self.pending, first: self.line, is_last: self.is_last };
        let rest = lines.split(header, &mut self.blank_lines, is_comment, add);
        let (rest, line) = rest.map_err(|problem| self.error(problem))?;
        self.advance(&rest, line)
    }

    /// Gives pieces of one block to `read` on several threads, and returns its results and whether more
    /// blocks follow. It returns nothing, and leaves the block for [`Self::read_rows`], if `read` declines a
    /// piece, or if a line's meaning depends on those before it.
    pub fn read_pieces<T: Send>(
        &mut self,
        header: &Header,
        read: impl Fn(Lines<'_>) -> Option<T> + Sync + Send,
    ) -> Result<Option<(Vec<T>, bool)>, InputError> {
        if header.width == 1 || self.pending.contains('"') {
            return Ok(None);
        }
        let (mut pieces, mut rest, mut line) = (Vec::new(), self.pending.as_str(), self.line);
        while !rest.is_empty() {
            let end = rest.bytes().skip(PIECE_BYTES).position(|byte| byte == b'\n');
            let text;
            (text, rest) = rest.split_at(end.map_or(rest.len(), |end| PIECE_BYTES + end + 1));
            pieces.push(Lines { text, first: line, is_last: true });
            line += count_lines(text) as u64;
        }
        let results: Option<Vec<T>> = pieces.into_par_iter().map(read).collect();
        results.map(|results| Ok((results, self.advance("", line)?))).transpose()
    }

    /// Reads the next block, if there is one, behind the `rest` of this one, which starts on this `line`.
    fn advance(&mut self, rest: &str, line: u64) -> Result<bool, InputError> {
        self.line = line;
        if self.is_last {
            return Ok(false);
        }
        if rest.len() > MAX_ROW_BYTES {
            return Err(self.error((line, CsvError::QuoteTooLong)));
        }
        (self.pending, self.is_last) = self.blocks.read()?;
        self.pending.insert_str(0, rest);
        Ok(true)
    }
}

/// Some whole lines of a file.
pub struct Lines<'a> {
    text: &'a str,
    /// The number of the first line.
    first: u64,
    /// Whether the last row surely ends here.
    is_last: bool,
}

impl Lines<'_> {
    /// Does what [`Text::read_rows`] does. It returns the last row if that may go on, and the line after
    /// the complete rows.
    pub fn split<E: From<CsvError>>(
        &self,
        header: &Header,
        blank_lines: &mut Vec<u64>,
        mut is_comment: impl FnMut(&[&str], &str) -> Result<bool, E>,
        mut add: impl FnMut(&[&str], u64) -> Result<(), E>,
    ) -> Result<(String, u64), (u64, E)> {
        let tabbed = (header.delimiter == Delimiter::Spaces).then(|| tabs_for_spaces(self.text));
        let (text, mut line) = (tabbed.as_deref().unwrap_or(self.text), self.first);
        let mut row = |fields: &[&str], source: &str, lines: usize| -> Result<(), (u64, E)> {
            let here = |problem| (line, problem);
            match kind_of(fields, source, header, &mut is_comment).map_err(here)? {
                Kind::Blank if header.width == 1 => blank_lines.push(line),
                Kind::Blank | Kind::Comment => {}
                Kind::Row => {
                    // With one column, a blank line is a row whose only field is empty.
                    for blank in blank_lines.drain(..) {
                        add(&[""], blank).map_err(|problem| (blank, problem))?;
                    }
                    add(fields, line).map_err(here)?;
                }
            }
            line += lines as u64;
            Ok(())
        };
        let delimiter = header.delimiter.byte();
        let rest = match text.contains('"') {
            true => split_quoted(text, delimiter, self.is_last, &mut row)?,
            false => split_plain(text, delimiter, &mut row).map(|()| "")?,
        };
        Ok((rest.to_owned(), line))
    }
}

/// Puts one tab for each run of spaces between fields. A line of only spaces stays as it is.
fn tabs_for_spaces(text: &str) -> String {
    let mut tabbed = String::with_capacity(text.len());
    for line in text.lines() {
        let mut rest = line.trim();
        if rest.is_empty() {
            tabbed += line;
        }
        while !rest.is_empty() {
            let field = Delimiter::Spaces.first_field(rest);
            rest = rest[field.len()..].trim_start();
            tabbed.extend([field, if rest.is_empty() { "" } else { "\t" }]);
        }
        tabbed.push('\n');
    }
    tabbed
}

/// `row` takes a row's fields, its text and its number of line ends.
fn split_plain<E>(
    text: &str,
    delimiter: u8,
    row: &mut impl FnMut(&[&str], &str, usize) -> Result<(), E>,
) -> Result<(), E> {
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
fn split_quoted<'a, E>(
    text: &'a str,
    delimiter: u8,
    is_last: bool,
    row: &mut impl FnMut(&[&str], &str, usize) -> Result<(), E>,
) -> Result<&'a str, E> {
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
        (source.len()..next - end).try_for_each(|_| row(&[""], "", 1))?;
        row(
            &Vec::from_iter(&record),
            source,
            source.bytes().filter(|&byte| byte == b'\n').count(),
        )?;
        end = next;
    }
    if is_last {
        text[end..].matches('\n').try_for_each(|_| row(&[""], "", 1))?;
    }
    Ok(&text[end..])
}

enum Kind {
    Blank,
    Comment,
    Row,
}

fn kind_of<E: From<CsvError>>(
    fields: &[&str],
    source: &str,
    header: &Header,
    is_comment: &mut impl FnMut(&[&str], &str) -> Result<bool, E>,
) -> Result<Kind, E> {
    if source.contains('"') {
        check_quotes(source, header.delimiter.byte())?;
    }
    let start = source.trim_start();
    if start.is_empty() && header.delimiter == Delimiter::Spaces {
        // With one space between fields, this is how pandas writes a row of NaN.
        let may_be_row =
            header.width > 1 && source.trim_end_matches('\n').len() + 1 == header.width;
        return if may_be_row { Err(CsvError::BlankOrRow.into()) } else { Ok(Kind::Blank) };
    }
    if start.is_empty() && fields.len() == 1 {
        return Ok(Kind::Blank);
    }
    if start.starts_with('#') && fields[0].contains('#') && is_comment(fields, source)? {
        return Ok(Kind::Comment);
    }
    if !header.fits(fields) {
        let (has_header, row) = (!header.is_implied, excerpt(source.trim_end()));
        return Err(CsvError::WrongWidth {
            has_header,
            expected: header.width,
            found: fields.len(),
            row,
        }
        .into());
    }
    Ok(Kind::Row)
}

/// The CSV parser accepts any stray quote, and may then swallow rows or join digits.
fn check_quotes(source: &str, delimiter: u8) -> Result<(), CsvError> {
    if source.starts_with('#') {
        // A comment may quote what it likes, as long as it takes no further line with it.
        if source.trim_end().contains('\n') {
            return Err(CsvError::UnclosedQuoteInComment);
        }
        return Ok(());
    }
    let (mut rest, delimiter) = (source, char::from(delimiter));
    loop {
        if rest.starts_with('"') {
            // A doubled quote ends one quoted part and starts the next.
            while let Some(inside) = rest.strip_prefix('"') {
                rest = inside.split_once('"').ok_or(CsvError::UnclosedQuote)?.1;
            }
            let after = rest.split(delimiter).next().unwrap_or_default().trim();
            if !after.is_empty() {
                return Err(CsvError::TextAfterQuote(excerpt(after)));
            }
        }
        match rest.split_once(delimiter) {
            Some((_, next)) => rest = next,
            None => return Ok(()),
        }
    }
}
