//! Which texels a fetch reads, and with what weights.
//!
//! CUDA's guide gives the formulas, and says that weights have 8 bits of fraction. How coordinates and
//! products of weights are rounded is as measured on an H200.

use coincide_ptx::program::Fetch;

use super::{Edge, Image, Sampler};

/// Those of a filter in three dimensions.
pub const MAX_TEXELS: usize = 8;
/// The weight of a texel that is read alone.
pub const WHOLE: u32 = 256;

/// The texels of one fetch. The bits of an index say whether it is the later one along x, y and z.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// [`Sampler::NO_ADDRESS`] for a texel of the border, and for one that has no weight.
    pub addresses: [u64; MAX_TEXELS],
    pub weights: [u32; MAX_TEXELS],
}

impl Edge {
    /// The texel that stands at `index`, unless that is on the border.
    #[inline]
    fn texel(self, index: i64, size: usize) -> Option<usize> {
        let size = size as i64;
        let texel = match self {
            _ if (0..size).contains(&index) => index,
            _ if size == 0 => return None,
            Self::Wrap => index.rem_euclid(size),
            Self::Clamp => index.clamp(0, size - 1),
            Self::Mirror => index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size)),
            Self::Border => return None,
        };
        Some(texel as usize)
    }
}

/// The face of a cube that a direction points to, and the place on that, from 0 to 1.
fn face_of([x, y, z]: [f32; 3]) -> (usize, [f32; 2]) {
    let (axis, major, [s, t]) = match () {
        () if z.abs() >= x.abs().max(y.abs()) => (2, z, [x * z.signum(), -y]),
        () if y.abs() >= x.abs() => (1, y, [x, z * y.signum()]),
        () => (0, x, [-z * x.signum(), -y]),
    };
    (
        2 * axis + usize::from(major < 0.0),
        [s, t].map(|minor| (minor * major.abs().recip() + 1.0) / 2.0),
    )
}

/// Splits a weight by a fraction. A tie goes to the later texel unless `rounds_down`.
#[inline]
fn split(weight: u32, fraction: u32, rounds_down: bool) -> [u32; 2] {
    let later = (weight * fraction + WHOLE / 2 - u32::from(rounds_down)) / WHOLE;
    [weight - later, later]
}

impl Sampler {
    pub(crate) const NO_ADDRESS: u64 = 0;

    /// The first texel along an axis, and the weight of the one after it.
    #[inline]
    fn position(coordinate: f32, size: usize, is_normalised: bool, is_linear: bool) -> (i64, u32) {
        // Every `f32` beyond this is an even whole number, so nothing depends on its size.
        const FAR: f64 = (1 << 25) as f64;
        let is_ordinary = !(coordinate.is_nan() || coordinate.is_subnormal());
        let mut texels = if is_ordinary { f64::from(coordinate).clamp(-FAR, FAR) } else { 0.0 };
        if is_normalised {
            let steps = (size.next_power_of_two() << 8).max(1 << 21) as f64;
            texels = (texels * steps).floor() / steps * size as f64;
        }
        if !is_linear {
            return (texels.floor() as i64, 0);
        }
        let fixed = (texels * f64::from(WHOLE) + 0.5).floor() as i64 - i64::from(WHOLE / 2);
        (fixed >> 8, fixed as u32 % WHOLE)
    }

    /// The texels that `fetch` reads from `image` at these `coordinates`.
    #[inline]
    pub(crate) fn footprint(
        &self,
        image: &Image,
        fetch: Fetch,
        coordinates: [u32; 4],
    ) -> Footprint {
        let (Fetch { geometry, is_indexed, gathered_channel }, mut footprint) =
            (fetch, Footprint::default());
        if is_indexed {
            // Nothing is read beyond linear memory, whatever the edges are.
            if (coordinates[0] as usize) < image.size[0] {
                footprint.addresses[0] =
                    image.address([coordinates[0] as usize * image.format.bytes(), 0, 0]);
                footprint.weights[0] = WHOLE;
            }
            return footprint;
        }
        let faces = if geometry.is_cube { 6 } else { 1 };
        let layer = if geometry.is_layered { coordinates[0] as usize } else { 0 };
        let mut slice = layer.min((image.size[2] / faces).saturating_sub(1)) * faces;
        let mut place = [0, 1, 2]
            .map(|axis| f32::from_bits(coordinates[axis + usize::from(geometry.is_layered)]));
        let mut edges = self.edges;
        if geometry.is_cube {
            let (face, [s, t]) = face_of(place);
            (slice, place) = ((slice + face).min(image.size[2] - 1), [s, t, 0.0]);
        } else if !self.has_normalised_coordinates {
            edges = edges.map(|edge| if edge == Edge::Border { edge } else { Edge::Clamp });
        }
        let (is_normalised, is_linear) = (
            self.has_normalised_coordinates || geometry.is_cube,
            self.is_linear || gathered_channel.is_some(),
        );
        let along = |axis: usize| {
            let (first, fraction) =
                Self::position(place[axis], image.size[axis], is_normalised, is_linear);
            let is_clamped =
                edges[axis] == Edge::Clamp && !(0..image.size[axis] as i64 - 1).contains(&first);
            (
                [first, first + 1].map(|index| edges[axis].texel(index, image.size[axis])),
                if is_clamped { 0 } else { fraction },
            )
        };
        // A texture of one dimension with no layers is a row of a plane, and is read at that row's edge.
        let (columns, x) = along(0);
        let (rows, y) =
            if geometry.is_layered && geometry.axes == 1 { ([Some(0); 2], 0) } else { along(1) };
        let (slices, z) =
            if geometry.axes == 3 && !geometry.is_cube { along(2) } else { ([Some(slice); 2], 0) };
        let mut set = |index: usize, [x, y, z]: [usize; 3], weight: u32| {
            footprint.weights[index] = weight;
            if let (Some(column), Some(row), Some(slice), 1..) =
                (columns[x], rows[y], slices[z], weight)
            {
                footprint.addresses[index] =
                    image.address([column * image.format.bytes(), row, slice]);
            }
        };
        if gathered_channel.is_some() {
            (0..)
                .zip([[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]])
                .for_each(|(index, corner)| set(index, corner, WHOLE));
        } else if !is_linear {
            set(0, [0; 3], WHOLE);
        } else {
            for (k, of_slice) in
                [WHOLE - z, z].into_iter().enumerate().filter(|(_, weight)| *weight > 0)
            {
                for (i, of_column) in split(of_slice, x, false).into_iter().enumerate() {
                    for (j, weight) in split(of_column, y, i == 0).into_iter().enumerate() {
                        set(i + 2 * j + 4 * k, [i, j, k], weight);
                    }
                }
            }
        }
        footprint
    }
}
