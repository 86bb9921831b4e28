//! Mapping and unmapping. As on a GPU with its own memory, the host gets a copy, which goes back when it is unmapped.

use std::sync::Arc;

use coincide_core::backend::{Finding, FindingKind};
use coincide_frontend::findings::Part;
use coincide_sim::direct::{Operation, Region, Staging};
use opencl_sys::*;

use super::{images, transfers};
use crate::call::{Call, Enqueued, Handler};
use crate::model::commands::{Job, Ticket, Use};
use crate::model::memory::{Mapping, Memory, overlap};
use crate::status::{Outcome, failure, require};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clEnqueueMapBuffer" => Handler::Gives(Some(9), map_buffer),
        "clEnqueueMapImage" => Handler::Gives(Some(11), map_image),
        "clEnqueueUnmapMemObject" => Handler::Plain(unmap),
        _ => return None,
    })
}

fn map_buffer(call: &mut Call<'_>) -> Outcome<u64> {
    let on_device = transfers::buffer(call, 1)?.bytes(call.size(4), call.size(5))?;
    let on_host = Region { start: call.view(call.word(1))? + call.word(4), ..on_device };
    map(call, (CL_COMMAND_MAP_BUFFER, 6), on_device, on_host)
}

fn map_image(call: &mut Call<'_>) -> Outcome<u64> {
    let memory = transfers::memory(call, 1)?;
    let (image, place) = (images::of(&memory)?, [call.value(4)?, call.value(5)?]);
    require(
        call.word(6) != 0 && (call.word(7) != 0 || image.slice_pitch() == 0),
        CL_INVALID_VALUE,
        "it has no room for a pitch",
    )?;
    let on_host = image.pixels((call.view(call.word(1))?, image.host_pitches), place)?;
    call.offer(6, &image.host_pitches[..1])?;
    call.offer(7, &[image.slice_pitch()])?;
    map(call, (CL_COMMAND_MAP_IMAGE, 8), images::pixels(&memory, place)?, on_host)
}

/// A use that only keeps the memory object in the second argument alive.
fn held(call: &Call<'_>) -> Vec<Use> {
    vec![Use { memory: call.word(1), bytes: 0..0, writes: false }]
}

/// The third argument says whether it blocks, and the fourth has its flags.
fn map(
    call: &mut Call<'_>,
    (kind, events): (cl_command_type, usize),
    on_device: Region,
    on_host: Region,
) -> Outcome<u64> {
    let (handle, flags) = (
        call.word(1),
        Some(call.word(3)).filter(|&flags| flags != 0).unwrap_or(CL_MAP_READ | CL_MAP_WRITE),
    );
    require(
        flags <= CL_MAP_WRITE_INVALIDATE_REGION,
        CL_INVALID_VALUE,
        "its flags are unknown, or exclude each other",
    )?;
    call.object::<Memory>(1)?.allow_host(flags & CL_MAP_READ != 0, flags != CL_MAP_READ)?;
    let (waits, staging, id) = (call.wait_list(events)?, Staging::default(), call.id()?);
    call.model.mapping_count = call.model.mapping_count.wrapping_add(1);
    let number = call.model.mapping_count;
    let mapping =
        Mapping { number, call: id, on_host, on_device, flags, is_open: false, end: None };
    let memory = call.model.objects.get_mut::<Memory>(handle)?;
    let clashes = |other: &Mapping| {
        other.end.is_none() && other.is_writable() && overlap([other.on_device, on_device])
    };
    let writer = memory.mappings.iter().find(|other| clashes(other)).map(|other| other.call);
    require(
        !(mapping.is_writable() && writer.is_some()),
        CL_INVALID_OPERATION,
        "some of these bytes are mapped for writing already",
    )?;
    memory.mappings.push(mapping);
    if let Some(writer) = writer {
        let message =
            format!("a command maps bytes of `{}` that are mapped for writing", memory.name);
        let parts = [
            Part::Culprit(id, "called"),
            Part::Other(writer, "it was mapped".into()),
            memory.part(),
        ];
        let finding = Finding::new(FindingKind::ApiError, message)
            .with_help("end the first mapping before the second, or read through the first");
        call.model.reporter.add(finding, &parts);
    }
    let download = (flags != CL_MAP_WRITE_INVALIDATE_REGION)
        .then(|| Operation::Download(on_device, staging.clone()));
    let steps =
        download.into_iter().chain([Operation::Host(Job::Map(handle, number, staging))]).collect();
    let asked = Enqueued {
        kind,
        uses: held(call),
        steps,
        blocks: call.unsigned(2) != 0,
        ..Enqueued::default()
    };
    call.enqueue_after(waits, call.word(events + 2), asked).map(|()| on_host.start)
}

fn unmap(call: &mut Call<'_>) -> Outcome {
    let has_own_copy = transfers::memory(call, 1)?.host != 0;
    let (handle, pointer, waits) = (call.word(1), call.word(2), call.wait_list(3)?);
    let mut mappings = call.model.objects.get_mut::<Memory>(handle)?.mappings.iter_mut();
    let mapping =
        mappings.find(|mapping| mapping.on_host.start == pointer && mapping.end.is_none());
    let mapping = mapping.ok_or_else(|| {
        failure(CL_INVALID_VALUE, "its pointer is not that of a mapping of this memory object")
    })?;
    let (ticket, on_host, is_watched) = (
        Arc::<Ticket>::default(),
        mapping.on_host,
        has_own_copy && mapping.is_open && mapping.is_writable(),
    );
    mapping.end = Some(ticket.clone());
    let staging = Staging::default();
    let upload =
        mapping.is_writable().then(|| Operation::Upload(staging.clone(), mapping.on_device));
    let steps = [Operation::Host(Job::Unmap(handle, mapping.number, staging))]
        .into_iter()
        .chain(upload)
        .collect();
    // The program's own pages cannot be closed.
    if is_watched {
        call.watch(on_host, &ticket)?;
    }
    let asked = Enqueued {
        kind: CL_COMMAND_UNMAP_MEM_OBJECT,
        ticket,
        uses: held(call),
        steps,
        ..Enqueued::default()
    };
    call.enqueue_after(waits, call.word(5), asked)?;
    call.follow_mappings(handle)
}
