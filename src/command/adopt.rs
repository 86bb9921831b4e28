//! `coincide adopt`: a user's events as a golden case.

use std::path::{Path, PathBuf};

use clap::Args;
use coincide_core::chain::{Chain, Settings};
use coincide_core::table::Table;
use serde::Serialize;

use super::picks::PickOptions;
use super::{SetOptions, counted, note};
use crate::{Registry, Stop};
use coincide_formats::input::{self, MAX_CASE_ROWS, Sources};
use coincide_formats::numpy::golden;
use coincide_formats::output::{NewFolders, Output, require_folder};
use coincide_formats::source::Source;
use coincide_formats::yaml;
use coincide_runner::case::chain::hashes::{self, Hashes};
use coincide_runner::case::chain::{Input, reference};
use coincide_runner::check::quoted;

const INPUT_FILE: &str = "input.npz";

#[derive(Args)]
#[command(
    after_help = "Example:\n  coincide adopt vertex tracks.parquet --events 100 --out cases/tracks"
)]
pub struct Adopt {
    /// The chain to run
    chain: String,
    /// Its input, as for `reco`
    input: PathBuf,
    /// The folder for the case, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Take only the first N events
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    events: Option<u32>,
    #[command(flatten)]
    parameters: SetOptions,
    #[command(flatten)]
    picks: PickOptions,
}

#[derive(Serialize)]
struct Written<'a> {
    format: u32,
    description: String,
    chain: &'a str,
    parameters: Settings,
    input: Input,
    hashes: Hashes,
}

impl Adopt {
    pub fn run(self, registry: &Registry) -> Result<(), Stop> {
        let (chain, settings) = (registry.chain(&self.chain)?, self.parameters.settings());
        self.parameters.read(|settings| chain.stages(settings))?;
        require_folder(&self.out, "--out")?;
        if self.out.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Stop::at(
                self.out.display(),
                "it is not empty; a case needs a folder of its own",
            ));
        }
        let input = self.read(&*chain)?;
        let table = &input.table;
        let failed = |error| {
            input
                .blame(&error)
                .map(Stop::from)
                .unwrap_or(Stop::Failed(format!("the scalar engine: {error}")))
        };
        let products = reference(&*chain, &settings, table).map_err(failed)?;

        let (mut files, mut parameters) = (Vec::new(), settings);
        for (name, path) in
            parameters.iter_mut().filter(|(name, value)| chain.names_file(name, value))
        {
            let contents = std::fs::read(path.trim()).map_err(|error| Stop::at(&path, error))?;
            *path = format!(
                "./{}",
                Path::new(name)
                    .with_extension(Path::new(path.trim()).extension().unwrap_or_default())
                    .display()
            );
            files.push((path.clone(), contents));
        }
        let packed = |tables: &[Table]| {
            golden::write(tables).map_err(|error| Stop::at(self.out.display(), error))
        };
        files.push((INPUT_FILE.into(), packed(&Vec::from_iter(table.all().cloned()))?));
        files.push(("expected.npz".into(), packed(&products)?));
        let events = counted(table.events(), "event");
        let written = Written {
            format: 1,
            description: format!(
                "{events} of {}.",
                self.input.file_name().unwrap_or_default().display()
            ),
            chain: chain.name(),
            parameters,
            input: Input { file: Some(INPUT_FILE.into()), ..Input::default() },
            hashes: hashes::of(table.all().chain(&products)),
        };
        files.push(("case.yaml".into(), yaml::to_sparse_string(&written)?.into()));

        let _folders = NewFolders::create([&*self.out])?;
        let write = |(name, contents): &(String, Vec<u8>)| {
            Output::write(&self.out.join(name), |out| out.write_all(contents))
        };
        Output::commit_all(files.iter().map(write).collect::<Result<_, _>>()?)?;
        let case = self.out.join("case.yaml").display().to_string();
        note(format!("wrote a case of {events}; run it with `coincide check {}`", quoted(&case)));
        Ok(())
    }

    /// The events that the case gets.
    fn read(&self, chain: &dyn Chain) -> Result<input::Input, Stop> {
        let (schema, most) =
            (chain.input(), self.events.map_or(usize::MAX, |events| events as usize));
        let sources = Sources::open(
            &self.input,
            &schema,
            &self.picks.for_input(&schema)?,
            Source::open_given,
        )?;
        let excess =
            format!("a case may have at most {MAX_CASE_ROWS} rows; take fewer with --events");
        let input = sources.stream()?.first_events(most, MAX_CASE_ROWS, &excess)?;
        if input.ids.is_empty() {
            return Err(Stop::at(self.input.display(), "it has no events"));
        }
        Ok(input)
    }
}
