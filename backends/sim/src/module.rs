//! A loaded program with its variables in device memory, and what a launch of it starts from.

use std::sync::{Arc, OnceLock};

use coincide_core::backend::{
    Arg, CheckedLaunch, DeviceError, Handle, KernelInfo, Parameter, Schedule,
};
use coincide_engine::executable::Executable;
use coincide_engine::machine::{Grid, Shape};
use coincide_engine::memory::{Home, Kind, Object, Span, WIDEST_ACCESS};
use coincide_ptx::address::{self, Region};
use coincide_ptx::program::{self, Program};
use coincide_ptx::types::{Class, Space};
use coincide_ptx::{LoadError, Outline, Pointer, Variable};
use rustc_hash::FxHashMap;

use crate::Profile;
use crate::device::Device;
use crate::handles::{Buffer, span_of};
use crate::tasks::{State, Task};

/// A program's code, which its reloaded copies share.
pub struct Code {
    /// Its names and its variables.
    pub outline: Outline,
    /// By each kernel's index among the functions, the kernel once it has been asked for.
    kernels: FxHashMap<usize, OnceLock<Arc<Executable>>>,
}

impl Code {
    /// Code of which no kernel is decoded yet.
    pub fn new(outline: Outline) -> Self {
        let kernels = outline.kernels().map(|(index, _)| (index, OnceLock::new())).collect();
        Self { outline, kernels }
    }

    /// The kernel with `index`, which the first call decodes.
    pub fn kernel(&self, index: usize) -> Result<Arc<Executable>, LoadError> {
        let known = &self.kernels[&index];
        if let Some(kernel) = known.get() {
            return Ok(kernel.clone());
        }
        let kernel = Executable::new(coincide_ptx::decode(&self.outline, index)?);
        Ok(known.get_or_init(|| kernel.into()).clone())
    }
}

/// Gives a `variable` its first value. `addresses` are those of all variables of its program.
pub fn initialise(state: &mut State, variable: &Variable, span: &Span, addresses: &[u64]) {
    state.history.overwrite(span, true);
    state.memory.fill(span.allocation, span.range.clone(), 0);
    state.memory.write(span.allocation, 0, &variable.initial);
    for Pointer { at, variable, offset, mask } in &variable.pointers {
        let address = addresses[*variable].wrapping_add_signed(*offset);
        let bytes = ((address & mask) >> mask.trailing_zeros()).to_le_bytes();
        state.memory.write(span.allocation, at.start, &bytes[..at.len()]);
    }
}

/// The shared memory of a group of `program`, with so many `dynamic` bytes.
pub fn shared_memory(
    Program { kernel, shared: declared, .. }: &Program,
    dynamic: usize,
) -> Vec<Object> {
    let mut shared = Vec::new();
    add_shared(&mut shared, "the dynamic shared memory".into(), dynamic);
    for (slot, (name, bytes)) in declared.iter().enumerate().skip(1) {
        match kernel.shared.binary_search(&slot) {
            Ok(_) => add_shared(&mut shared, variable_name(name).into(), *bytes),
            Err(_) => add_shared(&mut shared, String::new(), 0),
        };
    }
    shared
}

/// Returns the new object's address in the shared space.
fn add_shared(shared: &mut Vec<Object>, name: String, bytes: usize) -> u64 {
    let offset =
        shared.last().map_or(0, |last| last.offset + last.len).next_multiple_of(WIDEST_ACCESS);
    let start = Region::Shared(shared.len()).start();
    shared.push(Object::new(Home::Shared, name.into(), start, offset..offset + bytes));
    address::within(Space::Shared, start)
}

pub struct Module {
    pub code: Arc<Code>,
    /// A buffer for each of the program's variables.
    pub variables: Vec<Handle>,
    addresses: Arc<[u64]>,
}

impl Module {
    pub fn new(device: &Arc<Device>, code: Arc<Code>) -> Result<Self, DeviceError> {
        let (variables, mut buffers, mut spans) = (&code.outline.variables, Vec::new(), Vec::new());
        for variable in variables {
            let kind = if variable.is_constant { Kind::Constant } else { Kind::Device };
            let buffer = Buffer::allocate(device, variable.bytes, kind)?;
            spans.push(buffer.span(variable_name(&variable.name)));
            buffers.push(Handle::new(buffer));
        }
        let mut state = device.state();
        let addresses: Arc<[u64]> =
            spans.iter().map(|span| state.memory.address(span)).collect::<Result<_, _>>()?;
        for (variable, span) in variables.iter().zip(&spans) {
            initialise(&mut state, variable, span, &addresses);
        }
        Ok(Self { code, variables: buffers, addresses })
    }

    /// The task that runs `launch`, whose kernel is `executable`.
    pub fn prepare(
        &self,
        (profile, schedule): (&Profile, Schedule),
        executable: &Arc<Executable>,
        launch: &CheckedLaunch<'_>,
    ) -> Result<Task, DeviceError> {
        let kernel = &executable.program.kernel;
        if let Some(size) = kernel.required_group_size.filter(|size| *size != launch.group_size) {
            return Err(DeviceError::Driver(format!(
                "`{}` must run in groups of {size:?}",
                launch.name
            )));
        }
        let mut shared = shared_memory(&executable.program, launch.shared_bytes);
        let (mut parameters, mut views) =
            (vec![0; kernel.parameters.last().map_or(0, |last| last.range.end)], Vec::new());
        for (position, (arg, program::Parameter { range, .. })) in
            (1..).zip(launch.args.iter().zip(&kernel.parameters))
        {
            let mut set =
                |bytes: &[u8]| parameters[range.clone()].copy_from_slice(&bytes[..range.len()]);
            match arg {
                Arg::Value(bytes) => set(bytes),
                Arg::Buffer(view) if view.is_empty() => {}
                Arg::Buffer(view) => views.push((range.clone(), span_of(view)?)),
                Arg::Address(address) => set(&address.to_le_bytes()),
                Arg::Local(bytes) => {
                    set(&add_shared(
                        &mut shared,
                        format!("the local memory of argument {position}"),
                        *bytes,
                    )
                    .to_le_bytes());
                }
            }
        }
        let place = launch.place();
        let grid = Grid {
            name: launch.name.to_owned(),
            executable: executable.clone(),
            parameters,
            variables: self.addresses.clone(),
            groups: launch.groups,
            shape: Shape { group_size: launch.group_size, all_groups: place.all_groups },
            first_group: place.first_group,
            presented: launch.slice,
            dimensions: launch.dimensions,
            global_offset: launch.global_offset,
            shared,
            sub_group_width: profile.sub_group_width as usize,
            resident_groups: profile.resident_groups as usize,
            devices: u64::MAX,
            schedule,
        };
        Ok(Task::Launch(grid.into(), views))
    }
}

/// The signature and the limits of the kernel of `program`, on the hardware of `profile`.
pub fn kernel_info(Program { kernel, shared, .. }: &Program, profile: &Profile) -> KernelInfo {
    let sizes = kernel.required_group_size.or(kernel.max_group_size);
    let limit = sizes.map_or(u32::MAX, |sizes| sizes.into_iter().fold(1, u32::saturating_mul));
    KernelInfo::new(
        kernel.parameters.iter().map(parameter).collect(),
        limit.min(profile.max_group_size),
        kernel.shared.iter().map(|&slot| shared[slot].1).sum(),
    )
}

fn parameter(declared: &program::Parameter) -> Parameter {
    let bytes = declared.range.len();
    match (declared.pointee, declared.scalar.map(|ty| ty.class)) {
        (_, None) => Parameter::Value(Some(bytes)),
        (Some(Space::Shared), _) => Parameter::Local,
        (Some(_), _) => Parameter::Buffer,
        (None, Some(Class::Unsigned | Class::Bits)) if bytes == 8 => Parameter::BufferOrValue,
        (None, Some(Class::Unsigned | Class::Signed)) => Parameter::Integer(bytes),
        (None, Some(Class::Float)) => Parameter::Float(bytes),
        (None, _) => Parameter::Value(Some(bytes)),
    }
}

/// A function's `static` variable without the function, which NVIDIA's compilers write as
/// `_ZZ...E4tile` and clang as `scan_$_tile`.
pub fn variable_name(symbol: &str) -> &str {
    let ends = symbol.match_indices('E').filter(|_| symbol.starts_with("_ZZ"));
    let mut own_names = ends.filter_map(|(at, _)| {
        let name = symbol[at + 1..].trim_start_matches(|next: char| next.is_ascii_digit());
        (symbol[at + 1..symbol.len() - name.len()].parse() == Ok(name.len())).then_some(name)
    });
    own_names.next().or(symbol.rsplit("_$_").next()).unwrap_or(symbol)
}
