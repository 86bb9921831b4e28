//! A chain of your own, with one stage: it turns ADC counts into energies.

use coincide::args;
use coincide::chain::{Chain, Grid, SettingError, Settings, SettingsReader, Stage};
use coincide::program::{Language, Program, Source};
use coincide::table::{Column, Schema};
use coincide::twin::Twin;

/// The chain `calibration`.
pub struct Calibration;

const KERNEL: &str = "
__kernel void calibrate(__global const ushort *adc, uint count, float gain, __global float *energy)
{
    const uint hit = get_global_id(0);
    if (hit < count)
        energy[hit] = sqrt((float)adc[hit]) * gain + 0.1f;
}";

/// The reference: what a whole launch computes, from the kernel's own arguments.
fn calibrate(adc: &[u16], count: u32, gain: f32, energy: &mut [f32]) {
    for hit in 0..count as usize {
        energy[hit] = f32::from(adc[hit]).sqrt() * gain + 0.1;
    }
}

impl Chain for Calibration {
    fn name(&self) -> &str {
        "calibration"
    }

    fn input(&self) -> Schema {
        Schema::new("input", "hit", [Column::new::<u16>("adc")])
    }

    fn program(&self) -> Program {
        Program::new(vec![
            Source::from_files(Language::OpenCl, [("calibrate.cl", KERNEL)]),
            Source::from_twins(vec![Twin::new("calibrate", calibrate)]),
        ])
    }

    fn stages(&self, settings: &Settings) -> Result<Vec<Stage>, SettingError> {
        let mut reader = SettingsReader::new(settings);
        let gain: f32 = reader.number("gain", 1.0, 0.0..=100.0)?;
        reader.finish()?;

        let hits = Schema::new("hits", "hit", [Column::new::<f32>("energy")]);
        Ok(vec![Stage::new("calibrate", [hits], move |batch| {
            let input = batch.input()?;
            let (hits, count) = (batch.product("hits", input.rows())?, input.rows().capacity());
            let args = args![input.column("adc")?, count as u32, gain, hits.column("energy")?];
            batch.launch("calibrate", Grid::Items(count), args)
        })])
    }
}
