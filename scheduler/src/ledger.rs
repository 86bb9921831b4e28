//! What each client has waited for and had.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::protocol::{Work, micros};

/// The scheduler's report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The version of the protocol, and so of this report.
    pub format: u32,
    /// The latest that have left, and then those that are there.
    pub clients: Vec<Account>,
}

/// One client.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// What it calls itself.
    pub name: String,
    /// Its process.
    pub pid: Option<u32>,
    /// Higher ones go first.
    pub priority: i32,
    /// Its claim within that priority.
    pub weight: u32,
    /// `idle`, `waiting`, `running` or `gone`.
    pub state: String,
    /// The kernel of its latest request.
    pub kernel: Option<String>,
    /// Its grants.
    pub turns: u64,
    /// As it has reported them.
    pub launches: u64,
    /// As it has reported them.
    pub slices: u64,
    /// The time of those slices that it has timed.
    pub device_us: u64,
    /// How long its turns have lasted while it had company.
    pub held_us: u64,
    /// Its part of what all clients in the report have held; `None` if that is nothing.
    pub share: Option<f64>,
    /// Turns during which a more urgent client was let in.
    pub overtaken: u64,
    /// Turns that have outlasted the lease.
    pub expired: u64,
    /// From each request to its grant; `None` before the first.
    pub waits: Option<Waits>,
}

/// Percentiles, to within 1%.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    /// The 50th.
    pub median_us: u64,
    /// The 99th.
    pub p99_us: u64,
    /// The longest.
    pub max_us: u64,
}

pub struct Ledger {
    pub account: Account,
    waits: Histogram<u64>,
}

impl Ledger {
    pub fn new(account: Account) -> Self {
        Self { account, waits: Histogram::new(2).expect("two digits are allowed") }
    }

    pub fn granted(&mut self, wait: Duration) {
        self.account.turns += 1;
        // It grows to hold any time that a clock can give.
        let _ = self.waits.record(micros(wait));
    }

    pub fn worked(&mut self, work: Work) {
        let Account { launches, slices, device_us, .. } = &mut self.account;
        for (total, more) in
            [(launches, work.launches), (slices, work.slices), (device_us, work.device_us)]
        {
            *total = total.saturating_add(more);
        }
    }

    pub fn account(&self, state: &str) -> Account {
        let [median_us, p99_us, max_us] =
            [0.5, 0.99, 1.0].map(|part| self.waits.value_at_quantile(part));
        let waits = (!self.waits.is_empty()).then_some(Waits { median_us, p99_us, max_us });
        Account { state: state.into(), waits, ..self.account.clone() }
    }
}

impl Status {
    pub(crate) fn new(mut clients: Vec<Account>) -> Self {
        let all: f64 = clients.iter().map(|client| client.held_us as f64).sum();
        clients
            .iter_mut()
            .for_each(|client| client.share = (all > 0.0).then(|| client.held_us as f64 / all));
        Self { format: crate::protocol::VERSION, clients }
    }
}
