//! Adds up each client's waits, turns and work.

use std::time::Duration;

use hdrhistogram::Histogram;

use crate::protocol::{Work, micros};
use crate::status::{Account, Waits};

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
