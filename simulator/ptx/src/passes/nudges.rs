//! Puts a [`Nudge`] wherever the code leaves a rounding open.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::forms::{Form, Modifier, Opcode};
use crate::program::{
    CompoundKind, Computation, Flow, Formula, Function, Nudge, NudgeKind, Op, Reg, Rule,
    SourceLocation, Step,
};
use crate::types::{Class, Format, Type};

/// If the function `has_open_maths`, the roundings that its instructions name bind nobody.
pub fn insert(function: &mut Function, seed: u32, has_open_maths: bool) {
    let is_free = |form: &Form| has_open_maths || !form.names_rounding;
    let (terms, built_ins) = (terms_of_sums(function, is_free), calls_of_built_ins(function));
    let nudge = |kind, ty, output, input| {
        let (formula, flow) =
            (Formula::Nudge(Nudge { kind, ty, seed }), Flow::new(Rule::Mixes, ty));
        Op::Compute(Computation { formula, output, inputs: vec![input], flow })
    };
    for block in &mut function.blocks {
        for Step { mut op, site } in std::mem::take(&mut block.steps) {
            let mut afterwards = Vec::new();
            match &mut op {
                Op::Compute(Computation { formula, output, .. })
                    if let Formula::Instruction(form) = &*formula
                        && is_float(form.ty()) =>
                {
                    let ty = form.ty();
                    let is_fusable = match form.opcode {
                        Opcode::Mul => is_free(form) && terms.contains(&output.row),
                        Opcode::Fma | Opcode::Mad => has_open_maths,
                        _ => false,
                    };
                    // Any device's built-in function is right to a few last bits, even where its terms cancel.
                    let is_built_in = has_open_maths && built_ins.contains(&site.source);
                    if is_fusable
                        && !is_built_in
                        && ty.class == Class::Float
                        && !form.has(Modifier::Sat)
                    {
                        *formula = Formula::Nudge(Nudge { kind: NudgeKind::Product, ty, seed });
                    } else if let Some(kind) =
                        error_of(form, has_open_maths).or(is_fusable.then(|| steps(ty, 1.0)))
                    {
                        afterwards.push(nudge(kind, ty, *output, *output));
                    }
                }
                // Each order of the terms rounds in another way.
                Op::Atomic(access, atomic) if access.element.class == Class::Float => {
                    let (ty, term) = (access.element, atomic.operands[0]);
                    let moved = Reg::new(function.rows as u32, ty);
                    function.rows += moved.bytes() / 4;
                    block.steps.push(Step { op: nudge(steps(ty, 1.0), ty, moved, term), site });
                    atomic.operands = [moved; 2];
                }
                // The manual gives a product of matrices neither an order nor a rounding.
                Op::Compound(compound)
                    if let CompoundKind::Product(product) = &compound.kind
                        && is_float(product.result.element) =>
                {
                    let ty = product.result.element;
                    let each = compound.outputs.iter();
                    afterwards.extend(each.map(|&sum| nudge(steps(ty, 4.0), ty, sum, sum)));
                }
                _ => {}
            }
            block.steps.extend([op].into_iter().chain(afterwards).map(|op| Step { op, site }));
        }
    }
}

/// The places that stand for a whole function of OpenCL's library. Its instructions all have the place of the call, or
/// none, and it takes floats apart and evaluates a polynomial, which no one operator of a source does.
fn calls_of_built_ins(function: &Function) -> FxHashSet<Option<SourceLocation>> {
    const LEAST_TERMS: usize = 4;
    let mut places = FxHashMap::<_, (usize, bool)>::default();
    for Step { op, site } in function.blocks.iter().flat_map(|block| &block.steps) {
        let Op::Compute(Computation { formula: Formula::Instruction(form), .. }) = op else {
            continue;
        };
        let (terms, masks_bits) = places.entry(site.source).or_default();
        *terms += usize::from(form.opcode == Opcode::Fma);
        *masks_bits |= matches!(form.opcode, Opcode::And | Opcode::Shl | Opcode::Xor);
    }
    places.retain(|_, &mut (terms, masks_bits)| terms >= LEAST_TERMS && masks_bits);
    places.into_keys().collect()
}

fn is_float(ty: Type) -> bool {
    matches!(ty.class, Class::Float | Class::Narrow(Format::Half | Format::Brain))
}

/// An error of so many units in the last place.
fn steps(ty: Type, count: f64) -> NudgeKind {
    let unit = if ty.bits == 64 { f64::EPSILON } else { f32::EPSILON.into() };
    NudgeKind::Error { relative: count * unit, absolute: 0.0 }
}

/// The error that the PTX manual allows an instruction, if it allows any.
fn error_of(form: &Form, has_open_maths: bool) -> Option<NudgeKind> {
    let (ty, two_to) = (form.ty(), |power| 2_f64.powi(power));
    Some(match form.opcode {
        Opcode::Sin | Opcode::Cos => NudgeKind::Error { relative: 0.0, absolute: two_to(-21) },
        Opcode::Lg2 => NudgeKind::Error { relative: two_to(-22), absolute: two_to(-22) },
        Opcode::Tanh => NudgeKind::Error { relative: two_to(-11), absolute: 0.0 },
        // These compute only the upper word.
        Opcode::Rcp | Opcode::Rsqrt if ty.bits == 64 && form.has(Modifier::Ftz) => {
            NudgeKind::Error { relative: two_to(-20), absolute: 0.0 }
        }
        Opcode::Div | Opcode::Rcp | Opcode::Sqrt | Opcode::Rsqrt | Opcode::Ex2
            if !form.names_rounding || has_open_maths && ty.bits == 32 =>
        {
            steps(ty, 2.0)
        }
        _ => return None,
    })
}

/// The rows that a float sum which `is_free` takes as a term, perhaps after a copy or a negation.
fn terms_of_sums(function: &Function, is_free: impl Fn(&Form) -> bool) -> FxHashSet<u32> {
    let (mut sources, mut pending) = (FxHashMap::<u32, Vec<u32>>::default(), Vec::new());
    for step in function.blocks.iter().flat_map(|block| &block.steps) {
        let Op::Compute(Computation { formula, output, inputs, .. }) = &step.op else { continue };
        let rows = inputs.iter().map(|input| input.row);
        match formula {
            Formula::Instruction(form) if matches!(form.opcode, Opcode::Add | Opcode::Sub) => {
                pending.extend(rows.filter(|_| is_float(form.ty()) && is_free(form)));
            }
            Formula::Instruction(Form { opcode: Opcode::Mov | Opcode::Neg, .. })
            | Formula::Copy => {
                sources.entry(output.row).or_default().extend(rows);
            }
            _ => {}
        }
    }
    let mut terms = FxHashSet::default();
    while let Some(row) = pending.pop() {
        terms.insert(row);
        pending.extend(sources.remove(&row).into_iter().flatten());
    }
    terms
}
