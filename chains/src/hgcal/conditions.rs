//! The detector's state through a run, and how it is packed for the kernels.

use bytemuck::{Pod, Zeroable, cast_slice};
use coincide_core::conditions::Conditions;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cell::TYPES;
use super::geometry::Tables;

pub struct Detector {
    pub geometry: Tables,
    /// No two overlap.
    pub intervals: Vec<Interval>,
}

/// The calibration for some luminosity blocks.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Interval {
    pub first_lumi: u32,
    /// Without it, the interval has no end.
    pub last_lumi: Option<u32>,
    pub timing: Timing,
    pub ee: Calibration,
    pub hadronic: Calibration,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema, Pod, Zeroable)]
#[serde(deny_unknown_fields)]
#[repr(C)]
pub struct Timing {
    pub min_son: f32,
    pub max_son: f32,
    /// In ns, like the next.
    pub noise_term: f32,
    pub constant_term: f32,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// MeV per MIP, by layer. All else is by type.
    pub weights: Vec<f32>,
    pub thickness: Vec<f32>,
    pub cce: Vec<f32>,
    pub noise_fc: Vec<f32>,
    pub fc_per_mip: Vec<f32>,
}

/// Of one kind of sensor.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Response {
    inverse_thickness: f32,
    /// That over the charge collection efficiency.
    gain: f32,
    /// In MIPs.
    pub noise: f32,
    padding: f32,
}

impl Response {
    /// In GeV, for an amplitude in MIPs and a layer's weight.
    pub fn energy(self, amplitude: f32, weight: f32) -> f32 {
        amplitude * weight * 0.001 * self.gain
    }

    /// The standard deviation of the noise, in GeV.
    pub fn noise_energy(self, weight: f32) -> f32 {
        0.001 * weight * self.inverse_thickness * self.noise
    }
}

impl Timing {
    /// The error of a time, at this signal over noise.
    pub fn error(self, son: f32) -> f32 {
        let spread = self.noise_term / son.max(self.min_son).min(self.max_son);
        (spread * spread + self.constant_term * self.constant_term).sqrt()
    }
}

impl Interval {
    pub fn lumis(&self) -> std::ops::RangeInclusive<u64> {
        self.first_lumi.into()..=self.last_lumi.unwrap_or(u32::MAX).into()
    }

    pub fn layer_weights(&self) -> Vec<f32> {
        [&self.ee.weights[..], &self.hadronic.weights].concat()
    }

    /// By kind of sensor.
    pub fn responses(&self) -> Vec<Response> {
        let kinds = [&self.ee, &self.hadronic].into_iter();
        let kinds = kinds.flat_map(|part| (0..TYPES).map(move |wafer_type| (part, wafer_type)));
        let response = |(part, wafer_type): (&Calibration, usize)| Response {
            inverse_thickness: 1.0 / part.thickness[wafer_type],
            gain: 1.0 / part.thickness[wafer_type] / part.cce[wafer_type],
            noise: part.noise_fc[wafer_type] / part.fc_per_mip[wafer_type],
            padding: 0.0,
        };
        kinds.map(response).collect()
    }

    pub fn packed(&self, geometry: &Tables) -> Conditions {
        Conditions::new("hgcal", self.lumis())
            .with("fine_x", &geometry.cell_offsets(0, 0))
            .with("fine_y", &geometry.cell_offsets(0, 1))
            .with("coarse_x", &geometry.cell_offsets(1, 0))
            .with("coarse_y", &geometry.cell_offsets(1, 1))
            .with("wafer_type", &geometry.wafer_type)
            .with("shape", &geometry.shape)
            .with("wafer_pitch", &[geometry.wafer_pitch])
            .with("layer_z", &geometry.layer_z)
            .with("layer_weight", &self.layer_weights())
            .with::<f32>("responses", cast_slice(&self.responses()))
            .with::<f32>("timing", cast_slice(&[self.timing]))
    }
}
