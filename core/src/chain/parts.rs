//! Enqueues some stages over a batch, whole or in parts that overlap on the device.

use std::sync::Arc;
use std::thread;

use super::outbox::Outbox;
use super::pending::{BadRowCheck, in_batch};
use super::stage::Guard;
use super::workspace::Workspace;
use super::{Batch, Pending, Stage};
use crate::Error;
use crate::backend::Event;
use crate::table::{Schema, Table};

/// The events before and after a stage.
pub(super) type Span = [Arc<dyn Event>; 2];

/// Consecutive stages that run on one device, and what they run on.
pub(super) struct Work<'a> {
    pub stages: &'a [Stage],
    /// The tables that the chain reads.
    pub input: &'a Schema,
    /// The input, and then the products of earlier stages. A batch that has any is not divided.
    pub given: &'a [Table],
    pub guards: &'a [Guard],
    pub wanted: Vec<Arc<Schema>>,
    pub replay_key: Option<fn(&Table) -> Option<u64>>,
}

impl Work<'_> {
    /// Gives each of `workspaces` a share of the events, and returns the most memory that they
    /// have used together. If there is only one, `spans` can time its stages.
    pub fn enqueue(
        self,
        workspaces: Vec<&mut Workspace>,
        spans: Option<&mut Vec<Span>>,
    ) -> Result<(Pending, usize), Error> {
        let count = workspaces.len();
        let share = |part: usize| self.first_event(part, count)..self.first_event(part + 1, count);
        let device = workspaces[0].queue.device();
        let windows =
            (0..count).filter(|_| count > 1).map(|part| self.given[0].window(share(part), device));
        let windows = windows.collect::<Result<Vec<_>, _>>()?;
        let outbox = Outbox::new(self.given, self.wanted.clone(), count > 1);
        let begin = |(part, workspace)| {
            let given = if count > 1 { &windows[part..=part] } else { self.given };
            Batch::begin(workspace, given, outbox.sender(share(part)))
        };
        let mut parts =
            workspaces.into_iter().enumerate().map(begin).collect::<Result<Vec<_>, _>>()?;

        let keys: Option<Vec<u64>> =
            parts.iter().map(|part| self.replay_key?(part.host_input())).collect();
        let checks = match (keys, &mut parts[..]) {
            (Some(keys), parts) => {
                let replayed = parts
                    .iter_mut()
                    .zip(keys)
                    .map(|(part, key)| part.replay(self.stages, key).and_then(|()| part.send()));
                replayed.collect::<Result<_, _>>()?
            }
            (None, [whole]) => vec![self.run_whole(whole, spans)?],
            (None, parts) => self.run_on_threads(parts)?,
        };

        let mut pending = Pending::default();
        pending.bad_rows.extend(checks.into_iter().flatten());
        let (mut parts, mut peak_bytes) = (parts.into_iter(), 0);
        while let Some(part) = parts.next() {
            let first_event = part.first_event();
            peak_bytes += part
                .end(parts.as_slice(), &mut pending)
                .map_err(|error| in_batch(error, first_event))?;
        }
        pending.downloads = outbox.take_shipments();
        Ok((pending, peak_bytes))
    }

    /// The first event of a part. Nothing overlaps with the work of the last part, so each part is smaller than
    /// the one before. The parts of a chain that can be replayed are equal, because there that gains nothing.
    fn first_event(&self, part: usize, parts: usize) -> usize {
        let weight = |part: usize| if self.replay_key.is_some() { 1 } else { parts + 1 - part };
        let weight_before = |part: usize| (0..part).map(weight).sum::<usize>();
        // Each part gets one event, and the rest go by weight. An empty batch still has one part.
        let events = self.given[0].events();
        events.min(part + events.saturating_sub(parts) * weight_before(part) / weight_before(parts))
    }

    fn guard(&self, part: &Batch<'_>) -> Result<(), Error> {
        self.guards.iter().try_for_each(|guard| guard(part.host_input()))
    }

    fn run_whole<'b>(
        &'b self,
        batch: &mut Batch<'b>,
        spans: Option<&mut Vec<Span>>,
    ) -> Result<Vec<BadRowCheck>, Error> {
        if spans.is_some() || !self.guards.is_empty() {
            batch.upload_input(self.input)?;
        }
        self.guard(batch)?;
        let Some(spans) = spans else { return self.run(batch) };
        let mut start = batch.record()?;
        for stage in self.stages {
            batch.run(stage)?;
            let end = batch.record()?;
            spans.push([std::mem::replace(&mut start, end.clone()), end]);
        }
        batch.send()
    }

    fn run<'b>(&'b self, part: &mut Batch<'b>) -> Result<Vec<BadRowCheck>, Error> {
        self.stages.iter().try_for_each(|stage| part.run(stage))?;
        part.send()
    }

    /// A stage may wait for its part, so each part has a thread. Uploads and guards go in the order of the
    /// parts, so that the first can start early. The error is that of the first part that has one.
    fn run_on_threads<'b>(
        &'b self,
        parts: &mut [Batch<'b>],
    ) -> Result<Vec<Vec<BadRowCheck>>, Error> {
        parts.iter_mut().try_for_each(|part| part.upload_input(self.input))?;
        thread::scope(|scope| {
            let (mut threads, mut last, count) = (Vec::new(), Ok(Vec::new()), parts.len());
            for part in parts {
                let first_event = part.first_event();
                let guarded = self.guard(part);
                let is_last = guarded.is_err() || threads.len() + 1 == count;
                let run = move || {
                    guarded
                        .and_then(|()| self.run(part))
                        .map_err(|error| in_batch(error, first_event))
                };
                if is_last {
                    last = run();
                    break;
                }
                threads.push(scope.spawn(run));
            }
            let joined = threads.into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            joined.chain([last]).collect()
        })
    }
}
