//! What has not run, or has been compared with nothing, is never a pass.

use std::fs;

use similar_asserts::assert_eq;

use crate::Folder;

const STORE: &str = "st.u32 [own], t;";

#[test]
fn a_source_that_no_backend_runs_is_a_skip_in_a_whole_run_and_in_a_merged_one() {
    let folder = Folder::with_kernel(STORE, "");
    // Without a path there is no clang, so nothing here can run OpenCL C.
    let run = |line: &str| folder.run_with(line, &[("PATH", "".into())]);
    let check = "check case.yaml vertex/empty -b scalar -b sim";
    assert_eq!(run("check case.yaml -b sim --no-skips").code, 0);
    folder.write("k.cl", "This does not compile.");
    folder.replace("case.yaml", "k.ptx", "[k.ptx, k.cl]");
    assert_eq!(run("check case.yaml -b sim --no-skips").code, 1);

    let whole = run(&format!("{check} --json whole.json"));
    let said = "skip: case.yaml (k.cl) on sim:warp32\n  no backend runs this source: ";
    assert!(whole.code == 0 && whole.stdout.contains(said), "{whole:?}");
    for index in 1..=2 {
        run(&format!("{check} --shard {index}/2 --json {index}.json"));
    }
    folder.succeed("merge 1.json 2.json --json merged.json");
    assert_eq!(folder.verdicts("merged.json"), folder.verdicts("whole.json"));
    assert_eq!(folder.verdicts("whole.json").len(), 6);
}

#[test]
fn a_named_backend_must_run_a_case_and_one_that_was_only_found_need_not() {
    let folder = Folder::with_kernel(STORE, "");
    let run = folder.run("check case.yaml -b sim -b scalar --junit report.xml");
    assert_eq!(
        (run.code, &*run.stderr),
        (3, "error: `scalar` was asked for, and has skipped every case\n")
    );
    assert!(folder.read("report.xml").contains("<error message=\"`scalar` was asked for"));
    folder.succeed("check case.yaml vertex/empty -b sim -b scalar");
    folder.succeed("check case.yaml");
}

#[test]
fn merge_holds_a_named_backend_to_the_whole_run_and_not_to_each_shard() {
    let folder = Folder::with_kernel(STORE, "");
    folder.write("other.yaml", folder.read("case.yaml"));
    for (second, code) in [("vertex/empty", 0), ("other.yaml", 3)] {
        for index in 1..=2 {
            let shard = format!("--shard {index}/2 --json {index}.json");
            folder.succeed(&format!("check case.yaml {second} -b sim -b scalar {shard}"));
        }
        assert_eq!(folder.run("merge 1.json 2.json").code, code, "{second}");
    }
}

#[test]
fn a_backend_that_a_stage_is_placed_on_must_run_it() {
    let folder = Folder::with_case("large: true\n");
    let check = "check . runtime/copy -b sim --place fit=scalar";
    let run = folder.run(check);
    assert!(run.code == 3 && run.stderr.contains("`scalar` was asked for"), "{run:?}");
    folder.succeed(&format!("{check} --large"));
}

#[test]
fn an_expect_that_compares_no_element_is_refused() {
    let with = |expect: &str| {
        let folder = Folder::with_kernel(STORE, expect);
        folder.replace("case.yaml", "buffers: {", "buffers: {none: {type: u32, len: 0}, ");
        folder
    };
    for (expect, problem) in [
        ("expect: {}", "expect: it compares no element"),
        ("expect:\n#  out: agree", "expect: it compares no element"),
        ("expect: {none: {values: []}}", "expect: it compares no element"),
        ("expect: {none: {file: none.npy}}", "expect: it compares no element"),
        ("expect: {out: agree, none: agree}", "expect.none: `none` has no elements to agree on"),
    ] {
        for command in ["check", "bless"] {
            let refusal = with(expect).refusal(&format!("{command} case.yaml -b sim"));
            assert!(refusal.starts_with("case.yaml:5:") && refusal.contains(problem), "{refusal}");
        }
    }
    for expect in ["", "expect: {out: agree, none: {values: []}}"] {
        with(expect).succeed("check case.yaml -b sim");
    }
}

#[test]
fn a_counted_view_that_is_empty_can_be_expected_but_cannot_agree() {
    let check = |offset: u32, expectation: &str| {
        let keys = format!(
            "views: {{count: {{of: out, offset: {offset}, type: u32, len: 1}}, \
             kept: {{of: out, type: u32, len: count}}}}\nexpect: {{kept: {expectation}}}"
        );
        Folder::with_kernel(STORE, &keys).check("case.yaml -b sim")
    };
    let (code, _, shown) = check(0, "agree");
    assert!(code == 1 && shown.contains("`kept` has no elements to agree on"), "{shown}");
    assert_eq!([check(0, "{values: []}").0, check(4, "agree").0], [0, 0]);
}

#[test]
fn an_output_with_nothing_to_agree_with_is_a_skip() {
    let folder = Folder::with_kernel(STORE, "expect: {out: agree}");
    let (code, result, _) = folder.check("case.yaml -b sim --schedules 1 --repeat 2");
    let reason = result["reason"].as_str().unwrap();
    assert!(code == 3 && reason.starts_with("`out` has nothing to agree with"), "{result}");
    folder.succeed("check case.yaml -b sim");
    folder.succeed("check case.yaml -b sim -b sim:wave64 --schedules 1");
}

#[test]
fn a_case_must_launch_at_least_one_group() {
    let folder = Folder::with_kernel(STORE, "expect: {out: agree}");
    folder.replace("case.yaml", "groups: 2", "groups: 0");
    assert!(folder.refusal("check case.yaml -b sim").ends_with("so no kernel has run"));
    folder.replace("case.yaml", "}]", "}, {kernel: k, groups: 1, group_size: 1, args: [out]}]");
    folder.succeed("check case.yaml -b sim");
}

/// The exit code of `case.yaml` on the simulator, when every failure is listed as known.
fn check_as_known(folder: &Folder) -> i32 {
    folder.write("known.yaml", "- {reason: the driver rounds wrongly}");
    folder.run("check case.yaml -b sim --known known.yaml").code
}

#[test]
fn a_known_failure_excuses_a_wrong_kernel_but_not_its_lost_answer() {
    let folder = Folder::with_kernel(STORE, "expect: {out: {file: out.npy}}");
    folder.succeed("bless case.yaml -b sim");
    folder.replace("k.ptx", STORE, "st.u32 [own], x;");
    assert_eq!(check_as_known(&folder), 0);
    folder.replace("case.yaml", "len: 64", "len: 65");
    assert_eq!(check_as_known(&folder), 1);
    folder.write("out.npy", "damaged");
    assert_eq!(check_as_known(&folder), 2);
    fs::remove_file(folder.path("out.npy")).unwrap();
    assert_eq!(check_as_known(&folder), 1);
}

#[test]
fn a_known_failure_excuses_a_wrong_chain_but_not_its_lost_golden() {
    let folder = Folder::with_case("");
    folder.replace("case.yaml", "0.07", "0.02");
    assert_eq!(check_as_known(&folder), 0);
    folder.write("expected.npz", "damaged");
    assert_eq!(check_as_known(&folder), 1);
    fs::remove_file(folder.path("expected.npz")).unwrap();
    assert_eq!(check_as_known(&folder), 1);
}

#[test]
fn a_known_failure_excuses_a_refused_source_but_not_a_misnamed_kernel() {
    assert_eq!(check_as_known(&Folder::with_kernel("wmma.load.a x;", "")), 0);
    let folder = Folder::with_kernel(STORE, "");
    folder.replace("case.yaml", "kernel: k", "kernel: other");
    assert_eq!(check_as_known(&folder), 2);
}
