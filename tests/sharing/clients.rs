//! The command and the library as clients.

use std::fs;

use coincide::chain::{Chain, Pipeline, RunOptions, Settings, Wanted};
use coincide::chains::VertexChain;
use coincide::compare::compare;
use coincide::{Registry, Share, Stop, Target};
use rustix::process::Signal;

use crate::protocol::Client;
use crate::{Folder, finish};

const CASES: &str = "runtime/ids runtime/threads vertex/pileup-50 clue/blobs";

#[test]
fn two_runs_share_a_device_slice_by_slice_and_give_the_golden_bits() {
    let folder = Folder::new();
    let _scheduler = folder.scheduler("--target 0.2");
    let _company = Client::join(&folder, "company", 0);
    let runs = ["--priority -1", "--weight 3 --slice 7"]
        .map(|options| folder.start(&format!("check {CASES} -b sim --scheduler socket {options}")));
    for (code, shown) in runs.map(finish) {
        assert!(code == 0 && shown.contains("4 passed") && !shown.contains("warning"), "{shown}");
    }
    let clients = folder.clients();
    let low = clients.iter().find(|client| client["priority"] == -1).unwrap();
    assert_eq!([&low["name"], &low["state"]], ["check on sim:warp32", "gone"]);
    let [launches, slices, turns] = ["launches", "slices", "turns"].map(|key| low[key].as_u64());
    assert!(slices > launches && launches > Some(50) && turns > Some(10), "{low}");
    assert!(
        clients
            .iter()
            .any(|client| client["weight"] == 3 && client["device_us"].as_u64() > Some(0))
    );
}

#[test]
fn clients_warn_and_finish_when_the_scheduler_dies_or_stops() {
    for (signal, cause) in [(Signal::KILL, "it has gone"), (Signal::STOP, "it does not answer")] {
        let folder = Folder::new();
        let scheduler = folder.scheduler("--lease 2000");
        let mut holder = Client::join(&folder, "holder", 0);
        let run = folder.start(&format!("check {CASES} -b sim --scheduler socket --repeat 20"));
        folder.await_client(|client| client["turns"].as_u64() > Some(0));
        holder.take_turn();
        scheduler.signal(signal);
        let (code, shown) = finish(run);
        let warning = format!("warning: going on without the scheduler at socket: {cause}");
        assert!(code == 0 && shown.matches(&warning).count() == 1, "{shown}");
    }
}

#[test]
fn reco_gives_the_same_files_with_slices_and_a_scheduler() {
    let folder = Folder::new();
    let _scheduler = folder.scheduler("");
    assert_eq!(folder.run("generate vertex --events 5 --out in.csv").0, 0);
    for options in ["plain", "shared -b sim --slice 2 --scheduler socket --priority 4"] {
        assert_eq!(folder.run(&format!("reco vertex in.csv --out {options}")).0, 0);
    }
    let [plain, shared] =
        ["plain", "shared"].map(|name| fs::read(folder.path(name).join("vertices.csv")).unwrap());
    assert!(plain == shared && folder.clients()[0]["priority"] == 4);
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
    let (folder, input) = (
        Folder::new(),
        VertexChain.generator(&Settings::new()).unwrap().batch(&VertexChain.input(), 1, 3).unwrap(),
    );
    let (target, share) = (
        Registry::builtin().find(&["sim"]).unwrap().targets.remove(0),
        Share::new(folder.path("socket"), "mine"),
    );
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
    for _ in 0..2 {
        other.take_turn();
        other.end_turn();
        run();
    }
}
