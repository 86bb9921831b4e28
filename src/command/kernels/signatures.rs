//! The signatures of the kernels in a source in OpenCL C.

use std::collections::HashMap;

use serde::Serialize;

use super::tokens::{bracketed, is_word, pieces, preprocess};

#[derive(Serialize)]
pub struct Kernel {
    name: String,
    parameters: Vec<Parameter>,
}

#[derive(Serialize)]
struct Parameter {
    name: String,
    /// As declared, with macros expanded.
    #[serde(rename = "type")]
    declared: String,
    kind: Kind,
    /// `None` for a pointer, and for a type whose layout only a compiler knows.
    size: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Buffer,
    Local,
    Integer,
    Float,
    Value,
}

#[derive(Clone, Copy)]
struct Layout {
    kind: Kind,
    size: usize,
    alignment: usize,
}

/// The types that `typedef` has named, where their layout is plain.
#[derive(Default)]
struct Types(HashMap<String, Layout>);

/// The kernels of `text` when it is compiled with `flags`, or why they cannot be read.
pub fn read(text: &str, flags: &[String]) -> Result<Vec<Kernel>, String> {
    let defines = flags.iter().filter_map(|flag| flag.strip_prefix("-D")).map(|define| {
        let (name, value) = define.split_once('=').unwrap_or((define, "1"));
        format!("#define {name} {value}\n")
    });
    let tokens = preprocess(&(defines.collect::<String>() + text))?;
    let (mut types, mut kernels, mut rest) = (Types::default(), Vec::new(), &tokens[..]);
    while let [token, after @ ..] = rest {
        rest = match token.as_str() {
            "{" => bracketed(rest).1,
            "typedef" => {
                let definition = pieces(after, ";")[0];
                types.define(definition);
                &after[definition.len()..]
            }
            "__kernel" | "kernel" => {
                let length = after.iter().take_while(|token| !["{", ";"].contains(&token.as_str()));
                let (heading, after) = after.split_at(length.count());
                if after.first().is_some_and(|next| next == "{") {
                    kernels.push(types.kernel(&without_attributes(heading))?);
                }
                after
            }
            _ => after,
        };
    }
    Ok(kernels)
}

fn without_attributes(mut tokens: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    while let [token, rest @ ..] = tokens {
        let is_attribute = token == "__attribute__";
        tokens = if is_attribute { bracketed(rest).1 } else { rest };
        kept.extend((!is_attribute).then(|| token.clone()));
    }
    kept
}

impl Types {
    fn kernel(&self, heading: &[String]) -> Result<Kernel, String> {
        let unreadable = || format!("cannot read `{}`", heading.join(" "));
        let open = heading.iter().position(|token| token == "(").filter(|&open| open > 0);
        let (start, list) = heading.split_at(open.ok_or_else(unreadable)?);
        let parameters = match bracketed(list).0 {
            [] | [_] => Some(Vec::new()),
            list => pieces(list, ",").into_iter().map(|one| self.parameter(one)).collect(),
        };
        let name = start[start.len() - 1].clone();
        Ok(Kernel { name, parameters: parameters.ok_or_else(unreadable)? })
    }

    fn parameter(&self, tokens: &[String]) -> Option<Parameter> {
        let (name, declared) = tokens.split_last().filter(|(name, _)| is_word(name))?;
        let has = |word| declared.iter().any(|token| token.trim_start_matches('_') == word);
        let (kind, size) = match (has("*"), has("local"), self.layout(declared)) {
            (true, true, _) => (Kind::Local, None),
            (true, false, _) => (Kind::Buffer, None),
            (false, _, Some(layout)) => (layout.kind, Some(layout.size)),
            (false, _, None) => (Kind::Value, None),
        };
        let declared = declared.join(" ").replace("* ", "*");
        Some(Parameter { name: name.clone(), declared, kind, size })
    }

    /// Takes what stands between `typedef` and the semicolon.
    fn define(&mut self, tokens: &[String]) {
        if let [declared @ .., name] = tokens
            && let Some(layout) = self.layout(declared)
        {
            self.0.insert(name.clone(), layout);
        }
    }

    fn layout(&self, declared: &[String]) -> Option<Layout> {
        if let Some(open) = declared.iter().position(|token| token == "{") {
            let (members, after) = bracketed(&declared[open..]);
            // An attribute may pack or align it.
            let is_plain = declared[0] == "struct" && open <= 2 && after.is_empty();
            return self.of_struct(members).filter(|_| is_plain);
        }
        let words = declared.iter().map(String::as_str).filter(|word| *word != "const");
        match words.collect::<Vec<_>>()[..] {
            ["signed" | "unsigned"] => built_in("int"),
            ["signed" | "unsigned", name] => built_in(name),
            [name] => built_in(name).or_else(|| self.0.get(name).copied()),
            _ => None,
        }
    }

    fn of_struct(&self, members: &[String]) -> Option<Layout> {
        let (mut size, mut alignment) = (0_usize, 1);
        for member in pieces(members, ";").into_iter().filter(|member| !member.is_empty()) {
            let mut declarators = pieces(member, ",");
            let name = declarators[0].iter().take_while(|token| *token != "[").count();
            let declared;
            (declared, declarators[0]) = declarators[0].split_at(name.checked_sub(1)?);
            let layout = self.layout(declared)?;
            for declarator in declarators {
                let bytes = layout.size.checked_mul(elements(declarator.get(1..)?)?)?;
                size = size.checked_next_multiple_of(layout.alignment)?.checked_add(bytes)?;
            }
            alignment = alignment.max(layout.alignment);
        }
        Some(Layout {
            kind: Kind::Value,
            size: size.checked_next_multiple_of(alignment)?,
            alignment,
        })
    }
}

/// The product of the dimensions that follow a member's name, if they are plain decimal numbers.
fn elements(dimensions: &[String]) -> Option<usize> {
    match dimensions {
        [] => Some(1),
        [open, count, _, rest @ ..] if open == "[" && !count.starts_with('0') => {
            count.parse::<usize>().ok()?.checked_mul(elements(rest)?)
        }
        _ => None,
    }
}

/// A scalar or a vector.
fn built_in(name: &str) -> Option<Layout> {
    let scalar = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let (kind, size) = match scalar {
        "char" | "uchar" => (Kind::Integer, 1),
        "short" | "ushort" => (Kind::Integer, 2),
        "int" | "uint" => (Kind::Integer, 4),
        "long" | "ulong" => (Kind::Integer, 8),
        "float" => (Kind::Float, 4),
        "double" => (Kind::Float, 8),
        _ => return None,
    };
    let (kind, size) = match &name[scalar.len()..] {
        "" => (kind, size),
        "2" => (Kind::Value, 2 * size),
        "3" | "4" => (Kind::Value, 4 * size),
        "8" => (Kind::Value, 8 * size),
        "16" => (Kind::Value, 16 * size),
        _ => return None,
    };
    Some(Layout { kind, size, alignment: size })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signatures(text: &str) -> Result<Vec<String>, String> {
        let describe = |Parameter { name, declared, kind, size }: &Parameter| {
            format!("{name}: {declared}, {kind:?} {size:?}")
        };
        let kernels = read(text, &["-DREAL=double".to_owned()])?;
        Ok(kernels.iter().flat_map(|kernel| &kernel.parameters).map(describe).collect())
    }

    #[test]
    fn macros_comments_attributes_and_prototypes_hide_no_parameter() {
        let text = "#define POINTER(space, name) __##space float *restrict name
            #define TAIL , \\\n REAL scale /* , int no */
            __kernel void k(int declared_only); // __kernel void j(int no) {}
            __kernel __attribute__((reqd_work_group_size(1, 1, 1)))
            void k(POINTER(global, in), POINTER(local, tile) TAIL) { printf(\"}\\\" kernel\"); }
            kernel void none(void) {}";
        let expected = [
            "in: __global float *restrict, Buffer None",
            "tile: __local float *restrict, Local None",
            "scale: double, Float Some(8)",
        ];
        assert_eq!(signatures(text).unwrap(), expected);
    }

    #[test]
    fn a_struct_has_its_padding_or_no_size_at_all() {
        let text = "typedef struct { char a, b[2][3]; float3 c; } Inner;
            typedef struct Tag { unsigned short a; Inner b; char c; } Outer;
            typedef struct __attribute__((packed)) { char a; int b; } Packed;
            typedef struct { int a[1 + 1]; } Summed;
            __kernel void k(const Outer a, Packed b, Summed c) {}";
        let expected =
            ["a: const Outer, Value Some(64)", "b: Packed, Value None", "c: Summed, Value None"];
        assert_eq!(signatures(text).unwrap(), expected);
    }

    #[test]
    fn what_depends_on_a_compiler_is_not_guessed() {
        let why = signatures("#ifdef X\n__kernel void k(int a) {}\n#endif").unwrap_err();
        assert_eq!(why, "only a compiler can follow its `#ifdef`");
    }
}
