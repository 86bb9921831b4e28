//! The scheduler, as a client that was written from its manual sees it.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::Folder;

const REQUEST: &str = r#"{"type": "request", "kernel": "k", "groups": 9}"#;
const DONE: &str = r#"{"type": "done", "launches": 1, "slices": 2, "device_us": 30}"#;

pub struct Client(BufReader<UnixStream>);

impl Client {
    fn connect(folder: &Folder) -> Self {
        let stream = UnixStream::connect(folder.path("socket")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn join(folder: &Folder, name: &str, priority: i32) -> Self {
        let mut client = Self::connect(folder);
        client.send(&json!({"type": "hello", "protocol": 1, "name": name, "priority": priority, "weight": 1}).to_string());
        assert_eq!(client.receive()["type"], "welcome");
        client
    }

    fn send(&self, line: &str) {
        self.0.get_ref().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut messages = (&mut self.0)
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["type"] != "alive").unwrap()
    }

    pub fn end_turn(&self) {
        self.send(DONE);
    }

    /// The budget of its next turn.
    pub fn take_turn(&mut self) -> Value {
        self.send(REQUEST);
        let grant = self.receive();
        assert_eq!(grant["type"], "grant");
        grant["budget_us"].clone()
    }
}

#[test]
fn a_turn_is_unlimited_until_another_client_comes_and_the_report_has_both() {
    let folder = Folder::new();
    let mut scheduler = folder.scheduler("--target 2 --lease 60000 --json report.json");
    let mut first = Client::join(&folder, "first", 0);
    assert_eq!(first.take_turn(), Value::Null);
    let mut second = Client::join(&folder, "se\u{1b}cond", 0);
    second.send(REQUEST);
    assert_eq!(first.receive()["type"], "recall");
    folder.await_client(|client| client["state"] == "waiting" && client["kernel"] == "k");
    first.send(DONE);
    assert_eq!(second.receive(), json!({"type": "grant", "budget_us": 2000}));

    scheduler.signal(Signal::INT);
    let mut shown = String::new();
    scheduler.0.stdout.take().unwrap().read_to_string(&mut shown).unwrap();
    assert!(scheduler.0.wait().unwrap().success() && !folder.path("socket").exists());
    assert!(shown.contains("100.0%") && shown.contains("se\\u{1b}cond"), "{shown}");
    let report: Value =
        serde_json::from_slice(&fs::read(folder.path("report.json")).unwrap()).unwrap();
    let [first, second] = [0, 1].map(|index| &report["clients"][index]);
    assert_eq!(["launches", "slices", "device_us", "turns"].map(|key| &first[key]), [1, 2, 30, 1]);
    assert!(first["pid"] == std::process::id() && second["waits"]["p99_us"].as_u64() > Some(0));
}

#[test]
fn a_client_that_stops_in_its_turn_holds_the_others_for_one_lease() {
    let folder = Folder::new();
    let _scheduler = folder.scheduler("--lease 200");
    let [mut stopped, mut other] = ["stopped", "other"].map(|name| Client::join(&folder, name, 0));
    let start = Instant::now();
    stopped.take_turn();
    for _ in 0..1000 {
        other.take_turn();
        assert!(start.elapsed() >= Duration::from_millis(200));
        other.send(DONE);
    }
    stopped.send(DONE);
    stopped.take_turn();
    let clients = folder.clients();
    assert_eq!(clients[0]["expired"], 1);
    assert!(clients[1]["waits"]["median_us"].as_u64() < Some(200_000));
}

// With this lease, a client that waited for it would time out.
#[test]
fn a_client_that_dies_or_sends_garbage_in_its_turn_loses_it_at_once() {
    let folder = Folder::new();
    let _scheduler = folder.scheduler("--lease 60000");
    let (mut other, long) = (Client::join(&folder, "other", 0), "x".repeat(5000));
    let mut half_a_line = Client::connect(&folder).0.into_inner();
    half_a_line.write_all(b"{\"type").unwrap();
    for (garbage, reason) in [
        (None, ""),
        (Some("\u{0}\u{ff}"), "that is no message"),
        (Some(r#"{"type": "grant"}"#), "unknown variant `grant`"),
        (Some(&long), "a line may have at most 4096 bytes"),
        (Some(REQUEST), "a request must follow `hello`, or the end of a turn"),
        (Some(r#"{"type": "status", "protocol": 2}"#), "it speaks protocol 1, and the client 2"),
    ] {
        let mut bad = Client::join(&folder, "bad", 0);
        bad.take_turn();
        other.send(REQUEST);
        if let Some(garbage) = garbage {
            bad.send(garbage);
            let refusal = bad.receive();
            assert!(refusal["reason"].as_str().unwrap().contains(reason), "{refusal}");
        } else {
            drop(bad);
        }
        assert_eq!(other.receive()["type"], "grant");
        other.send(DONE);
    }
}

#[test]
fn a_more_urgent_client_does_not_wait_for_the_lease() {
    let folder = Folder::new();
    let _scheduler = folder.scheduler("--lease 60000");
    let (mut slow, mut urgent) =
        (Client::join(&folder, "slow", -1), Client::join(&folder, "urgent", 0));
    slow.take_turn();
    urgent.take_turn();
    assert_eq!(folder.clients()[0]["overtaken"], 1);
}

#[test]
fn the_socket_is_its_owners_alone_unless_a_mode_is_given() {
    for (option, expected) in [("", 0o600), ("--mode 660", 0o660)] {
        let folder = Folder::new();
        let _scheduler = folder.scheduler(option);
        assert_eq!(
            fs::metadata(folder.path("socket")).unwrap().permissions().mode() & 0o777,
            expected
        );
    }
}

#[test]
fn a_stale_socket_is_reclaimed_and_a_live_one_or_a_file_is_not() {
    let folder = Folder::new();
    let live = folder.scheduler("");
    live.signal(Signal::STOP);
    let (code, shown) = folder.run("scheduler --socket socket");
    assert!(
        code == 2 && shown.contains("socket: cannot listen there: a scheduler, or another"),
        "{shown}"
    );
    live.signal(Signal::CONT);
    Client::join(&folder, "still served", 0);

    drop(live);
    assert!(folder.path("socket").exists());
    let _next = folder.scheduler("");
    Client::join(&folder, "served anew", 0);

    fs::write(folder.path("notes"), "mine").unwrap();
    let (code, shown) = folder.run("scheduler --socket notes");
    assert!(code == 2 && shown.contains("it exists, and is no socket"), "{shown}");
    assert_eq!(fs::read_to_string(folder.path("notes")).unwrap(), "mine");
}

#[test]
fn a_turn_is_unlimited_beside_a_dormant_client_until_that_asks() {
    let folder = Folder::new();
    let _scheduler = folder.scheduler("--dormant 0.01 --lease 60000");
    let (mut urgent, mut long) =
        (Client::join(&folder, "urgent", 1), Client::join(&folder, "long", 0));
    assert_eq!(long.take_turn(), Value::Null);
    assert_eq!(urgent.take_turn(), 1000);
    assert_eq!(long.receive()["type"], "recall");
}
