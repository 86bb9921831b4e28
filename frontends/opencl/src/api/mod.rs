//! The entry points. Each module finds the handlers for one part of the API, by their names. An entry point that
//! has no handler is refused by name.

mod buffers;
mod contexts;
mod devices;
mod events;
mod images;
mod kernels;
mod launches;
mod maps;
mod optional;
mod platform;
mod program_info;
mod programs;
mod samplers;
mod transfers;

use coincide_client::Door;
use opencl_sys::*;

use crate::call::{Call, Entries, Handler};
use crate::model::objects::Kind;
use crate::status::{Outcome, require};

const PARTS: [fn(&str) -> Option<Handler>; 14] = [
    buffers::handler,
    contexts::handler,
    devices::handler,
    events::handler,
    images::handler,
    kernels::handler,
    launches::handler,
    maps::handler,
    optional::handler,
    platform::handler,
    program_info::handler,
    programs::handler,
    samplers::handler,
    transfers::handler,
];

pub fn entries() -> Entries {
    let entry = |(number, name)| (number, (name, PARTS.iter().find_map(|part| part(name))));
    Door::OpenCl.entries().map(entry).collect()
}

fn retain<T: Kind>(call: &mut Call<'_>) -> Outcome {
    let handle = call.word(0);
    call.model.objects.counted::<T>(handle).map(|counted| counted.references += 1)
}

fn release<T: Kind>(call: &mut Call<'_>) -> Outcome {
    let handle = call.word(0);
    call.model.objects.release::<T>(handle)
}

/// The references that the program has to the object in the first argument, and that object's context.
fn counts<T: Kind>(call: &mut Call<'_>) -> Outcome<(u32, u64)> {
    let handle = call.word(0);
    call.model.objects.counted::<T>(handle).map(|counted| (counted.references, counted.context))
}

fn set_destructor<T: Kind>(call: &mut Call<'_>) -> Outcome {
    let [handle, function, data] = [0, 1, 2].map(|index| call.word(index));
    let counted = call.model.objects.counted::<T>(handle)?;
    require(function != 0, CL_INVALID_VALUE, "the callback is null")?;
    counted.destructors.push((function, [handle, data, 0]));
    // A command that has yet to run may be all that holds the object.
    call.keep_going()
}

/// Refuses data without a callback. The two are the argument with this `index` and the next.
fn check_notification(call: &Call<'_>, index: usize) -> Outcome {
    require(
        call.word(index) != 0 || call.word(index + 1) == 0,
        CL_INVALID_VALUE,
        "it has data for a callback, and no callback",
    )
}
