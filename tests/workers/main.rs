//! Runs that go on although a driver does not. With `ACT_AS` set, this binary is the command or the
//! test harness, with one more driver.

mod driver;
mod harness;
mod known;
mod losses;
mod recording;
mod signals;
#[path = "../common/trace.rs"]
mod trace;
mod unoptimised;

use std::process::{Command, ExitCode, Output};
use std::{env, fs};

use coincide::program::Language;
use coincide::{Entry, Registry};
use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

/// The second is the one in which `unruly` misbehaves.
const CASES: &str = "vertex/empty-events clue/empty-layers vertex/one-track";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.0.path().join(name)).ok()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(arguments.split_whitespace())
            .env("ACT_AS", "command")
            .env("RUST_BACKTRACE", "0");
        command.current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    /// The exit code, and all that was printed.
    fn run(&self, arguments: &str) -> (i32, String) {
        ended(&mut self.command(arguments))
    }

    /// Also the verdicts, with spaces between, and the results.
    fn check(&self, arguments: &str) -> (i32, String, String, Vec<Value>) {
        let (code, shown) = self.run(&format!("check {arguments} --json report.json"));
        let (verdicts, results) = self.results();
        (code, shown, verdicts, results)
    }

    fn results(&self) -> (String, Vec<Value>) {
        let report: Value = serde_json::from_str(&self.read("report.json").unwrap()).unwrap();
        let results = report["results"].as_array().unwrap().clone();
        let verdicts =
            Vec::from_iter(results.iter().map(|result| result["verdict"].as_str().unwrap()));
        (verdicts.join(" "), results)
    }
}

fn ended(command: &mut Command) -> (i32, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code().unwrap(), String::from_utf8_lossy(&[stdout, stderr].concat()).into())
}

macro_rules! trials {
    ($($test:path),+ $(,)?) => {
        [$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),+]
    };
}

fn main() -> ExitCode {
    let registry =
        Registry::builtin().with_driver(driver::Unruly).with_chain(unoptimised::Successor);
    match env::var("ACT_AS").as_deref() {
        Ok("command") => return coincide::run(&registry, Entry::Command),
        Ok("cases") => return coincide::run(&registry, Entry::Cases(".".into())),
        Ok(_) => return coincide::run(&registry, Entry::Tests),
        Err(_) => {}
    }
    let anywhere = trials![
        losses::each_way_to_die_costs_one_case_and_is_named,
        losses::a_hang_costs_one_case_and_leaves_no_process,
        losses::a_crash_in_opening_the_device_names_that_call,
        losses::a_crash_in_listing_devices_hides_no_other_backend_and_is_not_green,
        losses::under_cargo_test_a_crash_or_a_hang_is_one_failed_test,
        losses::a_crash_in_closing_the_device_is_not_green,
        losses::a_crash_of_a_placed_stage_names_its_backend,
        losses::a_backend_cannot_skip_what_every_backend_must_do,
        losses::a_run_without_its_devices_replaces_an_earlier_report,
        losses::a_case_from_a_pipe_is_refused,
        harness::a_named_backend_must_run_one_of_the_selected_tests,
        harness::a_test_that_is_skipped_as_it_runs_is_no_pass_on_its_own,
        harness::a_source_that_no_backend_runs_is_an_ignored_test,
        losses::a_known_crash_in_closing_hides_no_other_shards_crash,
        known::a_known_failure_still_runs_and_fails_nothing,
        known::a_known_failure_that_starts_passing_fails_the_run,
        known::a_bad_list_is_refused_at_its_line,
        recording::a_crash_costs_the_trace_only_the_work_of_its_case,
        recording::ctrl_c_writes_the_trace,
        recording::a_crash_in_listing_metrics_is_a_note_and_hides_no_other_backend,
        signals::ctrl_c_writes_the_reports_and_leaves_no_worker,
        signals::workers_do_not_outlive_a_parent_that_is_killed,
        signals::ctrl_c_leaves_no_temporary_file,
    ];
    let compiles = |name| {
        let found = registry.find(&[name]);
        found.is_ok_and(|found| found.targets[0].info().languages.contains(&Language::OpenCl))
            || env::var_os("COINCIDE_REQUIRE_TOOLS").is_some()
    };
    let [on_pocl, on_both] = trials![
        losses::a_kernel_that_segfaults_or_spins_on_pocl_costs_one_case,
        losses::a_crash_on_one_backend_does_not_cost_those_that_must_agree_with_it,
    ];
    let with_clang = trials![
        unoptimised::undefined_behaviour_fails_under_every_maths_mode_and_is_not_blessed,
        unoptimised::explain_calls_it_a_fault_in_the_kernel,
        unoptimised::a_plain_inline_function_is_checked_there_too,
        unoptimised::an_optimisation_level_in_the_options_does_not_hide_it,
        unoptimised::other_rounding_passes_only_where_the_maths_mode_allows_it,
        unoptimised::loose_maths_excuses_no_difference_that_strict_maths_has_too,
        unoptimised::a_result_within_the_tolerance_of_the_answer_passes,
        unoptimised::a_build_that_cannot_be_checked_is_a_skip,
        unoptimised::with_no_checks_a_wrong_result_there_fails_unless_it_follows_the_order,
        unoptimised::a_chain_is_held_to_its_golden_too,
    ];
    let lacks_clang = !compiles("sim");
    let with_clang = with_clang.map(|trial| trial.with_ignored_flag(lacks_clang));
    let trials = anywhere.into_iter().chain(with_clang).chain([
        on_pocl.with_ignored_flag(!compiles("opencl:pocl")),
        on_both.with_ignored_flag(!compiles("opencl:pocl") || !compiles("sim")),
    ]);
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
