//! What the `runtime` suite leaves out: refusals above the backend, a compiler's messages, and
//! loads that have broken drivers.

use coincide::backend::{Arg, DeviceError, Slice};
use coincide::device::{Device, Kernel, Launch, Module, Queue, View};
use coincide::program::{Language, Program, Source};
use coincide::twin::Twin;
use coincide::{Error, Target, args};

const OPENCL: &str = "
__kernel void add(__global uint *values, uint count, uint step) {
    if (get_global_id(0) < count) values[get_global_id(0)] += step;
}";

const CUDA: &str = r#"
extern "C" __global__ void add(unsigned *values, unsigned count, unsigned step) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) values[index] += step;
}"#;

/// For a device with no compiler at hand.
const PTX: &str = ".version 7.0 .target sm_70 .address_size 64
.entry add(.param .u64 values, .param .u32 count, .param .u32 step) {
    .reg .b32 index, a, b; .reg .b64 at; .reg .pred beyond;
    mov.u32 a, %ctaid.x; mov.u32 b, %ntid.x; mov.u32 index, %tid.x; mad.lo.u32 index, a, b, index;
    ld.param.u32 a, [count]; setp.ge.u32 beyond, index, a; @beyond ret;
    ld.param.u64 at, [values]; mad.wide.u32 at, index, 4, at;
    ld.param.u32 a, [step]; ld.global.u32 b, [at]; add.u32 b, b, a; st.global.u32 [at], b;
}";

fn add(values: &mut [u32], count: u32, step: u32) {
    values[..count as usize].iter_mut().for_each(|value| *value += step);
}

fn program(opencl: &str, cuda: &str) -> Program {
    Program::new(vec![
        Source::from_files(Language::OpenCl, [("first.h", "\n\n"), ("probe.src", opencl)]),
        Source::from_files(Language::Cuda, [("first.h", "\n\n"), ("probe.src", cuda)]),
        Source::from_twins(vec![Twin::new("add", add)]),
    ])
}

fn compile(device: &Device) -> Module {
    let mut program = program(OPENCL, CUDA);
    if device.info().source_for(&program).is_err() {
        program.sources.push(Source::from_files(Language::Ptx, [("probe.ptx", PTX)]));
    }
    device.compile(&program).unwrap()
}

fn open(target: &Target) -> (Device, Queue, Kernel) {
    let device = target.open().unwrap();
    let kernel = compile(&device).kernel("add").unwrap();
    (device.clone(), device.queue().unwrap(), kernel)
}

fn add_to(view: &View, step: u32) -> Launch {
    let count = view.len() as u32 / 4;
    Launch::new([count.div_ceil(32), 1, 1], [32, 1, 1], args![*view, count, step])
}

fn zeroed(queue: &Queue, bytes: usize) -> View {
    let view = queue.device().allocate("values", bytes).unwrap();
    queue.fill(&view, 0).unwrap();
    view
}

fn read<T: bytemuck::Pod>(queue: &Queue, view: &View) -> Vec<T> {
    let memory = queue.device().pinned(view.len()).unwrap();
    bytemuck::pod_collect_to_vec(queue.download(view, memory, 0).unwrap().finish().unwrap().bytes())
}

pub fn global_ids_that_would_wrap_round_are_refused(target: &Target) {
    let (_device, queue, add) = open(target);
    let mut launch = add_to(&zeroed(&queue, 128), 1);
    launch.global_offset[0] = usize::MAX - 1;
    assert!(matches!(queue.launch(&add, launch), Err(Error::BeyondLimit(_))));
}

pub fn calls_that_do_not_fit_are_refused(target: &Target) {
    let (device, queue, add) = open(target);
    let values = zeroed(&queue, 128);
    let refusal = |change: &dyn Fn(&mut Launch)| {
        let mut launch = add_to(&values, 1);
        change(&mut launch);
        queue.launch(&add, launch).unwrap_err().to_string()
    };
    assert_eq!(refusal(&|launch| launch.args.truncate(2)), "`add` takes 3 arguments, not 2");
    assert_eq!(
        refusal(&|launch| launch.args[2] = Arg::from(&1_u64)),
        "argument 3 of `add` must be a value of 4 bytes, not a value of 8 bytes"
    );
    assert_eq!(
        refusal(&|launch| launch.args[1] = Arg::from(&values)),
        "argument 2 of `add` must be a value of 4 bytes, not the buffer `values`"
    );
    let misaligned = values.part("odd", 4, 4).unwrap();
    assert!(refusal(&|launch| launch.args[0] = Arg::from(&misaligned)).ends_with("not at 4"));
    assert!(
        refusal(&|launch| launch.group_size = [1 << 20, 1, 1]).contains("cannot run in groups of")
    );
    assert!(refusal(&|launch| launch.shared_bytes = 1 << 30).contains("bytes of local memory"));
    let outside = Slice { first_group: [1, 0, 0], all_groups: [1; 3] };
    assert!(refusal(&|launch| launch.slice = Some(outside)).contains("lies outside its grid"));

    let too_much = device.allocate("huge", usize::MAX).unwrap_err();
    assert!(matches!(too_much, Error::Device(DeviceError::OutOfMemory(_))), "{too_much}");
    let missing = compile(&device).kernel("sub").unwrap_err();
    assert!(missing.to_string().starts_with("the program has no kernel `sub`; it has add"));
    assert_eq!(read::<u32>(&queue, &values), [0; 32]);
}

/// An arena hands out the same bytes as ever different views, which has crashed a driver.
pub fn overlapping_views_can_be_used_and_freed(target: &Target) {
    let (device, queue, add) = open(target);
    let unit = device.info().alignment / 4;
    for views in [40, 40, 40, 40, 300, 1500] {
        let whole = zeroed(&queue, 4 * 80 * unit);
        let mut expected = vec![0; 80 * unit];
        // The second half uses the views of the first again, in another order.
        for turn in (0..views).chain((0..views).map(|turn| turn * 7 % views)) {
            let (first, count) = (turn * 37 % 61 * unit, turn * 7919 % (8 * unit - 1));
            let view = whole.part("part", 4 * first, 4 * count).unwrap();
            queue.launch(&add, add_to(&view, turn as u32)).unwrap();
            expected[first..][..count].iter_mut().for_each(|value| *value += turn as u32);
        }
        assert_eq!(read::<u32>(&queue, &whole), expected);
    }
}

/// This has made a driver abort.
pub fn one_kernel_runs_on_many_queues_with_different_grids(target: &Target) {
    let (device, _, add) = open(target);
    let queues = [(); 8].map(|()| device.queue().unwrap());
    let buffers = queues.each_ref().map(|queue| zeroed(queue, 4 << 18));
    for round in 1..=64 {
        for (index, (queue, buffer)) in queues.iter().zip(&buffers).enumerate() {
            let start = buffer.part("start", 0, 4 * 512 * (8 * round - index)).unwrap();
            queue.launch(&add, add_to(&start, 1)).unwrap();
        }
    }
    for (queue, buffer) in queues.iter().zip(&buffers) {
        assert_eq!(read::<u32>(queue, buffer)[0], 64);
    }
}

pub fn a_compile_error_names_the_file_and_line(target: &Target) {
    let broken = "\n\nint one(void) { return undeclared; }";
    let Err(error) = target.open().unwrap().compile(&program(broken, broken)) else {
        panic!("it compiled");
    };
    let message = error.to_string();
    assert!(message.contains("probe.src:3:") || message.contains("probe.src(3)"), "{message}");
    assert!(message.contains("undeclared"), "{message}");
}

/// A time frame's tables lie there, where an offset or a size no longer fits 32 bits.
pub fn memory_beyond_4_gib_is_filled_copied_and_used(target: &Target) {
    const GIB: usize = 1 << 30;
    let (device, queue, kernel) = open(target);
    let whole = device.allocate("whole", 5 * GIB).unwrap();
    let part = |offset, len| whole.part("part", offset, len).unwrap();
    queue.fill(&whole, 1).unwrap();
    for start in [0, 2 * GIB - 1024, 3 * GIB, 4 * GIB - 1024, 5 * GIB - 4096] {
        queue.fill(&part(start + 1, 2046), 2).unwrap();
        queue.launch(&kernel, add_to(&part(start + 2048, 4), 2)).unwrap();
        queue.copy(&part(start + 2046, 4), &part(start + 2, 4)).unwrap();
        assert_eq!(read::<u8>(&queue, &part(start, 7)), [1, 2, 2, 1, 3, 1, 2], "at {start}");
    }
}
