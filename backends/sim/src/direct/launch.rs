//! Loads PTX that NVIDIA's compilers have made, and prepares its launches.

use std::sync::Arc;

use coincide_core::backend::{DeviceError, Schedule};

use coincide_engine::machine::{Grid, Shape};
use coincide_engine::textures::Textures;
use coincide_ptx::ModuleText;
use coincide_ptx::program::{EarlyExit, Modes};

use super::capture::Description;
use super::operations::Pending;
use super::{Gpu, Operation};
use crate::code::{Assembling, Code};
use crate::kernel::Kernel;
use crate::module::shared_memory;

/// The sizes of a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaunchShape {
    /// The groups along each axis.
    pub groups: [u32; 3],
    /// The threads of a group along each axis.
    pub group_size: [u32; 3],
    /// The dynamic shared memory of a group.
    pub shared_bytes: usize,
}

/// Where and how a launch runs.
pub struct Placement {
    /// The address of each variable of its program.
    pub variables: Arc<[u64]>,
    /// A bit for each device whose memory it can reach.
    pub devices: u64,
    /// The most groups that can wait for each other.
    pub resident_groups: usize,
    /// Whether its groups may use the barrier of the whole grid.
    pub is_cooperative: bool,
    /// The stack that the program has asked for each thread.
    pub stack_bytes: usize,
    /// The textures and surfaces of its context.
    pub textures: Textures,
    /// The order of its threads.
    pub schedule: Schedule,
}

impl<J> Gpu<J> {
    /// Links `modules` of PTX.
    pub fn load(&self, modules: Vec<String>) -> Result<Code, DeviceError> {
        let is_debug_target = |line: &str| line.starts_with(".target") && line.contains("debug");
        let is_unoptimised = modules.iter().all(|text| text.lines().take(64).any(is_debug_target));
        let early_exit =
            if is_unoptimised { EarlyExit::AllowedAsWritten } else { EarlyExit::Allowed };
        let modules = Vec::from_iter(
            modules.into_iter().map(|text| ModuleText { path: None, text: text.into() }),
        );
        let modes = Modes { early_exit, has_nvidia_limits: true, ..self.profile.modes() };
        Code::link(modules, modes, &self.profile, Assembling::EachKernel)
    }
}

impl<J> Operation<J> {
    /// A launch of `kernel`, which messages call `name`, with the block of its `parameters`.
    pub fn launch(
        (name, kernel): (&str, &Kernel),
        parameters: Vec<u8>,
        shape: LaunchShape,
        placement: Placement,
        description: Option<Description>,
    ) -> Self {
        let LaunchShape { groups: all_groups, group_size, shared_bytes } = shape;
        let grid = Grid {
            parameters,
            variables: placement.variables,
            shared: shared_memory(kernel.program(), shared_bytes),
            resident_groups: placement.resident_groups,
            is_cooperative: placement.is_cooperative,
            stack: kernel.stack_limit(placement.stack_bytes),
            textures: placement.textures,
            devices: placement.devices,
            schedule: placement.schedule,
            ..Grid::new(
                name.to_owned(),
                kernel.executable.clone(),
                Shape { group_size, all_groups },
            )
        };
        Self::Launch(Pending { grid, trials: None }.into(), description.map(Box::new))
    }
}
