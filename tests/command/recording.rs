//! `--metrics`, `--trace` and `devices --metrics`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use similar_asserts::assert_eq;

use crate::Folder;
use crate::trace::Trace;

const STORE: &str = "st.global.u32 [own], t;";

fn tables(folder: &Folder) -> Value {
    serde_json::from_str::<Value>(&folder.read("report.json")).unwrap()["metrics"].clone()
}

#[test]
fn devices_lists_each_group_with_typed_metrics() {
    let shown = Folder::new().succeed("devices --metrics");
    let lines =
        Vec::from_iter(shown.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    let has = |start: &str| lines.iter().any(|line| line.starts_with(start));
    assert!(lines[1].starts_with("group process (default): "), "{shown}");
    assert!(has("group counters (default, simulated): ") && has("group process: "), "{shown}");
    assert!(has("instructions count integer") && has("resident_memory level float MiB"), "{shown}");
    assert!(!Folder::new().succeed("devices").contains("group "));
}

#[test]
fn the_simulators_counts_reach_the_table_the_report_and_the_trace_however_a_launch_is_sliced() {
    let folder = Folder::with_kernel(STORE, "");
    for (slicing, slices) in [("", 1), ("--slice 1", 2)] {
        let options = format!("--metrics default --trace trace.json {slicing}");
        let (code, _, shown) = folder.check(&format!("case.yaml -b sim {options}"));
        assert_eq!(code, 0, "{shown}");
        assert!(shown.contains("kernels on sim:warp32, with simulated metrics `counters`"));

        let (tables, trace) = (tables(&folder), Trace::read(&folder.read("trace.json")));
        assert_eq!(tables, trace.json["metadata"]["metrics"]);
        assert_eq!(tables[0]["group"]["simulated"], true);
        let (row, calls) = (&tables[0]["kernels"][0], trace.all("launch").len());
        // A launch stores 256 consecutive bytes, in transactions of 32.
        let found = json!([row["calls"], row["samples"], row["values"]["store_transactions"]]);
        assert!(calls > 0);
        assert_eq!(found, json!([calls, slices * calls, 8 * calls]));
        let counted: f64 = trace.counter("store_transactions, simulated").iter().sum();
        assert_eq!(counted, 8.0 * calls as f64);
    }
}

#[test]
fn recording_changes_no_finding() {
    let folder = Folder::with_kernel("st.global.u32 [out], t;", "");
    let (_, plain, _) = folder.check("case.yaml -b sim");
    assert_eq!(tables(&folder), Value::Null);
    let (code, recorded, _) = folder.check("case.yaml -b sim --metrics default --trace trace.json");
    assert_eq!((code, &recorded["findings"][0]["kind"]), (1, &json!("race")));
    assert_eq!(recorded["findings"], plain["findings"]);
}

#[test]
fn a_group_that_only_some_backends_have_is_collected_on_those() {
    let folder = Folder::new();
    let run =
        folder.run("check vertex/one-track -b scalar -b sim --metrics counters --json report.json");
    assert_eq!(run.stderr, "note: scalar has no metric group `counters`, so it is only timed\n");
    assert!(run.code == 0 && run.stdout.contains("kernels on scalar, without metrics"), "{run:?}");
    let tables = tables(&folder);
    assert_eq!(json!([tables[0]["group"], tables[1]["group"]["name"]]), json!([null, "counters"]));
}

#[test]
fn bad_options_are_refused_before_the_run() {
    let folder = Folder::with_kernel(STORE, "");
    folder.write("in.csv", "event,z,ez,pt\n");
    let (check, reco) = ("check case.yaml -b sim", "reco vertex in.csv --out out");
    for (command, options, message) in [
        (check, "--metrics conters", "no metric group `conters`; did you mean `counters`?"),
        (reco, "--metrics counters", "no metric group `counters`; choose from default, process"),
        (check, "--metrics default --metrics-period 0", "milliseconds from 0.1 to 60000"),
        (reco, "--metrics default --metrics-period nan", "milliseconds from 0.1 to 60000"),
        (check, "--metrics-period 5", "--metrics <GROUP>"),
        (check, "--trace none/trace.json", "none/trace.json: cannot write it"),
        (reco, "--trace none/trace.json", "none/trace.json: cannot write it"),
        (check, "--trace k.ptx", "k.ptx: it is part of a case"),
        (check, "--junit a --trace ./a", "./a: it is the JUnit report"),
        (check, "--json - --trace -", "standard output is taken by the JSON report"),
        (reco, "--trace in.csv", "in.csv: it is the input"),
        (reco, "--trace out/tracks.csv", "out/tracks.csv: it is a product's file"),
        (reco, "--trace out", "out: it is the products' folder"),
    ] {
        let refusal = folder.refusal(&format!("{command} {options}"));
        assert!(refusal.contains(message), "{options}: {refusal}");
        assert_eq!(folder.list(""), ["case.yaml", "in.csv", "k.ptx"]);
    }
}

#[test]
fn many_cases_share_few_tracks_and_a_placed_stage_shows_on_its_own_backend() {
    let folder = Folder::new();
    let cases = "vertex/one-track vertex/empty vertex/pileup-50";
    let trace = Trace::read(
        &folder.succeed(&format!("check {cases} -b scalar --place cluster=sim --trace -")),
    );
    let tracks = BTreeSet::from_iter(trace.spans.iter().map(|span| (&*span.backend, &*span.track)));
    let expected = [("scalar", "cases"), ("scalar", "queue 0"), ("sim:warp32", "queue 0")];
    assert_eq!(Vec::from_iter(tracks), expected);
    assert_eq!(trace.all("case").len(), 3);
    for stage in trace.all("stage") {
        assert_eq!(stage.name == "cluster", stage.backend == "sim:warp32", "{stage:?}");
    }
}

#[test]
fn names_stay_text() {
    let (folder, name) = (Folder::with_kernel(STORE, ""), "a\"},\\\u{1b}[31m<b>.yaml");
    folder.write(name, folder.read("case.yaml"));
    let trace = Trace::read(&folder.succeed(&format!("check '{name}' -b sim --trace -")));
    assert_eq!(trace.all("case")[0].name, name);
}

#[test]
fn reco_gives_the_same_results_with_a_table_and_a_trace_beside_them() {
    let folder = Folder::new();
    folder.succeed("generate vertex --events 2 --out in.csv");
    folder.succeed("reco vertex in.csv --out plain");
    let shown =
        folder.succeed("reco vertex in.csv --out out -b sim --metrics default --trace out/t.json");
    assert_eq!(folder.read("out/vertices.csv"), folder.read("plain/vertices.csv"));
    assert!(shown.contains("simulated metrics") && shown.contains("vertex_cluster"), "{shown}");
    let trace = Trace::read(&folder.read("out/t.json"));
    assert_eq!(trace.all("upload")[0].name, "upload input");
    assert!(trace.kernels().iter().all(|row| row["samples"] == row["calls"]));

    let piped = Trace::read(&folder.succeed("reco vertex in.csv --out out --trace -"));
    assert_eq!(piped.all("launch").len(), trace.all("launch").len());
}
