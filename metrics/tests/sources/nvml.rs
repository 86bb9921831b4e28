//! NVML's groups, on the GPUs of `nvml.c`.

use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use coincide_core::backend::MetricValue::{Float, Integer};
use coincide_core::backend::{MetricStream, Sample};

use crate::{card, compile, names, open, read, refusal};

const HOPPER: [u32; 4] = [1, 0xcb, 0x1e, 0];
const OLD: [u32; 4] = [0, 2, 0, 0];
const RESTRICTED: [u32; 4] = [0, 3, 0, 0];
const SLOW: [u32; 4] = [0, 4, 0, 0];

pub fn setup(folder: &Path, child: &mut Command) {
    compile(folder, "libnvidia-ml.so.1", &[include_str!("nvml.c")]);
    child.env("LD_LIBRARY_PATH", folder);
}

pub fn setup_without_a_driver(folder: &Path, child: &mut Command) {
    setup(folder, child.env("NO_DRIVER", "1"));
}

/// Reads a stream every millisecond until it has given two samples.
fn two_samples(stream: &mut dyn MetricStream) -> [Sample; 2] {
    let (mut samples, start) = (Vec::new(), Instant::now());
    while samples.len() < 2 && start.elapsed() < Duration::from_secs(30) {
        samples.extend(read(stream));
        thread::sleep(Duration::from_millis(1));
    }
    samples.try_into().unwrap()
}

pub fn a_gpu_is_found_by_its_address_and_offers_counters_only_if_they_can_be_read() {
    assert_eq!(names(&card(HOPPER)), ["gpm", "nvml", "process"]);
    assert_eq!(names(&card(OLD)), ["nvml", "process"]);
    assert_eq!(names(&card(RESTRICTED)), ["nvml", "process"]);
    assert_eq!(names(&card([0, 9, 0, 0])), ["process"]);
    assert!(refusal(&card(OLD), "gpm").contains("needs a Hopper GPU"));
    assert!(refusal(&card(RESTRICTED), "gpm").contains("permission"));
    assert!(refusal(&card([0, 9, 0, 0]), "nvml").contains("no GPU at 00000000:09:00.0"));
}

pub fn counters_are_differences_and_never_come_closer_than_their_refresh() {
    let [first, second] = two_samples(&mut *open(&card(HOPPER), "gpm"));
    assert_eq!(second.start, first.end);
    let group = coincide_metrics::groups(&card(HOPPER)).remove(0);
    for sample in [first, second] {
        assert!(sample.end - sample.start > Duration::from_millis(100));
        let names = group.metrics.iter().map(|metric| metric.name.as_str());
        assert_eq!(
            Vec::from_iter(names.zip(sample.values)),
            [
                ("sm_utilisation", Some(Float(2.0))),
                ("sm_occupancy", Some(Float(3.0))),
                ("fp32_pipe", Some(Float(12.0))),
                ("fp64_pipe", None),
                ("integer_pipe", None),
                ("dram_bandwidth", Some(Float(10.0))),
                ("pcie_to_host", Some(Float(20.0))),
                ("pcie_from_host", Some(Float(21.0))),
            ]
        );
    }
}

pub fn the_state_has_its_units_and_what_cannot_be_read_is_missing() {
    let values = |address| read(&mut *open(&card(address), "nvml")).remove(0).values;
    let mut expected = [
        Integer(87),
        Integer(12),
        Float(312.5),
        Integer(1980),
        Integer(2619),
        Float(1.5),
        Integer(61),
    ]
    .map(Some);
    assert_eq!(values(HOPPER), expected);
    let metrics = coincide_metrics::groups(&card(OLD)).remove(0).metrics;
    let are_floats = expected.map(|value| matches!(value, Some(Float(_))));
    assert_eq!(Vec::from_iter(metrics.iter().map(|metric| metric.is_float)), are_floats);
    expected[2] = None;
    assert_eq!(values(OLD), expected);
}

pub fn a_slow_driver_is_asked_less_often() {
    let [first, second] = two_samples(&mut *open(&card(SLOW), "nvml"));
    assert!(second.start - first.end >= Duration::from_millis(500));
}

pub fn without_a_driver_there_are_no_groups_and_opening_one_says_why() {
    assert_eq!(names(&card(HOPPER)), ["process"]);
    let refusal = refusal(&card(HOPPER), "nvml");
    assert!(refusal.starts_with("cannot measure `nvml`: NVML, which comes with"), "{refusal}");
}
