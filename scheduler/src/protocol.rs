//! The messages between the scheduler and its clients, as `docs/scheduler.md` describes them. Each
//! is one JSON object on one line, and unknown keys are ignored.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Status;

pub const VERSION: u32 = 1;
/// The longest line that a client may send.
pub const MAX_LINE_BYTES: usize = 4096;
/// What a client's weight may be.
pub const WEIGHTS: RangeInclusive<u32> = 1..=1000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum FromClient {
    Hello {
        protocol: u32,
        name: String,
        priority: i32,
        weight: u32,
        /// Whether the client can take an open turn.
        #[serde(default)]
        paces: bool,
    },
    Request(Launch),
    Done {
        #[serde(flatten)]
        work: Work,
        /// A request that the very next decision sees. Without it, two clients could only alternate.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        next: Option<Launch>,
    },
    Status {
        protocol: u32,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// The number of groups that have yet to run.
    pub groups: u64,
    /// How long its next slice will take, if the client knows that it cannot be cut to the budget.
    #[serde(default)]
    pub least_us: u64,
}

/// What was done in a turn.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Work {
    /// The number of launches whose last slice ran in the turn.
    pub launches: u64,
    pub slices: u64,
    pub device_us: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum FromScheduler {
    Welcome {
        protocol: u32,
        lease_us: u64,
    },
    Refused {
        reason: String,
    },
    /// With no budget, the turn lasts until it is recalled. So does an open one, in which the budget
    /// limits only the work that is enqueued at any time.
    Grant {
        budget_us: Option<u64>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        open: bool,
        /// Every other client has a lower priority, so this one may start its next turn as soon as it has
        /// asked for it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        outranks: bool,
    },
    Recall,
    Alive,
    Status(Status),
}

/// Why the scheduler refuses a client. The text is the `reason` of [`FromScheduler::Refused`].
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it serves at most {0} clients")]
    TooManyClients(usize),
    #[error("a line may have at most {MAX_LINE_BYTES} bytes")]
    LineTooLong,
    #[error("it speaks protocol {VERSION}, and the client {0}")]
    OtherProtocol(u32),
    #[error("that is no message: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("a weight must be from {} to {}", WEIGHTS.start(), WEIGHTS.end())]
    BadWeight,
    #[error("it has said `hello` before")]
    SecondHello,
    #[error("`status` goes in place of `hello`")]
    StatusAfterHello,
    #[error("a request must follow `hello`, or the end of a turn")]
    UnexpectedRequest,
    #[error("`done` must follow a grant")]
    UnexpectedDone,
}

pub fn line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("the messages have no maps");
    line.push(b'\n');
    line
}

pub fn micros(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}

/// The start of a name, which keeps any line within its limit and on one line of a log.
pub fn shortened(name: &str) -> String {
    name.chars()
        .take(100)
        .map(|character| if character == '\n' { ' ' } else { character })
        .collect()
}
