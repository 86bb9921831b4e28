//! `coincide reco`.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::{fs, thread};

use clap::Args;
use coincide_core::Error;
use coincide_core::backend::DeviceError;
use coincide_core::chain::{Pipeline, RunOptions, Wanted};
use coincide_core::table::{Schema, Table};

use super::output::{Output, cannot_write, keep_apart};
use super::{SetOptions, counted, note, progress};
use crate::files::csv::write::{write_header, write_values};
use crate::files::csv::{self, EVENT, Events};
use crate::{Registry, Stop};

/// A batch ends with the event that takes it to either size.
const BATCH_ROWS: usize = 500_000;
const BATCH_EVENTS: usize = 16_384;
/// One batch can be copied while the other's kernels run.
const BATCHES_IN_FLIGHT: usize = 2;

#[derive(Args)]
pub struct Reco {
    /// The chain to run
    chain: String,
    /// A CSV file with the chain's input columns, and `event`
    input: PathBuf,
    /// The folder for the results, one CSV file for each product
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// scalar, sim, opencl[:INDEX or NAME] or cuda[:INDEX]
    #[arg(short, long, default_value = "scalar")]
    backend: String,
    #[command(flatten)]
    parameters: SetOptions,
}

/// The final products of a run of consecutive events.
struct Finished {
    events: Range<usize>,
    products: Vec<Table>,
}

impl Reco {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let chain = registry.chain(&self.chain)?;
        let stages = self.parameters.read(|settings| chain.stages(settings))?;
        let products: Vec<&Schema> =
            Wanted::Final.among(&stages).flat_map(|stage| stage.products()).collect();
        let file_of = |schema: &Schema| self.out.join(format!("{}.csv", schema.name));
        self.check_destination(products.iter().map(|schema| file_of(schema)))?;

        let shown = self.input.display().to_string();
        let bytes = fs::read(&self.input).map_err(|error| Stop::at(&shown, error))?;
        let events = csv::read(&bytes, &shown, &chain.input())?;
        drop(bytes);

        let target = registry.find(&[&self.backend])?.targets.remove(0);
        let unavailable =
            |error| Stop::Unavailable(format!("`{}` is unavailable: {error}", target.name()));
        let device = target.open().map_err(unavailable)?;
        let pipeline =
            || Pipeline::new(&device, &*chain, &self.parameters.settings(), &RunOptions::default());
        let batches = run_batches(&events.table, pipeline).map_err(|error| match error {
            Error::Unsupported(_) => unavailable(error),
            _ => {
                events.blame(&error).unwrap_or(Stop::Failed(format!("{}: {error}", target.name())))
            }
        })?;

        fs::create_dir_all(&self.out).map_err(|error| cannot_write(&self.out, &error))?;
        let write = |(product, schema): (usize, &&Schema)| {
            Output::write(&file_of(schema), |out| {
                write_product(out, &events, &batches, product, schema)
            })
        };
        Output::commit_all(products.iter().enumerate().map(write).collect::<Result<_, _>>()?)?;

        note(format!(
            "{} on {} ({})",
            counted(events.ids.len(), "event"),
            target.name(),
            target.info().name
        ));
        for (product, schema) in products.iter().enumerate() {
            let rows = batches.iter().map(|batch| batch.products[product].rows()).sum();
            note(format!("wrote {} to {}", counted(rows, "row"), file_of(schema).display()));
        }
        Ok(())
    }

    fn check_destination(&self, mut files: impl Iterator<Item = PathBuf>) -> Result<(), Stop> {
        if self.out.exists() && !self.out.is_dir() {
            return Err(Stop::at(self.out.display(), "--out must be a folder, and this is a file"));
        }
        files.try_for_each(|file| keep_apart(&file, &self.input, "the input"))
    }
}

fn run_batches(
    input: &Table,
    pipeline: impl Fn() -> Result<Pipeline, Error> + Sync,
) -> Result<Vec<Finished>, Error> {
    let batches = divide(input.offsets());
    let bar = progress(input.events() as u64);
    let run_share = |first: usize| -> Result<Vec<Finished>, Error> {
        let mut pipeline = pipeline()?;
        let run = |events: &Range<usize>| {
            let products = pipeline.run(&input.select(events.clone())?, Wanted::Final);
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
            bar.inc(events.len() as u64);
            Ok(Finished { events: events.clone(), products })
        };
        batches.iter().skip(first).step_by(BATCHES_IN_FLIGHT).map(run).collect()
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

fn divide(offsets: &[u32]) -> Vec<Range<usize>> {
    let (mut batches, mut first) = (Vec::new(), 0);
    for end in 1..offsets.len() {
        let rows = (offsets[end] - offsets[first]) as usize;
        if rows >= BATCH_ROWS || end - first == BATCH_EVENTS || end + 1 == offsets.len() {
            batches.push(first..end);
            first = end;
        }
    }
    batches
}

fn write_product(
    out: &mut dyn Write,
    input: &Events,
    batches: &[Finished],
    product: usize,
    schema: &Schema,
) -> io::Result<()> {
    write_header(out, &[EVENT, &schema.row], schema)?;
    let rows_of = |event: usize| {
        let batch = &batches[batches.partition_point(|batch| batch.events.end <= event)];
        let table = &batch.products[product];
        (table, table.event_rows(event - batch.events.start))
    };
    let mut write_row = |event: usize, number: usize| {
        let (table, rows) = rows_of(event);
        write!(out, "{},{number}", input.ids[event])?;
        write_values(out, table, rows.start + number)
    };
    if schema.row != input.table.schema().row {
        let mut events = 0..input.ids.len();
        return events.try_for_each(|event| {
            (0..rows_of(event).1.len()).try_for_each(|number| write_row(event, number))
        });
    }
    // One row for each of the input's, in the file's order even where its events are interleaved.
    let mut written = vec![0; input.ids.len()];
    for event in input.event_of_row.iter().map(|&event| event as usize) {
        write_row(event, written[event])?;
        written[event] += 1;
    }
    Ok(())
}
