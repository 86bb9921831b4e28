//! Valid PTX with seeded mistakes is refused with a line, or else loads and runs. It never panics.

use coincide_core::backend::DeviceError;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use coincide_engine::machine::{Event, Observer, Threads};
use coincide_ptx::program::Site;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{check, decode_all, observe, ptx};

const DECLARATIONS: &str = "
.global .align 8 .u64 pointers[2] = {generic(text)+1, twice};
.const .b8 text[] = {37, 42, 100, 37, 115, 37, 118, 52, 104, 108, 102, 0};
.extern .shared .align 4 .b8 dynamic[];
.shared .u32 tile[8][8];
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.func (.param .b32 r) twice(.reg .b32 x) { add.s32 x, x, x; st.param.b32 [r], x; ret; }";

const BODY: &str = "
.local .align 16 .b8 depot[64]; .reg .f32 %f<3>; .reg .b16 %h<2>;
.loc 1 2 3
ld.global.u64 %d0, [pointers+8];
{ .param .b32 r; call (r), %d0, (%t), prototype; ld.param.b32 %r0, [r]; }
{ .param .b64 a, b; .param .b32 r; mov.u64 %d1, text; st.param.b64 [a], %d1; st.param.b64 [b], %out;
call.uni (r), vprintf, (a, b); }
st.local.v2.b32 [depot+8], {%r0, %t}; st.shared.u32 [tile+4], %r0; ld.shared.s8 %d2, [dynamic];
LOOP: cvt.rn.f32.s32 %f0, %r0; fma.rz.ftz.f32 %f1, %f0, 0f3F800001, %f0; cvt.rzi.s32.f32 %r1, %f1;
mov.b32 {%h0, %h1}, %r1; bfe.s32 %r2, %r1, 3, %t; div.s32 %r2, %r2, %t; mad.hi.cc.u32 %r3, %r2, %r1, 7;
shfl.sync.down.b32 %r4|%p1, %r2, 1, 31, -1; atom.global.cas.b32 %r5, [%own], 0, %r4;
bar.red.or.pred %p2, 1, 64, !%p1; bar.arrive 2, 64; match.any.sync.b64 %r6, %d2, 0xffffffff;
coincide.sub_group.uniform %d3, %d2, %t, 1; coincide.barrier 2; st.release.gpu.u8 [%own+1], %r7;
and.b32 %r7, %t, 1; list: .branchtargets ODD, EVEN; brx.idx %r7, list;
ODD: membar.gl; EVEN: sub.s32 %r0, %r0, 40; setp.gt.and.s32 %p0|%p3, %r0, 0, %p2; @%p0 bra LOOP;
exit;";

const WORDS: &[&str] = &[
    "{",
    "}",
    ";",
    "[",
    "_",
    "-",
    "0",
    "-1",
    "4294967295",
    "9223372036854775808",
    "1e999",
    "%tid.y",
    "k",
    ".v4",
    ".b64",
    ".pred",
    ".reg",
    ".param",
    ".entry",
    ".extern",
    "ret;",
    "exit;",
    "\"",
    "é",
];

/// Ends a launch that a mutation has made endless, by unwinding out of it.
#[derive(Default)]
struct Budget(u32);

impl Observer for Budget {
    fn see(&mut self, _: &Site, _: &Threads, _: Event<'_>) {
        self.0 += 1;
        if self.0 > 20_000 {
            resume_unwind(Box::new(Budget(0)));
        }
    }
}

/// Whether it loaded.
fn load_and_run(text: &str) -> bool {
    let code = match decode_all(text) {
        Ok(code) => code,
        Err(DeviceError::Unsupported(why)) if why.starts_with("the PTX is for sm_") => {
            return false;
        }
        Err(error) => {
            let DeviceError::Compile(refusal) = error else { panic!("{error}") };
            let line = refusal["k.ptx:".len()..].split([':', ' ']).next().unwrap().parse().unwrap();
            assert!((1..=1 + text.lines().count()).contains(&line), "{refusal}");
            return false;
        }
    };
    for (index, _) in code.outline.kernels() {
        match catch_unwind(AssertUnwindSafe(|| observe::<Budget>(&code, index, 64))) {
            Ok(_) => check(&code, index, 64),
            Err(panic) if panic.is::<Budget>() => {}
            Err(panic) => resume_unwind(panic),
        }
    }
    true
}

/// Each edit is a kind, two places among the words, and a word of its own.
fn mutated(text: &str, edits: &[(u8, Index, Index, &'static str)]) -> String {
    let is_inside = |next: char| next.is_alphanumeric() || "_%$".contains(next);
    let mut words: Vec<&str> = text.split_inclusive(|next| !is_inside(next)).collect();
    for (kind, here, there, word) in edits {
        let (here, there) = (here.index(words.len()), there.index(words.len()));
        // A word of the same sort, before the same mark, often gives a program that still loads.
        let sort = |word: &str| {
            (
                word.chars().next().map(|first| first.is_ascii_digit() || first == '%'),
                word.chars().last(),
            )
        };
        let alike = (there..words.len())
            .chain(0..there)
            .find(|&other| sort(words[other]) == sort(words[here]));
        match kind {
            0 => words[here] = "",
            1 => words.insert(here, word),
            2 => words[here] = word,
            3 => words.swap(here, there),
            4 => words.truncate(here.max(1)),
            _ => words[here] = words[alike.unwrap_or(there)],
        }
    }
    words.concat()
}

fn edits() -> impl Strategy<Value = Vec<(u8, Index, Index, &'static str)>> {
    prop::collection::vec((0..16_u8, any::<Index>(), any::<Index>(), select(WORDS)), 1..4)
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[test]
fn the_originals_load() {
    assert!(
        load_and_run(&ptx(DECLARATIONS, BODY)) && load_and_run(coincide_kernels_cu::VERTEX.cuda.1)
    );
}

proptest! {
    #![proptest_config(seeded(20_000))]
    #[test]
    fn a_small_program_with_everything_in_it(edits in edits()) {
        load_and_run(&mutated(&ptx(DECLARATIONS, BODY), &edits));
    }
}

proptest! {
    #![proptest_config(seeded(200))]
    #[test]
    fn the_shipped_kernels(edits in edits()) {
        load_and_run(&mutated(coincide_kernels_cu::VERTEX.cuda.1, &edits));
    }
}
