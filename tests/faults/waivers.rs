//! Waivers that name one fault exactly, in a case or for a whole project.

use crate::folder::Folder;
use crate::project::{claims, launch, lines, project};

claims![
    a_waived_race_hides_no_other_at_its_line,
    a_waiver_for_one_variable_or_kernel_leaves_the_others,
    a_project_waives_by_path_and_function,
    an_unused_waiver_is_reported,
    the_printed_waivers_cover_all_findings_once_they_have_reasons,
    a_bad_file_of_waivers_is_refused_with_its_line,
];

/// Line 5 races with line 4 and with line 6.
fn two_races(extension: &str) -> Folder {
    let source = "KERNEL k(GLOBAL int *a, GLOBAL int *b) {
  SHARED int early[64]; SHARED int late[64]; early[T] = 0; late[T] = 0; SYNC;
  early[T] = T;
  a[T] = early[63 - T] + late[63 - T];
  late[T] = T;
  SYNC; b[T] = late[T];
}";
    project(extension, source, &launch(1))
}

fn check(folder: &Folder, waivers: &str) -> (i32, serde_json::Value, String) {
    folder.write("waivers.yaml", format!("format: 1\nwaive: [{waivers}]"));
    folder.check("case.yaml -b sim --checks race --waivers waivers.yaml")
}

fn a_waived_race_hides_no_other_at_its_line(extension: &str) {
    let folder = two_races(extension);
    for sides in
        [format!("at: 'k.{extension}:5', with: 'k.*:4'"), "at: 'k.*:4', with: 'k.*:5'".into()]
    {
        let (code, result, shown) =
            check(&folder, &format!("{{kind: race, {sides}, reason: Meant.}}"));
        assert_eq!(
            (code, lines(&result["findings"]), lines(&result["waived"])),
            (1, vec![vec![5, 6]], vec![vec![4, 5]]),
            "{shown}"
        );
        assert!(result["replay"].as_str().unwrap().ends_with("--waivers waivers.yaml"));
    }
    let (code, result, shown) = check(&folder, "{kind: race, at: 'k.*:5', reason: Meant.}");
    assert_eq!(
        (code, lines(&result["findings"]).len(), lines(&result["waived"]).len()),
        (1, 1, 1),
        "{shown}"
    );
}

fn a_waiver_for_one_variable_or_kernel_leaves_the_others(extension: &str) {
    let source = "DEVICE void share(GLOBAL int *out) { out[0] = T; }
KERNEL k(GLOBAL int *a, GLOBAL int *b) { share(a); share(b); }
KERNEL other(GLOBAL int *a) { share(a); }";
    let launches = "launches: [{kernel: k, groups: 1, group_size: 64, args: [a, b]}, {kernel: other, groups: 1, group_size: 64, args: [a]}]";
    let folder = project(extension, source, launches);
    let left = |names: &[&str]| {
        let waiver = |names| format!("{{kind: race, at: 'k.*:2', {names}, reason: Meant.}}, ");
        let (_, result, _) = check(&folder, &String::from_iter(names.iter().map(waiver)));
        let finding = &result["findings"][0];
        ["kernel", "variable"].map(|key| finding[key].as_str().unwrap_or("none").to_owned())
    };
    assert_eq!(left(&["variable: a"]), ["k", "b"]);
    assert_eq!(left(&["kernel: k"]), ["other", "a"]);
    assert_eq!(left(&["kernel: k", "kernel: 'oth*'"]), ["none", "none"]);
}

fn a_project_waives_by_path_and_function(extension: &str) {
    let folder = two_races(extension);
    let code = |keys: &str| check(&folder, &format!("{{kind: race, {keys}, reason: Not ours.}}")).0;
    let waivers = ["at: 'k.c?:*'", "function: k", "at: 'vendor/*:*'", "function: 'scan*'"];
    assert_eq!(waivers.map(code), [0, 0, 1, 1]);
}

fn an_unused_waiver_is_reported(extension: &str) {
    let folder = two_races(extension);
    let (code, _, shown) = check(
        &folder,
        "{kind: race, kernel: k, reason: A.}, {kind: race, at: 'k.*:99', reason: B.}",
    );
    assert!(code == 0 && shown.contains("waiver 2 of waivers.yaml matches no finding"), "{shown}");
    assert_eq!(folder.json("report.json")["unused_waivers"].as_array().unwrap().len(), 1);
}

fn the_printed_waivers_cover_all_findings_once_they_have_reasons(extension: &str) {
    let folder = two_races(extension);
    let shown = folder.run("check case.yaml -b sim --print-waivers").stdout;
    let printed = &shown[shown.find("format: 1").expect(&shown)..];
    folder.write("waivers.yaml", printed);
    assert!(folder.refusal("check case.yaml -b sim --waivers waivers.yaml").contains("say why"));
    folder.write("waivers.yaml", printed.replace("\"\"", "Meant."));
    assert!(
        !folder.succeed("check case.yaml -b sim --waivers waivers.yaml").contains("no finding")
    );
}

fn a_bad_file_of_waivers_is_refused_with_its_line(extension: &str) {
    let folder = two_races(extension);
    for (waiver, problem) in [
        ("{kind: race, reason: All.}", "say where the finding is"),
        ("{kind: race, at: k.cu, reason: All.}", "write it as FILE:LINE"),
        ("{kind: misaligned, at: 'a:1', with: 'a:2', reason: R.}", "only a race has another side"),
        ("{kind: race, at: 'a:1', kernel: , reason: R.}", "kernel"),
        ("{kind: hang, kernel: k, reason: R.}", "cannot be waived"),
    ] {
        folder.write("waivers.yaml", format!("format: 1\nwaive:\n  - {waiver}"));
        let message = folder.refusal("check case.yaml -b sim --waivers waivers.yaml");
        assert!(message.starts_with("waivers.yaml:3:") && message.contains(problem), "{message}");
    }
}
