//! `coincide reco` against the answers of CMS's own serial code. The files are not ours to
//! redistribute, so they come from the folder in `COINCIDE_OUTSIDE_DATA`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use coincide::Target;

pub fn folder() -> Option<PathBuf> {
    env::var_os("COINCIDE_OUTSIDE_DATA").map(PathBuf::from)
}

pub fn real_cms_tracks_give_the_originals_bits(target: &Target) {
    reproduce("cms", target);
}

pub fn generated_tracks_give_the_originals_bits(target: &Target) {
    reproduce("generated", target);
}

fn reproduce(sample: &str, target: &Target) {
    let folder = folder().expect("COINCIDE_OUTSIDE_DATA is not set").join("vertex");
    let out = tempfile::tempdir().unwrap();
    let mut command = crate::coincide();
    command.args(["reco", "vertex", "-b", target.name(), "--out"]).arg(out.path());
    let output = command.arg(folder.join(format!("{sample}.input.csv"))).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    for product in ["vertices", "tracks"] {
        let (expected_header, expected) =
            read_bits(&folder.join(format!("{sample}.{product}.csv")));
        let (header, actual) = read_bits(&out.path().join(format!("{product}.csv")));
        assert_eq!((header, actual.len()), (expected_header, expected.len()));
        for (line, (expected, actual)) in (2..).zip(expected.iter().zip(&actual)) {
            assert_eq!(actual, expected, "{product}.csv:{line}");
        }
    }
}

/// The header, and the bits of each field as an `f32`, which holds these files' integers exactly.
fn read_bits(file: &Path) -> (String, Vec<Vec<u32>>) {
    let text = fs::read_to_string(file).unwrap();
    let (header, rows) = text.split_once('\n').unwrap();
    let bits =
        |row: &str| row.split(',').map(|field| field.parse::<f32>().unwrap().to_bits()).collect();
    (header.to_owned(), rows.lines().map(bits).collect())
}
