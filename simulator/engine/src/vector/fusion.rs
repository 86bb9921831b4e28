//! Joins pairs of computations, such as the product and the sum that make an address. The value
//! between them then stays in the host's registers.

use std::ops::Range;

use super::row_ops::{Code, RowOp, RowOps};

impl RowOps {
    /// The same work in fewer ops, and for each the indices of those that it stands for. `is_last_use`
    /// says whether the op with an index is the only one that needs the result of the op before it.
    pub fn fused(&self, is_last_use: impl Fn(usize) -> bool) -> (Self, Box<[Range<usize>]>) {
        let (mut ops, mut sources) = (Vec::<RowOp>::new(), Vec::<Range<usize>>::new());
        for (index, &op) in self.ops.iter().enumerate() {
            if let (Some(last), Some(source)) = (ops.last_mut(), sources.last_mut())
                && is_last_use(index)
                && let Some(both) = fuse(*last, op)
            {
                (*last, source.end) = (both, index + 1);
            } else {
                ops.push(op);
                sources.push(index..index + 1);
            }
        }
        (Self { ops: ops.into(), rows: self.rows }, sources.into())
    }
}

fn fuse(first: RowOp, second: RowOp) -> Option<RowOp> {
    let [a, b, _] = second.inputs;
    if second.code == Code::CopyPred && a == first.output && first.code.sets_predicate() {
        let negates = first.negates != second.negates;
        return Some(RowOp { code: first.code, negates, inputs: first.inputs, ..second });
    }
    let code = match (first.code, second.code) {
        (Code::Mul, Code::Add) => Code::Mad,
        (Code::Mul64, Code::Add64) => Code::Mad64,
        (Code::Shl64, Code::Add64) => Code::ShlAdd64,
        (Code::MulWideU, Code::Add64) => Code::MadWideU,
        (Code::MulWideS, Code::Add64) => Code::MadWideS,
        _ => return None,
    };
    let addend = match (a == first.output, b == first.output) {
        (true, false) => b,
        (false, true) => a,
        _ => return None,
    };
    Some(RowOp { code, inputs: [first.inputs[0], first.inputs[1], addend], ..second })
}
