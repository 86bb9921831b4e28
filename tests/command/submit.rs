//! `coincide submit` with scripts in the place of Slurm's commands. `tests/tools` has the real ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::Folder;
use crate::folder::Run;

/// Submits a job for which `squeue` prints `listed` three times, and then nothing. Each command
/// leaves the variables that it has seen in a file of its name.
fn submit(folder: &Folder, listed: &str) -> Run {
    let squeue =
        format!("[ -e 3 ] || echo '42_1 {listed}'; [ -e 2 ] && : >3; [ -e 1 ] && : >2; : >1");
    for (name, body) in [("sbatch", "echo 42"), ("squeue", &*squeue), ("scancel", "")] {
        let path = format!("bin/{name}");
        folder.write(&path, format!("#!/bin/sh\nexport -p >{name}\n{body}\n"));
        fs::set_permissions(folder.path(&path), Permissions::from_mode(0o755)).unwrap();
    }
    let defaults = ["SBATCH_ACCOUNT", "SBATCH_WAIT", "SQUEUE_STATES", "SCANCEL_INTERACTIVE"];
    let mut variables = defaults.map(|name| (name, "1".into())).to_vec();
    variables.push(("PATH", folder.path("bin")));
    folder.run_with("submit --slurm --shards 1 --out run --json all.json", &variables)
}

#[test]
fn a_job_that_can_never_start_is_cancelled_whatever_the_users_defaults() {
    let folder = Folder::new();
    let run = submit(&folder, "PENDING gpu PartitionTimeLimit");
    assert!(run.code == 3 && run.stderr.contains("job 42 was cancelled"), "{run:?}");
    assert!(folder.json("all.json")["error"].as_str().unwrap().contains("PartitionTimeLimit"));
    assert!(!folder.read("scancel").contains("SCANCEL_"));
    assert!(!folder.read("squeue").contains("SQUEUE_"));
    let seen = folder.read("sbatch");
    assert!(seen.contains("SBATCH_ACCOUNT") && !seen.contains("SBATCH_WAIT"));
}

#[test]
fn a_job_that_only_waits_is_explained_once_and_not_cancelled() {
    let folder = Folder::new();
    let run = submit(&folder, "PENDING gpu ReqNodeNotAvail, Reserved for maintenance");
    assert_eq!(run.stderr.matches("ReqNodeNotAvail, Reserved for maintenance").count(), 1);
    assert!(folder.path("3").exists() && !folder.path("scancel").exists(), "{run:?}");
}
