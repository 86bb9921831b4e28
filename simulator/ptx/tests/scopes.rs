//! A name means what it meant where it was written, whatever an inner scope declares.

mod common;

use coincide_ptx::program::{End, Op};
use common::{program, refusal};

#[test]
fn a_return_gives_the_result_and_not_an_inner_register_of_the_same_name() {
    let program = program(&[".func (.reg .b32 r) f() { not.b32 r, 1; { .reg .b64 r; ret; } }
        .entry k() { .reg .b32 x; call (x), f; }"]);
    let function = &program.functions[1];
    let mut steps = function.blocks.iter().flat_map(|block| &block.steps);
    let result = steps.next().unwrap().op.writes();
    assert!(steps.any(|step| matches!(&step.op, Op::Store(_, values) if values == result)));
    assert_eq!(function.unset_at_entry, []);
}

#[test]
fn a_branch_table_leads_to_the_labels_of_its_own_scope() {
    let program =
        program(&[".entry k() { t: .branchtargets L; { brx.idx 0, t; L: trap; } L: exit; }"]);
    let blocks = &program.functions[0].blocks;
    assert!(matches!(blocks[..], [_, ref target] if matches!(target.end, End::Exit)));
}

#[test]
fn a_missing_label_is_refused_at_the_branch_table_that_names_it() {
    let text = ".entry k() {\n t: .branchtargets L;\n brx.idx 0, t; }";
    assert_eq!(refusal(&[text]), "a.ptx:2: `L` is not declared");
}
