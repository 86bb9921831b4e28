//! The syntax tree, which borrows its names from the text.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::SyntaxError;
use crate::forms::Form;
use crate::program::SourceLocation;
use crate::types::{Space, Type};

#[derive(Debug, Default)]
pub struct Module<'a> {
    pub header: Header,
    pub variables: Vec<(Linkage, Variable<'a>)>,
    pub functions: Vec<Definition>,
    /// The functions that are declared without a body.
    pub prototypes: Vec<&'a str>,
    /// The variables whose declarations the simulator does not support, each with the reason.
    pub unsupported: Vec<(&'a str, SyntaxError)>,
    /// The source files of the line table, by number.
    pub files: FxHashMap<u32, String>,
    /// The name of each section, and where its body lies.
    pub sections: Vec<(&'a str, Range<usize>)>,
}

/// What a module says that it is written for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Header {
    /// The version of PTX, such as `[8, 1]`.
    pub version: [u32; 2],
    /// The compute capability, such as 80.
    pub target: u32,
}

/// Whether other modules can use a definition, and what happens if they have one of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    Internal,
    /// There may be only one.
    Visible,
    /// It gives way to a visible one, and to an earlier weak one.
    Weak,
    /// Likewise, but of several the largest is used.
    Common,
}

/// A function that has been found in the text, but not parsed.
#[derive(Debug, Clone)]
pub struct Definition {
    pub line: u32,
    pub name: String,
    pub linkage: Linkage,
    pub is_kernel: bool,
    /// The offset of its `.entry` or `.func`.
    pub start: usize,
    /// Where its body lies, with the braces.
    pub braces: Range<usize>,
}

impl Definition {
    /// Its body, given the `text` of its module.
    pub fn body<'a>(&self, text: &'a str) -> &'a str {
        &text[self.braces.clone()]
    }
}

#[derive(Debug, Clone)]
pub struct Variable<'a> {
    pub line: u32,
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub shape: Shape,
    pub alignment: usize,
    pub is_extern: bool,
    /// For a parameter marked `.ptr`, the space that it points into.
    pub pointee: Option<Space>,
    /// The first elements, in order. The others are zero.
    pub initial: Vec<Initial<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    /// An array or vector of this many elements; 0 where its brackets are empty.
    Array(usize),
    /// This many registers, as in `%r<8>`.
    Numbered(usize),
}

impl Variable<'_> {
    pub fn bytes(&self) -> usize {
        let count = if let Shape::Array(count) = self.shape { count } else { 1 };
        count.saturating_mul(self.element.bytes())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Initial<'a> {
    Number(Number),
    /// An address, or with a mask one byte of it.
    Address {
        name: &'a str,
        offset: i64,
        mask: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    Integer(u64),
    /// The bits of an `f32`.
    Single(u32),
    Double(f64),
}

impl Number {
    /// Its bits as a value of `ty`, if it can be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        Some(match (self, ty.bits) {
            (Self::Integer(value), 1) => (value != 0).into(),
            (Self::Integer(value), _) if !ty.is_float() => value & ty.mask(),
            (Self::Single(bits), 32) => bits.into(),
            (Self::Single(bits), 64) if ty.is_float() => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Double(value), 32) if ty.is_float() => (value as f32).to_bits().into(),
            (Self::Double(value), 64) => value.to_bits(),
            _ => return None,
        })
    }
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    pub line: u32,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// From `.maxntid`.
    pub max_group_size: Option<[u32; 3]>,
    /// From `.reqntid`.
    pub required_group_size: Option<[u32; 3]>,
    pub body: Vec<Statement<'a>>,
    /// The labels that some branch names. The others only serve debuggers.
    pub targets: FxHashSet<&'a str>,
}

#[derive(Debug)]
pub enum Statement<'a> {
    Scope(Vec<Self>),
    Variable(Variable<'a>),
    Label {
        line: u32,
        name: &'a str,
    },
    /// A named list of labels, for `brx`.
    BranchTargets {
        line: u32,
        name: &'a str,
        labels: Vec<&'a str>,
    },
    /// A `.loc`: where the next instructions come from, and the call that was inlined, if any.
    SourceLocation {
        at: SourceLocation,
        inlined_at: Option<SourceLocation>,
    },
    Instruction(Instruction<'a>),
}

#[derive(Debug)]
pub struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    pub mnemonic: &'a str,
    /// `None` if it is not supported. It is refused later, when its place in the source is known.
    pub form: Option<Form>,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand<'a> {
    /// A register, variable, function or label; `_` discards a result.
    Name(&'a str),
    /// `name+4`
    Displaced(&'a str, i64),
    Number(Number),
    /// `!name`
    Not(&'a str),
    /// `-name`
    Minus(&'a str),
    /// `[handle, {x, y}]`
    Texel(&'a str, Vec<Self>),
    /// `first|second`
    Pair(&'a str, &'a str),
    /// `[base+offset]`
    Address {
        base: Option<&'a str>,
        offset: i64,
    },
    /// `{a, b}`
    Vector(Vec<Self>),
    /// `(a, b)`
    List(Vec<Self>),
}
