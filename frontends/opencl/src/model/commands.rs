//! Queues, events, and the way of a command from its enqueueing to the simulator.
//!
//! A command that depends on a user event is held back until that has a status. Whatever the host has waited
//! for by then comes before it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use coincide_frontend::findings::{LaneName, Origin};
use coincide_sim::direct::{Operation, Point, QueueId, Region, Staging};
use opencl_sys::*;
use parking_lot::Mutex;

use super::Model;
use super::objects::{Callback, Handle};
use crate::status::Outcome;

pub struct Queue {
    pub device: Handle,
    pub flags: cl_command_queue_properties,
    pub properties: Vec<u64>,
    pub name: LaneName,
    /// The simulator's queue. If it is out of order, each command gets one of its own in place of that.
    pub lane: QueueId,
    /// What all later commands wait for.
    pub barrier: Option<Arc<Ticket>>,
    /// The commands since then.
    pub open: Vec<Arc<Ticket>>,
}

pub struct Event {
    /// It is 0 for a user event.
    pub queue: Handle,
    pub command: cl_command_type,
    pub ticket: Arc<Ticket>,
}

/// How far a command or a user event has come. It outlives the event, if there is one.
#[derive(Default)]
pub struct Ticket {
    /// Where the command ends, once the simulator has it.
    pub point: OnceLock<Point>,
    /// `CL_COMPLETE` or an error, as soon as that is certain.
    pub result: OnceLock<cl_int>,
    /// When it was queued, submitted, started and ended.
    pub times: [Arc<OnceLock<Instant>>; 4],
    pub callbacks: Mutex<Vec<Callback>>,
}

pub struct Command {
    pub queue: Handle,
    pub origin: Origin,
    /// The events that the program has named.
    pub waits: Vec<Arc<Ticket>>,
    /// What its queue puts before it.
    pub follows: Vec<Arc<Ticket>>,
    pub steps: Vec<Operation<Job>>,
    /// The objects that must live until it has ended.
    pub holds: Vec<Handle>,
    pub ticket: Arc<Ticket>,
}

/// Some bytes of a memory object that a command uses.
pub struct Use {
    pub memory: Handle,
    pub bytes: Range<usize>,
    pub writes: bool,
}

/// The host's memory in a transfer that does not block, as it was when that was enqueued.
pub struct Watch {
    pub ticket: Arc<Ticket>,
    pub region: Region,
    pub hash: u64,
}

/// What a queue of the simulator leaves to a thread of the program.
pub enum Job {
    /// Sees that none of these bytes are mapped.
    Check(Vec<Use>),
    /// Stages the host's memory.
    Fetch(Region, Staging, Arc<Ticket>),
    /// Writes staged bytes there.
    Store(Staging, Region, Arc<Ticket>),
    /// Opens the mapping with this number of a memory object, with any staged bytes.
    Map(Handle, u32, Staging),
    /// Closes it, and stages what the host may have written.
    Unmap(Handle, u32, Staging),
    /// Ends a command.
    End(Arc<Ticket>, Vec<Handle>),
}

impl Ticket {
    pub fn stamp(&self, stage: usize) {
        self.times[stage].get_or_init(Instant::now);
    }

    pub fn has_ended(&self) -> bool {
        self.times[3].get().is_some()
    }

    /// The value of `CL_EVENT_COMMAND_EXECUTION_STATUS`.
    pub fn status(&self) -> cl_int {
        match (self.has_ended(), self.times[1].get()) {
            (true, _) => self.result.get().copied().unwrap_or(CL_COMPLETE),
            (_, Some(_)) => CL_SUBMITTED,
            _ => CL_QUEUED,
        }
    }

    /// Whether commands that wait for it can go to the simulator.
    fn is_under_way(&self) -> bool {
        self.point.get().is_some() || self.has_ended()
    }
}

impl Queue {
    pub fn is_out_of_order(&self) -> bool {
        self.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0
    }

    /// What a wait for all its commands so far waits for.
    pub fn all(&self) -> Vec<Arc<Ticket>> {
        self.barrier.iter().chain(&self.open).cloned().collect()
    }
}

impl Command {
    pub fn is_ready(&self) -> bool {
        self.waits.iter().chain(&self.follows).all(|ticket| ticket.is_under_way())
    }
}

impl Model {
    /// Gives `command` its place in its queue. It may wait `for_all` earlier commands, and may be a `barrier` to later ones.
    pub fn place(&mut self, command: &mut Command, for_all: bool, is_barrier: bool) -> Outcome {
        let queue = self.objects.get_mut::<Queue>(command.queue)?;
        let is_in_order = !queue.is_out_of_order();
        if queue.open.len().is_power_of_two() {
            queue.open.retain(|it| {
                it.point.get().is_none_or(|point| !self.gpu.is_awaited(&point.latest))
            });
        }
        command.follows = if for_all { queue.all() } else { Vec::from_iter(queue.barrier.clone()) };
        if for_all {
            queue.open.clear();
        }
        match is_barrier || is_in_order {
            true => queue.barrier = Some(command.ticket.clone()),
            false => queue.open.push(command.ticket.clone()),
        }
        command.holds.iter().for_each(|&handle| self.objects.hold(handle));
        self.last_enqueued = Instant::now();
        Ok(())
    }

    /// Hands a command that is ready to the simulator. If an event that it waits for has failed, it does nothing.
    pub fn submit(
        &mut self,
        Command { queue, origin, waits, follows, mut steps, holds, ticket }: Command,
    ) -> Outcome {
        let queue = self.objects.get::<Queue>(queue)?;
        let lane = if queue.is_out_of_order() { self.gpu.create_queue() } else { queue.lane };
        for point in waits.iter().chain(&follows).filter_map(|earlier| earlier.point.get()) {
            if point.latest.queue() != lane {
                self.gpu.make_wait(lane, point);
            }
        }
        if waits.iter().any(|earlier| earlier.result.get().is_some_and(|&result| result < 0)) {
            ticket.result.get_or_init(|| CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
            steps.clear();
        }
        ticket.stamp(1);
        let start = (queue.flags & CL_QUEUE_PROFILING_ENABLE != 0)
            .then(|| Operation::Record(ticket.times[2].clone()));
        for step in start.into_iter().chain(steps) {
            self.gpu.enqueue(lane, step, origin.tag());
        }
        let end =
            self.gpu.enqueue(lane, Operation::Host(Job::End(ticket.clone(), holds)), origin.tag());
        ticket.point.get_or_init(|| end);
        if lane != queue.lane {
            self.gpu.close_queue(lane);
        }
        Ok(())
    }

    /// Notes that a command or a user event has ended. Its callbacks become due, and what waits for it goes on.
    pub fn end(&mut self, ticket: &Ticket) {
        ticket.stamp(3);
        let mut callbacks = std::mem::take(&mut *ticket.callbacks.lock());
        callbacks.sort_by_key(|(_, [_, status, _])| std::cmp::Reverse(*status));
        for (function, [event, wanted, data]) in callbacks {
            let status = if ticket.status() < 0 { ticket.status() as u64 } else { wanted };
            let learnt = ticket.point.get().filter(|_| wanted == CL_COMPLETE as u64).cloned();
            self.due.push_back(((function, [event, status, data]), learnt));
        }
    }

    /// Submits the commands that no longer have to be held back.
    pub fn release_held(&mut self) -> Outcome {
        for command in std::mem::take(&mut self.held) {
            if command.is_ready() { self.submit(command)? } else { self.held.push(command) }
        }
        Ok(())
    }
}
