//! What `run` offers a large project: other shapes and schedules, coverage, waivers and a baseline.

use crate::folder::Folder;
use crate::program::{Checked, built};

pub fn other_shapes_and_schedules_find_more_and_leave_no_trace() {
    let program = built("project");
    for (option, kernel, kind, said) in [
        ("--vary", 0, "race", "(with 1 block of 64 in place of 4 blocks of 64)"),
        ("--schedules 3", 1, "order-dependence", "project.cu:15"),
    ] {
        let plain = Checked::new(&format!("{program} {kernel}"));
        let tried = Checked::new(&format!("{option} {program} {kernel}"));
        assert_eq!(plain.expect(0, &[]).run.stdout, tried.expect(1, &[said, option]).run.stdout);
        assert_eq!(tried.kinds(), [kind]);
    }
    Checked::new(&format!("--vary --schedules 3 {program} 3")).expect(0, &[]);
}

pub fn coverage_is_summed_over_processes() {
    let (folder, program) = (Folder::new(), built("project"));
    folder.write("all.sh", format!("{program} 0 && {program} 0 && {program} 1"));
    Checked::within(&folder, "--coverage out.info sh all.sh").expect(
        0,
        &[
            "1 barrier in a loop that never ran twice",
            "2 kernels never launched (`idle`, `overrun`)",
        ],
    );
    let records = folder.read("out.info");
    for record in
        ["FNDA:2,reverse", "FNDA:1,append", "FNDA:0,idle", "DA:9,512", "DA:15,64", "DA:19,0"]
    {
        assert!(records.lines().any(|line| line == record), "no {record} in {records}");
    }
}

pub fn a_baseline_or_a_waiver_excuses_only_its_own_finding() {
    let (folder, program) = (Folder::new(), built("project"));
    Checked::within(&folder, &format!("--print-waivers {program} 2"))
        .expect(1, &["project.cu:19\", kernel: \"overrun\""]);
    folder.write("old.json", folder.read("report.json"));
    folder.write(
        "waivers.yaml",
        "format: 1\nwaive: [{kind: out-of-bounds, function: overrun, reason: Meant.}]",
    );
    for (option, said, later) in [
        ("--baseline old.json", "1 old finding still there", "gone: out-of-bounds"),
        ("--waivers waivers.yaml", "reason: Meant.", "waiver 1 of waivers.yaml matches no finding"),
    ] {
        Checked::within(&folder, &format!("{option} {program} 2")).expect(0, &[said]);
        Checked::within(&folder, &format!("{option} --vary --sarif out.sarif {program} 0"))
            .expect(1, &[later]);
        assert_eq!(folder.json("out.sarif")["runs"][0]["results"][0]["ruleId"], "race");
    }
}
