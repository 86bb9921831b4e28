//! Columns that travel to the host before the stage that repeats them has run.

use coincide::chain::{Batch, Chain, Pipeline, RunOptions, SettingError, Settings, Stage, Wanted};
use coincide::chains::ClueChain;
use coincide::device::Device;
use coincide::program::Program;
use coincide::table::{Column, Schema, Table};
use coincide::{Recorder, Target};

use crate::common::{assert_same, scalar, settings};
use crate::trace::Trace;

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
    let device = target.open().unwrap();
    let runs = [
        (Wanted::Final, None, [1, 2, 2, 3]),
        (Wanted::Final, Some("first"), [3; 4]),
        (Wanted::Final, Some("second"), [3; 4]),
        (Wanted::All, None, [3; 4]),
    ];
    for offsets in [vec![0, 7, 7, 20_001], vec![0; 20_000]] {
        let rows = offsets[3] as usize;
        let (input, unused) = (Table::builder("input", "row", &offsets), vec![0_u8; rows]);
        let input = input.column("unused", &unused).build().unwrap();
        for (wanted, elsewhere, expected) in runs {
            let mut options = RunOptions::default();
            options.poison = Some(0xa5);
            options.placed.extend(elsewhere.map(|stage| (stage.to_owned(), scalar())));
            let mut pipeline =
                Pipeline::new(&device, &Numbered, &Settings::new(), &options).unwrap();
            let last = pipeline.run(&input, wanted).unwrap().pop().unwrap();
            assert_eq!(pipeline.take_findings(), []);
            assert!(last.offsets() == offsets, "{wanted:?}, {elsewhere:?}: wrong offsets");
            for (column, number) in last.columns().zip(expected) {
                assert!(
                    column.bytes == vec![number; rows],
                    "{wanted:?}, {elsewhere:?}: not {expected:?}"
                );
            }
        }
    }
}

pub fn clue_gives_the_same_result_as_with_all_products(target: &Target) {
    let (mut reference, mut mine) = (clue(&scalar()), clue(&target.open().unwrap()));
    let inputs = [2, 3].map(points);
    let pending = inputs.each_ref().map(|input| mine.acquire(input, Wanted::Final).unwrap());
    for (input, pending) in inputs.iter().zip(pending) {
        let all = reference.run(input, Wanted::All).unwrap();
        assert_same(&all[2..], &pending.produce().unwrap());
    }
    assert_eq!(mine.take_findings(), []);
}

/// Needs a device that runs all its queues' work in the order of the calls.
pub fn clue_forwards_both_of_its_earlier_products(target: &Target) {
    let (recorder, mut json) = (Recorder::default(), Vec::new());
    clue(&target.recorded(&recorder).open().unwrap()).run(&points(2), Wanted::Final).unwrap();
    recorder.write_trace(&mut json).unwrap();
    let trace = Trace::read(str::from_utf8(&json).unwrap());
    let mut downloads = trace.all("download");
    downloads.sort_by(|one, other| one.start.total_cmp(&other.start));
    assert_eq!(
        Vec::from_iter(downloads.iter().map(|span| span.name.strip_prefix("download ").unwrap())),
        [
            "densities.rho",
            "largest_crowd",
            "nearest_higher.delta",
            "nearest_higher.nearest",
            "first_bad_row",
            "points.seed",
            "points.cluster"
        ]
    );
}

fn clue(device: &Device) -> Pipeline {
    let mut options = RunOptions::default();
    options.poison = Some(0xa5);
    Pipeline::new(device, &ClueChain, &Settings::new(), &options).unwrap()
}

fn points(events: usize) -> Table {
    let generator = ClueChain.generator(&settings("layers=4 points=600")).unwrap();
    generator.batch(&ClueChain.input(), 1, events).unwrap()
}

/// Its first product leaves on another queue, and only then does a stage ask for it whole.
struct LateHeader;

impl Chain for LateHeader {
    fn name(&self) -> &str {
        "late-header"
    }

    fn input(&self) -> Schema {
        Numbered.input()
    }

    fn program(&self) -> Program {
        Numbered.program()
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        let stage = |name: &'static str| {
            Stage::new(name, [schema(name, "a")], move |batch: &mut Batch<'_>| {
                let input = batch.input()?;
                let column = batch.product(name, input.rows())?.column("a")?;
                batch.fill(&column, 7)?;
                if name == "last" { batch.whole("first").map(drop) } else { Ok(()) }
            })
        };
        Ok(vec![stage("first").deliver_aside(), stage("last")])
    }
}

pub fn a_product_that_is_on_its_way_can_be_taken_whole(target: &Target) {
    let input =
        Table::builder("input", "row", &[0, 1, 3]).column("unused", &[0_u8; 3]).build().unwrap();
    let mut pipeline = Pipeline::new(
        &target.open().unwrap(),
        &LateHeader,
        &Settings::new(),
        &RunOptions::default(),
    )
    .unwrap();
    let products = pipeline.run(&input, Wanted::Final).unwrap();
    assert_eq!(pipeline.take_findings(), []);
    assert_eq!(
        (products[0].offsets(), products[0].column::<u8>("a")),
        (&[0, 1, 3][..], Some(&[7; 3][..]))
    );
}
