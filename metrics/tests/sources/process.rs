//! The group that every device has.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use coincide_core::backend::{MetricStream, MetricValue, Sample};
use coincide_scalar::Scalar;
use rustix::time::{ClockId, clock_gettime};

use crate::{names, open, read, refusal};

/// The next sample, with its CPU time, cores and memory.
fn next(stream: &mut dyn MetricStream) -> (Sample, [f64; 3]) {
    let [sample] = read(stream).try_into().unwrap();
    let float = |index: usize| match sample.values[index] {
        Some(MetricValue::Float(value)) => value,
        other => panic!("{other:?}"),
    };
    let values = std::array::from_fn(float);
    (sample, values)
}

pub fn a_device_with_no_other_group_has_that_of_the_process() {
    assert_eq!(names(&Scalar::default()), ["process"]);
    assert_eq!(refusal(&Scalar::default(), "gpm"), "the backend has no metric group `gpm`");
}

pub fn work_shows_as_cpu_time_and_sleep_does_not() {
    let mut stream = open(&Scalar::default(), "process");
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    thread::spawn(move || while used() < Duration::from_millis(50) {}).join().unwrap();
    let (busy, [time, cores, _]) = next(&mut *stream);
    assert!((50.0..75.0).contains(&time), "{time}");
    assert!((cores * (busy.end - busy.start).as_secs_f64() * 1e3 - time).abs() < 1e-6, "{cores}");

    thread::sleep(Duration::from_millis(100));
    let (idle, [time, cores, _]) = next(&mut *stream);
    assert!(time < 25.0 && cores < 0.25, "{time} {cores}");
    assert_eq!(idle.start, busy.end);
}

pub fn memory_that_is_touched_becomes_resident() {
    let mut stream = open(&Scalar::default(), "process");
    let (_, [.., before]) = next(&mut *stream);
    let _block = black_box(vec![1_u8; 64 << 20]);
    let (_, [.., after]) = next(&mut *stream);
    assert!((60.0..70.0).contains(&(after - before)), "{before} {after}");
}
