//! The parts of a queue's work that the host must do: callbacks, and copies of its own memory.

use std::ops::Range;
use std::time::{Duration, Instant};

use coincide_sim::direct::{LINE_BYTES, Point};
use parking_lot::MutexGuard;

use super::Caller;
use super::progress::Stepped;
use crate::model::Model;
use crate::model::memory::{Allocation, Kind};
use crate::model::work::{Callback, HostJob};
use crate::status::{Outcome, Status};

/// Work goes on by itself once the program has enqueued nothing for this long, since the program may
/// be waiting for a callback or a flag. Going on sooner would hide races with the work that follows.
const QUIET: Duration = Duration::from_millis(10);
/// It does so after this long even if the program keeps enqueueing.
const LONGEST_DELAY: Duration = Duration::from_millis(200);

impl Caller<'_> {
    pub(super) fn start_job(&mut self, job: HostJob, point: Point) {
        // If the process has ended, its memory no longer matters.
        let _ = match job {
            HostJob::Call(callback) => {
                self.model.callbacks.due.push_back((callback, point));
                self.session.changed.notify_all();
                return;
            }
            HostJob::Read(region, staging) => self
                .read_parts(&Vec::from_iter(region.runs()))
                .map(|bytes| *staging.bytes() = bytes),
            HostJob::Write(staging, region) => {
                let (bytes, len) =
                    (staging.bytes(), region.runs().next().map_or(1, |(_, len)| len));
                let written = region
                    .runs()
                    .zip(bytes.chunks(len))
                    .try_for_each(|((address, _), part)| self.write(address, part));
                written.and_then(|()| Ok(self.remote.flush()?))
            }
            HostJob::Merge(range) => self.merge(range),
        };
        self.model.gpu.end_job(&point);
    }

    /// Gives the mirror of some registered memory what the host has changed in `range`, and the host
    /// what the device has changed.
    pub(super) fn merge(&mut self, range: Range<u64>) -> Outcome {
        if self.model.allocations.at(range.start).is_none() {
            return Ok(());
        }
        let mut host = self.read_parts(&[(range.start, (range.end - range.start) as usize)])?;
        let Some(Allocation { start, kind: Kind::Registered(mirror), .. }) =
            self.model.allocations.at_mut(range.start)
        else {
            return Ok(());
        };
        let skipped = (range.start - *start) as usize;
        let device = &mut mirror.mapping.bytes_mut()[*start as usize % LINE_BYTES + skipped..];
        let mut changed = Vec::<Range<usize>>::new();
        let lines = host
            .chunks_mut(LINE_BYTES)
            .zip(device.chunks_mut(LINE_BYTES))
            .zip(mirror.merged[skipped..].chunks_mut(LINE_BYTES));
        for (line, ((host, device), merged)) in lines.enumerate() {
            let (device, merged) = (&mut device[..host.len()], &mut merged[..host.len()]);
            for byte in (0..if device == merged { 0 } else { host.len() })
                .filter(|&byte| device[byte] != merged[byte])
            {
                host[byte] = device[byte];
                match (changed.last_mut(), line * LINE_BYTES + byte) {
                    (Some(run), offset) if run.end == offset => run.end += 1,
                    (_, offset) => changed.push(offset..offset + 1),
                }
            }
            device.copy_from_slice(host);
            merged.copy_from_slice(host);
        }
        changed
            .into_iter()
            .for_each(|run| self.remote.write(range.start + run.start as u64, &host[run]));
        Ok(self.remote.flush()?)
    }

    /// Sees that work goes on even if the program makes no further call.
    pub(super) fn keep_going(&mut self) -> Outcome {
        if !self.model.callbacks.has_thread {
            Status::OUT_OF_MEMORY.unless(self.remote.start_thread()?)?;
            self.model.callbacks.has_thread = true;
        }
        if self.model.unattended_since.is_none() {
            self.model.unattended_since = Some(Instant::now());
            self.session.changed.notify_all();
        }
        Ok(())
    }

    /// The life of the thread that [`Self::keep_going`] has started.
    pub(super) fn serve_callbacks(&mut self) {
        while !self.session.process.has_ended() {
            if let Some((callback, point)) = self.model.callbacks.due.pop_front() {
                self.run_callback(callback, &point);
                continue;
            }
            let Some(since) = self.model.unattended_since else {
                self.pause(LONGEST_DELAY);
                continue;
            };
            if self.model.last_enqueued.elapsed() < QUIET && since.elapsed() < LONGEST_DELAY {
                self.pause(QUIET / 4);
                continue;
            }
            match self.step(None, false, false) {
                _ if self.model.gpu.pending() == 0 => self.model.unattended_since = None,
                Stepped::Ran => {
                    self.update_program();
                    MutexGuard::bump(&mut self.model);
                }
                _ => self.pause(QUIET / 10),
            }
        }
    }

    fn run_callback(
        &mut self,
        Callback { function, mut arguments, takes_status }: Callback,
        point: &Point,
    ) {
        self.model.guard.set_callback(Some(point.latest.clone()));
        // A callback may tell any thread of the program that the work before it is done.
        self.model.mark_awaited(point);
        (self.model.callbacks.is_running, self.own.is_in_callback) = (true, true);
        if let Some(breakdown) = self.model.breakdown.as_mut().filter(|_| takes_status) {
            (arguments[1], breakdown.is_known) = (breakdown.status.0.into(), true);
        }
        if takes_status || self.model.breakdown.is_none() {
            self.call_function(function, arguments);
        }
        (self.model.callbacks.is_running, self.own.is_in_callback) = (false, false);
        self.model.guard.set_callback(None);
        self.model.gpu.end_job(point);
        self.session.changed.notify_all();
    }

    /// Has the thread call a `function` of the program, and returns its result.
    pub fn call_function(&mut self, function: u64, arguments: [u64; 3]) -> u64 {
        self.update_program();
        let (session, remote, own) = (self.session, &mut *self.remote, &mut *self.own);
        MutexGuard::unlocked(&mut self.model, || {
            remote.start_call(function, arguments);
            while let Ok(Some(request)) = remote.receive() {
                Caller::new(session, remote, own).handle(request);
            }
            remote.call_result()
        })
    }

    /// For a process that has ended.
    pub(super) fn skip_callbacks(&mut self) {
        while let Some((_, point)) = self.model.callbacks.due.pop_front() {
            self.model.gpu.end_job(&point);
        }
    }
}

impl Model {
    /// All registered memory that kernels can reach.
    pub(super) fn mapped_ranges(&self) -> Vec<Range<u64>> {
        let all =
            self.allocations.registered.iter().filter_map(|start| self.allocations.live.get(start));
        all.filter(|it| matches!(&it.kind, Kind::Registered(mirror) if mirror.is_mapped))
            .map(Allocation::range)
            .collect()
    }
}
