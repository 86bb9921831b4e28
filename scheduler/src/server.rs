//! The scheduler's loop. It has one thread and never blocks on a client.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{iter, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use serde::Deserialize;

use crate::policy::{Id, Policy};
use crate::protocol::{self, FromClient, FromScheduler, MAX_LINE_BYTES, Refusal, VERSION, WEIGHTS};
use crate::{Account, Rules, Socket, Status};

const MAX_CONNECTIONS: usize = 256;
const MAX_UNSENT_BYTES: usize = 4 << 20;
/// How long a connection may stay open without being a client.
const TIME_TO_GREET: Duration = Duration::from_secs(5);
/// How often the server checks whether it should stop. It is also the shortest time between two
/// `alive` messages.
const TICK: Duration = Duration::from_millis(50);

struct Connection {
    stream: UnixStream,
    unread: Vec<u8>,
    unsent: Vec<u8>,
    /// When the connection will be closed, or `None` once it has become a client.
    deadline: Option<Instant>,
    /// Whether the last message for this connection has been queued.
    is_ending: bool,
    last_sent: Instant,
}

struct Server<'a> {
    rules: Rules,
    policy: Policy,
    connections: BTreeMap<Id, Connection>,
    next_id: Id,
    log: &'a dyn Fn(String),
}

/// Schedules until it `should_stop`, and returns its report. `log` gets a line for each client that
/// comes, goes or is refused, and must not block.
pub fn serve(
    socket: &Socket,
    rules: Rules,
    should_stop: impl Fn() -> bool,
    log: &dyn Fn(String),
) -> io::Result<Status> {
    let mut server =
        Server { rules, policy: Policy::new(rules), connections: BTreeMap::new(), next_id: 0, log };
    while !should_stop() {
        let (can_accept, readable) = server.wait(socket)?;
        if can_accept {
            server.accept(socket);
        }
        readable.into_iter().for_each(|id| server.read(id));
        server.decide();
    }
    Ok(server.policy.status())
}

impl Server<'_> {
    /// Whether a connection is waiting to be accepted, and those that have something to read.
    fn wait(&self, socket: &Socket) -> io::Result<(bool, Vec<Id>)> {
        let connections = self.connections.values().map(|connection| {
            let mut wanted = PollFlags::empty();
            wanted.set(PollFlags::IN, !connection.is_ending);
            wanted.set(PollFlags::OUT, !connection.unsent.is_empty());
            PollFd::new(&connection.stream, wanted)
        });
        let mut watched = Vec::from_iter(
            iter::once(PollFd::new(&socket.listener, PollFlags::IN)).chain(connections),
        );
        let until_decision =
            self.policy.next_decision().map(|then| then.saturating_duration_since(Instant::now()));
        let limit = until_decision
            .map_or(TICK, |time| time.min(TICK))
            .try_into()
            .map_err(io::Error::other)?;
        match poll(&mut watched, Some(&limit)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let is_readable = |watched: &PollFd<'_>| !(watched.revents() - PollFlags::OUT).is_empty();
        let readable =
            self.connections.keys().zip(&watched[1..]).filter(|(_, watched)| is_readable(watched));
        Ok((is_readable(&watched[0]), readable.map(|(&id, _)| id).collect()))
    }

    fn accept(&mut self, socket: &Socket) {
        let accepted = socket
            .listener
            .accept()
            .and_then(|(stream, _)| stream.set_nonblocking(true).map(|()| stream));
        let Ok(stream) = accepted else {
            // With no descriptor to spare, the listener stays readable.
            return thread::sleep(Duration::from_micros(100));
        };
        let (now, unread, unsent) = (Instant::now(), Vec::new(), Vec::new());
        let deadline = Some(now + TIME_TO_GREET);
        let mut connection =
            Connection { stream, unread, unsent, deadline, is_ending: false, last_sent: now };
        if self.connections.len() == MAX_CONNECTIONS {
            let reason = Refusal::TooManyClients(MAX_CONNECTIONS).to_string();
            let _ = connection.stream.write(&protocol::line(&FromScheduler::Refused { reason }));
            return;
        }
        self.next_id += 1;
        self.connections.insert(self.next_id, connection);
    }

    /// Takes only so much, so that a flood from one client delays no other.
    fn read(&mut self, id: Id) {
        let (Some(connection), mut buffer) = (self.connections.get_mut(&id), [0; MAX_LINE_BYTES])
        else {
            return;
        };
        let mut unread = std::mem::take(&mut connection.unread);
        match connection.stream.read(&mut buffer) {
            Ok(count @ 1..) if !connection.is_ending => unread.extend(&buffer[..count]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            _ => return self.close(id),
        }
        for line in unread.split_inclusive(|&byte| byte == b'\n') {
            let Some(connection) =
                self.connections.get_mut(&id).filter(|connection| !connection.is_ending)
            else {
                return;
            };
            let handled = if line.len() > MAX_LINE_BYTES {
                Err(Refusal::LineTooLong)
            } else if line.ends_with(b"\n") {
                self.handle_line(id, line)
            } else {
                connection.unread = line.to_vec();
                Ok(())
            };
            if let Err(refusal) = handled {
                let reason = refusal.to_string();
                (self.log)(format!("refused a client: {}", protocol::shortened(&reason)));
                self.end_with(id, &FromScheduler::Refused { reason });
            }
        }
    }

    fn handle_line(&mut self, id: Id, line: &[u8]) -> Result<(), Refusal> {
        // The version comes first, because it explains whatever else is strange.
        #[derive(Deserialize)]
        struct Heading {
            protocol: u32,
        }
        if let Ok(Heading { protocol }) = serde_json::from_slice(line)
            && protocol != VERSION
        {
            return Err(Refusal::OtherProtocol(protocol));
        }
        let message = serde_json::from_slice(line)?;
        let now = Instant::now();
        match message {
            FromClient::Hello { name, priority, weight, paces, .. } => {
                let name = protocol::shortened(&name);
                self.welcome(id, Account { name, priority, weight, ..Account::default() }, paces)?;
            }
            FromClient::Request(launch) => self.policy.request(id, launch, now)?,
            FromClient::Done { work, next } => {
                self.policy.done(id, work, now)?;
                next.map_or(Ok(()), |launch| self.policy.request(id, launch, now))?;
            }
            FromClient::Status { .. } => {
                if self.connections.get(&id).is_some_and(|known| known.deadline.is_none()) {
                    return Err(Refusal::StatusAfterHello);
                }
                self.end_with(id, &FromScheduler::Status(self.policy.status()))
            }
        }
        Ok(())
    }

    fn welcome(&mut self, id: Id, mut account: Account, paces: bool) -> Result<(), Refusal> {
        if !WEIGHTS.contains(&account.weight) {
            return Err(Refusal::BadWeight);
        }
        let connection =
            self.connections.get_mut(&id).filter(|connection| connection.deadline.is_some());
        let connection = connection.ok_or(Refusal::SecondHello)?;
        let peer = rustix::net::sockopt::socket_peercred(&connection.stream).ok();
        (connection.deadline, account.pid) =
            (None, peer.map(|peer| peer.pid.as_raw_pid().unsigned_abs()));
        (self.log)(format!(
            "{} has come, with priority {} and weight {}",
            account.name, account.priority, account.weight
        ));
        self.policy.join(id, account, paces, Instant::now());
        self.send(
            id,
            &FromScheduler::Welcome {
                protocol: VERSION,
                lease_us: protocol::micros(self.rules.lease),
            },
        );
        Ok(())
    }

    fn decide(&mut self) {
        let now = Instant::now();
        for (id, message) in self.policy.decide(now) {
            self.send(id, &message);
        }
        for id in Vec::from_iter(self.connections.keys().copied()) {
            // A client that waits must be able to tell a long wait from a scheduler that was stopped.
            if now.saturating_duration_since(self.connections[&id].last_sent)
                > self.rules.lease.max(TICK)
                && self.policy.is_waiting(id)
            {
                self.send(id, &FromScheduler::Alive);
            }
            if !self.connections.get_mut(&id).is_some_and(|connection| connection.flush(now)) {
                self.close(id);
            }
        }
    }

    fn send(&mut self, id: Id, message: &FromScheduler) {
        if let Some(connection) = self.connections.get_mut(&id) {
            connection.unsent.extend(protocol::line(message));
            connection.last_sent = Instant::now();
        }
    }

    fn end_with(&mut self, id: Id, message: &FromScheduler) {
        self.send(id, message);
        self.dismiss(id);
        if let Some(connection) = self.connections.get_mut(&id) {
            (connection.is_ending, connection.deadline) =
                (true, Some(Instant::now() + TIME_TO_GREET));
        }
    }

    fn close(&mut self, id: Id) {
        self.connections.remove(&id);
        self.dismiss(id);
    }

    fn dismiss(&mut self, id: Id) {
        if let Some(Account { name, turns, .. }) = self.policy.leave(id, Instant::now()) {
            (self.log)(format!("{name} has gone, after {turns} turns"));
        }
    }
}

impl Connection {
    /// Sends what it can, and returns whether the connection should stay.
    fn flush(&mut self, now: Instant) -> bool {
        if !self.unsent.is_empty() {
            match self.stream.write(&self.unsent) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(_) => return false,
            }
        }
        let is_over = self.is_ending && self.unsent.is_empty()
            || self.deadline.is_some_and(|deadline| now > deadline);
        !is_over && self.unsent.len() <= MAX_UNSENT_BYTES
    }
}
