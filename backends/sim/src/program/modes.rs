//! Imitates the floating point of other hardware, by changing instructions as they are decoded.

use super::builder::Builder;
use super::{End, Flow, Op, Rule};
use crate::arithmetic::{self, Slots};
use crate::ptx::forms::Form;
use crate::registers::Reg;

/// The ways in which arithmetic departs from what the PTX says.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modes {
    /// Every `f32` instruction takes and gives denormals as zero.
    pub flushes_denormals: bool,
    /// Arithmetic in `f64` ends the launch.
    pub lacks_doubles: bool,
    /// OpenCL's `printf` gets each float as it is, because there is no double to promote it to.
    pub prints_single_precision: bool,
    /// An `f32` quotient is a product with the rounded reciprocal, and a root is made likewise.
    pub approximates_division: bool,
    /// Fuses products into the sums that use them in the same block.
    pub contraction: Option<Contraction>,
}

/// Which term of a sum is fused, where both are products.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contraction {
    /// The first.
    Left,
    /// The second.
    Right,
}

impl Builder<'_, '_> {
    /// Emits a computation, as the modes have it. Returns false if they leave it as it is.
    pub fn emit_in_mode(&mut self, form: &Form, slots: Slots) -> bool {
        let (modes, ty) = (self.loader.modes, form.ty());
        let is_arithmetic = ["add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt"]
            .contains(&form.opcode);
        if !ty.is_float() || !is_arithmetic {
            return false;
        }
        if ty.bits == 64 && modes.lacks_doubles {
            self.split(|_| End::NoDoubles);
            return true;
        }
        if !form.which(&["rz", "rm", "rp", "sat", "approx"]).is_empty() {
            return false;
        }
        let is_approximate = ty.bits == 32 && modes.approximates_division;
        match (form.opcode, slots.inputs()) {
            ("div", &[dividend, divisor]) if is_approximate => {
                let reciprocal = self.emit_plain("rcp.rn", form, None, &[divisor]);
                self.emit_plain("mul", form, Some(slots.output), &[dividend, reciprocal]);
            }
            ("sqrt", &[square]) if is_approximate => {
                let reciprocal = self.emit_plain("rsqrt.approx", form, None, &[square]);
                self.emit_plain("rcp.rn", form, Some(slots.output), &[reciprocal]);
            }
            ("mul", &[first, second]) if modes.contraction.is_some() => {
                // Copies, since the factors may change before the sum.
                let factors =
                    [first, second].map(|factor| self.emit_plain("mov", form, None, &[factor]));
                self.emit_plain("mul", form, Some(slots.output), &factors);
                self.products.insert(slots.output.row, factors);
            }
            ("add" | "sub", &[left, right]) => {
                return self.contract(form, slots.output, [left, right]);
            }
            _ => return false,
        }
        true
    }

    fn contract(&mut self, form: &Form, output: Reg, terms: [Reg; 2]) -> bool {
        let preferred = usize::from(self.loader.modes.contraction == Some(Contraction::Right));
        let product = |side: usize| Some((side, *self.products.get(&terms[side].row)?));
        let Some((side, [first, second])) = product(preferred).or(product(1 - preferred)) else {
            return false;
        };
        let mut operands = [first, second, terms[1 - side]];
        if form.opcode == "sub" {
            let negated = &mut operands[if side == 0 { 2 } else { 0 }];
            *negated = self.emit_plain("neg", form, None, &[*negated]);
        }
        self.emit_plain("fma.rn", form, Some(output), &operands);
        true
    }

    /// Emits `mnemonic` with the type and the flushing of `like`.
    /// Returns the result's register, which is a new one unless `output` is given.
    fn emit_plain(
        &mut self,
        mnemonic: &str,
        like: &Form,
        output: Option<Reg>,
        inputs: &[Reg],
    ) -> Reg {
        let ty = like.ty();
        let output = output.unwrap_or_else(|| self.register(ty));
        let form = Form::find(&format!("{mnemonic}.f{}", ty.bits)).expect("the table has it");
        let form = if like.has("ftz") { form.flushing() } else { form };
        let slots = Slots::new(output, inputs);
        let semantics = arithmetic::semantics(&form, slots).expect("the table has it");
        self.emit(Op::Compute(semantics, slots, Flow::new(Rule::Mixes, ty)));
        output
    }
}

impl Modes {
    /// `form`, with `.ftz` if it can have that and denormals are flushed.
    pub(super) fn apply(self, form: Form) -> Form {
        if self.flushes_denormals { form.flushing() } else { form }
    }
}
