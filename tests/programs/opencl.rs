//! `coincide run` as an OpenCL driver.

use crate::folder::Folder;
use crate::program::{Checked, built_with_opencl};

fn scenario(options: &str, name_and_fault: &str) -> String {
    format!("{options} -- {} {name_and_fault}", built_with_opencl("rules"))
}

pub fn the_api_behaves_as_specified() {
    assert_eq!(Checked::new(&built_with_opencl("api")).expect(0, &[]).run.stdout, "ok\n");
}

pub fn clinfo_runs_clean() {
    let checked = Checked::new("clinfo --raw");
    let listing = &checked.expect(0, &["0 findings"]).run.stdout;
    let words = Vec::from_iter(listing.split_whitespace());
    assert_eq!(words[..2], ["#PLATFORMS", "1"], "{listing}");
    assert!(listing.contains("OpenCL 3.0") && !listing.contains("error"), "{listing}");
}

pub fn a_finding_quotes_a_source_that_was_a_string() {
    Checked::new(&scenario("", "small_local_argument 1")).expect(
        1,
        &[
            "<mirror>:2: in `mirror`",
            "2 |     tile[get_local_id(0)] = 3;",
            "local `tile[16]`, and there are 16 elements",
        ],
    );
}

pub fn a_race_names_both_commands_and_their_queue() {
    Checked::new(&scenario("", "out_of_order 1")).expect(
        1,
        &[
            "on the same out-of-order queue",
            "called from rules.c:22",
            "called from rules.c:24",
            "`clCreateBuffer`",
        ],
    );
    Checked::new(&scenario("", "two_queues 1"))
        .expect(1, &["on another queue", "on queue 1", "on queue 2"]);
}

pub fn the_profile_sets_the_width_of_a_sub_group() {
    Checked::new(&scenario("", "width_is_32 0")).expect(0, &[]);
    assert_eq!(
        Checked::new(&scenario("-b sim:wave64", "width_is_32 0")).expect(1, &[]).run.stdout,
        "wrong\n"
    );
}

pub fn other_shapes_find_a_missing_barrier() {
    Checked::new(&scenario("", "loop_without_barrier 0")).expect(0, &[]);
    assert!(
        Checked::new(&scenario("--vary", "loop_without_barrier 0"))
            .expect(1, &[])
            .kinds()
            .contains(&"race")
    );
}

pub fn coverage_names_the_line_that_never_ran() {
    let folder = Folder::new();
    Checked::within(&folder, &scenario("--coverage out.info", "branch_never_taken 0"))
        .expect(0, &[]);
    let records = folder.read("out.info");
    for record in ["FNDA:1,guarded", "DA:2,1024", "DA:3,0", "DA:4,1024"] {
        assert!(records.lines().any(|line| line == record), "no {record} in {records}");
    }
}

pub fn a_baseline_or_a_waiver_excuses_only_its_own_finding() {
    let folder = Folder::new();
    Checked::within(&folder, &scenario("", "read_only 1")).expect(1, &[]);
    folder.write("old.json", folder.read("report.json"));
    folder.write(
        "waivers.yaml",
        "format: 1\nwaive: [{kind: out-of-bounds, kernel: increment, reason: Meant.}]",
    );
    for option in ["--baseline old.json", "--waivers waivers.yaml"] {
        Checked::within(&folder, &scenario(option, "read_only 1")).expect(0, &[]);
        Checked::within(&folder, &scenario(option, "image_overrun 1")).expect(1, &["in `paint`"]);
    }
}

pub fn a_missing_compiler_is_no_pass() {
    let line = format!("run {}", scenario("", "read_only 0"));
    let run = Folder::new().run_with(&line, &[("COINCIDE_CLANG", "/nowhere/clang".into())]);
    assert!(run.code > 0 && run.stderr.contains("needs clang"), "{run:?}");
}
