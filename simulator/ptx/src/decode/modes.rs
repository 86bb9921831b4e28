//! Imitates the floating point of other hardware, by changing instructions as they are decoded.

use super::builder::Builder;
use crate::forms::{Form, Modifier, Opcode};
use crate::program::{Contraction, End, Flow, Formula, Modes, Reg, Rule};
use crate::types::Class;

impl Builder<'_, '_> {
    /// Emits a computation, as the modes have it. Returns false if they leave it as it is.
    pub fn emit_in_mode(&mut self, form: &Form, output: Reg, inputs: &[Reg]) -> bool {
        let (modes, ty) = (self.loader.modes, form.ty());
        let is_arithmetic = matches!(
            form.opcode,
            Opcode::Add
                | Opcode::Sub
                | Opcode::Mul
                | Opcode::Fma
                | Opcode::Mad
                | Opcode::Div
                | Opcode::Rcp
                | Opcode::Sqrt
                | Opcode::Rsqrt
        );
        if ty.class != Class::Float || !is_arithmetic {
            return false;
        }
        if ty.bits == 64 && modes.lacks_doubles {
            self.split(|_| End::NoDoubles);
            return true;
        }
        if form
            .which(&[Modifier::Rz, Modifier::Rm, Modifier::Rp, Modifier::Sat, Modifier::Approx])
            .is_some()
        {
            return false;
        }
        let is_approximate = ty.bits == 32 && modes.approximates_division;
        match (form.opcode, inputs) {
            (Opcode::Div, &[dividend, divisor]) if is_approximate => {
                let reciprocal = self.emit_plain("rcp.rn", form, None, &[divisor]);
                self.emit_plain("mul", form, Some(output), &[dividend, reciprocal]);
            }
            (Opcode::Sqrt, &[square]) if is_approximate => {
                let reciprocal = self.emit_plain("rsqrt.approx", form, None, &[square]);
                self.emit_plain("rcp.rn", form, Some(output), &[reciprocal]);
            }
            (Opcode::Mul, &[first, second]) if modes.contraction.is_some() => {
                // Copies, since the factors may change before the sum.
                let factors =
                    [first, second].map(|factor| self.emit_plain("mov", form, None, &[factor]));
                self.emit_plain("mul", form, Some(output), &factors);
                self.products.insert(output.row, factors);
            }
            (Opcode::Add | Opcode::Sub, &[left, right]) => {
                return self.contract(form, output, [left, right]);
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
        if form.opcode == Opcode::Sub {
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
        let form = if like.has(Modifier::Ftz) { form.flushing() } else { form };
        let flow = Flow { input: ty, ..Flow::new(Rule::Mixes, ty) };
        self.compute(output, inputs, flow, Formula::Instruction(form));
        output
    }
}

impl Modes {
    /// `form`, with `.ftz` if it can have that and denormals are flushed.
    pub(super) fn apply(self, form: Form) -> Form {
        if self.flushes_denormals { form.flushing() } else { form }
    }
}
