//! What is recorded of runs that go wrong.

use rustix::process::Signal;

use crate::signals::{eventually, start, stop};
use crate::trace::Trace;
use crate::{CASES, Folder};

/// Each case's verdict, and whether the trace has launches in it.
fn cases(folder: &Folder) -> Vec<String> {
    let trace = Trace::read(&folder.read("trace.json").unwrap());
    let launches = trace.all("launch");
    let cases = trace.all("case").into_iter().map(|case| {
        let has_work = launches.iter().any(|launch| (case.start..case.end).contains(&launch.start));
        format!("{} {has_work}", case.args["verdict"].as_str().unwrap())
    });
    cases.collect()
}

pub fn a_crash_costs_the_trace_only_the_work_of_its_case() {
    let folder = Folder::new();
    let (code, ..) = folder.check(&format!("{CASES} -b unruly:abort --trace trace.json"));
    assert_eq!(code, 1);
    assert_eq!(cases(&folder), ["pass true", "crash false", "pass true"]);
}

pub fn ctrl_c_writes_the_trace() {
    let folder = Folder::new();
    let child = start(&folder, &format!("check {CASES} -b unruly:spin --trace trace.json"));
    eventually("the driver spun", || folder.read("spinning").is_some());
    stop(child, Signal::INT);
    assert_eq!(cases(&folder), ["pass true", "skip false"]);
}

pub fn a_crash_in_listing_metrics_is_a_note_and_hides_no_other_backend() {
    let arguments = "check vertex/no-tracks -b unruly:abort-in-open -b sim --metrics counters";
    let (code, shown) = Folder::new().run(arguments);
    let note = "note: unruly:abort-in-open may have no metric group `counters`: while it listed its \
        metrics, the worker process was killed by SIGABRT";
    assert!(code == 1 && shown.contains(note) && shown.contains("simulated metrics"), "{shown}");
}
