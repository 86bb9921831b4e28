//! What all threads of the program share: the connection to the worker, and the registered code.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, ptr, thread};

use crate::backtrace::Start;
use crate::mailbox::{self, Mailbox};
use crate::protocol::{MAILBOX_BYTES, MAILBOXES, SOCKET_VARIABLE};
use crate::system::{self, DescriptorMessage, MessageHeader};
use crate::{Call, faults};

#[derive(Clone, Copy)]
pub struct Connection {
    pub socket: c_int,
    /// The file that is shared with the worker.
    pub file: c_int,
    pub mailboxes: *mut u8,
}

pub struct Process {
    connection: Option<Connection>,
    /// How many mailboxes the worker has a thread for.
    pub opened: usize,
    /// The mailboxes of threads that have ended.
    pub unused: Vec<usize>,
    /// All of them, because a forked child must send them to its own worker.
    registrations: Vec<Call>,
    sent: usize,
}

/// A lock that can be released in a forked child, which no lock of the standard library promises.
struct Locked(AtomicBool, UnsafeCell<Process>);

// SAFETY: only the thread that has set the flag reaches the contents.
unsafe impl Sync for Locked {}

static PROCESS: Locked = Locked(
    AtomicBool::new(false),
    UnsafeCell::new(Process {
        connection: None,
        opened: 0,
        unused: Vec::new(),
        registrations: Vec::new(),
        sent: 0,
    }),
);
static HAS_UNSENT: AtomicBool = AtomicBool::new(false);
/// Whether this process, or one that it was forked from, has initialised the device.
pub static IS_INITIALISED: AtomicBool = AtomicBool::new(false);

extern "C" fn lock() {
    while PROCESS.0.swap(true, SeqCst) {
        thread::yield_now();
    }
}

extern "C" fn unlock() {
    PROCESS.0.store(false, SeqCst);
}

pub fn with<T>(work: impl FnOnce(&mut Process) -> T) -> T {
    static WATCH_FORKS: Once = Once::new();
    WATCH_FORKS.call_once(|| _ = system::pthread_atfork(lock, unlock, start_afresh));
    lock();
    // SAFETY: this thread holds the lock.
    let result = work(unsafe { &mut *PROCESS.1.get() });
    unlock();
    result
}

/// A forked child gets a worker of its own. It must not keep its parent's worker alive.
extern "C" fn start_afresh() {
    unlock();
    with(|process| {
        if let Some(Connection { socket, file, mailboxes }) = process.connection.take() {
            // SAFETY: no other thread exists, and this one forgets its mailbox below.
            unsafe {
                system::close(socket);
                system::close(file);
                system::munmap(mailboxes, MAILBOXES * MAILBOX_BYTES);
            }
        }
        process.unused.clear();
        (process.opened, process.sent) = (0, 0);
    });
    HAS_UNSENT.store(true, SeqCst);
    mailbox::forget_own();
}

pub fn register(call: Call) {
    with(|process| {
        process.registrations.push(call);
        HAS_UNSENT.store(true, SeqCst);
    });
}

pub fn send_registrations(mailbox: Mailbox) {
    if HAS_UNSENT.load(SeqCst) {
        with(|process| {
            process.registrations[process.sent..]
                .iter()
                .for_each(|call| _ = mailbox.ask(call, Start::Nowhere));
            process.sent = process.registrations.len();
            HAS_UNSENT.store(false, SeqCst);
        });
    }
}

impl Process {
    /// The connection, which the first call makes.
    pub fn connection(&mut self) -> Connection {
        let failed = |error| give_up(&format!("this process cannot reach `coincide run`: {error}"));
        *self.connection.get_or_insert_with(|| connect().unwrap_or_else(failed))
    }
}

fn connect() -> io::Result<Connection> {
    let unset = || io::Error::other(format!("{SOCKET_VARIABLE} is not in its environment"));
    let name = env::var_os(SOCKET_VARIABLE).ok_or_else(unset)?;
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name.as_bytes())?)?;
    let file = receive_descriptor(&socket)?;
    let (len, shared) = (MAILBOXES * MAILBOX_BYTES, system::MAP_SHARED);
    // SAFETY: the system chooses an address that nothing uses.
    let mailboxes =
        unsafe { system::mmap(ptr::null_mut(), len, system::PROT_READ_WRITE, shared, file, 0) };
    if mailboxes == system::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    faults::watch();
    Ok(Connection { socket: socket.into_raw_fd(), file, mailboxes })
}

fn receive_descriptor(socket: &UnixStream) -> io::Result<c_int> {
    let (mut byte, mut control) = (0_u8, DescriptorMessage::default());
    let mut part = [(&raw mut byte).expose_provenance(), 1];
    let mut header = MessageHeader {
        name: [0; 2],
        parts: &raw mut part,
        part_count: 1,
        control: &raw mut control,
        control_len: size_of::<DescriptorMessage>(),
        flags: 0,
    };
    // SAFETY: the header points to room of the sizes that it gives.
    while unsafe { system::recvmsg(socket.as_raw_fd(), &raw mut header, system::MSG_CMSG_CLOEXEC) }
        < 0
    {
        match io::Error::last_os_error() {
            error if error.kind() == io::ErrorKind::Interrupted => {}
            error => return Err(error),
        }
    }
    match control.len {
        0 => {
            Err(io::Error::other("it was given no worker; only processes of the same user get one"))
        }
        _ => Ok(control.descriptor),
    }
}

/// Ends the process. Going on without a device could pass for success.
pub fn give_up(why: &str) -> ! {
    let _ = writeln!(io::stderr(), "coincide: {why}");
    system::_exit(1)
}
