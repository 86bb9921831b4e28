//! Handles Ctrl-C, `kill` and a closed terminal, so that they leave no temporary file behind.

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use coincide_formats::temporary;
use coincide_runner::worker::Cancellation;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// How long a command may take to finish after a signal. Without a limit, writing a report to a
/// pipe that nobody reads would take for ever.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);

static DEFERRED: Mutex<Option<Cancellation>> = Mutex::new(None);
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// Installs the signal handlers. If that fails, the signals keep their default actions.
pub fn watch() {
    // `nohup` asks for a hang-up to be ignored, and a handler would undo that.
    let hang_up = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(hang_up)) else {
        return;
    };
    thread::spawn(move || {
        for signal in signals.forever() {
            RECEIVED.store(signal, Ordering::SeqCst);
            match &*DEFERRED.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(cancellation) => {
                    cancellation.raise();
                    thread::spawn(|| {
                        thread::sleep(TIME_TO_FINISH);
                        exit_if_signalled();
                    });
                }
                None => exit_if_signalled(),
            }
        }
    });
}

/// Whether the process ignores `signal`. If the system does not tell us, we assume that it does.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
}

/// From now on a signal only raises the returned flag, so that the command can write its reports.
/// The process then ends in [`exit_if_signalled`].
pub fn defer() -> Cancellation {
    DEFERRED.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default().clone()
}

/// If a signal has come, removes the temporary files and ends the process with that signal. An exit
/// code would not do, because a shell stops its script only if the signal has killed the command.
pub fn exit_if_signalled() {
    if let signal @ 1.. = RECEIVED.load(Ordering::SeqCst) {
        temporary::remove_all(|| drop(emulate_default_handler(signal)));
    }
}

/// Discards a received signal, for a command such as `scheduler` that normally ends with one.
pub fn forget() {
    RECEIVED.store(0, Ordering::SeqCst);
}
