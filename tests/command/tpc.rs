//! The chain `tpc`, whose input is a folder, and the options for stages.

use similar_asserts::assert_eq;

use crate::Folder;

const SEGMENTS: &str =
    "event,sector,parent,size,x,y,z,s,t,q\n5,3,-1,2,85,0,9,0,0,1\n5,3,0,1,85,0,9,0,0,1\n";
const LISTED: &str = "event,cluster\n5,0\n5,1\n5,2\n";
const CLUSTERS: &str = "event,sector,row,flags,y,z,charge\n8,0,0,0,0,9,1\n5,3,0,0,0,9,1\n5,3,1,0,0,9,1\n5,3,2,0,0,9,1\n5,4,9,0,0,9,1\n";

fn with_input() -> Folder {
    let folder = Folder::new();
    for (name, text) in
        [("segments", SEGMENTS), ("segment_clusters", LISTED), ("clusters", CLUSTERS)]
    {
        folder.write(&format!("in/{name}.csv"), text);
    }
    folder
}

#[test]
fn generated_events_are_merged_and_measured_against_their_truth() {
    let folder = Folder::new();
    folder.succeed(
        "generate tpc --out in --events 2 --set primaries=5 --set pt_min=1 --set pt_max=2",
    );
    assert_eq!(
        folder.list("in"),
        [
            "clusters.csv",
            "segment_clusters.csv",
            "segments.csv",
            "true_clusters.csv",
            "true_particles.csv"
        ]
    );
    let run = folder.run("reco tpc in --out out");
    assert_eq!(folder.list("out"), ["claims.csv", "track_clusters.csv", "tracks.csv"]);
    assert_eq!(
        run.stdout.lines().next(),
        Some("efficiency, %                           100.000  of 10")
    );
    assert!(
        run.stdout.contains("no data  of 0")
            && run.stderr.contains("KiB of its memory for a batch"),
        "{run:?}"
    );

    std::fs::remove_file(folder.path("in/true_clusters.csv")).unwrap();
    assert!(
        folder
            .refusal("reco tpc in --out out")
            .starts_with("in/true_clusters.csv: it is missing, and the truth")
    );
    std::fs::remove_file(folder.path("in/true_particles.csv")).unwrap();
    assert_eq!(folder.succeed("reco tpc in --out blind"), "");
    assert_eq!(folder.read("blind/tracks.csv"), folder.read("out/tracks.csv"));
}

#[test]
fn tables_are_matched_by_event_though_one_lacks_some() {
    let folder = with_input();
    folder.succeed("reco tpc in --out out");
    assert_eq!(
        folder.read("out/claims.csv"),
        "event,cluster,claim\n5,0,0\n5,1,0\n5,2,0\n5,3,0\n8,0,0\n"
    );
    assert_eq!(
        folder.refusal("reco tpc in/clusters.csv --out out"),
        "in/clusters.csv: it must be a folder with segments.csv, segment_clusters.csv, clusters.csv"
    );
}

#[test]
fn inconsistent_input_is_refused_with_its_segment_and_line() {
    for (file, old, new, refusal) in [
        (
            "segment_clusters",
            "5,2",
            "5,4",
            "segments.csv:3: event 5: segment 1 lists cluster 4, and the event has 4 clusters",
        ),
        (
            "segment_clusters",
            "5,0",
            "5,-1",
            "segments.csv:2: event 5: segment 0 lists cluster -1, and the event has 4 clusters",
        ),
        (
            "segment_clusters",
            "5,0",
            "5,2",
            "segments.csv:2: event 5: segment 0 lists cluster 1 in row 1 after one in row 2; its rows must rise",
        ),
        (
            "segment_clusters",
            "5,2",
            "5,3",
            "segments.csv:3: event 5: segment 1 is in sector 3, and lists cluster 3 of sector 4",
        ),
        (
            "segment_clusters",
            "5,2",
            "5,2\n5,2",
            "segment_clusters.csv:5: event 5: no segment has this row, since their sizes add up to 3",
        ),
        (
            "segments",
            "5,3,0",
            "5,36,0",
            "segments.csv:3: event 5: segment 1 is in sector 36, and the sectors are 0 to 35",
        ),
        (
            "segments",
            "3,0,1",
            "3,2,1",
            "segments.csv:3: event 5: segment 1 has the parent 2, and the event has 2 segments",
        ),
        (
            "segments",
            "3,0,1",
            "3,-2,1",
            "segments.csv:3: event 5: segment 1 has the parent -2, and the event has 2 segments",
        ),
        (
            "segments",
            "3,0,1",
            "3,1,1",
            "segments.csv:3: event 5: segment 1 has the parent 1, which is not a local segment",
        ),
        (
            "segments",
            "3,0,1",
            "3,0,2",
            "segments.csv:3: event 5: segment 1 has the size 2, which must be from 1 to the 1 rows that are left of `segment_clusters`",
        ),
        (
            "segments",
            "-1,2",
            "-1,0",
            "segments.csv:2: event 5: segment 0 has the size 0, which must be from 1 to the 3 rows that are left of `segment_clusters`",
        ),
        (
            "segments",
            "9,0,0,1",
            "9,2,0,1",
            "segments.csv:2: event 5: segment 0 needs a finite state, whose `s` is a sine",
        ),
        (
            "segments",
            "9,0,0,1",
            "9,0,0,nan",
            "segments.csv:2: event 5: segment 0 needs a finite state, whose `s` is a sine",
        ),
        (
            "clusters",
            "8,0,0,0,0,9",
            "8,0,0,0,0,-21",
            "clusters.csv:2: event 8: cluster 0 has the `z` -21.0, which must be on the side of sector 0, or within 20 of it",
        ),
        (
            "clusters",
            "5,4,9",
            "5,4,152",
            "clusters.csv:6: event 5: cluster 3 has the `row` 152, which must be below 152",
        ),
        (
            "clusters",
            "8,0,0,0,0",
            "8,0,0,0,nan",
            "clusters.csv:2: event 8: cluster 0 has the `y` NaN, which must be from -1e6 to 1e6",
        ),
    ] {
        let folder = with_input();
        folder.replace(&format!("in/{file}.csv"), old, new);
        assert_eq!(folder.refusal("reco tpc in --out out"), format!("in/{refusal}"));
        assert_eq!(folder.list(""), ["in"]);
    }
}

#[test]
fn a_stage_on_another_backend_gives_the_same_dump() {
    let folder = Folder::new();
    folder.succeed("generate tpc --out in --events 2");
    folder.succeed("reco tpc in --out out --dump one");
    folder
        .succeed("reco tpc in --out out --dump two -b sim --place fit=scalar --place refit=scalar");
    let files = folder.list("one");
    assert_eq!(
        (files.len(), &*files[0], &*files[1]),
        (46, "01-refit.refits.csv", "02-unpack.parts.csv")
    );
    for file in files {
        assert_eq!(folder.read(&format!("one/{file}")), folder.read(&format!("two/{file}")));
    }
    assert_eq!(folder.read("one/23-output.tracks.csv"), folder.read("out/tracks.csv"));
    assert_eq!(
        folder.refusal("reco tpc in --out out --place fitt=sim"),
        "--place: there is no stage `fitt`; did you mean `fit`?"
    );
}

#[test]
fn check_places_and_dumps_the_stages_of_any_chain() {
    let folder = Folder::new();
    let (code, result, _) =
        folder.check("vertex/one-track clue/duplicates -b sim --place fit=scalar --dump dump");
    assert_eq!(
        (code, result["replay"].as_str()),
        (0, Some("coincide check vertex/one-track -b sim:warp32 --place 'fit=scalar'"))
    );
    assert!(result["peak_bytes"].as_u64().unwrap() > 0);
    assert_eq!(
        folder.list("dump/clue/duplicates/sim-warp32"),
        ["01-density.densities.csv", "02-nearest.nearest_higher.csv", "03-label.points.csv"]
    );
    assert!(
        folder
            .read("dump/clue/duplicates/sim-warp32/01-density.densities.csv")
            .starts_with("event,index,rho\n0,0,4.0\n")
    );
    assert!(
        folder
            .refusal("check clue --place fit=scalar")
            .starts_with("--place: there is no stage `fit`")
    );
}

#[test]
fn a_case_with_bad_input_is_not_the_fault_of_a_backend() {
    let folder = with_input();
    folder.write("case.yaml", "format: 1\nchain: tpc\ngolden: reference\ninput: {file: in}\n");
    folder.succeed("check case.yaml -b scalar");
    folder.replace("in/segment_clusters.csv", "5,2", "5,4");
    assert!(
        folder
            .refusal("check case.yaml -b scalar")
            .starts_with("in/segments.csv:3: event 5: segment 1 lists")
    );
    folder.replace("case.yaml", "file: in", "file: in/segments.csv");
    assert!(
        folder.refusal("check case.yaml").starts_with("in/segments.csv: it must be a folder with")
    );
}
