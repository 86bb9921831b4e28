//! Tells the worker when the program touches a page that it may not, such as pinned memory that
//! pending work uses. Any other signal goes to the handler that the program has.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use crate::backtrace::Start;
use crate::mailbox::{self, IS_BUSY};
use crate::protocol::{fault, request};
use crate::system::{self, SIGSEGV, SIGTRAP, SignalAction, SignalContext, SignalInfo};

type Handler = extern "C" fn(c_int, &mut SignalInfo, &mut SignalContext);

/// The flag with which the processor traps after each instruction.
const SINGLE_STEP: u64 = 1 << 8;
/// The bit of a page fault's error code that marks a write.
const WRITE: u64 = 2;
const DEFAULT: SignalAction = SignalAction { handler: 0, mask: [0; 16], flags: 0, restorer: 0 };
const IGNORE: usize = 1;

/// The program's own handlers for `SIGSEGV` and `SIGTRAP`.
static EARLIER: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

thread_local! {
    static IS_STEPPING: Cell<bool> = const { Cell::new(false) };
}

/// Puts our handler in front. Test frameworks install theirs at any time, so this is done often.
pub fn watch() {
    put_in_front(SIGSEGV);
}

fn put_in_front(signal: c_int) {
    let flags = system::SA_SIGINFO | system::SA_ONSTACK | system::SA_NODEFER;
    let (own, mut earlier) =
        (SignalAction { handler: handle as Handler as usize, flags, ..DEFAULT }, DEFAULT);
    // SAFETY: both actions outlive the call, and `handle` has the type that the flags promise.
    unsafe { system::sigaction(signal, &raw const own, &raw mut earlier) };
    if earlier.handler != own.handler {
        EARLIER[usize::from(signal == SIGTRAP)].store(earlier.handler, SeqCst);
    }
}

extern "C" fn handle(signal: c_int, info: &mut SignalInfo, context: &mut SignalContext) {
    // SAFETY: the location is this thread's own.
    let error = unsafe { system::__errno_location().read() };
    if !is_handled(signal, info, context) {
        pass_on(signal, info, context);
    }
    // SAFETY: as above.
    unsafe { system::__errno_location().write(error) };
}

fn is_handled(signal: c_int, info: &SignalInfo, context: &mut SignalContext) -> bool {
    if signal == SIGTRAP {
        let is_own = IS_STEPPING.replace(false);
        if is_own {
            context.flags &= !SINGLE_STEP;
            mailbox::own().ask(&[request::STEPPED], Start::Nowhere);
        }
        return is_own;
    }
    if info.code <= 0 || IS_BUSY.get() {
        return false;
    }
    let request = [request::FAULT, info.address, u64::from(context.error & WRITE != 0)];
    let answer = mailbox::own().ask(&request, Start::Fault(context.instruction));
    if answer == fault::STEP {
        put_in_front(SIGTRAP);
        IS_STEPPING.set(true);
        context.flags |= SINGLE_STEP;
    }
    answer != fault::IS_FOREIGN
}

fn pass_on(signal: c_int, info: &mut SignalInfo, context: &mut SignalContext) {
    // A handler that ends by restoring ours and raising the signal must not be called for ever.
    static HAS_PASSED_ON: AtomicBool = AtomicBool::new(false);
    let is_repeat = HAS_PASSED_ON.swap(true, SeqCst) && info.code <= 0;
    match EARLIER[usize::from(signal == SIGTRAP)].load(SeqCst) {
        // SAFETY: the program has installed this handler. One that takes only the signal's number
        // ignores the other arguments.
        handler if handler > IGNORE && !is_repeat => unsafe {
            std::mem::transmute::<usize, Handler>(handler)(signal, info, context);
        },
        _ => {
            // SAFETY: the action outlives the call.
            unsafe { system::sigaction(signal, &DEFAULT, ptr::null_mut()) };
            system::raise(signal);
        }
    }
}
