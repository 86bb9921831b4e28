//! Judges a user's own kernels.
//!
//! Every source that the backend can run is run. If memory starts uninitialised, or an output must
//! agree with itself, a real device runs the source twice with that memory filled differently. A
//! simulator tracks uninitialised memory itself, and instead runs the source under further
//! schedules and without optimisation.

use std::collections::HashSet;

use coincide_core::Error;
use coincide_core::backend::{DeviceError, Finding, FindingKind, Schedule};
use coincide_core::compare::Arrangement;
use coincide_core::program::Language;
use coincide_core::table::{Table, Value, Values};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::memory_need::require_room;
use super::padding::Padding;
use super::source_runner::{Baseline, SourceRunner};
use super::{Execution, FORWARD, Job, POISONS, blame, is_simulator};
use crate::case::kernel::{Answer, Array, Expectation, Home, RecordedOutput};
use crate::case::{KernelCase, Variant};
use crate::results::{LocatedFinding, Outcome, StoppedBy};
use crate::{Stop, Target};

/// What an output is compared with. `origin` names the run that gave it, unless it is the case's
/// own answer.
#[derive(Clone)]
struct Reference {
    expectation: usize,
    table: Table,
    origin: Option<String>,
}

/// Why [`Job::record`] has no outputs to store.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// The case failed its checks. The caller should show this outcome below the error's message.
    #[error("nothing was blessed")]
    Failed(Box<Outcome>),
    /// The case could not run.
    #[error(transparent)]
    Stopped(#[from] Stop),
}

impl Job {
    /// Adds what it finds to `outcome`, and fails with the reason if it cannot go on.
    pub(super) fn judge_kernels(
        &self,
        case: &KernelCase,
        target: &Target,
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        require_room(case, target.info())?;
        let mut references = Vec::new();
        for (index, expectation) in case.expectations.iter().enumerate() {
            let answer = stored_answer(case, expectation)
                .inspect_err(|_| outcome.stopped_by = Some(StoppedBy::Golden))?;
            references.extend(answer.map(|table| Reference {
                expectation: index,
                table,
                origin: None,
            }));
        }
        let agreed = |index: usize| matches!(case.expectations[index].answer, Answer::Agreed);
        for PeerOutputs { backend, outputs } in &self.peers {
            let arrays =
                case.expectations.iter().map(|expectation| &case.arrays[expectation.array]);
            let outputs = arrays.zip(outputs).map(|(array, bytes)| array.table(bytes));
            references.extend(as_references(outputs.collect(), backend, agreed));
        }
        let outputs = self.run_sources(case, target, references, agreed, outcome)?;
        let recorded = || case.recorded_outputs().map(|(_, output)| output);
        let left_out = IndexSet::<_>::from_iter(recorded().flat_map(RecordedOutput::not_compared));
        outcome.not_compared = Vec::from_iter(left_out);
        if !outcome.findings.is_empty() {
            return Ok(());
        }
        if !outcome.not_compared.is_empty() && !recorded().any(RecordedOutput::is_compared) {
            return Err(Stop::Unavailable(
                "it has run, and nothing that it writes can be compared".into(),
            ));
        }
        let mut agreed_outputs = outputs.iter().enumerate().filter(|(index, _)| agreed(*index));
        agreed_outputs
            .try_for_each(|(_, output)| self.require_agreement(case, output, target, outcome))
    }

    /// Fails if an `output` that must agree has been compared with nothing.
    fn require_agreement(
        &self,
        case: &KernelCase,
        output: &Table,
        target: &Target,
        outcome: &Outcome,
    ) -> Result<(), Stop> {
        let name = &output.schema().name;
        if output.rows() == 0 {
            return Err(Stop::Failed(format!(
                "`{name}` has no elements to agree on; if it is meant to be empty, expect `values: []`"
            )));
        }
        // A real device always runs twice. A simulator's repeats of one schedule cannot differ.
        let compares_schedules = outcome.looks_for(FindingKind::OrderDependence);
        let has_two_builds =
            case.sources_for(target.info())?.iter().any(|source| source.language != Language::Ptx);
        let has_further_runs = self.schedules.count > 1 && (compares_schedules || has_two_builds);
        let has_one_run = is_simulator(target) && !has_further_runs && outcome.sources.len() == 1;
        if has_one_run && self.peers.is_empty() && self.timed_for.is_none() {
            let check = if compares_schedules { "" } else { " and the check `order-dependence`" };
            return Err(Stop::Unavailable(format!(
                "`{name}` has nothing to agree with; add a backend, or use more than one schedule{check}"
            )));
        }
        Ok(())
    }

    /// Returns what `target` gives for each expectation. Every run must agree with the case's
    /// `values` and, for the other outputs, with the first run.
    pub fn record(&self, case: &KernelCase, target: &Target) -> Result<Vec<Table>, RecordError> {
        let stated = case.expectations.iter().enumerate().filter_map(|(index, expectation)| {
            let Answer::Values(table) = &expectation.answer else { return None };
            Some(Reference { expectation: index, table: table.clone(), origin: None })
        });
        let mut outcome = self.outcome();
        let outputs = self.run_sources(case, target, stated.collect(), |_| true, &mut outcome);
        match outputs {
            Ok(outputs) if outcome.findings.is_empty() => match outcome.unchecked {
                Some(why) => Err(Stop::Unavailable(format!(
                    "the unoptimised build could not be checked: {why}"
                ))
                .into()),
                None => Ok(outputs),
            },
            Err(Stop::Failed(_) | Stop::KernelAborted(_)) | Ok(_) => {
                outcome.conclude(outputs.map(drop));
                Err(RecordError::Failed(outcome.into()))
            }
            Err(other) => Err(other.into()),
        }
    }

    /// Runs every source, and returns the first run's outputs. Later runs must repeat each output
    /// for which `must_agree` is true.
    fn run_sources(
        &self,
        case: &KernelCase,
        target: &Target,
        mut references: Vec<Reference>,
        must_agree: impl Fn(usize) -> bool + Copy,
        outcome: &mut Outcome,
    ) -> Result<Vec<Table>, Stop> {
        let before = outcome.clone();
        let outputs = self.run_with(
            case,
            (target, &Padding::default()),
            references.clone(),
            must_agree,
            outcome,
        );
        // Few outputs have padding, so it is looked for only when it might be all that is wrong.
        let may_be_padding = |located: &LocatedFinding| {
            matches!(
                located.finding.kind,
                FindingKind::Mismatch | FindingKind::Uninitialized | FindingKind::OrderDependence
            )
        };
        // A recording knows its padding.
        let has_outputs =
            outputs.is_ok() && !case.expectations.is_empty() && case.recorded.is_none();
        let Some(padding) = (has_outputs && outcome.findings.iter().any(may_be_padding))
            .then(|| Padding::find(case))
            .flatten()
        else {
            return outputs;
        };
        for Reference { expectation, table, .. } in &mut references {
            let bytes = table.columns().next().map(|values| values.bytes).unwrap_or_default();
            *table = padding.table(case, case.expectations[*expectation].array, bytes);
        }
        *outcome = before;
        self.run_with(case, (target, &padding), references, must_agree, outcome)
    }

    fn run_with(
        &self,
        case: &KernelCase,
        (target, padding): (&Target, &Padding),
        mut references: Vec<Reference>,
        must_agree: impl Fn(usize) -> bool + Copy,
        outcome: &mut Outcome,
    ) -> Result<Vec<Table>, Stop> {
        let mut sources = case.sources_for(target.info())?;
        sources.retain(|source| self.source.as_ref().is_none_or(|only| *only == source.file));
        if sources.is_empty() {
            return Err(Stop::Unavailable("the device cannot run that source".into()));
        }
        require_room(case, target.info())?;
        let device = target.open().map_err(|error| Stop::Failed(error.to_string()))?;
        let is_unset =
            |array: &Array| matches!(array, Array { home: Home::Own, contents: None, .. });
        let seeks_unwritten = outcome.looks_for(FindingKind::Uninitialized);
        let needs_two = !is_simulator(target)
            && (seeks_unwritten && case.arrays.iter().any(is_unset)
                || (0..case.expectations.len()).any(must_agree));
        let (mut first, mut earlier) = (None, None::<Vec<Table>>);
        for &source in &sources {
            let built = source.compile(&device, Variant::default());
            if matches!(built, Err(Error::Device(DeviceError::Compile(_)))) {
                outcome.stopped_by = Some(StoppedBy::Compiler);
            }
            let built = built.map_err(|error| blame(error, &case.document.at("source")))?;
            (outcome.compile_options, outcome.from_cache) = (Some(built.flags), built.from_cache);
            let (source_name, runner) = (
                source.file.display().to_string(),
                SourceRunner { case, source, device: &device, padding },
            );
            outcome.sources.push(source_name.clone());
            let known = outcome.findings.len();
            for run in 0..self.repeat.max(1 + u32::from(needs_two)) as usize {
                outcome.repeats += 1;
                let execution =
                    runner.prepare(&built.module, (POISONS[run % 2], Schedule::Forward))?;
                let outputs =
                    runner.finish(&execution, outcome, "").map_err(|stop| match stop {
                        Stop::Unavailable(why) if run > 0 => {
                            Stop::Failed(format!("in run {}: {why}", run + 1))
                        }
                        other => other,
                    })?;
                outcome.add_hash(&outputs);
                let context = match (sources.len(), run) {
                    (1, 0) => String::new(),
                    (_, 0) => format!(" (from {source_name})"),
                    _ => format!(" (in run {} of {source_name})", run + 1),
                };
                for reference in &references {
                    outcome.compare(case, reference, (&execution, &outputs), &context);
                }
                if let Some(earlier) = earlier
                    .as_ref()
                    .filter(|_| run == 1 && seeks_unwritten && !is_simulator(target))
                {
                    outputs
                        .iter()
                        .zip(earlier)
                        .for_each(|(later, earlier)| outcome.find_unwritten([earlier, later]));
                }
                earlier = Some(outputs.clone());
                if first.is_none() {
                    let origin = format!("the first run of {source_name}");
                    references.extend(as_references(outputs.clone(), &origin, must_agree));
                    first = Some(outputs);
                }
            }
            if let Some(forward) = earlier.as_ref().filter(|_| is_simulator(target)) {
                let mut stated = vec![None; forward.len()];
                for reference in references.iter().filter(|reference| reference.origin.is_none()) {
                    stated[reference.expectation] = Some(&reference.table);
                }
                let mut baseline = Baseline { forward, stated, order_dependent: HashSet::new() };
                for schedule in self.schedules_to_run().further() {
                    runner.reorder(&built.module, schedule, &mut baseline, outcome)?;
                }
                if self.schedules.count > 1 && source.language != Language::Ptx {
                    runner.run_unoptimised(&baseline, known, self.schedules_to_run(), outcome)?;
                }
            }
        }
        // This comes last, so that an output that was never written is named as such.
        if outcome.findings.is_empty() && case.launches.iter().all(|one| one.groups.contains(&0)) {
            let problem = "every launch has 0 groups, so no kernel has run";
            return Err(case.document.at("launches").error(problem).into());
        }
        Ok(first.unwrap_or_default())
    }
}

fn as_references(
    outputs: Vec<Table>,
    origin: &str,
    is_wanted: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Reference> {
    let wanted = outputs.into_iter().enumerate().filter(move |(index, _)| is_wanted(*index));
    wanted.map(|(expectation, table)| Reference {
        expectation,
        table,
        origin: Some(origin.to_owned()),
    })
}

/// The answer that the case states or stores for `expectation`, or `None` if runs need only agree.
pub fn stored_answer(case: &KernelCase, expectation: &Expectation) -> Result<Option<Table>, Stop> {
    let array = &case.arrays[expectation.array];
    match &expectation.answer {
        Answer::Agreed => Ok(None),
        Answer::Recorded(part) => Ok(Some(part.answer()?)),
        Answer::Values(table) => Ok(Some(table.clone())),
        Answer::File(file) if !file.exists() => Err(Stop::Failed(format!(
            "missing golden: there is no {}; restore it, or record it with `coincide bless CASE -b BACKEND`",
            file.display()
        ))),
        Answer::File(file) => {
            let place = case.document.at("expect").key(&array.name).key("file");
            let answer = array.read_answer(file);
            let answer = answer.map_err(|error| place.error(error))?;
            match array.len.filter(|&len| len != answer.rows()) {
                Some(len) => Err(Stop::Failed(format!(
                    "damaged golden: {} has {} elements, and `{}` has {len}",
                    file.display(),
                    answer.rows(),
                    array.name
                ))),
                None => Ok(Some(answer)),
            }
        }
    }
}

/// The outputs of one run on a backend, for others to agree with.
#[derive(Clone, Serialize, Deserialize)]
pub struct PeerOutputs {
    /// The backend that gave the outputs.
    pub backend: String,
    /// The bytes of each expectation's array.
    outputs: Vec<ByteBuf>,
}

impl PeerOutputs {
    /// Runs the case once on `target`. A failure gives `None`, because that backend's own job will
    /// report it.
    pub fn run(case: &KernelCase, target: &Target) -> Option<Self> {
        require_room(case, target.info()).ok()?;
        let (source, device) = (case.sources_for(target.info()).ok()?[0], target.open().ok()?);
        let module = source.compile(&device, Variant::default()).ok()?.module;
        let tables = Execution::new(case, (source, &module), &device, FORWARD).ok()?.run().ok()?;
        let outputs =
            tables.iter().flat_map(Table::columns).map(|values| values.bytes.to_vec().into());
        Some(Self { backend: target.name().to_owned(), outputs: outputs.collect() })
    }
}

impl Outcome {
    pub(super) fn has(&self, kind: FindingKind, buffer: &str) -> bool {
        let mut known = self.findings.iter();
        known.any(|known| known.finding.kind == kind && known.buffer.as_deref() == Some(buffer))
    }

    /// Reports an element that holds each run's poison, which a tolerance or a renumbering could
    /// let pass.
    fn find_unwritten(&mut self, runs: [&Table; 2]) {
        let name = &runs[0].schema().name;
        let [first, second] = runs.map(|run| run.columns().flat_map(Values::iter));
        let is = |value: Value, poison: u8| value.bytes().iter().all(|&byte| byte == poison);
        if self.findings.iter().all(|known| known.buffer.as_ref() != Some(name))
            && let Some(index) =
                first.zip(second).position(|(a, b)| is(a, POISONS[0]) && is(b, POISONS[1]))
        {
            let message = format!("`{name}[{index}]` is never written");
            let found = Finding::new(FindingKind::Uninitialized, message).into();
            self.findings.push(LocatedFinding { buffer: Some(name.clone()), ..found });
        }
    }

    /// Reports each output once, however many runs and references it differs in.
    fn compare(
        &mut self,
        case: &KernelCase,
        reference: &Reference,
        (execution, outputs): (&Execution<'_>, &[Table]),
        context: &str,
    ) {
        let actual = &outputs[reference.expectation];
        let expectation @ Expectation { tolerance, .. } = &case.expectations[reference.expectation];
        let name = &actual.schema().name;
        if !self.has(FindingKind::Mismatch, name)
            && !self.has(FindingKind::Uninitialized, name)
            && let Some(mut located) =
                LocatedFinding::in_output(expectation, [&reference.table, actual])
        {
            if tolerance.arrangement == Arrangement::Fixed {
                located = located.with_histogram([&reference.table, actual]);
            }
            located.finding.message += context;
            let origin = reference.origin.as_ref();
            located
                .finding
                .message
                .extend(origin.map(|origin| format!("; it must agree with {origin}")));
            self.findings.push(execution.with_last_write(expectation, located));
        }
    }
}
