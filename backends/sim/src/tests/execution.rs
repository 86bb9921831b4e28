//! Progress, and the ways in which a launch goes wrong.

use coincide_core::args;
use coincide_core::backend::Schedule;
use coincide_core::device::Launch;
use coincide_core::program::{Language, Program, Source};
use similar_asserts::assert_eq;

use super::{ptx, run, run_on};
use crate::{Contraction, Profile};

fn problems(declarations: &str, body: &str) -> Vec<String> {
    run(&ptx(declarations, body), 2, 64).1
}

#[test]
fn a_lane_that_spins_on_a_plain_load_does_not_starve_its_neighbour() {
    let body = "setp.eq.u32 %p0, %t, 1; @%p0 bra SET;
        SPIN: ld.global.u32 %r0, [%out]; setp.eq.u32 %p1, %r0, 0; @%p1 bra SPIN;
        SET: add.u32 %r0, %t, 5; st.global.u32 [%own], %r0; st.global.u32 [%out], 7;";
    let (out, problems) = run(&ptx("", body), 1, 2);
    assert_eq!(out[..3], [7, 6, 0]);
    assert!(problems.iter().all(|problem| problem.starts_with("race")), "{problems:?}");
}

#[test]
fn all_resident_groups_can_meet_at_a_barrier_of_their_own() {
    let body = "atom.add.u32 %r0, [%out], 1;
        SPIN: ld.acquire.gpu.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, 132; @%p0 bra SPIN;
        red.add.u32 [%out+4], %r0;";
    assert_eq!(run(&ptx("", body), 132, 1).0[..2], [132, 132 * 132]);
}

#[test]
fn a_group_that_polls_between_barriers_lets_the_next_one_in() {
    let body = "mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 1; @%p0 st.u32 [%out], 1;
        SPIN: ld.volatile.u32 %r1, [%out]; setp.eq.u32 %p1, %r1, 0; bar.red.or.pred %p2, 0, %p1; @%p2 bra SPIN;
        red.add.u32 [%out+4], 1;";
    assert_eq!(run(&ptx("", body), 2, 64).0[..2], [1, 128]);
}

#[test]
fn a_loop_that_polls_and_also_counts_is_no_spin_and_its_lanes_meet_after_it() {
    let body = "and.b32 %r0, %t, 1; mul.lo.u32 %r0, %r0, 500;
        NEXT: atom.max.u32 %r1, [%out+4], 0; sub.s32 %r0, %r0, 1; setp.gt.s32 %p0, %r0, 0; @%p0 bra NEXT;
        activemask.b32 %r2; st.u32 [%out], %r2;";
    assert_eq!(run(&ptx("", body), 1, 32).0[0], u32::MAX);
}

#[test]
fn threads_that_have_exited_are_not_waited_for() {
    let body = "setp.ge.u32 %p0, %t, 20; @%p0 exit;
        bar.red.popc.u32 %r0, 0, !%p0; vote.sync.ballot.b32 %r1, !%p0, -1; st.v2.u32 [%out], {%r0, %r1};";
    assert_eq!(run(&ptx("", body), 1, 64).0[..2], [20, 0xfffff]);
}

#[test]
fn a_bad_access_is_left_out_and_reported_once_with_its_object() {
    let declarations = ".shared .u32 _ZZ1kvE4tile[4]; .const .u32 gain; .global .u32 next[8];";
    let body = ".local .u32 list[2];
        st.u32 [%own+8], 9;
        ld.shared.u32 %r0, [_ZZ1kvE4tile+-4];
        st.local.u32 [list+8], 1;
        cvta.const.u64 %d0, gain; st.u32 [%d0], 1;
        ld.global.v2.u32 {%r0, %r1}, [next+4];
        mov.u64 %d0, 0; atom.add.u32 %r0, [%d0+16], 1;
        cvta.local.u64 %d0, list; ld.global.u32 %r0, [%d0];";
    let (out, problems) = run(&ptx(declarations, body), 1, 64);
    assert_eq!(out, [&[0; 2][..], &[9; 62]].concat());
    let who = "in `k`, work-item 0 of group 0: it";
    assert_eq!(
        problems,
        [
            format!("out-of-bounds: k.ptx:5: {who} reads 4 bytes at local `tile[-1]`, and there are 4 elements"),
            format!("out-of-bounds: k.ptx:6: {who} writes 4 bytes at byte 8 of private memory, and there are 8 bytes"),
            format!("out-of-bounds: k.ptx:7: {who} writes 4 bytes at `gain`, which is constant"),
            format!("misaligned: k.ptx:8: {who} reads 8 bytes at `next[1]`, which is not aligned to that"),
            format!("out-of-bounds: k.ptx:9: {who} updates 4 bytes at 0x10, from a null pointer or a number"),
            format!("out-of-bounds: k.ptx:10: {who} reads 4 bytes at 0x2000140000, where there is no such memory"),
            "out-of-bounds: k.ptx:4: in `k`, work-item 62 of group 0: it writes 4 bytes at `out[64]`, and there are 64 elements".to_owned(),
        ]
    );
}

#[test]
fn a_loop_that_runs_off_its_buffer_is_stopped() {
    let found = problems("", "NEXT: add.u64 %own, %own, 4; st.u32 [%own], 1; bra NEXT;");
    assert!(
        found.last().unwrap().ends_with("the launch made over 1048576 bad accesses"),
        "{found:?}"
    );
}

#[test]
fn threads_that_wait_for_ever_are_a_hang() {
    let at_barriers = "shr.u32 %r0, %t, 5; bar.sync %r0;";
    assert_eq!(
        problems("", at_barriers),
        [
            "hang: k.ptx:3: in `k`, work-item 0 of group 0: it waits at barrier 0 for threads that never come, \
             since work-item 32 of group 0 waits at k.ptx:3",
            "`k` cannot finish"
        ]
    );
    let in_a_warp = "setp.eq.u32 %p0, %t, 0; @%p0 bar.warp.sync 3; bar.sync 0;";
    assert!(
        problems("", in_a_warp)[0].contains("barrier-divergence: k.ptx:3: in `k`, work-item 0 of group 0: its mask 0x00000003 names the lanes 0x00000002, which never come")
    );
}

#[test]
fn code_without_a_gpus_limit_on_its_stack_has_the_simulators() {
    let text = ptx(".func f() { .local .b8 big[500000]; call f; }", "call f;");
    let (device, source) =
        (super::device(), Source::from_files(Language::PortablePtx, [("k.ptx", &*text)]));
    let kernel = device.compile(&Program::new(vec![source])).unwrap().kernel("k").unwrap();
    let (queue, out) = (device.queue().unwrap(), device.allocate("out", 256).unwrap());
    queue.launch(&kernel, Launch::new([1; 3], [64, 1, 1], args![out])).unwrap();
    let error =
        queue.download(&out, device.pinned(256).unwrap(), 0).unwrap().finish().err().unwrap();
    assert!(error.to_string().contains("stacks need more than 2147483648 bytes"), "{error}");
}

#[test]
fn what_a_gpu_would_abort_on_ends_the_launch_with_its_place() {
    let endless = ".func f() { call f; }";
    let wide = ".func f() { .local .b8 big[500000]; call f; }";
    let overflow = "the stack overflows: calls that nest 1 deep need 500000 bytes, and a thread has \
        1024; a program can ask for more with `cudaDeviceSetLimit`";
    for (declarations, body, line, problem) in [
        ("", "trap;", 3, "the kernel trapped"),
        ("", "bar.sync 16;", 3, "there is no barrier 16"),
        ("", "all: .branchtargets A; brx.idx 1, all; A:", 3, "there is no branch target 1"),
        ("", "call %out, ();", 3, "the pointer leads to no function that can be called so"),
        (endless, "call f;", 1, "calls nest more than 1024 deep"),
        (wide, "call f;", 3, overflow),
    ] {
        let expected = format!("k.ptx:{line}: in `k`, work-item 0 of group 0: {problem}");
        assert_eq!(problems(declarations, body), [expected]);
    }
}

#[test]
fn groups_beyond_the_resident_ones_cannot_be_waited_for() {
    let body = "atom.add.u32 %r0, [%out], 1;
        SPIN: ld.acquire.gpu.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, 3; @%p0 bra SPIN;";
    let with_room_for = |resident_groups| {
        let profile = Profile { resident_groups, ..Profile::default() };
        run_on(profile, Schedule::Forward, &ptx("", body), [3, 1]).1
    };
    assert_eq!(with_room_for(3), [""; 0]);
    assert_eq!(
        with_room_for(2)[0],
        "hang: k.ptx:4: in `k`, work-item 0 of group 0: it loops with no progress, reading `out[0]`, \
         and so does all else that can run"
    );
}

#[test]
fn a_spin_is_a_hang_whatever_else_it_does() {
    for besides in [
        "add.u32 %r1, %r1, 1; st.u32 [%own], %r1;",
        "add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 0; @%p1 trap;",
        "bar.sync 0;",
    ] {
        let body = format!(
            "mov.u32 %r1, 0; SPIN: {besides} atom.or.b32 %r0, [flag], 0; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN;"
        );
        let found = run(&ptx(".global .u32 flag;", &body), 1, 64).1;
        assert!(found[0].starts_with("hang: k.ptx:3"), "{found:?}");
    }
}

#[test]
fn one_thread_may_work_for_long_while_all_others_spin() {
    let body = "mov.u32 %r1, 0; setp.eq.u32 %p0, %t, 63; @%p0 bra WORK;
        SPIN: add.u32 %r1, %r1, 1; atom.or.b32 %r0, [%out], 0; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN; ret;
        WORK: mov.u32 %r2, 0;
        INNER: add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 400000; @%p0 bra INNER;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 40; @%p0 bra WORK;
        atom.exch.b32 %r0, [%out], %r1;";
    let (out, problems) = run(&ptx("", body), 1, 64);
    assert_eq!((out[0], problems), (40, vec![]));
}

#[test]
fn schedules_order_groups_warps_and_lanes_and_a_seed_fixes_one() {
    let body = "mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 34, %t; atom.inc.u32 %r0, [count], 99;
        setp.lt.u32 %p0, %r0, 64; mad.wide.u32 %d0, %r0, 4, %out; @%p0 st.u32 [%d0], %r1;";
    let arrivals = |schedule| {
        run_on(Profile::default(), schedule, &ptx(".global .u32 count;", body), [2, 34]).0
    };
    assert_eq!(arrivals(Schedule::Forward), Vec::from_iter(0..64));
    assert_eq!(arrivals(Schedule::Reverse), Vec::from_iter((4..68).rev()));
    let [first, again, other] = [7, 7, 8].map(|seed| arrivals(Schedule::Seeded(seed)));
    assert!(first == again && first != other);
}

#[test]
fn a_seeded_schedule_comes_between_two_atomics() {
    let body = "atom.or.b32 %r0, [%out], 0; add.u32 %r0, %r0, 1; atom.exch.b32 %r0, [%out], %r0;";
    let count = |schedule| run_on(Profile::default(), schedule, &ptx("", body), [16, 1]).0[0];
    assert_eq!([Schedule::Forward, Schedule::Reverse].map(count), [16; 2]);
    assert!(count(Schedule::Seeded(1)) < 16);
}

#[test]
fn each_float_mode_changes_only_what_it_is_about() {
    // (1 + 2^-12)^2 - 1, the least normal halved, 5 / 3, and a sum of two products.
    let body = ".reg .f32 %f<8>; mov.f32 %f0, 0f3F800800;
        mul.rn.f32 %f1, %f0, %f0; sub.rn.f32 %f2, %f1, 1.0; mul.rn.f32 %f3, 0f00800000, 0.5;
        div.rn.f32 %f4, 5.0, 3.0; mul.rn.f32 %f5, %f0, %f0; sub.rn.f32 %f6, %f1, %f5;
        st.v4.f32 [%out], {%f2, %f3, %f4, %f6};";
    let with = |profile| run_on(profile, Schedule::Forward, &ptx("", body), [1, 1]).0[..4].to_vec();
    let (x, plain) = (1.0 + 2_f32.powi(-12), Profile::default());
    let exact = [x * x - 1.0, f32::MIN_POSITIVE / 2.0, 5.0 / 3.0, 0.0];
    let (fused, residue) = (x.mul_add(x, -1.0), x.mul_add(x, -(x * x)));
    let fusing = |side| Profile { contraction: Some(side), ..plain.clone() };
    for (profile, changes) in [
        (plain.clone(), &[][..]),
        (fusing(Contraction::Left), &[(0, fused), (3, residue)]),
        (fusing(Contraction::Right), &[(0, fused), (3, -residue)]),
        (Profile { denormals: false, ..plain.clone() }, &[(1, 0.0)]),
        (Profile { approximates_division: true, ..plain.clone() }, &[(2, 5.0 * (1.0 / 3.0))]),
    ] {
        let mut expected = exact;
        for &(index, value) in changes {
            assert_ne!(std::mem::replace(&mut expected[index], value), value);
        }
        assert_eq!(with(profile), expected.map(f32::to_bits));
    }
}

#[test]
fn nested_loops_are_no_hang_though_their_inner_rounds_all_look_alike() {
    let level = |inner: String, depth: u32| {
        format!(
            "mov.u32 %r{depth}, 0; L{depth}: {inner}
            add.u32 %r{depth}, %r{depth}, 1; setp.lt.u32 %p0, %r{depth}, {}; @%p0 bra L{depth};",
            if depth == 3 { 3 } else { 50 }
        )
    };
    let body = (0..4).fold("ld.u32 %r7, [%out]; ".repeat(4), level);
    assert_eq!(run(&ptx("", &body), 1, 32).1, [""; 0]);
}
