//! Converts the timestamps of a streamer's reports to the host's clock, and counts missing reports.

use std::time::{Duration, Instant};

/// Reports may carry fewer bits of the device's clock than it has. We rely on no more than these.
const STAMP_BITS: u32 = 31;
const NANOSECONDS: u128 = 1_000_000_000;

/// One reading of both clocks.
#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Instant,
    pub ticks: u64,
    pub ticks_per_second: u64,
    pub bits: u32,
}

impl Clock {
    /// The latest moment at which the device's clock, in nanoseconds, can have read `stamp`.
    fn moment(self, stamp: u64) -> Option<Instant> {
        let rate = u128::from(self.ticks_per_second);
        let then = (u128::from(stamp) * rate / NANOSECONDS) as u64;
        let age = self.ticks.wrapping_sub(then) % (1 << self.bits.min(STAMP_BITS));
        let age = (u128::from(age) * NANOSECONDS).checked_div(rate)?;
        self.now.checked_sub(Duration::from_nanos(age as u64))
    }
}

pub struct Times {
    period: Duration,
    opened: Instant,
    /// That of the latest report, or else `opened`.
    latest: Instant,
    /// The driver says only that it has dropped reports. The gap before the next says how many.
    expects_a_gap: bool,
}

impl Times {
    pub fn new(opened: Instant, period: Duration) -> Self {
        Self { period, opened, latest: opened, expects_a_gap: false }
    }

    pub fn expect_a_gap(&mut self) {
        self.expects_a_gap = true;
    }

    /// The moment of each new report, and the count of those that were lost before or among them.
    pub fn place(&mut self, stamps: &[Option<u64>], clock: Option<Clock>) -> (Vec<Instant>, u64) {
        let stamped = |stamp: &Option<u64>| {
            // A stamp from before the streamer was opened is of some other clock.
            clock?.moment((*stamp)?).filter(|moment| *moment + self.period >= self.opened)
        };
        let mut moments: Vec<Instant> =
            stamps.iter().map(stamped).collect::<Option<_>>().unwrap_or_else(|| {
                let step = self.latest.elapsed().div_f64(stamps.len() as f64);
                (1..=stamps.len()).map(|count| self.latest + step.mul_f64(count as f64)).collect()
            });
        let mut missing = 0;
        for moment in &mut moments {
            *moment = self.latest.max(*moment);
            let periods = (*moment - self.latest).div_duration_f64(self.period).round() as u64;
            (missing, self.latest) = (periods.saturating_sub(1).saturating_add(missing), *moment);
        }
        let has_lost = !moments.is_empty() && std::mem::take(&mut self.expects_a_gap);
        (moments, if has_lost { missing.max(1) } else { 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    /// The stamp of a report that keeps 32 bits of a clock of 10 MHz.
    fn stamp(ticks: u64) -> Option<u64> {
        Some(ticks % (1 << 32) * 100)
    }

    #[test]
    fn stamps_are_followed_across_their_wrap_and_gaps_count_only_after_a_warning() {
        let (opened, wrap) = (Instant::now(), 5 << 32);
        let at = |milliseconds: u32| opened + milliseconds * MILLISECOND;
        let clock =
            Clock { now: at(20), ticks: wrap + 180_000, ticks_per_second: 10_000_000, bits: 36 };
        let mut times = Times::new(opened, MILLISECOND);
        let first = [stamp(wrap - 10_000), stamp(wrap), stamp(wrap + 30_000)];
        assert_eq!(times.place(&first, Some(clock)), (vec![at(1), at(2), at(5)], 0));
        times.expect_a_gap();
        assert_eq!(times.place(&[], None), (vec![], 0));
        assert_eq!(times.place(&[stamp(wrap + 110_000)], Some(clock)), (vec![at(13)], 7));
    }

    #[test]
    fn reports_with_no_stamp_or_one_of_another_clock_are_spread_up_to_now() {
        for stamps in [[None; 2], [stamp(1), stamp(2)]] {
            let now = Instant::now();
            let clock = Clock { now, ticks: 1 << 30, ticks_per_second: 10_000_000, bits: 36 };
            let opened = now - 100 * MILLISECOND;
            let (moments, _) = Times::new(opened, MILLISECOND).place(&stamps, Some(clock));
            assert!(moments[1] >= now - MILLISECOND && moments[1] <= Instant::now());
            assert!((moments[1] - moments[0]).abs_diff(moments[0] - opened) < MILLISECOND);
        }
    }
}
