//! A metric streamer: create a context, activate the group, open; read and calculate; then close,
//! deactivate and destroy.
//!
//! A read never waits, so the streamer has no use for the event that it could signal.

use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceError, MetricStream, MetricValue, Sample};

use super::api::{Handle, Structure, call, check, list};
use super::times::{Clock, Times};
use super::types::*;
use super::{Gpu, Group, Role};

/// The reports that the driver is asked to have room for.
const REPORTS: u32 = 1 << 15;

/// The devices that have an open streamer. Activating a second group would end the first.
fn busy_devices() -> MutexGuard<'static, Vec<Handle>> {
    static BUSY: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
    BUSY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The driver's objects, as far as they have been made.
struct Session {
    gpu: Gpu,
    context: Option<Handle>,
    is_active: bool,
    streamer: Option<Handle>,
}

impl Session {
    fn claim(gpu: Gpu) -> Result<Self, String> {
        let mut busy = busy_devices();
        if busy.contains(&gpu.device) {
            return Err("the device can stream only one group at a time".into());
        }
        busy.push(gpu.device);
        Ok(Self { gpu, context: None, is_active: false, streamer: None })
    }

    /// Returns the streamer, and the period that the driver has chosen.
    fn start(&mut self, mut group: Handle, period: Duration) -> Result<(Handle, Duration), String> {
        let Gpu { api, driver, device } = self.gpu;
        let (mut context, mut streamer) = (Handle::NULL, Handle::NULL);
        let period_ns = u32::try_from(period.as_nanos()).unwrap_or(u32::MAX).max(1);
        let mut wanted =
            StreamerDescription { notify_every: REPORTS, period_ns, ..Structure::blank() };
        // SAFETY: the handles are the driver's, the pointers outlive the calls, and the claim keeps
        // other threads from these calls on this device.
        unsafe {
            call!(api, zeContextCreate(driver, &Structure::blank(), &raw mut context))?;
            self.context = Some(context);
            call!(api, zetContextActivateMetricGroups(context, device, 1, &raw mut group))?;
            self.is_active = true;
            let (wanted, no_event, place) = (&raw mut wanted, Handle::NULL, &raw mut streamer);
            call!(api, zetMetricStreamerOpen(context, device, group, wanted, no_event, place))?;
        }
        self.streamer = Some(streamer);
        Ok((streamer, Duration::from_nanos(wanted.period_ns.into())))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Gpu { api, device, .. } = self.gpu;
        // SAFETY: each object is ours and is released once, before what it was made from.
        unsafe {
            if let Some(streamer) = self.streamer {
                (api.zetMetricStreamerClose)(streamer);
            }
            if let Some(context) = self.context {
                if self.is_active {
                    (api.zetContextActivateMetricGroups)(context, device, 0, ptr::null_mut());
                }
                (api.zeContextDestroy)(context);
            }
        }
        busy_devices().retain(|busy| *busy != device);
    }
}

struct Stream {
    group: Group,
    streamer: Handle,
    /// The ticks in a second of the device's clock, and its valid bits.
    timer: Option<(u64, u32)>,
    times: Times,
    /// A driver may ask for its whole buffer's size at each read, so this is kept.
    raw: Vec<u8>,
    _session: Session,
}

impl Group {
    pub fn open(self, period: Duration) -> Result<Box<dyn MetricStream>, DeviceError> {
        let (Gpu { api, device, .. }, name) = (self.gpu, &self.described.name);
        let failure = |why| DeviceError::Driver(format!("cannot measure `{name}`: {why}"));
        let (mut session, opened) = (Session::claim(self.gpu).map_err(failure)?, Instant::now());
        let (streamer, period) = session.start(self.handle, period).map_err(failure)?;
        let mut all = DeviceProperties::blank();
        // SAFETY: the device is the driver's, and the struct has its type.
        let asked = unsafe { call!(api, zeDeviceGetProperties(device, &raw mut all)) };
        let timer = asked.ok().map(|()| (all.ticks_per_second, all.timestamp_bits));
        let (times, raw) = (Times::new(opened, period), Vec::new());
        Ok(Box::new(Stream { group: self, streamer, timer, times, raw, _session: session }))
    }
}

impl Stream {
    /// The values of all new reports, one report after another.
    fn values(&mut self) -> Result<Vec<TypedValue>, String> {
        let (api, mut size) = (self.group.gpu.api, 0);
        let mut read = |size: *mut usize, room: *mut u8| {
            // SAFETY: the streamer is open, and `room` is null or has `size` bytes.
            match unsafe { (api.zetMetricStreamerReadData)(self.streamer, u32::MAX, size, room) } {
                ZE_RESULT_WARNING_DROPPED_DATA => self.times.expect_a_gap(),
                status => check("zetMetricStreamerReadData", status)?,
            }
            Ok::<(), String>(())
        };
        read(&raw mut size, ptr::null_mut())?;
        if size > 0 {
            self.raw.resize(size.max(self.raw.len()), 0);
            read(&raw mut size, self.raw.as_mut_ptr())?;
        }
        let raw = &self.raw[..size.min(self.raw.len())];
        if raw.is_empty() {
            return Ok(Vec::new());
        }
        let (group, kind) = (self.group.handle, ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES);
        let (size, raw) = (raw.len(), raw.as_ptr());
        // SAFETY: the bytes are this group's reports, and `list` gives room for the count.
        list(TypedValue::default(), |count, values| unsafe {
            call!(api, zetMetricGroupCalculateMetricValues(group, kind, size, raw, count, values))
        })
    }

    fn clock(&self) -> Option<Clock> {
        let (Gpu { api, device, .. }, (ticks_per_second, bits)) = (self.group.gpu, self.timer?);
        // The driver's own reading of the host is of a clock that the interface does not name.
        let (mut host, mut ticks) = (0, 0);
        // SAFETY: the device is the driver's, and the pointers outlive the call.
        unsafe { call!(api, zeDeviceGetGlobalTimestamps(device, &raw mut host, &raw mut ticks)) }
            .ok()?;
        Some(Clock { now: Instant::now(), ticks, ticks_per_second, bits })
    }
}

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let values = self.values().map_err(DeviceError::Driver)?;
        let (roles, metrics) = (&self.group.roles, &self.group.described.metrics);
        let reports = values.chunks_exact(roles.len());
        let stamp_at = roles.iter().position(|role| *role == Role::Nanoseconds);
        let stamp = |report: &[TypedValue]| match typed(report[stamp_at?])? {
            MetricValue::Integer(nanoseconds) => Some(nanoseconds),
            _ => None,
        };
        let stamps: Vec<_> = reports.clone().map(stamp).collect();
        let clock = if stamps.is_empty() { None } else { self.clock() };
        let (moments, lost) = self.times.place(&stamps, clock);
        for (report, moment) in reports.zip(moments) {
            let values = report.iter().zip(roles).filter(|(_, role)| **role == Role::Metric);
            let values = values.zip(metrics).map(|((value, _), metric)| {
                typed(*value).filter(|one| matches!(one, MetricValue::Float(_)) == metric.is_float)
            });
            samples.push(Sample::new(moment, moment, values.collect()));
        }
        Ok(lost)
    }
}

fn typed(TypedValue { value_type, value }: TypedValue) -> Option<MetricValue> {
    let [first, second, third, fourth, ..] = value.to_ne_bytes();
    let narrow = u32::from_ne_bytes([first, second, third, fourth]);
    let float = |value: f64| value.is_finite().then_some(MetricValue::Float(value));
    match value_type {
        ZET_VALUE_TYPE_UINT32 => Some(MetricValue::Integer(narrow.into())),
        ZET_VALUE_TYPE_UINT64 => Some(MetricValue::Integer(value)),
        ZET_VALUE_TYPE_FLOAT32 => float(f32::from_bits(narrow).into()),
        ZET_VALUE_TYPE_FLOAT64 => float(f64::from_bits(value)),
        ZET_VALUE_TYPE_BOOL8 => Some(MetricValue::Integer((first != 0).into())),
        _ => None,
    }
}
