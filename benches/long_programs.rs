//! Whether the simulator's time grows linearly, and its memory not at all, in a program that makes
//! very many small launches or allocations. It reads Linux's `/proc`.

use std::error::Error;
use std::fs;
use std::time::Instant;

use coincide::device::Launch;
use coincide::program::{Language, Program, Source};
use coincide::{Registry, args};

const PTX: &str = ".version 7.0 .target sm_70 .address_size 64
.entry k(.param .u64 words) { .reg .b32 t, x; .reg .b64 own; ld.param.u64 own, [words];
mov.u32 t, %tid.x; mad.wide.u32 own, t, 4, own; ld.u32 x, [own]; add.u32 x, x, t; st.u32 [own], x; }";
const PARTS: usize = 5;

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let device = Registry::builtin().find(&["sim"])?.targets[0].open()?;
    let program = Program::new(vec![Source::from_files(Language::Ptx, [("k.ptx", PTX)])]);
    let (kernel, queue) = (device.compile(&program)?.kernel("k")?, device.queue()?);
    let words = device.allocate("words", 256)?;
    queue.fill(&words, 0)?;
    let launch = |on| queue.launch(&kernel, Launch::new([1; 3], [64, 1, 1], on));

    println!("work\tso far\tµs for each in the last fifth\tresident MB");
    measure("launches, each waited for", 100_000, || {
        launch(args![words])?;
        Ok(queue.record()?.wait()?)
    })?;
    measure("launches, none waited for", 100_000, || Ok(launch(args![words])?))?;
    let mut random = fastrand::Rng::with_seed(1);
    measure("allocations, each filled, used by a launch and freed", 1_000_000, || {
        let buffer = device.allocate("buffer", 256 << random.u32(..13))?;
        queue.fill(&buffer, 0)?;
        Ok(launch(args![buffer])?)
    })?;
    queue.record()?.wait()?;
    queue.take_findings().pop().map_or(Ok(()), |finding| Err(finding.message.into()))
}

fn measure(name: &str, count: usize, mut work: impl FnMut() -> Outcome) -> Outcome {
    for part in 1..=PARTS {
        let start = Instant::now();
        (0..count / PARTS).try_for_each(|_| work())?;
        let each = start.elapsed().as_secs_f64() * 1e6 / (count / PARTS) as f64;
        let status = fs::read_to_string("/proc/self/status")?;
        let resident =
            status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("no VmRSS")?;
        let kilobytes: f64 = resident.trim_end_matches("kB").trim().parse()?;
        println!("{name}\t{}\t{each:.1}\t{:.1}", part * count / PARTS, kilobytes / 1e3);
    }
    Ok(())
}
