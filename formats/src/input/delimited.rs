//! Reads one of a chain's tables from delimited text.

use std::iter;

use coincide_core::table::{Column, Schema};

use super::chunk::{Chunk, Chunks};
use super::error::TableError;
use super::identity::{Cell, Identity, Numbering};
use super::request::Request;
use crate::InputError;
use crate::csv::{EVENT, Header, Numbers, Text, bare, is_number};
use crate::mapping::NONE;

/// Returns the positions of the wanted columns that the file has, and the file's rows.
pub(super) fn read(
    mut text: Text,
    request: &Request<'_>,
) -> Result<(Vec<usize>, Chunks), InputError> {
    let (header, identity) = text.header(|start| find_header(start, request))?;
    let present = header.columns.iter().map(|&(_, column)| column).collect();
    let columns = request.wanted.columns.clone();
    let mut rows = Rows {
        text,
        parser: Parser {
            header,
            columns,
            skips_empty_rows: request.is_pinned,
            watched: Vec::new(),
        },
        identity,
        numbers: Numbers::default(),
        has_rows: false,
        has_commented_rows: false,
        has_more: true,
    };
    let blocks = iter::from_fn(move || rows.has_more.then(|| rows.read_block()));
    let chunks = blocks.flat_map(|block| match block {
        Ok(chunks) => chunks.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    });
    Ok((present, Box::new(chunks)))
}

fn find_header(
    text: &str,
    request: &Request<'_>,
) -> Result<(Header, Identity), (usize, TableError)> {
    let Schema { may_be_bare, .. } = request.wanted;
    let required = request.event.or((!may_be_bare).then_some(EVENT)).filter(|&name| name != NONE);
    let mut header = Header::find(text, request.wanted, required)
        .map_err(|(offset, error)| (offset, error.into()))?;
    header.event.take_if(|_| request.event == Some(NONE));
    let numbering = if header.event.is_some() { Numbering::Column } else { Numbering::OneEvent };
    let mut unused = Vec::from_iter(header.names.iter().map(|name| Some(name.as_str())));
    header
        .read_fields()
        .for_each(|field| unused.get_mut(field).into_iter().for_each(|name| *name = None));
    let identity = Identity::new(request, numbering, &unused);
    let identity = identity.map_err(|error| (header.end.saturating_sub(1), error.into()))?;
    Ok((header, identity))
}

struct Rows {
    text: Text,
    parser: Parser,
    identity: Identity,
    numbers: Numbers,
    has_rows: bool,
    /// Whether there is a line such as `#7,1,2`.
    has_commented_rows: bool,
    has_more: bool,
}

impl Rows {
    fn read_block(&mut self) -> Result<Vec<Chunk>, InputError> {
        self.parser.watched = self.identity.fields().collect();
        let pieces = self.parse_block()?;
        for piece in &pieces {
            self.watch(piece)?;
        }
        if !self.has_more {
            let Self { text, numbers, identity, .. } = self;
            text.refuse_final_blank_lines()?;
            numbers.finish().map_err(|problem| text.error(problem))?;
            identity.finish().map_err(|problem| InputError::at(&text.path, problem))?;
            if self.has_commented_rows && !self.has_rows {
                return Err(InputError::at(&text.path, TableError::AllRowsCommented));
            }
        }
        let done = self.text.done();
        Ok(pieces.into_iter().map(|piece| Chunk { done, ..piece.chunk }).collect())
    }

    /// Threads share a block unless it has an error, or shows something new about the file's decimal mark.
    fn parse_block(&mut self) -> Result<Vec<Piece>, InputError> {
        let Self { text, parser, numbers, .. } = self;
        let shared = text.read_pieces(&parser.header, |lines| {
            let (mut piece, mut own, mut has_commented_rows) =
                (parser.piece(), numbers.clone(), false);
            let is_comment =
                |fields: &[&str], _: &str| parser.is_comment(fields, &mut has_commented_rows);
            let add = |fields: &[&str], line| parser.add(fields, line, &mut own, &mut piece);
            lines.split(&parser.header, &mut Vec::new(), is_comment, add).ok()?;
            (own == *numbers && has_commented_rows <= self.has_commented_rows).then_some(piece)
        })?;
        if let Some((pieces, has_more)) = shared {
            self.has_more = has_more;
            return Ok(pieces);
        }
        let mut piece = parser.piece();
        self.has_more = text.read_rows(
            &parser.header,
            |fields, _| parser.is_comment(fields, &mut self.has_commented_rows),
            |fields, line| parser.add(fields, line, numbers, &mut piece),
        )?;
        Ok(vec![piece])
    }

    fn watch(&mut self, Piece { chunk, watched }: &Piece) -> Result<(), InputError> {
        self.has_rows |= !chunk.places.is_empty();
        let fields = &self.parser.watched;
        let events = chunk.runs.iter().flat_map(|&(event, rows)| iter::repeat_n(event, rows));
        for ((cells, event), &line) in
            watched.chunks(fields.len().max(1)).zip(events).zip(&chunk.places)
        {
            let cell = |field| {
                fields
                    .iter()
                    .position(|&known| known == field)
                    .map_or(Cell::Missing, |at| cells[at])
            };
            self.identity.add(event, cell).map_err(|problem| self.text.error((line, problem)))?;
        }
        Ok(())
    }
}

/// What every thread needs to turn fields into values.
struct Parser {
    header: Header,
    columns: Vec<Column>,
    skips_empty_rows: bool,
    /// The fields that [`Identity`] may ask for.
    watched: Vec<usize>,
}

/// Some rows, with their cells of the watched fields, row by row.
struct Piece {
    chunk: Chunk,
    watched: Vec<Cell>,
}

impl Parser {
    fn piece(&self) -> Piece {
        Piece { chunk: Chunk::new(self.header.columns.len()), watched: Vec::new() }
    }

    fn is_comment(
        &self,
        fields: &[&str],
        has_commented_rows: &mut bool,
    ) -> Result<bool, TableError> {
        let is_comment = is_comment(fields, &self.header)?;
        *has_commented_rows |= is_comment && is_commented_row(fields, &self.header);
        Ok(is_comment)
    }

    fn add(
        &self,
        fields: &[&str],
        line: u64,
        numbers: &mut Numbers,
        Piece { chunk, watched }: &mut Piece,
    ) -> Result<(), TableError> {
        let Self { header, columns, .. } = self;
        if fields.iter().all(|field| field.trim_start().is_empty()) {
            return if self.skips_empty_rows { Ok(()) } else { Err(TableError::EmptyRow) };
        }
        let event = header.event.map_or(Ok(0), |field| {
            let event = numbers.integer(fields[field], line);
            event.map_err(|error| error.in_column(&header.names[field]))
        })?;
        watched.extend(self.watched.iter().map(|&field| Cell::of_text(bare(fields[field]))));
        chunk.add_run(event, 1);
        chunk.places.push(line);
        for (&(field, column), bytes) in header.columns.iter().zip(&mut chunk.columns) {
            let value = numbers.value(fields[field], &columns[column], line);
            bytes.extend_from_slice(
                value.map_err(|error| error.in_column(&columns[column].name))?.bytes(),
            );
        }
        Ok(())
    }
}

fn is_commented_row(fields: &[&str], header: &Header) -> bool {
    header.fits(fields)
        && fields[0]
            .trim()
            .strip_prefix('#')
            .is_some_and(|first| !first.starts_with(' ') && is_number(first))
}

/// Whether a line that starts with `#` is a comment, rather than a row whose first field starts so, as
/// a spreadsheet's `#N/A` does.
fn is_comment(fields: &[&str], header: &Header) -> Result<bool, TableError> {
    let first = fields[0].trim().trim_start_matches('#');
    let is_cell = |field: &&str| is_number(field) || field.trim().starts_with('#');
    let has_cells =
        header.read_fields().any(|field| field > 0 && fields.get(field).is_some_and(is_cell));
    if fields.len() < header.width || !has_cells {
        return Ok(true);
    }
    if header.read_fields().any(|field| field == 0) {
        // No value that a chain reads starts with `#`, so this is a row that was commented out.
        return Ok(is_number(first) || !first.starts_with(|next: char| !next.is_whitespace()));
    }
    Err(TableError::CommentOrRow)
}
