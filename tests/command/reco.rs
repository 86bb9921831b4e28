//! `coincide reco` and `coincide generate`.

use similar_asserts::assert_eq;

use crate::Folder;

/// Two interleaved events. Their numbers are exact in binary, so the fit can be done on paper:
/// each track weighs 2^14, and those beside the mean have a chi2 of 1.
const INPUT: &str = "\
event,z,ez,pt
70,1.9921875,0.0078125,1
5,0,0.0078125,1
70,2,0.0078125,2
70,2,0.0078125,0.25
70,2.0078125,0.0078125,3
";

#[test]
fn results_keep_the_inputs_event_numbers_and_order() {
    let folder = Folder::new();
    folder.write("in.csv", INPUT);
    folder.succeed("reco vertex in.csv --out new/out");
    assert_eq!(
        folder.read("new/out/vertices.csv"),
        "event,vertex,z,w,chi2,ndof,ptv2,rank\n70,0,2.0,49152.0,2.0,2,14.0,0\n"
    );
    assert_eq!(
        folder.read("new/out/tracks.csv"),
        "event,track,vertex\n70,0,0\n5,0,-1\n70,1,0\n70,2,-1\n70,3,0\n"
    );
    folder.succeed("reco vertex in.csv --out new/out --set pt_min=0.25 --set algorithm=iterative");
    assert!(folder.read("new/out/tracks.csv").contains("70,2,0\n"));
}

#[test]
fn a_file_without_rows_gives_files_without_rows() {
    let folder = Folder::new();
    folder.write("in.csv", "event,z,ez,pt\n");
    folder.succeed("reco vertex in.csv --out out");
    assert_eq!(folder.read("out/tracks.csv"), "event,track,vertex\n");
}

#[test]
fn events_come_out_whole_and_in_order_across_batches() {
    let (folder, events) = (Folder::new(), 0..40_000);
    let rows: String = events.clone().map(|event| format!("{event},{event},1,1\n")).collect();
    folder.write("in.csv", format!("event,z,ez,pt\n{rows}"));
    folder.succeed("reco vertex in.csv --out out --set min_tracks=0");
    let expected = events.map(|event| format!("{event},0,{event}.0,1.0,0.0,0,1.0,0"));
    assert!(folder.read("out/vertices.csv").lines().skip(1).eq(expected));
}

#[test]
fn bad_input_is_refused_with_its_place_and_leaves_earlier_results_alone() {
    let folder = Folder::new();
    folder.write("in.csv", INPUT);
    folder.write("number.csv", INPUT.replace("0.25", "0.2x"));
    folder.write("column.csv", INPUT.replace("ez", "dz"));
    folder.write("mine/tracks.csv", INPUT);
    folder.succeed("reco vertex in.csv --out old");
    let earlier = (folder.list("old"), folder.read("old/tracks.csv"));
    let refusals = [
        ("vertex number.csv", "number.csv:5: column `pt`: `0.2x` is not a number"),
        (
            "vertex column.csv",
            "column.csv:1: there is no column `ez` among `event`, `z`, `dz`, `pt`; the header must name event, z, ez, pt; --map picks columns",
        ),
        ("vertex none.csv", "none.csv: No such file or directory (os error 2)"),
        ("vertices in.csv", "there is no chain `vertices`; choose from vertex, clue, hgcal, tpc"),
        ("vertex in.csv --set esp=1", "--set: `esp` is not a parameter; did you mean `eps`?"),
        (
            "vertex in.csv --set eps=nan",
            "--set: `eps` must be a number from 0.0 to 1e30, not `nan`",
        ),
        (
            "vertex in.csv --set min_tracks=1.5",
            "--set: `min_tracks` must be a whole number from 0 to 2147483647, not `1.5`",
        ),
        (
            "vertex in.csv --set algorithm=k",
            "--set: `algorithm` must be one of density, dbscan, iterative, not `k`",
        ),
    ];
    for (arguments, message) in refusals {
        for out in ["old", "new"] {
            assert_eq!(folder.refusal(&format!("reco {arguments} --out {out}")), message);
        }
    }
    assert_eq!(
        folder.refusal("reco vertex mine/tracks.csv --out mine"),
        "mine/tracks.csv: it is the input, and would be replaced"
    );
    assert_eq!((folder.list("old"), folder.read("old/tracks.csv")), earlier);
    assert_eq!(
        (folder.list("mine"), &*folder.read("mine/tracks.csv")),
        (vec!["tracks.csv".into()], INPUT)
    );
    assert!(!folder.path("new").exists());
}

#[test]
fn one_result_that_cannot_be_written_keeps_the_other_from_appearing() {
    let folder = Folder::new();
    folder.write("in.csv", INPUT);
    folder.write("out/tracks.csv/file", "");
    assert!(
        folder
            .refusal("reco vertex in.csv --out out")
            .starts_with("out/tracks.csv: cannot write it")
    );
    assert_eq!(folder.list("out"), ["tracks.csv"]);
}

#[test]
fn generated_events_depend_on_the_seed_alone_and_read_back_to_their_bits() {
    let folder = Folder::with_case("");
    folder.succeed("generate vertex --out two.csv --events 2 --seed 3");
    folder.succeed("generate vertex --out five.csv --events 5 --seed 3");
    folder.succeed("generate vertex --out other.csv --events 2 --seed 4");
    assert!(folder.read("two.csv").starts_with("event,z,ez,pt,true_z,true_vertex\n0,"));
    assert!(folder.read("five.csv").starts_with(&folder.read("two.csv")));
    assert_ne!(folder.read("other.csv"), folder.read("two.csv"));

    // The hashes were recorded from the generator itself.
    folder.replace("case.yaml", "generate: {events: 2, seed: 3}", "file: two.csv");
    folder.succeed("check case.yaml -b scalar");
}

#[test]
fn a_generator_that_would_fill_the_memory_is_refused() {
    let folder = Folder::new();
    assert_eq!(
        folder
            .refusal("generate vertex --out a.csv --set vertices=1e5 --set tracks_per_vertex=1e5"),
        "--set: `tracks_per_vertex` times `vertices` must be at most 10000000"
    );
    assert!(folder.list(".").is_empty());
}
