//! Launching kernels.

use std::sync::Arc;

use coincide_core::backend::CheckSet;
use coincide_frontend::Event;
use coincide_sim::direct::capture::Origin;
use coincide_sim::direct::{self, Code, MAX_GROUPS, OpenClRange, variable_name};
use opencl_sys::*;

use crate::call::{Call, Enqueued, Handler};
use crate::model::builds::Linked;
use crate::model::commands::{Queue, Use};
use crate::model::memory::Memory;
use crate::model::programs::{Argument, Kernel, Program};
use crate::status::{Outcome, failure, require};

/// The size of group that the driver aims at, if the program leaves that to it.
const USUAL_GROUP_SIZE: usize = 256;
/// The unoptimised build is over ten times as slow. So it tries this many work-items of each kernel, and from then
/// on one in so many.
const FIRST_TRIED: u64 = 1 << 17;
const TRIED_ONE_IN: u64 = 32;

/// The global size, any size of group, and the offset.
type Sizes = (Vec<usize>, Option<Vec<usize>>, Vec<usize>);

pub fn handler(name: &str) -> Option<Handler> {
    Some(Handler::Plain(match name {
        "clEnqueueNDRangeKernel" => range,
        "clEnqueueTask" => |call| {
            kernel(call).and_then(|own| {
                launch(call, own, (CL_COMMAND_TASK, 2), (vec![1], Some(vec![1]), vec![0]))
            })
        },
        _ => return None,
    }))
}

/// The kernel in the second argument, if the queue in the first can run it.
fn kernel(call: &mut Call<'_>) -> Outcome<Kernel> {
    let context = call.context_of::<Queue>(0)?;
    let (kernel, device) = (
        call.model.objects.get_in::<Kernel>(call.word(1), context)?.clone(),
        call.object::<Queue>(0)?.device,
    );
    let attempt = &call.model.objects.get::<Program>(kernel.program)?.attempt;
    require(
        attempt.as_ref().is_some_and(|it| it.devices.contains(&device)),
        CL_INVALID_PROGRAM_EXECUTABLE,
        "the program was not built for the queue's device",
    )?;
    call.note_call(Some(kernel.interface().name.as_str().into())).map(|_| kernel)
}

fn range(call: &mut Call<'_>) -> Outcome {
    let (kernel, count) = (kernel(call)?, call.unsigned(2) as usize);
    require(
        (1..=3).contains(&count),
        CL_INVALID_WORK_DIMENSION,
        "it must have from 1 to 3 dimensions",
    )?;
    let mut given =
        |index| (call.word(index) != 0).then(|| call.list::<usize>(index, count)).transpose();
    let (offset, global, local) =
        (given(3)?.unwrap_or(vec![0; count]), given(4)?.unwrap_or(vec![0; count]), given(5)?);
    launch(call, kernel, (CL_COMMAND_NDRANGE_KERNEL, 6), (global, local, offset))
}

fn in_three(sizes: &[usize], further: usize) -> [usize; 3] {
    std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(further))
}

/// The groups of a launch, and the size of each.
fn shape(
    call: &Call<'_>,
    kernel: &Kernel,
    (global, local, offset): &Sizes,
) -> Outcome<[[u32; 3]; 2]> {
    let (profile, global) = (&call.model.settings.profile, in_three(global, 1));
    let (limits, most) = (
        profile.describe_hardware().max_group_size.map(|limit| limit as usize),
        profile.max_group_size as usize,
    );
    let required = kernel.interface().group_size.map(|sizes| sizes.map(|size| size as usize));
    let mut room = USUAL_GROUP_SIZE.min(most);
    let largest_divisor = |axis: usize| {
        let size = (1..=room.min(limits[axis])).rfind(|size| global[axis] % size == 0).unwrap_or(1);
        room /= size;
        size
    };
    let size = local
        .as_ref()
        .map(|local| in_three(local, 1))
        .or(required)
        .unwrap_or_else(|| std::array::from_fn(largest_divisor));
    let total = size.into_iter().fold(1, usize::saturating_mul);
    if !(1..=most).contains(&total)
        || required.is_some_and(|required| required != size)
        || (0..3).any(|axis| global[axis] % size[axis] != 0)
    {
        let reason = format!(
            "groups of {size:?} must divide {global:?}, have at most {most} work-items, and be any size that the kernel requires"
        );
        return Err(failure(CL_INVALID_WORK_GROUP_SIZE, reason));
    }
    require(
        (0..3).all(|axis| size[axis] <= limits[axis]),
        CL_INVALID_WORK_ITEM_SIZE,
        "a group is beyond `CL_DEVICE_MAX_WORK_ITEM_SIZES`",
    )?;
    require(
        offset.iter().zip(global).all(|(offset, len)| offset.checked_add(len).is_some()),
        CL_INVALID_GLOBAL_OFFSET,
        "its last id does not fit in a `size_t`",
    )?;
    let groups: [usize; 3] = std::array::from_fn(|axis| global[axis] / size[axis]);
    require(
        (groups.into_iter().fold(1, usize::saturating_mul) as u64) < MAX_GROUPS,
        CL_INVALID_GLOBAL_WORK_SIZE,
        "the simulator runs fewer than 2^32 groups",
    )?;
    Ok([groups, size].map(|sizes| sizes.map(|size| size as u32)))
}

/// The arguments as the simulator takes them, and the memory objects among them.
fn arguments(call: &Call<'_>, kernel: &Kernel) -> Outcome<(Vec<direct::Argument>, Vec<Use>)> {
    let (mut arguments, mut uses) = (Vec::new(), Vec::new());
    for (argument, parameter) in kernel.arguments.iter().zip(&kernel.interface().parameters) {
        let problem = |what: &str| {
            failure(CL_INVALID_KERNEL_ARGS, format!("the argument `{}` {what}", parameter.name))
        };
        arguments.push(match argument.as_ref().ok_or_else(|| problem("has not been set"))? {
            Argument::Bytes(bytes) => direct::Argument::Bytes(bytes.clone()),
            Argument::Local(bytes) => direct::Argument::Local(*bytes, parameter.name.clone()),
            &Argument::Memory(handle) => {
                let memory = call
                    .model
                    .objects
                    .get::<Memory>(handle)
                    .map_err(|_| problem("has been released"))?;
                uses.push(Use { memory: handle, bytes: 0..memory.len, writes: false });
                direct::Argument::Bytes(
                    memory
                        .image
                        .as_ref()
                        .map_or(memory.address, |image| image.description)
                        .to_le_bytes()
                        .into(),
                )
            }
        });
    }
    Ok((arguments, uses))
}

/// The addresses of the variables of some code, which its first launch allocates.
fn variables(call: &mut Call<'_>, linked: &Linked) -> Outcome<Arc<[u64]>> {
    if let Some(known) = linked.variables.get() {
        return Ok(known.clone());
    }
    let (gpu, all) = (&mut call.model.gpu, &linked.code.outline.variables);
    let addresses = all.iter().map(|variable| {
        gpu.allocate(variable.bytes.max(1), Some(variable), variable_name(&variable.name).into())
    });
    let addresses: Arc<[u64]> = addresses
        .collect::<Result<_, _>>()
        .map_err(|error| failure(CL_OUT_OF_RESOURCES, error.to_string()))?;
    all.iter()
        .zip(&*addresses)
        .for_each(|(variable, &address)| gpu.initialise(variable, address, &addresses));
    Ok(linked.variables.get_or_init(|| addresses).clone())
}

/// How many groups of a launch its unoptimised build tries.
fn tried_groups(call: &mut Call<'_>, kernel: &Kernel, shape: [[u32; 3]; 2]) -> Outcome<u64> {
    let [groups, size] = shape.map(|sizes| sizes.into_iter().map(u64::from).product::<u64>());
    let profile = &call.model.settings.profile;
    if profile.counts_coverage || profile.further_schedules > 0 {
        return Ok(groups);
    }
    let allowances = &mut call.model.objects.get_mut::<Program>(kernel.program)?.allowances;
    allowances.resize(kernel.executable.kernels.len(), FIRST_TRIED);
    let left = &mut allowances[kernel.index];
    *left += (groups * size).div_ceil(TRIED_ONE_IN);
    // A launch that is too large for the whole allowance leaves half of that to later ones.
    let tried = if groups * size <= *left { groups } else { *left / size / 4 * 2 };
    *left -= tried * size;
    Ok(tried)
}

/// The code of a `kernel`, as an interceptor gets it.
fn describe(kernel: &Kernel) -> (Arc<Code>, Origin) {
    let local_bytes = |argument: &Option<Argument>| match argument {
        &Some(Argument::Local(bytes)) => Some(bytes),
        _ => None,
    };
    let origin = Origin::OpenCl {
        units: kernel.executable.described(),
        types: kernel.interface().parameters.iter().map(|it| it.base_type.clone()).collect(),
        local_bytes: kernel.arguments.iter().map(local_bytes).collect(),
    };
    (kernel.executable.own.code.clone(), origin)
}

fn launch(
    call: &mut Call<'_>,
    kernel: Kernel,
    (kind, events): (cl_command_type, usize),
    sizes: Sizes,
) -> Outcome {
    let ((arguments, uses), waits) = (arguments(call, &kernel)?, call.wait_list(events)?);
    let mut asked = Enqueued { kind, uses, ..Enqueued::default() };
    if sizes.0.contains(&0) {
        return call.enqueue_after(
            waits,
            call.word(events + 2),
            Enqueued { uses: Vec::new(), ..asked },
        );
    }
    let (shape @ [groups, group_size], profile) =
        (shape(call, &kernel, &sizes)?, call.model.settings.profile.clone());
    if kernel.local_bytes() > profile.local_memory {
        let reason = format!(
            "it needs {} bytes of local memory, and the device has {}",
            kernel.local_bytes(),
            profile.local_memory
        );
        return Err(failure(CL_OUT_OF_RESOURCES, reason));
    }
    let (name, tried) = (kernel.interface().name.clone(), tried_groups(call, &kernel, shape)?);
    // The memory must outlive the wait for the compiler.
    asked.uses.iter().for_each(|used| call.model.objects.hold(used.memory));
    let is_tried = profile.checks != CheckSet::NONE || profile.counts_coverage;
    let built =
        if is_tried { call.unlocked(|| kernel.executable.unoptimised(&profile)) } else { None };
    let unoptimised = match built.map(|built| {
        built.as_ref().map_err(Clone::clone).and_then(|linked| Ok((linked.kernel(&name)?, linked)))
    }) {
        Some(Ok((code, linked))) => Some((code, variables(call, linked)?)),
        Some(Err(error)) => {
            call.model.reporter.send(Event::MissingTool(format!(
                "the unoptimised build of `{name}` could not be checked: {error}"
            )));
            None
        }
        None => None,
    };
    let id = call.id()?;
    let description = call.model.reporter.note_launch((id, &name), || describe(&kernel));
    let (dimensions, offset, schedule) =
        (sizes.0.len() as u32, in_three(&sizes.2, 0), call.model.settings.schedule);
    let (range, own) = (
        OpenClRange { name, arguments, groups, group_size, dimensions, offset, schedule },
        variables(call, &kernel.executable.own)?,
    );
    let unoptimised = unoptimised.as_ref().map(|(code, variables)| ((&**code, variables), tried));
    asked.steps.push(call.model.gpu.opencl_launch(
        &range,
        (&kernel.code, &own),
        unoptimised,
        description,
    ));
    let held = Vec::from_iter(asked.uses.iter().map(|used| used.memory));
    let outcome = call.enqueue_after(waits, call.word(events + 2), asked);
    held.into_iter().for_each(|memory| call.model.objects.let_go(memory));
    outcome
}
