//! The files of `formats/kinds.C`, in which ROOT has stored each kind of value in two ways, and of
//! `formats/structure.C`.

use crate::Folder;

fn with_files() -> Folder {
    let folder = Folder::new();
    folder.write("tree.root", include_bytes!("../formats/kinds-tree.root"));
    folder.write("rntuple.root", include_bytes!("../formats/kinds-rntuple.root"));
    folder.write("encoded.root", include_bytes!("../formats/kinds-encoded.root"));
    folder.write("decoded.root", include_bytes!("../formats/kinds-decoded.root"));
    folder.write("histograms.root", include_bytes!("../formats/kinds-histograms.root"));
    folder.write("more.root", include_bytes!("../formats/kinds-histograms-more.root"));
    folder
}

#[test]
fn strings_containers_and_packed_floats_of_a_tree_are_what_root_reads() {
    let shown = with_files().succeed("diff tree.root rntuple.root --map hits=hit_count");
    assert!(shown.ends_with("equal: 372 values compared, in 1 table\n"), "{shown}");
}

#[test]
fn each_type_of_an_rntuples_columns_is_what_root_reads() {
    let shown = with_files().succeed("diff encoded.root decoded.root");
    assert!(shown.ends_with("equal: 1017 values compared, in 1 table\n"), "{shown}");
}

#[test]
fn a_chain_takes_packed_floats_and_refuses_lists_of_lists() {
    let folder = with_files();
    let reco = |file: &str, z: &str| {
        format!(
            "reco vertex {file}.root --out {file} --map z={z} --map ez=hits.charge --map pt=half --map hits=n"
        )
    };
    folder.succeed(&reco("tree", "hits.phi"));
    folder.succeed(&reco("rntuple", "hits.phi"));
    folder.succeed("diff tree rntuple");
    for file in ["tree", "rntuple"] {
        assert!(folder.refusal(&reco(file, "cube")).contains("`cube` holds lists of lists"));
    }
}

#[test]
fn histograms_are_compared_bin_by_bin() {
    let folder = with_files();
    let run = folder.run("diff histograms.root more.root");
    for expected in [
        "`content` (f32): 1 of 4 rows differ\n    first: row 3: 0.0 and 0.5,",
        "`sumw2` (f64): 1 of 4 rows differ\n    first: row 3: 0.0 and 0.25,",
        "`content` (i64): 1 of 36 rows differ\n    first: row 18: 3 and 4\n",
        "`bin_entries` (f64): 1 of 12 rows differ\n    first: row 7: 3.0 and 4.0,",
        "`x.labels` (text): 1 of 1 rows differ\n    first: row 0: far and outer\n",
        "`error option`: nothing in A, `1` in B",
        "`maximum`: nothing in A, `77` in B",
        "`x/first bin`: nothing in A, `2` in B",
    ] {
        assert!(run.code == 1 && run.stdout.contains(expected), "{expected}\n{}", run.stdout);
    }
    let line = "diff histograms.root more.root --exclude cube --exclude map --exclude profile";
    folder.succeed(&format!("{line} --ignore x.labels --abs 1"));
    // These options are for tables, and hide no difference in a histogram.
    for options in ["--columns x.edges", "--unordered", "--labels content"] {
        assert_eq!(folder.run(&format!("{line} {options}")).code, 1, "{options}");
    }
}

#[test]
fn the_structure_around_a_trees_values_is_compared() {
    let folder = Folder::new();
    folder.write("a.root", include_bytes!("../formats/structure-a.root"));
    folder.write("b.root", include_bytes!("../formats/structure-b.root"));
    for (tree, code, expected) in [
        ("swapped", 1, "column `gen.px` (f32): 1 of 1 rows differ"),
        ("reordered", 0, "equal: 2 values compared"),
        ("renamed", 1, "`px/parent`: `gen` in A, `reco` in B"),
        ("shape", 1, "`m[] (lengths)`"),
        ("weighted", 1, "`weight`: `0.5` in A, nothing in B"),
        ("boundaries", 1, "1 of 3 rows of A have no match"),
        ("packed", 0, "equal: 12 values compared"),
        ("described", 1, r"`along x\nin GeV` in A, `along x\nin MeV` in B"),
    ] {
        let run = folder.run(&format!("diff a.root b.root --tree {tree}"));
        assert!(run.code == code && run.stdout.contains(expected), "{tree}: {}", run.stdout);
    }
}
