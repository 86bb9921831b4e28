//! Copies source lines into the findings that point to them, so that a report needs no source file.

use std::collections::HashMap;
use std::path::Path;

use coincide_core::backend::Finding;
use coincide_core::program::Source;
use coincide_formats::text;

use crate::case::Case;
use crate::case::kernel::MAX_SOURCE_BYTES;

const MAX_LINE_BYTES: usize = 1000;

/// Gives each mark its line, from the built-in sources or from the disk.
pub fn add_source_lines<'a>(case: &Case, findings: impl Iterator<Item = &'a mut Finding>) {
    add_lines(findings, || match case {
        Case::Chain(case) => case.chain.program().sources,
        Case::Runtime(_) => coincide_chains::probes::program().sources,
        Case::Kernel(_) => Vec::new(),
    });
}

/// Gives each mark its line from the disk.
#[cfg(feature = "programs")]
pub fn add_lines_from_disk<'a>(findings: impl Iterator<Item = &'a mut Finding>) {
    add_lines(findings, Vec::new);
}

fn add_lines<'a>(
    findings: impl Iterator<Item = &'a mut Finding>,
    built_in: impl Fn() -> Vec<Source>,
) {
    let (mut on_disk, mut embedded) = (HashMap::new(), None);
    for mark in findings.flat_map(|finding| &mut finding.marks) {
        let (file, line) = (&mark.file, mark.line as usize);
        let sources = embedded.get_or_insert_with(&built_in);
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
