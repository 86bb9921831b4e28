//! JUnit files, and what else the nightly job leaves.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::Folder;

/// The class and the name of each test in a file, which must be well-formed.
fn tests_in(folder: &Folder, file: &str) -> Vec<String> {
    let text = folder.read(file);
    let document = roxmltree::Document::parse(&text).unwrap();
    let tests = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let name = |test: roxmltree::Node| {
        ["classname", "name"].map(|key| test.attribute(key).unwrap()).join(" ")
    };
    tests.map(name).collect()
}

#[test]
fn any_name_gives_well_formed_reports_and_stays_apart_from_the_others() {
    let folder = Folder::with_wrong_kernel();
    let odd = ["", " ", "\t", "\n", "\u{1}", "\u{1b}[0m", "\u{fffe}", "\u{ffff}", "]]><&\"", "ö"];
    for part in odd {
        folder.write(&format!("a{part}b.yaml"), folder.read("case.yaml"));
    }
    assert_eq!(folder.run("check . -b sim --junit r.xml --html r.html").code, 1);
    let names = HashSet::<_>::from_iter(tests_in(&folder, "r.xml"));
    assert!(names.len() == odd.len() + 1 && names.contains("sim:warp32 ./aöb.yaml"), "{names:?}");
    let page = folder.read("r.html");
    assert!(!page.contains(['\u{1}', '\u{1b}', '\u{fffe}', '\u{ffff}']));
    assert!(page.contains(r"a\u{ffff}b.yaml"));
}

#[test]
fn a_check_a_soak_and_a_benchmark_of_one_case_have_different_names() {
    let folder = Folder::with_case("");
    let names = ["check", "check --soak 1x", "bench --seconds 0.02"].map(|command| {
        folder.succeed(&format!("{command} case.yaml -b scalar --junit r.xml"));
        tests_in(&folder, "r.xml").concat()
    });
    assert_eq!(names, ["scalar case.yaml", "soak.scalar case.yaml", "bench.scalar case.yaml"]);
}

#[test]
fn a_run_in_which_nothing_could_run_has_an_error() {
    let folder = Folder::with_wrong_kernel();
    assert_eq!(folder.run("check case.yaml -b scalar --junit r.xml").code, 3);
    assert!(folder.read("r.xml").contains("<error"));
}

#[test]
fn a_night_leaves_no_earlier_report_and_sets_earlier_soak_failures_aside() {
    let folder = Folder::new();
    folder.write("broken", "#!/bin/sh\nexit 9\n");
    fs::set_permissions(folder.path("broken"), Permissions::from_mode(0o755)).unwrap();
    for name in ["check.json", "soak.html", "bench.xml", "notes.txt", "soak-failures/a-1.yaml"] {
        folder.write(&format!("reports/{name}"), "earlier");
    }
    // With only the simulator, the benchmarks are left out.
    let mut night = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nightly"));
    night.args(["reports", "history.jsonl", "sim"]).current_dir(folder.path(""));
    assert_eq!(night.env("COINCIDE", "./broken").status().unwrap().code(), Some(9));
    assert_eq!(folder.list("reports"), ["earlier-soak-failures", "notes.txt"]);
    let night = folder.list("reports/earlier-soak-failures").remove(0);
    let kept = format!("reports/earlier-soak-failures/{night}/soak-failures/a-1.yaml");
    assert_eq!(folder.read(&kept), "earlier");
}
