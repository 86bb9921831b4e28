//! piglit's own OpenCL programs under `coincide run`, from where Debian's package puts them. Each test that passes
//! on pocl must pass, with no finding but the faults that it really has.
//!
//! pocl takes long to compile them all, so it is asked only about those that do not pass.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::program::{Checked, quote};

/// Each line has a test, the kinds of its findings, whether it still passes, and its fault.
const FAULTS: &str = include_str!("opencl/piglit.tsv");
const PASSED: &str = r#"PIGLIT: {"result": "pass""#;

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn check(name: &str, command: &[PathBuf]) {
    let checked = Checked::new(&Vec::from_iter(command.iter().map(|word| quote(word))).join(" "));
    let mut kinds = checked.kinds();
    kinds.retain(|&kind| kind != "leak");
    kinds.sort_unstable();
    kinds.dedup();
    let passes = checked.run.stdout.contains(PASSED);
    let mut faults = FAULTS.lines().map(|line| Vec::from_iter(line.split('\t')));
    if let Some(fault) = faults.find(|fields| name.ends_with(fields[0])) {
        assert_eq!(
            [&*kinds.join(","), if passes { "passes" } else { "fails" }],
            fault[1..3],
            "{:?}",
            checked.run
        );
    } else if passes {
        assert!(kinds.is_empty(), "{}", checked.run.stderr);
    } else {
        let pocl = Command::new(&command[0])
            .args(&command[1..])
            .env("PIGLIT_CL_PLATFORM", "Portable")
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&pocl.stdout);
        assert!(
            !said.contains("Could not find platform") && !said.contains(PASSED),
            "{said}{:?}",
            checked.run
        );
    }
}

pub fn trials() -> Vec<Trial> {
    let libraries = fs::read_dir("/usr/lib").into_iter().flatten().flatten();
    let Some(root) =
        libraries.map(|library| library.path().join("piglit")).find(|root| root.is_dir())
    else {
        return crate::only_if(
            false,
            vec![Trial::test("piglit", || Err("it is not installed".into()))],
        );
    };
    let tester = root.join("bin/cl-program-tester");
    let is_test = |path: &PathBuf| {
        path.file_name().unwrap().as_encoded_bytes().starts_with(b"cl-") && *path != tester
    };
    let programs = files(&root.join("bin")).into_iter().filter(is_test).map(|path| vec![path]);
    let sources = ["tests/cl/program", "generated_tests/cl"]
        .into_iter()
        .flat_map(|folder| files(&root.join(folder)));
    let sources = sources
        .filter(|path| path.extension().is_some_and(|kind| kind == "cl" || kind == "program_test"));
    let mut commands =
        Vec::from_iter(programs.chain(sources.map(|path| vec![tester.clone(), path])));
    commands.sort();
    let trial = |command: Vec<PathBuf>| {
        let name = command.last().unwrap().strip_prefix(&root).unwrap().display().to_string();
        crate::trial(&format!("piglit::{name}"), &[], move || check(&name, &command))
    };
    commands.into_iter().map(trial).collect()
}
