//! `coincide submit --slurm`.

use std::fs;

use crate::cluster::Cluster;
use crate::folder::Folder;

/// A shell would make something else of the first.
const CHECK: &str =
    "'$(it) \"s.yaml' vertex/empty vertex/one-track clue/empty-layers -b scalar -b sim";
const OUT: &str = "a 100%j run";

pub fn an_array_gives_the_verdicts_of_one_run_and_a_lost_shard_is_rerun_alone() {
    let (cluster, folder) = (Cluster::start(), Folder::with_wrong_kernel());
    folder.write("$(it) \"s.yaml", folder.read("case.yaml"));
    assert_eq!(folder.run(&format!("check {CHECK} --json whole.json")).code, 1);
    let submit = |arguments: &str| {
        let line = format!("submit --slurm --out '{OUT}' --json merged.json {arguments}");
        folder.run_with(&line, &cluster.variables())
    };

    let refused = submit(&format!("--shards 3 --partition none -- {CHECK}"));
    assert!(
        refused.code == 2 && refused.stderr.contains("Slurm has refused the job"),
        "{refused:?}"
    );

    // The second shard is cancelled while the jobs are held.
    let lost = std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            submit(&format!("--shards 3 --partition gpu --gpus 1 --sbatch=--hold -- {CHECK}"))
        });
        while !run.is_finished() {
            let job = cluster.ask("squeue --noheader --format=%F,%b");
            if let Some((job, resources)) = job.split_once(',') {
                cluster.ask(&format!("scancel {job}_2"));
                cluster.ask(&format!("scontrol release {job}"));
                assert!(resources.ends_with("gpu:1"), "{resources}");
                break;
            }
        }
        run.join().unwrap()
    });
    assert!(lost.code == 3 && lost.stderr.contains("shard 2 is lost"), "{lost:?}");
    assert_eq!(lost.stderr.matches("is lost").count(), 1);
    assert!(folder.json("merged.json")["error"].is_string());

    let first = format!("{OUT}/shard-1.json");
    let before = folder.read(&first);
    let stored = format!("{OUT}/submission.json");
    folder.replace(&stored, "--hold", "--no-requeue");
    let rerun = submit("--rerun");
    assert!(rerun.code == 1 && rerun.stderr.contains("submitted 1 shard"), "{rerun:?}");
    assert_eq!(folder.read(&first), before);
    assert_eq!(folder.verdicts("merged.json"), folder.verdicts("whole.json"));
    assert!(fs::exists(folder.path(&format!("{OUT}/shard-2.log"))).unwrap());
}

pub fn a_job_beyond_its_partitions_time_limit_is_cancelled() {
    let (cluster, folder) = (Cluster::start(), Folder::new());
    let mut variables = cluster.variables().to_vec();
    // Left to them, `sbatch` would not return, `squeue` would hide the job and `scancel` spare it.
    let defaults = [("SBATCH_WAIT", "1"), ("SQUEUE_STATES", "R"), ("SCANCEL_STATE", "RUNNING")];
    variables.extend(defaults.map(|(name, value)| (name, value.into())));
    let line = "submit --slurm --shards 2 --out run --partition gpu --time 120";
    let run = folder.run_with(line, &variables);
    assert!(run.code == 3 && run.stderr.contains("reason is PartitionTimeLimit"), "{run:?}");
    assert_eq!(cluster.ask("squeue --noheader"), "");
}
