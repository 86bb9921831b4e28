//! What `run --record` costs in time and on disk, for 10,000 launches that share a table of 1 GB.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{fs, io};

const LAUNCHES: &str = "10000";
const THREADS: [&str; 2] = ["1024", "16384"];

/// The bytes of all files below a `path`.
fn size(path: &Path) -> io::Result<u64> {
    match path.is_dir() {
        true => fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum(),
        false => Ok(path.metadata()?.len()),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let [program, recording] = ["program", "recording"].map(|name| folder.path().join(name));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/recording.cu");
    let flags = ["-O2", "-arch=compute_80", "-cudart", "shared", "-lineinfo", "-g", source, "-o"];
    assert!(Command::new("nvcc").args(flags).arg(&program).status()?.success());

    println!("threads of a launch\tnot recorded, s\trecorded, s\tratio\trecording, GB");
    for threads in THREADS {
        let time = |options: &[&Path]| -> io::Result<f64> {
            let (mut command, start) =
                (Command::new(env!("CARGO_BIN_EXE_coincide")), Instant::now());
            let output = command
                .arg("run")
                .args(options)
                .arg(&program)
                .args([LAUNCHES, threads])
                .output()?;
            assert!(output.status.success(), "{output:?}");
            Ok(start.elapsed().as_secs_f64())
        };
        // The first run may pay for memory that a virtual machine has not been given yet.
        time(&[])?;
        let (plain, recorded) = (time(&[])?, time(&[Path::new("--record"), &recording])?);
        let gigabytes = size(&recording)? as f64 / 1e9;
        println!("{threads}\t{plain:.1}\t{recorded:.1}\t{:.2}\t{gigabytes:.3}", recorded / plain);
        fs::remove_dir_all(&recording)?;
    }
    Ok(())
}
