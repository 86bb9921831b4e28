//! Runs a grid one group at a time. Each work-item is a coroutine, which yields at a barrier.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Arc;

use coincide_core::backend::DeviceError;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::activity::Totals;

pub const MAX_GROUP_SIZE: u32 = 1024;
const STACK_BYTES: usize = 256 << 10;

/// Runs a kernel for one work-item, given a pointer to each argument.
pub type Entry = unsafe extern "C" fn(*const WorkItem<'_>, *const *const c_void);

/// `prelude.hpp` knows all but the last field.
#[repr(C)]
pub struct WorkItem<'a> {
    group: [u32; 3],
    local: [u32; 3],
    size: [u32; 3],
    wait_for_group: extern "C" fn(&WorkItem<'_>),
    yielder: &'a Yielder<(), ()>,
}

pub extern "C" fn wait_for_group(item: &WorkItem<'_>) {
    item.yielder.suspend(());
}

/// Keeps the stacks of work-items that have ended, so a kernel without barriers needs only one.
#[derive(Default)]
pub struct Processor {
    idle_stacks: Vec<DefaultStack>,
    pub totals: Arc<Totals>,
}

impl Processor {
    /// # Safety
    /// `arguments` fit the kernel behind `entry`, and nothing else uses the memory they lead to.
    pub unsafe fn run(
        &mut self,
        entry: Entry,
        arguments: &[*const c_void],
        groups: [u32; 3],
        size: [u32; 3],
    ) -> Result<(), DeviceError> {
        // A suspended kernel cannot be unwound, so nothing may fail once one has started.
        while self.idle_stacks.len() < size.iter().product::<u32>() as usize {
            let stack = DefaultStack::new(STACK_BYTES);
            self.idle_stacks.push(stack.map_err(|_| DeviceError::OutOfMemory(STACK_BYTES))?);
        }
        let (arguments, mut waiting) = (arguments.as_ptr(), VecDeque::new());
        for group in ids(groups) {
            for local in ids(size) {
                let stack = self.idle_stacks.pop().expect("each work-item has a stack");
                let item = Coroutine::with_stack(stack, move |yielder, ()| {
                    let item = WorkItem { group, local, size, wait_for_group, yielder };
                    // SAFETY: the caller's promise; every coroutine ends before `run` does.
                    unsafe { entry(&item, arguments) }
                });
                waiting.extend(self.advance(item));
            }
            // In turns, so that none passes a barrier before all others have reached it.
            let mut waits = 0;
            while let Some(item) = waiting.pop_front() {
                waiting.extend(self.advance(item));
                waits += 1;
            }
            self.totals.add_group(waits);
        }
        Ok(())
    }

    /// Runs a work-item up to its next barrier, and returns it unless it has ended.
    fn advance(&mut self, mut item: Coroutine<(), (), ()>) -> Option<Coroutine<(), (), ()>> {
        item.resume(());
        if !item.done() {
            return Some(item);
        }
        self.idle_stacks.push(item.into_stack());
        None
    }
}

/// Every id in a box, with x fastest.
fn ids([xs, ys, zs]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..zs).flat_map(move |z| (0..ys).flat_map(move |y| (0..xs).map(move |x| [x, y, z])))
}
