//! Registers share rows, and no instruction can tell.

#[path = "../common/mod.rs"]
mod common;
mod generator;
mod interpreter;

use std::collections::HashSet;

use coincide_ptx::program::Function;
use generator::{Instruction, Operand};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// How many paths are followed through each function.
const PATHS: u64 = 16;

fn decoded(text: &str) -> Function {
    common::program(&[text]).functions.swap_remove(0)
}

/// The choices that make up one path.
fn path(seed: u64) -> impl FnMut(usize) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed);
    move |count| rng.usize(..count)
}

/// Each read that some path reaches before any write to its register, as the register and the line.
/// It searches all paths of the text.
fn early_reads(instructions: &[Instruction]) -> HashSet<(Operand, u32)> {
    let reads = |it: &Instruction| Vec::from_iter(it.guard.iter().chain(&it.reads).copied());
    let mut early = HashSet::new();
    for operand in HashSet::<Operand>::from_iter(instructions.iter().flat_map(reads)) {
        let (mut seen, mut pending) = (HashSet::new(), vec![0]);
        while let Some(index) = pending.pop() {
            let Some(instruction) = instructions.get(index).filter(|_| seen.insert(index)) else {
                continue;
            };
            if matches!(operand, Operand::Register(..)) && reads(instruction).contains(&operand) {
                early.insert((operand, generator::FIRST_LINE + index as u32));
            }
            pending.extend(instruction.guard.map(|_| index + 1));
            if !instruction.writes.contains(&operand) {
                pending.extend(&instruction.targets);
            }
        }
    }
    early
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_read_sees_the_same_definition_as_in_the_text(
        instructions in generator::instructions(),
    ) {
        let text = generator::text(&instructions);
        let function = decoded(&text);
        for seed in 0..PATHS {
            let expected = interpreter::run_text(&instructions, path(seed));
            prop_assert_eq!(interpreter::run_decoded(&function, path(seed)), expected, "{}", text);
        }
    }

    #[test]
    fn exactly_the_registers_that_can_be_read_before_they_are_written_are_unset_at_entry(
        instructions in generator::instructions(),
    ) {
        let (text, mut expected) = (generator::text(&instructions), HashSet::new());
        let (function, early) = (decoded(&text), early_reads(&instructions));
        for &(operand, line) in &early {
            let instruction = &instructions[(line - generator::FIRST_LINE) as usize];
            let mut operands = instruction.guard.iter().chain(&instruction.reads);
            let position = operands.position(|&it| it == operand).unwrap();
            expected.insert(rows_read_at(&function, line)[position]);
        }
        let registers = HashSet::<_>::from_iter(early.iter().map(|(operand, _)| operand));
        prop_assert_eq!(function.unset_at_entry.len(), registers.len(), "{}", text);
        let unset = HashSet::from_iter(function.unset_at_entry.iter().map(|reg| reg.row));
        prop_assert_eq!(unset, expected, "{}", text);
    }
}

/// The first row of each register that the instruction at `line` reads, starting with its guard.
fn rows_read_at(function: &Function, line: u32) -> Vec<u32> {
    let mut reads = Vec::new();
    for block in &function.blocks {
        let steps = block.steps.iter().filter(|step| step.site.ptx_line == line);
        reads.extend(steps.flat_map(|step| step.op.reads()));
        reads.extend(block.end.reads().filter(|_| block.end_site.ptx_line == line));
    }
    reads.iter().map(|reg| reg.row).collect()
}

#[test]
fn a_long_straight_line_function_needs_few_rows() {
    let mut text = ".entry k() { .reg .b32 %r<10001>; .reg .b64 %d<10001>;".to_owned();
    for (this, next) in (0..10_000).zip(1..) {
        text += &format!("add.u32 %r{next}, %r{this}, 1;");
        text += &format!("mad.wide.u32 %d{next}, %r{next}, 1, %d{this};");
    }
    // The constant, and for each width the unset first value, an old value and a new one.
    assert_eq!(decoded(&(text + "}")).rows, 1 + 3 + 6);
}

#[test]
fn values_that_are_needed_at_once_each_have_a_row() {
    let writes = String::from_iter((0..100).map(|it| format!("mov.u32 %r{it}, %tid.x;")));
    let reads = String::from_iter((0..100).map(|it| format!("st.u32 [0], %r{it};")));
    assert!(decoded(&format!(".entry k() {{ .reg .b32 %r<100>; {writes} {reads} }}")).rows > 100);
}
