//! Which definition a name stands for when several modules are linked.

mod common;

use coincide_ptx::Outline;
use coincide_ptx::program::{Builtin, Callee, End, Object, Op, Program};
use common::{kernel, link, program, refusal};

const CALLS_F: &str = ".extern .func f(); .entry k() { call f; }";
const READS_V: &str = ".extern .global .b8 v[]; .entry k() { .reg .b32 r; ld.global.u8 r, [v]; }";
const ALLOCATES: &str = ".extern .func (.param .b64 p) malloc(.param .b64 n);
    .entry k() { .reg .b64 d; call (d), malloc, (d); }";

/// What the kernel's first block calls.
fn callee(program: &Program) -> Callee {
    let End::Call(call, _) = &program.functions[0].blocks[0].end else { panic!("it is no call") };
    call.callee
}

/// The module that the function with `index` comes from.
fn module_of(program: &Program, index: usize) -> &str {
    program.paths.locate(program.functions[index].blocks[0].end_site).unwrap().file
}

fn module_of_callee(program: &Program) -> &str {
    let Callee::Function(index) = callee(program) else { panic!("no function is called") };
    module_of(program, index)
}

/// The size of the variable that the kernel with `name` starts by reading.
fn bytes_of_variable(outline: &Outline, name: &str) -> usize {
    let program = kernel(outline, name).unwrap();
    let Op::AddressOf(_, Object::Variable(index), _) = program.functions[0].blocks[0].steps[0].op
    else {
        panic!("no variable is read")
    };
    assert!(!outline.variables[index].is_replaced);
    outline.variables[index].bytes
}

fn in_every_order(texts: [&str; 3]) -> [[&str; 3]; 6] {
    [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
        .map(|order| order.map(|index| texts[index]))
}

#[test]
fn a_call_reaches_a_visible_function_of_another_module() {
    let defines = ".visible .func f() { }";
    assert_eq!(module_of_callee(&program(&[CALLS_F, defines])), "b.ptx");
    assert_eq!(module_of_callee(&program(&[defines, CALLS_F])), "a.ptx");
}

#[test]
fn a_load_reaches_a_visible_variable_of_another_module() {
    let defines = ".global .b8 other; .visible .global .b8 v[3];";
    for texts in [[READS_V, defines], [defines, READS_V]] {
        assert_eq!(bytes_of_variable(&link(&texts).unwrap(), "k"), 3);
    }
}

#[test]
fn a_call_is_checked_against_the_definition_in_another_module() {
    assert_eq!(
        refusal(&[CALLS_F, ".visible .func f(.param .b32 x) { }"]),
        "a.ptx:1: `call`: the function takes arguments of [4] bytes, and returns []"
    );
}

#[test]
fn an_internal_name_of_another_module_does_not_resolve() {
    let internal = ".func f() { } .global .b8 v[3];";
    let problem = "has no definition here, and the simulator supplies none";
    assert_eq!(refusal(&[CALLS_F, internal]), format!("a.ptx:1: `call`: `f` {problem}"));
    assert_eq!(refusal(&[internal, READS_V]), format!("b.ptx:1: `ld.global.u8`: `v` {problem}"));
}

#[test]
fn a_visible_name_must_be_declared_in_the_module_that_uses_it() {
    assert_eq!(
        refusal(&[".entry k() { call f; }", ".visible .func f() { }"]),
        "a.ptx:1: `call`: `f` is not declared"
    );
}

#[test]
fn a_module_keeps_its_internal_names_whatever_the_others_define() {
    let module = |linkage: &str, name: &str, bytes: usize| {
        format!(
            "{linkage} .global .b8 v[{bytes}]; {linkage} .func f() {{ }}
            .entry {name}() {{ .reg .b32 r; ld.global.u8 r, [v]; call f; }}"
        )
    };
    let texts = [module("", "a", 1), module("", "b", 2), module(".visible", "c", 3)];
    let outline = link(&texts.each_ref().map(String::as_str)).unwrap();
    for (name, bytes) in [("a", 1), ("b", 2), ("c", 3)] {
        assert_eq!(bytes_of_variable(&outline, name), bytes);
        assert_eq!(module_of_callee(&kernel(&outline, name).unwrap()), format!("{name}.ptx"));
    }
}

#[test]
fn a_visible_definition_beats_weak_ones_in_any_order() {
    let user = ".weak .global .b8 v[1]; .weak .func f() { }
        .entry k() { .reg .b32 r; ld.global.u8 r, [v]; call f; }";
    let weak = ".weak .global .b8 v[3]; .weak .func f() { }";
    let visible = ".visible .global .b8 v[2]; .visible .func f() { exit; }";
    for texts in in_every_order([user, weak, visible]) {
        let outline = link(&texts).unwrap();
        assert_eq!(bytes_of_variable(&outline, "k"), 2);
        assert_eq!(outline.variables.iter().filter(|variable| variable.is_replaced).count(), 2);
        assert!(matches!(kernel(&outline, "k").unwrap().functions[1].blocks[0].end, End::Exit));
    }
}

#[test]
fn of_several_weak_kernels_only_the_first_is_listed() {
    let outline = link(&[".weak .entry k() { }"; 3]).unwrap();
    assert_eq!(Vec::from_iter(outline.kernels().map(|(_, name)| name)), ["k"]);
    assert_eq!(module_of(&kernel(&outline, "k").unwrap(), 0), "a.ptx");
}

#[test]
fn the_largest_common_variable_is_used_in_any_order() {
    let user = ".common .global .b8 v[4]; .entry k() { .reg .b32 r; ld.global.u8 r, [v]; }";
    for texts in in_every_order([user, ".common .global .b64 v[2];", ".common .global .b8 v[8];"]) {
        assert_eq!(bytes_of_variable(&link(&texts).unwrap(), "k"), 16);
    }
}

#[test]
fn a_visible_variable_beats_a_larger_common_one() {
    for texts in in_every_order([READS_V, ".common .global .b8 v[8];", ".visible .global .b8 v;"]) {
        assert_eq!(bytes_of_variable(&link(&texts).unwrap(), "k"), 1);
    }
}

#[test]
fn a_second_visible_definition_is_refused_at_its_own_path_and_line() {
    for definition in [".func x() { }", ".entry x() { }", ".global .b8 x;", ".shared .b8 x;"] {
        let first = format!("\n\n\n\n.visible {definition}\n");
        let (weak, second) = (format!(".weak {definition}"), format!("\n\n.visible {definition}"));
        assert_eq!(refusal(&[&first, &second]), "b.ptx:3: `x` is defined twice");
        assert_eq!(refusal(&[&weak, &first, &second]), "c.ptx:3: `x` is defined twice");
    }
}

#[test]
fn an_error_in_the_second_module_names_its_own_path_line_and_source_file() {
    let second = ".file 1 \"b.cu\"\n.visible .func f() {\n.loc 1 20 1\ntex.1d; }";
    for end in ["", "\n", "\r\n\r\n"] {
        let first = format!(".file 1 \"a.cu\"\n\n{CALLS_F}{end}");
        assert_eq!(
            refusal(&[&first, second]),
            "b.ptx:4 (b.cu:20): the simulator does not support the instruction `tex.1d`"
        );
        assert_eq!(refusal(&[&first, "#"]), "b.ptx:1: unexpected character '#'");
        assert_eq!(refusal(&[&first, "\n#", "\n"]), "b.ptx:2: unexpected character '#'");
    }
}

#[test]
fn an_initial_value_may_point_to_a_variable_of_another_module() {
    let points = ".extern .global .b8 v[]; .global .u64 p[2] = {0, generic(v)+2};";
    let (weak, visible) = (".weak .global .b8 v[5];", ".visible .global .b8 v[3];");
    for texts in in_every_order([points, weak, visible]) {
        let variables = link(&texts).unwrap().variables;
        let pointer = &variables.iter().find(|variable| variable.name == "p").unwrap().pointers[0];
        assert_eq!((&pointer.at, pointer.offset), (&(8..16), 2));
        assert_eq!(variables[pointer.variable].bytes, 3);
    }
    assert_eq!(refusal(&[points]), "a.ptx:1: `v` has no address to start a variable with");
}

#[test]
fn an_initial_value_may_point_to_a_function_of_another_module() {
    let points = ".extern .func f(); .global .u64 p = f;
        .entry k() { .reg .b64 d; ld.global.u64 d, [p]; call d; }";
    let outline = link(&[points, ".func other() { } .visible .func f() { }"]).unwrap();
    let address = u64::from_le_bytes(outline.variables[0].initial[..].try_into().unwrap());
    let program = kernel(&outline, "k").unwrap();
    assert_eq!(program.pointer_targets.len(), 1);
    assert_eq!(module_of(&program, program.pointer_targets[&address]), "b.ptx");
}

#[test]
fn a_visible_malloc_of_another_module_replaces_the_built_in_one() {
    let own = ".visible .func (.param .b64 p) malloc(.param .b64 n) { }";
    assert_eq!(module_of_callee(&program(&[ALLOCATES, own])), "b.ptx");
    assert_eq!(module_of_callee(&program(&[own, ALLOCATES])), "a.ptx");
}

#[test]
fn an_internal_malloc_of_another_module_leaves_the_built_in_one() {
    let program = program(&[ALLOCATES, ".func (.param .b64 p) malloc(.param .b64 n) { }"]);
    assert!(matches!(callee(&program), Callee::Builtin(Builtin::Allocate)));
}

#[test]
fn an_extern_shared_array_is_dynamic_unless_another_module_defines_it() {
    let user = ".extern .shared .b8 s[]; .entry k() { st.shared.u8 [s], 0; }";
    let static_bytes = |other| program(&[user, other]).kernel.shared_bytes;
    assert_eq!([".shared .b8 s[8];", ".visible .shared .b8 s[8];"].map(static_bytes), [0, 8]);
}
