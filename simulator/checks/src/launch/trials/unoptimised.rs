//! Tries a launch in an unoptimised build, which keeps the faults that an optimiser removes.

use coincide_core::backend::{CheckSet, FindingKind};
use coincide_engine::machine::Grid;

use super::Bench;
use crate::{Circumstances, Found, History, Launch, LaunchError, Progress, Surroundings};

/// A kernel's trials may run so many instructions, and one more for each so many of its real launches.
const FIRST_CREDIT: u64 = 1 << 20;
const EARNED_ONE_IN: u64 = 16;

fn expected_effort(grid: &Grid) -> Option<u64> {
    grid.executable.expected_effort(grid.warp_count())
}

impl Launch {
    /// Starts `grid`, after trying some `parts` of it in an unoptimised build. Only those count as coverage.
    pub fn start_after(
        grid: Grid,
        parts: Vec<Grid>,
        around: Surroundings<'_>,
        circumstances: Circumstances<'_>,
    ) -> Result<Progress, LaunchError> {
        let Surroundings { memory, history, queue, streams, findings, printed } = around;
        // A trial may wait for groups or other work that it lacks.
        let kinds = CheckSet::KINDS
            .into_iter()
            .filter(|&kind| kind != FindingKind::Hang && history.checks.contains(kind));
        let (mut checks, mut coverage) = (CheckSet::from_iter(kinds), history.coverage.take());
        checks.forbids_non_finite = history.checks.forbids_non_finite;
        let (known, mut has_run_whole) = (findings.len(), false);
        let alone = Circumstances { may_be_raced: false, may_give_up: false, ..circumstances };
        let (is_sample, count) =
            (coverage.is_none() && history.trials.further_schedules == 0, parts.len() as u64);
        let credit = history.trial_credit.entry(grid.program().id).or_insert(FIRST_CREDIT);
        *credit += expected_effort(&grid).unwrap_or(0) / EARNED_ONE_IN;
        let limit = if is_sample { *credit / count.max(1) } else { u64::MAX };
        for part in parts {
            // It is better to save up than always to stop at a kernel's start.
            if limit < expected_effort(&part).unwrap_or(u64::MAX).min(FIRST_CREDIT / 4) {
                continue;
            }
            let part = Grid { instruction_limit: limit, ..part };
            let mut own = History { coverage, ..History::new(checks) };
            // The launch's own run knows which bytes of global memory are defined.
            own.definedness.starts_defined = true;
            let is_whole = part.groups == grid.groups;
            let checked = Bench { grid: &grid, memory, checks, circumstances: alone }
                .check_with(part.clone(), own);
            let has_finished = matches!(checked.writes, Ok(Some(_)));
            *credit = credit
                .saturating_sub(expected_effort(&part).filter(|_| has_finished).unwrap_or(limit));
            has_run_whole = is_whole && has_finished;
            coverage = checked.history.coverage;
            findings.extend(checked.findings);
        }
        let is_race =
            |found: &Found| found.finding.kind == FindingKind::Race && found.rival.is_none();
        let (is_free_of_races, tried) =
            (has_run_whole && !findings[known..].iter().any(is_race), findings.len());
        let has_trials = history.trials != Default::default();
        let progress = Self::start(
            grid,
            Surroundings { memory, history, queue, streams, findings, printed },
            circumstances,
        );
        history.coverage = coverage;
        for Found { finding, .. } in findings[tried..]
            .iter_mut()
            .filter(|found| is_free_of_races && !has_trials && is_race(found))
        {
            finding.message += " (only in the optimised build, which may load values that the source does not ask for)";
            finding.is_note = true;
        }
        progress
    }
}
