//! Runs one source of a user's case, in forward order and, on a simulator, under other schedules.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use coincide_core::backend::{FindingKind, Mark, Schedule};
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

/// A difference between two schedules, its array and element, and the last write to that under the second.
type Changed = (LocatedFinding, (usize, usize), Vec<Mark>);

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
            let found = self.changed_buffers(module, (schedule, execution))?;
            return self.report_order(module, schedule, found, outcome);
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
        self.report_order(module, schedule, found, outcome)
    }

    /// Records what was `found` to differ under `schedule`, with the write that gave each value.
    fn report_order(
        &self,
        module: &Module,
        schedule: Schedule,
        found: Vec<Changed>,
        outcome: &mut Outcome,
    ) -> Result<(), Stop> {
        if !found.is_empty() {
            let again = self.prepare(module, FORWARD)?;
            again.run()?;
            for (located, (array, element), write) in found {
                let name = &self.case.arrays[array].name;
                let writes = [again.last_write(array, element), write];
                // Junk alone may change with the schedule, and is reported already. The order of an atomic is another fault.
                let is_own_fault =
                    !outcome.has_junk() || writes.iter().any(|marks| marks.len() > 1);
                if is_own_fault && !outcome.has(FindingKind::OrderDependence, name) {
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

    /// The first element of each buffer that an `execution` under `schedule` leaves other than forward order does.
    /// The device may have no room for two runs at once, so their digests are compared first.
    fn changed_buffers(
        &self,
        module: &Module,
        (schedule, execution): (Schedule, Execution<'_>),
    ) -> Result<Vec<Changed>, Stop> {
        let digest = |table: &Table| {
            BuildHasherDefault::<DefaultHasher>::new()
                .hash_one(table.columns().next().map(|values| values.bytes))
        };
        let mut pieces = Vec::new();
        for ((index, array), bytes) in
            self.case.arrays.iter().enumerate().zip(execution.buffer_sizes())
        {
            let (len, step) = (bytes / array.element.size(), PIECE_BYTES / array.element.size());
            for piece in (0..len).step_by(step).map(|start| start..len.min(start + step)) {
                pieces.push((digest(&execution.contents(index, piece.clone())?), index, piece));
            }
        }
        drop(execution);
        let (forward, mut differing) = (self.prepare(module, FORWARD)?, Vec::new());
        forward.run()?;
        for (other, index, piece) in pieces {
            let first = forward.contents(index, piece.clone())?;
            differing.extend((digest(&first) != other).then_some((first, index, piece)));
        }
        drop(forward);
        let mut found = Vec::new();
        if differing.is_empty() {
            return Ok(found);
        }
        let again = self.prepare(module, (POISONS[0], schedule))?;
        again.run()?;
        for (first, index, piece) in differing {
            if let Some(mut difference) = compare(&first, &again.contents(index, piece.clone())?)
                && let Difference::Value { row, .. } = &mut difference
            {
                *row += piece.start;
                let (element, name) = (*row, &self.case.arrays[index].name);
                let located = LocatedFinding::in_buffer(name, difference, Arrangement::Fixed);
                found.push((located, (index, element), again.last_write(index, element)));
            }
        }
        Ok(found)
    }
}
