//! Fills a client's turns with slices.
//!
//! A turn can hold several short launches, so a chain of small kernels asks the scheduler once and
//! not for each kernel. A turn ends when its budget is spent or its work is done.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use coincide_core::backend::{Backend, CheckedLaunch, DeviceError, Event, Handle};
use coincide_core::slicing::{Part, count, is_meant_for_slices};

use super::link::Link;
use super::sizing::{Costs, Key, wave};
use crate::protocol::{FromClient, Launch, Work, micros, shortened};

#[derive(Default)]
pub struct Turns {
    current: Option<Turn>,
    costs: Costs,
    work: Work,
}

enum Turn {
    /// With the queues that it has used.
    Unlimited(Vec<Weak<Handle>>),
    Limited {
        began: Instant,
        budget: Duration,
        planned: Duration,
        slices: Vec<Running>,
    },
}

struct Running {
    key: Key,
    groups: u64,
    events: [Arc<dyn Event>; 2],
}

/// A client's device and connection.
#[derive(Clone, Copy)]
pub struct Ends<'a> {
    pub device: &'a dyn Backend,
    pub link: &'a Link,
}

/// What a turn is doing when no launch is being made.
#[derive(PartialEq)]
pub enum Activity {
    /// There is no turn, or nobody wants it back.
    None,
    Busy,
    /// Its work is done, after this many slices.
    Idle(u64),
    Recalled,
}

impl Turns {
    /// Enqueues slices of `launch` until it is over or there is no limit, and returns the number of
    /// groups in them.
    pub fn launch(
        &mut self,
        ends: Ends<'_>,
        queue: &Arc<Handle>,
        launch: &CheckedLaunch<'_>,
    ) -> Result<u64, DeviceError> {
        let (all, info, mut done) = (count(launch.groups), ends.device.info(), 0);
        let wave =
            if is_meant_for_slices(launch, info) { wave(info, launch.group_size) } else { all };
        while done < all && !ends.link.is_closed() {
            let (key, rest) = (Key { kernel: launch.kernel.id(), is_first: done == 0 }, all - done);
            match &mut self.current {
                Some(Turn::Unlimited(queues)) if !ends.link.is_recalled() => {
                    queues.retain(|used| {
                        used.strong_count() > 0 && used.as_ptr() != Arc::as_ptr(queue)
                    });
                    queues.push(Arc::downgrade(queue));
                    self.work.slices += 1;
                    break;
                }
                Some(Turn::Limited { began, budget, planned, slices }) => {
                    let left = budget.saturating_sub(began.elapsed().max(*planned));
                    let part =
                        Part::next(launch.groups, done, self.costs.fitting(&key, left, wave));
                    let time = self.costs.predict(&key, part.count(), wave).unwrap_or(*budget);
                    if slices.is_empty() || time <= left {
                        let start = ends.device.record(queue)?;
                        part.launch(ends.device, queue, launch)?;
                        slices.push(Running {
                            key,
                            groups: part.count(),
                            events: [start, ends.device.record(queue)?],
                        });
                        (*planned, done) = (planned.saturating_add(time), done + part.count());
                        self.work.slices += 1;
                        continue;
                    }
                }
                _ => {}
            }
            let least_us = self.costs.predict(&key, wave, wave).map_or(0, micros);
            self.renew(ends, Launch { kernel: shortened(launch.name), groups: rest, least_us })?;
        }
        self.work.launches += 1;
        Ok(done)
    }

    /// Ends any turn, and waits for the next.
    fn renew(&mut self, ends: Ends<'_>, next: Launch) -> Result<(), DeviceError> {
        if self.current.is_some() {
            self.end(ends, Some(next))?;
        } else {
            ends.link.send(&FromClient::Request(next));
        }
        self.current = Some(match ends.link.granted() {
            Some(budget) => Turn::Limited {
                began: Instant::now(),
                budget,
                planned: Duration::ZERO,
                slices: Vec::new(),
            },
            None => Turn::Unlimited(Vec::new()),
        });
        Ok(())
    }

    /// Waits for the turn's work and reports it. If the device fails, `next` is not asked for.
    pub fn end(&mut self, ends: Ends<'_>, next: Option<Launch>) -> Result<(), DeviceError> {
        let waited = match self.current.take() {
            None => return Ok(()),
            Some(Turn::Unlimited(queues)) => queues
                .iter()
                .filter_map(Weak::upgrade)
                .try_for_each(|queue| ends.device.record(&queue)?.wait()),
            Some(Turn::Limited { slices, .. }) => self.measure(slices),
        };
        let (work, next) = (std::mem::take(&mut self.work), next.filter(|_| waited.is_ok()));
        ends.link.send(&FromClient::Done { work, next });
        waited
    }

    fn measure(&mut self, slices: Vec<Running>) -> Result<(), DeviceError> {
        let mut all = Duration::ZERO;
        for Running { key, groups, events: [start, end] } in slices {
            let time = end.wait().and_then(|()| end.since(&*start))?;
            self.costs.learn(key, groups, time);
            all = all.saturating_add(time);
        }
        self.work.device_us = micros(all);
        Ok(())
    }

    pub fn is_unlimited(&self) -> bool {
        matches!(self.current, Some(Turn::Unlimited(_)))
    }

    pub fn activity(&self, link: &Link) -> Activity {
        match &self.current {
            Some(Turn::Unlimited(_)) if link.is_recalled() => Activity::Recalled,
            None | Some(Turn::Unlimited(_)) => Activity::None,
            Some(Turn::Limited { slices, .. }) => {
                let is_busy =
                    slices.iter().rev().any(|slice| slice.events[1].has_fired() == Ok(false));
                if is_busy { Activity::Busy } else { Activity::Idle(self.work.slices) }
            }
        }
    }
}
