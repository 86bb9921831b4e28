//! CUDA's arrays, and the formats of their texels. An array's rows lie one after another in device memory.

use coincide_sim::direct::WIDEST_ACCESS;
use coincide_sim::direct::textures::{ChannelKind, Image, Layout, TexelFormat};

use super::Handle;
use super::memory::{Allocations, Kind};
use crate::status::{Outcome, Status};

/// The flags of an array, which both APIs share.
pub const LAYERED: u32 = 1;
pub const SURFACE: u32 = 2;
pub const CUBEMAP: u32 = 4;
pub const GATHER: u32 = 8;

/// An array's handle is its address with this bit, so that a program cannot use it as a pointer.
const HANDLE_BIT: u64 = 1 << 62;

/// The handle of the array at an address, and the other way round.
pub fn toggled(word: u64) -> u64 {
    if word == 0 { 0 } else { word ^ HANDLE_BIT }
}

/// In the order of `cudaChannelFormatKind`.
const KINDS: [ChannelKind; 3] = [ChannelKind::Signed, ChannelKind::Unsigned, ChannelKind::Float];
/// Each `CUarray_format` that has plain channels.
const DRIVER_FORMATS: [(u32, ChannelKind, u32); 8] = [
    (1, ChannelKind::Unsigned, 8),
    (2, ChannelKind::Unsigned, 16),
    (3, ChannelKind::Unsigned, 32),
    (8, ChannelKind::Signed, 8),
    (9, ChannelKind::Signed, 16),
    (10, ChannelKind::Signed, 32),
    (16, ChannelKind::Float, 16),
    (32, ChannelKind::Float, 32),
];

#[derive(Clone, Copy)]
pub struct Array {
    pub format: TexelFormat,
    /// As the program has given it, with 0 for an axis that it lacks.
    pub extent: [usize; 3],
    pub flags: u32,
}

impl Array {
    /// Its texels, if it has this `handle`.
    pub fn image(self, handle: Handle) -> Image {
        let start = toggled(handle);
        let (size, format) = (self.extent.map(|size| size.max(1)), self.format);
        // A surface can be accessed in units that are wider than its texels.
        let alignment = if self.flags & SURFACE == 0 { 1 } else { WIDEST_ACCESS };
        let layout = Layout::Spatial {
            is_layered: self.flags & LAYERED != 0,
            is_cube: self.flags & CUBEMAP != 0,
        };
        Image {
            start,
            size,
            pitch: (size[0] * format.bytes()).next_multiple_of(alignment),
            format,
            layout,
        }
    }
}

impl Allocations {
    pub fn array(&self, handle: Handle) -> Outcome<Array> {
        match self.live.get(&toggled(handle)).map(|it| &it.kind) {
            Some(&Kind::Array(array)) => Ok(array),
            _ => Err(Status::INVALID_HANDLE.because("that is no array, or it has been freed")),
        }
    }
}

/// From a `cudaChannelFormatDesc`. `None` if its kind is none of the plain ones.
pub fn runtime_format([x, y, z, w, kind]: [u32; 5]) -> Option<Outcome<TexelFormat>> {
    let channels = [x, y, z, w].into_iter().take_while(|&bits| bits == x).count();
    let format = TexelFormat { kind: *KINDS.get(kind as usize)?, bits: x, channels };
    let is_valid = channels != 3
        && driver_number(format).is_some()
        && channel_description(format) == [x, y, z, w, kind];
    Some(Status::INVALID_CHANNELS.unless(is_valid).map(|()| format))
}

/// Likewise from a `CUarray_format` and a number of channels.
pub fn driver_format(number: u32, channels: u32) -> Option<Outcome<TexelFormat>> {
    let (_, kind, bits) = DRIVER_FORMATS.into_iter().find(|&(known, ..)| known == number)?;
    Some(Status::INVALID_VALUE.unless([1, 2, 4].contains(&channels)).map(|()| TexelFormat {
        kind,
        bits,
        channels: channels as usize,
    }))
}

/// The `cudaChannelFormatDesc` of `format`.
pub fn channel_description(TexelFormat { kind, bits, channels }: TexelFormat) -> [u32; 5] {
    let [x, y, z, w] = [0, 1, 2, 3].map(|channel| if channel < channels { bits } else { 0 });
    [x, y, z, w, KINDS.iter().position(|&known| known == kind).unwrap_or(0) as u32]
}

/// The `CUarray_format` of `format`, if there is one.
pub fn driver_number(format: TexelFormat) -> Option<u32> {
    DRIVER_FORMATS
        .into_iter()
        .find(|&(_, kind, bits)| (kind, bits) == (format.kind, format.bits))
        .map(|(number, ..)| number)
}
