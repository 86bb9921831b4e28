//! Contexts and queues.

use coincide_frontend::findings::LaneName;
use opencl_sys::*;

use super::{check_notification, counts, devices, release, retain, set_destructor};
use crate::call::{Answer, Call, Handler};
use crate::model::commands::Queue;
use crate::model::objects::{Context, Handle};
use crate::status::{Outcome, failure, require};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreateContext" => Handler::Gives(Some(5), with_devices),
        "clCreateContextFromType" => Handler::Gives(Some(4), |call| {
            create(call, 2, |call| devices::of_type(call, call.word(1)))
        }),
        "clRetainContext" => Handler::Plain(retain::<Context>),
        "clReleaseContext" => Handler::Plain(release::<Context>),
        "clSetContextDestructorCallback" => Handler::Plain(set_destructor::<Context>),
        "clGetContextInfo" => Handler::Plain(context_info),
        "clCreateCommandQueue" => {
            Handler::Gives(Some(3), |call| create_queue(call, call.word(2), Vec::new()))
        }
        "clCreateCommandQueueWithProperties" => Handler::Gives(Some(3), queue_with_properties),
        "clRetainCommandQueue" => Handler::Plain(retain::<Queue>),
        "clReleaseCommandQueue" => Handler::Plain(release::<Queue>),
        "clGetCommandQueueInfo" => Handler::Plain(queue_info),
        "clFlush" => Handler::Plain(|call| call.object::<Queue>(0).map(drop)),
        "clFinish" => Handler::Plain(finish),
        _ => return None,
    })
}

fn with_devices(call: &mut Call<'_>) -> Outcome<Handle> {
    create(call, 3, |call| {
        let mut given = call.counted_list(1, CL_INVALID_VALUE)?;
        require(!given.is_empty(), CL_INVALID_VALUE, "it names no device")?;
        given.iter().try_for_each(|&device| devices::check(call, device))?;
        let mut seen = Vec::new();
        given.retain(|device| {
            !seen.contains(device) && {
                seen.push(*device);
                true
            }
        });
        Ok(given)
    })
}

/// The argument with the index `notification` is its callback, which is never called.
fn create(
    call: &mut Call<'_>,
    notification: usize,
    devices: fn(&mut Call<'_>) -> Outcome<Vec<Handle>>,
) -> Outcome<Handle> {
    let properties = call.properties(0)?;
    for &[key, value] in properties.as_chunks().0 {
        match key as cl_context_properties {
            CL_CONTEXT_PLATFORM => {
                require(value == call.model.platform, CL_INVALID_PLATFORM, "that is no platform")?
            }
            CL_CONTEXT_INTEROP_USER_SYNC if value <= 1 => {}
            _ => {
                return Err(failure(
                    CL_INVALID_PROPERTY,
                    format!("the property {key:#x} is not supported"),
                ));
            }
        }
    }
    check_notification(call, notification)?;
    let devices = devices(call)?;
    call.model.reporter.note_use();
    Ok(call.create(Context { devices, properties }, []))
}

fn context_info(call: &mut Call<'_>) -> Outcome {
    let ((references, _), context) = (counts::<Context>(call)?, call.object::<Context>(0)?);
    let answer = match call.unsigned(1) {
        CL_CONTEXT_REFERENCE_COUNT => Answer::of(references),
        CL_CONTEXT_NUM_DEVICES => Answer::of(context.devices.len() as u32),
        CL_CONTEXT_DEVICES => Answer::list(&context.devices),
        CL_CONTEXT_PROPERTIES => Answer::list(&context.properties),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}

fn queue_with_properties(call: &mut Call<'_>) -> Outcome<Handle> {
    let (properties, mut flags) = (call.properties(2)?, 0);
    for &[key, value] in properties.as_chunks().0 {
        require(
            key != u64::from(CL_QUEUE_SIZE),
            CL_INVALID_QUEUE_PROPERTIES,
            "the device has no queues of its own",
        )?;
        require(
            key == u64::from(CL_QUEUE_PROPERTIES),
            CL_INVALID_VALUE,
            "a property is not known",
        )?;
        flags = value;
    }
    create_queue(call, flags, properties)
}

fn create_queue(
    call: &mut Call<'_>,
    flags: cl_command_queue_properties,
    properties: Vec<u64>,
) -> Outcome<Handle> {
    let device = call.word(1);
    require(
        call.object::<Context>(0)?.devices.contains(&device),
        CL_INVALID_DEVICE,
        "the context does not have that device",
    )?;
    require(flags < 2 * CL_QUEUE_ON_DEVICE_DEFAULT, CL_INVALID_VALUE, "a flag is not known")?;
    require(
        flags & !devices::QUEUE_FLAGS == 0,
        CL_INVALID_QUEUE_PROPERTIES,
        "the device has no queues of its own",
    )?;
    call.model.queue_count = call.model.queue_count % LaneName::LAST_NUMBER + 1;
    let (name, lane) = (LaneName(call.model.queue_count), call.model.gpu.create_queue());
    Ok(call.create(
        Queue { device, flags, properties, name, lane, barrier: None, open: Vec::new() },
        [call.word(0)],
    ))
}

fn queue_info(call: &mut Call<'_>) -> Outcome {
    let ((references, context), queue) = (counts::<Queue>(call)?, call.object::<Queue>(0)?);
    let answer = match call.unsigned(1) {
        CL_QUEUE_CONTEXT => Answer::of(context),
        CL_QUEUE_DEVICE => Answer::of(queue.device),
        CL_QUEUE_REFERENCE_COUNT => Answer::of(references),
        CL_QUEUE_PROPERTIES => Answer::of(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => Answer::list(&queue.properties),
        CL_QUEUE_DEVICE_DEFAULT => Answer::of(0_u64),
        CL_QUEUE_SIZE => {
            return Err(failure(CL_INVALID_COMMAND_QUEUE, "it is no queue of the device's own"));
        }
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}

fn finish(call: &mut Call<'_>) -> Outcome {
    let commands = call.object::<Queue>(0)?.all();
    // A command that has failed says so through its event.
    call.wait(&commands).or(Ok(()))
}
