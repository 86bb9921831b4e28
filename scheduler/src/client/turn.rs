//! Fills a client's turns with slices.
//!
//! A turn can hold several short launches, so a chain of small kernels asks the scheduler once and
//! not for each kernel. A turn ends when its work is done, when it is recalled, or, unless it is open,
//! when its budget is spent.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use coincide_core::backend::{Backend, CheckedLaunch, DeviceError, Event, Handle};
use coincide_core::slicing::{Part, count, is_meant_for_slices};

use super::link::{Link, Terms};
use super::pacing::{Load, Running, Window, slice_time};
use super::queues::SliceQueues;
use super::sizing::{Costs, Key, wave};
use crate::protocol::{FromClient, Launch, Work, micros, shortened};

#[derive(Default)]
pub struct Turns {
    current: Option<Turn>,
    costs: Costs,
    /// The most work-items that a group of each kernel may have, by its id.
    pub largest_groups: HashMap<usize, u32>,
    work: Work,
    /// Those of the latest grant.
    terms: Option<Terms>,
    /// Whether the current turn has begun ahead of its grant.
    is_ahead: bool,
}

enum Turn {
    /// With the queues that it has used.
    Unlimited(Vec<Weak<Handle>>),
    Paced {
        budget: Duration,
        /// An open turn has none.
        end: Option<Instant>,
        window: Window,
    },
}

/// What is left to do after [`Turns::advance`].
pub enum Next {
    /// The rest of the launch, if there is any, needs no slices.
    Finish,
    /// Advance again after this event.
    Await(Arc<dyn Event>),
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
    /// Enqueues slices of `launch` for as long as they fit.
    pub fn advance(
        &mut self,
        ends: Ends<'_>,
        queues: &mut SliceQueues<'_>,
        launch: &CheckedLaunch<'_>,
        stage: Option<&Arc<str>>,
    ) -> Result<Next, DeviceError> {
        let (all, info) = (count(launch.groups), ends.device.info());
        let full =
            wave(info, launch.group_size, self.largest_groups.get(&launch.kernel.id()).copied());
        let wave = if is_meant_for_slices(launch, info) { full } else { all };
        while queues.done < all && !ends.link.is_closed() {
            let key = Key {
                kernel: launch.kernel.id(),
                stage: stage.cloned(),
                size: all.ilog2(),
                is_first: queues.done == 0,
            };
            let rest = all - queues.done;
            if self.lets_through(ends.link, queues.main, 1) {
                return Ok(Next::Finish);
            }
            if let Some(Turn::Paced { budget, end, window }) = &mut self.current
                && !ends.link.is_recalled()
            {
                window.retire(&mut self.costs, false)?;
                let part = Part::next(
                    launch.groups,
                    queues.done,
                    self.costs.fitting(&key, slice_time(*budget), wave),
                );
                let queue = queues.next(ends.device)?;
                let load = Load {
                    queue: queue.id(),
                    time: self.costs.predict(&key, part.count(), wave).unwrap_or(*budget),
                    fill: (part.count() as f64 / full as f64).min(1.0),
                };
                let fits = |end: Instant| {
                    window.time_with(load, *budget) <= end.saturating_duration_since(Instant::now())
                };
                if self.work.slices == 0 || end.is_none_or(fits) {
                    // A client that outranks all others need not be ready to give way.
                    let gives_way = end.is_none() || self.terms.is_none_or(|terms| !terms.outranks);
                    if let Some(event) = window.in_the_way(load, *budget).filter(|_| gives_way) {
                        return Ok(Next::Await(event));
                    }
                    let start = ends.device.record(queue)?;
                    part.launch(ends.device, queue, launch)?;
                    let events = [start, ends.device.record(queue)?];
                    queues.add(queue, part.count(), &events);
                    let since = Instant::now();
                    window.push(Running { key, groups: part.count(), wave, load, events, since });
                    self.work.slices += 1;
                    continue;
                }
            }
            let least_us = self.costs.predict(&key, wave, wave).map_or(0, micros);
            self.renew(ends, Launch { kernel: shortened(launch.name), groups: rest, least_us })?;
        }
        self.work.launches += 1;
        Ok(Next::Finish)
    }

    /// Whether the turn has no limit, so that these `launches` may go to `queue` whole. If so, it counts them.
    pub fn lets_through(&mut self, link: &Link, queue: &Arc<Handle>, launches: u64) -> bool {
        let (Some(Turn::Unlimited(queues)), false) = (&mut self.current, link.is_recalled()) else {
            return false;
        };
        queues.retain(|used| used.strong_count() > 0 && used.as_ptr() != Arc::as_ptr(queue));
        queues.push(Arc::downgrade(queue));
        (self.work.launches, self.work.slices) =
            (self.work.launches + launches, self.work.slices + launches);
        true
    }

    /// Ends any turn, and begins the next. After a pause, a client that outranks all others does not wait for
    /// the grant, because the messages can take longer than its work.
    fn renew(&mut self, ends: Ends<'_>, next: Launch) -> Result<(), DeviceError> {
        if self.current.is_some() {
            self.end(ends, Some(next))?;
        } else {
            ends.link.request(next);
            self.is_ahead = self.terms.is_some_and(|terms| terms.outranks);
        }
        if !self.is_ahead {
            self.terms = ends.link.granted();
        }
        self.current = Some(match self.terms {
            Some(Terms { budget, is_open, .. }) => Turn::Paced {
                budget,
                end: Instant::now().checked_add(budget).filter(|_| !is_open || self.is_ahead),
                window: Window::default(),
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
            Some(Turn::Paced { mut window, .. }) => {
                let waited = window.retire(&mut self.costs, true);
                self.work.device_us = micros(window.measured);
                waited
            }
        };
        if std::mem::take(&mut self.is_ahead) {
            self.terms = ends.link.granted();
        }
        let (work, next) = (std::mem::take(&mut self.work), next.filter(|_| waited.is_ok()));
        ends.link.send(&FromClient::Done { work, next });
        waited
    }

    pub fn is_unlimited(&self) -> bool {
        matches!(self.current, Some(Turn::Unlimited(_)))
    }

    pub fn activity(&self, link: &Link) -> Activity {
        match &self.current {
            Some(_) if link.is_recalled() => Activity::Recalled,
            None | Some(Turn::Unlimited(_)) => Activity::None,
            Some(Turn::Paced { window, .. }) if window.is_busy() => Activity::Busy,
            Some(Turn::Paced { .. }) => Activity::Idle(self.work.slices),
        }
    }
}
