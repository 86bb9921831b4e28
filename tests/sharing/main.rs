//! Slices, and the scheduler with real processes and sockets.

mod clients;
mod protocol;
mod slices;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn start(&self, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn run(&self, arguments: &str) -> (i32, String) {
        finish(self.start(arguments))
    }

    /// One that listens on `socket` here. Its clients do not become dormant just because the machine is busy.
    fn scheduler(&self, options: &str) -> Scheduler {
        let dormant = if options.contains("--dormant") { "" } else { "--dormant 60000" };
        let mut child = self.start(&format!("scheduler --socket socket {dormant} {options}"));
        let line = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(line.starts_with("listening on socket"), "{line}");
        Scheduler(child)
    }

    fn clients(&self) -> Vec<Value> {
        let output = self.start("scheduler --socket socket --status --json -").wait_with_output();
        let status: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        status["clients"].as_array().unwrap().clone()
    }

    /// Waits until one of the scheduler's clients `is_it`.
    fn await_client(&self, is_it: impl Fn(&Value) -> bool) {
        let start = Instant::now();
        while !self.clients().iter().any(&is_it) {
            assert!(start.elapsed() < Duration::from_secs(60), "{:#?}", self.clients());
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// The exit code, and all that was printed.
fn finish(child: Child) -> (i32, String) {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    (status.code().unwrap(), String::from_utf8_lossy(&[stdout, stderr].concat()).into())
}

struct Scheduler(Child);

impl Scheduler {
    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
