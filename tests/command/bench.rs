//! `coincide bench`. No verdict here rests on a time: baselines are edited by orders of magnitude.

use serde_json::Value;

use crate::Folder;

const BENCH: &str = "bench case.yaml -b scalar --seconds 0.02";

/// A case whose fit takes far more than the gate's floor, and its report `base.json`.
fn measured() -> Folder {
    let folder = Folder::new();
    let input = "input: {generate: {events: 100, seed: 1}}";
    folder.write("case.yaml", format!("format: 1\nchain: vertex\ngolden: reference\n{input}"));
    folder.succeed(&format!("{BENCH} --json base.json"));
    folder
}

/// As if all had taken a minute, but for the kernel `quick`.
fn rewritten(folder: &Folder, quick: &str) -> Value {
    let mut report = folder.json("base.json");
    let timing = &mut report["results"][0]["timing"];
    let series = |seconds: f64| serde_json::json!({"median": seconds, "rounds": [seconds]});
    timing["end_to_end"] = series(60.0);
    for (name, kernel) in timing["kernels"].as_object_mut().unwrap() {
        *kernel = series(if name == quick { 1e-9 } else { 60.0 });
    }
    report
}

/// As a history stores it: `format` comes first.
fn line(mut report: Value) -> String {
    report.as_object_mut().unwrap().remove("format");
    format!("{{\"format\":1,{}\n", &report.to_string()[1..])
}

#[test]
fn a_report_has_times_rates_memory_and_its_origin() {
    let folder = measured();
    folder.run_with(&format!("{BENCH} --json base.json"), &[("COINCIDE_COMMIT", "abc".into())]);
    let report = folder.json("base.json");
    let (result, timing) = (&report["results"][0], &report["results"][0]["timing"]);
    let number = |value: &Value| value.as_f64().unwrap();
    assert!(report["commit"] == "abc" && number(&report["machine"]["cores"]) >= 1.0);
    assert_eq!(timing["stages"].as_object().unwrap().len(), 6);
    assert!(number(&timing["kernels"]["vertex_fit"]["median"]) > 0.0);
    let events = number(&timing["events_per_second"]) * number(&timing["end_to_end"]["median"]);
    assert!((events - 100.0).abs() < 1e-6);
    assert!(number(&timing["bandwidth_share"]) > 0.0 && number(&result["peak_bytes"]) > 0.0);
}

#[test]
fn a_wrong_result_is_not_timed_and_a_right_one_is() {
    let folder = Folder::with_wrong_kernel();
    let bench = || {
        let code = folder.run("bench case.yaml -b sim --seconds 0.02 --json base.json").code;
        (code, folder.json("base.json")["results"][0]["timing"]["kernels"]["k"].is_object())
    };
    assert_eq!(bench(), (1, false));
    folder.replace("k.ptx", "[own], x", "[own], 0");
    assert_eq!(bench(), (0, true));
}

#[test]
fn the_gate_names_the_kernel_and_a_lasting_slowdown_passes_only_once_accepted() {
    let folder = measured();
    let gated = "bench case.yaml -b scalar --seconds 0.3 --baseline h.jsonl --history h.jsonl";
    folder.write("h.jsonl", line(rewritten(&folder, "none")));
    folder.succeed(gated);
    folder.write("h.jsonl", line(rewritten(&folder, "vertex_fit")));
    for spelling in ["./case.yaml".into(), folder.path("case.yaml")] {
        let run = folder.run(&gated.replace("case.yaml", spelling.to_str().unwrap()));
        assert!(run.code == 1 && run.stdout.contains("slower: kernel `vertex_fit`"), "{run:?}");
        assert_eq!(run.stdout.matches("slower: ").count(), 1);
    }
    folder.succeed(&format!("{gated} --accept"));
    folder.succeed(&format!("{gated} --tolerance 1000"));
    assert_eq!(folder.read("h.jsonl").lines().count(), 5);
}

#[test]
fn a_baseline_of_another_device_or_other_work_is_not_green() {
    let folder = measured();
    for place in ["/devices/0/name", "/results/0/timing/setup", "/machine/cpu"] {
        let mut report = rewritten(&folder, "none");
        *report.pointer_mut(place).unwrap() = "other".into();
        folder.write("other.json", line(report));
        let run = folder.run(&format!("{BENCH} --baseline other.json --json report.json"));
        assert!(run.code == 3 && run.stderr.contains("no passing run of these cases"), "{run:?}");
        assert!(folder.json("report.json")["error"].is_string());
    }
}

#[test]
fn a_file_that_is_no_history_is_left_as_it_is() {
    let folder = measured();
    let before = folder.read("base.json");
    assert!(folder.refusal(&format!("{BENCH} --history base.json")).contains("it is no history"));
    assert!(
        folder
            .refusal(&format!("{BENCH} --baseline base.json --json base.json"))
            .contains("the baseline")
    );
    assert_eq!(folder.read("base.json"), before);
    folder.write("new.jsonl", "{\"format\":2}\n");
    assert!(folder.refusal(&format!("{BENCH} --history new.jsonl")).contains("its format is 2"));
}

#[test]
fn a_chains_name_picks_its_workloads() {
    assert_eq!(Folder::new().succeed("bench tpc --list"), "tpc/1xpb-pb\ntpc/21xpb-pb\n");
}
