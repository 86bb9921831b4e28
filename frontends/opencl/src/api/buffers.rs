//! Buffers and sub-buffers, and what all memory objects share.

use coincide_sim::direct::Region;
use opencl_sys::*;

use super::{counts, devices, release, retain, set_destructor};
use crate::call::{Answer, Call, Handler};
use crate::model::memory::{ALIGNMENT, HOST_ACCESS, HOST_POINTER, KERNEL_ACCESS, Memory};
use crate::model::objects::{Context, Handle};
use crate::status::{Outcome, failure, require};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreateBuffer" => Handler::Gives(Some(4), |call| create(call, 1, Vec::new())),
        "clCreateBufferWithProperties" => Handler::Gives(Some(5), |call| {
            properties(call).and_then(|given| create(call, 2, given))
        }),
        "clCreateSubBuffer" => Handler::Gives(Some(4), create_part),
        "clRetainMemObject" => Handler::Plain(retain::<Memory>),
        "clReleaseMemObject" => Handler::Plain(release::<Memory>),
        "clSetMemObjectDestructorCallback" => Handler::Plain(set_destructor::<Memory>),
        "clGetMemObjectInfo" => Handler::Plain(info),
        _ => return None,
    })
}

/// The list in the second argument, which can only be empty.
pub fn properties(call: &mut Call<'_>) -> Outcome<Vec<u64>> {
    let given = call.properties(1)?;
    require(given.len() <= 1, CL_INVALID_PROPERTY, "a memory object has no properties")
        .map(|()| given)
}

/// Refuses `flags` that contradict each other or the `pointer` that comes with them.
pub fn check_flags(flags: cl_mem_flags, pointer: u64) -> Outcome {
    let is_sound = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0
        && [KERNEL_ACCESS, HOST_ACCESS].iter().all(|group| (flags & group).count_ones() <= 1)
        && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & HOST_POINTER == CL_MEM_USE_HOST_PTR);
    require(is_sound, CL_INVALID_VALUE, "its flags are unknown, or exclude each other")?;
    let wants_pointer = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    require(
        wants_pointer == (pointer != 0),
        CL_INVALID_HOST_PTR,
        "a pointer goes with `CL_MEM_USE_HOST_PTR` or `CL_MEM_COPY_HOST_PTR`, and only with those",
    )
}

/// A memory object that messages call a `noun`. Its size and any first contents are those of a region of the `host`.
pub fn allocate(
    call: &mut Call<'_>,
    noun: &str,
    flags: cl_mem_flags,
    host: Region,
) -> Outcome<Memory> {
    let (len, profile) = (host.bytes(), &call.model.settings.profile);
    let no_room = || {
        failure(CL_MEM_OBJECT_ALLOCATION_FAILURE, format!("the device has no room for {len} bytes"))
    };
    if len > devices::max_allocation(profile) || call.model.used_bytes + len > profile.global_memory
    {
        return Err(no_room());
    }
    let is_given = host.start != 0;
    require(
        !is_given || call.model.reporter.calls.may_have(host.start, host.reach()),
        CL_INVALID_HOST_PTR,
        "the program has less memory there",
    )?;
    let contents =
        if is_given { call.read_parts(&Vec::from_iter(host.runs()))? } else { Vec::new() };
    let (id, name) = (call.id()?, format!("{noun}#{}", call.model.next_number()));
    let address = call.model.gpu.allocate(len, None, name.clone()).map_err(|_| no_room())?;
    if is_given {
        call.model.gpu.set_contents(address, &contents);
    }
    call.model.used_bytes += len;
    let host = if flags & CL_MEM_USE_HOST_PTR == 0 { 0 } else { host.start };
    let flags = if flags & KERNEL_ACCESS == 0 { flags | CL_MEM_READ_WRITE } else { flags };
    Ok(Memory { name, call: id, flags, address, len, origin: address, host, ..Memory::default() })
}

/// A memory object for some bytes of the buffer `parent`, with its own bounds. It inherits the `flags` that it lacks.
pub fn part_of(
    call: &mut Call<'_>,
    (parent, noun): (Handle, &str),
    mut flags: cl_mem_flags,
    (offset, len): (usize, usize),
) -> Outcome<Memory> {
    check_flags(flags & !HOST_POINTER, 0)?;
    let (id, name) = (call.id()?, format!("{noun}#{}", call.model.next_number()));
    let whole = call.model.objects.get::<Memory>(parent)?;
    let is_within = |group: cl_mem_flags, widest: cl_mem_flags, least: cl_mem_flags| {
        whole.flags & group == widest || [0, whole.flags & group, least].contains(&(flags & group))
    };
    let is_narrower = is_within(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)
        && is_within(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS);
    require(
        is_narrower && flags & HOST_POINTER == 0,
        CL_INVALID_VALUE,
        "its flags allow more than its buffer's, or name a pointer",
    )?;
    for group in [KERNEL_ACCESS, HOST_ACCESS, HOST_POINTER] {
        flags |= if flags & group == 0 { whole.flags & group } else { 0 };
    }
    let (start, origin) = (whole.bytes(offset, len)?.start, whole.origin + offset as u64);
    let host = if whole.host == 0 { 0 } else { whole.host + offset as u64 };
    let address = call.model.gpu.open_block((start, len), name.clone(), false);
    let address = address.ok_or_else(|| {
        failure(CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device has no addresses left")
    })?;
    Ok(Memory {
        name,
        call: id,
        flags,
        address,
        len,
        parent,
        offset,
        origin,
        host,
        ..Memory::default()
    })
}

/// Gives the program a new `memory` object, in the context or the buffer of the first argument.
pub fn publish(call: &mut Call<'_>, memory: Memory) -> Handle {
    call.model.gpu.label(memory.address, u64::MAX, u64::from(memory.call) + 1);
    call.model.gpu.permit(memory.address, memory.permission());
    let parent = if memory.parent == 0 { call.word(0) } else { memory.parent };
    call.create(memory, [parent])
}

/// The flags, the size and the pointer start at the argument with this `index`.
fn create(call: &mut Call<'_>, index: usize, properties: Vec<u64>) -> Outcome<Handle> {
    call.object::<Context>(0)?;
    let (flags, len, pointer) = (call.word(index), call.size(index + 1), call.word(index + 2));
    check_flags(flags, pointer)?;
    let most = devices::max_allocation(&call.model.settings.profile);
    require(
        (1..=most).contains(&len),
        CL_INVALID_BUFFER_SIZE,
        "its size is 0, or beyond `CL_DEVICE_MAX_MEM_ALLOC_SIZE`",
    )?;
    let memory = allocate(call, "buffer", flags, Region::linear(pointer, len))?;
    Ok(publish(call, Memory { properties, ..memory }))
}

fn create_part(call: &mut Call<'_>) -> Outcome<Handle> {
    let whole = call.object::<Memory>(0)?;
    require(
        whole.parent == 0 && whole.image.is_none(),
        CL_INVALID_MEM_OBJECT,
        "only a buffer can have sub-buffers",
    )?;
    require(
        call.unsigned(2) == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "the type of sub-buffer is not known",
    )?;
    let [offset, len] = call.value::<[usize; 2]>(3)?;
    require(len > 0, CL_INVALID_BUFFER_SIZE, "its size is 0")?;
    call.object::<Memory>(0)?.bytes(offset, len)?;
    require(
        offset % ALIGNMENT == 0,
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
        "it must start at a multiple of `CL_DEVICE_MEM_BASE_ADDR_ALIGN`",
    )?;
    let memory = part_of(call, (call.word(0), "sub-buffer"), call.word(1), (offset, len))?;
    Ok(publish(call, memory))
}

fn info(call: &mut Call<'_>) -> Outcome {
    let ((references, context), memory) = (counts::<Memory>(call)?, call.object::<Memory>(0)?);
    let answer = match call.unsigned(1) {
        CL_MEM_TYPE => {
            Answer::of(memory.image.as_ref().map_or(CL_MEM_OBJECT_BUFFER, |image| image.kind))
        }
        CL_MEM_FLAGS => Answer::of(memory.flags),
        CL_MEM_SIZE => Answer::of(memory.len),
        CL_MEM_HOST_PTR => Answer::of(memory.host),
        CL_MEM_MAP_COUNT => {
            Answer::of(memory.mappings.iter().filter(|it| it.end.is_none()).count() as u32)
        }
        CL_MEM_REFERENCE_COUNT => Answer::of(references),
        CL_MEM_CONTEXT => Answer::of(context),
        CL_MEM_ASSOCIATED_MEMOBJECT => Answer::of(memory.parent),
        CL_MEM_OFFSET => Answer::of(memory.offset),
        CL_MEM_USES_SVM_POINTER => Answer::truth(false),
        CL_MEM_PROPERTIES => Answer::list(&memory.properties),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}
