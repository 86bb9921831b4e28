//! Random batches and parameters for the vertex chain, dense in ties and in values that break things.

use coincide::chain::{Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::VertexChain;
use coincide::device::Device;
use coincide::table::Table;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Debug, Clone, Copy)]
pub struct Track {
    pub z: f32,
    pub ez: f32,
    pub pt: f32,
}

#[derive(Debug, Clone, Copy)]
pub struct Parameters {
    pub algorithm: &'static str,
    pub min_tracks: usize,
    pub eps: f32,
    pub errmax: f32,
    pub chi2max: f32,
    pub pt_min: f32,
}

#[derive(Debug, Clone)]
pub struct Trial {
    pub events: Vec<Vec<Track>>,
    pub parameters: Parameters,
}

impl Trial {
    pub fn run(&self, device: &Device, options: &RunOptions, wanted: Wanted) -> Vec<Table> {
        let Parameters { algorithm, min_tracks, eps, errmax, chi2max, pt_min } = self.parameters;
        let settings: Settings = [
            ("algorithm", algorithm.to_owned()),
            ("min_tracks", min_tracks.to_string()),
            ("eps", eps.to_string()),
            ("errmax", errmax.to_string()),
            ("chi2max", chi2max.to_string()),
            ("pt_min", pt_min.to_string()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
        .into();
        let tracks = self.events.concat();
        let column = |field: fn(&Track) -> f32| tracks.iter().map(field).collect::<Vec<_>>();
        let input = Table::builder("input", "track", &offsets(&self.events))
            .column("z", &column(|track| track.z))
            .column("ez", &column(|track| track.ez))
            .column("pt", &column(|track| track.pt))
            .build();
        let pipeline = Pipeline::new(device, &VertexChain, &settings, options);
        pipeline.unwrap().run(&input.unwrap(), wanted).unwrap()
    }
}

pub fn offsets<T>(events: &[Vec<T>]) -> Vec<u32> {
    (0..=events.len()).map(|end| events[..end].iter().map(|rows| rows.len() as u32).sum()).collect()
}

/// Up to four events, each of up to `max_tracks` tracks.
pub fn trials(max_tracks: usize) -> impl Strategy<Value = Trial> {
    (prop::collection::vec(event(max_tracks), 0..5), parameters())
        .prop_map(|(events, parameters)| Trial { events, parameters })
}

fn parameters() -> impl Strategy<Value = Parameters> {
    (
        select(&["density", "dbscan", "iterative"][..]),
        0..5_usize,
        prop_oneof![3 => select(&[0.07, 0.0625, 0.1, 0.015625][..]), 1 => 0.0..0.6_f32, 1 => select(&[0.0, 30.0][..])],
        select(&[0.01, 0.015625, 0.02, 1.0, 1e25][..]),
        select(&[9.0, 9.0, 12.0, 1000.0, 0.0][..]),
        select(&[0.5, 0.0, 1.0][..]),
    )
        .prop_map(|(algorithm, min_tracks, eps, errmax, chi2max, pt_min)| Parameters {
            algorithm,
            min_tracks,
            eps,
            errmax,
            chi2max,
            pt_min,
        })
}

fn event(max_tracks: usize) -> impl Strategy<Value = Vec<Track>> {
    // The centres lie at the edges of the original's bins and of our cells, and beyond them.
    let centre = select(&[0.0, 0.7, -0.7, 3.0, 12.7, -12.8, 40.0][..]);
    let half_width = select(&[0.05, 0.2, 1.0, 4.0][..]);
    (centre, half_width, 0..4_u32).prop_flat_map(
        move |(centre, half_width, kind): (f32, f32, u32)| {
            let z = (-half_width..half_width).prop_map(move |offset| {
                centre + if kind == 0 { (offset * 64.0).round() / 64.0 } else { offset }
            });
            let ez = prop_oneof![0.002..0.025_f32, select(&[0.01, 0.0078125][..])];
            let pt = prop_oneof![0.4..3.0_f32, Just(1.0)];
            let wild = u32::from(kind == 1);
            let track = (tainted(z, wild), tainted(ez, wild), tainted(pt, wild));
            prop::collection::vec(track.prop_map(|(z, ez, pt)| Track { z, ez, pt }), 0..=max_tracks)
        },
    )
}

/// `usual`, and now and then, if `weight` is not zero, an extreme.
fn tainted(usual: impl Strategy<Value = f32> + 'static, weight: u32) -> BoxedStrategy<f32> {
    const EXTREMES: &[f32] = &[
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::MAX,
        f32::MIN,
        0.0,
        -0.0,
        -1.0,
        1e-30,
        1e25,
    ];
    if weight == 0 {
        usual.boxed()
    } else {
        prop_oneof![30 => usual, weight => select(EXTREMES)].boxed()
    }
}
