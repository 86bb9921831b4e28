//! The vertex finder by brute force: every pair is looked at, in the order of the original's loops,
//! and nothing is indexed. It shares no code with the chain.

#![allow(clippy::neg_cmp_op_on_partial_ord, clippy::needless_range_loop)]

use coincide::table::Table;

use crate::common::trial::{Parameters, Track, Trial, offsets};

#[derive(Clone, Copy)]
struct Selected {
    row: usize,
    z: f32,
    variance: f32,
    pt2: f32,
}

#[derive(Clone, Copy, Default)]
struct Vertex {
    z: f32,
    w: f32,
    chi2: f32,
    ndof: i32,
    ptv2: f32,
    rank: i32,
}

/// The tables `vertices` and `tracks`.
pub fn products(trial: &Trial) -> [Table; 2] {
    let (vertices, labels): (Vec<_>, Vec<_>) =
        trial.events.iter().map(|tracks| find(tracks, trial.parameters)).unzip();
    let all = vertices.concat();
    let floats = |field: fn(&Vertex) -> f32| all.iter().map(field).collect::<Vec<_>>();
    let integers = |field: fn(&Vertex) -> i32| all.iter().map(field).collect::<Vec<_>>();
    [
        Table::builder("vertices", "vertex", &offsets(&vertices))
            .column("z", &floats(|vertex| vertex.z))
            .column("w", &floats(|vertex| vertex.w))
            .column("chi2", &floats(|vertex| vertex.chi2))
            .column("ndof", &integers(|vertex| vertex.ndof))
            .column("ptv2", &floats(|vertex| vertex.ptv2))
            .column("rank", &integers(|vertex| vertex.rank))
            .build(),
        Table::builder("tracks", "track", &offsets(&labels))
            .column("vertex", &labels.concat())
            .build(),
    ]
    .map(Result::unwrap)
}

fn find(tracks: &[Track], parameters: Parameters) -> (Vec<Vertex>, Vec<i32>) {
    let mut selected = Vec::new();
    for (row, &Track { z, ez, pt }) in tracks.iter().enumerate() {
        if z.is_finite() && ez.is_finite() && pt.is_finite() && ez > 0.0 && pt >= parameters.pt_min
        {
            selected.push(Selected { row, z, variance: ez * ez, pt2: pt * pt });
        }
    }
    let mut groups = cluster(&selected, parameters);
    for number in 0..groups.len() {
        let vertex = fit(&mut groups[number], 50.0);
        if let Some([lower, upper]) = split(&groups[number], vertex) {
            groups[number] = lower;
            groups.push(upper);
        }
    }

    let (mut vertices, mut labels) = (Vec::<Vertex>::new(), vec![-1; tracks.len()]);
    for group in &mut groups {
        let mut vertex = fit(group, 5000.0);
        for track in group.iter() {
            vertex.ptv2 += track.pt2;
            labels[track.row] = vertices.len() as i32;
        }
        if !group.is_empty() {
            vertices.push(vertex);
        }
    }
    for number in 0..vertices.len() {
        let key = |number: usize| (vertices[number].ptv2, number);
        vertices[number].rank =
            (0..vertices.len()).filter(|&other| key(other) < key(number)).count() as i32;
    }
    (vertices, labels)
}

fn cluster(tracks: &[Selected], parameters: Parameters) -> Vec<Vec<Selected>> {
    let Parameters { algorithm, min_tracks, eps, errmax, chi2max, .. } = parameters;
    let all = 0..tracks.len();
    let z = |i: usize| tracks[i].z;
    let distance = |i, j| (z(i) - z(j)).abs();
    let near = |i, j| i != j && distance(i, j) <= eps;
    let ok = |i: usize, j: usize| {
        !(distance(i, j) * distance(i, j) > chi2max * (tracks[i].variance + tracks[j].variance))
    };
    let mut visits: Vec<usize> = all.clone().rev().collect();
    visits.sort_by_key(|&i| (f64::from(z(i)) * 10.0).trunc().clamp(-128.0, 127.0) as i32);

    let count = |i: usize| {
        all.clone().filter(|&j| near(i, j) && (algorithm == "dbscan" || ok(i, j))).count()
    };
    let n: Vec<usize> = all
        .clone()
        .map(|i| if tracks[i].variance > errmax * errmax { 0 } else { count(i) })
        .collect();
    let core = |i: usize| n[i] >= min_tracks;

    let mut parent: Vec<usize> = all.clone().collect();
    for i in all.clone() {
        let (mut least, mut lowest) = (eps, z(i));
        for &j in visits.iter().filter(|&&j| near(i, j)) {
            let may_join = match algorithm {
                "density" => n[j] > n[i] || n[j] == n[i] && z(j) < z(i),
                _ => !core(i) && core(j),
            };
            if may_join && ok(i, j) && distance(i, j) <= least {
                (least, parent[i]) = (distance(i, j), j);
            }
            if algorithm == "dbscan" && core(i) && core(j) && z(j) < lowest {
                (lowest, parent[i]) = (z(j), j);
            }
        }
    }
    let mut spreading = algorithm == "iterative";
    while std::mem::take(&mut spreading) {
        for i in all.clone() {
            for j in all.clone() {
                if parent[j] < parent[i] && core(i) && core(j) && near(i, j) && ok(i, j) {
                    (parent[i], spreading) = (parent[j], true);
                }
            }
        }
    }

    let root = |mut i: usize| {
        while parent[i] != i {
            i = parent[i];
        }
        i
    };
    let seeds = all.clone().filter(|&i| parent[i] == i && core(i));
    seeds
        .map(|seed| all.clone().filter(|&i| root(i) == seed).map(|i| tracks[i]).collect())
        .collect()
}

/// Fits `tracks`, and removes the outliers from them.
fn fit(tracks: &mut Vec<Selected>, cut: f32) -> Vertex {
    let mut vertex = Vertex::default();
    for track in tracks.iter() {
        vertex.w += 1.0 / track.variance;
        vertex.z += track.z * (1.0 / track.variance);
    }
    vertex.z /= vertex.w;
    tracks.retain(|track| {
        let chi2 = (vertex.z - track.z) * ((vertex.z - track.z) / track.variance);
        if chi2 > cut {
            return false;
        }
        vertex.chi2 += chi2;
        true
    });
    vertex.ndof = tracks.len() as i32 - 1;
    if vertex.ndof > 0 {
        vertex.w *= vertex.ndof as f32 / vertex.chi2;
    }
    vertex
}

fn split(tracks: &[Selected], vertex: Vertex) -> Option<[Vec<Selected>; 2]> {
    if vertex.ndof < 4 || vertex.ndof >= 512 || vertex.chi2 < 9.0 * vertex.ndof as f32 {
        return None;
    }
    let u: Vec<f32> = tracks.iter().map(|track| track.z - vertex.z).collect();
    let mut side: Vec<usize> = u.iter().map(|&u| if u < 0.0 { 0 } else { 1 }).collect();
    let (mut mean, mut weight) = ([0.0_f32; 2], [0.0_f32; 2]);
    for _ in 0..20 {
        (mean, weight) = ([0.0; 2], [0.0; 2]);
        for i in 0..tracks.len() {
            mean[side[i]] += u[i] * (1.0 / tracks[i].variance);
            weight[side[i]] += 1.0 / tracks[i].variance;
        }
        mean = [mean[0] / weight[0], mean[1] / weight[1]];
        let before = side.clone();
        for i in 0..tracks.len() {
            side[i] = if (u[i] - mean[0]).abs() < (u[i] - mean[1]).abs() { 0 } else { 1 };
        }
        if side == before {
            break;
        }
    }
    let gap = mean[0] - mean[1];
    if weight.contains(&0.0) || gap * gap / (1.0 / weight[0] + 1.0 / weight[1]) < 4.0 {
        return None;
    }
    Some(
        [0, 1].map(|half| {
            (0..tracks.len()).filter(|&i| side[i] == half).map(|i| tracks[i]).collect()
        }),
    )
}
