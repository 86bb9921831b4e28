//! Matching C++ names, as people write them, with the symbols that compilers make of them.

use cpp_demangle::{DemangleOptions, Symbol};

/// Whether `written` names `symbol`, with or without its parameters.
pub fn is_called(symbol: &str, written: &str) -> bool {
    let written = canonical(written);
    [short(symbol), full(symbol)].iter().any(|name| canonical(name) == written)
}

/// The names of `symbols`, sorted, with parameters only where those tell them apart.
pub fn distinct(symbols: &[String]) -> Vec<String> {
    let mut names: Vec<_> = symbols.iter().map(|symbol| (short(symbol), symbol)).collect();
    // Compilers add variables of their own, such as strings.
    names.retain(|(name, _)| !["$", "nv::", "coincide_"].iter().any(|own| name.starts_with(own)));
    names.sort();
    let written = |overloads: &[(String, &String)]| match overloads {
        [(name, _)] => vec![name.clone()],
        _ => overloads.iter().map(|(_, symbol)| full(symbol)).collect(),
    };
    names.chunk_by(|a, b| a.0 == b.0).flat_map(written).collect()
}

/// Such as `ns::scan<int>`.
pub fn short(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_params())
}

/// Such as `ns::scan<int>(int*)`.
pub fn full(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new())
}

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    // Without the prefix, a kernel called `f` would be taken for the type `float`.
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let Some(name) =
        parsed.and_then(|parsed| parsed.demangle_with_options(&options.no_return_type()).ok())
    else {
        return symbol.to_owned();
    };
    // NVIDIA's compilers put what is `static` into a namespace of their own.
    let is_unwritten =
        |scope: &&str| *scope == "(anonymous namespace)" || scope.starts_with("_INTERNAL_");
    // Nor does anyone write a tag such as `[abi:cxx11]`.
    let mut pieces = name.split("[abi:");
    let start = pieces.next().unwrap_or_default().to_owned();
    let name =
        pieces.fold(start, |name, piece| name + piece.split_once(']').map_or(piece, |it| it.1));
    name.split("::").filter(|scope| !is_unwritten(scope)).collect::<Vec<_>>().join("::")
}

/// One spelling for all the ways to write a name's built-in types, numbers and spaces.
fn canonical(name: &str) -> Vec<&str> {
    let mut words: Vec<&str> = Vec::new();
    for word in tokens(name.trim().trim_start_matches("::")) {
        let is_after_size = matches!(words.last(), Some(&("unsigned" | "short" | "long")));
        match word {
            "const" => {}
            "int" if is_after_size => {}
            _ if word.starts_with(|first: char| first.is_ascii_digit()) => {
                // A number of a narrow type is demangled with a cast, as in `(short)4`.
                if words.last() == Some(&")") {
                    words.truncate(words.iter().rposition(|word| *word == "(").unwrap_or(0));
                }
                words.push(word.trim_end_matches(['u', 'U', 'l', 'L']));
            }
            _ => match spelt_out(word) {
                Some(keywords) => {
                    if words.ends_with(&["std", ":", ":"]) {
                        words.truncate(words.len() - 3);
                    }
                    words.extend(keywords.split(' '));
                }
                None => words.push(word),
            },
        }
    }
    words
}

fn spelt_out(alias: &str) -> Option<&'static str> {
    Some(match alias {
        "int8_t" => "signed char",
        "uint8_t" => "unsigned char",
        "int16_t" => "short",
        "uint16_t" => "unsigned short",
        "int32_t" => "int",
        "uint32_t" => "unsigned",
        "int64_t" | "ptrdiff_t" => "long",
        "uint64_t" | "size_t" => "unsigned long",
        _ => return None,
    })
}

/// Words, and single marks.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start();
        let word = text.find(|next: char| !next.is_alphanumeric() && next != '_');
        let token;
        (token, text) =
            text.split_at(word.unwrap_or(text.len()).max(text.chars().next()?.len_utf8()));
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_found_however_its_arguments_are_spelt() {
        let symbol = "_ZN2ns4scanIjLj4EEEvPKT_";
        assert_eq!(full(symbol), "ns::scan<unsigned int, (unsigned int)4>(unsigned int const*)");
        for written in [
            "ns::scan<unsigned,4>",
            "::ns::scan< unsigned int, 4u >",
            "ns::scan<std::uint32_t, 4>",
            "ns::scan<unsigned, 4>(const unsigned *)",
        ] {
            assert!(is_called(symbol, written), "{written}");
        }
        for other in ["scan<unsigned, 4>", "ns::scan<int, 4>", "ns::scan<unsigned, 5>", "ns::scan"]
        {
            assert!(!is_called(symbol, other), "{other}");
        }
    }

    #[test]
    fn scopes_that_nobody_writes_are_left_out() {
        assert_eq!(short("_ZN12_GLOBAL__N_14fillEPi"), "fill");
        assert_eq!(short("_ZN16_INTERNAL_1_a_cu4gainE"), "gain");
        assert_eq!(short("_Z4fillB2v1B3abcPi"), "fill");
        assert_eq!(short("f"), "f");
    }
}
