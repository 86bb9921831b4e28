//! Every form of copy and fill.

use coincide_core::backend::{Finding, FindingKind};
use coincide_sim::direct::Region;

use super::arrays;
use super::devices::device;
use crate::model::Handle;
use crate::status::{Outcome, Status};
use crate::thread::{Caller, Handler, Side};

/// The values of `cudaMemcpyKind`.
const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const DEFAULT: u32 = 4;

/// Where a copy reads and writes.
pub type Ends = [Region; 2];
type Filling = (Region, Vec<u8>);

/// In each, the number is the index of the argument that the form with `Async` has its stream in.
pub fn handler(name: &str) -> Option<Handler> {
    let name = name.replace("Async", "");
    Some(match name.as_str() {
        "cudaMemcpy" => |call| copy(call, 4, |call| linear(call, 0)),
        "cudaMemcpy2D" => |call| copy(call, 7, planar),
        "cudaMemcpy3D" => |call| copy(call, 1, |call| runtime_volume(call, call.word(0))),
        "cudaMemcpyToSymbol" => |call| copy(call, 5, |call| to_symbol(call, 0)),
        "cudaMemcpyFromSymbol" => |call| copy(call, 5, |call| from_symbol(call, 0)),
        "cudaMemcpyPeer" => {
            |call| device(call, 1).and(device(call, 3)).and_then(|_| copy(call, 5, peer))
        }
        "cudaMemcpy3DPeer" => |call| copy(call, 1, peer_volume),
        "cudaMemcpy2DToArray" => |call| {
            copy(call, 8, |call| {
                let to = in_array(call, 0, [call.size(5), call.size(6)])?;
                directed(call, [beside(call, 3, to)?, to], call.unsigned(7))
            })
        },
        "cudaMemcpy2DFromArray" => |call| {
            copy(call, 8, |call| {
                let from = in_array(call, 2, [call.size(5), call.size(6)])?;
                directed(call, [from, beside(call, 0, from)?], call.unsigned(7))
            })
        },
        "cudaMemcpy2DArrayToArray" => |call| {
            copy(call, 0, |call| {
                let extent = [call.size(6), call.size(7)];
                directed(
                    call,
                    [in_array(call, 3, extent)?, in_array(call, 0, extent)?],
                    call.unsigned(8),
                )
            })
        },
        "cudaMemcpyToArray" => |call| {
            copy(call, 6, |call| {
                let [to, from] = arrays::run(
                    call,
                    call.word(0),
                    [call.size(1), call.size(2)],
                    (call.word(3), call.size(4)),
                )?;
                directed(call, [from, to], call.unsigned(5))
            })
        },
        "cudaMemcpyFromArray" => |call| {
            copy(call, 6, |call| {
                let ends = arrays::run(
                    call,
                    call.word(1),
                    [call.size(2), call.size(3)],
                    (call.word(0), call.size(4)),
                )?;
                directed(call, ends, call.unsigned(5))
            })
        },
        "cuMemcpyHtoA_v2" | "cuMemcpyDtoA_v2" => |call| {
            copy(call, 4, |call| {
                let [to, from] = arrays::run(
                    call,
                    call.word(0),
                    [call.size(1), 0],
                    (call.word(2), call.size(3)),
                )?;
                Ok([from, to])
            })
        },
        "cuMemcpyAtoH_v2" | "cuMemcpyAtoD_v2" => |call| {
            copy(call, 4, |call| {
                arrays::run(call, call.word(1), [call.size(2), 0], (call.word(0), call.size(3)))
            })
        },
        "cuMemcpy" => |call| copy(call, 3, |call| directed(call, simple(call, 0), DEFAULT)),
        "cuMemcpyHtoD_v2" => {
            |call| copy(call, 3, |call| directed(call, simple(call, 0), HOST_TO_DEVICE))
        }
        "cuMemcpyDtoH_v2" => {
            |call| copy(call, 3, |call| directed(call, simple(call, 0), DEVICE_TO_HOST))
        }
        "cuMemcpyDtoD_v2" => {
            |call| copy(call, 3, |call| directed(call, simple(call, 0), DEVICE_TO_DEVICE))
        }
        "cuMemcpyPeer" => |call| copy(call, 5, peer),
        "cuMemcpy2D_v2" | "cuMemcpy2DUnaligned_v2" => |call| copy(call, 1, driver_plane),
        "cuMemcpy3D_v2" => |call| copy(call, 1, |call| driver_volume(call, call.word(0))),
        "cudaMemset" | "cuMemsetD8" | "cuMemsetD8_v2" => |call| fill(call, 3, |call| row(call, 1)),
        "cuMemsetD16" | "cuMemsetD16_v2" => |call| fill(call, 3, |call| row(call, 2)),
        "cuMemsetD32" | "cuMemsetD32_v2" => |call| fill(call, 3, |call| row(call, 4)),
        "cudaMemset2D" | "cuMemsetD2D8" | "cuMemsetD2D8_v2" => {
            |call| fill(call, 5, |call| plane(call, 1))
        }
        "cuMemsetD2D16" | "cuMemsetD2D16_v2" => |call| fill(call, 5, |call| plane(call, 2)),
        "cuMemsetD2D32" | "cuMemsetD2D32_v2" => |call| fill(call, 5, |call| plane(call, 4)),
        "cudaMemset3D" => |call| {
            fill(call, 1, |call| {
                let [start, pitch, _, height, width, rows, depth] =
                    std::array::from_fn(|word| call.size(6 + word));
                Ok((
                    volume(start, [0; 3], [pitch, height], [width, rows, depth])?,
                    vec![call.word(0) as u8],
                ))
            })
        },
        "cudaGetSymbolAddress" => {
            |call| call.symbol(call.word(1)).and_then(|(address, _)| call.give(0, address))
        }
        "cudaGetSymbolSize" => {
            |call| call.symbol(call.word(1)).and_then(|(_, size)| call.give(0, size))
        }
        _ => return None,
    })
}

/// The stream of a call, and whether the call is the `Async` form, which has it in the argument `index`.
fn stream_of(call: &mut Caller<'_>, index: usize) -> Outcome<(Handle, bool)> {
    let is_asynchronous = call.entry.name.ends_with("Async");
    Ok((call.stream(if is_asynchronous { call.word(index) } else { 0 })?, is_asynchronous))
}

fn copy(
    call: &mut Caller<'_>,
    stream_index: usize,
    ends: fn(&mut Caller<'_>) -> Outcome<Ends>,
) -> Outcome {
    let ((stream, is_asynchronous), ends) = (stream_of(call, stream_index)?, ends(call)?);
    if is_asynchronous || !call.entry.name.contains("Peer") {
        return call.copy(stream, ends, !is_asynchronous);
    }
    call.copy_between_peers(stream, ends)
}

fn fill(
    call: &mut Caller<'_>,
    stream_index: usize,
    filling: fn(&mut Caller<'_>) -> Outcome<Filling>,
) -> Outcome {
    let ((stream, is_asynchronous), filling) = (stream_of(call, stream_index)?, filling(call)?);
    call.fill(stream, filling, !is_asynchronous)
}

/// Checks `ends` against a `cudaMemcpyKind`. Like a GPU, it lets device memory pass for the host's.
fn directed(call: &mut Caller<'_>, ends: Ends, kind: u32) -> Outcome<Ends> {
    Status::INVALID_DIRECTION.unless(kind <= DEFAULT)?;
    let named = [(DEVICE_TO_HOST, "reads", "source"), (HOST_TO_DEVICE, "writes", "destination")];
    for (region, (own_kind, uses, end)) in ends.iter().zip(named) {
        if [own_kind, DEVICE_TO_DEVICE].contains(&kind)
            && region.bytes() > 0
            && call.side(region, uses)? == Side::Pageable
        {
            return Err(Status::INVALID_VALUE.because(format!(
                "its {end} should be on the device, and is pageable memory of the host"
            )));
        }
    }
    Ok(ends)
}

/// From a destination, a source and a size, which are the arguments from `first` on.
fn simple(call: &Caller<'_>, first: usize) -> Ends {
    [first + 1, first].map(|index| Region::linear(call.word(index), call.size(first + 2)))
}

/// Likewise with a kind after them.
pub fn linear(call: &mut Caller<'_>, first: usize) -> Outcome<Ends> {
    directed(call, simple(call, first), call.unsigned(first + 3))
}

fn peer(call: &mut Caller<'_>) -> Outcome<Ends> {
    directed(
        call,
        [2, 0].map(|index| Region::linear(call.word(index), call.size(4))),
        DEVICE_TO_DEVICE,
    )
}

fn planar(call: &mut Caller<'_>) -> Outcome<Ends> {
    let (width, height) = (call.size(4), call.size(5));
    let end = |index| {
        volume(call.size(index), [0; 3], [call.size(index + 1), height], [width, height, 1])
    };
    directed(call, [end(2)?, end(0)?], call.unsigned(6))
}

/// The part at `position` of memory whose rows have a `pitch`, and whose slices have `height` rows.
fn volume(
    start: usize,
    position: [usize; 3],
    [pitch, height]: [usize; 2],
    extent: [usize; 3],
) -> Outcome<Region> {
    let is_one_row = extent[1] <= 1 && extent[2] <= 1 && position[1..] == [0, 0];
    Status::INVALID_PITCH
        .unless(extent[0] <= pitch || is_one_row && pitch == 0 || extent.contains(&0))?;
    Status::INVALID_VALUE.unless(extent[2] <= 1 || extent[1] <= height)?;
    let pitches = [pitch, pitch.saturating_mul(height)];
    let skipped = position[1..]
        .iter()
        .zip(pitches)
        .fold(position[0], |sum, (count, pitch)| sum.saturating_add(count.saturating_mul(pitch)));
    Ok(Region { start: start.saturating_add(skipped) as u64, extent, pitches })
}

/// The part of an array that the arguments from `first` on name, with a byte and a row.
fn in_array(call: &Caller<'_>, first: usize, [width, height]: [usize; 2]) -> Outcome<Region> {
    arrays::part(
        call,
        call.word(first),
        [call.size(first + 1), call.size(first + 2), 0],
        [width, height, 1],
    )
}

/// The other end of a copy of that `part`, from the pointer and the pitch from `first` on.
fn beside(call: &Caller<'_>, first: usize, part: Region) -> Outcome<Region> {
    volume(call.size(first), [0; 3], [call.size(first + 1), part.extent[1]], part.extent)
}

/// The ends as the runtime's structs describe them, each with an array, a position and a pitched pointer.
/// Where there is an array, the width counts its texels.
fn pitched_ends(call: &Caller<'_>, ends: [&[usize]; 2], mut extent: [usize; 3]) -> Outcome<Ends> {
    let texel_of =
        |words: &[usize]| call.model.allocations.array(words[0] as u64).map(|it| it.format.bytes());
    let texels = Vec::from_iter(ends.into_iter().filter(|words| words[0] != 0).map(texel_of));
    let texel = texels.first().cloned().unwrap_or(Ok(1))?;
    Status::INVALID_VALUE
        .unless(texels.into_iter().all(|other| other.is_ok_and(|other| other == texel)))?;
    extent[0] = extent[0].saturating_mul(texel);
    let end = |words: &[usize]| match words[0] {
        0 => volume(words[4], [words[1], words[2], words[3]], [words[5], words[7]], extent),
        array => arrays::part(
            call,
            array as u64,
            [words[1].saturating_mul(texel), words[2], words[3]],
            extent,
        ),
    };
    Ok([end(ends[0])?, end(ends[1])?])
}

/// From the `cudaMemcpy3DParms` at `address`.
pub fn runtime_volume(call: &mut Caller<'_>, address: u64) -> Outcome<Ends> {
    let words @ [.., width, height, depth, kind]: [usize; 20] = call.read(address)?;
    directed(call, pitched_ends(call, [&words, &words[8..]], [width, height, depth])?, kind as u32)
}

fn peer_volume(call: &mut Caller<'_>) -> Outcome<Ends> {
    let words @ [.., width, height, depth]: [usize; 21] = call.read(call.word(0))?;
    directed(
        call,
        pitched_ends(call, [&words, &words[9..]], [width, height, depth])?,
        DEVICE_TO_DEVICE,
    )
}

/// An end as the driver's structs describe it, whose `words` are a memory type and a host pointer, a device
/// pointer and an array.
fn typed_end(
    call: &Caller<'_>,
    words: &[usize],
    position: [usize; 3],
    layout: [usize; 2],
    extent: [usize; 3],
) -> Outcome<Region> {
    const HOST: u32 = 1;
    const ARRAY: u32 = 3;
    match words[0] as u32 {
        ARRAY => arrays::part(call, words[3] as u64, position, extent),
        HOST => volume(words[1], position, layout, extent),
        _ => volume(words[2], position, layout, extent),
    }
}

/// From a `CUDA_MEMCPY2D`.
fn driver_plane(call: &mut Caller<'_>) -> Outcome<Ends> {
    let words @ [.., width, height]: [usize; 16] = call.read(call.word(0))?;
    let end = |words: &[usize]| {
        typed_end(
            call,
            &words[2..],
            [words[0], words[1], 0],
            [words[6], height],
            [width, height, 1],
        )
    };
    Ok([end(&words)?, end(&words[7..])?])
}

/// From the `CUDA_MEMCPY3D` at `address`.
pub fn driver_volume(call: &mut Caller<'_>, address: u64) -> Outcome<Ends> {
    let words @ [.., width, height, depth]: [usize; 25] = call.read(address)?;
    let end = |words: &[usize]| {
        typed_end(
            call,
            &words[4..],
            [words[0], words[1], words[2]],
            [words[9], words[10]],
            [width, height, depth],
        )
    };
    Ok([end(&words)?, end(&words[11..])?])
}

/// The part of the symbol in the argument `index` that the size and the offset from `sizes` on name.
fn in_symbol(call: &mut Caller<'_>, index: usize, sizes: usize, uses: &str) -> Outcome<Region> {
    let ((start, size), len, offset) =
        (call.symbol(call.word(index))?, call.size(sizes), call.size(sizes + 1));
    if offset.saturating_add(len) <= size {
        return Ok(Region::linear(start + offset as u64, len));
    }
    let name = call.model.allocations.at(start).map_or("", |it| &it.name);
    let message = format!(
        "`{}` {uses} {len} bytes from byte {offset} of `{name}`, which has {size}",
        call.entry.name
    );
    Err(call.blame(
        Finding::new(FindingKind::OutOfBounds, message)
            .with_help("check the offset and the size, which are in bytes"),
        [],
    ))
}

/// From a symbol, a source, a size, an offset and a kind, which are the arguments from `first` on.
pub fn to_symbol(call: &mut Caller<'_>, first: usize) -> Outcome<Ends> {
    let (to, kind) = (in_symbol(call, first, first + 2, "writes")?, call.unsigned(first + 4));
    Status::INVALID_DIRECTION
        .unless([HOST_TO_DEVICE, DEVICE_TO_DEVICE, DEFAULT].contains(&kind))?;
    directed(call, [Region { start: call.word(first + 1), ..to }, to], kind)
}

/// Likewise, with a destination and then a symbol.
pub fn from_symbol(call: &mut Caller<'_>, first: usize) -> Outcome<Ends> {
    let (from, kind) = (in_symbol(call, first + 1, first + 2, "reads")?, call.unsigned(first + 4));
    Status::INVALID_DIRECTION
        .unless([DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT].contains(&kind))?;
    directed(call, [from, Region { start: call.word(first), ..from }], kind)
}

/// Rows of `width` elements, each of which is the low `size` bytes of `value`.
pub fn filling(
    start: usize,
    pitch: usize,
    (value, size): (u32, usize),
    [width, height]: [usize; 2],
) -> Outcome<Filling> {
    Status::INVALID_VALUE.unless([1, 2, 4].contains(&size) && start.is_multiple_of(size))?;
    let width = width.saturating_mul(size);
    let region = volume(
        start,
        [0; 3],
        [if height <= 1 { width } else { pitch }, height],
        [width, height, 1],
    );
    Ok((region.map_err(|_| Status::INVALID_VALUE)?, value.to_le_bytes()[..size].to_vec()))
}

fn row(call: &mut Caller<'_>, size: usize) -> Outcome<Filling> {
    filling(call.size(0), 0, (call.unsigned(1), size), [call.size(2), 1])
}

fn plane(call: &mut Caller<'_>, size: usize) -> Outcome<Filling> {
    filling(call.size(0), call.size(1), (call.unsigned(2), size), [call.size(3), call.size(4)])
}
