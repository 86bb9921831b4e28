//! `coincide diff` on two reports.

use serde_json::{Value, json};
use similar_asserts::assert_eq;

use crate::Folder;

/// Each device is its backend, name and driver, with `CASE=VERDICT` or `CASE=VERDICT=REASON`.
fn report(devices: &[([&str; 3], &str)]) -> String {
    let results = devices.iter().flat_map(|([backend, ..], results)| {
        results.split(' ').map(move |result| {
            let parts: Vec<_> = result.split('=').collect();
            json!({"case": parts[0], "backend": backend, "verdict": parts[1], "reason": parts.get(2)})
        })
    });
    let listed = devices.iter().map(
        |([backend, name, driver], _)| json!({"backend": backend, "name": name, "driver": driver}),
    );
    json!({"format": 1, "devices": Vec::from_iter(listed), "results": Vec::from_iter(results)})
        .to_string()
}

#[test]
fn a_new_driver_shows_what_it_has_fixed_and_broken() {
    let folder = Folder::new();
    folder.write(
        "a.json",
        report(&[(
            ["plugin:old.so", "X1", "1.0"],
            "a=fail=short b=pass c=pass d=crash=early e=skip f=fail=same g=pass",
        )]),
    );
    folder.write(
        "b.json",
        report(&[(
            ["plugin:new.so", "X1", "1.1"],
            "a=pass b=timeout=slow c=skip=no d=crash=late e=pass f=fail=same g=pass",
        )]),
    );
    let run = folder.run("diff a.json b.json --json diff.json");
    assert_eq!(run.code, 1);
    assert_eq!(
        run.stdout,
        "before: plugin:old.so, X1 (1.0)
after:  plugin:new.so, X1 (1.1)
  broken: b (pass -> timeout)
    slow
  lost: c (pass -> skip)
    no
  changed: d (crash -> crash)
    - early
    + late
  fixed: a (fail -> pass)
    short
  new: e (skip -> pass)

1 fixed, 1 broken, 1 changed, 1 lost, 1 new, 2 unchanged
"
    );
    let written: Value = serde_json::from_str(&folder.read("diff.json")).unwrap();
    assert_eq!(
        written["backends"][0]["changes"][0],
        json!({"case": "b", "kind": "broken", "before": "pass", "after": "timeout", "message": "slow"})
    );
}

#[test]
fn renumbered_devices_are_paired_by_name_and_a_missing_one_is_a_loss() {
    let folder = Folder::new();
    folder.write(
        "a.json",
        report(&[(["opencl:0", "GPU", "1"], "a=pass"), (["opencl:1", "CPU", "2"], "a=fail")]),
    );
    folder.write("b.json", report(&[(["opencl:0", "CPU", "2"], "a=fail")]));
    let run = folder.run("diff a.json b.json");
    assert!(
        run.stdout.contains("GPU (1)\nafter:  no such backend\n  lost: a (pass -> absent)"),
        "{run:?}"
    );
    assert!(
        run.code == 1 && run.stdout.ends_with("0 fixed, 0 broken, 1 lost, 1 unchanged\n"),
        "{run:?}"
    );
}

#[test]
fn real_reports_differ_by_what_the_device_did_and_not_by_what_was_known() {
    let folder = Folder::with_case("");
    folder.write("known.yaml", "- reason: why");
    let check = |more: &str| folder.run(&format!("check case.yaml -b scalar {more}")).code;
    assert_eq!([check("--json good.json"), check("--json stale.json --known known.yaml")], [0, 1]);
    folder.replace("case.yaml", "0.07", "0.02");
    assert_eq!([check("--json bad.json"), check("--json known.json --known known.yaml")], [1, 0]);

    assert_eq!(folder.succeed("diff good.json stale.json"), "0 fixed, 0 broken, 1 unchanged\n");
    assert_eq!(folder.succeed("diff bad.json known.json"), "0 fixed, 0 broken, 1 unchanged\n");
    let broken = folder.run("diff good.json known.json").stdout;
    assert!(broken.contains("broken: case.yaml (pass -> fail)\n    stage `cluster`"), "{broken}");
}

#[test]
fn what_is_no_report_is_refused() {
    let folder = Folder::new();
    let good = report(&[(["scalar", "", ""], "a=pass")]);
    folder.write("good.json", &good);
    for (text, refusal) in [
        (
            &good[..20],
            "bad.json:1:20: this is no whole report of `coincide check --json` or `bench`: EOF",
        ),
        ("{\"format\": 2}", "bad.json: its format is 2, and this coincide reads format 1"),
        ("{\"format\": 1, \"results\": []}", "bad.json: the report has no results"),
        (&report(&[(["scalar", "", ""], "a=skip")]), "bad.json: the report has only skips"),
        (
            &report(&[(["scalar", "", ""], "a=pass a=fail")]),
            "bad.json: it has two results for a on scalar",
        ),
    ] {
        folder.write("bad.json", text);
        let message = folder.refusal("diff good.json bad.json");
        assert!(message.starts_with(refusal), "{message}");
    }
    assert_eq!(
        folder.refusal("diff good.json good.json --json good.json"),
        "good.json: it is an input, and would be replaced"
    );
}

#[test]
fn every_finding_counts_and_their_order_does_not() {
    let found = |message: &str, file: &str, line: u32| json!({"kind": "race", "message": message, "file": file, "line": line});
    let (one, two) = (found("one", "a/k.cl", 1), found("two", "a/k.cl", 2));
    let failed = |findings: Value| json!({"verdict": "fail", "findings": findings});
    let (both, pass) = (failed(json!([one, two])), json!({"verdict": "pass"}));
    for (before, after, shown) in [
        (&both, failed(json!([two, found("one", "b/k.cl", 1)])), None),
        (&both, failed(json!([one])), Some("- two (race at k.cl:2)")),
        (&both, failed(json!([one, two, two])), Some("+ two (race at k.cl:2)")),
        (&both, failed(json!([one, found("two", "a/k.cl", 3)])), Some("+ two (race at k.cl:3)")),
        (
            &both,
            json!({"verdict": "fail", "findings": [one, two], "reason": "lost"}),
            Some("+ lost"),
        ),
        (&pass, json!({"verdict": "pass", "waived": [one]}), Some("+ waived: one")),
        (&pass, json!({"verdict": "pass", "unchecked": "why"}), Some("+ the unoptimised build")),
        (&pass, json!({"verdict": "pass", "seconds": 9, "notes": [one]}), None),
    ] {
        let folder = Folder::new();
        for (name, mut result) in [("a.json", before.clone()), ("b.json", after)] {
            (result["case"], result["backend"]) = (json!("a"), json!("sim"));
            folder.write(name, json!({"format": 1, "results": [result]}).to_string());
        }
        let run = folder.run("diff a.json b.json");
        assert_eq!(run.code, i32::from(shown.is_some()), "{run:?}");
        assert!(
            shown
                .is_none_or(|shown| run.stdout.contains(shown) && run.stdout.contains("1 changed")),
            "{run:?}"
        );
    }
}

#[test]
fn a_run_that_did_not_end_well_is_not_equal_to_one_that_did() {
    let folder = Folder::new();
    folder.write("good.json", report(&[(["scalar", "", ""], "a=pass")]));
    for (key, value, problem) in [
        ("interrupted", json!(true), "the run of bad.json was interrupted"),
        ("error", json!("no disk"), "the run of bad.json ended with an error: no disk"),
        (
            "unavailable",
            json!([{"backend": "cuda", "broken": true}]),
            "`cuda` could not start in the later run",
        ),
    ] {
        let mut bad = folder.json("good.json");
        bad[key] = value;
        folder.write("bad.json", bad.to_string());
        let run = folder.run("diff good.json bad.json");
        assert!(run.code == 1 && run.stdout.contains(problem), "{run:?}");
        assert_eq!(folder.run("diff bad.json bad.json").code, i32::from(key != "unavailable"));
    }
}
