//! `--metrics` and `--trace` on each backend.

use std::collections::{BTreeMap, BTreeSet};

use coincide::Target;

use crate::trace::{Span, Trace};

fn traced(target: &Target, arguments: &str) -> Trace {
    let mut command = crate::coincide();
    command.args(["check", "-b", target.name(), "--metrics", "default", "--trace", "-"]);
    let output = command.args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let trace = Trace::read(str::from_utf8(&output.stdout).unwrap());
    assert_eq!(trace.json["metadata"]["metrics"][0]["warnings"], serde_json::json!([]));
    trace
}

fn calls(trace: &Trace) -> BTreeMap<&str, u64> {
    let rows = trace.kernels().iter();
    rows.map(|row| (row["kernel"].as_str().unwrap(), row["calls"].as_u64().unwrap())).collect()
}

pub fn a_trace_has_each_kind_of_work_within_its_case(target: &Target) {
    let trace = traced(target, "tpc/mixed-delayed-output vertex/pileup-50 --schedules 1");
    let categories = BTreeSet::from_iter(trace.spans.iter().map(|span| span.category.as_str()));
    let expected = ["case", "copy", "download", "fill", "launch", "stage", "upload", "wait"];
    assert_eq!(Vec::from_iter(categories), expected);

    // The command has timed the cases, and a worker's device all else.
    let cases = trace.all("case");
    for span in &trace.spans {
        let is_within = |case: &&Span| case.start <= span.start && span.end <= case.end;
        assert!(cases.iter().any(is_within), "{span:?} is in none of {cases:?}");
    }
    let mut launches = BTreeMap::new();
    trace.all("launch").iter().for_each(|span| *launches.entry(&*span.name).or_default() += 1);
    assert_eq!(launches, calls(&trace));
    let link = trace.all("launch").into_iter().find(|span| span.name == "vertex_cluster").unwrap();
    assert_eq!(link.parent, Some(("stage".into(), "cluster".into())));
    let shares = trace.kernels().iter().map(|row| row["share"].as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 1e-9);
}

pub fn the_slices_of_a_launch_make_one_call(target: &Target) {
    let case = "vertex/pileup-50 --schedules 1";
    let (whole, sliced) = (traced(target, case), traced(target, &format!("{case} --slice 3")));
    assert_eq!(calls(&sliced), calls(&whole));
    assert_eq!(sliced.all("launch").len(), whole.all("launch").len());

    let groups = |span: &&Span| span.args["groups"][0].as_u64().unwrap();
    let cut = sliced.all("launch").iter().map(groups).filter(|&groups| groups > 3).sum::<u64>();
    assert!(cut > 0);
    assert_eq!(sliced.all("slice").iter().map(groups).sum::<u64>(), cut);
    for slice in sliced.all("slice").into_iter().filter(|slice| slice.end > slice.start) {
        assert_eq!(slice.parent, Some(("launch".into(), slice.name.clone())));
    }
}
