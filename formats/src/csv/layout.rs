//! Finding the table in a text file whose columns are not known beforehand.
//!
//! A line is a title or a comment only if it cannot be one of the table's rows. A line that can be a
//! row is read as one, and a line that looks like a damaged row is refused.

use std::collections::HashMap;
use std::iter;

use super::error::CsvError;
use super::header::{Header, MAX_LINES_BEFORE_HEADER};
use super::line::{Delimiter, Line};
use super::numbers::is_number;
use crate::text::excerpt;

/// Semicolons come before commas, which may be decimal marks.
const BY_RANK: [u8; 4] = [b'\t', b';', b'|', b','];

pub struct Layout {
    /// The names in the header, or 1, 2, 3 in a file without one.
    pub names: Vec<String>,
    pub shape: Shape,
    /// The titles and comments above the table.
    pub remarks: Vec<String>,
}

/// What the rows look like. It goes by the later lines, because those cannot be titles.
pub struct Shape {
    /// The number of fields that they fill.
    filled: usize,
    /// For each of their fields, empty ones at the end included, whether some row has a number there.
    is_numeric: Vec<bool>,
}

impl Shape {
    fn of(lines: &[Line<'_>]) -> Self {
        let later = later_rows(lines);
        let mut widths = Vec::from_iter(later.iter().map(|line| line.width));
        if !matches!(widths[..], [.., one, other] if one == other) {
            widths.sort_unstable();
            widths.truncate(widths.len() / 2 + 1);
        }
        let mut shape = Self { filled: 1, is_numeric: vec![false; widths.pop().unwrap_or(1)] };
        for line in later {
            if line.fields.len() <= shape.is_numeric.len() {
                shape.filled = shape.filled.max(line.fields.len());
                for (is_numeric, field) in shape.is_numeric.iter_mut().zip(&line.fields) {
                    *is_numeric |= is_number(field);
                }
            }
        }
        shape
    }

    /// Whether `line` has as many fields as a row.
    fn fits(&self, line: &Line<'_>) -> bool {
        line.width >= self.filled && line.fields.len() <= self.is_numeric.len()
    }

    /// Whether `fields`, from the position `first` on, have a word where the rows have numbers.
    pub fn has_word_for_number(&self, fields: &[&str], first: usize) -> bool {
        let is_word = |field: &str| !field.trim().is_empty() && !is_number(field);
        let mut pairs = fields.iter().zip(&self.is_numeric).skip(first);
        pairs.any(|(field, &is_numeric)| is_numeric && is_word(field))
    }

    /// Whether `line` is surely a header, and not the first row of a table of words.
    fn is_sure_header(&self, line: &Line<'_>) -> bool {
        line.numbers() == 0 && self.has_word_for_number(&line.fields, 0)
    }

    /// Whether `line`, if it comes before any row, can be the header or a row.
    fn can_start(&self, line: &Line<'_>) -> bool {
        let is_comment = || match line.fields[..] {
            [only] if self.filled == 1 => {
                self.is_numeric[0] && !is_number(only.trim_start_matches('#'))
            }
            [only] => only.starts_with("# "),
            _ => self.has_word_for_number(&line.fields, 1),
        };
        self.fits(line) && !(line.starts_with_hash() && is_comment())
    }

    /// Whether `line` has at most a word in its first field, as a spreadsheet's title has.
    fn is_padded_title(&self, line: &Line<'_>) -> bool {
        self.filled > 1 && line.fields.len() <= 1 && line.numbers() == 0
    }
}

/// Finds the header of the table in `text`. An error comes with its offset.
pub fn find(text: &str) -> Result<(Header, Layout), (usize, CsvError)> {
    let lines = split_lines(text);
    let shape = Shape::of(&lines);
    let start = table_start(&lines, &shape).ok_or((0, CsvError::Empty))?;
    let (above, table) = lines.split_at(start);
    let first = &table[0];

    let is_header = first.numbers() == 0 && !first.fields.is_empty();
    let uncommented = Some(first.uncommented()).filter(|line| line.width == first.width);
    let rows = table.iter().filter(|line| shape.fits(line) && !line.starts_with_hash());
    let width = rows.map(|line| line.fields.len()).fold(shape.filled, usize::max);
    let in_comment = || {
        let comments = above.iter().filter(|line| line.starts_with_hash()).map(Line::uncommented);
        comments.rev().find(|line| line.fields.len() == width && line.numbers() == 0)
    };
    let header = match is_header {
        true => uncommented.or_else(|| Some(first.split_by(first.delimiter))),
        false => in_comment(),
    };
    check_titles(above, table, header.is_some())?;

    let mut names: Vec<String> = match &header {
        Some(line) => line.fields.iter().map(|name| name.replace("\"\"", "\"")).collect(),
        None => (1..=width).map(|number| number.to_string()).collect(),
    };
    names.resize(names.len().max(width), String::new());
    let is_remark = |line: &&Line<'_>| {
        !line.fields.is_empty() && header.as_ref().is_none_or(|header| header.start != line.start)
    };
    let remarks = above.iter().filter(is_remark).map(|line| line.text.to_owned()).collect();
    let header = Header {
        end: if is_header { first.end() } else { first.start },
        delimiter: first.delimiter,
        width: names.len(),
        event: None,
        names: Vec::new(),
        is_implied: header.is_none(),
        columns: (0..names.len()).zip(0..).collect(),
    };
    Ok((header, Layout { names, shape, remarks }))
}

/// The position of the header, or else of the first row.
fn table_start(lines: &[Line<'_>], shape: &Shape) -> Option<usize> {
    let starts = || (0..lines.len()).filter(|&position| shape.can_start(&lines[position]));
    let mut full = starts().filter(|&position| !shape.is_padded_title(&lines[position]));
    let Some(mut start) = full.next() else { return starts().next() };
    let follows_gap = |position: usize| match lines.get(position - 1..=position) {
        Some([above, line]) => above.end() < line.start || above.fields.is_empty(),
        _ => false,
    };

    // One title may happen to be as wide as the table, if it stands apart or is a sentence.
    if let Some(next) = full.find(|&position| !lines[position].fields.is_empty()) {
        let title = &lines[start];
        let stands_apart = lines[start + 1..=next].iter().any(|line| line.fields.is_empty())
            || title.end() < lines[start + 1].start;
        let is_double_spaced = lines.get(next + 1).is_some_and(|row| lines[next].end() < row.start);
        let is_sentence = title.delimiter == Delimiter::Spaces && title.numbers() > 0;
        if shape.has_word_for_number(&title.fields, 0)
            && !title.is_mostly_numbers()
            && shape.is_sure_header(&lines[next])
            && (stands_apart && !is_double_spaced || is_sentence)
        {
            start = next;
        }
    }
    // Padded titles look like rows whose other cells are empty, so something else must tell.
    let first = starts().next()?;
    let has_title = lines[..start].iter().any(|line| shape.fits(line) && !line.fields.is_empty());
    let are_titles = shape.is_sure_header(&lines[start])
        || has_title && follows_gap(start) && (lines[start].numbers() == 0 || shape.is_numeric[0]);
    Some(if are_titles { start } else { first })
}

/// Refuses a line above the table that may be a damaged row, or part of another table.
fn check_titles(
    above: &[Line<'_>],
    table: &[Line<'_>],
    has_header: bool,
) -> Result<(), (usize, CsvError)> {
    let titles = || above.iter().filter(|line| !line.starts_with_hash() && !line.fields.is_empty());
    let mut by_width = HashMap::<usize, usize>::new();
    titles().for_each(|line| *by_width.entry(line.fields.len()).or_default() += 1);
    // One column with decimal commas, under its name, looks like two columns under a title.
    let may_be_decimal = |line: &Line<'_>| {
        let is_digits = |field: &str| field.bytes().all(|byte| byte.is_ascii_digit());
        line.delimiter == Delimiter::Byte(b',')
            && matches!(line.fields[..], [_] | [_, _])
            && line.numbers() == line.fields.len()
            && !line.text.contains('.')
            && line.fields[1..].iter().all(|field| is_digits(field))
    };
    let may_be_data = |line: &&Line<'_>| match line.fields.len() {
        _ if line.is_mostly_numbers() => true,
        1 => line.end() == table[0].start && table.iter().all(may_be_decimal),
        _ if !has_header && line.delimiter != Delimiter::Spaces => true,
        fields if !has_header => 2 * line.numbers() >= fields,
        fields => line.numbers() > 0 && by_width[&fields] > 1,
    };
    titles().find(may_be_data).map_or(Ok(()), |line| {
        Err((line.start, CsvError::TitleOrRow(excerpt(line.text.trim_end()))))
    })
}

/// The later half of the lines that are no comments, or of all if each starts with `#`.
fn later_rows<'a, 'b>(lines: &'a [Line<'b>]) -> Vec<&'a Line<'b>> {
    let mut rows = Vec::from_iter(lines.iter().filter(|line| !line.starts_with_hash()));
    if rows.is_empty() {
        rows.extend(lines);
    }
    rows.split_off(rows.len() / 2)
}

/// The first lines that are not blank, split by the first delimiter that most of the later ones have.
fn split_lines(text: &str) -> Vec<Line<'_>> {
    let split = |delimiter| {
        let mut start = 0;
        let lines = iter::from_fn(|| {
            let line = (start < text.len()).then(|| Line::new(&text[start..], start, delimiter))?;
            start = line.end();
            Some(line)
        });
        Vec::from_iter(lines.filter(|line| !line.is_blank()).take(MAX_LINES_BEFORE_HEADER))
    };
    let mut splits = Vec::from(BY_RANK.map(|byte| split(Delimiter::Byte(byte))));
    let divides_most = |lines: &Vec<Line<'_>>| {
        let later = later_rows(lines);
        2 * later.iter().filter(|line| line.width > 1).count() > later.len()
    };
    // A short table may have more titles than rows.
    let divides_last = |lines: &Vec<Line<'_>>| matches!(later_rows(lines)[..], [.., one, other] if one.width > 1 && one.width == other.width);
    match splits.iter().position(divides_most).or_else(|| splits.iter().position(divides_last)) {
        Some(position) => splits.swap_remove(position),
        None => split(Delimiter::Spaces),
    }
}
