//! `--vary`, which tries launches in other shapes.

use crate::project::{claims, launch, lines, project};

claims![
    a_barrier_that_only_fewer_groups_need_is_found,
    a_barrier_that_only_a_smaller_group_needs_is_found,
    a_kernel_that_needs_its_own_shape_raises_no_alarm,
];

#[track_caller]
fn expect_race(extension: &str, (source, groups): (&str, u32), shape: &str) {
    let folder = project(extension, source, &launch(groups));
    folder.succeed("check case.yaml -b sim");
    let (code, result, shown) = folder.check("case.yaml -b sim --vary");
    assert_eq!((code, lines(&result["findings"])), (1, vec![vec![5, 7]]), "{shown}");
    assert!(
        shown.contains(shape) && result["replay"].as_str().unwrap().contains("--vary"),
        "{shown}"
    );
    folder.replace(&format!("k.{extension}"), "// Here.", "SYNC;");
    folder.succeed("check case.yaml -b sim --vary");
}

fn a_barrier_that_only_fewer_groups_need_is_found(extension: &str) {
    let source = "KERNEL k(GLOBAL int *a, GLOBAL int *b) {
  SHARED int tile[64];
  for (int item = GROUP; item < 4; item += GROUPS) {
    tile[T] = item + T;
    SYNC;
    a[item * 64 + T] = tile[63 - T];
    // Here.
  }
}";
    expect_race(extension, (source, 4), "(with 1 group of 64 in place of 4 groups of 64)");
}

fn a_barrier_that_only_a_smaller_group_needs_is_found(extension: &str) {
    let source = "KERNEL k(GLOBAL int *a, GLOBAL int *b) {
  SHARED int tile[128];
  for (int first = 0; first < 64; first += SIZE) {
    tile[T] = first + T;
    SYNC;
    if (first + T < 64) a[first + T] = tile[T ^ 1];
    // Here.
  }
}";
    expect_race(extension, (source, 1), "(with 1 group of 32 in place of 1 group of 64)");
}

fn a_kernel_that_needs_its_own_shape_raises_no_alarm(extension: &str) {
    for (body, groups) in [
        // Each would race, overrun or never end in some other shape.
        ("for (int i = T; i < 256; i += SIZE) { b[i] = i; a[i] = b[i] + 1; }", 1),
        ("b[T % 64] = T % 64; a[T % 64] = b[T % 64] + 1;", 1),
        ("for (int i = GROUP * 64 + T; i < 256; i += SIZE * GROUPS) a[i] = max(a[i], 7);", 4),
        ("a[GROUP * SIZE + T] = 1; b[255 - GROUP * 64 - T] = T;", 4),
        (
            "for (unsigned i = GROUP; i != GROUP + 8; i += 2 * GROUPS + 3 * (4 - GROUPS)) a[i * 64 + T] += 1;",
            4,
        ),
    ] {
        let source = format!("KERNEL k(GLOBAL int *a, GLOBAL int *b) {{ {body} }}");
        project(extension, &source, &launch(groups)).succeed("check case.yaml -b sim --vary");
    }
}
