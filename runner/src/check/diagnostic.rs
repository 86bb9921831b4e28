//! Findings as the terminal shows them, with their source lines.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use coincide_core::backend::{Finding, Mark};

use crate::case::Case;
use crate::case::kernel::MAX_SOURCE_BYTES;
use coincide_formats::text;

const MAX_LINE_BYTES: usize = 1000;

/// Gives each mark its line, from the built-in sources or from the disk.
pub fn add_source_lines<'a>(case: &Case, findings: impl Iterator<Item = &'a mut Finding>) {
    let (mut on_disk, mut embedded) = (HashMap::new(), None);
    for mark in findings.flat_map(|finding| &mut finding.marks) {
        let (file, line) = (&mark.file, mark.line as usize);
        let sources = embedded.get_or_insert_with(|| match case {
            Case::Chain(case) => case.chain.program().sources,
            Case::Runtime(_) => coincide_chains::probes::program().sources,
            Case::Kernel(_) => Vec::new(),
        });
        let text = sources.iter().find_map(|source| source.line(file, line)).or_else(|| {
            let contents = on_disk.entry(file.clone()).or_insert_with(|| read(file));
            contents.as_ref()?.lines().nth(line.checked_sub(1)?)
        });
        mark.text = text.map(|text| text[..text.floor_char_boundary(MAX_LINE_BYTES)].to_owned());
    }
}

fn read(file: &str) -> Option<String> {
    let path = Some(Path::new(file)).filter(|path| path.is_file())?;
    Some(
        text::decode(&coincide_formats::read(path, MAX_SOURCE_BYTES).ok()?, file)
            .ok()?
            .into_owned(),
    )
}

/// Shows a finding in lines that are indented by two.
pub struct Diagnostic<'a>(pub &'a Finding);

impl Diagnostic<'_> {
    /// Only the source lines, with their marks.
    pub fn excerpt(&self) -> String {
        excerpt(&self.0.marks)
    }
}

impl fmt::Display for Diagnostic<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(finding) = self;
        write!(formatter, "  {}: {}", finding.kind, finding.message)?;
        for line in excerpt(&finding.marks).lines() {
            write!(formatter, "\n    {line}")?;
        }
        finding.help.iter().try_for_each(|help| write!(formatter, "\n    help: {help}"))
    }
}

fn excerpt(marks: &[Mark]) -> String {
    let is_with = |mark: &Mark, other: &Mark| (&mark.file, mark.line) == (&other.file, other.line);
    let mut snippets = Vec::new();
    for (index, mark) in marks.iter().enumerate() {
        let is_shown = marks[..index].iter().any(|earlier| is_with(mark, earlier));
        let Some(text) = mark.text.as_deref().filter(|_| !is_shown) else { continue };
        let here = marks.iter().enumerate().filter(|(_, other)| is_with(mark, other));
        let annotations = here.map(|(index, mark)| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(span(text, mark.column as usize)).label(&mark.label)
        });
        let snippet = Snippet::source(text).path(&mark.file).line_start(mark.line as usize);
        snippets.push(snippet.annotations(annotations));
    }
    if snippets.is_empty() {
        return String::new();
    }
    Renderer::plain().render(&[Group::with_level(Level::ERROR).elements(snippets)])
}

/// The name at a column with its subscripts or arguments, or else all of the line.
fn span(line: &str, column: usize) -> Range<usize> {
    let is_in_name = |next: char| next.is_alphanumeric() || next == '_';
    let start = column.wrapping_sub(1);
    let Some(rest) = line.get(start..).filter(|rest| rest.starts_with(is_in_name)) else {
        return line.len() - line.trim_start().len()
            ..line.trim_end().len().max(line.len() - line.trim_start().len());
    };
    let mut depth = 0_usize;
    let is_beyond = |next: char| {
        let is_inside = depth > 0 || is_in_name(next) || "[(.".contains(next);
        depth =
            (depth + usize::from("[(".contains(next))).saturating_sub("])".contains(next).into());
        !is_inside
    };
    start..start + rest.find(is_beyond).unwrap_or(rest.len())
}

#[cfg(test)]
mod tests {
    use super::span;

    #[test]
    fn a_span_is_a_name_with_its_subscripts_or_else_the_line() {
        let line = " é = f(tile[t + 1].x); ";
        let spans = [7, 9, 5, 3, 0, 99].map(|column| &line[span(line, column)]);
        assert_eq!(spans[..2], ["f(tile[t + 1].x)", "tile[t + 1].x"]);
        assert_eq!(spans[2..], [line.trim(); 4]);
    }
}
