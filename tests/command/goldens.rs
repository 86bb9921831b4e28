//! Recording goldens, and failing when one is missing or damaged.

use std::fs;

use similar_asserts::assert_eq;

use crate::{CASE, Folder};

/// Expects `case.yaml` to fail, and returns the reason.
fn failure(folder: &Folder) -> String {
    let run = folder.run("check case.yaml -b scalar");
    assert_eq!(run.code, 1, "{run:?}");
    let (_, details) = run.stdout.split_once("fail: case.yaml on scalar\n  ").unwrap();
    details.lines().next().unwrap().to_owned()
}

/// A blessed case with its hashes in `case.yaml`, where earlier releases put them.
fn with_inline_hashes() -> Folder {
    let folder = Folder::with_case("");
    let file = folder.read("expected.hashes");
    folder.write("case.yaml", format!("{CASE}{}", &file[file.find("hashes:\n").unwrap()..]));
    fs::remove_file(folder.path("expected.hashes")).unwrap();
    folder
}

#[test]
fn a_blessed_case_passes_and_keeps_its_own_lines() {
    let folder = Folder::with_case("");
    folder.succeed("check case.yaml -b scalar");
    assert_eq!(folder.read("case.yaml"), CASE);
    assert_eq!(folder.succeed("bless case.yaml"), "case.yaml: unchanged\n");
    assert_eq!(folder.list("."), ["case.yaml", "expected.hashes", "expected.npz"]);
}

#[test]
fn blessing_again_shows_what_changes() {
    let folder = Folder::with_case("");
    folder.replace("case.yaml", "0.07", "0.02");
    let shown = folder.succeed("bless case.yaml");
    assert!(shown.contains("  changed: cluster_tracks.density, "), "{shown}");
    assert!(shown.contains("  table `cluster_tracks`, column `density`, event 0, row "), "{shown}");
    folder.succeed("check case.yaml -b scalar");
}

#[test]
fn cases_whose_names_differ_only_in_extension_keep_their_own_goldens() {
    let folder = Folder::new();
    folder.write("a.yaml", CASE);
    folder.write("a.yml", CASE.replace("seed: 3", "seed: 4"));
    folder.succeed("bless .");
    folder.succeed("check . -b scalar");
}

#[test]
fn bless_and_check_blame_the_same_line_after_the_hashes() {
    let folder = with_inline_hashes();
    folder.write("case.yaml", folder.read("case.yaml") + "larg: true\n");
    assert_eq!(folder.refusal("bless case.yaml"), folder.refusal("check case.yaml"));
}

#[test]
fn one_bad_case_keeps_all_from_being_blessed() {
    let folder = Folder::new();
    folder.write("a.yaml", CASE);
    folder.write("b.yaml", "format: [");
    assert!(folder.refusal("bless .").starts_with("./b.yaml:"));
    assert_eq!(
        (folder.list("."), &*folder.read("a.yaml")),
        (vec!["a.yaml".into(), "b.yaml".into()], CASE)
    );
}

#[test]
fn a_case_that_was_never_blessed_fails() {
    let folder = Folder::new();
    folder.write("case.yaml", CASE);
    assert_eq!(
        failure(&folder),
        "missing golden: case.yaml has no hashes; `coincide bless` records them"
    );
}

#[test]
fn a_missing_golden_fails() {
    let folder = Folder::with_case("");
    fs::remove_file(folder.path("expected.npz")).unwrap();
    assert_eq!(
        failure(&folder),
        "missing golden: there is no expected.npz; restore it, or record it with `coincide bless`"
    );
}

#[test]
fn a_cut_or_changed_golden_fails_until_it_is_blessed_again() {
    let folder = Folder::with_case("");
    let mut bytes = fs::read(folder.path("expected.npz")).unwrap();
    folder.write("expected.npz", &bytes[..bytes.len() / 2]);
    assert!(failure(&folder).starts_with("damaged golden: expected.npz: "));
    bytes[1000] ^= 1;
    folder.write("expected.npz", &bytes);
    assert!(
        failure(&folder).starts_with("damaged golden: expected.npz: array `selection.variance`: ")
    );
    folder.succeed("bless case.yaml");
    folder.succeed("check case.yaml -b scalar");
}

#[test]
fn the_golden_of_another_case_fails() {
    let (folder, other) = (Folder::with_case(""), Folder::with_case(""));
    other.replace("case.yaml", "0.07", "0.02");
    other.succeed("bless case.yaml");
    fs::copy(other.path("expected.npz"), folder.path("expected.npz")).unwrap();
    assert_eq!(
        failure(&folder),
        "damaged golden: `cluster_tracks.density` from expected.npz does not have the hash in expected.hashes"
    );
}

#[test]
fn a_changed_input_fails() {
    let folder = Folder::with_case("");
    folder.replace("case.yaml", "seed: 3", "seed: 4");
    assert!(
        failure(&folder).starts_with(
            "damaged golden: `input.offsets` does not have the hash in expected.hashes"
        )
    );
}

#[test]
fn a_large_case_keeps_only_hashes_and_is_held_to_them() {
    let folder = Folder::with_case("large: true\n");
    assert_eq!(folder.list("."), ["case.yaml", "expected.hashes"]);
    folder.succeed("check case.yaml -b scalar");
    folder.replace("expected.hashes", "ptv2: ", "ptv2: a");
    assert_eq!(
        failure(&folder),
        "damaged golden: `vertices.ptv2` from the scalar engine does not have the hash in expected.hashes"
    );
}

#[test]
fn a_built_in_case_is_blessed_only_in_a_checkout() {
    let folder = Folder::new();
    assert!(folder.refusal("bless vertex/empty").ends_with("only inside a checkout of coincide"));
    folder.write("golden/vertex/empty/case.yaml", CASE);
    folder.succeed("bless vertex/empty");
    assert_eq!(
        folder.list("golden/vertex/empty"),
        ["case.yaml", "expected.hashes", "expected.npz"]
    );
}

#[test]
fn bless_moves_inline_hashes_to_their_file_and_keeps_the_other_lines() {
    let (folder, after) =
        (with_inline_hashes(), "\n# Why it has this size.\ngroup_size: 64\n...\n");
    folder.write("case.yaml", folder.read("case.yaml") + after);
    folder.succeed("check case.yaml -b scalar");
    assert_eq!(
        folder.succeed("bless case.yaml"),
        "case.yaml: blessed\n  wrote expected.hashes\n  moved the hashes out of case.yaml\n"
    );
    assert_eq!(folder.read("case.yaml"), format!("{CASE}{after}"));
    assert_eq!(folder.read("expected.hashes"), Folder::with_case("").read("expected.hashes"));
    folder.succeed("check case.yaml -b scalar");
    assert_eq!(folder.succeed("bless case.yaml"), "case.yaml: unchanged\n");
}

#[test]
fn a_case_is_held_to_its_inline_hashes() {
    let folder = with_inline_hashes();
    folder.replace("case.yaml", "ptv2: ", "ptv2: a");
    assert!(failure(&folder).ends_with("does not have the hash in case.yaml"));
    assert!(folder.succeed("bless case.yaml").contains("  changed: vertices.ptv2\n"));
}

#[test]
fn hashes_both_inline_and_in_a_file_are_refused() {
    let folder = with_inline_hashes();
    folder.write("expected.hashes", Folder::with_case("").read("expected.hashes"));
    let refusal = folder.refusal("check case.yaml");
    assert!(refusal.contains("has hashes both here and in expected.hashes"), "{refusal}");
    assert_eq!(folder.refusal("bless case.yaml"), refusal);
}

#[test]
fn bless_mends_a_damaged_file_of_hashes_and_refuses_a_later_format() {
    let folder = Folder::with_case("");
    let whole = folder.read("expected.hashes");
    folder.write("expected.hashes", "format: 1\nhashes: [");
    assert!(folder.refusal("check case.yaml").starts_with("expected.hashes:"));
    folder.succeed("bless case.yaml");
    assert_eq!(folder.read("expected.hashes"), whole);

    folder.replace("expected.hashes", "format: 1", "format: 2");
    let message = "expected.hashes:2:9: format: it is 2, and this coincide reads format 1";
    assert_eq!(folder.refusal("check case.yaml"), message);
    assert_eq!(folder.refusal("bless case.yaml"), message);
}

#[test]
fn a_file_of_hashes_is_part_of_its_case_and_is_no_case_itself() {
    let folder = Folder::new();
    folder.write("a.yaml", CASE);
    folder.write("a.yml", CASE);
    folder.succeed("bless .");
    let listed = folder.run("check . --list");
    assert_eq!((&*listed.stdout, &*listed.stderr), ("./a.yaml\n./a.yml\n", ""));
    for (case, hashes) in [("a.yaml", "a.expected.hashes"), ("a.yml", "a.yml.expected.hashes")] {
        assert_eq!(
            folder.refusal(&format!("check {case} --json {hashes}")),
            format!("{hashes}: it is part of a case, and would be replaced")
        );
    }
}
