//! Random kernels with branches and loops, and what their text says about each instruction.

use proptest::prelude::*;

/// There are so many registers of each [`Kind`].
const REGISTERS: usize = 5;
const MAX_INSTRUCTIONS: usize = 24;

/// The line of the first instruction. Each has a line of its own.
pub const FIRST_LINE: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Predicate,
    Word,
    Wide,
    Float,
}

/// An operand in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(Kind, usize),
    Literal(u64),
}

/// Each is an instruction with the kinds of its results and of its sources. In its text, `<` stands
/// for a result and `>` for a source. A decoded step reads its sources in the same order.
const SHAPES: [(&str, &[Kind], &[Kind]); 13] = {
    use Kind::{Float, Predicate, Wide, Word};
    [
        ("mov.b32 <, >", &[Word], &[Word]),
        ("add.u32 <, >, >", &[Word], &[Word, Word]),
        ("add.f32 <, >, >", &[Float], &[Float, Float]),
        ("cvt.rn.f32.u32 <, >", &[Float], &[Word]),
        ("mad.wide.u32 <, >, >, >", &[Wide], &[Word, Word, Wide]),
        ("mov.b64 <, {>, >}", &[Wide], &[Word, Float]),
        ("setp.lt.u32 <, >, >", &[Predicate], &[Word, Word]),
        ("selp.b32 <, >, >, >", &[Word], &[Word, Word, Predicate]),
        ("ld.v2.b32 {<, <}, [>]", &[Word, Float], &[Wide]),
        ("st.u32 [>], >", &[], &[Wide, Word]),
        ("atom.cas.b32 <, [>], >, >", &[Word], &[Wide, Word, Word]),
        ("bar.red.popc.u32 <, >, >", &[Word], &[Word, Predicate]),
        ("bar.sync >, >", &[], &[Word, Word]),
    ]
};

#[derive(Debug, Clone)]
pub struct Instruction {
    pub guard: Option<Operand>,
    pub reads: Vec<Operand>,
    pub writes: Vec<Operand>,
    /// The instructions that it can lead to if its guard lets it run. One past the last is the end.
    pub targets: Vec<usize>,
    text: String,
}

impl Instruction {
    /// Whether it only copies one operand, so that a pass may leave it out.
    pub fn is_copy(&self) -> bool {
        self.text.starts_with("mov.b32")
    }
}

/// The random numbers that make one instruction.
type Choices = (usize, Option<usize>, [usize; 4]);

pub fn instructions() -> impl Strategy<Value = Vec<Instruction>> {
    let guard = prop::option::weighted(0.2, 0..REGISTERS);
    let choices = (0..SHAPES.len() + 6, guard, prop::array::uniform4(0..1000_usize));
    prop::collection::vec(choices, 1..=MAX_INSTRUCTIONS).prop_map(|all| {
        all.iter().enumerate().map(|(index, &own)| instruction(index, all.len(), own)).collect()
    })
}

fn instruction(index: usize, count: usize, (shape, guard, numbers): Choices) -> Instruction {
    let register = |kind, number: usize| Operand::Register(kind, number % REGISTERS);
    let mut guard = guard.map(|number| register(Kind::Predicate, number));
    let [first, second, third, _] = numbers.map(|number| number % (count + 1));
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    let (pattern, targets) = match shape.checked_sub(SHAPES.len()) {
        None => {
            let (pattern, results, sources) = SHAPES[shape];
            let source = |(&kind, number): (&Kind, usize)| match kind {
                Kind::Word if number >= 800 => Operand::Literal(number as u64 % 3),
                _ => register(kind, number),
            };
            writes.extend(results.iter().zip(numbers).map(|(&kind, it)| register(kind, it)));
            reads.extend(sources.iter().zip(numbers.into_iter().rev()).map(source));
            (pattern.to_owned(), vec![index + 1])
        }
        Some(0) => {
            reads.push(register(Kind::Word, numbers[3]));
            let table = format!("T{index}: .branchtargets L{first}, L{second}, L{third}");
            (format!("brx.idx >, T{index}; {table}"), vec![first, second, third])
        }
        Some(1) => (format!("bra L{first}"), vec![first]),
        Some(other) => {
            guard = Some(register(Kind::Predicate, numbers[3]));
            if other == 2 {
                ("ret".to_owned(), vec![count])
            } else {
                (format!("bra L{first}"), vec![first])
            }
        }
    };
    let fill = |mark, operands: &[Operand], text: String| {
        operands.iter().fold(text, |text, &operand| text.replacen(mark, &name(operand), 1))
    };
    let text = fill('<', &writes, fill('>', &reads, pattern));
    Instruction { guard, reads, writes, targets, text }
}

fn name(operand: Operand) -> String {
    match operand {
        Operand::Register(kind, number) => format!("%{kind:?}{number}"),
        Operand::Literal(value) => value.to_string(),
    }
}

/// The kernel `k`.
pub fn text(instructions: &[Instruction]) -> String {
    let mut text = format!(
        ".entry k() {{ .reg .pred %Predicate<{REGISTERS}>; .reg .b32 %Word<{REGISTERS}>; \
        .reg .b64 %Wide<{REGISTERS}>; .reg .f32 %Float<{REGISTERS}>;\n"
    );
    for (index, instruction) in instructions.iter().enumerate() {
        let guard = instruction.guard.map_or(String::new(), |guard| format!("@{}", name(guard)));
        text += &format!("L{index}: {guard} {};\n", instruction.text);
    }
    text + &format!("L{}: }}", instructions.len())
}
