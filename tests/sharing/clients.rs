//! The command and the library as clients.

use std::process::Child;
use std::time::Duration;
use std::{fs, thread};

use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::VertexChain;
use coincide::compare::compare;
use coincide::{Registry, Share, Stop, Target};
use rustix::process::{Pid, Signal, kill_process};

use crate::protocol::Client;
use crate::slices::with_kernel;
use crate::{Folder, finish};

/// A folder with `events`, and what the scalar engine makes of them.
fn with_events(events: u32) -> Folder {
    let folder = Folder::new();
    assert_eq!(folder.run(&format!("generate vertex --events {events} --out in.csv")).0, 0);
    assert_eq!(folder.run("reco vertex in.csv --out expected").0, 0);
    folder
}

/// A client on the simulator, which is there on every machine and has a grid to slice.
fn start_reco(folder: &Folder, out_and_options: &str) -> Child {
    folder.start(&format!("reco vertex in.csv -b sim --scheduler socket --out {out_and_options}"))
}

fn assert_right(folder: &Folder, out: &str) {
    for file in ["vertices.csv", "tracks.csv"] {
        let read = |name| fs::read(folder.path(name).join(file)).unwrap();
        assert!(read(out) == read("expected"), "{out}/{file}");
    }
}

#[test]
fn two_runs_share_a_device_slice_by_slice_and_give_the_right_bits() {
    let folder = with_events(10);
    let _scheduler = folder.scheduler("--target 0.2");
    let _company = Client::join(&folder, "company", 0);
    let runs = ["a --priority -1", "b --weight 3 --slice 7"].map(|rest| start_reco(&folder, rest));
    for ((code, shown), out) in runs.map(finish).into_iter().zip(["a", "b"]) {
        assert!(code == 0 && !shown.contains("warning"), "{shown}");
        assert_right(&folder, out);
    }
    let clients = folder.clients();
    let low = clients.iter().find(|client| client["priority"] == -1).unwrap();
    assert_eq!([&low["name"], &low["state"]], ["reco on sim:warp32", "gone"]);
    let [launches, slices, turns] = ["launches", "slices", "turns"].map(|key| low[key].as_u64());
    assert!(
        slices > launches.map(|launches| 5 * launches) && launches > Some(5) && turns > Some(0),
        "{low}"
    );
    assert!(
        clients
            .iter()
            .any(|client| client["weight"] == 3 && client["device_us"].as_u64() > Some(0))
    );
}

#[test]
fn clients_warn_and_finish_when_the_scheduler_dies_or_stops() {
    for (signal, cause) in [(Signal::KILL, "it has gone"), (Signal::STOP, "it does not answer")] {
        let folder = with_events(50);
        let scheduler = folder.scheduler("--lease 2000");
        let mut holder = Client::join(&folder, "holder", 0);
        let run = start_reco(&folder, "out");
        folder.await_client(|client| client["turns"].as_u64() > Some(0));
        holder.take_turn();
        scheduler.signal(signal);
        let (code, shown) = finish(run);
        let warning = format!("warning: going on without the scheduler at socket: {cause}");
        assert!(code == 0 && shown.matches(&warning).count() == 1, "{shown}");
        assert_right(&folder, "out");
    }
}

#[test]
fn a_client_that_is_stopped_while_it_waits_stays_with_the_scheduler() {
    let folder = with_events(50);
    let _scheduler = folder.scheduler("--lease 500");
    let mut holder = Client::join(&folder, "holder", 0);
    let run = start_reco(&folder, "out");
    folder.await_client(|client| client["turns"].as_u64() > Some(0));
    holder.take_turn();
    folder.await_client(|client| client["state"] == "waiting");
    kill_process(Pid::from_child(&run), Signal::STOP).unwrap();
    thread::sleep(Duration::from_secs(4));
    holder.end_turn();
    kill_process(Pid::from_child(&run), Signal::CONT).unwrap();
    let (code, shown) = finish(run);
    assert!(code == 0 && !shown.contains("warning"), "{shown}");
}

#[test]
fn check_joins_with_every_backend_but_the_simulator_which_still_sees_races() {
    let folder = with_kernel("ld.global.u32 x, [out]; st.global.u32 [out], g;", "agree");
    let _scheduler = folder.scheduler("");
    let _company = Client::join(&folder, "company", 0);
    let (code, shown) = folder.run("check case.yaml -b sim --scheduler socket");
    assert!(code == 1 && shown.contains("race"), "{shown}");
    assert_eq!(folder.run("check vertex/pileup-50 -b scalar --scheduler socket").0, 0);
    let mut names =
        Vec::from_iter(folder.clients().iter().map(|client| client["name"].to_string()));
    names.sort();
    assert_eq!(names, [r#""check on scalar""#, r#""company""#]);
}

#[test]
fn a_lock_on_the_sockets_folder_does_not_keep_a_scheduler_from_starting() {
    let folder = Folder::new();
    let locked = fs::File::open(folder.path(".")).unwrap();
    locked.lock().unwrap();
    let _scheduler = folder.scheduler("");
    assert!(folder.clients().is_empty());
}

#[test]
fn a_scheduler_that_is_not_there_is_an_error_before_the_run() {
    let folder = Folder::new();
    let (code, shown) = folder.run("check vertex/empty -b scalar --scheduler socket");
    assert!(
        code == 3 && shown.starts_with("error: socket: no scheduler can be reached there"),
        "{shown}"
    );
    assert_eq!(folder.run("check vertex/empty --priority 1").0, 2);
    assert_eq!(folder.run("check vertex/empty --scheduler socket --weight 0").0, 2);
}

#[test]
fn a_library_client_gives_its_turn_back_when_it_has_nothing_to_do() {
    // With the higher priority, it begins its turns ahead of their grants.
    [0, 1].into_iter().for_each(take_turns_with_another_client);
}

fn take_turns_with_another_client(priority: i32) {
    let (folder, input) = (
        Folder::new(),
        VertexChain.generator(&Settings::new()).unwrap().batch(&VertexChain.input(), 1, 3).unwrap(),
    );
    let (target, mut share) = (
        Registry::builtin().find(&["sim"]).unwrap().targets.remove(0),
        Share::new(folder.path("socket"), "mine"),
    );
    share.priority = priority;
    assert!(matches!(target.scheduled(&share), Err(Stop::Unavailable(_))));
    let _scheduler = folder.scheduler("--target 10000 --lease 60000");
    let pipeline = |target: &Target| {
        Pipeline::new(
            &target.open().unwrap(),
            &VertexChain,
            &Settings::new(),
            &RunOptions::default(),
        )
        .unwrap()
    };
    let (expected, mut shared) = (
        pipeline(&target).run(&input, Wanted::Final).unwrap(),
        pipeline(&target.scheduled(&share).unwrap()),
    );
    let mut run =
        || assert!(compare(&expected[0], &shared.run(&input, Wanted::Final).unwrap()[0]).is_none());

    run();
    assert_eq!(folder.clients()[0]["turns"], 1);
    // Its unlimited turn is recalled, and its next one ends with its work.
    let mut other = Client::join(&folder, "other", 0);
    for _ in 0..4 {
        other.take_turn();
        other.end_turn();
        run();
    }
    assert_ne!(folder.clients()[0]["state"], "gone");
}
