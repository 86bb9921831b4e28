//! Choosing cases, and the reports.

use serde_json::{Value, json};
use similar_asserts::assert_eq;

use crate::{CASE, Folder};

#[test]
fn a_case_is_a_name_its_leading_folders_a_file_or_a_folder() {
    let folder = Folder::new();
    folder.write("mine/a.yaml", CASE);
    folder.write("mine/deep/case.yaml", CASE);
    assert_eq!(
        folder.succeed("check --list runtime clue hgcal tpc vertex/"),
        folder.succeed("check --list")
    );
    assert_eq!(
        folder.succeed("check --list vertex/empty mine mine/a.yaml"),
        "vertex/empty\nmine/a.yaml\nmine/deep/case.yaml\n"
    );
    assert_eq!(
        folder.refusal("check vertex/emty"),
        "vertex/emty: no such case, file or folder; did you mean `vertex/empty`?"
    );
}

#[test]
fn a_runtime_case_has_nothing_to_bless_or_to_explain() {
    let folder = Folder::new();
    assert!(folder.refusal("bless runtime/copy").ends_with("so it has no golden to bless"));
    assert!(folder.refusal("explain runtime/copy -b scalar").contains("nothing to narrow down"));
}

#[test]
fn a_passing_run_shows_its_matrix_and_records_its_repeats() {
    let folder = Folder::new();
    let shown =
        folder.succeed("check vertex/empty vertex/dbscan -b scalar --repeat 3 --json report.json");
    let matrix = "\ncase           scalar\nvertex/empty   pass\nvertex/dbscan  pass\n\n2 passed, 0 failed, 0 skipped";
    assert!(shown.contains(matrix), "{shown}");

    let report: Value = serde_json::from_str(&folder.read("report.json")).unwrap();
    let result = &report["results"][1];
    assert_eq!(
        (&report["format"], &report["devices"][0]["backend"]),
        (&json!(1), &json!("scalar"))
    );
    assert_eq!(
        ["case", "backend", "verdict", "findings", "seed", "repeats"]
            .map(|key| result[key].clone()),
        [json!("vertex/dbscan"), json!("scalar"), json!("pass"), json!([]), json!(1), json!(3)]
    );
    assert_eq!(result["hashes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_mismatch_reaches_every_report_with_a_command_that_replays_it() {
    let (folder, name) = (Folder::new(), "it's <a> & \"b\".yaml");
    let quoted = shlex::try_quote(name).unwrap();
    folder.write(name, CASE);
    folder.succeed(&format!("bless {quoted}"));
    folder.replace(name, "0.07", "0.02");
    let run = folder.run(&format!("check {quoted} -b scalar --json r.json --junit r.xml"));
    assert_eq!(run.code, 1);

    let report: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    let (result, finding) = (&report["results"][0], &report["results"][0]["findings"][0]);
    assert_eq!([&result["case"], &result["verdict"]], [name, "fail"]);
    assert_eq!(
        [&finding["kind"], &finding["stage"], &finding["column"]],
        ["mismatch", "cluster", "density"]
    );
    let message = finding["message"].as_str().unwrap();
    assert!(run.stdout.contains(message), "{run:?}");

    let xml = folder.read("r.xml");
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failure = xml.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert_eq!(failure.attribute("message"), Some(message));
    assert_eq!(failure.parent().unwrap().attribute("name"), Some(name));

    let replayed =
        folder.run(result["replay"].as_str().unwrap().strip_prefix("coincide ").unwrap());
    assert!(replayed.code == 1 && replayed.stdout.contains(message), "{replayed:?}");
}

#[test]
fn a_report_on_standard_output_is_alone_there() {
    let run = Folder::new().run("check vertex/empty -b scalar --json -");
    assert_eq!(
        serde_json::from_str::<Value>(&run.stdout).unwrap()["results"][0]["verdict"],
        "pass"
    );
    assert!(run.stderr.contains("1 passed"), "{run:?}");
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_the_run() {
    let folder = Folder::new();
    let run = folder.run("check -b scalar --json fine.json --junit nowhere/r.xml");
    assert!(run.stderr.starts_with("error: nowhere/r.xml: cannot write it: "), "{run:?}");
    assert_eq!((run.code, &*run.stdout, folder.list(".").len()), (2, "", 0));
}

#[test]
fn a_report_replaces_neither_a_case_nor_the_other_report() {
    let folder = Folder::with_case("");
    assert_eq!(
        folder.refusal("check case.yaml --json ./case.yaml"),
        "./case.yaml: it is part of a case, and would be replaced"
    );
    assert_eq!(
        folder.refusal("check case.yaml --json a --junit ./a"),
        "./a: it is the JSON report, and would be replaced"
    );
    assert_eq!(folder.list("."), ["case.yaml", "expected.hashes", "expected.npz"]);
}

#[test]
fn a_bad_case_is_refused_with_its_place() {
    let refusals = [
        (
            "format: 1",
            "format: 2",
            "case.yaml:2:9: format: it is 2, and this coincide reads format 1",
        ),
        (
            "chain: vertex",
            "chain: vertx",
            "case.yaml:3:8: chain: there is no chain `vertx`; did you mean `vertex`?",
        ),
        (
            "seed: 3",
            "seed: x",
            "case.yaml:6:31: input.generate.seed: invalid type: string \"x\", expected a whole number, with no sign or unit",
        ),
        (
            "seed: 3",
            "sede: 3",
            "case.yaml:6:25: input.generate: unknown field `sede`, expected one of `events`, `seed`, `parameters`; did you mean `seed`?",
        ),
        (
            "0.07",
            "-1",
            "case.yaml:4:19: parameters.eps: `eps` must be a number from 0.0 to 1e30, not `-1`",
        ),
        ("0.07", "0.07, eps: 1", "case.yaml:4:13: parameters: duplicate entry with key \"eps\""),
        (
            "  generate",
            "\tgenerate",
            "case.yaml:6:1: found character that cannot start any token, while scanning for the next token; indent with spaces, not tabs",
        ),
        (
            "events: 2",
            "events: 999999",
            "case.yaml:6:22: input.generate.events: must be at most 100000",
        ),
        (
            "input:",
            "group_size: 48\ninput:",
            "case.yaml:5:13: group_size: must be one of [32, 64, 128, 256, 512, 1024]",
        ),
        (
            "input:",
            "input:\n  file: a.csv",
            "case.yaml:6:3: input: give either `generate` or `file`",
        ),
    ];
    let folder = Folder::new();
    for (old, new, message) in refusals {
        folder.write("case.yaml", CASE.replace(old, new));
        assert_eq!(folder.refusal("check case.yaml"), message);
        assert_eq!(folder.refusal("bless case.yaml"), message);
        assert_eq!(folder.list("."), ["case.yaml"]);
    }
}
