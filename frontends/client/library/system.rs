//! The parts of the C library that Rust's standard library does not offer, for Linux on x86-64. This
//! library is built without cargo, so it can use no crate.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

pub const SYS_FUTEX: c_long = 202;
pub const FUTEX_WAIT: c_int = 0;
pub const FUTEX_WAKE: c_int = 1;
pub const PROT_NONE: c_int = 0;
pub const PROT_READ_WRITE: c_int = 3;
pub const MAP_SHARED: c_int = 1;
pub const MAP_FIXED: c_int = 0x10;
/// `MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE`.
pub const MAP_RESERVATION: c_int = 0x4022;
pub const MAP_FAILED: *mut u8 = std::ptr::without_provenance_mut(usize::MAX);
pub const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;
pub const MSG_NOSIGNAL: c_int = 0x4000;
pub const POLLIN: i16 = 1;
pub const SIGTRAP: c_int = 5;
pub const SIGSEGV: c_int = 11;
pub const SA_SIGINFO: c_int = 4;
pub const SA_ONSTACK: c_int = 0x0800_0000;
pub const SA_NODEFER: c_int = 0x4000_0000;

#[repr(C)]
pub struct PollFd {
    pub fd: c_int,
    pub events: i16,
    pub returned: i16,
}

#[repr(C)]
pub struct MessageHeader {
    pub name: [usize; 2],
    pub parts: *mut [usize; 2],
    pub part_count: usize,
    pub control: *mut DescriptorMessage,
    pub control_len: usize,
    pub flags: c_int,
}

/// A `cmsghdr` with one descriptor.
#[repr(C)]
#[derive(Default)]
pub struct DescriptorMessage {
    pub len: usize,
    pub level_and_type: [c_int; 2],
    pub descriptor: c_int,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SignalAction {
    pub handler: usize,
    pub mask: [u64; 16],
    pub flags: c_int,
    pub restorer: usize,
}

#[repr(C)]
pub struct SignalInfo {
    pub number: c_int,
    pub error: c_int,
    /// It is above 0 if the processor has caused the signal.
    pub code: c_int,
    pub address: u64,
}

/// The start of a `ucontext_t`.
#[repr(C)]
pub struct SignalContext {
    pub head: [u64; 5],
    pub general: [u64; 16],
    pub instruction: u64,
    pub flags: u64,
    pub segments: u64,
    pub error: u64,
}

unsafe extern "C" {
    pub static stdout: *mut c_void;
    pub static stderr: *mut c_void;

    pub fn syscall(number: c_long, ...) -> c_long;
    pub fn mmap(
        at: *mut u8,
        len: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: u64,
    ) -> *mut u8;
    pub fn munmap(at: *mut u8, len: usize) -> c_int;
    pub fn mprotect(at: *mut u8, len: usize, protection: c_int) -> c_int;
    pub fn recvmsg(fd: c_int, message: *mut MessageHeader, flags: c_int) -> isize;
    pub fn send(fd: c_int, bytes: *const c_void, len: usize, flags: c_int) -> isize;
    pub fn poll(fds: *mut PollFd, count: u64, milliseconds: c_int) -> c_int;
    pub fn close(fd: c_int) -> c_int;
    pub fn fwrite(bytes: *const u8, size: usize, count: usize, stream: *mut c_void) -> usize;
    pub fn strnlen(text: *const c_char, most: usize) -> usize;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    pub fn sigaction(signal: c_int, new: *const SignalAction, old: *mut SignalAction) -> c_int;
    pub safe fn raise(signal: c_int) -> c_int;
    pub safe fn _exit(code: c_int) -> !;
    pub safe fn __errno_location() -> *mut c_int;
    pub safe fn pthread_atfork(
        before: extern "C" fn(),
        parent: extern "C" fn(),
        child: extern "C" fn(),
    ) -> c_int;
    pub safe fn pthread_key_create(key: &mut c_uint, at_exit: extern "C" fn(usize)) -> c_int;
    pub safe fn pthread_setspecific(key: c_uint, value: usize) -> c_int;
    pub fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    pub fn _Unwind_GetIP(frame: *mut c_void) -> u64;
    pub fn _Unwind_GetCFA(frame: *mut c_void) -> *const u64;
}
