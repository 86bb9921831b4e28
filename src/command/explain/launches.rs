//! The first of a user's launches that differs.
//!
//! Scratch may differ between correct runs, so buffers are not compared on the way. Instead one
//! launch runs on the device, the others in the simulator, and the case's own expectations judge.

use coincide_core::backend::Schedule;
use coincide_core::compare::compare_within;
use coincide_core::program::{Language, Math};
use coincide_core::table::Table;
use coincide_sim::Profile;

use super::experiments::STRICT;
use super::standalone::{self, Excerpt};
use super::{Bench, Folder, Outputs, Subject, Tally, broken, simulator};
use crate::case::kernel::Unit;
use crate::case::{KernelCase, Variant};
use crate::check::{Execution, Located, POISONS, blame, stored_answer};
use crate::{Stop, Target};

/// The bytes of each of a case's buffers.
pub type State = Vec<Vec<u8>>;

#[derive(Clone)]
struct Launches<'a> {
    case: &'a KernelCase,
    unit: &'a Unit,
    /// For each expectation, unless nothing has given one.
    expected: Vec<Option<Table>>,
    /// A simulator and a build that give what is expected.
    reference: Option<(Target, Variant)>,
    /// The one launch that runs on the device, and what it starts from.
    isolated: Option<(usize, State)>,
}

/// The first launch that differs alone, or else all of them. Nothing is run if it `hangs`.
pub fn locate<'a>(
    case: &'a KernelCase,
    bench: &Bench<'_>,
    hangs: bool,
) -> Result<(Box<dyn Subject + 'a>, Option<Tally>), Stop> {
    let units = case.units_for(bench.target.info()).map_err(Stop::Unavailable)?;
    let stored = case.expectations.iter().map(|expectation| stored_answer(case, expectation));
    let expected = stored.collect::<Result<_, _>>()?;
    let mut all = Launches { case, unit: units[0], expected, reference: None, isolated: None };
    for unit in units.into_iter().filter(|_| !hangs) {
        all.unit = unit;
        all.find_reference(bench.target)?;
        let tally = bench.tally(&all, Variant::default())?;
        if tally.wrong == 0 {
            continue;
        }
        for index in (0..case.launches.len()).filter(|_| case.launches.len() > 1) {
            let Some(one) = all.isolate(index) else { break };
            let tally = bench.tally(&one, Variant::default())?;
            if tally.wrong > 0 {
                return Ok((Box::new(one), Some(tally)));
            }
        }
        return Ok((Box::new(all), Some(tally)));
    }
    Ok((Box::new(all), None))
}

impl<'a> Launches<'a> {
    /// Also settles the outputs that only have to agree: on the simulator's, or else the device's.
    fn find_reference(&mut self, device: &Target) -> Result<(), Stop> {
        let simulator = simulator(Profile::default());
        let right = [Variant::default(), STRICT].into_iter().find_map(|variant| {
            let outputs = self.run(&simulator, variant).ok()?;
            self.mismatch(&outputs).is_none().then_some((variant, outputs))
        });
        self.reference = right.as_ref().map(|(variant, _)| (simulator, *variant));
        let outputs = match right {
            Some((_, outputs)) => outputs,
            None => self.run(device, Variant::default())?,
        };
        for (expected, output) in self.expected.iter_mut().zip(outputs.unwrap_or_default()) {
            expected.get_or_insert(output);
        }
        Ok(())
    }

    /// `None` if the buffers cannot be moved between devices, as when a kernel stores pointers.
    fn isolate(&self, index: usize) -> Option<Self> {
        let (simulator, variant) = self.reference.as_ref()?;
        let before = self.execution(simulator, *variant, Schedule::Forward).ok()?;
        before.launch(0..index).ok()?;
        let one = Self { isolated: Some((index, before.save().ok()?)), ..self.clone() };
        one.mismatch(&one.run(simulator, *variant).ok()?).is_none().then_some(one)
    }

    fn execution(
        &self,
        target: &Target,
        variant: Variant,
        schedule: Schedule,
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
        Execution::new(self.case, (self.unit, &module), &device, POISONS[0], schedule)
    }

    fn finish(&self, execution: &Execution<'_>) -> Result<Vec<Table>, Stop> {
        let (Some((index, before)), Some((simulator, variant))) = (&self.isolated, &self.reference)
        else {
            return execution.run();
        };
        let rest = self.execution(simulator, *variant, Schedule::Forward)?;
        rest.restore(&step(execution, *index, before)?)?;
        rest.launch(index + 1..self.case.launches.len())?;
        rest.outputs()
    }

    /// The isolated launch, with the buffers that the device gets wrong and that no order changes.
    fn excerpt(&self, bench: &Bench<'_>) -> Option<Excerpt<'_>> {
        let ((index, before), (simulator, variant)) =
            self.isolated.as_ref().zip(self.reference.as_ref())?;
        let after = |target, variant, schedule| {
            step(&self.execution(target, variant, schedule).ok()?, *index, before).ok()
        };
        let right = after(simulator, *variant, Schedule::Forward)?;
        let reversed = after(simulator, *variant, Schedule::Reverse)?;
        let mut runs = (0..bench.repeat)
            .filter_map(|_| after(bench.target, Variant::default(), Schedule::Forward));
        let is_telling = |wrong: &State, array: usize| {
            wrong[array] != right[array] && reversed[array] == right[array]
        };
        let wrong = runs.find(|wrong| (0..right.len()).any(|array| is_telling(wrong, array)));
        let telling = (0..right.len())
            .filter(|&array| wrong.as_ref().is_some_and(|wrong| is_telling(wrong, array)));
        let after = telling.map(|array| (array, right[array].clone())).collect();
        let initial = self.execution(simulator, *variant, Schedule::Forward).ok()?.save().ok()?;
        Some(Excerpt { launch: *index, initial, before, after })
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

    fn math(&self) -> Math {
        self.unit.options.math
    }

    fn run(&self, target: &Target, variant: Variant) -> Result<Outputs, Stop> {
        self.finish(&self.execution(target, variant, Schedule::Forward)?).map(Ok).or_else(broken)
    }

    fn mismatch(&self, outputs: &Outputs) -> Option<Located> {
        let outputs = match outputs {
            Ok(outputs) => outputs,
            Err(broken) => return Some(Located::clone(broken)),
        };
        let mut all = self.case.expectations.iter().zip(&self.expected).zip(outputs);
        all.find_map(|((expectation, expected), output)| {
            let difference = compare_within(expected.as_ref()?, output, &expectation.tolerance)?;
            Some(Located::in_buffer(
                &output.schema().name,
                difference,
                expectation.tolerance.arrangement,
            ))
        })
    }

    fn write_case(&self, bench: &Bench<'_>, folder: &Folder) -> Result<String, Stop> {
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
