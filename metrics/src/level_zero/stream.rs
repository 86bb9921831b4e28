//! Reads samples from a Level Zero metric streamer.
//!
//! Opening a stream creates a context, activates the group and opens the streamer, and dropping the
//! stream undoes those steps in reverse. A read never waits, so the streamer is given no event to
//! signal.

use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceError, MetricStream, MetricValue, Sample};

use super::api::{Api, Handle, Structure, call, check};
use super::error::Error;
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
    fn claim(gpu: Gpu) -> Result<Self, Error> {
        let mut busy = busy_devices();
        if busy.contains(&gpu.device) {
            return Err(Error::Busy);
        }
        busy.push(gpu.device);
        Ok(Self { gpu, context: None, is_active: false, streamer: None })
    }

    /// Returns the streamer, and the period that the driver has chosen.
    fn start(&mut self, mut group: Handle, period: Duration) -> Result<(Handle, Duration), Error> {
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

/// The streamers of all devices at one address.
struct Stream(Vec<Streamer>);

struct Streamer {
    group: Group,
    handle: Handle,
    /// The ticks in a second of the device's clock, and its valid bits.
    timer: Option<(u64, u32)>,
    /// One for each sub-device, or else one for the device.
    tiles: Vec<Tile>,
    has_sub_devices: bool,
    /// A driver may ask for its whole buffer's size at each read, so this is kept.
    raw: Vec<u8>,
    _session: Session,
}

/// Each tile has a clock and a sequence of reports of its own.
struct Tile {
    device: Handle,
    times: Times,
}

/// Starts to measure what [`super::find`] has found.
pub fn open(groups: Vec<Group>, period: Duration) -> Result<Box<dyn MetricStream>, DeviceError> {
    let streamers = groups.into_iter().map(|group| Streamer::open(group, period));
    Ok(Box::new(Stream(streamers.collect::<Result<_, _>>()?)))
}

impl Streamer {
    fn open(group: Group, period: Duration) -> Result<Self, DeviceError> {
        let (Gpu { api, device, .. }, name) = (group.gpu, &group.described.name);
        let failure = |why| DeviceError::Driver(format!("cannot measure `{name}`: {why}"));
        let (mut session, opened) = (Session::claim(group.gpu).map_err(failure)?, Instant::now());
        let (handle, period) = session.start(group.handle, period).map_err(failure)?;
        let mut all = DeviceProperties::blank();
        // SAFETY: the device is the driver's, and the struct has its type.
        let asked = unsafe { call!(api, zeDeviceGetProperties(device, &raw mut all)) };
        let timer = asked.ok().map(|()| (all.ticks_per_second, all.timestamp_bits));
        let sub_devices = group.gpu.sub_devices();
        let has_sub_devices = !sub_devices.is_empty();
        let devices = if has_sub_devices { sub_devices } else { vec![device] };
        let tile = |device| Tile { device, times: Times::new(opened, period) };
        let (tiles, raw) = (devices.into_iter().map(tile).collect(), Vec::new());
        Ok(Self { group, handle, timer, tiles, has_sub_devices, raw, _session: session })
    }

    /// Reads the new reports into `raw`. Returns their size, and whether others were dropped.
    fn read_raw(&mut self) -> Result<(usize, bool), Error> {
        let (api, mut size, mut has_dropped) = (self.group.gpu.api, 0, false);
        let mut read = |size: *mut usize, room: *mut u8| {
            // SAFETY: the streamer is open, and `room` is null or has `size` bytes.
            match unsafe { (api.zetMetricStreamerReadData)(self.handle, u32::MAX, size, room) } {
                ZE_RESULT_WARNING_DROPPED_DATA => has_dropped = true,
                status => check("zetMetricStreamerReadData", status)?,
            }
            Ok::<(), Error>(())
        };
        read(&raw mut size, ptr::null_mut())?;
        if size > 0 {
            self.raw.resize(size.max(self.raw.len()), 0);
            read(&raw mut size, self.raw.as_mut_ptr())?;
        }
        Ok((size.min(self.raw.len()), has_dropped))
    }

    /// Appends the new reports tile after tile, and returns how many were lost.
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, Error> {
        let (size, has_dropped) = self.read_raw()?;
        let calculated = self.group.calculate(&self.raw[..size], self.has_sub_devices)?;
        if calculated.tiles.len() > self.tiles.len() {
            return Err(Error::TooManyReportSets);
        }
        if has_dropped || calculated.has_dropped {
            // The driver does not say whose they were.
            self.tiles.iter_mut().for_each(|tile| tile.times.expect_a_gap());
        }
        let (roles, metrics) = (&self.group.roles, &self.group.described.metrics);
        let stamp_at = roles.iter().position(|role| *role == Role::Nanoseconds);
        let stamp = |report: &[TypedValue]| match typed(report[stamp_at?])? {
            MetricValue::Integer(nanoseconds) => Some(nanoseconds),
            _ => None,
        };
        let mut all_lost = 0;
        for (tile, values) in self.tiles.iter_mut().zip(&calculated.tiles) {
            let reports = values.chunks_exact(roles.len());
            let stamps: Vec<_> = reports.clone().map(stamp).collect();
            let timer = self.timer.filter(|_| !stamps.is_empty());
            let clock = timer.and_then(|timer| clock(self.group.gpu.api, tile.device, timer));
            let (moments, lost) = tile.times.place(&stamps, clock);
            all_lost = lost.saturating_add(all_lost);
            for (report, moment) in reports.zip(moments) {
                let values = report.iter().zip(roles).filter(|(_, role)| **role == Role::Metric);
                let values = values.zip(metrics).map(|((value, _), metric)| {
                    typed(*value)
                        .filter(|one| matches!(one, MetricValue::Float(_)) == metric.is_float)
                });
                samples.push(Sample::new(moment, moment, values.collect()));
            }
        }
        Ok(all_lost)
    }
}

impl MetricStream for Stream {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<u64, DeviceError> {
        let (before, mut lost) = (samples.len(), 0);
        for streamer in &mut self.0 {
            let read = streamer.read(samples);
            lost = read.map_err(|why| DeviceError::Driver(why.to_string()))?.saturating_add(lost);
        }
        samples[before..].sort_by_key(|sample| sample.end);
        Ok(lost)
    }
}

fn clock(api: &Api, device: Handle, (ticks_per_second, bits): (u64, u32)) -> Option<Clock> {
    // The driver's own reading of the host is of a clock that the interface does not name.
    let (mut host, mut ticks) = (0, 0);
    // SAFETY: the device is the driver's, and the pointers outlive the call.
    unsafe { call!(api, zeDeviceGetGlobalTimestamps(device, &raw mut host, &raw mut ticks)) }
        .ok()?;
    Some(Clock { now: Instant::now(), ticks, ticks_per_second, bits })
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
