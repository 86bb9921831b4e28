//! Finds where in the program a call or a fault comes from.
//!
//! Unwinding takes microseconds, and a program makes the same calls over and over. So each thread
//! remembers where on its stack the return addresses of its latest backtraces lay. If those places
//! still hold them, the backtrace is the same.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;

use crate::protocol::FRAMES;
use crate::system;

const REMEMBERED: usize = 128;

/// The innermost frame that matters.
#[derive(Clone, Copy)]
pub enum Start {
    Nowhere,
    /// The place of the return address of a call to an entry point.
    Call(*const u64),
    /// An instruction that has faulted.
    Fault(u64),
}

/// For each frame, the place of its return address, and that address.
type Frames = Vec<(*const u64, u64)>;

thread_local! {
    static LATEST: RefCell<ManuallyDrop<VecDeque<Frames>>> = const { RefCell::new(ManuallyDrop::new(VecDeque::new())) };
}

pub fn forget_all() {
    LATEST.with_borrow_mut(|latest| **latest = VecDeque::new());
}

/// Fills the start of `addresses`, and returns how many there are.
pub fn take(start: Start, addresses: &mut [u64]) -> usize {
    let mut give = |frames: &Frames| {
        addresses.iter_mut().zip(frames).map(|(slot, frame)| *slot = frame.1).count()
    };
    match start {
        Start::Nowhere => 0,
        Start::Fault(_) => give(&unwind(start)),
        Start::Call(place) => LATEST.with_borrow_mut(|latest| {
            // SAFETY: the first place is in this thread's stack, and each frame that is still there
            // has its caller's above it.
            let is_unchanged =
                |&(place, address): &(*const u64, u64)| unsafe { place.read_volatile() } == address;
            let is_current = |frames: &&Frames| {
                frames.first().is_some_and(|first| first.0 == place)
                    && frames.iter().all(is_unchanged)
            };
            if let Some(frames) = latest.iter().find(is_current) {
                return give(frames);
            }
            latest.truncate(REMEMBERED - 1);
            latest.push_front(unwind(start));
            give(&latest[0])
        }),
    }
}

fn unwind(start: Start) -> Frames {
    unsafe extern "C" fn visit(frame: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes one of its frames, and the state that it was given below.
        let ((start, frames), place, address) = unsafe {
            let state = &mut *state.cast::<(Start, Frames)>();
            (state, system::_Unwind_GetCFA(frame).wrapping_sub(1), system::_Unwind_GetIP(frame))
        };
        match *start {
            _ if !frames.is_empty() && address != 0 => frames.push((place, address)),
            Start::Call(first) if first == place => frames.push((place, address)),
            // Like a return address, it should lie after the instruction's first byte.
            Start::Fault(instruction) if instruction == address => {
                frames.push((place, address + 1))
            }
            _ => {}
        }
        (frames.len() == FRAMES).into()
    }
    let mut state = (start, Frames::new());
    // SAFETY: `visit` expects this state.
    unsafe { system::_Unwind_Backtrace(visit, (&raw mut state).cast()) };
    state.1
}
