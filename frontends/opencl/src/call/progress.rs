//! Enqueues commands, and runs them when the program needs that, on the thread that does.

use std::sync::Arc;
use std::time::Duration;

use coincide_core::backend::{Finding, FindingKind};
use coincide_frontend::findings::{Origin, Part};
use coincide_sim::direct::{Aim, LaunchError, Operation, Point, Step, Work};
use opencl_sys::*;
use parking_lot::MutexGuard;

use super::Call;

use crate::model::Model;
use crate::model::commands::{Command, Event, Job, Queue, Ticket, Use};

use crate::status::{Outcome, failure, require};

/// Beyond so many waiting steps, the oldest run although nothing needs them yet.
const MAX_PENDING: usize = 4096;
/// A wait lets the callbacks that are due run first, for so many pauses at most.
const PAUSES_FOR_CALLBACKS: usize = 20;
pub const PAUSE: Duration = Duration::from_millis(10);

/// A command, as an entry point asks for it.
#[derive(Default)]
pub struct Enqueued {
    pub kind: cl_command_type,
    pub uses: Vec<Use>,
    pub steps: Vec<Operation<Job>>,
    pub ticket: Arc<Ticket>,
    pub blocks: bool,
    /// Whether it waits for all earlier commands, even in a queue that is out of order.
    pub waits_for_all: bool,
}

impl Call<'_> {
    /// The events in the wait list that starts at the argument with this `index`, for the queue in the first argument.
    pub fn wait_list(&mut self, index: usize) -> Outcome<Vec<Arc<Ticket>>> {
        let (context, events) =
            (self.context_of::<Queue>(0)?, self.counted_list(index, CL_INVALID_EVENT_WAIT_LIST)?);
        let ticket = |&handle| {
            require(
                self.model.objects.get::<Event>(handle).is_ok(),
                CL_INVALID_EVENT_WAIT_LIST,
                "its wait list has something that is no live event",
            )?;
            Ok(self.model.objects.get_in::<Event>(handle, context)?.ticket.clone())
        };
        events.iter().map(ticket).collect()
    }

    /// Enqueues a command whose three last arguments, its wait list and its event, start at `index`.
    pub fn enqueue(&mut self, index: usize, asked: Enqueued) -> Outcome {
        let waits = self.wait_list(index)?;
        self.enqueue_after(waits, self.word(index + 2), asked)
    }

    /// Enqueues a command that `waits` for some events, and stores its own at the address `event`, if that is not null.
    pub fn enqueue_after(
        &mut self,
        waits: Vec<Arc<Ticket>>,
        event: u64,
        asked: Enqueued,
    ) -> Outcome {
        let (queue, Enqueued { kind, uses, mut steps, ticket, blocks, waits_for_all }) =
            (self.word(0), asked);
        let origin = Origin { lane: self.object::<Queue>(0)?.name, call: self.id()? };
        let holds = uses.iter().map(|used| used.memory).chain([queue]).collect();
        if !uses.is_empty() {
            steps.insert(0, Operation::Host(Job::Check(uses)));
        }
        ticket.stamp(0);
        let mut command = Command {
            queue,
            origin,
            waits,
            follows: Vec::new(),
            steps,
            holds,
            ticket: ticket.clone(),
        };
        self.model.place(&mut command, waits_for_all, kind == CL_COMMAND_BARRIER)?;
        if command.is_ready() {
            self.model.submit(command)?;
        } else {
            let Model { watches, held_watches, .. } = &mut *self.model;
            held_watches
                .extend(watches.extract_if(.., |watch| Arc::ptr_eq(&watch.ticket, &ticket)));
            self.model.held.push(command);
        }
        if event != 0 {
            let handle =
                self.create(Event { queue, command: kind, ticket: ticket.clone() }, [queue]);
            self.write(event, &handle.to_le_bytes())?;
        }
        while self.model.gpu.pending() > MAX_PENDING && self.step(None, false) {}
        if blocks { self.wait(&[ticket]) } else { Ok(()) }
    }

    /// Runs one step towards `point`, or else the oldest, and passes on what that finds. Returns whether any could run.
    pub(super) fn step(&mut self, point: Option<&Point>, is_awaited: bool) -> bool {
        // The host has no way to help a kernel that waits.
        match self.model.gpu.step(Aim { point, is_awaited, may_give_up: true, skips_work: false }) {
            Step::Idle => return false,
            Step::Ran => {}
            Step::Suspended { .. } => MutexGuard::bump(&mut self.model),
            Step::Host(job, point) => {
                self.do_job(job, &point);
                self.model.gpu.end_job(&point);
            }
        }
        for (work, found) in std::mem::take(&mut self.model.gpu.output.findings) {
            self.model.reporter.add_found(&work, found, None);
        }
        if let Some((work, error)) = self.model.gpu.output.failure.take() {
            self.fail_launch(work, &error);
        }
        true
    }

    fn fail_launch(&mut self, work: Work, error: &LaunchError) {
        // A hang is a finding of its own.
        if !matches!(error, LaunchError::Endless(_)) {
            let finding = Finding::new(FindingKind::ApiError, error.to_string());
            self.model.reporter.add(finding, &[Part::Work(Origin::of(&work))]);
        }
        self.model.failed.push(work);
    }

    /// Lets other threads use the model until something has ended, or for a while.
    pub(super) fn pause(&mut self) {
        self.tidy();
        self.session.changed.wait_for(&mut self.model, PAUSE);
    }

    /// Tells all waiting threads to look again.
    pub fn wake_all(&self) {
        self.session.changed.notify_all();
    }

    /// The host waits for some commands or user events. It fails if any of them has.
    pub fn wait(&mut self, tickets: &[Arc<Ticket>]) -> Outcome {
        for ticket in tickets {
            while !ticket.has_ended() && !self.session.process.has_ended() {
                if !ticket.point.get().is_some_and(|point| self.step(Some(point), true)) {
                    self.pause();
                }
            }
            ticket
                .point
                .get()
                .filter(|_| ticket.has_ended())
                .into_iter()
                .for_each(|point| self.model.gpu.mark_awaited(point));
        }
        for _ in 0..PAUSES_FOR_CALLBACKS {
            if !self.model.due.is_empty()
                && self.model.callback_thread != Some(std::thread::current().id())
            {
                self.pause();
            }
        }
        match tickets.iter().any(|ticket| ticket.status() < 0) {
            true => Err(failure(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "a command or an event that it waits for has failed",
            )),
            false => Ok(()),
        }
    }

    /// The host asks how far a command has come, which makes that run if it can.
    pub fn poll(&mut self, ticket: &Ticket) -> cl_int {
        if let Some(point) = ticket.point.get() {
            while !ticket.has_ended() && self.step(Some(point), false) {}
            if ticket.has_ended() {
                self.model.gpu.mark_awaited(point);
            }
        }
        ticket.status()
    }
}
