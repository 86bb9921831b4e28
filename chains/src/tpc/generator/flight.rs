//! Propagates a particle through the gas. It works in `f64` and in short straight steps, so that it
//! shares no formula with the fit.

use std::sync::LazyLock;

use crate::random::Random;
use crate::tpc::detector::{
    self, DRIFT_LENGTH, EDGE_SLOPE, PION_MASS_SQUARED, ROWS, SCATTERING, SECTORS_PER_SIDE, cosine,
};
use crate::tpc::helix::State;

/// The gas lies between these radii.
const INNER_RADIUS: f64 = 83.0;
const OUTER_RADIUS: f64 = 254.0;
/// Pads end this far short of a sector's edge. It is more than a chord, which is 1 cm.
pub const DEAD_ZONE: f64 = 1.35;
/// A flatter crossing of a row makes no cluster.
const MAX_SINE: f64 = 0.995;

static ROW_X: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..ROWS).map(|row| detector::row(row).0).collect());

/// In the frame of a sector of side A.
#[derive(Clone, Copy)]
pub struct Particle {
    pub sector: i32,
    pub place: [f64; 2],
    pub direction: [f64; 2],
    pub z: f64,
    pub t: f64,
    pub q: f64,
}

/// Where a particle has crossed a pad row.
#[derive(Clone, Copy)]
pub struct Crossing {
    pub sector: i32,
    pub row: i32,
    /// How often its distance from the beam has turned from rising to falling, or back.
    pub leg: i32,
    pub is_outward: bool,
    pub state: State,
}

/// `vector`, turned toward greater y by the angle with this cosine and sine.
pub fn turned([x, y]: [f64; 2], [cos, sin]: [f64; 2]) -> [f64; 2] {
    [x * cos - y * sin, y * cos + x * sin]
}

/// The cosine and sine of the small angle with this sine.
pub fn angle(sine: f64) -> [f64; 2] {
    [(1.0 - sine * sine).sqrt(), sine]
}

impl Particle {
    /// Moves into the frame of the sector that it is in.
    fn settle(&mut self) {
        while self.place[1].abs() > self.place[0] * f64::from(EDGE_SLOPE) + 1e-4 {
            let steps = if self.place[1] > 0.0 { 1 } else { -1 };
            let back = [cosine(2), -f64::from(steps) * cosine(7)];
            (self.place, self.direction) = (turned(self.place, back), turned(self.direction, back));
            self.sector = (self.sector + steps).rem_euclid(SECTORS_PER_SIDE);
        }
    }

    fn scatter(&mut self, random: &mut Random) {
        let secant2 = 1.0 + self.t * self.t;
        let over_p2 = self.q * self.q / secant2;
        let variance = f64::from(SCATTERING)
            * over_p2
            * (1.0 + f64::from(PION_MASS_SQUARED) * over_p2)
            * secant2.sqrt();
        self.direction =
            turned(self.direction, angle((variance * secant2).sqrt() * random.normal()));
        self.t += variance.sqrt() * secant2 * random.normal();
        // The momentum keeps its size.
        self.q *= ((1.0 + self.t * self.t) / secant2).sqrt();
    }

    /// The crossing of `row` on the chord from here along `chord`.
    fn crossing(&self, row: usize, chord: [f64; 2], curvature: f64, leg: i32) -> Option<Crossing> {
        let (x, share) = (ROW_X[row], (ROW_X[row] - self.place[0]) / chord[0]);
        let [c, s] = turned(chord, angle(curvature * (share - 0.5)));
        let sagitta = 0.5 * curvature * share * (1.0 - share);
        let (y, z) =
            (self.place[1] + share * chord[1] - sagitta / chord[0], self.z + share * self.t);
        let is_on_pads = s.abs() <= MAX_SINE
            && y.abs() < x * f64::from(EDGE_SLOPE) - DEAD_ZONE
            && z.abs() < DRIFT_LENGTH.into();
        let [x, y, z, s, t, q] =
            [x, y, z, s * c.signum(), self.t * c.signum(), self.q * c.signum()]
                .map(|value| value as f32);
        let sector = self.sector + if z < 0.0 { SECTORS_PER_SIDE } else { 0 };
        is_on_pads.then_some(Crossing {
            sector,
            row: row as i32,
            leg,
            is_outward: c > 0.0,
            state: State { x, y, z, s, t, q },
        })
    }

    /// Its crossings in order, until it leaves the chamber or has made this many legs.
    pub fn fly(mut self, b: f64, legs: i32, random: &mut Random) -> Vec<Crossing> {
        let (mut crossings, mut leg, mut was_rising) = (Vec::new(), 0, None);
        loop {
            self.settle();
            let [x, y] = self.place;
            let (radius2, is_rising) =
                (x * x + y * y, x * self.direction[0] + y * self.direction[1] >= 0.0);
            leg += i32::from(was_rising.replace(is_rising) == Some(!is_rising));
            if leg == legs
                || radius2 > OUTER_RADIUS * OUTER_RADIUS
                || self.z.abs() > DRIFT_LENGTH.into()
            {
                return crossings;
            }
            if radius2 > INNER_RADIUS * INNER_RADIUS {
                self.scatter(random);
            }
            let curvature = -self.q * b;
            let chord = turned(self.direction, angle(0.5 * curvature));
            let [low, high] = [x.min(x + chord[0]), x.max(x + chord[0])]
                .map(|end| ROW_X.partition_point(|&row| row <= end));
            let start = crossings.len();
            crossings
                .extend((low..high).filter_map(|row| self.crossing(row, chord, curvature, leg)));
            if chord[0] < 0.0 {
                crossings[start..].reverse();
            }
            (self.place, self.direction) =
                ([x + chord[0], y + chord[1]], turned(chord, angle(0.5 * curvature)));
            self.z += self.t * (1.0 + curvature * curvature / 24.0);
        }
    }
}
