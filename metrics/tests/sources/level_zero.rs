//! Level Zero's groups, through the real loader, on the devices of `level_zero.c`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{fs, iter};

use coincide_core::backend::MetricKind::{Count, Level};
use coincide_core::backend::MetricValue::{Float, Integer};
use coincide_core::backend::{Metric, Sample};

use crate::{PERIOD, card, compile, names, open, read, refusal};

const WITHOUT_METRICS: [u32; 4] = [0, 1, 0, 0];
const WORKING: [u32; 4] = [0, 2, 0, 0];
const OVERFLOWING: [u32; 4] = [0, 3, 0, 0];
const RESTRICTED: [u32; 4] = [0, 4, 0, 0];
const COMPOSITE: [u32; 4] = [0, 5, 0, 0];
const FLAT: [u32; 4] = [0, 6, 0, 0];

/// The driver doubles the period that it is asked for.
const DRIVERS_PERIOD: Duration = PERIOD.saturating_mul(2);

/// The headers that declare a driver's tables, as the compiler sees them.
fn headers() -> Option<String> {
    let mut compiler = Command::new("cc");
    for api in ["ze", "zet", "zes"] {
        compiler.arg("-include").arg(format!("level_zero/{api}_ddi.h"));
    }
    let output = compiler.args(["-E", "-xc", "-"]).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn is_installed() -> bool {
    let found = Command::new("cc").arg("-print-file-name=libze_loader.so.1").output();
    let loader = found.map(|found| String::from_utf8_lossy(&found.stdout).trim().to_owned());
    loader.is_ok_and(|path| fs::exists(path).unwrap_or(false)) && headers().is_some()
}

pub fn setup(folder: &Path, child: &mut Command) {
    let headers = headers().expect("Level Zero's headers are missing (Debian: libze-dev)");
    let words = headers.split(|next: char| !next.is_alphanumeric() && next != '_');
    let tables = BTreeSet::from_iter(words.filter(|word| word.ends_with("ProcAddrTable")));
    let empty = |name| format!("__attribute__((weak)) int {name}() {{ return 0; }}\n");
    let texts = [include_str!("level_zero.c"), &String::from_iter(tables.into_iter().map(empty))];
    child.env("ZE_ENABLE_ALT_DRIVERS", compile(folder, "libze_test.so", &texts));
    child.env("ZET_ENABLE_METRICS", "1");
}

fn number(sample: &Sample) -> u32 {
    let Some(Integer(number)) = sample.values[0] else { panic!("{sample:?}") };
    number as u32
}

pub fn without_its_variable_there_are_no_groups_and_opening_one_says_why() {
    assert_eq!(names(&card(WORKING)), ["process"]);
    assert_eq!(
        refusal(&card(WORKING), "ComputeBasic"),
        "the backend has no metric group `ComputeBasic`; if it is one of Level Zero's, set \
         ZET_ENABLE_METRICS=1"
    );
}

pub fn the_time_based_groups_of_the_device_at_the_address_are_listed() {
    assert_eq!(names(&card(WORKING)), ["ComputeBasic", "Unstamped", "process"]);
    assert_eq!(
        coincide_metrics::groups(&card(WORKING))[0].metrics,
        [
            Metric::new("Threads", "threads", Count, false),
            Metric::new("Read", "bytes", Count, false),
            Metric::new("Active", "%", Level, true),
            Metric::new("Frequency", "MHz", Level, true),
            Metric::new("Throttled", "", Level, false),
        ]
    );
    assert_eq!(refusal(&card(WORKING), "Other"), "the backend has no metric group `Other`");
    assert_eq!(names(&card([0, 9, 0, 0])), ["process"]);
    assert_eq!(names(&card(WITHOUT_METRICS)), ["process"]);
    assert!(refusal(&card(WITHOUT_METRICS), "ComputeBasic").contains("install Intel's metrics"));
}

pub fn reports_have_typed_values_and_the_time_at_which_they_were_made() {
    let before = Instant::now();
    let (mut stream, after) = (open(&card(WORKING), "ComputeBasic"), Instant::now());
    // By arrival, the reports of the first read would be placed half a period late.
    let mut samples = Vec::new();
    for pause in [DRIVERS_PERIOD * 7 / 2, Duration::ZERO, DRIVERS_PERIOD * 3] {
        sleep(pause);
        samples.extend(read(&mut *stream));
    }
    assert!(samples.len() >= 6);
    for (report, sample) in iter::zip(1_u32.., samples) {
        let (whole, float) = (u64::from(report), f64::from(report));
        let values = [Integer(whole), Integer(whole << 40), Float(float + 0.5), Float(float + 0.1)];
        assert_eq!(sample.values[..4], values.map(Some));
        assert_eq!(sample.values[4..], [Some(Integer(whole % 2))]);
        let opened = sample.end - DRIVERS_PERIOD * report;
        assert!((before..after + DRIVERS_PERIOD / 4).contains(&opened), "{report}: {sample:?}");
    }
}

pub fn every_tile_is_read_whether_it_is_a_sub_device_or_a_device() {
    for address in [COMPOSITE, FLAT] {
        assert_eq!(names(&card(address)), ["ComputeBasic", "Unstamped", "process"]);
        let before = Instant::now();
        let (mut stream, after) = (open(&card(address), "ComputeBasic"), Instant::now());
        let mut samples = Vec::new();
        for pause in [Duration::ZERO, DRIVERS_PERIOD * 7 / 2, Duration::ZERO, DRIVERS_PERIOD * 3] {
            sleep(pause);
            let new = read(&mut *stream);
            assert!(new.is_sorted_by_key(|sample| sample.end));
            samples.extend(new);
        }
        for first in [0, 1000] {
            let tile = samples.iter().filter(|sample| number(sample) / 1000 * 1000 == first);
            assert!(tile.clone().count() >= 6, "{samples:?}");
            for (report, sample) in iter::zip(1_u32.., tile) {
                assert_eq!(number(sample), first + report);
                let opened = sample.end - DRIVERS_PERIOD * report;
                assert!((before..after + DRIVERS_PERIOD / 4).contains(&opened), "{sample:?}");
            }
        }
    }
}

pub fn lost_reports_are_counted() {
    let (mut stream, mut samples) = (open(&card(OVERFLOWING), "ComputeBasic"), Vec::new());
    // The first read gives the gap a report to start from.
    sleep(DRIVERS_PERIOD);
    stream.read(&mut samples).unwrap();
    let last = number(samples.last().unwrap());
    samples.clear();
    sleep(DRIVERS_PERIOD * 10);
    let lost = stream.read(&mut samples).unwrap();
    assert!(lost >= 7);
    assert_eq!((samples.len(), lost), (3, u64::from(number(&samples[0]) - last - 1)));
}

pub fn a_group_without_timestamps_is_placed_by_arrival() {
    let before = Instant::now();
    let mut stream = open(&card(WORKING), "Unstamped");
    sleep(DRIVERS_PERIOD * 3);
    let samples = read(&mut *stream);
    assert_eq!(Vec::from_iter(samples[..3].iter().map(number)), [1, 2, 3]);
    assert!(samples.is_sorted_by(|earlier, later| earlier.end < later.start));
    assert!(samples.iter().all(|sample| (before..Instant::now()).contains(&sample.end)));
}

pub fn a_second_stream_is_refused_until_the_first_is_closed() {
    let mut first = open(&card(WORKING), "ComputeBasic");
    assert_eq!(
        refusal(&card(WORKING), "Unstamped"),
        "cannot measure `Unstamped`: the device can stream only one group at a time"
    );
    sleep(DRIVERS_PERIOD);
    assert_eq!(number(&read(&mut *first)[0]), 1);
    drop(first);
    open(&card(WORKING), "Unstamped");
}

pub fn missing_privileges_are_named_and_leave_nothing_open() {
    for _ in 0..2 {
        assert_eq!(
            refusal(&card(RESTRICTED), "ComputeBasic"),
            "cannot measure `ComputeBasic`: `zetMetricStreamerOpen` failed (0x70010000) for lack of \
             privileges; run as root, or set dev.i915.perf_stream_paranoid or \
             dev.xe.observation_paranoid to 0 with sysctl"
        );
    }
}
