//! Runs a chain over a user's file, and writes its products: the work of `coincide reco`.

mod batches;
mod results;

use std::path::{Path, PathBuf};
use std::thread::{self, ScopedJoinHandle};

use coincide_core::Error;
use coincide_core::chain::{Chain, Figure, Pipeline, RunOptions, Settings, Stage, Wanted};
use coincide_core::device::Device;
use coincide_core::table::Schema;
use coincide_formats::input::{self, Sources};
use coincide_formats::mapping::Picks;
use coincide_formats::output::{Output, keep_apart, require_folder, resolve};
use coincide_formats::sink::Format;
use coincide_formats::source::Source;
use coincide_formats::{InputError, earlier, product};

use crate::worker::Cancellation;
use crate::{Stop, Target, dump};
use batches::BatchRunner;
pub use batches::Reading;
use results::Results;

/// Where the products of a run are written.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// The folder for the final products.
    pub out: &'a Path,
    /// The folder for the products of every stage, if they are wanted.
    pub dump: Option<&'a Path>,
    /// The format of all files.
    pub format: Format,
}

/// A run whose input and output paths have been checked. It has not touched a device yet.
pub struct Reconstruction<'a> {
    chain: &'a dyn Chain,
    settings: &'a Settings,
    stages: &'a [Stage],
    destination: Destination<'a>,
    schema: Schema,
    has_truth: bool,
    sources: Sources,
    files: Vec<(PathBuf, &'a Schema)>,
}

/// What a finished run has made.
pub struct Reconstructed {
    /// The number of events in the input.
    pub events: usize,
    /// The most device memory that one batch has needed.
    pub peak_bytes: usize,
    /// The file of each final product, with its number of rows.
    pub results: Vec<(PathBuf, usize)>,
    /// The number of files in the dump.
    pub dumped: usize,
    /// How well the products match the truth. It is empty if the input has no truth.
    pub figures: Vec<Figure>,
    /// All files, which the caller must commit.
    pub outputs: Vec<Output>,
}

impl<'a> Reconstruction<'a> {
    /// Opens `input`, and refuses bad columns and files that must not be replaced. `picks` says which
    /// of the file's columns stand for those of a schema.
    pub fn plan(
        chain: &'a dyn Chain,
        settings: &'a Settings,
        stages: &'a [Stage],
        input: &Path,
        picks: impl FnOnce(&Schema) -> Result<Picks, Stop>,
        destination: Destination<'a>,
    ) -> Result<Self, Stop> {
        let (schema, has_truth) = input_schema(chain, input)?;
        let sources = Sources::open(input, &schema, &picks(&schema)?, Source::open_given)?;
        let files = destination.files(stages, &sources)?;
        // Opening a stream checks the columns, which is better done before a device is started.
        sources.stream()?;
        Ok(Self { chain, settings, stages, destination, schema, has_truth, sources, files })
    }

    /// Every path that the run reads or writes, with the words that name it in a message.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, &'static str)> {
        let inputs = self.sources.paths.iter().map(|path| (&**path, "the input"));
        let files = self.files.iter().map(|(path, _)| (&**path, "a product's file"));
        let destination: Destination<'_> = self.destination;
        inputs.chain(files).chain(destination.folders().map(|path| (path, "the products' folder")))
    }

    /// Starts to read the input while `open` starts the devices on another thread, which takes a GPU some
    /// tenths of a second.
    pub fn read_while<T: Send>(
        &self,
        open: impl FnOnce() -> Result<T, Stop> + Send,
    ) -> Result<(Reading<'_>, T), Stop> {
        let stream = self.sources.stream()?;
        thread::scope(|scope| {
            let opening = scope.spawn(open);
            let reading = Reading::start(stream, || !opening.is_finished());
            Ok((reading, join(opening)?))
        })
    }

    /// Runs the chain on `device`, which was opened from `target`. `on_progress` is given the
    /// fraction of the input that has been read, from 0 to 1.
    pub fn run(
        &self,
        reading: Reading<'_>,
        (target, device): (&Target, &Device),
        options: &RunOptions,
        cancellation: &Cancellation,
        on_progress: impl Fn(f64) + Sync,
    ) -> Result<Reconstructed, Stop> {
        let Self { chain, settings, stages, destination, has_truth, .. } = *self;
        let wanted =
            if has_truth || destination.dump.is_some() { Wanted::All } else { Wanted::Final };
        // Whole batches overlap already.
        let mut options = options.clone();
        options.parts.get_or_insert(1);
        let runner = BatchRunner {
            device,
            wanted,
            cancellation,
            new_pipeline: &|| Pipeline::new(device, chain, settings, &options),
            on_progress: &on_progress,
            to_stop: &|error| match error {
                Error::Unsupported(_) => unavailable(target, error),
                _ => Stop::Failed(format!("{}: {error}", target.name())),
            },
        };
        let products: Vec<&Schema> = wanted.among(stages).flat_map(Stage::products).collect();
        let start = || Results::create(&self.files, destination.format, &products, has_truth);
        let mut results = runner.run_all((&self.sources, reading), start)?;
        let figures = results.validate(chain, settings, &self.schema)?;
        let finals = Wanted::Final.among(stages).flat_map(Stage::products).count();
        let (finals, dumped) = results.sinks.split_at(finals);
        Ok(Reconstructed {
            events: results.events,
            peak_bytes: results.peak_bytes,
            results: finals.iter().map(|(_, sink)| (sink.path.clone(), sink.rows)).collect(),
            dumped: dumped.len(),
            figures,
            outputs: results.finish()?,
        })
    }
}

/// Ends a run because `target` cannot be opened, or cannot run the chain.
pub fn unavailable(target: &Target, error: Error) -> Stop {
    Stop::Unavailable(format!("`{}` is unavailable: {error}", target.name()))
}

fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The tables to read from `input`, and whether they include the truth.
fn input_schema(chain: &dyn Chain, input: &Path) -> Result<(Schema, bool), InputError> {
    let (schema, truth) = (chain.input(), chain.truth());
    let with_truth = schema.clone().with_related(truth);
    let files = &input::find(input, &with_truth)?[schema.all().count()..];
    let has_truth = input.is_dir() && files.iter().any(|path| path.exists());
    if let Some(path) = files.iter().find(|path| has_truth && !path.exists()) {
        let problem = "it is missing, and the truth needs all of its files or none";
        return Err(InputError::at(path.display(), problem));
    }
    Ok((if has_truth { with_truth } else { schema }, has_truth))
}

impl<'a> Destination<'a> {
    /// The folders that must exist before the run.
    pub fn folders(self) -> impl Iterator<Item = &'a Path> {
        [self.out].into_iter().chain(self.dump)
    }

    /// The files to write with their products. The results come before the dump.
    fn files<'s>(
        self,
        stages: &'s [Stage],
        sources: &Sources,
    ) -> Result<Vec<(PathBuf, &'s Schema)>, InputError> {
        require_folder(self.out, "--out")?;
        let results = Wanted::Final.among(stages).flat_map(Stage::products);
        let mut files: Vec<_> = results
            .map(|schema| {
                (self.out.join(format!("{}.{}", schema.name, self.format.extension())), schema)
            })
            .collect();
        if let Some(folder) = self.dump {
            require_folder(folder, "--dump")?;
            for (position, stage) in stages.iter().enumerate() {
                files.extend(stage.products().map(|schema| {
                    (dump::file(folder, (position, stage.name()), schema, self.format), schema)
                }));
            }
        }
        for source in &sources.paths {
            files.iter().try_for_each(|(file, _)| keep_apart(file, source, "the input"))?;
        }
        for (file, schema) in &files {
            let columns = product::columns(schema);
            earlier::require_replaceable(file, &columns)?;
            earlier::require_no_other_format(file, &columns)?;
        }
        let dumped = self.folders().flat_map(dump::files_in);
        let is_written =
            |old: &PathBuf| files.iter().any(|(file, _)| resolve(file) == resolve(old));
        earlier::refuse_stale(dumped.filter(|old| !is_written(old)))?;
        Ok(files)
    }
}
