//! A loaded module with its variables in device memory, and what a launch of it starts from.

use std::sync::{Arc, OnceLock};

use coincide_core::backend::{Arg, CheckedLaunch, DeviceError, Handle, Schedule};
use rustc_hash::FxHashMap;

use crate::Profile;
use crate::address::{self, Region};
use crate::machine::{Grid, Shape};
use crate::memory::WIDEST_ACCESS;
use crate::program::{LoadError, Outline, Pointer, Program};
use crate::ptx::types::Space;
use crate::storage::{State, Storage};

/// A module's code, which its reloaded copies share.
pub struct Code {
    pub outline: Outline,
    /// By each kernel's index among the functions, its program once it has been asked for.
    programs: FxHashMap<usize, OnceLock<Arc<Program>>>,
}

impl Code {
    pub fn new(outline: Outline) -> Self {
        let programs = outline.kernels().map(|(index, _)| (index, OnceLock::new())).collect();
        Self { outline, programs }
    }

    /// The program of the kernel with `index`, which the first call decodes.
    pub fn program(&self, index: usize) -> Result<Arc<Program>, LoadError> {
        let known = &self.programs[&index];
        if let Some(program) = known.get() {
            return Ok(program.clone());
        }
        let program = self.outline.decode(index)?;
        Ok(known.get_or_init(|| program.into()).clone())
    }
}

pub struct Module {
    pub code: Arc<Code>,
    /// A buffer for each of the module's variables.
    pub variables: Vec<Handle>,
    pub addresses: Vec<u64>,
}

impl Module {
    pub fn new(device: &Storage, code: Arc<Code>) -> Result<Self, DeviceError> {
        let (mut buffers, mut addresses) = (Vec::new(), Vec::new());
        for variable in &code.outline.variables {
            let buffer = device.allocate(variable.bytes, !variable.is_constant)?;
            let name = variable_name(&variable.name);
            let address = device.lock().memory.address(buffer.id, 0..variable.bytes, name, None);
            addresses.push(address?);
            buffers.push(buffer);
        }
        for (variable, buffer) in code.outline.variables.iter().zip(&buffers) {
            let mut state = device.lock();
            state.history.overwrite((buffer.id, buffer.len), 0..buffer.len, true);
            let (given, rest) = state.memory.bytes(buffer.id).split_at_mut(variable.initial.len());
            given.copy_from_slice(&variable.initial);
            rest.fill(0);
            for Pointer { at, variable, offset, mask } in &variable.pointers {
                let address = addresses[*variable].wrapping_add_signed(*offset);
                let bytes = ((address & mask) >> mask.trailing_zeros()).to_le_bytes();
                given[at.clone()].copy_from_slice(&bytes[..at.len()]);
            }
        }
        Ok(Self { code, variables: buffers.into_iter().map(Handle::new).collect(), addresses })
    }

    /// The grid of `launch`, and the block of its parameters.
    pub fn prepare<'p>(
        &'p self,
        state: &mut State,
        (profile, schedule): (&Profile, Schedule),
        program: &'p Program,
        launch: &CheckedLaunch<'p>,
    ) -> Result<(Grid<'p>, Vec<u8>), DeviceError> {
        let kernel = &program.kernel;
        if let Some(size) = kernel.required_group_size.filter(|size| *size != launch.group_size) {
            return Err(DeviceError::Driver(format!(
                "`{}` must run in groups of {size:?}",
                launch.name
            )));
        }
        let mut shared = Vec::new();
        let mut add_shared = |name: String, bytes: usize| {
            let start = shared.last().map_or(0, |(_, last): &(_, std::ops::Range<usize>)| last.end);
            let start = start.next_multiple_of(WIDEST_ACCESS);
            shared.push((name, start..start + bytes));
            address::within(Space::Shared, Region::Shared(shared.len() - 1).start())
        };
        add_shared("the dynamic shared memory".into(), launch.shared_bytes);
        for (slot, (name, bytes)) in program.shared.iter().enumerate().skip(1) {
            match kernel.shared.binary_search(&slot) {
                Ok(_) => add_shared(variable_name(name).into(), *bytes),
                Err(_) => add_shared(String::new(), 0),
            };
        }

        let mut parameters = vec![0; kernel.parameters.last().map_or(0, |last| last.end)];
        for (position, (arg, range)) in (1..).zip(launch.args.iter().zip(&kernel.parameters)) {
            let pointer = match arg {
                Arg::Value(bytes) => {
                    parameters[range.clone()].copy_from_slice(bytes);
                    continue;
                }
                Arg::Buffer(view) if view.is_empty() => 0,
                Arg::Buffer(view) => state.address(view)?,
                Arg::Address(address) => *address,
                Arg::Local(bytes) => {
                    add_shared(format!("the local memory of argument {position}"), *bytes)
                }
            };
            parameters[range.clone()].copy_from_slice(&pointer.to_le_bytes()[..range.len()]);
        }
        let place = launch.place();
        let grid = Grid {
            name: launch.name,
            program,
            kernel,
            variables: &self.addresses,
            groups: launch.groups,
            shape: Shape { group_size: launch.group_size, all_groups: place.all_groups },
            first_group: place.first_group,
            presented: launch.slice,
            dimensions: launch.dimensions,
            global_offset: launch.global_offset,
            shared,
            sub_group_width: profile.sub_group_width as usize,
            resident_groups: profile.resident_groups as usize,
            schedule,
        };
        Ok((grid, parameters))
    }
}

/// A function's `static` variable without the function, which NVIDIA's compilers write as
/// `_ZZ...E4tile` and clang as `scan_$_tile`.
fn variable_name(symbol: &str) -> &str {
    let ends = symbol.match_indices('E').filter(|_| symbol.starts_with("_ZZ"));
    let mut own_names = ends.filter_map(|(at, _)| {
        let name = symbol[at + 1..].trim_start_matches(|next: char| next.is_ascii_digit());
        (symbol[at + 1..symbol.len() - name.len()].parse() == Ok(name.len())).then_some(name)
    });
    own_names.next().or(symbol.rsplit("_$_").next()).unwrap_or(symbol)
}
