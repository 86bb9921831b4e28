//! Generates points in known shapes, and records the cluster that each point belongs to.

use coincide_core::Error;
use coincide_core::chain::{Generator, SettingError, Settings, SettingsReader};
use coincide_core::table::{Column, Schema, Table};

use super::NO_CLUSTER;
use crate::random::Random;

const MAX_POINTS: usize = 10_000_000;

#[derive(Clone, Copy)]
enum Shape {
    /// Gaussian clusters over uniform noise.
    Blobs,
    /// A square lattice of unit spacing.
    Grid,
    /// A line of unit spacing, along which the weight rises by 1 a point.
    Chain,
}

pub struct Points {
    shape: Shape,
    layers: usize,
    per_layer: usize,
    per_cluster: usize,
    noise: f64,
    extent: f64,
    sigma: f64,
    weight_spread: f64,
}

impl Points {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let shapes = [("blobs", Shape::Blobs), ("grid", Shape::Grid), ("chain", Shape::Chain)];
        let mut reader = SettingsReader::new(settings);
        let points = Self {
            shape: reader.choice("shape", shapes)?,
            layers: reader.number("layers", 2, 0..=MAX_POINTS)?,
            per_layer: reader.number("points", 1000, 0..=MAX_POINTS)?,
            per_cluster: reader.number("points_per_cluster", 50, 1..=MAX_POINTS)?,
            noise: reader.number("noise", 0.05, 0.0..=1.0)?,
            extent: reader.number("extent", 250.0, 0.0..=1e30)?,
            sigma: reader.number("sigma", 3.0, 0.0..=1e30)?,
            weight_spread: reader.number("weight_spread", 0.0, 0.0..=1e8)?,
        };
        reader.finish()?;
        if points.layers.saturating_mul(points.per_layer) > MAX_POINTS {
            return Err(SettingError::new(
                "points",
                format!("times `layers` must be at most {MAX_POINTS}"),
            ));
        }
        Ok(points)
    }
}

impl Generator for Points {
    fn schema(&self) -> Schema {
        let (float, int) = (Column::new::<f32>, Column::new::<i32>);
        Schema::new(
            "input",
            "index",
            [float("x"), float("y"), int("layer"), float("weight"), int("true_cluster")],
        )
    }

    fn event(&self, seed: u64, index: u64) -> Result<Table, Error> {
        let mut random = Random::new(seed, index);
        let anywhere =
            |random: &mut Random| [(); 2].map(|()| random.uniform(-self.extent, self.extent));
        let (clusters, side) = (self.per_layer.div_ceil(self.per_cluster), self.per_layer.isqrt());
        let mut rows = Vec::new();
        for layer in 0..self.layers {
            let centres: Vec<[f64; 2]> = (0..clusters).map(|_| anywhere(&mut random)).collect();
            for point in 0..self.per_layer {
                let ([x, y], weight, cluster) = match self.shape {
                    Shape::Grid => {
                        ([point % side, point / side].map(|at| at as f64), 1.0, layer as i32)
                    }
                    Shape::Chain => ([point as f64, 0.0], 1.0 + point as f64, layer as i32),
                    Shape::Blobs if random.uniform(0.0, 1.0) < self.noise => {
                        (anywhere(&mut random), 1.0, NO_CLUSTER)
                    }
                    Shape::Blobs => {
                        let blob = random.index(clusters);
                        let place =
                            centres[blob].map(|centre| centre + self.sigma * random.normal());
                        (place, 1.0, (layer * clusters + blob) as i32)
                    }
                };
                let weight = weight + random.uniform(-self.weight_spread, self.weight_spread);
                let [x, y, weight] = [x, y, weight].map(|value| (value as f32).to_bits());
                rows.push([x, y, layer as u32, weight, cluster as u32]);
            }
        }
        random.shuffle(&mut rows);
        crate::records::to_table(self.schema(), &rows)
    }
}
