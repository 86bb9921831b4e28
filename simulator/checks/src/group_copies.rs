//! The rules of OpenCL's `async_work_group_copy`.
//!
//! All work-items of a group must start the same copies and wait for the same events. The simulator moves
//! the bytes at once, but a device may do so at any time until the wait. So until then, any other use of
//! the destination is a race, and so is any write to the source.

use coincide_core::backend::FindingKind;
use coincide_engine::machine::{Accessed, Direction, Event, Threads};
use coincide_engine::registers::Registers;
use coincide_ptx::program::{CompoundKind, GroupCopyStep, Op, Reg, Site};

use crate::report::{Fault, Report, verb};
use crate::slots::grown;

const SAME_CALLS: &str =
    "all work-items of a group must start the same copies and wait for the same events";

#[derive(Default)]
pub struct GroupCopies {
    /// By group slot. It stays empty in a launch that copies nothing.
    groups: Vec<Group>,
}

#[derive(Default)]
struct Group {
    in_flight: Vec<GroupCopy>,
    /// How many copies the group has begun.
    begun: usize,
    /// The events of the wait that its work-items are coming to, each with the first to name it.
    awaited: Vec<(u64, Site, Threads)>,
    threads: Vec<Progress>,
}

#[derive(Default, Clone, Copy)]
struct Progress {
    started: usize,
    is_copying: bool,
    /// How many events it has named since the last barrier.
    awaited: usize,
}

struct GroupCopy {
    /// How many copies the group had begun before it.
    number: usize,
    arguments: Arguments,
    site: Site,
    first: Threads,
    callers: usize,
}

#[derive(PartialEq)]
struct Arguments {
    /// The first address and the stride of the destination, and of the source.
    ends: [(u64, u64); 2],
    count: u64,
    element_bytes: u64,
    event: u64,
}

impl Arguments {
    fn new(inputs: &[Reg], registers: &Registers, lane: usize) -> Self {
        let [to, from, count, element_bytes, to_stride, from_stride, event] =
            std::array::from_fn(|input| registers.get(inputs[input], lane));
        Self { ends: [(to, to_stride), (from, from_stride)], count, element_bytes, event }
    }

    /// Whether one of its two ends has any of so many `bytes` at `address`.
    fn covers(&self, (start, stride): (u64, u64), address: u64, bytes: usize) -> bool {
        let Some(last) = (address + bytes as u64 - 1).checked_sub(start) else { return false };
        let pitch = stride.saturating_mul(self.element_bytes);
        let element = last.checked_div(pitch).unwrap_or(0).min(self.count.saturating_sub(1));
        self.count > 0 && address < (start + element * pitch).saturating_add(self.element_bytes)
    }
}

impl GroupCopies {
    #[inline(always)]
    pub fn see(
        &mut self,
        report: &mut Report<'_>,
        site: &Site,
        threads: &Threads,
        event: &Event<'_>,
    ) {
        match *event {
            Event::Step(Op::Compound(compound), registers)
                if let CompoundKind::GroupCopy(step) = compound.kind =>
            {
                let group = grown(&mut self.groups, threads.group_slot);
                for lane in threads.lanes.iter() {
                    group.step(
                        report,
                        (*site, threads.lane(lane)),
                        step,
                        (&compound.inputs, registers),
                    );
                }
            }
            Event::Started | Event::Access(_) | Event::Released { .. } | Event::Exited
                if let Some(group) = self.groups.get_mut(threads.group_slot) =>
            {
                group.see(report, *site, *threads, event);
            }
            _ => {}
        }
    }
}

impl Group {
    #[inline(never)]
    fn see(&mut self, report: &mut Report<'_>, site: Site, threads: Threads, event: &Event<'_>) {
        match *event {
            Event::Started => *self = Self::default(),
            Event::Access(accessed) if accessed.object.home.is_between_threads() => {
                self.access(report, site, threads, accessed)
            }
            Event::Released { .. } if !self.awaited.is_empty() => self.complete(report),
            Event::Exited => {
                for copy in self.in_flight.drain(..) {
                    let fault = Fault {
                        kind: FindingKind::Race,
                        problem: "it ends, and nothing has waited for this copy",
                        action: "left in flight",
                        other: None,
                        help: "call `wait_group_events` for every copy before the kernel ends",
                    };
                    if report.is_first("unawaited", copy.site, copy.site) {
                        report.add(copy.site, threads, fault);
                    }
                }
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn step(
        &mut self,
        report: &mut Report<'_>,
        (site, thread): (Site, Threads),
        step: GroupCopyStep,
        (inputs, registers): (&[Reg], &Registers),
    ) {
        let own = grown(&mut self.threads, thread.first());
        match step {
            GroupCopyStep::Start => {
                let (number, arguments) =
                    (own.started, Arguments::new(inputs, registers, thread.first_lane()));
                (own.started, own.is_copying) = (number + 1, true);
                if number == self.begun {
                    self.begun += 1;
                    self.in_flight.push(GroupCopy {
                        number,
                        arguments,
                        site,
                        first: thread,
                        callers: 1,
                    });
                } else if let Some(copy) =
                    self.in_flight.iter_mut().find(|copy| copy.number == number)
                {
                    copy.callers += 1;
                    if copy.arguments != arguments {
                        let problem = format!(
                            "its copy has other arguments than that of {}",
                            report.who(copy.first)
                        );
                        diverged(report, (site, thread), &problem, copy.site);
                    }
                }
            }
            GroupCopyStep::Started => own.is_copying = false,
            GroupCopyStep::Wait => {
                let event = registers.get(inputs[0], thread.first_lane());
                own.awaited += 1;
                match self.awaited.get(own.awaited - 1) {
                    None => self.awaited.push((event, site, thread)),
                    Some(&(known, ..)) if known == event => {}
                    Some(&(_, other, first)) => {
                        let problem =
                            format!("it waits for another event than {} does", report.who(first));
                        diverged(report, (site, thread), &problem, other);
                    }
                }
            }
        }
    }

    /// Ends the copies that the group has waited for.
    fn complete(&mut self, report: &mut Report<'_>) {
        let (size, awaited) = (report.grid.shape.threads(), std::mem::take(&mut self.awaited));
        self.threads.resize(size, Progress::default());
        if self.threads.iter().any(|own| own.awaited != awaited.len()) {
            let (_, site, thread) = awaited[awaited.len() - 1];
            diverged(
                report,
                (site, thread),
                "it waits for more events than others of its group do",
                site,
            );
        }
        self.threads.iter_mut().for_each(|own| own.awaited = 0);
        for &(event, site, thread) in &awaited {
            if self.in_flight.iter().all(|copy| copy.arguments.event != event)
                && report.is_first("event", site, site)
            {
                let fault = Fault {
                    kind: FindingKind::OutOfBounds,
                    problem: "it waits for an event that belongs to no copy in flight",
                    action: "waited for",
                    other: None,
                    help: "wait once for each event that a copy has returned",
                };
                report.add(site, thread, fault);
            }
        }
        let is_awaited =
            |copy: &mut GroupCopy| awaited.iter().any(|(event, ..)| *event == copy.arguments.event);
        for copy in self.in_flight.extract_if(.., is_awaited).filter(|copy| copy.callers < size) {
            let problem = format!(
                "only {} of the {size} work-items of its group start this copy",
                copy.callers
            );
            diverged(report, (copy.site, copy.first), &problem, copy.site);
        }
    }

    fn access(
        &self,
        report: &mut Report<'_>,
        site: Site,
        threads: Threads,
        accessed: &Accessed<'_>,
    ) {
        for (copy, lane) in self
            .in_flight
            .iter()
            .flat_map(|copy| threads.lanes.iter().map(move |lane| (copy, lane)))
        {
            let own = self.threads.get(threads.index(lane)).copied().unwrap_or_default();
            let (address, [to, from]) = (accessed.hits.addresses[lane], copy.arguments.ends);
            let covers = |end| copy.arguments.covers(end, address, accessed.hits.size);
            let does = match accessed.direction {
                _ if own.is_copying && own.started == copy.number + 1 => continue,
                _ if covers(to) => "writes",
                Direction::Write | Direction::Update if covers(from) => "reads",
                _ => continue,
            };
            if report.is_first("race", site, copy.site) {
                let (verb, element, at) = (
                    verb(accessed.direction),
                    report.describe_lane(accessed, lane),
                    report.show(copy.site),
                );
                let fault = Fault {
                    kind: FindingKind::Race,
                    problem: &format!(
                        "it {} {element}, which the asynchronous copy at {at} {does}, and nothing has waited for the copy",
                        verb.present
                    ),
                    action: verb.participle,
                    other: report.mark(copy.site, "the copy starts here"),
                    help: "call `wait_group_events` first; a barrier does not complete a copy",
                };
                report.add_at(site, threads.lane(lane), fault, (accessed.object, address));
            }
        }
    }
}

#[cold]
fn diverged(report: &mut Report<'_>, (site, thread): (Site, Threads), problem: &str, other: Site) {
    if report.is_first("divergence", site, site) {
        let other = report.mark(other, "the other call").filter(|_| other != site);
        let kind = FindingKind::BarrierDivergence;
        report.add(
            site,
            thread,
            Fault { kind, problem, action: "called", other, help: SAME_CALLS },
        );
    }
}
