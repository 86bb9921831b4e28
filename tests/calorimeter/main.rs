//! The scalar engine's CLUE and calorimeter, against things that it cannot influence.

#[path = "../common/mod.rs"]
mod common;
mod examples;
mod oracle;
mod truth;

use coincide::chain::{Pipeline, RunOptions, Wanted};
use coincide::chains::HgcalChain;
use coincide::table::{Element, Table};

/// Every product of the calorimeter chain.
struct Products(Vec<Table>);

impl Products {
    fn of(input: &Table, settings: &str) -> Self {
        let (settings, options) = (common::settings(settings), RunOptions::default());
        let mut pipeline =
            Pipeline::new(&common::scalar(), &HgcalChain, &settings, &options).unwrap();
        Self(pipeline.run(input, Wanted::All).unwrap())
    }

    fn table(&self, name: &str) -> &Table {
        self.0.iter().find(|table| table.schema().name == name).unwrap()
    }

    /// By `table.column`.
    fn get<T: Element>(&self, name: &str) -> &[T] {
        let (table, column) = name.split_once('.').unwrap();
        self.table(table).column(column).unwrap()
    }
}
