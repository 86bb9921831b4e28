//! The simulator's counters, against values worked out from each kernel's source.

use std::env;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use coincide::args;
use coincide::backend::layer::Layered;
use coincide::backend::{Backend, MetricStream, MetricValue, Sample, Schedule};
use coincide::device::{Device, Kernel, Launch, Queue, View};
use coincide::program::{Language, Program, Source};
use coincide_core::slicing::Sliced;
use coincide_sim::{Profile, Simulator};
use libtest_mimic::{Arguments, Trial};

/// Instructions, active lanes, loaded sectors, stored sectors, bank conflicts, atomics, barriers.
type Counts = [u64; 7];

const GROUPS: u32 = 5;

/// Each kernel's name, its body, the work-items in a group, and the counts of one group. Four
/// instructions surround a body. `t` is the work-item's index, and `own` its word of `out`.
#[rustfmt::skip]
const KERNELS: &[(&str, &str, u32, Counts)] = &[
    ("a_straight_line", "add.u32 a, t, 1; mul.lo.u32 a, a, a;", 32, [6, 6 * 32, 0, 0, 0, 0, 0]),
    ("a_partial_warp", "add.u32 a, t, 1; mul.lo.u32 a, a, a;", 40, [2 * 6, 6 * 40, 0, 0, 0, 0, 0]),
    ("divergence",
        "setp.lt.u32 p, t, 8; @p bra FEW; add.u32 a, t, 1; add.u32 a, a, 1; bra END;
         FEW: add.u32 a, t, 2; END:",
        32, [6 + 3 + 1, 6 * 32 + 3 * 24 + 8, 0, 0, 0, 0, 0]),
    ("a_guarded_store", "setp.lt.u32 p, t, 8; @p st.global.u32 [own], t;", 32, [6, 6 * 32, 0, 1, 0, 0, 0]),
    ("a_loop_of_one_to_four_rounds",
        "and.b32 a, t, 3; AGAIN: setp.ne.u32 p, a, 0; sub.u32 a, a, 1; @p bra AGAIN;",
        32, [5 + 4 * 3, 5 * 32 + 3 * (32 + 24 + 16 + 8), 0, 0, 0, 0, 0]),
    ("a_coalesced_load_and_store", "ld.global.u32 a, [own]; st.global.u32 [own], a;",
        64, [2 * 6, 6 * 64, 2 * 4, 2 * 4, 0, 0, 0]),
    ("two_loads_of_the_same_words", "ld.global.u32 a, [own]; ld.u32 b, [own];", 32, [6, 6 * 32, 2 * 4, 0, 0, 0, 0]),
    ("a_shifted_load", "ld.global.u32 a, [own + 4];", 32, [5, 5 * 32, 5, 0, 0, 0, 0]),
    ("a_load_of_every_other_word", "mad.wide.u32 own, t, 8, out; ld.global.u32 a, [own];", 32, [6, 6 * 32, 8, 0, 0, 0, 0]),
    ("a_store_to_a_sector_each", "mad.wide.u32 own, t, 64, out; st.global.u32 [own], t;", 32, [6, 6 * 32, 0, 32, 0, 0, 0]),
    ("a_load_of_vectors", "mad.wide.u32 own, t, 8, out; ld.global.v2.u32 {a, b}, [own];", 32, [6, 6 * 32, 8, 0, 0, 0, 0]),
    ("a_broadcast_load", "ld.global.u32 a, [out];", 32, [5, 5 * 32, 1, 0, 0, 0, 0]),
    ("constant_memory", "ld.const.u32 a, [gain];", 32, [5, 5 * 32, 0, 0, 0, 0, 0]),
    ("a_bank_each", "mov.u32 a, tile; mad.lo.u32 a, t, 4, a; st.shared.u32 [a], t;", 32, [7, 7 * 32, 0, 0, 0, 0, 0]),
    ("a_2_way_conflict", "mov.u32 a, tile; mad.lo.u32 a, t, 8, a; st.shared.u32 [a], t;", 32, [7, 7 * 32, 0, 0, 1, 0, 0]),
    ("a_32_way_conflict", "mov.u32 a, tile; mad.lo.u32 a, t, 128, a; ld.shared.u32 b, [a];", 32, [7, 7 * 32, 0, 0, 31, 0, 0]),
    ("a_padded_column", "mov.u32 a, tile; mad.lo.u32 a, t, 132, a; ld.shared.u32 b, [a];", 32, [7, 7 * 32, 0, 0, 0, 0, 0]),
    ("a_local_broadcast", "ld.shared.u32 a, [tile];", 32, [5, 5 * 32, 0, 0, 0, 0, 0]),
    ("bytes_of_one_word", "mov.u32 a, tile; add.u32 a, a, t; st.shared.u8 [a], t;", 32, [7, 7 * 32, 0, 0, 0, 0, 0]),
    ("adjacent_doubles", "mov.u32 a, tile; mad.lo.u32 a, t, 8, a; st.shared.u64 [a], own;", 32, [7, 7 * 32, 0, 0, 0, 0, 0]),
    ("one_bank_of_two_arrays",
        "setp.lt.u32 p, t, 16; mov.u32 a, tile; mov.u32 b, other; selp.u32 a, a, b, p; ld.shared.u32 b, [a];",
        32, [9, 9 * 32, 0, 0, 1, 0, 0]),
    ("atomics", "atom.global.add.u32 a, [out], 1; red.shared.add.u32 [tile], 1;", 40, [2 * 6, 6 * 40, 0, 0, 0, 2 * 40, 0]),
    ("barriers", "bar.sync 0; bar.sync 1;", 96, [3 * 6, 6 * 96, 0, 0, 0, 0, 2]),
];

/// Reverses each group's 64 words through every other word of local memory, and counts work-items.
const OPENCL: &str = "__kernel void k(__global uint *words) {
    __local uint tile[128];
    tile[2 * get_local_id(0)] = words[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    words[get_global_id(0)] = tile[2 * (63 - get_local_id(0))];
    atomic_inc(&words[1000]);
}";

fn ptx(body: &str) -> Program {
    let text = format!(
        ".version 7.0 .target sm_70 .address_size 64 .const .u32 gain = 3;
        .shared .align 16 .b8 tile[4096]; .shared .align 16 .b8 other[128];
        .entry k(.param .u64 buffer) {{ .reg .pred p; .reg .b32 t, a, b; .reg .b64 out, own;
        mov.u32 t, %tid.x; ld.param.u64 out, [buffer]; mad.wide.u32 own, t, 4, out;
        {body}
        ret; }}"
    );
    program(Language::Ptx, &text)
}

fn program(language: Language, text: &str) -> Program {
    Program::new(vec![Source::from_files(language, [("k", text)])])
}

/// A simulator with an open stream, one kernel and its buffer.
struct Rig {
    stream: Box<dyn MetricStream>,
    queue: Queue,
    kernel: Kernel,
    out: View,
}

impl Rig {
    fn new(program: &Program, profile: Profile, slice: Option<u32>) -> Self {
        let mut backend: Box<dyn Backend> = Box::new(Simulator::new(profile));
        if let Some(groups) = slice.and_then(NonZeroU32::new) {
            backend = Box::new(Layered(Sliced::new(backend, groups, 1)));
        }
        let stream = coincide_metrics::open(&*backend, "counters", Duration::from_millis(10));
        let device = Device::new(backend);
        let (queue, out) = (device.queue().unwrap(), device.allocate("out", 4096).unwrap());
        queue.fill(&out, 0).unwrap();
        let kernel = device.compile(program).unwrap().kernel("k").unwrap();
        Self { stream: stream.unwrap(), queue, kernel, out }
    }

    fn launch(&self, groups: [u32; 3], group_size: u32) {
        let launch = Launch::new(groups, [group_size, 1, 1], args![self.out]);
        self.queue.launch(&self.kernel, launch).unwrap();
    }

    fn read(&mut self) -> (Vec<Sample>, u64) {
        let mut samples = Vec::new();
        let lost = self.stream.read(&mut samples).unwrap();
        (samples, lost)
    }
}

/// The counts of a launch, which must be the same under every schedule, slicing and width.
fn counts(program: &Program, group_size: u32) -> Counts {
    let mut all = Vec::new();
    for (slice, launches, width) in
        [(None, 1, 32), (Some(1), 5, 32), (Some(2), 3, 32), (None, 1, 8)]
    {
        let mut profile = Profile::default();
        profile.sub_group_width = width;
        let mut rig = Rig::new(program, profile, slice);
        for schedule in
            [Schedule::Forward, Schedule::Reverse, Schedule::Seeded(1), Schedule::Seeded(2)]
        {
            rig.queue.set_schedule(schedule).unwrap();
            rig.launch([GROUPS, 1, 1], group_size);
            let (samples, lost) = rig.read();
            assert_eq!((samples.len(), lost), (launches, 0));
            let count = |sample: &Sample, index: usize| match sample.values[index] {
                Some(MetricValue::Integer(count)) => count,
                other => panic!("{other:?}"),
            };
            all.push(std::array::from_fn(|index| {
                samples.iter().map(|one| count(one, index)).sum()
            }));
        }
    }
    assert!(all.iter().all(|counts| *counts == all[0]), "{all:?}");
    all[0]
}

fn a_compiled_kernel_has_the_traffic_of_its_source() {
    let [instructions, lanes, traffic @ ..] = counts(&program(Language::OpenCl, OPENCL), 64);
    assert_eq!(traffic, [2 * 4, 2 * 4, 2 * 2, 64, 1].map(|count| count * u64::from(GROUPS)));
    assert!(instructions > 0 && lanes == 32 * instructions);
}

fn the_counters_are_the_default_and_are_labelled_as_simulated() {
    let groups = coincide_metrics::groups(&Simulator::new(Profile::default()));
    let labels = groups.iter().map(|group| (group.name.as_str(), group.simulated));
    assert_eq!(Vec::from_iter(labels), [("counters", true), ("process", false)]);
    assert_eq!(
        Vec::from_iter(groups[0].metrics.iter().map(|metric| metric.name.as_str())).join(" "),
        "instructions active_lanes load_transactions store_transactions bank_conflicts atomics barriers"
    );
}

fn a_sample_spans_its_launch() {
    let (mut rig, before) = (Rig::new(&ptx(""), Profile::default(), None), Instant::now());
    rig.launch([GROUPS, 1, 1], 32);
    let (after, (samples, _)) = (Instant::now(), rig.read());
    assert!(
        before <= samples[0].start && samples[0].start < samples[0].end && samples[0].end <= after
    );
    assert_eq!(rig.read(), (vec![], 0));
}

fn launches_beyond_the_buffer_are_counted_as_lost() {
    let mut rig = Rig::new(&ptx(""), Profile::default(), Some(1));
    for (launches, kept, lost) in [((1 << 16) + 5, 1 << 16, 5), (2, 2, 0)] {
        rig.launch([launches, 1, 1], 1);
        let read = rig.read();
        assert_eq!((read.0.len(), read.1), (kept, lost));
    }
}

fn a_finding_in_a_slice_names_its_group_in_the_whole_grid() {
    let mut program = program(
        Language::Ptx,
        ".version 7.0 .target sm_70 .address_size 64
        .entry k(.param .align 4 .b8 slice[24], .param .u64 buffer) {
        .reg .pred p; .reg .b32 x, y, own; .reg .b64 out; ld.param.u64 out, [buffer];
        ld.param.u32 x, [slice]; mov.u32 own, %ctaid.x; add.u32 x, x, own;
        ld.param.u32 y, [slice + 4]; mov.u32 own, %ctaid.y; add.u32 y, y, own;
        mad.lo.u32 x, y, 10, x; setp.eq.u32 p, x, 23; @p st.global.u32 [out + 4096], x; }",
    );
    program.sliceable = true;
    for slice in [None, Some(1), Some(2), Some(8)] {
        let rig = Rig::new(&program, Profile::default(), slice);
        rig.launch([4, 3, 1], 1);
        let [finding] = rig.queue.take_findings().try_into().unwrap();
        assert!(finding.message.contains("work-item 0 of group (3, 2)"), "{}", finding.message);
    }
}

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, move || {
        test();
        Ok(())
    })
}

fn main() {
    macro_rules! named {
        ($test:ident) => {
            trial(stringify!($test), $test)
        };
    }
    let has_clang = Profile::default().describe().languages.contains(&Language::OpenCl);
    let is_ignored = !has_clang && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
    let mut trials = vec![
        named!(a_compiled_kernel_has_the_traffic_of_its_source).with_ignored_flag(is_ignored),
        named!(the_counters_are_the_default_and_are_labelled_as_simulated),
        named!(a_sample_spans_its_launch),
        named!(launches_beyond_the_buffer_are_counted_as_lost),
        named!(a_finding_in_a_slice_names_its_group_in_the_whole_grid),
    ];
    trials.extend(KERNELS.iter().map(|&(name, body, group_size, of_a_group)| {
        let expected = of_a_group.map(|count| count * u64::from(GROUPS));
        trial(&format!("counts_of::{name}"), move || {
            assert_eq!(counts(&ptx(body), group_size), expected)
        })
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
