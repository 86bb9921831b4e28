//! What the engine takes for granted about an outline and a program.

use std::ops::Range;

use coincide_ptx::program::{BlockId, Callee, End, Function, Object, Op, Program, Reg};
use coincide_ptx::{Outline, limits};

pub fn check_outline(outline: &Outline) {
    let bytes: usize = outline.variables.iter().map(|variable| variable.bytes).sum();
    assert!(bytes <= limits::MAX_VARIABLE_BYTES);
    for variable in &outline.variables {
        assert!(variable.initial.len() <= variable.bytes);
        for pointer in &variable.pointers {
            assert!(pointer.at.end <= variable.initial.len() && pointer.mask != 0);
            assert!(!outline.variables[pointer.variable].is_replaced);
        }
    }
}

pub fn check_program(outline: &Outline, program: &Program) {
    assert!(
        program.pointer_targets.values().all(|index| (1..program.functions.len()).contains(index))
    );
    let parameter_bytes = program.kernel.parameters.last().map_or(0, |last| last.range.end);
    let mut accesses = Vec::new();
    for function in &program.functions {
        check_registers(function);
        check_passing_values(function);
        check_control(program, function);
        for step in function.blocks.iter().flat_map(|block| &block.steps) {
            accesses.extend(step.op.access().map(|access| access.number));
            match &step.op {
                Op::Compute(computation) => assert!((1..=4).contains(&computation.inputs.len())),
                Op::Compound(compound) => accesses.push(compound.access_number),
                Op::AddressOf(_, Object::Variable(index), _) => {
                    assert!(!outline.variables[*index].is_replaced);
                }
                Op::Parameter(_, ty, offset) => assert!(offset + ty.bytes() <= parameter_bytes),
                Op::Load(access, values) | Op::Store(access, values) => {
                    assert_eq!(values.len(), access.count);
                    assert!(values.iter().all(|value| value.bytes() >= access.element.bytes()));
                }
                _ => {}
            }
        }
    }
    assert!(is_permutation(accesses, program.accesses));
}

fn check_registers(function: &Function) {
    assert!(function.rows <= limits::MAX_REGISTERS);
    // For each row, the one register that lies in it.
    let mut owners = vec![None; function.rows];
    let mut check = |reg: Reg| {
        for owner in &mut owners[reg.row as usize..][..reg.bytes() / 4] {
            assert_eq!(*owner.get_or_insert(reg), reg);
        }
    };
    let mut is_constant = vec![false; function.rows];
    for &(reg, _) in &function.constants {
        check(reg);
        assert!((reg.row as usize) < function.constant_rows);
        assert!(!std::mem::replace(&mut is_constant[reg.row as usize], true));
    }
    let mut written = function.unset_at_entry.clone();
    for block in &function.blocks {
        block.steps.iter().flat_map(|step| step.op.reads()).for_each(&mut check);
        block.end.reads().for_each(&mut check);
        written.extend(block.steps.iter().flat_map(|step| step.op.writes()));
        written.extend(block.end.writes());
    }
    for reg in written {
        check(reg);
        assert!(reg.row as usize >= function.constant_rows);
    }
}

/// A block writes each row that is not lasting before it reads it.
fn check_passing_values(function: &Function) {
    for block in &function.blocks {
        let mut written = Vec::new();
        let is_set = |reg: Reg, written: &[Reg]| {
            (reg.row as usize) < function.lasting_rows || written.contains(&reg)
        };
        for step in &block.steps {
            assert!(step.op.reads().all(|reg| is_set(reg, &written)));
            written.extend(step.op.writes());
        }
        assert!(block.end.reads().all(|reg| is_set(reg, &written)));
    }
}

fn check_control(program: &Program, function: &Function) {
    let is_inside = |range: &Range<usize>| range.end <= function.parameter_bytes;
    assert!(function.private_bytes.max(function.parameter_bytes) <= limits::MAX_PRIVATE_BYTES);
    assert!(function.parameters.iter().chain(&function.results).all(is_inside));
    assert!(is_permutation(function.mirrored.clone(), function.blocks.len()));
    assert_eq!(function.mirrored[0], 0);
    for block in &function.blocks {
        assert!(targets(&block.end).iter().all(|&target| target < function.blocks.len()));
        let End::Call(call, _) = &block.end else { continue };
        assert!(call.arguments.iter().chain(&call.results).all(is_inside));
        if let Callee::Function(index) = call.callee {
            let Function { parameters, results, .. } = &program.functions[index];
            assert!(call.fits(parameters.iter().map(Range::len), results.iter().map(Range::len)));
        }
    }
}

fn targets(end: &End) -> Vec<BlockId> {
    match *end {
        End::Jump(next)
        | End::Yield(next)
        | End::Call(_, next)
        | End::Barrier(_, next)
        | End::Exchange(_, next)
        | End::SubGroup(_, next) => vec![next],
        End::Branch { if_true, if_false, .. } => vec![if_true, if_false],
        End::Switch { ref targets, .. } => targets.clone(),
        End::Return | End::Exit | End::Trap | End::Abort(_) | End::NoDoubles => Vec::new(),
    }
}

fn is_permutation(mut numbers: Vec<usize>, count: usize) -> bool {
    numbers.sort_unstable();
    numbers.into_iter().eq(0..count)
}
