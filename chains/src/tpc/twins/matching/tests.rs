//! Compares the sweep that matches borders with a search of every pair.

use proptest::prelude::*;
use proptest::sample::select;

use super::super::borders::SHALLOW;
use super::*;
use crate::tpc::detector::NOMINAL_FIELD;

/// In one list, alike but for their intervals, so that most pairs which overlap also match.
fn border(z: f32, c_zz: f32, q: f32, size: i32) -> Border {
    Border { size, z, q, c_zz, c_yy: 0.1, c_ss: 1e-3, c_tt: 1e-3, c_qq: 0.1, ..Border::default() }
}

fn swept(tpc: &Detector, pass: u32, first: (i32, &Border), seconds: &[Border]) -> Vec<(f32, i32)> {
    let mut sorted: Vec<(i32, Border)> = (0..).zip(seconds.iter().copied()).collect();
    sorted.sort_by_key(|(index, border)| (key_of(interval(tpc, border)[1]), *index));
    let mut found: Vec<_> = matches(tpc, pass, first, &sorted).collect();
    found.sort_by_key(|(_, index)| *index);
    found
}

#[test]
fn a_wide_interval_behind_one_that_misses_is_found() {
    let tpc = Detector::new(NOMINAL_FIELD, false);
    let (first, seconds) =
        (border(0.5, 0.01, 1.0, 20), [border(1.7, 0.01, 1.0, 20), border(2.0, 1.0, 1.0, 20)]);
    assert_eq!(
        [&first, &seconds[0], &seconds[1]].map(|one| interval(&tpc, one)),
        [[0.0, 1.0], [1.2, 2.2], [-1.0, 5.0]]
    );
    assert_eq!(swept(&tpc, SHALLOW, (0, &first), &seconds), [(-20.0, 1)]);
}

#[test]
fn each_of_the_originals_cuts_passes_just_inside_and_fails_just_outside() {
    let (tpc, a) = (Detector::new(NOMINAL_FIELD, false), border(0.0, 0.01, 1.0, 10));
    let precise = Border { c_qq: 1e-4, ..a };
    type Field = fn(&mut Border) -> &mut f32;
    let cuts: [(Border, Field, f32); 6] = [
        (a, |b| &mut b.y, (27.5625_f32 * 0.2).sqrt()),
        (a, |b| &mut b.s, (55.125_f32 * 2e-3).sqrt()),
        (a, |b| &mut b.z, (55.125_f32 * 0.02).sqrt()),
        (Border { q: 20.0, ..a }, |b| &mut b.t, (110.25_f32 * 2e-3).sqrt()),
        (a, |b| &mut b.q, 0.5),
        (precise, |b| &mut b.q, 7.0 * 2e-4_f32.sqrt()),
    ];
    for (a, field, limit) in cuts {
        for (factor, passes) in [(0.99, true), (1.01, false)] {
            let mut b = a;
            *field(&mut b) += factor * limit;
            assert_eq!(cost(&tpc, SHALLOW, &a, &b).is_some(), passes, "{b:?}");
        }
    }
    let short = Border { size: 9, ..a };
    assert_eq!([cost(&tpc, SHALLOW, &short, &a), cost(&tpc, SHALLOW, &a, &short)], [None, None]);
}

fn borders() -> impl Strategy<Value = Vec<Border>> {
    let variance = select(&[1e-3_f32, 0.1, 1.0, 5.0, 400.0][..]);
    let one = (-160..160_i16, variance, select(&[1_f32, 19.9, 20.0][..]), 9..13);
    prop::collection::vec(
        one.prop_map(|(z, c_zz, q, size)| border(f32::from(z) / 4.0, c_zz, q, size)),
        0..60,
    )
}

proptest! {
    #[test]
    fn the_sweep_finds_every_pair_that_overlaps(borders in borders(), is_extended: bool, pass in select(&[WITHIN, SHALLOW][..])) {
        let tpc = Detector::new(NOMINAL_FIELD, is_extended);
        for (index, first) in (0..).zip(&borders) {
            let [low, high] = interval(&tpc, first);
            let overlaps = |second: &Border| interval(&tpc, second)[0] <= high && interval(&tpc, second)[1] >= low;
            let pairs = (0..).zip(&borders).filter(|(other, second)| overlaps(second) && (pass != WITHIN || *other > index));
            let expected: Vec<_> = pairs.filter_map(|(other, second)| Some((cost(&tpc, pass, first, second)?, other))).collect();
            let winner = expected.iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or(NONE, |(_, other)| *other);
            prop_assert_eq!(best(expected.iter().rev().copied()).partner, winner);
            prop_assert_eq!(swept(&tpc, pass, (index, first), &borders), expected);
        }
    }
}
