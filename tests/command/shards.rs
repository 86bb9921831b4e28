//! `check --shard` and `merge`.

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
    folder.replace("k.ptx", "ret;", "exit;");
    folder.run(&format!("{RUN} --shard 2/3 --json other-kernel.json"));
    for (second, problem) in [
        ("", "missing shards: 2/3"),
        ("2.json 2.json", "2.json: shard 2/3 is doubled"),
        ("of-two.json", "of-two.json: shard 2/2 is foreign"),
        ("repeated.json", "repeated.json: shard 2/3 is foreign"),
        ("other-kernel.json", "other-kernel.json: shard 2/3 is foreign"),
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
        folder.refusal("merge 1.json 2.json 3.json --json 1.json").contains("a shard's report")
    );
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
