//! Generates collisions, and records the true origin of each track.

use coincide_core::Error;
use coincide_core::chain::{Generator, SettingError, Settings, SettingsReader};
use coincide_core::table::{Column, Schema, Table};

use super::NO_VERTEX;
use crate::random::Random;

const MAX_TRACKS: usize = 10_000_000;
/// Noise has as many tracks as this many vertices.
const NOISE_SOURCES: usize = 2;
const NOISE_HALF_LENGTH: f64 = 13.0;
const NOISE_ERROR: f64 = 0.03;

pub struct Collisions {
    mean_vertices: f64,
    mean_tracks_per_vertex: f64,
    /// Exact numbers of tracks, for one event after another and then again; or empty.
    exact_tracks: Vec<usize>,
    spread: f64,
    ez_range: (f64, f64),
    /// Unless zero, z is rounded to multiples of this, which makes duplicates and ties.
    z_step: f64,
}

impl Collisions {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let collisions = Self {
            mean_vertices: reader.number("vertices", 50.0, 0.0..=1e5)?,
            mean_tracks_per_vertex: reader.number("tracks_per_vertex", 10.0, 0.0..=1e6)?,
            exact_tracks: reader.text("tracks").map_or(Ok(Vec::new()), read_track_counts)?,
            spread: reader.number("spread", 3.5, 0.0..=1e6)?,
            ez_range: (
                reader.number("ez_min", 0.005, 1e-6..=1e6)?,
                reader.number("ez_max", 0.025, 1e-6..=1e6)?,
            ),
            z_step: reader.number("z_step", 0.0, 0.0..=1e6)?,
        };
        reader.finish()?;
        let (ez_min, ez_max) = collisions.ez_range;
        if ez_min > ez_max {
            return Err(SettingError::new("ez_min", format!("is above `ez_max`, {ez_max}")));
        }
        if collisions.mean_vertices * collisions.mean_tracks_per_vertex > MAX_TRACKS as f64 {
            let problem = format!("times `vertices` must be at most {MAX_TRACKS}");
            return Err(SettingError::new("tracks_per_vertex", problem));
        }
        Ok(collisions)
    }
}

fn read_track_counts(text: &str) -> Result<Vec<usize>, SettingError> {
    let read = |count: &str| {
        count.parse().ok().filter(|&count| count <= MAX_TRACKS).ok_or_else(|| {
            let problem = format!(
                "must be whole numbers from 0 to {MAX_TRACKS} with commas between, not `{count}`"
            );
            SettingError::new("tracks", problem)
        })
    };
    text.split(',').map(str::trim).map(read).collect()
}

impl Generator for Collisions {
    fn schema(&self) -> Schema {
        let floats = ["z", "ez", "pt", "true_z"].map(Column::new::<f32>);
        Schema::new("input", "track", floats.into_iter().chain([Column::new::<i32>("true_vertex")]))
    }

    fn event(&self, seed: u64, index: u64) -> Result<Table, Error> {
        let mut random = Random::new(seed, index);
        let vertex_count = random.poisson(self.mean_vertices);
        let vertices: Vec<f64> = (0..vertex_count).map(|_| self.spread * random.normal()).collect();
        // Dealing one Poisson total out at random gives each source a Poisson count of its own,
        // and leaves the tracks shuffled.
        let sources = vertex_count + NOISE_SOURCES;
        let track_count = match index.checked_rem(self.exact_tracks.len() as u64) {
            Some(turn) => self.exact_tracks[turn as usize],
            None => random.poisson(self.mean_tracks_per_vertex * sources as f64),
        };

        let mut rows = Vec::new();
        for _ in 0..track_count {
            let source = random.index(sources);
            let (true_vertex, true_z, ez) = match vertices.get(source) {
                Some(&z) => (source as i32, z, random.uniform(self.ez_range.0, self.ez_range.1)),
                None => {
                    (NO_VERTEX, random.uniform(-NOISE_HALF_LENGTH, NOISE_HALF_LENGTH), NOISE_ERROR)
                }
            };
            let mut z = true_z + ez * random.normal();
            if self.z_step > 0.0 {
                z = (z / self.z_step).round() * self.z_step;
            }
            // Vertex 0 is the hard collision.
            let pt = if true_vertex == 0 { 1.0 } else { 0.5 } + random.exponential();
            let [z, ez, pt, true_z] = [z, ez, pt, true_z].map(|value| (value as f32).to_bits());
            rows.push([z, ez, pt, true_z, true_vertex as u32]);
        }
        crate::records::to_table(self.schema(), &rows)
    }
}
