//! `coincide explain`, where it needs no compiler.

use similar_asserts::assert_eq;

use crate::Folder;

/// The exit code, and what follows `cause: `.
fn cause(folder: &Folder, arguments: &str) -> (i32, String) {
    let run = folder.run(&format!("explain {arguments}"));
    let cause = run.stdout.lines().find_map(|line| line.strip_prefix("cause: "));
    (run.code, cause.unwrap_or_else(|| panic!("{run:?}")).to_owned())
}

#[test]
fn a_fault_an_order_and_a_wrong_expectation_are_told_apart() {
    let zeros = format!("expect: {{out: {{values: {:?}}}}}", [0; 64]);
    for (body, expected) in [
        ("st.u32 [out], t;", "a fault in the kernel: race at k.ptx:4"),
        ("SPIN: bra SPIN;", "a fault in the kernel: hang at k.ptx:4"),
        (
            "trap;",
            "a fault in the kernel: k.ptx:4: in `k`, work-item 0 of group 0: the kernel trapped",
        ),
        ("atom.exch.b32 x, [out], t;", "an order: order-dependence at k.ptx:4"),
        (
            "st.u32 [own], t;",
            "not found: the simulator gives the same as the device, so look at the algorithm and at the expected values",
        ),
    ] {
        let folder = Folder::with_kernel(body, &zeros);
        assert_eq!(cause(&folder, "case.yaml -b sim"), (1, expected.to_owned()));
        assert_eq!(folder.run("check case-explained -b sim").code, 1);
    }
}

#[test]
fn where_all_is_right_nothing_is_written() {
    let folder = Folder::new();
    assert_eq!(
        cause(&folder, "vertex/one-track -b scalar"),
        (0, "not found: there is nothing to explain".into())
    );
    assert_eq!(folder.list("."), [""; 0]);
}

#[test]
fn flushed_denormals_in_a_chain_are_named_and_shrunk_to_the_track_that_has_them() {
    let folder = Folder::new();
    let track = |row| format!("{},{row},{},1\n", row / 20, if row == 37 { 1e-20 } else { 0.01 });
    folder
        .write("tracks.csv", format!("event,z,ez,pt\n{}", (0..80).map(track).collect::<String>()));
    folder.write(
        "mine.yaml",
        "format: 1\nchain: vertex\ninput: {file: tracks.csv}\ngolden: reference",
    );
    assert_eq!(
        cause(&folder, "mine.yaml -b sim:embedded"),
        (1, "a float mode: flushed denormals reproduces the difference".into())
    );
    assert_eq!(folder.list("mine-explained"), ["case.yaml", "explanation.txt", "input.csv"]);
    assert_eq!(folder.read("mine-explained/input.csv"), "event,z,ez,pt\n0,37.0,1e-20,1.0\n");
    assert!(
        folder.read("mine-explained/explanation.txt").contains("first difference: stage `select`")
    );
    assert_eq!(
        ["sim", "sim:embedded"].map(|on| folder.run(&format!("check mine-explained -b {on}")).code),
        [0, 1]
    );
}

#[test]
fn nothing_is_ever_written_over() {
    let folder = Folder::with_kernel("st.u32 [out], t;", "");
    folder.write("case-explained/mine", "kept");
    folder.run("explain case.yaml -b sim");
    assert_eq!(folder.list("."), ["case-explained", "case-explained-2", "case.yaml", "k.ptx"]);
    assert_eq!(
        folder.refusal("explain case.yaml -b sim --out case-explained"),
        "case-explained: it must be a new folder, or an empty one by its name"
    );
    assert!(folder.refusal("explain vertex -b sim").contains("name one, such as `vertex/"));
}

#[test]
fn the_replay_command_fails_where_only_a_seeded_order_does() {
    let lost_update = ".reg .pred p; rem.u32 x, t, 32; setp.ne.u32 p, x, 0; @p ret;
        atom.or.b32 x, [out], 0; add.u32 x, x, 1; atom.exch.b32 x, [out], x;";
    let folder = Folder::with_kernel(lost_update, "expect: {out: agree}");
    folder.replace("case.yaml", "groups: 2", "groups: 16");
    assert_eq!(folder.run("check case.yaml -b sim").code, 0);
    let shown = folder.run("explain case.yaml -b sim --out=-new/.").stdout;
    let replay = shown.lines().find_map(|line| line.strip_prefix("replay: coincide ")).unwrap();
    assert!(shown.contains("cause: an order") && folder.run(replay).code == 1, "{shown}");
}

#[test]
fn a_waiver_holds_in_the_stand_alone_case() {
    let folder = Folder::with_kernel(
        "st.u32 [out], t;\nld.u32 x, [out+256];",
        "waive: [{kind: race, at: 'sub/k.ptx:4', reason: meant}, {kind: order-dependence, at: 'k.ptx:4', reason: meant}]",
    );
    folder.write("sub/k.ptx", folder.read("k.ptx"));
    folder.replace("case.yaml", "source: k", "source: sub/k");
    folder.run("explain case.yaml -b sim");
    let (_, result, shown) = folder.check("case-explained -b sim");
    assert!(
        result["findings"].as_array().unwrap().len() == 1 && shown.contains("waived: "),
        "{shown}"
    );
}
