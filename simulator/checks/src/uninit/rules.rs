//! Which bits of a result are undefined, given those of the operands.
//!
//! Optimisers move unset fields and speculated loads through masks, shifts and selections, so those
//! must be exact. They are tried with the undefined bits set each way, to see what changes.

use std::array::from_fn;

use coincide_engine::executable::Calculation;
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::registers::Registers;
use coincide_ptx::program::Rule;
use coincide_ptx::types::Type;

const BYTE_SIGNS: u64 = 0x8080_8080;

/// An instruction that is about to run on some lanes with undefined operands.
pub struct Computation<'a> {
    pub calculation: &'a Calculation,
    pub registers: &'a Registers,
    pub lanes: Lanes,
    /// For each lane, the undefined bits of each operand.
    pub undefined: [[u64; 4]; LANES],
}

impl Computation<'_> {
    /// The undefined bits of each lane's result. `scratch` has as many rows as the registers.
    pub fn result(&self, scratch: &mut Registers) -> [u64; LANES] {
        let sign = 1 << (self.calculation.flow.input.bits - 1);
        let varying = match self.calculation.flow.rule {
            Rule::Routes(_) | Rule::Carries | Rule::Scans => self.probe(scratch, &[0, u64::MAX]),
            Rule::Orders => self.probe(scratch, &[0, u64::MAX, sign, !sign]),
            Rule::Selects => self.probe(scratch, &[0, u64::MAX, BYTE_SIGNS, !BYTE_SIGNS]),
            _ => [0; LANES],
        };
        let each = |lane: usize| {
            let bits =
                if self.lanes.contains(lane) { self.of_lane(lane, varying[lane]) } else { 0 };
            match self.calculation.flow.output {
                Type::PRED if bits != 0 => u64::MAX,
                output => bits & output.mask(),
            }
        };
        from_fn(each)
    }

    fn of_lane(&self, lane: usize, varying: u64) -> u64 {
        let (undefined, input) = (self.undefined[lane], self.calculation.flow.input);
        let value = |operand: usize| self.registers.get(self.calculation.inputs()[operand], lane);
        let all_if = |holds: bool| if holds { u64::MAX } else { 0 };
        let upwards = |bits: u64| bits | bits.wrapping_neg();
        let [first, second, third, fourth] = undefined;
        match self.calculation.flow.rule {
            Rule::Copies => first,
            Rule::Routes(data) => varying | all_if(undefined[data..].iter().any(|&bits| bits != 0)),
            Rule::Orders => varying,
            // The carries are known wherever they are the same for the least and the greatest operands.
            Rule::Carries => varying | first | second,
            Rule::Scans => all_if(varying != 0),
            Rule::Multiplies => {
                let scaled = |bits: u64, factor: u64| match factor & input.mask() {
                    0 => 0,
                    power if power.is_power_of_two() => input.extend(bits) << power.ilog2(),
                    factor => upwards(bits << factor.trailing_zeros()),
                };
                let product = match (first, second) {
                    (bits, 0) => scaled(bits, value(1)),
                    (0, bits) => scaled(bits, value(0)),
                    _ => upwards(first | second),
                };
                if self.calculation.inputs().len() > 2 { upwards(product | third) } else { product }
            }
            Rule::Equates => {
                let open = (first | second) & input.mask();
                all_if(open != 0 && (value(0) ^ value(1)) & input.mask() & !open == 0)
            }
            Rule::Pairs => [0xffff, 0xffff_0000]
                .into_iter()
                .filter(|half| (first | second | third) & half != 0)
                .sum(),
            Rule::Joins => {
                let low = self.calculation.flow.output.element().mask();
                all_if(first & input.mask() != 0) & !low | all_if(second & input.mask() != 0) & low
            }
            Rule::Selects => {
                u64::from_le_bytes(varying.to_le_bytes().map(|byte| all_if(byte != 0) as u8))
            }
            Rule::Mixes => all_if(first & input.mask() | second | third | fourth != 0),
        }
    }

    /// The bits of the result that vary as each operand's undefined bits take each of `patterns`.
    fn probe(&self, scratch: &mut Registers, patterns: &[u64]) -> [u64; LANES] {
        let inputs = self.calculation.inputs();
        let is_open =
            |operand: usize| self.lanes.iter().any(|lane| self.undefined[lane][operand] != 0);
        let choices: [usize; 4] =
            from_fn(|operand| if is_open(operand) { patterns.len() } else { 1 });
        let (mut first, mut varying) = (None, [0; LANES]);
        for mut combination in 0..choices.iter().product() {
            for (operand, &input) in inputs.iter().enumerate() {
                let pattern = patterns[combination % choices[operand]];
                combination /= choices[operand];
                for lane in self.lanes.iter() {
                    let open = self.undefined[lane][operand];
                    scratch.set(
                        input,
                        lane,
                        self.registers.get(input, lane) & !open | pattern & open,
                    );
                }
            }
            self.calculation.run(scratch, self.lanes);
            let mut results = scratch.values(self.calculation.output());
            if self.calculation.flow.output == Type::PRED {
                results = results.map(|result| u64::from(result != 0));
            }
            let first = first.get_or_insert(results);
            (0..LANES).for_each(|lane| varying[lane] |= results[lane] ^ first[lane]);
        }
        varying
    }
}
