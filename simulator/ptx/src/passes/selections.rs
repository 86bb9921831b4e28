//! Makes one step of `a ^ ((a ^ b) & mask)`, which picks each bit from `a` or from `b`.
//!
//! Taken one at a time, those three steps seem to depend on the bits of `a` that they drop. As one step,
//! the check for undefined bits sees that they do not.

use rustc_hash::FxHashMap;

use crate::forms::Opcode;
use crate::program::{Block, Computation, Formula, Function, Op, Order, Reg};
use crate::types::Space;

/// The truth table of `lop3` that takes its second operand where its third is set, and else its first.
const SELECTION: u8 = 0xd8;

/// Registers with one number are sure to hold the same value.
type Number = usize;
/// A register, and the number that it had when it was read.
type Operand = (Reg, Number);

#[derive(Default)]
struct Values {
    count: usize,
    registers: FxHashMap<u32, Number>,
    /// By an instruction's opcode, modifiers and types, followed by its operands.
    computed: FxHashMap<Vec<usize>, Number>,
    /// By the base of an address, its offset and the bits that are loaded.
    memory: FxHashMap<(Number, i64, u32), (Number, Space)>,
    /// The row of the address of the call's private memory.
    frame: Option<u32>,
    /// What each `and` and `xor` has been given.
    logic: FxHashMap<Number, (Opcode, [Operand; 2])>,
}

fn opcode(op: &Op) -> Option<Opcode> {
    match op {
        Op::Compute(Computation { formula: Formula::Instruction(form), output, .. })
            if !output.is_predicate && !form.ty().is_float() =>
        {
            Some(form.opcode)
        }
        _ => None,
    }
}

pub fn merge(function: &mut Function) {
    let has_two = |block: &&mut Block| {
        block.steps.iter().filter(|step| opcode(&step.op) == Some(Opcode::Xor)).nth(1).is_some()
    };
    let frame = function.blocks[0].steps.iter().find_map(|step| match step.op {
        Op::Compute(Computation { formula: Formula::ToGeneric(Space::Local), output, .. }) => {
            Some(output.row)
        }
        _ => None,
    });
    for block in function.blocks.iter_mut().filter(has_two) {
        let mut values = Values { frame, ..Values::default() };
        block.steps.iter_mut().for_each(|step| values.follow(&mut step.op));
    }
}

impl Values {
    fn fresh(&mut self) -> Number {
        self.count += 1;
        self.count
    }

    fn of(&mut self, reg: Reg) -> Number {
        let fresh = self.fresh();
        *self.registers.entry(reg.row).or_insert(fresh)
    }

    fn follow(&mut self, op: &mut Op) {
        let (fresh, opcode) = (self.fresh(), opcode(op));
        let result = match op {
            Op::Compute(computation) => opcode.and_then(|opcode| self.compute(opcode, computation)),
            Op::Load(access, targets)
                if access.order == Order::Weak
                    && access.element.bytes() == targets[0].bytes()
                    && access.count == 1 =>
            {
                let place = (self.of(access.base), access.offset, access.element.bits);
                Some(self.memory.entry(place).or_insert((fresh, access.space)).0)
            }
            Op::Store(access, values) => {
                let (base, bytes) = (self.of(access.base), access.bytes() as u64);
                let is_private = self.frame == Some(access.base.row);
                self.memory.retain(|&(other, offset, bits), (_, space)| {
                    let apart = if offset < access.offset { u64::from(bits / 8) } else { bytes };
                    other == base && offset.abs_diff(access.offset) >= apart
                        || is_private && matches!(space, Space::Global | Space::Shared)
                });
                if let [value] = values[..]
                    && value.bytes() as u64 == bytes
                {
                    let value = self.of(value);
                    self.memory
                        .insert((base, access.offset, access.element.bits), (value, access.space));
                }
                None
            }
            Op::Atomic(..) | Op::Compound(_) => {
                self.memory.clear();
                None
            }
            _ => None,
        };
        for reg in op.writes() {
            let number = result.unwrap_or_else(|| self.fresh());
            self.registers.insert(reg.row, number);
        }
    }

    /// The number of its result, unless that is a new one.
    fn compute(&mut self, opcode: Opcode, computation: &mut Computation) -> Option<Number> {
        let operands = Vec::from_iter(computation.inputs.iter().map(|&reg| (reg, self.of(reg))));
        let (Formula::Instruction(form), fresh) = (&computation.formula, self.fresh()) else {
            return None;
        };
        match (opcode, &operands[..]) {
            (Opcode::Mov, &[(reg, number)]) if reg.is_wide == computation.output.is_wide => {
                Some(number)
            }
            (Opcode::And | Opcode::Xor, &[first, second]) => {
                let key = vec![opcode as usize, first.1, second.1];
                let fresh = *self.computed.entry(key).or_insert(fresh);
                let selection = [(first, second), (second, first)]
                    .into_iter()
                    .find_map(|(kept, changes)| self.selection(kept, changes.1));
                if let Some(inputs) = selection.filter(|_| opcode == Opcode::Xor) {
                    (computation.formula, computation.inputs) =
                        (Formula::LookupLogic(SELECTION), inputs.into());
                }
                self.logic.insert(fresh, (opcode, [first, second]));
                Some(fresh)
            }
            // These make addresses, which an unoptimised build works out again for each load.
            (Opcode::Add | Opcode::Mul | Opcode::Shl | Opcode::Cvt, _) => {
                let modifiers = form.modifiers().iter().map(|&modifier| modifier as usize);
                let types = form
                    .types()
                    .iter()
                    .map(|ty| 2 * ty.bits as usize + usize::from(ty.is_signed()));
                let shape = [opcode as usize, form.modifiers().len(), computation.output.bytes()];
                let key = shape
                    .into_iter()
                    .chain(modifiers)
                    .chain(types)
                    .chain(operands.iter().map(|it| it.1));
                let is_on_integers =
                    !form.source_ty().is_float() && form.types().iter().all(|ty| !ty.is_pair());
                is_on_integers.then(|| *self.computed.entry(key.collect()).or_insert(fresh))
            }
            _ => None,
        }
    }

    /// `a`, `b` and `mask`, if `changes` is `(a ^ b) & mask` for the `a` that is `kept`.
    fn selection(&self, kept: Operand, changes: Number) -> Option<[Reg; 3]> {
        let either_way = |wanted: Opcode, number: Number| {
            let found = self.logic.get(&number).filter(|(opcode, _)| *opcode == wanted);
            found.into_iter().flat_map(|&(_, [first, second])| [(first, second), (second, first)])
        };
        let is_intact = |(reg, number): Operand| self.registers.get(&reg.row) == Some(&number);
        either_way(Opcode::And, changes).find_map(|(difference, mask)| {
            let (_, other) =
                either_way(Opcode::Xor, difference.1).find(|(own, _)| own.1 == kept.1)?;
            (is_intact(other) && is_intact(mask)).then_some([kept.0, other.0, mask.0])
        })
    }
}
