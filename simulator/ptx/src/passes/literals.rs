//! Replaces each register that only ever holds one literal by that literal.
//!
//! Compilers move a literal to a register wherever an instruction, or inline assembly, asks for one.

use super::liveness::lifetimes;
use crate::forms::Opcode;
use crate::program::{Computation, Formula, Function, Op, Reg};

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Nothing,
    /// It is a constant itself.
    Constant,
    CopyOf(Reg),
    Anything,
}

pub fn forward(function: &mut Function) {
    let mut holds = vec![Holds::Nothing; function.rows];
    function.constants.iter().for_each(|(reg, _)| holds[reg.row as usize] = Holds::Constant);
    for block in &function.blocks {
        for step in &block.steps {
            let source =
                moved(&step.op).filter(|source| holds[source.row as usize] == Holds::Constant);
            for reg in step.op.writes() {
                let known = &mut holds[reg.row as usize];
                *known = source
                    .filter(|_| *known == Holds::Nothing)
                    .map_or(Holds::Anything, Holds::CopyOf);
            }
        }
        block.end.writes().for_each(|reg| holds[reg.row as usize] = Holds::Anything);
    }
    // A read before the move is a fault, which must still be found.
    for life in lifetimes(function).iter().flatten().filter(|life| life.is_unset_at_entry) {
        holds[life.reg.row as usize] = Holds::Anything;
    }

    let literal = |reg: &Reg| {
        if let Holds::CopyOf(literal) = holds[reg.row as usize] { Some(literal) } else { None }
    };
    for block in &mut function.blocks {
        block.steps.retain(|step| step.op.writes().first().and_then(literal).is_none());
        let steps = block.steps.iter_mut().flat_map(|step| step.op.registers_mut());
        steps.chain(block.end.registers_mut()).for_each(|reg| *reg = literal(reg).unwrap_or(*reg));
    }
}

/// The register that `op` copies as it is, if that is all that it does.
fn moved(op: &Op) -> Option<Reg> {
    let Op::Compute(Computation { formula: Formula::Instruction(form), output, inputs, .. }) = op
    else {
        return None;
    };
    let &[input] = &inputs[..] else { return None };
    (form.opcode == Opcode::Mov && Reg { row: output.row, ..input } == *output).then_some(input)
}
