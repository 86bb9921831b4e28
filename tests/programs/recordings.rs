//! `run --record`, and what the other commands make of a recording.

use std::process::Command;
use std::{env, fs};

use crate::folder::{Folder, Run};
use crate::program::{built, built_with_opencl};

/// A folder with the recording `a` of a `scenario` of `recorded.cu`.
fn recorded(scenario: &str) -> Folder {
    let folder = Folder::new();
    folder.succeed(&format!("run --record a -- {} {scenario}", built("recorded")));
    folder
}

/// Runs the command with the driver `flaky`.
fn with_flaky(folder: &Folder, arguments: &str) -> Run {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(shlex::split(arguments).unwrap()).env("ACT_AS", "command");
    let output =
        command.current_dir(folder.0.path()).env_remove("CLICOLOR_FORCE").output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    Run { code: output.status.code().unwrap(), stdout, stderr }
}

#[track_caller]
fn expect(run: &Run, code: i32, said: &[&str]) {
    let all = format!("{}{}", run.stdout, run.stderr);
    assert_eq!(run.code, code, "{all}");
    said.iter().for_each(|text| assert!(all.contains(text), "no `{text}` in:\n{all}"));
}

fn cases(folder: &Folder, name: &str) -> Vec<String> {
    folder.list(name).into_iter().filter(|name| name.ends_with(".yaml")).collect()
}

/// The place of the first line of `recorded.cu` that holds a `text`.
fn line_of(text: &str) -> String {
    let index = include_str!("cuda/recorded.cu").lines().position(|line| line.contains(text));
    format!("recorded.cu:{}", index.unwrap() + 1)
}

pub fn a_fault_in_one_launch_of_a_thousand_is_named_by_check_and_by_diff() {
    let (folder, program) = (recorded("steps 1000"), built("recorded"));
    let host = line_of("advance<<<2, 32>>>(step, state)");
    let named =
        ["launch 617, of `advance`", &host, "`buffer-1[32]`", "expected 190653", "got 190036"];
    let checked = with_flaky(&folder, "check a -b flaky:617");
    expect(&checked, 1, &named);
    expect(&checked, 1, &["999 passed, 1 failed", "case: a/000617-advance.yaml"]);

    let run = with_flaky(&folder, &format!("run -b flaky:617 --record b -- {program} steps 1000"));
    expect(&run, 0, &["recorded 1000 launches"]);
    let compared = folder.run("diff a b");
    expect(&compared, 1, &named);
    expect(&compared, 1, &["whose inputs agree and whose outputs do not", "616 identical"]);
}

pub fn diff_tells_where_the_host_has_done_something_else() {
    let (folder, program) = (recorded("detour 0"), built("recorded"));
    for (name, scenario) in [("same", "detour 0"), ("other", "detour 1"), ("short", "steps 3")] {
        folder.succeed(&format!("run --record {name} -- {program} {scenario}"));
    }
    expect(&folder.run("diff a same"), 0, &["equal: 4 identical"]);
    expect(&folder.run("diff a other"), 1, &["something else at launch 3", "argument 1 differs"]);
    expect(&folder.run("diff a short"), 1, &["something else at launch 4", "only A has it"]);
}

pub fn pointers_are_relocated_in_a_recording_that_has_moved() {
    let folder = recorded("pointers 0");
    fs::rename(folder.path("a"), folder.path("moved")).unwrap();
    expect(&folder.run("check moved -b sim --no-skips"), 0, &["3 passed"]);

    // That device has its buffers at other addresses.
    let program = built("recorded");
    let run = with_flaky(&folder, &format!("run -b flaky:9 --record b -- {program} pointers 0"));
    expect(&run, 0, &["ok"]);
    expect(&folder.run("diff moved b"), 0, &["equal: 3 identical"]);
}

pub fn undefined_bytes_are_not_compared() {
    let folder = recorded("undefined 0");
    expect(&folder.run("check a -b sim --no-skips --repeat 2"), 0, &["2 passed"]);
}

pub fn outputs_that_follow_the_schedule_are_marked_and_still_catch_a_fault() {
    let folder = recorded("atomics 0");
    let report = folder.read("a/reproducibility.txt");
    let (_, atomics) = report.split_once("it has float atomics at").unwrap();
    assert!(atomics.lines().next().unwrap().ends_with(&line_of("The float atomic")), "{report}");
    assert!(report.contains("`compact`") && !report.contains("`tally`"), "{report}");

    let left_out = ["3 passed, 0 failed, 1 skipped", "is not compared", &line_of("atomicCAS")];
    expect(&folder.run("check a -b sim"), 0, &left_out);
    expect(&with_flaky(&folder, "check a -b flaky:all"), 1, &["0 passed, 3 failed, 1 skipped"]);

    // Another order gives other bits, and no false mismatch.
    folder.succeed(&format!("run --seed 5 --record b -- {} atomics 0", built("recorded")));
    expect(&folder.run("check b -b sim"), 0, &left_out);
    expect(
        &folder.run("diff a b"),
        1,
        &["1 not compared", "the first difference that the recordings allow"],
    );
}

pub fn open_roundings_get_a_tolerance_that_still_catches_a_fault() {
    let folder = recorded("rounding 0");
    assert!(folder.read("a/reproducibility.txt").contains("leaves roundings open"));
    expect(&folder.run("check a -b sim --no-skips"), 0, &["1 passed"]);
    expect(&with_flaky(&folder, "check a -b flaky:all"), 1, &["[960]`"]);
}

pub fn a_launch_that_cannot_be_recorded_is_a_skip_with_its_reason() {
    let folder = recorded("heap 0");
    expect(&folder.run("check a -b sim --no-skips"), 1, &["the device's heap", "1 passed"]);
    expect(&folder.run("diff a a"), 1, &["1 not compared"]);
}

pub fn a_pattern_and_a_limit_choose_the_launches() {
    let (folder, program) = (Folder::new(), built("recorded"));
    folder.succeed(&format!("run --record a --record-limit 2 -- {program} steps 5"));
    assert_eq!(cases(&folder, "a"), ["000001-advance.yaml", "000002-advance.yaml"]);
    folder.succeed(&format!("run --record b --kernel 'tw*' -- {program} pointers 0"));
    assert_eq!(cases(&folder, "b"), ["000003-twice.yaml"]);
    expect(&folder.run("check b -b sim --no-skips"), 0, &["1 passed"]);
    assert!(folder.refusal("diff a b").contains("another --kernel or --record-limit"));
    let none = folder.run(&format!("run --record c --kernel absent -- {program} steps 1"));
    expect(&none, 3, &["nothing was recorded"]);
    assert!(
        folder.refusal(&format!("run --record a -- {program} steps 1")).contains("new or empty")
    );
}

pub fn the_other_commands_take_a_recording() {
    let folder = recorded("steps 4");
    folder.write("known.yaml", "- {case: 'a/000003-*', reason: it drops a group}");
    expect(&with_flaky(&folder, "check a -b flaky:3 --known known.yaml"), 0, &["1 known"]);
    expect(&folder.run("check a -b sim --shard 1/2"), 0, &["2 passed"]);
    expect(&folder.run("bench a/000001-advance.yaml -b sim"), 0, &["1 passed"]);
    let explained = with_flaky(&folder, "explain a/000003-advance.yaml -b flaky:3 --out sent");
    expect(&explained, 1, &["`buffer-1[32]`"]);

    fs::remove_dir_all(folder.path("a")).unwrap();
    expect(&with_flaky(&folder, "check sent -b flaky:3 -b sim"), 1, &["1 passed, 1 failed"]);
}

pub fn a_killed_run_and_a_full_disk_leave_whole_launches() {
    let (folder, program) = (Folder::new(), built("recorded"));
    expect(&folder.run(&format!("run --record a -- {program} killed 3")), 1, &["SIGKILL"]);
    expect(&folder.run("check a -b sim --no-skips"), 0, &["3 passed"]);

    // The second process cannot write its case, since a folder has that name.
    let script =
        format!("{program} steps 2 && mkdir b/p002-000002-advance.yaml && {program} steps 3");
    let run =
        folder.run(&format!("run --record b -- sh -c {}", shlex::try_quote(&script).unwrap()));
    assert!(run.code != 0 && run.stderr.contains("p002-000002-advance.yaml"), "{run:?}");
    expect(&folder.run("check b -b sim --no-skips"), 0, &["3 passed"]);
}

pub fn each_damaged_or_missing_file_is_named() {
    let folder = recorded("pointers 0");
    for part in ["a/data", "a/code"] {
        for name in folder.list(part) {
            let path = folder.path(&format!("{part}/{name}"));
            let whole = fs::read(&path).unwrap();
            let mut changed = whole.clone();
            *changed.last_mut().unwrap() ^= 1;
            fs::write(&path, changed).unwrap();
            expect(&folder.run("check a -b sim"), 2, &[&name, "damaged"]);
            fs::remove_file(&path).unwrap();
            expect(&folder.run("check a -b sim"), 2, &[&name]);
            expect(&folder.run("diff a a"), 2, &[&name]);
            fs::write(&path, whole).unwrap();
        }
    }
    let case = folder.read("a/000002-walk.yaml");
    folder.write("a/000002-walk.yaml", case.split_once("expect:").unwrap().0);
    expect(&folder.run("check a -b sim"), 2, &["000002-walk.yaml", "damaged"]);
    folder.replace("a/000001-thread_list.yaml", "  format: 1", "  format: 2");
    expect(&folder.run("check a -b sim"), 2, &["000001-thread_list.yaml", "format"]);
}

pub fn opencl_replays_on_pocl_and_the_other_way_round() {
    let (folder, program) = (Folder::new(), built_with_opencl("recorded"));
    folder.succeed(&format!("run --record a -- {program}"));
    expect(&folder.run("check a -b sim -b opencl:pocl --no-skips"), 0, &["8 passed"]);
    expect(&folder.run(&format!("run -b opencl:pocl --record b -- {program}")), 0, &["ok"]);
    expect(&folder.run("check b -b sim --no-skips"), 0, &["4 passed"]);
}

/// A folder with the recordings `a`, from the simulator, and `b`, from pocl, of a kernel's `body` over some `items`.
/// In it, `FAULT` is 1 on pocl and 0 elsewhere.
fn recorded_on_both(body: &str, items: usize) -> Folder {
    let (folder, program) = (Folder::new(), built_with_opencl("one_kernel"));
    for options in ["--record a", "--record b -b opencl:pocl"] {
        folder.succeed(&format!("run {options} -- {program} '{body}' {items}"));
    }
    folder
}

pub fn a_fault_of_another_compiler_is_not_excused() {
    for (body, items, place) in [
        ("out[i] = 1; if (FAULT) in[i] = -5;", 64, "`buffer-2[0]`"),
        ("out[i] = as_float(-1 - i - 1000 * FAULT);", 64, "`buffer-1["),
        ("out[i] = sin(in[i]) * (1 + 3e-4f * FAULT);", 1024, "`buffer-1["),
        ("((global int *)out)[i] = (int)(in[i] * 0.3f + 0.1f) + FAULT;", 1024, "`buffer-1[0]`"),
        ("if (!FAULT || i < 60) out[i] = in[i];", 64, "`buffer-1[60]`"),
    ] {
        let folder = recorded_on_both(body, items);
        expect(&folder.run("check a -b opencl:pocl"), 1, &[place]);
        expect(&folder.run("diff a b"), 1, &["whose outputs do not"]);
        expect(&folder.run("diff b a"), 1, &["whose outputs do not"]);
    }
}

pub fn another_compilers_roundings_and_gaps_are_no_mismatch() {
    for body in [
        "out[2 * i] = exp(in[i] * 0.001f) * in[i] + SUM;",
        "out[i] = sin(in[i]) + cos(in[i] * 0.37f) * log(in[i] + 2);",
        "out[i] = pow(in[i] + 1, 0.3f) - tan(in[i] / 999) / atan2(in[i] + 1, 7.0f);",
    ] {
        let folder = recorded_on_both(body, 1024);
        expect(
            &folder.run("check a b -b sim -b opencl:pocl --repeat 2 --no-skips"),
            0,
            &["4 passed"],
        );
        expect(&folder.run("diff a b"), 0, &["equal"]);
    }
}
