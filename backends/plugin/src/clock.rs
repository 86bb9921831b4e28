//! Converts between [`Instant`] and nanoseconds of `CLOCK_MONOTONIC`, which the C interface uses.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// One moment on both clocks. On Linux they are one clock, so they never drift apart.
static ANCHOR: LazyLock<(Instant, Duration)> = LazyLock::new(|| {
    let attempt = |_| {
        let before = Instant::now();
        let monotonic = clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default();
        (before.elapsed(), before, monotonic)
    };
    // The thread may lose its core in the middle of one attempt.
    let (took, before, monotonic) = (1..8).map(attempt).fold(attempt(0), Ord::min);
    (before + took / 2, monotonic)
});

pub fn nanoseconds(moment: Instant) -> u64 {
    let (anchor, monotonic) = *ANCHOR;
    let [later, earlier] = [moment.duration_since(anchor), anchor.duration_since(moment)];
    (monotonic + later).saturating_sub(earlier).as_nanos().try_into().unwrap_or(u64::MAX)
}

pub fn moment(nanoseconds: u64) -> Option<Instant> {
    let (anchor, monotonic) = *ANCHOR;
    anchor.checked_add(Duration::from_nanos(nanoseconds))?.checked_sub(monotonic)
}
