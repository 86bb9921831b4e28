//! A loaded program with its variables in device memory, and what a launch of it starts from.

use std::sync::Arc;

use coincide_core::backend::{
    Arg, CheckedLaunch, DeviceError, Handle, KernelInfo, Parameter, Schedule,
};
use coincide_core::slicing;
use coincide_engine::machine::{Grid, Shape};
use coincide_engine::memory::{Home, Kind, Object, Span, WIDEST_ACCESS};
use coincide_ptx::address::{self, Region};
use coincide_ptx::debug::SourceVariable;
use coincide_ptx::program::{self, Program, SharedVariable};
use coincide_ptx::types::{Class, Space};
use coincide_ptx::{Pointer, Variable};

use crate::Profile;
use crate::code::Code;
use crate::device::Device;
use crate::handles::{Buffer, span_of};
use crate::kernel::{DEFAULT_STACK_BYTES, Kernel};
use crate::occupancy::Multiprocessor;
use crate::tasks::{State, Task};

/// Gives a `variable` its first value. `addresses` are those of all variables of its program.
pub fn initialise(state: &mut State, variable: &Variable, span: &Span, addresses: &[u64]) {
    state.history.overwrite(span, true);
    state.history.forget_last_change();
    state.memory.fill(span.allocation, span.range.clone(), 0);
    state.memory.write(span.allocation, span.range.start, &variable.initial);
    for Pointer { at, variable, offset, mask } in &variable.pointers {
        let address = addresses[*variable].wrapping_add_signed(*offset);
        let bytes = ((address & mask) >> mask.trailing_zeros()).to_le_bytes();
        state.memory.write(span.allocation, span.range.start + at.start, &bytes[..at.len()]);
    }
}

/// The shared memory of a group of `program`, with so many `dynamic` bytes. No variable is aligned better
/// than on a GPU.
pub fn shared_memory(Program { shared: declared, .. }: &Program, dynamic: usize) -> Vec<Object> {
    let mut shared = Vec::new();
    add_shared(&mut shared, "the dynamic shared memory".into(), dynamic, 0);
    for SharedVariable { name, bytes, skew, .. } in &declared[1..] {
        match *skew {
            Some(skew) => add_shared(&mut shared, variable_name(name).into(), *bytes, skew),
            None => add_shared(&mut shared, String::new(), 0, 0),
        };
    }
    shared
}

/// Adds an object that starts `skew` bytes beyond an aligned place. Returns its address in the shared space.
pub fn add_shared(shared: &mut Vec<Object>, name: String, bytes: usize, skew: usize) -> u64 {
    let offset =
        shared.last().map_or(0, |last| last.offset + last.len).next_multiple_of(WIDEST_ACCESS)
            + skew;
    let start = Region::Shared(shared.len()).start() + skew as u64;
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
            let buffer = Buffer::allocate(device, variable.bytes, kind, variable.skew)?;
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

    /// The task that runs `launch` of `kernel`.
    pub fn prepare(
        &self,
        (profile, schedule): (&Profile, Schedule),
        kernel: &Kernel,
        launch: &CheckedLaunch<'_>,
    ) -> Result<Task, DeviceError> {
        let declared = &kernel.program().kernel;
        if let Some(size) = declared.required_group_size.filter(|size| *size != launch.group_size) {
            return Err(DeviceError::Driver(format!(
                "`{}` must run in groups of {size:?}",
                launch.name
            )));
        }
        let mut shared = shared_memory(kernel.program(), launch.shared_bytes);
        let (mut parameters, mut views) =
            (vec![0; declared.parameters.last().map_or(0, |last| last.range.end)], Vec::new());
        for (position, (arg, program::Parameter { range, .. })) in
            (1..).zip(launch.args.iter().zip(&declared.parameters))
        {
            let mut set =
                |bytes: &[u8]| parameters[range.clone()].copy_from_slice(&bytes[..range.len()]);
            match arg {
                Arg::Value(bytes) => set(bytes),
                Arg::Buffer(view) if view.is_empty() => {}
                Arg::Buffer(view) => views.push((range.clone(), span_of(view)?, view.permission())),
                Arg::Address(address) => set(&address.to_le_bytes()),
                Arg::Local(bytes) => {
                    set(&add_shared(
                        &mut shared,
                        format!("the local memory of argument {position}"),
                        *bytes,
                        0,
                    )
                    .to_le_bytes());
                }
            }
        }
        let place = launch.place();
        let shape = Shape { group_size: launch.group_size, all_groups: place.all_groups };
        let grid = Grid {
            parameters,
            variables: self.addresses.clone(),
            groups: launch.groups,

            first_group: place.first_group,
            presented: launch.slice,
            dimensions: launch.dimensions,
            global_offset: launch.global_offset,
            shared,
            sub_group_width: profile.sub_group_width as usize,
            resident_groups: resident_groups(profile, kernel, launch)? as usize,
            is_cooperative: launch.cooperative,
            stack: kernel.stack_limit(DEFAULT_STACK_BYTES),
            schedule,
            ..Grid::new(launch.name.to_owned(), kernel.executable.clone(), shape)
        };
        Ok(Task::Launch(grid.into(), views))
    }
}

/// How many groups of `launch` run at once. It fails if it is cooperative and has more.
fn resident_groups(
    profile: &Profile,
    kernel: &Kernel,
    launch: &CheckedLaunch<'_>,
) -> Result<u32, DeviceError> {
    let local = launch.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes } else { 0 });
    let (threads, bytes) =
        (launch.group_size.into_iter().product(), launch.shared_bytes + local.sum::<usize>());
    let on_each = || kernel.occupancy(profile, threads, bytes).max(1);
    // A program sizes a cooperative launch by what `coincide run` has told it about the device.
    let reported = launch.cooperative.then(|| Multiprocessor::of(profile).count);
    let resident = profile
        .multiprocessors
        .or(reported)
        .map_or(profile.resident_groups, |count| count * on_each());
    match slicing::count(launch.groups) {
        groups if launch.cooperative && groups > resident.into() => {
            Err(DeviceError::Driver(format!(
                "a cooperative launch of `{}` has {groups} groups, and the device holds {resident} of those at once",
                launch.name
            )))
        }
        _ => Ok(resident),
    }
}

/// The signature and the limits of `kernel`, on the hardware of `profile`.
pub fn kernel_info(kernel: &Kernel, profile: &Profile) -> KernelInfo {
    let parameters = kernel.program().kernel.parameters.iter().map(parameter).collect();
    let mut info = KernelInfo::new(parameters, kernel.max_threads(profile), kernel.shared_bytes);
    let is_limit = info.max_group_size < kernel.launch_bound().min(profile.max_group_size);
    info.limiting_registers = is_limit.then_some(kernel.registers);
    let padding = |source: &Option<SourceVariable>| source.as_ref()?.ty.pointee()?.padding();
    info.padding = kernel.program().functions[0].source_parameters.iter().map(padding).collect();
    info
}

fn parameter(declared: &program::Parameter) -> Parameter {
    let bytes = declared.range.len();
    match (declared.pointee, declared.scalar.map(|ty| ty.class)) {
        (_, None) => Parameter::Value(Some(bytes)),
        (Some(Space::Shared), _) => Parameter::Local,
        (Some(_), _) => Parameter::Buffer,
        (None, Some(Class::Unsigned | Class::Bits)) if bytes == 8 => Parameter::BufferOrValue,
        (None, Some(Class::Unsigned | Class::Signed)) => Parameter::Integer(bytes),
        (None, Some(Class::Float | Class::Narrow(_))) => Parameter::Float(bytes),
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
    // The optimiser splits a struct into variables whose names end in the numbers of its members.
    let is_number = |part: &&str| part.starts_with(|first: char| first.is_ascii_digit());
    let start = symbol.rsplit("_$_").find(|part| !is_number(part));
    own_names.next().or(start).unwrap_or(symbol)
}
