//! What `coincide run` costs: to start a program, for a call, and in memory over a million launches.

use std::error::Error;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const STARTS: usize = 11;
/// The program prints this many figures.
const FIGURES: usize = 7;

/// The resident kilobytes of a process and of all below it.
fn resident(process: &str) -> Result<u64, Box<dyn Error>> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let own = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("0");
    let children = fs::read_to_string(format!("/proc/{process}/task/{process}/children"))?;
    let below = children.split_whitespace().map(resident).sum::<Result<u64, _>>()?;
    Ok(own.trim_end_matches("kB").trim().parse::<u64>()? + below)
}

fn main() -> Result<(), Box<dyn Error>> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("timed-calls");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/programs.cu");
    let flags = ["-O2", "-arch=compute_80", "-cudart", "shared", source, "-o"];
    assert!(Command::new("nvcc").args(flags).arg(&program).status()?.success());
    let run = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
        command.args(["run", "--"]).arg(&program);
        command
    };

    let mut seconds = Vec::new();
    for _ in 0..STARTS {
        let start = Instant::now();
        assert!(run().arg("once").output()?.status.success());
        seconds.push(start.elapsed().as_secs_f64());
    }
    seconds.sort_by(f64::total_cmp);
    println!("a program with one launch: {:.3} s", seconds[STARTS / 2]);

    let mut child = run().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    for line in BufReader::new(child.stdout.take().ok_or("no output")?).lines().take(FIGURES) {
        println!("{}, with {} kB in all processes", line?, resident(&child.id().to_string())?);
    }
    assert!(child.wait()?.success());
    Ok(())
}
