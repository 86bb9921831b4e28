//! Finds barriers and collectives that only part of a group or a sub-group reaches.
//!
//! All threads must meet at one instruction, and reach it through the same calls. The check does not
//! know which iteration of a loop each thread is in.
//!
//! In CUDA a thread may exit early, so a thread that skips a barrier looks like one that left before
//! it. The check reports it if that thread wrote at an instruction that the others reach only after
//! the barrier.

use coincide_core::backend::FindingKind;
use rustc_hash::FxHashMap;

use crate::report::{Fault, Report};
use crate::slots::grown;
use coincide_engine::lanes::{LANES, Lanes};
use coincide_engine::machine::{BARRIERS, Direction, Event, Member, Threads};
use coincide_engine::registers::Registers;
use coincide_ptx::program::{CompoundKind, EarlyExit, Op, Reg, Site};

const HELP: &str = "all of a group must reach the same barrier equally often; \
                    put conditions inside or around the work, never around the barrier";

pub const MASK_HELP: &str = "a mask must name exactly the lanes that make the call";

/// An instruction's line in the PTX, and the calls that led to it.
type Position = (u32, u64);

#[derive(Default)]
pub struct Barriers {
    groups: Vec<Group>,
    /// Identifies the chain of calls that has led to the running block.
    calls: u64,
}

#[derive(Default)]
struct Group {
    /// At each barrier that the whole group must come to, the first to do so.
    arrivals: [Option<Arrival>; BARRIERS],
    first_to_exit: Option<Threads>,
    /// For each thread, where it has last written memory that others can see.
    last_writes: Vec<Option<Position>>,
    /// By their last write, threads that have exited, and the first barrier that went without them.
    leavers: FxHashMap<Position, (Threads, Option<Site>)>,
}

#[derive(Clone, Copy)]
struct Arrival {
    site: Site,
    threads: Threads,
    /// The instruction's address and the calls that led to it, if all must be at that one.
    identity: Option<(usize, u64)>,
    is_passed_once: bool,
}

impl Barriers {
    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Started => grown(&mut self.groups, threads.group_slot).reset(),
            Event::Entered(frame) => self.calls = frame.calls,
            Event::Arrived { id, barrier, .. } if barrier.threads.is_none() => {
                let identity = (std::ptr::from_ref(barrier).addr(), self.calls);
                let identity = barrier.is_aligned.then_some(identity);
                let is_passed_once = self.calls == 0 && !barrier.is_in_a_loop;
                let arrival = Arrival { site: *site, threads: *threads, identity, is_passed_once };
                self.groups[threads.group_slot].arrive(report, id, arrival);
            }
            Event::Released { id, .. } => self.groups[threads.group_slot].release(report, id),
            Event::Exited => self.groups[threads.group_slot].exit(*threads),
            Event::Access(accessed)
                if report.grid.program().early_exit == EarlyExit::AllowedAsWritten
                    && accessed.direction != Direction::Read
                    && accessed.object.home.is_between_threads() =>
            {
                self.groups[threads.group_slot].write(report, (*site, self.calls), *threads);
            }
            Event::Step(Op::Compound(compound), registers)
                if matches!(compound.kind, CompoundKind::WholeWarp) =>
            {
                whole_warp(report, (*site, *threads), &compound.inputs, registers);
            }
            Event::Exchanged { members, .. } => {
                if let Some(lane) = threads.lanes.without(members).first() {
                    let problem = format!("its own lane is not in its mask {:#010x}", members.0);
                    diverged(report, *site, threads.lane(lane), &problem, None, MASK_HELP);
                }
            }
            Event::Gathered { members, absent: Some(absent), .. }
                if members[0].instruction.is_uniform =>
            {
                let absent = report.who(thread_of(*threads, absent));
                let problem = format!("it calls a sub-group function without {absent}");
                let help = "all of a sub-group must make the same call";
                diverged(report, *site, *threads, &problem, None, help);
            }
            Event::Gathered { members, .. } if members[0].instruction.is_broadcast => {
                broadcast(report, members)
            }
            _ => {}
        }
    }
}

impl Group {
    fn reset(&mut self) {
        self.arrivals.iter_mut().for_each(|arrival| *arrival = None);
        self.first_to_exit = None;
        self.last_writes.clear();
        self.leavers.clear();
    }

    #[inline]
    fn arrive(&mut self, report: &mut Report<'_>, id: usize, arrival: Arrival) {
        let first = &*self.arrivals[id].get_or_insert(arrival);
        if first.identity.zip(arrival.identity).is_some_and(|(first, next)| first != next) {
            std::hint::cold_path();
            let who = report.who(first.threads);
            let problem =
                match first.site.source == arrival.site.source && first.site.source.is_some() {
                    true => format!("it comes to this barrier by another way than {who}"),
                    false => format!("it waits here, and {who} at {}", report.show(first.site)),
                };
            let other = Some((first.site, &*format!("reached by {who}")));
            diverged(report, arrival.site, arrival.threads, &problem, other, HELP);
        }
    }

    fn release(&mut self, report: &mut Report<'_>, id: usize) {
        let Some(Arrival { site, threads, is_passed_once, .. }) = self.arrivals[id].take() else {
            return;
        };
        match (report.grid.program().early_exit, self.first_to_exit) {
            (EarlyExit::Forbidden, Some(gone)) => {
                let problem = format!("it waits here for {}, which has ended", report.who(gone));
                diverged(report, site, threads, &problem, None, HELP);
            }
            _ if is_passed_once => {
                self.leavers.values_mut().for_each(|(_, missed)| *missed = missed.or(Some(site)));
            }
            _ => {}
        }
    }

    fn exit(&mut self, threads: Threads) {
        self.first_to_exit.get_or_insert(threads);
        if self.last_writes.is_empty() {
            return;
        }
        for lane in threads.lanes.iter() {
            if let Some(&Some(position)) = self.last_writes.get(threads.index(lane)) {
                self.leavers.entry(position).or_insert((threads.lane(lane), None));
            }
        }
    }

    fn write(&mut self, report: &mut Report<'_>, (site, calls): (Site, u64), threads: Threads) {
        let position = (site.ptx_line, calls);
        for thread in threads.indices() {
            *grown(&mut self.last_writes, thread) = Some(position);
        }
        if let Some(&(leaver, Some(barrier))) = self.leavers.get(&position) {
            let who = report.who(leaver);
            let problem =
                format!("it waits here for {who}, which goes round to {}", report.show(site));
            let other = Some((site, &*format!("reached by {who} without the barrier")));
            diverged(report, barrier, threads, &problem, other, HELP);
        }
    }
}

/// Checks an instruction of the tensor cores, whose lanes must agree on the `uniform` registers.
#[inline(never)]
fn whole_warp(
    report: &mut Report<'_>,
    (site, threads): (Site, Threads),
    uniform: &[Reg],
    registers: &Registers,
) {
    let differs = |&lane: &usize| {
        uniform.iter().any(|&reg| registers.get(reg, lane) != registers.get(reg, 0))
    };
    if threads.lanes != Lanes::ALL {
        let problem = format!(
            "it executes a matrix instruction without the lanes {:#010x} of its warp",
            !threads.lanes.0
        );
        diverged(
            report,
            site,
            threads,
            &problem,
            None,
            "all 32 lanes of a warp must execute the same matrix instruction",
        );
    } else if let Some(lane) = (1..LANES).find(differs) {
        let problem = "its matrix has another address or stride than that of lane 0";
        diverged(
            report,
            site,
            threads.lane(lane),
            problem,
            None,
            "all lanes of a warp must name the same matrix",
        );
    }
}

/// Checks that all work-items of a sub-group ask for the value of the same one.
#[inline(never)]
fn broadcast(report: &mut Report<'_>, members: &[Member<'_>]) {
    let (first, width) = (&members[0], report.grid.sub_group_width);
    let (wanted, start) =
        (first.sources[first.threads.first_lane()], first.threads.first() / width * width);
    for Member { threads, site, sources, .. } in members {
        if let Some(lane) = threads.lanes.iter().find(|&lane| sources[lane] != wanted) {
            let (own, theirs, who) =
                (sources[lane] - start, wanted - start, report.who(first.threads));
            let problem =
                format!("its broadcast names lane {own}, and that of {who} names lane {theirs}");
            let help = "all of a sub-group must name the same lane; `sub_group_shuffle` lets each name its own";
            return diverged(report, *site, threads.lane(lane), &problem, None, help);
        }
    }
}

/// The thread with an index in the group of `threads`.
fn thread_of(threads: Threads, index: usize) -> Threads {
    Threads { warp: index / LANES, ..threads.lane(index % LANES) }
}

#[cold]
fn diverged(
    report: &mut Report<'_>,
    site: Site,
    threads: Threads,
    problem: &str,
    other: Option<(Site, &str)>,
    help: &str,
) {
    if report.is_first("divergence", site, site) {
        let other = other.and_then(|(site, label)| report.mark(site, label));
        let kind = FindingKind::BarrierDivergence;
        report.add(site, threads, Fault { kind, problem, action: "reached", other, help });
    }
}
