//! Reads a statement of CUDA C++, to tell an access to a member array from one through a cast. NVIDIA's
//! compilers give both the same instructions.

use std::fs;

use coincide_ptx::program::{Mention, Program, Site};

/// A statement is taken to be no longer than this.
const MAX_STATEMENT_LINES: usize = 16;
const KEYWORDS: [&str; 5] = ["for", "if", "while", "switch", "return"];
/// The integers that can hold a pointer.
const INTEGER_TYPES: [&str; 6] = ["long", "size_t", "intptr_t", "uintptr_t", "int64_t", "uint64_t"];
const BYTE_TYPES: [&str; 5] = ["char", "uchar", "byte", "int8_t", "uint8_t"];

/// Whether the statement of `mention` really names its member. If the source cannot be read, it is taken to. A
/// statement that casts to bytes may leave an array that `has_wide_elements`, and so does not count.
pub fn has(program: &Program, mention: &Mention, has_wide_elements: bool) -> bool {
    let is_meant = |statement: &str, earlier: &[&str]| {
        !(has_wide_elements && casts_to_bytes(statement)) && means(statement, earlier, mention)
    };
    judge(program, mention.statement, is_meant).unwrap_or(true)
}

/// Whether the statement at `site` has a cast, or a macro that could hide one. If the source cannot be read, it may.
pub fn may_cast(program: &Program, site: Site) -> bool {
    judge(program, site, |statement, _| has_cast_or_macro(statement)).unwrap_or(true)
}

/// What `verdict` says about the statement at `site`, given the lines before it too.
fn judge(program: &Program, site: Site, verdict: impl Fn(&str, &[&str]) -> bool) -> Option<bool> {
    let at = program.paths.locate(site)?;
    let text = fs::read(at.file).ok()?;
    let text = String::from_utf8_lossy(&text);
    let lines = Vec::from_iter(text.lines().map(|line| line.split("//").next().unwrap_or(line)));
    let (earlier, rest) = lines.split_at(lines.len().min((at.line as usize).saturating_sub(1)));
    let length = rest.iter().position(|line| line.trim_end().ends_with([';', '{', '}']));
    let statement =
        rest[..length.map_or(rest.len(), |last| last + 1).min(MAX_STATEMENT_LINES)].join(" ");
    Some(verdict(&statement, earlier))
}

fn has_cast_or_macro(statement: &str) -> bool {
    let casts_to_pointer = |rest: &str| rest.trim_start().starts_with([')', '>']);
    statement.split('*').skip(1).any(casts_to_pointer)
        || words(statement).any(|(word, after)| {
            after.starts_with('(') && !KEYWORDS.contains(&word) || INTEGER_TYPES.contains(&word)
        })
}

fn means(statement: &str, earlier: &[&str], Mention { name, indexings, .. }: &Mention) -> bool {
    // Inside a method, the name alone is the member, unless some pointer has that name too.
    let is_pointer = |rest: &str| {
        rest.trim_start().starts_with(name)
            && words(rest).next().is_some_and(|(word, _)| word == name)
    };
    let is_shared_name = earlier.iter().any(|line| line.split('*').skip(1).any(is_pointer));
    let is_member = |word: &str, after: &str| {
        let before = statement[..statement.len() - after.len()].trim_end().strip_suffix(word);
        word == name
            && (!is_shared_name || before.is_some_and(|it| it.trim_end().ends_with(['.', '>'])))
    };
    if *indexings == 0 {
        return words(statement).any(|(word, after)| is_member(word, after));
    }
    // A constant index leaves no instruction that could have been counted.
    let is_constant = |after: &str| {
        let index = after.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        index.is_some_and(|(index, _)| index.trim().parse::<u64>().is_ok())
    };
    let uses = words(statement).filter(|&(word, after)| {
        !is_constant(after)
            && (is_member(word, after)
                || after.starts_with(['[', '(']) && stands_for(word, name, earlier))
    });
    uses.count() >= *indexings
}

/// Whether `word` is a macro that has the member's `name`, or a pointer that was last set to that member.
fn stands_for(word: &str, name: &str, earlier: &[&str]) -> bool {
    let meaning = earlier.iter().rev().find_map(|line| {
        let is_macro = line
            .trim_start()
            .strip_prefix("#define")
            .is_some_and(|rest| words(rest).next().is_some_and(|(defined, _)| defined == word));
        let assigned = words(line).find_map(|(own, after)| {
            let value =
                after.strip_prefix('=').filter(|value| own == word && !value.starts_with('='));
            value?.split([';', ',']).next()
        });
        if is_macro { Some((*line, true)) } else { Some((assigned?, false)) }
    });
    meaning.is_some_and(|(text, is_macro)| {
        !casts_to_bytes(text)
            && words(text)
                .any(|(word, after)| word == name && (is_macro || !after.starts_with(['[', '.'])))
    })
}

fn casts_to_bytes(text: &str) -> bool {
    words(text).any(|(word, after)| BYTE_TYPES.contains(&word) && after.starts_with('*'))
}

/// Each word of `text`, and what follows it after any spaces.
fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_in_word = |next: char| next.is_alphanumeric() || next == '_';
    let mut rest = text;
    std::iter::from_fn(move || {
        let from = rest.trim_start_matches(|next| !is_in_word(next));
        rest = from.trim_start_matches(is_in_word);
        (!from.is_empty()).then(|| (&from[..from.len() - rest.len()], rest.trim_start()))
    })
}
