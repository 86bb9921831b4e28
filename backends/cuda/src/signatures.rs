//! Kernels' signatures, read from PTX: the driver reports none before CUDA 12.4.

use std::collections::BTreeMap;

use coincide_core::backend::Parameter;

/// The parameters of every `.entry` in `ptx`.
pub fn read(ptx: &str) -> BTreeMap<String, Vec<Parameter>> {
    let lines = ptx.lines().map(|line| line.split("//").next().unwrap_or(line));
    let code = lines.collect::<Vec<_>>().join(" ");
    let entry = |text: &str| {
        let (name, rest) = text.split_once('(')?;
        let (list, _) = rest.split_once(')')?;
        let declarations = list.split(',').filter(|text| !text.trim().is_empty());
        Some((name.trim().to_owned(), declarations.map(parameter).collect::<Option<_>>()?))
    };
    code.split(".entry ").skip(1).filter_map(entry).collect()
}

/// Reads `.param .u32 name` or `.param .align 4 .b8 name[24]`.
fn parameter(declaration: &str) -> Option<Parameter> {
    let words = || declaration.split_whitespace();
    let (kind, size) = words().find_map(|word| {
        let (kind, bits) = word.strip_prefix('.')?.split_at_checked(1)?;
        Some((kind, bits.parse::<usize>().ok()? / 8))
    })?;
    if let Some((_, length)) = declaration.split_once('[') {
        let length: usize = length.trim().strip_suffix(']')?.parse().ok()?;
        return Some(Parameter::Value(Some(size * length)));
    }
    Some(match (kind, size) {
        _ if words().any(|word| word.starts_with(".ptr")) => Parameter::Buffer,
        ("u" | "b", 8) => Parameter::BufferOrValue,
        _ => Parameter::Value(Some(size)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_structs_and_pointers_are_told_apart() {
        let ptx = "// .entry commented(.param .u32 x)
            .visible .entry none()\n{ ret; }
            .visible .entry all(
                .param .align 4 .b8 all_param_0[24],
                .param .u64 all_param_1,
                .param .u64 .ptr .align 1 all_param_2,
                .param .f64 all_param_3,
                .param .u8 all_param_4
            )\n{ ret; }";
        let all = vec![
            Parameter::Value(Some(24)),
            Parameter::BufferOrValue,
            Parameter::Buffer,
            Parameter::Value(Some(8)),
            Parameter::Value(Some(1)),
        ];
        assert_eq!(read(ptx), BTreeMap::from([("none".into(), vec![]), ("all".into(), all)]));
    }
}
