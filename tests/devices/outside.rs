//! `coincide reco` against the answers of the algorithms' authors. The files are not ours to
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

/// Their files have six digits, and 999 for any greater delta.
pub fn the_points_of_the_clue_authors_give_their_clusters(target: &Target) {
    let folder = folder().expect("COINCIDE_OUTSIDE_DATA is not set").join("clue");
    for (sample, values) in [
        ("circles_1000", "20_20_90_12"),
        ("moons_1000", "20_20_150_15"),
        ("sissa_1000", "20_20_80_25"),
        ("toyDetector_10000", "5_10_5_8"),
    ] {
        let (out, mut command) = (tempfile::tempdir().unwrap(), crate::coincide());
        command.args(["reco", "clue", "-b", target.name(), "--out"]).arg(out.path());
        for (name, value) in
            ["dc", "outlier_delta", "seed_delta", "rhoc"].into_iter().zip(values.split('_'))
        {
            command.arg(format!("--set={name}={value}"));
        }
        let output = command.arg(folder.join(format!("{sample}.csv"))).output().unwrap();
        assert!(output.status.success(), "{output:?}");

        let (_, expected) = read_bits(&folder.join(format!("{sample}_{values}.csv")));
        let (header, actual) = read_bits(&out.path().join("points.csv"));
        assert_eq!(
            (&*header, actual.len()),
            ("event,index,rho,delta,nearest,seed,cluster", expected.len())
        );
        for (expected, mut actual) in expected.iter().zip(actual) {
            let delta = format!("{:.5e}", f32::from_bits(actual[3]).min(999.0));
            actual[3] = delta.parse::<f32>().unwrap().to_bits();
            assert_eq!((actual[1], &actual[2..]), (expected[0], &expected[5..]), "{sample}");
        }
    }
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
