//! The memory that the simulator's checks take, for each byte that a kernel touches.
//!
//! Each pattern runs in a process of its own, over a small buffer and a large one, and the growth of
//! the peak resident memory is divided by the growth of the buffer. It reads Linux's `/proc`.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use coincide::device::Launch;
use coincide::program::{Language, Program, Source};
use coincide::{Registry, args};

const SIZES: [usize; 2] = [8 << 20, 40 << 20];
const GROUP: u32 = 256;

/// What a thread does to its own word at `own`, and to a neighbour's at `near`.
const PATTERNS: [(&str, &str); 3] = [
    ("each word written once", "st.u32 [own], t;"),
    (
        "each word written, and read by two",
        "st.u32 [own], t; bar.sync 0; ld.u32 x, [own]; ld.u32 x, [near];",
    ),
    (
        "the worst: each byte used in every way, and left undefined",
        "st.u8 [own], u; st.u8 [own+1], u; st.u8 [near+2], u; st.u8 [near+3], u; bar.sync 0;
        red.add.u32 [own], 1; red.add.u32 [near], 1; bar.sync 0;
        ld.u8 x, [own]; ld.u8 x, [near]; ld.u16 x, [own+2]; ld.volatile.u32 x, [near];",
    ),
];

fn main() -> Result<(), Box<dyn Error>> {
    if let [flag, body, bytes] = &env::args().collect::<Vec<_>>()[1..]
        && flag == "--run"
    {
        println!("{}", peak_after(body, bytes.parse()?)?);
        return Ok(());
    }
    println!("shadow bytes per byte\tpattern");
    for (name, body) in PATTERNS {
        let peak = |bytes: usize| -> Result<f64, Box<dyn Error>> {
            let output = Command::new(env::current_exe()?)
                .args(["--run", body, &bytes.to_string()])
                .output()?;
            let printed = String::from_utf8(output.stdout)?.trim().parse();
            printed.map_err(|_| String::from_utf8_lossy(&output.stderr).into())
        };
        let growth = (peak(SIZES[1])? - peak(SIZES[0])?) / (SIZES[1] - SIZES[0]) as f64;
        // One byte of that is the buffer's own.
        println!("{:.1}\t{name}", growth - 1.0);
    }
    Ok(())
}

/// The process's peak in bytes, once `body` has run twice for each word of a buffer.
fn peak_after(body: &str, bytes: usize) -> Result<usize, Box<dyn Error>> {
    let ptx = format!(
        ".version 7.0 .target sm_70 .address_size 64
.entry k(.param .u64 buffer) {{ .reg .b32 t, u, x; .reg .b64 own, near; ld.param.u64 own, [buffer];
mov.u32 t, %ctaid.x; mov.u32 x, %tid.x; mad.lo.u32 t, t, {GROUP}, x; mad.wide.u32 own, t, 4, own;
xor.b64 near, own, 4; {body} }}"
    );
    let device = Registry::builtin().find(&["sim"])?.targets[0].open()?;
    let program = Program::new(vec![Source::from_files(Language::Ptx, [("k.ptx", &*ptx)])]);
    let (kernel, queue) = (device.compile(&program)?.kernel("k")?, device.queue()?);
    let (buffer, groups) = (device.allocate("buffer", bytes)?, bytes as u32 / 4 / GROUP);
    for _ in 0..2 {
        queue.launch(&kernel, Launch::new([groups, 1, 1], [GROUP, 1, 1], args![buffer]))?;
    }
    // Without a wait, the check between queues keeps its records too.
    queue.take_findings();
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(peak.trim_end_matches("kB").trim().parse::<usize>()? << 10)
}
