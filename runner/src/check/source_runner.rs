//! Runs one source of a user's case, in forward order and, on a simulator, under other schedules.

use std::collections::HashSet;

use coincide_core::backend::{FindingKind, Schedule};
use coincide_core::compare::{Arrangement, Difference, compare, compare_within};
use coincide_core::device::{Device, Module};
use coincide_core::table::Table;

use super::padding::Padding;
use super::upload::PIECE_BYTES;
use super::{Execution, FORWARD, POISONS};
use crate::Stop;
use crate::case::KernelCase;
use crate::case::kernel::{Expectation, KernelSource};
use crate::results::{LocatedFinding, Outcome};

/// One source of a case on one device.
pub struct SourceRunner<'a> {
    pub case: &'a KernelCase,
    pub source: &'a KernelSource,
    pub device: &'a Device,
    pub padding: &'a Padding,
}

/// What a simulator's further runs are compared with, indexed by expectation.
pub struct Baseline<'a> {
    /// The outputs of the optimised build in forward order.
    pub forward: &'a [Table],
    /// The case's own answers, where it has them.
    pub stated: Vec<Option<&'a Table>>,
    /// The outputs that have changed with the schedule.
    pub order_dependent: HashSet<usize>,
}

impl<'a> SourceRunner<'a> {
    pub fn prepare(&self, module: &Module, run: (u8, Schedule)) -> Result<Execution<'a>, Stop> {
        Ok(Execution::new(self.case, (self.source, module), self.device, run)?
            .with_padding(self.padding))
    }

    /// Runs all launches, and records the backend's findings with `context` after their message.
    pub fn finish(
        &self,
        execution: &Execution<'_>,
        outcome: &mut Outcome,
        context: &str,
    ) -> Result<Vec<Table>, Stop> {
        let outputs = execution.run().map_err(|stop| match stop {
            Stop::Failed(why) => Stop::Failed(why + context),
            Stop::KernelAborted(why) => Stop::KernelAborted(why + context),
            other => other,
        });
        outcome.add_all(execution.take_findings(), &self.case.waivers, context);
        outputs
    }

    /// Compares the outputs under `schedule` with those in forward order. Two outputs that are both
    /// within the tolerance of a stated answer need not be within it of each other.
    pub fn reorder(
        &self,
        module: &Module,
        schedule: Schedule,
        Baseline { forward, stated, order_dependent }: &mut Baseline<'_>,
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        let execution = self.prepare(module, (POISONS[0], schedule))?;
        let outputs = self.finish(&execution, outcome, &format!(" (in {schedule})"))?;
        if !outcome.looks_for(FindingKind::OrderDependence) {
            return Ok(());
        }
        if self.case.expectations.is_empty() {
            return self.compare_buffers(module, (schedule, &execution), outcome);
        }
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
            order_dependent.extend(difference.is_some().then_some(index));
            if let Some(difference) =
                difference.filter(|_| !outcome.has(FindingKind::OrderDependence, name))
            {
                let located = LocatedFinding::in_buffer(name, difference, tolerance.arrangement);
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

    /// For a case that expects nothing, compares all buffers after an `execution` with those in forward order.
    fn compare_buffers(
        &self,
        module: &Module,
        (schedule, execution): (Schedule, &Execution<'_>),
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        if outcome.has_junk() {
            return Ok(());
        }
        let forward = self.prepare(module, FORWARD)?;
        forward.run()?;
        for ((index, array), bytes) in
            self.case.arrays.iter().enumerate().zip(forward.buffer_sizes())
        {
            let (len, step) = (bytes / array.element.size(), PIECE_BYTES / array.element.size());
            for start in (0..len).step_by(step) {
                let piece = start..len.min(start + step);
                if outcome.has(FindingKind::OrderDependence, &array.name) {
                    break;
                }
                let (first, second) =
                    (forward.contents(index, piece.clone())?, execution.contents(index, piece)?);
                if let Some(mut difference) = compare(&first, &second)
                    && let Difference::Value { row, .. } = &mut difference
                {
                    *row += start;
                    let writes = [&forward, execution].map(|run| run.last_write(index, *row));
                    let located =
                        LocatedFinding::in_buffer(&array.name, difference, Arrangement::Fixed);
                    outcome.add(
                        located.into_order_dependence(schedule, writes),
                        &self.case.waivers,
                        "",
                    );
                }
            }
        }
        Ok(())
    }
}
