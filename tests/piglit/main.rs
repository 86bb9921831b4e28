//! piglit's OpenCL programs, read where Debian's package puts them: each test that passes on pocl
//! must pass on the simulator, except in the files that `excused.tsv` lists.
//!
//! pocl takes long to compile them all, so it is asked only about those that the simulator fails.
//! `cargo test --test piglit -- --count` runs everything on both, and prints the totals.

mod format;
mod run;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use coincide::Registry;
use coincide::device::Device;
use coincide::program::Language;
use coincide_sim::{Profile, Simulator};
use libtest_mimic::{Arguments, Failed, Trial};

use format::Program;

const POCL: &str = "opencl:pocl";

fn folder() -> Option<PathBuf> {
    let libraries = fs::read_dir("/usr/lib").ok()?.filter_map(|entry| Some(entry.ok()?.path()));
    libraries
        .map(|library| library.join("piglit/tests/cl/program/execute"))
        .find(|folder| folder.is_dir())
}

fn programs(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_program = |path: &PathBuf| {
        path.extension().is_some_and(|kind| kind == "cl" || kind == "program_test")
    };
    let expand = |path: PathBuf| {
        if path.is_dir() { programs(&path) } else { Vec::from_iter(Some(path).filter(is_program)) }
    };
    paths.into_iter().flat_map(expand).collect()
}

fn excuse(path: &Path) -> Option<&'static str> {
    let mut lines = include_str!("excused.tsv").lines().filter_map(|line| line.split_once('\t'));
    lines.find(|(file, _)| path.ends_with(file)).map(|(_, reason)| reason)
}

fn run_here(backend: &str, path: &Path) -> Vec<Result<(), String>> {
    // No other shape of a launch may raise an alarm either.
    let mut profile = Profile::default();
    profile.varies_shapes = true;
    let device = match backend {
        "sim" => Device::new(Box::new(Simulator::new(profile))),
        _ => Registry::builtin().find(&[backend]).unwrap().targets[0].open().unwrap(),
    };
    run::run(&device, path, &Program::read(path))
}

/// Which tests pass on pocl. It runs in another process, since a kernel can crash it.
fn passes_on_pocl(path: &Path) -> Vec<bool> {
    let output =
        Command::new(env::current_exe().unwrap()).arg("--pocl").arg(path).output().unwrap();
    assert!(output.status.code().is_none_or(|code| code == 0), "{output:?}");
    let verdicts = String::from_utf8_lossy(&output.stdout).into_owned();
    verdicts.lines().filter_map(|line| line.strip_prefix("passes ")?.parse().ok()).collect()
}

fn check(path: &Path) -> Result<(), Failed> {
    let (program, results) = (Program::read(path), run_here("sim", path));
    let fails = results.iter().any(Result::is_err);
    if excuse(path).is_some() {
        return if fails { Ok(()) } else { Err("it passes, and needs no excuse".into()) };
    }
    // pocl has no halves, and all tests of them must pass.
    let on_pocl = match fs::read_to_string(path).is_ok_and(|text| text.contains("cl_khr_fp16")) {
        true => vec![true; results.len()],
        false if fails => passes_on_pocl(path),
        false => Vec::new(),
    };
    let name =
        |index: usize| program.tests.get(index).and_then(|test| test.get("name")).unwrap_or("");
    let lost = results.iter().zip(on_pocl).enumerate().filter(|(_, (_, passes))| *passes);
    let problems: Vec<String> = lost
        .filter_map(|(index, (result, _))| {
            Some(format!("{}: {}", name(index), result.as_ref().err()?))
        })
        .collect();
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
}

fn count(folder: &Path) {
    let mut totals = BTreeMap::<_, usize>::new();
    for path in programs(folder) {
        let on_pocl = passes_on_pocl(&path);
        for (index, result) in run_here("sim", &path).iter().enumerate() {
            let on_pocl = on_pocl.get(index) == Some(&true);
            *totals.entry((result.is_ok(), on_pocl, excuse(&path).unwrap_or(""))).or_default() += 1;
        }
    }
    println!("tests\tsim\tpocl\texcuse");
    for ((on_sim, on_pocl, excuse), tests) in totals {
        println!("{tests}\t{on_sim}\t{on_pocl}\t{excuse}");
    }
}

fn main() -> ExitCode {
    match &env::args().collect::<Vec<_>>()[1..] {
        [flag, path] if flag == "--pocl" => {
            run_here(POCL, path.as_ref())
                .iter()
                .for_each(|result| println!("passes {}", result.is_ok()));
        }
        [flag] if flag == "--count" => count(&folder().expect("piglit is not installed")),
        _ => return libtest_mimic::run(&Arguments::from_args(), trials()).exit_code(),
    }
    ExitCode::SUCCESS
}

fn trials() -> Vec<Trial> {
    let found = Registry::builtin().find(&["sim", POCL]);
    let can_run =
        found.is_ok_and(|found| found.targets[0].info().languages.contains(&Language::OpenCl));
    let Some(folder) = folder().filter(|_| can_run) else {
        let missing = || Err("it needs piglit, pocl, clang and libclc".into());
        let is_required = env::var_os("COINCIDE_REQUIRE_TOOLS").is_some();
        return vec![Trial::test("piglit", missing).with_ignored_flag(!is_required)];
    };
    let trial = |path: PathBuf| {
        Trial::test(path.strip_prefix(&folder).unwrap().display().to_string(), move || check(&path))
    };
    programs(&folder).into_iter().map(trial).collect()
}
