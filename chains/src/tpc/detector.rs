//! The geometry, the field and the cluster errors. Lengths are in cm.

use bytemuck::{Pod, Zeroable};

pub const SECTORS: i32 = 36;
pub const SECTORS_PER_SIDE: i32 = 18;
pub const ROWS: i32 = 152;
pub const DRIFT_LENGTH: f32 = 249.725;
/// The tangent of half a sector's angle.
pub const EDGE_SLOPE: f32 = 0.176_326_98;
/// In kG.
pub const NOMINAL_FIELD: f32 = 5.00668;
/// The curvature, in 1/cm, of 1 GeV in 1 kG.
pub const CURVATURE: f32 = 2.997_924_6e-4;
/// The squared scattering angle in 1 cm of gas, at βp = 1 GeV.
pub const SCATTERING: f32 = 6.900_322e-9;
pub const PION_MASS_SQUARED: f32 = 0.019_479_785;

/// The flags of a cluster. The last is the chain's own.
pub const EDGE: u32 = 1;
pub const SINGLE_PAD: u32 = 2;
pub const SPLIT: u32 = 4;
pub const SINGLE: u32 = 8;
pub const SHARED: u32 = 16;

/// Of 0°, 10° and so on to 90°.
#[allow(clippy::excessive_precision)]
pub const COSINES: [f64; 10] = [
    1.0,
    0.984_807_753_012_208,
    0.939_692_620_785_908_4,
    0.866_025_403_784_438_6,
    0.766_044_443_118_978,
    0.642_787_609_686_539_3,
    0.5,
    0.342_020_143_325_668_7,
    0.173_648_177_666_930_35,
    0.0,
];

/// The cosine of this many times 10°.
pub fn cosine(tens: i32) -> f64 {
    match tens.rem_euclid(36) as usize {
        tens @ 0..=9 => COSINES[tens],
        tens @ 10..=18 => -COSINES[18 - tens],
        tens @ 19..=26 => -COSINES[tens - 18],
        tens => COSINES[36 - tens],
    }
}

/// The x of a pad row, and the height of its pads.
pub fn row(row: i32) -> (f64, f64) {
    let (first, x, height) = match row {
        ..63 => (0, 85.225, 0.75),
        63..97 => (63, 135.2, 1.0),
        97..127 => (97, 171.4, 1.2),
        _ => (127, 209.65, 1.5),
    };
    (x + height * f64::from(row - first), height)
}

/// The chain's conditions.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Detector {
    cosines: [f32; 36],
    row_x: [f32; ROWS as usize],
    pad_height: [f32; ROWS as usize],
    /// A track's curvature is -q times this.
    pub b: f32,
    /// The field over the nominal one.
    field_ratio: f32,
    /// Whether the rules that go beyond the original's apply.
    extended: u32,
}

impl Detector {
    pub fn new(field: f32, is_extended: bool) -> Self {
        Self {
            cosines: std::array::from_fn(|tens| cosine(tens as i32) as f32),
            row_x: std::array::from_fn(|number| row(number as i32).0 as f32),
            pad_height: std::array::from_fn(|number| row(number as i32).1 as f32),
            b: CURVATURE * field,
            field_ratio: field.abs() / NOMINAL_FIELD,
            extended: is_extended.into(),
        }
    }

    /// From a kernel's argument.
    pub fn of(words: &[u32]) -> &Self {
        &bytemuck::cast_slice(words)[0]
    }

    pub fn is_extended(&self) -> bool {
        self.extended != 0
    }

    pub fn row_x(&self, row: i32) -> f32 {
        self.row_x[row as usize]
    }

    /// A vector in a frame that is turned by this many times 10°, from -36 on.
    pub fn turned(&self, [x, y]: [f32; 2], tens: i32) -> [f32; 2] {
        let (cos, sin) =
            (self.cosines[(tens + 36) as usize % 36], self.cosines[(tens + 63) as usize % 36]);
        [x * cos + y * sin, y * cos - x * sin]
    }

    /// The size of a q in the nominal field that curves as much as this one does here.
    pub fn softness(&self, q: f32) -> f32 {
        q.abs() * self.field_ratio
    }

    /// The fewest clusters of a track.
    pub fn min_length(&self, q: f32) -> i32 {
        match self.softness(q) {
            softness if softness > 10.0 => 10,
            softness if softness > 5.0 => 15,
            _ => 29,
        }
    }

    /// The variances in y and z of a cluster, for a track with the slopes `s` and `t`.
    pub fn variances(&self, row: i32, z: f32, flags: u32, s: f32, t: f32) -> [f32; 2] {
        let height = self.pad_height[row as usize];
        let diffusion = (DRIFT_LENGTH - z.abs()).max(0.0) / (DRIFT_LENGTH * height);
        let s2 = (s * s).min(0.9025);
        let angular = 0.0576 * height / (1.0 - s2);
        let mut variances = [
            0.0036 + angular * s2 + 0.0144 * diffusion,
            0.0036 + angular * (t * t) + 0.0225 * diffusion,
        ];
        for (variance, at_edge) in variances.iter_mut().zip([0.35, 0.15]) {
            if flags & EDGE != 0 {
                *variance += at_edge;
            }
            if flags & SINGLE_PAD != 0 {
                *variance += 0.04;
            }
            if flags & (SPLIT | SHARED | SINGLE) != 0 {
                *variance = 3.0 * (*variance + 0.03);
            }
        }
        variances
    }
}

/// The sector this many further round, on the same side, for `steps` from -18 on.
pub fn neighbour(sector: i32, steps: i32) -> i32 {
    side(sector) * SECTORS_PER_SIDE + (sector + steps + SECTORS_PER_SIDE) % SECTORS_PER_SIDE
}

/// 0 for side A, at positive z, and 1 for side C.
pub fn side(sector: i32) -> i32 {
    sector / SECTORS_PER_SIDE
}

/// The angle from one sector's frame to another's, in steps of 10°.
pub fn turn_between(from: i32, to: i32) -> i32 {
    2 * (to % SECTORS_PER_SIDE - from % SECTORS_PER_SIDE)
}
