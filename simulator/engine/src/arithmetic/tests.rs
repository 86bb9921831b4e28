//! The vector instructions are held to the portable code, and whole rows to single lanes.

use proptest::prelude::*;

use super::{Slots, instruction};
use crate::lanes::{LANES, Lanes};
use crate::registers::Registers;
use crate::vector::IS_FORBIDDEN;
use coincide_ptx::forms::{Form, Opcode, instruction_forms};
use coincide_ptx::program::Reg;

/// Random bits, or the zeros, denormals, infinities and NaNs of both widths, with either sign.
fn operand() -> impl Strategy<Value = u64> {
    let single = vec![0, 1, 0x7f_ffff, 0x80_0000, 0x3f80_0000, 0x7f80_0000, 0x7fc0_0001_u64];
    let double = vec![1 << 52, 0x3ff << 52, 0x7ff << 52, (0x7ff << 52) + 5_u64];
    let sign = prop::sample::select(vec![0, 1 << 31, 1 << 63]);
    let edge = (prop::sample::select([single, double].concat()), sign);
    prop_oneof![any::<u64>(), edge.prop_map(|(bits, sign)| bits | sign)]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(8))]

    #[test]
    fn every_form_gives_the_same_bits_with_vector_instructions_and_leaves_other_lanes_alone(
        operands in prop::collection::vec(operand(), 5 * LANES),
        lanes in prop_oneof![Just(u32::MAX), any::<u32>()].prop_map(Lanes),
    ) {
        let mut compared = 0;
        for (mnemonic, _) in instruction_forms() {
            let form = Form::find(&mnemonic).unwrap();
            let types = form.operand_types().into_iter().zip(0..);
            let regs = Vec::from_iter(types.map(|(ty, index)| Reg { row: 2 * index, is_wide: ty.bits == 64 }));
            let Some((&output, inputs @ [_, ..])) = regs.split_first() else { continue };
            if form.opcode == Opcode::Lop3 {
                continue;
            }
            let [compute, compute_portably] = [false, true].map(|is_portable| {
                IS_FORBIDDEN.set(is_portable);
                instruction(&form, Slots::new(output, inputs)).expect(&mnemonic)
            });
            let mut before = Registers::new(10);
            for (&reg, values) in regs.iter().zip(operands.chunks(LANES)) {
                before.set_each(reg, Lanes::ALL, |lane| values[lane]);
            }
            let (mut vectorised, mut portable) = (before.clone(), before.clone());
            compute(&mut vectorised, lanes);
            lanes.iter().for_each(|lane| compute_portably(&mut portable, Lanes::one(lane)));
            prop_assert_eq!(vectorised.values(output), portable.values(output), "{}", mnemonic);
            let is_kept = |lane| vectorised.get(output, lane) == before.get(output, lane);
            prop_assert!(Lanes::ALL.without(lanes).iter().all(is_kept), "{}", mnemonic);
            compared += 1;
        }
        prop_assert!(compared > 1000);
    }
}
