//! The formats of images. `images.h` in the simulator has their counterpart for kernels.

use opencl_sys::*;

/// Each order, with the component of a colour that each of its channels holds.
const ORDERS: [(cl_channel_order, &[usize]); 9] = [
    (CL_R, &[0]),
    (CL_A, &[3]),
    (CL_RG, &[0, 1]),
    (CL_RA, &[0, 3]),
    (CL_RGBA, &[0, 1, 2, 3]),
    (CL_BGRA, &[2, 1, 0, 3]),
    (CL_ARGB, &[3, 0, 1, 2]),
    (CL_INTENSITY, &[0]),
    (CL_LUMINANCE, &[0]),
];
/// Each type of channel, with its size and whether kernels see floats.
const TYPES: [(cl_channel_type, usize, bool); 12] = [
    (CL_SNORM_INT8, 1, true),
    (CL_SNORM_INT16, 2, true),
    (CL_UNORM_INT8, 1, true),
    (CL_UNORM_INT16, 2, true),
    (CL_SIGNED_INT8, 1, false),
    (CL_SIGNED_INT16, 2, false),
    (CL_SIGNED_INT32, 4, false),
    (CL_UNSIGNED_INT8, 1, false),
    (CL_UNSIGNED_INT16, 2, false),
    (CL_UNSIGNED_INT32, 4, false),
    (CL_HALF_FLOAT, 2, true),
    (CL_FLOAT, 4, true),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    /// The order and the type, as in a `cl_image_format`.
    pub codes: [u32; 2],
    pub channels: &'static [usize],
    pub channel_bytes: usize,
}

impl Format {
    /// All that are supported.
    pub fn all() -> impl Iterator<Item = Self> {
        ORDERS.into_iter().flat_map(|(order, channels)| {
            let is_legal = move |&(_, bytes, is_float): &(_, usize, bool)| match order {
                CL_BGRA | CL_ARGB => bytes == 1,
                CL_INTENSITY | CL_LUMINANCE => is_float,
                _ => true,
            };
            let format = move |(encoding, channel_bytes, _)| Self {
                codes: [order, encoding],
                channels,
                channel_bytes,
            };
            TYPES.into_iter().filter(is_legal).map(format)
        })
    }

    pub fn pixel_bytes(&self) -> usize {
        self.channels.len() * self.channel_bytes
    }

    /// The pixel for the bits of a `colour`.
    pub fn encode(&self, colour: [u32; 4]) -> Vec<u8> {
        let most = (1_i64 << (8 * self.channel_bytes)) - 1;
        let channel = |&component: &usize| {
            let (bits, signed) = (colour[component], -most / 2 - 1..=most / 2);
            let steps = |count: i64| (f32::from_bits(bits) * count as f32).round_ties_even() as i64;
            let value = match self.codes[1] {
                CL_SNORM_INT8 | CL_SNORM_INT16 => {
                    steps(most / 2).clamp(*signed.start(), *signed.end())
                }
                CL_UNORM_INT8 | CL_UNORM_INT16 => steps(most).clamp(0, most),
                CL_SIGNED_INT8 | CL_SIGNED_INT16 => {
                    i64::from(bits.cast_signed()).clamp(*signed.start(), *signed.end())
                }
                CL_HALF_FLOAT => half::f16::from_f32(f32::from_bits(bits)).to_bits().into(),
                _ => i64::from(bits).min(most),
            };
            value.to_le_bytes().into_iter().take(self.channel_bytes)
        };
        self.channels.iter().flat_map(channel).collect()
    }
}
