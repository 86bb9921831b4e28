//! Runs a case's launches on its queues, with the events by which they wait for each other.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use coincide_core::Error;
use coincide_core::backend::{Event, Finding, Schedule};
use coincide_core::device::{Device, Kernel, Launch, Queue};

use crate::case::KernelCase;

/// The first queue also fills and reads the buffers.
pub struct Queues(Vec<Queue>);

impl Queues {
    pub fn new(case: &KernelCase, device: &Device, schedule: Schedule) -> Result<Self, Error> {
        let last = case.launches.iter().map(|launch| launch.order.queue).max().unwrap_or(0);
        let open =
            |_| device.queue().and_then(|queue| queue.set_schedule(schedule).map(|()| queue));
        (0..=last).map(open).collect::<Result<_, _>>().map(Self)
    }

    pub fn first(&self) -> &Queue {
        &self.0[0]
    }

    /// Enqueues the `chosen` launches of `case`, between the earlier and the later work of the first queue.
    /// An error comes with the index of its launch.
    pub fn enqueue(
        &self,
        (case, prepared): (&KernelCase, &[(Kernel, Launch)]),
        chosen: Range<usize>,
    ) -> Result<(), (usize, Error)> {
        let (others, start) = (&self.0[1..], chosen.start);
        let join = |queue: &Queue, earlier: &Queue| queue.wait(&*earlier.record()?);
        others
            .iter()
            .try_for_each(|queue| join(queue, self.first()))
            .map_err(|error| (start, error))?;
        let mut ends = HashMap::<usize, Option<Arc<dyn Event>>>::new();
        ends.extend(
            case.launches.iter().flat_map(|launch| &launch.order.after).map(|&index| (index, None)),
        );
        for index in chosen {
            let (given, (kernel, launch)) = (&case.launches[index], &prepared[index]);
            let queue = &self.0[given.order.queue];
            let mut enqueue = || {
                let mut events =
                    given.order.after.iter().filter_map(|earlier| ends[earlier].as_deref());
                events.try_for_each(|event| queue.wait(event))?;
                (0..given.repeat).try_for_each(|_| queue.launch(kernel, launch.clone()))?;
                if let Some(end) = ends.get_mut(&index) {
                    *end = Some(queue.record()?);
                }
                Ok(())
            };
            enqueue().map_err(|error| (index, error))?;
        }
        others
            .iter()
            .try_for_each(|queue| join(self.first(), queue))
            .map_err(|error| (start, error))
    }

    pub fn take_findings(&self) -> Vec<Finding> {
        self.0.iter().flat_map(Queue::take_findings).collect()
    }
}
