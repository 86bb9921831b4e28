//! Each source of metrics. Vendors' libraries are played by small ones in C, which each test builds
//! and then meets in a process of its own, since a library is loaded once.

mod layout;
mod level_zero;
mod nvml;
mod process;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{Backend, DeviceInfo, MetricStream, Sample};
use coincide_scalar::Scalar;
use libtest_mimic::{Arguments, Trial};

/// Names the test that a child process is to run.
const CHILD: &str = "COINCIDE_TEST_CHILD";
const PERIOD: Duration = Duration::from_millis(10);

/// Builds a library in a folder, and gives a process the environment in which to find it.
type Setup = fn(&Path, &mut Command);

/// A backend that has nothing but a PCI address.
struct Card(Scalar, DeviceInfo);

impl Layer for Card {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    fn info(&self) -> &DeviceInfo {
        &self.1
    }
}

fn card(address: [u32; 4]) -> Layered<Card> {
    let mut info = Backend::info(&Scalar::default()).clone();
    info.pci_address = Some(address);
    Layered(Card(Scalar::default(), info))
}

fn names(backend: &dyn Backend) -> Vec<String> {
    coincide_metrics::groups(backend).into_iter().map(|group| group.name).collect()
}

fn open(backend: &dyn Backend, group: &str) -> Box<dyn MetricStream> {
    coincide_metrics::open(backend, group, PERIOD).unwrap()
}

fn refusal(backend: &dyn Backend, group: &str) -> String {
    coincide_metrics::open(backend, group, PERIOD).err().unwrap().to_string()
}

/// The new samples of a stream that has lost none.
fn read(stream: &mut dyn MetricStream) -> Vec<Sample> {
    let mut samples = Vec::new();
    assert_eq!(stream.read(&mut samples), Ok(0));
    samples
}

/// Compiles each text of C into the library `name`.
fn compile(folder: &Path, name: &str, texts: &[&str]) -> PathBuf {
    let mut compiler = Command::new("cc");
    compiler.args(["-std=gnu11", "-shared", "-fPIC", "-o", name]).current_dir(folder);
    for (index, text) in texts.iter().enumerate() {
        fs::write(folder.join(format!("{index}.c")), text).unwrap();
        compiler.arg(format!("{index}.c"));
    }
    let output = compiler.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder.join(name)
}

fn in_a_child(name: &str, setup: Setup) {
    let (folder, mut child) =
        (tempfile::tempdir().unwrap(), Command::new(env::current_exe().unwrap()));
    setup(folder.path(), child.env(CHILD, name).env_remove("ZET_ENABLE_METRICS"));
    let output = child.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

macro_rules! tests {
    ($($can_run:expr, $setup:expr => [$($test:path),+ $(,)?];)+) => {
        [$($((stringify!($test), $test as fn(), $can_run, $setup as Setup)),+),+]
    };
}

fn main() {
    let has_compiler = Command::new("cc").arg("--version").output().is_ok();
    let has_level_zero = has_compiler && level_zero::is_installed();
    let tests = tests! {
        true, |_, _| () => [
            process::a_device_with_no_other_group_has_that_of_the_process,
            process::work_shows_as_cpu_time_and_sleep_does_not,
            process::memory_that_is_touched_becomes_resident,
        ];
        has_compiler, nvml::setup => [
            nvml::a_gpu_is_found_by_its_address_and_offers_counters_only_if_they_can_be_read,
            nvml::counters_are_differences_and_never_come_closer_than_their_refresh,
            nvml::the_state_has_its_units_and_what_cannot_be_read_is_missing,
            nvml::a_slow_driver_is_asked_less_often,
        ];
        has_compiler, nvml::setup_without_a_driver => [
            nvml::without_a_driver_there_are_no_groups_and_opening_one_says_why,
        ];
        has_level_zero, |_, _| () => [
            layout::structs_and_constants_are_those_of_the_headers,
            level_zero::without_its_variable_there_are_no_groups_and_opening_one_says_why,
        ];
        has_level_zero, level_zero::setup => [
            level_zero::the_time_based_groups_of_the_device_at_the_address_are_listed,
            level_zero::reports_have_typed_values_and_the_time_at_which_they_were_made,
            level_zero::every_tile_is_read_whether_it_is_a_sub_device_or_a_device,
            level_zero::lost_reports_are_counted,
            level_zero::a_group_without_timestamps_is_placed_by_arrival,
            level_zero::a_second_stream_is_refused_until_the_first_is_closed,
            level_zero::missing_privileges_are_named_and_leave_nothing_open,
        ];
    };
    if let Ok(wanted) = env::var(CHILD) {
        return tests.iter().find(|(name, ..)| *name == wanted).unwrap().1();
    }
    let trials = tests.map(|(name, _, can_run, setup)| {
        let body = move || {
            in_a_child(name, setup);
            Ok(())
        };
        let is_ignored = !can_run && env::var_os("COINCIDE_REQUIRE_TOOLS").is_none();
        Trial::test(name, body).with_ignored_flag(is_ignored)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}
