//! Makes a golden case out of a user's own events.

use std::fs;
use std::path::{Path, PathBuf};

use coincide_core::chain::{Chain, Settings};
use coincide_core::table::Table;
use coincide_formats::InputError;
use coincide_formats::input::{self, MAX_CASE_ROWS, Sources};
use coincide_formats::mapping::Picks;
use coincide_formats::names::counted;
use coincide_formats::numpy::golden;
use coincide_formats::output::{NewFolders, Output, require_folder};
use coincide_formats::source::Source;
use coincide_formats::yaml;
use serde::Serialize;

use crate::Stop;
use crate::case::chain::{Input, hashes, reference};
use crate::case::{CASE_FILE, CaseLocation, FORMAT};

const INPUT_FILE: &str = "input.npz";

/// What a new case is made from.
pub struct Adoption<'a> {
    /// The chain that the case runs.
    pub chain: &'a dyn Chain,
    /// The chain's parameters. The files that they name are copied into the case.
    pub parameters: Settings,
    /// The file or folder of events.
    pub input: &'a Path,
    /// The tree and the columns to read from it.
    pub picks: Picks,
    /// How many events to take from its start, if not all.
    pub max_events: Option<u32>,
    /// The folder for the case, which must be new or empty.
    pub folder: &'a Path,
}

/// A case that has been written.
pub struct Adopted {
    /// Its YAML file.
    pub case_file: PathBuf,
    /// The number of events in its input.
    pub events: usize,
}

#[derive(Serialize)]
struct WrittenCase<'a> {
    format: u32,
    description: String,
    chain: &'a str,
    parameters: Settings,
    input: Input,
}

impl Adoption<'_> {
    /// Computes the golden on the scalar engine, and writes all of the case's files or none.
    pub fn write(self) -> Result<Adopted, Stop> {
        let (chain, folder) = (self.chain, self.folder);
        require_folder(folder, "--out")?;
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            let problem = "it is not empty; a case needs a folder of its own";
            return Err(Stop::at(folder.display(), problem));
        }
        let input = self.read_events()?;
        let table = &input.table;
        let products = reference(chain, &self.parameters, table).map_err(|error| {
            let failed = || Stop::Failed(format!("the scalar engine: {error}"));
            input.blame(&error).map_or_else(failed, Stop::from)
        })?;

        let location = CaseLocation::on_disk(folder.join(CASE_FILE));
        let (mut files, mut parameters) = (Vec::new(), self.parameters);
        for (name, path) in
            parameters.iter_mut().filter(|(name, value)| chain.names_file(name, value))
        {
            let original = Path::new(path.trim());
            let contents = fs::read(original).map_err(|error| InputError::at(&path, error))?;
            let copy = Path::new(name).with_extension(original.extension().unwrap_or_default());
            *path = format!("./{}", copy.display());
            files.push((folder.join(copy), contents));
        }
        let packed = |tables: &[Table]| {
            golden::write(tables).map_err(|error| InputError::at(folder.display(), error))
        };
        files.push((folder.join(INPUT_FILE), packed(&Vec::from_iter(table.all().cloned()))?));
        files.push((location.expected_file(), packed(&products)?));
        let hashes = hashes::of(table.all().chain(&products));
        files.push((location.hashes_file(), hashes::to_text(&hashes)?.into()));
        let input_name = self.input.file_name().unwrap_or_default().display();
        let case = WrittenCase {
            format: FORMAT,
            description: format!("{} of {input_name}.", counted(table.events(), "event")),
            chain: chain.name(),
            parameters,
            input: Input { file: Some(INPUT_FILE.into()), ..Input::default() },
        };
        files.push((location.file.clone(), yaml::to_sparse_string(&case)?.into()));

        let _folders = NewFolders::create([folder])?;
        let write = |(path, contents): &(PathBuf, Vec<u8>)| {
            Output::write(path, |out| out.write_all(contents))
        };
        Output::commit_all(files.iter().map(write).collect::<Result<_, _>>()?)?;
        Ok(Adopted { case_file: location.file, events: table.events() })
    }

    fn read_events(&self) -> Result<input::Input, InputError> {
        let most = self.max_events.map_or(usize::MAX, |events| events as usize);
        let sources =
            Sources::open(self.input, &self.chain.input(), &self.picks, Source::open_given)?;
        let excess =
            format!("a case may have at most {MAX_CASE_ROWS} rows; take fewer with --events");
        let input = sources.stream()?.first_events(most, MAX_CASE_ROWS, &excess)?;
        if input.ids.is_empty() {
            return Err(InputError::at(self.input.display(), "it has no events"));
        }
        Ok(input)
    }
}
