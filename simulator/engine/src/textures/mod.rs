//! Textures and surfaces: the memory that they lie in, and how that is addressed and filtered.

mod addressing;
mod filtering;

use std::sync::Arc;

use coincide_ptx::program::{Boundary, Fetch, Geometry};
use rustc_hash::FxHashMap;

pub(crate) use addressing::{Footprint, MAX_TEXELS};

/// Textures and surfaces, by the handles that kernels know them by.
pub type Textures = Arc<FxHashMap<u64, Texture>>;

/// A texture or a surface.
#[derive(Debug, Clone, Copy)]
pub struct Texture {
    /// Its memory.
    pub image: Image,
    /// How it is read. A surface has none.
    pub sampler: Option<Sampler>,
}

/// Texels in global memory.
#[derive(Debug, Clone, Copy)]
pub struct Image {
    /// The address of the first.
    pub start: u64,
    /// How many there are in a row, how many rows in a slice, and how many slices, layers or faces.
    pub size: [usize; 3],
    /// The bytes from one row to the next.
    pub pitch: usize,
    /// What each holds.
    pub format: TexelFormat,
    /// What kind of resource they make up.
    pub layout: Layout,
}

/// The kind of resource that a texture is made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Linear memory, which is read by index.
    Linear,
    /// An array or pitched memory, which is read by coordinates.
    Spatial {
        /// Whether it has layers.
        is_layered: bool,
        /// Whether it is made of the faces of cubes.
        is_cube: bool,
    },
}

/// What a texel holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TexelFormat {
    /// How a channel's bits are read.
    pub kind: ChannelKind,
    /// The bits of a channel: 8, 16 or 32.
    pub bits: u32,
    /// How many channels there are: 1, 2 or 4.
    pub channels: usize,
}

/// How a channel's bits are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChannelKind {
    /// As a signed integer.
    Signed,
    /// As an unsigned one.
    Unsigned,
    /// As an `f16` or an `f32`.
    Float,
}

/// How a texture is read.
#[derive(Debug, Clone, Copy)]
pub struct Sampler {
    /// What lies beyond the edges, along each axis.
    pub edges: [Edge; 3],
    /// Whether coordinates run from 0 to 1, and not over the texels.
    pub has_normalised_coordinates: bool,
    /// Whether it interpolates between texels.
    pub is_linear: bool,
    /// Whether integers are read as fractions of their range.
    pub normalises_integers: bool,
    /// The bits of each channel at an [`Edge::Border`], as a kernel would get them.
    pub border: [u32; 4],
}

/// What lies beyond an edge of a texture.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    /// The texture again.
    Wrap,
    /// The texel at the edge.
    Clamp,
    /// The texture's mirror image.
    Mirror,
    /// The border's colour.
    Border,
}

/// Why a texture or a surface was not used.
#[derive(Debug, Clone, Copy)]
pub enum TexelMiss {
    /// No texture, or no surface, has this handle.
    Handle(u64),
    /// The fetch is for another kind of resource than the texture has.
    Shape,
    /// The place is outside the surface.
    Outside {
        /// Its byte in a row, its row, and its slice or layer.
        place: [i64; 3],
        /// How many of each there are.
        size: [usize; 3],
    },
}

impl TexelFormat {
    /// The size of a texel.
    pub fn bytes(self) -> usize {
        self.channels * self.bits as usize / 8
    }
}

impl Image {
    /// Whether `fetch` is meant for this kind of resource, and has a coordinate for each of its axes.
    pub(crate) fn suits(&self, Fetch { geometry, is_indexed, .. }: Fetch) -> bool {
        let Geometry { is_layered, axes, is_cube } = geometry;
        let wanted =
            if is_indexed { Layout::Linear } else { Layout::Spatial { is_layered, is_cube } };
        // The last size counts the layers and the faces, if there are any.
        let sizes = &self.size[..if is_layered || is_cube { 2 } else { 3 }];
        self.layout == wanted && sizes.iter().skip(axes).all(|&size| size == 1)
    }

    /// The address of a byte of a row of a slice.
    #[inline]
    pub fn address(&self, [byte, row, slice]: [usize; 3]) -> u64 {
        self.start + ((slice * self.size[1] + row) * self.pitch + byte) as u64
    }

    /// The address of so many `bytes` of a surface, unless the `boundary` leaves the access out.
    pub(crate) fn locate(
        &self,
        geometry: Geometry,
        coordinates: [u32; 4],
        bytes: usize,
        boundary: Boundary,
    ) -> Result<Option<u64>, TexelMiss> {
        let [first, second, third, _] = coordinates.map(|raw| i64::from(raw as i32));
        let place = if geometry.is_layered {
            [second, third, coordinates[0].into()]
        } else {
            [first, second, third]
        };
        let size = [self.size[0] * self.format.bytes(), self.size[1], self.size[2]];
        let last = [
            (size[0] / bytes) as i64 * bytes as i64 - bytes as i64,
            size[1] as i64 - 1,
            size[2] as i64 - 1,
        ];
        let nearest: [i64; 3] = std::array::from_fn(|axis| place[axis].min(last[axis]).max(0));
        match boundary {
            _ if last[0] >= 0 && (nearest == place || boundary == Boundary::Clamp) => {
                Ok(Some(self.address(nearest.map(|index| index as usize))))
            }
            Boundary::Trap => Err(TexelMiss::Outside { place, size }),
            _ => Ok(None),
        }
    }
}
