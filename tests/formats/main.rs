//! Files that pandas, pyarrow, NumPy and uproot write, and ours as they read them.

mod comparisons;
mod mutations;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use std::{env, fs};

use comparisons::*;
use libtest_mimic::{Arguments, Trial};
use mutations::diff_never_calls_a_file_equal_to_one_in_which_one_thing_has_changed;

/// Where `scripts/install-runtimes --tests` puts them.
const PACKAGES: &str = "/opt/coincide-python";

/// What the peers have written, in a folder of the build's.
static WRITTEN: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("formats-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    peers("write", &folder);
    folder
});

fn with_packages(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("PYTHONPATH", PACKAGES).env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

fn peers(task: &str, folder: &Path) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/peers.py");
    let output = with_packages("python3").args([script, task]).arg(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

struct Folder(tempfile::TempDir);

impl Folder {
    /// With the results for the plainest form of the peers' tracks in `expected`.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::copy(WRITTEN.join("clean.csv"), folder.path("clean.csv")).unwrap();
        folder.succeed("reco vertex clean.csv --out expected");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The exit code, and all that was printed.
    fn run(&self, arguments: &str) -> (Option<i32>, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        let output =
            command.args(arguments.split(' ')).current_dir(self.0.path()).output().unwrap();
        (
            output.status.code(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        )
    }

    fn succeed(&self, arguments: &str) {
        let (code, shown) = self.run(arguments);
        assert_eq!(code, Some(0), "{arguments}: {shown}");
    }

    /// The names and contents of the files in a subfolder.
    fn contents(&self, name: &str) -> Vec<(std::ffi::OsString, Vec<u8>)> {
        let entries = fs::read_dir(self.path(name)).unwrap().map(Result::unwrap);
        let mut files: Vec<_> =
            entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect();
        files.sort();
        files
    }
}

fn form(name: &str) -> Vec<u8> {
    fs::read(WRITTEN.join("forms").join(name)).unwrap()
}

fn every_form_of_the_same_tracks_is_read_to_the_same_bits() {
    let (folder, forms) =
        (Folder::new(), Vec::from_iter(fs::read_dir(WRITTEN.join("forms")).unwrap()));
    assert_eq!(forms.len(), 35);
    fs::write(folder.path("singles.npz"), form("plain.npz")).unwrap();
    for name in forms.into_iter().map(|entry| entry.unwrap().file_name().into_string().unwrap()) {
        fs::write(folder.path(&name), form(&name)).unwrap();
        folder.succeed(&format!("reco vertex {name} --out out"));
        assert!(folder.contents("out") == folder.contents("expected"), "{name}");
        folder.succeed(&format!("diff singles.npz {name} --columns z,ez,pt --ignore-empty"));
    }
}

fn diff_pairs_trees_events_and_axes_as_they_are_meant() {
    let folder = Folder::new();
    for (names, options, code) in [
        (["rows.npy", "fortran.npy"], "", 0),
        (["one.root", "two.root"], "", 1),
        (["one.root", "two.root"], " --tree Events", 0),
        (["lists.parquet", "flat.parquet"], " --ignore run", 0),
        (["lists.parquet", "flat.parquet"], " --ignore run --map event=@entry", 1),
        (["repeated.parquet", "flat.parquet"], " --ignore run", 2),
    ] {
        for name in names {
            fs::copy(WRITTEN.join(name), folder.path(name)).unwrap();
        }
        let (ended, shown) = folder.run(&format!("diff {}{options}", names.join(" ")));
        assert_eq!(ended, Some(code), "{names:?}{options}: {shown}");
    }
}

fn the_peers_read_each_of_our_formats_to_the_same_bits() {
    let folder = Folder::new();
    for format in ["csv", "npz", "parquet"] {
        folder.succeed(&format!("generate vertex --out generated.{format}"));
        folder.succeed(&format!("reco vertex generated.{format} --out {format} --format {format}"));
        for name in ["vertices", "tracks"].map(|table| format!("{table}.{format}")) {
            fs::rename(folder.path(format).join(&name), folder.path(&name)).unwrap();
        }
    }
    peers("check", folder.0.path());
}

/// A change to padding harms nothing, and one to values that have no checksum cannot be seen.
fn damaged_files_are_refused_and_leave_earlier_results_alone() {
    let folder = Folder::new();
    folder.succeed("reco vertex clean.csv --out out");
    let checked = ["plain.npz", "swapped.npz", "pandas.csv.gz"];
    let unchecked = [
        "none.root",
        // Baskets of random floats do not shrink, and are stored as they are.
        "zlib.root",
        "lzma.root",
        "lz4.root",
        "zstd-rntuple.root",
        "zstd.parquet",
        "lists.parquet",
        "lists.arrow",
        "stream.arrow",
        "records.npy",
    ];
    for name in checked.iter().chain(&unchecked) {
        let (whole, mut refused) = (form(name), 0);
        for step in 1..=30 {
            let (position, is_cut) = (whole.len() * step / 31, step % 6 == 0);
            let mut bytes = whole.clone();
            if is_cut {
                bytes.truncate(position)
            } else {
                bytes[position..][..8].iter_mut().for_each(|byte| *byte ^= 0xdb)
            }
            fs::write(folder.path(name), bytes).unwrap();
            let (code, shown) = folder.run(&format!("reco vertex {name} --out out"));
            let is_refused = code == Some(2) && shown.starts_with(&format!("error: {name}"));
            assert!(is_refused || code == Some(0) && !is_cut, "{name} at {position}: {shown}");
            refused += usize::from(is_refused && !is_cut);
            if !is_refused && unchecked.contains(name) {
                folder.succeed("reco vertex clean.csv --out out");
            }
            assert!(folder.contents("out") == folder.contents("expected"), "{name} at {position}");
        }
        assert!(refused > 0, "{name}");
    }
}

macro_rules! trials {
    ($($test:ident),+) => { [$((stringify!($test), $test as fn())),+] };
}

fn main() -> ExitCode {
    let probe =
        with_packages("python3").args(["-c", "import awkward, pandas, pyarrow, uproot"]).output();
    let is_ignored = !probe.is_ok_and(|probe| probe.status.success())
        && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
    let tests = trials![
        every_form_of_the_same_tracks_is_read_to_the_same_bits,
        diff_pairs_trees_events_and_axes_as_they_are_meant,
        diff_never_calls_a_file_equal_to_one_in_which_one_thing_has_changed,
        diff_compares_all_that_a_binary_file_holds_and_nothing_else,
        diff_compares_metadata_where_both_formats_can_hold_it,
        the_titles_that_root_generates_are_not_metadata,
        diff_drops_the_boundaries_of_entries_only_when_told_to,
        a_frames_index_numbers_its_events,
        an_arrow_stream_is_whole_only_if_it_ends_between_messages,
        a_parquet_footer_that_contradicts_itself_is_refused,
        the_peers_read_each_of_our_formats_to_the_same_bits,
        the_known_faults_of_early_parquet_writers_are_made_up_for,
        a_field_of_a_footer_that_has_an_unexpected_type_is_skipped,
        damaged_files_are_refused_and_leave_earlier_results_alone
    ];
    let trial = |(name, test): (&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
        .with_ignored_flag(is_ignored)
    };
    let conclusion = libtest_mimic::run(&Arguments::from_args(), tests.map(trial).into());
    LazyLock::get(&WRITTEN).into_iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
    conclusion.exit_code()
}
