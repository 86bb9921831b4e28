//! A text table whose columns are not known beforehand. Its cells stay words, since the type to read
//! them as depends on what they are compared with.

use std::iter;

use super::header::{Candidate, Delimiter, Header, MAX_LINES_BEFORE_HEADER};
use super::numbers::{Numbers, bare};
use super::{Text, is_number};
use crate::Stop;
use crate::files::columns::{Array, Block, Blocks, Cells, Columns, Field, Words};

/// Semicolons come before commas, which may be decimal marks.
const BY_RANK: [u8; 4] = [b'\t', b';', b'|', b','];

pub struct AnyTable(Vec<(String, Words)>);

impl AnyTable {
    pub fn new(mut text: Text) -> Result<Self, Stop> {
        let mut names = Vec::new();
        let header = text.header(|start| find_header(start, &mut names))?;
        let mut columns: Vec<_> = header
            .columns
            .iter()
            .map(|&(field, _)| (names[field].clone(), Words::default()))
            .collect();
        let mut numbers = Numbers::default();
        let mut add = |fields: &[&str], line| {
            for (&(field, _), (name, words)) in header.columns.iter().zip(&mut columns) {
                let cell = bare(fields[field]);
                let word =
                    if is_number(cell) { numbers.normalise(cell, line) } else { Ok(cell.into()) };
                words.push(&word.map_err(|problem| format!("column `{name}`: {problem}"))?);
            }
            Ok(())
        };
        while text.read_rows(&header, &mut add)? {}
        numbers.finish().map_err(|problem| text.error(problem))?;
        Ok(Self(columns))
    }
}

impl Columns for AnyTable {
    fn fields(&self) -> Vec<Field> {
        self.0.iter().map(|(name, _)| Field { name: name.clone(), is_list: Ok(false) }).collect()
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, String> {
        let array = |&position: &usize| Array {
            cells: Cells::Words(self.0[position].1.clone()),
            counts: None,
        };
        Ok(Box::new(iter::once(Ok(Block {
            arrays: picked.iter().map(array).collect(),
            done: 1.0,
        }))))
    }
}

/// The table starts at the first line that has its width. That is the header unless it has a number;
/// then the header is a comment of that width above it, or the columns are called 1, 2, 3.
fn find_header(text: &str, names: &mut Vec<String>) -> Result<Header, (usize, String)> {
    let (delimiter, lines) = split_lines(text);
    let rows = || lines.iter().filter(|line| !line.is_comment);
    let (half, mut widths) =
        (rows().count() / 2, Vec::from_iter(rows().map(|line| line.names.len())));
    // Titles may be as wide as they like, and a row's last cells may be empty.
    widths[half..].sort_unstable();
    let width = widths.last().copied().unwrap_or(0);
    let has_number = |line: &Candidate| line.names.iter().any(|field| is_number(field));
    let is_data =
        |line: &Candidate| line.names.iter().all(|field| field.is_empty() || is_number(field));
    let first = rows().find(|line| line.names.len() >= width || is_data(line));
    let first = first.ok_or_else(|| (0, "the file is empty".to_owned()))?;
    let is_header = |line: &&Candidate| line.names.len() >= width && !has_number(line);
    // A title can pass for a header or a row, and a row of words for a header. So the first line is
    // dropped only if a gap follows it, or if it is a sentence with a number.
    let is_sentence = delimiter == Delimiter::Spaces && has_number(first) && !is_data(first);
    let next = rows().find(|line| line.start > first.start && line.names.len() >= width);
    let below_title = next.filter(|next| {
        is_header(next) && (is_sentence || next.start > first.end) && rows().any(is_data)
    });
    let header = below_title.or(Some(first).filter(is_header));
    let header = header.or_else(|| {
        lines
            .iter()
            .rfind(|line| line.start < first.start && line.names.len() == width && is_header(line))
    });
    *names = header.map_or_else(
        || (1..=width).map(|number| number.to_string()).collect(),
        |line| line.names.clone(),
    );
    // pandas and R leave the rows' labels without a name.
    let fields = (0..names.len()).filter(|&field| field > 0 || !names[0].is_empty());
    Ok(Header {
        end: header.map_or(first.start, |line| line.end),
        delimiter,
        width: names.len(),
        event: None,
        run: None,
        is_implied: header.is_none(),
        columns: fields.zip(0..).collect(),
    })
}

/// The first lines that are not blank, split by the first delimiter that most of the later half have.
fn split_lines(text: &str) -> (Delimiter, Vec<Candidate>) {
    let split = |delimiter| {
        let mut start = 0;
        let lines = text.split_inclusive('\n').take(MAX_LINES_BEFORE_HEADER).map(|line| {
            start += line.len();
            Candidate::new(line, start - line.len(), delimiter)
        });
        (delimiter, Vec::from_iter(lines.filter(|line| !line.names.is_empty())))
    };
    let divides = |(delimiter, lines): &(Delimiter, Vec<Candidate>)| {
        let rows = Vec::from_iter(lines.iter().filter(|line| !line.is_comment));
        let later = &rows[rows.len() / 2..];
        let has_it = |line: &&&Candidate| {
            line.names.len() > 1
                || text[line.start..line.end]
                    .trim_end_matches(['\r', '\n'])
                    .ends_with(char::from(delimiter.byte()))
        };
        2 * later.iter().filter(has_it).count() > later.len()
    };
    BY_RANK
        .into_iter()
        .map(Delimiter::Byte)
        .map(split)
        .find(divides)
        .unwrap_or_else(|| split(Delimiter::Spaces))
}
