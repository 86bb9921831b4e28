//! The simulator's speed on `tests/faults/density.cl`: against Oclgrind, and as the work grows.
//!
//! Each time is that of a whole `coincide check` process, with its compile cache warm. Oclgrind
//! runs the same command as its OpenCL driver, from where Debian puts that or `OCLGRIND_ICD`.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

const COINCIDE: &str = env!("CARGO_BIN_EXE_coincide");
const RUNS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    env::set_current_dir(&folder)?;
    fs::write("density.cl", include_str!("../tests/faults/density.cl"))?;

    println!("n\tsimulator, ms\tns per pair of items");
    let mut times = Vec::new();
    for items in [2048, 4096, 8192, 16384] {
        let time = median(Command::new(COINCIDE).args(["check", &case(items)?, "-b", "sim"]))?;
        println!(
            "{items}\t{:.1}\t{:.2}",
            time.as_secs_f64() * 1e3,
            time.as_nanos() as f64 / f64::from(items).powi(2)
        );
        times.push(time);
    }
    let driver =
        env::var_os("OCLGRIND_ICD").unwrap_or("/usr/lib/oclgrind/liboclgrind-rt-icd.so".into());
    fs::write("oclgrind.icd", driver.as_encoded_bytes())?;
    let mut command = Command::new(COINCIDE);
    command
        .args(["check", &case(2048)?, "-b", "opencl:oclgrind"])
        .env("OCL_ICD_VENDORS", folder.path());
    let oclgrind = median(&mut command)?;
    let ratio = oclgrind.div_duration_f64(times[0]);
    println!(
        "Oclgrind at n = 2048: {:.0} ms, {ratio:.0} times as long",
        oclgrind.as_secs_f64() * 1e3
    );
    Ok(())
}

/// Writes the case for `items` work-items, with the scalar answer, and returns its name.
fn case(items: u32) -> Result<String, Box<dyn Error>> {
    let input: Vec<u32> = (0..items).map(|index| (index * 37 + 11) % items).collect();
    let neighbours = |&own: &u32| {
        let distances = input.iter().map(|&other| own as f32 * 0.01 - other as f32 * 0.01);
        distances.filter(|dz| dz.abs() < 0.7 && dz * dz < 0.3).count()
    };
    let near: Vec<usize> = input.iter().map(neighbours).collect();
    let below_busiest = |group: &[usize]| {
        let busiest = group.iter().max().copied().unwrap_or(0);
        group.iter().map(|count| busiest - count).collect::<Vec<_>>()
    };
    let out: Vec<usize> = near.chunks(128).flat_map(below_busiest).collect();
    let (name, groups) = (format!("density-{items}.yaml"), items / 128);
    let text = format!(
        "format: 1
source: density.cl
buffers:
  in: {{type: i32, values: {input:?}}}
  out: {{type: i32, len: {items}, fill: -1}}
launches: [{{kernel: density, groups: {groups}, group_size: 128, args: [in, out, in, {{i32: {items}}}]}}]
expect: {{out: {{values: {out:?}}}}}"
    );
    fs::write(&name, text)?;
    Ok(name)
}

/// The median time of `command`, after one run that warms the caches. Every run must pass.
fn median(command: &mut Command) -> Result<Duration, Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..=RUNS {
        let start = Instant::now();
        let output =
            command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
        times.push(start.elapsed());
        if !output.status.success() {
            return Err(format!(
                "{command:?} failed:\n{}",
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
            )
            .into());
        }
    }
    times[1..].sort();
    Ok(times[1 + RUNS / 2])
}
