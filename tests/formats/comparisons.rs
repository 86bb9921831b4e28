//! The small files of `pairs.py`.

use std::fs;

use crate::{Folder, WRITTEN};

fn with(names: &[&str]) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    for name in names {
        fs::copy(WRITTEN.join(name), folder.path(name)).unwrap();
    }
    folder
}

pub fn diff_compares_all_that_a_binary_file_holds_and_nothing_else() {
    for (line, code) in [
        ("packed.npy aligned.npy", 0),
        ("cube.npy cube-fortran.npy", 0),
        ("cube.npy cube-near.npy", 1),
        ("cube.npy cube-near.npy --ulp 1", 0),
        ("cube.npy cube-reshaped.npy", 2),
        ("mixed.npz mixed.npz", 0),
        ("mixed.npz mixed-seed.npz", 1),
        ("mixed.npz mixed-edge.npz", 1),
        ("noted.npz noted-other.npz", 1),
        ("noted.npz noted-other.npz --exclude note.txt", 0),
        ("pickled.npz pickled.npz", 0),
        ("pickled.npz pickled-other.npz", 1),
        ("texts.npz texts.parquet", 0),
        ("digits.parquet digits-padded.parquet", 1),
        ("digits-padded.parquet seven.parquet", 1),
        ("digits.parquet seven.parquet", 1),
        ("seven.parquet digits.npz", 1),
        ("digits.parquet digits.npz", 0),
        ("digits.parquet seven.csv", 0),
        ("digits-null.parquet whole-null.parquet", 1),
        ("map-digits.parquet map-digits.parquet", 0),
        ("map-digits.parquet map-seven.parquet", 2),
        ("union-digits.arrow union-digits.arrow", 0),
        ("union-digits.arrow union-seven.arrow", 1),
        ("union-cm.arrow union-mm.arrow", 1),
        ("hollow.arrow hollow.arrow", 0),
        ("hollow.arrow hollow-other.arrow", 1),
        ("event-twice.arrow event-twice.arrow", 0),
        ("event-twice.arrow event-twice-other.arrow", 1),
        ("level-10.arrow level-20.arrow", 1),
        ("level-10.arrow level-stored.arrow", 0),
        ("long.arrow long.parquet", 0),
        ("long.arrow long-other.arrow", 1),
        ("event-digits.parquet event-digits.parquet", 0),
        ("event-digits.parquet event-seven.parquet", 1),
        ("digits-padded.parquet seven.csv", 1),
        ("digits-padded.parquet padded.csv", 0),
        ("whole-null.parquet whole-floats.parquet", 0),
        ("struct-null.parquet struct-null.parquet", 0),
        ("struct-null.parquet member-null.parquet", 1),
        ("structs-null.parquet members-null.parquet", 1),
        ("text-empty.parquet text-null.parquet", 1),
        ("list-empty.parquet list-null.parquet", 1),
        ("whole-null.parquet whole-null.csv", 0),
        ("seconds.parquet seconds.arrow", 0),
        ("seconds.parquet nanoseconds.parquet", 1),
        ("seconds.parquet thousands.parquet", 0),
        ("far.parquet spark.parquet", 0),
        ("seconds.parquet in-utc.parquet", 2),
        ("in-utc.parquet in-zurich.parquet", 1),
        ("in-utc.parquet in-zurich.parquet --ignore-comments", 0),
        ("clock.parquet clock-fine.parquet", 0),
        ("cents.parquet mills.parquet", 0),
        ("cents.parquet halves.parquet", 0),
        ("bytes.parquet bytes-fixed.parquet", 0),
        ("bytes.parquet bytes-empty.parquet", 1),
        ("deep.parquet deep.root", 0),
        ("deep.root deep-near.parquet", 1),
        ("deep.root deep-near.parquet --ulp 1", 0),
        ("deep.root deep-moved.parquet --abs x*=9", 1),
        ("deep.root deep-later.parquet", 1),
        ("deep.root deep-null.parquet", 1),
        ("deep.root deep-null-above.parquet", 1),
        ("deep-null.parquet deep-null.parquet", 0),
        ("deep.root nested.parquet", 2),
        ("deep.root deep-swapped.parquet --unordered", 1),
        ("pairs.parquet pairs-mixed.parquet --unordered", 1),
        ("matrices.parquet matrices.parquet", 0),
        ("matrices.parquet matrices-turned.parquet", 1),
        ("matrices.parquet matrices-turned.parquet --key id", 0),
        ("matrices.parquet matrices-other.parquet --unordered", 1),
        ("odd-whole.parquet even-single.parquet", 1),
        ("tenth.parquet tenth-single.parquet", 1),
        ("texts.root texts.parquet", 0),
        ("frame.parquet frame-counted.parquet", 0),
        ("frame.parquet frame-range.parquet", 1),
        ("frame.parquet frame-range.parquet --ignore __index*", 0),
        ("frame-range.csv frame-range.parquet", 0),
        ("frame-cut.parquet frame-short.parquet", 0),
        ("histogram.root histogram-again.root", 0),
        ("histogram.root histogram-other.root", 1),
        ("histogram.root histogram-cycles.root", 1),
        ("histogram.root histogram-cycles.root --exclude *;*", 0),
        ("words.root words-split.root", 0),
        ("words.root texts.parquet", 1),
        ("two.root one.csv", 1),
        ("two.root one.csv --exclude Runs", 0),
    ] {
        let folder = with(&Vec::from_iter(line.split(' ').take(2)));
        let (ended, shown) = folder.run(&format!("diff {line}"));
        assert_eq!(ended, Some(code), "{line}: {shown}");
        assert!(code != 2 || shown.contains("leave it out with --ignore"), "{line}: {shown}");
    }
}

pub fn diff_compares_metadata_where_both_formats_can_hold_it() {
    for (line, code, expected) in [
        (
            "seconds.parquet nanoseconds.parquet",
            1,
            "1970-01-01 00:00:00.000001 and 1970-01-01 00:00:00.000000001",
        ),
        ("days.parquet days-other.parquet", 1, "2022-01-08 and 2022-01-09"),
        ("clock.parquet clock-other.parquet", 1, "00:00:01.5 and 00:00:01.500001"),
        ("cents.parquet mills-other.parquet", 1, "-0.25 and -0.251"),
        ("titled.root titled.root", 0, "1 table\n"),
        ("titled.root titled-tree.root", 1, "`title`: `run 5` in A, `run 6` in B"),
        ("titled.root titled-branch.root", 1, "`x/title`: `in cm` in A, `in mm` in B"),
        ("titled.root titled-name.root", 1, "`name`: `Events` in A, `Runs` in B"),
        ("hits.npz tracks.npz", 1, "`name`: `hits` in A, `tracks` in B"),
        ("hits.npz packed.npy", 0, "1 table\n"),
        ("titled.root untitled.root", 1, "`x/title`: `in cm` in A, nothing in B"),
        ("untitled.root untitled-wide.root", 0, "1 table\n"),
        ("titled.root titled-name.root --exclude name", 0, "2 items of metadata not compared"),
        ("titled.root titled-name.root --ignore-comments", 0, "6 items of metadata not compared"),
        ("titled.root titled-branch.root --exclude x/title", 0, "2 items"),
        ("titled.root titled-branch.root --ignore x", 0, "1 table\n"),
        ("titled.root titled-tree.root --exclude x/title", 1, "`title`"),
        ("titled.root bare.csv", 0, "2 items of metadata not compared"),
        ("titled.root keyed.parquet", 0, "4 items of metadata not compared"),
        ("keyed.parquet bare.csv", 0, "2 items of metadata not compared"),
        ("keyed.parquet keyed.arrows", 0, "1 table\n"),
        ("keyed.parquet keyed-schema.parquet", 1, "`run`: `5` in A, `6` in B"),
        ("keyed.arrows keyed-field.parquet", 1, "`x/unit`: `cm` in A, `mm` in B"),
        ("keyed.parquet keyed-field.parquet --exclude unit", 0, "2 items"),
        ("keyed.parquet keyed-field.parquet --columns y", 0, "1 table\n"),
        ("keyed.parquet bare.parquet", 1, "`run`: `5` in A, nothing in B"),
        ("keyed.parquet bare.parquet --ignore-comments", 0, "2 items"),
        ("bare.parquet footer.parquet", 1, "`run`: nothing in A, `5` in B"),
        ("bare.parquet footer.arrow", 1, "`run`: nothing in A, `5` in B"),
        ("footer.parquet footer.arrow", 0, "1 table\n"),
        ("bare.parquet batch.arrow", 1, "`batch 0/run`"),
        ("bare.parquet batch.arrows", 1, "`batch 0/run`"),
        ("item-cm.parquet item-cm.arrows", 0, "1 table\n"),
        ("item-cm.parquet item-mm.parquet", 1, "`x/item/unit`"),
        ("bare.parquet bare-pandas.parquet", 0, "1 table\n"),
        ("bare.parquet bare-awkward.parquet", 0, "1 table\n"),
        ("bare.parquet bare-awkward.arrow", 0, "1 table\n"),
        ("bare.parquet attrs.parquet", 1, "`attrs/run`: nothing in A, `5` in B"),
        ("attrs.parquet attrs.arrow", 0, "1 table\n"),
        ("bare.parquet parameter.parquet", 1, "`x/unit`"),
        ("parameter.parquet parameter.arrow", 0, "1 table\n"),
    ] {
        let folder = with(&Vec::from_iter(line.split(' ').take(2)));
        let (ended, shown) = folder.run(&format!("diff {line}"));
        assert!(ended == Some(code) && shown.contains(expected), "{line}: {shown}");
    }
}

pub fn the_titles_that_root_generates_are_not_metadata() {
    let folder = with(&[]);
    fs::write(folder.path("a.root"), include_bytes!("made-by-root.root")).unwrap();
    // Any item that this option left out would be counted.
    let (code, shown) = folder.run("diff a.root a.root --ignore-comments");
    assert!(code == Some(0) && !shown.contains("metadata"), "{shown}");
}

pub fn diff_drops_the_boundaries_of_entries_only_when_told_to() {
    for names in [["line.npy", "rows.npy"], ["nested.parquet", "unnested.parquet"]] {
        let (folder, line) = (with(&names), format!("diff {}", names.join(" ")));
        let (code, shown) = folder.run(&line);
        assert!(code == Some(2) && shown.contains("--ignore event"), "{line}: {shown}");
        folder.succeed(&format!("{line} --ignore event"));
    }
}

pub fn a_frames_index_numbers_its_events() {
    for name in ["indexed.parquet", "indexed.arrow", "indexed.arrows"] {
        let folder = with(&[name]);
        folder.succeed(&format!("reco vertex {name} --out out"));
        let tracks = fs::read_to_string(folder.path("out/tracks.csv")).unwrap();
        let events = Vec::from_iter(tracks.lines().filter_map(|row| row.split(',').next()));
        assert_eq!(events, ["event", "100", "105"], "{name}");
    }
}

pub fn an_arrow_stream_is_whole_only_if_it_ends_between_messages() {
    let folder = with(&["indexed.arrows"]);
    let marked = fs::read(folder.path("indexed.arrows")).unwrap();
    let cut = |bytes: usize| marked[..marked.len() - bytes].to_vec();
    let streams = [(cut(8), 0), (cut(4), 2), (cut(6), 2), (cut(16), 2), (marked.repeat(2), 2)];
    for (stream, code) in streams {
        fs::write(folder.path("other.arrows"), &stream).unwrap();
        let (ended, shown) = folder.run("diff indexed.arrows other.arrows");
        assert_eq!(ended, Some(code), "{} of {} bytes: {shown}", stream.len(), marked.len());
    }
}

pub fn a_parquet_footer_that_contradicts_itself_is_refused() {
    let folder = with(&["frame.parquet"]);
    let mut bytes = fs::read(folder.path("frame.parquet")).unwrap();
    // In Thrift's compact form: the 3 rows, doubled, and then a list of one row group.
    let field = bytes.windows(4).rposition(|window| window == b"\x16\x06\x19\x1c").unwrap();
    bytes[field + 1] = 0;
    fs::write(folder.path("bad.parquet"), bytes).unwrap();
    let (code, shown) = folder.run("diff frame.parquet bad.parquet");
    assert!(code == Some(2) && shown.contains("0 rows, and its row groups have 3"), "{shown}");
}

pub fn a_field_of_a_footer_that_has_an_unexpected_type_is_skipped() {
    let folder = with(&["terse.parquet"]);
    let mut bytes = fs::read(folder.path("terse.parquet")).unwrap();
    // In Thrift's compact form, field 9 of the column says that its data is at byte 4. After it, this puts
    // a dictionary at byte 0 as field 11, a list where field 15 should be a number, and field 12 anew.
    let data = bytes.windows(3).rposition(|window| window == b"\x26\x08\x3c").unwrap();
    let odd = b"\x26\x00\x49\x1c\x15\x02\x00\x0c\x18";
    bytes.splice(data + 2..data + 3, *odd);
    let end = bytes.len() - 8;
    let len = u32::from_le_bytes(bytes[end..][..4].try_into().unwrap()) + odd.len() as u32 - 1;
    bytes[end..][..4].copy_from_slice(&len.to_le_bytes());
    fs::write(folder.path("odd.parquet"), bytes).unwrap();
    folder.succeed("diff terse.parquet odd.parquet");
}

pub fn the_known_faults_of_early_parquet_writers_are_made_up_for() {
    let folder = with(&["seven.parquet"]);
    let original = fs::read(folder.path("seven.parquet")).unwrap();
    let last = |pattern: &[u8]| {
        original.windows(pattern.len()).rposition(|window| window == pattern).unwrap()
    };
    // In Thrift's compact form: the file's one row, and the column's two sizes before the address of its data.
    let (rows, size, name) =
        (last(b"\x16\x02\x19\x1c") + 1, last(b"x\x15\x02\x16\x02\x16") + 9, last(b"parquet-cpp"));
    for (writer, place) in [("parquet-rs version 0.3.0", rows), ("parquet-mr", size)] {
        let mut bytes = original.clone();
        bytes[place] -= 2;
        fs::write(folder.path("unknown.parquet"), &bytes).unwrap();
        assert_eq!(folder.run("diff seven.parquet unknown.parquet").0, Some(2), "{writer}");
        let (old, end) = (usize::from(bytes[name - 1]), bytes.len() - 8);
        let len = u32::from_le_bytes(bytes[end..][..4].try_into().unwrap()) + writer.len() as u32
            - old as u32;
        bytes[end..][..4].copy_from_slice(&len.to_le_bytes());
        bytes.splice(name - 1..name + old, [writer.len() as u8].into_iter().chain(writer.bytes()));
        fs::write(folder.path("known.parquet"), bytes).unwrap();
        folder.succeed("diff seven.parquet known.parquet");
    }
}
