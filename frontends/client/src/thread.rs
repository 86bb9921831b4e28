//! One thread of the program, as its worker sees it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rustix::thread::futex::{self, Flags, Timespec};

use crate::mailbox::{MESSAGE_BYTES, Mailbox};
use crate::protocol::{ARGUMENTS, FRAMES, Side, command, request};

const WORD: usize = 8;
const COMMAND_BYTES: usize = 4 * WORD;
/// The largest payload that fits between the first word and the command that ends the list.
const MAX_PAYLOAD: usize = MESSAGE_BYTES - WORD - 2 * COMMAND_BYTES;

/// The process has ended.
#[derive(Debug, thiserror::Error)]
#[error("the process has ended")]
pub struct Gone;

/// What a thread wants. See [`request`].
#[derive(Debug, Clone, Copy)]
pub enum Request {
    /// It has called an entry point.
    Call {
        /// The entry point's number.
        entry: u32,
        /// The address that it will return to.
        caller: u64,
        /// The six argument registers, and then the words on the stack.
        arguments: [u64; ARGUMENTS],
    },
    /// It has touched a page that it may not.
    Fault {
        /// The first byte that it could not use.
        address: u64,
        /// Whether it has tried to write.
        is_write: bool,
    },
    /// It has run one instruction after a fault.
    Stepped,
    /// It ends.
    Ends,
    /// It is there to run callbacks.
    Serves,
    /// Its process was forked from one that had initialised the device.
    Forked,
}

/// What the program may do with a page. The values are those of `mprotect`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// Nothing.
    Closed = 0,
    /// It may read.
    ReadOnly = 1,
    /// It may read and write.
    Open = 3,
}

/// A thread that waits for the answer to its request. Commands that give no result are collected, and
/// go with the next one that does.
pub struct Thread {
    mailbox: Mailbox,
    has_ended: Arc<AtomicBool>,
    /// Where in the message the next command goes.
    end: usize,
}

impl Thread {
    pub(crate) fn new(mailbox: Mailbox, has_ended: Arc<AtomicBool>) -> Self {
        Self { mailbox, has_ended, end: WORD }
    }

    pub(crate) fn wake_worker(mailbox: &Mailbox) {
        let _ = futex::wake(&mailbox.turn().0, Flags::empty(), u32::MAX >> 1);
    }

    /// Waits for the thread's turn to end. Returns its request, unless it has only run commands.
    pub fn receive(&mut self) -> Result<Option<Request>, Gone> {
        const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
        let (turn, is_there) = (self.mailbox.turn(), || !self.has_ended.load(SeqCst));
        let sleep = |value| {
            if is_there() {
                let _ = futex::wait(&turn.0, Flags::empty(), value, Some(&PATIENCE));
            }
            is_there()
        };
        if !(turn.wait(Side::Worker, sleep) && is_there()) {
            return Err(Gone);
        }
        let [kind, first, second] = self.mailbox.words(0);
        Ok(Some(match kind {
            request::DONE => return Ok(None),
            request::CALL => Request::Call {
                entry: first as u32,
                caller: second,
                arguments: self.mailbox.words(3 * WORD),
            },
            request::FAULT => Request::Fault { address: first, is_write: second != 0 },
            request::STEPPED => Request::Stepped,
            request::ENDS => Request::Ends,
            request::SERVES => Request::Serves,
            request::FORKED => Request::Forked,
            _ => return Err(Gone),
        }))
    }

    /// Adds a command with room for its payload, and returns where the command lies.
    fn add(&mut self, kind: u64, [first, second]: [u64; 2], len: usize) -> usize {
        if self.end + len + 2 * COMMAND_BYTES > MESSAGE_BYTES {
            // If the process has ended, the next command that needs a result says so.
            let _ = self.flush();
        }
        let place = self.end;
        self.mailbox.write(place, bytemuck::bytes_of(&[kind, first, second, len as u64]));
        self.end += COMMAND_BYTES + len.next_multiple_of(WORD);
        place
    }

    fn add_with(&mut self, kind: u64, operands: [u64; 2], payload: &[u8]) -> usize {
        let place = self.add(kind, operands, payload.len());
        self.mailbox.write(place + COMMAND_BYTES, payload);
        place
    }

    /// Ends the list with a command of this `kind`, and gives the thread its turn.
    fn send(&mut self, kind: u64, value: u64) {
        self.mailbox.write(self.end, bytemuck::bytes_of(&[kind, value, 0, 0]));
        self.end = WORD;
        if self.mailbox.turn().give(Side::Program) {
            let _ = futex::wake(&self.mailbox.turn().0, Flags::empty(), 1);
        }
    }

    /// Has the commands so far carried out.
    pub fn flush(&mut self) -> Result<(), Gone> {
        self.send(command::CONTINUE, 0);
        self.receive()?.map_or(Ok(()), |_| Err(Gone))
    }

    fn result_at(&mut self, place: usize) -> Result<u64, Gone> {
        self.flush().map(|()| self.mailbox.words::<1>(place + WORD)[0])
    }

    /// Ends the thread's request with `value`.
    pub fn answer(&mut self, value: u64) {
        self.send(command::RETURN, value);
    }

    /// Has the thread call `function`. [`Thread::receive`] then gives any requests that it makes.
    pub fn start_call(&mut self, function: u64, arguments: [u64; 3]) {
        self.add_with(command::CALL, [function, 0], bytemuck::bytes_of(&arguments));
        self.send(command::CONTINUE, 0);
    }

    /// What that function has returned, once [`Thread::receive`] has given `None`.
    pub fn call_result(&self) -> u64 {
        self.mailbox.words::<1>(WORD)[0]
    }

    /// Fills `into` with the `parts` of the program's memory, one after another. Each is an address and
    /// a length.
    pub fn read(
        &mut self,
        parts: impl IntoIterator<Item = (u64, usize)>,
        mut into: &mut [u8],
    ) -> Result<(), Gone> {
        let mut asked = Vec::new();
        let mut collect = |thread: &mut Self, asked: &mut Vec<(usize, usize)>| {
            thread.flush()?;
            for (place, len) in asked.drain(..) {
                let part = into.split_off_mut(..len).expect("there is room for all parts");
                thread.mailbox.read(place + COMMAND_BYTES, part);
            }
            Ok(())
        };
        for (address, len) in parts {
            for done in (0..len).step_by(MAX_PAYLOAD) {
                let len = MAX_PAYLOAD.min(len - done);
                if self.end + len + 2 * COMMAND_BYTES > MESSAGE_BYTES {
                    collect(self, &mut asked)?;
                }
                asked.push((self.add(command::READ, [address + done as u64, 0], len), len));
            }
        }
        if asked.is_empty() { Ok(()) } else { collect(self, &mut asked) }
    }

    /// The C string at `address`, without its NUL.
    pub fn read_text(&mut self, address: u64) -> Result<Vec<u8>, Gone> {
        let mut text = Vec::new();
        loop {
            let (start, place) = (
                text.len(),
                self.add(command::READ_TEXT, [address + text.len() as u64, 0], MAX_PAYLOAD),
            );
            let found = MAX_PAYLOAD.min(self.result_at(place)? as usize);
            text.resize(start + found, 0);
            self.mailbox.read(place + COMMAND_BYTES, &mut text[start..]);
            if found < MAX_PAYLOAD {
                return Ok(text);
            }
        }
    }

    /// Writes `bytes` to the program's memory.
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        for (part, address) in bytes.chunks(MAX_PAYLOAD).zip((address..).step_by(MAX_PAYLOAD)) {
            self.add_with(command::WRITE, [address, 0], part);
        }
    }

    /// Gives the program a lasting copy of `bytes`, of which at most 64 KiB count. Returns its address.
    pub fn keep(&mut self, bytes: &[u8]) -> Result<u64, Gone> {
        let place = self.add_with(
            command::KEEP,
            [0; 2],
            &[&bytes[..bytes.len().min(64 << 10)], &[0]].concat(),
        );
        self.result_at(place)
    }

    /// The address of one of the doors' entry points.
    pub fn look_up(&mut self, name: &'static str) -> Result<u64, Gone> {
        let place = self.add_with(command::LOOK_UP, [0; 2], &[name.as_bytes(), &[0]].concat());
        self.result_at(place)
    }

    /// Writes `text` to the program's standard output, or to its standard error.
    pub fn print(&mut self, text: &[u8], is_error: bool) {
        for part in text.chunks(MAX_PAYLOAD) {
            self.add_with(command::PRINT, [1 + u64::from(is_error), 0], part);
        }
    }

    /// The return addresses on the thread's stack, from that of the request outwards.
    pub fn backtrace(&mut self) -> Result<Vec<u64>, Gone> {
        let place = self.add(command::BACKTRACE, [0; 2], FRAMES * WORD);
        let mut frames = vec![0; FRAMES.min(self.result_at(place)? as usize)];
        self.mailbox.read(place + COMMAND_BYTES, bytemuck::cast_slice_mut(&mut frames));
        Ok(frames)
    }

    /// Maps `len` bytes at `offset` of the shared file into the program. Returns their address, unless
    /// the program has no room.
    pub fn map(&mut self, offset: u64, len: usize) -> Result<Option<u64>, Gone> {
        let place = self.add(command::MAP, [offset, len as u64], 0);
        Ok(Some(self.result_at(place)?).filter(|&address| address != 0))
    }

    /// Undoes [`Thread::map`].
    pub fn unmap(&mut self, address: u64, len: usize) {
        self.add(command::UNMAP, [address, len as u64], 0);
    }

    /// Changes what the program may do with some whole pages.
    pub fn protect(&mut self, pages: Range<u64>, protection: Protection) {
        self.add_with(
            command::PROTECT,
            [pages.start, pages.end - pages.start],
            &(protection as u64).to_le_bytes(),
        );
    }

    /// Starts a thread in the program, which will ask with [`Request::Serves`]. Returns whether it could.
    pub fn start_thread(&mut self) -> Result<bool, Gone> {
        let place = self.add(command::START_THREAD, [0; 2], 0);
        Ok(self.result_at(place)? != 0)
    }

    /// From now on, processes that the program forks begin with [`Request::Forked`].
    pub fn mark_initialised(&mut self) {
        self.add(command::INITIALISED, [0; 2], 0);
    }
}
