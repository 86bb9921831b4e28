//! The scheduler's report on its clients.

use serde::{Deserialize, Serialize};

/// The scheduler's report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The version of the protocol, and so of this report.
    pub format: u32,
    /// The clients that left most recently, followed by those that are connected.
    pub clients: Vec<Account>,
}

/// The settings and totals of one client.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// The name that the client gave.
    pub name: String,
    /// The client's process id.
    pub pid: Option<u32>,
    /// The client's priority. A higher priority runs first.
    pub priority: i32,
    /// The client's share of the time, relative to other clients of the same priority.
    pub weight: u32,
    /// `idle`, `waiting`, `running` or `gone`.
    pub state: String,
    /// The kernel of its latest request.
    pub kernel: Option<String>,
    /// The number of turns that it was granted.
    pub turns: u64,
    /// The number of launches that the client has reported.
    pub launches: u64,
    /// The number of slices that the client has reported.
    pub slices: u64,
    /// The total device time of the slices that the client timed.
    pub device_us: u64,
    /// The total length of its turns while other clients were connected.
    pub held_us: u64,
    /// Its fraction of the `held_us` of all clients in the report, or `None` if their sum is zero.
    pub share: Option<f64>,
    /// Turns during which a more urgent client was let in.
    pub overtaken: u64,
    /// Turns that have outlasted the lease.
    pub expired: u64,
    /// The times from a request to its grant, or `None` before the first grant.
    pub waits: Option<Waits>,
}

/// Percentiles of a client's waiting times, accurate to 1%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    /// The median wait.
    pub median_us: u64,
    /// The 99th percentile.
    pub p99_us: u64,
    /// The longest wait.
    pub max_us: u64,
}

impl Status {
    pub(crate) fn new(format: u32, mut clients: Vec<Account>) -> Self {
        let all: f64 = clients.iter().map(|client| client.held_us as f64).sum();
        clients
            .iter_mut()
            .for_each(|client| client.share = (all > 0.0).then(|| client.held_us as f64 / all));
        Self { format, clients }
    }
}
