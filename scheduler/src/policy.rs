//! Decides which client runs next. A higher priority goes first, clients of one priority share the
//! time by their weights, and no client waits for ever.
//!
//! The caller passes in the current time, and this module does no input or output.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use crate::ledger::Ledger;
use crate::protocol::{FromScheduler, Launch, Refusal, VERSION, Work, micros, shortened};
use crate::{Account, Status};

#[cfg(test)]
mod tests;

const MAX_DEPARTED: usize = 1000;

/// The scheduler's settings.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// How long a turn should be.
    pub target: Duration,
    /// How long a turn can keep others waiting.
    pub lease: Duration,
    /// How long a client may leave the device unused, before the others stop making room for it.
    pub dormant: Duration,
}

impl Rules {
    /// No slice is shorter than one group, so a turn can overrun through no fault of its client.
    /// After this long a more urgent one is let in beside it.
    fn overtake_after(&self) -> Duration {
        (self.target * 3 / 2).min(self.lease)
    }

    /// A client that has waited this long goes next, whatever its priority.
    fn longest_wait(&self) -> Duration {
        self.target * 100
    }

    /// How much a client may catch up on after a pause.
    fn credit(&self) -> Duration {
        self.target * 50
    }

    /// The most that one turn is charged, so that a client that was stopped does not pay for hours.
    fn largest_charge(&self) -> Duration {
        self.lease * 10
    }
}

pub type Id = u64;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Waiting(Instant),
    /// It is the only client that is not dormant, and runs until it is recalled.
    Unlimited,
    /// No other client wanted the device when its turn began, so it runs until it is recalled. It keeps
    /// little work enqueued, so that it can stop quickly.
    Open(Instant),
    Running {
        since: Instant,
        is_overtaken: bool,
    },
}

struct Client {
    state: State,
    /// The total length of the client's turns in seconds, divided by its weight.
    served: f64,
    /// Whether waiting for its turn to end gains a more urgent client nothing: the turn must overrun, or it
    /// has been recalled and enqueues no more.
    may_be_overtaken: bool,
    /// Whether it can take an open turn.
    paces: bool,
    /// When it joined, or last ended a turn.
    last_active: Instant,
    ledger: Ledger,
}

impl Client {
    fn priority(&self) -> i32 {
        self.ledger.account.priority
    }

    /// Charges the client for an open turn. The charge is at most `credit`, since nobody was waiting for most of it.
    fn close_open_turn(&mut self, held: Duration, credit: Duration) {
        self.served += self.weigh(held.min(credit));
        self.ledger.account.held_us += micros(held);
    }

    fn weigh(&self, time: Duration) -> f64 {
        time.as_secs_f64() / f64::from(self.ledger.account.weight)
    }
}

pub struct Policy {
    rules: Rules,
    clients: BTreeMap<Id, Client>,
    /// For each priority, the most that a client had been served when its turn came.
    fronts: BTreeMap<i32, f64>,
    departed: VecDeque<Account>,
}

impl Policy {
    pub fn new(rules: Rules) -> Self {
        Self { rules, clients: BTreeMap::new(), fronts: BTreeMap::new(), departed: VecDeque::new() }
    }

    pub fn join(&mut self, id: Id, account: Account, paces: bool, now: Instant) {
        let served = *self.fronts.entry(account.priority).or_default();
        self.clients.insert(
            id,
            Client {
                state: State::Idle,
                served,
                may_be_overtaken: false,
                paces,
                last_active: now,
                ledger: Ledger::new(account),
            },
        );
    }

    pub fn leave(&mut self, id: Id, now: Instant) -> Option<&Account> {
        let _ = self.done(id, Work::default(), now);
        let account = self.clients.remove(&id)?.ledger.account("gone");
        if self.clients.values().all(|client| client.priority() != account.priority) {
            self.fronts.remove(&account.priority);
        }
        if self.departed.len() == MAX_DEPARTED {
            self.departed.pop_front();
        }
        self.departed.push_back(account);
        self.departed.back()
    }

    pub fn request(&mut self, id: Id, launch: Launch, now: Instant) -> Result<(), Refusal> {
        let client = self.clients.get_mut(&id).filter(|client| client.state == State::Idle);
        let client = client.ok_or(Refusal::UnexpectedRequest)?;
        client.may_be_overtaken = launch.least_us > micros(2 * self.rules.overtake_after());
        let front = self.fronts.get(&client.priority()).copied().unwrap_or_default();
        client.served = client.served.max(front - client.weigh(self.rules.credit()));
        (client.state, client.ledger.account.kernel) =
            (State::Waiting(now), Some(shortened(&launch.kernel)));
        Ok(())
    }

    pub fn done(&mut self, id: Id, work: Work, now: Instant) -> Result<(), Refusal> {
        let client = self.clients.get_mut(&id).ok_or(Refusal::UnexpectedDone)?;
        let held = match client.state {
            State::Unlimited => Duration::ZERO,
            State::Open(since) => {
                client.close_open_turn(now - since, self.rules.credit());
                Duration::ZERO
            }
            State::Running { since, .. } => now - since,
            _ => return Err(Refusal::UnexpectedDone),
        };
        let charged = held.min(self.rules.largest_charge());
        (client.state, client.served) = (State::Idle, client.served + client.weigh(charged));
        client.last_active = now;
        client.ledger.account.held_us += micros(charged);
        client.ledger.account.expired += u64::from(held > self.rules.lease);
        client.ledger.worked(work);
        Ok(())
    }

    /// Returns the messages to send now, each with its client.
    pub fn decide(&mut self, now: Instant) -> Vec<(Id, FromScheduler)> {
        let is_awake = |client: &&Client| {
            client.state != State::Idle || now - client.last_active < self.rules.dormant
        };
        let (mut messages, is_alone) =
            (Vec::new(), self.clients.values().filter(is_awake).count() == 1);
        let most_urgent = self.waiting().map(|(_, client, _)| client.priority()).max();
        for (&id, client) in &mut self.clients {
            client.may_be_overtaken = match client.state {
                State::Unlimited if !is_alone => true,
                // A client that is alone again will ask for a turn without a limit.
                State::Open(since)
                    if is_alone
                        || most_urgent.is_some_and(|priority| {
                            priority > client.priority() || now >= since + self.rules.target
                        }) =>
                {
                    client.close_open_turn(now - since, self.rules.credit());
                    true
                }
                _ => continue,
            };
            client.state = State::Running { since: now, is_overtaken: false };
            messages.push((id, FromScheduler::Recall));
        }
        let ready = self
            .waiting()
            .filter(|(_, client, _)| self.free_for(client).is_none_or(|free| free <= now));
        let rank = |(_, client, since): &(Id, &Client, Instant)| match now - *since
            >= self.rules.longest_wait()
        {
            true => (false, Reverse(0), 0.0, *since),
            false => (true, Reverse(client.priority()), client.served, *since),
        };
        let first =
            ready.reduce(|first, other| if rank(&other) < rank(&first) { other } else { first });
        if let Some((id, _, since)) = first {
            let is_contested = self
                .clients
                .iter()
                .any(|(&other, client)| other != id && client.state != State::Idle);
            let state = match self.clients[&id].paces {
                _ if is_alone => State::Unlimited,
                true if !is_contested => State::Open(now),
                _ => State::Running { since: now, is_overtaken: false },
            };
            self.grant(id, now - since, now, state);
            let (budget_us, open) =
                ((!is_alone).then(|| micros(self.rules.target)), state == State::Open(now));
            let own = &self.clients[&id];
            let rivals = self.clients.values().filter(|client| client.priority() >= own.priority());
            let outranks = own.paces && !is_alone && rivals.count() == 1;
            messages.push((id, FromScheduler::Grant { budget_us, open, outranks }));
        }
        messages
    }

    fn grant(&mut self, id: Id, wait: Duration, now: Instant, state: State) {
        for (&other, client) in &mut self.clients {
            if let State::Running { since, is_overtaken: is_overtaken @ false } = &mut client.state
            {
                *is_overtaken = true;
                client.ledger.account.overtaken += u64::from(now - *since < self.rules.lease);
            } else if other == id {
                client.state = state;
                client.ledger.granted(wait);
                let front = self.fronts.entry(client.priority()).or_default();
                *front = front.max(client.served);
            }
        }
    }

    /// When [`Policy::decide`] may next have something to say without a client having spoken.
    pub fn next_decision(&self) -> Option<Instant> {
        self.waiting().filter_map(|(_, client, _)| self.free_for(client)).min()
    }

    pub fn is_waiting(&self, id: Id) -> bool {
        self.waiting().any(|(waiting, ..)| waiting == id)
    }

    pub fn status(&self) -> Status {
        let there = self.clients.values().map(|client| {
            client.ledger.account(match client.state {
                State::Idle => "idle",
                State::Waiting(_) => "waiting",
                State::Unlimited | State::Open(_) | State::Running { .. } => "running",
            })
        });
        Status::new(VERSION, self.departed.iter().cloned().chain(there).collect())
    }

    fn waiting(&self) -> impl Iterator<Item = (Id, &Client, Instant)> {
        self.clients.iter().filter_map(|(&id, client)| match client.state {
            State::Waiting(since) => Some((id, client, since)),
            _ => None,
        })
    }

    /// When the turns that have not ended stop holding `waiter` back.
    fn free_for(&self, waiter: &Client) -> Option<Instant> {
        let end = |holder: &Client| match holder.state {
            State::Running { since, .. } if waiter.priority() > holder.priority() => {
                Some(if holder.may_be_overtaken {
                    since
                } else {
                    since + self.rules.overtake_after()
                })
            }
            State::Running { since, .. } => Some(since + self.rules.lease),
            // It is recalled then.
            State::Open(since) => Some(since + self.rules.target),
            _ => None,
        };
        self.clients.values().filter_map(end).max()
    }
}
