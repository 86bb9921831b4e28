//! A project with old findings, its baseline, and its findings as SARIF.

use serde_json::json;

use crate::folder::Folder;
use crate::project::{claims, launch, lines, project};

claims![
    only_a_new_fault_fails_after_lines_have_moved,
    a_copy_of_an_old_faulty_line_is_new,
    a_wrong_result_is_never_old,
    an_old_fault_excuses_no_other_file_kernel_or_check,
    shards_together_give_the_baseline_and_the_coverage_of_one_run,
    sarif_tells_new_from_old_and_waived,
];

const CHECK: &str = "case.yaml -b sim --checks race,out-of-bounds --baseline old.json";
const OVERRUN: &str = "  b[T + 200] = 1;\n";

/// It has a race in line 3 and an overrun in line 4, and its report is `old.json`.
fn old_project(extension: &str) -> (Folder, String) {
    let source =
        format!("KERNEL k(GLOBAL int *a, GLOBAL int *b) {{\n  a[0] = T;\n{OVERRUN}  // More.\n}}");
    let folder = project(extension, &source, &launch(1));
    assert_eq!(folder.run("check case.yaml -b sim --json old.json").code, 1);
    (folder, format!("k.{extension}"))
}

fn only_a_new_fault_fails_after_lines_have_moved(extension: &str) {
    let (folder, file) = old_project(extension);
    folder.replace(&file, "KERNEL", "// Two lines\n// of comment.\nKERNEL");
    folder.replace(&file, "a[0] = T;", "  a[0]=T; // Reformatted.");
    let (code, result, shown) = folder.check(CHECK);
    assert!(code == 0 && shown.contains("2 old findings still there, and 0 gone"), "{shown}");
    assert_eq!(lines(&result["old_findings"]), [vec![5, 5], vec![6]]);

    folder.replace(&file, OVERRUN, "\n");
    folder.replace(&file, "// More.", "a[1] = T;");
    let (code, result, shown) = folder.check(CHECK);
    assert_eq!((code, lines(&result["findings"])), (1, vec![vec![7, 7]]), "{shown}");
    assert!(
        shown.contains("1 old finding still there, and 1 gone\n  gone: out-of-bounds"),
        "{shown}"
    );

    // The report of a run with a baseline is a baseline too.
    folder.write("old.json", folder.read("report.json"));
    assert_eq!(folder.check(CHECK).0, 0);
}

fn a_copy_of_an_old_faulty_line_is_new(extension: &str) {
    let (folder, file) = old_project(extension);
    folder.replace(&file, OVERRUN, &OVERRUN.repeat(2));
    let (code, result, shown) = folder.check(CHECK);
    assert_eq!((code, lines(&result["findings"]).len()), (1, 1), "{shown}");
}

fn a_wrong_result_is_never_old(extension: &str) {
    let keys = format!(
        "{}\nviews: {{v: {{of: a, type: i32, len: 1}}}}\nexpect: {{v: {{values: [7]}}}}",
        launch(1)
    );
    let folder = project(extension, "KERNEL k(GLOBAL int *a, GLOBAL int *b) { a[T] = 1; }", &keys);
    assert_eq!(folder.run("check case.yaml -b sim --json old.json").code, 1);
    assert_eq!(folder.check(CHECK).0, 1);
}

fn shards_together_give_the_baseline_and_the_coverage_of_one_run(extension: &str) {
    let (folder, file) = old_project(extension);
    folder.write("second.yaml", folder.read("case.yaml"));
    folder.replace(&file, OVERRUN, "");
    let run = "check case.yaml second.yaml -b sim --baseline old.json";
    folder.succeed(&format!("{run} --coverage whole.info"));
    for index in 1..=2 {
        folder.succeed(&format!(
            "{run} --shard {index}/2 --coverage {index}.info --json {index}.json"
        ));
    }
    assert!(folder.succeed("merge 1.json 2.json --coverage merged.info").contains("and 1 gone"));
    assert_eq!(folder.read("merged.info"), folder.read("whole.info"));
}

fn sarif_tells_new_from_old_and_waived(extension: &str) {
    let (folder, file) = old_project(extension);
    folder.replace(&file, "// More.", "a[1] = T;");
    folder.write(
        "waivers.yaml",
        "format: 1\nwaive: [{kind: out-of-bounds, kernel: k, reason: Spare room.}]",
    );
    let results = || {
        assert_eq!(folder.check(&format!("{CHECK} --waivers waivers.yaml --sarif out.sarif")).0, 1);
        folder.json("out.sarif")["runs"][0]["results"].as_array().unwrap().clone()
    };
    let before = results();
    let facts = before.iter().map(|it| {
        let place = &it["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], file);
        json!([
            it["ruleId"],
            place["region"]["startLine"],
            it["baselineState"],
            it["suppressions"][0]["justification"]
        ])
    });
    assert_eq!(
        json!(Vec::from_iter(facts)),
        json!([
            ["race", 5, "new", null],
            ["race", 3, "unchanged", null],
            ["out-of-bounds", 4, null, "Spare room."]
        ])
    );
    folder.replace(&file, "KERNEL", "\nKERNEL");
    assert!(
        results()
            .iter()
            .zip(before)
            .all(|(now, then)| now["partialFingerprints"] == then["partialFingerprints"])
    );
}

fn an_old_fault_excuses_no_other_file_kernel_or_check(extension: &str) {
    let source = "DEVICE void put(GLOBAL int *out) { out[T + 200] = 1; }
KERNEL k(GLOBAL int *a, GLOBAL int *b) { SHARED int unset[64]; put(a); if (unset[T]) a[T] = 2; }
KERNEL caller(GLOBAL int *a) { put(a); }
KERNEL append(GLOBAL int *b) { b[1 + ADD(b, 1)] = T; }";
    let folder = project(extension, source, &launch(1));
    let (case, file) = (folder.read("case.yaml"), format!("k.{extension}"));
    let check = |path: &str, kernel: &str| {
        let more = format!("}}, {{kernel: {kernel}, groups: 1, group_size: 64, args: [b]}}]");
        folder.write(&format!("{path}/{file}"), folder.read(&file));
        folder.write(&format!("{path}/language.h"), folder.read("language.h"));
        folder.write(
            &format!("{path}/c.yaml"),
            if kernel.is_empty() { case.clone() } else { case.replace("}]", &more) },
        );
        let baseline = if folder.path("old.json").exists() { "--baseline old.json" } else { "" };
        let result = folder.check(&format!("{path}/c.yaml -b sim {baseline}")).1;
        let mut kinds = Vec::from_iter(
            result["findings"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap()),
        );
        kinds.sort();
        kinds.join(" ")
    };
    check("one", "");
    folder.write("old.json", folder.read("report.json"));
    let kinds = [("one", ""), ("one", "caller"), ("one", "append"), ("two", "")]
        .map(|(path, kernel)| check(path, kernel));
    assert_eq!(kinds, ["", "out-of-bounds", "order-dependence", "out-of-bounds uninitialized"]);
}
