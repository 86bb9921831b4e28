//! What a launch runs, and what it passes to its kernel.

use coincide_chains::probes::STRIDE;
use coincide_core::args;
use coincide_core::backend::{Arg, Slice};
use coincide_core::device::{Launch, View};
use coincide_core::table::ElementType::{self, F32, I16, I32, I64, U8, U16, U32, U64};

use super::evidence::{Expected, differences};
use super::rig::SizedKernel;
use super::{ProbeFailure, Rig, Tested};

/// No two axes are alike, so that a swap shows.
const GRID: [u32; 3] = [3, 5, 2];
const GROUP: [u32; 3] = [8, 4, 2];
/// The size for a device that allows only the smallest groups.
const SMALL_GROUP: [u32; 3] = [4, 4, 2];

/// `words` as `advance_words` leaves them. It takes no longer for more rounds.
pub fn advanced(words: &[u32], mut rounds: u32, step: u32) -> Vec<u32> {
    // Steps are affine maps, so they compose by squaring.
    let apply = |[factor, term]: [u32; 2], word: u32| word.wrapping_mul(factor).wrapping_add(term);
    let compose = |a: [u32; 2], b: [u32; 2]| [a[0].wrapping_mul(b[0]), apply(a, b[1])];
    let (mut all, mut power) = ([1, 0], [STRIDE, step]);
    while rounds > 0 {
        if rounds % 2 == 1 {
            all = compose(power, all);
        }
        (power, rounds) = (compose(power, power), rounds / 2);
    }
    words.iter().map(|&word| apply(all, word)).collect()
}

/// A zero for each work-item, and the arguments with which `advance_words` takes it to 1.
fn counters(rig: &Rig<'_>, kernel: &SizedKernel, groups: usize) -> Tested<(View, Vec<Arg>)> {
    // Groups beyond the grid have words too, so that they show if they run.
    let room = kernel.items(if rig.runs_twins() { groups } else { 2 * groups });
    let words = rig.buffer("words", &vec![0_u32; room])?;
    Ok((words.clone(), args![words, room as u32, 1_u32, 1_u32]))
}

/// Checks that the [`counters`] took one step in each of `groups`, and none in any other.
fn check_runs(actual: &[u32], groups: usize, size: usize) -> Tested {
    let mut expected = vec![1; groups * size];
    expected.resize(actual.len(), 0);
    let Some((at, count)) = differences(&expected, actual) else { return Ok(()) };
    let (group, got) = (at / size, actual[at]);
    let who = match actual[group * size..][..size].iter().all(|&word| word == got) {
        true => format!("group {group} of {groups}"),
        false => format!("work-item {} of group {group} of {groups}", at % size),
    };
    let what = match got {
        0 => "never ran".to_owned(),
        1 => "ran, though it is beyond the grid".to_owned(),
        _ if got == STRIDE + 1 => "ran twice".to_owned(),
        _ => format!("left {got:#x} and not {:#x}", expected[at]),
    };
    Err(ProbeFailure::Broken(format!(
        "counting from 0, {who} {what}; {count} work-items are wrong"
    )))
}

pub fn groups(rig: &mut Rig<'_>) -> Tested {
    let kernel = rig.kernel("advance_words")?;
    // The counts include primes, and more groups than any device runs at once.
    for groups in [7, 1, 2, rig.amount(137, 2053)] {
        let (words, args) = counters(rig, &kernel, groups)?;
        kernel.run(&rig.queue, kernel.items(groups), args)?;
        check_runs(&rig.read(&words)?, groups, kernel.items(1))?;
    }
    Ok(())
}

/// An argument of the type from random bits, and what a kernel makes of it by widening.
fn value(element: ElementType, bits: u64) -> (Arg, u64) {
    let unused = 64 - 8 * element.size();
    // With the top bit set, a wrong extension shows. Floats are kept normal.
    let bits = if element == F32 { bits & !(1 << 30) | 1 << 29 } else { bits | 1 << (63 - unused) };
    let widened = match element {
        I16 | I32 | I64 => ((bits << unused).cast_signed() >> unused).cast_unsigned(),
        _ => bits << unused >> unused,
    };
    (Arg::Value(bits.to_le_bytes()[..element.size()].to_vec()), widened)
}

fn values(rig: &mut Rig<'_>, types: &[ElementType]) -> (Vec<Arg>, Vec<u64>) {
    let bits = rig.random(types.len());
    types.iter().zip(bits).map(|(&element, bits)| value(element, bits)).unzip()
}

pub fn arguments(rig: &mut Rig<'_>) -> Tested {
    const TYPES: [ElementType; 18] =
        [U8, U64, I16, F32, U8, U16, I32, I64, U32, U8, U8, F32, I16, I64, I32, U16, U64, U32];
    const LAUNCHES: usize = 8;
    let kernel = rig.kernel("echo_values")?;
    let (mut echoes, mut sent) = (Vec::new(), Vec::new());
    for _ in 0..LAUNCHES {
        echoes.push(rig.output::<u64>("echo", TYPES.len())?);
    }
    // Nothing waits between these, so each must keep its own arguments.
    for echo in &echoes {
        let (mut args, widened) = values(rig, &TYPES);
        args.insert(TYPES.len() / 2, echo.into());
        kernel.run(&rig.queue, 1, args)?;
        sent.push(widened);
    }
    for (number, (echo, own)) in echoes.iter().zip(&sent).enumerate() {
        let mut expected = Expected::new(own).over(rig.poison());
        for (other, theirs) in sent.iter().enumerate() {
            expected = expected.suspect(theirs, format!("the argument of launch {other}"));
        }
        expected.check(&rig.read(echo)?, |at| {
            format!("value {at} of `echo_values`, of type {}, in launch {number}", TYPES[at])
        })?;
    }
    struct_argument(rig)
}

fn struct_argument(rig: &mut Rig<'_>) -> Tested {
    const NAMES: [&str; 6] =
        ["before", "padded.tiny", "padded.wide", "padded.narrow", "padded.real", "after"];
    const MEMBER_OFFSETS: [usize; 4] = [0, 8, 16, 20];
    let kernel = rig.kernel("echo_struct")?;
    let (mut args, widened) = values(rig, &[U8, U8, U64, U16, F32, U16]);
    let mut padded: Vec<u8> = rig.random(24);
    for (member, offset) in args.drain(1..5).zip(MEMBER_OFFSETS) {
        if let Arg::Value(bytes) = member {
            padded[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
    }
    // A twin takes only numbers, and so the struct's three words.
    let pieces = padded.chunks(if rig.runs_twins() { 8 } else { 24 });
    args.splice(1..1, pieces.map(|bytes| Arg::Value(bytes.to_vec())));
    let echo = rig.output::<u64>("echo", NAMES.len())?;
    args.insert(0, Arg::from(&echo));
    kernel.run(&rig.queue, 1, args)?;
    Expected::new(&widened)
        .over(rig.poison())
        .check(&rig.read(&echo)?, |at| format!("`{}` of `echo_struct`", NAMES[at]))
}

pub fn views(rig: &mut Rig<'_>) -> Tested {
    const SUMS: usize = 101;
    let kernel = rig.kernel("add_views")?;
    // In words: the least step between the starts of views, and then a part with room for one.
    let unit = (rig.device().info().alignment / 4).max(1);
    let part = (SUMS + unit).next_multiple_of(unit);
    // Views that are only read may overlap.
    for (left, right) in [
        ((0, SUMS), (part, SUMS)),
        ((unit, 67), (0, SUMS)),
        ((part + unit, 1), (part + unit, 99)),
        ((unit, 0), (unit, SUMS)),
        ((0, 0), (4 * part, 0)),
    ] {
        let before: Vec<u32> = rig.random(4 * part);
        let (whole, start) = (rig.buffer("whole", &before)?, 2 * part + unit);
        let view = |name, (first, count): (usize, usize)| whole.part(name, 4 * first, 4 * count);
        let (left_view, right_view) = (view("left", left)?, view("right", right)?);
        let (sums, counts) =
            (view("sums", (start, SUMS))?, [left.1, right.1, SUMS].map(|n| n as u32));
        let args = args![left_view, counts[0], right_view, counts[1], sums, counts[2]];
        kernel.run(&rig.queue, SUMS, args)?;

        let mut after = before.clone();
        for index in 0..SUMS {
            let term = |(first, count)| if index < count { before[first + index] } else { 0_u32 };
            after[start + index] = term(left).wrapping_add(term(right));
        }
        let words = |(first, count)| format!("{first}..{}", first + count);
        let (left, right, sums) = (words(left), words(right), words((start, SUMS)));
        Expected::new(&after)
            .suspect(&before, "what it was before")
            .check(&rig.read(&whole)?, |at| {
                format!("word {at}, after words {left} and {right} were added into {sums}")
            })?;
    }
    Ok(())
}

/// Every position in a box, with x fastest.
fn positions([nx, ny, nz]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
}

/// Runs `report_ids` as boxes of groups, each given by its first and its size.
fn check_ids(rig: &mut Rig<'_>, boxes: &[([u32; 3], [u32; 3])]) -> Tested {
    const FIELDS: [&str; 4] = ["group id", "local id", "number of groups", "group size"];
    let kernel = rig.kernel("report_ids")?;
    let group = if kernel.size >= GROUP.iter().product() { GROUP } else { SMALL_GROUP };
    let records = |id| positions(group).flat_map(move |item| [id, item, GRID, group].concat());
    let expected: Vec<u32> = positions(GRID).flat_map(records).collect();
    let shape = rig.buffer("shape", &[GRID, group].concat())?;
    let ids = rig.output::<u32>("ids", expected.len())?;
    for &(first_group, groups) in boxes {
        let mut launch = Launch::new(groups, group, args![shape, ids]);
        launch.slice = Some(Slice { first_group, all_groups: GRID });
        rig.queue.launch(&kernel.kernel, launch)?;
    }
    Expected::new(&expected).over(rig.poison()).check(&rig.read(&ids)?, |at| {
        let (record, field, axis) =
            (&expected[at - at % 12..], at % 12 / 3, ["x", "y", "z"][at % 3]);
        let (id, item) = (&record[..3], &record[3..6]);
        format!("the {} along {axis} of work-item {item:?} in group {id:?}", FIELDS[field])
    })
}

pub fn ids(rig: &mut Rig<'_>) -> Tested {
    check_ids(rig, &[([0; 3], GRID)])
}

pub fn slices(rig: &mut Rig<'_>) -> Tested {
    const GROUPS: u32 = 11;
    let kernel = rig.kernel("advance_words")?;
    let (words, args) = counters(rig, &kernel, GROUPS as usize)?;
    for (first, count) in [(7, 4), (0, 1), (3, 4), (1, 2)] {
        let mut launch = kernel.over(kernel.items(count), args.clone());
        launch.slice = Some(Slice { first_group: [first, 0, 0], all_groups: [GROUPS, 1, 1] });
        rig.queue.launch(&kernel.kernel, launch)?;
    }
    check_runs(&rig.read(&words)?, GROUPS as usize, kernel.items(1))?;
    check_ids(
        rig,
        &[
            ([0, 0, 1], [3, 5, 1]),
            ([1, 2, 0], [2, 3, 1]),
            ([0, 0, 0], [3, 2, 1]),
            ([0, 2, 0], [1, 3, 1]),
        ],
    )
}
