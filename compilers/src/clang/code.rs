//! Just enough reading of clang's intermediate code, which is LLVM's text form, to add instructions to it.

use std::fmt;

/// The items of a list, split at the commas that no bracket encloses.
pub fn items(list: &str) -> Vec<&str> {
    let mut depth = 0_i32;
    let is_separator = |next: char| {
        depth += i32::from("([{<".contains(next)) - i32::from(")]}>".contains(next));
        next == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}

/// What follows the `(` that `text` starts after, up to its `)`.
pub fn in_brackets(text: &str) -> Option<&str> {
    let mut depth = 1;
    let is_end = |next: char| {
        depth += i32::from(next == '(') - i32::from(next == ')');
        depth == 0
    };
    Some(&text[..text.find(is_end)?])
}

/// The length and the element type of an array type, such as `[4 x i32]`.
pub fn array(ty: &str) -> Option<(u64, &str)> {
    let (count, element) = ty.strip_prefix('[')?.strip_suffix(']')?.split_once(" x ")?;
    Some((count.parse().ok()?, element))
}

/// The type and the value of an operand such as `ptr addrspace(3) %5`.
pub fn pointer(operand: &str) -> Option<(&str, &str)> {
    let rest = operand.strip_prefix("ptr ")?;
    let space = if rest.starts_with("addrspace(") { rest.find(' ')? + 1 } else { 0 };
    Some((operand[.."ptr ".len() + space].trim_end(), &rest[space..]))
}

/// A type of numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Numbers<'a> {
    /// Such as `i32` or `float`.
    pub element: &'a str,
    /// For a vector, how many there are.
    pub count: Option<usize>,
}

impl<'a> Numbers<'a> {
    /// The type that `text` starts with, and the rest.
    pub fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let (element, count, rest) = match text.strip_prefix('<') {
            Some(vector) => {
                let (count, rest) = vector.split_once(" x ")?;
                let (element, rest) = rest.split_once('>')?;
                (element, Some(count.parse().ok()?), rest)
            }
            None => text
                .split_once(' ')
                .map_or((text, None, ""), |(element, rest)| (element, None, rest)),
        };
        let is_known = ["i8", "i16", "i32", "i64", "half", "float", "double"].contains(&element);
        is_known.then_some((Self { element, count }, rest.trim_start()))
    }

    /// The type and the value of an argument, without the attributes between them.
    pub fn argument(text: &'a str) -> Option<(Self, &'a str)> {
        let (ty, rest) = Self::parse(text)?;
        Some((ty, rest.find('<').map_or(rest.rsplit(' ').next()?, |start| &rest[start..])))
    }

    pub fn is_float(self) -> bool {
        !self.element.starts_with('i')
    }
}

impl fmt::Display for Numbers<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            Some(count) => write!(formatter, "<{count} x {}>", self.element),
            None => formatter.write_str(self.element),
        }
    }
}

/// A call of a named function, whose arguments and result are all numbers.
pub struct Call<'a> {
    pub function: &'a str,
    pub result: Numbers<'a>,
    pub arguments: Vec<(Numbers<'a>, &'a str)>,
}

impl<'a> Call<'a> {
    pub fn parse(instruction: &'a str) -> Option<Self> {
        let (before, after) = instruction.strip_prefix("call ")?.split_once(" @")?;
        let (function, arguments) = after.split_once('(')?;
        let start = before.rfind(if before.ends_with('>') { '<' } else { ' ' }).unwrap_or(0);
        let arguments = items(in_brackets(arguments)?).into_iter().map(Numbers::argument);
        let result = Numbers::parse(before[start..].trim_start())?.0;
        Some(Self { function, result, arguments: arguments.collect::<Option<_>>()? })
    }

    /// The function's name in the source, if it is overloaded.
    pub fn name(&self) -> Option<&'a str> {
        let mangled = self.function.strip_prefix("_Z")?;
        let digits = mangled.find(|next: char| !next.is_ascii_digit())?;
        mangled[digits..].get(..mangled[..digits].parse().ok()?)
    }
}
