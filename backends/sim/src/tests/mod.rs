//! Tests of the whole simulator on small PTX. What each instruction computes is held to a real GPU
//! in the root package's `tests/instructions`.

mod events;
mod execution;
mod loading;
mod mutation;

use coincide_core::args;
use coincide_core::backend::{Driver, Slice};
use coincide_core::device::{Device, Launch};
use coincide_core::program::{self, Language, Source};

use crate::SimDriver;
use crate::machine::{Grid, Machine, Observer};
use crate::memory::SharedMemory;
use crate::module::Module;
use crate::program::Program;

/// A program whose kernel `k` has `body` from line 3 on. `%t` is the thread's index in its group,
/// `%out` the buffer, and `%own` the thread's own word in it.
fn ptx(declarations: &str, body: &str) -> String {
    format!(
        ".version 7.0 .target sm_70 .address_size 64 {declarations}
.entry k(.param .u64 out) {{ .reg .pred %p<4>; .reg .b32 %r<8>, %t; .reg .b64 %d<4>, %out, %own; \
mov.u32 %t, %tid.x; ld.param.u64 %out, [out]; mad.wide.u32 %own, %t, 4, %out;
{body}
}}"
    )
}

fn device() -> Device {
    Device::new(SimDriver.open(&SimDriver.find(None).unwrap()[0]).unwrap())
}

/// The buffer's 64 words after a launch, and each finding and error.
fn run(text: &str, groups: u32, threads: u32) -> (Vec<u32>, Vec<String>) {
    let (device, source) = (device(), Source::from_files(Language::Ptx, [("k.ptx", text)]));
    let kernel = device.compile(&program::Program::new(vec![source])).unwrap().kernel("k").unwrap();
    let (queue, out) = (device.queue().unwrap(), device.allocate("out", 256).unwrap());
    queue.fill(&out, 0).unwrap();
    let ended = queue.launch(&kernel, Launch::new([groups, 1, 1], [threads, 1, 1], args![out]));
    let findings = queue.take_findings().into_iter();
    let problems = findings.map(|finding| format!("{}: {}", finding.kind, finding.message));
    let host = queue.download(&out, device.pinned(256).unwrap(), 0).unwrap().finish().unwrap();
    let error = ended.err().map(|error| error.to_string());
    (bytemuck::pod_collect_to_vec(host.bytes()), problems.chain(error).collect())
}

/// Runs each kernel of `program` as one group, with every parameter pointing to one zeroed buffer.
fn observe(program: Program, threads: u32, mut observer: impl Observer) {
    let device = SharedMemory::default();
    let Ok(module) = Module::new(&device, "".into(), program.into()) else { return };
    let buffer = device.allocate(4096, true).unwrap();
    let mut memory = device.lock();
    memory.bytes(&buffer).fill(0);
    let address = memory.address(&buffer, 0..4096, "out").unwrap().to_le_bytes();
    for kernel in &module.program.kernels {
        let grid = Grid {
            name: "k",
            program: &module.program,
            kernel,
            variables: &module.addresses,
            groups: [1; 3],
            group_size: [threads, 1, 1],
            slice: Slice { first_group: [0; 3], all_groups: [1; 3] },
            dimensions: 1,
            global_offset: [0; 3],
            shared: vec![(String::new(), 0..1024); module.program.shared.len()],
        };
        let size = kernel.parameters.last().map_or(0, |last| last.end);
        let parameters = address.into_iter().cycle().take(size).collect();
        let _ = Machine::new(&grid, &mut memory, parameters, &mut observer).run();
    }
}
