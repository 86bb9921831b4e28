//! Decoding takes time and memory in proportion to the text, even where one long part of it is used
//! many times.

mod common;

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use coincide_ptx::program::Program;

const USES: usize = 100_000;

/// Each of these texts takes less than a second, or else many minutes if the work is quadratic.
const DEADLINE: Duration = Duration::from_secs(60);

fn decoded_in_time(declarations: &str, body: &str) -> Program {
    let text = format!("{declarations} .entry k() {{ .reg .b32 r; .reg .b64 d; {body} }}");
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || _ = sender.send(common::program(&[&text])));
    receiver.recv_timeout(DEADLINE).unwrap()
}

/// A function with `count` results in `space` and as many `ret`, which the kernel can call.
fn many_returns(space: &str, count: usize) -> Program {
    let results = Vec::from_iter((0..count).map(|number| format!("{space} .b32 a{number}")));
    let function = format!(
        ".func ({}) f() {{ .reg .pred p; {} }}",
        results.join(","),
        "@p ret;".repeat(count)
    );
    decoded_in_time(&function, "mov.u64 d, f; call d;")
}

#[test]
fn a_long_signature_is_not_parsed_again_for_each_call() {
    let function = format!(".func f() {} {{ }}", ".noreturn ".repeat(USES));
    decoded_in_time(&function, &"call f;".repeat(USES));
}

#[test]
fn the_results_are_not_looked_up_again_for_each_return() {
    many_returns(".param", USES);
}

#[test]
fn results_in_registers_are_stored_once_for_all_returns() {
    assert_eq!(many_returns(".reg", 100).accesses, 100);
}

#[test]
fn a_loop_is_examined_once_however_often_a_branch_table_names_its_head() {
    let (steps, labels) = ("add.u32 r, r, 1;".repeat(USES), "HEAD,".repeat(USES));
    decoded_in_time("", &format!("HEAD: {steps} t: .branchtargets {labels} HEAD; brx.idx r, t;"));
}

#[test]
fn the_labels_of_a_branch_table_are_not_looked_up_again_for_each_use() {
    let (label, uses) = ("L".repeat(100 * USES), "brx.idx r, t;".repeat(USES));
    decoded_in_time("", &format!("{label}: t: .branchtargets {label}; {uses}"));
}
