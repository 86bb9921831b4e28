//! The runs of one source: as the case has it, and on a simulator in other orders and unoptimised.

use coincide_core::backend::{FindingKind, Schedule};
use coincide_core::compare::{compare, compare_within};
use coincide_core::device::{Device, Module};
use coincide_core::table::Table;

use super::{Execution, FORWARD, Located, Outcome, POISONS, Schedules, UNOPTIMISED};
use crate::Stop;
use crate::case::kernel::{Expectation, Unit};
use crate::case::{KernelCase, Variant};

/// One source of a case on one device.
pub struct Runner<'a> {
    pub case: &'a KernelCase,
    pub unit: &'a Unit,
    pub device: &'a Device,
}

impl<'a> Runner<'a> {
    pub fn prepare(&self, module: &Module, run: (u8, Schedule)) -> Result<Execution<'a>, Stop> {
        Execution::new(self.case, (self.unit, module), self.device, run)
    }

    /// Runs all launches, and files what the backend finds, with `context`.
    pub fn finish(
        &self,
        execution: &Execution<'_>,
        outcome: &mut Outcome,
        context: &str,
    ) -> Result<Vec<Table>, Stop> {
        let outputs = execution.run().map_err(|stop| match stop {
            Stop::Failed(why) => Stop::Failed(why + context),
            other => other,
        });
        outcome.add_all(execution.take_findings(), &self.case.waivers, context);
        outputs
    }

    /// Holds the outputs under `schedule` to those in `forward` order. Two that are both near enough
    /// to a `stated` answer need not be as near to each other.
    pub fn reorder(
        &self,
        module: &Module,
        schedule: Schedule,
        (forward, stated): (&[Table], &[Option<&Table>]),
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        let execution = self.prepare(module, (POISONS[0], schedule))?;
        let outputs = self.finish(&execution, outcome, &format!(" (in {schedule})"))?;
        let mut found = Vec::new();
        for (index, Expectation { array, tolerance, .. }) in
            self.case.expectations.iter().enumerate()
        {
            let (runs, name) = ([&forward[index], &outputs[index]], &self.case.arrays[*array].name);
            let passes = |run| {
                stated[index].is_some_and(|answer| compare_within(answer, run, tolerance).is_none())
            };
            let difference = match runs.map(passes) {
                [true, true] => None,
                [true, false] => compare_within(runs[0], runs[1], tolerance)
                    .or_else(|| compare(runs[0], runs[1])),
                _ => compare_within(runs[0], runs[1], tolerance),
            };
            if let Some(difference) =
                difference.filter(|_| !outcome.has(FindingKind::OrderDependence, name))
            {
                let located = Located::in_buffer(name, difference, tolerance.arrangement);
                let element = located.value.as_ref().map_or(0, |value| value.row);
                found.push((located, (*array, element), execution.last_write(*array, element)));
            }
        }
        drop(execution);
        if !found.is_empty() && !outcome.has_junk() {
            let again = self.prepare(module, FORWARD)?;
            again.run()?;
            for (located, (array, element), write) in found {
                let writes = [again.last_write(array, element), write];
                outcome.add(
                    located.into_order_dependence(schedule, writes),
                    &self.case.waivers,
                    "",
                );
            }
        }
        Ok(())
    }

    /// Its outputs may differ from the `optimised` ones with no fault, as where a compiler folds a
    /// function of a constant, so that is only a note. `known` findings are from other sources.
    pub fn run_unoptimised(
        &self,
        (optimised, known): (&[Table], usize),
        schedules: Schedules,
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        let is_race = |located: &Located| located.finding.kind == FindingKind::Race;
        let suspects = &outcome.findings[known..];
        let is_in_doubt = !suspects.is_empty() && suspects.iter().all(is_race);

        let mut own = Outcome::default();
        let ended = self.unoptimised_runs(schedules.further().filter(|_| is_in_doubt), &mut own);
        if is_in_doubt && ended.is_ok() && own.findings.is_empty() {
            let help = "the unoptimised build has no race, so the optimiser has added a load that the source lacks";
            for mut race in outcome.findings.split_off(known) {
                (race.finding.is_note, race.finding.help) = (true, Some(help.into()));
                outcome.add(race, &[], "");
            }
        }
        let waived = own.waived.into_iter().map(|waived| waived.finding);
        let found =
            own.findings.into_iter().map(|located| located.finding).chain(waived).chain(own.notes);
        outcome.add_all(found.collect(), &self.case.waivers, "");
        match ended {
            Err(Stop::Unavailable(why)) => outcome.unchecked = Some(why),
            Err(other) => return Err(other),
            Ok(outputs) if outcome.findings.is_empty() => {
                self.note_differences(optimised, &outputs, outcome)
            }
            Ok(_) => {}
        }
        Ok(())
    }

    /// Runs the unoptimised build in forward order, whose outputs it returns, and then under
    /// `further` schedules until something is found.
    fn unoptimised_runs(
        &self,
        further: impl Iterator<Item = Schedule>,
        outcome: &mut Outcome,
    ) -> Result<Vec<Table>, Stop> {
        let built = self.unit.compile(self.device, Variant::UNOPTIMISED);
        let module = built.map_err(|error| Stop::Unavailable(error.to_string()))?.module;
        let run = |schedule, outcome: &mut Outcome| {
            let execution = self.prepare(&module, (POISONS[0], schedule));
            let execution = execution.map_err(|why| Stop::Unavailable(why.to_string()))?;
            self.finish(&execution, outcome, UNOPTIMISED)
        };
        let outputs = run(Schedule::Forward, outcome)?;
        for schedule in further {
            if !outcome.findings.is_empty() {
                break;
            }
            run(schedule, outcome)?;
        }
        Ok(outputs)
    }

    fn note_differences(&self, optimised: &[Table], unoptimised: &[Table], outcome: &mut Outcome) {
        for (Expectation { tolerance, .. }, (first, second)) in
            self.case.expectations.iter().zip(optimised.iter().zip(unoptimised))
        {
            if let Some(difference) = compare_within(first, second, tolerance) {
                let mut located =
                    Located::in_buffer(&first.schema().name, difference, tolerance.arrangement);
                located.finding.is_note = true;
                outcome.add(located, &[], UNOPTIMISED);
            }
        }
    }
}
