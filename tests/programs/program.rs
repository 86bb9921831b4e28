//! Builds a program, and runs it under `coincide run`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;

use crate::folder::{Folder, Run};

pub const USUAL_FLAGS: &str = "-arch=compute_80 -cudart shared -lineinfo -g";

pub fn succeed(folder: &Path, line: &str) {
    let words = shlex::split(line).unwrap();
    let output = Command::new(&words[0]).args(&words[1..]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
}

pub fn quote(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}

/// The quoted path of the program of `cuda/NAME.cu`.
pub fn built(name: &str) -> String {
    let further = if name == "source" { "-G --extended-lambda" } else { "" };
    built_once("cuda", name, &format!("nvcc {USUAL_FLAGS} {further} {name}.cu"))
}

/// The quoted path of the program of `opencl/NAME.c`.
pub fn built_with_opencl(name: &str) -> String {
    built_once("opencl", name, &format!("cc -g -Wall -Werror {name}.c -lOpenCL"))
}

/// The first call for a program runs the `command` that builds it.
fn built_once(folder: &str, name: &str, command: &str) -> String {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let program = quote(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{folder}-{name}")));
    let mut built = BUILT.lock().unwrap();
    if built.insert(program.clone()) {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(folder);
        succeed(&sources, &format!("{command} -o {program}"));
    }
    program
}

/// What has come of `coincide run`.
#[derive(Debug)]
pub struct Checked {
    pub run: Run,
    pub report: Value,
}

impl Checked {
    pub fn new(arguments: &str) -> Self {
        Self::within(&Folder::new(), arguments)
    }

    pub fn within(folder: &Folder, arguments: &str) -> Self {
        let run = folder.run(&format!("run --json report.json {arguments}"));
        assert!(folder.path("report.json").exists(), "{run:?}");
        Self { run, report: folder.json("report.json") }
    }

    pub fn findings(&self) -> Vec<&Value> {
        let results = self.report["results"].as_array().unwrap();
        results.iter().flat_map(|result| result["findings"].as_array().unwrap()).collect()
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.findings().iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn expect(&self, code: i32, said: &[&str]) -> &Self {
        let Run { stdout, stderr, .. } = &self.run;
        assert_eq!(self.run.code, code, "{stdout}{stderr}");
        said.iter().for_each(|text| assert!(stderr.contains(text), "no `{text}` in:\n{stderr}"));
        self
    }
}
