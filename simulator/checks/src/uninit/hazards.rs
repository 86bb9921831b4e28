//! Results that the source's language leaves undefined. They are followed as uninitialised values are, since
//! an optimiser may compute them where the source does not ask for them.

use coincide_core::backend::FindingKind;
use coincide_engine::executable::Calculation;
use coincide_engine::lanes::Lanes;
use coincide_engine::registers::Registers;
use coincide_ptx::forms::{Modifier, Opcode};
use coincide_ptx::program::{Flow, Hazard};
use coincide_ptx::types::Type;

use super::Follower;
use super::taint::Taint;
use crate::report::Fault;

/// One lane's run of a computation that has a hazard.
#[derive(Clone, Copy)]
struct Operation<'a> {
    hazard: Hazard,
    flow: &'a Flow,
    operands: [u64; 2],
}

fn fits(ty: Type, value: i128) -> bool {
    ty.value(value as u64) == value
}

impl Operation<'_> {
    fn integers(self) -> [i128; 2] {
        self.operands.map(|operand| self.flow.input.value(operand))
    }

    fn float(self) -> f64 {
        match self.flow.input.bits {
            64 => f64::from_bits(self.operands[0]),
            _ => f32::from_bits(self.operands[0] as u32).into(),
        }
    }

    #[inline(always)]
    fn is_undefined(self) -> bool {
        let ([first, second], ty) = (self.integers(), self.flow.input);
        match self.hazard {
            Hazard::Division(_) => second == 0 || second == -1 && !fits(ty, -first),
            // A narrower operand has been promoted to `int`.
            Hazard::Shift => self.operands[1] as u32 >= ty.bits.max(32),
            Hazard::Conversion(rounding) => {
                let whole = match rounding {
                    Modifier::Rni => self.float().round_ties_even(),
                    Modifier::Rmi => self.float().floor(),
                    Modifier::Rpi => self.float().ceil(),
                    _ => self.float(),
                };
                whole.is_nan() || !fits(self.flow.output, whole as i128)
            }
            Hazard::Beyond24Bits => {
                [first, second].iter().any(|&factor| !fits(Type { bits: 24, ..ty }, factor))
            }
            Hazard::Overflow(opcode) | Hazard::OverflowIfSigned(opcode) => {
                let exact = match opcode {
                    Opcode::Add => first + second,
                    Opcode::Sub => first - second,
                    _ => first.saturating_mul(second),
                };
                !fits(ty, exact)
            }
        }
    }

    /// What it is, as a phrase. Only if it `is_detailed` does that have its operands.
    fn describe(self, is_detailed: bool) -> String {
        let ([first, second], bits) = (self.integers(), self.flow.input.bits);
        let sign = |opcode| match opcode {
            Opcode::Add => '+',
            Opcode::Sub => '-',
            Opcode::Mul => '*',
            Opcode::Div => '/',
            _ => '%',
        };
        let (what, detail) = match self.hazard {
            Hazard::Division(opcode) => {
                let what =
                    if second == 0 { "a division by zero" } else { "a division that overflows" };
                (what.to_owned(), format!("{first} {} {second}", sign(opcode)))
            }
            Hazard::Shift => (
                format!("an out-of-range shift of a {}-bit value", bits.max(32)),
                format!("with a count of {}", self.operands[1] as i32),
            ),
            Hazard::Conversion(_) => {
                let (target, sign) = (
                    self.flow.output,
                    if self.flow.output.is_signed() { "a signed" } else { "an unsigned" },
                );
                let value = if bits == 64 {
                    format!("{:?}", self.float())
                } else {
                    format!("{:?}", self.float() as f32)
                };
                (
                    format!(
                        "a conversion to {sign} integer of {} bits that is out of range",
                        target.bits
                    ),
                    format!("from {value}"),
                )
            }
            Hazard::Beyond24Bits => {
                ("a 24-bit product with a wider factor".to_owned(), format!("{first} * {second}"))
            }
            Hazard::Overflow(opcode) | Hazard::OverflowIfSigned(opcode) => (
                format!("a signed overflow of {bits} bits"),
                format!("{first} {} {second}", sign(opcode)),
            ),
        };
        if is_detailed { format!("{what}, {detail}") } else { what }
    }

    fn help(self) -> &'static str {
        match self.hazard {
            Hazard::Division(_) => {
                "test the divisor first; a GPU does not trap, and each gives its own result"
            }
            Hazard::Shift => "shift a wider type, or handle the full width separately",
            Hazard::Conversion(_) => {
                "clamp the value first, or use a conversion that saturates, such as `__float2int_rz` or `convert_int_sat`"
            }
            Hazard::Beyond24Bits => {
                "use an ordinary product, since devices differ on the upper bits"
            }
            Hazard::Overflow(_) | Hazard::OverflowIfSigned(_) => {
                "widen an operand first, or use an unsigned type if it is meant to wrap"
            }
        }
    }
}

impl Follower<'_, '_> {
    /// Makes the result undefined in those of `lanes` whose operands, which are defined, are at fault.
    pub(super) fn check_hazard(
        &mut self,
        hazard: Hazard,
        calculation: &Calculation,
        registers: &Registers,
        lanes: Lanes,
    ) {
        let (inputs, flow) = (calculation.inputs(), &calculation.flow);
        let (first, second) =
            (registers.values(inputs[0]), registers.values(inputs[inputs.len().min(2) - 1]));
        let operation =
            |lane: usize| Operation { hazard, flow, operands: [first[lane], second[lane]] };
        for lane in lanes.such_that(|lane| operation(lane).is_undefined()).iter() {
            let (own, site) = (operation(lane), self.site);
            if !matches!(hazard, Hazard::OverflowIfSigned(_)) {
                let detail = first[lane].rotate_left(32) ^ second[lane];
                let origin = self.origins.arithmetic(
                    (self.report, site),
                    detail,
                    own.help(),
                    |is_detailed| own.describe(is_detailed),
                );
                self.registers().set(calculation.output(), lane, Taint { origin, ..Taint::FRESH });
            } else if self.report.is_first("overflow", site, site) {
                let problem = &format!("if its type is signed, this is {}", own.describe(true));
                let fault = Fault {
                    kind: FindingKind::Arithmetic,
                    problem,
                    action: "computed",
                    other: None,
                    help: own.help(),
                };
                self.report
                    .add(site, self.threads.lane(lane), fault)
                    .into_iter()
                    .for_each(|found| found.finding.is_note = true);
            }
        }
    }
}
