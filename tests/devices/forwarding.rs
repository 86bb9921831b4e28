//! Columns that travel to the host before the stage that repeats them has run.

use coincide::Target;
use coincide::chain::{Batch, Chain, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted};
use coincide::chains::ClueChain;
use coincide::program::Program;
use coincide::table::{Column, Schema, Table};

use crate::common::{assert_same, scalar, settings};

/// Each stage fills its columns with its own number, so the result shows where a column came from.
struct Numbered;

fn schema(name: &str, columns: &str) -> Schema {
    Schema::new(name, "row", columns.split(' ').map(Column::new::<u8>))
}

impl Chain for Numbered {
    fn name(&self) -> &str {
        "numbered"
    }

    fn input(&self) -> Schema {
        schema("input", "unused")
    }

    fn program(&self) -> Program {
        ClueChain.program()
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        let stage = |(number, name, columns): (u8, &'static str, &'static str)| {
            Stage::new(name, [schema(name, columns)], move |batch: &mut Batch<'_>| {
                let input = batch.input()?;
                let product = batch.product(name, input.rows())?;
                for column in columns.split(' ') {
                    batch.fill(&product.column(column)?, number)?;
                }
                if name == "last" { Ok(()) } else { batch.forward(name, "last") }
            })
        };
        Ok([(1, "first", "a"), (2, "second", "b c"), (3, "last", "a b c d")].map(stage).into())
    }
}

pub fn columns_come_from_the_earliest_product_on_their_device(target: &Target) {
    const ROWS: u32 = 20_001;
    let (offsets, unused) = ([0, 7, 7, ROWS], vec![0_u8; ROWS as usize]);
    let input = Table::builder("input", "row", &offsets).column("unused", &unused).build().unwrap();
    let device = target.open().unwrap();
    for (elsewhere, expected) in
        [(None, [1, 2, 2, 3]), (Some("first"), [3; 4]), (Some("second"), [3; 4])]
    {
        let mut options = RunOptions::default();
        options.poison = Some(0xa5);
        options.placed.extend(elsewhere.map(|stage| (stage.to_owned(), scalar())));
        let mut pipeline = Pipeline::new(&device, &Numbered, &Settings::new(), &options).unwrap();
        let last = pipeline.run(&input, Wanted::Final).unwrap().remove(0);
        assert_eq!(pipeline.take_findings(), []);
        assert_eq!(last.offsets(), offsets);
        for (column, number) in last.columns().zip(expected) {
            assert!(column.bytes == vec![number; ROWS as usize], "{elsewhere:?}: not {expected:?}");
        }
    }
}

/// A stage that runs alone has nothing forwarded to it.
pub fn clue_gives_what_its_last_stage_gives_alone(target: &Target) {
    let (parameters, mut options) = (Settings::new(), RunOptions::default());
    options.poison = Some(0xa5);
    let pipeline = |device| Pipeline::new(&device, &ClueChain, &parameters, &options).unwrap();
    let (mut reference, mut mine) = (pipeline(scalar()), pipeline(target.open().unwrap()));
    let generator = ClueChain.generator(&settings("layers=4 points=600")).unwrap();
    let inputs = [2, 3].map(|events| generator.batch(&ClueChain.input(), 1, events).unwrap());
    let pending = inputs.each_ref().map(|input| mine.acquire(input, Wanted::Final).unwrap());
    for (input, pending) in inputs.iter().zip(pending) {
        let earlier = reference.run(input, Wanted::All).unwrap();
        let alone = reference.run_stage("label", input, &earlier[..2]).unwrap();
        assert_same(&alone, &pending.produce().unwrap());
    }
    assert_eq!(mine.take_findings(), []);
}
