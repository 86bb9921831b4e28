//! A thread's mailbox, through which it asks the worker.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;

use crate::backtrace::{self, Start};
use crate::commands::{self, Next};
use crate::process::{self, Connection, give_up};
use crate::protocol::{HEADER_BYTES, MAILBOX_BYTES, MAILBOXES, Side, Turn, request};
use crate::system::{self, PollFd};

#[derive(Clone, Copy)]
pub struct Mailbox {
    pub connection: Connection,
    number: usize,
}

thread_local! {
    // Neither has a destructor, so both still work in the destructors of a program that exits.
    static OWN: Cell<Option<Mailbox>> = const { Cell::new(None) };
    /// Whether the thread's mailbox holds a message that is still needed.
    pub static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

/// The mailbox of this thread, which its first call opens.
pub fn own() -> Mailbox {
    OWN.get().unwrap_or_else(open)
}

pub fn forget_own() {
    OWN.set(None);
}

#[cold]
fn open() -> Mailbox {
    let (mailbox, is_first) = process::with(|process| {
        let (connection, is_first) = (process.connection(), process.opened == 0);
        let number = process.unused.pop().unwrap_or_else(|| {
            process.opened += 1;
            if process.opened > MAILBOXES {
                give_up(&format!("more than {MAILBOXES} threads of this process use the device"));
            }
            // SAFETY: the byte lies in a constant. Each byte asks the worker for one more thread.
            unsafe {
                system::send(connection.socket, c"".as_ptr().cast(), 1, system::MSG_NOSIGNAL)
            };
            process.opened - 1
        });
        (Mailbox { connection, number }, is_first)
    });
    static KEY: OnceLock<u32> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        system::pthread_key_create(&mut key, close);
        key
    });
    system::pthread_setspecific(*key, 1);
    OWN.set(Some(mailbox));
    if is_first && process::IS_INITIALISED.load(SeqCst) {
        mailbox.ask(&[request::FORKED], Start::Nowhere);
    }
    mailbox
}

extern "C" fn close(_: usize) {
    if let Some(mailbox) = OWN.take() {
        mailbox.ask(&[request::ENDS], Start::Nowhere);
        backtrace::forget_all();
        process::with(|process| process.unused.push(mailbox.number));
    }
}

impl Mailbox {
    fn start(self) -> *mut u8 {
        self.connection.mailboxes.wrapping_add(self.number * MAILBOX_BYTES)
    }

    /// Posts `request`, and carries out commands until one of them ends it.
    pub fn ask(self, request: &[u64], start: Start) -> u64 {
        let words = self.start().wrapping_add(HEADER_BYTES).cast::<u64>();
        IS_BUSY.set(true);
        // SAFETY: it is this thread's turn, and a request is far smaller than the mailbox.
        unsafe { words.copy_from_nonoverlapping(request.as_ptr(), request.len()) };
        loop {
            self.take_turns();
            // SAFETY: it is this thread's turn, and the worker is trusted.
            match unsafe { commands::run(words.wrapping_add(1), self.connection, start) } {
                Next::Return(value) => {
                    IS_BUSY.set(false);
                    return value;
                }
                Next::Call(function, [first, second, third]) => {
                    IS_BUSY.set(false);
                    let result = function(first, second, third);
                    IS_BUSY.set(true);
                    // SAFETY: any request that the function has made has ended.
                    unsafe { words.add(1).write(result) };
                }
                Next::Continue => {}
            }
            // SAFETY: it is still this thread's turn.
            unsafe { words.write(request::DONE) };
        }
    }

    fn take_turns(self) {
        const ONE_SECOND: [i64; 2] = [1, 0];
        // SAFETY: a mailbox starts with its turn, and stays mapped.
        let turn = unsafe { &*self.start().cast::<Turn>() };
        if turn.give(Side::Worker) {
            // SAFETY: the futex is mapped.
            unsafe { system::syscall(system::SYS_FUTEX, turn, system::FUTEX_WAKE, 1) };
        }
        let sleep = |value: u32| {
            // The worker sends nothing more, so the socket is readable only once it has closed.
            let mut socket =
                PollFd { fd: self.connection.socket, events: system::POLLIN, returned: 0 };
            // SAFETY: the futex is mapped, and the other pointers lead to what the calls expect.
            unsafe {
                system::syscall(
                    system::SYS_FUTEX,
                    turn,
                    system::FUTEX_WAIT,
                    value,
                    ONE_SECOND.as_ptr(),
                ) == 0
                    || system::poll(&raw mut socket, 1, 0) <= 0
            }
        };
        if !turn.wait(Side::Program, sleep) {
            give_up("the simulator that served this process has ended");
        }
    }
}
