//! Pairs the rows of A with those of B. Rows of different events are never paired.

use std::cmp::Ordering;

use coincide_core::compare::{Arrangement, Tolerance};
use coincide_formats::columns::Cells;

use super::matching::{self, Axis};

/// A column of A and its counterpart in B, converted to the same type.
pub struct ColumnPair {
    pub name: String,
    pub cells: [Cells; 2],
    pub tolerance: Tolerance,
}

/// A side, which is 0 for A and 1 for B, and the index of a row there.
type Row = (usize, usize);

impl ColumnPair {
    pub fn is_label(&self) -> bool {
        self.tolerance.arrangement == Arrangement::Labels
    }

    fn order(&self, (side, row): Row, (other_side, other_row): Row) -> Ordering {
        let (one, other) = (&self.cells[side], &self.cells[other_side]);
        if let (Cells::Words(one), Cells::Words(other)) = (one, other) {
            return one.get(row).cmp(other.get(other_row));
        }
        one.number(row).zip(other.number(other_row)).map_or(Ordering::Equal, |(one, other)| {
            let floats = || one.canonical().to_f64().total_cmp(&other.canonical().to_f64());
            one.to_integer().cmp(&other.to_integer()).then_with(floats)
        })
    }

    /// Where the rows `b` lie in this column, and which of them each row of `a` is near.
    fn axis(&self, [a, b]: [&[usize]; 2]) -> Axis {
        let mut sorted = Vec::from_iter(0..b.len());
        sorted.sort_by(|&one, &other| self.order((1, b[one]), (1, b[other])));
        let mut ranks = vec![0; b.len()];
        sorted.iter().zip(0..).for_each(|(&position, rank)| ranks[position] = rank);
        // On each side of a value, the rows within its tolerance come before all others.
        let mut fits = self.judge();
        let in_tolerance = |&row: &usize| {
            let middle = sorted.partition_point(|&at| self.order((1, b[at]), (0, row)).is_lt());
            let start = sorted[..middle].partition_point(|&at| !fits([row, b[at]]));
            let end = middle + sorted[middle..].partition_point(|&at| fits([row, b[at]]));
            start as u32..end as u32
        };
        Axis { ranks, in_tolerance: a.iter().map(in_tolerance).collect() }
    }

    /// Returns a test of whether a pair of rows is within the tolerance. Labels are renumbered as
    /// it goes, so use one test for the pairs of one event.
    pub fn judge(&self) -> impl FnMut([usize; 2]) -> bool {
        let mut fits = self.tolerance.judge();
        move |[a, b]| match self.cells[0].number(a).zip(self.cells[1].number(b)) {
            Some((a, b)) => fits(a, b),
            None => self.order((0, a), (1, b)).is_eq(),
        }
    }
}

#[derive(Default)]
pub struct Pairing {
    /// By event, and then in A's order.
    pub pairs: Vec<[usize; 2]>,
    pub unmatched: [Vec<usize>; 2],
}

/// What two rows must have in common to be paired.
pub struct PairingRule<'a> {
    pub events: [&'a [i128]; 2],
    /// The columns that a pair must be equal in. With none, rows pair in their order.
    pub exact: Vec<&'a ColumnPair>,
    /// The columns in which a pair must be within the tolerance.
    pub near: Vec<&'a ColumnPair>,
    /// Whether no two rows of an event may be equal in `exact`.
    pub is_keyed: bool,
}

impl PairingRule<'_> {
    fn order(&self, columns: &[&ColumnPair], one: Row, other: Row) -> Ordering {
        let events = self.events[one.0][one.1].cmp(&self.events[other.0][other.1]);
        columns.iter().fold(events, |order, column| order.then_with(|| column.order(one, other)))
    }

    /// Pairs the rows. If a key is repeated, the error is the row that repeats it.
    pub fn pair(&self) -> Result<Pairing, Row> {
        let all = [&self.exact[..], &self.near].concat();
        let sorted = [0, 1].map(|side| {
            let mut rows = Vec::from_iter(0..self.events[side].len());
            rows.sort_by(|&one, &other| self.order(&all, (side, one), (side, other)));
            rows
        });
        let (mut pairing, mut rest) = (Pairing::default(), [&sorted[0][..], &sorted[1]]);
        let heads = |rest: [&[usize]; 2]| [0, 1].map(|side| Some((side, *rest[side].first()?)));
        while let Some(least) = heads(rest)
            .into_iter()
            .flatten()
            .min_by(|&one, &other| self.order(&self.exact, one, other))
        {
            let alike = [0, 1].map(|side| {
                let len = rest[side]
                    .iter()
                    .take_while(|&&row| self.order(&self.exact, (side, row), least).is_eq())
                    .count();
                rest[side].split_off(..len).unwrap_or_default()
            });
            if let Some(side) = (0..2).find(|&side| self.is_keyed && alike[side].len() > 1) {
                return Err((side, alike[side][1]));
            }
            let mut is_paired = vec![false; alike[0].len()];
            for (&b, partner) in alike[1].iter().zip(self.partners(alike)) {
                match partner {
                    Some(a) => {
                        is_paired[a] = true;
                        pairing.pairs.push([alike[0][a], b]);
                    }
                    None => pairing.unmatched[1].push(b),
                }
            }
            pairing.unmatched[0].extend(
                alike[0]
                    .iter()
                    .zip(is_paired)
                    .filter(|(_, is_paired)| !is_paired)
                    .map(|(row, _)| row),
            );
        }
        pairing.pairs.sort_by_key(|&[a, _]| (self.events[0][a], a));
        pairing.unmatched.iter_mut().for_each(|rows| rows.sort_unstable());
        Ok(pairing)
    }

    /// For each of `b`, the position of its partner in `a`. As many pairs are made as can be.
    fn partners(&self, [a, b]: [&[usize]; 2]) -> Vec<Option<usize>> {
        let fits_in_order = |column: &&ColumnPair| {
            let mut fits = column.judge();
            a.iter().zip(b).all(|(&a, &b)| fits([a, b]))
        };
        if self.near.iter().all(fits_in_order) {
            return (0..b.len()).map(|same| (same < a.len()).then_some(same)).collect();
        }
        matching::most_pairs(&Vec::from_iter(self.near.iter().map(|column| column.axis([a, b]))))
    }
}

#[cfg(test)]
mod tests {
    use coincide_core::table::ElementType;
    use proptest::prelude::*;

    use super::*;

    /// By the plainest search for augmenting paths, over every pair of rows.
    fn most_pairs(rows: [usize; 2], fits: &dyn Fn([usize; 2]) -> bool) -> usize {
        type PairTest<'a> = &'a dyn Fn([usize; 2]) -> bool;
        fn place(
            a: usize,
            fits: PairTest<'_>,
            seen: &mut [bool],
            held: &mut [Option<usize>],
        ) -> bool {
            (0..held.len()).any(|b| {
                let is_open = fits([a, b]) && !std::mem::replace(&mut seen[b], true);
                let is_won = is_open && held[b].is_none_or(|rival| place(rival, fits, seen, held));
                held[b] = if is_won { Some(a) } else { held[b] };
                is_won
            })
        }
        let mut held = vec![None; rows[1]];
        (0..rows[0]).filter(|&a| place(a, fits, &mut vec![false; rows[1]], &mut held)).count()
    }

    fn value() -> impl Strategy<Value = f32> {
        prop_oneof![
            20 => (-8..8_i8).prop_map(|halves| f32::from(halves) / 2.0),
            1 => prop::sample::select(&[-0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::MIN][..]),
        ]
    }

    proptest! {
        #[test]
        fn unordered_rows_make_as_many_pairs_as_trying_every_pair(
            sides in prop::array::uniform2(prop::collection::vec(prop::array::uniform3(value()), 0..50)),
            bounds in prop::collection::vec((0..4_u8, 0..4_u8), 1..=3),
        ) {
            let columns = Vec::from_iter(bounds.iter().enumerate().map(|(axis, &(absolute, relative))| {
                let mut tolerance = Tolerance::default();
                (tolerance.absolute, tolerance.relative) = (Some(absolute.into()), Some(f64::from(relative) * 0.4));
                let bytes = |rows: &Vec<[f32; 3]>| rows.iter().flat_map(|row| row[axis].to_ne_bytes()).collect();
                let cells = sides.each_ref().map(|rows| Cells::Numbers(ElementType::F32, bytes(rows)));
                ColumnPair { name: String::new(), cells, tolerance }
            }));
            let fits = |pair| columns.iter().all(|column| column.judge()(pair));
            let events = sides.each_ref().map(|rows| &[0; 50][..rows.len()]);
            let rule = PairingRule { events, exact: Vec::new(), near: columns.iter().collect(), is_keyed: false };
            let Pairing { pairs, unmatched } = rule.pair().unwrap();
            prop_assert_eq!(pairs.len(), most_pairs(events.map(<[i128]>::len), &fits));
            prop_assert!(pairs.iter().all(|&pair| fits(pair)));
            for side in 0..2 {
                let mut rows = Vec::from_iter(pairs.iter().map(|pair| pair[side]).chain(unmatched[side].clone()));
                rows.sort_unstable();
                prop_assert_eq!(rows, Vec::from_iter(0..sides[side].len()));
            }
        }
    }
}
