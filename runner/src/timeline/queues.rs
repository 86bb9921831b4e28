//! Turning what was enqueued into spans, once its events have fired.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use coincide_core::backend::DeviceError;
use coincide_core::slicing::count;

use super::clock::{DeviceClock, Stamp, nanoseconds};
use super::log::{Grid, Log, QueueId, Span, Work};

/// What the layer tells of a queue, in the queue's order.
pub enum Entry {
    Work { name: String, work: Work, called: u64, timing: WorkTimes },
    Stage(Option<String>),
    Closed,
}

pub enum WorkTimes {
    /// The work was done in the call, which returned at this time.
    Host(u64),
    /// Its start and its end.
    Device(Result<[Stamp; 2], DeviceError>),
    Skipped,
}

/// A time in which a kernel ran: a whole launch, or one slice.
pub struct KernelInterval {
    pub kernel: String,
    pub start: u64,
    pub end: u64,
}

#[derive(Default)]
pub struct Queues {
    all: BTreeMap<QueueId, Queue>,
    clock: DeviceClock,
}

#[derive(Default)]
struct Queue {
    pending: VecDeque<Entry>,
    /// When its latest work ended, and the event for that.
    end: u64,
    end_event: Option<Stamp>,
    stage: Option<EnclosingSpan>,
    /// The launch whose slices are coming, its grid, and how many of its groups have not come.
    sliced: Option<(EnclosingSpan, Grid, u64)>,
}

/// A span that reaches from the first work in it to the last.
struct EnclosingSpan {
    name: String,
    times: Option<[u64; 2]>,
}

impl EnclosingSpan {
    fn cover(&mut self, [start, end]: [u64; 2]) {
        self.times.get_or_insert([start, end])[1] = end;
    }

    fn finish(self, queue: QueueId, work: Work) -> Option<Span> {
        self.times.map(|[start, end]| Span { queue, name: self.name, work, start, end })
    }
}

impl Queues {
    /// Takes new entries, and logs those that have ended, or all if it `waits`.
    pub fn advance(
        &mut self,
        new: Vec<(QueueId, Entry)>,
        waits: bool,
        log: &mut Log,
    ) -> Vec<KernelInterval> {
        for (id, entry) in new {
            self.all.entry(id).or_default().pending.push_back(entry);
        }
        let mut runs = Vec::new();
        self.all.retain(|&id, queue| {
            while let Some(entry) = queue.pending.pop_front_if(|entry| entry.has_ended(waits)) {
                match entry {
                    Entry::Work { name, work, called, timing } => {
                        let measured = queue.measure(called, timing, &mut self.clock);
                        let measured = measured
                            .map_err(|error| log.warn(format!("some work has no time: {error}")));
                        runs.extend(queue.add(id, (name, work), measured.ok().flatten(), log));
                    }
                    Entry::Stage(name) => queue.begin_stage(id, name, log),
                    Entry::Closed => {
                        queue.begin_stage(id, None, log);
                        return false;
                    }
                }
            }
            true
        });
        runs
    }

    /// No work that is still to be logged has started before this.
    pub fn pending_since(&self) -> u64 {
        let oldest = |queue: &Queue| match queue.pending.front()? {
            Entry::Work { called, .. } => Some(queue.end.max(*called)),
            _ => None,
        };
        self.all.values().filter_map(oldest).min().unwrap_or(u64::MAX)
    }
}

impl Entry {
    /// Work whose event fails has ended too, with no time.
    fn has_ended(&mut self, waits: bool) -> bool {
        let Self::Work { timing: WorkTimes::Device(stamps), .. } = self else { return true };
        let Ok([_, end]) = stamps else { return true };
        let has_fired = if waits { end.event.wait().map(|()| true) } else { end.event.has_fired() };
        has_fired.unwrap_or_else(|error| {
            *stamps = Err(error);
            true
        })
    }
}

impl Queue {
    /// The start and the end on the host's clock, and the time between by the device's own.
    fn measure(
        &mut self,
        called: u64,
        timing: WorkTimes,
        clock: &mut DeviceClock,
    ) -> Result<Option<([u64; 2], u64)>, DeviceError> {
        let [first, last] = match timing {
            WorkTimes::Host(returned) => return Ok(Some(([called, returned], returned - called))),
            WorkTimes::Skipped => return Ok(None),
            WorkTimes::Device(stamps) => stamps?,
        };
        let follows =
            self.end_event.take().is_some_and(|end| Arc::ptr_eq(&end.event, &first.event));
        let start = if follows { self.end } else { clock.place(&first)?.max(self.end) };
        let duration = nanoseconds(last.event.since(&*first.event)?);
        self.end = clock.place(&last)?.max(start);
        self.end_event = Some(last);
        Ok(Some(([start, self.end], duration)))
    }

    fn add(
        &mut self,
        id: QueueId,
        (name, mut work): (String, Work),
        measured: Option<([u64; 2], u64)>,
        log: &mut Log,
    ) -> Option<KernelInterval> {
        let goes_on = self.sliced.as_ref().is_some_and(|(launch, whole, _)| {
            matches!(work, Work::Launch(grid) if grid.whole() == *whole) && launch.name == name
        });
        if !goes_on {
            self.end_launch(id, log);
        }
        let is_kernel = matches!(work, Work::Launch(_));
        if let Work::Launch(grid) = work {
            // The slices of a launch may be on several queues, and exactly one has its first group.
            let is_new_call = grid.first_group == [0; 3];
            log.tally(&name).add_time(is_new_call, measured.map(|(_, duration)| duration));
            if grid != grid.whole() {
                work = Work::Slice(grid);
                self.add_slice(id, (&name, grid), measured.map(|(times, _)| times), log);
            }
        }
        let ([start, end], _) = measured?;
        self.stage.iter_mut().for_each(|stage| stage.cover([start, end]));
        let run = is_kernel.then(|| KernelInterval { kernel: name.clone(), start, end });
        log.spans.push(Span { queue: id, name, work, start, end });
        run
    }

    /// Slices come in any order, so a launch is over when they add up to its grid.
    fn add_slice(
        &mut self,
        id: QueueId,
        (name, grid): (&str, Grid),
        times: Option<[u64; 2]>,
        log: &mut Log,
    ) {
        let (launch, _, missing) = self.sliced.get_or_insert_with(|| {
            (
                EnclosingSpan { name: name.to_owned(), times: None },
                grid.whole(),
                count(grid.all_groups),
            )
        });
        times.into_iter().for_each(|times| launch.cover(times));
        *missing = missing.saturating_sub(count(grid.groups));
        if *missing == 0 {
            self.end_launch(id, log);
        }
    }

    fn end_launch(&mut self, id: QueueId, log: &mut Log) {
        if let Some((launch, grid, _)) = self.sliced.take() {
            log.spans.extend(launch.finish(id, Work::Launch(grid)));
        }
    }

    fn begin_stage(&mut self, id: QueueId, name: Option<String>, log: &mut Log) {
        self.end_launch(id, log);
        let next = name.map(|name| EnclosingSpan { name, times: None });
        let ended = std::mem::replace(&mut self.stage, next);
        log.spans.extend(ended.and_then(|stage| stage.finish(id, Work::Stage)));
    }
}
