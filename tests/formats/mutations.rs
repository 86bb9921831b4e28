//! A property of `diff`: whatever one thing is changed in a file or a folder, it is noticed.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};
use serde::Serialize;

use crate::{Folder, with_packages};

const FORMATS: [&str; 10] =
    ["csv", "tsv", "csv.gz", "npy", "npz", "parquet", "arrow", "arrows", "root", "folder"];
const KINDS: &[&str] =
    &["whole", "single", "double", "time", "word", "list", "nested", "date", "half"];
/// `mutations.py` turns each code into a value of the column's kind. 0 is NaN, null or empty.
const CODES: u8 = 4;
const MAX_COLUMNS: usize = 3;
const CASES_PER_FORMAT: u32 = 25;

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Contents {
    /// The name and the kind of each.
    columns: Vec<(String, &'static str)>,
    rows: Vec<[u8; MAX_COLUMNS]>,
    /// What else the format can hold, such as an index, a histogram or a further file. 0 is absent.
    extras: [u8; 2],
    /// The title or metadata of the table and of its first column, and the name of a tree. 0 is
    /// absent, or the usual name.
    metadata: [u8; 3],
}

#[derive(Clone, Debug)]
enum Mutation {
    Cell { row: Index, column: Index, by: u8 },
    InsertRow { before: Index, codes: [u8; MAX_COLUMNS] },
    SwapRows(Index, Index),
    Rename(Index),
    DropColumn,
    Extra { which: usize, by: u8 },
    Metadata { which: usize, by: u8 },
}

impl Contents {
    fn mutated(&self, mutation: &Mutation) -> Self {
        let (mut new, rows, columns) = (self.clone(), self.rows.len(), self.columns.len());
        let change = |code: &mut u8, by: &u8| *code = (*code + by) % CODES;
        match mutation {
            Mutation::Cell { row, column, by } => {
                change(&mut new.rows[row.index(rows)][column.index(columns)], by)
            }
            Mutation::InsertRow { before, codes } => {
                new.rows.insert(before.index(rows + 1), *codes)
            }
            Mutation::SwapRows(one, other) => new.rows.swap(one.index(rows), other.index(rows)),
            Mutation::Rename(column) => new.columns[column.index(columns)].0.push('x'),
            Mutation::DropColumn => drop(new.columns.pop()),
            Mutation::Extra { which, by } => change(&mut new.extras[*which], by),
            Mutation::Metadata { which, by } => change(&mut new.metadata[*which], by),
        }
        new
    }

    /// Without the codes of columns that it does not have, or of metadata that `format` cannot hold.
    fn visible(mut self, format: &str) -> Self {
        let held = match format {
            "root" => 3,
            "parquet" | "arrow" | "arrows" => 2,
            _ => 0,
        };
        self.metadata[held..].fill(0);
        self.rows.iter_mut().for_each(|row| row[self.columns.len()..].fill(0));
        self
    }
}

fn pairs(format: &'static str) -> impl Strategy<Value = [Contents; 2]> {
    let (row, index) = (|| prop::array::uniform(0..CODES), any::<Index>);
    let kinds = prop::collection::vec(select(KINDS), 2..=MAX_COLUMNS);
    let contents = (
        kinds,
        prop::collection::vec(row(), 1..5),
        prop::array::uniform(0..CODES),
        prop::array::uniform(0..CODES),
    )
        .prop_map(|(kinds, rows, extras, metadata)| {
            let columns = ["a", "b", "c"].map(String::from).into_iter().zip(kinds).collect();
            Contents { columns, rows, extras, metadata }
        });
    let mutation = prop_oneof![
        4 => (index(), index(), 1..CODES).prop_map(|(row, column, by)| Mutation::Cell { row, column, by }),
        2 => (index(), prop_oneof![Just([0; MAX_COLUMNS]), row()])
            .prop_map(|(before, codes)| Mutation::InsertRow { before, codes }),
        1 => (index(), index()).prop_map(|(one, other)| Mutation::SwapRows(one, other)),
        1 => index().prop_map(Mutation::Rename),
        1 => Just(Mutation::DropColumn),
        3 => (0..2_usize, 1..CODES).prop_map(|(which, by)| Mutation::Extra { which, by }),
        4 => (0..3_usize, 1..CODES).prop_map(|(which, by)| Mutation::Metadata { which, by }),
    ];
    (contents, mutation)
        .prop_map(move |(old, mutation)| [old.mutated(&mutation), old].map(|it| it.visible(format)))
        .prop_filter("the mutation must change something", |[new, old]| new != old)
}

pub fn diff_never_calls_a_file_equal_to_one_in_which_one_thing_has_changed() {
    // Python takes a second to start, so one process writes all the files.
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/mutations.py");
    let mut python = with_packages("python3");
    let mut writer =
        python.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let answers = BufReader::new(writer.stdout.take().unwrap()).lines();
    let pipes = RefCell::new((writer.stdin.take().unwrap(), answers));
    for format in FORMATS {
        let config = Config { failure_persistence: None, ..Config::with_cases(CASES_PER_FORMAT) };
        let outcome = TestRunner::new(config).run(&pairs(format), |[new, old]| {
            let (folder, (requests, answers)) =
                (Folder(tempfile::tempdir().unwrap()), &mut *pipes.borrow_mut());
            for (name, contents) in [("old", &old), ("same", &old), ("new", &new)] {
                let request = (folder.path(&format!("{name}.{format}")), contents);
                writeln!(requests, "{}", serde_json::to_string(&request).unwrap()).unwrap();
                answers.next().expect("the writer has ended").unwrap();
            }
            let (code, shown) = folder.run(&format!("diff old.{format} same.{format}"));
            prop_assert_eq!(code, Some(0), "two equal files: {}", shown);
            for (a, b) in [("old", "new"), ("new", "old")] {
                let (code, shown) = folder.run(&format!("diff {a}.{format} {b}.{format}"));
                prop_assert!(matches!(code, Some(1 | 2)), "{:?}: {}", code, shown);
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{format}: {failure}"));
    }
    drop(pipes);
    assert!(writer.wait().unwrap().success());
}
