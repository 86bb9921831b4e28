//! `coincide explain` on users' sources, with the simulator's compilers at hand.

use std::fs;
use std::path::Path;

use coincide::{Registry, Target};

use crate::kernels::{command, runs_cuda, runs_opencl};
use crate::planted;

/// Whether both `target` and the simulator compile a language, and then its extension.
pub fn shared_language(target: &Target) -> Option<&'static str> {
    let simulator = &Registry::builtin().find(&["sim"]).unwrap().targets[0];
    let both = |runs: fn(&Target) -> bool| runs(target) && runs(simulator);
    both(runs_opencl).then_some("cl").or(both(runs_cuda).then_some("cu"))
}

fn explained(folder: &Path, target: &Target) -> String {
    let (code, shown) = command("explain", folder, target);
    assert_eq!(code, 1, "{shown}");
    shown
}

/// Three launches, of which the second has a product whose last bit survives only if it is fused.
pub fn real_contraction_is_traced_to_its_launch_and_written_out(target: &Target) {
    let extension = shared_language(target).unwrap();
    let heading = if extension == "cl" {
        "__kernel void name(__global float"
    } else {
        "__global__ void name(float"
    };
    let source = "#include \"../include/square.h\"
        KERNEL(shift) { x[0] += 1; }
        KERNEL(residue) { x[1] = SQUARE(x[0]) - x[1]; }
        KERNEL(scale) { x[2] = x[1] * 0x1p26f; }";
    let case = format!(
        "format: 1\nsource: kernels/k.{extension}\nmath: native
buffers: {{x: {{type: f32, values: [0.0001220703125, 1.000244140625, 9]}}}}
views: {{result: {{of: x, offset: 8, type: f32, len: 1}}}}
launches:
  - {{kernel: shift, groups: 1, group_size: 1, args: [x]}}
  - {{kernel: residue, groups: 1, group_size: 1, args: [x]}}
  - {{kernel: scale, groups: 1, group_size: 1, args: [x]}}
expect: {{result: {{values: [0]}}}}"
    );
    let folder = holding(&[
        (
            &format!("kernels/k.{extension}"),
            &format!("#define KERNEL(name) {heading} *x)\n{source}"),
        ),
        ("include/square.h", "#define SQUARE(x) ((x) * (x))"),
        ("case.yaml", &case),
    ]);
    let shown = explained(folder.path(), target);
    assert!(shown.contains("first difference: launch 2 of 3, `residue`"), "{shown}");
    assert!(
        shown.contains("cause: a float mode: contraction reproduces the difference"),
        "{shown}"
    );
    assert!(shown.contains("1 of the 3 launches"), "{shown}");

    let elsewhere = tempfile::tempdir().unwrap();
    let moved = elsewhere.path().join("sent");
    fs::rename(folder.path().join("case-explained"), &moved).unwrap();
    drop(folder);
    assert_eq!(command("check", &moved, target).0, 1);
    let case = fs::read_to_string(moved.join("case.yaml")).unwrap();
    fs::write(moved.join("case.yaml"), case.replace("native", "strict")).unwrap();
    assert_eq!(command("check", &moved, target).0, 0);
}

pub fn planted_faults_and_orders_are_named(target: &Target) {
    let (file, kernels) = match shared_language(target).unwrap() {
        "cl" => ("planted.cl", ["local_read_before_barrier", "list_appended_in_arrival_order"]),
        _ => ("planted.cu", ["last_block_without_fence", "float_sum_by_atomics"]),
    };
    for (kernel, cause) in kernels.into_iter().zip(["a fault in the kernel: race", "an order"]) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("case.yaml"), planted::text(file, kernel, 1, "agree"))
            .unwrap();
        let shown = explained(folder.path(), target);
        assert!(shown.contains(&format!("\ncause: {cause}")), "{shown}");
    }
}

pub fn a_kernel_that_counts_on_a_width_is_at_fault(_: &Target) {
    let source = "__kernel void k(__global int *out) { int all = sub_group_reduce_add(1); if (!get_local_id(0)) *out = all; }";
    let case = "format: 1\nsource: k.cl\nbuffers: {out: {type: i32, len: 1}}
launches: [{kernel: k, groups: 1, group_size: 64, args: [out]}]\nexpect: {out: {values: [32]}}";
    let folder = holding(&[("k.cl", source), ("case.yaml", case)]);
    let shown =
        explained(folder.path(), &Registry::builtin().find(&["sim:wave64"]).unwrap().targets[0]);
    assert!(
        shown.contains(
            "cause: a fault in the kernel: it depends on the sub-group width; a width of 64"
        ),
        "{shown}"
    );
}

/// A folder with these files.
fn holding(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

const ONE_FLOAT: &str = "format: 1\nbuffers: {x: {type: f32, values: [1.0e-30]}}
launches: [{kernel: k, groups: 1, group_size: 1, args: [x]}]\nexpect: {x: {values: [1.0e-40]}}\n";

pub fn a_float_mode_in_the_options_is_named_and_headers_from_them_are_copied(target: &Target) {
    let folder = holding(&[
        (
            "k.cl",
            "#define HEADER <factor.h>\n#include HEADER\n__kernel void k(__global float *x) { *x *= FACTOR; }",
        ),
        ("headers/factor.h", "#define FACTOR 1e-10f"),
        (
            "case.yaml",
            &format!("{ONE_FLOAT}source: k.cl\noptions: -cl-denorms-are-zero -I headers"),
        ),
    ]);
    let shown = explained(folder.path(), target);
    assert!(shown.contains("cause: a float mode: flushed denormals reproduces"), "{shown}");
    assert_eq!(command("check", &folder.path().join("case-explained"), target).0, 1);
}

pub fn a_kernel_that_could_crash_the_driver_is_not_given_to_it(target: &Target) {
    let folder = holding(&[
        ("k.cl", "__kernel void k(__global float *x) { x[1 << 30] = 0; }"),
        ("k.cu", "__global__ void k(float *x) { *x *= 1e-10f; }"),
        ("case.yaml", &format!("{ONE_FLOAT}source: [k.cu, k.cl]")),
    ]);
    let shown = explained(folder.path(), target);
    assert!(shown.contains("cause: a fault in the kernel: out-of-bounds at k.cl:1"), "{shown}");
    assert!(folder.path().join("case-explained/source/k.cl").exists());
}
