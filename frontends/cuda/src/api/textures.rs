//! Texture objects and surface objects.

use std::sync::Arc;

use coincide_sim::direct::textures::{ChannelKind, Edge, Image, Layout, Sampler, Texture};

use super::arrays::format_at;
use crate::model::arrays::SURFACE;
use crate::model::properties::{PITCH_ALIGNMENT, ROW_ALIGNMENT, are_within};
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler, Side};
use coincide_sim::direct::Region;

/// The kinds of resource, which both APIs share.
const ARRAY: u32 = 0;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;
/// In the order of `cudaTextureAddressMode`.
const EDGES: [Edge; 4] = [Edge::Wrap, Edge::Clamp, Edge::Mirror, Edge::Border];
/// The bytes that a resource's description has in every version of the runtime API, and of the driver API.
const RESOURCE_BYTES: [usize; 2] = [64, 48];
const SAMPLER_BYTES: usize = 72;

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "cudaCreateTextureObject" | "cuTexObjectCreate" => create_texture,
        "cudaCreateSurfaceObject" | "cuSurfObjectCreate" => |call| {
            let (kind, handle): (u32, _) = (call.read(call.word(1))?, call.read(call.word(1) + 8)?);
            Status::INVALID_VALUE.unless(kind == ARRAY)?;
            let array = call.model.allocations.array(handle)?;
            if array.flags & SURFACE == 0 {
                return Err(Status::INVALID_VALUE
                    .because("the array was not made with `cudaArraySurfaceLoadStore`"));
            }
            add(call, Texture { image: array.image(handle), sampler: None }, Vec::new())
        },
        // A launch keeps the objects that existed when it was made.
        "cudaDestroyTextureObject"
        | "cuTexObjectDestroy"
        | "cudaDestroySurfaceObject"
        | "cuSurfObjectDestroy" => |call| {
            let (context, handle) = (call.context()?, call.word(0));
            let context = call.model.context(context)?;
            Arc::make_mut(&mut context.textures).remove(&handle);
            Status::INVALID_VALUE
                .unless(handle == 0 || context.texture_descriptions.remove(&handle).is_some())
        },
        "cudaGetTextureObjectResourceDesc"
        | "cudaGetSurfaceObjectResourceDesc"
        | "cuTexObjectGetResourceDesc"
        | "cuSurfObjectGetResourceDesc" => |call| describe(call, 0),
        "cudaGetTextureObjectTextureDesc" | "cuTexObjectGetTextureDesc" => |call| describe(call, 1),
        _ => return None,
    })
}

fn add(call: &mut Caller<'_>, texture: Texture, sampler: Vec<u8>) -> Outcome {
    let resource =
        call.read_parts(&[(call.word(1), RESOURCE_BYTES[usize::from(call.is_driver())])])?;
    // As on a GPU, a handle fits in 32 bits.
    let (context, handle) = (call.context()?, u64::from(call.model.new_handle() as u32));
    call.give(0, handle)?;
    let context = call.model.context(context)?;
    Arc::make_mut(&mut context.textures).insert(handle, texture);
    context.texture_descriptions.insert(handle, [resource, sampler]);
    Ok(())
}

/// Gives back the description with `index` that an object was made from.
fn describe(call: &mut Caller<'_>, index: usize) -> Outcome {
    let (context, handle) = (call.context()?, call.word(1));
    let known = call.model.context(context)?.texture_descriptions.get(&handle).cloned();
    let known = known.filter(|known| !known[index].is_empty()).ok_or(Status::INVALID_VALUE)?;
    if known[0].len() != RESOURCE_BYTES[usize::from(call.is_driver())] {
        return Err(unsupported(call, "an object that CUDA's other API has made"));
    }
    call.write(call.word(0), &known[index])
}

fn unsupported(call: &mut Caller<'_>, what: &str) -> crate::status::Failure {
    call.refuse(format!(
        "the program calls `{}` with {what}, which coincide does not support",
        call.entry.name
    ))
}

fn create_texture(call: &mut Caller<'_>) -> Outcome {
    if call.word(3) != 0 {
        return Err(unsupported(call, "a view of its resource"));
    }
    let (kind, words): (u32, [u32; SAMPLER_BYTES / 4]) =
        (call.read(call.word(1))?, call.read(call.word(2))?);
    let (image, mut sampler) = (image(call, kind)?, sampler(call, &words)?);
    let can_normalise = image.format.kind != ChannelKind::Float && image.format.bits < 32;
    if !call.is_driver() {
        Status::INVALID_NORMALISING.unless(
            can_normalise
                || !sampler.normalises_integers
                || image.format.kind == ChannelKind::Float,
        )?;
    }
    sampler.normalises_integers &= can_normalise;
    let gives_floats = sampler.normalises_integers || image.format.kind == ChannelKind::Float;
    Status::INVALID_FILTER.unless(gives_floats || !sampler.is_linear || call.is_driver())?;
    sampler.is_linear &= gives_floats;
    add(call, Texture { image, sampler: Some(sampler) }, bytemuck::bytes_of(&words).into())
}

/// The memory of the resource, which is of this `kind`.
fn image(call: &mut Caller<'_>, kind: u32) -> Outcome<Image> {
    let (resource, start) = (call.word(1), call.read(call.word(1) + 8)?);
    match kind {
        ARRAY => return Ok(call.model.allocations.array(start)?.image(start)),
        LINEAR | PITCHED => {}
        _ => {
            return Err(unsupported(call, "a resource that is neither an array nor linear memory"));
        }
    }
    let format = format_at(call, resource + 16)?;
    let [first, height, pitch]: [usize; 3] =
        call.read(resource + if call.is_driver() { 24 } else { 40 })?;
    let (image, limits): (_, &[_]) = match kind {
        LINEAR => (
            Image {
                start,
                size: [first / format.bytes(), 1, 1],
                pitch: 0,
                format,
                layout: Layout::Linear,
            },
            &[((first / format.bytes()).max(1), 69)],
        ),
        _ => (
            Image {
                start,
                size: [first, height, 1],
                pitch,
                format,
                layout: Layout::Spatial { is_layered: false, is_cube: false },
            },
            &[(first, 70), (height, 71), (pitch, 72)],
        ),
    };
    Status::INVALID_VALUE
        .unless(are_within(&call.model.settings.profile, limits.iter().copied()))?;
    if !(start as usize).is_multiple_of(PITCH_ALIGNMENT)
        || !image.pitch.is_multiple_of(ROW_ALIGNMENT)
    {
        return Err(Status::INVALID_VALUE.because(format!(
            "a texture must start at a multiple of {PITCH_ALIGNMENT} bytes, and its pitch must be one of {ROW_ALIGNMENT}"
        )));
    }
    // A texture may reach beyond its allocation, as long as nothing fetches from there.
    Status::INVALID_VALUE
        .unless(call.side(&Region::linear(start, 1), "reads")? != Side::Pageable)?;
    Ok(image)
}

/// From a `cudaTextureDesc` or a `CUDA_TEXTURE_DESC`.
fn sampler(call: &mut Caller<'_>, words: &[u32; SAMPLER_BYTES / 4]) -> Outcome<Sampler> {
    let flag = |bit: u32| words[4] >> bit & 1;
    let ([normalises, has_normalised, is_srgb, is_seamless], border) = match call.is_driver() {
        true => ([1 - flag(0), flag(1), flag(4), flag(6)], 10),
        false => ([words[4], words[10], words[5], words[17]], 6),
    };
    if is_srgb != 0 || is_seamless != 0 {
        return Err(unsupported(call, "sRGB colours or a seamless cubemap"));
    }
    let edge = |axis: usize| EDGES.get(words[axis] as usize).copied().ok_or(Status::INVALID_VALUE);
    Status::INVALID_VALUE.unless(words[3] <= 1 && normalises <= 1)?;
    Ok(Sampler {
        edges: [edge(0)?, edge(1)?, edge(2)?],
        has_normalised_coordinates: has_normalised != 0,
        is_linear: words[3] == 1,
        normalises_integers: normalises == 1,
        border: std::array::from_fn(|channel| words[border + channel]),
    })
}
