//! The work that a front end can enqueue, and what running it does.
//!
//! Addresses are looked up only when the work runs, because the memory may have been freed by then.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use coincide_checks::{
    Circumstances, Found, Launch, LaunchError, Progress, Surroundings, Transfer,
};
use coincide_core::backend::{Finding, FindingKind};
use coincide_engine::machine::Grid;
use coincide_engine::memory::Span;

use super::Region;
use super::capture::{Capture, Description, Interceptor};

/// A fill with a longer pattern writes so many bytes at a time.
const FILLED_AT_ONCE: usize = 1 << 16;

/// The rows of a region on their way to or from the host, one after another. Clones share them.
#[derive(Clone, Default)]
pub struct Staging(Arc<Mutex<Vec<u8>>>);

impl Staging {
    /// The bytes.
    pub fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One piece of a queue's work.
pub enum Operation<J> {
    /// It only takes a place in the queue.
    Nothing,
    /// Notes the time at which the queue gets here.
    Record(Arc<OnceLock<Instant>>),
    /// See [`Operation::launch`]. With a description, it goes to any [`Interceptor`].
    Launch(Box<Pending>, Option<Box<Description>>),
    /// Copies from the first region to the second, which has the same extent.
    Copy(Region, Region),
    /// Copies staged bytes to a region.
    Upload(Staging, Region),
    /// Stages the bytes of a region.
    Download(Region, Staging),
    /// Repeats a pattern in each row.
    Fill(Region, Vec<u8>),
    /// From here on, the allocation that this region is may be used. Its contents are undefined.
    Allocate(Region),
    /// From here on it may not, though it keeps its address.
    Release(Region),
    /// Likewise, and it is freed.
    Free(Region),
    /// From here on, these devices can reach the allocation at this address.
    Expose(u64, u64),
    /// A job for the host.
    Host(J),
}

/// A launch that has not started.
pub struct Pending {
    pub(super) grid: Grid,
    /// The parts of it that are first tried in an unoptimised build, if there is one.
    pub(super) trials: Option<Vec<Grid>>,
}

impl Pending {
    pub(super) fn start(
        self,
        around: Surroundings<'_>,
        circumstances: Circumstances<'_>,
    ) -> Result<Progress, LaunchError> {
        match self.trials {
            Some(parts) => Launch::start_after(self.grid, parts, around, circumstances),
            None => Launch::start(self.grid, around, circumstances),
        }
    }
}

pub(super) enum Task<J> {
    New(Operation<J>),
    Resume(Launch),
}

impl<J> Task<J> {
    pub fn run(
        self,
        mut around: Surroundings<'_>,
        circumstances: Circumstances<'_>,
        interceptor: Option<&mut Box<dyn Interceptor>>,
    ) -> Result<Progress, LaunchError> {
        match self {
            Self::New(Operation::Launch(pending, description)) => {
                match interceptor.zip(description) {
                    Some((interceptor, description)) => Capture::run(
                        &mut **interceptor,
                        (*pending, &description),
                        around.reborrow(),
                        circumstances,
                    ),
                    None => pending.start(around, circumstances),
                }
            }
            Self::Resume(launch) => launch.resume(around, circumstances),
            Self::New(operation) => {
                Copier { around, circumstances }.run(operation);
                Ok(Progress::Finished)
            }
        }
    }
}

struct Copier<'a> {
    around: Surroundings<'a>,
    circumstances: Circumstances<'a>,
}

impl Copier<'_> {
    /// Returns `None` if some of the memory is gone.
    fn run<J>(&mut self, operation: Operation<J>) -> Option<()> {
        match operation {
            Operation::Record(time) => _ = time.set(Instant::now()),
            Operation::Copy(from, to) if from.is_dense() && to.is_dense() => {
                self.copy(from.runs().zip(to.runs()))?
            }
            Operation::Copy(from, to) => self.copy(from.rows().zip(to.rows()))?,
            Operation::Upload(staging, to) => {
                let bytes = staging.bytes();
                for (run, part) in to.runs().zip(bytes.chunks(to.runs().next()?.1)) {
                    let span = self.touch(run, Transfer::Write)?;
                    self.around.memory.write(span.allocation, span.range.start, part);
                }
            }
            Operation::Download(from, staging) => {
                let mut bytes = vec![0; from.bytes()];
                for (run, part) in from.runs().zip(bytes.chunks_mut(from.runs().next()?.1)) {
                    let span = self.touch(run, Transfer::Read)?;
                    self.around.memory.read(span.allocation, span.range.start, part);
                }
                *staging.bytes() = bytes;
            }
            Operation::Fill(region, pattern) => {
                region.runs().try_for_each(|run| self.fill(run, &pattern))?
            }
            Operation::Allocate(region) => {
                _ = self.touch(region.runs().next()?, Transfer::Allocate)
            }
            Operation::Release(region) => _ = self.touch(region.runs().next()?, Transfer::Free),
            Operation::Free(region) => {
                let allocation = self.touch(region.runs().next()?, Transfer::Free)?.allocation;
                self.around.memory.free(allocation);
                self.around.history.forget(allocation);
            }
            Operation::Expose(address, devices) => self.around.memory.expose(address, devices),
            Operation::Nothing | Operation::Launch(..) | Operation::Host(_) => {}
        }
        Some(())
    }

    fn copy(&mut self, rows: impl Iterator<Item = ((u64, usize), (u64, usize))>) -> Option<()> {
        for (from, to) in rows {
            let (from, to) = (self.touch(from, Transfer::Read)?, self.touch(to, Transfer::Write)?);
            let Surroundings { memory, history, .. } = &mut self.around;
            match memory.unwritten_by_host(&from) {
                Some(unwritten) => {
                    let moved = |offset| offset - from.range.start + to.range.start;
                    for run in unwritten {
                        history.overwrite(
                            &Span { range: moved(run.start)..moved(run.end), ..to.clone() },
                            false,
                        );
                    }
                }
                None => history.carry_over(&from, &to),
            }
            memory.copy(&from, &to);
        }
        Some(())
    }

    fn fill(&mut self, run: (u64, usize), pattern: &[u8]) -> Option<()> {
        let Span { allocation, range, .. } = self.touch(run, Transfer::Write)?;
        if pattern.iter().all(|&byte| byte == pattern[0]) {
            self.around.memory.fill(allocation, range, pattern[0]);
        } else {
            let repeated = pattern.repeat(FILLED_AT_ONCE.min(range.len()) / pattern.len());
            for start in range.clone().step_by(FILLED_AT_ONCE) {
                self.around.memory.write(
                    allocation,
                    start,
                    &repeated[..FILLED_AT_ONCE.min(range.end - start)],
                );
            }
        }
        Some(())
    }

    /// Tells the checks of a `transfer`, and returns its bytes if they are still there.
    fn touch(&mut self, (address, len): (u64, usize), transfer: Transfer) -> Option<Span> {
        let (Surroundings { memory, history, findings, .. }, circumstances) =
            (&mut self.around, self.circumstances);
        let Some(span) = memory.span_at(address, len) else {
            let finding = Finding::new(
                FindingKind::OutOfBounds,
                "a copy or a fill uses memory that has been freed before its turn",
            );
            findings.push(finding.with_help("free memory only after the work that uses it").into());
            return None;
        };
        let race =
            history.transfer((circumstances.point, circumstances.may_be_raced), &span, transfer);
        // One finding stands for all rows.
        findings.extend(
            race.filter(|_| findings.is_empty())
                .map(|race| Found { object: memory.object_at(address).cloned(), ..race }),
        );
        Some(span)
    }
}
