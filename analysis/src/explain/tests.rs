//! The causes that only a faulty driver can plant. The others are tested through the command.

use coincide_runner::Registry;
use coincide_runner::check::faulty::{Fault, FaultyDriver};

use super::{ExplainOptions, explain};

/// What is said of a built-in case on the scalar engine with `fault`.
fn explained(fault: Fault) -> String {
    let driver = FaultyDriver { faults: vec![fault], allocations: Default::default() };
    let (folder, mut said) = (tempfile::tempdir().unwrap(), String::new());
    let options = ExplainOptions {
        case: "vertex/split-edges".into(),
        backend: "faulty".into(),
        out: Some(folder.path().join("new/case")),
        repeat: 5,
        group_size: None,
    };
    let registry = Registry::builtin().with_driver(driver);
    explain(options, &registry, &mut |line| said.extend([line, "\n"])).unwrap();
    said
}

#[test]
fn an_optimiser_that_breaks_a_clean_kernel_is_a_suspected_driver() {
    let said = explained(Fault::OptimiseAway("vertex_fit"));
    assert!(said.contains("first difference: stage `fit`\n"), "{said}");
    assert!(said.contains("cause: a suspected driver: turning its optimiser off"), "{said}");
    assert!(said.contains("case.yaml: 1 of the input's") && !said.contains("it passed"), "{said}");
}

#[test]
fn a_result_that_varies_for_no_reason_in_the_kernel_is_a_suspected_driver() {
    let said = explained(Fault::Flip { view: "selection.pt2".into(), byte: 0, only: Some(3) });
    assert!(said.contains("wrong in 1 of 5 runs"), "{said}");
    assert!(said.contains("cause: a suspected driver: the device's result varies"), "{said}");
}

#[test]
fn what_nothing_reproduces_or_removes_is_not_found() {
    let said = explained(Fault::Flip { view: "selection.selected".into(), byte: 0, only: None });
    assert!(said.contains("first difference: stage `select`\n"), "{said}");
    assert!(said.contains("cause: not found: the simulator is clean and right"), "{said}");
}
