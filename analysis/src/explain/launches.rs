//! Finds the first launch of a user's case that differs.
//!
//! Scratch buffers may differ between correct runs, so buffers are not compared between launches.
//! Instead, one launch runs on the device and the others in the simulator, and the case's own
//! expectations judge the result.

use coincide_core::backend::Schedule;
use coincide_core::compare::{Tolerance, compare};
use coincide_core::program::{CompileOptions, Language};
use coincide_core::table::Table;
use coincide_runner::case::kernel::{Expectation, KernelSource};
use coincide_runner::case::{KernelCase, Variant};
use coincide_runner::check::{Execution, FORWARD, Outputs, POISONS, blame, require_room};
use coincide_runner::results::LocatedFinding;
use coincide_runner::{Stop, Target};
use coincide_sim::Profile;
use indexmap::IndexSet;

use super::checks::SimulatorChecks;
use super::folder::StagedFolder;
use super::standalone::{self, BufferContents, IsolatedLaunch};
use super::trial::{DeviceUnderTest, Narrowed, STRICT, Suspect, failure_as_output, simulator};

/// The launches of one source, of which one may be singled out.
#[derive(Clone)]
struct Launches<'a> {
    case: &'a KernelCase,
    source_file: &'a KernelSource,
    /// The answer to each expectation, where one is known.
    expected: Vec<Option<Table>>,
    /// A simulator and a build that give what is expected.
    reference: Option<(Target, Variant)>,
    /// The one launch that runs on the device, and what it starts from.
    isolated: Option<(usize, BufferContents)>,
}

/// Finds the first launch that differs when it alone runs on the device, or else returns all of
/// them. It also fills in the answers that `expected` lacks.
pub fn locate<'a>(
    (case, source_file): (&'a KernelCase, &'a KernelSource),
    expected: &mut Vec<Option<Table>>,
    tested: &DeviceUnderTest<'_>,
    checked: &SimulatorChecks,
) -> Result<Narrowed<'a>, Stop> {
    let mut all =
        Launches { case, source_file, expected: expected.clone(), reference: None, isolated: None };
    if checked.endangers(tested) {
        return Ok(Narrowed { suspect: Box::new(all), trial: None });
    }
    all.find_reference(tested.target)?;
    expected.clone_from(&all.expected);
    let trial = Some(tested.trial(&all, Variant::default())?).filter(|trial| trial.wrong > 0);
    for index in (0..case.launches.len()).filter(|_| trial.is_some() && case.launches.len() > 1) {
        let Some(one) = all.isolate(index) else { break };
        let trial = tested.trial(&one, Variant::default())?;
        if trial.wrong > 0 {
            return Ok(Narrowed { suspect: Box::new(one), trial: Some(trial) });
        }
    }
    Ok(Narrowed { suspect: Box::new(all), trial })
}

impl<'a> Launches<'a> {
    /// Looks for a simulated build that gives the expected outputs. An output that only has to
    /// agree between backends takes its answer from that build, or else from the device.
    fn find_reference(&mut self, device: &Target) -> Result<(), Stop> {
        let simulator = simulator(Profile::default());
        let right = [Variant::default(), STRICT].into_iter().find_map(|variant| {
            let outputs = self.run(&simulator, variant, POISONS[0]).ok()?;
            self.mismatch(&outputs).is_none().then_some((variant, outputs))
        });
        self.reference = right.as_ref().map(|(variant, _)| (simulator, *variant));
        let outputs = match right {
            Some((_, outputs)) => outputs,
            None => self.run(device, Variant::default(), POISONS[0])?,
        };
        for (expected, output) in self.expected.iter_mut().zip(outputs.unwrap_or_default()) {
            expected.get_or_insert(output);
        }
        Ok(())
    }

    /// Singles out one launch. Returns `None` if the buffers cannot be moved between devices, as
    /// when a kernel stores pointers or a buffer is huge.
    fn isolate(&self, index: usize) -> Option<Self> {
        if self.case.arrays.iter().any(|array| array.is_huge()) {
            return None;
        }
        let (simulator, variant) = self.reference.as_ref()?;
        let before = self.execution(simulator, *variant, FORWARD).ok()?;
        before.launch(0..index).ok()?;
        let one = Self { isolated: Some((index, before.save().ok()?)), ..self.clone() };
        one.mismatch(&one.run(simulator, *variant, POISONS[0]).ok()?).is_none().then_some(one)
    }

    fn execution(
        &self,
        target: &Target,
        variant: Variant,
        run: (u8, Schedule),
    ) -> Result<Execution<'a>, Stop> {
        if let Some(why) = self.source_file.obstacle(target.info()) {
            return Err(Stop::Unavailable(why));
        }
        if self.source_file.language == Language::Ptx
            && variant.apply(&self.source_file.options) != self.source_file.options
        {
            return Err(Stop::Unavailable("PTX runs as it was compiled".into()));
        }
        require_room(self.case, target.info())?;
        let device = target.open().map_err(|error| Stop::Failed(error.to_string()))?;
        let built = self.source_file.compile(&device, variant);
        let module = built.map_err(|error| blame(error, &self.case.document.at("source")))?.module;
        Execution::new(self.case, (self.source_file, &module), &device, run)
    }

    /// The outputs, once the reference has run the launches after `index` from `state`.
    fn resume(&self, index: usize, state: &BufferContents) -> Result<Vec<Table>, Stop> {
        let (simulator, variant) =
            self.reference.as_ref().expect("only with one is a launch isolated");
        let rest = self.execution(simulator, *variant, FORWARD)?;
        rest.restore(state)?;
        rest.launch(index + 1..self.case.launches.len())?;
        rest.outputs()
    }

    fn finish(&self, execution: &Execution<'_>) -> Result<Vec<Table>, Stop> {
        match &self.isolated {
            Some((index, before)) => self.resume(*index, &step(execution, *index, before)?),
            None => execution.run(),
        }
    }

    /// Describes the isolated launch, with each buffer whose wrong contents alone make the case
    /// fail. It lists no buffer if the case has a tolerance, because exact bits would then demand
    /// more than the case does.
    fn excerpt(&self, tested: &DeviceUnderTest<'_>) -> Option<IsolatedLaunch<'_>> {
        let ((index, before), (simulator, variant)) =
            self.isolated.as_ref().zip(self.reference.as_ref())?;
        let after = |target, variant, run| {
            step(&self.execution(target, variant, run).ok()?, *index, before).ok()
        };
        let right = after(simulator, *variant, FORWARD)?;
        let reversed = after(simulator, *variant, (POISONS[0], Schedule::Reverse))?;
        let decisive = |wrong: BufferContents| {
            let is_decisive = |&array: &usize| {
                let mut mixed = right.clone();
                mixed[array].clone_from(&wrong[array]);
                self.resume(*index, &mixed)
                    .is_ok_and(|outputs| self.mismatch(&Ok(outputs)).is_some())
            };
            let differing = (0..right.len())
                .filter(|&array| wrong[array] != right[array] && reversed[array] == right[array]);
            let buffers: Vec<_> =
                differing.filter(is_decisive).map(|array| (array, right[array].clone())).collect();
            (!buffers.is_empty()).then_some(buffers)
        };
        let is_exact =
            self.case.expectations.iter().all(|one| one.tolerance == Tolerance::default());
        let runs = (0..tested.repeat).filter(|_| is_exact && index + 1 < self.case.launches.len());
        let after = runs
            .filter_map(|_| after(tested.target, Variant::default(), FORWARD))
            .find_map(decisive);
        let initial = self.execution(simulator, *variant, FORWARD).ok()?.save().ok()?;
        Some(IsolatedLaunch { launch: *index, initial, before, after: after.unwrap_or_default() })
    }
}

/// Runs one launch from the state `before`, and returns the buffers after it.
fn step(
    execution: &Execution<'_>,
    index: usize,
    before: &BufferContents,
) -> Result<BufferContents, Stop> {
    execution.restore(before)?;
    execution.launch(index..index + 1)?;
    execution.save()
}

impl Suspect for Launches<'_> {
    fn title(&self) -> String {
        let (launches, source) = (&self.case.launches, self.source_file.file.display());
        match (&self.isolated, &launches[..]) {
            (Some((index, _)), _) => {
                format!(
                    "launch {} of {}, `{}` in {source}",
                    index + 1,
                    launches.len(),
                    launches[*index].kernel
                )
            }
            (None, [only]) => format!("the launch of `{}` in {source}", only.kernel),
            _ => format!("the launches of {source} together; none could be singled out"),
        }
    }

    fn options(&self) -> CompileOptions {
        self.source_file.options.clone()
    }

    fn run(&self, target: &Target, variant: Variant, poison: u8) -> Result<Outputs, Stop> {
        self.finish(&self.execution(target, variant, (poison, Schedule::Forward))?)
            .map(Ok)
            .or_else(failure_as_output)
    }

    fn expected(&self) -> Option<Vec<Table>> {
        self.expected.iter().cloned().collect()
    }

    fn mismatch(&self, outputs: &Outputs) -> Option<LocatedFinding> {
        let outputs = match outputs {
            Ok(outputs) => outputs,
            Err(failure) => return Some(LocatedFinding::clone(failure)),
        };
        let mut all = self.case.expectations.iter().zip(&self.expected).zip(outputs);
        all.find_map(|((expectation, expected), output)| {
            LocatedFinding::in_output(expectation, [expected.as_ref()?, output])
        })
    }

    fn write_case(
        &self,
        tested: &DeviceUnderTest<'_>,
        folder: &StagedFolder,
    ) -> Result<String, Stop> {
        if self.case.recorded.is_some() {
            return standalone::copy_recorded(self.case, folder);
        }
        let description =
            format!("From {} on {}.", self.case.location.name, tested.target.info().name);
        standalone::write(
            (self.case, self.source_file),
            &self.expected,
            self.excerpt(tested),
            description,
            folder,
        )
    }
}

/// A line for each part of a recorded launch's outputs whose bits differ on the device, though no more than it allows.
pub fn allowed_differences(
    case: &KernelCase,
    suspect: &dyn Suspect,
    device: &Target,
) -> Vec<String> {
    let outputs = case
        .recorded
        .as_ref()
        .and_then(|_| suspect.run(device, Variant::default(), POISONS[0]).ok()?.ok());
    let line = |(expectation, output): (&Expectation, Table)| {
        let part = expectation.part()?;
        compare(&part.answer().ok()?, &output)?;
        let (name, why) =
            (&case.arrays[expectation.array].name, part.described().because.as_ref()?);
        Some(format!(
            "Some bits of `{name}` are not the recorded ones. The whole difference is allowed, because {why}."
        ))
    };
    Vec::from_iter(IndexSet::<_>::from_iter(
        case.expectations.iter().zip(outputs.unwrap_or_default()).filter_map(line),
    ))
}
