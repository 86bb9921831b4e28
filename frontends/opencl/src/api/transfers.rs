//! Reading, writing, copying and filling buffers and images.

use coincide_sim::direct::{Operation, Region, Staging};
use opencl_sys::*;

use super::images;
use crate::call::{Call, Enqueued, Handler};
use crate::model::commands::{Job, Queue, Use};
use crate::model::memory::{Memory, overlap};
use crate::status::{Outcome, failure, require};

/// The bytes of a memory object that a command uses, and the index of the argument that names it.
type End = (usize, Region);

pub fn handler(name: &str) -> Option<Handler> {
    Some(Handler::Plain(match name {
        "clEnqueueReadBuffer" => |call| linear(call, CL_COMMAND_READ_BUFFER),
        "clEnqueueWriteBuffer" => |call| linear(call, CL_COMMAND_WRITE_BUFFER),
        "clEnqueueReadBufferRect" => |call| rectangular(call, CL_COMMAND_READ_BUFFER_RECT),
        "clEnqueueWriteBufferRect" => |call| rectangular(call, CL_COMMAND_WRITE_BUFFER_RECT),
        "clEnqueueReadImage" => |call| of_image(call, CL_COMMAND_READ_IMAGE),
        "clEnqueueWriteImage" => |call| of_image(call, CL_COMMAND_WRITE_IMAGE),
        "clEnqueueCopyBuffer" => copy_buffer,
        "clEnqueueCopyBufferRect" => copy_rectangle,
        "clEnqueueCopyImage" => copy_image,
        "clEnqueueCopyImageToBuffer" => {
            |call| between_kinds(call, (1, [3, 4]), (2, 5), CL_COMMAND_COPY_IMAGE_TO_BUFFER)
        }
        "clEnqueueCopyBufferToImage" => {
            |call| between_kinds(call, (2, [4, 5]), (1, 3), CL_COMMAND_COPY_BUFFER_TO_IMAGE)
        }
        "clEnqueueFillBuffer" => fill_buffer,
        "clEnqueueFillImage" => fill_image,
        "clEnqueueMigrateMemObjects" => migrate,
        _ => return None,
    }))
}

/// The memory object in the argument with this `index`, which must be in the context of the queue in the first.
pub fn memory(call: &mut Call<'_>, index: usize) -> Outcome<Memory> {
    let context = call.context_of::<Queue>(0)?;
    call.model.objects.get_in(call.word(index), context).cloned()
}

/// Likewise for one that must be no image.
pub fn buffer(call: &mut Call<'_>, index: usize) -> Outcome<Memory> {
    let buffer = memory(call, index)?;
    require(buffer.image.is_none(), CL_INVALID_MEM_OBJECT, "it is an image, and no buffer")
        .map(|()| buffer)
}

/// The pixels of the image in one argument, whose origin and extent two further arguments point to.
fn pixels(call: &mut Call<'_>, (index, [origin, extent]): (usize, [usize; 2])) -> Outcome<End> {
    let image = memory(call, index)?;
    images::of(&image)?;
    Ok((index, images::pixels(&image, [call.value(origin)?, call.value(extent)?])?))
}

/// The rectangle from `start` whose origin and extent two arguments point to, with the pitches in a third and the next.
fn rectangle(
    call: &mut Call<'_>,
    start: u64,
    [origin, extent, pitches]: [usize; 3],
) -> Outcome<Region> {
    let (origin, extent) = (call.value::<[usize; 3]>(origin)?, call.value::<[usize; 3]>(extent)?);
    let row = Some(call.size(pitches)).filter(|&given| given != 0).unwrap_or(extent[0]);
    let slice = Some(call.size(pitches + 1))
        .filter(|&given| given != 0)
        .unwrap_or(row.saturating_mul(extent[1]));
    require(
        !extent.contains(&0)
            && row >= extent[0]
            && slice >= row.saturating_mul(extent[1])
            && slice.is_multiple_of(row),
        CL_INVALID_VALUE,
        "the rectangle is empty, or does not fit its pitches",
    )?;
    let offset = origin[2]
        .saturating_mul(slice)
        .saturating_add(origin[1].saturating_mul(row))
        .saturating_add(origin[0]);
    Ok(Region { start: start.saturating_add(offset as u64), extent, pitches: [row, slice] })
}

/// Likewise in the buffer of the argument with this `index`.
fn rectangle_in(call: &mut Call<'_>, index: usize, arguments: [usize; 3]) -> Outcome<End> {
    let buffer = buffer(call, index)?;
    let region = rectangle(call, 0, arguments)?;
    Ok((
        index,
        Region { start: buffer.bytes(region.start as usize, region.reach())?.start, ..region },
    ))
}

fn use_of(call: &Call<'_>, (index, region): End, writes: bool) -> Outcome<Use> {
    Ok(Use { memory: call.word(index), bytes: call.object::<Memory>(index)?.hull(&region), writes })
}

fn linear(call: &mut Call<'_>, kind: cl_command_type) -> Outcome {
    let region = buffer(call, 1)?.bytes(call.size(3), call.size(4))?;
    with_host(call, (kind, 6), region, (call.word(5), Region::linear(call.word(5), region.bytes())))
}

fn rectangular(call: &mut Call<'_>, kind: cl_command_type) -> Outcome {
    let ((_, region), pointer) = (rectangle_in(call, 1, [3, 5, 6])?, call.word(10));
    let host = rectangle(call, pointer, [4, 5, 8])?;
    with_host(call, (kind, 11), region, (pointer, host))
}

fn of_image(call: &mut Call<'_>, kind: cl_command_type) -> Outcome {
    let ((_, region), extent) = (pixels(call, (1, [3, 4]))?, call.value(4)?);
    let pitches = images::of(call.object(1)?)?.pitches_for(extent, [call.size(5), call.size(6)]);
    let pitches =
        pitches.ok_or_else(|| failure(CL_INVALID_VALUE, "a pitch is too small for the region"))?;
    with_host(
        call,
        (kind, 8),
        region,
        (call.word(7), Region { start: call.word(7), pitches, ..region }),
    )
}

/// Moves bytes between the memory object in the second argument and the `host`. The third says whether that blocks.
fn with_host(
    call: &mut Call<'_>,
    (kind, events): (cl_command_type, usize),
    device: Region,
    (pointer, host): (u64, Region),
) -> Outcome {
    require(pointer != 0, CL_INVALID_VALUE, "its pointer is null")?;
    require(
        call.model.reporter.calls.may_have(host.start, host.reach()),
        CL_INVALID_VALUE,
        "the program has less memory there",
    )?;
    let writes = [CL_COMMAND_WRITE_BUFFER, CL_COMMAND_WRITE_BUFFER_RECT, CL_COMMAND_WRITE_IMAGE]
        .contains(&kind);
    call.object::<Memory>(1)?.allow_host(!writes, writes)?;
    let (waits, staging) = (call.wait_list(events)?, Staging::default());
    let mut asked = Enqueued {
        kind,
        uses: vec![use_of(call, (1, device), writes)?],
        blocks: call.unsigned(2) != 0,
        ..Enqueued::default()
    };
    asked.steps = match writes {
        true => vec![
            Operation::Host(Job::Fetch(host, staging.clone(), asked.ticket.clone())),
            Operation::Upload(staging, device),
        ],
        false => vec![
            Operation::Download(device, staging.clone()),
            Operation::Host(Job::Store(staging, host, asked.ticket.clone())),
        ],
    };
    if !asked.blocks {
        call.watch(host, &asked.ticket)?;
    }
    call.enqueue_after(waits, call.word(events + 2), asked)
}

fn copy(
    call: &mut Call<'_>,
    (kind, events): (cl_command_type, usize),
    ends @ [from, to]: [End; 2],
) -> Outcome {
    let in_allocation = |(index, region): End| {
        call.object::<Memory>(index).map(|memory| Region {
            start: memory.in_allocation(&memory.hull(&region)).start,
            ..region
        })
    };
    let [source, target] = ends.map(in_allocation);
    require(
        !overlap([source?, target?]),
        CL_MEM_COPY_OVERLAP,
        "its source and its destination overlap",
    )?;
    let uses = vec![use_of(call, from, false)?, use_of(call, to, true)?];
    call.enqueue(
        events,
        Enqueued { kind, uses, steps: vec![Operation::Copy(from.1, to.1)], ..Enqueued::default() },
    )
}

fn copy_buffer(call: &mut Call<'_>) -> Outcome {
    let (from, to, len) = (buffer(call, 1)?, buffer(call, 2)?, call.size(5));
    copy(
        call,
        (CL_COMMAND_COPY_BUFFER, 6),
        [(1, from.bytes(call.size(3), len)?), (2, to.bytes(call.size(4), len)?)],
    )
}

fn copy_rectangle(call: &mut Call<'_>) -> Outcome {
    let ends @ [(_, from), (_, to)] =
        [rectangle_in(call, 1, [3, 5, 6])?, rectangle_in(call, 2, [4, 5, 8])?];
    let has_one_layout =
        call.word(1) != call.word(2) || (0..2).any(|axis| from.pitches[axis] == to.pitches[axis]);
    require(has_one_layout, CL_INVALID_VALUE, "it gives one buffer two sets of pitches")?;
    copy(call, (CL_COMMAND_COPY_BUFFER_RECT, 10), ends)
}

fn copy_image(call: &mut Call<'_>) -> Outcome {
    let (from, to) = (images::of(&memory(call, 1)?)?.format, images::of(&memory(call, 2)?)?.format);
    require(from == to, CL_IMAGE_FORMAT_MISMATCH, "its images have different formats")?;
    let ends = [pixels(call, (1, [3, 5]))?, pixels(call, (2, [4, 5]))?];
    copy(call, (CL_COMMAND_COPY_IMAGE, 6), ends)
}

/// Copies between an `image` and a buffer. Each is given by the indices of its own argument and of its place.
fn between_kinds(
    call: &mut Call<'_>,
    image: (usize, [usize; 2]),
    (index, offset): (usize, usize),
    kind: cl_command_type,
) -> Outcome {
    let (other, own @ (_, Region { extent, .. })) = (buffer(call, index)?, pixels(call, image)?);
    let start = other.bytes(call.size(offset), own.1.bytes())?.start;
    let dense = (index, Region { start, extent, pitches: [extent[0], extent[0] * extent[1]] });
    copy(call, (kind, 6), if index == 1 { [dense, own] } else { [own, dense] })
}

fn fill(
    call: &mut Call<'_>,
    (kind, events): (cl_command_type, usize),
    region: Region,
    pattern: Vec<u8>,
) -> Outcome {
    let uses = vec![use_of(call, (1, region), true)?];
    call.enqueue(
        events,
        Enqueued {
            kind,
            uses,
            steps: vec![Operation::Fill(region, pattern)],
            ..Enqueued::default()
        },
    )
}

fn fill_buffer(call: &mut Call<'_>) -> Outcome {
    let (buffer, [width, offset, len]) =
        (buffer(call, 1)?, [3, 4, 5].map(|index| call.size(index)));
    let is_whole =
        width.is_power_of_two() && width <= 128 && offset % width == 0 && len % width == 0;
    require(
        is_whole,
        CL_INVALID_VALUE,
        "its pattern must have the size of a type, of which its offset and its size must be multiples",
    )?;
    let pattern = call.list(2, width)?;
    if len == 0 && offset <= buffer.len {
        return call.enqueue(6, Enqueued { kind: CL_COMMAND_FILL_BUFFER, ..Enqueued::default() });
    }
    fill(call, (CL_COMMAND_FILL_BUFFER, 6), buffer.bytes(offset, len)?, pattern)
}

fn fill_image(call: &mut Call<'_>) -> Outcome {
    let ((_, region), colour) = (pixels(call, (1, [3, 4]))?, call.value(2)?);
    let pattern = images::of(call.object(1)?)?.format.encode(colour);
    fill(call, (CL_COMMAND_FILL_IMAGE, 5), region, pattern)
}

/// All devices have one memory, so nothing moves.
fn migrate(call: &mut Call<'_>) -> Outcome {
    let (context, objects) =
        (call.context_of::<Queue>(0)?, call.counted_list(1, CL_INVALID_VALUE)?);
    require(
        !objects.is_empty() && call.word(3) < 2 * CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
        CL_INVALID_VALUE,
        "it names no memory object, or a flag is not known",
    )?;
    objects
        .into_iter()
        .try_for_each(|handle| call.model.objects.get_in::<Memory>(handle, context).map(drop))?;
    call.enqueue(4, Enqueued { kind: CL_COMMAND_MIGRATE_MEM_OBJECTS, ..Enqueued::default() })
}
