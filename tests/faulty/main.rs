//! The `runtime` suite against a backend with one fault at a time. To see a report:
//!
//! ```sh
//! COINCIDE_FAULTY=1 cargo test --test faulty -- check runtime -b faulty:short-copy
//! ```

mod faults;
mod lazy;

use std::process::{Command, ExitCode};
use std::{env, fs};

use coincide::{Entry, Registry};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

/// Makes this binary the command, with the further backend `faulty`.
const AS_COMMAND: &str = "COINCIDE_FAULTY";

/// A fault, the case that fails first, and what its message must say.
const CAUGHT: [(&str, &str, &str); 16] = [
    ("short-copy", "copy", "the last 3 bytes were not written"),
    ("short-fill", "fill", "the last 3 bytes were not written"),
    ("dropped-group", "groups", "group 6 of 7 never ran"),
    ("stale-buffer", "reuse", "equals the result from the buffer's stale contents"),
    ("overtaking-copy", "queue-order", "equals its value before the launch"),
    ("early-event", "events", "once `wait` had returned for the launch's event"),
    ("ignored-wait", "waits", "on a queue that waits for the launch's event"),
    ("missing-barrier", "local-memory", "after a barrier"),
    ("lost-atomic", "atomics", "updates were lost"),
    ("fused-multiply-add", "contraction", "equals the fused result"),
    ("inexact-division", "division", "equals the product with the rounded reciprocal"),
    ("inexact-root", "root", "`sqrt(a)` with a = "),
    ("flushed-denormals", "denormals-in", "denormal operands flushed to zero"),
    ("rounded-conversion", "conversions", "which is the nearest integer"),
    ("bit-flip", "repeats", "differs only in bit 5; 1 of 64 values differ"),
    (
        "vague-out-of-memory",
        "out-of-memory",
        "the wrong kind of error: Device(Driver(\"error 2\"))",
    ),
];

/// The exit code of `check` on a faulty backend, and its results.
fn check(fault: &str, arguments: &str) -> (Option<i32>, Vec<Value>) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.env(AS_COMMAND, "1").current_dir(folder.path());
    command.args(["check", "-b", &format!("faulty:{fault}"), "--json", "report.json"]);
    let output = command.args(arguments.split_whitespace()).output().unwrap();
    let report = fs::read(folder.path().join("report.json"));
    let report: Value =
        serde_json::from_slice(&report.unwrap_or_else(|_| panic!("{output:?}"))).unwrap();
    (output.status.code(), report["results"].as_array().unwrap().clone())
}

fn not_passed(results: &[Value]) -> Vec<&Value> {
    results.iter().filter(|result| result["verdict"] != "pass").collect()
}

fn passes_everything(fault: &str) {
    let (code, results) = check(fault, "runtime --repeat 2 --schedules 3");
    assert_eq!((code, not_passed(&results)), (Some(0), Vec::new()));
    assert!(results.iter().all(|result| result["repeats"] == 2 && result["notes"].is_null()));
}

fn is_caught(fault: &str, case: &str, evidence: &str) {
    let (code, results) = check(fault, "runtime --schedules 1");
    let first = *not_passed(&results).first().expect("every case has passed");
    let finding = &first["findings"][0];
    assert_eq!(first["case"], format!("runtime/{case}"), "{first:#}");
    assert!(code == Some(1) && first["verdict"] == "fail", "{code:?}: {first:#}");
    assert!(finding["kind"] == "mismatch" && finding["help"].is_string(), "{first:#}");
    assert!(finding["message"].as_str().unwrap().contains(evidence), "{first:#}");
}

/// Returns the one result that is no pass.
fn costs_one_case(fault: &str, arguments: &str, verdict: &str) -> Value {
    let (code, results) = check(fault, arguments);
    let [lost] = not_passed(&results)[..] else { panic!("{:#?}", not_passed(&results)) };
    assert!(lost["case"] == "runtime/local-memory" && lost["verdict"] == verdict, "{lost:#}");
    assert_eq!(lost["last_launch"]["kernel"], "reverse_in_argument", "{lost:#}");
    assert!(code == Some(1) && results.last().unwrap()["case"] == "runtime/out-of-memory");
    lost.clone()
}

fn a_soak_saves_what_fails_as_a_case() {
    let folder = tempfile::tempdir().unwrap();
    let soak = format!("vertex/pileup-50 --soak 5x --failures {}", folder.path().display());
    let (code, results) = check("inexact-division", &soak);
    assert!(code == Some(1) && results[0]["soaked"] == 1, "{results:#?}");
    let saved = folder.path().display().to_string();
    let (code, again) = check("inexact-division", &saved);
    assert!(code == Some(1) && again.len() == 1 && again[0]["seed"] == results[0]["seed"]);
    assert_eq!(again[0]["findings"], results[0]["findings"]);
    assert_eq!(check("none", &format!("{saved} --schedules 1")).0, Some(0));
}

fn main() -> ExitCode {
    if env::var_os(AS_COMMAND).is_some() {
        return coincide::run(
            &Registry::builtin().with_driver(faults::FaultyDriver),
            Entry::Command,
        );
    }
    let mut trials = Vec::new();
    let mut add = |name: String, test: Box<dyn FnOnce() + Send>| {
        trials.push(Trial::test(name.replace('-', "_"), || {
            test();
            Ok(())
        }));
    };
    add("no-fault-fails-no-case".into(), Box::new(|| passes_everything("none")));
    add("deferring-all-work-fails-no-case".into(), Box::new(|| passes_everything("lazy")));
    for (fault, case, evidence) in CAUGHT {
        add(format!("{fault}-fails-{case}-first"), Box::new(|| is_caught(fault, case, evidence)));
    }
    add("a-soak-saves-what-fails-as-a-case".into(), Box::new(a_soak_saves_what_fails_as_a_case));
    let segfault =
        || assert_eq!(costs_one_case("segfault", "runtime", "crash")["signal"], "SIGSEGV");
    add("a-segfault-costs-one-case".into(), Box::new(segfault));
    // No other case takes a tenth of that.
    let hang = || drop(costs_one_case("hang", "runtime --timeout 5", "timeout"));
    add("a-hang-costs-one-case".into(), Box::new(hang));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
