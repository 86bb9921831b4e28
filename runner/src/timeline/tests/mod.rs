mod scripted;
#[cfg(feature = "sim")]
mod simulator;

use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use coincide_core::backend::{DeviceError, MetricValue};
use serde_json::{Value, json};
use similar_asserts::assert_eq;

use super::clock::{DeviceClock, Stamp};
use super::log::{MAX_SAMPLES, MAX_SPANS, Span, Work};
use super::*;
use scripted::{Rig, Tick, sample};

fn table(recorder: &Recorder) -> Value {
    serde_json::to_value(&recorder.tables()[0]).unwrap()
}

fn row(table: &Value, kernel: &str) -> Value {
    let rows = table["kernels"].as_array().unwrap();
    rows.iter().find(|row| row["kernel"] == kernel).unwrap().clone()
}

fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn the_collector_runs_from_the_first_queue_to_the_last_and_starts_again() {
    let rig = Rig::new(PERIODS[1]);
    let state = || (lock(&rig.script.periods).len(), rig.script.closed.load(SeqCst));
    assert_eq!(state(), (0, 0));
    let (first, second) = (rig.queue(), rig.queue());
    drop(first);
    assert_eq!(state(), (1, 0));
    drop(second);
    assert_eq!(state(), (1, 1));
    drop(rig.queue());
    assert_eq!(state(), (2, 2));
}

#[test]
fn the_source_is_read_in_the_background_at_the_period_that_was_chosen() {
    let rig = Rig::new(Duration::from_millis(2));
    let _queue = rig.queue();
    eventually(|| rig.script.reads.load(SeqCst) >= 5);
    assert_eq!(*lock(&rig.script.periods), [Duration::from_millis(2)]);

    // Events are looked at many times in one long period, and the source only at the stop.
    let rig = Rig::new(PERIODS[1]);
    let queue = rig.queue();
    for launches in 1..=3 {
        rig.launch(&queue, "a", &[]);
        let calls = || Some(lock(&rig.recorder.0.logs).get("rig")?.kernels.get("a")?.calls);
        eventually(|| calls() == Some(launches));
    }
    assert_eq!(rig.script.reads.load(SeqCst), 0);
    drop(queue);
    assert_eq!(rig.script.reads.load(SeqCst), 1);
}

#[test]
fn counts_add_up_levels_are_averaged_and_a_kernel_without_samples_has_no_data() {
    let rig = Rig::new(PERIODS[1]);
    let queue = rig.queue();
    rig.launch(&queue, "a", &[(1 << 60, Some(10.0)), (1, Some(f64::NAN))]);
    rig.launch(&queue, "b", &[]);
    rig.launch(&queue, "a", &[(2, Some(20.0)), (4, None)]);
    // It comes after all launches, so it is no kernel's.
    lock(&rig.script.unread).push(sample(Instant::now(), (100, Some(100.0))));
    drop(queue);

    let table = table(&rig.recorder);
    let (a, b) = (row(&table, "a"), row(&table, "b"));
    assert_eq!((&a["calls"], &a["samples"]), (&json!(2), &json!(4)));
    assert_eq!(a["values"], json!({"hits": (1_u64 << 60) + 7, "power": 15.0}));
    assert_eq!(b["values"], json!({"hits": null, "power": null}));
    let text = rig.recorder.table();
    assert!(
        text.lines().any(|line| line.starts_with("  b") && line.matches("no data").count() == 2)
    );
}

#[test]
fn a_time_from_some_of_the_launches_is_marked_as_an_estimate() {
    let (recorder, mut log) = (Recorder::default(), Log::default());
    for time in [Some(1000), None, None, Some(3000)] {
        log.tally("a").add_time(true, time);
    }
    recorder.add("rig", log);
    let a = row(&table(&recorder), "a");
    assert_eq!(
        [&a["calls"], &a["seconds"], &a["estimated"]],
        [&json!(4), &json!(8e-6), &json!(true)]
    );
    assert!(recorder.table().contains("~8.0µs"));
}

#[test]
fn a_full_buffer_counts_what_it_drops_and_the_table_stays_exact() {
    let rig = Rig::new(PERIODS[1]);
    let queue = rig.queue();
    rig.script.lost.store(3, SeqCst);
    rig.launch(&queue, "a", &vec![(2, None); MAX_SAMPLES + 5]);
    let span = |_| Span { queue: (0, 0), name: String::new(), work: Work::Wait, start: 0, end: 0 };
    rig.recorder.add("rig", Log { spans: (0..MAX_SPANS).map(span).collect(), ..Log::default() });
    rig.launch(&queue, "a", &[(1, None)]);
    drop(queue);

    let table = table(&rig.recorder);
    assert_eq!(table["dropped"], json!({"samples": 3, "trace_samples": 6, "trace_spans": 2}));
    assert_eq!(row(&table, "a")["values"]["hits"], 2 * (MAX_SAMPLES + 5) + 1);
    assert_eq!(row(&table, "a")["calls"], 2);
    let log = &rig.recorder.take()["rig"];
    assert_eq!((log.samples.len(), log.spans.len()), (MAX_SAMPLES, MAX_SPANS));
}

#[test]
fn a_source_that_fails_gives_a_warning_and_no_data() {
    let rig = Rig::new(PERIODS[1]);
    let queue = rig.queue();
    rig.launch(&queue, "a", &[(1, None)]);
    rig.recorder.catch_up();
    *lock(&rig.script.failure) = Some(DeviceError::Driver("unplugged".into()));
    rig.launch(&queue, "b", &[(1, None)]);
    drop(queue);
    rig.launch(&rig.queue(), "b", &[(1, None)]);

    let table = table(&rig.recorder);
    let warnings = [
        "the metrics `own` stopped early: unplugged",
        "the metrics `own` did not start: unplugged",
    ];
    assert_eq!(table["warnings"], json!(warnings));
    assert_eq!(row(&table, "a")["values"]["hits"], 1);
    let b = row(&table, "b");
    assert_eq!((&b["calls"], &b["values"]["hits"]), (&json!(2), &Value::Null));
}

#[test]
fn a_busy_queue_takes_one_event_for_each_launch_and_the_time_is_the_devices() {
    let rig = Rig::new(PERIODS[1]);
    rig.script.is_held.store(true, SeqCst);
    let queue = rig.queue();
    (0..10).for_each(|_| rig.launch(&queue, "a", &[]));
    assert_eq!(rig.script.events.load(SeqCst), 11);
    assert!(rig.script.is_held.load(SeqCst), "nobody has waited for the device");
    drop(queue);
    // The script's events are a second apart.
    assert_eq!(row(&table(&rig.recorder), "a")["seconds"], 10.0);
}

#[test]
fn events_are_placed_by_the_devices_clock_and_never_before_they_were_asked_for() {
    let (mut clock, origin) = (DeviceClock::default(), now() - 1_000_000);
    let mut place = |device: u64, asked: u64| {
        let event = Arc::new(Tick(Duration::from_nanos(device), Arc::default()));
        clock.place(&Stamp { event, asked: origin + asked }).unwrap() - origin
    };
    assert_eq!(place(70_000, 0), 0);
    assert_eq!(place(75_000, 100), 5000);
    // Another queue's, which fired earlier.
    assert_eq!(place(72_000, 200), 2000);
    // This one shows that the first had been late, and later ones follow it.
    assert_eq!(place(80_000, 10_500), 10_500);
    assert_eq!(place(81_000, 10_600), 11_500);
}

#[test]
fn a_sample_waits_for_its_kernel_and_counts_once_where_kernels_overlap() {
    let rig = Rig::new(PERIODS[1]);
    let group = scripted::group();
    let stream = Box::new(scripted::Stream(rig.script.clone()));
    let (mut sampler, mut log) = (sampler::Sampler::new(stream, &group), Log::default());
    let start = Instant::now();
    let at = |seconds| start + Duration::from_secs(seconds);
    let run = |kernel: &str, start, end| {
        let (start, end) = (clock::at(at(start)), clock::at(at(end)));
        queues::KernelInterval { kernel: kernel.into(), start, end }
    };
    lock(&rig.script.unread).extend([1, 4, 8].map(|time| sample(at(time), (time, None))));
    sampler.read(&mut log);
    sampler.attribute(vec![run("short", 3, 5)], clock::at(start), &mut log);
    sampler.attribute(vec![run("long", 0, 9)], u64::MAX, &mut log);
    let hits = |kernel: &str| log.kernels[kernel].value(0, &group.metrics[0]);
    assert_eq!([hits("short"), hits("long")], [4, 9].map(|sum| Some(MetricValue::Integer(sum))));
}
