//! A whole OpenCL program under `coincide run`, and under `oclgrind --data-races`.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const LAUNCHES: [&str; 2] = ["1", "25"];
/// Oclgrind takes so long that it runs only once.
const RUNS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let [program, cache] = ["opencl-density", "opencl-cache"]
        .map(|name| Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/opencl.c");
    assert!(
        Command::new("cc")
            .args(["-O2", source, "-lOpenCL", "-o"])
            .arg(&program)
            .status()?
            .success()
    );
    let time = |tool: &str, option: &str, launches: &str| -> Result<f64, Box<dyn Error>> {
        // Oclgrind keeps nothing that it has compiled, so coincide starts with an empty cache.
        fs::create_dir_all(&cache)?;
        let (mut command, start) = (Command::new(tool), Instant::now());
        command
            .arg(option)
            .arg(&program)
            .args([include_str!("../tests/faults/density.cl"), launches]);
        let output = command.env("COINCIDE_CACHE_DIR", &cache).output()?;
        let seconds = start.elapsed().as_secs_f64();
        fs::remove_dir_all(&cache)?;
        assert!(output.status.success(), "{output:?}");
        Ok(seconds)
    };

    println!("launches\tOclgrind, s\tcoincide, s\tratio");
    for launches in LAUNCHES {
        let runs = (0..RUNS).map(|_| time(env!("CARGO_BIN_EXE_coincide"), "run", launches));
        let ours = *runs
            .collect::<Result<Vec<_>, _>>()?
            .select_nth_unstable_by(RUNS / 2, f64::total_cmp)
            .1;
        let theirs = time("oclgrind", "--data-races", launches)?;
        println!("{launches}\t{theirs:.2}\t{ours:.3}\t{:.0}", theirs / ours);
    }
    Ok(())
}
