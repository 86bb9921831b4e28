//! Floating point as IEEE 754 defines it, and what the usual departures from it would give.
//!
//! Single operations are done in `f64`, which is wide enough that rounding twice changes nothing.

use coincide_core::compare::describe_values;

use super::{ProbeFailure, Tested};

/// The operands `a`, `b` and `c`.
pub type Row = [f32; 3];

type Compute = fn(Row) -> f32;

/// The operation that an expression is there to test. Each has a probe of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Sums, products, comparisons, and whatever else has no other variant.
    Arithmetic,
    Fma,
    Division,
    Root,
}

/// One of the results that a kernel computes from a row of operands.
pub struct Expression {
    text: &'static str,
    pub operation: Operation,
    /// Whether either of two zeros is a right result, as it is for `fmin` and `fmax`.
    may_give_either_zero: bool,
    exact: Compute,
    /// What a likely fault would give instead, and what to call that.
    suspect: Option<(Compute, &'static str)>,
}

const fn plain(text: &'static str, exact: Compute) -> Expression {
    Expression {
        text,
        operation: Operation::Arithmetic,
        may_give_either_zero: false,
        exact,
        suspect: None,
    }
}

impl Expression {
    const fn testing(self, operation: Operation) -> Self {
        Self { operation, ..self }
    }

    const fn with_either_zero(self) -> Self {
        Self { may_give_either_zero: true, ..self }
    }

    const fn or(self, instead: Compute, what: &'static str) -> Self {
        Self { suspect: Some((instead, what)), ..self }
    }
}

pub fn add(a: f32, b: f32) -> f32 {
    (f64::from(a) + f64::from(b)) as f32
}

pub fn multiply(a: f32, b: f32) -> f32 {
    (f64::from(a) * f64::from(b)) as f32
}

fn divide(a: f32, b: f32) -> f32 {
    (f64::from(a) / f64::from(b)) as f32
}

fn root(a: f32) -> f32 {
    f64::from(a).sqrt() as f32
}

const FUSED: &str = "the fused result";
const BY_RECIPROCAL: &str = "the product with the rounded reciprocal";
const SIMPLIFIED: &str = "the result of simplifying it as for real numbers";

/// The results of `multiply_then_add`.
pub const PRODUCTS_IN_SUMS: [Expression; 3] = [
    plain("a * b + c", |[a, b, c]| add(multiply(a, b), c)).or(|[a, b, c]| a.mul_add(b, c), FUSED),
    plain("a - b * c", |[a, b, c]| add(a, -multiply(b, c))).or(|[a, b, c]| b.mul_add(-c, a), FUSED),
    plain("product = a * c; product + b", |[a, b, c]| add(multiply(a, c), b))
        .or(|[a, b, c]| a.mul_add(c, b), FUSED),
];

/// The results of `operate`.
pub const OPERATIONS: [Expression; 20] = [
    plain("a + b", |[a, b, _]| add(a, b)),
    plain("a - b", |[a, b, _]| add(a, -b)),
    plain("a * b", |[a, b, _]| multiply(a, b)),
    plain("(a + c) - c", |[a, _, c]| add(add(a, c), -c)).or(|[a, ..]| a, SIMPLIFIED),
    plain("fma(a, b, c)", |[a, b, c]| a.mul_add(b, c))
        .testing(Operation::Fma)
        .or(|[a, b, c]| add(multiply(a, b), c), "the result with the product rounded first"),
    plain("a / b", |[a, b, _]| divide(a, b))
        .testing(Operation::Division)
        .or(|[a, b, _]| a * b.recip(), BY_RECIPROCAL),
    plain("a / 3", |[a, ..]| divide(a, 3.0))
        .testing(Operation::Division)
        .or(|[a, ..]| a * (1.0 / 3.0), BY_RECIPROCAL),
    plain("sqrt(a)", |[a, ..]| root(a)).testing(Operation::Root),
    plain("1 / sqrt(b)", |[_, b, _]| divide(1.0, root(b)))
        .testing(Operation::Root)
        .or(|[_, b, _]| f64::from(b).sqrt().recip() as f32, "the reciprocal root, rounded once"),
    plain("floor(a)", |[a, ..]| f64::from(a).floor() as f32),
    plain("fabs(a)", |[a, ..]| a.copysign(1.0)),
    plain("-a", |[a, ..]| -a),
    plain("fmin(a, b)", |[a, b, _]| if a.is_nan() || b < a { b } else { a }).with_either_zero(),
    plain("fmax(a, b)", |[a, b, _]| if a.is_nan() || b > a { b } else { a }).with_either_zero(),
    plain("a + 0", |[a, ..]| add(a, 0.0)).or(|[a, ..]| a, SIMPLIFIED),
    plain("a * 0", |[a, ..]| multiply(a, 0.0)).or(|_| 0.0, SIMPLIFIED),
    plain("a - a", |[a, ..]| add(a, -a)).or(|_| 0.0, SIMPLIFIED),
    plain("a < b", |[a, b, _]| f32::from(a < b)),
    plain("a >= b", |[a, b, _]| f32::from(a >= b)),
    plain("a != b", |[a, b, _]| f32::from(a != b)),
];

/// The results of `use_own_maths`. The logarithm is defined by its steps, so it is the one value
/// that the suite takes from a twin; its own test holds it to the system's.
pub const OWN_MATHS: [Expression; 2] = [
    plain("natural_log(a)", |[a, ..]| coincide_chains::probes::natural_log(a)),
    plain("the exact sum of a, b and c", |terms| {
        let units = |term: f32| (f64::from(term).clamp(-2e9, 2e9) * 2_f64.powi(32)) as i128;
        terms.map(units).iter().sum::<i128>() as f32 / 2_f32.powi(32)
    }),
];

/// NaN equals NaN, and all else compares by its bits.
pub fn is_same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

fn flushed(value: f32) -> f32 {
    if value.is_subnormal() { 0.0_f32.copysign(value) } else { value }
}

impl Expression {
    /// Compares `results` with the exact values, for the rows whose exact value `counts` accepts.
    pub fn check(
        &self,
        results: impl Iterator<Item = (Row, f32)>,
        counts: fn(f32) -> bool,
    ) -> Tested {
        let is_open = |[a, b, _]: Row| self.may_give_either_zero && a == 0.0 && b == 0.0;
        let judged: Vec<_> = results
            .map(|(row, got)| (row, (self.exact)(row), got))
            .filter(|&(row, expected, _)| counts(expected) && !is_open(row))
            .collect();
        let mut wrong = judged.iter().filter(|(_, expected, got)| !is_same(*expected, *got));
        let Some(&(row, expected, got)) = wrong.next() else { return Ok(()) };

        let hint = if expected.is_subnormal() && got == 0.0 {
            ", so the result was flushed to zero".to_owned()
        } else if is_same((self.exact)(row.map(flushed)), got) {
            ", which equals the result with denormal operands flushed to zero".to_owned()
        } else {
            let suspect = self.suspect.filter(|(instead, _)| is_same(instead(row), got));
            suspect.map(|(_, what)| format!(", which equals {what}")).unwrap_or_default()
        };
        let is_used = |name: &str| {
            self.text.split(|next: char| !next.is_alphabetic()).any(|word| word == name)
        };
        let operands = ["a", "b", "c"].into_iter().zip(row).filter(|(name, _)| is_used(name));
        let operands: Vec<_> =
            operands.map(|(name, value)| format!("{name} = {value:?}")).collect();
        Err(ProbeFailure::Broken(format!(
            "`{}` with {}: {}{hint}; {} of {} results differ",
            self.text,
            operands.join(", "),
            describe_values(expected.into(), got.into()),
            1 + wrong.count(),
            judged.len()
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operation_selects_its_own_expressions() {
        let selected = |operation| {
            let expressions = OPERATIONS.iter().filter(|one| one.operation == operation);
            Vec::from_iter(expressions.map(|one| one.text))
        };
        assert_eq!(selected(Operation::Fma), ["fma(a, b, c)"]);
        assert_eq!(selected(Operation::Division), ["a / b", "a / 3"]);
        assert_eq!(selected(Operation::Root), ["sqrt(a)", "1 / sqrt(b)"]);
        assert_eq!(selected(Operation::Arithmetic).len(), 15);
    }
}
