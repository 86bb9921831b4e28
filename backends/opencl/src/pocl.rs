//! Workarounds for bugs in pocl, the OpenCL driver for CPUs.
//!
//! Before version 7, pocl keeps a copy of a kernel for each grid width. When a launch finishes, it
//! releases the most recently used copy, which may belong to another launch. It therefore aborts
//! when one kernel runs on several queues at once, anywhere in the process. To avoid that, launches
//! of the same kernel take turns.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ocl::core::{self, CommandQueue, Event};

use crate::lock;

/// Whether a driver, as [`DeviceInfo::driver`](coincide_core::backend::DeviceInfo) names it, has
/// the fault with several queues.
pub fn needs_turns(driver: &str) -> bool {
    let major = driver.strip_prefix("pocl ").and_then(|version| version.split('.').next());
    major.and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < 7)
}

/// pocl crashes on a launch of 2^32 groups, so it gets only as many as 32 bits can count.
pub fn max_total_groups(driver: &str) -> Option<u64> {
    driver.starts_with("pocl ").then_some(u32::MAX.into())
}

/// Calls `enqueue` with the event that this launch of `kernel` must wait for, and a place for its own.
pub fn take_turn(
    kernel: &str,
    queue: &CommandQueue,
    enqueue: impl FnOnce(Option<&Event>, Option<&mut Event>) -> core::Result<()>,
) -> core::Result<()> {
    /// The latest launch of each kernel, and the address of its context.
    static LATEST: Mutex<BTreeMap<String, (Event, usize)>> = Mutex::new(BTreeMap::new());
    let (mut latest, context) = (lock(&LATEST), queue.context_ptr()?.addr());
    let before = match latest.get(kernel) {
        Some((event, its_context)) if *its_context == context => Some(event),
        Some((event, _)) => {
            // A queue cannot wait for another context. If that launch failed, its owner is told.
            let _ = core::wait_for_event(event);
            None
        }
        None => None,
    };
    let mut event = Event::null();
    enqueue(before, Some(&mut event))?;
    latest.insert(kernel.to_owned(), (event, context));
    core::flush(queue)
}

#[cfg(test)]
mod tests {
    use super::needs_turns;

    #[test]
    fn only_pocl_before_7_takes_turns() {
        let drivers = ["pocl 3.1+debian", "pocl 6.0", "pocl 7.0", "pocl 10.1", "NVIDIA CUDA 580.1"];
        assert_eq!(drivers.map(needs_turns), [true, true, false, false, false]);
    }
}
