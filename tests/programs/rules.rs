//! What `coincide run` finds, and how it says so. The programs also run on a real GPU, through
//! `scripts/check-programs`.

use std::path::Path;

use crate::folder::Folder;
use crate::program::{Checked, built, quote, succeed};

pub fn scenario(program: &str, name: &str, kind: &str) {
    let run = |fault| Checked::new(&format!("--devices 2 -- {program} {name} {fault}"));
    assert_eq!(run(0).expect(0, &["0 findings"]).run.stdout, "ok\n");
    let faulty = run(1);
    assert!(faulty.expect(1, &[]).kinds().contains(&kind), "{}", faulty.run.stderr);
}

pub fn the_api_behaves_as_on_a_gpu() {
    assert_eq!(Checked::new(&built("api")).expect(0, &[]).run.stdout, "ok\n");
}

pub fn textures_and_surfaces_give_what_a_gpu_gave() {
    let checked = Checked::new(&built("textures"));
    let (got, recorded) = (&checked.expect(0, &[]).run.stdout, include_str!("cuda/textures.txt"));
    assert_eq!(got.lines().count(), recorded.lines().count());
    let is_near = |(got, recorded): (&str, &str)| match (got.parse::<i32>(), recorded.parse()) {
        (Ok(got), Ok(recorded)) => got.abs_diff(recorded) <= 1,
        _ => got == recorded,
    };
    for (got, recorded) in got.lines().zip(recorded.lines()) {
        assert!(got.split(' ').zip(recorded.split(' ')).all(is_near), "{got}\n{recorded}");
    }
}

pub fn a_race_names_the_kernel_the_launches_and_the_allocation() {
    Checked::new(&format!("{} two_streams 1", built("runtime"))).expect(
        1,
        &[
            "kernels.cuh:8: in `add`, thread 0 of block 0",
            "out[i] = in[i] + value;",
            "`add` was launched on stream 2 at ",
            "runtime.cu:14, in `two_streams`",
            "runtime.cu:12, in `two_streams`",
            "has 4096 bytes, and was allocated by `cudaMalloc` at ",
            "called from runtime.cu:10",
            "replay: coincide run -- ",
        ],
    );
}

pub fn a_fault_in_ten_thousand_launches_is_one_finding_with_a_count() {
    let checked = Checked::new(&format!("{} ten_thousand_times 1", built("rules")));
    let counts = Vec::from_iter(checked.findings().into_iter().map(|finding| &finding["count"]));
    assert_eq!(counts, [10_000]);
}

pub fn a_use_after_a_free_names_the_free() {
    Checked::new(&format!("{} after_free 1", built("runtime")))
        .expect(1, &["it was freed by `cudaFree` at "]);
}

pub fn a_check_that_is_off_finds_nothing_and_is_named() {
    Checked::new(&format!("--checks race -- {} ignored_result 1", built("rules")))
        .expect(0, &["with these checks off: ", "api-error"]);
}

pub fn a_debug_build_names_members_and_lambdas() {
    Checked::new(&format!("{} member_overrun 1", built("source")))
        .expect(1, &["at `tally->counts[1024]`, and there are 1024 elements"]);
    Checked::new(&format!("{} race_in_a_lambda 1", built("source")))
        .expect(1, &["in `for_each<race_in_a_lambda::lambda>`"]);
}

pub fn the_header_does_nothing_outside_coincide() {
    let (folder, include) =
        (Folder::new(), quote(&Path::new("frontends/client/include").canonicalize().unwrap()));
    let body =
        "char pool[8]; return coincide_take_back(coincide_hand_out(pool + 4, 4)) != pool + 4;";
    folder.write("plain.c", format!("#include <coincide.h>\nint main(void) {{ {body} }}\n"));
    succeed(
        &folder.path("."),
        &format!("cc -std=c99 -Wall -Wextra -pedantic -Werror -I {include} plain.c -ldl -o plain"),
    );
    succeed(&folder.path("."), &quote(&folder.path("plain")));
}
