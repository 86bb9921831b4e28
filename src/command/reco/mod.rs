//! `coincide reco`.

mod batches;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use coincide_core::Error;
use coincide_core::backend::MetricGroup;
use coincide_core::chain::{Chain, Figure, Pipeline, RunOptions, Stage, Wanted};
use coincide_core::table::{Schema, Table};
use indicatif::HumanBytes;

use super::place::PlaceOptions;
use super::recording::{self, RecordingOptions};
use super::sharing::SharingOptions;
use super::{SetOptions, clear_stdout_for, counted, interrupt, note, say};
use crate::files::csv::write::{write_header, write_values};
use crate::files::csv::{self, EVENT};
use crate::files::dump;
use crate::files::input::{self, Input};
use crate::files::output::{Output, create_folder, keep_apart, require_folder, resolve};
use crate::worker::Halt;
use crate::{Recorder, Registry, Stop, Target};
use batches::Finished;

#[derive(Args)]
pub struct Reco {
    /// The chain to run
    chain: String,
    /// A CSV file with the chain's input columns and `event`, or a folder with one for each table
    input: PathBuf,
    /// The folder for the results, one CSV file for each product
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// scalar, sim, opencl[:INDEX or NAME], cuda[:INDEX] or plugin:PATH[:DEVICE]
    #[arg(short, long, default_value = "scalar")]
    backend: String,
    #[command(flatten)]
    parameters: SetOptions,
    #[command(flatten)]
    placement: PlaceOptions,
    #[command(flatten)]
    sharing: SharingOptions,
    #[command(flatten)]
    recording: RecordingOptions,
    /// Also write every stage's products, to this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
}

impl Reco {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let (chain, settings) = (registry.chain(&self.chain)?, self.parameters.settings());
        let stages = self.parameters.read(|settings| chain.stages(settings))?;
        let (schema, has_truth) = self.schema(&*chain)?;
        let files = self.files(&stages, &schema)?;
        if let Some(trace) = &self.recording.trace {
            self.check_trace(trace, &*chain, &schema, &files)?;
            clear_stdout_for([trace]);
        }
        let input = Input::read(&self.input, &schema, |path, schema| {
            let shown = path.display().to_string();
            csv::read(&fs::read(path).map_err(|error| Stop::at(&shown, error))?, &shown, schema)
        })?;

        let target = registry.find(&[&self.backend])?.targets.remove(0);
        let unavailable = |target: &Target, error| {
            Stop::Unavailable(format!("`{}` is unavailable: {error}", target.name()))
        };
        self.sharing.check()?;
        let sharing = self.sharing.with_seed(1);
        let placed = self.placement.find(|name| registry.find(&[name]), &stages)?;
        let targets = [&target].into_iter().chain(placed.iter().map(|(_, target)| target));
        self.recording
            .check_group(targets, |all| all.iter().copied().map(metric_groups).collect())?;
        let recorder = self.recording.recorder();
        let open = |target: &Target| {
            let recorded = recorder.as_ref().map(|recorder| target.recorded(recorder));
            sharing
                .apply(recorded.as_ref().unwrap_or(target))
                .open()
                .map_err(|error| unavailable(target, error))
        };
        let (device, mut options) = (open(&target)?, RunOptions::default());
        for (stage, target) in placed {
            options.placed.push((stage, open(&target)?));
        }
        let stop = |error| match error {
            Error::Unsupported(_) => unavailable(&target, error),
            _ => input.blame(&error).unwrap_or(Stop::Failed(format!("{}: {error}", target.name()))),
        };
        let wanted = if has_truth || self.dump.is_some() { Wanted::All } else { Wanted::Final };
        let halt =
            if self.recording.trace.is_some() { interrupt::defer() } else { Halt::default() };
        let pipeline = || Pipeline::new(&device, &*chain, &settings, &options);
        let batches = match batches::run(&device, &input.table, wanted, &halt, pipeline) {
            Ok(_) if halt.is_raised() => Err(Stop::Failed("the run was interrupted".into())),
            other => other.map_err(stop),
        };
        // The trace may show how a run came to fail.
        if let Err(Stop::Failed(_)) = batches {
            Output::commit_all(Vec::from_iter(self.write_trace(recorder.as_ref())?))?;
        }
        let batches = batches?;
        let made: Vec<&Schema> = wanted.among(&stages).flat_map(Stage::products).collect();
        let validate = || {
            let join = |(product, schema): (usize, &&Schema)| {
                Table::concat(
                    schema,
                    &batches.iter().map(|batch| &batch.products[product]).collect::<Vec<_>>(),
                )
            };
            chain.validate(
                &settings,
                &input.table,
                &made.iter().enumerate().map(join).collect::<Result<Vec<_>, _>>()?,
            )
        };
        let figures = has_truth.then(validate).transpose().map_err(stop)?.unwrap_or_default();

        self.folders().try_for_each(|folder| create_folder(folder))?;
        let position = |schema: &Schema| {
            made.iter().position(|known| known.name == schema.name).unwrap_or_default()
        };
        let write = |(path, schema): &(PathBuf, &Schema)| {
            Output::write(path, |out| {
                write_product(out, &input, &batches, position(schema), schema)
            })
        };
        let mut outputs: Vec<_> = files.iter().map(write).collect::<Result<_, _>>()?;
        outputs.extend(self.write_trace(recorder.as_ref())?);
        Output::commit_all(outputs)?;

        let peak =
            HumanBytes(batches.iter().map(|batch| batch.peak_bytes as u64).max().unwrap_or(0));
        let (events, device) = (counted(input.ids.len(), "event"), &target.info().name);
        note(format!(
            "{events} on {} ({device}), with at most {peak} of its memory for a batch",
            target.name()
        ));
        let results = Wanted::Final.among(&stages).flat_map(Stage::products).count();
        for (path, schema) in &files[..results] {
            let rows = batches.iter().map(|batch| batch.products[position(schema)].rows()).sum();
            note(format!("wrote {} to {}", counted(rows, "row"), path.display()));
        }
        if let Some(folder) = &self.dump {
            note(format!(
                "wrote {} to {}",
                counted(files.len() - results, "product"),
                folder.display()
            ));
        }
        figures.iter().for_each(show);
        recording::show(&recorder.map(|recorder| recorder.tables()).unwrap_or_default());
        Ok(())
    }

    fn check_trace(
        &self,
        trace: &Path,
        chain: &dyn Chain,
        read: &Schema,
        files: &[(PathBuf, &Schema)],
    ) -> Result<(), Stop> {
        let sources = input::paths(&self.input, read);
        sources.iter().try_for_each(|(source, _)| keep_apart(trace, source, "the input"))?;
        files.iter().try_for_each(|(file, _)| keep_apart(trace, file, "a product's file"))?;
        self.folders().try_for_each(|folder| keep_apart(trace, folder, "the products' folder"))?;
        self.parameters.keep_apart(chain, trace)?;
        if self.new_folder_of_trace().is_some() { Ok(()) } else { Output::probe(trace) }
    }

    fn write_trace(&self, recorder: Option<&Recorder>) -> Result<Option<Output>, Stop> {
        self.new_folder_of_trace().into_iter().try_for_each(|folder| create_folder(folder))?;
        self.recording.write_trace(recorder)
    }

    /// The trace may go beside the products, whose folder is made only once there are any.
    fn new_folder_of_trace(&self) -> Option<&PathBuf> {
        let parent = resolve(self.recording.trace.as_ref()?.parent()?);
        self.folders().find(|folder| !folder.exists() && resolve(folder) == parent)
    }

    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.out].into_iter().chain(&self.dump)
    }

    /// What to read, and whether that includes the truth.
    fn schema(&self, chain: &dyn Chain) -> Result<(Schema, bool), Stop> {
        let (schema, truth) = (chain.input(), chain.truth());
        let with_truth = schema.clone().with_related(truth);
        let files = &input::paths(&self.input, &with_truth)[schema.all().count()..];
        let has_truth = files.iter().any(|(path, _)| path.exists());
        if let Some((path, _)) = files.iter().find(|(path, _)| has_truth && !path.exists()) {
            return Err(Stop::at(
                path.display(),
                "it is missing, and the truth needs all of its files or none",
            ));
        }
        Ok((if has_truth { with_truth } else { schema }, has_truth))
    }

    /// The files to write with their products, the results first.
    fn files<'a>(
        &self,
        stages: &'a [Stage],
        read: &Schema,
    ) -> Result<Vec<(PathBuf, &'a Schema)>, Stop> {
        require_folder(&self.out, "--out")?;
        let results = Wanted::Final.among(stages).flat_map(Stage::products);
        let mut files: Vec<_> =
            results.map(|schema| (self.out.join(format!("{}.csv", schema.name)), schema)).collect();
        if let Some(folder) = &self.dump {
            require_folder(folder, "--dump")?;
            for (position, stage) in stages.iter().enumerate() {
                files.extend(
                    stage.products().map(|schema| {
                        (dump::file(folder, (position, stage.name()), schema), schema)
                    }),
                );
            }
        }
        for (source, _) in input::paths(&self.input, read) {
            files.iter().try_for_each(|(file, _)| keep_apart(file, &source, "the input"))?;
        }
        Ok(files)
    }
}

fn metric_groups(target: &Target) -> Result<Vec<MetricGroup>, String> {
    Ok(coincide_metrics::groups(&*target.open_backend().map_err(|error| error.to_string())?))
}

fn show(Figure { name, value, count, .. }: &Figure) {
    let value = if *count == 0 { "no data".into() } else { format!("{value:.3}") };
    say(format!("{name:<38} {value:>8}  of {count}"));
}

fn write_product(
    out: &mut dyn Write,
    input: &Input,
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
    for event in input.files[0].event_of_row.iter().map(|&event| event as usize) {
        write_row(event, written[event])?;
        written[event] += 1;
    }
    Ok(())
}
