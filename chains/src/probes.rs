//! The small kernels with which the `runtime` suite probes a device, and their twins (the Rust
//! versions of `kernels-cl/runtime/`). The suite computes its expected values itself, so it tests
//! these twins as it tests any device.

use coincide_core::program::Program;
use coincide_core::twin::Twin;

use crate::maths::ExactSum;
pub use crate::maths::natural_log;

/// What a step multiplies a word by.
pub const STRIDE: u32 = 1_664_525;
/// The words that one group of `reverse_in_arrays` reverses.
pub const ARRAY_WORDS: usize = 4096;
/// The words of a block that `reverse_in_argument` keeps in an array of its own.
pub const HEAD_WORDS: usize = 16;

/// The probes in every language.
pub fn program() -> Program {
    let twins = vec![
        Twin::new("advance_words", advance_words),
        Twin::new("add_views", add_views),
        Twin::new("echo_values", echo_values),
        Twin::new("echo_struct", echo_struct),
        Twin::new("report_ids", report_ids),
        Twin::new("reverse_in_arrays", reverse_in_arrays),
        Twin::new("reverse_in_argument", reverse_in_argument),
        Twin::new("barriers_in_a_loop", barriers_in_a_loop),
        Twin::new("barriers_in_branches", barriers_in_branches),
        Twin::new("run_collectives", run_collectives),
        Twin::new("tally_globally", tally_globally),
        Twin::new("tally_locally", tally_locally),
        Twin::new("multiply_then_add", multiply_then_add),
        Twin::new("operate", operate),
        Twin::new("convert_numbers", convert_numbers),
        Twin::new("use_own_maths", use_own_maths),
    ];
    crate::program(coincide_kernels_cl::RUNTIME, coincide_kernels_cu::RUNTIME, twins)
}

fn stepped(word: u32, step: u32) -> u32 {
    word.wrapping_mul(STRIDE).wrapping_add(step)
}

fn advance_words(words: &mut [u32], count: u32, rounds: u32, step: u32) {
    for word in &mut words[..count as usize] {
        *word = (0..rounds).fold(*word, |word, _| stepped(word, step));
    }
}

fn add_views(
    left: &[u32],
    left_count: u32,
    right: &[u32],
    right_count: u32,
    sums: &mut [u32],
    count: u32,
) {
    let views = [&left[..left_count as usize], &right[..right_count as usize]];
    for (index, sum) in sums[..count as usize].iter_mut().enumerate() {
        *sum = views.iter().filter_map(|view| view.get(index)).copied().fold(0, u32::wrapping_add);
    }
}

#[rustfmt::skip]
fn echo_values(
    a: u8, b: u64, c: i16, d: f32, e: u8, f: u16, g: i32, h: i64, i: u32, echo: &mut [u64],
    j: u8, k: u8, l: f32, m: i16, n: i64, o: i32, p: u16, q: u64, r: u32,
) {
    echo.copy_from_slice(&[
        a.into(), b, c as u64, d.to_bits().into(), e.into(), f.into(), g as u64, h as u64, i.into(),
        j.into(), k.into(), l.to_bits().into(), m as u64, n as u64, o as u64, p.into(), q, r.into(),
    ]);
}

/// A twin takes only numbers, so the struct comes as its three words.
fn echo_struct(echo: &mut [u64], before: u8, tiny: u64, wide: u64, rest: u64, after: u16) {
    let (narrow, real) = (rest & 0xffff, rest >> 32);
    echo.copy_from_slice(&[before.into(), tiny & 0xff, wide, narrow, real, after.into()]);
}

fn report_ids(shape: &[u32], ids: &mut [u32]) {
    let within =
        |at: u32, size: &[u32]| [at % size[0], at / size[0] % size[1], at / size[0] / size[1]];
    let (groups, size) = shape.split_at(3);
    let items: u32 = size.iter().product();
    for (index, own) in (0..).zip(ids.chunks_mut(12)) {
        let (group, item) = (within(index / items, groups), within(index % items, size));
        own.copy_from_slice(&[&group, &item, shape].concat());
    }
}

fn reverse_in_arrays(from: &[u32], to: &mut [u32]) {
    reverse_in_argument(from, to, ARRAY_WORDS as u32);
}

fn reverse_in_argument(from: &[u32], to: &mut [u32], block: u32) {
    to.copy_from_slice(from);
    to.chunks_mut(block as usize).for_each(<[u32]>::reverse);
}

fn barriers_in_a_loop(words: &mut [u32], size: u32, rounds: u32) {
    for (turns, group) in (rounds..).zip(words.chunks_mut(size as usize)) {
        for turn in 0..turns {
            let mut ring = group.to_vec();
            ring.rotate_left(((1 + 37 * turn) % size) as usize);
            group.iter_mut().zip(ring).for_each(|(word, step)| *word = stepped(*word, step));
        }
    }
}

fn barriers_in_branches(words: &mut [u32], size: u32, routes: &[u32], _: &mut [u32]) {
    for word in &mut *words {
        *word = (0..*word % 8).fold(*word, |word, _| stepped(word, 1));
    }
    for (group, route) in words.chunks_mut(size as usize).zip(routes) {
        match route {
            1 => group.reverse(),
            2 => group.rotate_left(1),
            _ => {}
        }
    }
}

fn run_collectives(values: &[u32], size: u32, sums: &mut [u32]) {
    for (group, sums) in values.chunks(size as usize).zip(sums.chunks_mut(3 * size as usize)) {
        let total = group.iter().copied().fold(0, u32::wrapping_add);
        let squares = group.iter().map(|value| value.wrapping_pow(2)).fold(0, u32::wrapping_add);
        let mut before = 0;
        for (value, own) in group.iter().zip(sums.chunks_mut(3)) {
            own.copy_from_slice(&[before, total, squares]);
            before = value.wrapping_add(before);
        }
    }
}

fn tally_globally(values: &[u32], bins: u32, tallies: &mut [u32], tickets: &mut [u32]) {
    for (&value, ticket) in values.iter().zip(tickets) {
        let tally = &mut tallies.as_chunks_mut().0[(value % bins) as usize];
        let [count, sum, least, greatest] = *tally;
        *tally = [count + 1, sum.wrapping_add(value), least.min(value), greatest.max(value)];
        *ticket = count;
    }
}

fn tally_locally(values: &[u32], bins: u32, tallies: &mut [u32], tickets: &mut [u32], size: u32) {
    let groups = values.chunks(size as usize).zip(tickets.chunks_mut(size as usize));
    for ((values, tickets), tallies) in groups.zip(tallies.chunks_mut(4 * bins as usize)) {
        tally_globally(values, bins, tallies, tickets);
    }
}

/// Makes `N` results of the three operands of each row.
fn by_row<const N: usize>(
    operands: &[f32],
    results: &mut [f32],
    count: u32,
    compute: impl Fn([f32; 3]) -> [f32; N],
) {
    let rows = operands.as_chunks().0.iter().zip(results.as_chunks_mut().0);
    rows.take(count as usize).for_each(|(operands, results)| *results = compute(*operands));
}

fn multiply_then_add(operands: &[f32], results: &mut [f32], count: u32) {
    by_row(operands, results, count, |[a, b, c]| [a * b + c, a - b * c, a * c + b]);
}

#[allow(clippy::eq_op, reason = "`a - a` is NaN where `a` is not finite")]
fn operate(operands: &[f32], results: &mut [f32], count: u32) {
    by_row(operands, results, count, |[a, b, c]| {
        [
            a + b,
            a - b,
            a * b,
            (a + c) - c,
            a.mul_add(b, c),
            a / b,
            a / 3.0,
            a.sqrt(),
            1.0 / b.sqrt(),
            a.floor(),
            a.abs(),
            -a,
            a.min(b),
            a.max(b),
            a + 0.0,
            a * 0.0,
            a - a,
            f32::from(a < b),
            f32::from(a >= b),
            f32::from(a != b),
        ]
    });
}

fn convert_numbers(
    floats: &[f32],
    cut: &mut [i64],
    integers: &[i64],
    rounded: &mut [f32],
    count: u32,
) {
    for row in 0..count as usize {
        // Unlike `clamp`, this takes NaN to the lower limit.
        let (within, integer) = (|low: f32, high| floats[row].max(low).min(high), integers[row]);
        cut.as_chunks_mut().0[row] =
            [within(-2e9, 2e9) as i64, within(0.0, 4e9) as i64, within(-9e18, 9e18) as i64];
        rounded.as_chunks_mut().0[row] =
            [integer as i32 as f32, integer as u32 as f32, integer as f32, integer as u64 as f32];
    }
}

fn use_own_maths(operands: &[f32], results: &mut [f32], count: u32) {
    by_row(operands, results, count, |terms| {
        let mut sum = ExactSum::default();
        terms.iter().for_each(|&term| sum.add(term));
        [natural_log(terms[0]), sum.round()]
    });
}
