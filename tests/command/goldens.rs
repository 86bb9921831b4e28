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

#[test]
fn a_blessed_case_passes_and_keeps_its_own_lines() {
    let folder = Folder::with_case("");
    folder.succeed("check case.yaml -b scalar");
    assert!(folder.read("case.yaml").starts_with(&format!("{CASE}hashes:\n")));
    assert_eq!(folder.succeed("bless case.yaml"), "case.yaml: unchanged\n");
    assert_eq!(folder.list("."), ["case.yaml", "expected.npz"]);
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
    let folder = Folder::with_case("");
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
        "damaged golden: `cluster_tracks.density` from expected.npz does not have the hash in case.yaml"
    );
}

#[test]
fn a_changed_input_fails() {
    let folder = Folder::with_case("");
    folder.replace("case.yaml", "seed: 3", "seed: 4");
    assert!(
        failure(&folder)
            .starts_with("damaged golden: `input.offsets` does not have the hash in case.yaml")
    );
}

#[test]
fn a_large_case_keeps_only_hashes_and_is_held_to_them() {
    let folder = Folder::with_case("large: true\n");
    assert_eq!(folder.list("."), ["case.yaml"]);
    folder.succeed("check case.yaml -b scalar");
    folder.replace("case.yaml", "ptv2: ", "ptv2: a");
    assert_eq!(
        failure(&folder),
        "damaged golden: `vertices.ptv2` from the scalar engine does not have the hash in case.yaml"
    );
}

#[test]
fn a_built_in_case_is_blessed_only_in_a_checkout() {
    let folder = Folder::new();
    assert!(folder.refusal("bless vertex/empty").ends_with("only inside a checkout of coincide"));
    folder.write("golden/vertex/empty/case.yaml", CASE);
    folder.succeed("bless vertex/empty");
    assert_eq!(folder.list("golden/vertex/empty"), ["case.yaml", "expected.npz"]);
}
