//! Which row of A goes with which of B. Rows of different events never do.

use std::cmp::Ordering;
use std::collections::VecDeque;

use coincide_core::compare::{Arrangement, Tolerance};

use crate::files::columns::Cells;

/// One column of A and of B, with one type.
pub struct Column {
    pub name: String,
    pub cells: [Cells; 2],
    pub tolerance: Tolerance,
}

/// A side, and a row of it.
type Row = (usize, usize);

impl Column {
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

    /// It judges the pairs of one event, in turn.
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

pub struct Rule<'a> {
    pub events: [&'a [i128]; 2],
    /// The columns that a pair must be equal in. With none, rows pair in their order.
    pub exact: Vec<&'a Column>,
    /// Those that it must be within the tolerance of.
    pub near: Vec<&'a Column>,
    /// Whether no two rows of an event may be equal in `exact`.
    pub is_keyed: bool,
}

impl Rule<'_> {
    fn order(&self, columns: &[&Column], one: Row, other: Row) -> Ordering {
        let events = self.events[one.0][one.1].cmp(&self.events[other.0][other.1]);
        columns.iter().fold(events, |order, column| order.then_with(|| column.order(one, other)))
    }

    /// Fails with a row whose key an earlier one has.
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

    /// For each of `b`, the position of its partner in `a`. As many pairs are made as can be: a row
    /// gives its partner up if it can have another.
    fn partners(&self, [a, b]: [&[usize]; 2]) -> Vec<Option<usize>> {
        let fits = |one: usize, other: usize| {
            self.near.iter().all(|column| column.judge()([a[one], b[other]]))
        };
        let mut partners = Vec::from_iter(
            (0..b.len()).map(|same| Some(same).filter(|_| same < a.len() && fits(same, same))),
        );
        let Some(first) = self.near.first() else { return partners };
        // Both are sorted by this column, so the rows within its tolerance are adjacent.
        let candidates = |one: usize| {
            let middle = b.partition_point(|&other| first.order((1, other), (0, a[one])).is_lt());
            let is_near = move |&other: &usize| first.judge()([a[one], b[other]]);
            (middle..b.len()).take_while(is_near).chain((0..middle).rev().take_while(is_near))
        };
        let single = Vec::from_iter(
            (0..a.len()).filter(|&one| partners.get(one).is_none_or(Option::is_none)),
        );
        // For each of `b` that a search has reached: from which of `a`, and that one's partner.
        let (mut reached, mut visited) = (vec![None; b.len()], Vec::new());
        for start in single {
            let (mut waiting, mut free) = (VecDeque::from([(start, None)]), None);
            while let Some((one, held)) = waiting.pop_front().filter(|_| free.is_none()) {
                for other in candidates(one) {
                    if free.is_none() && reached[other].is_none() && fits(one, other) {
                        reached[other] = Some((one, held));
                        visited.push(other);
                        match partners[other] {
                            Some(rival) => waiting.push_back((rival, Some(other))),
                            None => free = Some(other),
                        }
                    }
                }
            }
            // What a failed search has reached leads nowhere for later ones either.
            let has_found = free.is_some();
            while let Some((other, (one, held))) =
                free.and_then(|other| Some((other, reached[other]?)))
            {
                (partners[other], free) = (Some(one), held);
            }
            visited.drain(..).filter(|_| has_found).for_each(|other| reached[other] = None);
        }
        partners
    }
}

#[cfg(test)]
mod tests {
    use coincide_core::table::ElementType;
    use proptest::prelude::*;

    use super::*;

    fn is_near(a: [u8; 2], b: [u8; 2]) -> bool {
        a[0].abs_diff(b[0]) <= 1 && a[1].abs_diff(b[1]) <= 1
    }

    fn most_pairs(a: &[[u8; 2]], b: &[[u8; 2]]) -> usize {
        let Some((&first, rest)) = a.split_first() else { return 0 };
        let with = |other: usize| 1 + most_pairs(rest, &[&b[..other], &b[other + 1..]].concat());
        (0..b.len())
            .filter(|&other| is_near(first, b[other]))
            .map(with)
            .fold(most_pairs(rest, b), usize::max)
    }

    proptest! {
        #[test]
        fn unordered_rows_make_as_many_pairs_as_trying_every_way(
            sides in prop::array::uniform2(prop::collection::vec(prop::array::uniform2(0..5_u8), 0..7)),
        ) {
            let columns = [0, 1].map(|axis| {
                let mut tolerance = Tolerance::default();
                tolerance.ulp = Some(1);
                let cells = sides.each_ref().map(|rows| Cells::Numbers(ElementType::U8, rows.iter().map(|row| row[axis]).collect()));
                Column { name: String::new(), cells, tolerance }
            });
            let events = sides.each_ref().map(|rows| &[0; 7][..rows.len()]);
            let rule = Rule { events, exact: Vec::new(), near: columns.iter().collect(), is_keyed: false };
            let Pairing { pairs, unmatched } = rule.pair().unwrap();
            prop_assert_eq!(pairs.len(), most_pairs(&sides[0], &sides[1]));
            prop_assert!(pairs.iter().all(|&[a, b]| is_near(sides[0][a], sides[1][b])));
            for side in 0..2 {
                let mut rows = Vec::from_iter(pairs.iter().map(|pair| pair[side]).chain(unmatched[side].clone()));
                rows.sort_unstable();
                prop_assert_eq!(rows, Vec::from_iter(0..sides[side].len()));
            }
        }
    }
}
