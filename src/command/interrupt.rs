//! Ctrl-C, `kill` and a closed terminal, after which no temporary file is left.

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use coincide_formats::temporary;
use coincide_runner::worker::Cancellation;

/// Writing to a pipe that nobody reads would take for ever.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);

static DEFERRED: Mutex<Option<Cancellation>> = Mutex::new(None);
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// Where handlers cannot be set, signals keep their default.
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
                Some(halt) => {
                    halt.raise();
                    thread::spawn(|| {
                        thread::sleep(TIME_TO_FINISH);
                        obey();
                    });
                }
                None => obey(),
            }
        }
    });
}

/// Whether the process ignores `signal`. Where the system does not say, it is taken to.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_none_or(|mask| mask >> (signal - 1) & 1 == 1)
}

/// From now on a signal only raises what this returns, until the command ends with [`obey`].
pub fn defer() -> Cancellation {
    DEFERRED.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default().clone()
}

/// Dies of the signal that has come, if one has, since only then does a shell stop its script.
pub fn obey() {
    if let signal @ 1.. = RECEIVED.load(Ordering::SeqCst) {
        temporary::remove_all(|| drop(emulate_default_handler(signal)));
    }
}

/// For a command whose usual end is a signal.
pub fn forget() {
    RECEIVED.store(0, Ordering::SeqCst);
}
