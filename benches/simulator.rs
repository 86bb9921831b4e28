//! The simulator's speed on `tests/faults/density.cl`: against Oclgrind, and as the work grows.
//!
//! Each time is that of a whole `coincide check` process, with all checks, one schedule and its
//! compile cache warm. Oclgrind runs the same command as its OpenCL driver, from where Debian puts
//! that or `OCLGRIND_ICD`: without checks, and as `oclgrind --data-races --uninitialized` does.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

const COINCIDE: &str = env!("CARGO_BIN_EXE_coincide");
const SIZES: [u32; 4] = [2048, 4096, 8192, 16384];
const RUNS: usize = 9;
const OCLGRIND: &str = "opencl:oclgrind";
/// What those two options set.
const CHECKS: [(&str, &str); 2] = [("OCLGRIND_DATA_RACES", "1"), ("OCLGRIND_UNINITIALIZED", "1")];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    env::set_current_dir(&folder)?;
    fs::write("density.cl", include_str!("../tests/faults/density.cl"))?;

    let driver =
        env::var_os("OCLGRIND_ICD").unwrap_or("/usr/lib/oclgrind/liboclgrind-rt-icd.so".into());
    fs::write("oclgrind.icd", driver.as_encoded_bytes())?;
    let simulated = SIZES.map(|items| ("sim", true, items));
    let jobs =
        [&[(OCLGRIND, false, SIZES[0]), (OCLGRIND, true, SIZES[0])][..], &simulated].concat();
    let cases = jobs.iter().map(|&(.., items)| case(items)).collect::<Result<Vec<_>, _>>()?;

    // In turns, so that a busy moment of the machine falls on all alike. The first warms the caches.
    let mut times = vec![Vec::new(); jobs.len()];
    for _ in 0..=RUNS {
        for ((&(backend, checks, _), case), times) in jobs.iter().zip(&cases).zip(&mut times) {
            let mut command = Command::new(COINCIDE);
            command.args(["check", case, "-b", backend, "--schedules", "1"]);
            command
                .env("OCL_ICD_VENDORS", folder.path())
                .envs(CHECKS.into_iter().filter(|_| checks));
            times.push(time(&mut command)?);
        }
    }
    let median = |mut times: Vec<Duration>| *times[1..].select_nth_unstable(RUNS / 2).1;
    let medians: Vec<Duration> = times.into_iter().map(median).collect();
    println!("backend\tchecks\tn\tms\tns / n^2");
    for ((backend, checks, items), time) in jobs.into_iter().zip(&medians) {
        let (seconds, pairs) = (time.as_secs_f64(), f64::from(items).powi(2));
        println!(
            "{backend}\t{checks}\t{items}\t{:.1}\t{:.1}",
            seconds * 1e3,
            seconds * 1e9 / pairs
        );
    }
    println!(
        "With checks, the simulator is {:.0} times as fast.",
        medians[1].div_duration_f64(medians[2])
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

/// The time of `command`, which must pass.
fn time(command: &mut Command) -> Result<Duration, Box<dyn Error>> {
    let (start, output) = (Instant::now(), command.output()?);
    if !output.status.success() {
        let printed = [output.stdout, output.stderr].concat();
        return Err(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&printed)).into());
    }
    Ok(start.elapsed())
}
