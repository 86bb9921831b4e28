//! Works around a bug in clang 19. In a variable's initial value, it writes a vector of three
//! elements without the padding for a fourth, so a table of such vectors is read wrongly. This
//! module adds the padding to clang's intermediate code.

use std::collections::HashMap;

/// `code` with four elements in place of three in every variable, if any variable has such.
pub fn widen_variables(code: &str) -> Option<String> {
    let structs: HashMap<&str, &str> =
        code.lines().filter_map(|line| line.split_once(" = type ")).collect();
    let mended = |line: &str| {
        let spelt_out = line.starts_with('@').then(|| without_names(line, &structs))?;
        spelt_out.contains("<3 x ").then(|| widened(&spelt_out))
    };
    let lines: Vec<_> = code.lines().map(|line| mended(line).ok_or(line)).collect();
    let texts = lines.iter().map(|line| line.as_deref().unwrap_or_else(|unchanged| unchanged));
    lines.iter().any(Result::is_ok).then(|| texts.collect::<Vec<_>>().join("\n"))
}

/// Functions must keep the named types as they are, so a variable gets its own, spelt out.
fn without_names(text: &str, structs: &HashMap<&str, &str>) -> String {
    let spelt_out = |word: &str| {
        let name = word.trim_end_matches([' ', ',', ']']);
        let fields = structs.get(name).map(|fields| without_names(fields, structs));
        fields.as_deref().unwrap_or(name).to_owned() + &word[name.len()..]
    };
    let words = text.split_inclusive([' ', '[', '(']);
    words.map(spelt_out).collect()
}

/// Turns `<3 x T>` into `<4 x T>`, and a value `<T a, T b, T c>` after it into one with a zero.
fn widened(text: &str) -> String {
    let mut parts = text.split("<3 x ");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (element, rest) = part.split_once('>').unwrap_or((part, ""));
        result += &match rest.split_once('>').filter(|_| rest.starts_with(&format!(" <{element} ")))
        {
            Some((values, rest)) => {
                format!("<4 x {element}>{values}, {element} zeroinitializer>{rest}")
            }
            None => format!("<4 x {element}>{rest}"),
        };
    }
    result
}
