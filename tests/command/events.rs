//! Events keep their identity on the way through `reco`.

use similar_asserts::assert_eq;

use crate::Folder;

/// Three points for `clue`, with a further column.
fn points(name: &str, [a, b, c]: [&str; 3]) -> Folder {
    let folder = Folder::new();
    folder.write(
        "in.csv",
        format!("{name},x,y,layer,weight\n{a},0,0,0,5\n{b},1,0,0,1\n{c},0,1,0,5\n"),
    );
    folder
}

fn events(folder: &Folder, options: &str) -> String {
    folder.succeed(&format!("reco clue in.csv --out out {options}"));
    let rows = folder.read("out/points.csv");
    Vec::from_iter(rows.lines().skip(1).flat_map(|row| row.split(',').next())).join(" ")
}

#[test]
fn a_column_that_may_number_the_events_is_not_passed_over() {
    for (name, cells) in [
        ("entry", ["4", "4", "7"]),
        ("Info.eventNumber", ["4", "4", "4"]),
        ("iEvt", ["4", "5", "6"]),
        ("shot", ["4", "7", "4"]),
        ("run", ["4", "5", "6"]),
    ] {
        let folder = points(name, cells);
        let refusal = folder.refusal("reco clue in.csv --out out");
        assert!(refusal.contains(&format!("give --map event={name} if it does")), "{refusal}");
        assert!(!folder.path("out").exists());
        assert_eq!(events(&folder, &format!("--map event={name}")), cells.join(" "));
        assert_eq!(events(&folder, "--map event=@none"), "0 0 0");
    }
}

#[test]
fn a_column_that_may_name_the_events_is_not_passed_over() {
    for (name, cells) in [
        ("frame", ["a", "a", "b"]),
        ("shot", ["7", "7", "7b"]),
        ("event_name", ["A", "A", "B"]),
        ("event_id_str", ["r1_e1", "r1_e2", "r1_e3"]),
    ] {
        let folder = points(name, cells);
        let refusal = folder.refusal("reco clue in.csv --out out");
        assert!(refusal.contains(&format!("`{name}` may name the events")), "{refusal}");
        assert_eq!(events(&folder, "--map event=@none"), "0 0 0");
    }
}

#[test]
fn a_generated_event_needs_no_number() {
    let folder = Folder::new();
    folder.succeed("generate clue --events 1 --out numbered.csv");
    let rows = folder.read("numbered.csv");
    let bare = rows.split_inclusive('\n').map(|row| row.split_once(',').unwrap().1);
    folder.write("in.csv", String::from_iter(bare));
    assert!(events(&folder, "").split(' ').all(|event| event == "0"));
}

#[test]
fn columns_that_put_no_rows_into_groups_do_no_harm() {
    for (name, cells) in [
        ("", ["0", "1", "2"]),
        ("run", ["4", "4", "4"]),
        ("time", ["1", "1", "2.5"]),
        ("note", ["a", "b", "c"]),
        ("note", ["", "", "b"]),
        ("event_name", ["a", "a", "a"]),
        ("true_cluster", ["0", "0", "1"]),
    ] {
        assert_eq!(events(&points(name, cells), ""), "0 0 0", "{name}");
    }
}

#[test]
fn one_event_number_in_two_sets_of_events_is_refused() {
    for (name, [one, other]) in
        [("luminosityBlock", ["1", "2"]), ("runNumber", ["1", "2"]), ("file", ["a.root", "b.root"])]
    {
        let cells = |event| [format!("{one},7"), format!("{one},7"), format!("{other},{event}")];
        let with =
            |event| points(&format!("{name},event"), cells(event).each_ref().map(|cell| &**cell));
        let refusal = with(7).refusal("reco clue in.csv --out out");
        assert!(
            refusal.starts_with("in.csv:4: event 7 is in") && refusal.contains(name),
            "{refusal}"
        );
        assert_eq!(events(&with(8), ""), "7 7 8");
    }
}

#[test]
fn a_binary_file_is_watched_as_text_is() {
    let folder = Folder::new();
    folder.succeed("generate clue --events 2 --out in.npz");
    // An archive has each array's name twice, outside its checksum.
    let mut bytes = std::fs::read(folder.path("in.npz")).unwrap();
    while let Some(at) = bytes.windows(9).position(|name| name == b"event.npy") {
        bytes[at..][..5].copy_from_slice(b"frame");
    }
    folder.write("in.npz", bytes);
    let refusal = folder.refusal("reco clue in.npz --out out");
    assert!(refusal.contains("`frame` may number the events"), "{refusal}");
    folder.succeed("reco clue in.npz --out out --map event=frame");
}

#[test]
fn a_row_of_missing_values_above_a_file_without_a_header_is_not_dropped() {
    let folder = Folder::new();
    for first in [",,,", "#N/A,0,0,1"] {
        folder.write("in.csv", format!("{first}\n0,0,0,5\n"));
        assert!(folder.refusal("reco clue in.csv --out out").starts_with("in.csv:1: "));
    }
    folder.write("in.csv", b"\xdcbung,,,\n,,,\n# a note\n0,0,0,5\n");
    assert_eq!(events(&folder, ""), "0");
}

#[test]
fn a_blessed_case_is_read_as_when_it_was_blessed() {
    let folder = points("shot", ["4", "4", "4"]);
    folder.write("case.yaml", "format: 1\nchain: clue\ninput: {file: in.csv}\n");
    folder.succeed("bless case.yaml");
    folder.replace("in.csv", "4,1,0", ",,,,\n5,1,0");
    folder.succeed("check case.yaml -b scalar");
    assert!(folder.refusal("bless case.yaml").contains("every field of this row is empty"));
}

#[test]
fn a_case_that_would_generate_too_many_rows_is_refused_with_its_place() {
    let folder = Folder::new();
    folder.write("case.yaml", crate::CASE.replace("events: 2", "events: 100000"));
    let refusal = folder.refusal("bless case.yaml");
    assert!(
        refusal.starts_with("case.yaml:6:") && refusal.contains("would have about"),
        "{refusal}"
    );
}
