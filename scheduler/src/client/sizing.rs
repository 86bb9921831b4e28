//! Estimates how many groups fit in a given time, from the times of the kernel's earlier slices.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use coincide_core::backend::{DeviceInfo, DeviceKind};
use coincide_core::slicing::count;

/// Groups can differ, so a slice is never much larger than one that was measured.
const MOST_GROWTH: u64 = 4;
/// One slice may have little to do and the next one much. So each slice can lower an estimate only to this share.
const MOST_FALL: f64 = 0.9;
/// Work-items for each compute unit that keep a GPU busy.
const ITEMS_IN_A_WAVE: u64 = 1024;

/// A kernel, and whether the slice is the first of its launch. Work is often sorted by size, so the
/// end of one launch says little about the start of the next.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub kernel: usize,
    /// The chain's stage. With `size`, it tells most uses of a shared kernel apart.
    pub stage: Option<Arc<str>>,
    /// The logarithm of the launch's groups.
    pub size: u32,
    pub is_first: bool,
}

#[derive(Default)]
pub struct Costs(HashMap<Key, (u64, Duration)>);

/// The groups of the smallest slice, which fill half of a GPU, so that two slices run side by side. If a
/// kernel needs so many registers that its groups are limited to `largest_group` work-items, that many
/// already fill a compute unit.
pub fn wave(device: &DeviceInfo, group_size: [u32; 3], largest_group: Option<u32>) -> u64 {
    let units = u64::from(device.compute_units.max(1));
    match device.kind {
        DeviceKind::Gpu => {
            units
                * largest_group
                    .map_or(ITEMS_IN_A_WAVE, |items| ITEMS_IN_A_WAVE.min(items.into()))
                    .div_ceil(2 * count(group_size))
        }
        DeviceKind::Cpu => units,
        _ => 1,
    }
}

impl Costs {
    /// Learns that a slice of `groups` took `time`. `wave` is the number of groups in the kernel's smallest slice.
    pub fn learn(&mut self, key: Key, groups: u64, wave: u64, time: Duration) {
        // A slice that has run beside another client's can seem a hundred times as long.
        let time = self.predict(&key, groups, wave).map_or(time, |expected| {
            time.clamp(expected.mul_f64(MOST_FALL), expected.saturating_mul(MOST_GROWTH as u32))
        });
        let measured = (groups.max(wave), time.max(Duration::from_nanos(1)));
        if key.is_first {
            self.0.entry(Key { is_first: false, ..key.clone() }).or_insert(measured);
        }
        self.0.insert(key, measured);
    }

    /// The groups that should take `time`, but at least a `wave`.
    pub fn fitting(&self, key: &Key, time: Duration, wave: u64) -> u64 {
        let fitting = |&(groups, took): &(u64, Duration)| {
            ((groups as f64 * time.div_duration_f64(took)) as u64)
                .min(groups.saturating_mul(MOST_GROWTH))
        };
        self.0.get(key).map_or(0, fitting).max(wave)
    }

    /// Less than a `wave` takes as long as a whole one.
    pub fn predict(&self, key: &Key, groups: u64, wave: u64) -> Option<Duration> {
        let &(measured, took) = self.0.get(key)?;
        Duration::try_from_secs_f64(
            took.as_secs_f64() * groups.max(wave) as f64 / measured.max(wave) as f64,
        )
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn slices_grow_to_the_target_and_never_fall_below_a_wave() {
        let sizes = |group: Duration| {
            let (mut costs, key) = (Costs::default(), Key::default());
            [(); 5].map(|()| {
                let groups = costs.fitting(&key, MS, 8);
                costs.learn(key.clone(), groups, 8, group * groups as u32);
                groups
            })
        };
        assert_eq!(sizes(MS / 250), [8, 32, 128, 250, 250]);
        assert_eq!(sizes(MS), [8; 5]);
    }

    #[test]
    fn one_slice_that_is_far_too_short_or_long_moves_the_estimate_only_so_far() {
        for (odd, expected) in [(MS / 100, MS * 9 / 10), (100 * MS, 4 * MS)] {
            let (mut costs, key) = (Costs::default(), Key::default());
            [MS, odd].into_iter().for_each(|time| costs.learn(key.clone(), 100, 10, time));
            assert_eq!(costs.predict(&key, 100, 10), Some(expected));
        }
    }

    #[test]
    fn a_launch_starts_as_the_last_one_did_and_not_as_it_ended() {
        let (mut costs, key) = (Costs::default(), |is_first| Key { is_first, ..Key::default() });
        costs.learn(key(false), 100, 10, MS / 2);
        costs.learn(key(true), 100, 10, 2 * MS);
        assert_eq!([true, false].map(|is_first| costs.fitting(&key(is_first), MS, 10)), [50, 200]);
        assert_eq!(
            [1, 10, 50].map(|groups| costs.predict(&key(true), groups, 10)),
            [MS / 5, MS / 5, MS].map(Some)
        );
    }
}
