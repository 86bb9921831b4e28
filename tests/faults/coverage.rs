//! Coverage, against counts that follow from reading the kernels.

use crate::folder::Folder;
use crate::project::{claims, launch, project};

claims![
    lines_and_branches_are_counted_through_inlined_calls,
    the_summary_names_what_a_pass_did_not_reach,
    a_loop_that_repeats_its_barrier_is_no_gap,
    neither_a_second_barrier_nor_an_inner_loop_is_a_second_round,
    the_library_adds_no_branches,
];

/// The records with this `key` in the coverage of `case.yaml`, and what the command printed.
fn records(folder: &Folder, key: &str) -> (Vec<String>, String) {
    let shown = folder.succeed("check case.yaml -b sim --coverage out.info");
    let records = folder.read("out.info");
    (records.lines().filter_map(|line| Some(line.strip_prefix(key)?.to_owned())).collect(), shown)
}

#[track_caller]
fn expect_counts(folder: &Folder, counts: &[(u32, u32)]) {
    let (found, _) = records(folder, "DA:");
    assert!(
        counts.iter().all(|(line, count)| found.contains(&format!("{line},{count}"))),
        "{found:?}"
    );
}

fn lines_and_branches_are_counted_through_inlined_calls(extension: &str) {
    let source = "DEVICE int clip(int value) {
  if (value > 47)
    return 47;
  return value;
}
KERNEL k(GLOBAL int *a, GLOBAL int *b) {
  int sum = clip(T);
  if (T < 8)
    sum += clip(T + 44);
  for (int i = 0; i < 3; i++)
    sum += b[i];
  if (sum < 0)
    sum = 0;
  a[GROUP * 64 + T] = sum;
}";
    let folder = project(extension, source, &launch(2));
    // In each of two groups, 64 and 8 work-items call `clip`, of which 16 and 4 are clipped.
    expect_counts(
        &folder,
        &[(3, 144), (4, 40), (5, 104), (8, 128), (10, 16), (12, 384), (14, 0), (15, 128)],
    );
    let ways = |line: u32| {
        let (found, _) = records(&folder, &format!("BRDA:{line},"));
        let mut counts = Vec::from_iter(
            found.iter().map(|it| it.rsplit(',').next().unwrap().parse::<u32>().unwrap()),
        );
        counts.sort();
        counts
    };
    assert_eq!([3, 9, 11, 13].map(ways), [[40, 104], [16, 112], [128, 384], [0, 128]]);
    if extension == "cu" {
        templates_are_summed_over_their_instances();
    }
}

fn templates_are_summed_over_their_instances() {
    let source = "template <int N> DEVICE int repeat(int value) {
  for (int i = 0; i < N; i++)
    value += 2;
  return value;
}
template <int N> __global__ void fill(int *a) {
  a[T] = repeat<N>(T) + repeat<1>(T);
}";
    let launches = "launches: [{kernel: 'fill<2>', groups: 1, group_size: 32, args: [a]},
  {kernel: 'fill<5>', groups: 1, group_size: 10, args: [a], repeat: 2}]";
    let folder = project("cu", source, launches);
    expect_counts(&folder, &[(4, 32 * 3 + 20 * 6), (5, 52 * 2), (8, 52)]);
    assert_eq!(records(&folder, "FNDA:").0, ["1,fill<2>", "2,fill<5>"]);
}

const STRIDING: &str = "KERNEL k(GLOBAL int *a, GLOBAL int *b) {
  for (int item = GROUP; item < 4; item += GROUPS) {
    SYNC;
    a[item * 64 + T] = 1;
  }
  if (b[0] == 1) {
    SYNC;
    ADD(b + 1, 1);
  }
}
KERNEL idle(GLOBAL int *a) { a[0] = 1; }";

fn the_summary_names_what_a_pass_did_not_reach(extension: &str) {
    let (launches, shown) = records(&project(extension, STRIDING, &launch(4)), "FNDA:");
    let gaps = format!(
        "; 1 barrier never reached (k.{extension}:8); 1 atomic never reached (k.{extension}:9); \
         1 barrier in a loop that never ran twice (k.{extension}:4); 1 kernel never launched (`idle`)\n"
    );
    assert!(shown.contains(&gaps), "{shown}");
    assert_eq!(launches, ["0,idle", "1,k"]);
}

fn a_loop_that_repeats_its_barrier_is_no_gap(extension: &str) {
    let (_, shown) = records(&project(extension, STRIDING, &launch(3)), "DA:");
    assert!(shown.contains("never reached") && !shown.contains("never ran twice"), "{shown}");
}

fn neither_a_second_barrier_nor_an_inner_loop_is_a_second_round(extension: &str) {
    for body in ["SYNC; a[item * 64 + T] = 1; SYNC;", "for (int step = 0; step < 3; step++) SYNC;"]
    {
        let source = format!(
            "KERNEL k(GLOBAL int *a, GLOBAL int *b) {{ for (int item = GROUP; item < 4; item += GROUPS) {{\n{body}\n}} }}"
        );
        let warns = |groups| {
            records(&project(extension, &source, &launch(groups)), "DA:")
                .1
                .contains("never ran twice")
        };
        assert_eq!([4, 2].map(warns), [true, false], "{body}");
    }
}

fn the_library_adds_no_branches(extension: &str) {
    let source =
        "KERNEL k(GLOBAL int *a, GLOBAL int *b) { a[GROUP * SIZE + T] = sin((float)b[0]); }";
    assert_eq!(records(&project(extension, source, &launch(1)), "BRF:").0, ["0"]);
}
