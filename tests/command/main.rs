//! The `coincide` command, as its users run it.

mod backends;
mod calorimeter;
mod check;
mod diff;
mod explain;
mod findings;
mod goldens;
mod inputs;
mod kernels;
mod profiles;
mod reco;
mod recording;
mod tables;
mod tpc;
#[path = "../common/trace.rs"]
mod trace;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// An empty folder to run the command in.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// One that holds the blessed case `case.yaml`, with `extra` lines in it.
    fn with_case(extra: &str) -> Self {
        let folder = Self::new();
        folder.write("case.yaml", format!("{CASE}{extra}"));
        folder.succeed("bless case.yaml");
        folder
    }

    /// One with a case that runs the PTX `body`, from line 4 of `k.ptx`, in two groups of 32. There
    /// `t` is the global id, `out` the buffer's address and `own` that of `out[t]`.
    fn with_kernel(body: &str, keys: &str) -> Self {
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

    /// The exit code of a `check`, its first result, and what it printed.
    fn check(&self, arguments: &str) -> (i32, serde_json::Value, String) {
        let run = self.run(&format!("check {arguments} --json report.json"));
        let report: serde_json::Value = serde_json::from_str(&self.read("report.json")).unwrap();
        (run.code, report["results"][0].clone(), run.stdout)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old));
        self.write(name, self.read(name).replacen(old, new, 1));
    }

    /// The names in a subfolder, hidden ones included.
    fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs `coincide` with arguments as a shell would split them.
    fn run(&self, arguments: &str) -> Run {
        self.run_with(arguments, &[])
    }

    fn run_with(&self, arguments: &str, variables: &[(&str, PathBuf)]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        let output =
            command.env_remove("CLICOLOR_FORCE").envs(variables.iter().cloned()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().expect("a signal ended it"), stdout, stderr }
    }

    fn succeed(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.code, 0, "{run:?}");
        run.stdout
    }

    /// Expects exit code 2, and returns the message.
    fn refusal(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.code, 2, "{run:?}");
        run.stderr.trim_start_matches("error: ").trim_end().to_owned()
    }
}

const CASE: &str = "\
# Mine.
format: 1
chain: vertex
parameters: {eps: 0.07}
input:
  generate: {events: 2, seed: 3}
";
