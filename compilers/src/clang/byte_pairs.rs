//! Works around a bug in clang 19. It declares two bytes for a `char2` or `uchar2` that a function takes or returns,
//! and then moves four, or crashes. This module passes them as 16-bit integers in clang's intermediate code.

use std::fmt::Write;

use super::code::{Numbers, in_brackets, items};

const PAIR: &str = "<2 x i8>";

/// Whether a function of `ptx` may have a pair of bytes as a parameter or a result.
pub fn may_be_passed(ptx: &str) -> bool {
    ptx.split(".param .align 2 .b8 ")
        .skip(1)
        .any(|rest| rest.split_once('[').is_some_and(|(_, size)| size.starts_with("2]")))
}

/// `code` with an integer in place of each pair that is passed, if any is.
pub fn pass_as_integers(code: &str) -> Option<String> {
    let mut mender = Mender::default();
    code.contains(PAIR).then(|| code.lines().for_each(|line| mender.mend(line)))?;
    mender.has_changed.then_some(mender.mended)
}

#[derive(Default)]
struct Mender<'a> {
    /// The pairs among the current function's parameters. Each has been given a new name.
    parameters: Vec<&'a str>,
    /// What makes those pairs. It goes before the function's first instruction.
    prologue: String,
    temporaries: usize,
    has_changed: bool,
    mended: String,
}

/// A line that defines, declares or calls a function.
struct Signature<'a> {
    /// All that comes before the function's name. It ends with the type of the result.
    head: &'a str,
    name: &'a str,
    list: Vec<&'a str>,
    tail: &'a str,
}

impl<'a> Signature<'a> {
    /// That of `line`, if it passes a pair.
    fn with_pair(line: &'a str) -> Option<Self> {
        let (head, rest) = line.split_once(" @")?;
        let (name, rest) = rest.split_once('(')?;
        let all = in_brackets(rest)?;
        let is_function = head.split(' ').any(|word| ["define", "declare", "call"].contains(&word));
        let list = items(all);
        let has_pair = head.ends_with(PAIR) || list.iter().any(|item| item.starts_with(PAIR));
        (is_function && has_pair && !name.starts_with("llvm.")).then(|| Self {
            head,
            name,
            list,
            tail: &rest[all.len() + 1..],
        })
    }
}

impl<'a> Mender<'a> {
    fn mend(&mut self, line: &'a str) {
        if !line.starts_with("  ") {
            if line == "}" {
                self.parameters.clear();
            }
            return match Signature::with_pair(line) {
                Some(signature) => self.function(&signature),
                None => self.add(line),
            };
        }
        self.mended += &std::mem::take(&mut self.prologue);
        let line = self.renamed(line);
        if let Some(signature) = Signature::with_pair(&line) {
            self.call(&signature);
        } else if let Some(rest) = line.strip_prefix("  ret ").filter(|it| it.starts_with(PAIR)) {
            let parts = items(rest);
            let integer = self.packed(parts[0]);
            self.add(&format!("  ret {}", [&[&*integer], &parts[1..]].concat().join(", ")));
        } else {
            self.add(&line);
        }
    }

    fn add(&mut self, line: &str) {
        self.mended += line;
        self.mended.push('\n');
    }

    /// `line` with the new names of the parameters.
    fn renamed(&self, line: &str) -> String {
        if self.parameters.is_empty() {
            return line.to_owned();
        }
        let is_in_name = |next: char| next.is_alphanumeric() || "._$-".contains(next);
        let pieces = line.split('%').enumerate().map(|(index, piece)| {
            let name = piece.split(|next| !is_in_name(next)).next().unwrap_or_default();
            match index > 0 && self.parameters.contains(&name) {
                true => format!("pair.{piece}"),
                false => piece.to_owned(),
            }
        });
        Vec::from_iter(pieces).join("%")
    }

    fn function(&mut self, Signature { head, name, list, tail }: &Signature<'a>) {
        let mut mended = |item: &'a str| match (item.starts_with(PAIR), item.rsplit_once(" %")) {
            (false, _) => item.to_owned(),
            (true, None) => "i16".to_owned(),
            (true, Some((_, name))) => {
                self.parameters.push(name);
                _ = writeln!(self.prologue, "  %pair.{name} = bitcast i16 %{name} to {PAIR}");
                format!("i16 %{name}")
            }
        };
        let list = Vec::from_iter(list.iter().map(|item| mended(item))).join(", ");
        self.add(&format!("{} @{name}({list}){tail}", with_integer_result(head)));
        self.has_changed = true;
    }

    fn call(&mut self, Signature { head, name, list, tail }: &Signature<'_>) {
        let mended = |&item: &&str| match item.starts_with(PAIR) {
            true => self.packed(item),
            false => item.to_owned(),
        };
        let list = Vec::from_iter(list.iter().map(mended)).join(", ");
        match head.split_once(" = ").filter(|_| head.ends_with(PAIR)) {
            Some((result, head)) => {
                let (integer, head) = (self.temporary(), with_integer_result(head));
                self.add(&format!("  {integer} = {head} @{name}({list}){tail}"));
                self.add(&format!("{result} = bitcast i16 {integer} to {PAIR}"));
            }
            None => self.add(&format!("{head} @{name}({list}){tail}")),
        }
    }

    /// Makes an integer of a pair, which is given with its type, and returns that likewise.
    fn packed(&mut self, pair: &str) -> String {
        let (value, integer) =
            (Numbers::argument(pair).map_or("poison", |(_, value)| value), self.temporary());
        self.add(&format!("  {integer} = bitcast {PAIR} {value} to i16"));
        format!("i16 {integer}")
    }

    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("%packed.{}", self.temporaries)
    }
}

/// A range that is promised for the pair's elements does not hold for the integer.
fn with_integer_result(head: &str) -> String {
    head.strip_suffix(PAIR).map_or(head.to_owned(), |start| {
        format!("{}i16", start.split("range(").next().unwrap_or(start))
    })
}
