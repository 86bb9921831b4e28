//! Links what clang has made of OpenCL C, and prepares its launches.

use std::collections::HashSet;
use std::sync::Arc;

use coincide_core::backend::{DeviceError, Schedule, Slice};
use coincide_engine::machine::{Grid, Shape};
use coincide_ptx::ModuleText;
use coincide_ptx::program::Modes;

use super::capture::Description;
use super::operations::Pending;
use super::{Gpu, Operation};
use crate::code::{Assembling, Code};
use crate::kernel::Kernel;
use crate::module::{add_shared, shared_memory};
use crate::{Profile, opencl};

/// One argument of a kernel.
#[derive(Clone)]
pub enum Argument {
    /// The bytes of its parameter.
    Bytes(Vec<u8>),
    /// So many bytes of local memory, which messages give this name.
    Local(usize, String),
}

/// A launch, whichever build of its kernel runs it.
pub struct Range {
    /// The kernel's name.
    pub name: String,
    /// One for each parameter, of the right size.
    pub arguments: Vec<Argument>,
    /// The groups along each axis.
    pub groups: [u32; 3],
    /// The work-items of a group along each axis.
    pub group_size: [u32; 3],
    /// How many axes the program has given.
    pub dimensions: u32,
    /// What is added to global ids.
    pub offset: [usize; 3],
    /// The order of its work-items.
    pub schedule: Schedule,
}

/// A build of a kernel, and the address of each variable of its program.
type Build<'a> = (&'a Kernel, &'a Arc<[u64]>);

/// Links the PTX of some `modules`, which may be optimised, for the hardware of `profile`. They may have
/// [open maths](crate::opencl::has_open_maths).
pub fn link(
    modules: Vec<String>,
    (is_optimised, has_open_maths): (bool, bool),
    profile: &Profile,
) -> Result<Code, DeviceError> {
    // Without the optimiser, each module has its own copy of an `inline` function.
    let linkage = if is_optimised { ".visible " } else { ".weak " };
    let modules = modules
        .into_iter()
        .map(|text| ModuleText { path: None, text: export(&text, linkage).into() });
    let modes = Modes { marks_restrict: !is_optimised, has_open_maths, ..opencl::modes(profile) };
    Code::link(modules.collect(), modes, profile, Assembling::Nothing)
}

/// Gives each function that is not `static` its `linkage`. For OpenCL, clang marks those only in comments.
fn export(ptx: &str, linkage: &str) -> String {
    let exported = HashSet::<_>::from_iter(
        ptx.lines().filter_map(|line| Some(line.strip_prefix("\t// .globl")?.trim())),
    );
    // A definition has its name before the last parenthesis of its first line, and a declaration has no such one.
    let is_exported = |line: &str| {
        let name = line.rsplit_once('(').and_then(|(head, _)| head.rsplit([' ', ')']).next());
        (line.starts_with(".func") || line.starts_with(".entry"))
            && name.is_some_and(|name| exported.contains(name))
    };
    ptx.split_inclusive('\n')
        .flat_map(|line| [if is_exported(line) { linkage } else { "" }, line])
        .collect()
}

impl<J> Gpu<J> {
    /// The launch of a `range` by one `build`. Before it, an `unoptimised` build may try at most so many of its groups.
    pub fn opencl_launch(
        &self,
        range: &Range,
        build: Build<'_>,
        unoptimised: Option<(Build<'_>, u64)>,
        description: Option<Description>,
    ) -> Operation<J> {
        let trials = unoptimised.map(|(build, most)| {
            let whole = self.grid(range, build);
            let part = |(first_group, groups)| Grid {
                groups,
                first_group,
                presented: Slice { first_group, all_groups: range.groups },
                ..whole.clone()
            };
            corners(range.groups, most).into_iter().map(part).collect()
        });
        let pending = Pending { grid: self.grid(range, build), trials };
        Operation::Launch(pending.into(), description.map(Box::new))
    }

    fn grid(&self, range: &Range, (kernel, variables): Build<'_>) -> Grid {
        let (declared, mut shared) =
            (&kernel.program().kernel.parameters, shared_memory(kernel.program(), 0));
        let mut parameters = vec![0; declared.last().map_or(0, |last| last.range.end)];
        for (argument, declared) in range.arguments.iter().zip(declared) {
            let bytes = match argument {
                Argument::Bytes(bytes) => &bytes[..],
                Argument::Local(bytes, name) => {
                    &add_shared(&mut shared, name.clone(), *bytes, 0).to_le_bytes()
                }
            };
            parameters[declared.range.clone()]
                .iter_mut()
                .zip(bytes)
                .for_each(|(own, given)| *own = *given);
        }
        let shape = Shape { group_size: range.group_size, all_groups: range.groups };
        Grid {
            parameters,
            variables: variables.clone(),
            dimensions: range.dimensions,
            global_offset: range.offset,
            shared,
            sub_group_width: self.profile.sub_group_width as usize,
            resident_groups: self.profile.resident_groups as usize,
            schedule: range.schedule,
            ..Grid::new(range.name.clone(), kernel.executable.clone(), shape)
        }
    }
}

/// All `groups`, or at `most` so many of them at the grid's two far corners. Each part has its start and its extent.
fn corners(groups: [u32; 3], most: u64) -> Vec<([u32; 3], [u32; 3])> {
    let count = |groups: [u32; 3]| groups.into_iter().map(u64::from).product::<u64>();
    if most == 0 {
        return Vec::new();
    }
    if count(groups) <= most {
        return vec![([0; 3], groups)];
    }
    let mut part = groups;
    while count(part) > (most / 2).max(1) {
        part.iter_mut().max().into_iter().for_each(|longest| *longest -= (*longest / 8).max(1));
    }
    vec![([0; 3], part), (std::array::from_fn(|axis| groups[axis] - part[axis]), part)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_has_the_first_and_the_last_group() {
        assert_eq!(corners([4, 2, 1], 8), [([0; 3], [4, 2, 1])]);
        assert_eq!(corners([100, 100, 1], 8), [([0; 3], [2, 2, 1]), ([98, 98, 0], [2, 2, 1])]);
    }
}
