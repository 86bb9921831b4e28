//! What a fetch makes of its texels. The precision of each format is as measured on an H200.

use std::array::from_fn;

use coincide_ptx::program::Fetch;
use coincide_ptx::types::{Class, Format, Type};
use rustc_apfloat::Round;

use super::addressing::WHOLE;
use super::{ChannelKind, Footprint, MAX_TEXELS, Sampler, TexelFormat};
use crate::arithmetic::narrow;

/// A filter keeps so many more bits of each float than the greatest of them has.
const GUARD_BITS: i32 = 4;

impl TexelFormat {
    fn integer(self) -> Type {
        Type {
            class: if self.kind == ChannelKind::Signed { Class::Signed } else { Class::Unsigned },
            bits: self.bits,
        }
    }

    /// The integer that stands for 1.
    fn unit(self) -> f64 {
        (self.integer().mask() >> u32::from(self.kind == ChannelKind::Signed)) as f64
    }

    /// The number that a channel stands for, if it is read as a float.
    #[inline]
    fn value(self, raw: u32) -> f64 {
        match (self.kind, self.bits) {
            (ChannelKind::Float, 32) => f32::from_bits(raw).into(),
            (ChannelKind::Float, _) => narrow::value(Format::Half, raw.into()),
            _ => self.integer().extend(raw.into()) as i64 as f64 / self.unit(),
        }
    }
}

impl Sampler {
    fn gives_floats(&self, format: TexelFormat) -> bool {
        format.kind == ChannelKind::Float || self.normalises_integers
    }

    /// A channel of the border, as a texel would hold it.
    fn border_channel(&self, format: TexelFormat, channel: usize) -> u32 {
        let value = f64::from(f32::from_bits(self.border[channel]));
        match (format.kind, format.bits) {
            (ChannelKind::Float, 16) => {
                narrow::rounded(Format::Half, value, Round::TowardZero) as u32
            }
            (ChannelKind::Float, _) => self.border[channel],
            _ if self.normalises_integers => {
                let scale = libm::scalbn(1.0, format.bits as i32 + GUARD_BITS);
                format
                    .integer()
                    .saturate(((value * scale).trunc() / scale * format.unit()).round() as i128)
                    as u32
            }
            _ => self.border[channel],
        }
    }

    /// What a kernel gets for one channel of a texel that is not filtered.
    #[inline]
    fn widened(&self, format: TexelFormat, raw: u32) -> u32 {
        match self.gives_floats(format) {
            _ if format.bits == 32 => raw,
            true if format.kind == ChannelKind::Float => (format.value(raw) as f32).to_bits(),
            true => (format.value(raw).max(-1.0) as f32).to_bits(),
            false => format.integer().extend(raw.into()) as u32,
        }
    }

    /// The four registers of a fetch that has read these `texels`.
    #[inline]
    pub(crate) fn result(
        &self,
        format: TexelFormat,
        fetch: Fetch,
        footprint: &Footprint,
        texels: &[[u32; 4]; MAX_TEXELS],
    ) -> [u32; 4] {
        let raw = |corner: usize, channel: usize| match footprint.addresses[corner] {
            Self::NO_ADDRESS if footprint.weights[corner] > 0 => {
                self.border_channel(format, channel)
            }
            _ => texels[corner][channel],
        };
        from_fn(|output| {
            match fetch.gathered_channel.map_or((0, output), |channel| (output, channel)) {
                (_, channel) if channel >= format.channels => 0,
                (_, channel)
                    if self.is_linear && !fetch.is_indexed && fetch.gathered_channel.is_none() =>
                {
                    filtered(format, &footprint.weights, from_fn(|corner| raw(corner, channel)))
                        .to_bits()
                }
                (corner, channel)
                    if self.normalises_integers && fetch.gathered_channel.is_some() =>
                {
                    filtered(
                        format,
                        &from_fn(|own| if own == 0 { WHOLE } else { 0 }),
                        [raw(corner, channel); MAX_TEXELS],
                    )
                    .to_bits()
                }
                (corner, channel) => self.widened(format, raw(corner, channel)),
            }
        })
    }
}

fn filtered(format: TexelFormat, weights: &[u32; MAX_TEXELS], raw: [u32; MAX_TEXELS]) -> f32 {
    let terms = || {
        weights
            .iter()
            .zip(raw)
            .filter(|(weight, _)| **weight > 0)
            .map(|(&weight, raw)| (f64::from(weight) / f64::from(WHOLE), format.value(raw)))
    };
    if format.kind != ChannelKind::Float {
        // Integers are filtered with 16 bits.
        let unit = TexelFormat { bits: 16, ..format }.unit();
        let scale = |value: f64| (value * format.unit()).round() * (unit / format.unit());
        let sum: f64 = terms().map(|(weight, value)| weight * scale(value)).sum();
        return ((sum + 0.5).floor() / unit).max(-1.0) as f32;
    }
    let digits = if format.bits == 32 { 24 } else { 11 };
    let exponent = |value: f64| (value.to_bits() >> 52 & 0x7ff) as i32 - 1022;
    let step_below =
        |value: f64, bits: i32| libm::scalbn(1.0, exponent(value).clamp(-125, 129) - bits);
    let step = step_below(
        terms().fold(0.0, |greatest, (_, value)| value.abs().max(greatest)),
        digits + GUARD_BITS,
    );
    let kept = |value: f64| {
        if value.abs() < f32::MIN_POSITIVE.into() { 0.0 } else { (value / step).trunc() * step }
    };
    let sum: f64 = terms().map(|(weight, value)| weight * kept(value)).sum();
    match format.bits {
        _ if sum.is_nan() => f32::from_bits(u32::MAX >> 1),
        32 => ((sum / step_below(sum, digits)).round() * step_below(sum, digits)) as f32,
        _ => narrow::value(
            Format::Half,
            narrow::rounded(Format::Half, sum, Round::NearestTiesToAway),
        ) as f32,
    }
}
