//! The work that waits in a queue, and what running it does to the device.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use coincide_checks::counters::Streams;
use coincide_checks::{
    Circumstances, Found, History, Launch, LaunchError, Progress, QueueState, Surroundings,
    Transfer, Trials,
};
use coincide_core::backend::{DeviceError, HostMemory, Permission};
use coincide_core::coverage::Coverage;
use coincide_engine::machine::Grid;
use coincide_engine::memory::{AllocationId, Memory, Span};
use coincide_engine::queues::QueueId;
use rustc_hash::FxHashMap;

use crate::Profile;
use crate::code::Code;
use crate::destination::Destination;

pub enum Task {
    /// From this offset of the host's memory.
    Upload(Arc<dyn HostMemory>, usize, Span),
    Download(Span, Destination),
    Copy(Span, Span),
    Fill(Span, u8),
    Discard(Span),
    /// With the padding of each of its structs.
    RequireDefined(Span, Vec<bool>),
    /// Notes the time at which the queue gets here.
    Record(Arc<OnceLock<Instant>>),
    /// With the parameters that receive the addresses of views.
    Launch(Box<Grid>, Vec<(Range<usize>, Span, Permission)>),
    Resume(Launch),
}

/// A task that has to wait for others, and whether it is stuck.
pub type Suspension = (Task, bool);

/// All that running a task changes.
pub struct State {
    pub memory: Memory,
    pub history: History,
    pub queues: FxHashMap<QueueId, QueueState>,
}

impl State {
    /// That of a new device with room for so many `bytes`, and the checks of `profile`.
    pub fn new(bytes: usize, profile: &Profile) -> Self {
        let mut history = History::new(profile.checks);

        history.trials = Trials {
            varies_shapes: profile.varies_shapes,
            further_schedules: profile.further_schedules,
        };
        history.coverage = profile.counts_coverage.then(Box::default);
        Self { memory: Memory::new(bytes), history, queues: FxHashMap::default() }
    }

    /// The coverage of the launches so far, and of all other kernels in `codes`.
    pub fn coverage<'a>(&self, codes: impl Iterator<Item = &'a Code>) -> Option<Coverage> {
        let mut coverage = self.history.coverage.as_ref()?.coverage();
        codes.flat_map(Code::unreached).for_each(|unreached| coverage.add(unreached));
        Some(coverage)
    }

    pub fn free(&mut self, allocation: AllocationId) {
        self.memory.free(allocation);
        self.history.forget(allocation);
    }

    /// Runs `task` until it has ended or has to wait.
    pub fn run(
        &mut self,
        task: Task,
        circumstances: Circumstances<'_>,
        streams: &Streams,
    ) -> Result<Option<Suspension>, DeviceError> {
        let (own, mut findings, mut printed) =
            (&circumstances.point.latest, Vec::new(), Vec::new());
        let around = self.surroundings(own.queue(), streams, &mut findings, &mut printed);
        let progress = run(task, around, circumstances);
        // As with a real driver, output that nobody reads is lost.
        let _ = io::stdout().write_all(&printed);
        for Found { finding, rival, ptx_line, .. } in findings {
            // A race belongs to the side that was enqueued later, since that is where a wait is missing.
            let later = rival.as_ref().filter(|rival| {
                rival.number > own.number && self.queues.contains_key(&rival.queue())
            });
            let (queue, other) =
                later.map_or((own.queue(), rival.as_ref()), |later| (later.queue(), Some(own)));
            self.queues
                .entry(queue)
                .or_default()
                .add(finding, other.map(|work| (work.number, ptx_line)));
        }
        Ok(match progress? {
            Progress::Finished => None,
            Progress::Suspended { launch, is_stuck } => Some((Task::Resume(launch), is_stuck)),
        })
    }

    /// What the next task of a `queue` works on.
    pub fn surroundings<'a>(
        &'a mut self,
        queue: QueueId,
        streams: &'a Streams,
        findings: &'a mut Vec<Found>,
        printed: &'a mut Vec<u8>,
    ) -> Surroundings<'a> {
        let Self { memory, history, queues } = self;
        Surroundings {
            memory,
            history,
            queue: queues.entry(queue).or_default(),
            streams,
            findings,
            printed,
        }
    }
}

fn run(
    task: Task,
    mut around: Surroundings<'_>,
    circumstances: Circumstances<'_>,
) -> Result<Progress, DeviceError> {
    match task {
        Task::Launch(mut grid, views) => {
            for (range, span, permission) in views {
                let address = around.memory.address(&span)?;
                around.memory.permit(address, permission);
                grid.parameters[range.clone()]
                    .copy_from_slice(&address.to_le_bytes()[..range.len()]);
            }
            return Launch::start(*grid, around, circumstances).map_err(device_error);
        }
        Task::Resume(launch) => return launch.resume(around, circumstances).map_err(device_error),
        Task::Upload(from, offset, to) => {
            let bytes = &from.bytes()[offset..][..to.range.len()];
            let source = host_span(around.memory, bytes);
            note_transfer(&mut around, circumstances, source.as_ref(), Some(&to));
            around.memory.write(to.allocation, to.range.start, bytes);
        }
        Task::Download(from, mut to) => {
            let target = host_span(around.memory, to.bytes());
            note_transfer(&mut around, circumstances, Some(&from), target.as_ref());
            around.memory.read(from.allocation, from.range.start, to.bytes());
        }
        Task::Copy(from, to) => {
            note_transfer(&mut around, circumstances, Some(&from), Some(&to));
            around.history.carry_over(&from, &to);
            around.memory.copy(&from, &to);
        }
        Task::Fill(span, byte) => {
            note_transfer(&mut around, circumstances, None, Some(&span));
            around.memory.fill(span.allocation, span.range, byte);
        }
        Task::Discard(span) => around.history.overwrite(&span, false),
        Task::RequireDefined(span, padding) => {
            around.findings.extend(
                around.history.undefined_results(&span, &padding).into_iter().map(Found::from),
            );
        }
        Task::Record(time) => _ = time.set(Instant::now()),
    }
    Ok(Progress::Finished)
}

/// These `bytes` of the host, if they are pinned memory of this device.
fn host_span(memory: &Memory, bytes: &[u8]) -> Option<Span> {
    memory.span_at(bytes.as_ptr().addr() as u64, bytes.len())
}

/// Tells the checks what a copy or a fill reads and writes, as far as kernels can reach that.
fn note_transfer(
    around: &mut Surroundings<'_>,
    Circumstances { point, may_be_raced, .. }: Circumstances<'_>,
    from: Option<&Span>,
    to: Option<&Span>,
) {
    around.queue.interrupt();
    for (span, transfer) in [(from, Transfer::Read), (to, Transfer::Write)] {
        around.findings.extend(
            span.and_then(|span| around.history.transfer((point, may_be_raced), span, transfer)),
        );
    }
}

fn device_error(error: LaunchError) -> DeviceError {
    match error {
        LaunchError::Trapped(_) | LaunchError::Asserted(_) => {
            DeviceError::KernelAborted(error.to_string())
        }
        LaunchError::NoDoubles => DeviceError::Unsupported(error.to_string()),
        LaunchError::Aborted(_) | LaunchError::Endless(_) => DeviceError::Driver(error.to_string()),
    }
}
