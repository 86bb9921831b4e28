//! The first of a user's launches that differs.
//!
//! Scratch may differ between correct runs, so buffers are not compared on the way. Instead one
//! launch runs on the device, the others in the simulator, and the case's own expectations judge.

use coincide_core::backend::Schedule;
use coincide_core::compare::{Tolerance, compare_within};
use coincide_core::program::{CompileOptions, Language};
use coincide_core::table::Table;
use coincide_sim::Profile;

use super::experiments::STRICT;
use super::standalone::{self, Excerpt};
use super::{Bench, Checked, Inquiry, Outputs, Staged, Subject, broken, simulator};
use coincide_runner::case::kernel::KernelSource;
use coincide_runner::case::{KernelCase, Variant};
use coincide_runner::check::{Execution, FORWARD, POISONS, blame};
use coincide_runner::results::LocatedFinding;
use coincide_runner::{Stop, Target};

/// The bytes of each of a case's buffers.
pub type State = Vec<Vec<u8>>;

#[derive(Clone)]
struct Launches<'a> {
    case: &'a KernelCase,
    unit: &'a KernelSource,
    /// For each expectation, unless nothing has given one.
    expected: Vec<Option<Table>>,
    /// A simulator and a build that give what is expected.
    reference: Option<(Target, Variant)>,
    /// The one launch that runs on the device, and what it starts from.
    isolated: Option<(usize, State)>,
}

/// The first launch that differs alone, or else all of them. What is not `expected` yet is added.
pub fn locate<'a>(
    (case, unit): (&'a KernelCase, &'a KernelSource),
    expected: &mut Vec<Option<Table>>,
    bench: &Bench<'_>,
    checked: Checked,
) -> Result<Inquiry<'a>, Stop> {
    let mut all =
        Launches { case, unit, expected: expected.clone(), reference: None, isolated: None };
    if checked.endangers(bench) {
        return Ok(Inquiry { checked, subject: Box::new(all), tally: None });
    }
    all.find_reference(bench.target)?;
    expected.clone_from(&all.expected);
    let tally = Some(bench.tally(&all, Variant::default())?).filter(|tally| tally.wrong > 0);
    for index in (0..case.launches.len()).filter(|_| tally.is_some() && case.launches.len() > 1) {
        let Some(one) = all.isolate(index) else { break };
        let tally = bench.tally(&one, Variant::default())?;
        if tally.wrong > 0 {
            return Ok(Inquiry { checked, subject: Box::new(one), tally: Some(tally) });
        }
    }
    Ok(Inquiry { checked, subject: Box::new(all), tally })
}

impl<'a> Launches<'a> {
    /// Also settles the outputs that only have to agree: on the simulator's, or else the device's.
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

    /// `None` if the buffers cannot be moved between devices, as when a kernel stores pointers.
    fn isolate(&self, index: usize) -> Option<Self> {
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
        if let Some(why) = self.unit.obstacle(target.info()) {
            return Err(Stop::Unavailable(why));
        }
        if self.unit.language == Language::Ptx
            && variant.apply(&self.unit.options) != self.unit.options
        {
            return Err(Stop::Unavailable("PTX runs as it was compiled".into()));
        }
        let device = target.open().map_err(|error| Stop::Failed(error.to_string()))?;
        let built = self.unit.compile(&device, variant);
        let module = built.map_err(|error| blame(error, &self.case.document.at("source")))?.module;
        Execution::new(self.case, (self.unit, &module), &device, run)
    }

    /// The outputs, once the reference has run the launches after `index` from `state`.
    fn resume(&self, index: usize, state: &State) -> Result<Vec<Table>, Stop> {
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

    /// The isolated launch, with each buffer that the device gets so wrong that the case fails for
    /// it alone. There are none if its bits would ask for more than the case does.
    fn excerpt(&self, bench: &Bench<'_>) -> Option<Excerpt<'_>> {
        let ((index, before), (simulator, variant)) =
            self.isolated.as_ref().zip(self.reference.as_ref())?;
        let after = |target, variant, run| {
            step(&self.execution(target, variant, run).ok()?, *index, before).ok()
        };
        let right = after(simulator, *variant, FORWARD)?;
        let reversed = after(simulator, *variant, (POISONS[0], Schedule::Reverse))?;
        let decisive = |wrong: State| {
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
        let runs = (0..bench.repeat).filter(|_| is_exact && index + 1 < self.case.launches.len());
        let after = runs
            .filter_map(|_| after(bench.target, Variant::default(), FORWARD))
            .find_map(decisive);
        let initial = self.execution(simulator, *variant, FORWARD).ok()?.save().ok()?;
        Some(Excerpt { launch: *index, initial, before, after: after.unwrap_or_default() })
    }
}

/// The buffers after one launch.
fn step(execution: &Execution<'_>, index: usize, before: &State) -> Result<State, Stop> {
    execution.restore(before)?;
    execution.launch(index..index + 1)?;
    execution.save()
}

impl Subject for Launches<'_> {
    fn title(&self) -> String {
        let (launches, source) = (&self.case.launches, self.unit.file.display());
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
        self.unit.options.clone()
    }

    fn run(&self, target: &Target, variant: Variant, poison: u8) -> Result<Outputs, Stop> {
        self.finish(&self.execution(target, variant, (poison, Schedule::Forward))?)
            .map(Ok)
            .or_else(broken)
    }

    fn mismatch(&self, outputs: &Outputs) -> Option<LocatedFinding> {
        let outputs = match outputs {
            Ok(outputs) => outputs,
            Err(broken) => return Some(LocatedFinding::clone(broken)),
        };
        let mut all = self.case.expectations.iter().zip(&self.expected).zip(outputs);
        all.find_map(|((expectation, expected), output)| {
            let difference = compare_within(expected.as_ref()?, output, &expectation.tolerance)?;
            Some(LocatedFinding::in_buffer(
                &output.schema().name,
                difference,
                expectation.tolerance.arrangement,
            ))
        })
    }

    fn write_case(&self, bench: &Bench<'_>, folder: &Staged) -> Result<String, Stop> {
        let description =
            format!("From {} on {}.", self.case.location.name, bench.target.info().name);
        standalone::write(
            (self.case, self.unit),
            &self.expected,
            self.excerpt(bench),
            description,
            folder,
        )
    }
}
