//! Generates hits from showers, pile-up and noise, and records the true origin of each hit.

use std::collections::BTreeMap;

use coincide_core::Error;
use coincide_core::chain::{Generator, SettingError, Settings, SettingsReader};
use coincide_core::table::{Column, Schema, Table};

use super::cell::Cell;
use super::conditions::{Detector, Interval};
use crate::random::Random;

/// A shower is made of spots of this many GeV.
const SPOT_ENERGY: f64 = 0.02;
const MAX_SPOTS: f64 = 2e7;
/// The tangent of a particle's angle to the beam, from about |eta| = 2.7 to 1.7.
const SLOPES: (f64, f64) = (0.135, 0.38);
const PARTICLES_PER_COLLISION: f64 = 10.0;
const MEAN_PILEUP_ENERGY: f64 = 1.0;
/// A hit with less charge than this many times its noise is not read out; with less than the
/// second, it has no time.
const READOUT_THRESHOLD: f64 = 2.0;
const TIME_THRESHOLD: f64 = 30.0;
const ARRIVAL_NS: f64 = 5.0;

const NOISE: i32 = -1;
const PILEUP: i32 = -2;

pub struct Showers {
    detector: Detector,
    showers: usize,
    energies: (f64, f64),
    hadron_share: f64,
    pileup: f64,
    noise_hits: usize,
    first_lumi: u32,
    events_per_lumi: u64,
}

#[derive(Clone, Copy)]
struct Particle {
    /// Its number, or [`PILEUP`].
    label: i32,
    energy: f64,
    is_hadron: bool,
    is_backward: bool,
    /// dx/dz and dy/dz, as in the forward endcap.
    slopes: [f64; 2],
}

/// What one cell has received: the spots of each particle, by its position in the event.
type Deposits = BTreeMap<u32, (Cell, BTreeMap<usize, u32>)>;

impl Showers {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let showers = Self {
            detector: super::read_detector(&mut reader)?,
            showers: reader.number("showers", 2, 0..=100_000)?,
            energies: (
                reader.number("energy_min", 20.0, 0.0..=1e5)?,
                reader.number("energy_max", 100.0, 0.0..=1e5)?,
            ),
            hadron_share: reader.number("hadrons", 0.5, 0.0..=1.0)?,
            pileup: reader.number("pileup", 0.0, 0.0..=1e4)?,
            noise_hits: reader.number("noise_hits", 200, 0..=5_000_000)?,
            first_lumi: reader.number("first_lumi", 0, 0..=u32::MAX)?,
            events_per_lumi: reader.number("events_per_lumi", 100, 1..=u64::MAX)?,
        };
        reader.finish()?;
        let (least, most) = showers.energies;
        if least > most {
            return Err(SettingError::new("energy_min", format!("is above `energy_max`, {most}")));
        }
        if showers.showers as f64 * most > MAX_SPOTS * SPOT_ENERGY {
            let problem = format!("times `energy_max` must be at most {}", MAX_SPOTS * SPOT_ENERGY);
            return Err(SettingError::new("showers", problem));
        }
        Ok(showers)
    }

    fn particles(&self, random: &mut Random) -> Vec<Particle> {
        let soft = random.poisson(self.pileup * PARTICLES_PER_COLLISION);
        let particle = |number: usize| {
            let (label, energy, hadron_share) = match number < self.showers {
                true => (
                    number as i32,
                    random.uniform(self.energies.0, self.energies.1),
                    self.hadron_share,
                ),
                false => (PILEUP, MEAN_PILEUP_ENERGY * random.exponential(), 0.5),
            };
            let (is_hadron, is_backward) =
                (random.uniform(0.0, 1.0) < hadron_share, random.index(2) == 1);
            let slope = random.uniform(SLOPES.0, SLOPES.1);
            Particle {
                label,
                energy,
                is_hadron,
                is_backward,
                slopes: random.direction().map(|part| part * slope),
            }
        };
        (0..self.showers + soft).map(particle).collect()
    }

    /// Depth, in layers, has a gamma distribution, and distance from the axis a core and a halo.
    fn shower(
        &self,
        (number, particle): (usize, &Particle),
        random: &mut Random,
        deposits: &mut Deposits,
    ) {
        let geometry = &self.detector.geometry;
        let (start, depth_scale, width) = match particle.is_hadron {
            true => (random.uniform(0.0, 25.0), 3.0, 2.0),
            false => (0.0, 2.4, 1.0),
        };
        for _ in 0..random.poisson(particle.energy / SPOT_ENERGY) {
            let depth: f64 = (0..4).map(|_| depth_scale * random.exponential()).sum();
            let layer = (start + depth) as usize;
            let spread = width * if random.uniform(0.0, 1.0) < 0.85 { 0.6 } else { 2.0 };
            let away = [(); 2].map(|()| spread * random.normal());
            let place =
                |&z| [0, 1].map(|axis| (particle.slopes[axis] * f64::from(z) + away[axis]) as f32);
            let place = geometry.layer_z.get(layer).map(place);
            if let Some(cell) =
                place.and_then(|place| geometry.cell_at(layer, particle.is_backward, place))
            {
                let (_, spots) = deposits.entry(cell.id()).or_insert((cell, BTreeMap::new()));
                *spots.entry(number).or_default() += 1;
            }
        }
    }

    /// Adds cells that hold nothing but their noise.
    fn add_noise(&self, random: &mut Random, deposits: &mut Deposits) {
        let geometry = &self.detector.geometry;
        let reach = f64::from(geometry.wafer_pitch) * f64::from(geometry.shape[2] + 1);
        let mut draw = || {
            let (layer, is_backward) = (random.index(geometry.layer_z.len()), random.index(2) == 1);
            let place = [(); 2].map(|()| random.uniform(-reach, reach) as f32);
            geometry.layer_z.get(layer).and_then(|_| geometry.cell_at(layer, is_backward, place))
        };
        // Bounded, since a geometry may have few wafers or none.
        for cell in (0..100 * self.noise_hits).filter_map(|_| draw()).take(self.noise_hits) {
            deposits.entry(cell.id()).or_insert((cell, BTreeMap::new()));
        }
    }

    fn interval(&self, event: u64) -> Result<(u32, &Interval), Error> {
        let lumi = (event / self.events_per_lumi).saturating_add(self.first_lumi.into());
        let interval =
            self.detector.intervals.iter().find(|interval| interval.lumis().contains(&lumi));
        let missing = || format!("event {event}: the conditions have no interval for lumi {lumi}");
        Ok((lumi as u32, interval.ok_or_else(|| Error::Invalid(missing()))?))
    }
}

impl Generator for Showers {
    fn schema(&self) -> Schema {
        let (float, whole) = (Column::new::<f32>, Column::new::<u32>);
        let measured = [whole("id"), float("amplitude"), float("jitter"), whole("lumi")];
        let truth = ["true_energy", "shower_energy", "shower_x", "shower_y"].map(float);
        let label = Column::new::<i32>("true_shower");
        Schema::new("input", "hit", measured.into_iter().chain([label]).chain(truth))
    }

    fn event(&self, seed: u64, index: u64) -> Result<Table, Error> {
        let (geometry, (lumi, interval)) = (&self.detector.geometry, self.interval(index)?);
        let (weights, responses) = (interval.layer_weights(), interval.responses());
        let (mut random, mut deposits) = (Random::new(seed, index), Deposits::new());
        let particles = self.particles(&mut random);
        particles.iter().enumerate().for_each(|one| self.shower(one, &mut random, &mut deposits));
        self.add_noise(&mut random, &mut deposits);

        let mut rows = Vec::new();
        for (id, (cell, spots)) in deposits {
            let (layer, response) = (geometry.extent().layer(&cell), responses[cell.kind()]);
            let energy = SPOT_ENERGY * f64::from(spots.values().sum::<u32>());
            let (noise, gev_per_mip) =
                (f64::from(response.noise), response.energy(1.0, weights[layer]));
            let son = match spots.is_empty() {
                true => normal_above(&mut random, READOUT_THRESHOLD),
                false => energy / f64::from(gev_per_mip) / noise + random.normal(),
            };
            if son < READOUT_THRESHOLD {
                continue;
            }
            let time = ARRIVAL_NS + f64::from(interval.timing.error(son as f32)) * random.normal();
            let jitter = if son < TIME_THRESHOLD { -1.0 } else { time };

            let main =
                spots.iter().max_by_key(|(_, count)| **count).map(|(&number, _)| particles[number]);
            let z = f64::from(geometry.layer_z[layer]);
            let (label, truth) =
                main.map_or((NOISE, [0.0; 3]), |Particle { label, energy, slopes, .. }| {
                    (
                        label,
                        [energy, slopes[0] * if cell.is_backward { -z } else { z }, slopes[1] * z],
                    )
                });
            let [amplitude, jitter, energy, total, x, y] =
                [son * noise, jitter, energy, truth[0], truth[1], truth[2]]
                    .map(|value| (value as f32).to_bits());
            rows.push([id, amplitude, jitter, lumi, label as u32, energy, total, x, y]);
        }
        crate::records::to_table(self.schema(), &rows)
    }
}

/// The tail of the standard normal beyond a positive `cut`, by Marsaglia's method.
fn normal_above(random: &mut Random, cut: f64) -> f64 {
    loop {
        let x = (cut * cut + 2.0 * random.exponential()).sqrt();
        if random.uniform(0.0, x) < cut {
            return x;
        }
    }
}
