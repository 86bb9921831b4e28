//! Writes the launches of one process to a recording. A case is written after all its data, so each that exists is whole.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use coincide_formats::output::cannot_write;
use coincide_formats::{InputError, yaml};
use coincide_frontend::names::brief;
use coincide_frontend::{Event, Outlet};
use coincide_sim::direct::ProgramId;
use coincide_sim::direct::capture::{Capture, Traits};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::buffers::Buffers;
use super::cases::{self, Author};
use super::code::Code;
use super::notes::Notes;
use super::parts::Output;
use super::{Inputs, Omission};
use crate::case::kernel::definition::{Definition, Recorded};
use crate::store::{self, Digest, Writer};

/// The file of a recording that has its report on reproducibility.
const REPORT_FILE: &str = "reproducibility.txt";

/// What the user has asked to be recorded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recording {
    /// The recording's folder.
    pub folder: PathBuf,
    /// The most launches of each kernel in each process.
    pub limit: Option<u64>,
}

/// Records the launches of one process.
pub struct Recorder {
    recording: Recording,
    kernels: Option<WildMatch>,
    /// What all its cases say about their origin.
    origin: Recorded,
    outlet: Outlet,
    /// It is `None` once a file could not be written.
    state: Mutex<Option<State>>,
}

struct State {
    writer: Writer,
    notes: Notes,
    code: HashMap<ProgramId, StoredCode>,
}

/// A kernel's code, the hash of each of its files, and why it is not all there, if it is not.
type StoredCode = Arc<(Code, IndexMap<String, String>, Option<Omission>)>;

/// What a launch has started from, the contents that its buffers had then, and what it has written.
type Whole = (Inputs, Vec<Option<Digest>>, Vec<Output>);

impl Recorder {
    /// One for the `kernels` whose names match, of the `process` with this number and command line, on a `device`, to
    /// which the launches may be `offloaded`.
    pub fn new(
        (recording, kernels): (Recording, Option<&str>),
        (process, program): (usize, String),
        (device, offloaded): (String, bool),
        outlet: Outlet,
    ) -> Self {
        let (launch, kernel, host, outputs, omitted, hashes) = Default::default();
        let origin = Recorded {
            format: store::FORMAT,
            launch,
            kernel,
            host,
            program,
            process,
            device,
            offloaded,
            outputs,
            omitted,
            hashes,
        };
        let state = State {
            writer: Writer::new(recording.folder.clone()),
            notes: Notes::default(),
            code: HashMap::new(),
        };
        Self {
            recording,
            kernels: kernels.map(WildMatch::new),
            origin,
            outlet,
            state: Mutex::new(Some(state)),
        }
    }

    fn state(&self) -> MutexGuard<'_, Option<State>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does some `work` on the recording. If that fails, nothing more is recorded.
    fn attempt<T>(&self, work: impl FnOnce(&mut State) -> Result<T, InputError>) -> Option<T> {
        let mut state = self.state();
        let outcome = work(state.as_mut()?);
        if let Err(error) = &outcome {
            self.outlet.send(Event::RecordingStopped(error.to_string()));
            *state = None;
        }
        outcome.ok()
    }

    /// Whether the next launch of a `kernel` is to be recorded.
    pub(super) fn takes(&self, kernel: &str) -> bool {
        let has_room = |state: &State| {
            self.recording.limit.is_none_or(|limit| state.notes.launches(kernel) < limit)
        };
        self.kernels.as_ref().is_none_or(|wanted| wanted.matches(kernel))
            && self.state().as_ref().is_some_and(has_room)
    }

    /// Stores the contents of each of the `inputs`' buffers, unless those are a variable's first.
    pub(super) fn store_inputs(
        &self,
        capture: &Capture<'_>,
        inputs: &Inputs,
        buffers: &mut Buffers,
    ) -> Option<Vec<Option<Digest>>> {
        self.attempt(|State { writer, .. }| {
            let each = inputs.buffers.iter();
            each.map(|it| {
                (!it.is_pristine).then(|| buffers.store(capture, it.id, writer)).transpose()
            })
            .collect()
        })
    }

    /// Writes the case of a launch that has run. One that cannot be recorded gets a case that says why.
    pub(super) fn add(
        &self,
        capture: &Capture<'_>,
        traits: &Traits,
        buffers: &mut Buffers,
        whole: Result<Whole, Omission>,
    ) {
        self.attempt(|state| {
            let stored = state.store_code(capture, traits)?;
            let (code, hashes, lack) = &*stored;
            let recorded = Recorded {
                launch: capture.description.number,
                kernel: brief(capture.name()),
                host: capture.description.host.as_deref().map(str::to_owned),
                hashes: hashes.clone(),
                ..self.origin.clone()
            };
            let (name, whole) = (cases::file_name(&recorded), lack.clone().map_or(whole, Err));
            let outline =
                |omitted| cases::outline(capture, code, Recorded { omitted, ..recorded.clone() });
            let described = match &whole {
                Ok(whole) => state.describe(outline(None), capture, buffers, whole)?,
                Err(why) => Err(why.clone()),
            };
            let outputs = whole.as_ref().map_or(&[][..], |(_, _, outputs)| outputs);
            state.notes.add(capture, described.as_ref().map(|_| outputs));
            let text =
                described.or_else(|why| yaml::to_sparse_string(&outline(Some(why.to_string()))))?;
            state.writer.write(&name, text.as_bytes()).map(|()| self.outlet.send(Event::Recorded))
        });
    }

    /// Reports on the reproducibility of all launches, to the run and to the recording.
    pub fn finish(&self) {
        self.attempt(|State { notes, .. }| {
            let mut text = String::new();
            for finding in notes.findings() {
                _ = writeln!(text, "{}: {}", self.origin.program, finding.message);
                finding.context.iter().for_each(|line| _ = writeln!(text, "  {line}"));
                self.outlet.add(finding);
            }
            let path = self.recording.folder.join(REPORT_FILE);
            let file = File::options().append(true).create(true).open(&path);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(|error| cannot_write(&path, &error))
        });
    }
}

impl State {
    fn store_code(
        &mut self,
        capture: &Capture<'_>,
        traits: &Traits,
    ) -> Result<StoredCode, InputError> {
        if let Some(known) = self.code.get(&capture.kernel()) {
            return Ok(known.clone());
        }
        let (code, lack) = Code::of(capture, traits)
            .map_or_else(|why| (Code::nothing(), Some(why)), |code| (code, None));
        let mut hashes = IndexMap::new();
        for (path, text) in &code.files {
            self.writer.write_below(path, text.as_bytes())?;
            hashes.insert(path.clone(), Digest::of(text.as_bytes()).to_string());
        }
        // Only the paths are needed from here on, and a module may have thousands of kernels.
        let code = Code {
            files: code.files.into_iter().map(|(path, _)| (path, String::new())).collect(),
            ..code
        };
        Ok(self.code.entry(capture.kernel()).or_insert(Arc::new((code, hashes, lack))).clone())
    }

    /// The text of a `case`, once it has all that a launch has used and written.
    fn describe(
        &mut self,
        mut case: Definition,
        capture: &Capture<'_>,
        buffers: &mut Buffers,
        (inputs, before, outputs): &Whole,
    ) -> Result<Result<String, Omission>, InputError> {
        if outputs.iter().any(|output| inputs.buffers.iter().all(|reached| reached.id != output.id))
        {
            return Ok(Err(Omission::HiddenPointer));
        }
        Author { case: &mut case, capture, buffers, writer: &mut self.writer }
            .fill_in((inputs, before), outputs)?;
        case.recorded.iter_mut().for_each(|recorded| recorded.outputs = case.expect.len());
        let text = yaml::to_sparse_string(&case)?;
        Ok(if text.len() <= yaml::MAX_BYTES { Ok(text) } else { Err(Omission::TooManyBuffers) })
    }
}
