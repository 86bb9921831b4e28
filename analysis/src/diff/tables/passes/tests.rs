//! Small windows must give what one window gives, for any tables and options.

use std::iter;

use coincide_formats::columns::{Block, Blocks, Cells, Columns, Field, ReadError, Unreadable};
use proptest::prelude::*;

use super::*;
use crate::diff::tables::TableOptions;

/// A table of words, which comes two entries at a time.
#[derive(Clone)]
struct Table(Vec<(&'static str, usize, Array)>);

impl Columns for Table {
    fn fields(&self) -> Vec<Field> {
        let is_list = |depth| if depth > 1 { Err(Unreadable::NestedLists) } else { Ok(depth == 1) };
        self.0
            .iter()
            .map(|&(name, depth, _)| Field { name: name.into(), is_list: is_list(depth) })
            .collect()
    }

    fn may_spell_numbers(&self, _: usize) -> bool {
        true
    }

    fn read(self: Box<Self>, picked: &[usize]) -> Result<Blocks, ReadError> {
        let mut arrays = Vec::from_iter(picked.iter().map(|&position| self.0[position].2.clone()));
        Ok(Box::new(iter::from_fn(move || {
            let entries = Some(arrays[0].entries().min(2)).filter(|&entries| entries > 0)?;
            Some(Ok(Block {
                arrays: arrays.iter_mut().map(|array| array.take_first(entries)).collect(),
                done: 0.0,
            }))
        })))
    }
}

/// An entry's event, its value, and the lengths of its two lists.
type Entry = (u8, &'static str, [u32; 2]);

fn table(entries: &[Entry], has_events: bool, has_lists: bool) -> Table {
    let column = |name, words: Vec<String>, lengths: Vec<Vec<u32>>| {
        (
            name,
            lengths.len(),
            Array::nested(Cells::Words(words.iter().map(String::as_str).collect()), lengths),
        )
    };
    let values = |each: &dyn Fn(&Entry) -> u32| {
        entries.iter().flat_map(|entry| vec![entry.1.to_owned(); each(entry) as usize]).collect()
    };
    let lengths = |list: usize| entries.iter().map(|entry| entry.2[list]).collect();
    let mut columns = vec![column("x", values(&|_| 1), vec![])];
    if has_events {
        columns.push(column(
            "event",
            entries.iter().map(|entry| entry.0.to_string()).collect(),
            vec![],
        ));
    }
    if has_lists {
        let inner =
            entries.iter().flat_map(|entry| vec![entry.2[1]; entry.2[0] as usize]).collect();
        columns.push(column("a", values(&|entry| entry.2[0]), vec![lengths(0)]));
        columns.push(column("b", values(&|entry| entry.2[1]), vec![lengths(1)]));
        columns.push(column(
            "ab",
            values(&|entry| entry.2[0] * entry.2[1]),
            vec![lengths(0), inner],
        ));
    }
    Table(columns)
}

fn unread(table: Table) -> UnreadTable {
    UnreadTable { shown: "t".into(), name: String::new(), columns: Box::new(table), is_text: true }
}

/// The findings as JSON, unless the tables are refused, and the number of passes.
fn compared(
    tables: &[Table; 2],
    options: &TableOptions,
    window_bytes: usize,
) -> (Option<String>, usize) {
    let (mut found, mut opened) = (TableFindings::default(), 0);
    let open = |side: usize| {
        opened += 1;
        Ok(unread(tables[side].clone()))
    };
    let outcome = compare(open, (&Criteria::new(options), window_bytes), &mut found);
    (outcome.ok().map(|()| serde_json::to_string(&found).unwrap()), opened / 2)
}

fn entry() -> impl Strategy<Value = Entry> {
    let value = prop_oneof![20 => Just("1"), 20 => Just("2"), 1 => prop::sample::select(&["2.0000002", "1700000100.0", "1700000128.0", "2.0000000001", "02", "nan", "word"][..])];
    (
        0..40_u8,
        value,
        prop_oneof![9 => (0..3_u32).prop_map(|len| [len; 2]), 1 => prop::array::uniform2(0..3_u32)],
    )
}

proptest! {


    #[test]
    fn windows_find_what_the_whole_tables_show(
        mut a in prop::collection::vec(entry(), 1..30),
        changes in prop::collection::vec((0..3, any::<prop::sample::Index>(), entry()), 0..3),
        (order, has_events, has_lists, option) in (0..5, any::<bool>(), any::<bool>(), 0..4),
        window_bytes in 1..1000_usize,
    ) {
        match order {
            0 => {}
            1 => a.iter_mut().zip(0..).for_each(|(entry, event)| entry.0 = event),
            2 => a.iter_mut().zip(0..).for_each(|(entry, row)| entry.0 = 40 - if has_lists { row } else { row / 9 }),
            3 => a.iter_mut().zip(0..).for_each(|(entry, row)| entry.0 = row / 3 % 4),
            _ => a.sort_by_key(|entry| entry.0),
        }
        let mut b = a.clone();
        for (kind, index, entry) in changes {
            let position = index.index(b.len());
            match kind {
                0 if b.len() > 1 => drop(b.remove(position)),
                1 => b.insert(position, entry),
                _ => b[position] = (b[position].0, entry.1, entry.2),
            }
        }
        let ulp = Vec::from_iter((option == 1).then_some((None, 1)));
        let key = Vec::from_iter((option == 3 && a.len() < 5).then(|| "x".into()));
 let options = TableOptions { ulp, key, unordered: option == 2, ..TableOptions::default() };
        // Without a tolerance, two numbers in different windows may share an `f32`. That changes no verdict.
        a.iter_mut().chain(&mut b).filter(|entry| option != 1 && entry.1 == "1700000128.0").for_each(|entry| entry.1 = "2");
        let tables = [a, b].map(|entries| table(&entries, has_events, has_lists));
        let (whole, passes) = compared(&tables, &options, usize::MAX);
        prop_assert_eq!(passes, 1);
        prop_assert_eq!(compared(&tables, &options, window_bytes).0, whole);
    }
}

#[test]
fn tables_in_the_same_order_take_one_pass_and_a_late_surprise_takes_another() {
    let mut entries = Vec::from_iter((0..100).map(|row| (row / 4, "1", [0; 2])));
    let passes = |entries: &[Entry]| {
        compared(&[(); 2].map(|()| table(entries, true, false)), &TableOptions::default(), 300).1
    };
    assert_eq!(passes(&entries), 1);
    entries[99].1 = "0.5";
    assert_eq!(passes(&entries), 2);
}

#[test]
fn events_that_come_again_in_step_are_still_compared_in_windows() {
    let entries = Vec::from_iter((0..100).map(|row| (row / 4 % 9, "1", [0; 2])));
    let pair = || [(); 2].map(|()| unread(table(&entries, true, false)));
    let (options, mut choices) = (TableOptions::default(), Choices::default());
    while !pass(
        pair(),
        &mut choices,
        (&Criteria::new(&options), 300),
        &mut TableFindings::default(),
    )
    .unwrap()
    {}
    assert!(choices.order == EventOrder::Recurring);
}
