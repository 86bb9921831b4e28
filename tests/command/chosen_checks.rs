//! `--checks` and `--threads`.

use serde_json::{Value, json};
use similar_asserts::assert_eq;

use crate::Folder;

const RACE: &str = "st.u32 [own], t;\nld.u32 x, [out+4];";
const TICKETS: &str = ".global .u32 next; atom.add.u32 x, [next], 1;\nst.u32 [own], x;";
const ALL_BUT_RACE: &str = "out-of-bounds,misaligned,uninitialized,barrier-divergence,order-dependence,hang,arithmetic,aliasing";

fn kinds(result: &Value) -> Vec<&str> {
    let findings = result["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_kind_is_reported_only_if_it_is_chosen() {
    let folder = Folder::with_kernel(RACE, "");
    for checks in ["race", "hang,race", "default", "all"] {
        let (code, result, _) = folder.check(&format!("case.yaml -b sim --checks {checks}"));
        assert_eq!((code, kinds(&result)), (1, vec!["race"]), "{checks}");
    }
    for checks in ["none", ALL_BUT_RACE] {
        let (code, result, _) = folder.check(&format!("case.yaml -b sim --checks {checks}"));
        assert_eq!((code, kinds(&result)), (0, vec![]), "{checks}");
    }
}

#[test]
fn a_kind_that_is_off_leaves_no_note_and_no_waived_finding() {
    let waived = Folder::with_kernel(RACE, "waive: [{kind: race, at: 'k.ptx:4', reason: meant}]");
    for folder in [waived, Folder::with_kernel("st.u32 [out], 1;", "")] {
        let (code, result, _) = folder.check("case.yaml -b sim --checks hang");
        assert_eq!((code, &result["notes"], &result["waived"]), (0, &Value::Null, &Value::Null));
    }
}

#[test]
fn a_wrong_result_and_a_hang_fail_with_no_checks() {
    let (code, result, _) = Folder::with_wrong_kernel().check("case.yaml -b sim --checks none");
    assert_eq!((code, kinds(&result)), (1, vec!["mismatch"]));

    let spin = ".reg .pred p; again: ld.volatile.u32 x, [out]; setp.eq.u32 p, x, 0; @p bra again;";
    let folder = Folder::with_kernel(spin, "");
    assert_eq!(kinds(&folder.check("case.yaml -b sim --checks hang").1), ["hang"]);
    let (code, result, _) = folder.check("case.yaml -b sim --checks none --timeout 60");
    assert_eq!((code, &result["verdict"], kinds(&result)), (1, &json!("fail"), vec![]));
    assert!(result["reason"].is_string(), "{result}");
}

#[test]
fn every_report_says_which_checks_were_off() {
    let folder = Folder::with_kernel(RACE, "");
    let (_, result, shown) = folder
        .check(&format!("case.yaml -b sim --checks {ALL_BUT_RACE} --junit r.xml --html r.html"));
    assert!(shown.ends_with(" s, with these checks off: race\n"), "{shown}");
    assert_eq!(folder.json("report.json")["checks_off"], json!(["race"]));
    assert_eq!(result["checks_off"], json!(["race"]));
    assert_eq!(
        result["replay"],
        format!("coincide check case.yaml -b sim:warp32 --checks {ALL_BUT_RACE}")
    );
    assert!(folder.read("r.xml").contains(r#"name="checks_off" value="race""#));
    let page = folder.read("r.html");
    assert!(page.contains("checks were off: race") && !page.contains("all that ran has passed"));
}

#[test]
fn a_full_pass_mentions_no_checks_and_differs_from_a_pass_with_fewer() {
    let folder = Folder::with_kernel("st.u32 [own], t;", "");
    let shown = folder.succeed("check case.yaml -b sim --checks default --json full.json");
    assert!(!shown.contains("checks") && !folder.read("full.json").contains("checks"), "{shown}");
    folder.succeed(&format!("check case.yaml -b sim --checks {ALL_BUT_RACE} --json fewer.json"));
    let run = folder.run("diff full.json fewer.json");
    assert!(run.code == 1 && run.stdout.contains("+ the check `race` was off"), "{run:?}");
}

#[test]
fn further_schedules_run_only_if_a_check_needs_them_or_they_are_asked_for() {
    let folder = Folder::with_kernel("st.u32 [own], t;", "");
    for (options, count) in [
        ("--checks none", 1),
        ("--checks out-of-bounds,hang", 1),
        ("--checks race", 2),
        ("--checks order-dependence", 2),
        ("--checks none --schedules 2", 2),
        ("--checks none --threads 2 --schedules 3", 3),
    ] {
        let (_, result, _) = folder.check(&format!("case.yaml -b sim {options}"));
        assert_eq!(result["schedules"]["count"], count, "{options}");
        assert_eq!(result["replay"], format!("coincide check case.yaml -b sim:warp32 {options}"));
    }
}

#[test]
fn an_output_that_is_compared_with_nothing_does_not_agree() {
    let folder = Folder::with_kernel(TICKETS, "expect: {out: agree}");
    let (code, result, _) = folder.check("case.yaml -b sim --checks order-dependence");
    assert_eq!((code, kinds(&result)), (1, vec!["order-dependence"]));
    for checks in ["none", "race"] {
        let (code, result, shown) = folder.check(&format!("case.yaml -b sim --checks {checks}"));
        assert_eq!((code, &result["verdict"]), (3, &json!("skip")));
        assert!(shown.contains("and the check `order-dependence`"), "{shown}");
    }
}

#[test]
fn a_known_failure_is_not_called_fixed_while_its_check_is_off() {
    let folder = Folder::with_kernel(RACE, "");
    folder.write("known.yaml", "- {reason: it races}");
    let (code, result, _) = folder.check("case.yaml -b sim --known known.yaml --checks race");
    assert_eq!((code, &result["verdict"]), (0, &json!("known")));
    let (code, result, _) = folder.check("case.yaml -b sim --known known.yaml --checks none");
    assert_eq!((code, &result["verdict"]), (0, &json!("pass")));
    // No check could have failed this case, so the entry is out of date.
    assert_eq!(folder.check("vertex/empty -b scalar --known known.yaml --checks none").0, 1);
}

#[test]
fn shards_must_share_their_checks_but_not_their_threads() {
    let folder = Folder::with_kernel("st.u32 [own], t;", "");
    folder.write("other.yaml", folder.read("case.yaml"));
    let shard = |index: u32, options: &str| {
        let cases = "check case.yaml other.yaml -b sim";
        folder.succeed(&format!("{cases} --shard {index}/2 --json {index}.json {options}"));
    };
    shard(1, "--checks race,hang");
    shard(2, "");
    assert!(folder.refusal("merge 1.json 2.json").contains("other --checks than 1.json"));
    shard(2, "--checks hang,race --threads 1");
    let shown = folder.succeed("merge 1.json 2.json --json all.json");
    assert!(shown.contains("with these checks off: out-of-bounds, "), "{shown}");
    assert_eq!(folder.json("all.json")["checks_off"], folder.json("1.json")["checks_off"]);
}

#[test]
fn a_benchmark_takes_both_options_and_has_a_baseline_for_each_choice() {
    let bench = "bench case.yaml -b sim --seconds 0.01";
    let racy = Folder::with_kernel(RACE, "");
    assert_eq!(racy.run(bench).code, 1);
    assert!(racy.succeed(&format!("{bench} --checks none")).contains("checks off: race, "));

    let folder = Folder::with_kernel("st.u32 [own], t;", "");
    folder.succeed(&format!("{bench} --json full.json"));
    for options in ["--checks none", "--threads 1"] {
        assert_eq!(folder.run(&format!("{bench} {options} --baseline full.json")).code, 3);
    }
}

#[test]
fn findings_are_the_same_for_any_number_of_threads() {
    let folder = Folder::with_kernel(RACE, "");
    let [one, many] =
        [1, 16].map(|threads| folder.check(&format!("case.yaml -b sim --threads {threads}")).1);
    assert_eq!((kinds(&one), &one["findings"]), (vec!["race"], &many["findings"]));
}

#[test]
fn bad_values_are_refused_with_the_choices() {
    let folder = Folder::new();
    for command in ["check", "bench", "submit --slurm --shards 2 --out run --"] {
        for checks in ["races", "race,mismatch", "race,", "''"] {
            let message = folder.refusal(&format!("{command} vertex --checks {checks}"));
            assert!(message.contains("choose from race, out-of-bounds, "), "{message}");
        }
        for threads in ["0", "1025", "many"] {
            let message = folder.refusal(&format!("{command} vertex --threads {threads}"));
            assert!(message.contains("from 1 to 1024"), "{message}");
        }
    }
}
