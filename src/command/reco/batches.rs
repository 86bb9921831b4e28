//! Running a chain over a whole input, in batches that overlap.

use std::ops::Range;
use std::thread;

use coincide_core::Error;
use coincide_core::backend::DeviceError;
use coincide_core::chain::{Pipeline, Wanted};
use coincide_core::device::Device;
use coincide_core::table::Table;

use crate::command::progress;
use crate::worker::Halt;

/// A batch ends with the event that takes it to either size.
const BATCH_ROWS: usize = 500_000;
const BATCH_EVENTS: usize = 16_384;
/// One batch can be copied while the other's kernels run.
const BATCHES_IN_FLIGHT: usize = 2;

/// The products of a run of consecutive events.
pub struct Finished {
    pub events: Range<usize>,
    pub products: Vec<Table>,
    pub peak_bytes: usize,
}

/// After a `halt`, batches are missing.
pub fn run(
    device: &Device,
    input: &Table,
    wanted: Wanted,
    halt: &Halt,
    pipeline: impl Fn() -> Result<Pipeline, Error> + Sync,
) -> Result<Vec<Finished>, Error> {
    let batches = divide(input);
    let bar = progress(input.events() as u64);
    let run_share = |first: usize| -> Result<Vec<Finished>, Error> {
        let mut pipeline = pipeline()?;
        let run = |events: &Range<usize>| {
            // Only a copy from pinned memory leaves the host and the other pipeline free.
            let products = pipeline.run(&input.select(events.clone())?.pinned(device)?, wanted);
            let products = products.map_err(|mut error| {
                if let Error::BadRow { event, .. } = &mut error {
                    *event += events.start;
                }
                error
            })?;
            if let Some(finding) = pipeline.take_findings().first() {
                return Err(
                    DeviceError::Driver(format!("{}: {}", finding.kind, finding.message)).into()
                );
            }
            // The next batch can then reuse their pinned blocks, where new ones would stall the driver.
            let unpinned = products.iter().map(|table| table.select(0..table.events()));
            let products = unpinned.collect::<Result<_, _>>()?;
            bar.inc(events.len() as u64);
            Ok(Finished { events: events.clone(), products, peak_bytes: pipeline.peak_bytes() })
        };
        let share = batches.iter().skip(first).step_by(BATCHES_IN_FLIGHT);
        share.take_while(|_| !halt.is_raised()).map(run).collect()
    };
    let mut finished = Vec::new();
    thread::scope(|scope| {
        let shares = 0..BATCHES_IN_FLIGHT.min(batches.len());
        let workers: Vec<_> = shares.map(|first| scope.spawn(move || run_share(first))).collect();
        for worker in workers {
            finished
                .extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok::<(), Error>(())
    })?;
    finished.sort_by_key(|batch| batch.events.start);
    Ok(finished)
}

fn divide(input: &Table) -> Vec<Range<usize>> {
    let (mut batches, mut first) = (Vec::new(), 0);
    for end in 1..=input.events() {
        let is_full =
            |table: &Table| (table.offsets()[end] - table.offsets()[first]) as usize >= BATCH_ROWS;
        if input.all().any(is_full) || end - first == BATCH_EVENTS || end == input.events() {
            batches.push(first..end);
            first = end;
        }
    }
    batches
}
