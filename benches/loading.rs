//! How long the simulator takes to load 50 MB of PTX and launch one of its kernels.

use std::error::Error;
use std::time::Instant;

use coincide::device::Launch;
use coincide::program::{Language, Program, Source};
use coincide::{Registry, args};

const BYTES: usize = 50_000_000;
const RUNS: usize = 5;
const STEP: &str = "\tld.global.u32 \t%r1, [%rd1];
\tmad.lo.s32 \t%r2, %r1, 3, 1;
\tst.global.u32 \t[%rd1], %r2;
";

/// A module of kernels named `k0`, `k1` and so on, of about 10 kB each.
fn ptx() -> String {
    let mut text = ".version 7.0\n.target sm_70\n.address_size 64\n".to_owned();
    let (steps, mut index) = (STEP.repeat(10_000 / STEP.len()), 0);
    while text.len() < BYTES {
        text += &format!(
            ".visible .entry k{index}(.param .u64 word)
{{
\t.reg .b32 \t%r<3>;
\t.reg .b64 \t%rd<2>;
\tld.param.u64 \t%rd1, [word];
{steps}\tret;
}}
"
        );
        index += 1;
    }
    text
}

fn main() -> Result<(), Box<dyn Error>> {
    let text = ptx();
    let program = Program::new(vec![Source::from_files(Language::Ptx, [("many.ptx", &*text)])]);
    let device = Registry::builtin().find(&["sim"])?.targets[0].open()?;
    let (queue, word) = (device.queue()?, device.allocate("word", 4)?);
    queue.fill(&word, 0)?;
    println!("MB\tms to load\tms until the kernel has run");
    for _ in 0..RUNS {
        let start = Instant::now();
        let module = device.compile(&program)?;
        let loaded = start.elapsed();
        queue.launch(&module.kernel("k1000")?, Launch::new([1; 3], [1; 3], args![word]))?;
        queue.record()?.wait()?;
        let ended = start.elapsed();
        println!("{}\t{}\t{}", text.len() / 1_000_000, loaded.as_millis(), ended.as_millis());
    }
    Ok(())
}
