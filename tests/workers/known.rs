//! `--known`.

use serde_json::json;

use crate::{CASES, Folder};

const LIST: &str = "- {case: tpc, reason: another}\n- {case: clue, backend: unruly, driver: unruly 1, reason: not <done>}";

pub fn a_known_failure_still_runs_and_fails_nothing() {
    let folder = Folder::new();
    folder.write("known.yaml", LIST);
    let arguments =
        format!("{CASES} -b unruly:abort --known known.yaml --no-skips --junit report.xml");
    let (code, shown, verdicts, results) = folder.check(&arguments);
    assert_eq!((code, &*verdicts), (0, "pass known pass"), "{shown}");
    assert_eq!(results[1]["known"], json!({"verdict": "crash", "reason": "not <done>"}));
    assert_eq!(results[1]["signal"], "SIGABRT");
    assert!(
        shown.contains("  expected: not <done>\n") && shown.contains("1 known to fail"),
        "{shown}"
    );
    assert!(
        folder.read("report.xml").unwrap().contains("<skipped message=\"known: not &lt;done&gt;\"")
    );

    for (narrower, verdict) in
        [("1.1", "crash"), ("1, verdict: fail", "crash"), ("1, verdict: crash", "known")]
    {
        folder.write("known.yaml", &LIST.replace("unruly 1", &format!("unruly {narrower}")));
        assert_eq!(folder.check(&arguments).2, format!("pass {verdict} pass"));
    }
}

pub fn a_known_failure_that_starts_passing_fails_the_run() {
    let folder = Folder::new();
    folder.write("known.yaml", LIST);
    let (code, shown, verdicts, results) =
        folder.check(&format!("{CASES} -b unruly:mended --known known.yaml"));
    assert_eq!((code, &*verdicts), (1, "pass fail pass"));
    assert!(
        shown.contains("it passes, and entry 2 of known.yaml expects it to fail: not <done>"),
        "{shown}"
    );
    assert_eq!(folder.run(&results[1]["replay"].as_str().unwrap()["coincide".len()..]).0, 1);
}

pub fn a_bad_list_is_refused_at_its_line() {
    let folder = Folder::new();
    for (list, refusal) in [
        ("- {case: clue}", "known.yaml:1:3: .[0]: missing field `reason`"),
        ("- reason: why\n  drivr: pocl", "did you mean `driver`?"),
        ("- reason: why\n- reason: ' '", "known.yaml:2:11: .[1].reason: it is empty"),
        ("- reason: why\n  case:", "known.yaml:2:8: .[0].case: it is empty"),
        ("case: clue\nreason: why", "known.yaml:1:1: it must be a list"),
        (
            "format: 2\nknown: []",
            "known.yaml:1:9: format: it is 2, and this coincide reads format 1",
        ),
    ] {
        folder.write("known.yaml", list);
        let (code, shown) = folder.run("check vertex/empty -b scalar --known known.yaml");
        assert!(code == 2 && shown.contains(refusal), "{shown}");
    }
    folder.write("known.yaml", "# Nothing is known to fail.\n");
    assert_eq!(folder.run("check vertex/empty -b scalar --known known.yaml").0, 0);
    assert_eq!(folder.run("check vertex/empty --known known.yaml --json known.yaml").0, 2);
}
