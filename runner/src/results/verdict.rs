//! The verdict of a job, and what a list of known failures needs to know about it.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Crash,
    Timeout,
    #[default]
    Skip,
    Known,
}

impl Verdict {
    /// Whether it fails the run.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What has kept a case from running, where that decides whether it can be a known failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoppedBy {
    /// The stored answer is missing or damaged.
    Golden,
    /// The worker process could not start, load the case or find its device again.
    Setup,
    /// The backend's compiler has refused the source.
    Compiler,
}

/// What a report says of a result that is listed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// What the verdict would have been.
    pub verdict: Verdict,
    pub reason: String,
}
