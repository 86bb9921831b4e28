//! OpenCL's sub-groups, which are as wide as the profile says. One may be part of a warp, or two.

use std::array::from_fn;

use super::observer::Member;
use super::paths::Path;
use super::storage::Storage;
use super::warp::Warp;
use super::{Event, Machine, Observer};
use crate::lanes::{LANES, Lanes};
use crate::registers::JUNK_WORD;
use coincide_ptx::program::{Fences, Site, SubGroup};

/// Lanes that wait for the rest of their sub-groups.
pub struct AtSubGroup<'p> {
    /// Where they go on.
    pub path: Path,
    pub site: Site,
    pub instruction: &'p SubGroup,
}

/// Finishes an instruction in each sub-group that is all at one. If `is_forced`, then also where
/// only some are, taking the earliest. Returns whether any lanes go on.
#[inline]
pub(super) fn settle<'p>(
    machine: &mut Machine<'p, impl Storage, impl Observer>,
    warps: &mut [Warp<'p>],
    is_forced: bool,
) -> bool {
    if warps.iter().all(|warp| warp.at_sub_group.is_empty()) {
        return false;
    }
    let (width, size) = (machine.grid.sub_group_width, machine.grid.shape.threads());
    let mut has_settled = false;
    for first in (0..size).step_by(width) {
        let threads = first..size.min(first + width);
        let lanes_in =
            |warp: usize| Lanes::ALL.such_that(|lane| threads.contains(&(warp * LANES + lane)));
        let spanned = &mut warps[first / LANES..threads.end.div_ceil(LANES)];
        let mut waiting = Vec::new();
        for (index, warp) in spanned.iter().enumerate() {
            let own = lanes_in(warp.threads.warp);
            let here = warp.at_sub_group.iter().map(|at| (at, at.path.lanes & own));
            waiting
                .extend(here.filter(|(_, lanes)| !lanes.is_empty()).map(|(at, lanes)| {
                    (index, Path { lanes, ..at.path }, at.site, at.instruction)
                }));
        }
        let place = |&(index, path, ..): &(usize, Path, _, _)| {
            let frame = &spanned[index].stack.frames[path.frame];
            (frame.kernel_block.unwrap_or(path.block), frame.id.calls, path.block)
        };
        let earliest = waiting.iter().map(place).min();
        waiting.retain(|one| Some(place(one)) == earliest);

        let is_here = |thread: usize| {
            waiting.iter().any(|(index, path, ..)| {
                spanned[*index].threads.warp == thread / LANES
                    && path.lanes.contains(thread % LANES)
            })
        };
        let absent = threads.clone().find(|&thread| !is_here(thread));
        if !waiting.is_empty() && (absent.is_none() || is_forced) {
            finish(machine, spanned, &waiting, first, absent);
            has_settled = true;
        }
    }
    has_settled
}

/// `waiting` has indices into `warps`, and `first` is the sub-group's first thread.
fn finish<'p>(
    machine: &mut Machine<'p, impl Storage, impl Observer>,
    warps: &mut [Warp<'p>],
    waiting: &[(usize, Path, Site, &'p SubGroup)],
    first: usize,
    absent: Option<usize>,
) {
    let (mut values, mut members) = (vec![JUNK_WORD; machine.grid.sub_group_width], Vec::new());
    let mut fences = Fences::ALL;
    for &(index, path, site, instruction) in waiting {
        let (warp, threads) = (&warps[index], warps[index].with(path.lanes));
        let registers = &warp.stack.registers[path.frame];
        for lane in path.lanes.iter() {
            values[threads.index(lane) - first] = registers.get(instruction.value, lane);
            fences.0 &= registers.get(instruction.fences, lane) as u32;
        }
        let sources = from_fn(|lane| first + registers.get(instruction.source, lane) as usize);
        let frame = warp.stack.frames[path.frame].id;
        members.push(Member { threads, site, frame, instruction, sources });
    }
    let event = Event::Gathered { members: &members, fences, absent };
    machine.observer.see(&members[0].site, &members[0].threads, event);

    for (&(index, path, ..), member) in waiting.iter().zip(&members) {
        let warp = &mut warps[index];
        for lane in path.lanes.iter() {
            let value = values.get(member.sources[lane] - first).copied().unwrap_or(JUNK_WORD);
            warp.stack.registers[path.frame].set(member.instruction.result, lane, value);
        }
        warp.at_sub_group.retain_mut(|at| {
            at.path.lanes = at.path.lanes.without(path.lanes);
            !at.path.lanes.is_empty()
        });
        warp.make_ready(path);
    }
}
