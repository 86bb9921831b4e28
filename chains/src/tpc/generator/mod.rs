//! Generates collisions in the form that a sector tracker outputs, and records the true origin of
//! each cluster.

mod flight;
mod readout;

use coincide_core::Error;
use coincide_core::chain::{Generator, SettingError, Settings, SettingsReader};
use coincide_core::table::{Schema, Table};

use super::detector::Detector;
use super::truth::{self, TrueParticle};
use crate::random::Random;
use flight::{Particle, angle, turned};
use readout::{Faults, Readout};

/// A softer particle would curl up within a few chords of its flight.
const LEAST_PT: f64 = 0.02;
/// The spectrum is pT exp(-pT / this), which has twice this as its mean.
const PT_SCALE: f64 = 0.28;
/// The most particles times turns in an event.
const MAX_FLIGHTS: f64 = 200_000.0;

pub struct Collisions {
    detector: Detector,
    primaries: usize,
    /// Uniform between these, in place of the spectrum.
    pt_range: Option<(f64, f64)>,
    eta_max: f64,
    vertex: (f64, f64),
    secondaries: f64,
    companions: f64,
    turns: i32,
    noise: f64,
    faults: Faults,
}

impl Collisions {
    pub fn read(settings: &Settings) -> Result<Self, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let pt_range = (
            reader.number("pt_min", LEAST_PT, LEAST_PT..=1e3)?,
            reader.number("pt_max", 0.0, LEAST_PT..=1e3)?,
        );
        let mut share = |name, default| reader.number(name, default, 0.0..=1.0);
        let faults = Faults {
            loss: share("loss", 0.03)?,
            outliers: share("outliers", 0.01)?,
            bursts: share("bursts", 0.003)?,
            splits: share("splits", 0.1)?,
            broken: share("broken", 0.002)?,
        };
        let collisions = Self {
            secondaries: share("secondaries", 0.02)?,
            companions: share("companions", 0.005)?,
            noise: share("noise", 0.05)?,
            detector: Detector::new(super::read_field(&mut reader)?, true),
            primaries: reader.number("primaries", 7, 0..=100_000)?,
            pt_range: Some(pt_range).filter(|(_, most)| *most > 0.0),
            eta_max: reader.number("eta_max", 0.9, 0.0..=2.0)?,
            vertex: (
                reader.number("vertex_z", 0.0, -100.0..=100.0)?,
                reader.number("vertex_sigma", 6.0, 0.0..=100.0)?,
            ),
            turns: reader.number("turns", 2, 1..=100)?,
            faults,
        };
        reader.finish()?;
        if settings.contains_key("pt_min") && pt_range.0 > pt_range.1 {
            return Err(SettingError::new("pt_min", "needs a `pt_max` that is at least as large"));
        }
        if collisions.primaries as f64 * f64::from(collisions.turns) > MAX_FLIGHTS {
            return Err(SettingError::new(
                "primaries",
                format!("times `turns` must be at most {MAX_FLIGHTS}"),
            ));
        }
        Ok(collisions)
    }

    fn primary(&self, z: f64, random: &mut Random) -> Particle {
        let pt = match self.pt_range {
            Some((least, most)) => random.uniform(least, most),
            None => (PT_SCALE * (random.exponential() + random.exponential())).max(LEAST_PT),
        };
        let (t, q) =
            (sinh(random.uniform(-self.eta_max, self.eta_max)), [1.0, -1.0][random.index(2)] / pt);
        Particle { sector: 0, place: [0.0; 2], direction: random.direction(), z, t, q }
    }

    /// A slow particle that starts in the gas, and may turn at a small radius.
    fn secondary(&self, z: f64, random: &mut Random) -> Particle {
        let (radius, primary) = (random.uniform(90.0, 220.0), self.primary(z, random));
        let (place, q) = (
            random.direction().map(|part| part * radius),
            primary.q.signum() / random.uniform(0.03, 0.15),
        );
        Particle { place, z: z + radius * primary.t, t: random.uniform(-0.3, 0.3), q, ..primary }
    }
}

/// By its series, for |x| up to 2.
fn sinh(x: f64) -> f64 {
    x * (1..12).rev().fold(1.0, |sum, k| 1.0 + sum * x * x / f64::from(2 * k * (2 * k + 1)))
}

impl Generator for Collisions {
    fn schema(&self) -> Schema {
        super::input::schema().with_related(truth::schemas())
    }

    fn event(&self, seed: u64, index: u64) -> Result<Table, Error> {
        let mut random = Random::new(seed, index);
        let z = self.vertex.0 + self.vertex.1 * random.normal();
        let mut particles = Vec::<(Particle, bool)>::new();
        for _ in 0..self.primaries {
            let mut new = self.primary(z, &mut random);
            if let Some(&(near, _)) =
                particles.last().filter(|_| random.uniform(0.0, 1.0) < self.companions)
            {
                let direction = turned(near.direction, angle(0.005 * random.normal()));
                new = Particle {
                    direction,
                    t: near.t + 0.005 * random.normal(),
                    q: near.q * random.uniform(0.95, 1.0),
                    ..near
                };
            }
            particles.push((new, true));
        }
        for _ in 0..random.poisson(self.secondaries * self.primaries as f64) {
            particles.push((self.secondary(z, &mut random), false));
        }

        let (mut readout, mut truth) =
            (Readout::new(&self.detector, self.faults, random), Vec::new());
        for (number, (particle, is_primary)) in (0..).zip(particles) {
            let crossings =
                particle.fly(self.detector.b.into(), 2 * self.turns, &mut readout.random);
            readout.add_particle(number, &crossings);
            let (sector, at) =
                crossings.first().map_or((super::tables::NONE, Default::default()), |first| {
                    (first.sector, first.state)
                });
            let (pt, slope) = (particle.q.recip().abs() as f32, particle.t as f32);
            truth.push(TrueParticle {
                is_primary: is_primary.into(),
                pt,
                slope,
                sector,
                state: at,
            });
        }
        readout.add_noise(self.noise);
        readout.finish(&truth)
    }
}
