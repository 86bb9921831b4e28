//! The table of supported instructions, `forms.txt`, and matching a mnemonic against it.

mod words;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use words::{Modifier, Opcode};

use crate::types::{Space, Type};

/// One place in a pattern, for one modifier.
#[derive(Debug)]
struct Slot {
    choices: Vec<&'static str>,
    is_optional: bool,
    is_hint: bool,
}

/// One opcode of one line of the table.
#[derive(Debug)]
struct Pattern {
    opcode: &'static str,
    slots: Vec<Slot>,
    operands: Vec<&'static str>,
    target: u32,
}

/// The lines that list forms, and those that only give the target of some modifiers.
static TABLE: LazyLock<(Vec<Pattern>, Vec<Pattern>)> = LazyLock::new(|| {
    let is_form =
        |pattern: &Pattern| pattern.slots.first().is_none_or(|slot| slot.choices != ["with"]);
    read_table(include_str!("forms.txt")).into_iter().partition(is_form)
});

/// What OpenCL C needs and no GPU has.
static OWN_PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    read_table(
        "coincide barrier|checked|member|rebased|aligned|copied|wait\n\
         coincide sub_group uniform|broadcast?\n\
         coincide fence acquire|release|acq_rel global|shared\n\
         coincide copy global|shared\n\
         coincide result f32|f64",
    )
});

fn read_table(table: &'static str) -> Vec<Pattern> {
    let mut sets = FxHashMap::<&str, Vec<&str>>::default();
    let mut patterns = Vec::new();
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let choices = |word: &'static str| -> Vec<&'static str> {
            let names = word.trim_start_matches('~').trim_end_matches('?').split('|');
            names.flat_map(|name| sets.get(name).cloned().unwrap_or_else(|| vec![name])).collect()
        };
        if let Some((name, members)) = line.split_once(" = ") {
            let members = choices(members);
            sets.insert(name, members);
            continue;
        }
        let (line, target) = line.split_once(" ; sm_").unwrap_or((line, "0"));
        let (words, operands) = line.split_once(" : ").unwrap_or((line, ""));
        let (opcodes, modifiers) = words.split_once(' ').unwrap_or((words, ""));
        let slot = |word: &'static str| Slot {
            choices: choices(word),
            is_optional: word.ends_with('?'),
            is_hint: word.starts_with('~'),
        };
        patterns.extend(choices(opcodes).into_iter().map(|opcode| Pattern {
            opcode,
            slots: modifiers.split_whitespace().map(slot).collect(),
            operands: operands.split_whitespace().collect(),
            target: target.parse().expect("each target of the table is a number"),
        }));
    }
    patterns
}

/// An opcode with modifiers that the simulator supports.
#[derive(Debug, Clone)]
pub struct Form {
    /// The mnemonic's first word.
    pub opcode: Opcode,
    /// In the order of the table.
    modifiers: Vec<Modifier>,
    types: Vec<Type>,
    space: Space,
    shape: [usize; 3],
    target: u32,
    /// Whether it has `.rn` or another rounding, which forbids the assembler to fuse or approximate it.
    pub(crate) names_rounding: bool,
    pattern: &'static Pattern,
}

impl Form {
    /// Looks up a mnemonic such as `ld.global.f32`. Only its types need be in the table's order.
    pub fn find(mnemonic: &str) -> Option<Self> {
        let mut words = mnemonic.split('.').map(str::trim);
        let opcode = words.next()?;
        let given: Vec<&str> = words.collect();
        let mut candidates =
            TABLE.0.iter().chain(&*OWN_PATTERNS).filter(|pattern| pattern.opcode == opcode);
        candidates.find_map(|pattern| Self::matching(pattern, given.clone()))
    }

    fn matching(pattern: &'static Pattern, mut given: Vec<&str>) -> Option<Self> {
        let mut words = Vec::new();
        for slot in &pattern.slots {
            let is_type = |word: &&str| Type::named(word).is_some();
            let position = if is_type(&slot.choices[0]) {
                given.iter().position(is_type)
            } else {
                given.iter().position(|word| slot.choices.contains(word))
            };
            match position {
                Some(position) if slot.choices.contains(&given[position]) => {
                    words.push(given.remove(position));
                }
                None if slot.is_optional => {}
                _ => return None,
            }
        }
        let applies = |rule: &&Pattern| {
            rule.opcode == pattern.opcode
                && rule.slots[1].choices.iter().any(|word| words.contains(word))
        };
        given.is_empty().then(|| Self {
            target: TABLE
                .1
                .iter()
                .filter(applies)
                .fold(pattern.target, |target, rule| target.max(rule.target)),
            opcode: pattern.opcode.parse().expect("each opcode of the table has a variant"),
            modifiers: words.iter().filter_map(|word| word.parse().ok()).collect(),
            types: words.iter().filter_map(|word| Type::named(word)).collect(),
            space: words.iter().find_map(|word| Space::named(word)).unwrap_or(Space::Generic),
            shape: words.iter().find_map(|word| shape_named(word)).unwrap_or_default(),
            names_rounding: words.iter().any(|word| ["rn", "rz", "rm", "rp"].contains(word)),
            pattern,
        })
    }

    /// The same with `.ftz`, if it works on `f32` and there is such a form.
    pub(crate) fn flushing(mut self) -> Self {
        let can_flush = self.pattern.slots.iter().any(|slot| slot.choices == ["ftz"]);
        if can_flush && self.types.contains(&Type::F32) {
            self.modifiers.push(Modifier::Ftz);
        }
        self
    }

    /// Whether the mnemonic has this `modifier`.
    pub fn has(&self, modifier: Modifier) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The first of `choices` that the mnemonic has.
    pub fn which(&self, choices: &[Modifier]) -> Option<Modifier> {
        choices.iter().copied().find(|&choice| self.has(choice))
    }

    /// The modifier that the table lists first, such as a comparison's.
    pub fn leading(&self) -> Option<Modifier> {
        self.modifiers.first().copied()
    }

    /// All its modifiers, in the order of the table.
    pub fn modifiers(&self) -> &[Modifier] {
        &self.modifiers
    }

    /// All its types, in their order.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// The sizes M, N and K of a product of matrices.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The oldest compute capability that has it, such as 80, or 0 if all have.
    pub fn target(&self) -> u32 {
        self.target
    }

    /// The first type, which is the destination's where there are two.
    pub fn ty(&self) -> Type {
        self.types.first().copied().unwrap_or(Type::U32)
    }

    /// The last type, which is the sources'.
    pub fn source_ty(&self) -> Type {
        self.types.last().copied().unwrap_or(Type::U32)
    }

    /// The state space that it names.
    pub fn space(&self) -> Space {
        self.space
    }

    /// The types of the destination and the sources, if each lane computes alone.
    pub fn operand_types(&self) -> Vec<Type> {
        let resolve = |code: &&str| match *code {
            "T" => self.ty(),
            "S" => self.source_ty(),
            "W" => self.ty().doubled(),
            name => Type::named(name).unwrap_or(Type::U32),
        };
        self.pattern.operands.iter().map(resolve).collect()
    }
}

/// From a word such as `m16n8k16`.
fn shape_named(word: &str) -> Option<[usize; 3]> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
}

/// Every supported mnemonic, with the operand types that `forms.txt` gives it. Modifiers that
/// cannot change a value take turns, where the others are multiplied out.
pub fn instruction_forms() -> Vec<(String, &'static [&'static str])> {
    let mut forms = Vec::new();
    for pattern in &TABLE.0 {
        let count = |slot: &Slot| slot.choices.len() + usize::from(slot.is_optional);
        let multiplied = pattern.slots.iter().filter(|slot| !slot.is_hint);
        for number in 0..multiplied.map(count).product() {
            let (mut mnemonic, mut rest) = (pattern.opcode.to_owned(), number);
            for slot in &pattern.slots {
                let turn = if slot.is_hint { forms.len() } else { rest };
                rest /= if slot.is_hint { 1 } else { count(slot) };
                if let Some(choice) = slot.choices.get(turn % count(slot)) {
                    mnemonic.extend([".", choice]);
                }
            }
            forms.push((mnemonic, &pattern.operands[..]));
        }
    }
    forms.sort();
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_the_table_is_found() {
        for (mnemonic, _) in instruction_forms() {
            assert!(Form::find(&mnemonic).is_some(), "{mnemonic}");
        }
    }

    #[test]
    fn modifiers_come_in_any_order_but_types_do_not() {
        assert!(Form::find("atom.min.gpu.global.relaxed.u32").unwrap().has(Modifier::Min));
        assert_eq!(Form::find("cvt.rn.f32.s64").unwrap().source_ty(), Type::named("s64").unwrap());
        for refused in ["cvt.rn.s64.f32", "add.tf32", "add.s32.s32", "add.lo.s32", "add", "tex.2d"]
        {
            assert!(Form::find(refused).is_none(), "{refused}");
        }
    }
}
