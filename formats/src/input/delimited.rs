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
    let mut rows = Rows {
        text,
        header,
        identity,
        columns: request.wanted.columns.clone(),
        skips_empty_rows: request.is_pinned,
        numbers: Numbers::default(),
        has_rows: false,
        has_commented_rows: false,
        has_more: true,
    };
    Ok((present, Box::new(iter::from_fn(move || rows.has_more.then(|| rows.read_chunk())))))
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
    header: Header,
    identity: Identity,
    columns: Vec<Column>,
    skips_empty_rows: bool,
    numbers: Numbers,
    has_rows: bool,
    /// Whether there is a line such as `#7,1,2`.
    has_commented_rows: bool,
    has_more: bool,
}

impl Rows {
    fn read_chunk(&mut self) -> Result<Chunk, InputError> {
        let Self { text, header, identity, columns, numbers, .. } = self;
        let mut chunk = Chunk::new(header.columns.len());
        let is_comment = |fields: &[&str], _: &str| {
            let is_comment = is_comment(fields, header)?;
            self.has_commented_rows |= is_comment && is_commented_row(fields, header);
            Ok(is_comment)
        };
        self.has_more = text.read_rows(header, is_comment, |fields, line| {
            if fields.iter().all(|field| field.trim_start().is_empty()) {
                return if self.skips_empty_rows { Ok(()) } else { Err(TableError::EmptyRow) };
            }
            let event = header.event.map_or(Ok(0), |field| {
                let event = numbers.integer(fields[field], line);
                event.map_err(|error| error.in_column(&header.names[field]))
            })?;
            identity.add(event, |field| Cell::of_text(bare(fields[field])))?;
            chunk.add_run(event, 1);
            chunk.places.push(line);
            for (&(field, column), bytes) in header.columns.iter().zip(&mut chunk.columns) {
                let value = numbers.value(fields[field], &columns[column], line);
                bytes.extend_from_slice(
                    value.map_err(|error| error.in_column(&columns[column].name))?.bytes(),
                );
            }
            Ok(())
        })?;
        self.has_rows |= !chunk.places.is_empty();
        if !self.has_more {
            text.refuse_final_blank_lines()?;
            numbers.finish().map_err(|problem| text.error(problem))?;
            identity.finish().map_err(|problem| InputError::at(&text.path, problem))?;
            if self.has_commented_rows && !self.has_rows {
                return Err(InputError::at(&text.path, TableError::AllRowsCommented));
            }
        }
        Ok(Chunk { done: text.done(), ..chunk })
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
