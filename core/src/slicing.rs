//! Splits a launch into several smaller launches, called slices, on any backend.
//!
//! A slice is a box of groups. A built-in kernel reads the slice's position from its first
//! argument. Any other kernel can be sliced only on a backend that can give it the ids of the whole
//! grid.

use std::num::NonZeroU32;
use std::sync::Mutex;

use crate::backend::layer::Layer;
use crate::backend::{
    Arg, Backend, CheckedLaunch, DeviceError, DeviceInfo, Handle, Schedule, Slice,
};
use crate::device::lock;
use crate::program::Language;

/// The order of a launch's slices is kept in memory.
const MAX_SLICES: usize = 1 << 22;

/// Some groups of a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    first: [u32; 3],
    groups: [u32; 3],
}

pub fn count(groups: [u32; 3]) -> u64 {
    groups.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// Whether `launch` gives the same result when it is split. A twin has no grid to split, and the
/// groups of a cooperative launch must run together.
pub fn can_slice(launch: &CheckedLaunch<'_>, device: &DeviceInfo) -> bool {
    device.languages != [Language::Rust]
        && !launch.cooperative
        && (launch.slice_argument.is_some() || device.slices_any_kernel)
}

/// Whether the launch can be split and its kernel was written for that. The groups of any other
/// kernel may wait for each other.
pub fn is_meant_for_slices(launch: &CheckedLaunch<'_>, device: &DeviceInfo) -> bool {
    launch.slice_argument.is_some() && can_slice(launch, device)
}

impl Part {
    /// The largest box of 1 to `most` groups that follows the first `done` of `grid`.
    pub fn next(grid: [u32; 3], done: u64, most: u64) -> Self {
        let (mut part, mut stride) = (Self { first: [0; 3], groups: [1; 3] }, 1);
        for (axis, size) in grid.into_iter().map(u64::from).enumerate() {
            let first = done / stride % size;
            part.first[axis] = first as u32;
            if done.is_multiple_of(stride) {
                part.groups[axis] = (most / stride).clamp(1, size - first) as u32;
            }
            stride = stride.saturating_mul(size);
        }
        part
    }

    pub fn count(self) -> u64 {
        count(self.groups)
    }

    /// Enqueues these groups of `launch`.
    pub fn launch(
        self,
        backend: &dyn Backend,
        queue: &Handle,
        launch: &CheckedLaunch<'_>,
    ) -> Result<(), DeviceError> {
        let (groups, mut place) = (self.groups, launch.place());
        (0..3).for_each(|axis| place.first_group[axis] += self.first[axis]);
        if launch.slice_argument.is_none() {
            return backend.launch(queue, &CheckedLaunch { groups, slice: place, ..*launch });
        }
        let mut args = launch.args.to_vec();
        args[0] = Arg::Value(bytemuck::bytes_of(&place).to_vec());
        let slice = Slice { first_group: [0; 3], all_groups: groups };
        backend.launch(
            queue,
            &CheckedLaunch { groups, slice, args: &args, slice_argument: Some(place), ..*launch },
        )
    }
}

/// Runs each launch that can be sliced in slices of one size, in a seeded order.
pub struct Sliced {
    inner: Box<dyn Backend>,
    groups: NonZeroU32,
    seed: u64,
}

/// The order follows the queue's schedule, so that a result that depends on it shows as one.
struct Queue(Handle, Mutex<Schedule>);

impl Sliced {
    pub fn new(inner: Box<dyn Backend>, groups: NonZeroU32, seed: u64) -> Self {
        Self { inner, groups, seed }
    }

    fn parts(
        &self,
        launch: &CheckedLaunch<'_>,
        schedule: Schedule,
    ) -> Result<Vec<Part>, DeviceError> {
        let (mut parts, mut done) = (Vec::new(), 0);
        while done < count(launch.groups) {
            if parts.len() == MAX_SLICES {
                let name = launch.name;
                return Err(DeviceError::Unsupported(format!(
                    "`{name}` would have more than {MAX_SLICES} slices"
                )));
            }
            parts.push(Part::next(launch.groups, done, self.groups.get().into()));
            done += parts[parts.len() - 1].count();
        }
        let further = if let Schedule::Seeded(seed) = schedule { seed.rotate_left(32) } else { 0 };
        let seed = launch
            .name
            .bytes()
            .fold(self.seed ^ further, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte));
        fastrand::Rng::with_seed(seed).shuffle(&mut parts);
        // The order of an unsliced launch would test nothing.
        let is_ascending =
            parts.is_sorted_by_key(|part| [part.first[2], part.first[1], part.first[0]]);
        if is_ascending != (schedule == Schedule::Reverse) {
            parts.reverse();
        }
        Ok(parts)
    }
}

impl Layer for Sliced {
    fn inner(&self) -> &dyn Backend {
        &*self.inner
    }

    fn inner_queue<'a>(&self, queue: &'a Handle) -> &'a Handle {
        queue.get::<Queue>().map_or(queue, |own| &own.0)
    }

    fn create_queue(&self) -> Result<Handle, DeviceError> {
        Ok(Handle::new(Queue(self.inner.create_queue()?, Mutex::default())))
    }

    fn set_schedule(&self, queue: &Handle, schedule: Schedule) -> Result<(), DeviceError> {
        let Queue(queue, own) = queue.get()?;
        *lock(own) = schedule;
        self.inner.set_schedule(queue, schedule)
    }

    fn launch(&self, queue: &Handle, launch: &CheckedLaunch<'_>) -> Result<(), DeviceError> {
        let Queue(queue, schedule) = queue.get()?;
        if !can_slice(launch, self.inner.info()) {
            return self.inner.launch(queue, launch);
        }
        let parts = self.parts(launch, *lock(schedule))?;
        parts.into_iter().try_for_each(|part| part.launch(&*self.inner, queue, launch))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_any_sizes_cover_a_grid_once() {
        for (grid, most) in [[1, 1, 1], [13, 1, 1], [3, 5, 2], [1, 4, 3], [7, 1, 4]]
            .into_iter()
            .flat_map(|grid| (1..40).map(move |most| (grid, most)))
        {
            let mut seen = Vec::new();
            for turn in 0.. {
                if seen.len() as u64 >= count(grid) {
                    break;
                }
                // Every other one is small, so that large ones start in mid-row.
                let most = if turn % 2 == 0 { most } else { 1 + most % 3 };
                let part = Part::next(grid, seen.len() as u64, most);
                assert!((1..=most).contains(&part.count()));
                let along = |axis: usize| part.first[axis]..part.first[axis] + part.groups[axis];
                assert!((0..3).all(|axis| along(axis).end <= grid[axis]));
                let rows =
                    along(2).flat_map(|z| along(1).map(move |y| (z * grid[1] + y) * grid[0]));
                seen.extend(rows.flat_map(|row| along(0).map(move |x| u64::from(row + x))));
            }
            assert_eq!(seen, Vec::from_iter(0..count(grid)), "{grid:?} by {most}");
        }
    }
}
