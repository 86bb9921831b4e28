//! Metrics from NVML, NVIDIA's management library: a GPU's state and, on Hopper and later GPUs, its
//! performance counters (GPM).

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use coincide_core::backend::MetricValue::{Float, Integer};
use coincide_core::backend::{
    DeviceError, Metric, MetricGroup, MetricKind, MetricStream, MetricValue, Sample,
};
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};
use nvml_wrapper::{Device, Nvml};

use crate::PciAddress;

pub const GPM: &str = "gpm";
pub const STATE: &str = "nvml";

const COUNTERS: [(&str, &str, GpmMetricId); 8] = [
    ("sm_utilisation", "%", GpmMetricId::SmUtil),
    ("sm_occupancy", "%", GpmMetricId::SmOccupancy),
    ("fp32_pipe", "%", GpmMetricId::Fp32Util),
    ("fp64_pipe", "%", GpmMetricId::Fp64Util),
    ("integer_pipe", "%", GpmMetricId::IntegerUtil),
    ("dram_bandwidth", "%", GpmMetricId::DramBwUtil),
    ("pcie_to_host", "MiB/s", GpmMetricId::PcieTxPerSec),
    ("pcie_from_host", "MiB/s", GpmMetricId::PcieRxPerSec),
];

/// Each with whether it is a float, in the order of [`State::values`].
const READINGS: [(&str, &str, bool); 7] = [
    ("utilisation", "%", false),
    ("memory_utilisation", "%", false),
    ("power", "W", true),
    ("sm_clock", "MHz", false),
    ("memory_clock", "MHz", false),
    ("memory_used", "MiB", true),
    ("temperature", "°C", false),
];

/// The counters are refreshed this often, and NVML's manual asks for samples further apart.
const GPM_REFRESH: Duration = Duration::from_millis(100);
/// A reading stalls the driver, so the pause after it lasts this many times as long, up to a limit.
const PAUSE_FACTOR: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Why NVML cannot measure a GPU.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("NVML, which comes with NVIDIA's driver: {0}")]
    InitFailed(&'static NvmlError),
    #[error("NVML has no GPU at {id}: {cause}")]
    NoDevice { id: String, cause: NvmlError },
    #[error("it needs a Hopper GPU or a later one that has GPM; try `{STATE}`")]
    NoGpm,
    #[error("NVML gives no counters: {0}")]
    SampleFailed(NvmlError),
}

fn find(address: PciAddress) -> Result<Device<'static>, Error> {
    static LIBRARY: LazyLock<Result<Nvml, NvmlError>> = LazyLock::new(Nvml::init);
    let [domain, bus, device, function] = address;
    let id = format!("{domain:08x}:{bus:02x}:{device:02x}.{function:x}");
    let found = LIBRARY.as_ref().map_err(Error::InitFailed)?.device_by_pci_bus_id(id.as_str());
    found.map_err(|cause| Error::NoDevice { id, cause })
}

pub fn groups(address: PciAddress) -> Vec<MetricGroup> {
    let Ok(device) = find(address) else { return Vec::new() };
    let level = |name, unit, is_float| Metric::new(name, unit, MetricKind::Level, is_float);
    let mut groups = Vec::new();
    // A GPU may have counters that this user cannot read, and those must not be the default.
    if first_snapshot(&device).is_ok() {
        let metrics = COUNTERS.map(|(name, unit, _)| level(name, unit, true));
        let description = "the whole GPU's performance counters, from NVML, 100 ms or more apart";
        groups.push(MetricGroup::new(GPM, description, metrics.into()));
    }
    let metrics = READINGS.map(|(name, unit, is_float)| level(name, unit, is_float));
    groups.push(MetricGroup::new(STATE, "the whole GPU's state, from NVML", metrics.into()));
    groups
}

/// Opens [`GPM`] or [`STATE`].
pub fn open(address: PciAddress, group: &str) -> Result<Box<dyn MetricStream>, DeviceError> {
    let refusal = |why| DeviceError::Unsupported(format!("cannot measure `{group}`: {why}"));
    let device = find(address).map_err(refusal)?;
    if group == STATE {
        return Ok(Box::new(State { device, next: Instant::now() }));
    }
    let snapshot = Some(first_snapshot(&device).map_err(refusal)?);
    Ok(Box::new(Counters { device, snapshot, taken: Instant::now() }))
}

fn first_snapshot(device: &Device<'static>) -> Result<GpmSample<'static>, Error> {
    if !device.gpm_support().unwrap_or(false) {
        return Err(Error::NoGpm);
    }
    device.gpm_sample().map_err(Error::SampleFailed)
}

struct Counters {
    device: Device<'static>,
    /// The latest, unless taking it failed.
    snapshot: Option<GpmSample<'static>>,
    taken: Instant,
}

impl Counters {
    fn values_since(
        &self,
        earlier: Option<GpmSample<'static>>,
    ) -> Option<Vec<Option<MetricValue>>> {
        let (ids, later) = (COUNTERS.map(|(.., id)| id), self.snapshot.as_ref()?);
        let results = gpm_metrics_get(later.nvml(), &earlier?, later, &ids).ok()?;
        let values = results.into_iter().map(|result| result.ok().map(|result| result.value));
        Some(values.map(|value| value.filter(|value| value.is_finite()).map(Float)).collect())
    }
}

impl MetricStream for Counters {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        if self.taken.elapsed() > GPM_REFRESH {
            let (start, earlier) = (self.taken, self.snapshot.take());
            (self.snapshot, self.taken) = (self.device.gpm_sample().ok(), Instant::now());
            let values = self.values_since(earlier).unwrap_or_else(|| vec![None; COUNTERS.len()]);
            samples.push(Sample::new(start, self.taken, values));
        }
        Ok(0)
    }
}

struct State {
    device: Device<'static>,
    /// No reading is taken before this.
    next: Instant,
}

impl State {
    fn values(&self) -> [Option<MetricValue>; READINGS.len()] {
        let (device, whole) = (&self.device, |value: u32| Integer(value.into()));
        let busy = device.utilization_rates().ok();
        [
            busy.as_ref().map(|busy| whole(busy.gpu)),
            busy.as_ref().map(|busy| whole(busy.memory)),
            device.power_usage().ok().map(|milliwatts| Float(f64::from(milliwatts) / 1e3)),
            device.clock_info(Clock::SM).ok().map(whole),
            device.clock_info(Clock::Memory).ok().map(whole),
            device.memory_info().ok().map(|memory| Float(memory.used as f64 / f64::from(1 << 20))),
            device.temperature(TemperatureSensor::Gpu).ok().map(whole),
        ]
    }
}

impl MetricStream for State {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let start = Instant::now();
        if start >= self.next {
            let (values, end) = (self.values(), Instant::now());
            self.next = end + ((end - start) * PAUSE_FACTOR).min(LONGEST_PAUSE);
            samples.push(Sample::new(start, end, values.into()));
        }
        Ok(0)
    }
}
