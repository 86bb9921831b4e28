//! Tests of the whole simulator on small PTX. What each instruction computes is held to a real GPU
//! in the root package's `tests/instructions`.

mod checks;
mod events;
mod execution;
mod loading;
mod memory;
mod mutation;
mod queues;
mod threads;
mod waiting;

use std::sync::Arc;

use coincide_checks::counters::Streams;
use coincide_checks::{Circumstances, History, QueueState, Surroundings};
use coincide_core::args;
use coincide_core::backend::DeviceError;
use coincide_core::backend::{CheckSet, Finding, Schedule};
use coincide_core::device::{Device, Kernel, Launch, View};
use coincide_core::program::{self, Language, Source};
use coincide_core::table::ElementType;
use coincide_engine::machine::{Grid, InTurn, Observer, Outcome, Shape};
use coincide_engine::memory::{Home, Kind, Memory, Object, Span};
use coincide_engine::queues::Point;
use coincide_ptx::ModuleText;
use coincide_ptx::address::Region;
use coincide_ptx::program::Modes;

use crate::code::{Assembling, Code};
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
    let launch = Launch::new([groups, 1, 1], [threads, 1, 1], args![out]);
    queue.launch(&kernel(&device, text), launch).unwrap();
    queue.require_defined(&out).unwrap();
    let ended = queue.record().unwrap().wait();
    let mut problems = shown(queue.take_findings());
    problems.extend(ended.err().map(|error| error.to_string()));
    (words(&device, &out), problems)
}

/// The contents of `view`, read through a queue of their own.
fn words(device: &Device, view: &View) -> Vec<u32> {
    let (queue, host) = (device.queue().unwrap(), device.pinned(view.len()).unwrap());
    bytemuck::pod_collect_to_vec(queue.download(view, host, 0).unwrap().finish().unwrap().bytes())
}

/// Loads `text` and decodes every kernel in it.
fn decode_all(text: &str) -> Result<Code, DeviceError> {
    let module = ModuleText { path: Some("k.ptx".into()), text: text.into() };
    let code =
        Code::link(vec![module], Modes::default(), &Profile::default(), Assembling::Nothing)?;
    code.outline.kernels().try_for_each(|(index, _)| code.kernel(index).map(drop))?;
    Ok(code)
}

/// A launch of the kernel with `index` as one group, and its memory. Every parameter points to one
/// zeroed buffer.
fn launch_of(code: &Code, index: usize, threads: u32) -> (Grid, Memory) {
    let (executable, mut memory) =
        (code.kernel(index).unwrap().executable.clone(), Memory::new(usize::MAX));
    let mut place = |len: usize, initial: &[u8]| {
        let allocation = memory.allocate(len, Kind::Device).unwrap();
        memory.fill(allocation, 0..len, 0);
        memory.write(allocation, 0, initial);
        let span = Span {
            allocation,
            allocation_bytes: len,
            range: 0..len,
            origin: 0,
            name: "out".into(),
            element_size: None,
        };
        memory.address(&span).unwrap()
    };
    let variables: Arc<[u64]> =
        code.outline.variables.iter().map(|it| place(it.bytes, &it.initial)).collect();
    let size = executable.program.kernel.parameters.last().map_or(0, |last| last.range.end);
    let cell =
        |slot| Object::new(Home::Shared, "cell".into(), Region::Shared(slot).start(), 0..1024);
    let shape = Shape { group_size: [threads, 1, 1], all_groups: [1; 3] };
    let grid = Grid {
        parameters: place(4096, &[]).to_le_bytes().into_iter().cycle().take(size).collect(),
        variables,
        dimensions: 1,
        shared: (0..executable.program.shared.len()).map(cell).collect(),
        sub_group_width: 16,
        ..Grid::new("k".into(), executable, shape)
    };
    (grid, memory)
}

/// Runs that launch under an `observer`, and returns it.
fn observe<O: Observer + Default>(code: &Code, index: usize, threads: u32) -> O {
    let (grid, mut memory) = launch_of(code, index, threads);
    let mut launch = InTurn::new(&grid, O::default());
    while matches!(launch.resume(&mut memory, true), Ok(Outcome::Suspended { .. })) {}
    std::mem::take(launch.observer())
}

/// Runs that launch under the checks, until it ends or waits.
fn check(code: &Code, index: usize, threads: u32) {
    let (grid, mut memory) = launch_of(code, index, threads);
    let around = Surroundings {
        memory: &mut memory,
        history: &mut History::new(CheckSet::default()),
        queue: &mut QueueState::default(),
        streams: &Streams::default(),
        findings: &mut Vec::new(),
        printed: &mut Vec::new(),
    };
    let circumstances = Circumstances {
        point: &Point::default(),
        may_be_raced: true,
        may_give_up: true,
        threads: 1,
    };
    let _ = coincide_checks::Launch::start(grid, around, circumstances);
}
