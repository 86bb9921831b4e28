//! Flags the tracks that are later turns of a looper, which is a particle that spirals in the
//! chamber.

use crate::bins::NO_BIN;
use crate::records::{Reader, Shape, Writer};
use crate::sort::key_of;
use crate::tpc::detector::{Detector, SECTORS_PER_SIDE, side};
use crate::tpc::helix::{State, arc_over_chord};
use crate::tpc::tables::{Fit, Looper};

/// Keeps z from changing its sign, and is also the furthest that two turns can be apart.
const SHIFT: f32 = 100.0;

#[derive(Clone, Copy)]
struct Loop {
    state: State,
    side: i32,
    /// |z|, shifted.
    depth: f32,
    /// In the global frame.
    centre: [f32; 2],
    /// Of its direction, in turns.
    phase: f32,
}

impl Loop {
    fn of(tpc: &Detector, fit: &Fit) -> Option<Self> {
        let (state, sector, softness) = (
            fit.result.estimate.state,
            fit.result.sector,
            tpc.softness(fit.result.estimate.state.q),
        );
        let tens = 2 * (sector % SECTORS_PER_SIDE) + 1;
        (fit.is_valid == 1 && softness > 5.0 && softness <= 22.0).then(|| Self {
            state,
            side: side(sector),
            depth: (state.z + if side(sector) == 0 { SHIFT } else { -SHIFT }).abs(),
            centre: tpc.turned(state.centre(tpc), -tens),
            phase: tens as f32 / 36.0 + state.s * arc_over_chord(state.s * state.s) * 0.159_154_94,
        })
    }

    /// Whether `later`, which is no nearer to the electrode, is a further turn of it.
    fn leads_to(&self, later: &Self, tpc: &Detector) -> bool {
        let (a, b) = (self.state, later.state);
        let (dx, dy) = (self.centre[0] - later.centre[0], self.centre[1] - later.centre[1]);
        let distance2 = dx * dx + dy * dy;
        if distance2 > 15.0
            || a.t.abs() > 0.03 && b.t.abs() > 0.03 && (a.t * b.t) * (a.q * b.q) < 0.0
        {
            return false;
        }
        let pitch = std::f32::consts::TAU * (a.t.abs() + b.t.abs())
            / ((a.q.abs() + b.q.abs()) * tpc.b.abs());
        let mut phase = self.phase - later.phase;
        while phase >= 0.5 {
            phase -= 1.0;
        }
        while phase < -0.5 {
            phase += 1.0;
        }
        let is_clockwise = (a.q * a.t * tpc.b > 0.0) == (later.side == 0);
        let turns = (later.depth - self.depth) / pitch - if is_clockwise { phase } else { -phase };
        let limits: &[f32] =
            if self.side == later.side { &[0.018, 0.12, 0.14, 0.15] } else { &[0.012, 0.025] };
        let misses = limits
            .iter()
            .zip(0_u8..)
            .map(|(limit, halves)| (turns - 0.5 * f32::from(halves)).abs() / limit);
        misses.into_iter().find(|&miss| miss <= 1.0).is_some_and(|miss| {
            let dt = (a.t - if a.q * b.q > 0.0 { b.t } else { -b.t }) / 0.03;
            let dq = (a.q.abs() - b.q.abs()) / a.q.abs().min(b.q.abs()) / 0.04;
            dt * dt + dq * dq + 0.25 * distance2 + miss / 0.3 < 6.0
        })
    }
}

pub fn order_loopers(shape: u64, tpc: &[u32], fits: &[u32], bin: &mut [u32], key: &mut [u32]) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for event in 0..shape.events {
        let fits: Reader<Fit> = shape.of(fits, event);
        for (track, fit) in fits.iter() {
            let at = fits.in_batch(track);
            (bin[at], key[at]) = Loop::of(tpc, &fit)
                .map_or((NO_BIN, 0), |found| (event as u32, key_of(found.depth)));
        }
    }
}

pub fn flag_loopers(
    shape: u64,
    _team: u32,
    tpc: &[u32],
    fits: &[u32],
    list_first: &[u32],
    sorted: &[u32],
    loopers: &mut [u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for (event, list) in crate::events::events(list_first).enumerate() {
        let (fits, mut loopers): (Reader<Fit>, Writer<Looper>) =
            (shape.of(fits, event), shape.of(&mut *loopers, event));
        let tracks = sorted[list].iter().map(|&at| at as i32 - fits.rows.start as i32);
        let loops: Vec<_> =
            tracks.filter_map(|track| Some((track, Loop::of(tpc, &fits.get(track))?))).collect();
        for (position, (track, first)) in loops.iter().enumerate() {
            for (other, later) in loops[position + 1..]
                .iter()
                .take_while(|(_, later)| later.depth - first.depth <= SHIFT)
            {
                if first.leads_to(later, tpc) {
                    loopers.set(*other, Looper { is_looper: 1 });
                    if tpc.softness(later.state.q) >= 20.0 {
                        loopers.set(*track, Looper { is_looper: 1 });
                    }
                }
            }
        }
    }
}
