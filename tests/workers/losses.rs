//! Crashes and hangs.

use serde_json::json;

use crate::signals::assert_all_gone;
use crate::{CASES, Folder, ended};

pub fn each_way_to_die_costs_one_case_and_is_named() {
    for (way, signal, words) in [
        ("abort", json!("SIGABRT"), "was killed by SIGABRT"),
        ("killed", json!("SIGKILL"), "was killed by SIGKILL"),
        ("exit", json!(null), "exited with code 0"),
        ("panic", json!(null), "stderr: a driver's own assertion"),
    ] {
        let folder = Folder::new();
        let (code, shown, verdicts, results) =
            folder.check(&format!("{CASES} -b unruly:{way} -b scalar --junit report.xml"));
        assert_eq!((code, &*verdicts), (1, "pass pass crash pass pass pass"), "{shown}");
        assert_eq!(results[2]["signal"], signal);
        let kernel = results[2]["last_launch"]["kernel"].as_str().unwrap();
        assert!(
            kernel.starts_with("clue") && shown.contains(&format!("last launch: `{kernel}`, ")),
            "{shown}"
        );
        assert!(
            shown.contains(words) && shown.contains("5 passed, 0 failed, 1 crashed, 0 skipped"),
            "{shown}"
        );
        assert_eq!(folder.read("report.xml").unwrap().matches("<error ").count(), 1);
    }
}

pub fn a_hang_costs_one_case_and_leaves_no_process() {
    let folder = Folder::new();
    let (code, shown, verdicts, results) =
        folder.check(&format!("{CASES} -b unruly:spin --timeout 4"));
    assert_eq!((code, &*verdicts), (1, "pass timeout pass"), "{shown}");
    assert!(shown.contains("it had not ended after 4 s\n  last launch: `clue"), "{shown}");
    assert!(results[1]["replay"].as_str().unwrap().ends_with("-b unruly:spin --timeout 4"));
    assert_all_gone(&folder);
}

pub fn a_crash_in_opening_the_device_names_that_call() {
    let (_, shown, verdicts, results) =
        Folder::new().check(&format!("{CASES} -b unruly:abort-in-open"));
    assert_eq!(
        (&*verdicts, &results[2]["last_call"]),
        ("crash crash crash", &json!("find and open the device")),
        "{shown}"
    );
}

pub fn a_crash_in_listing_devices_hides_no_other_backend_and_is_not_green() {
    let folder = Folder::new();
    let run = |arguments| ended(folder.command(arguments).env("CRASH_IN_FIND", "1"));
    let cause =
        "unavailable: while it listed its devices, the worker process was killed by SIGABRT";
    for (arguments, expected, words) in [
        ("devices", 0, "scalar reference engine"),
        ("check vertex/empty", 3, "vertex/empty  pass"),
        ("check vertex/empty -b unruly", 3, "error: `unruly` is"),
    ] {
        let (code, shown) = run(arguments);
        assert!(code == expected && shown.contains(cause) && shown.contains(words), "{shown}");
    }
}

pub fn under_cargo_test_a_crash_or_a_hang_is_one_failed_test() {
    let folder = Folder::new();
    let names = CASES.split(' ').map(|case| format!("{case}::"));
    // The harness takes one filter, so the others are left out by name.
    let listed = folder.run("check --list").1;
    let others = listed
        .lines()
        .map(|case| format!("{case}::"))
        .filter(|case| names.clone().all(|name| name != *case));
    let mut command =
        folder.command(&others.map(|case| format!("--skip {case} ")).collect::<String>());
    command
        .env("ACT_AS", "tests")
        .env("COINCIDE_BACKENDS", "unruly:abort,unruly:spin")
        .env("COINCIDE_TIMEOUT", "4");
    let (code, shown) = ended(&mut command);
    assert!(code != 0 && shown.contains("4 passed; 2 failed; 0 ignored"), "{shown}");
    assert!(shown.contains("crash: clue/") && shown.contains("timeout: clue/"), "{shown}");
    assert_all_gone(&folder);

    folder.write("known.yaml", "- {case: clue, reason: unfinished}");
    let (code, shown) = ended(command.env("COINCIDE_KNOWN", "known.yaml"));
    assert!(code == 0 && shown.contains("4 passed; 0 failed; 2 ignored"), "{shown}");
}

pub fn a_crash_in_closing_the_device_is_not_green() {
    let folder = Folder::new();
    let (code, shown, verdicts, results) =
        folder.check("runtime/close vertex/empty -b unruly:abort-in-close");
    assert_eq!((code, &*verdicts), (1, "crash pass crash"), "{shown}");
    assert_eq!([&results[2]["case"], &results[2]["last_call"]], ["shutdown", "close the device"]);

    let mut tests = folder.command("vertex/empty::");
    let (code, shown) =
        ended(tests.env("ACT_AS", "tests").env("COINCIDE_BACKENDS", "unruly:abort-in-close"));
    assert!(code == 1 && shown.contains("crash: shutdown on unruly"), "{shown}");
}

pub fn a_known_crash_in_closing_hides_no_other_shards_crash() {
    let folder = Folder::new();
    folder.write("known.yaml", "- {case: shutdown, reason: it aborts}");
    for index in 1..=2 {
        let options = format!("--known known.yaml --shard {index}/2 --json {index}.json");
        folder.run(&format!(
            "check vertex/empty vertex/one-track -b unruly:abort-in-close {options}"
        ));
    }
    assert_eq!(folder.run("merge 1.json 2.json").0, 0);
    // As if the second shard had run on a driver that the entry does not cover.
    let mut second: serde_json::Value =
        serde_json::from_str(&folder.read("2.json").unwrap()).unwrap();
    second["results"][1]["verdict"] = "crash".into();
    folder.write("2.json", &second.to_string());
    assert_eq!(folder.run("merge 1.json 2.json").0, 1);
}

pub fn a_crash_of_a_placed_stage_names_its_backend() {
    let (_, shown, verdicts, _) =
        Folder::new().check(&format!("{CASES} -b scalar --place density=unruly:abort"));
    assert_eq!(verdicts, "pass crash pass", "{shown}");
    assert!(
        shown.contains("that was on unruly:abort\n  the worker's previous case was vertex/empty"),
        "{shown}"
    );
}

pub fn a_backend_cannot_skip_what_every_backend_must_do() {
    assert_eq!(
        Folder::new().check("runtime/fill runtime/groups -b unruly:unsupported").2,
        "pass fail"
    );
}

pub fn a_run_without_its_devices_replaces_an_earlier_report() {
    let folder = Folder::new();
    assert_eq!(folder.check("vertex/empty -b scalar").2, "pass");
    let (code, _, verdicts, _) =
        folder.check("vertex/empty -b scalar --expect-devices 2 --junit report.xml");
    assert_eq!((code, &*verdicts), (3, ""));
    assert!(folder.read("report.xml").unwrap().contains("<error message=\"expected 2 devices"));
    assert!(
        folder.run("diff report.json report.json").1.contains("no results: expected 2 devices")
    );
}

pub fn a_case_from_a_pipe_is_refused() {
    let folder = Folder::new();
    folder.write(
        "case.yaml",
        "format: 1\nchain: vertex\ngolden: reference\ninput: {generate: {events: 1, seed: 1}}",
    );
    let case = std::fs::File::open(folder.0.path().join("case.yaml")).unwrap();
    let (code, shown) = ended(folder.command("check /dev/stdin").stdin(case));
    assert!(code == 2 && shown.contains("/dev/stdin: each backend reads a case anew"), "{shown}");
}

/// Cases that each run one of these kernels, and then `fine`.
fn with_kernels(expectation: &str) -> Folder {
    let folder = Folder::new();
    folder.write(
        "k.cl",
        "__kernel void fine(__global int *out) { *out = 7; }
         __kernel void wild(__global int *out) { out[(long)*out << 44] = 1; }
         __kernel void spin(volatile __global int *out) { while (*out) {} }",
    );
    for kernel in ["fine", "wild", "spin"] {
        let launch =
            |kernel| format!("{{kernel: {kernel}, groups: 1, group_size: 1, args: [out]}}");
        let case = format!(
            "format: 1\nsource: k.cl\nbuffers: {{out: {{type: i32, values: [1]}}}}\nlaunches: [{}, {}]\nexpect: {{out: {expectation}}}",
            launch(kernel),
            launch("fine")
        );
        folder.write(&format!("{kernel}.yaml"), &case);
    }
    folder
}

pub fn a_kernel_that_segfaults_or_spins_on_pocl_costs_one_case() {
    let (code, shown, verdicts, results) = with_kernels("{values: [7]}")
        .check("wild.yaml spin.yaml fine.yaml -b opencl:pocl --timeout 10");
    assert_eq!((code, &*verdicts), (1, "crash timeout pass"), "{shown}");
    assert_eq!(results[0]["signal"], "SIGSEGV");
    assert!(results[0]["last_launch"].to_string().contains("wild"), "{shown}");
    assert!(
        shown.contains(
            "last launch: `fine`, 1 group of 1; `spin` before it may still have been running"
        ),
        "{shown}"
    );
}

pub fn a_crash_on_one_backend_does_not_cost_those_that_must_agree_with_it() {
    let (_, shown, verdicts, results) =
        with_kernels("agree").check("wild.yaml fine.yaml -b opencl:pocl -b sim");
    assert_eq!(verdicts, "crash fail pass pass", "{shown}");
    assert_eq!(results[1]["findings"][0]["kind"], "out-of-bounds");
}
