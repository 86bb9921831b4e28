//! Running a chain over an input in batches. One thread reads, two drive the device, and one writes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use coincide_core::Error;
use coincide_core::backend::DeviceError;
use coincide_core::chain::{Pipeline, Wanted};
use coincide_core::device::Device;
use coincide_core::table::Table;
use coincide_formats::InputError;
use coincide_formats::input::{Input, Next, Sources, Stream};

use super::join;
use super::results::Results;
use crate::Stop;
use crate::worker::Cancellation;

/// A batch ends with the event that takes it to either size.
const BATCH_ROWS: usize = 500_000;
const BATCH_EVENTS: usize = 16_384;
/// One batch can be copied while the other's kernels run.
const BATCHES_IN_FLIGHT: usize = 2;

/// The most batches that are read while the device starts.
const BATCHES_AHEAD: usize = 24;

fn is_full(events: usize, rows: usize) -> bool {
    events >= BATCH_EVENTS || rows >= BATCH_ROWS
}

/// An input that is being read, with the batches that have not been asked for yet.
pub struct Reading<'a> {
    stream: Stream<'a>,
    ahead: VecDeque<(Result<Next, InputError>, f64)>,
}

impl<'a> Reading<'a> {
    /// Reads ahead for as long as the device `is_starting`. An error is kept for its turn.
    pub fn start(stream: Stream<'a>, is_starting: impl Fn() -> bool) -> Self {
        let mut reading = Self { stream, ahead: VecDeque::new() };
        while is_starting()
            && reading.ahead.len() < BATCHES_AHEAD
            && reading.ahead.back().is_none_or(|(last, _)| matches!(last, Ok(Next::Events(_))))
        {
            let next = reading.read();
            reading.ahead.push_back(next);
        }
        reading
    }

    /// The next batch, and the fraction of the input that has been read with it.
    fn next(&mut self) -> (Result<Next, InputError>, f64) {
        self.ahead.pop_front().unwrap_or_else(|| self.read())
    }

    fn read(&mut self) -> (Result<Next, InputError>, f64) {
        (self.stream.next(is_full), self.stream.done())
    }
}

/// The events that one run of the pipeline takes. When the input is streamed they are all of `input`.
struct Batch {
    input: Arc<Input>,
    events: Range<usize>,
}

struct Finished {
    batch: Batch,
    products: Vec<Table>,
    peak_bytes: usize,
}

pub struct BatchRunner<'a> {
    pub device: &'a Device,
    pub wanted: Wanted,
    pub cancellation: &'a Cancellation,
    pub new_pipeline: &'a (dyn Fn() -> Result<Pipeline, Error> + Sync),
    /// Is given the fraction of the input that has been read, from 0 to 1.
    pub on_progress: &'a (dyn Fn(f64) + Sync),
    /// Converts an error that is not about a row of the input.
    pub to_stop: &'a (dyn Fn(Error) -> Stop + Sync),
}

impl BatchRunner<'_> {
    /// Streams the input if it can, and otherwise starts again with all of it in memory.
    pub fn run_all<'r>(
        &self,
        (sources, reading): (&Sources, Reading<'_>),
        start: impl Fn() -> Result<Results<'r>, Stop>,
    ) -> Result<Results<'r>, Stop> {
        match self.stream(reading, start()?)? {
            Some(results) => Ok(results),
            None => self.in_memory(sources.stream()?.whole()?, start()?),
        }
    }

    /// Returns `None` if an event's rows turn out to be scattered over the file, which makes the
    /// results so far wrong.
    fn stream<'r>(
        &self,
        mut reading: Reading<'_>,
        results: Results<'r>,
    ) -> Result<Option<Results<'r>>, Stop> {
        let mut is_scattered = false;
        let mut next = || -> Result<Option<Batch>, Stop> {
            let (next, done) = reading.next();
            let next = next?;
            (self.on_progress)(done);
            is_scattered |= matches!(next, Next::Scattered);
            let Next::Events(input) = next else { return Ok(None) };
            Ok(Some(Batch { events: 0..input.ids.len(), input: input.into() }))
        };
        let ran = self.run(&mut next, results)?;
        // An event that seems bad may only lack rows that come later, so read on to find out.
        while matches!(ran, Err(Stop::BadInput(_)))
            && !self.cancellation.is_raised()
            && next()?.is_some()
        {}
        if is_scattered { Ok(None) } else { ran.map(Some) }
    }

    fn in_memory<'r>(&self, input: Input, results: Results<'r>) -> Result<Results<'r>, Stop> {
        let (input, mut first) = (Arc::new(input), 0);
        let all = input.ids.len();
        let mut next = || {
            let rows = |end: usize| {
                input
                    .table
                    .all()
                    .map(|table| (table.offsets()[end] - table.offsets()[first]) as usize)
                    .fold(0, usize::max)
            };
            let end = (first + 1..=all).find(|&end| end == all || is_full(end - first, rows(end)));
            (self.on_progress)(first as f64 / all as f64);
            Ok(end.map(|end| Batch {
                input: input.clone(),
                events: std::mem::replace(&mut first, end)..end,
            }))
        };
        self.run(&mut next, results)?
    }

    /// The outer error comes from reading the input, and the inner one from computing or writing.
    fn run<'r>(
        &self,
        next: &mut dyn FnMut() -> Result<Option<Batch>, Stop>,
        results: Results<'r>,
    ) -> Result<Result<Results<'r>, Stop>, Stop> {
        thread::scope(|scope| {
            let start_worker = |_| {
                let ((batches, to_do), (done, finished)) = (sync_channel(0), sync_channel(0));
                scope.spawn(move || self.work(&to_do, &done));
                (batches, finished)
            };
            let (workers, finished): (Vec<_>, Vec<_>) =
                (0..BATCHES_IN_FLIGHT).map(start_worker).unzip();
            let writer = scope.spawn(move || write(&finished, results));
            for worker in workers.iter().cycle().take_while(|_| !self.cancellation.is_raised()) {
                // A worker is gone once anything has failed, and the writer has the error.
                if next()?.is_none_or(|batch| worker.send(batch).is_err()) {
                    break;
                }
            }
            drop(workers);
            let results = join(writer);
            Ok(if self.cancellation.is_raised() {
                Err(Stop::Failed("the run was interrupted".into()))
            } else {
                results
            })
        })
    }

    fn work(&self, batches: &Receiver<Batch>, done: &SyncSender<Result<Finished, Stop>>) {
        let mut pipeline = None;
        for batch in batches {
            let pipeline = pipeline
                .get_or_insert_with(self.new_pipeline)
                .as_mut()
                .map_err(|error| error.clone());
            let finished = match pipeline
                .and_then(|pipeline| Ok((self.compute(pipeline, &batch)?, pipeline.peak_bytes())))
            {
                Ok((products, peak_bytes)) => Ok(Finished { batch, products, peak_bytes }),
                Err(mut error) => {
                    if let Error::BadRow { event, .. } = &mut error {
                        *event += batch.events.start;
                    }
                    Err(batch
                        .input
                        .blame(&error)
                        .map(Stop::from)
                        .unwrap_or_else(|| (self.to_stop)(error)))
                }
            };
            let has_failed = finished.is_err();
            if done.send(finished).is_err() || has_failed {
                return;
            }
        }
    }

    fn compute(&self, pipeline: &mut Pipeline, batch: &Batch) -> Result<Vec<Table>, Error> {
        // Only a copy from pinned memory leaves the host and the other pipeline free.
        let input = match &batch.input.table {
            whole if whole.events() == batch.events.len() => whole.pinned(self.device)?,
            whole => whole.select(batch.events.clone())?.pinned(self.device)?,
        };
        let products = pipeline.run(&input, self.wanted)?;
        if let Some(finding) = pipeline.take_findings().first() {
            return Err(
                DeviceError::Driver(format!("{}: {}", finding.kind, finding.message)).into()
            );
        }
        // Copying the products frees their pinned memory for the next batch. Allocating more would
        // stall the driver.
        products.iter().map(|table| table.select(0..table.events())).collect()
    }
}

/// Takes batches from the workers in turn, which is the input's order.
fn write<'r>(
    workers: &[Receiver<Result<Finished, Stop>>],
    mut results: Results<'r>,
) -> Result<Results<'r>, Stop> {
    let mut parts = Vec::new();
    for finished in workers.iter().cycle().map_while(|worker| worker.recv().ok()) {
        let Finished { batch, products, peak_bytes } = finished?;
        results.peak_bytes = results.peak_bytes.max(peak_bytes);
        parts.push(products);
        if batch.events.end == batch.input.ids.len() {
            results.add(&batch.input, &std::mem::take(&mut parts))?;
        }
    }
    Ok(results)
}
