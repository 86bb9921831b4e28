//! The verdict of a job, and what a list of known failures needs to know about it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How one case ended on one backend.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every output was right, and no check found a fault.
    Pass,
    /// An output was wrong, a check found a fault, or the case could not run to its end.
    Fail,
    /// The worker process died.
    Crash,
    /// The worker process exceeded its time limit.
    Timeout,
    /// The case did not run on this backend. A skip is not a pass.
    #[default]
    Skip,
    /// The case failed, as the list of known failures expects.
    Known,
}

impl Verdict {
    /// Whether this verdict fails the run.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Timeout)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What kept a case from running. This decides whether the result may count as a known failure.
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

/// What a report says about a result that the list of known failures covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// What the verdict would have been.
    pub verdict: Verdict,
    /// The reason that the list gives.
    pub reason: String,
}
