//! Two interpreters, one for the text and one for the decoded function. Neither computes: a register
//! holds the definition that last wrote it, which a `mov` passes on. Both follow the path that a list of choices picks.

use std::collections::HashMap;

use coincide_ptx::forms::Opcode;
use coincide_ptx::program::{Computation, End, Formula, Function, Op, Reg, Site};

use crate::generator::{FIRST_LINE, Instruction, Operand};

/// Where a register's value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    /// Nothing has written it.
    Unset,
    Literal(u64),
    /// A result of the instruction at a line, which was written after so many reads.
    Result {
        line: u32,
        position: usize,
        time: usize,
    },
}

/// Each read in order, with its line.
pub type Trace = Vec<(u32, Definition)>;

/// A run stops after so many reads, or in a loop that reads nothing after so many steps.
const MAX_READS: usize = 200;
const MAX_STEPS: usize = 20_000;

pub fn run_text(instructions: &[Instruction], mut choose: impl FnMut(usize) -> usize) -> Trace {
    let (mut registers, mut trace, mut index) = (HashMap::new(), Trace::new(), 0);
    for _ in 0..MAX_STEPS {
        let Some(instruction) = instructions.get(index).filter(|_| trace.len() < MAX_READS) else {
            break;
        };
        let line = FIRST_LINE + index as u32;
        let read = |operand: &Operand| match *operand {
            Operand::Literal(value) => (line, Definition::Literal(value)),
            _ => (line, registers.get(operand).copied().unwrap_or(Definition::Unset)),
        };
        trace.extend(instruction.guard.iter().map(read));
        if instruction.guard.is_some() && choose(2) == 0 {
            index += 1;
            continue;
        }
        if instruction.is_copy() {
            let (_, definition) = read(&instruction.reads[0]);
            registers.insert(instruction.writes[0], definition);
            index += 1;
            continue;
        }
        trace.extend(instruction.reads.iter().map(read));
        for (position, &operand) in instruction.writes.iter().enumerate() {
            registers.insert(operand, Definition::Result { line, position, time: trace.len() });
        }
        index = match &instruction.targets[..] {
            [only] => *only,
            targets => targets[choose(targets.len())],
        };
    }
    trace.truncate(MAX_READS);
    trace
}

pub fn run_decoded(function: &Function, mut choose: impl FnMut(usize) -> usize) -> Trace {
    let mut machine = Machine { rows: vec![None; function.rows], trace: Trace::new() };
    function.unset_at_entry.iter().for_each(|&reg| machine.write(reg, Definition::Unset));
    for &(reg, value) in &function.constants {
        machine.write(reg, Definition::Literal(value));
    }
    let mut block = &function.blocks[0];
    for _ in 0..MAX_STEPS {
        if machine.trace.len() >= MAX_READS {
            break;
        }
        for step in &block.steps {
            match &step.op {
                Op::Compute(Computation {
                    formula: Formula::Instruction(form),
                    output,
                    inputs,
                    ..
                }) if form.opcode == Opcode::Mov => {
                    let definition = machine.rows_of(inputs[0])[0].expect("the source has a value");
                    machine.write(*output, definition);
                }
                op => machine.execute(step.site, op.reads(), op.writes().iter().copied()),
            }
        }
        machine.execute(block.end_site, block.end.reads(), block.end.writes());
        // Other lanes may run now, and write these rows whole.
        machine.rows[function.lasting_rows..].fill(None);
        block = &function.blocks[match &block.end {
            End::Jump(next) | End::Barrier(_, next) => *next,
            End::Branch { if_true, if_false, .. } => [*if_false, *if_true][choose(2)],
            End::Switch { targets, .. } => targets[choose(targets.len())],
            End::Exit => break,
            _ => panic!("the generator makes no such end"),
        }];
    }
    machine.trace.truncate(MAX_READS);
    machine.trace
}

struct Machine {
    /// `None` for what an earlier call has left there.
    rows: Vec<Option<Definition>>,
    trace: Trace,
}

impl Machine {
    fn rows_of(&mut self, reg: Reg) -> &mut [Option<Definition>] {
        &mut self.rows[reg.row as usize..][..reg.bytes() / 4]
    }

    fn write(&mut self, reg: Reg, definition: Definition) {
        self.rows_of(reg).fill(Some(definition));
    }

    fn execute(
        &mut self,
        Site { ptx_line: line, .. }: Site,
        reads: impl Iterator<Item = Reg>,
        writes: impl Iterator<Item = Reg>,
    ) {
        for reg in reads {
            let rows = self.rows_of(reg);
            assert_eq!(rows.first(), rows.last(), "line {line} reads halves of two values");
            let Some(definition) = rows[0] else {
                panic!("line {line} reads {reg:?}, which is neither written nor unset at entry")
            };
            self.trace.push((line, definition));
        }
        for (position, reg) in writes.enumerate() {
            self.write(reg, Definition::Result { line, position, time: self.trace.len() });
        }
    }
}
