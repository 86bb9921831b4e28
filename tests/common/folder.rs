//! Running the command as its users do.

// No one target uses all of it.
#![allow(dead_code)]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// An empty folder to run the command in.
pub struct Folder(pub tempfile::TempDir);

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One that holds the blessed case `case.yaml`, with `extra` lines in it.
    pub fn with_case(extra: &str) -> Self {
        let folder = Self::new();
        folder.write("case.yaml", format!("{CASE}{extra}"));
        folder.succeed("bless case.yaml");
        folder
    }

    /// One with a case that runs the PTX `body`, from line 4 of `k.ptx`, in two groups of 32. There
    /// `t` is the global id, `out` the buffer's address and `own` that of `out[t]`.
    pub fn with_kernel(body: &str, keys: &str) -> Self {
        let folder = Self::new();
        let ptx = format!(
            ".version 7.0 .target sm_70 .address_size 64
.entry k(.param .u64 buffer) {{ .reg .b32 t, x; .reg .b64 out, own; .reg .f64 d; ld.param.u64 out, [buffer];
mov.u32 t, %tid.x; mov.u32 x, %ctaid.x; mad.lo.u32 t, x, 32, t; mad.wide.u32 own, t, 4, out;
{body}
}}"
        );
        folder.write("k.ptx", ptx);
        let case = "format: 1\nsource: k.ptx\nbuffers: {out: {type: u32, len: 64, fill: 0}}
launches: [{kernel: k, groups: 2, group_size: 32, args: [out]}]\n";
        folder.write("case.yaml", format!("{case}{keys}"));
        folder
    }

    /// One whose `case.yaml` passes on the simulator only in the first of its two groups.
    pub fn with_wrong_kernel() -> Self {
        Self::with_kernel(
            "st.global.u32 [own], x; ret;",
            &format!("expect: {{out: {{values: {:?}}}}}", [0; 64]),
        )
    }

    /// The exit code of a `check`, its first result, and what it printed.
    pub fn check(&self, arguments: &str) -> (i32, serde_json::Value, String) {
        let run = self.run(&format!("check {arguments} --json report.json"));
        (run.code, self.json("report.json")["results"][0].clone(), run.stdout)
    }

    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The case, backend, verdict and findings of each result in a report.
    pub fn verdicts(&self, name: &str) -> Vec<[serde_json::Value; 4]> {
        let keys = ["case", "backend", "verdict", "findings"];
        let report = self.json(name);
        report["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|result| keys.map(|key| result[key].clone()))
            .collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old));
        self.write(name, self.read(name).replacen(old, new, 1));
    }

    /// The names in a subfolder, hidden ones included.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs `coincide` with arguments as a shell would split them.
    pub fn run(&self, arguments: &str) -> Run {
        self.run_with(arguments, &[])
    }

    pub fn run_with(&self, arguments: &str, variables: &[(&str, PathBuf)]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        let output =
            command.env_remove("CLICOLOR_FORCE").envs(variables.iter().cloned()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        // This note depends on the machine, unless the test has chosen its ptxas.
        let shows_ptxas = variables.iter().any(|(name, _)| *name == "COINCIDE_PTXAS");
        let is_shown = |line: &&str| shows_ptxas || !line.starts_with("note: ptxas was not found");
        let stderr = stderr.split_inclusive('\n').filter(is_shown).collect();
        Run { code: output.status.code().expect("a signal ended it"), stdout, stderr }
    }

    pub fn succeed(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.code, 0, "{run:?}");
        run.stdout
    }

    /// Expects exit code 2, and returns the message.
    pub fn refusal(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.code, 2, "{run:?}");
        run.stderr.trim_start_matches("error: ").trim_end().to_owned()
    }
}

pub const CASE: &str = "\
# Mine.
format: 1
chain: vertex
parameters: {eps: 0.07}
input:
  generate: {events: 2, seed: 3}
";
