//! Making, describing and freeing arrays, and finding the parts of them that copies use.

use coincide_sim::direct::Region;
use coincide_sim::direct::textures::TexelFormat;

use super::allocations::free;
use crate::model::Handle;
use crate::model::arrays::{
    Array, CUBEMAP, GATHER, LAYERED, SURFACE, channel_description, driver_format, driver_number,
    runtime_format, toggled,
};
use crate::model::memory::Kind;
use crate::model::properties::are_within;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler};

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaMallocArray" => |call| {
            Status::INVALID_VALUE.unless(call.unsigned(4) & (LAYERED | CUBEMAP) == 0)?;
            let format = format_at(call, call.word(1))?;
            create(
                call,
                Array { format, extent: [call.size(2), call.size(3), 0], flags: call.unsigned(4) },
            )
        },
        "cudaMalloc3DArray" => |call| {
            let (format, extent) =
                (format_at(call, call.word(1))?, [6, 7, 8].map(|index| call.size(index)));
            create(call, Array { format, extent, flags: call.unsigned(2) })
        },
        "cuArrayCreate_v2" => |call| {
            let ([width, height], format) =
                (call.read(call.word(1))?, format_at(call, call.word(1) + 16)?);
            create(call, Array { format, extent: [width, height, 0], flags: 0 })
        },
        "cuArray3DCreate_v2" => |call| {
            let (extent, format) = (call.read(call.word(1))?, format_at(call, call.word(1) + 24)?);
            call.read(call.word(1) + 32)
                .and_then(|flags| create(call, Array { format, extent, flags }))
        },
        "cudaFreeArray" | "cuArrayDestroy" => {
            |call| free(call, toggled(call.word(0)), |kind| matches!(kind, Kind::Array(_)))
        }
        "cudaArrayGetInfo" => |call| {
            let Array { format, extent, flags } = call.model.allocations.array(call.word(3))?;
            call.offer(0, channel_description(format))
                .and(call.offer(1, extent))
                .and(call.offer(2, flags))
        },
        "cudaGetChannelDesc" => |call| {
            call.give(0, channel_description(call.model.allocations.array(call.word(1))?.format))
        },
        "cuArrayGetDescriptor_v2" => |call| describe(call, 2),
        "cuArray3DGetDescriptor_v2" => |call| describe(call, 3),
        _ => return None,
    })
}

/// The format that the call's own API describes at `address`.
pub fn format_at(call: &mut Caller<'_>, address: u64) -> Outcome<TexelFormat> {
    let known = match call.is_driver() {
        true => call
            .read(address)
            .map(|[number, channels]: [u32; 2]| driver_format(number, channels))?,
        false => runtime_format(call.read(address)?),
    };
    known.unwrap_or_else(|| {
        let name = call.entry.name;
        Err(call.refuse(format!("the program calls `{name}` with texels that are no plain integers or floats, which coincide does not support")))
    })
}

fn create(
    call: &mut Caller<'_>,
    array @ Array { extent: [width, height, depth], flags, .. }: Array,
) -> Outcome {
    call.refuse_if_unsafe()?;
    if flags > LAYERED | SURFACE | CUBEMAP | GATHER {
        return Err(call.refuse(format!(
            "the program makes an array with the flags {flags:#x}, which coincide does not support"
        )));
    }
    let is_cube = width == height && depth.is_multiple_of(6);
    // The sizes, each with the number of the device's attribute that limits it.
    let sizes: &[(usize, i32)] = match (flags & !SURFACE, height, depth) {
        (0, 0, 0) => &[(width, 21)],
        (0, _, 0) => &[(width, 22), (height, 23)],
        (0, ..) => &[(width, 24), (height, 25), (depth, 26)],
        (GATHER, _, 0) => &[(width, 45), (height, 46)],
        (LAYERED, 0, _) => &[(width, 42), (depth, 43)],
        (LAYERED, ..) => &[(width, 27), (height, 28), (depth, 29)],
        (CUBEMAP, _, 6) if is_cube => &[(width, 52)],
        (both, ..) if both == LAYERED | CUBEMAP && is_cube => &[(width, 53), (depth / 6, 54)],
        _ => &[(0, 21)],
    };
    if !are_within(&call.model.settings.profile, sizes.iter().copied()) {
        return Err(Status::INVALID_VALUE
            .because(format!("no array with these flags can have {:?} texels", array.extent)));
    }
    let image = array.image(0);
    let start = call.allocate(image.pitch * image.size[1] * image.size[2], Kind::Array(array))?;
    call.give(0, toggled(start))
}

/// Gives the driver's description of an array, with so many `axes`.
fn describe(call: &mut Caller<'_>, axes: usize) -> Outcome {
    let Array { format, extent, flags } = call.model.allocations.array(call.word(1))?;
    let rest = [driver_number(format).unwrap_or(0), format.channels as u32, flags];
    call.write(
        call.word(0),
        &[bytemuck::cast_slice(&extent[..axes]), bytemuck::cast_slice(&rest[..axes])].concat(),
    )
}

/// The part of an array that has an `extent` and starts at a `position`. Both count bytes along a row.
pub fn part(
    call: &Caller<'_>,
    handle: Handle,
    position: [usize; 3],
    extent: [usize; 3],
) -> Outcome<Region> {
    let image = call.model.allocations.array(handle)?.image(handle);
    let size = [image.size[0] * image.format.bytes(), image.size[1], image.size[2]];
    if (0..3).any(|axis| position[axis].saturating_add(extent[axis]) > size[axis]) {
        return Err(Status::INVALID_VALUE.because(format!(
            "it copies {extent:?} at {position:?}, and the array has {size:?}, counting bytes along a row"
        )));
    }
    Ok(Region {
        start: image.address(position),
        extent,
        pitches: [image.pitch, image.pitch * size[1]],
    })
}

/// So many bytes of an array's first slice, from a byte of a row on and through the rows after it. The
/// second region is their place in the memory at `other`.
pub fn run(
    call: &mut Caller<'_>,
    handle: Handle,
    [byte, row]: [usize; 2],
    (other, len): (u64, usize),
) -> Outcome<[Region; 2]> {
    let (first, image) = (
        part(call, handle, [byte, row, 0], [0, 1, 1])?,
        call.model.allocations.array(handle)?.image(handle),
    );
    let width = image.size[0] * image.format.bytes();
    Status::INVALID_VALUE.unless(len <= (image.size[1] - row) * width - byte)?;
    if image.pitch == width || byte + len <= width {
        return Ok([first.start, other].map(|start| Region::linear(start, len)));
    } else if byte > 0 || !len.is_multiple_of(width) {
        return Err(call.refuse("the program copies parts of several rows of a surface at once, which coincide does not support".into()));
    }
    let rows = Region { extent: [width, len / width, 1], ..first };
    Ok([rows, Region { start: other, pitches: [width, len], ..rows }])
}
