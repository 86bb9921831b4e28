//! Finding each border's partner.

use super::borders::{ELECTRODE, INNER, OVER_ONE, OVER_TWO, WITHIN, project};
use crate::bins::NO_BIN;
use crate::maths::natural_log;
use crate::records::{Reader, Shape, Writer};
use crate::sort::key_of;
use crate::tpc::detector::{Detector, SECTORS, SECTORS_PER_SIDE, neighbour, turn_between};
use crate::tpc::helix::{Covariance, Estimate, Q, S, State, T, Y, Z};
use crate::tpc::tables::{Border, Link, NONE};

const MIN_SIZE: i32 = 10;
const MAX_CHI2: f32 = 50.0;
/// Softer tracks get wider cuts.
const VERY_SOFT: f32 = 20.0;
/// More than any interval is wide.
const WIDEST: f32 = 32.0;

/// The lower and upper end of the z in which it looks for partners.
fn interval(tpc: &Detector, border: &Border) -> [f32; 2] {
    let reach = (3.5 * border.c_zz.min(5.0).sqrt()).max(0.5);
    let reach = if tpc.softness(border.q) >= VERY_SOFT { 2.0 * reach } else { reach.min(3.0) };
    [border.z - reach, border.z + reach]
}

/// Whether the chi2 of two differences is below `cut`, given their variances and covariance.
fn is_within([d1, d2]: [f32; 2], [v11, v22, v12]: [f32; 3], cut: f32) -> bool {
    (v22 * d1 * d1 - 2.0 * v12 * d1 * d2 + v11 * d2 * d2).abs()
        < cut * (v11 * v22 - v12 * v12).abs()
}

/// The original's cuts. Of the pairs that pass, the one with the longest `b` is the best.
fn original_cost(tpc: &Detector, a: &Border, b: &Border) -> Option<f32> {
    let is_very_soft = tpc.softness(a.q) >= VERY_SOFT;
    let (dy, dz, ds, dt, dq) = (a.y - b.y, a.z - b.z, a.s - b.s, a.t - b.t, a.q - b.q);
    let (vy, cut) = (a.c_yy + b.c_yy, if is_very_soft { 110.25 } else { 55.125 });
    let passes = dy * dy < 27.5625 * vy
        && dq * dq < 49.0 * (a.c_qq + b.c_qq)
        && !(dq.abs() > 0.3 && dq.abs() > 0.5 * a.q.abs().min(b.q.abs()))
        && is_within([dy, ds], [vy, a.c_ss + b.c_ss, a.c_ys + b.c_ys], cut)
        && is_within([dz, dt], [a.c_zz + b.c_zz, a.c_tt + b.c_tt, a.c_zt + b.c_zt], cut);
    passes.then_some(-b.size as f32)
}

/// -2 ln of the likelihood of the differences, but for a constant. So a vague pair must agree
/// better than a precise one.
fn likelihood_cost(pass: u32, a: &Border, b: &Border) -> Option<f32> {
    // Each difference in turn, less what the earlier ones explain of it.
    let (vq, vt, dq, dt) = (a.c_qq + b.c_qq, a.c_tt + b.c_tt, a.q - b.q, a.t - b.t);
    let (sq, yq, zt) = (a.c_sq + b.c_sq, a.c_yq + b.c_yq, a.c_zt + b.c_zt);
    let (vs, ds) = (a.c_ss + b.c_ss - sq / vq * sq, a.s - b.s - sq / vq * dq);
    let (vz, dz) = (a.c_zz + b.c_zz - zt / vt * zt, a.z - b.z - zt / vt * dt);
    let ys = a.c_ys + b.c_ys - yq / vq * sq;
    let (vy, dy) =
        (a.c_yy + b.c_yy - yq / vq * yq - ys / vs * ys, a.y - b.y - yq / vq * dq - ys / vs * ds);
    let chi2 = dq * dq / vq + dt * dt / vt + ds * ds / vs + dz * dz / vz + dy * dy / vy;
    let volume = vq * vt * vs * vz * vy;
    let is_sound = vs > 0.0 && vz > 0.0 && vy > 0.0 && volume > 1e-30 && volume < 1e30;
    // There are fewer chance partners among soft tracks, and at the electrode.
    let limit = match pass {
        OVER_ONE | OVER_TWO => 4.0,
        INNER | ELECTRODE => 0.0,
        _ => -4.0,
    };
    (is_sound && chi2 < MAX_CHI2).then(|| chi2 + natural_log(volume)).filter(|&cost| cost < limit)
}

/// Two halves at the electrode lie on planes of their own, so the better known one goes to the other.
fn halves_cost(tpc: &Detector, a: &Border, c: &Border) -> Option<f32> {
    let (mover, host) = if a.c_qq < c.c_qq { (a, c) } else { (c, a) };
    let Border { x, y, z, s, t, q, .. } = *mover;
    let mut covariance =
        Covariance::diagonal([mover.c_yy, mover.c_zz, mover.c_ss, mover.c_tt, mover.c_qq]);
    for (i, j, value) in
        [(Y, S, mover.c_ys), (Z, T, mover.c_zt), (Y, Q, mover.c_yq), (S, Q, mover.c_sq)]
    {
        *covariance.at_mut(i, j) = value;
    }
    let start = Estimate { state: State { x, y, z, s, t, q }, c: covariance };
    likelihood_cost(
        ELECTRODE,
        &project(tpc, start, turn_between(mover.list, host.list), host.x, ELECTRODE)?,
        host,
    )
}

/// The lower the better, or `None` if they do not match.
fn cost(tpc: &Detector, pass: u32, a: &Border, b: &Border) -> Option<f32> {
    if a.size < MIN_SIZE
        || b.size < MIN_SIZE && (tpc.is_extended() || tpc.softness(a.q) < VERY_SOFT)
    {
        return None;
    }
    let most_rows_apart = if a.list < SECTORS_PER_SIDE { 3 } else { 1 };
    let do_halves_meet = (a.row - b.row).abs() <= most_rows_apart
        && (a.s - b.s).abs() <= 0.5
        && (a.t - b.t).abs() <= 0.5;
    match (tpc.is_extended(), pass == ELECTRODE) {
        (true, true) => halves_cost(tpc, a, b),
        (true, false) => likelihood_cost(pass, a, b),
        (false, is_electrode) => {
            original_cost(tpc, a, b).filter(|_| do_halves_meet || !is_electrode)
        }
    }
}

/// The lists in which a border of `list` can find its partner.
fn lists_for(tpc: &Detector, pass: u32, list: i32) -> Vec<i32> {
    match list {
        NONE => Vec::new(),
        _ if tpc.is_extended() && pass == ELECTRODE => {
            [-1, 0, 1].map(|steps| neighbour(list, steps)).into()
        }
        _ => vec![list],
    }
}

pub fn order_borders(shape: u64, tpc: &[u32], seconds: &[u32], bin: &mut [u32], key: &mut [u32]) {
    let (shape, tpc) = (Shape::new(shape), Detector::of(tpc));
    for event in 0..shape.events {
        let seconds: Reader<Border> = shape.of(seconds, event);
        for (index, border) in seconds.iter() {
            let at = seconds.in_batch(index);
            bin[at] = if border.list == NONE {
                NO_BIN
            } else {
                (event as i32 * SECTORS + border.list) as u32
            };
            key[at] = key_of(interval(tpc, &border)[1]);
        }
    }
}

/// The costs of the `seconds`, sorted by their upper ends, that `first` overlaps and matches.
fn matches(
    tpc: &Detector,
    pass: u32,
    (index, first): (i32, &Border),
    seconds: &[(i32, Border)],
) -> impl Iterator<Item = (f32, i32)> {
    let [low, high] = interval(tpc, first);
    let start = seconds.partition_point(|(_, second)| interval(tpc, second)[1] < low);
    let near = seconds[start..]
        .iter()
        .take_while(move |(_, second)| interval(tpc, second)[1] <= high + WIDEST);
    let near = near.filter(move |(other, second)| {
        interval(tpc, second)[0] <= high && (pass != WITHIN || index < *other)
    });
    near.filter_map(move |(other, second)| Some((cost(tpc, pass, first, second)?, *other)))
}

/// Of equal costs, the lower index wins.
fn best(matches: impl Iterator<Item = (f32, i32)>) -> Link {
    let best = matches.reduce(|best, next| if next < best { next } else { best });
    Link { partner: best.map_or(NONE, |(_, other)| other) }
}

pub fn sweep(
    shape: u64,
    tpc: &[u32],
    pass: u32,
    firsts: &[u32],
    seconds: &[u32],
    list_first: &[u32],
    sorted: &[u32],
    links: &mut [u32],
) {
    let (shape, tpc, mut all_lists) =
        (Shape::new(shape), Detector::of(tpc), crate::events::events(list_first));
    for event in 0..shape.events {
        let (firsts, seconds): (Reader<Border>, Reader<Border>) =
            (shape.of(firsts, event), shape.of(seconds, event));
        let indexed = |&at: &u32| at as i32 - seconds.rows.start as i32;
        let lists: Vec<Vec<_>> = (all_lists.by_ref().take(SECTORS as usize))
            .map(|list| {
                sorted[list].iter().map(indexed).map(|index| (index, seconds.get(index))).collect()
            })
            .collect();
        let mut links: Writer<Link> = shape.of(&mut *links, event);
        for (index, first) in firsts.iter() {
            let searched =
                lists_for(tpc, pass, first.list).into_iter().map(|list| &lists[list as usize]);
            links.set(
                index,
                best(searched.flat_map(|seconds| matches(tpc, pass, (index, &first), seconds))),
            );
        }
    }
}

#[cfg(test)]
mod tests;
