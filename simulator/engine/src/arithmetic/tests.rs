//! The vector instructions are held to the portable code, and whole rows to single lanes.

use coincide_ptx::forms::{Form, Opcode, instruction_forms};
use coincide_ptx::program::{Computation, Flow, Formula, Reg, Rule};
use coincide_ptx::types::Type;
use proptest::prelude::*;

use crate::executable::Run;
use crate::lanes::{LANES, Lanes};
use crate::registers::Registers;
use crate::vector::{IS_FORBIDDEN, Layout};

/// Random bits, small numbers, or the zeros, denormals, infinities and NaNs of both widths, with
/// either sign.
fn operand() -> impl Strategy<Value = u64> {
    let single = vec![0, 1, 0x7f_ffff, 0x80_0000, 0x3f80_0000, 0x7f80_0000, 0x7fc0_0001_u64];
    let double = vec![1 << 52, 0x3ff << 52, 0x7ff << 52, (0x7ff << 52) + 5_u64];
    let sign = prop::sample::select(vec![0, 1 << 31, 1 << 63]);
    let edge = (prop::sample::select([single, double].concat()), sign);
    prop_oneof![2 => any::<u64>(), 1 => 0..70_u64, 3 => edge.prop_map(|(bits, sign)| bits | sign)]
}

fn computation(form: Form, output: Reg, inputs: &[Reg]) -> Computation {
    let flow = Flow {
        rule: Rule::Mixes,
        input: Type::U64,
        output: Type::U64,
        compares: false,
        hazard: None,
        is_library_result: false,
    };
    Computation { formula: Formula::Instruction(form), output, inputs: inputs.into(), flow }
}

fn run_of(computation: &Computation, lasting_rows: usize) -> Run {
    Run::new([computation].into_iter(), &[false], Layout { lasting_rows, literals: &[] })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn every_form_gives_the_same_bits_with_vector_instructions_and_leaves_other_lanes_alone(
        operands in prop::collection::vec(operand(), 5 * LANES),
        lanes in prop_oneof![Just(u32::MAX), any::<u32>(), any::<[u32; 3]>().prop_map(|[a, b, c]| a & b & c)].prop_map(Lanes),
        is_in_place: bool,
    ) {
        let mut compared = 0;
        for (mnemonic, _) in instruction_forms() {
            let (form, mut before) = (Form::find(&mnemonic).unwrap(), Registers::new(10));
            let types = form.operand_types().into_iter().zip(0..);
            let regs = Vec::from_iter(types.map(|(ty, index)| Reg::new(2 * index, ty)));
            let Some((&output, inputs @ [first, ..])) = regs.split_first() else { continue };
            if form.opcode == Opcode::Lop3 {
                continue;
            }
            let output = if is_in_place && output == (Reg { row: 0, ..*first }) { *first } else { output };
            for (&reg, values) in regs.iter().zip(operands.chunks(LANES)) {
                (0..LANES).for_each(|lane| before.set(reg, lane, values[lane]));
            }
            let computation = computation(form, output, inputs);
            let (mut listed, mut vectorised, mut portable) = (before.clone(), before.clone(), before.clone());
            IS_FORBIDDEN.set(false);
            let run = run_of(&computation, usize::MAX);
            run.run(&mut listed, lanes);
            run.calculations[0].run(&mut vectorised, lanes);
            IS_FORBIDDEN.set(true);
            let run = run_of(&computation, usize::MAX);
            lanes.iter().for_each(|lane| run.run(&mut portable, Lanes::one(lane)));

            prop_assert_eq!([listed.values(output), vectorised.values(output)], [portable.values(output); 2], "{}", mnemonic);
            prop_assert!(listed == portable && vectorised == portable, "{}", mnemonic);
            let mut spared = before.clone();
            IS_FORBIDDEN.set(false);
            run_of(&computation, 0).run(&mut spared, lanes);
            prop_assert!(lanes.iter().all(|lane| spared.get(output, lane) == portable.get(output, lane)), "{}", mnemonic);
            let is_kept = |lane| portable.get(output, lane) == before.get(output, lane);
            prop_assert!(Lanes::ALL.without(lanes).iter().all(is_kept), "{}", mnemonic);
            compared += 1;
        }
        prop_assert!(compared > 1000);
    }

    #[test]
    fn a_fused_pair_gives_what_its_two_instructions_give(
        operands in prop::collection::vec(operand(), 3 * LANES),
        lanes in prop_oneof![Just(u32::MAX), any::<u32>()].prop_map(Lanes),
        (is_swapped, literal) in any::<(bool, bool)>(),
    ) {
        for pair in [
            ["mul.lo.s32", "add.s32"], ["mul.lo.s64", "add.s64"], ["shl.b64", "add.s64"], ["mul.wide.s32", "add.s64"],
            ["mul.wide.u32", "add.s64"], ["setp.ge.s32", "not.pred"], ["setp.ltu.f32", "xor.pred"], ["or.pred", "not.pred"],
        ] {
            let [first, second] = pair.map(|mnemonic| Form::find(mnemonic).unwrap());
            let types = first.operand_types();
            let [other, a, b, output, between] = [(0, 0), (2, 1), (4, 2), (6, 0), (8, 0)].map(|(row, ty)| Reg::new(row, types[ty]));
            let mut before = Registers::new(10);
            for (reg, values) in [other, a, b].into_iter().zip(operands.chunks(LANES)) {
                (0..LANES).for_each(|lane| before.set(reg, lane, values[lane]));
            }
            let literals = [other.is_predicate.then_some(literal.into())];
            literals[0].inspect(|&value| before.fill(other, value, Lanes::ALL));
            let mut inputs = [between, other][..second.operand_types().len() - 1].to_vec();
            inputs.rotate_left(usize::from(is_swapped && !other.is_predicate));
            let both = [computation(first, between, &[a, b]), computation(second, output, &inputs)];
            IS_FORBIDDEN.set(false);
            let run = Run::new(both.iter(), &[false, true], Layout { lasting_rows: 8, literals: &literals });
            let (mut fused, mut apart) = (before.clone(), before.clone());
            run.run(&mut fused, lanes);
            run.calculations.iter().for_each(|one| one.run(&mut apart, lanes));
            prop_assert_eq!(fused.values(output), apart.values(output), "{:?}", pair);
        }
    }
}
