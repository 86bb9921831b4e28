//! The simulator holds the unoptimised build to a case's expectations too.

use coincide::args;
use coincide::chain::{Chain, Grid, SettingError, Settings, Stage};
use coincide::program::{Language, Program, Source};
use coincide::table::{Column, Schema};
use coincide::twin::Twin;

use crate::Folder;

/// An optimiser makes this 7 for any `n`. As it is written, it is 0 for the largest.
const OVERFLOW: &str = "*out = n + 1 > n ? 7 : 0;";

/// With `n` = 2 this is 7, since the sum is rounded. An optimiser that may reassociate makes it 8.
const ROUNDING: &str = "float big = n * 1e8f, sum = big + 1; *out = 7 + (int)(sum - big);";

fn with_kernel(body: &str, n: i32, expectation: &str, keys: &str) -> Folder {
    let folder = Folder::new();
    folder.write("k.cl", &format!("__kernel void k(__global int *out, int n) {{\n{body}\n}}"));
    let case = format!(
        "format: 1\nsource: k.cl\nbuffers: {{out: {{type: i32, values: [0]}}}}
launches: [{{kernel: k, groups: 1, group_size: 1, args: [out, {{i32: {n}}}]}}]
expect: {{out: {expectation}}}\n{keys}"
    );
    folder.write("case.yaml", &case);
    folder
}

/// A kernel that gives one value when it is optimised and another when it is not.
fn two_faced(optimised: &str, unoptimised: &str) -> String {
    format!("#ifdef __OPTIMIZE__\n*out = {optimised};\n#else\n*out = {unoptimised};\n#endif")
}

pub fn undefined_behaviour_fails_under_every_maths_mode_and_is_not_blessed() {
    for (expectation, keys) in
        [("{values: [7]}", ""), ("agree", "math: native"), ("{values: [7]}", "math: fast")]
    {
        let check = |n| with_kernel(OVERFLOW, n, expectation, keys).check("case.yaml -b sim");
        let (code, shown, _, results) = check(i32::MAX);
        let finding = &results[0]["findings"][0];
        assert!(code == 1 && finding["unoptimised"] == true && finding["line"] == 2, "{shown}");
        assert!(shown.contains("expected 7, got 0"), "{shown}");
        let (code, shown, ..) = check(1);
        assert!(code == 0 && !shown.contains("note"), "{shown}");
    }
    let folder = with_kernel(OVERFLOW, i32::MAX, "{file: out.npy}", "");
    assert_eq!((folder.run("bless case.yaml -b sim").0, folder.read("out.npy")), (1, None));
}

pub fn explain_calls_it_a_fault_in_the_kernel() {
    let explain = |n| with_kernel(OVERFLOW, n, "{values: [7]}", "").run("explain case.yaml -b sim");
    let (code, shown, ..) = explain(i32::MAX);
    assert!(code == 1 && shown.contains("cause: a fault in the kernel: mismatch"), "{shown}");
    assert_eq!(explain(1).0, 0);
}

pub fn an_optimisation_level_in_the_options_does_not_hide_it() {
    let check =
        |n| with_kernel(OVERFLOW, n, "{values: [7]}", "options: -O3").check("case.yaml -b sim").0;
    assert_eq!([check(1), check(i32::MAX)], [0, 1]);
}

pub fn other_rounding_passes_only_where_the_maths_mode_allows_it() {
    let (code, shown, ..) = with_kernel(ROUNDING, 2, "{values: [7]}", "").check("case.yaml -b sim");
    assert!(code == 0 && !shown.contains("note"), "{shown}");
    for keys in ["math: fast", "options: -cl-fast-relaxed-math"] {
        let (code, shown, ..) =
            with_kernel(ROUNDING, 2, "{values: [8]}", keys).check("case.yaml -b sim");
        assert!(code == 0 && shown.contains("the case's maths mode allows this"), "{shown}");
    }
}

pub fn loose_maths_excuses_no_difference_that_strict_maths_has_too() {
    let check = |steps: &str, keys| {
        let body = two_faced("as_int(7.0f)", &format!("as_int(7.0f) + {steps}"));
        let folder = with_kernel(&body, 0, "{values: [7]}", keys);
        let case = folder.read("case.yaml").unwrap().replace("type: i32", "type: f32");
        folder.write("case.yaml", &case);
        folder.check("case.yaml -b sim").0
    };
    assert_eq!([check("1", "math: native"), check("1", ""), check("0", "math: native")], [1, 1, 0]);
}

pub fn a_plain_inline_function_is_checked_there_too() {
    let folder = with_kernel("*out = next(n);", 6, "{values: [7]}", "");
    let kernel = folder.read("k.cl").unwrap();
    folder.write("k.cl", &format!("inline int next(int n) {{ return n + 1; }}\n{kernel}"));
    let (code, shown, _, results) = folder.check("case.yaml -b sim");
    assert!(code == 0 && results[0]["verdict"] == "pass", "{shown}");
}

pub fn a_result_within_the_tolerance_of_the_answer_passes() {
    let check = |unoptimised| {
        with_kernel(&two_faced("8", unoptimised), 0, "{values: [7], abs: 1}", "")
            .check("case.yaml -b sim")
            .0
    };
    assert_eq!([check("6"), check("9")], [0, 1]);
}

pub fn a_build_that_cannot_be_checked_is_a_skip() {
    let folder = with_kernel(&two_faced("7", "undeclared"), 0, "{values: [7]}", "");
    let (code, shown, verdicts, _) = folder.check("case.yaml -b sim");
    assert!(code == 3 && verdicts == "skip" && shown.contains("undeclared"), "{shown}");
    assert_eq!(folder.check("case.yaml -b sim --schedules 1").0, 0);

    let folder = with_kernel(&two_faced("7", "undeclared"), 0, "{file: out.npy}", "");
    assert_eq!((folder.run("bless case.yaml -b sim").0, folder.read("out.npy")), (3, None));
}

pub fn with_no_checks_a_wrong_result_there_fails_unless_it_follows_the_order() {
    let folder = with_kernel(OVERFLOW, i32::MAX, "{values: [7]}", "");
    assert_eq!(folder.check("case.yaml -b sim --checks none").0, 1);
    assert_eq!(folder.check("case.yaml -b sim --checks none --schedules 1").0, 0);

    let last_group_wins = two_faced("6 + get_group_id(0)", "get_group_id(0)");
    let folder = with_kernel(&last_group_wins, 0, "{values: [7]}", "");
    folder.write("case.yaml", &folder.read("case.yaml").unwrap().replace("groups: 1", "groups: 2"));
    let (code, shown, ..) = folder.check("case.yaml -b sim --checks none --threads 1");
    assert!(code == 0 && shown.contains("and `order-dependence` is off"), "{shown}");
}

/// The chain `successor`, whose kernel overflows for the largest `n` of its one row.
pub struct Successor;

impl Chain for Successor {
    fn name(&self) -> &str {
        "successor"
    }

    fn input(&self) -> Schema {
        Schema::new("input", "row", [Column::new::<i32>("n")])
    }

    fn program(&self) -> Program {
        let kernel = format!(
            "__kernel void k(__global const int *in, __global int *out) {{
                const int n = *in;
                if (get_global_id(0) == 0) {OVERFLOW}
            }}"
        );
        fn twin(_: &[i32], out: &mut [i32]) {
            out[0] = 7;
        }
        Program::new(vec![
            Source::from_files(Language::OpenCl, [("k.cl", &*kernel)]),
            Source::from_twins(vec![Twin::new("k", twin)]),
        ])
    }

    fn stages(&self, _: &Settings) -> Result<Vec<Stage>, SettingError> {
        let rows = Schema::new("rows", "row", [Column::new::<i32>("out")]);
        Ok(vec![Stage::new("compare", [rows], |batch| {
            let input = batch.input()?;
            let rows = batch.product("rows", input.rows())?;
            batch.launch("k", Grid::Items(1), args![input.column("n")?, rows.column("out")?])
        })])
    }
}

pub fn a_chain_is_held_to_its_golden_too() {
    let folder = Folder::new();
    folder.write(
        "case.yaml",
        "format: 1\nchain: successor\ngolden: reference\ninput: {file: in.csv}",
    );
    for (n, expected) in [(1, 0), (i32::MAX, 1)] {
        folder.write("in.csv", &format!("event,n\n0,{n}\n"));
        for checks in ["default", "none"] {
            let (code, shown, ..) = folder.check(&format!("case.yaml -b sim --checks {checks}"));
            assert_eq!(code, expected, "{shown}");
            assert_eq!(shown.contains("(in the unoptimised build)"), expected == 1, "{shown}");
        }
    }
}
