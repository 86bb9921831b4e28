//! Shows each launch to an [`Interceptor`] when its turn has come, so that it can be recorded, or run on another device.

mod allocations;
mod traits;

use std::path::PathBuf;
use std::sync::Arc;

use coincide_checks::{
    Circumstances, Footprint, Launch, LaunchError, Progress, Surroundings, Tried,
};
use coincide_core::backend::{FindingKind, Mark, Schedule, Slice};
use coincide_engine::machine::Grid;
use coincide_ptx::program::{Parameter, ProgramId};

pub use allocations::{Allocation, Target};
pub use traits::{Obstacle, Traits};

use super::Code;
use super::operations::Pending;

/// A launch that has had to wait this often is taken to wait for other work.
const MAX_SUSPENSIONS: usize = 1 << 16;

/// Takes the launches of one [`Gpu`](super::Gpu).
pub trait Interceptor: Send {
    /// Nothing runs unless this calls [`Capture::simulate`].
    fn launch(&mut self, capture: &mut Capture<'_>);
}

/// What the front end knows about a launch.
pub struct Description {
    /// Its place among the launches of its process, from 1.
    pub number: u64,
    /// The line or the function of the host that has enqueued it.
    pub host: Option<Arc<str>>,
    /// The code that its kernel is part of.
    pub code: Arc<Code>,
    /// Where that comes from.
    pub origin: Origin,
}

/// What a launch's code has been made from.
pub enum Origin {
    /// It is PTX, and the launch has so many bytes of dynamic shared memory.
    Ptx(usize),
    /// It is OpenCL C.
    OpenCl {
        /// The sources that were linked.
        units: Arc<[OpenClUnit]>,
        /// The type of each parameter, without `typedef`s.
        types: Vec<String>,
        /// For each `local` parameter, its size.
        local_bytes: Vec<Option<usize>>,
    },
}

/// One source in OpenCL C, with all that goes into compiling it.
pub struct OpenClUnit {
    /// The source.
    pub text: String,
    /// The program's options, without the folders.
    pub flags: Vec<String>,
    /// The folders to search for headers.
    pub folders: Vec<PathBuf>,
    /// The name and the text of each header that the program has given.
    pub headers: Vec<(String, String)>,
}

/// Another way in which a device may run a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variation {
    /// It is run as the simulator will run it.
    Plain,
    /// Its threads run in this order.
    Order(Schedule),
    /// The roundings that its code leaves open go otherwise. It is an index into the kernel's [`Traits::nudged`].
    Rounding(usize),
    /// Its sub-groups have this width.
    Width(usize),
}

/// A launch that has run to its end.
pub struct Simulated {
    /// What it has written.
    pub footprint: Footprint,
    /// Whether two of its threads have raced.
    pub has_race: bool,
}

/// A launch that is about to run, and the memory that it runs on.
pub struct Capture<'a> {
    /// What the front end knows about it.
    pub description: &'a Description,
    grid: Grid,
    pending: Option<Pending>,
    around: Surroundings<'a>,
    circumstances: Circumstances<'a>,
    progress: Result<Progress, LaunchError>,
    printed_before: usize,
}

impl<'a> Capture<'a> {
    pub(super) fn run(
        interceptor: &mut dyn Interceptor,
        (pending, description): (Pending, &'a Description),
        around: Surroundings<'a>,
        circumstances: Circumstances<'a>,
    ) -> Result<Progress, LaunchError> {
        let (grid, progress) = (pending.grid.clone(), Ok(Progress::Finished));
        let (pending, printed_before) = (Some(pending), around.printed.len());
        let mut capture =
            Self { description, grid, pending, around, circumstances, progress, printed_before };
        interceptor.launch(&mut capture);
        capture.progress
    }

    /// Its kernel's name, as its author would write it.
    pub fn name(&self) -> &str {
        &self.grid.name
    }

    /// Its kernel's name in the code.
    pub fn symbol(&self) -> &str {
        &self.grid.program().functions[0].name
    }

    /// Tells its kernel from every other.
    pub fn kernel(&self) -> ProgramId {
        self.grid.program().id
    }

    /// Its sizes and its kind, without arguments.
    pub fn shape(&self) -> coincide_core::device::Launch {
        let Grid { groups, shape, dimensions, global_offset, is_cooperative, .. } = self.grid;
        let mut launch = coincide_core::device::Launch::new(groups, shape.group_size, Vec::new());
        (launch.dimensions, launch.global_offset) = (dimensions, global_offset);
        launch.cooperative = is_cooperative;
        if let Origin::Ptx(shared_bytes) = self.description.origin {
            launch.shared_bytes = shared_bytes;
        }
        launch
    }

    /// Each parameter, with its bytes.
    pub fn arguments(&self) -> impl Iterator<Item = (&Parameter, &[u8])> {
        let declared = self.grid.program().kernel.parameters.iter();
        declared.map(|parameter| (parameter, &self.grid.parameters[parameter.range.clone()]))
    }

    /// The atomics of its kernel that have run so far, and whose effects depend on their order. Each comes with whether
    /// it adds floats.
    pub fn ordered_atomics(&self) -> Vec<(Mark, bool)> {
        self.around.history.ordered_atomics(self.kernel())
    }

    /// The warp instructions that it will probably take, if its kernel has run before.
    pub fn expected_effort(&self) -> Option<u64> {
        self.grid.executable.expected_effort(self.grid.warp_count())
    }

    /// Runs its first `groups` along each axis in some `variation`, and leaves no trace. Returns `None` if that fails,
    /// waits for other work, or takes more than `limit` warp instructions.
    pub fn try_out(
        &mut self,
        (traits, variation): (&Traits, Variation),
        groups: [u32; 3],
        limit: u64,
    ) -> Option<Tried> {
        let presented = Slice { first_group: [0; 3], all_groups: self.grid.groups };
        let mut grid = Grid { groups, presented, instruction_limit: limit, ..self.grid.clone() };
        match variation {
            Variation::Plain => {}
            Variation::Order(schedule) => grid.schedule = schedule,
            Variation::Rounding(index) => grid.executable = traits.nudged[index].clone(),
            Variation::Width(width) => grid.sub_group_width = width,
        }
        let tried = Launch::try_out(grid, &mut self.around, self.circumstances)?;
        Some(Tried { footprint: self.without_leads(tried.footprint), ..tried })
    }

    /// Runs it on the simulator. Returns `None` if it fails or has to wait for other work, and on a second call.
    pub fn simulate(&mut self) -> Option<Simulated> {
        let known = self.around.findings.len();
        let mut progress = self.pending.take()?.start(self.around.reborrow(), self.circumstances);
        // No other work may run in between, or the launch would have further inputs.
        for _ in 0..MAX_SUSPENSIONS {
            let Ok(Progress::Suspended { launch, is_stuck: false }) = progress else { break };
            progress = launch.resume(self.around.reborrow(), self.circumstances);
        }
        self.progress = progress;
        let has_race = self.around.findings[known..].iter().any(|found| {
            found.finding.kind == FindingKind::Race
                && found.rival.is_none()
                && !found.finding.is_note
        });
        matches!(self.progress, Ok(Progress::Finished))
            .then(|| Simulated { footprint: self.take_footprint(), has_race })
    }

    /// Runs it on the simulator, just as it would run with no interceptor.
    pub fn pass_on(&mut self) {
        if let Some(pending) = self.pending.take() {
            self.progress = pending.start(self.around.reborrow(), self.circumstances);
        }
    }

    /// Says how it has ended on another device, and what it has `printed` there. That counts in place of the simulation.
    pub fn end_elsewhere(&mut self, ended: Result<(), LaunchError>, printed: Vec<u8>) {
        self.progress = ended.map(|()| Progress::Finished);
        self.around.printed.truncate(self.printed_before);
        self.around.printed.extend(printed);
    }
}
