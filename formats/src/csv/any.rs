//! Reads a text table whose columns are not known beforehand, for `diff`. Its cells stay words, because the
//! type to read them as depends on what they are compared with.

use std::cell::Cell;
use std::iter;

use super::error::CsvError;
use super::layout::{self, Layout};
use super::numbers::{Numbers, bare, is_number};
use super::text::Text;
use crate::InputError;
use crate::columns::{
    Array, Block, Blocks, Cells, Columns, DoubtfulLine, Field, ReadError, UNNAMED_INDEX, Words,
};

pub struct AnyTable {
    columns: Vec<(String, Words)>,
    remarks: Vec<String>,
    doubtful_lines: Vec<DoubtfulLine>,
}

impl AnyTable {
    pub fn new(mut text: Text) -> Result<Self, InputError> {
        let (header, Layout { names, shape, mut remarks }) = text.header(layout::find)?;
        let mut columns = Vec::from_iter(names.into_iter().map(|name| (name, Words::default())));
        let mut numbers = Numbers::default();
        let (rows, mut doubtful_lines) = (Cell::new(0), Vec::new());
        let mut doubt =
            |fields| doubtful_lines.push(DoubtfulLine { rows_above: rows.get(), fields });
        let mut add = |fields: &[&str], line| {
            rows.set(rows.get() + 1);
            for (field, (name, words)) in fields.iter().zip(&mut columns) {
                // Only padding hides quotes from the parser. Any others are part of the cell.
                let cell = if field.starts_with('"') { field.trim_end() } else { bare(field) };
                let word =
                    if is_number(cell) { numbers.normalise(cell, line) } else { Ok(cell.into()) };
                words.push(&word.map_err(|error| error.in_column(name))?);
            }
            Ok::<_, CsvError>(())
        };
        // A cell may start with `#` too, so a line is a plain comment only if it cannot be a row.
        let mut is_comment = |fields: &[&str], source: &str| {
            let is_prose = source.trim_start().trim_start_matches('#').starts_with([' ', '\t'])
                && shape.has_word_for_number(fields, usize::from(header.width > 1));
            let is_comment = is_prose || !header.fits(fields);
            let cells = || Vec::from_iter(fields.iter().map(|field| bare(field).to_owned()));
            match is_comment {
                // With one column, the spaces in a line may all belong to its cell.
                true if header.width == 1 => doubt(vec![cells().join(" ")]),
                true if header.fits(fields) => doubt(cells()),
                true => remarks.push(source.to_owned()),
                false => {}
            }
            Ok(is_comment)
        };
        while text.read_rows(&header, &mut is_comment, &mut add)? {}
        (0..text.final_blank_lines()).for_each(|_| doubt(Vec::new()));
        numbers.finish().map_err(|problem| text.error(problem))?;

        if let [(name, _), _, ..] = &mut columns[..]
            && name.is_empty()
        {
            *name = UNNAMED_INDEX.into();
        }
        let remarks = remarks.iter().map(|line| wording(line)).filter(|line| !line.is_empty());
        Ok(Self { columns, remarks: remarks.collect(), doubtful_lines })
    }
}

/// A title or a comment without what changes when the file is saved with another delimiter.
fn wording(line: &str) -> String {
    let is_gap = |character: char| character.is_whitespace() || ",;|\"".contains(character);
    let words = line.trim_start().trim_start_matches('#').split(is_gap);
    Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ")
}

impl Columns for AnyTable {
    fn fields(&self) -> Vec<Field> {
        let field = |(name, _): &(String, Words)| Field { name: name.clone(), is_list: Ok(false) };
        self.columns.iter().map(field).collect()
    }

    fn remarks(&self) -> &[String] {
        &self.remarks
    }

    fn doubtful_lines(&self) -> &[DoubtfulLine] {
        &self.doubtful_lines
    }

    fn may_spell_numbers(&self, _field: usize) -> bool {
        true
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let array = |&position: &usize| Array {
            cells: Cells::Words(self.columns[position].1.clone()),
            counts: None,
        };
        Ok(Box::new(iter::once(Ok(Block {
            arrays: picked.iter().map(array).collect(),
            done: 1.0,
        }))))
    }
}
