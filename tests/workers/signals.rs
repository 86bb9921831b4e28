//! Runs that are stopped from outside.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::{CASES, Folder};

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The worker that was spinning, and its child.
pub fn assert_all_gone(folder: &Folder) {
    for id in folder.read("spinning").unwrap().split(' ') {
        let state = || fs::read_to_string(format!("/proc/{id}/stat")).ok();
        eventually("the worker ended", || state().is_none_or(|state| state.contains(") Z ")));
    }
}

pub fn start(folder: &Folder, arguments: &str) -> Child {
    folder.command(arguments).process_group(0).stdout(Stdio::null()).spawn().unwrap()
}

/// As a terminal does it, to the whole group.
pub fn stop(mut child: Child, signal: Signal) {
    kill_process_group(Pid::from_child(&child), signal).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
}

fn stop_while_spinning(signal: Signal) -> Folder {
    let folder = Folder::new();
    let child = start(
        &folder,
        &format!("check {CASES} -b unruly:spin --json report.json --junit report.xml"),
    );
    eventually("the driver spun", || folder.read("spinning").is_some());
    stop(child, signal);
    assert_all_gone(&folder);
    folder
}

pub fn ctrl_c_writes_the_reports_and_leaves_no_worker() {
    for signal in [Signal::INT, Signal::TERM] {
        let folder = stop_while_spinning(signal);
        let (verdicts, results) = folder.results();
        assert_eq!(verdicts, "pass skip skip");
        assert_eq!(results[1]["reason"], "the run was interrupted");
        assert!(folder.read("report.json").unwrap().contains("\"interrupted\": true"));
        assert_eq!(folder.read("report.xml").unwrap().matches("<skipped").count(), 2);
    }
}

pub fn workers_do_not_outlive_a_parent_that_is_killed() {
    assert_eq!(stop_while_spinning(Signal::KILL).read("report.json"), None);
}

pub fn ctrl_c_leaves_no_temporary_file() {
    let folder = Folder::new();
    let files = || fs::read_dir(folder.0.path()).unwrap().count();
    let child = start(&folder, "generate vertex --events 1000000 --out events.csv");
    eventually("it began to write", || files() == 1);
    stop(child, Signal::INT);
    assert_eq!(files(), 0);
}
