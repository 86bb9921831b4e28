//! A whole OpenCL program under `coincide run`, and under `oclgrind --data-races`.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const LAUNCHES: [&str; 2] = ["1", "5"];
const RUNS: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("opencl-density");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/opencl.c");
    assert!(
        Command::new("cc")
            .args(["-O2", source, "-lOpenCL", "-o"])
            .arg(&program)
            .status()?
            .success()
    );
    let tools = [["oclgrind", "--data-races"], [env!("CARGO_BIN_EXE_coincide"), "run"]];

    println!("launches\tOclgrind, s\tcoincide, s\tratio");
    for launches in LAUNCHES {
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            for ([tool, option], seconds) in tools.into_iter().zip(&mut seconds) {
                // Oclgrind keeps nothing that it has compiled, so coincide starts with an empty cache.
                let (cache, start) = (tempfile::tempdir()?, Instant::now());
                let output = Command::new(tool)
                    .arg(option)
                    .arg(&program)
                    .args([include_str!("../tests/faults/density.cl"), launches])
                    .env("COINCIDE_CACHE_DIR", cache.path())
                    .output()?;
                assert!(output.status.success(), "{output:?}");
                seconds.push(start.elapsed().as_secs_f64());
            }
        }
        let [theirs, ours] =
            seconds.map(|mut all| *all.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
        println!("{launches}\t{theirs:.2}\t{ours:.3}\t{:.0}", theirs / ours);
    }
    Ok(())
}
