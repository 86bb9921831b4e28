//! How fast `reco` and `diff` read large files, and in how much memory. Name one to run only that part.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// They have 520 tracks each.
const EVENTS: u32 = 38_600;
const EVENTS_IN_10_GB: u32 = 690_000;

fn main() -> Outcome<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    env::set_current_dir(&folder)?;
    let filter =
        env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    if "reco".contains(&filter) {
        measure_reco()?;
    }
    if "diff".contains(&filter) {
        measure_diff()?;
    }
    Ok(())
}

/// It needs 30 GB of disk.
fn measure_diff() -> Outcome<()> {
    for (events, formats) in [(EVENTS, ["csv", "parquet"]), (EVENTS_IN_10_GB, ["npz", "npz"])] {
        let files = [format!("a.{}", formats[0]), format!("b.{}", formats[1])];
        for file in &files {
            run(&format!("generate vertex --events {events} --out {file}"))?;
        }
        let (seconds, peak) = run(&format!("diff {}", files.join(" ")))?;
        let [a, b] = [megabytes(&files[0])?, megabytes(&files[1])?];
        println!(
            "diff of {formats:?}, {a:.0} and {b:.0} MB: {seconds:.1} s, at most {peak:.0} MB of memory"
        );
        files.iter().try_for_each(fs::remove_file)?;
    }
    Ok(())
}

fn measure_reco() -> Outcome<()> {
    let backend = env::var("COINCIDE_BACKENDS").unwrap_or("scalar".into());
    let backend = backend.split(',').next().unwrap_or_default();
    for format in ["csv", "parquet", "npz"] {
        run(&format!("generate vertex --events {EVENTS} --out in.{format}"))?;
        let (seconds, peak) =
            run(&format!("reco vertex in.{format} -b {backend} --out {format} --format {format}"))?;
        let size = megabytes(format!("in.{format}"))?;
        println!(
            "{format}, {size:.0} MB, on {backend}: {seconds:.1} s, at most {peak:.0} MB of memory"
        );
    }
    keep_four_columns("in.csv", "lean.csv")?;
    for file in ["in.csv", "lean.csv"] {
        // `adopt` parses every row, to see whether it is of the one event that it takes.
        let read =
            |turn| Ok(run(&format!("adopt vertex {file} --events 1 --out {file}-{turn}"))?.0);
        let mut times = (0..3).map(read).collect::<Outcome<Vec<f64>>>()?;
        times.sort_by(f64::total_cmp);
        println!("reading {file} alone: {:.0} MB/s", megabytes(file)? / times[1]);
    }
    Ok(())
}

fn megabytes(file: impl AsRef<Path>) -> Outcome<f64> {
    Ok(fs::metadata(file)?.len() as f64 / 1e6)
}

/// Without the truth, which is skipped faster than numbers are parsed.
fn keep_four_columns(from: &str, to: &str) -> Outcome<()> {
    let (mut out, mut rows) = (BufWriter::new(File::create(to)?), -1);
    for line in BufReader::new(File::open(from)?).lines() {
        writeln!(out, "{}", line?.rsplitn(3, ',').last().unwrap_or_default())?;
        rows += 1;
    }
    println!("each file has {rows} tracks");
    Ok(out.flush()?)
}

/// The seconds that the command takes, and the peak of its resident memory in MB.
fn run(arguments: &str) -> Outcome<(f64, f64)> {
    let (start, mut peak) = (Instant::now(), 0.0);
    let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
    let mut child = command.args(arguments.split(' ')).stderr(Stdio::piped()).spawn()?;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = line.map_or(Ok(peak), |line| line.trim_end_matches("kB").trim().parse())?;
        thread::sleep(Duration::from_millis(2));
    }
    let (seconds, output) = (start.elapsed().as_secs_f64(), child.wait_with_output()?);
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok((seconds, peak * 1024.0 / 1e6))
}
