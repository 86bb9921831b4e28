//! How much faster the simulator runs a large launch on all cores than on one.
//!
//! Each time runs from enqueueing the launch until it has been waited for, with all checks. The
//! kernels are those of `kernels.cu`, so NVRTC must be installed.

use std::error::Error;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use coincide::args;
use coincide::device::{Device, Launch};
use coincide::program::{Language, Program, Source};
use coincide_sim::{Profile, Simulator};

const KERNELS: [&str; 6] = ["stream", "forces", "scan", "chase", "histogram", "collatz"];
const ITEMS: u32 = 1 << 22;
const GROUP: u32 = 128;
const RUNS: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let cores = std::thread::available_parallelism()?;
    println!("kernel\tms on 1 thread\tms on {cores}\ttimes as fast");
    for kernel in KERNELS {
        let ((one, expected), (all, result)) =
            (run(kernel, NonZeroUsize::MIN)?, run(kernel, cores)?);
        if result != expected {
            return Err(format!("`{kernel}` gives another result on {cores} threads").into());
        }
        println!(
            "{kernel}\t{}\t{}\t{:.1}",
            one.as_millis(),
            all.as_millis(),
            one.div_duration_f64(all)
        );
    }
    Ok(())
}

/// The median time of a launch, and a hash of the output.
fn run(name: &str, threads: NonZeroUsize) -> Result<(Duration, blake3::Hash), Box<dyn Error>> {
    let mut profile = Profile::default();
    profile.threads = Some(threads);
    let device = Device::new(Box::new(Simulator::new(profile)));
    let source = Source::from_files(Language::Cuda, [("kernels.cu", include_str!("kernels.cu"))]);
    let (kernel, queue) =
        (device.compile(&Program::new(vec![source]))?.kernel(name)?, device.queue()?);
    let bytes = 4 * ITEMS as usize;
    let (input, out, scratch) = (
        device.allocate("in", bytes)?,
        device.allocate("out", bytes)?,
        device.allocate("scratch", bytes)?,
    );
    let (mut values, mut random) = (device.pinned(bytes)?, fastrand::Rng::with_seed(1));
    bytemuck::cast_slice_mut(values.bytes_mut()).fill_with(|| random.u32(..ITEMS));
    queue.upload(values.into(), 0, &input)?.finish()?;
    queue.fill(&out, 0)?;

    let mut times = Vec::new();
    for _ in 0..RUNS {
        let start = Instant::now();
        queue.launch(
            &kernel,
            Launch::new([ITEMS / GROUP, 1, 1], [GROUP, 1, 1], args![input, out, scratch, ITEMS]),
        )?;
        queue.record()?.wait()?;
        times.push(start.elapsed());
    }
    if let Some(finding) = queue.take_findings().pop() {
        return Err(finding.message.into());
    }
    let output = queue.download(&out, device.pinned(bytes)?, 0)?.finish()?;
    Ok((*times.select_nth_unstable(RUNS / 2).1, blake3::hash(output.bytes())))
}
