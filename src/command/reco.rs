//! `coincide reco`, which runs a chain over a user's file.

use std::path::{Path, PathBuf};

use clap::Args;
use coincide_core::Error;
use coincide_core::backend::MetricGroup;
use coincide_core::chain::{Chain, Figure, RunOptions, Stage};
use coincide_core::device::Device;
use coincide_formats::output::{NewFolders, Output, keep_apart};
use coincide_formats::sink::Format;
use coincide_report::output_kind::OutputKind;
use coincide_runner::reco::{Destination, Reconstructed, Reconstruction, unavailable};
use coincide_runner::worker::Cancellation;
use indicatif::HumanBytes;

use super::picks::PickOptions;
use super::place::PlaceOptions;
use super::recording::{self, RecordingOptions};
use super::sharing::SharingOptions;
use super::{SetOptions, clear_stdout_for, counted, interrupt, note, progress_by_share, say};
use crate::{Recorder, Registry, Stop, Target};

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
    /// The file format of the results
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
        let destination =
            Destination { out: &self.out, dump: self.dump.as_deref(), format: self.format };
        let picks = |schema: &_| self.picks.for_input(schema);
        let run =
            Reconstruction::plan(&*chain, &settings, &stages, &self.input, picks, destination)?;
        let _folders = NewFolders::create(destination.folders())?;
        if let Some(trace) = &self.recording.trace {
            self.check_trace(trace, &*chain, &run)?;
            clear_stdout_for([trace]);
        }

        let recorder = self.recording.recorder();
        let (reading, (target, (device, options))) = run.read_while(|| {
            let target = registry.find(&[&self.backend])?.targets.remove(0);
            self.open(registry, &target, &stages, recorder.as_ref()).map(|opened| (target, opened))
        })?;
        let cancellation = match self.recording.trace {
            Some(_) => interrupt::defer(),
            None => Cancellation::default(),
        };
        let done =
            run.run(reading, (&target, &device), &options, &cancellation, progress_by_share());
        // The trace may show how a run came to fail.
        if let Err(Stop::Failed(_)) = done {
            Output::commit_all(Vec::from_iter(self.recording.write_trace(recorder.as_ref())?))?;
        }
        let done = done?;
        let lines = self.summary(&target, &done);
        let mut outputs = done.outputs;
        outputs.extend(self.recording.write_trace(recorder.as_ref())?);
        Output::commit_all(outputs)?;
        lines.into_iter().for_each(note);
        done.figures.iter().for_each(show);
        recording::show(&recorder.map(|recorder| recorder.tables()).unwrap_or_default());
        Ok(())
    }

    /// Opens the main device, and those of `--place`, which the options hold.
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

    fn summary(&self, target: &Target, done: &Reconstructed) -> Vec<String> {
        let (events, device) = (counted(done.events, "event"), &target.info().name);
        let (backend, peak) = (target.name(), HumanBytes(done.peak_bytes as u64));
        let mut lines = vec![format!(
            "{events} on {backend} ({device}), with at most {peak} of its memory for a batch"
        )];
        for (path, rows) in &done.results {
            lines.push(format!("wrote {} to {}", counted(*rows, "row"), path.display()));
        }
        let dumped = counted(done.dumped, "product");
        lines.extend(
            self.dump.iter().map(|folder| format!("wrote {dumped} to {}", folder.display())),
        );
        lines
    }

    fn check_trace(
        &self,
        trace: &Path,
        chain: &dyn Chain,
        run: &Reconstruction<'_>,
    ) -> Result<(), Stop> {
        run.paths().try_for_each(|(path, what)| keep_apart(trace, path, what))?;
        self.parameters.keep_apart(chain, trace)?;
        Ok(OutputKind::Trace.check_path(trace)?)
    }
}

fn metric_groups(target: &Target) -> Result<Vec<MetricGroup>, Error> {
    Ok(coincide_metrics::groups(&*target.open_backend()?))
}

fn show(Figure { name, value, count, .. }: &Figure) {
    let value = if *count == 0 { "no data".into() } else { format!("{value:.3}") };
    say(format!("{name:<38} {value:>8}  of {count}"));
}
