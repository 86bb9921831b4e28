//! Tests of the whole simulator on small PTX. What each instruction computes is held to a real GPU
//! in the root package's `tests/instructions`.

mod checks;
mod events;
mod execution;
mod loading;
mod mutation;
mod queues;

use coincide_core::args;
use coincide_core::backend::{Finding, Schedule, Slice};
use coincide_core::device::{Device, Kernel, Launch};
use coincide_core::program::{self, Language, Source};
use coincide_core::table::ElementType;

use crate::checks::Checks;
use crate::checks::Queue;
use crate::machine::{Grid, Machine, Observer, Shape};
use crate::module::{Code, Module};
use crate::program::{LoadError, Modes, Outline};
use crate::storage::{State, Storage};
use crate::{Profile, Simulator};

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
    Device::new(Box::new(Simulator::new(Profile::default())))
}

fn kernel(device: &Device, text: &str) -> Kernel {
    let source = Source::from_files(Language::Ptx, [("k.ptx", text)]);
    device.compile(&program::Program::new(vec![source])).unwrap().kernel("k").unwrap()
}

fn shown(findings: Vec<Finding>) -> Vec<String> {
    let show = |finding: Finding| {
        let kind = if finding.is_note { "note".into() } else { finding.kind.to_string() };
        format!("{kind}: {}", finding.message)
    };
    findings.into_iter().map(show).collect()
}

/// The buffer's 64 words after a launch, and each finding and error.
fn run(text: &str, groups: u32, threads: u32) -> (Vec<u32>, Vec<String>) {
    run_on(Profile::default(), Schedule::Forward, text, [groups, threads])
}

fn run_on(
    profile: Profile,
    schedule: Schedule,
    text: &str,
    [groups, threads]: [u32; 2],
) -> (Vec<u32>, Vec<String>) {
    let device = Device::new(Box::new(Simulator::new(profile)));
    let (queue, out) =
        (device.queue().unwrap(), device.allocate("out", 256).unwrap().typed(ElementType::U32));
    queue.set_schedule(schedule).unwrap();
    queue.fill(&out, 0).unwrap();
    let ended = queue
        .launch(&kernel(&device, text), Launch::new([groups, 1, 1], [threads, 1, 1], args![out]));
    queue.require_defined(&out).unwrap();
    let mut problems = shown(queue.take_findings());
    problems.extend(ended.err().map(|error| error.to_string()));
    let host = queue.download(&out, device.pinned(256).unwrap(), 0).unwrap().finish().unwrap();
    (bytemuck::pod_collect_to_vec(host.bytes()), problems)
}

/// Loads `text` and decodes every kernel in it.
fn decode_all(text: &str) -> Result<Code, LoadError> {
    let code = Code::new(Outline::load(text.into(), Some("k.ptx"), Modes::default())?);
    code.outline.kernels().try_for_each(|(index, _)| code.program(index).map(drop))?;
    Ok(code)
}

/// Runs each kernel of `code` as one group under the checks and `observer`, with every
/// parameter pointing to one zeroed buffer.
fn observe(code: Code, threads: u32, mut observer: impl Observer) {
    let storage = Storage::new(usize::MAX);
    let Ok(module) = Module::new(&storage, code.into()) else { return };
    let buffer = storage.allocate(4096, true).unwrap();
    let mut state = storage.lock();
    let State { memory, history, .. } = &mut *state;
    memory.bytes(buffer.id).fill(0);
    let address = memory.address(buffer.id, 0..4096, "out", None).unwrap().to_le_bytes();
    for (index, _) in module.code.outline.kernels() {
        let program = module.code.program(index).unwrap();
        let kernel = &program.kernel;
        let grid = Grid {
            name: "k",
            program: &program,
            kernel,
            variables: &module.addresses,
            shape: Shape { group_size: [threads, 1, 1], all_groups: [1; 3] },
            groups: [1; 3],
            first_group: [0; 3],
            presented: Slice { first_group: [0; 3], all_groups: [1; 3] },
            dimensions: 1,
            global_offset: [0; 3],
            shared: vec![("cell".into(), 0..1024); program.shared.len()],
            sub_group_width: 16,
            resident_groups: 1,
            schedule: Schedule::Forward,
        };
        let size = kernel.parameters.last().map_or(0, |last| last.end);
        let (parameters, mut queue) =
            (address.into_iter().cycle().take(size).collect(), Queue::default());
        let both = (&mut observer, Checks::new(&grid, history, &mut queue));
        let _ = Machine::new(&grid, memory, parameters, both).run();
    }
}
