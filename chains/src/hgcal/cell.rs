//! A silicon cell and its id.

/// Thicknesses of sensor: 120 µm with fine cells, then 200 and 300 µm with coarse ones.
pub const TYPES: usize = 3;
const EE: u32 = 8;
const HADRONIC: u32 = 9;

/// A rechit's flags: good, or else the first part of its id that is impossible.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    Good = 1,
    BadDetector = 2,
    BadType = 4,
    BadLayer = 8,
    BadWafer = 16,
    BadCell = 32,
}

/// The part of the geometry that says which cells there are.
#[derive(Clone, Copy)]
pub struct Extent<'a> {
    /// Of EE, and of the hadronic silicon.
    layers: [u32; 2],
    wafer_reach: i32,
    wafer_type: &'a [i32],
}

impl<'a> Extent<'a> {
    /// From the conditions' arrays of these names.
    pub fn new(shape: &[u32], wafer_type: &'a [i32]) -> Self {
        Self { layers: [shape[0], shape[1]], wafer_reach: shape[2] as i32, wafer_type }
    }

    /// The type of the wafer at (U, V), if there is one.
    pub fn wafer(self, place: [i32; 2]) -> Option<usize> {
        let (side, [row, column]) =
            (2 * self.wafer_reach + 1, place.map(|at| at + self.wafer_reach));
        let is_inside = (0..side).contains(&row) && (0..side).contains(&column);
        is_inside.then(|| self.wafer_type[(row * side + column) as usize].try_into().ok())?
    }

    /// The position of a cell's layer among all, from 0.
    pub fn layer(self, cell: &Cell) -> usize {
        (cell.own_layer - 1 + if cell.is_hadronic { self.layers[0] } else { 0 }) as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell {
    pub is_hadronic: bool,
    pub is_backward: bool,
    pub wafer_type: usize,
    /// From 1 in its subdetector.
    pub own_layer: u32,
    /// U and V.
    pub wafer: [i32; 2],
    /// u and v.
    pub place: [i32; 2],
}

impl Cell {
    pub fn decode(id: u32, extent: Extent<'_>) -> Result<Self, Flag> {
        let field = |first: u32, bits: u32| id >> first & ((1 << bits) - 1);
        let signed = |first| field(first, 4) as i32 * if field(first + 4, 1) == 1 { -1 } else { 1 };
        let cell = Self {
            is_hadronic: field(28, 4) == HADRONIC,
            is_backward: field(25, 1) == 1,
            wafer_type: field(26, 2) as usize,
            own_layer: field(20, 5),
            wafer: [signed(10), signed(15)],
            place: [field(0, 5) as i32, field(5, 5) as i32],
        };
        if !matches!(field(28, 4), EE | HADRONIC) {
            Err(Flag::BadDetector)
        } else if cell.wafer_type >= TYPES {
            Err(Flag::BadType)
        } else if !(1..=extent.layers[usize::from(cell.is_hadronic)]).contains(&cell.own_layer) {
            Err(Flag::BadLayer)
        } else if extent.wafer(cell.wafer) != Some(cell.wafer_type) {
            Err(Flag::BadWafer)
        } else if !Cells::of(cell.wafer_type).contains(cell.place) {
            Err(Flag::BadCell)
        } else {
            Ok(cell)
        }
    }

    pub fn id(&self) -> u32 {
        let [wafer_u, wafer_v] = self.wafer.map(|at| at.unsigned_abs() | u32::from(at < 0) << 4);
        (if self.is_hadronic { HADRONIC } else { EE }) << 28
            | (self.wafer_type as u32) << 26
            | u32::from(self.is_backward) << 25
            | self.own_layer << 20
            | wafer_v << 15
            | wafer_u << 10
            | (self.place[1] << 5 | self.place[0]) as u32
    }

    /// The position of its sensor's response: the types of EE, then the hadronic ones.
    pub fn kind(&self) -> usize {
        self.wafer_type + TYPES * usize::from(self.is_hadronic)
    }

    /// The centre of its wafer, as in the forward endcap.
    pub fn wafer_centre(&self, pitch: f32) -> [f32; 2] {
        let ([u, v], radius) = (self.wafer, pitch * (1.0 / 3_f32.sqrt()));
        let shift = match (self.is_hadronic, self.own_layer % 2) {
            (false, _) => 0.0,
            (true, 1) => radius,
            (true, _) => -radius,
        };
        [(v - 2 * u) as f32 * (0.5 * pitch), shift + 1.5 * v as f32 * radius]
    }
}

/// The cells of one type of wafer: a hexagon with this many to a side.
#[derive(Clone, Copy)]
pub struct Cells(pub i32);

impl Cells {
    pub fn of(wafer_type: usize) -> Self {
        Self(if wafer_type == 0 { 12 } else { 8 })
    }

    fn row(self, u: i32) -> std::ops::Range<i32> {
        (u - self.0).max(0)..(u + self.0).min(2 * self.0)
    }

    pub fn contains(self, [u, v]: [i32; 2]) -> bool {
        (0..2 * self.0).contains(&u) && self.row(u).contains(&v)
    }

    /// By u, and then by v.
    pub fn all(self) -> impl Iterator<Item = [i32; 2]> {
        (0..2 * self.0).flat_map(move |u| self.row(u).map(move |v| [u, v]))
    }

    /// A cell's position in [`Cells::all`].
    pub fn rank(self, [u, v]: [i32; 2]) -> usize {
        (0..u).map(|earlier| self.row(earlier).len()).sum::<usize>()
            + (v - self.row(u).start) as usize
    }

    /// A cell's centre, from that of a wafer of this size.
    pub fn offset(self, [u, v]: [i32; 2], wafer_size: f32) -> [f32; 2] {
        let [n, u, v] = [self.0, u, v].map(|count| count as f32);
        let k = wafer_size / (3.0 * n);
        [(1.5 * (v - n) + 1.0) * k, (u - 0.5 * v - 0.5 * n) * (k * 3_f32.sqrt())]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wafer_has_432_or_192_cells_around_its_centre() {
        for (cells, count) in [(Cells::of(0), 432), (Cells::of(2), 192)] {
            assert!(cells.all().map(|place| cells.rank(place)).eq(0..count));
            for axis in 0..2 {
                let sum: f32 = cells.all().map(|place| cells.offset(place, 16.64408)[axis]).sum();
                assert!(sum.abs() < 1e-3, "{sum}");
            }
        }
    }

    #[test]
    fn the_example_id_has_its_fields() {
        let cell = Cell::decode(0x9010_08cf, Extent::new(&[28, 22, 2], &[0; 25])).unwrap();
        let (is_hadronic, is_backward, wafer, place) = (true, false, [2, 0], [15, 6]);
        assert_eq!(
            cell,
            Cell { is_hadronic, is_backward, wafer_type: 0, own_layer: 1, wafer, place }
        );
        assert_eq!(cell.id(), 0x9010_08cf);
    }
}
