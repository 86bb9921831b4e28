//! A client's connection to the scheduler. After any failure, the client prints a warning and the
//! connection stays closed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Share, lock};
use crate::Status;
use crate::protocol::{self, FromClient, FromScheduler, Launch, VERSION};

const TIME_TO_ANSWER: Duration = Duration::from_secs(3);
/// Silence is counted in steps, so that the time for which this process was stopped is just one.
const STEP: Duration = Duration::from_millis(100);
const MAX_ANSWER_BYTES: u64 = 4 << 20;

/// The report of the scheduler at `socket`.
pub fn status(socket: &Path) -> io::Result<Status> {
    match greet(socket, &FromClient::Status { protocol: VERSION })?.1 {
        FromScheduler::Status(status) => Ok(status),
        _ => Err(not_a_scheduler()),
    }
}

fn not_a_scheduler() -> io::Error {
    io::Error::other("what listens there is stopped, or is no scheduler")
}

/// The connection, and its first answer.
fn greet(
    socket: &Path,
    greeting: &FromClient,
) -> io::Result<(BufReader<UnixStream>, FromScheduler)> {
    let mut stream = UnixStream::connect_addr(&crate::socket::address(socket)?)?;
    stream.set_read_timeout(Some(TIME_TO_ANSWER))?;
    stream.set_write_timeout(Some(TIME_TO_ANSWER))?;
    // If this fails, the answer says why.
    let _ = stream.write_all(&protocol::line(greeting));
    let mut stream = BufReader::new(stream);
    match receive(&mut stream).ok_or_else(not_a_scheduler)? {
        FromScheduler::Refused { reason } => Err(io::Error::other(format!("it refuses: {reason}"))),
        answer => Ok((stream, answer)),
    }
}

fn receive(stream: &mut BufReader<UnixStream>) -> Option<FromScheduler> {
    let mut line = Vec::new();
    stream.take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

pub fn warn(socket: &Path, problem: impl std::fmt::Display) {
    let socket = socket.display().to_string();
    let line = format!("warning: going on without the scheduler at {socket}: {problem}");
    let _ = writeln!(io::stderr(), "{}", line.replace(char::is_control, "?"));
}

/// The terms of a turn that has a limit.
#[derive(Clone, Copy)]
pub struct Terms {
    pub budget: Duration,
    pub is_open: bool,
    /// Whether every other client has a lower priority.
    pub outranks: bool,
}

pub struct Link {
    socket: PathBuf,
    stream: UnixStream,
    /// Grants, and signs of life.
    news: Mutex<Receiver<FromScheduler>>,
    /// How long the scheduler may be silent towards a client that waits.
    patience: Duration,
    is_recalled: AtomicBool,
    is_closed: AtomicBool,
}

impl Link {
    /// `keeper` is unparked when a turn is recalled.
    pub fn open(share: &Share, keeper: Thread) -> io::Result<Arc<Self>> {
        let Share { socket, name, priority, weight } = share.clone();
        let hello = FromClient::Hello {
            protocol: VERSION,
            name: protocol::shortened(&name),
            priority,
            weight,
            paces: true,
        };
        let (mut incoming, FromScheduler::Welcome { lease_us, .. }) = greet(&socket, &hello)?
        else {
            return Err(not_a_scheduler());
        };
        let (stream, (sender, news)) = (incoming.get_ref().try_clone()?, mpsc::channel());
        stream.set_read_timeout(None)?;
        let (patience, news) = (TIME_TO_ANSWER + Duration::from_micros(lease_us), Mutex::new(news));
        let [is_recalled, is_closed] = Default::default();
        let link = Arc::new(Self { socket, stream, news, patience, is_recalled, is_closed });

        let own = Arc::clone(&link);
        thread::spawn(move || {
            let reason = loop {
                match receive(&mut incoming) {
                    Some(FromScheduler::Recall) => {
                        own.is_recalled.store(true, SeqCst);
                        keeper.unpark();
                    }
                    Some(FromScheduler::Refused { reason }) => {
                        break format!("it refuses: {reason}");
                    }
                    Some(message) => {
                        own.is_recalled.fetch_and(message == FromScheduler::Alive, SeqCst);
                        let _ = sender.send(message);
                    }
                    None => break "it has gone".into(),
                }
            };
            own.give_up(&reason);
        });
        Ok(link)
    }

    pub fn send(&self, message: &FromClient) {
        if (&self.stream).write_all(&protocol::line(message)).is_err() {
            self.give_up("it has gone");
        }
    }

    /// Asks for a turn. Any recall so far was of an earlier one.
    pub fn request(&self, launch: Launch) {
        self.is_recalled.store(false, SeqCst);
        self.send(&FromClient::Request(launch));
    }

    /// Waits for the grant that was asked for, and returns its terms.
    /// Without a scheduler, as with no other client, there is no limit.
    pub fn granted(&self) -> Option<Terms> {
        let (news, mut silence) = (lock(&self.news), Duration::ZERO);
        while !self.is_closed() {
            match news.recv_timeout(STEP) {
                Ok(FromScheduler::Grant { budget_us, open: is_open, outranks }) => {
                    return budget_us.map(Duration::from_micros).map(|budget| Terms {
                        budget,
                        is_open,
                        outranks,
                    });
                }
                Ok(_) => silence = Duration::ZERO,
                Err(_) if silence < self.patience => silence += STEP,
                Err(_) => self.give_up("it does not answer"),
            }
        }
        None
    }

    /// Whether the latest grant has been taken back.
    pub fn is_recalled(&self) -> bool {
        self.is_recalled.load(SeqCst) && !self.is_closed()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(SeqCst)
    }

    /// Returns whether it was open.
    pub fn close(&self) -> bool {
        let was_open = !self.is_closed.swap(true, SeqCst);
        let _ = self.stream.shutdown(Shutdown::Both);
        was_open
    }

    fn give_up(&self, reason: &str) {
        if self.close() {
            warn(&self.socket, reason);
        }
    }
}
