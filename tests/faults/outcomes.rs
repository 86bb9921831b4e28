//! What the checks that need a source say, and how a case's keys and `--checks` steer them.

use serde_json::Value;

use crate::folder::Folder;
use crate::project::claims;

claims![
    memory_is_named_as_in_the_source,
    an_overrun_names_its_member,
    an_unset_variable_is_named,
    padding_is_neither_compared_nor_required,
    a_stored_nan_is_a_note_unless_forbidden,
    each_kind_of_undefined_value_has_its_own_check,
    a_buffer_is_held_to_its_access,
    schedules_are_compared_without_expect,
    explain_blames_undefined_arithmetic,
];

/// A case for a kernel of 64 work-items, in which `t` is the id and `ws` points to `Ws`. Its body starts in line 5.
fn case(extension: &str, declarations: &str, body: &str, keys: &str) -> Folder {
    let start = match extension {
        "cl" => "__kernel void k(__global Ws *ws) {\nconst int t = get_global_id(0);",
        _ => "extern \"C\" __global__ void k(Ws *ws) {\nconst int t = threadIdx.x;",
    };
    let folder = Folder::new();
    folder.write(
        &format!("k.{extension}"),
        format!(
            "#define ADD {}\n{declarations}\n{start}\n{body}\n}}",
            if extension == "cl" { "atomic_add" } else { "atomicAdd" }
        ),
    );
    let launches = "launches: [{kernel: k, groups: 1, group_size: 64, args: [data]}]";
    folder.write("case.yaml", format!("format: 1\nsource: k.{extension}\n{launches}\n{keys}"));
    folder
}

fn messages(findings: &Value) -> Vec<&str> {
    let findings = findings.as_array().into_iter().flatten();
    findings.map(|finding| finding["message"].as_str().unwrap()).collect()
}

#[track_caller]
fn expect_one(folder: &Folder, options: &str, words: &str) {
    let (code, result, shown) = folder.check(&format!("case.yaml -b sim {options}"));
    assert!(
        code == 1 && matches!(messages(&result["findings"])[..], [only] if only.contains(words)),
        "{shown}"
    );
}

#[track_caller]
fn expect_none(folder: &Folder, options: &str) {
    let (code, _, shown) = folder.check(&format!("case.yaml -b sim {options}"));
    assert_eq!(code, 0, "{shown}");
}

const NESTED: &str = "typedef struct { int total, bins[20], last; } Hist; typedef struct { char tag; Hist hist; } Ws;";
const ZEROS: &str = "buffers: {data: {type: i32, len: 64, fill: 0}}\n";

fn memory_is_named_as_in_the_source(extension: &str) {
    let folder = case(
        extension,
        NESTED,
        "ws->hist.bins[17] = t;",
        &format!("{ZEROS}expect: {{data: agree}}"),
    );
    expect_one(&folder, "--checks race", "writes `ws->hist.bins[17]`");
}

fn an_overrun_names_its_member(extension: &str) {
    let folder = case(extension, NESTED, "if (t < 21) ws[1].hist.bins[t] = t;", ZEROS);
    expect_one(&folder, "", "at `ws[1].hist.bins[20]`, and there are 20 elements");
}

fn an_unset_variable_is_named(extension: &str) {
    let body = "Hist own; for (int k = 0; k < 19; k++) own.bins[k] = k;\nif (t == 0 && own.bins[19 - ws->tag] > 5) ws->tag = 1;";
    expect_one(
        &case(extension, NESTED, body, ZEROS),
        "",
        "depends on `own.bins[19]`, which nothing has written",
    );
}

fn padding_is_neither_compared_nor_required(extension: &str) {
    let padded = "typedef struct { char tag; int value; } Ws;";
    let keys = |tag: u32| {
        format!(
            "buffers: {{data: {{type: u32, len: 2}}}}\nexpect: {{data: {{values: [{tag}, 5]}}}}"
        )
    };
    let both = "if (t == 0) ws->tag = 7, ws->value = 5;";
    expect_none(&case(extension, padded, both, &keys(0x1234_5607)), "");
    expect_one(&case(extension, padded, both, &keys(0x1234_5608)), "", "expected 8, got 7");
    let (code, _, shown) =
        case(extension, padded, "if (t == 0) ws->tag = 7;", &keys(7)).check("case.yaml -b sim");
    assert!(code == 1 && shown.contains("uninitialized: `data[1]` is never written"), "{shown}");
}

fn a_stored_nan_is_a_note_unless_forbidden(extension: &str) {
    let folder = case(
        extension,
        "typedef float Ws;",
        "const float share = ws[t] / ws[t];\nws[t] = 2 * share;",
        ZEROS,
    );
    let birth = format!("it began as a NaN at k.{extension}:5");
    for options in ["", "--schedules 1"] {
        let (code, result, shown) = folder.check(&format!("case.yaml -b sim {options}"));
        assert!(
            code == 0 && matches!(messages(&result["notes"])[..], [note] if note.contains(&birth)),
            "{shown}"
        );
    }
    expect_one(&folder, "--checks all", &birth);
    expect_one(&folder, "--checks non-finite --schedules 1", &birth);
}

fn each_kind_of_undefined_value_has_its_own_check(extension: &str) {
    let keys = "buffers: {data: {type: i32, len: 64}}";
    let folder = case(
        extension,
        "typedef int Ws;",
        "if (ws[t] == 1) ws[t] = 2;\nelse ws[t] = 100 / t;",
        keys,
    );
    expect_one(&folder, "--checks arithmetic", "a division by zero, 100 / 0");
    let (_, result, shown) = folder.check("case.yaml -b sim --checks uninitialized");
    let kinds = Vec::from_iter(
        result["findings"].as_array().unwrap().iter().map(|finding| &finding["kind"]),
    );
    assert!(!kinds.is_empty() && kinds.iter().all(|kind| *kind == "uninitialized"), "{shown}");
}

fn a_buffer_is_held_to_its_access(extension: &str) {
    let with = |body, access| {
        case(
            extension,
            "typedef int Ws;",
            body,
            &format!("buffers: {{data: {{type: i32, len: 64, fill: 0, access: {access}}}}}"),
        )
    };
    expect_none(&with("ws[t] = t;", "write_only"), "");
    expect_one(&with("ws[t] = t;", "read_only"), "", "writes `data[0]`, which is read-only");
    expect_one(&with("ws[t] += t;", "write_only"), "", "reads `data[0]`, which is write-only");
    let parts = if extension == "cl" {
        "((global int4 *)ws)[t].zy = (int2)(1, 2);"
    } else {
        "((int4 *)ws)[t].z = 1;"
    };
    expect_none(&with(&format!("if (t < 16) {parts}"), "write_only"), "");
}

fn schedules_are_compared_without_expect(extension: &str) {
    let with = |body| case(extension, "typedef int Ws;", body, ZEROS);
    expect_none(&with("ADD(ws, t);"), "");
    expect_one(&with("if (t > 0) ws[t] = ADD(ws, 1);"), "", "`data[1]`: forward order gives");
}

fn explain_blames_undefined_arithmetic(extension: &str) {
    let keys = "buffers: {data: {type: i32, len: 64, fill: 2147483647}}\nexpect: {data: agree}";
    let run = case(extension, "typedef int Ws;", "ws[t] = ws[t] + 1 > ws[t];", keys)
        .run("explain case.yaml -b sim");
    assert!(run.stdout.contains("cause: a fault in the kernel: "), "{run:?}");
}
