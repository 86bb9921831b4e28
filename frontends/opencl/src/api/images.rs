//! Creating images, and asking about them.

use coincide_sim::direct::Region;
use opencl_sys::*;

use super::buffers;
use super::devices::{MAX_2D_SIDE, MAX_3D_SIDE, MAX_BUFFER_PIXELS, MAX_LAYERS};
use crate::call::{Answer, Call, Handler};
use crate::model::formats::Format;
use crate::model::memory::{Image, Memory};
use crate::model::objects::{Context, Handle};
use crate::status::{Outcome, failure, require};

/// A `cl_image_desc`, in words.
struct Description {
    kind: cl_mem_object_type,
    /// The width, the height, the depth and the layers.
    sizes: [usize; 4],
    pitches: [usize; 2],
    buffer: Handle,
}

pub fn handler(name: &str) -> Option<Handler> {
    Some(match name {
        "clCreateImage" => Handler::Gives(Some(5), |call| described(call, 1, Vec::new())),
        "clCreateImageWithProperties" => Handler::Gives(Some(6), |call| {
            buffers::properties(call).and_then(|given| described(call, 2, given))
        }),
        "clCreateImage2D" => Handler::Gives(Some(7), |call| {
            let (sizes, pitches) = ([call.size(3), call.size(4), 0, 0], [call.size(5), 0]);
            create(
                call,
                (1, 6),
                Description { kind: CL_MEM_OBJECT_IMAGE2D, sizes, pitches, buffer: 0 },
                Vec::new(),
            )
        }),
        "clCreateImage3D" => Handler::Gives(Some(9), |call| {
            let (sizes, pitches) =
                ([call.size(3), call.size(4), call.size(5), 0], [call.size(6), call.size(7)]);
            require(sizes[2] > 1, CL_INVALID_IMAGE_SIZE, "its depth must be above 1")?;
            create(
                call,
                (1, 8),
                Description { kind: CL_MEM_OBJECT_IMAGE3D, sizes, pitches, buffer: 0 },
                Vec::new(),
            )
        }),
        "clGetSupportedImageFormats" => Handler::Plain(formats),
        "clGetImageInfo" => Handler::Plain(info),
        _ => return None,
    })
}

/// The flags, the format, the description and the pointer start at the argument with this `index`.
fn described(call: &mut Call<'_>, index: usize, properties: Vec<u64>) -> Outcome<Handle> {
    call.object::<Context>(0)?;
    require(call.word(index + 2) != 0, CL_INVALID_IMAGE_DESCRIPTOR, "it has no description")?;
    let [kind, width, height, depth, layers, row, slice, levels_and_samples, buffer] =
        call.value::<[usize; 9]>(index + 2)?;
    require(
        levels_and_samples == 0,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "the device has neither mipmaps nor multisampling",
    )?;
    let description = Description {
        kind: kind as u32,
        sizes: [width, height, depth, layers],
        pitches: [row, slice],
        buffer: buffer as u64,
    };
    create(call, (index, index + 3), description, properties)
}

fn format(call: &mut Call<'_>, index: usize) -> Outcome<Format> {
    require(call.word(index) != 0, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "it has no format")?;
    let codes @ [order, encoding] = call.value::<[u32; 2]>(index)?;
    let is_known = (CL_R..=CL_ABGR).contains(&order)
        && (CL_SNORM_INT8..=CL_UNORM_INT_101010_2).contains(&encoding);
    require(is_known, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "its format is not known")?;
    Format::all()
        .find(|format| format.codes == codes)
        .ok_or_else(|| failure(CL_IMAGE_FORMAT_NOT_SUPPORTED, "the device lacks its format"))
}

/// Two indices give the arguments with the flags, which the format follows, and with the pointer.
fn create(
    call: &mut Call<'_>,
    (flags, pointer): (usize, usize),
    given: Description,
    properties: Vec<u64>,
) -> Outcome<Handle> {
    call.object::<Context>(0)?;
    let (format, flags, pointer) = (format(call, flags + 1), call.word(flags), call.word(pointer));
    buffers::check_flags(flags, pointer)?;
    let (format, Description { kind, sizes: [width, height, depth, layers], pitches, buffer }) =
        (format?, given);
    let (size, most) = match kind {
        CL_MEM_OBJECT_IMAGE1D => ([width, 1, 1], [MAX_2D_SIDE; 3]),
        CL_MEM_OBJECT_IMAGE1D_BUFFER => ([width, 1, 1], [MAX_BUFFER_PIXELS; 3]),
        CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, layers, 1], [MAX_2D_SIDE, MAX_LAYERS, 1]),
        CL_MEM_OBJECT_IMAGE2D => ([width, height, 1], [MAX_2D_SIDE; 3]),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => {
            ([width, height, layers], [MAX_2D_SIDE, MAX_2D_SIDE, MAX_LAYERS])
        }
        CL_MEM_OBJECT_IMAGE3D => ([width, height, depth], [MAX_3D_SIDE; 3]),
        _ => return Err(failure(CL_INVALID_IMAGE_DESCRIPTOR, "its type is not known")),
    };
    require(
        (0..3).all(|axis| (1..=most[axis]).contains(&size[axis])),
        CL_INVALID_IMAGE_SIZE,
        "one of its sizes is 0, or beyond the device's limit",
    )?;
    require(
        buffer == 0 || kind != CL_MEM_OBJECT_IMAGE2D,
        CL_INVALID_OPERATION,
        "the device cannot make a 2D image of another memory object",
    )?;
    require(
        (buffer != 0) == (kind == CL_MEM_OBJECT_IMAGE1D_BUFFER),
        CL_INVALID_IMAGE_DESCRIPTOR,
        "a buffer goes with `CL_MEM_OBJECT_IMAGE1D_BUFFER`, and only with that",
    )?;
    let mut image = Image { kind, format, size, host_pitches: [0; 2], description: 0 };
    let given = image.pitches_for(size, pitches).filter(|own| {
        own[0] % format.pixel_bytes() == 0 && (pointer != 0 || pitches == [0; 2] || buffer != 0)
    });
    let given = given.ok_or_else(|| {
        failure(
            CL_INVALID_IMAGE_DESCRIPTOR,
            "its pitches are too small, or are given without a pointer",
        )
    })?;
    let pixels = image.pixels((pointer, given), [[0; 3], size])?;
    let memory = if buffer == 0 {
        buffers::allocate(call, "image", flags, pixels)?
    } else {
        let whole = call
            .model
            .objects
            .get_in::<Memory>(buffer, call.word(0))
            .ok()
            .filter(|it| it.image.is_none() && it.len >= pixels.bytes());
        require(
            whole.is_some(),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "its buffer is not one of the context's, or is too small",
        )?;
        buffers::part_of(call, (buffer, "image"), flags, (0, pixels.bytes()))?
    };
    image.host_pitches = if memory.host == 0 { image.pitches() } else { given };
    image.description = describe(call, &image, &memory)?;
    Ok(buffers::publish(call, Memory { image: Some(image), properties, ..memory }))
}

/// Writes the `coincide_image` that kernels are given, and returns its address.
fn describe(
    call: &mut Call<'_>,
    Image { format, size, .. }: &Image,
    memory: &Memory,
) -> Outcome<u64> {
    let numbers = [
        size.map(|side| side as u32).as_slice(),
        &format.codes,
        &[format.channels.len() as u32, format.channel_bytes as u32, 0],
    ]
    .concat();
    let bytes = [&memory.address.to_le_bytes(), bytemuck::cast_slice(&numbers)].concat();
    let address =
        call.model.gpu.allocate(bytes.len(), None, format!("the description of {}", memory.name));
    let address =
        address.map_err(|error| failure(CL_MEM_OBJECT_ALLOCATION_FAILURE, error.to_string()))?;
    call.model.gpu.set_contents(address, &bytes);
    Ok(address)
}

fn formats(call: &mut Call<'_>) -> Outcome {
    call.object::<Context>(0)?;
    let flags = call.word(1) & !CL_MEM_KERNEL_READ_AND_WRITE;
    buffers::check_flags(flags, flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR))?;
    require(
        (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&call.unsigned(2)),
        CL_INVALID_VALUE,
        "the type of image is not known",
    )?;
    call.answer_list(3, &Vec::from_iter(Format::all().map(|format| format.codes)))
}

/// The image that `memory` is.
pub fn of(memory: &Memory) -> Outcome<&Image> {
    memory
        .image
        .as_ref()
        .ok_or_else(|| failure(CL_INVALID_MEM_OBJECT, "it is a buffer, and no image"))
}

/// The pixels of the image `memory` that have this origin and this extent.
pub fn pixels(memory: &Memory, place: [[usize; 3]; 2]) -> Outcome<Region> {
    of(memory).and_then(|image| image.pixels((memory.address, image.pitches()), place))
}

fn info(call: &mut Call<'_>) -> Outcome {
    let memory = call.object::<Memory>(0)?;
    let image @ &Image { kind, format, size, .. } = of(memory)?;
    let only_for = |kinds: &[cl_mem_object_type], value: usize| {
        Answer::of(if kinds.contains(&kind) { value } else { 0 })
    };
    let answer = match call.unsigned(1) {
        CL_IMAGE_FORMAT => Answer::of(format.codes),
        CL_IMAGE_ELEMENT_SIZE => Answer::of(format.pixel_bytes()),
        CL_IMAGE_ROW_PITCH => Answer::of(image.host_pitches[0]),
        CL_IMAGE_SLICE_PITCH => Answer::of(image.slice_pitch()),
        CL_IMAGE_WIDTH => Answer::of(size[0]),
        CL_IMAGE_HEIGHT => only_for(
            &[CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D],
            size[1],
        ),
        CL_IMAGE_DEPTH => only_for(&[CL_MEM_OBJECT_IMAGE3D], size[2]),
        CL_IMAGE_ARRAY_SIZE if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY => Answer::of(size[1]),
        CL_IMAGE_ARRAY_SIZE => only_for(&[CL_MEM_OBJECT_IMAGE2D_ARRAY], size[2]),
        CL_IMAGE_BUFFER => Answer::of(memory.parent),
        CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => Answer::of(0_u32),
        _ => return Answer::unknown(),
    };
    call.answer(2, answer)
}
