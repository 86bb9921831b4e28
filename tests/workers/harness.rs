//! Under `cargo test`, what has not run is never a pass.

use crate::{Folder, ended};

/// A folder with the cases `single` and `double`, which need `f32` and `f64`, and a chain's case.
fn with_cases() -> Folder {
    let folder = Folder::new();
    folder.write(
        "k.ptx",
        ".version 7.0 .target sm_70 .address_size 64
         .entry single() { .reg .f32 x; mov.f32 x, 1.0; add.f32 x, x, x; }
         .entry double() { .reg .f64 x; mov.f64 x, 1.0; add.f64 x, x, x; }",
    );
    for kernel in ["single", "double"] {
        let launch = format!("{{kernel: {kernel}, groups: 1, group_size: 1}}");
        let case = format!("format: 1\nsource: k.ptx\nlaunches: [{launch}]");
        folder.write(&format!("{kernel}.yaml"), &case);
    }
    let chain = "chain: vertex\ngolden: reference\ninput: {generate: {events: 1, seed: 1}}";
    folder.write("chain.yaml", &format!("format: 1\n{chain}"));
    folder
}

/// Runs without a path, and so without clang.
fn test(folder: &Folder, backends: &str, arguments: &str) -> (i32, String) {
    let variables = [("ACT_AS", "cases"), ("COINCIDE_BACKENDS", backends), ("PATH", "")];
    ended(folder.command(arguments).envs(variables))
}

pub fn a_named_backend_must_run_one_of_the_selected_tests() {
    let folder = with_cases();
    for (backends, arguments) in [("scalar,sim", ""), ("scalar,sim", "::sim"), ("", "single")] {
        let (code, shown) = test(&folder, backends, arguments);
        assert_eq!(code, 0, "{shown}");
    }
    let (code, shown) = test(&folder, "scalar,sim", "single");
    assert!(code == 3 && shown.contains("asks for `scalar`, which skips every case"), "{shown}");

    std::fs::remove_file(folder.0.path().join("chain.yaml")).unwrap();
    assert_eq!(test(&folder, "scalar,sim", "--list").0, 3);
}

pub fn a_test_that_is_skipped_as_it_runs_is_no_pass_on_its_own() {
    let folder = with_cases();
    let (code, shown) = test(&folder, "sim:embedded", "");
    assert!(code == 0 && shown.contains("2 passed; 0 failed; 1 ignored"), "{shown}");
    let (code, shown) = test(&folder, "sim:embedded", "--exact ./double.yaml::sim:embedded");
    assert!(code == 3 && shown.contains("nothing could run"), "{shown}");
}

pub fn a_source_that_no_backend_runs_is_an_ignored_test() {
    let folder = with_cases();
    assert!(test(&folder, "sim", "single").1.contains("1 passed; 0 failed; 0 ignored"));
    folder.write("k.cl", "");
    let case = folder.read("single.yaml").unwrap().replace("k.ptx", "[k.ptx, k.cl]");
    folder.write("single.yaml", &case);
    let (code, shown) = test(&folder, "sim", "single");
    assert!(code == 0 && shown.contains("1 passed; 0 failed; 1 ignored"), "{shown}");
    let (code, shown) = test(&folder, "sim", "single --ignored");
    assert!(code != 0 && shown.contains("no backend runs this source"), "{shown}");
}
