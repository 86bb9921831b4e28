//! What is refused when a module is loaded or a kernel is asked for, and what does no harm.

use coincide_core::backend::DeviceError;
use coincide_core::device::{Device, Launch, Module};
use coincide_core::program::{Language, Program, Source};
use coincide_core::{Error, args};
use similar_asserts::assert_eq;

use super::{decode_all, device, ptx, run, words};

fn load(device: &Device, text: &str) -> Result<Module, Error> {
    device.compile(&Program::new(vec![Source::from_files(Language::Ptx, [("k.ptx", text)])]))
}

fn message<T>(outcome: Result<T, Error>) -> String {
    match outcome.err() {
        Some(Error::Device(DeviceError::Compile(message))) => message,
        other => panic!("{other:?} is no compile error"),
    }
}

/// Why the module or its kernel `k` is refused.
fn refusal(text: &str) -> String {
    message(load(&device(), text).and_then(|module| module.kernel("k")))
}

/// Functions and declarations that the simulator refuses, from line 2 on.
const REFUSED: &str = r#".extern .func missing();
.func unknown() { tex.1d; /* } */ .pragma "}"; { } }
.func undefined() { call missing; }
.global .texref texture; .global .samplerref sampler = { filter_mode = nearest };
.func image(.param .texref picture) { }
.func garbled() { mov.u32 # // }
} .entry other(.param .surfref picture) .pragma "nounroll"; { call unknown; }
.func indirect() { call unknown; }"#;

#[test]
fn what_a_kernel_cannot_reach_does_no_harm() {
    let declarations = format!("{REFUSED} .func good() {{ }}");
    let body = "mov.u64 %d0, good; call %d0; st.u32 [%own], 7;";
    let (words, problems) = run(&ptx(&declarations, body), 1, 1);
    assert_eq!((words[0], problems), (7, vec![]));
}

#[test]
fn what_a_kernel_can_reach_is_refused_when_the_kernel_is_asked_for() {
    let unknown = "2: the simulator does not support the instruction `tex.1d`";
    let texture = "the simulator does not support `.texref`, or any texture, image or sampler";
    for (declarations, body, expected) in [
        ("", "call indirect;", unknown),
        (".global .u64 table = unknown;", "call %d0;", unknown),
        (".entry store() { .reg .b64 a; mov.u64 a, indirect; }", "call %d0;", unknown),
        (
            "",
            "call undefined;",
            "3: `call`: `missing` has no definition here, and the simulator supplies none",
        ),
        ("", "mov.u64 %d0, texture;", &format!("4: {texture}")),
        ("", "call image, (%d0);", &format!("5: {texture}")),
        ("", "call garbled;", "6: unexpected character '#'"),
    ] {
        let module = load(&device(), &ptx(&format!("{REFUSED} {declarations}"), body)).unwrap();
        assert_eq!(message(module.kernel("k")), format!("k.ptx:{expected}"));
    }
}

#[test]
fn kernels_share_variables_and_function_addresses_until_the_module_is_reloaded() {
    let declarations = ".global .u64 pointer;
        .func (.reg .b32 n) count() {
            .global .u32 calls = 10; ld.global.u32 n, [calls]; add.u32 n, n, 1; st.global.u32 [calls], n;
        }
        .entry store() {
            .reg .b32 n; .reg .b64 a; call (n), count; mov.u64 a, count; st.global.u64 [pointer], a;
        }";
    let body = "ld.global.u64 %d0, [pointer]; call (%r0), %d0; st.u32 [%own], %r0;";
    let device = device();
    let (queue, out) = (device.queue().unwrap(), device.allocate("out", 4).unwrap());
    let count_twice = |module: &Module| {
        for (name, args) in [("store", Vec::new()), ("k", args![out])] {
            queue.launch(&module.kernel(name).unwrap(), Launch::new([1; 3], [1; 3], args)).unwrap();
        }
        let host = queue.download(&out, device.pinned(4).unwrap(), 0).unwrap().finish().unwrap();
        bytemuck::pod_read_unaligned::<u32>(host.bytes())
    };
    let module = load(&device, &ptx(declarations, body)).unwrap();
    assert_eq!([&module, &module, &module.reloaded().unwrap()].map(count_twice), [12, 14, 12]);
}

#[test]
fn what_is_not_simulated_is_refused_by_name_and_line_even_where_it_never_runs() {
    for instruction in [
        "tex.2d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r4, %r5}];",
        "vadd.u32.u32.u32.sat %r0, %r1, %r2;",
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
            "mov.u64 %d0, t;",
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
    assert!(decode_all(&ptx("", ".reg .b64 %many<4000000000>; mov.u64 %many77, 1;")).is_ok());
}

#[test]
fn a_place_is_the_innermost_one_outside_system_headers() {
    let files = r#".file 1 "mine.cu" .file 2 "/opt/cuda/bin/../include/texture.h""#;
    let body = ".loc 1 30 1 .loc 1 12 5, function_name a, inlined_at 1 30 1
        .loc 2 99 1, function_name b, inlined_at 1 12 5 .loc 2 7 1, function_name c, inlined_at 2 99 1
        tex.1d;";
    assert!(refusal(&ptx(files, body)).starts_with("k.ptx:5 (mine.cu:12): "));
}

#[test]
fn the_modules_of_one_source_are_linked() {
    let library = ".version 7.0 .target sm_70 .address_size 64
        .visible .global .u32 step = 5; .global .u32 own = 30;
        .visible .func (.reg .b32 sum) add(.reg .b64 at) {
            .reg .b32 x; ld.u32 sum, [at]; ld.global.u32 x, [own]; add.u32 sum, sum, x;
        }";
    let declarations = ".extern .global .u32 step; .global .u32 own = 1; .extern .func (.reg .b32 sum) add(.reg .b64 at);";
    let main = ptx(
        declarations,
        "mov.u64 %d0, step; call (%r0), add, (%d0); st.u32 [%out], %r0; call (%r0), add, (0);",
    );
    let (device, source) = (
        device(),
        Source::from_files(Language::Ptx, [("main.ptx", &*main), ("library.ptx", library)]),
    );
    let kernel = device.compile(&Program::new(vec![source])).unwrap().kernel("k").unwrap();
    let (queue, out) = (device.queue().unwrap(), device.allocate("out", 4).unwrap());
    queue.launch(&kernel, Launch::new([1; 3], [1; 3], args![out])).unwrap();
    queue.record().unwrap().wait().unwrap();
    assert_eq!(words(&device, &out), [35]);
    assert!(queue.take_findings()[0].message.starts_with("library.ptx:4: in `k`"));
}
