//! What users have stored with release eb92217 must go on working. The files are in `tests/released`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::Folder;

const CASES: &str = "chain.yaml kernel.yaml wrong.yaml -b sim";

fn released() -> Folder {
    let (folder, stored) =
        (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released"));
    for part in ["", "submitted"] {
        for entry in fs::read_dir(stored.join(part)).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                let name = Path::new(part).join(entry.file_name());
                folder.write(name.to_str().unwrap(), fs::read(entry.path()).unwrap());
            }
        }
    }
    folder
}

/// With the history as if it had been recorded on this host, since a CPU's times count only there.
fn with_history_of_this_host() -> Folder {
    let folder = released();
    let machine = {
        folder.succeed("check vertex/empty -b scalar --json here.json");
        folder.json("here.json")["machine"].clone()
    };
    let stored = r#""cpu":"cpu","cores":2"#;
    let ours = format!(r#""cpu":{},"cores":{}"#, machine["cpu"], machine["cores"]);
    folder.write("history.jsonl", folder.read("history.jsonl").replace(stored, &ours));
    folder
}

#[test]
fn its_cases_goldens_profile_and_known_failures_give_the_same_verdicts() {
    let folder = released();
    folder.succeed("check chain.yaml -b scalar");
    assert!(folder.succeed("check kernel.yaml -b sim:profile.yaml").contains("our accelerator"));
    assert!(folder.succeed(&format!("check {CASES} --known known.yaml")).contains("1 known"));
    let golden = fs::read(folder.path("chain.expected.npz")).unwrap();
    folder.succeed("bless chain.yaml");
    assert_eq!(fs::read(folder.path("chain.expected.npz")).unwrap(), golden);
    folder.replace("seven.ptx", "[address], 7", "[address], 6");
    assert_eq!(folder.run("check kernel.yaml -b sim").code, 1);
}

#[test]
fn its_report_equals_a_new_one_until_a_verdict_changes() {
    let folder = released();
    let diff = || {
        folder.run(&format!("check {CASES} --json new.json"));
        folder.run("diff report.json new.json")
    };
    let same = diff();
    assert_eq!(same.code, 0, "{same:?}");
    folder.replace("kernel.yaml", "file: out.npy", "values: [9]");
    assert_eq!(diff().code, 1);
}

#[test]
fn its_shards_merge_with_each_other() {
    let folder = released();
    let run = folder.run("merge submitted/shard-2.json submitted/shard-1.json --json all.json");
    assert_eq!(run.code, 1, "{run:?}");
    assert_eq!(folder.verdicts("all.json"), folder.verdicts("report.json"));
}

#[test]
fn its_submission_reruns_a_lost_shard_with_the_stored_options() {
    let folder = released();
    fs::rename(folder.path("submitted/shard-2.json"), folder.path("lost.json")).unwrap();
    let sbatch = "echo \"$@\" >asked; /bin/mv lost.json submitted/shard-2.json; echo 42";
    for (name, body) in [("bin/sbatch", sbatch), ("bin/squeue", "")] {
        folder.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(folder.path(name), Permissions::from_mode(0o755)).unwrap();
    }
    let line = "submit --slurm --out submitted --rerun --json all.json";
    let run = folder.run_with(line, &[("PATH", folder.path("bin"))]);
    assert_eq!(run.code, 1, "{run:?}");
    let asked = folder.read("asked");
    assert!(asked.contains("--partition=gpu") && asked.contains("--array=2-2"), "{asked}");
    assert_eq!(folder.verdicts("all.json"), folder.verdicts("report.json"));
}

/// No verdict rests on this host's speed: the two kernels differ by a factor of 50,000 in their work.
#[test]
fn the_gate_judges_against_its_history_however_a_tool_has_rewritten_it() {
    let rewrites: [fn(&str, Value) -> String; 3] = [
        |line, _| format!("{line}\n"),
        |_, sorted| format!("{sorted}\r\n"),
        |_, sorted| format!("{sorted:#}\n"),
    ];
    for rewrite in rewrites {
        let folder = with_history_of_this_host();
        let rewrite = |line: &str| {
            let mut run: Value = serde_json::from_str(line).unwrap();
            run.sort_all_objects();
            rewrite(line, run)
        };
        let history = String::from_iter(folder.read("history.jsonl").lines().map(rewrite));
        folder.write("history.jsonl", &history);
        let (quick, slow) = (folder.read("kernel.yaml"), folder.read("slow.yaml"));
        folder.write("kernel.yaml", slow);
        folder.write("slow.yaml", quick);

        let gate = "bench -b sim --seconds 0.02 --baseline history.jsonl --history history.jsonl";
        folder.succeed(&format!("{gate} slow.yaml --tolerance 1000"));
        // The history's last run was as slow, and no gate had judged it.
        let run = folder.run(&format!("{gate} kernel.yaml --tolerance 1000"));
        assert!(run.code == 1 && run.stdout.contains("slower: kernel `seven`"), "{run:?}");
        assert!(folder.read("history.jsonl").starts_with(&history));
    }
}

#[test]
fn a_chain_finds_its_baseline_in_its_history() {
    let folder = with_history_of_this_host();
    folder
        .run("bench chain.yaml -b scalar --seconds 0.02 --baseline history.jsonl --json new.json");
    let report = folder.json("new.json");
    assert!(report["results"][0]["timing"]["baseline"].is_number() && report["error"].is_null());
}
