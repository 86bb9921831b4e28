//! Reads a text table whose columns are not known beforehand, for `diff`. Its cells stay words, because the
//! type to read them as depends on what they are compared with.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;

use super::error::CsvError;
use super::header::Header;
use super::layout::{self, Layout, Shape};
use super::numbers::{Numbers, bare, is_number};
use super::text::Text;
use crate::InputError;
use crate::columns::{
    Array, Block, Blocks, Cells, Columns, Comments, DoubtfulLine, Field, ReadError, UNNAMED_INDEX,
    Words,
};

pub struct AnyTable {
    text: Text,
    header: Header,
    shape: Shape,
    names: Vec<String>,
    numbers: Numbers,
    rows: Cell<usize>,
    comments: Rc<RefCell<Comments>>,
    has_more: bool,
}

impl AnyTable {
    pub fn new(mut text: Text) -> Result<Self, InputError> {
        let (header, Layout { mut names, shape, remarks }) = text.header(layout::find)?;
        if let [name, _, ..] = &mut names[..]
            && name.is_empty()
        {
            *name = UNNAMED_INDEX.into();
        }
        let remarks = remarks.iter().filter_map(|line| wording(line)).collect();
        let comments = Rc::new(RefCell::new(Comments { remarks, doubtful_lines: Vec::new() }));
        Ok(Self {
            text,
            header,
            shape,
            names,
            numbers: Numbers::default(),
            rows: Cell::new(0),
            comments,
            has_more: true,
        })
    }

    /// The cells of each column in the next lines.
    fn read_block(&mut self) -> Result<Vec<Words>, InputError> {
        let Self { text, header, shape, names, numbers, rows, comments, .. } = self;
        let mut columns = vec![Words::default(); names.len()];
        let doubt = |fields| {
            comments
                .borrow_mut()
                .doubtful_lines
                .push(DoubtfulLine { rows_above: rows.get(), fields })
        };
        let add = |fields: &[&str], line| {
            rows.set(rows.get() + 1);
            for ((field, name), words) in fields.iter().zip(&*names).zip(&mut columns) {
                // Only padding hides quotes from the parser. Any others are part of the cell.
                let cell = if field.starts_with('"') { field.trim_end() } else { bare(field) };
                let word =
                    if is_number(cell) { numbers.normalise(cell, line) } else { Ok(cell.into()) };
                words.push(&word.map_err(|error| error.in_column(name))?);
            }
            Ok::<_, CsvError>(())
        };
        // A cell may start with `#` too, so a line is a plain comment only if it cannot be a row.
        let is_comment = |fields: &[&str], source: &str| {
            let is_prose = source.trim_start().trim_start_matches('#').starts_with([' ', '\t'])
                && shape.has_word_for_number(fields, usize::from(header.width > 1));
            let is_comment = is_prose || !header.fits(fields);
            let cells = || Vec::from_iter(fields.iter().map(|field| bare(field).to_owned()));
            match is_comment {
                // With one column, the spaces in a line may all belong to its cell.
                true if header.width == 1 => doubt(vec![cells().join(" ")]),
                true if header.fits(fields) => doubt(cells()),
                true => comments.borrow_mut().remarks.extend(wording(source)),
                false => {}
            }
            Ok(is_comment)
        };
        self.has_more = text.read_rows(header, is_comment, add)?;
        if !self.has_more {
            (0..text.final_blank_lines()).for_each(|_| doubt(Vec::new()));
            numbers.finish().map_err(|problem| text.error(problem))?;
        }
        Ok(columns)
    }
}

/// A title or a comment without what changes when the file is saved with another delimiter.
fn wording(line: &str) -> Option<String> {
    let is_gap = |character: char| character.is_whitespace() || ",;|\"".contains(character);
    let words = line.trim_start().trim_start_matches('#').split(is_gap);
    Some(Vec::from_iter(words.filter(|word| !word.is_empty())).join(" "))
        .filter(|line| !line.is_empty())
}

impl Columns for AnyTable {
    fn fields(&self) -> Vec<Field> {
        self.names.iter().map(|name| Field { name: name.clone(), is_list: Ok(false) }).collect()
    }

    fn comments(&self) -> Rc<RefCell<Comments>> {
        self.comments.clone()
    }

    fn may_spell_numbers(&self, _field: usize) -> bool {
        true
    }

    fn read(mut self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let picked = picked.to_vec();
        Ok(Box::new(iter::from_fn(move || {
            self.has_more.then(|| {
                let columns = self.read_block()?;
                let array =
                    |&position: &usize| Array::new(Cells::Words(columns[position].clone()), None);
                Ok(Block { arrays: picked.iter().map(array).collect(), done: self.text.done() })
            })
        })))
    }
}
