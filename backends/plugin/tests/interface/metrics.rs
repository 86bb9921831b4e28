//! What version 1.1 added: metrics, stages and the PCI address, and a plug-in that has none of it.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::offset_of;
use std::time::{Duration, Instant};

use coincide_core::args;
use coincide_core::backend::layer::{Layer, Layered};
use coincide_core::backend::{
    Backend, DeviceError, Driver, FoundDevice, Handle, MetricValue, Sample, Unavailable,
};
use coincide_core::device::{Device, Launch};
use coincide_plugin::abi::*;
use coincide_sim::{Profile, Simulator};
use rustix::time::{ClockId, clock_gettime};

use crate::suspect::{backend, listing, problem};
use crate::{Simulators, export, load, program, table};

const PERIOD: Duration = Duration::from_millis(10);
const OK: u32 = CoincideStatus::Ok as u32;

#[test]
fn the_simulators_counters_arrive_with_their_values_and_times() {
    let backends = [Box::new(Simulator::new(Profile::default())), backend(table())];
    let [direct, through] = backends.map(|backend| {
        let (groups, mut stream) =
            (backend.metric_groups(), backend.open_metrics("counters", PERIOD).unwrap());
        let device = Device::new(backend);
        let (queue, out) = (device.queue().unwrap(), device.allocate("out", 256).unwrap());
        let kernel = device.compile(&program("st.global.u32 [own], t;")).unwrap().kernel("k");
        let (launch, before) =
            (Launch::new([2, 1, 1], [32, 1, 1], args![out, 5_u32]), Instant::now());
        queue.launch(&kernel.unwrap(), launch).unwrap();
        let after = Instant::now();
        // The stream keeps its device open.
        drop((queue, out, device));
        let mut samples = Vec::new();
        assert_eq!(stream.read(&mut samples), Ok(0));
        let [Sample { start, end, values, .. }] = samples.try_into().unwrap();
        assert!(before <= start && start < end && end <= after);
        (groups, values)
    });
    assert_eq!(through, direct);
    assert!(through.0[0].simulated);
    assert_eq!(through.1[0], Some(MetricValue::Integer(2 * 7)));
}

/// Is at an address, and refuses a stage by its name.
struct Card(Simulator);

impl Layer for Card {
    fn inner(&self) -> &dyn Backend {
        &self.0
    }

    fn set_stage(&self, _: &Handle, stage: Option<&str>) -> Result<(), DeviceError> {
        Err(DeviceError::Driver(format!("{stage:?}")))
    }
}

struct Cards;

impl Driver for Cards {
    fn name(&self) -> &str {
        "cards"
    }

    fn find(&self, _: Option<&str>) -> Result<Vec<FoundDevice>, Unavailable> {
        let mut found = Simulators.find(None)?;
        found[0].info.pci_address = Some([1, 2, 3, 4]);
        Ok(found)
    }

    fn open(&self, _: &FoundDevice) -> Result<Box<dyn Backend>, DeviceError> {
        Ok(Box::new(Layered(Card(Simulator::new(Profile::default())))))
    }
}

#[test]
fn an_address_and_a_stage_cross_and_so_does_their_absence() {
    let plugin = export(|| Box::new(Cards)).unwrap();
    let addresses = plugin.devices().iter().map(|device| device.pci_address);
    assert_eq!(Vec::from_iter(addresses), [Some([1, 2, 3, 4]), None]);
    let backend = plugin.open(0).unwrap();
    for stage in [Some("fit"), Some(""), None] {
        let error = backend.set_stage(&backend.create_queue().unwrap(), stage).unwrap_err();
        assert_eq!(error.to_string(), format!("{stage:?}"));
    }
}

#[test]
fn a_plugin_of_version_1_0_has_no_address_and_no_metrics_whatever_lies_beyond_its_structs() {
    let old = listing(|info| {
        (info.struct_size, info.pci_address) =
            (offset_of!(CoincideDeviceInfo, pci_address), [7; 4]);
    });
    let struct_size = offset_of!(CoincidePlugin, set_stage);
    let old = CoincidePlugin { struct_size, minor: 0, ..old };
    assert_eq!(load(old).unwrap().devices()[0].pci_address, None);

    let backend = backend(CoincidePlugin { struct_size, minor: 0, ..table() });
    assert_eq!(backend.set_stage(&backend.create_queue().unwrap(), Some("fit")), Ok(()));
    assert_eq!(backend.metric_groups(), []);
    let error = DeviceError::Unsupported("the plug-in has no metric group `counters`".into());
    assert_eq!(backend.open_metrics("counters", PERIOD).err(), Some(error));
}

#[test]
fn groups_need_the_functions_of_a_stream() {
    let why = load(CoincidePlugin { read_metrics: None, ..table() }).err().unwrap();
    assert!(why.reason.ends_with("its required function `read_metrics` is null"), "{why}");
}

/// What a plug-in with one group of two metrics is about to answer.
struct Answers {
    groups: Vec<CoincideMetricGroup>,
    metrics: [CoincideMetric; 2],
    sample: CoincideSample,
    values: [CoincideValue; 2],
}

type Spoil = fn(&mut Answers);

thread_local! {
    static SPOIL: Cell<Spoil> = const { Cell::new(|_| ()) };
    static OPENED: Cell<Option<(String, u64)>> = const { Cell::new(None) };
}

fn answers() -> Answers {
    let metric = |name: &CStr, value_type| CoincideMetric {
        name: name.as_ptr(),
        unit: c"W".as_ptr(),
        kind: CoincideMetricKind::Level as u32,
        value_type,
        ..blank!(CoincideMetric)
    };
    let value =
        |value_type| CoincideValue { value_type, integer: 3, real: 0.5, ..blank!(CoincideValue) };
    let (name, description) = (c"counters".as_ptr(), c"".as_ptr());
    let group =
        CoincideMetricGroup { name, description, metric_count: 2, ..blank!(CoincideMetricGroup) };
    let end = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap().as_nanos() as u64;
    let mut answers = Answers {
        groups: vec![group],
        metrics: [metric(c"whole", 1), metric(c"real", 2)],
        sample: CoincideSample { start: end - 1000, end, value_count: 2, ..blank!(CoincideSample) },
        values: [value(1), value(2)],
    };
    SPOIL.get()(&mut answers);
    answers
}

/// The samples of one read from a plug-in whose answers are spoilt so, and the count of lost ones.
fn read(spoil: Spoil) -> Result<(Vec<Sample>, u64), DeviceError> {
    extern "C" fn groups(_: *mut CoincideDevice, reply: *mut CoincideReply) -> u32 {
        let Answers { groups, metrics, .. } = answers();
        for group in groups {
            send!(reply.metric_group(&CoincideMetricGroup { metrics: metrics.as_ptr(), ..group }));
        }
        OK
    }
    unsafe extern "C" fn open(
        device: *mut CoincideDevice,
        group: *const c_char,
        period: u64,
        stream: *mut *mut CoincideMetricStream,
        reply: *mut CoincideReply,
    ) -> u32 {
        // SAFETY: the arguments are the host's own.
        unsafe {
            OPENED.set(Some((CStr::from_ptr(group).to_string_lossy().into(), period)));
            table().open_metrics.unwrap()(device, group, period, stream, reply)
        }
    }
    unsafe extern "C" fn read(
        _: *mut CoincideDevice,
        _: *mut CoincideMetricStream,
        lost: *mut u64,
        reply: *mut CoincideReply,
    ) -> u32 {
        let Answers { sample, values, .. } = answers();
        send!(reply.sample(&CoincideSample { values: values.as_ptr(), ..sample }));
        // SAFETY: the pointer is the host's own.
        unsafe { lost.write(4) };
        OK
    }
    SPOIL.set(spoil);
    let table = CoincidePlugin {
        metric_groups: Some(groups),
        open_metrics: Some(open),
        read_metrics: Some(read),
        ..table()
    };
    let mut samples = Vec::new();
    let lost = backend(table).open_metrics("counters", PERIOD)?.read(&mut samples)?;
    Ok((samples, lost))
}

#[test]
fn a_sample_in_c_has_monotonic_times_and_may_lack_values() {
    let before = Instant::now();
    let (samples, lost) = read(|_| ()).unwrap();
    assert_eq!(OPENED.take(), Some(("counters".into(), 10_000_000)));
    assert!((before..Instant::now()).contains(&samples[0].end));
    assert_eq!((samples[0].end - samples[0].start, lost), (Duration::from_micros(1), 4));
    assert_eq!(samples[0].values, [MetricValue::Integer(3), MetricValue::Float(0.5)].map(Some));
    let lacking = read(|all| (all.values[0].value_type, all.values[1].real) = (0, f64::NAN));
    assert_eq!(lacking.unwrap().0[0].values, [None, None]);
}

#[test]
fn an_impossible_group_or_sample_is_refused() {
    let groups: [(Spoil, &str); 7] = [
        (|all| all.groups.push(all.groups[0]), "two of its groups are called `counters`"),
        (|all| all.groups[0].name = c"default".as_ptr(), "may not be called `default`"),
        (|all| all.groups[0].metric_count = 0, "the group `counters` has no metric"),
        (|all| all.metrics[1].name = c"".as_ptr(), "one of its metrics has an empty `name`"),
        (|all| all.metrics[1].unit = std::ptr::null(), "`unit` is null"),
        (|all| all.metrics[1].kind = 0, "0 is no `CoincideMetricKind`"),
        (|all| all.metrics[1].value_type = 0, "`real` has no `value_type`"),
    ];
    let samples: [(Spoil, &str); 6] = [
        (|all| all.sample.value_count = 1, "a sample has 1 values, and its group 2 metrics"),
        (|all| all.values[0].value_type = 2, "a value of `whole` has another `value_type`"),
        (|all| all.values[0].value_type = 9, "9 is no `CoincideValueType`"),
        (|all| all.sample.start += 2000, "a sample cannot last from"),
        (|all| all.sample.end = u64::MAX, "is not a time of `CLOCK_MONOTONIC`"),
        (|all| (all.sample.start, all.sample.end) = (0, 0), "is not a time of `CLOCK_MONOTONIC`"),
    ];
    for (function, spoilt) in [("metric_groups", &groups[..]), ("read_metrics", &samples)] {
        for (spoil, expected) in spoilt {
            let problem = problem(read(*spoil).err(), function);
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
