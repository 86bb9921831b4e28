//! `coincide run` on whole programs. A test is ignored where the tools that build its program are lacking.
//! With `ACT_AS` set, this binary is the command, with one more driver.

mod builds;
mod endings;
mod flaky;
#[path = "../common/folder.rs"]
mod folder;
mod opencl;
mod piglit;
mod program;
mod projects;
mod recordings;
mod rules;

use std::env;
use std::path::Path;
use std::process::{Command, ExitCode};

use coincide::{Entry, Registry};
use coincide_compilers::clang::Clang;
use coincide_compilers::cuobjdump::Cuobjdump;
use libtest_mimic::{Arguments, Trial};

fn is_on_path(tool: &str) -> bool {
    Command::new(tool).arg("--version").output().is_ok()
}

fn trial(name: &str, tools: &[&str], test: impl FnOnce() + Send + 'static) -> Trial {
    let is_possible = tools.iter().all(|tool| is_on_path(tool));
    let trial = Trial::test(name, || {
        test();
        Ok(())
    });
    trial.with_ignored_flag(!is_possible && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none())
}

macro_rules! trials {
    ($($test:path),+ $(,)?) => { vec![$(trial(stringify!($test), &[], $test)),+] };
}

fn cuda_trials() -> Vec<Trial> {
    let mut trials = trials![
        rules::the_api_behaves_as_on_a_gpu,
        rules::textures_and_surfaces_give_what_a_gpu_gave,
        rules::a_race_names_the_kernel_the_launches_and_the_allocation,
        rules::a_fault_in_ten_thousand_launches_is_one_finding_with_a_count,
        rules::a_use_after_a_free_names_the_free,
        rules::a_debug_build_names_members_and_lambdas,
        rules::the_header_does_nothing_outside_coincide,
        rules::a_check_that_is_off_finds_nothing_and_is_named,
        projects::other_shapes_and_schedules_find_more_and_leave_no_trace,
        projects::coverage_is_summed_over_processes,
        projects::a_baseline_or_a_waiver_excuses_only_its_own_finding,
        recordings::a_fault_in_one_launch_of_a_thousand_is_named_by_check_and_by_diff,
        recordings::diff_tells_where_the_host_has_done_something_else,
        recordings::pointers_are_relocated_in_a_recording_that_has_moved,
        recordings::undefined_bytes_are_not_compared,
        recordings::outputs_that_follow_the_schedule_are_marked_and_still_catch_a_fault,
        recordings::open_roundings_get_a_tolerance_that_still_catches_a_fault,
        recordings::a_launch_that_cannot_be_recorded_is_a_skip_with_its_reason,
        recordings::a_pattern_and_a_limit_choose_the_launches,
        recordings::the_other_commands_take_a_recording,
        recordings::a_killed_run_and_a_full_disk_leave_whole_launches,
        recordings::each_damaged_or_missing_file_is_named,
        endings::no_way_to_end_loses_a_finding,
        endings::a_time_limit_keeps_the_finding_and_leaves_no_process,
        endings::an_interrupt_keeps_the_finding_and_leaves_no_process,
        endings::a_time_limit_stops_an_endless_kernel,
        endings::a_kernel_prints_between_the_lines_of_the_host,
        endings::a_program_that_never_reaches_the_device_is_no_pass,
        endings::a_failure_of_the_program_fails_the_run,
        builds::an_entry_point_that_is_lacking_is_named,
        builds::a_static_runtime_is_refused_with_its_mend,
        builds::a_binary_without_ptx_is_refused_with_its_mend,
        builds::a_closed_library_is_named,
        builds::a_missing_cuobjdump_is_named,
        builds::separately_compiled_device_code_is_linked,
        builds::default_streams_of_two_threads_race_only_if_each_has_its_own,
    ];
    trials.push(trial(
        "the_example_runs_with_ctest",
        &["cmake", "make"],
        builds::example_with_ctest,
    ));
    trials.push(trial("the_example_runs_with_make", &["make"], builds::example_with_make));
    // Only root can start a process as another user.
    let other_user = trial(
        "another_user_is_given_no_worker",
        &[],
        endings::a_process_of_another_user_is_given_no_worker,
    );
    trials.push(
        other_user
            .with_ignored_flag(!(rustix::process::geteuid().is_root() && is_on_path("setpriv"))),
    );
    for line in include_str!("cuda/scenarios.tsv").lines() {
        let [program, name, kind] = Vec::from_iter(line.split('\t')).try_into().unwrap();
        let claim = format!("scenario::{name}_is_found_and_its_twin_is_clean");
        trials.push(trial(&claim, &[], move || {
            rules::scenario(&program::built(program), name, kind)
        }));
    }
    only_if(is_on_path("nvcc") && Cuobjdump::find().is_ok(), trials)
}

fn opencl_trials() -> Vec<Trial> {
    let mut trials = trials![
        opencl::the_api_behaves_as_specified,
        opencl::a_finding_quotes_a_source_that_was_a_string,
        opencl::a_race_names_both_commands_and_their_queue,
        opencl::the_profile_sets_the_width_of_a_sub_group,
        opencl::other_shapes_find_a_missing_barrier,
        opencl::coverage_names_the_line_that_never_ran,
        opencl::a_baseline_or_a_waiver_excuses_only_its_own_finding,
        opencl::a_missing_compiler_is_no_pass,
    ];
    let has_pocl = Registry::builtin().find(&["opencl:pocl"]).is_ok();
    trials.extend(only_if(
        has_pocl,
        trials![
            recordings::opencl_replays_on_pocl_and_the_other_way_round,
            recordings::a_fault_of_another_compiler_is_not_excused,
            recordings::another_compilers_roundings_and_gaps_are_no_mismatch
        ],
    ));
    trials.push(trial("opencl::clinfo_runs_clean", &["clinfo"], opencl::clinfo_runs_clean));
    for line in include_str!("opencl/scenarios.tsv").lines() {
        let (name, kind) = line.split_once('\t').unwrap();
        let claim = format!("opencl::{name}_is_found_and_its_twin_is_clean");
        trials.push(trial(&claim, &[], move || {
            rules::scenario(&program::built_with_opencl("rules"), name, kind)
        }));
    }
    trials.extend(piglit::trials());
    only_if(Clang::find().is_ok() && Path::new("/usr/include/CL/cl.h").exists(), trials)
}

fn only_if(is_possible: bool, trials: Vec<Trial>) -> Vec<Trial> {
    if is_possible || env::var_os("COINCIDE_REQUIRE_TOOLS").is_some() {
        return trials;
    }
    trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect()
}

fn main() -> ExitCode {
    if env::var_os("ACT_AS").is_some() {
        return coincide::run(&Registry::builtin().with_driver(flaky::Flaky), Entry::Command);
    }
    let trials = cuda_trials().into_iter().chain(opencl_trials()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
