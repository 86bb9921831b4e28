//! `coincide reco` against the answers of the algorithms' authors. The files are not ours to
//! redistribute, so they come from the folder in `COINCIDE_OUTSIDE_DATA`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use coincide::Target;

pub fn folder() -> Option<PathBuf> {
    env::var_os("COINCIDE_OUTSIDE_DATA").map(PathBuf::from)
}

pub fn real_cms_tracks_give_the_originals_bits(target: &Target) {
    reproduce("cms", &["vertex/cms.input.csv"], target);
    let root =
        ["root/pfnano.root", "--map=z=PFCands_dz", "--map=ez=PFCands_dzErr", "--map=pt=PFCands_pt"];
    // The authors' answers count the events from 0.
    reproduce("cms", &[&root[..], &["--map=event=@entry"]].concat(), target);
}

/// Their baskets do not say where each event starts.
pub fn open_data_muons_land_in_their_events(target: &Target) {
    let root = "root/nanoAOD_2015_CMS_Open_Data_ttbar.root";
    let input = [root, "--map=z=Muon_dz", "--map=ez=Muon_dzErr", "--map=pt=Muon_pt"];
    let tracks = fs::read_to_string(reco(&input, target).path().join("tracks.csv")).unwrap();
    let numbers = tracks.lines().skip(1).take(3).filter_map(|row| row.split(',').next());
    assert_eq!(Vec::from_iter(numbers), ["227291408", "227291415", "227291416"]);

    let out = reco(&[&input[..], &["--map=event=@entry"]].concat(), target);
    let (_, tracks) = read_bits(&out.path().join("tracks.csv"));
    let events = Vec::from_iter(tracks.iter().map(|track| f32::from_bits(track[0])));
    assert_eq!((events.len(), &events[..3]), (41, &[3.0, 5.0, 6.0][..]));
    assert!(events[3] > 6.0 && events.is_sorted());
}

pub fn the_clue_authors_cpu_and_gpu_differ_only_in_their_labels(_: &Target) {
    for (options, code) in [(&[][..], 1), (&["--labels", "clusterId"], 0)] {
        let mut command = crate::coincide();
        command.current_dir(folder().unwrap().join("clue")).arg("diff").args(options);
        let output = command
            .args(["sissa_1000_20_20_80_25.csv", "sissa_1000_20_20_80_25_cuda.csv"])
            .output();
        assert_eq!(output.unwrap().status.code(), Some(code));
    }
}

pub fn generated_tracks_give_the_originals_bits(target: &Target) {
    reproduce("generated", &["vertex/generated.input.csv"], target);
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

/// The folder with the results for an input and its options.
fn reco(input: &[&str], target: &Target) -> tempfile::TempDir {
    let (out, mut command) = (tempfile::tempdir().unwrap(), crate::coincide());
    command.args(["reco", "vertex", "-b", target.name(), "--out"]).arg(out.path());
    let file = folder().expect("COINCIDE_OUTSIDE_DATA is not set").join(input[0]);
    let output = command.arg(file).args(&input[1..]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    out
}

fn reproduce(sample: &str, input: &[&str], target: &Target) {
    let (out, folder) = (reco(input, target), folder().unwrap().join("vertex"));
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
