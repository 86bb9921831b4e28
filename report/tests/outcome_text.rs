//! The text that describes the outcome of a backend with planted faults.

use std::sync::Arc;

use coincide_report::text::OutcomeText;
use coincide_runner::check::Job;
use coincide_runner::check::faulty::{Fault, FaultyDriver};
use coincide_runner::{Registry, case};
use similar_asserts::assert_eq;

fn shown(case: &str, repeat: u32, faults: Vec<Fault>) -> String {
    let driver = FaultyDriver { faults, allocations: Arc::default() };
    let registry = Registry::builtin().with_driver(driver);
    let case = case::find(&registry, &[case.to_owned()]).unwrap().remove(0);
    let target = registry.find(&["faulty"]).unwrap().targets.remove(0);
    OutcomeText(&Job { repeat, ..Job::new(case.name(), &target) }.run(&case, &target)).to_string()
}

fn flip(view: &str, byte: usize) -> Fault {
    Fault::Flip { view: view.to_owned(), byte, only: None }
}

#[test]
fn one_wrong_stage_does_not_hide_the_next() {
    let faults = vec![flip("fit_vertices.z", 4), flip("vertices.ndof", 8)];
    assert_eq!(
        shown("vertex/chi2-zero", 1, faults),
        "fail: vertex/chi2-zero on faulty
  mismatch: stage `fit`, table `fit_vertices`, column `z`, event 0, row 1: expected -0.5 (0xbf000000), got -0.50000006 (0xbf000001), 1 ULP apart; 1 of 3 rows differ
  mismatch: stage `rank`, table `vertices`, column `ndof`, event 1, row 0: expected 2, got 3, 1 apart; 1 of 3 rows differ
  replay: coincide check vertex/chi2-zero -b faulty"
    );
}

#[test]
fn a_result_that_is_wrong_once_in_ten_runs_fails() {
    let rare = Fault::Flip { view: "vertices.z".into(), byte: 0, only: Some(8) };
    assert_eq!(
        shown("vertex/chi2-zero", 10, vec![rare]),
        "fail: vertex/chi2-zero on faulty
  mismatch: stage `rank`, table `vertices`, column `z`, event 0, row 0: expected 2.0 (0x40000000), got 2.0000002 (0x40000001), 1 ULP apart; 1 of 3 rows differ (in run 7 of the whole chain, though each stage was right alone)
  flaky: 10 runs gave 2 different results
  replay: coincide check vertex/chi2-zero -b faulty --repeat 10"
    );
}
