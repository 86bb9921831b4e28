//! The twins of the kernels in `kernels-cl/hgcal`: sequential Rust functions that compute the same
//! results. The goldens are made with them. Each takes the same parameters as its kernel, in the
//! same order.

use bytemuck::cast_slice;
use coincide_core::twin::Twin;

use super::cell::{Cell, Cells, Extent, Flag};
use super::conditions::{Response, Timing};
use crate::bins::NO_BIN;
use crate::clue::{NO_CLUSTER, WEIGHTS};
use crate::events::{events, rows};
use crate::maths::{ExactSum, natural_log};

const MAX_SON: f32 = 32.0;
const NO_TIME: f32 = -1.0;
const LOG_WEIGHT_OFFSET: f32 = 2.9;

pub fn all() -> Vec<Twin> {
    vec![
        Twin::new("hgcal_calibrate", calibrate),
        Twin::new("hgcal_count", count),
        Twin::new("hgcal_locate", locate),
        Twin::new("hgcal_cut_noise", cut_noise),
        Twin::new("hgcal_pack", pack),
        Twin::new("hgcal_mark_seeds", mark_seeds),
        Twin::new("hgcal_assign", assign),
        Twin::new("hgcal_sum_clusters", sum_clusters),
    ]
}

fn calibrate(
    first: u32,
    end: u32,
    id: &[u32],
    shape: &[u32],
    wafer_type: &[i32],
    layer_weight: &[f32],
    responses: &[f32],
    timing: &[f32],
    amplitude: &[f32],
    jitter: &[f32],
    energy: &mut [f32],
    time: &mut [f32],
    time_error: &mut [f32],
    son: &mut [u8],
    flags: &mut [u8],
) {
    let (extent, responses) =
        (Extent::new(shape, wafer_type), cast_slice::<_, Response>(responses));
    let timing = cast_slice::<_, Timing>(timing)[0];
    for hit in first as usize..end as usize {
        (energy[hit], time[hit], time_error[hit], son[hit], flags[hit]) =
            match Cell::decode(id[hit], extent) {
                Err(flag) => (0.0, NO_TIME, NO_TIME, 0, flag as u8),
                Ok(cell) => {
                    let (weight, response) =
                        (layer_weight[extent.layer(&cell)], responses[cell.kind()]);
                    let energy = response.energy(amplitude[hit], weight);
                    let son = energy / response.noise_energy(weight);
                    let error = if jitter[hit] < 0.0 { NO_TIME } else { timing.error(son) };
                    // The cast takes a negative number to zero.
                    let packed = (son.min(MAX_SON) / MAX_SON * 255.0).round() as u8;
                    (energy, jitter[hit], error, packed, Flag::Good as u8)
                }
            };
    }
}

fn count(
    offsets: &[u32],
    _events: u32,
    flags: &[u8],
    lumi: &[u32],
    has_lumi: u32,
    count_offsets: &mut [u32],
    hits: &mut [u32],
    impossible: &mut [u32],
    first_bad_row: &mut [u32],
) {
    count_offsets[0] = 0;
    for (event, rows) in events(offsets).enumerate() {
        count_offsets[event + 1] = event as u32 + 1;
        hits[event] = rows.len() as u32;
        impossible[event] =
            rows.clone().filter(|&hit| flags[hit] != Flag::Good as u8).count() as u32;
        if let Some(hit) = rows.clone().find(|&hit| has_lumi == 1 && lumi[hit] != lumi[rows.start])
        {
            first_bad_row[0] = first_bad_row[0].min(hit as u32);
        }
    }
}

fn locate(
    first: u32,
    end: u32,
    id: &[u32],
    shape: &[u32],
    wafer_type: &[i32],
    wafer_pitch: &[f32],
    fine_x: &[f32],
    fine_y: &[f32],
    coarse_x: &[f32],
    coarse_y: &[f32],
    layer_z: &[f32],
    x: &mut [f32],
    y: &mut [f32],
    z: &mut [f32],
    layer: &mut [i32],
) {
    let extent = Extent::new(shape, wafer_type);
    let position = |cell: Cell| {
        let tables = if cell.wafer_type == 0 { [fine_x, fine_y] } else { [coarse_x, coarse_y] };
        let rank = Cells::of(cell.wafer_type).rank(cell.place);
        let [x, y] =
            [0, 1].map(|axis| cell.wafer_centre(wafer_pitch[0])[axis] + tables[axis][rank]);
        let (z, layer) = (layer_z[extent.layer(&cell)], extent.layer(&cell) as i32 + 1);
        if cell.is_backward { (-x, y, -z, -layer) } else { (x, y, z, layer) }
    };
    for hit in first as usize..end as usize {
        (x[hit], y[hit], z[hit], layer[hit]) =
            Cell::decode(id[hit], extent).map(position).unwrap_or_default();
    }
}

fn cut_noise(
    first: u32,
    end: u32,
    id: &[u32],
    shape: &[u32],
    wafer_type: &[i32],
    layer_weight: &[f32],
    responses: &[f32],
    energy: &[f32],
    noise_cut: f32,
    is_kept: &mut [u32],
    noise: &mut [f32],
    first_bad_row: &mut [u32],
) {
    let (extent, responses) =
        (Extent::new(shape, wafer_type), cast_slice::<_, Response>(responses));
    let sigma = |cell: Cell| responses[cell.kind()].noise_energy(layer_weight[extent.layer(&cell)]);
    for hit in first as usize..end as usize {
        noise[hit] = Cell::decode(id[hit], extent).map_or(0.0, sigma);
        is_kept[hit] =
            (energy[hit] >= noise_cut * noise[hit] && WEIGHTS.contains(&energy[hit])).into();
        if energy[hit] > *WEIGHTS.end() {
            first_bad_row[0] = first_bad_row[0].min(hit as u32);
        }
    }
}

fn pack(
    _hits: u32,
    offsets: &[u32],
    _events: u32,
    kept_before: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    layer: &[i32],
    energy: &[f32],
    noise: &[f32],
    point_hit: &mut [i32],
    point_x: &mut [f32],
    point_y: &mut [f32],
    point_z: &mut [f32],
    point_layer: &mut [i32],
    point_weight: &mut [f32],
    point_noise: &mut [f32],
) {
    let kept = rows(offsets).filter(|&(hit, ..)| kept_before[hit + 1] > kept_before[hit]);
    for (point, (hit, _, event)) in kept.enumerate() {
        (point_hit[point], point_layer[point]) = ((hit - event.start) as i32, layer[hit]);
        (point_x[point], point_y[point], point_z[point]) = (x[hit], y[hit], z[hit]);
        (point_weight[point], point_noise[point]) = (energy[hit], noise[hit]);
    }
}

fn mark_seeds(_points: u32, offsets: &[u32], events: u32, seed: &[u8], is_seed: &mut [u32]) {
    is_seed.fill(0);
    is_seed
        .iter_mut()
        .zip(&seed[..offsets[events as usize] as usize])
        .for_each(|(wide, &narrow)| *wide = narrow.into());
}

fn assign(
    _points: u32,
    offsets: &[u32],
    _events: u32,
    hit_offsets: &[u32],
    cluster_offsets: &[u32],
    point_hit: &[i32],
    cluster: &[i32],
    bin: &mut [u32],
    hit_cluster: &mut [i32],
) {
    bin.fill(NO_BIN);
    for (point, event, _) in rows(offsets) {
        bin[point] = match cluster[point] {
            NO_CLUSTER => NO_BIN,
            number => cluster_offsets[event] + number as u32,
        };
        hit_cluster[hit_offsets[event] as usize + point_hit[point] as usize] = cluster[point];
    }
}

fn sum_clusters(
    offsets: &[u32],
    _events: u32,
    first: &[u32],
    members: &[u32],
    point_hit: &[i32],
    point_x: &[f32],
    point_y: &[f32],
    point_z: &[f32],
    point_layer: &[i32],
    point_weight: &[f32],
    max_squared: f32,
    layer: &mut [i32],
    size: &mut [u32],
    peak_hit: &mut [i32],
    energy: &mut [f32],
    x: &mut [f32],
    y: &mut [f32],
    z: &mut [f32],
) {
    for (cluster, list) in events(first).take(offsets[offsets.len() - 1] as usize).enumerate() {
        let mut points: Vec<usize> = members[list].iter().map(|&point| point as usize).collect();
        points.sort_unstable();
        let (mut sum, mut peak) = (ExactSum::default(), points[0]);
        for &point in &points {
            sum.add(point_weight[point]);
            if point_weight[point] > point_weight[peak] {
                peak = point;
            }
        }
        let total = sum.round().max(point_weight[peak]);

        let (mut sum_x, mut sum_y, mut sum_weights) = (0.0, 0.0, 0.0);
        for &point in &points {
            let (dx, dy) = (point_x[point] - point_x[peak], point_y[point] - point_y[peak]);
            let share = (point_weight[point] / total).max(f32::MIN_POSITIVE);
            let weight = LOG_WEIGHT_OFFSET + natural_log(share);
            if dx * dx + dy * dy <= max_squared && weight > 0.0 {
                sum_x += point_x[point] * weight;
                sum_y += point_y[point] * weight;
                sum_weights += weight;
            }
        }
        (x[cluster], y[cluster]) = match sum_weights > 0.0 {
            true => (sum_x / sum_weights, sum_y / sum_weights),
            false => (point_x[peak], point_y[peak]),
        };
        (layer[cluster], z[cluster], peak_hit[cluster]) =
            (point_layer[peak], point_z[peak], point_hit[peak]);
        (size[cluster], energy[cluster]) = (points.len() as u32, total);
    }
}
