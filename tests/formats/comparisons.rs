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
        ("seconds.parquet nanoseconds.parquet", 2),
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
        ("words.root texts.parquet", 2),
        ("two.root one.csv", 1),
        ("two.root one.csv --exclude Runs", 0),
    ] {
        let folder = with(&Vec::from_iter(line.split(' ').take(2)));
        let (ended, shown) = folder.run(&format!("diff {line}"));
        assert_eq!(ended, Some(code), "{line}: {shown}");
        assert!(code != 2 || shown.contains("leave it out with --ignore"), "{line}: {shown}");
    }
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
