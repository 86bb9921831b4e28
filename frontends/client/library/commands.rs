//! Carries out the worker's commands.

use std::sync::atomic::Ordering::SeqCst;
use std::{ptr, slice, thread};

use crate::backtrace::{self, Start};
use crate::process::{self, Connection};
use crate::protocol::{MARGIN, command, request};
use crate::{faults, mailbox, system};

/// The stack of a program's main thread is this large by default, and callbacks may rely on that.
const CALLBACK_STACK_BYTES: usize = 8 << 20;

/// What comes after a list of commands.
pub enum Next {
    Continue,
    Return(u64),
    Call(extern "C" fn(u64, u64, u64) -> u64, [u64; 3]),
}

/// # Safety
/// `next` must point to a whole list of commands, whose addresses the program has given to the worker.
pub unsafe fn run(mut next: *mut u64, connection: Connection, start: Start) -> Next {
    loop {
        // SAFETY: the caller vouches for the list. A bad address crashes the program, as it would in
        // the library that this one stands in for.
        unsafe {
            let ([kind, first, second, len], payload) =
                (next.cast::<[u64; 4]>().read(), next.add(4));
            let (address, bytes, len) = (
                ptr::with_exposed_provenance_mut::<u8>(first as usize),
                payload.cast::<u8>(),
                len as usize,
            );
            let result = &mut *next.add(1);
            match kind {
                command::RETURN => return Next::Return(first),
                command::CALL => {
                    let function = std::mem::transmute::<
                        *mut u8,
                        extern "C" fn(u64, u64, u64) -> u64,
                    >(address);
                    return Next::Call(function, payload.cast::<[u64; 3]>().read());
                }
                command::READ => bytes.copy_from_nonoverlapping(address, len),
                command::READ_TEXT => {
                    let found = system::strnlen(address.cast(), len);
                    bytes.copy_from_nonoverlapping(address, found);
                    *result = found as u64;
                }
                command::WRITE => address.copy_from_nonoverlapping(bytes, len),
                command::KEEP => {
                    *result =
                        slice::from_raw_parts(payload, len.div_ceil(8)).to_vec().leak().as_ptr()
                            as u64;
                }
                command::LOOK_UP => *result = system::dlsym(ptr::null_mut(), bytes.cast()) as u64,
                command::PRINT => {
                    system::fwrite(
                        bytes,
                        1,
                        len,
                        if first == 1 { system::stdout } else { system::stderr },
                    );
                }
                command::BACKTRACE => {
                    *result =
                        backtrace::take(start, slice::from_raw_parts_mut(payload, len / 8)) as u64;
                }
                command::MAP => *result = map(connection, first, second as usize),
                command::UNMAP => {
                    _ = system::munmap(address.sub(MARGIN), second as usize + 2 * MARGIN)
                }
                command::PROTECT => {
                    faults::watch();
                    system::mprotect(address, second as usize, payload.read() as i32);
                }
                command::START_THREAD => {
                    let serve = || mailbox::own().ask(&[request::SERVES], Start::Nowhere);
                    *result = thread::Builder::new()
                        .stack_size(CALLBACK_STACK_BYTES)
                        .spawn(serve)
                        .is_ok()
                        .into();
                }
                command::INITIALISED => process::IS_INITIALISED.store(true, SeqCst),
                _ => return Next::Continue,
            }
            next = payload.add(len.div_ceil(8));
        }
    }
}

fn map(connection: Connection, offset: u64, len: usize) -> u64 {
    use system::{
        MAP_FAILED, MAP_FIXED, MAP_RESERVATION, MAP_SHARED, PROT_NONE, PROT_READ_WRITE, mmap,
    };
    // SAFETY: the fixed mapping replaces only part of the one that has just been made.
    let mapped = unsafe {
        match mmap(ptr::null_mut(), len + 2 * MARGIN, PROT_NONE, MAP_RESERVATION, -1, 0) {
            MAP_FAILED => MAP_FAILED,
            room => mmap(
                room.add(MARGIN),
                len,
                PROT_READ_WRITE,
                MAP_SHARED | MAP_FIXED,
                connection.file,
                offset,
            ),
        }
    };
    if mapped == MAP_FAILED { 0 } else { mapped as u64 }
}
