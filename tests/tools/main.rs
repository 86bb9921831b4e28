//! The command together with a real browser, a real batch system and other tools.

mod browser;
mod cluster;
#[path = "../common/folder.rs"]
mod folder;
mod formats;
mod slurm;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Daemons are in a folder that a user's `PATH` lacks.
fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(program)).find(|file| file.is_file())
}

macro_rules! trials {
    ($($test:path: $programs:expr),+ $(,)?) => {
        vec![$({
            let is_possible = $programs.iter().all(|program| find(program).is_some());
            Trial::test(stringify!($test), || {
                $test();
                Ok(())
            })
            .with_ignored_flag(!is_possible && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none())
        }),+]
    };
}

fn main() -> ExitCode {
    let trials = trials![
        browser::a_check_shows_its_failures_and_keeps_markup_as_text: ["chromium"],
        browser::a_benchmark_shows_times_trends_and_physics: ["chromium"],
        browser::a_check_shows_its_coverage_and_its_old_findings: ["chromium"],
        formats::every_shipped_file_fits_its_schema_and_a_misspelt_key_does_not: ["jsonschema"],
        formats::genhtml_reads_the_coverage: ["genhtml"],
        slurm::an_array_gives_the_verdicts_of_one_run_and_a_lost_shard_is_rerun_alone: cluster::PROGRAMS,
        slurm::a_job_beyond_its_partitions_time_limit_is_cancelled: cluster::PROGRAMS,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
