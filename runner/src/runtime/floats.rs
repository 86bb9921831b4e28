//! Float arithmetic, on operands that are chosen to show each way of getting it wrong.
//!
//! Only the cases on denormals have any, so that the others apply to a device that flushes them.

use std::ops::RangeInclusive;

use coincide_core::args;
use coincide_core::compare::describe_values;

use super::numbers::{
    Expression, OPERATIONS, OWN_MATHS, Operation, PRODUCTS_IN_SUMS, Row, is_same, multiply,
};
use super::{Rig, Tested, ensure};

/// Exponents whose sums, products and quotients are all normal.
const ORDINARY: RangeInclusive<i32> = -20..=20;
/// Exponents at which the terms of a sum overlap.
const NEAR_ONE: RangeInclusive<i32> = -1..=1;
const DENORMAL: RangeInclusive<i32> = -149..=-128;

const SPECIAL: [f32; 10] =
    [0.0, -0.0, 1.0, -1.0, -2.5, f32::MAX, f32::MIN, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// A float with a random sign and mantissa, and one of `exponents`.
fn float(bits: u64, exponents: &RangeInclusive<i32>) -> f32 {
    let choices = exponents.end().abs_diff(*exponents.start()) + 1;
    let exponent = exponents.start() + ((bits >> 32) as u32 % choices) as i32;
    let mantissa = f32::from_bits(bits as u32 & 0x807f_ffff | 1.0_f32.to_bits());
    (f64::from(mantissa) * 2_f64.powi(exponent)) as f32
}

fn rows(rig: &mut Rig<'_>, exponents: [RangeInclusive<i32>; 3]) -> Vec<Row> {
    let bits: Vec<[u64; 3]> = rig.random(rig.amount(250, 4000));
    bits.iter().map(|bits| [0, 1, 2].map(|at| float(bits[at], &exponents[at]))).collect()
}

/// Runs the kernel `name`, which computes `all` the expressions for each row. It checks the results
/// that `counts` accepts, of every expression or `only` of those that test one operation.
fn check(
    rig: &Rig<'_>,
    (name, all): (&str, &[Expression]),
    rows: &[Row],
    only: Option<Operation>,
    counts: fn(f32) -> bool,
) -> Tested {
    let operands = rig.buffer("operands", rows.as_flattened())?;
    let results = rig.output::<f32>("results", all.len() * rows.len())?;
    rig.kernel(name)?.run(&rig.queue, rows.len(), args![operands, results, rows.len() as u32])?;
    let results: Vec<f32> = rig.read(&results)?;
    let is_selected = |one: &Expression| only.is_none_or(|operation| one.operation == operation);
    ensure!(all.iter().any(is_selected), "the probe has no expression of `{name}` to check");
    for (column, expression) in all.iter().enumerate().filter(|(_, one)| is_selected(one)) {
        let own = results.iter().skip(column).step_by(all.len());
        expression.check(rows.iter().copied().zip(own.copied()), counts)?;
    }
    Ok(())
}

fn operate(rig: &Rig<'_>, rows: &[Row], only: Option<Operation>) -> Tested {
    check(rig, ("operate", &OPERATIONS), rows, only, |result| !result.is_subnormal())
}

pub fn arithmetic(rig: &mut Rig<'_>) -> Tested {
    // Neighbouring exponents make many ties.
    let mut rows = [rows(rig, [NEAR_ONE; 3]), rows(rig, [ORDINARY; 3])].concat();
    rows.extend([[1.5, 1.5, 1.0], [-3.0, 3.0, 1e10]]);
    operate(rig, &rows, Some(Operation::Arithmetic))
}

pub fn contraction(rig: &mut Rig<'_>) -> Tested {
    let rows = rows(rig, [NEAR_ONE; 3]);
    check(rig, ("multiply_then_add", &PRODUCTS_IN_SUMS), &rows, None, |_| true)
}

pub fn fma(rig: &mut Rig<'_>) -> Tested {
    let mut rows = rows(rig, [NEAR_ONE; 3]);
    // All that is left of these is the product's rounding error.
    rows.iter_mut().step_by(2).for_each(|[a, b, c]| *c = -multiply(*a, *b));
    // Just off a tie, which an emulation through doubles lands on and then breaks the wrong way.
    rows.push([1.0 + f32::EPSILON, (1.0 - f32::EPSILON) * f32::EPSILON / 2.0, 1.0 + f32::EPSILON]);
    operate(rig, &rows, Some(Operation::Fma))
}

pub fn division(rig: &mut Rig<'_>) -> Tested {
    let mut rows = rows(rig, [ORDINARY; 3]);
    // A fast division gives zero for such a divisor.
    rows.push([f32::MAX / 3.0, f32::MAX / 1.5, 1.0]);
    operate(rig, &rows, Some(Operation::Division))
}

pub fn root(rig: &mut Rig<'_>) -> Tested {
    let rows = rows(rig, [-120..=120, -120..=120, ORDINARY]);
    let rows: Vec<Row> = rows.iter().map(|row| row.map(f32::abs)).collect();
    operate(rig, &rows, Some(Operation::Root))
}

pub fn denormals_in(rig: &mut Rig<'_>) -> Tested {
    let rows = [rows(rig, [DENORMAL, 40..=60, DENORMAL]), rows(rig, [DENORMAL; 3])].concat();
    operate(rig, &rows, None)
}

pub fn denormals_out(rig: &mut Rig<'_>) -> Tested {
    const LEAST: RangeInclusive<i32> = -126..=-125;
    // For differences, products and quotients.
    let kinds = [[LEAST; 3], [-75..=-64, -75..=-64, LEAST], [-75..=-64, 64..=75, LEAST]];
    let rows = kinds.map(|exponents| rows(rig, exponents)).concat();
    check(rig, ("operate", &OPERATIONS), &rows, None, f32::is_subnormal)
}

pub fn special_values(rig: &mut Rig<'_>) -> Tested {
    let pairs = SPECIAL.into_iter().flat_map(|a| SPECIAL.map(|b| (a, b)));
    let rows: Vec<Row> = pairs.flat_map(|(a, b)| SPECIAL.map(|c| [a, b, c])).collect();
    operate(rig, &rows, None)
}

pub fn own_maths(rig: &mut Rig<'_>) -> Tested {
    // These give terms that are truncated, terms that are clamped, and the whole range of the logarithm.
    let kinds = [[NEAR_ONE; 3], [const { -40..=32 }; 3], [-126..=127, 28..=32, 28..=32]];
    let mut rows = kinds.map(|exponents| rows(rig, exponents)).concat();
    rows.iter_mut().for_each(|[a, ..]| *a = a.abs());
    rows.push([1.0, 1e9, -1e9]);
    check(rig, ("use_own_maths", &OWN_MATHS), &rows, None, |_| true)
}

pub fn conversions(rig: &mut Rig<'_>) -> Tested {
    const LIMITS: [(&str, f32, f32); 3] =
        [("int", -2e9, 2e9), ("uint", 0.0, 4e9), ("long", -9e18, 9e18)];
    // Ties, the edges of each type, and two that a detour through a double rounds wrongly.
    const EDGES: [i64; SPECIAL.len()] = [
        0,
        -1,
        (1 << 24) + 1,
        (1 << 24) + 3,
        (1 << 31) + (1 << 7) + 1,
        i32::MIN as i64,
        i64::MAX,
        i64::MIN,
        (1 << 60) + (1 << 36) + 1,
        i64::MIN + (1 << 39) + 1,
    ];
    let bits: Vec<u64> = rig.random(rig.amount(250, 4000));
    let floats: Vec<f32> =
        bits.iter().map(|&bits| float(bits, &(-2..=64))).chain(SPECIAL).collect();
    let integers = bits.iter().map(|bits| bits.cast_signed() >> (bits % 61));
    let (integers, count) = (integers.chain(EDGES).collect::<Vec<_>>(), floats.len());

    let (cut, rounded) =
        (rig.output::<i64>("cut", 3 * count)?, rig.output::<f32>("rounded", 4 * count)?);
    let inputs = (rig.buffer("floats", &floats)?, rig.buffer("integers", &integers)?);
    let args = args![inputs.0, cut, inputs.1, rounded, count as u32];
    rig.kernel("convert_numbers")?.run(&rig.queue, count, args)?;

    for (&value, results) in floats.iter().zip(rig.read::<[i64; 3]>(&cut)?) {
        for ((name, low, high), got) in LIMITS.into_iter().zip(results) {
            let within = f64::from(if value.is_nan() { low } else { value.clamp(low, high) });
            let expected = within.trunc() as i64;
            let is_rounded = got == within.round_ties_even() as i64;
            let hint = if is_rounded { ", which is the nearest integer" } else { "" };
            ensure!(
                got == expected,
                "`({name})` of {value:?}, clamped to {within:?}: expected {expected}, got {got}{hint}"
            );
        }
    }
    for (&bits, results) in integers.iter().zip(rig.read::<[f32; 4]>(&rounded)?) {
        let values: [i128; 4] =
            [(bits as i32).into(), (bits as u32).into(), bits.into(), (bits as u64).into()];
        for ((name, value), got) in ["int", "uint", "long", "ulong"].iter().zip(values).zip(results)
        {
            let is_detour = got == value as f64 as f32;
            let hint = if is_detour { ", which equals the result through a double" } else { "" };
            ensure!(
                is_same(got, value as f32),
                "`(float)` of the {name} {value}: {}{hint}",
                describe_values((value as f32).into(), got.into())
            );
        }
    }
    Ok(())
}
