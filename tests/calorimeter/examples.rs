//! Values worked out from the formulas of CMSSW, apart from the engine.

use coincide::chain::{Chain, Pipeline, RunOptions, Wanted};
use coincide::chains::ClueChain;
use coincide::table::Table;

use crate::Products;
use crate::common::{scalar, settings};

/// EE, type 1, layer 5, wafer (5, 0), cell (7, 6).
const COARSE_EE: u32 = 0x8450_14c7;
/// Hadronic, type 0, layer 1, wafer (2, 0), cell (15, 6).
const FINE_HADRONIC: u32 = 0x9010_08cf;
const BACKWARD: u32 = 1 << 25;

/// One event of ids, amplitudes and jitters.
fn run(hits: &[(u32, f32, f32)], settings: &str) -> Products {
    let (id, amplitude, jitter): (Vec<_>, Vec<_>, Vec<_>) = hits.iter().copied().collect();
    let offsets = [0, hits.len() as u32];
    let input = Table::builder("input", "hit", &offsets).column("id", &id);
    let input = input.column("amplitude", &amplitude).column("jitter", &jitter);
    Products::of(&input.build().unwrap(), settings)
}

/// The first value of each column, to six digits.
fn rounded<const N: usize>(products: &Products, names: [&str; N]) -> [f32; N] {
    names.map(|name| format!("{:.5e}", products.get::<f32>(name)[0]).parse().unwrap())
}

#[test]
fn ten_mips_in_layer_5_make_the_worked_rechit() {
    let products = run(&[(COARSE_EE, 10.0, 0.25)], "");
    let names = ["rechits.energy", "selected.noise", "rechits.time", "rechits.time_error"];
    assert_eq!(rounded(&products, names), [0.142051, 0.0013933, 0.25, 0.0575346]);
    let [energy, noise] = [names[0], names[1]].map(|name| products.get::<f32>(name)[0]);
    assert_eq!(format!("{:.3}", energy / noise), "101.953");
    assert_eq!([products.get::<u8>("rechits.son"), products.get("rechits.flags")], [[255], [1]]);
}

#[test]
fn an_aged_hadronic_hit_has_its_own_weight_thickness_and_efficiency() {
    let products = run(&[(FINE_HADRONIC, 10.0, -1.0)], "conditions=aged");
    // 10 * 51.574301e-3 / 0.84 / 0.5, and 51.574301e-3 / 0.84 * 2400 * 1.6020506e-4 / 2.06.
    let names = ["rechits.energy", "selected.noise", "rechits.time_error"];
    assert_eq!(rounded(&products, names), [1.22796, 0.0114597, -1.0]);
}

#[test]
fn the_worked_cell_is_at_its_place_and_mirrored_in_the_other_endcap() {
    for (side, sign) in [(0, 1.0), (BACKWARD, -1.0)] {
        let products = run(&[(FINE_HADRONIC | side, 1.0, 0.0)], "");
        let place = rounded(&products, ["positions.x", "positions.y", "positions.z"]);
        assert_eq!(place, [sign * -37.1868, 14.4719, sign * 367.7]);
        assert_eq!(products.get::<i32>("positions.layer"), [sign as i32 * 29]);
    }
}

#[test]
fn ee_has_no_shift_and_even_hadronic_layers_have_the_opposite_one() {
    // The worked cell is 4.80473 above its wafer's centre, and the shift is 9.66720.
    for (id, y, z) in [(0x8020_08cf, 4.80473, 323.047), (0x9020_08cf, -4.86247, 374.5)] {
        assert_eq!(rounded(&run(&[(id, 1.0, 0.0)], ""), ["positions.y", "positions.z"]), [y, z]);
    }
}

#[test]
fn signal_over_noise_is_clamped_and_only_signals_are_clustered() {
    // One MIP is 10.1953 times the noise.
    let amplitudes = [-1.0, f32::NAN, 0.29, 0.3, 1.0, 4.0];
    let products = run(&amplitudes.map(|amplitude| (COARSE_EE, amplitude, 0.0)), "");
    assert_eq!(products.get::<u8>("rechits.son"), [0, 255, 24, 24, 81, 255]);
    assert_eq!(products.get::<i32>("selected.hit"), [3, 4, 5]);
    assert_eq!(products.get::<i32>("hit_clusters.cluster"), [-1, -1, -1, 0, 0, 0]);
}

#[test]
fn an_impossible_id_is_flagged_by_its_cause_and_counted() {
    let ids =
        [0xa010_08cf, 0x9c10_08cf, 0x9000_08cf, 0x9170_08cf, 0x9410_08c7, 0x9010_00cf, 0x9010_080f];
    let minus_zero = FINE_HADRONIC | 1 << 19;
    let hits: Vec<_> = ids.into_iter().chain([minus_zero]).map(|id| (id, 100.0, 1.0)).collect();
    let products = run(&hits, "");
    assert_eq!(products.get::<u8>("rechits.flags"), [2, 4, 8, 8, 16, 16, 32, 1]);
    assert_eq!([products.get::<u32>("counts.hits"), products.get("counts.impossible")], [[8], [7]]);
    assert_eq!(products.get::<i32>("selected.hit"), [7]);
}

#[test]
fn a_cluster_lies_at_the_log_weighted_mean_of_the_hits_near_its_peak() {
    // A row of cells 1.2 cm apart: the last is too far from the peak, and the first too weak.
    let amplitudes = [2.0, 60.0, 28.0, 10.0];
    let hits: Vec<_> =
        (0..).zip(amplitudes).map(|(u, amplitude)| (COARSE_EE + u, amplitude, 0.0)).collect();
    let products = run(&hits, "");
    let y = products.get::<f32>("positions.y");
    let [peak, next] = [0.6_f32, 0.28].map(|share| 2.9 + share.ln());
    let expected = (y[1] * peak + y[2] * next) / (peak + next);
    assert!((products.get::<f32>("clusters.y")[0] - expected).abs() < 1e-5);
    assert_eq!(rounded(&products, ["clusters.energy"]), [1.42051]);
    assert_eq!(
        (products.get("clusters.size"), products.get("clusters.peak_hit")),
        (&[4_u32][..], &[1_i32][..])
    );
}

#[test]
fn a_chain_of_100000_followers_is_one_cluster() {
    let generator = ClueChain.generator(&settings("shape=chain layers=1 points=100001")).unwrap();
    let input = generator.batch(&ClueChain.input(), 1, 1).unwrap();
    let pipeline = Pipeline::new(
        &scalar(),
        &ClueChain,
        &settings("dc=0.5 seed_delta=1"),
        &RunOptions::default(),
    );
    let points = pipeline.unwrap().run(&input, Wanted::Final).unwrap().remove(0);
    let x = input.column::<f32>("x").unwrap();
    for (&at, &nearest) in x.iter().zip(points.column::<i32>("nearest").unwrap()) {
        assert_eq!(x.get(nearest as usize).copied(), Some(at + 1.0).filter(|&next| next <= 1e5));
    }
    assert_eq!(points.column::<i32>("cluster").unwrap(), vec![0; 100_001]);
}
