//! What a program and its worker say to each other. The library in the program has this file too.
//!
//! Each thread of the program has a mailbox in shared memory, and takes turns at it with one thread
//! of the worker. The program's thread posts a request. The worker answers with lists of commands,
//! such as reading or writing the program's memory, and the last of them ends the request. So the
//! library knows nothing about any API.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// This variable holds the name of the abstract socket at which a process asks for a worker.
pub const SOCKET_VARIABLE: &str = "COINCIDE_RUN";

/// The most threads of one process that can be using the device at a time.
pub const MAILBOXES: usize = 4096;
/// The size of a mailbox. They lie at the start of the file that the two processes share.
pub const MAILBOX_BYTES: usize = 128 << 10;
/// Where a mailbox's messages start, after its [`Turn`].
pub const HEADER_BYTES: usize = 16;
/// The six argument registers, and the first words on the stack.
pub const ARGUMENTS: usize = 14;
/// The most frames of a backtrace.
pub const FRAMES: usize = 48;
/// The addresses on either side of shared memory that are kept free, so that a near miss names it.
pub const MARGIN: usize = 64 << 10;

/// The first word of what the program posts.
pub mod request {
    /// It has called an entry point. Then come its number, the return address and the arguments.
    pub const CALL: u64 = 1;
    /// It has touched a protected page. Then come the address, and whether it was a write.
    pub const FAULT: u64 = 2;
    /// It has run the one instruction that it was allowed after a fault.
    pub const STEPPED: u64 = 3;
    /// It has carried out the commands, and put their results in their places.
    pub const DONE: u64 = 4;
    /// The thread ends. Another may take its mailbox.
    pub const ENDS: u64 = 5;
    /// The thread is the one that [`START_THREAD`](super::command::START_THREAD) asked for.
    pub const SERVES: u64 = 6;
    /// The process was forked from one that had initialised the device.
    pub const FORKED: u64 = 7;
}

/// The first of a command's four words. The second takes its result. Where the fourth is the length of
/// a payload, that follows, padded to whole words.
pub mod command {
    /// Ends the list, and asks for [`DONE`](super::request::DONE).
    pub const CONTINUE: u64 = 1;
    /// Ends the request with a value.
    pub const RETURN: u64 = 2;
    /// Ends the list with a call of a function, with the three words of the payload. Its result
    /// follows the [`DONE`](super::request::DONE).
    pub const CALL: u64 = 3;
    /// Copies from an address to the payload.
    pub const READ: u64 = 4;
    /// Likewise, but not beyond a NUL.
    pub const READ_TEXT: u64 = 5;
    /// Copies the payload to an address.
    pub const WRITE: u64 = 6;
    /// Gives the address of a copy of the payload that lasts for ever.
    pub const KEEP: u64 = 7;
    /// Gives the address of the symbol that the payload names.
    pub const LOOK_UP: u64 = 8;
    /// Writes the payload to standard output (1) or standard error (2), through C's streams.
    pub const PRINT: u64 = 9;
    /// Fills the payload with return addresses, and gives their count.
    pub const BACKTRACE: u64 = 10;
    /// Maps an offset and a length of the shared file, and gives the address or 0.
    pub const MAP: u64 = 11;
    /// Undoes that for an address and a length.
    pub const UNMAP: u64 = 12;
    /// Gives an address and a length the protection in the payload.
    pub const PROTECT: u64 = 13;
    /// Starts a thread for callbacks, and gives whether that has worked.
    pub const START_THREAD: u64 = 14;
    /// Notes that the device is initialised, for the processes that are forked from now on.
    pub const INITIALISED: u64 = 15;
}

/// The value that ends a [`FAULT`](request::FAULT).
pub mod fault {
    /// The program has really crashed.
    pub const IS_FOREIGN: u64 = 0;
    /// The page is open now.
    pub const RETRY: u64 = 1;
    /// The page is open for one instruction.
    pub const STEP: u64 = 2;
}

/// The two users of a mailbox.
#[derive(Clone, Copy)]
pub enum Side {
    /// A thread of the program, which has the first turn.
    Program = 0,
    /// The worker's thread for it.
    Worker = 1,
}

/// Says which [`Side`] may use a mailbox. It is a futex, with a bit for each side that sleeps on it.
#[repr(transparent)]
pub struct Turn(pub AtomicU32);

/// Waking a thread takes far longer than most answers do, so a side first waits awake.
const AWAKE: Duration = Duration::from_micros(100);
const SPINS: usize = 100;

impl Turn {
    /// Gives the turn to `side`, and returns whether that must be woken.
    pub fn give(&self, side: Side) -> bool {
        self.0.swap(side as u32, SeqCst) & 2 << side as u32 != 0
    }

    /// Waits for the turn of `side`. `sleep` waits while the futex has a value, and says whether the
    /// other process is still there. Returns false if it is not.
    pub fn wait(&self, side: Side, mut sleep: impl FnMut(u32) -> bool) -> bool {
        let has_come = || self.0.load(SeqCst) & 1 == side as u32;
        for _ in 0..SPINS {
            if has_come() {
                return true;
            }
            std::hint::spin_loop();
        }
        let start = Instant::now();
        while !has_come() && start.elapsed() < AWAKE {
            std::thread::yield_now();
        }
        while !has_come() {
            let value = self.0.fetch_or(2 << side as u32, SeqCst) | 2 << side as u32;
            if !has_come() && !sleep(value) {
                return has_come();
            }
        }
        true
    }
}
