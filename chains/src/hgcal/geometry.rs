//! Where the cells are, and which one a point falls in.

use schemars::JsonSchema;
use serde::Deserialize;

use super::cell::{Cell, Cells, Extent};

/// Lengths are in cm.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Geometry {
    pub wafer_size: f32,
    pub wafer_gap: f32,
    /// A row for each U and a column for each V, with (0, 0) in the middle. -1 is no wafer.
    pub wafer_types: Vec<Vec<i32>>,
    pub ee: Layers,
    pub hadronic: Layers,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layers {
    pub layers: usize,
    pub z: Vec<f32>,
}

/// A geometry as the kernels have it.
pub struct Tables {
    pub wafer_size: f32,
    pub wafer_pitch: f32,
    pub shape: [u32; 3],
    pub wafer_type: Vec<i32>,
    pub layer_z: Vec<f32>,
}

impl Tables {
    pub fn new(geometry: &Geometry) -> Self {
        let Geometry { wafer_size, wafer_gap, wafer_types, ee, hadronic } = geometry;
        Self {
            wafer_size: *wafer_size,
            wafer_pitch: wafer_size + wafer_gap,
            shape: [ee.layers, hadronic.layers, wafer_types.len() / 2].map(|count| count as u32),
            wafer_type: wafer_types.concat(),
            layer_z: [&ee.z[..], &hadronic.z].concat(),
        }
    }

    pub fn extent(&self) -> Extent<'_> {
        Extent::new(&self.shape, &self.wafer_type)
    }

    /// The offsets, along one axis, of all cells of a type of wafer.
    pub fn cell_offsets(&self, wafer_type: usize, axis: usize) -> Vec<f32> {
        let cells = Cells::of(wafer_type);
        cells.all().map(|place| cells.offset(place, self.wafer_size)[axis]).collect()
    }

    /// The cell that is nearest to a point of a layer, from 0, unless no wafer is there. In either
    /// endcap the point is given as in the forward one.
    pub fn cell_at(&self, layer: usize, is_backward: bool, [x, y]: [f32; 2]) -> Option<Cell> {
        let (layer, ee_layers, pitch) = (layer as u32, self.shape[0], self.wafer_pitch);
        let is_hadronic = layer >= ee_layers;
        let own_layer = 1 + layer - if is_hadronic { ee_layers } else { 0 };
        let middle = Cell {
            is_hadronic,
            is_backward,
            wafer_type: 0,
            own_layer,
            wafer: [0; 2],
            place: [0; 2],
        };

        let centre = |wafer| Cell { wafer, ..middle }.wafer_centre(pitch);
        let v = (y - centre([0; 2])[1]) / (0.5 * pitch * 3_f32.sqrt());
        let wafer = nearest([x, y], around([0.5 * v - x / pitch, v]), centre)?;
        let wafer_type = self.extent().wafer(wafer)?;

        let (cells, [x, y]) = (Cells::of(wafer_type), [x - centre(wafer)[0], y - centre(wafer)[1]]);
        let (n, k) = (cells.0 as f32, self.wafer_size / (3 * cells.0) as f32);
        let v = (x / k - 1.0) / 1.5 + n;
        let places = around([y / (k * 3_f32.sqrt()) + 0.5 * (v + n), v]);
        let places = places.filter(|&place| cells.contains(place));
        let place = nearest([x, y], places, |place| cells.offset(place, self.wafer_size))?;
        Some(Cell { wafer_type, wafer, place, ..middle })
    }
}

/// The nine points of a lattice around a place in its own coordinates.
fn around(place: [f32; 2]) -> impl Iterator<Item = [i32; 2]> {
    let [u, v] = place.map(|at| i32::from(at.round() as i16));
    (-1..=1).flat_map(move |du| (-1..=1).map(move |dv| [u + du, v + dv]))
}

fn nearest(
    [x, y]: [f32; 2],
    places: impl Iterator<Item = [i32; 2]>,
    centre: impl Fn([i32; 2]) -> [f32; 2],
) -> Option<[i32; 2]> {
    let distances = places.map(|place| {
        let (dx, dy) = (centre(place)[0] - x, centre(place)[1] - y);
        (dx * dx + dy * dy, place)
    });
    distances.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, place)| place)
}
