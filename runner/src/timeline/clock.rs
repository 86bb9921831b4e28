//! The one clock: nanoseconds of `CLOCK_MONOTONIC`, which all of a machine's processes share.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use coincide_core::backend::{DeviceError, Event};
use rustix::time::{ClockId, clock_gettime};

/// We assume that a device's clock runs fast by one part in this many, which is more than real
/// crystals differ.
const DRIFT: u64 = 10_000;

/// One moment on both of the host's clocks. With only one, conversion keeps the order of any two.
static ORIGIN: LazyLock<(Instant, u64)> = LazyLock::new(|| {
    let (instant, time) = (Instant::now(), clock_gettime(ClockId::Monotonic));
    (instant, nanoseconds(time.try_into().unwrap_or_default()))
});

pub fn now() -> u64 {
    at(Instant::now())
}

pub fn at(instant: Instant) -> u64 {
    let (origin, time) = *ORIGIN;
    let (after, before) = (instant.duration_since(origin), origin.duration_since(instant));
    time.saturating_add(nanoseconds(after)).saturating_sub(nanoseconds(before))
}

pub fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// An event, and the time just before the host asked for it.
#[derive(Clone)]
pub struct Stamp {
    pub event: Arc<dyn Event>,
    pub asked: u64,
}

/// Converts the times of a device's events to the host's clock.
///
/// No event fires before it is recorded, and an event on an idle queue fires at once. So we
/// estimate each event's time from the previous event, slightly too early, and then move it forward
/// to the time when it was recorded if that is later. Every start on an idle queue thus
/// resynchronises the clocks at no cost, and no interval is long enough to lose precision as an
/// `f32`.
#[derive(Default)]
pub struct DeviceClock {
    anchor: Option<(Arc<dyn Event>, u64)>,
}

impl DeviceClock {
    /// When `stamp`, which has fired, did so.
    pub fn place(&mut self, stamp: &Stamp) -> Result<u64, DeviceError> {
        let slowed = |distance| nanoseconds(distance) - nanoseconds(distance) / DRIFT;
        let estimate = match self.anchor.take() {
            None => stamp.asked,
            Some((anchor, time)) => match stamp.event.since(&*anchor)? {
                // The anchor may be a later event, of another queue.
                Duration::ZERO => time.saturating_sub(slowed(anchor.since(&*stamp.event)?)),
                after => time.saturating_add(slowed(after)),
            },
        };
        let time = estimate.min(now()).max(stamp.asked);
        self.anchor = Some((stamp.event.clone(), time));
        Ok(time)
    }
}
