//! Nothing of the user's is replaced, nothing stale looks fresh, and no temporary file is left.

use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::Folder;

const REPORTS: &str = "--json r.json --junit r.xml --html r.html";
const POINTS: &str = "x,y,layer,weight\n0,0,0,9\n1,0,0,1\n0,1,0,1\n";

fn passing_kernel() -> Folder {
    let expect = format!("expect: {{out: {{values: {:?}}}}}", Vec::from_iter(0..64));
    Folder::with_kernel("st.global.u32 [own], t; ret;", &expect)
}

fn endless_kernel() -> Folder {
    Folder::with_kernel(
        "again: add.u32 x, x, 1; { .reg .pred p; setp.ne.u32 p, x, 0; @p bra again; } ret;",
        "",
    )
}

fn start(folder: &Folder, arguments: &str) -> Child {
    fs::create_dir_all(folder.path("tmp")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
    command
        .args(arguments.split(' '))
        .current_dir(folder.path(""))
        .env("TMPDIR", folder.path("tmp"));
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "never: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

fn assert_withdrawn(folder: &Folder, why: &str) {
    let report = folder.json("r.json");
    assert_eq!(report["results"], serde_json::json!([]));
    assert!(report["error"].as_str().unwrap().contains(why), "{report}");
    assert!(folder.read("r.xml").contains("<error"));
    assert!(!folder.read("r.html").contains("has passed"));
}

#[test]
fn no_option_replaces_a_file_of_another_kind() {
    let folder = passing_kernel();
    folder.write("points.csv", POINTS);
    folder.write("notes.json", "{\n  \"results\": []\n}\n");
    folder.write("profile.yaml", "format: 1\nsub_group_width: 4\n");
    folder.succeed("bench case.yaml -b sim --seconds 0.01 --history history.jsonl --accept");
    folder.succeed("check case.yaml -b sim --shard 1/1 --json shard.json");
    let lines = [
        "check case.yaml -b sim --json",
        "check case.yaml -b sim --junit",
        "check case.yaml -b sim --html",
        "check case.yaml -b sim --trace",
        "bench case.yaml -b sim --json",
        "merge shard.json --json",
        "diff points.csv points.csv --json",
        "reco clue points.csv --out results --trace",
        "scheduler --socket socket --status --json",
        "generate vertex --out",
    ];
    for line in lines {
        for file in ["notes.json", "profile.yaml", "history.jsonl"] {
            let before = folder.read(file);
            let message = folder.refusal(&format!("{line} {file}"));
            assert!(
                message.starts_with(&format!("{file}: ")) && message.contains("replace"),
                "{message}"
            );
            assert_eq!(folder.read(file), before, "{line}");
        }
    }
}

#[test]
fn an_earlier_file_of_the_same_kind_and_an_empty_one_are_replaced() {
    let folder = passing_kernel();
    folder.write("points.csv", POINTS);
    folder.write("r.json", "");
    for _ in 0..2 {
        folder.succeed(&format!("check case.yaml -b sim {REPORTS} --trace trace.json"));
        folder.succeed("diff points.csv points.csv --json diff.json");
        folder.succeed("kernels --out export");
        for format in ["csv", "npz", "parquet"] {
            folder.succeed(&format!("generate vertex --events 1 --out events.{format}"));
            folder.succeed(&format!(
                "reco clue points.csv --out {format} --dump {format} --format {format}"
            ));
        }
    }
    assert_eq!(folder.json("r.json")["results"][0]["verdict"], "pass");
    assert_eq!(folder.json("diff.json")["equal"], true);
}

#[test]
fn a_forgotten_name_after_merge_json_does_not_cost_a_shard() {
    let folder = Folder::new();
    for index in 1..=2 {
        folder.succeed(&format!(
            "check vertex/empty clue/empty -b scalar --shard {index}/2 --json {index}.json"
        ));
    }
    let before = folder.read("1.json");
    assert!(folder.refusal("merge --json 1.json 2.json").contains("would replace this file"));
    assert_eq!(folder.read("1.json"), before);
}

#[test]
fn green_reports_do_not_outlive_a_refused_run() {
    let mistakes = [
        ("check missing.yaml -b sim", "missing.yaml"),
        ("check case.yaml --no-such-option", "--no-such-option"),
        ("--no-such-option check case.yaml", "--no-such-option"),
        ("check case.yaml --json r.json", "multiple times"),
        ("bench missing.yaml -b sim", "missing.yaml"),
        ("merge missing.json", "missing.json"),
    ];
    let folder = passing_kernel();
    for (line, why) in mistakes {
        folder.succeed(&format!("check case.yaml -b sim {REPORTS}"));
        fs::set_permissions(folder.path("r.json"), fs::Permissions::from_mode(0o600)).unwrap();
        folder.refusal(&format!("{line} --json=r.json --junit r.xml --html r.html"));
        assert_withdrawn(&folder, why);
        assert_eq!(
            fs::metadata(folder.path("r.json")).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
}

#[test]
fn a_green_report_that_another_tool_has_saved_again_is_still_withdrawn_and_replaced() {
    let folder = passing_kernel();
    for run in ["check case.yaml -b sim", "bench case.yaml -b sim --seconds 0.01"] {
        folder.succeed(&format!("{run} --json r.json"));
        let (one_line, indented) = (folder.json("r.json").to_string(), folder.read("r.json"));
        let windows = format!("\u{feff}{}", indented.replace('\n', "\r\n"));
        let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [one_line.into_bytes(), windows.into_bytes(), utf_16] {
            folder.write("r.json", &saved);
            folder.refusal("check missing.yaml -b sim --json r.json");
            assert_eq!(folder.json("r.json")["results"], serde_json::json!([]), "{run}");
            folder.write("r.json", &saved);
            folder.succeed("check vertex/empty -b scalar --json r.json");
            assert_eq!(folder.json("r.json")["results"][0]["case"], "vertex/empty");
        }
    }
    folder.write("points.csv", POINTS);
    folder.succeed("diff points.csv points.csv --json diff.json");
    folder.write("diff.json", folder.json("diff.json").to_string());
    folder.refusal("diff points.csv missing.csv --json diff.json");
    assert_eq!(folder.json("diff.json")["equal"], false);
}

#[test]
fn a_history_of_one_run_and_other_json_on_one_line_are_not_taken_for_a_report() {
    let folder = passing_kernel();
    folder.succeed("bench case.yaml -b sim --seconds 0.01 --history h.json --accept --json r.json");
    let history = folder.read("h.json");
    let mut oldest = folder.json("h.json");
    oldest.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "accepted");
    let collected = format!("{0}\n{0}\n", folder.json("r.json"));
    let notes = r#"{"format":1,"results":[]}"#.to_owned();
    for text in [history, oldest.to_string(), collected, notes] {
        folder.write("mine.json", &text);
        assert!(folder.refusal("check case.yaml -b sim --json mine.json").contains("replace"));
        assert_eq!(folder.read("mine.json"), text);
    }
}

#[test]
fn an_equal_diff_does_not_outlive_a_refused_one() {
    let folder = Folder::new();
    folder.write("points.csv", POINTS);
    folder.succeed("diff points.csv points.csv --json diff.json");
    folder.refusal("diff points.csv missing.csv --json diff.json");
    assert_eq!(folder.json("diff.json")["equal"], false);
}

#[test]
fn a_report_stays_when_nothing_was_to_replace_it() {
    let folder = passing_kernel();
    folder.succeed("bench case.yaml -b sim --seconds 0.01 --json r.json");
    let before = folder.read("r.json");
    folder.succeed("check case.yaml --list --json r.json");
    folder.succeed("check --json r.json --help");
    folder.refusal("bench case.yaml -b sim --baseline ./r.json --json r.json");
    folder.refusal("diff --json r.json other.json");
    assert_eq!(folder.read("r.json"), before);
}

#[test]
fn a_killed_run_leaves_no_green_report_and_no_temporary_file() {
    let folder = endless_kernel();
    folder.succeed(&format!("check vertex/empty -b scalar {REPORTS}"));
    let mut run = start(&folder, &format!("check case.yaml -b sim {REPORTS}"));
    wait_until("a worker has its folder", || !folder.list("tmp").is_empty());
    // The folder is made just before its worker starts.
    let children = format!("/proc/{}/task", run.id());
    wait_until("the worker has started", || {
        let mut tasks = fs::read_dir(&children).unwrap().flatten();
        tasks.any(|task| fs::read(task.path().join("children")).is_ok_and(|ids| !ids.is_empty()))
    });
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_withdrawn(&folder, "has not ended");
    wait_until("the worker has removed its folder", || folder.list("tmp").is_empty());
}

#[test]
fn a_signal_leaves_no_temporary_folder() {
    for signal in [Signal::INT, Signal::TERM] {
        for line in ["explain case.yaml -b sim --out explained", "check case.yaml -b sim"] {
            let folder = endless_kernel();
            let mut run = start(&folder, line);
            wait_until("it has a temporary folder", || !folder.list("tmp").is_empty());
            kill_process(Pid::from_child(&run), signal).unwrap();
            assert!(!run.wait().unwrap().success());
            assert_eq!(folder.list(""), ["case.yaml", "k.ptx", "tmp"]);
            assert_eq!(folder.list("tmp"), [""; 0]);
        }
    }
}

#[test]
fn reco_does_not_replace_a_users_table_that_has_a_products_name() {
    let folder = Folder::new();
    folder.write("input.csv", POINTS);
    folder.write("points.csv", POINTS);
    assert!(
        folder
            .refusal("reco clue input.csv --out .")
            .starts_with("./points.csv: this file would be")
    );
    assert_eq!(folder.read("points.csv"), POINTS);
}

#[test]
fn reco_refuses_to_leave_an_earlier_runs_results_beside_its_own() {
    let folder = Folder::new();
    folder.write("input.csv", POINTS);
    folder.write("results/notes.md", "Mine.");
    folder.succeed("reco clue input.csv --out results --dump stages");
    let message = folder.refusal("reco clue input.csv --out results --format npz");
    assert!(message.starts_with("results/points.csv: an earlier run wrote"), "{message}");
    folder.write("stages/09-other.points.csv", POINTS);
    let message = folder.refusal("reco clue input.csv --out results --dump stages");
    assert!(message.starts_with("stages/09-other.points.csv: an earlier run"), "{message}");
    assert_eq!(folder.list("results"), ["notes.md", "points.csv"]);
}

#[test]
fn a_dump_of_check_holds_only_what_this_run_has_made() {
    let folder = Folder::new();
    folder.write("dump/vertex/empty/scalar/09-gone.tracks.csv", POINTS);
    folder.write("dump/vertex/empty/scalar/notes.md", "Mine.");
    folder.succeed("check vertex/empty -b scalar --dump dump");
    let files = folder.list("dump/vertex/empty/scalar");
    assert!(files.contains(&"notes.md".into()) && files[0].starts_with("01-"), "{files:?}");
    assert!(!files.contains(&"09-gone.tracks.csv".into()));
}

#[test]
fn an_export_neither_replaces_other_files_nor_leaves_old_ones() {
    let folder = Folder::new();
    folder.write("mine/CONTRACT.md", "Mine.");
    assert!(
        folder.refusal("kernels --out mine").starts_with("mine/CONTRACT.md: this file would be")
    );
    assert_eq!(folder.list("mine"), ["CONTRACT.md"]);

    folder.succeed("kernels --out export");
    folder.replace("export/kernels.json", "units/vertex.cl", "units/gone.cl");
    folder.write("export/units/gone.cl", "// From an earlier version.");
    assert!(folder.refusal("kernels --out export").starts_with("export/units/gone.cl: an earlier"));
}
