//! What `squeue` says of the tasks of a job.

use std::fmt;

/// For `squeue --format`. The reason is last, since it can have spaces.
pub const FORMAT: &str = "%i %T %P %r";

/// Reasons which Slurm's manual gives for a request that is wrong in itself. Waiting does not clear
/// them, though Slurm leaves the job in the queue. A hold, a node or partition that is down, and a
/// limit on all of a user's jobs together are not among them. Nor is `PartitionConfig`, which a new
/// job shows until the scheduler has found a more exact reason.
const PERMANENT_REASONS: [&str; 8] = [
    "AccountNotAllowed",
    "BadConstraints",
    "DependencyNeverSatisfied",
    "InvalidAccount",
    "InvalidQOS",
    "MaxMemPerLimit",
    "PartitionTimeLimit",
    "QOSNotAllowed",
];

/// One task of a job array that has not ended. It is displayed as its state and the reason for that.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Task {
    state: String,
    partitions: String,
    reason: String,
}

impl Task {
    /// The tasks of `job` in the output of `squeue`. Other lines, such as a cluster's name, are ignored.
    pub(super) fn all_in(list: &str, job: &str) -> Vec<Self> {
        let task = |line: &str| {
            let mut fields = line.trim().splitn(4, ' ').map(str::to_owned);
            let is_ours = fields.next()?.split('_').next() == Some(job);
            let [state, partitions, reason] = [(); 3].map(|()| fields.next().unwrap_or_default());
            is_ours.then_some(Self { state, partitions, reason })
        };
        list.lines().filter_map(task).collect()
    }

    /// Whether the task is not running, and Slurm has said why.
    pub(super) fn is_held_up(&self) -> bool {
        match &*self.state {
            "RUNNING" | "COMPLETING" | "CONFIGURING" => false,
            "PENDING" => self.reason != "None",
            _ => true,
        }
    }

    pub(super) fn can_never_start(&self) -> bool {
        let reason = &*self.reason;
        let exceeds_own_limit = (reason.starts_with("QOSMax") || reason.starts_with("AssocMax"))
            && (reason.contains("PerJob") || reason.contains("PerNode"));
        let is_permanent = PERMANENT_REASONS.contains(&reason)
            || exceeds_own_limit
            || reason.starts_with("QOSMin");
        // For a job with several partitions Slurm shows the reason of only one. Another may take it.
        let has_a_choice = self.partitions.contains(',') && reason != "DependencyNeverSatisfied";
        self.state == "PENDING" && is_permanent && !has_a_choice
    }
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, and Slurm's reason is {}", self.state.to_lowercase(), self.reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn can_never_start(fields: &str) -> bool {
        Task::all_in(&format!("7_1 {fields}"), "7")[0].can_never_start()
    }

    #[test]
    fn a_request_beyond_a_limit_for_one_job_can_never_start() {
        for reason in ["QOSMaxWallDurationPerJobLimit", "AssocMaxMemPerNode", "QOSMinGRES"] {
            assert!(can_never_start(&format!("PENDING gpu {reason}")), "{reason}");
        }
        assert!(can_never_start("PENDING gpu,cpu DependencyNeverSatisfied"));
    }

    #[test]
    fn what_waiting_or_another_partition_can_clear_is_waited_for() {
        for fields in [
            "PENDING gpu QOSMaxJobsPerUserLimit",
            "PENDING gpu AssocMaxJobsLimit",
            "PENDING gpu PartitionNodeLimit",
            "PENDING gpu PartitionConfig",
            "PENDING gpu JobHeldUser",
            "PENDING gpu ReqNodeNotAvail, UnavailableNodes:a",
            "PENDING short,long PartitionTimeLimit",
            "RUNNING gpu PartitionTimeLimit",
        ] {
            assert!(!can_never_start(fields), "{fields}");
        }
    }

    #[test]
    fn only_the_tasks_of_the_job_count() {
        let list = "CLUSTER: far\n7_1 RUNNING gpu None\n77_1 PENDING gpu Priority";
        assert!(matches!(&Task::all_in(list, "7")[..], [task] if !task.is_held_up()));
    }
}
