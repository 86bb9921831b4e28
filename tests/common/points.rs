//! Random points and parameters for CLUE, rich in ties and in shared bins.

use coincide::chain::{Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::ClueChain;
use coincide::device::Device;
use coincide::table::Table;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub x: f32,
    pub y: f32,
    pub layer: i32,
    pub weight: f32,
}

#[derive(Debug, Clone)]
pub struct Cloud {
    pub events: Vec<Vec<Point>>,
    pub dc: f32,
    pub seed_delta: f32,
    pub outlier_delta: f32,
    pub rhoc: f32,
    pub neighbour_weight: f32,
}

pub fn clouds(most_points: usize) -> impl Strategy<Value = Cloud> {
    let scales = select(&[1_f32, 1.0, 0.1, 1e-12, 1e15][..]);
    let origins = select(&[0_f32, 0.0, -100.0, 1e7, -3e8][..]);
    (scales, origins, any::<bool>()).prop_flat_map(move |(scale, origin, is_lattice)| {
        let coordinate = (-12.0..12_f32)
            .prop_map(move |at| (origin + if is_lattice { at.round() } else { at }) * scale);
        let weight =
            prop_oneof![4 => Just(1.0), 4 => (-100_000..400_000).prop_map(|weight| weight as f32 * 1e-5), 1 => select(&[0.0, 1e9, -1e9, 1e-9][..])];
        let point = (coordinate.clone(), coordinate, select(&[0, 0, 0, 1, i32::MIN][..]), weight)
            .prop_map(|(x, y, layer, weight)| Point { x, y, layer, weight });
        let events = prop::collection::vec(prop::collection::vec(point, 0..most_points), 0..4);
        let length = prop_oneof![select(&[0.0, 1.0, 2.0, 5.0, 100.0][..]), 0.0..8_f32];
        let lengths = prop::array::uniform3(length.prop_map(move |length| length * scale));
        (events, lengths, -1..6_i8, select(&[1_f32, 0.5, 0.3, 0.0, 2.0][..])).prop_map(
            |(events, [dc, seed_delta, outlier_delta], rhoc, neighbour_weight)| Cloud {
                events,
                dc,
                seed_delta,
                outlier_delta,
                rhoc: rhoc.into(),
                neighbour_weight,
            },
        )
    })
}

impl Cloud {
    pub fn offsets(&self) -> Vec<u32> {
        super::trial::offsets(&self.events)
    }

    pub fn run(&self, device: &Device, options: &RunOptions, wanted: Wanted) -> Vec<Table> {
        let settings = [
            ("dc", self.dc),
            ("seed_delta", self.seed_delta),
            ("outlier_delta", self.outlier_delta),
            ("rhoc", self.rhoc),
            ("neighbour_weight", self.neighbour_weight),
        ];
        let settings: Settings =
            settings.map(|(name, value)| (name.into(), value.to_string())).into();
        let (points, offsets) = (self.events.concat(), self.offsets());
        let (x, y, layer, weight): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            points.iter().map(|point| (point.x, point.y, point.layer, point.weight)).collect();
        let input = Table::builder("input", "index", &offsets).column("x", &x).column("y", &y);
        let input = input.column("layer", &layer).column("weight", &weight).build().unwrap();
        let mut pipeline = Pipeline::new(device, &ClueChain, &settings, options).unwrap();
        let products = pipeline.run(&input, wanted).unwrap();
        assert_eq!(pipeline.take_findings(), []);
        products
    }
}
