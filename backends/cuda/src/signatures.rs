//! Reads a program's kernels, parameters and variables from its PTX, because the driver reports
//! none of them before CUDA 12.4. The driver has already accepted the PTX, so this module does not
//! look for mistakes in it.

use std::collections::BTreeMap;

use coincide_core::backend::Parameter;

/// The text without comments, with one space between words.
fn code(mut ptx: &str) -> String {
    let mut code = String::new();
    while let Some(start) = ptx.find(['/', '"']) {
        let (before, rest) = ptx.split_at(start);
        let (open, close) = match rest.as_bytes() {
            [b'/', b'/', ..] => (2, "\n"),
            [b'/', b'*', ..] => (2, "*/"),
            [b'"', ..] => (1, "\""),
            _ => (1, ""),
        };
        code.extend([before, " "]);
        ptx = rest[open..].split_once(close).map_or("", |(_, after)| after);
    }
    (code + ptx).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The names of the `.global` and `.const` variables in `ptx`.
pub fn variables(ptx: &str) -> Vec<String> {
    let code = format!(" {}", code(ptx));
    let declarations = code.split(" .global ").skip(1).chain(code.split(" .const ").skip(1));
    let name = |text: &str| {
        let (head, rest) = text.split_at(text.find(['[', '=', ';', ',', ')'])?);
        // A pointer parameter names a space too, and ends as a part of a list.
        head.split_whitespace()
            .next_back()
            .filter(|_| !rest.starts_with([',', ')']))
            .map(Into::into)
    };
    declarations.filter_map(name).collect()
}

/// The parameters of every `.entry` in `ptx`.
pub fn kernels(ptx: &str) -> BTreeMap<String, Vec<Parameter>> {
    let entry = |text: &str| {
        let (name, rest) = text.split_at(text.find([' ', '(', '{'])?);
        let list = rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let list = list.map_or("", |(list, _)| list);
        let declarations = list.split(',').filter(|text| !text.trim().is_empty());
        Some((name.to_owned(), declarations.map(parameter).collect::<Option<_>>()?))
    };
    code(ptx).split(".entry ").skip(1).filter_map(entry).collect()
}

/// Reads `.param .u32 name` or `.param .align 4 .b8 name[24]`.
fn parameter(declaration: &str) -> Option<Parameter> {
    let words = || declaration.split('.').filter_map(|text| text.split_whitespace().next());
    let (kind, size) = words().find_map(|word| {
        let (kind, bits) = word.split_at_checked(1)?;
        Some((kind, bits.parse::<usize>().ok()? / 8))
    })?;
    if let Some((_, length)) = declaration.split_once('[') {
        let length: usize = length.trim().strip_suffix(']')?.parse().ok()?;
        return Some(Parameter::Value(Some(size * length)));
    }
    Some(match (kind, size) {
        _ if words().any(|word| word == "ptr") => Parameter::Buffer,
        ("u" | "b", 8) => Parameter::BufferOrValue,
        ("u" | "s", _) => Parameter::Integer(size),
        ("f", _) => Parameter::Float(size),
        _ => Parameter::Value(Some(size)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_structs_and_pointers_are_told_apart() {
        let ptx = "// .entry commented(.param .u32 x)
            .global .align 4 .b8 table[8] = {1, 2}; /* .const .u32 gone; */
            .visible .const .f32 gain;
            .visible .entry none\n{ ld.global.u32 %r1, [table]; }
            .visible .entry all(
                .param .align 4 .b8 all_param_0[24],
                .param .u64 all_param_1,
                .param .u64 .ptr .global .align 1 all_param_2,
                .param .f64 all_param_3,
                .param .u8 all_param_4
            )\n{ ret; }";
        let all = vec![
            Parameter::Value(Some(24)),
            Parameter::BufferOrValue,
            Parameter::Buffer,
            Parameter::Float(8),
            Parameter::Integer(1),
        ];
        assert_eq!(variables(ptx), ["table", "gain"]);
        assert_eq!(kernels(ptx), BTreeMap::from([("none".into(), vec![]), ("all".into(), all)]));
    }
}
