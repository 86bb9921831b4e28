//! `coincide reco`.

mod batches;
mod results;

use std::path::{Path, PathBuf};

use clap::Args;
use coincide_core::Error;
use coincide_core::backend::MetricGroup;
use coincide_core::chain::{Chain, Figure, Pipeline, RunOptions, Stage, Wanted};
use coincide_core::device::Device;
use coincide_core::table::Schema;
use indicatif::HumanBytes;

use super::picks::PickOptions;
use super::place::PlaceOptions;
use super::recording::{self, RecordingOptions};
use super::sharing::SharingOptions;
use super::{SetOptions, clear_stdout_for, counted, interrupt, note, say};
use crate::{Recorder, Registry, Stop, Target};
use batches::Runner;
use coincide_formats::input::{self, Sources};
use coincide_formats::output::{NewFolders, Output, keep_apart, require_folder, resolve};
use coincide_formats::sink::Format;
use coincide_formats::source::Source;
use coincide_formats::{earlier, product};
use coincide_report::output_kind::OutputKind;
use coincide_runner::dump;
use coincide_runner::worker::Cancellation;
use results::Results;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  coincide reco clue points.csv --out results --set dc=3 -b cuda\n  coincide reco vertex nano.root --map z=Muon_dz --map ez=Muon_dzErr --map pt=Muon_pt --out results"
)]
pub struct Reco {
    /// The chain to run
    chain: String,
    /// A ROOT, Parquet, Arrow, NumPy or CSV file with the chain's input columns, or a folder with
    /// one for each table
    input: PathBuf,
    /// The folder for the results, one file for each product
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// That of the results
    #[arg(long, default_value = "csv")]
    format: Format,
    /// scalar, sim, opencl[:INDEX or NAME], cuda[:INDEX] or plugin:PATH[:DEVICE]
    #[arg(short, long, default_value = "scalar")]
    backend: String,
    #[command(flatten)]
    parameters: SetOptions,
    #[command(flatten)]
    picks: PickOptions,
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
        let sources = Sources::open(
            &self.input,
            &schema,
            &self.picks.for_input(&schema)?,
            Source::open_given,
        )?;
        let files = self.files(&stages, &sources)?;
        // Bad columns are refused before a device is started.
        sources.stream()?;
        let _folders = NewFolders::create(self.folders())?;
        if let Some(trace) = &self.recording.trace {
            self.check_trace(trace, &*chain, &sources, &files)?;
            clear_stdout_for([trace]);
        }

        let (target, recorder) =
            (registry.find(&[&self.backend])?.targets.remove(0), self.recording.recorder());
        let (device, options) = self.open(registry, &target, &stages, recorder.as_ref())?;
        let wanted = if has_truth || self.dump.is_some() { Wanted::All } else { Wanted::Final };
        let runner = Runner {
            device: &device,
            wanted,
            halt: &if self.recording.trace.is_some() {
                interrupt::defer()
            } else {
                Cancellation::default()
            },
            pipeline: &|| Pipeline::new(&device, &*chain, &settings, &options),
            explain: &|error| match error {
                Error::Unsupported(_) => unavailable(&target, error),
                _ => Stop::Failed(format!("{}: {error}", target.name())),
            },
        };
        let made: Vec<&Schema> = wanted.among(&stages).flat_map(Stage::products).collect();
        let results =
            runner.run_all(&sources, || Results::create(&files, self.format, &made, has_truth));
        // The trace may show how a run came to fail.
        if let Err(Stop::Failed(_)) = results {
            Output::commit_all(Vec::from_iter(self.recording.write_trace(recorder.as_ref())?))?;
        }
        let mut results = results?;
        let figures = results.validate(&*chain, &settings, &schema)?;

        let finals = Wanted::Final.among(&stages).flat_map(Stage::products).count();
        let lines = self.summary(&target, &results, finals);
        let mut outputs = results.finish()?;
        outputs.extend(self.recording.write_trace(recorder.as_ref())?);
        Output::commit_all(outputs)?;
        lines.into_iter().for_each(note);
        figures.iter().for_each(show);
        recording::show(&recorder.map(|recorder| recorder.tables()).unwrap_or_default());
        Ok(())
    }

    /// The main device, and the options that hold any others.
    fn open(
        &self,
        registry: &Registry,
        target: &Target,
        stages: &[Stage],
        recorder: Option<&Recorder>,
    ) -> Result<(Device, RunOptions), Stop> {
        self.sharing.check()?;
        let sharing = self.sharing.with_seed(1);
        let placed = self.placement.find(|name| registry.find(&[name]), stages)?;
        let targets = [target].into_iter().chain(placed.iter().map(|(_, target)| target));
        self.recording
            .check_group(targets, |all| all.iter().copied().map(metric_groups).collect())?;
        let open = |target: &Target| {
            let recorded = recorder.map(|recorder| target.recorded(recorder));
            let opened = sharing.apply(recorded.as_ref().unwrap_or(target)).open();
            opened.map_err(|error| unavailable(target, error))
        };
        let (device, mut options) = (open(target)?, RunOptions::default());
        for (stage, target) in placed {
            options.placed.push((stage, open(&target)?));
        }
        Ok((device, options))
    }

    /// The first files are the `finals`, and the rest the dump.
    fn summary(&self, target: &Target, results: &Results<'_>, finals: usize) -> Vec<String> {
        let (events, device) = (counted(results.events, "event"), &target.info().name);
        let (backend, peak) = (target.name(), HumanBytes(results.peak_bytes as u64));
        let mut lines = vec![format!(
            "{events} on {backend} ({device}), with at most {peak} of its memory for a batch"
        )];
        for (_, sink) in &results.sinks[..finals] {
            lines.push(format!("wrote {} to {}", counted(sink.rows, "row"), sink.path.display()));
        }
        let dumped = counted(results.sinks.len() - finals, "product");
        lines.extend(
            self.dump.iter().map(|folder| format!("wrote {dumped} to {}", folder.display())),
        );
        lines
    }

    fn check_trace(
        &self,
        trace: &Path,
        chain: &dyn Chain,
        sources: &Sources,
        files: &[(PathBuf, &Schema)],
    ) -> Result<(), Stop> {
        sources.paths.iter().try_for_each(|source| keep_apart(trace, source, "the input"))?;
        files.iter().try_for_each(|(file, _)| keep_apart(trace, file, "a product's file"))?;
        self.folders().try_for_each(|folder| keep_apart(trace, folder, "the products' folder"))?;
        self.parameters.keep_apart(chain, trace)?;
        OutputKind::Trace.check_path(trace)
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        [&*self.out].into_iter().chain(self.dump.as_deref())
    }

    /// What to read, and whether that includes the truth.
    fn schema(&self, chain: &dyn Chain) -> Result<(Schema, bool), Stop> {
        let (schema, truth) = (chain.input(), chain.truth());
        let with_truth = schema.clone().with_related(truth);
        let files = &input::find(&self.input, &with_truth)?[schema.all().count()..];
        let has_truth = self.input.is_dir() && files.iter().any(|path| path.exists());
        if let Some(path) = files.iter().find(|path| has_truth && !path.exists()) {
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
        sources: &Sources,
    ) -> Result<Vec<(PathBuf, &'a Schema)>, Stop> {
        require_folder(&self.out, "--out")?;
        let results = Wanted::Final.among(stages).flat_map(Stage::products);
        let mut files: Vec<_> = results
            .map(|schema| {
                (self.out.join(format!("{}.{}", schema.name, self.format.extension())), schema)
            })
            .collect();
        if let Some(folder) = &self.dump {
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

fn unavailable(target: &Target, error: Error) -> Stop {
    Stop::Unavailable(format!("`{}` is unavailable: {error}", target.name()))
}

fn metric_groups(target: &Target) -> Result<Vec<MetricGroup>, String> {
    Ok(coincide_metrics::groups(&*target.open_backend().map_err(|error| error.to_string())?))
}

fn show(Figure { name, value, count, .. }: &Figure) {
    let value = if *count == 0 { "no data".into() } else { format!("{value:.3}") };
    say(format!("{name:<38} {value:>8}  of {count}"));
}
