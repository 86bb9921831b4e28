//! The vertex finder's parameters.

use coincide_core::chain::{SettingError, Settings, SettingsReader};

/// How tracks are linked into clusters. The numbers are those of `kernels-cl/vertex/neighbours.cl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Density = 0,
    Dbscan = 1,
    Iterative = 2,
}

/// Lengths are in cm and momenta in GeV.
#[derive(Debug, Clone, Copy)]
pub struct Parameters {
    pub algorithm: Algorithm,
    /// The neighbours that a seed or core track needs, not counting itself.
    pub min_tracks: i32,
    /// The largest distance between neighbours.
    pub eps: f32,
    /// A track with a larger error has no neighbours, though it can be one.
    pub errmax: f32,
    /// The largest chi2 between compatible tracks.
    pub chi2max: f32,
    pub pt_min: f32,
}

impl Parameters {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let algorithms = [
            ("density", Algorithm::Density),
            ("dbscan", Algorithm::Dbscan),
            ("iterative", Algorithm::Iterative),
        ];
        let mut reader = SettingsReader::new(settings);
        let parameters = Self {
            algorithm: reader.choice("algorithm", algorithms)?,
            min_tracks: reader.number("min_tracks", 2, 0..=i32::MAX)?,
            eps: reader.number("eps", 0.07, 0.0..=1e30)?,
            errmax: reader.number("errmax", 0.01, 0.0..=1e30)?,
            chi2max: reader.number("chi2max", 9.0, 0.0..=1e30)?,
            pt_min: reader.number("pt_min", 0.5, 0.0..=1e30)?,
        };
        reader.finish()?;
        Ok(parameters)
    }
}
