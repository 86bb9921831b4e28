//! The process that a worker serves.

use std::fs::File;
use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg, sockopt};

use crate::mailbox::Mailbox;
use crate::protocol::{MAILBOX_BYTES, MAILBOXES};
use crate::thread::Thread;

/// A process of the program. It shares one file with its worker, which holds the mailboxes and all
/// memory that both can reach. The file has no name, so it goes with the last of the two.
pub struct Process {
    socket: UnixStream,
    id: u32,
    file: File,
    mailboxes: Arc<MmapRaw>,
    has_ended: Arc<AtomicBool>,
    /// It is held while the file grows.
    growth: Mutex<()>,
}

impl Process {
    /// Takes on the process at the other end of `socket`.
    pub fn greet(socket: UnixStream) -> io::Result<Self> {
        let id = sockopt::socket_peercred(&socket)?.pid.as_raw_pid().unsigned_abs();
        let file = File::from(memfd_create("coincide", MemfdFlags::CLOEXEC)?);
        file.set_len((MAILBOXES * MAILBOX_BYTES) as u64)?;
        let mailboxes = MmapOptions::new().map_raw(&file)?.into();

        let (mut room, descriptors) =
            ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut room);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        // A process that has ended already is simply one without threads.
        let _ = sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL);
        Ok(Self { socket, id, file, mailboxes, has_ended: Arc::default(), growth: Mutex::new(()) })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Each of its threads, as it makes its first call. They end when the process does.
    pub fn threads(&self) -> impl Iterator<Item = Thread> {
        (0..).map_while(|number| {
            let has_asked = (&self.socket).read_exact(&mut [0]).is_ok();
            let mailbox = Mailbox::new(self.mailboxes.clone(), number).filter(|_| has_asked);
            if mailbox.is_none() {
                self.has_ended.store(true, SeqCst);
                (0..number)
                    .filter_map(|number| Mailbox::new(self.mailboxes.clone(), number))
                    .for_each(|it| Thread::wake_worker(&it));
            }
            Some(Thread::new(mailbox?, self.has_ended.clone()))
        })
    }

    /// Whether it has ended, or has replaced its program.
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(SeqCst)
    }

    /// The shared file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Adds room for `len` bytes to the shared file, and returns its offset.
    pub fn share(&self, len: usize) -> io::Result<u64> {
        let _growing = self.growth.lock();
        let offset = self.file.metadata()?.len();
        self.file.set_len(offset + len.next_multiple_of(rustix::param::page_size()) as u64)?;
        Ok(offset)
    }

    /// Gives the memory of such room back to the system.
    pub fn release(&self, offset: u64, len: usize) {
        let len = len.next_multiple_of(rustix::param::page_size()) as u64;
        // If it fails, the memory goes with the file.
        let _ = fallocate(
            &self.file,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            offset,
            len,
        );
    }
}
