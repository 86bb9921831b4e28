//! Whether OpenCL C uses 64-bit integers, which a device of the embedded profile may lack.

use super::directives::{is_in_word, skip_blanks, spliced, split_word};

/// How a text in OpenCL C uses `long`, `ulong` and their vectors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Int64Use {
    /// It does not name them.
    Never,
    /// Only in macros or under `#if`, so it may compile without them.
    Conditional,
    /// It cannot compile without them.
    Always,
}

impl Int64Use {
    /// Why a program that needs them is skipped on a device that has none.
    pub const REASON: &str = "the kernels need 64-bit integers, and the device has none";

    /// Reads `text` alone, without its headers.
    pub fn of(text: &str) -> Self {
        let (mut usage, mut depth) = (Self::Never, 0_usize);
        for line in code_of(&spliced(text)).lines() {
            let directive = line.trim_start().strip_prefix('#');
            let directive = directive.map(|rest| split_word(skip_blanks(rest)).0);
            match directive {
                Some("if" | "ifdef" | "ifndef") => depth += 1,
                Some("endif") => depth = depth.saturating_sub(1),
                None | Some("define") if line.split(|next| !is_in_word(next)).any(is_wide) => {
                    let is_certain = depth == 0 && directive.is_none();
                    usage = usage.max(if is_certain { Self::Always } else { Self::Conditional });
                }
                _ => {}
            }
        }
        usage
    }
}

fn is_wide(word: &str) -> bool {
    let converted = word.strip_prefix("convert_").or_else(|| word.strip_prefix("as_"));
    let name = converted.and_then(|rest| rest.split('_').next()).unwrap_or(word);
    let width = name.strip_prefix("long").or_else(|| name.strip_prefix("ulong"));
    matches!(width, Some("" | "2" | "3" | "4" | "8" | "16"))
}

/// `text` with a space in place of each comment, string and character.
fn code_of(mut text: &str) -> String {
    let mut code = String::new();
    while let Some(at) = text.find(['/', '"', '\'']) {
        code.extend([&text[..at], " "]);
        let (opening, rest) = text[at..].split_at(1);
        text = match (opening, rest.strip_prefix('*')) {
            ("/", Some(comment)) => comment.split_once("*/").map_or("", |(_, after)| after),
            ("/", None) if rest.starts_with('/') => &rest[rest.find('\n').unwrap_or(rest.len())..],
            ("/", None) => rest,
            _ => after_literal(rest, opening),
        };
    }
    code + text
}

fn after_literal<'a>(text: &'a str, quote: &str) -> &'a str {
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            '\n' => return &text[at..],
            _ if quote.starts_with(letter) => return &text[at + 1..],
            _ => {}
        }
    }
    ""
}

#[cfg(test)]
mod tests {
    use super::Int64Use::{self, Always, Conditional, Never};

    #[test]
    fn only_code_that_every_build_sees_always_needs_64_bits() {
        for (text, expected) in [
            ("ulong4 x;", Always),
            ("x = a / convert_long_sat(y);", Always),
            ("#if A\n#endif\nchar c = '\"'; unsigned long x;", Always),
            ("#ifdef cles_khr_int64\nlong x;\n#else\nint x;\n#endif", Conditional),
            ("#define WIDE \\\n long", Conditional),
            ("// long\n/* long\nlong */ int along, long_way; f(\"\\\" long\");", Never),
        ] {
            assert_eq!(Int64Use::of(text), expected, "{text}");
        }
    }
}
