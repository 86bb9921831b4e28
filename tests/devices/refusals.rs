//! Rows that only a kernel finds to be bad.

use coincide::Target;
use coincide::chain::{Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::ClueChain;
use coincide::table::Table;

pub fn the_first_bad_row_is_named_and_the_pipeline_goes_on(target: &Target) {
    let pipeline = Pipeline::new(
        &target.open().unwrap(),
        &ClueChain,
        &Settings::new(),
        &RunOptions::default(),
    );
    let mut pipeline = pipeline.unwrap();
    let mut run = |column: usize, value: f32| {
        let mut columns = [[1_f32; 300]; 3];
        (columns[column][105], columns[column][290]) = (value, value);
        let input =
            Table::builder("input", "index", &[0, 100, 100, 300]).column("layer", &[0_i32; 300]);
        let input =
            input.column("x", &columns[0]).column("y", &columns[1]).column("weight", &columns[2]);
        let ended = pipeline.run(&input.build().unwrap(), Wanted::Final);
        assert_eq!(pipeline.take_findings(), []);
        ended.map(drop).map_err(|error| error.to_string())
    };
    for (column, value, problem) in [
        (0, f32::NAN, "`x` must be finite, not NaN"),
        (1, f32::NEG_INFINITY, "`y` must be finite, not -inf"),
        (2, 2e-10, "`weight` must be 0 or from 2.33e-10 to 1e9 in size, not 2e-10"),
        (2, f32::NAN, "`weight` must be 0 or from 2.33e-10 to 1e9 in size, not NaN"),
        (
            2,
            -1e9_f32.next_up(),
            "`weight` must be 0 or from 2.33e-10 to 1e9 in size, not -1000000060.0",
        ),
    ] {
        assert_eq!(run(column, value), Err(format!("table `input`, event 2, row 5: {problem}")));
    }
    assert_eq!(run(2, 1e9), Ok(()));
}
