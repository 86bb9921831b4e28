//! Changes CUDA C++ for an unoptimised build, so that its debug information has two things that NVIDIA's
//! compilers would leave out. Neither change alters what a kernel computes.
//!
//! `__restrict__` is spelt as `volatile`, which the language allows in the same places. And NVRTC does not
//! describe a function's `__shared__` variables, so each is followed by a pointer to its type.

use std::fs;

use coincide_core::backend::DeviceError;
use coincide_core::program::{CompileOptions, Headers};

use crate::Build;

/// The last line of PTX in whose debug information `volatile` on a pointer parameter stands for `restrict`.
pub const RESTRICT_MARK: &str = "// coincide: a volatile pointer parameter is `restrict`.\n";

/// Starts the line before that, which names the parameters that are volatile in the source too.
const REALLY_VOLATILE: &str = "// coincide: really volatile: ";
const RESPELLING: &str = "#define __restrict__ volatile\n#define __restrict volatile\n#line 1\n";
const SHARED: &str = "__shared__";

/// Compiles `text` with `build`, after those changes if it is not to be optimised.
pub fn build(
    text: &str,
    options: &CompileOptions,
    build: impl Fn(&str) -> Result<Build, DeviceError>,
) -> Result<Build, DeviceError> {
    if options.optimise {
        return build(text);
    }
    let headers = Headers::of(text, options);
    let read = |file| fs::read(file).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let texts = Vec::from_iter(headers.files().iter().filter_map(read).chain([text.to_owned()]));
    let typed = with_shared_types(text);
    if texts.iter().any(|text| text.contains("__restrict")) {
        let exempt = format!("{REALLY_VOLATILE}{}\n", volatile_parameters(&texts).join(" "));
        // A template that is specialised for both qualifiers no longer compiles once all is respelt.
        let respelt = build(&(RESPELLING.to_owned() + &typed))
            .or_else(|_| build(&with_declarations_respelt(&typed)));
        if let Ok(built) = respelt {
            return Ok(Build { ptx: built.ptx + &exempt + RESTRICT_MARK, ..built });
        }
    }
    if typed == text { build(text) } else { build(&typed).or_else(|_| build(text)) }
}

fn is_in_word(next: char) -> bool {
    next.is_alphanumeric() || next == '_'
}

/// `text` with `volatile` for each `__restrict__` between a `*` and a name. No column moves.
fn with_declarations_respelt(text: &str) -> String {
    let mut changed = text.to_owned();
    for (at, _) in text.match_indices("__restrict") {
        let rest = text[at..].trim_start_matches(is_in_word);
        let length = text.len() - at - rest.len();
        if text[..at].trim_end().trim_end_matches("const").trim_end().ends_with('*')
            && rest.trim_start().starts_with(is_in_word)
        {
            changed.replace_range(at..at + length, &format!("{:length$}", "volatile"));
        }
    }
    changed
}

/// The names of the parameters that `texts` themselves declare as volatile, directly or through a `typedef`.
fn volatile_parameters(texts: &[String]) -> Vec<&str> {
    let declared_with = |word, ends: &[char]| {
        Vec::from_iter(texts.iter().flat_map(|text| names_declared_with(text, word, ends)))
    };
    let aliases = texts.iter().flat_map(|text| text.split("typedef").skip(1)).flat_map(|rest| {
        names_declared_with(rest.split_inclusive(';').next().unwrap_or(rest), "volatile", &[';'])
    });
    aliases.chain(["volatile"]).flat_map(|word| declared_with(word, &[',', ')', '='])).collect()
}

/// The names that follow `word` with no `*` between, in declarations that stop at one of `ends`.
fn names_declared_with<'a>(text: &'a str, word: &str, ends: &[char]) -> Vec<&'a str> {
    let name_after = |(at, _): (usize, &str)| {
        let rest = &text[at + word.len()..];
        let after = rest.trim_start_matches(|next: char| {
            is_in_word(next) || next.is_whitespace() || next == ':'
        });
        let words = &rest[..rest.len() - after.len()];
        let is_whole = !text[..at].ends_with(is_in_word) && !rest.starts_with(is_in_word);
        words.split_whitespace().next_back().filter(|_| is_whole && after.starts_with(ends))
    };
    text.match_indices(word).filter_map(name_after).collect()
}

/// `text` with a pointer called `coincide_type_of_NAME` after the declaration of each `__shared__` variable.
fn with_shared_types(text: &str) -> String {
    let (mut changed, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(SHARED) {
        let before = text[..at].rsplit('\n').next().unwrap_or_default();
        let is_code = !["//", "/*"].iter().any(|start| before.contains(start))
            && before.matches('"').count().is_multiple_of(2)
            && !before.trim_start().starts_with(['#', '*']);
        let (start, own) = (at + SHARED.len(), before.rsplit([';', '{']).next().unwrap_or(before));
        if let Some((names, length)) = declared_names(&text[start..])
            .filter(|_| is_code && at >= done && !own.contains("extern"))
        {
            changed += &text[std::mem::replace(&mut done, start + length)..done];
            changed.extend(
                names.iter().map(|name| format!(" decltype({name}) *coincide_type_of_{name};")),
            );
        }
    }
    changed + &text[done..]
}

/// The names in the declaration whose rest `text` starts with, and the length of that rest.
fn declared_names(text: &str) -> Option<(Vec<&str>, usize)> {
    let (mut names, mut latest, mut brackets, mut angles, mut length) =
        (Vec::new(), None, 0_u32, 0_u32, 0);
    for piece in text.split_inclusive(|next| !is_in_word(next)) {
        let (mark, is_outside) = (piece.chars().next_back()?, brackets == 0 && angles == 0);
        let word = &piece[..piece.len() - mark.len_utf8()];
        length += piece.len();
        if is_outside && !word.is_empty() && !word.starts_with("__") && word != "alignas" {
            latest = Some(word);
        }
        match mark {
            _ if word == "extern" => return None,
            '(' | '[' | '{' => brackets += 1,
            ')' | ']' | '}' => brackets = brackets.checked_sub(1)?,
            '<' if brackets == 0 => angles += 1,
            '>' if brackets == 0 => angles = angles.checked_sub(1)?,
            ',' if is_outside => names.push(latest.take()?),
            ';' if brackets == 0 => return Some(([names, vec![latest?]].concat(), length)),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_of_a_shared_declaration_is_found() {
        let names = |rest| declared_names(rest).map(|(names, _)| names);
        assert_eq!(names(" float a[N << 1], b; int c;"), Some(vec!["a", "b"]));
        assert_eq!(names(" struct { int x, y[2]; } state;"), Some(vec!["state"]));
        assert_eq!(
            names(" typename Scan<int, 4>::Storage temp __align__(16);"),
            Some(vec!["temp"])
        );
        assert_eq!(names(" extern int all[];"), None);
    }

    #[test]
    fn a_source_that_cannot_be_respelt_keeps_its_shared_types() {
        let mut options = CompileOptions::default();
        options.optimise = false;
        let compile = |text: &str| match text.contains("volatile") {
            true => Err(DeviceError::Compile("it is specialised twice".into())),
            false => Ok(Build {
                ptx: text.into(),
                cubin: Vec::new(),
                flags: String::new(),
                from_cache: false,
            }),
        };
        let ptx = build("void k(int *__restrict__ p) { __shared__ S s; }", &options, compile)
            .unwrap()
            .ptx;
        assert!(ptx.contains("coincide_type_of_s") && !ptx.contains(RESTRICT_MARK), "{ptx}");
    }

    #[test]
    fn only_parameters_that_are_themselves_volatile_are_exempt() {
        let text = "typedef int *volatile Flag; volatile int seen;
            void f(int *volatile a, volatile int *b, Flag c, Flag *d, volatile Pointer e) {}";
        assert_eq!(volatile_parameters(&[text.to_owned()]), ["c", "a", "e"]);
    }

    #[test]
    fn declarations_are_respelt_and_specialisations_are_not() {
        assert_eq!(
            with_declarations_respelt("struct S<T *__restrict__>; void k(int *__restrict__ p);"),
            "struct S<T *__restrict__>; void k(int *volatile     p);"
        );
    }

    #[test]
    fn comments_macros_and_dynamic_arrays_are_left_alone() {
        let text =
            "// __shared__ int a;\n#define LOCAL __shared__\nint b;\nextern __shared__ int c[];\n";
        assert_eq!(with_shared_types(text), text);
        assert_eq!(
            with_shared_types("extern \"C\" void k() { __shared__ S s; }"),
            "extern \"C\" void k() { __shared__ S s; decltype(s) *coincide_type_of_s; }"
        );
    }
}
