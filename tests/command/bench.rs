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

/// With its keys sorted, as a tool such as `jq` may leave them.
fn line(mut report: Value) -> String {
    report.sort_all_objects();
    format!("{report}\n")
}

/// A folder whose `case.yaml` passes on the simulator.
fn with_right_kernel() -> Folder {
    let folder = Folder::with_wrong_kernel();
    folder.replace("k.ptx", "[own], x", "[own], 0");
    folder
}

/// The tolerance is far above any noise.
const GATED: &str =
    "bench -b sim --seconds 0.02 --baseline h.jsonl --history h.jsonl --tolerance 1000";

/// Expects exit code 3 and this `cause`, until the run has been accepted.
fn assert_needs_accepting(folder: &Folder, arguments: &str, cause: &str) {
    // Neither an ungated run nor a refused one may start the baseline.
    folder.succeed(&format!("bench -b sim --seconds 0.02 --history h.jsonl {arguments}"));
    for _ in 0..2 {
        let run = folder.run(&format!("{GATED} {arguments} --junit gate.xml"));
        assert!(run.code == 3 && run.stderr.contains(cause), "{run:?}");
        assert!(run.stderr.contains("--accept") && folder.read("gate.xml").contains("<error"));
    }
    folder.succeed(&format!("{GATED} {arguments} --accept"));
    folder.succeed(&format!("{GATED} {arguments}"));
}

#[test]
fn a_run_that_starts_a_history_is_not_green_and_whatever_then_has_no_baseline_must_be_accepted() {
    let folder = with_right_kernel();
    let first = folder.run(&format!("{GATED} case.yaml"));
    assert!(first.code == 3 && first.stderr.contains("starts the history"), "{first:?}");
    folder.succeed(&format!("{GATED} case.yaml"));
    folder.write("renamed.yaml", folder.read("case.yaml"));
    assert_needs_accepting(
        &folder,
        "case.yaml renamed.yaml",
        "renamed.yaml on sim:warp32 has no baseline",
    );
    assert_needs_accepting(&folder, "case.yaml --slice 1", "other buffer sizes, input or options");
    folder.replace("case.yaml", "buffers: {", "buffers: {more: {type: u32, len: 1, fill: 0}, ");
    assert_needs_accepting(&folder, "case.yaml", "other buffer sizes, input or options");
    folder.replace("case.yaml", "kernel: k,", "kernel: other,");
    folder.replace("k.ptx", ".entry k(", ".entry other(");
    assert_needs_accepting(&folder, "case.yaml", "no baseline for the kernel `other`");
}

#[test]
fn a_history_that_has_been_emptied_or_cut_is_no_new_one() {
    let folder = with_right_kernel();
    folder.succeed(&format!("{GATED} case.yaml --accept"));
    let whole = folder.read("h.jsonl");
    for len in [0, 200] {
        folder.write("h.jsonl", &whole[..len]);
        assert_needs_accepting(&folder, "case.yaml", "has no baseline");
    }
}

#[test]
fn a_case_keeps_its_baseline_under_another_path() {
    let folder = with_right_kernel();
    folder.succeed(&format!("{GATED} case.yaml --accept"));
    folder.write("sub/empty", "");
    folder.succeed(&format!("{GATED} sub/../case.yaml --json report.json"));
    assert!(folder.json("report.json")["results"][0]["timing"]["baseline"].is_number());
}

#[test]
fn a_named_backend_or_a_case_that_was_not_timed_is_not_green() {
    let folder = with_right_kernel();
    let bench = |arguments: &str| folder.run(&format!("bench --seconds 0.02 {arguments}"));
    for (arguments, problem) in [
        ("case.yaml -b sim -b scalar", "`scalar` was asked for, and has skipped every case"),
        ("case.yaml vertex/one-track -b scalar", "case.yaml was timed on no backend"),
    ] {
        let run = bench(arguments);
        assert!(run.code == 3 && run.stderr.contains(problem), "{run:?}");
    }
    assert_eq!(bench("case.yaml vertex/one-track -b sim -b scalar").code, 0);
    folder.write("large.yaml", folder.read("case.yaml") + "\nlarge: true");
    assert_eq!(bench(". -b sim").code, 0);
}

#[test]
fn a_backend_that_has_a_baseline_and_now_skips_the_case_is_not_green() {
    let folder = with_right_kernel();
    let cases = "case.yaml vertex/one-track -b scalar";
    folder.succeed(&format!("{GATED} {cases} --accept --json first.json"));
    let mut first = folder.json("first.json");
    // As if the scalar engine had been able to run the case.
    first["results"][1]["timing"] = first["results"][0]["timing"].clone();
    first["results"][1]["verdict"] = "pass".into();
    folder.write("h.jsonl", line(first));
    assert_needs_accepting(&folder, cases, "case.yaml on scalar has a baseline, and was not timed");
}

#[test]
fn a_device_with_just_enough_memory_for_a_case_can_time_it() {
    let folder = Folder::with_case("");
    let bench = |bytes: u64| {
        folder.write("small.yaml", format!("format: 1\nglobal_memory: {bytes}"));
        folder.succeed("bench case.yaml -b sim:small.yaml --seconds 0.02 --json report.json");
        folder.json("report.json")["results"][0]["peak_bytes"].as_u64().unwrap()
    };
    let needed = bench(64 << 20);
    bench(needed * 3 / 2);

    let folder = with_right_kernel();
    folder.write("small.yaml", "format: 1\nglobal_memory: 1024");
    folder.succeed("bench case.yaml -b sim:small.yaml --seconds 0.02");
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
        assert!(run.code == 3 && run.stderr.contains("has no baseline"), "{run:?}");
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

#[test]
fn a_chains_name_does_not_hide_a_folder_of_cases_from_bench() {
    let folder = Folder::new();
    let workloads = folder.succeed("bench vertex --list");
    folder.write("vertex/mine.yaml", crate::CASE);
    assert!(folder.refusal("bench vertex --list").contains("write `./vertex` or `builtin:vertex`"));
    assert_eq!(folder.succeed("bench builtin:vertex --list"), workloads);
    assert_eq!(folder.succeed("bench ./vertex --list").trim(), "vertex/mine.yaml");
}
