//! Users' files as the input of `reco` and `adopt`.

use std::fs;

use similar_asserts::assert_eq;

use crate::Folder;

fn with_tree() -> Folder {
    let folder = Folder::new();
    folder.write("in.root", include_bytes!("../formats/made-by-root.root"));
    folder
}

#[test]
fn every_kind_of_branch_gives_the_values_that_root_was_given() {
    let folder = with_tree();
    let tracks = (0..50).flat_map(|entry| {
        (0..entry % 4)
            .map(move |track| format!("{entry},{},0.5\n", entry as f32 + track as f32 / 4.0))
    });
    folder.write("tracks.csv", format!("event,z,ez\n{}", String::from_iter(tracks)));
    for branch in ["counted", "vector", "rvec", "particles.fVz"] {
        let shown = folder.succeed(&format!(
            "diff tracks.csv in.root --map z={branch} --map ez=record.ez --columns z,ez --ignore-empty"
        ));
        assert!(shown.ends_with("equal: 146 values compared, in 1 table\n"), "{shown}");
    }
    let pairs = (0..50).map(|entry| format!("{entry},{entry}\n{entry},{}\n", -entry));
    folder.write("pairs.csv", format!("event,fixed\n{}", String::from_iter(pairs)));
    folder.succeed("diff pairs.csv in.root --columns fixed");
}

#[test]
fn columns_that_do_not_fit_are_refused_with_the_cause() {
    let folder = with_tree();
    for (options, message) in [
        (
            "--map z=vektor",
            "in.root: there is no column `vektor` among `n`, `counted`, `vector`, `rvec`,",
        ),
        (
            "--map z=vector --map pt=fixed",
            "in.root: entry 0: the list `vector` has 0 values, and `fixed` has 2",
        ),
        (
            "--map z=vector --map pt=n --map event=n",
            "in.root: entry 4: an earlier entry is event 0 too",
        ),
        (
            "--map z=vector --map pt=n --map event=vector",
            "in.root: `vector` must have one number for each entry",
        ),
        (
            "--map z=vector --map pt=n --map hits=rvec",
            "in.root: entry 2: column `rvec`: 2.25 is not a whole number",
        ),
        ("--map z=n --map pt=n", "in.root: there is no column `event` among"),
        ("--tree Event", "in.root: there is no tree `Event` among `Events`"),
        ("--map zz=n", "--map: there is no input column `zz`; did you mean `z`?"),
        ("--map hits=n*2", "--map: `hits` holds whole numbers, and takes no factor"),
    ] {
        let refusal = folder.refusal(&format!("reco vertex in.root --out new/out {options}"));
        assert!(refusal.starts_with(message) && !folder.path("new").exists(), "{refusal}");
    }
}

#[test]
fn a_factor_converts_units() {
    let folder = Folder::new();
    folder.write("mm.csv", "id,z/mm,error,mev\n4,20,0.078125,1000\n");
    let map = "--map event=ID --map z=z/mm*0.1 --map ez=error/10 --map pt=mev/1e3";
    folder.succeed(&format!("reco vertex mm.csv --out out --set min_tracks=0 {map}"));
    assert_eq!(folder.read("out/vertices.csv").lines().nth(1), Some("4,0,2.0,16384.0,0.0,0,1.0,0"));
}

#[test]
fn an_event_that_goes_on_many_batches_later_is_still_one_event() {
    let folder = Folder::new();
    let rows: String = (0..40_000).map(|event| format!("{event},1,1,1\n")).collect();
    folder.write("in.csv", format!("event,z,ez,pt\n{rows}0,9,1,1\n"));
    folder.succeed("reco vertex in.csv --out out --set min_tracks=0");
    let tracks = folder.read("out/tracks.csv");
    assert!(tracks.lines().count() == 40_002 && tracks.ends_with("\n39999,0,0\n0,1,1\n"));
    assert_eq!(folder.list("out"), ["tracks.csv", "vertices.csv"]);
}

#[test]
fn the_tables_of_one_input_may_differ_in_format_and_in_the_order_of_their_events() {
    let folder = Folder::new();
    for format in ["csv", "npz", "parquet"] {
        folder.succeed(&format!(
            "generate tpc --events 3 --set primaries=10 --out {format} --format {format}"
        ));
        folder.succeed(&format!("reco tpc {format} --out {format}-out --format {format}"));
        folder.succeed(&format!("diff csv-out {format}-out"));
    }
    let clusters = folder.read("csv/clusters.csv");
    let mut lines = Vec::from_iter(clusters.lines());
    lines[1..].sort_by_key(|line| !line.starts_with("2,"));
    folder.write("npz/clusters.csv", lines.join("\n"));
    assert!(folder.refusal("reco tpc npz --out mixed").contains("is the same table"));
    fs::remove_file(folder.path("npz/clusters.npz")).unwrap();
    folder.succeed("reco tpc npz --out mixed");
    folder.succeed("diff csv-out mixed");
}

#[test]
fn an_adopted_file_is_a_case_that_needs_nothing_outside_its_folder() {
    let folder = with_tree();
    folder.succeed("generate tpc --events 3 --set primaries=10 --out tpc --format parquet");
    folder.succeed("generate hgcal --events 1 --out hits.npz");
    folder.write("aged.yaml", include_str!("../../chains/conditions/aged.yaml"));
    let adopt = "adopt vertex in.root --map z=vector --map pt=n --set min_tracks=0 --events 9 --out mine/root";
    for command in [
        adopt,
        "adopt tpc tpc --out mine/tpc",
        "adopt hgcal hits.npz --set conditions=aged.yaml --out mine/hgcal",
    ] {
        folder.succeed(command);
    }
    assert_eq!(
        folder.refusal(adopt),
        "mine/root: it is not empty; a case needs a folder of its own"
    );
    fs::remove_file(folder.path("aged.yaml")).unwrap();
    assert!(folder.succeed("check mine -b scalar -b sim").contains("6 passed"));
    assert!(folder.succeed("bless mine").lines().all(|line| line.ends_with("unchanged")));

    // A case can also read the file itself. It has further events, so its hashes differ.
    folder.replace(
        "mine/root/case.yaml",
        "file: input.npz",
        "{file: ../../in.root, tree: Events, map: {z: vector, pt: n}}",
    );
    assert_eq!(folder.run("check mine/root -b scalar").code, 1);
    folder.succeed("bless mine/root");
    folder.succeed("check mine/root -b sim");
}

#[test]
fn one_event_number_in_two_runs_is_refused() {
    let folder = Folder::new();
    folder.write("in.csv", "run,event,z,ez,pt\n1,7,1,1,1\n2,8,1,1,1\n1,7,1,1,1\n2,7,1,1,1\n");
    let refusal = folder.refusal("reco vertex in.csv --out out");
    assert!(refusal.starts_with("in.csv:5: event 7 is in run 2 and in another"), "{refusal}");
}

#[test]
fn a_windows_1252_comment_does_no_harm_and_survives_blessing() {
    let folder = Folder::new();
    let comment = b"# Gr\xf6\xdfe \x96 5 \xb5m\n";
    folder.write("case.yaml", [comment, crate::folder::CASE.as_bytes()].concat());
    folder.succeed("bless case.yaml");
    assert!(fs::read(folder.path("case.yaml")).unwrap().starts_with(comment));
    folder.succeed("check case.yaml -b scalar");

    let folder = Folder::with_kernel(
        "st.global.u32 [own], 0; ret;",
        &format!("expect: {{out: {{values: {:?}}}}}", [0; 64]),
    );
    folder.write("k.ptx", [b"//", &comment[..], folder.read("k.ptx").as_bytes()].concat());
    folder.succeed("check case.yaml -b sim");
}

#[test]
fn cells_and_names_that_differ_only_in_bytes_that_are_not_utf_8_differ() {
    let folder = Folder::new();
    folder.write("a.csv", b"n\xe4me,x\nM\xfcller,1\n");
    folder.write("cell.csv", b"n\xe4me,x\nM\xf6ller,1\n");
    folder.write("name.csv", b"n\xf6me,x\nM\xfcller,1\n");
    folder.succeed("diff a.csv a.csv");
    let run = folder.run("diff a.csv cell.csv");
    assert!(run.code == 1 && run.stdout.contains(r"M\xfcller and M\xf6ller"), "{run:?}");
    assert_eq!(folder.run("diff a.csv name.csv").code, 1);
}
