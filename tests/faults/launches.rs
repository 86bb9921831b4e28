//! A case's repeats, queues and named fields.

use crate::folder::Folder;
use crate::project::{claims, project};

claims![
    a_launch_is_repeated,
    launches_on_two_queues_race_unless_one_waits,
    a_wait_for_nothing_known_is_refused,
    named_fields_get_the_offsets_of_the_source,
    swapped_missing_and_mistyped_fields_are_refused,
];

const ADD: &str = "KERNEL k(GLOBAL int *from, GLOBAL int *to) { to[T] += from[T] + 1; }";

/// A case with these `launches` of 64 work-items, after which `b[0]` must be `value`.
fn case(extension: &str, source: &str, launches: &[&str], value: i32) -> Folder {
    let launch = |keys| format!("  - {{kernel: k, groups: 1, group_size: 64, {keys}}}\n");
    let launches = String::from_iter(launches.iter().map(launch));
    let expect = format!(
        "views: {{first: {{of: b, type: i32, len: 1}}}}\nexpect: {{first: {{values: [{value}]}}}}"
    );
    project(extension, source, &format!("launches:\n{launches}{expect}"))
}

fn a_launch_is_repeated(extension: &str) {
    case(extension, ADD, &["args: [a, b], repeat: 5"], 5).succeed("check case.yaml -b sim");
    let refusal = case(extension, ADD, &["args: [a, b], repeat: 0"], 0).refusal("check case.yaml");
    assert!(refusal.contains("launches[0].repeat: it must be from 1"), "{refusal}");
}

fn launches_on_two_queues_race_unless_one_waits(extension: &str) {
    let check = |second: &str| {
        let launches = ["args: [b, a], name: fill", &format!("args: [a, b], queue: side{second}")];
        let (code, result, _) = case(extension, ADD, &launches, 2).check("case.yaml -b sim");
        (code, result["findings"].as_array().unwrap().iter().any(|it| it["kind"] == "race"))
    };
    assert_eq!(
        ["", ", after: fill", ", after: [main]"].map(check),
        [(1, true), (0, false), (0, false)]
    );
}

fn a_wait_for_nothing_known_is_refused(extension: &str) {
    for (keys, problem) in [
        ("after: fil", "did you mean `fill`"),
        ("name: main", "has this name too"),
        ("name: me, after: me", "after"),
    ] {
        let launches = ["args: [b, a], name: fill", &format!("args: [a, b], {keys}")];
        let refusal = case(extension, ADD, &launches, 2).refusal("check case.yaml");
        assert!(refusal.starts_with("case.yaml:8:") && refusal.contains(problem), "{refusal}");
    }
}

/// `Range` is aligned beyond its fields, which a list of fields would have to spell out.
const SCALE: &str = "typedef struct __attribute__((aligned(16))) { int low, high; } Range;
typedef struct { char tag; Range range; float gain; short steps[2]; } Settings;
KERNEL k(Settings own, GLOBAL const Settings *stored, GLOBAL int *out) {
  out[T] = own.range.high * own.gain + own.steps[1] + 100 * stored->range.high;
}";
const FIELDS: &str = "tag: {i8: 1}, range: {struct: {low: {i32: 2}, high: {i32: 3}}}, gain: {f32: 2}, steps: {i16: [4, 5]}";

fn with_fields(extension: &str, fields: &str) -> Folder {
    let folder =
        case(extension, SCALE, &[&format!("args: [{{struct: {{{fields}}}}}, stored, b]")], 311);
    folder.replace(
        "case.yaml",
        "buffers:\n",
        &format!("buffers:\n  stored: {{struct: {{{FIELDS}}}}}\n"),
    );
    folder
}

fn named_fields_get_the_offsets_of_the_source(extension: &str) {
    with_fields(extension, FIELDS).succeed("check case.yaml -b sim");
    if extension == "cu" {
        let source = "struct Base { int count; }; struct View : Base { int *data; };
__constant__ Base offset;
KERNEL k(View view) { view.data[T] = view.count + offset.count; }";
        let folder = case("cu", source, &["args: [{struct: {count: {i32: 4}, data: b}}]"], 7);
        folder.replace(
            "case.yaml",
            "buffers:\n",
            "buffers:\n  c: {symbol: offset, struct: {count: {i32: 3}}}\n",
        );
        folder.succeed("check case.yaml -b sim");
    }
}

fn swapped_missing_and_mistyped_fields_are_refused(extension: &str) {
    for (old, new, problem) in [
        (
            "low: {i32: 2}, high: {i32: 3}",
            "high: {i32: 3}, low: {i32: 2}",
            "low: in the source it does not come after `high`",
        ),
        ("gain: {f32: 2}, ", "", "the field `gain` is missing"),
        ("gain", "gian", "did you mean `gain`"),
        ("f32", "i32", "it is i32, and the source has a 32-bit float"),
        ("{f32: 2}", "a", "it is no pointer in the source"),
        ("[4, 5]", "[4, 5, 6]", "it has 6 bytes, and 4 in the source"),
    ] {
        let refusal =
            with_fields(extension, &FIELDS.replace(old, new)).refusal("check case.yaml -b sim");
        assert!(refusal.starts_with("case.yaml:8:") && refusal.contains(problem), "{refusal}");
    }
}
