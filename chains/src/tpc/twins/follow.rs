//! Following a looper round its turn, where no segment has its clusters.

use super::nearby::Spares;
use crate::records::{Reader, Shape};
use crate::tpc::detector::{Detector, EDGE_SLOPE, ROWS, neighbour, turn_between};
use crate::tpc::helix::{State, cosine_of};
use crate::tpc::tables::{Hit, Rank, Turn};

/// Each is 1 cm, and together they go round the widest looper.
const MAX_STEPS: usize = 800;
/// Rows within this of the walk are searched, with variances that give the widest window.
const ROW_REACH: f32 = 1.5;
const VARIANCES: [f32; 2] = [0.25; 2];
/// A walk cannot follow a smaller circle.
const MAX_CURVATURE: f32 = 0.5;

fn walk(tpc: &Detector, turn: &Turn, target: Hit, mut claim: impl FnMut(i32, i32, [f32; 2])) {
    let (State { x, y, mut z, s, t, q }, heading) = (turn.state, turn.heading as f32);
    let (mut sector, mut place, mut direction) =
        (turn.sector, [x, y], [heading * cosine_of(s), heading * s]);
    // A chord of 1 cm turns the direction by twice the angle with this sine.
    let half_sine = -0.5 * heading * q * tpc.b;
    if turn.heading == 0 || !(half_sine.abs() <= 0.5 * MAX_CURVATURE) {
        return;
    }
    let half_cosine = cosine_of(half_sine);
    let bend =
        |[dx, dy]: [f32; 2]| [dx * half_cosine - dy * half_sine, dy * half_cosine + dx * half_sine];
    let mut was_ahead = false;
    for _ in 0..MAX_STEPS {
        direction = bend(direction);
        (place, z) = ([place[0] + direction[0], place[1] + direction[1]], z + heading * t);
        direction = bend(direction);
        if place[1].abs() > place[0] * EDGE_SLOPE {
            let steps = if place[1] > 0.0 { 1 } else { -1 };
            (place, direction) = (tpc.turned(place, 2 * steps), tpc.turned(direction, 2 * steps));
            sector = neighbour(sector, steps);
        }
        let goal =
            tpc.turned([tpc.row_x(target.row()), target.y], turn_between(target.sector(), sector));
        let is_ahead =
            (goal[0] - place[0]) * direction[0] + (goal[1] - place[1]) * direction[1] > 0.0;
        if was_ahead && !is_ahead {
            return;
        }
        was_ahead = is_ahead;
        for row in (0..ROWS).filter(|&row| (tpc.row_x(row) - place[0]).abs() <= ROW_REACH) {
            claim(sector, row, [place[1], z]);
        }
    }
}

pub fn follow(
    shape: u64,
    _team: u32,
    tpc: &[u32],
    cluster_offsets: &[u32],
    bin_first: &[u32],
    listed: &[u32],
    claims: &mut [u32],
    ranks: &[u32],
    hits: &[u32],
    turns: &[u32],
) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for event in 0..shape.events {
        let (ranks, turns): (Reader<Rank>, Reader<Turn>) =
            (shape.of(ranks, event), shape.of(turns, event));
        let mut spares = Spares::new([cluster_offsets, bin_first, listed], claims, event);
        for (_, turn) in turns.iter() {
            let (target, rank) = (
                Hit::of_event(hits, cluster_offsets, event).at(turn.target),
                ranks.get(turn.track).rank,
            );
            walk(tpc, &turn, target, |sector, row, point| {
                spares.claim(sector, row, point, VARIANCES, rank)
            });
        }
    }
}
