//! What is known of a job whose worker process crashed, or had to be stopped.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::verdict::Verdict;

/// How a worker process failed, and what it was doing at the time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerFailure {
    /// The verdict that the job gets. `Skip` means that the run was interrupted.
    #[serde(skip)]
    pub verdict: Verdict,
    /// What happened to the process.
    #[serde(skip)]
    pub cause: String,
    /// The name of the signal that killed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The latest launch that it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_launch: Option<LastLaunch>,
    /// The latest call into the backend, if that was no launch. Waits and releases are not seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_call: Option<String>,
    /// The backend of the latest launch or call, if `--place` made that differ from the job's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_backend: Option<String>,
    /// The case that the same worker ran before, because memory corruption can show late.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_case: Option<String>,
    /// The end of the worker's standard error.
    #[serde(default, rename = "stderr", skip_serializing_if = "Option::is_none")]
    pub stderr_tail: Option<String>,
}

/// The latest launch that a backend was given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LastLaunch {
    kernel: String,
    groups: [u32; 3],
    group_size: [u32; 3],
    /// Other kernels, launched before it, that were not known to have ended.
    unfinished: Vec<String>,
}

impl LastLaunch {
    pub(crate) fn new(
        kernel: String,
        groups: [u32; 3],
        group_size: [u32; 3],
        mut unfinished: Vec<String>,
    ) -> Self {
        unfinished.retain(|earlier| *earlier != kernel);
        unfinished.dedup();
        Self { kernel, groups, group_size, unfinished }
    }
}

impl WorkerFailure {
    pub(crate) fn new(verdict: Verdict, cause: impl Into<String>) -> Self {
        Self { verdict, cause: cause.into(), ..Self::default() }
    }

    pub(crate) fn interruption() -> Self {
        Self::new(Verdict::Skip, "the run was interrupted")
    }
}

impl fmt::Display for WorkerFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extent = |sizes: &[u32; 3]| {
            let used = sizes.iter().rposition(|&size| size != 1).unwrap_or(0);
            sizes[..=used].iter().map(u32::to_string).collect::<Vec<_>>().join(" x ")
        };
        formatter.write_str(&self.cause)?;
        if let Some(LastLaunch { kernel, groups, group_size, unfinished }) = &self.last_launch {
            let noun = if *groups == [1; 3] { "group" } else { "groups" };
            write!(
                formatter,
                "\nlast launch: `{kernel}`, {} {noun} of {}",
                extent(groups),
                extent(group_size)
            )?;
            if !unfinished.is_empty() {
                write!(
                    formatter,
                    "; `{}` before it may still have been running",
                    unfinished.join("`, `")
                )?;
            }
        }
        if let Some(call) = &self.last_call {
            write!(formatter, "\nin or after the call to {call}")?;
        }
        if let Some(backend) = &self.last_backend {
            write!(formatter, "\nthat was on {backend}")?;
        }
        if let Some(case) = &self.previous_case {
            write!(formatter, "\nthe worker's previous case was {case}")?;
        }
        let mut lines = self.stderr_tail.iter().flat_map(|words| words.lines());
        lines.try_for_each(|line| write!(formatter, "\nstderr: {line}"))
    }
}
