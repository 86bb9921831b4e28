//! Copies source text into findings and into coverage, so that a report needs no source file.

use std::collections::HashMap;
use std::path::Path;

use coincide_core::backend::Finding;
use coincide_core::program::Source;
use coincide_formats::text;

use crate::case::Case;
use crate::case::kernel::MAX_SOURCE_BYTES;

const MAX_LINE_BYTES: usize = 1000;

/// The files of a case, or of a program, that have been asked for.
pub struct Texts<'a> {
    case: Option<&'a Case>,
    built_in: Option<Vec<Source>>,
    known: HashMap<String, Option<String>>,
}

impl<'a> Texts<'a> {
    /// A program has no `case`.
    pub fn new(case: Option<&'a Case>) -> Self {
        Self { case, built_in: None, known: HashMap::new() }
    }

    /// From the built-in sources, or from the disk.
    fn get(&mut self, file: &str) -> Option<&str> {
        let sources = self.built_in.get_or_insert_with(|| match self.case {
            Some(Case::Chain(case)) => case.chain.program().sources,
            Some(Case::Runtime(_)) => coincide_chains::probes::program().sources,
            _ => Vec::new(),
        });
        let find = || {
            let built_in = sources.iter().flat_map(Source::files).find(|(path, _)| *path == file);
            built_in.map(|(_, text)| text.to_owned()).or_else(|| read(file))
        };
        self.known.entry(file.to_owned()).or_insert_with(find).as_deref()
    }

    /// Gives each mark its line, and the name of the function that this is in.
    pub fn add_lines<'f>(&mut self, findings: impl Iterator<Item = &'f mut Finding>) {
        for mark in findings.flat_map(|finding| &mut finding.marks) {
            let text = self.get(&mark.file).unwrap_or_default();
            let lines = Vec::from_iter(text.lines().take(mark.line as usize));
            if let Some(own) = lines.last().filter(|_| lines.len() == mark.line as usize) {
                mark.text = Some(own[..own.floor_char_boundary(MAX_LINE_BYTES)].to_owned());
                mark.within = enclosing_function(&lines).map(str::to_owned);
            }
        }
    }

    /// Gives each file of `coverage` its contents.
    #[cfg(feature = "sim")]
    pub fn add_to(&mut self, coverage: &mut coincide_core::coverage::Coverage) {
        coverage
            .files
            .iter_mut()
            .for_each(|(path, file)| file.text = self.get(path).map(str::to_owned));
    }

    /// Adds a source that a program has given as a string.
    #[cfg(feature = "programs")]
    pub fn insert(&mut self, name: String, text: String) {
        self.known.insert(name, Some(text));
    }
}

/// The name of the function that has the last of `lines`, as their indentation shows it.
fn enclosing_function<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let is_code =
        |line: &&&str| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '/', '*']);
    let (mut limit, mut outermost) = (usize::MAX, None);
    for line in lines.iter().rev().filter(is_code) {
        let indentation = line.len() - line.trim_start().len();
        if indentation < limit {
            // Such a line ends a heading that has started further up.
            limit = indentation + usize::from(line.trim_start().starts_with(['{', ')']));
            outermost = defined_name(line).or(outermost);
        }
    }
    outermost
}

/// If `line` could start a function, its name.
fn defined_name(line: &str) -> Option<&str> {
    let is_in_name = |next: char| next.is_alphanumeric() || next == '_';
    let is_statement = line.trim_end().ends_with(';') || !line.trim_start().starts_with(is_in_name);
    let words = line.split_inclusive(|next| !is_in_name(next)).filter(|_| !is_statement);
    let mut headings = words.skip_while(|word| {
        // Attributes start with underscores.
        !word.ends_with('(') || word.starts_with(['_', '('])
    });
    let found = headings.next()?;
    // A macro in capitals is given the name.
    let name = if found.contains(char::is_lowercase) { found } else { headings.next()? };
    Some(name.trim_end_matches(|next| !is_in_name(next)))
        .filter(|name| !["if", "for", "while", "switch"].contains(name))
}

fn read(file: &str) -> Option<String> {
    let path = Some(Path::new(file)).filter(|path| path.is_file())?;
    Some(
        text::decode(&coincide_formats::read(path, MAX_SOURCE_BYTES).ok()?, file)
            .ok()?
            .into_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_in_the_outermost_function_around_it() {
        let text = "namespace a {
  template <int N>
  __global__ void __launch_bounds__(64) first(int *out,
                                              int n)
  {
#pragma unroll
    FOR_EACH(i) {
      out[i] = twice(n);
    }
  }
  KERNEL(second) { out[0] = 1; }";
        let lines = Vec::from_iter(text.lines());
        let found = [1, 8, 11].map(|line| enclosing_function(&lines[..line]));
        assert_eq!(found, [None, Some("first"), Some("second")]);
    }
}
