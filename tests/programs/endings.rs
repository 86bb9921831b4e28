//! The ways in which a program, or the run itself, can end.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::folder::Folder;
use crate::program::{Checked, built, succeed};

fn end(options: &str, ending: &str) -> Checked {
    Checked::new(&format!("{options} -- {} {ending}", built("endings")))
}

fn assert_both_are_gone(processes: &[String]) {
    assert_eq!(processes.len(), 2);
    assert!(processes.iter().all(|process| !Path::new("/proc").join(process).exists()));
}

pub fn no_way_to_end_loses_a_finding() {
    for (ending, said) in
        [("return", ""), ("crash", "SIGSEGV"), ("kill", "SIGKILL"), ("exec", ""), ("fork", "")]
    {
        assert_eq!(end("", ending).expect(1, &[said]).kinds(), ["out-of-bounds"], "{ending}");
    }
}

pub fn a_time_limit_keeps_the_finding_and_leaves_no_process() {
    let checked = end("--timeout 5", "hang");
    assert_eq!(checked.expect(1, &["has not ended within 5 s"]).kinds(), ["out-of-bounds"]);
    assert_both_are_gone(&Vec::from_iter(checked.run.stdout.lines().map(str::to_owned)));
}

pub fn an_interrupt_keeps_the_finding_and_leaves_no_process() {
    let folder = Folder::new();
    let mut run = Command::new(env!("CARGO_BIN_EXE_coincide"))
        .args(
            shlex::split(&format!("run --json report.json -- {} hang", built("endings"))).unwrap(),
        )
        .current_dir(folder.path(""))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(run.stdout.take().unwrap()).lines();
    let processes = Vec::from_iter(lines.take(2).map(Result::unwrap));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert!(!run.wait().unwrap().success());
    assert_eq!(folder.json("report.json")["results"][0]["findings"][0]["kind"], "out-of-bounds");
    assert_both_are_gone(&processes);
}

pub fn a_time_limit_stops_an_endless_kernel() {
    assert_eq!(
        end("--timeout 2", "long").expect(1, &[]).report["results"][0]["verdict"],
        "timeout"
    );
}

pub fn a_kernel_prints_between_the_lines_of_the_host() {
    assert_eq!(end("", "print").expect(0, &[]).run.stdout, "before\nfrom the device\nafter\n");
}

pub fn a_program_that_never_reaches_the_device_is_no_pass() {
    end("", "unused").expect(3, &["never reached the device"]);
    Checked::new("true").expect(3, &["never reached the device"]);
}

pub fn a_failure_of_the_program_fails_the_run() {
    let checked = Checked::new(&format!("sh -c \"{} print; exit 7\"", built("endings")));
    assert_eq!(checked.expect(1, &["1 process passed, 1 failed"]).report["exit_code"], 7);
}

pub fn a_process_of_another_user_is_given_no_worker() {
    let folder = Folder::new();
    succeed(folder.0.path(), &format!("cp {} program", built("endings")));
    // The other user must be able to load the program and the libraries.
    let line = "chmod -R a+rX . && exec setpriv --reuid=65534 ./program print";
    let run = folder.run_with(
        &format!("run -- sh -c '{line}'"),
        &[("COINCIDE_CACHE_DIR", folder.path("cache"))],
    );
    assert!(run.code == 1 && run.stderr.contains("only processes of the same user"), "{run:?}");
    assert_eq!(run.stdout, "");
}
