//! How the simulator's findings are judged, shown and reported.

use serde_json::json;
use similar_asserts::assert_eq;

use crate::Folder;

const RACE: &str = "st.u32 [own], t;\nld.u32 x, [out+4];";
const TICKETS: &str = ".global .u32 next; atom.add.u32 x, [next], 1;\nst.u32 [own], x;";

#[test]
fn a_race_is_shown_with_both_lines_a_hint_and_the_replay_command() {
    let (code, result, shown) =
        Folder::with_kernel(RACE, "").check("case.yaml -b sim --schedules 3 --seed 41");
    let failure = &shown[shown.find("fail: ").unwrap()..shown.rfind("\n\n").unwrap()];
    assert_eq!(
        failure,
        "\
fail: case.yaml on sim:warp32
  race: k.ptx:5: in `k`, work-item 0 of group 0: it reads `out[1]`, which work-item 1 of group 0 wrote at k.ptx:4, and nothing orders the two
     --> k.ptx:5:1
      |
    5 | ld.u32 x, [out+4];
      | ^^^^^^^^^^^^^^^^^^ read by work-item 0 of group 0
      |
     ::: k.ptx:4:1
      |
    4 | st.u32 [own], t;
      | ---------------- written by work-item 1 of group 0
    help: put a barrier or `__syncwarp()` between them; lanes do not run in lock step
  replay: coincide check case.yaml -b sim:warp32 --schedules 3 --seed 41"
    );
    let other = json!({
        "file": "k.ptx", "line": 4, "column": 0, "text": "st.u32 [own], t;",
        "label": "written by work-item 1 of group 0",
    });
    assert_eq!((code, &result["findings"][0]["marks"][1]), (1, &other));
    assert_eq!(result["schedules"], json!({"count": 3, "seed": 41}));
}

#[test]
fn a_race_is_waived_at_either_line_and_hides_no_other() {
    for line in [4, 5] {
        let waiver = format!("waive: [{{kind: race, at: 'k.ptx:{line}', reason: meant}}]");
        assert_eq!(Folder::with_kernel(RACE, &waiver).check("case.yaml -b sim").0, 0);
    }
    let waiver = "waive: [{kind: race, at: 'k.ptx:4', reason: meant}]";
    let two = "ld.u32 x, [out];\nld.u32 x, [out+4];\nst.u32 [own], t;";
    let (code, result, _) =
        Folder::with_kernel(two, waiver).check("case.yaml -b sim --schedules 1");
    assert_eq!((code, &result["findings"][0]["marks"][1]["line"]), (1, &json!(5)));
}

#[test]
fn stores_of_one_value_pass_with_a_note() {
    let (code, result, shown) =
        Folder::with_kernel("st.u32 [out], 1;", "").check("case.yaml -b sim");
    assert_eq!(
        (code, &result["findings"], &result["notes"][0]["line"]),
        (0, &json!([]), &json!(4))
    );
    assert!(shown.contains("note: case.yaml on sim:warp32\n  race: k.ptx:4: "), "{shown}");
}

#[test]
fn outputs_that_follow_the_order_fail_unless_there_is_one_schedule_or_the_order_is_free() {
    let forward: Vec<u32> = (0..64).collect();
    for expectation in ["agree".to_owned(), format!("{{values: {forward:?}}}")] {
        let folder = Folder::with_kernel(TICKETS, &format!("expect: {{out: {expectation}}}"));
        let (code, result, _) = folder.check("case.yaml -b sim");
        let [finding] = &result["findings"].as_array().unwrap()[..] else { panic!("{result}") };
        assert_eq!((code, &finding["kind"]), (1, &json!("order-dependence")));
        assert_eq!(
            finding["message"],
            "k.ptx:5: `out[0]`: forward order gives 0, reverse order gives 63, 63 apart; 64 of 64 elements differ"
        );
        assert_eq!(finding["marks"][1]["label"], "the order of execution matters here");
        assert_eq!(folder.check("case.yaml -b sim -b sim:wave64 --schedules 1").0, 0);
    }
    let free = Folder::with_kernel(TICKETS, "expect: {out: {agree: true, unordered: true}}");
    assert_eq!(free.check("case.yaml -b sim --schedules 9").0, 0);
}

#[test]
fn what_follows_the_order_is_not_blessed() {
    let folder = Folder::with_kernel(TICKETS, "expect: {out: {file: out.npy}}");
    assert_eq!(folder.run("bless case.yaml -b sim").code, 1);
    assert!(!folder.path("out.npy").exists());
}

#[test]
fn a_launch_of_no_groups_runs_nothing_and_leaves_its_output_unwritten() {
    let folder = Folder::with_kernel("st.u32 [own], t;", "expect: {out: agree}");
    folder.replace("case.yaml", ", fill: 0", "");
    assert_eq!(folder.check("case.yaml -b sim").0, 0);
    folder.replace("case.yaml", "groups: 2", "groups: 0");
    let (code, result, _) = folder.check("case.yaml -b sim");
    assert_eq!((code, &result["findings"][0]["message"]), (1, &json!("`out[0]` is never written")));
}
