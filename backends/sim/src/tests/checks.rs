//! What the checks say of PTX that no compiler is needed for, or that none would emit.

use coincide_core::backend::FindingKind::{
    BarrierDivergence, Misaligned, OutOfBounds, Race, Uninitialized,
};
use coincide_core::backend::Schedule;
use similar_asserts::assert_eq;

use super::{ptx, run, run_on};
use crate::Profile;

const CELLS: &str = ".shared .align 16 .u32 cells[64]; .global .u32 flag;";

fn found(body: &str, groups: u32, threads: u32) -> Vec<String> {
    run(&ptx(CELLS, body), groups, threads).1
}

fn kinds(body: &str, groups: u32, threads: u32) -> Vec<String> {
    let kind = |line: String| line.split(':').next().unwrap().to_owned();
    found(body, groups, threads).into_iter().map(kind).collect()
}

#[test]
fn a_race_names_the_element_and_both_sides() {
    let body = "st.u32 [%own], %t;
        ld.u32 %r0, [%out+68];";
    assert_eq!(
        found(body, 1, 32),
        [
            "race: k.ptx:4: in `k`, work-item 0 of group 0: it reads `out[17]`, which work-item 17 of \
          group 0 wrote at k.ptx:3, and nothing orders the two"
        ]
    );
}

#[test]
fn bytes_of_one_word_race_only_with_themselves() {
    let own_byte = "cvt.u64.u32 %d0, %t; add.u64 %d0, %d0, %out; st.u8 [%d0], %t; bar.sync 0;";
    // Each byte is read by two threads, and then written by one of them or by a third.
    let reads = "ld.u8 %r0, [%d0]; ld.u8 %r0, [%d0+1]; setp.eq.u32 %p0, %t, 2;";
    assert_eq!(kinds(&format!("{own_byte} {reads} bar.sync 0; st.u8 [%d0], 9;"), 1, 8), [""; 0]);
    assert_eq!(kinds(&format!("{own_byte} {reads} @%p0 st.u8 [%d0], 9;"), 1, 8), ["race"]);
}

#[test]
fn one_reader_among_many_is_remembered_whichever_writes_next() {
    for writer in [0, 31, 32, 63] {
        let body = format!(
            "ld.u32 %r0, [%out]; bar.warp.sync -1; setp.eq.u32 %p0, %t, {writer}; @%p0 st.u32 [%out], 1;"
        );
        assert_eq!(kinds(&body, 1, 64), ["race"]);
        assert_eq!(kinds(&body, 1, 32), [""; 0]);
    }
}

#[test]
fn stores_of_one_value_are_a_note_and_may_be_read_back() {
    assert_eq!(
        found("st.u32 [%out], 5; ld.u32 %r0, [%out];", 2, 64),
        [
            "note: k.ptx:3: in `k`, work-item 1 of group 0: it writes `out[0]`, as work-item 0 of group 0 \
          did at k.ptx:3, with the same value"
        ]
    );
    let by_a_third = "setp.lt.u32 %p0, %t, 2; @%p0 st.u32 [%out], 5;\nld.u32 %r0, [%out];";
    assert_eq!(kinds(by_a_third, 1, 3), ["note", "race"]);
    let another_value = "st.u32 [%out], 5; setp.eq.u32 %p0, %t, 1;\n@%p0 st.u32 [%out], 6;";
    assert_eq!(kinds(another_value, 1, 2), ["note", "race"]);
}

#[test]
fn a_message_needs_a_release_and_an_acquire_that_both_reach_the_other_group() {
    for (release, acquire, expected) in [
        ("release.gpu", "acquire.gpu", &[][..]),
        ("relaxed.gpu", "acquire.gpu", &["race"]),
        ("release.gpu", "relaxed.gpu", &["race"]),
        ("release.cta", "acquire.gpu", &["race"; 2]),
    ] {
        let body = format!(
            "mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 0; @%p0 bra WAIT;
            st.u32 [%out], 1;
            st.{release}.u32 [flag], 1; ret;
            WAIT: ld.{acquire}.u32 %r1, [flag]; setp.eq.u32 %p1, %r1, 0; @%p1 bra WAIT;
            ld.u32 %r2, [%out];"
        );
        assert_eq!(kinds(&body, 2, 1), expected, "{release}, {acquire}");
    }
}

#[test]
fn the_last_to_count_may_reset_the_counter_but_only_if_it_has_looked() {
    let reset = "setp.eq.u32 %p0, %r0, 63;\n@%p0 st.u32 [%out], 0;";
    assert_eq!(kinds(&format!("atom.add.u32 %r0, [%out], 1; {reset}"), 1, 64), [""; 0]);
    assert_eq!(
        kinds(&format!("atom.add.u32 %r1, [%out], 1; mov.u32 %r0, %t; {reset}"), 1, 64),
        ["race"]
    );
}

#[test]
fn undefined_bits_are_followed_one_by_one() {
    // The low byte of `%r0` is defined.
    let start = "st.shared.u8 [cells], 3; ld.shared.u32 %r0, [cells];";
    for (steps, is_defined) in [
        ("and.b32 %r1, %r0, 255;", true),
        ("and.b32 %r1, %r0, 256;", false),
        ("or.b32 %r1, %r0, -256;", true),
        ("shl.b32 %r1, %r0, 24;", true),
        ("shl.b32 %r1, 1, %r0;", false),
        ("cvt.s32.s8 %r1, %r0;", true),
        ("cvt.rn.f32.u8 %r1, %r0;", true),
        ("bfe.u32 %r1, %r0, 1, 8;", false),
        ("prmt.b32 %r1, %r0, 0, 0x4040;", true),
        ("add.u32 %r1, %r0, 1; and.b32 %r1, %r1, 255;", true),
        ("shr.u32 %r1, %r0, 31; add.u32 %r1, %r1, 1; and.b32 %r1, %r1, 2;", false),
        ("mul.lo.u32 %r1, %r0, 0;", true),
        ("xor.b32 %r1, %r0, %r0;", true),
        ("set.eq.u32.u32 %r1, %r0, 4;", true),
        ("set.eq.u32.u32 %r1, %r0, 3;", false),
        ("set.gt.u32.u32 %r1, %r0, 2;", true),
        ("set.gt.u32.s32 %r1, %r0, 2;", false),
        ("setp.eq.u32 %p0, %t, 0; selp.b32 %r1, 1, %r0, %p0;", true),
        ("setp.eq.u32 %p0, %r0, 3; selp.b32 %r1, 1, 2, %p0;", false),
        ("setp.eq.u32 %p0, %t, 1; and.pred %p0, %p0, %p3; selp.b32 %r1, 1, 2, %p0;", true),
        ("atom.shared.and.b32 %r2, [cells], 255; ld.shared.u32 %r1, [cells];", true),
    ] {
        let expected = if is_defined { &[][..] } else { &["uninitialized"] };
        assert_eq!(
            kinds(&format!("{start} {steps} st.u32 [%out], %r1;"), 1, 1),
            expected,
            "{steps}"
        );
    }
}

#[test]
fn an_undefined_result_names_its_store_and_its_origin() {
    assert_eq!(
        found("ld.shared.u32 %r0, [cells+8];\nst.u32 [%out+4], %r0;", 1, 1),
        ["uninitialized: k.ptx:4: in `k`, work-item 0 of group 0: the result `out[1]` depends on \
          local `cells[2]`, which nothing has written (at k.ptx:3)"]
    );
}

#[test]
fn local_memory_is_undefined_again_in_each_group() {
    let body = "mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 0; @%p0 st.shared.u32 [cells], 1;
        ld.shared.u32 %r1, [cells]; setp.eq.u32 %p1, %r1, 0; @%p1 trap;";
    assert_eq!((kinds(body, 1, 1).len(), kinds(body, 2, 1)), (0, vec!["uninitialized".to_owned()]));
}

#[test]
fn only_what_nvidias_compilers_made_of_cuda_may_leave_before_a_barrier() {
    let text = ptx("", "setp.eq.u32 %p0, %t, 40; @%p0 exit; bar.sync 0;");
    assert_eq!(
        run(&text, 1, 64).1,
        [
            "barrier-divergence: k.ptx:3: in `k`, work-item 0 of group 0: it waits here for work-item 40 \
          of group 0, which has ended"
        ]
    );
    assert_eq!(run(&format!("// Generated by NVIDIA NVVM Compiler\n{text}"), 1, 64).1, [""; 0]);
}

#[test]
fn threads_may_meet_at_two_instructions_only_if_those_are_not_aligned() {
    let both_arms =
        |barrier: &str| format!("setp.lt.u32 %p0, %t, 32; @%p0 {barrier} 0; @!%p0 {barrier} 0;");
    assert_eq!(kinds(&both_arms("barrier.sync"), 1, 64), [""; 0]);
    assert_eq!(kinds(&both_arms("bar.sync"), 1, 64), ["barrier-divergence"]);
    assert_eq!(kinds("bar.warp.sync 1;", 1, 2), ["barrier-divergence"]);
}

#[test]
fn a_plain_load_races_with_a_compare_and_swap_unless_it_is_its_first_guess() {
    let add = "ld.u32 %r0, [%out];
        AGAIN: mov.u32 %r1, %r0; add.u32 %r2, %r1, 1; atom.cas.b32 %r0, [%out], %r1, %r2;
        setp.ne.u32 %p0, %r0, %r1; @%p0 bra AGAIN;";
    assert_eq!(kinds(add, 2, 64), [""; 0]);
    let some_leave = add
        .replace("AGAIN:", "setp.ge.u32 %p0, %t, 32; @%p0 st.u32 [%own], %r0; @%p0 exit; AGAIN:");
    assert_eq!(kinds(&some_leave, 1, 64), ["race"]);
    assert_eq!(kinds(&some_leave.replace("ld.", "ld.volatile."), 1, 64), [""; 0]);
}

#[test]
fn only_the_chosen_checks_report_anything() {
    let body = "st.u32 [%out], %t;
        st.u32 [%out+256], 1;
        st.u32 [%out+5], 1;
        setp.eq.u32 %p0, %r7, 0; @%p0 bra ON;
        ON: bar.warp.sync 1;";
    let kinds = [Race, OutOfBounds, Misaligned, Uninitialized, BarrierDivergence];
    for chosen in [&kinds[..], &[]].into_iter().chain(kinds.chunks(1)) {
        let profile = Profile { checks: chosen.iter().copied().collect(), ..Profile::default() };
        let found = run_on(profile, Schedule::Forward, &ptx("", body), [1, 2]).1;
        let found = Vec::from_iter(found.iter().map(|line| line.split(':').next().unwrap()));
        assert_eq!(found, Vec::from_iter(chosen.iter().map(ToString::to_string)));
    }
}
