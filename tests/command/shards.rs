//! `check --shard` and `merge`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::Folder;

/// A failure, a skip and passes.
const RUN: &str =
    "check case.yaml vertex/empty vertex/one-track clue/empty-layers runtime/copy -b scalar -b sim";

fn sharded() -> Folder {
    let folder = Folder::with_wrong_kernel();
    for index in 1..=3 {
        folder.run(&format!("{RUN} --shard {index}/3 --json {index}.json"));
    }
    folder
}

#[test]
fn merged_shards_give_the_verdicts_and_the_exit_code_of_one_run() {
    let folder = sharded();
    let whole = folder.run(&format!("{RUN} --json whole.json"));
    let merged = folder.run("merge 3.json 1.json 2.json --json merged.json --junit merged.xml");
    assert_eq!((whole.code, merged.code), (1, 1), "{merged:?}");
    assert_eq!(folder.verdicts("merged.json"), folder.verdicts("whole.json"));
    assert_eq!(folder.verdicts("2.json").len(), 4);
    assert!(folder.read("merged.xml").contains(r#"tests="10" failures="1""#));
    folder.succeed("diff whole.json merged.json");
}

#[test]
fn a_missing_doubled_foreign_or_unfinished_shard_is_refused_and_nothing_is_written() {
    let folder = sharded();
    folder.run(&format!("{RUN} --shard 2/2 --json of-two.json"));
    folder.run(&format!("{RUN} --shard 2/3 --repeat 2 --json repeated.json"));
    folder.run("check vertex/empty -b scalar --json whole.json");
    folder.write("cut.json", &folder.read("2.json")[..300]);
    let edited = |name, edit: fn(&mut serde_json::Value)| {
        let mut report = folder.json("2.json");
        edit(&mut report);
        folder.write(name, report.to_string());
    };
    edited("short.json", |report| drop(report["results"].as_array_mut().unwrap().pop()));
    edited("stopped.json", |report| report["interrupted"] = true.into());
    edited("zeroth.json", |report| report["shard"]["index"] = 0.into());
    edited("later.json", |report| report["commit"] = "later".into());
    let mut first = folder.json("1.json");
    first["commit"] = "earlier".into();
    folder.write("1.json", first.to_string());
    folder.replace("k.ptx", "ret;", "exit;");
    folder.run(&format!("{RUN} --shard 2/3 --json other-kernel.json"));
    for (second, problem) in [
        ("", "missing shards: 2/3"),
        ("2.json 2.json", "2.json: shard 2/3 is doubled"),
        ("of-two.json", "of-two.json: shard 2/2 is foreign"),
        ("repeated.json", "repeated.json: shard 2/3 is foreign"),
        ("other-kernel.json", "other-kernel.json: shard 2/3 is foreign"),
        ("later.json", "it ran at commit later, and 1.json at earlier"),
        ("whole.json", "whole.json: it is no shard"),
        ("cut.json", "this is no whole report"),
        ("short.json", "does not have one result of runtime/copy"),
        ("stopped.json", "shard 2/3 was interrupted"),
        ("zeroth.json", "shard 0/3 cannot be"),
    ] {
        let message = folder.refusal(&format!("merge 1.json {second} 3.json --json all.json"));
        assert!(message.contains(problem) && !folder.path("all.json").exists(), "{message}");
    }
    assert!(
        folder.refusal("merge 1.json 2.json 3.json --json 1.json").contains("a file of the shards")
    );
}

#[test]
fn a_job_on_another_cluster_is_awaited_there_and_no_report_replaces_its_files() {
    let folder = Folder::new();
    for (name, body) in
        [("sbatch", "echo '77;far'"), ("squeue", "echo \"$@\" >asked; echo CLUSTER: far")]
    {
        folder.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(folder.path(name), Permissions::from_mode(0o755)).unwrap();
    }
    let submit = |report| {
        let line = format!("submit --slurm --shards 1 --out run --json {report}");
        folder.run_with(&line, &[("PATH", folder.path(""))])
    };
    assert!(submit("run/submission.json").stderr.contains("a file of the shards"));
    let run = submit("all.json");
    assert!(run.code == 3 && run.stderr.contains("shard 1 is lost"), "{run:?}");
    assert!(folder.read("asked").starts_with("--clusters=far "));
}

#[test]
fn every_case_is_in_one_shard() {
    let folder = Folder::new();
    let lists = (1..=7).map(|index| folder.succeed(&format!("check --list --shard {index}/7")));
    let sorted = |text: String| {
        let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
        lines.sort();
        lines
    };
    assert_eq!(sorted(lists.collect()), sorted(folder.succeed("check --list")));
    assert!(folder.refusal("check --shard 0/7").contains("with I from 1 to N"));
    assert!(folder.refusal("check vertex/empty --shard 1/2").contains("each shard needs a case"));
}

/// A case whose OpenCL source reaches `inner.h` through a macro, another header and its options.
/// Whether a compiler is there to run it does not matter.
fn with_headers() -> Folder {
    let folder = Folder::with_wrong_kernel();
    let keys = "source: [k.ptx, k.cl]\ndefines: {OUTER: <outer.h>}\noptions: -Ifar";
    folder.replace("case.yaml", "source: k.ptx", keys);
    fs::create_dir(folder.path("far")).unwrap();
    folder.write("k.cl", "#include OUTER\n__kernel void k(__global uint *out) {}");
    folder.write("outer.h", "#include <inner.h>\n");
    folder.write("far/inner.h", "");
    folder
}

#[test]
fn shards_must_share_their_headers_but_not_their_folder() {
    let (folder, elsewhere) = (with_headers(), with_headers());
    let run = "check case.yaml vertex/empty -b sim --schedules 1 --shard";
    folder.run(&format!("{run} 1/2 --json 1.json"));
    let merge = || {
        elsewhere.run(&format!("{run} 2/2 --json 2.json"));
        folder.write("2.json", elsewhere.read("2.json"));
        folder.run("merge 1.json 2.json")
    };
    assert_eq!(merge().code, 1);
    elsewhere.write("far/inner.h", "// An edit.\n");
    let run = merge();
    assert!(run.code == 2 && run.stderr.contains("shard 2/2 is foreign"), "{run:?}");
}

#[test]
fn a_report_does_not_replace_a_header() {
    let folder = with_headers();
    assert!(folder.refusal("check case.yaml -b sim --json far/inner.h").contains("far/inner.h"));
    assert_eq!(folder.read("far/inner.h"), "");
}

#[test]
fn shards_must_share_their_input_files_and_the_seed_of_a_soak() {
    let folder = Folder::new();
    folder.write("case.yaml", "format: 1\nchain: vertex\ngolden: reference\ninput: {file: in.csv}");
    for index in 1..=2 {
        folder.succeed(&format!("generate vertex --events 1 --seed {index} --out in.csv"));
        folder.succeed(&format!(
            "check case.yaml vertex/empty -b scalar --shard {index}/2 --json {index}.json"
        ));
    }
    assert!(folder.refusal("merge 1.json 2.json").contains("is foreign"));
    assert!(folder.refusal("check --soak 1x --shard 1/2").contains("--seed"));
}
