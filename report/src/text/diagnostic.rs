//! Shows a finding together with the source lines that it points to.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use coincide_core::backend::{Finding, Mark};

/// Shows a finding in lines that are indented by two.
pub struct Diagnostic<'a>(pub &'a Finding);

impl Diagnostic<'_> {
    /// Only the source lines, with their marks.
    pub fn excerpt(&self) -> String {
        excerpt(&self.0.marks)
    }

    /// All but its kind.
    pub fn without_kind(&self) -> impl fmt::Display {
        fmt::from_fn(|formatter| self.write("", formatter))
    }
}

impl fmt::Display for Diagnostic<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(&format!("{}: ", self.0.kind), formatter)
    }
}

impl Diagnostic<'_> {
    fn write(&self, heading: &str, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(finding) = self;
        write!(formatter, "  {heading}{}", finding.message)?;
        for line in excerpt(&finding.marks).lines() {
            write!(formatter, "\n    {line}")?;
        }
        finding.context.iter().try_for_each(|note| write!(formatter, "\n    note: {note}"))?;
        if let Some(count @ 2..) = finding.count {
            write!(formatter, "\n    note: this has happened {count} times")?;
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
