//! A helix in a uniform field, and its Kalman filter. These are the twins of
//! `kernels-cl/tpc/helix.cl`.

use bytemuck::{Pod, Zeroable};
use coincide_core::table::Column;

use super::detector::{Detector, PION_MASS_SQUARED, SCATTERING};
use crate::records::{Record, nested, records};

/// The largest sine of a track's angle to the x axis.
pub const MAX_SINE: f32 = 0.999;

/// The parameters, as rows and columns of a covariance.
pub const Y: usize = 0;
pub const Z: usize = 1;
pub const S: usize = 2;
pub const T: usize = 3;
pub const Q: usize = 4;

/// The lower triangle, by rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Covariance(pub [f32; 15]);

impl Record for Covariance {
    fn columns(name: &str) -> Vec<Column> {
        const NAMES: [char; 5] = ['y', 'z', 's', 't', 'q'];
        let pairs = (0..5).flat_map(|i| (0..=i).map(move |j| format!("{}{}", NAMES[j], NAMES[i])));
        pairs.map(|pair| Column::new::<f32>(&nested(name, &pair))).collect()
    }
}

records! {
    /// A point of a helix, in the frame of a sector, as it moves toward greater x.
    State {
        x: f32,
        y: f32,
        z: f32,
        /// The sine of its angle to the x axis.
        s: f32,
        /// dz over the length in the bending plane.
        t: f32,
        /// The charge over the transverse momentum.
        q: f32,
    }

    Estimate { state: State [flatten], c: Covariance }
}

fn place(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

impl Covariance {
    pub fn diagonal(variances: [f32; 5]) -> Self {
        let mut covariance = Self::default();
        (0..5).for_each(|i| *covariance.at_mut(i, i) = variances[i]);
        covariance
    }

    pub fn at(&self, i: usize, j: usize) -> f32 {
        self.0[place(i, j)]
    }

    pub fn at_mut(&mut self, i: usize, j: usize) -> &mut f32 {
        &mut self.0[place(i, j)]
    }

    /// For parameter `i` gaining `factor` times parameter `j`.
    fn shear(&mut self, i: usize, j: usize, factor: f32) {
        *self.at_mut(i, i) += factor * (2.0 * self.at(i, j) + factor * self.at(j, j));
        (0..5).filter(|&k| k != i).for_each(|k| *self.at_mut(i, k) += factor * self.at(j, k));
    }

    /// For parameter `i` being multiplied by `factor`.
    fn scale(&mut self, i: usize, factor: f32) {
        (0..5).for_each(|k| *self.at_mut(i, k) *= if k == i { factor * factor } else { factor });
    }
}

/// Within `most` of zero, even if it is NaN.
pub fn limited(value: f32, most: f32) -> f32 {
    value.max(-most).min(most)
}

pub fn cosine_of(sine: f32) -> f32 {
    ((1.0 - sine) * (1.0 + sine)).sqrt()
}

/// asin(x) / x, given x² from 0 to 1.
pub fn arc_over_chord(mut squared: f32) -> f32 {
    let mut factor = 1.0;
    // Each round halves the angle, until the series is exact enough.
    while squared > 0.02 {
        let shrink = 0.5 / (1.0 + (1.0 - squared).max(0.0).sqrt());
        factor *= 2.0 * shrink.sqrt();
        squared = squared.min(1.0) * shrink;
    }
    factor * (1.0 + squared * (0.166_666_67 + squared * 0.075))
}

/// (x - sin(x)) / x³, given x², for up to half a turn.
fn sine_shortfall(squared: f32) -> f32 {
    let tail = 2.755_731_9e-6 - squared * (2.505_210_8e-8 - squared * 1.605_904_4e-10);
    0.166_666_67 - squared * (0.008_333_334 - squared * (1.984_127e-4 - squared * tail))
}

/// A step along a helix in the bending plane.
#[derive(Debug, Clone, Copy)]
pub struct Arc {
    /// At its end.
    pub s: f32,
    pub dy: f32,
    /// Negative for a step toward lower x.
    pub length: f32,
    pub dy_ds: f32,
    pub dy_dq: f32,
    pub dlength_ds: f32,
    pub dlength_dq: f32,
}

impl Arc {
    /// `None` if it would end with a sine beyond `max_sine`.
    pub fn new(s0: f32, q: f32, b: f32, dx: f32, max_sine: f32) -> Option<Self> {
        let curvature = -q * b;
        let s = Some(s0 + curvature * dx).filter(|s| s.abs() <= max_sine)?;
        let (c0, c) = (cosine_of(s0), cosine_of(s));
        let (w, n) = (dx / (c0 + c), 1.0 + s0 * s + c0 * c);
        let (dy, chord) = (w * (s0 + s), w * (2.0 * n).sqrt());
        let half_turn = 0.5 * curvature * chord;
        let length = chord * arc_over_chord(half_turn * half_turn);
        let (over_c0, over_c, turn) = (1.0 / c0, 1.0 / c, curvature * length);
        let h = w * n * over_c;
        let shortening = turn * length * length * sine_shortfall(turn * turn);
        Some(Self {
            s,
            dy,
            length,
            dy_ds: h * over_c0,
            dy_dq: -b * w * h,
            dlength_ds: dy * over_c0 * over_c,
            dlength_dq: -b * (0.5 * s * over_c * (chord * chord) - shortening),
        })
    }
}

impl State {
    /// Whether a filter can start from it.
    pub fn is_usable(&self) -> bool {
        [self.x, self.y, self.z, self.t, self.q].iter().all(|value| value.is_finite())
            && self.s.abs() <= MAX_SINE
    }

    /// The same helix at another x, if it gets there.
    pub fn moved(self, tpc: &Detector, x: f32) -> Option<Self> {
        let arc = Arc::new(self.s, self.q, tpc.b, x - self.x, MAX_SINE)?;
        Some(Self { x, y: self.y + arc.dy, z: self.z + self.t * arc.length, s: arc.s, ..self })
    }

    /// The centre of its circle. There must be a field.
    pub fn centre(&self, tpc: &Detector) -> [f32; 2] {
        let radius = 1.0 / (self.q * tpc.b);
        [self.x + radius * self.s, self.y - radius * cosine_of(self.s)]
    }

    fn parameters(&mut self) -> [&mut f32; 5] {
        [&mut self.y, &mut self.z, &mut self.s, &mut self.t, &mut self.q]
    }
}

/// Whether the bending plane and z stay independent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Full,
    Projections,
}

/// An estimate, and the slopes of the reference helix that its steps are linearised about.
#[derive(Debug, Clone, Copy)]
pub struct Filter {
    pub state: State,
    pub c: Covariance,
    pub s0: f32,
    pub t0: f32,
    pub q0: f32,
}

impl Filter {
    pub fn new(Estimate { state, c }: Estimate) -> Self {
        Self { state, c, s0: limited(state.s, MAX_SINE), t0: state.t, q0: state.q }
    }

    pub fn estimate(&self) -> Estimate {
        Estimate { state: self.state, c: self.c }
    }

    /// The state, with the sine of the reference, which is always in range.
    pub fn on_reference(&self) -> State {
        State { s: self.s0, ..self.state }
    }

    pub fn is_sound(&self) -> bool {
        self.state.is_usable() && self.c.0.iter().all(|value| value.is_finite())
    }

    /// Moves to `x`, or fails and changes nothing.
    pub fn step(&mut self, tpc: &Detector, x: f32, max_sine: f32, form: Form) -> bool {
        let dx = x - self.state.x;
        let Some(arc) = Arc::new(self.s0, self.q0, tpc.b, dx, max_sine) else { return false };
        let (ds, dq) = (self.state.s - self.s0, self.state.q - self.q0);
        let (dz_ds, dz_dq, ds_dq) =
            (self.t0 * arc.dlength_ds, self.t0 * arc.dlength_dq, -tpc.b * dx);
        self.state.x = x;
        self.state.y += arc.dy + arc.dy_ds * ds + arc.dy_dq * dq;
        self.state.z += self.state.t * arc.length + dz_ds * ds + dz_dq * dq;
        self.state.s = arc.s + ds + ds_dq * dq;

        // Half of the gas scatters at each end of the step.
        let secant2 = 1.0 + self.t0 * self.t0;
        let over_p2 = self.q0 * self.q0 / secant2;
        let half = 0.5
            * SCATTERING
            * over_p2
            * (1.0 + PION_MASS_SQUARED * over_p2)
            * (arc.length.abs() * secant2.sqrt());
        self.scatter(half, secant2);
        self.c.shear(Y, S, arc.dy_ds);
        self.c.shear(Y, Q, arc.dy_dq);
        self.c.shear(Z, T, arc.length);
        if form == Form::Full {
            self.c.shear(Z, S, dz_ds);
            self.c.shear(Z, Q, dz_dq);
        }
        self.c.shear(S, Q, ds_dq);
        self.s0 = arc.s;
        self.scatter(half, secant2);
        true
    }

    fn scatter(&mut self, angle2: f32, secant2: f32) {
        *self.c.at_mut(S, S) += angle2 * secant2 * (1.0 - self.s0 * self.s0);
        *self.c.at_mut(T, T) += angle2 * secant2 * secant2;
        *self.c.at_mut(Q, Q) += angle2 * (self.t0 * self.q0) * (self.t0 * self.q0);
    }

    /// Turns the frame by this many times 10°, or fails and changes nothing. A helix that then
    /// moves toward lower x is followed backward, if it `may_reverse`.
    pub fn rotate(&mut self, tpc: &Detector, tens: i32, may_reverse: bool) -> bool {
        let c0 = cosine_of(self.s0);
        let [c, s] = tpc.turned([c0, self.s0], tens);
        if !(s.abs() <= MAX_SINE && (c > 0.0 || may_reverse)) {
            return false;
        }
        [self.state.x, self.state.y] = tpc.turned([self.state.x, self.state.y], tens);
        let sign = if c > 0.0 { 1.0 } else { -1.0 };
        self.state.s = sign * (s + (self.state.s - self.s0) * (c / c0));
        (self.state.t, self.state.q) = (sign * self.state.t, sign * self.state.q);
        (self.s0, self.t0, self.q0) = (sign * s, sign * self.t0, sign * self.q0);
        self.c.scale(Y, c0 / c);
        self.c.scale(S, sign * (c / c0));
        self.c.scale(T, sign);
        self.c.scale(Q, sign);
        true
    }

    /// Takes its position from a first cluster, and forgets all but these `slopes`' variances.
    pub fn anchor(&mut self, [y, z]: [f32; 2], [vy, vz]: [f32; 2], [vs, vt, vq]: [f32; 3]) {
        (self.state.y, self.state.z) = (y, z);
        self.c = Covariance::diagonal([vy, vz, vs, vt, vq]);
    }

    /// Adds a cluster, and returns its chi2.
    pub fn update(&mut self, tpc: &Detector, [y, z]: [f32; 2], [vy, vz]: [f32; 2]) -> f32 {
        let chi2 = self.measure(tpc, Y, y, vy) + self.measure(tpc, Z, z, vz);
        // Once the direction is known, a reference that has strayed from it would bias the steps.
        if self.c.at(S, S) < 1e-4 && (self.state.s - self.s0).abs() > 0.01 {
            *self = Self::new(self.estimate());
        }
        chi2
    }

    fn measure(&mut self, tpc: &Detector, i: usize, value: f32, variance: f32) -> f32 {
        let (residual, total) = (value - *self.state.parameters()[i], self.c.at(i, i) + variance);
        // Beyond three standard deviations, a cluster counts for as little as makes it three.
        let least = if tpc.is_extended() { residual * residual * 0.111_111_11 } else { 0.0 };
        let weight = 1.0 / total.max(least);
        let column: [f32; 5] = std::array::from_fn(|k| self.c.at(k, i));
        for k in 0..5 {
            let gain = column[k] * weight;
            *self.state.parameters()[k] += gain * residual;
            (0..=k).for_each(|l| *self.c.at_mut(k, l) -= gain * column[l]);
        }
        residual * residual * weight
    }
}

#[cfg(test)]
mod tests;
