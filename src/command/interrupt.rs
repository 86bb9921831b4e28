//! Ctrl-C and `kill`, after which no temporary file is left.

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::files::output;
use crate::worker::Halt;

/// Writing to a pipe that nobody reads would take for ever.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);

static DEFERRED: Mutex<Option<Halt>> = Mutex::new(None);
static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// Where handlers cannot be set, signals keep their default.
pub fn watch() {
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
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

/// From now on a signal only raises what this returns, until the command ends with [`obey`].
pub fn defer() -> Halt {
    DEFERRED.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default().clone()
}

/// Dies of the signal that has come, if one has, since only then does a shell stop its script.
pub fn obey() {
    if let signal @ 1.. = RECEIVED.load(Ordering::SeqCst) {
        output::abandon_all(|| drop(emulate_default_handler(signal)));
    }
}

/// For a command whose usual end is a signal.
pub fn forget() {
    RECEIVED.store(0, Ordering::SeqCst);
}
