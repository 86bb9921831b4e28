//! What is refused at load.

use similar_asserts::assert_eq;

use super::ptx;
use crate::program::{Modes, Program};

fn refusal(text: &str) -> String {
    Program::load(text, Some("k.ptx"), Modes::default()).err().expect("it loaded").to_string()
}

#[test]
fn what_is_not_simulated_is_refused_by_name_and_line_even_where_it_never_runs() {
    for instruction in [
        "tex.2d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r4, %r5}];",
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0}, {%r1}, {%r2}, {%r3};",
        "cp.async.ca.shared.global [%r0], [%d0], 4;",
        "add.f16x2 %r0, %r1, %r2;",
        "add.rn.s32 %r0, %r1, %r2;",
    ] {
        let name = instruction.split(' ').next().unwrap();
        assert_eq!(
            refusal(&ptx("", &format!("ret;\n{instruction}"))),
            format!("k.ptx:4: the simulator does not support the instruction `{name}`")
        );
    }
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    for (declarations, body, message) in [
        (
            "",
            "add.u32 %r0, %r1, %r8;",
            "3: `add.u32`: `%r8` is not declared, and is no register that the simulator has",
        ),
        ("", "add.u32 %r0, %r1;", "3: `add.u32`: it takes 3 operands, not 2"),
        (
            "",
            "add.u32 %r0, %r1, %d0;",
            "3: `add.u32`: `%d0` is a 64-bit register, not a 32-bit register",
        ),
        ("", "@%r0 ret;", "3: `ret`: `%r0` is a 32-bit register, not a predicate"),
        ("", "bra NOWHERE;", "3: `bra`: `NOWHERE` is not declared"),
        ("", "A: bra A;\nA:", "4: `A` is defined twice"),
        ("", "mov.u32 %r0, 1\n\nret;", "3: expected `;`, found `ret`"),
        ("", "/* open", "3: this comment does not end"),
        ("", "{", "4: expected an instruction or `}`, found the end of the file"),
        (
            ".global .u32 g;",
            "ld.shared.u32 %r0, [g];",
            "3: `ld.shared.u32`: `g` is not in that state space",
        ),
        (".global .u32 g[1] = {1, 2};", "", "1: this array has too many initial values"),
        (
            ".global .texref t;",
            "",
            "1: the simulator does not support `.texref`, or any texture, image or sampler",
        ),
        (
            ".extern .func missing();",
            "call missing;",
            "3: `call`: `missing` has no definition here, and the simulator supplies none",
        ),
        (
            ".func f(.param .b64 a) { }",
            "call f, (%r0);",
            "3: `call`: the function takes arguments of [8] bytes, and returns []",
        ),
    ] {
        assert_eq!(refusal(&ptx(declarations, body)), format!("k.ptx:{message}"));
    }
    assert_eq!(refusal(""), "k.ptx:1: expected `.version`, found the end of the file");
}

#[test]
fn each_limit_is_refused_before_anything_is_allocated() {
    let deep = "{".repeat(100_000);
    for (declarations, body, message) in [
        ("", &*deep, "braces may nest at most 64 deep"),
        (
            ".global .u64 g[4000000000][4000000000];",
            "",
            "`g` takes the program's variables past 1073741824 bytes",
        ),
        (
            ".global .u8 g[2][4000000000] = {{1}, {2}};",
            "",
            "only the last row of initial values may be short",
        ),
        (".shared .u8 s[300000];", "", "`s` has 300000 bytes, and a group at most 232448"),
        ("", ".local .u32 l[4000000000];", "`l` takes a thread's memory past 524288 bytes"),
    ] {
        assert!(refusal(&ptx(declarations, body)).ends_with(message), "{message}");
    }
    assert!(
        Program::load(
            &ptx("", ".reg .b64 %many<4000000000>; mov.u64 %many77, 1;"),
            None,
            Modes::default()
        )
        .is_ok()
    );
}

#[test]
fn a_place_is_the_innermost_one_outside_system_headers() {
    let files = r#".file 1 "mine.cu" .file 2 "/opt/cuda/bin/../include/texture.h""#;
    let body = ".loc 1 30 1 .loc 1 12 5, function_name a, inlined_at 1 30 1
        .loc 2 99 1, function_name b, inlined_at 1 12 5 .loc 2 7 1, function_name c, inlined_at 2 99 1
        tex.1d;";
    assert!(refusal(&ptx(files, body)).starts_with("k.ptx:5 (mine.cu:12): "));
}
