//! A decoded kernel, with what it would take of a GPU.

use std::sync::Arc;

use coincide_compilers::ptxas::Resources;
use coincide_engine::executable::Executable;
use coincide_engine::machine::StackLimit;
use coincide_engine::memory::WIDEST_ACCESS;
use coincide_ptx::program::{Function, Program};

use crate::Profile;
use crate::occupancy::Multiprocessor;

/// The stack of a thread, unless a program asks for another.
pub const DEFAULT_STACK_BYTES: usize = 1024;
/// What a thread is taken to need if ptxas has not been asked. So few limit no launch.
const ASSUMED_REGISTERS: u32 = 32;

/// A kernel that is ready to run.
pub struct Kernel {
    /// Its code.
    pub executable: Arc<Executable>,
    /// The registers of a thread.
    pub registers: u32,
    /// The shared memory that it declares.
    pub shared_bytes: usize,
    /// The stack that it needs without any recursion. A driver always gives it that much.
    pub stack_bytes: usize,
    /// The stack that a call of each function takes, if only running it shows whether that is too much.
    frames: Option<Arc<[usize]>>,
}

impl Kernel {
    /// That of `program`, for which ptxas may have found `resources`. A GPU's stack is no limit for it
    /// unless it `has_nvidia_limits`.
    pub(crate) fn new(
        program: Program,
        resources: Option<&Resources>,
        has_nvidia_limits: bool,
    ) -> Self {
        let frame = |Function { name, private_bytes, private_alignment, .. }: &Function| {
            match resources.and_then(|resources| resources.frames.get(name)) {
                // ptxas counts room to align such a frame, which a chain of calls needs at most once.
                Some(bytes) if *private_alignment >= WIDEST_ACCESS => bytes - bytes % WIDEST_ACCESS,
                Some(&bytes) => bytes,
                None => *private_bytes,
            }
        };
        let frames: Arc<[usize]> = program.functions.iter().map(frame).collect();
        Self {
            registers: resources.map_or(ASSUMED_REGISTERS, |it| it.registers),
            shared_bytes: resources.map_or(program.kernel.shared_bytes, |it| it.shared_bytes),
            stack_bytes: resources.map_or(frames[0], |it| it.stack_bytes),
            frames: (program.kernel.is_recursive && has_nvidia_limits).then_some(frames),
            executable: Executable::new(program).into(),
        }
    }

    /// Its typed program.
    pub fn program(&self) -> &Program {
        &self.executable.program
    }

    /// The most threads that its launch bounds allow in a group.
    pub fn launch_bound(&self) -> u32 {
        let kernel = &self.program().kernel;
        let sizes = kernel.required_group_size.or(kernel.max_group_size);
        sizes.map_or(u32::MAX, |sizes| sizes.into_iter().fold(1, u32::saturating_mul))
    }

    /// The most threads that those, its registers and the `profile` allow.
    pub fn max_threads(&self, profile: &Profile) -> u32 {
        self.launch_bound()
            .min(Multiprocessor::threads_with(self.registers))
            .min(profile.max_group_size)
    }

    /// How many of its groups a multiprocessor holds, with so many `threads` and `dynamic_bytes` of
    /// shared memory.
    pub fn occupancy(&self, profile: &Profile, threads: u32, dynamic_bytes: usize) -> u32 {
        Multiprocessor::of(profile).occupancy(
            threads,
            self.registers,
            self.shared_bytes.saturating_add(dynamic_bytes),
        )
    }

    /// The limit on its calls, where each thread has a stack of so many `bytes`.
    pub(crate) fn stack_limit(&self, bytes: usize) -> Option<StackLimit> {
        self.frames.clone().map(|frames| StackLimit { bytes: bytes.max(self.stack_bytes), frames })
    }
}
