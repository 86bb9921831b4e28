//! What can be learnt about a function's body without parsing it. A real program has thousands of
//! functions that it never runs, so most bodies are only searched for their end.

use logos::Logos;

use super::lexer::Kind;

/// Whether `body` may declare a `.global` or `.const` variable.
pub fn may_declare_variables(body: &str) -> bool {
    let is_modifier = |at: usize| body[..at].ends_with(|last: char| last.is_ascii_alphanumeric());
    [".global", ".const"]
        .iter()
        .any(|word| body.match_indices(word).any(|(at, _)| !is_modifier(at)))
}

/// The source file that the function is written in, according to its first `.loc` that is not
/// that of an inlined call.
pub fn own_file(body: &str) -> Option<u32> {
    let (mut words, mut depth) = (words(body).map(|(_, word)| word).peekable(), 0);
    while let Some(word) = words.next() {
        match word {
            "{" => depth += 1,
            "}" => depth -= 1,
            ".loc" if depth == 1 => {
                let file = words.next()?;
                words.nth(1);
                if words.peek() != Some(&",") {
                    return file.parse().ok();
                }
            }
            _ => {}
        }
    }
    None
}

/// Each name in `body`, except where it is the target of a `call`. A function among them has its
/// address taken.
pub fn names_used_as_values(body: &str) -> impl Iterator<Item = &str> {
    let (mut is_in_call, mut is_in_list) = (false, false);
    words(body).filter_map(move |(kind, word)| {
        match word {
            "call" => is_in_call = true,
            ";" => is_in_call = false,
            "(" | ")" => is_in_list = word == "(",
            _ => {}
        }
        (kind == Kind::Name && (is_in_list || !is_in_call)).then_some(word)
    })
}

/// The valid tokens. The others are reported if the body is ever parsed.
fn words(body: &str) -> impl Iterator<Item = (Kind, &str)> {
    Kind::lexer(body).spanned().filter_map(|(kind, span)| Some((kind.ok()?, &body[span])))
}
