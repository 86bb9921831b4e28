//! Screening on any number of host threads is held to the exact checks on one.

use std::num::NonZeroUsize;
use std::time::Duration;

use coincide_core::args;
use coincide_core::backend::{Backend, CheckSet, Finding, FindingKind, Mark, Schedule};
use coincide_core::device::{Device, Launch};
use coincide_core::table::ElementType;
use coincide_engine::machine::{Event, Grid, Observer, Shape, Threads};
use coincide_engine::side_by_side::{self, Options};
use coincide_ptx::program::Site;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{decode_all, kernel, launch_of, ptx, run_on, shown, words};
use crate::{Profile, Simulator};

const GROUPS: u32 = 6;
const GROUP_SIZE: u32 = 40;
/// Room for 16 bytes from each thread, and one more group.
const BYTES: usize = 16 * (GROUP_SIZE * (GROUPS + 1)) as usize;

/// `%i` is the thread's index in the grid, `%v` its value, and `%u` is never set.
const HEAD: &str = ".version 7.0 .target sm_70 .address_size 64 .shared .align 16 .b8 tile[4480];
.entry k(.param .u64 whole, .param .u64 alias, .param .u64 fresh) {
.reg .pred %p; .reg .b32 %t, %g, %i, %n, %v, %w, %u; .reg .b64 %a, %whole, %alias, %fresh, %tile;
ld.param.u64 %whole, [whole]; ld.param.u64 %alias, [alias]; ld.param.u64 %fresh, [fresh]; cvta.shared.u64 %tile, tile;
mov.u32 %t, %tid.x; mov.u32 %g, %ctaid.x; mad.lo.u32 %i, %g, 40, %t; mad.lo.u32 %v, %i, 77, 5;";

/// Each sets `%n` to the index of an element.
const INDICES: &[&str] = &[
    "mov.u32 %n, %i;",
    "mov.u32 %n, %i;",
    "mov.u32 %n, %i;",
    "xor.b32 %n, %i, 1;",
    "sub.u32 %n, 39, %t; mad.lo.u32 %n, %g, 40, %n;",
    "mad.lo.u32 %n, %t, 6, %g;",
    "add.u32 %n, %i, 40;",
    "and.b32 %n, %v, 7;",
    "mov.u32 %n, %g;",
    "and.b32 %n, %v, 127;",
];

/// Each with the size of its element, at the address `%a`.
const ACCESSES: &[(&str, u32)] = &[
    ("ld.u32 %w, [%a]; add.u32 %v, %v, %w;", 4),
    ("ld.u32 %w, [%a]; add.u32 %v, %v, %w;", 4),
    ("st.u32 [%a], %v;", 4),
    ("st.u32 [%a], %v;", 4),
    ("st.u32 [%a], %u;", 4),
    ("st.u32 [%a], 9;", 4),
    ("ld.u8 %w, [%a]; add.u32 %v, %v, %w;", 1),
    ("st.u8 [%a], %v;", 1),
    ("st.u8 [%a+1], %v;", 4),
    ("st.u16 [%a], %v;", 2),
    ("ld.v2.u32 {%n, %w}, [%a]; xor.b32 %w, %w, %n; add.u32 %v, %v, %w;", 8),
    ("st.v4.u32 [%a], {%v, %i, %t, %g};", 16),
    ("ld.volatile.u32 %w, [%a]; add.u32 %v, %v, %w;", 4),
    ("st.volatile.u32 [%a], %v;", 4),
    ("ld.relaxed.gpu.u32 %w, [%a]; add.u32 %v, %v, %w;", 4),
    ("st.relaxed.gpu.u32 [%a], %v;", 4),
    ("red.add.u32 [%a], %v;", 4),
    ("red.add.u32 [%a], %v;", 4),
    ("red.xor.b32 [%a], %v;", 4),
    ("red.min.s32 [%a], %v;", 4),
    ("red.and.b32 [%a], %v;", 4),
    ("red.add.u64 [%a], 0xfffffff1;", 8),
    ("red.add.f32 [%a], %v;", 4),
    ("red.cta.add.u32 [%a], %v;", 4),
    ("atom.add.u32 %v, [%a], 3;", 4),
];

const GUARDS: &[&str] = &[
    "ge.u32 %p, %t, 0",
    "ge.u32 %p, %t, 0",
    "eq.u32 %p, %t, 33",
    "lt.u32 %p, %t, 7",
    "eq.u32 %p, %g, 4",
];
const ORDERINGS: &[&str] =
    &["", "bar.sync 0;", "bar.sync 0;", "bar.warp.sync -1;", "coincide.barrier 1;", "membar.gl;"];

fn program() -> impl Strategy<Value = String> {
    let bases = select(&["%whole", "%whole", "%alias", "%fresh", "%tile"][..]);
    let step = (select(INDICES), bases, select(ACCESSES), select(GUARDS), select(ORDERINGS));
    prop::collection::vec(step, 1..5).prop_map(|steps| {
        let lines = steps.into_iter().enumerate().map(|(line, (index, base, (access, size), guard, ordering))| {
            format!("setp.{guard}; @!%p bra L{line}; {index} mad.wide.u32 %a, %n, {size}, {base}; {access} L{line}: {ordering}\n")
        });
        format!("{HEAD}\n{}}}", String::from_iter(lines))
    })
}

/// All that a user can learn about a run.
#[derive(Debug, PartialEq)]
struct Observed {
    words: Vec<u32>,
    findings: Vec<Finding>,
    last_writes: Vec<Vec<Mark>>,
}

/// Launches each of `programs` on a queue of its own. With no `threads`, only the exact checks run.
fn observed(programs: &[String], checks: CheckSet, schedule: Schedule, threads: usize) -> Observed {
    let simulator = Simulator::new(Profile {
        checks,
        threads: NonZeroUsize::new(threads),
        ..Profile::default()
    });
    // Only the exact checks can count.
    let _counters = (threads == 0).then(|| simulator.open_metrics("counters", Duration::ZERO));
    let device = Device::new(Box::new(simulator));
    let [whole, fresh] = ["whole", "fresh"]
        .map(|name| device.allocate(name, BYTES).unwrap().typed(ElementType::U32));
    let (alias, queues) =
        (whole.part("alias", 0, BYTES - 16).unwrap(), [(); 2].map(|()| device.queue().unwrap()));
    queues[0].fill(&whole, 0x11).unwrap();
    queues[0].record().unwrap().wait().unwrap();
    for (queue, text) in queues.iter().zip(programs) {
        queue.set_schedule(schedule).unwrap();
        let launch = Launch::new([GROUPS, 1, 1], [GROUP_SIZE, 1, 1], args![whole, alias, fresh]);
        queue.launch(&kernel(&device, text), launch).unwrap();
    }
    queues.iter().for_each(|queue| queue.record().unwrap().wait().unwrap());
    let views = [&whole, &fresh];
    views.iter().for_each(|view| queues[0].require_defined(view).unwrap());
    let last_writes =
        views.iter().flat_map(|view| (0..300).map(|word| device.last_write(view, word)));
    Observed {
        findings: queues.iter().flat_map(|queue| queue.take_findings()).collect(),
        last_writes: last_writes.collect(),
        words: views.iter().flat_map(|view| words(&device, view)).collect(),
    }
}

#[test]
fn results_findings_and_writers_are_the_same_on_any_number_of_threads() {
    let cases = std::env::var("PROPTEST_CASES").map_or(1000, |cases| cases.parse().unwrap());
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let programs = prop_oneof![4 => program().prop_map(|one| vec![one]), 1 => prop::collection::vec(program(), 2)];
    let checks = prop_oneof![4 => Just(CheckSet::default()), 1 => Just(CheckSet::NONE)];
    let schedules = select(&[Schedule::Forward, Schedule::Reverse][..]);
    let outcome = TestRunner::new(config).run(
        &(programs, checks, schedules),
        |(programs, checks, schedule)| {
            let exact = observed(&programs, checks, schedule, 0);
            for threads in [1, 2, 16] {
                prop_assert!(
                    observed(&programs, checks, schedule, threads) == exact,
                    "{threads} threads"
                );
            }
            Ok(())
        },
    );
    outcome.unwrap();
}

/// Makes the threads alternate, however few cores the host has.
struct Yielding;

impl Observer for Yielding {
    fn see(&mut self, _: &Site, _: &Threads, event: Event<'_>) {
        if let Event::Started = event {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[test]
fn groups_share_threads_unless_one_needs_what_another_has_done() {
    let own = "mov.u32 %r1, %ctaid.x; mad.wide.u32 %d0, %r1, 4, %out;";
    for (body, parts) in [
        ("ld.u32 %r0, [%d0]; add.u32 %r0, %r0, 1; st.u32 [%d0], %r0;", Some(4)),
        ("atom.add.u32 %r0, [%d0], 1; st.u32 [%d0], %r0;", Some(4)),
        ("red.add.u32 [%out], 1; red.max.u32 [%out+128], %r1;", Some(4)),
        ("red.add.f32 [%out], 1.0;", Some(1)),
        ("atom.add.u32 %r0, [%out], 1; st.u32 [%d0+4], %r0;", Some(1)),
        ("ld.u32 %r0, [%d0]; st.u32 [%d0+4], %r0;", Some(1)),
        ("mov.u32 %r0, %clock;", None),
        ("st.u32 [%d0+4096], 1;", None),
        ("SPIN: ld.volatile.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN;", None),
    ] {
        let (grid, memory) =
            launch_of(&decode_all(&ptx("", &format!("{own} {body}"))).unwrap(), 0, 1);
        let groups = [64, 1, 1];
        let grid = Grid { groups, shape: Shape { all_groups: groups, ..grid.shape }, ..grid };
        let options = Options {
            threads: 4,
            is_checked: true,
            tries_one_thread: true,
            records_all_reads: false,
            is_alone: true,
        };
        assert_eq!(
            side_by_side::run(&grid, &memory, options, || Yielding).map(|all| all.len()),
            parts,
            "{body}"
        );
    }
}

fn on_threads(threads: usize) -> Profile {
    Profile { threads: NonZeroUsize::new(threads), ..Profile::default() }
}

#[test]
fn a_group_that_misses_a_write_in_its_draft_does_not_loop_for_ever() {
    let text = ptx(
        "",
        "mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 1; mov.u32 %r1, 0; @%p0 bra SECOND;
        FIRST: add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 500000; @%p0 bra FIRST;
        st.u32 [%out], 3; ret;
        SECOND: ld.u32 %r2, [%out]; mov.u64 %d0, 0; cvt.u64.u32 %d1, %r2;
        LOOP: add.u64 %d0, %d0, 1; setp.ne.u64 %p0, %d0, %d1; @%p0 bra LOOP;
        st.u32 [%out+4], %d0;",
    );
    let [one, two] =
        [1, 2].map(|threads| run_on(on_threads(threads), Schedule::Forward, &text, [2, 1]));
    assert_eq!((&one.0[..2], one.1.len()), (&[3, 3][..], 1));
    assert_eq!(one, two);
}

#[test]
fn a_loop_that_counts_in_memory_is_no_wait_and_its_lanes_meet_again() {
    for space in ["local", "shared"] {
        let text = ptx(
            "",
            &format!(
                ".{space} .align 4 .b32 count; setp.ne.u32 %p0, %t, 0; @%p0 bra JOIN;
            st.{space}.u32 [count], 0;
            LOOP: ld.{space}.u32 %r0, [count]; add.u32 %r1, %r0, 1; st.{space}.u32 [count], %r1;
            setp.lt.u32 %p1, %r1, 3000; @%p1 bra LOOP;
            JOIN: activemask.b32 %r2; st.u32 [%own], %r2;"
            ),
        );
        let (words, problems) = run_on(on_threads(1), Schedule::Forward, &text, [1, 2]);
        assert_eq!((&words[..2], problems), (&[3, 3][..], Vec::new()), "{space}");
    }
}

#[test]
fn a_clean_launch_that_reads_undefined_memory_changes_no_later_finding() {
    let copy =
        ptx("", "mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 1024, %own; ld.u32 %r1, [%d0];");
    let branch = ptx("", "ld.u32 %r0, [%out+20]; setp.eq.u32 %p0, %r0, 0; @%p0 st.u32 [%out], 1;");
    for threads in [1, 2] {
        let checks = CheckSet::from_iter([FindingKind::Uninitialized]);
        let device =
            Device::new(Box::new(Simulator::new(Profile { checks, ..on_threads(threads) })));
        let (queue, junk) = (
            device.queue().unwrap(),
            device.allocate("junk", 128 << 10).unwrap().typed(ElementType::U32),
        );
        queue
            .launch(&kernel(&device, &copy), Launch::new([128, 1, 1], [256, 1, 1], args![junk]))
            .unwrap();
        queue.launch(&kernel(&device, &branch), Launch::new([1; 3], [1; 3], args![junk])).unwrap();
        let findings = shown(queue.take_findings());
        assert!(findings[0].contains("`junk[5]`"), "{findings:?}");
    }
}
