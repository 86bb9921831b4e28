//! Tests that run once for each backend, named `CLAIM::BACKEND`. A backend that is missing shows
//! as ignored, unless `COINCIDE_BACKENDS` asks for it.

mod batching;
mod cache;
#[path = "../common/mod.rs"]
mod common;
mod contract;
mod crowds;
mod explain;
mod forwarding;
mod headers;
mod kernels;
mod options;
mod outside;
#[path = "../faults/case.rs"]
mod planted;
mod profiles;
mod random;
mod recording;
mod refusals;
#[path = "../common/trace.rs"]
mod trace;

use std::env;
use std::ffi::OsString;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;

use coincide::backend::DeviceKind;
use coincide::program::Language;
use coincide::{Registry, Stop, Target};
use coincide_compilers::nvcc::Nvcc;
use libtest_mimic::{Arguments, Trial};

/// As it was before any driver was loaded. Some OpenCL loaders cut `OCL_ICD_FILENAMES` short in
/// place, and a child process would then find fewer devices.
static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> =
    LazyLock::new(|| env::vars_os().collect());

/// The command, which will find the same devices as this process.
fn coincide() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_coincide"));
    command.envs(ENVIRONMENT.iter().cloned());
    command
}

/// A test's name and body, and whether it applies to a device here.
type Claim = (&'static str, fn(&Target), fn(&Target) -> bool);

/// Lists functions as claims that hold wherever `$applies` does.
macro_rules! claims {
    ($applies:expr => $($test:path),+ $(,)?) => {
        [$((stringify!($test), $test as fn(&Target), $applies as fn(&Target) -> bool)),+]
    };
}

fn all() -> Vec<Claim> {
    fn compiles(target: &Target) -> bool {
        kernels::runs_opencl(target) || kernels::runs_cuda(target)
    }
    fn is_simulator(target: &Target) -> bool {
        target.info().kind == DeviceKind::Simulator
    }
    [
        &claims![|_| true =>
            batching::a_bad_row_in_a_later_part_is_named_as_in_a_whole_batch,
            batching::a_divided_batch_gives_the_products_of_a_whole_one,
            batching::a_replay_fits_other_events_of_its_shape,
            batching::a_replayed_stage_may_not_read_from_the_device,
            crowds::a_huge_event_changes_nothing_for_the_others,
            crowds::a_search_in_steps_finds_the_same_nearest_highers,
            crowds::more_points_in_a_cell_than_the_limit_are_refused,
            crowds::more_tracks_within_eps_than_the_limit_are_refused,
            contract::calls_that_do_not_fit_are_refused,
            contract::global_ids_that_would_wrap_round_are_refused,
            contract::overlapping_views_can_be_used_and_freed,
            contract::one_kernel_runs_on_many_queues_with_different_grids,
            forwarding::a_product_that_is_on_its_way_can_be_taken_whole,
            forwarding::clue_gives_the_same_result_as_with_all_products,
            forwarding::columns_come_from_the_earliest_product_on_their_device,
            random::pipelines_share_a_device_across_threads,
            recording::a_trace_has_each_kind_of_work_within_its_case,
            random::pipelines_share_changing_conditions_across_threads,
            refusals::the_first_bad_row_is_named_and_the_pipeline_goes_on,
        ][..],
        &claims![|target| target.name() == "scalar" => forwarding::clue_forwards_both_of_its_earlier_products],
        &claims![|target| target.name() != "scalar" =>
            random::any_events_and_group_size_give_the_scalar_bits,
            random::any_events_beside_a_large_one_give_the_scalar_bits,
            random::any_collisions_and_options_give_the_scalar_bits,
            random::any_links_resolve_to_the_scalar_joins,
            random::stages_on_two_devices_give_the_scalar_bits,
            random::any_points_and_group_size_give_the_scalar_bits,
        ],
        &claims![|target| target.info().kind == DeviceKind::Gpu && target.info().max_allocation >= 5 << 30 =>
            contract::memory_beyond_4_gib_is_filled_copied_and_used,
        ],
        // The simulator runs the built-in kernels from the shipped PTX.
        &claims![|target| compiles(target) && !is_simulator(target) =>
            cache::a_second_run_loads_its_kernels_unless_damaged_or_unwanted,
        ],
        &claims![|target| compiles(target) && is_simulator(target) =>
            random::the_sources_give_the_scalar_bits_in_each_language,
        ],
        &claims![|target| kernels::runs_opencl(target) && is_simulator(target) =>
            kernels::a_kernel_prints_vectors,
            kernels::the_built_in_functions_on_halves_have_their_values,
            kernels::a_race_that_only_the_optimiser_makes_is_a_note,
            kernels::tables_of_vectors_of_three_keep_their_padding,
            profiles::sub_group_functions_follow_the_width,
            profiles::opencl_c_has_doubles_only_where_the_profile_does,
            profiles::floats_and_their_vectors_are_printed_without_doubles,
            profiles::opencl_c_has_64_bit_integers_only_where_the_profile_does,
            options::the_simulator_holds_a_source_to_its_version,
            explain::a_kernel_that_counts_on_a_width_is_at_fault,
        ],
        &claims![|target| kernels::runs_cuda(target) && is_simulator(target) => profiles::cuda_warps_stay_32_wide],
        &claims![|target| compiles(target) && !kernels::grids_beyond_limits(target).is_empty() =>
            kernels::a_grid_beyond_the_devices_limits_is_refused,
        ],
        &claims![kernels::runs_opencl => options::the_users_version_of_opencl_c_is_the_one_compiled],
        &claims![|target| target.info().languages.contains(&Language::Ptx) && Nvcc::find().is_ok() =>
            headers::nvcc_is_cached_until_a_header_changes_that_only_it_finds,
        ],
        &claims![|target| explain::shared_language(target) == Some("cl") =>
            explain::a_float_mode_in_the_options_is_named_and_headers_from_them_are_copied,
            explain::a_kernel_that_could_crash_the_driver_is_not_given_to_it,
        ],
        &claims![|target| explain::shared_language(target).is_some() =>
            explain::planted_faults_and_orders_are_named,
        ],
        &claims![|target| explain::shared_language(target).is_some() && !is_simulator(target) =>
            explain::real_contraction_is_traced_to_its_launch_and_written_out,
        ],
        &claims![|target| target.name() != "scalar" =>
            recording::the_slices_of_a_launch_make_one_call,
        ],
        &claims![compiles =>
            contract::a_compile_error_names_the_file_and_line,
            kernels::the_clean_twins_of_the_planted_faults_give_their_hashes,
            kernels::a_compile_error_is_shown_at_the_users_own_line,
            kernels::arguments_are_held_to_the_signature,
            headers::an_edit_or_a_header_that_hides_another_is_compiled_anew,
            headers::a_header_that_is_only_asked_about_is_noticed,
            headers::a_header_whose_name_macros_assemble_is_never_stale,
            kernels::a_header_beside_the_source_wins_over_one_in_the_working_folder,
            kernels::a_struct_is_held_to_its_parameters_size,
            kernels::strict_maths_does_not_contract,
            kernels::an_element_that_holds_the_first_poison_by_chance_cannot_pass,
            kernels::a_kernel_prints,
            kernels::a_kernel_that_would_see_a_slices_ids_is_skipped,
        ],
        &claims![kernels::runs_cuda =>
            kernels::a_failed_assertion_fails_the_case,
            kernels::a_missing_header_suggests_nvcc,
            kernels::a_missed_name_lists_the_kernels_as_they_are_written,
        ],
        &claims![|_| outside::folder().is_some() =>
            outside::real_cms_tracks_give_the_originals_bits,
            outside::generated_tracks_give_the_originals_bits,
            outside::open_data_muons_land_in_their_events,
            outside::the_clue_authors_cpu_and_gpu_differ_only_in_their_labels,
            outside::the_points_of_the_clue_authors_give_their_clusters,
        ],
    ]
    .concat()
}

fn main() -> Result<ExitCode, Stop> {
    LazyLock::force(&ENVIRONMENT);
    let arguments = Arguments::from_args();
    let found = Registry::builtin().find_from_env()?;
    let mut trials = Vec::new();
    for (name, test, applies) in all() {
        for target in found.targets.clone() {
            let (name, is_ignored) = (format!("{name}::{}", target.name()), !applies(&target));
            let body = move || {
                test(&target);
                Ok(())
            };
            trials.push(Trial::test(name, body).with_ignored_flag(is_ignored));
        }
        for (driver, why) in found.missing.clone() {
            trials.push(
                Trial::test(format!("{name}::{driver}"), || Err(why.into()))
                    .with_ignored_flag(true),
            );
        }
    }
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}
