//! CLUE as its definition reads: every pair of points, with no tiles, and chains walked to the end.

use coincide::chain::{RunOptions, Wanted};
use coincide::table::Table;
use proptest::prelude::*;

use crate::common::points::{Cloud, Point, clouds};
use crate::common::{assert_same, scalar};

const UNIT: f64 = 1.0 / (1_u64 << 32) as f64;

/// rho, delta, nearest, seed and cluster.
type Row = (f32, f32, i32, u8, i32);

fn cluster(cloud: &Cloud, points: &[Point]) -> Vec<Row> {
    let all = || 0..points.len();
    let within = |i: usize, j: usize, radius: f32| {
        let (dx, dy) = (points[i].x - points[j].x, points[i].y - points[j].y);
        Some((dx * dx + dy * dy).sqrt())
            .filter(|&d| d <= radius && points[i].layer == points[j].layer)
    };
    let density = |i| {
        let term = |j: usize| points[j].weight * if i == j { 1.0 } else { cloud.neighbour_weight };
        let near = all().filter(|&j| within(i, j, cloud.dc).is_some());
        near.map(|j| (f64::from(term(j)) / UNIT) as i128).sum::<i128>() as f32 * UNIT as f32
    };
    let rho: Vec<f32> = all().map(density).collect();
    let nearest_higher = |i: usize| {
        let higher = all().filter(|&j| rho[j] > rho[i] || rho[j] == rho[i] && j > i);
        let reach = cloud.seed_delta.max(cloud.outlier_delta);
        let near = higher.filter_map(|j| Some((within(i, j, reach)?, j as i32)));
        near.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f32::MAX, -1))
    };
    let (delta, nearest): (Vec<f32>, Vec<i32>) = all().map(nearest_higher).collect();
    let is_seed = |i: usize| delta[i] > cloud.seed_delta && rho[i] >= cloud.rhoc;
    let is_outlier = |i: usize| delta[i] > cloud.outlier_delta && rho[i] < cloud.rhoc;
    let label = |mut i: usize| {
        while !is_seed(i) && !is_outlier(i) {
            i = nearest[i] as usize;
        }
        if is_seed(i) { (0..i).filter(|&j| is_seed(j)).count() as i32 } else { -1 }
    };
    all().map(|i| (rho[i], delta[i], nearest[i], is_seed(i).into(), label(i))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn the_scalar_engine_gives_the_bits_of_brute_force(cloud in clouds(100)) {
        let (rho, delta, nearest, seed, label): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            cloud.events.iter().flat_map(|points| cluster(&cloud, points)).collect();
        let offsets = cloud.offsets();
        let expected = Table::builder("points", "index", &offsets)
            .column("rho", &rho)
            .column("delta", &delta)
            .column("nearest", &nearest)
            .column("seed", &seed)
            .column("cluster", &label);
        assert_same(&[expected.build().unwrap()], &cloud.run(&scalar(), &RunOptions::default(), Wanted::Final));
    }
}
