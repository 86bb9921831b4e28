//! Cases for users' own kernels. They use PTX on the simulator, which needs no compiler.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};
use similar_asserts::assert_eq;

use crate::Folder;

/// `add(in, out, term)` sets `out[i] = in[i] + term`, with the store on line 8.
const PTX: &str = "\
.version 7.0 .target sm_70 .address_size 64
.entry add(.param .u64 in, .param .u64 out, .param .u32 term) {
  .reg .b32 i, x, t; .reg .b64 a;
  mov.u32 i, %tid.x; ld.param.u32 t, [term];
  ld.param.u64 a, [in]; mad.wide.u32 a, i, 4, a; ld.global.u32 x, [a];
  add.s32 x, x, t;
  ld.param.u64 a, [out]; mad.wide.u32 a, i, 4, a;
  st.global.u32 [a], x;
}";

const CASE: &str = "\
format: 1
source: add.ptx
buffers:
  in: {type: i32, values: [3, 1, 4]}
  out: {type: i32, len: 3}
views:
  tail: {of: out, offset: 4, type: i32, len: 2}
launches:
  - kernel: add
    groups: [1]
    group_size: [3]
    args: [in, out, {i32: 10}]
expect:
  out: {values: [13, 11, 14]}
";

/// A folder with the case, after each `(old, new)` replacement.
fn folder(edits: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.write("add.ptx", PTX);
    folder.write("case.yaml", CASE);
    edits.iter().for_each(|(old, new)| folder.replace("case.yaml", old, new));
    folder
}

/// The exit code and the one result of `check` on the simulator.
fn check(folder: &Folder) -> (i32, Value) {
    let code = folder.run("check case.yaml -b sim --json r.json").code;
    (code, serde_json::from_str::<Value>(&folder.read("r.json")).unwrap()["results"][0].take())
}

#[test]
fn a_wrong_element_is_named() {
    assert_eq!(check(&folder(&[])).0, 0);
    let (code, result) = check(&folder(&[("11, 14]", "12, 14]")]));
    assert_eq!(
        (code, &result["backend"], &result["sources"]),
        (1, &json!("sim:warp32"), &json!(["add.ptx"]))
    );
    let [finding] = &result["findings"].as_array().unwrap()[..] else { panic!("{result}") };
    assert_eq!(
        finding["message"],
        "`out[1]`: expected 12, got 11, 1 apart; 1 of 3 elements differ"
    );
    assert_eq!([&finding["kind"], &finding["buffer"]], ["mismatch", "out"]);
    assert_eq!(check(&folder(&[("11, 14]", "12, 14], abs: 1")])).0, 0);
}

#[test]
fn an_element_that_is_never_written_cannot_pass() {
    let unwritten = ("group_size: [3]", "group_size: [2]");
    for expectation in ["agree", "{values: [13, 11, -842150451]}"] {
        let (code, result) = check(&folder(&[unwritten, ("{values: [13, 11, 14]}", expectation)]));
        let message = &result["findings"][0]["message"];
        assert_eq!((code, message), (1, &json!("`out[2]` is never written")));
    }
}

#[test]
fn an_element_that_is_never_written_is_no_label() {
    let edits = [
        ("group_size: [3]", "group_size: [2]"),
        ("i32, len: 3", "u32, len: 3"),
        ("14]}", "14], labels: true}"),
    ];
    assert_eq!(check(&folder(&edits)).1["findings"][0]["message"], "`out[2]` is never written");
}

#[test]
fn cases_share_an_expected_file_only_if_they_agree() {
    let folder = folder(&[("{values: [13, 11, 14]}", "{file: new/out.npy}")]);
    folder.write("other.yaml", folder.read("case.yaml"));
    folder.succeed("bless case.yaml other.yaml -b sim");
    folder.replace("case.yaml", "i32: 10", "i32: 11");
    assert_eq!(
        folder.refusal("bless case.yaml other.yaml -b sim"),
        "new/out.npy: case.yaml and other.yaml both expect it, and give different results"
    );
    assert_eq!(folder.run("check other.yaml -b sim").code, 0);
}

#[test]
fn a_count_beyond_its_view_fails_the_case() {
    let count = ("len: 2}", "len: first}\n  first: {of: out, type: i32, len: 1}");
    let (code, result) =
        check(&folder(&[count, ("out: {values: [13, 11, 14]}", "tail: {values: [11]}")]));
    assert_eq!((code, &result["reason"]), (1, &json!("`first` is 13, and `tail` has room for 2")));
}

#[test]
fn a_finding_fails_the_case_unless_it_is_waived_at_its_line() {
    let overrun = [("[3, 1, 4]", "[3, 1, 4, 1]"), ("group_size: [3]", "group_size: [4]")];
    let waived = |waiver: &str| {
        let waiver = format!("waive: [{{{waiver}, reason: meant}}]\nexpect:");
        check(&folder(&[overrun[0], overrun[1], ("expect:", &waiver)]))
    };
    let (code, result) = waived("kind: out-of-bounds, at: 'add.ptx:8'");
    assert_eq!(
        (code, &result["findings"], &result["waived"][0]["reason"]),
        (0, &json!([]), &json!("meant"))
    );
    for other in [
        "kind: race, at: 'add.ptx:8'",
        "kind: out-of-bounds, at: 'add.ptx:7'",
        "kind: out-of-bounds, at: 'dd.ptx:8'",
    ] {
        let (code, result) = waived(other);
        let finding = &result["findings"][0];
        assert_eq!((code, &finding["file"], &finding["line"]), (1, &json!("add.ptx"), &json!(8)));
    }
}

#[test]
fn bless_records_expected_files_from_the_backend_that_is_named() {
    let folder = folder(&[("{values: [13, 11, 14]}", "{file: out.npy}")]);
    assert!(
        check(&folder).1["reason"]
            .as_str()
            .unwrap()
            .starts_with("missing golden: there is no out.npy")
    );
    assert_eq!(
        folder.refusal("bless case.yaml"),
        "case.yaml: name the backend to record it from, as in `-b sim`"
    );
    assert_eq!(folder.run("bless case.yaml -b scalar").code, 3);
    assert_eq!(
        folder.succeed("bless case.yaml -b sim"),
        "case.yaml: blessed\n  wrote out.npy from sim:warp32\n"
    );
    assert_eq!(folder.succeed("bless case.yaml -b sim"), "case.yaml: unchanged\n");
    assert_eq!(check(&folder).0, 0);

    folder.replace("case.yaml", "i32: 10", "i32: 20");
    assert_eq!(check(&folder).0, 1);
    assert!(folder.succeed("bless case.yaml -b sim").contains("`out[0]`: expected 13, got 23"));

    // What was written can be read as an input, and is then not to be replaced.
    folder.replace("case.yaml", "values: [3, 1, 4]", "file: out.npy");
    assert_eq!(check(&folder).1["findings"][0]["actual"], "43");
    assert_eq!(
        folder.refusal("bless case.yaml -b sim"),
        "out.npy: it is an input of a case, and would be replaced"
    );
}

#[test]
fn bless_refuses_a_result_that_varies_or_has_a_fault() {
    for size in ["group_size: [2]", "group_size: [4]"] {
        let folder =
            folder(&[("{values: [13, 11, 14]}", "{file: out.npy}"), ("group_size: [3]", size)]);
        let run = folder.run("bless case.yaml -b sim");
        assert!(run.code == 1 && run.stderr.starts_with("error: nothing was blessed"), "{run:?}");
        assert_eq!(folder.list("."), ["add.ptx", "case.yaml"]);
    }
}

#[test]
fn a_case_is_skipped_with_what_it_lacks() {
    let folder = folder(&[("add.ptx", "add.cl")]);
    folder.write("add.cl", "");
    let run = folder.run_with("check case.yaml -b scalar -b sim", &[("PATH", PathBuf::new())]);
    assert_eq!(run.code, 3);
    assert!(run.stdout.contains("on scalar\n  the device does not run OpenCL C"), "{run:?}");
    assert!(run.stdout.contains("clang was not found; install both"), "{run:?}");
}

#[test]
fn a_large_case_runs_on_the_simulator_only_when_asked_for() {
    let folder = folder(&[("buffers:", "large: true\nbuffers:")]);
    let codes = ["check . -b sim", "check . -b sim --large", "check case.yaml -b sim"];
    assert_eq!(codes.map(|arguments| folder.run(arguments).code), [3, 0, 0]);
}

#[test]
fn bad_ptx_is_bad_input_and_the_other_cases_still_run() {
    let folder = folder(&[]);
    folder.replace("add.ptx", "add.s32", "wmma.load.a");
    let run = folder.run("check case.yaml vertex/empty -b sim");
    assert!(run.code == 2 && run.stdout.contains("1 passed, 1 failed"), "{run:?}");
    assert!(
        run.stderr
            .ends_with("add.ptx:6: the simulator does not support the instruction `wmma.load.a`\n")
    );
}

#[test]
fn a_mistake_in_the_case_is_refused_with_its_line() {
    let nested = format!("{}in{}", "{struct: [".repeat(17), "]}".repeat(17));
    for (old, new, message) in [
        ("add.ptx", "add.c", "2:9: source: `add.c` must end in .cl, .cu or .ptx"),
        ("add.ptx", "[add.ptx, add.ptx]", "2:19: source[1]: there is a source in PTX already"),
        (
            "buffers:",
            "math: strict\nbuffers:",
            "3:7: math: a .ptx source runs as it was compiled, so leave this out",
        ),
        (
            "buffers:",
            "defines: {A: 1}\nbuffers:",
            "3:10: defines: a .ptx source runs as it was compiled, so leave this out",
        ),
        (
            "i32, values",
            "int, values",
            "4:14: buffers.in.type: there is no type `int`; choose from i8, u8, i16, u16, i32, u32, i64, u64, f32, f64",
        ),
        (
            "1, 4]",
            "1, 2147483648]",
            "4:34: buffers.in.values[2]: `2147483648` is not a value of i32",
        ),
        (
            "i32, values: [3,",
            "f32, values: [1e39,",
            "4:28: buffers.in.values[0]: `1e39` is not a value of f32",
        ),
        ("1, 4]", "1, 4], len: 4", "4:43: buffers.in.len: it is 4, and there are 3 values"),
        (
            "1, 4]",
            "1, 4], fill: 0",
            "4:7: buffers.in: give only one of `values`, `file`, `fill`, `random` and `struct`",
        ),
        (
            "len: 3",
            "len: 300000000000",
            "5:25: buffers.out.len: it must be a whole number from 0 to 274877906944: the limit for a buffer is 1099511627776 bytes",
        ),
        (
            "len: 3",
            "len: 3, symbol: gain",
            "5:8: buffers.out: the program has no variable `gain`; it has none",
        ),
        (
            "offset: 4",
            "offset: 8",
            "7:9: views.tail: its 8 bytes at 8 do not fit in the 12 bytes of `out`",
        ),
        (
            "offset: 4",
            "offset: 2",
            "7:27: views.tail.offset: it counts bytes, and must be a multiple of 4",
        ),
        ("len: 2", "len: in", "7:46: views.tail.len: `in` must have one element, an integer"),
        (
            "kernel: add",
            "kernel: sub",
            "9:5: launches[0]: the program has no kernel `sub`; it has add",
        ),
        (
            "[3]\n",
            "[0]\n",
            "11:17: launches[0].group_size: give one to three whole numbers from 1 to 4294967295",
        ),
        (
            "[in, out",
            "[in, oot",
            "12:16: launches[0].args[1]: there is no buffer or view `oot`; did you mean `out`?",
        ),
        (
            "{i32: 10}",
            "10",
            "12:21: launches[0].args[2]: invalid type: integer `10`, expected a buffer's name, or a value with its type, such as `{i32: 4}`",
        ),
        ("{i32: 10}", &nested, "structs may nest at most 16 deep"),
        ("values: [13, 11, 14]", "file: out.csv", "14:15: expect.out.file: it must end in .npy"),
        ("11, 14]", "11]", "14:17: expect.out.values: there are 2, and `out` has 3"),
        (
            "14]",
            "14], agree: true",
            "14:8: expect.out: give one of `values`, `file` and `agree: true`",
        ),
    ] {
        let refusal = folder(&[(old, new)]).refusal("check case.yaml -b sim");
        assert!(refusal.starts_with("case.yaml:") && refusal.ends_with(message), "{refusal}");
    }
}

#[test]
fn a_mutated_case_or_source_is_refused_with_a_line_or_else_runs() {
    let words = &[
        "",
        "{",
        "]",
        ": ",
        "- ",
        "\n",
        "\t",
        "&a ",
        "*a",
        "!x ",
        "---\n",
        "~",
        "-1",
        "0",
        "1e30",
        "99999999999",
        "in",
        "struct",
        "len",
        "é",
    ][..];
    let edits = prop::collection::vec(
        (any::<Index>(), any::<Index>(), prop::option::of(select(words))),
        1..3,
    );
    let config = ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(
        &(select(&["case.yaml", "case.yaml", "add.ptx"][..]), edits),
        |(file, edits)| {
            let folder = folder(&[]);
            let text = folder.read(file);
            let mut parts: Vec<&str> = text
                .as_bytes()
                .chunk_by(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
                .map(|part| str::from_utf8(part).unwrap())
                .collect();
            for (here, there, word) in edits {
                let (here, there) = (here.index(parts.len()), there.index(parts.len()));
                parts[here] = word.unwrap_or(parts[there]);
            }
            folder.write(file, parts.concat());
            let run = folder.run("check case.yaml -b sim");
            let line =
                run.stderr.rsplit_once(&format!("{file}:")).or(run.stderr.split_once("case.yaml:"));
            let has_line = line
                .is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()));
            prop_assert!(matches!(run.code, 0 | 1) || run.code == 2 && has_line, "{run:?}");
            Ok(())
        },
    );
    outcome.unwrap();
}
