//! The simulator's hardware profiles.

use serde_json::Value;
use similar_asserts::assert_eq;

use crate::Folder;

#[test]
fn the_built_in_cases_are_clean_on_each_profile_or_say_what_it_lacks() {
    let folder = Folder::new();
    folder.succeed("check -b sim:wave64 -b sim:simd16 -b sim:embedded --json report.json");
    let report: Value = serde_json::from_str(&folder.read("report.json")).unwrap();
    let results = report["results"].as_array().unwrap();
    assert!(results.iter().all(|result| result["notes"].is_null()));
    let skips = results.iter().filter_map(|result| {
        let [case, backend, reason] = ["case", "backend", "reason"].map(|key| result[key].as_str());
        Some(format!(
            "{} {}: {}",
            case?,
            backend?,
            reason.filter(|reason| !reason.contains("--large"))?
        ))
    });
    assert_eq!(
        skips.collect::<Vec<_>>(),
        [
            "runtime/denormals-in sim:embedded: the case needs denormals, and the device flushes them to zero",
            "runtime/denormals-out sim:embedded: the case needs denormals, and the device flushes them to zero",
            "clue/group-1024 sim:simd16: the case needs groups of 1024, and the device has at most 512",
            "clue/group-1024 sim:embedded: the case needs groups of 1024, and the device has at most 256",
            "tpc/mixed-group-1024 sim:simd16: the case needs groups of 1024, and the device has at most 512",
            "tpc/mixed-group-1024 sim:embedded: the case needs groups of 1024, and the device has at most 256",
            "vertex/denormals sim:embedded: the case needs denormals, and the device flushes them to zero",
            "vertex/sizes-group-1024 sim:simd16: the case needs groups of 1024, and the device has at most 512",
            "vertex/sizes-group-1024 sim:embedded: the case needs groups of 1024, and the device has at most 256",
        ]
    );
}

#[test]
fn a_launch_beyond_a_limit_fails_and_one_that_needs_doubles_is_skipped() {
    let folder = Folder::with_kernel(
        ".shared .u32 tile[9]; st.shared.u32 [tile], 0; add.f64 d, 1.0, 2.0;",
        "",
    );
    for (key, code, reason) in [
        ("max_group_size: 32", 0, ""),
        ("max_group_size: 31", 1, "cannot run in groups of [32, 1, 1]"),
        ("local_memory: 36", 0, ""),
        ("local_memory: 35", 1, "needs 36 bytes of local memory, and the device has 35"),
        ("global_memory: 256", 0, ""),
        ("global_memory: 255", 1, "out of memory"),
        ("f64: false", 3, "the kernel needs f64, and the device has none"),
    ] {
        folder.write("mine.yaml", format!("format: 1\n{key}"));
        let (given, result, shown) = folder.check("case.yaml -b sim:mine.yaml");
        assert!(
            given == code && result["reason"].as_str().unwrap_or("").contains(reason),
            "{key}: {shown}"
        );
    }
}

#[test]
fn a_real_gpus_profile_holds_as_many_cooperative_groups_as_its_multiprocessors_do() {
    for (profile, most) in
        [("t4", 40 * 16), ("a100", 108 * 32), ("l4", 58 * 24), ("h100", 132 * 32)]
    {
        for (groups, code) in [(most, 0), (most + 1, 1)] {
            let folder = Folder::with_kernel("", "");
            folder.replace(
                "case.yaml",
                "groups: 2",
                &format!("cooperative: true, groups: {groups}"),
            );
            let (given, _, shown) = folder.check(&format!("case.yaml -b sim:{profile}"));
            assert!(given == code && (code == 0 || shown.contains(&most.to_string())), "{shown}");
        }
    }
}

#[test]
fn a_module_for_a_newer_gpu_is_skipped() {
    let folder = Folder::with_kernel("", "");
    folder.replace("k.ptx", "sm_70", "sm_80");
    let verdicts = ["t4", "a100"]
        .map(|profile| folder.check(&format!("case.yaml -b sim:{profile}")).1["verdict"].clone());
    assert_eq!(verdicts, ["skip", "pass"]);
}

#[test]
fn a_launch_of_too_many_groups_is_refused_before_any_runs_even_in_slices() {
    let folder = Folder::with_kernel("trap;", "expect: {out: agree}");
    folder.replace("case.yaml", "groups: 2", "groups: [65536, 32768, 3]");
    for options in ["", "--slice 1000"] {
        let run = folder.run(&format!("check case.yaml -b sim -b sim:wave64 {options}"));
        let is_refused =
            run.stdout.contains("that is 6442450944 in all, and the limit is 4294967296");
        assert!(run.code == 1 && is_refused, "{run:?}");
    }
}

#[test]
fn without_64_bit_integers_only_the_cases_that_need_them_are_skipped() {
    let folder = Folder::new();
    folder.write("mine.yaml", "format: 1\ni64: false");
    let cases = "runtime/groups runtime/arguments vertex/one-track clue/empty-layers";
    folder.run(&format!("check {cases} -b sim:mine.yaml --json report.json"));
    let report = folder.json("report.json");
    let outcome = |case: &str| {
        let mut results = report["results"].as_array().unwrap().iter();
        let result = results.find(|result| result["case"] == case).unwrap();
        result["reason"].as_str().or(result["verdict"].as_str()).unwrap()
    };
    let reason = "the kernels need 64-bit integers, and the device has none";
    assert_eq!(Vec::from_iter(cases.split(' ').map(outcome)), ["pass", reason, "pass", reason]);
}

#[test]
fn a_bad_profile_is_refused_at_its_line() {
    let folder = Folder::new();
    for (text, refusal) in [
        ("format: 2\nnew: 1", "1:9: format: it is 2, and this coincide reads format 1"),
        ("f64: true", "1:1: missing field `format`"),
        (
            "format: 1\nsub_group_width: 24",
            "2:18: sub_group_width: it must be a power of two from 1 to 128",
        ),
        ("format: 1\nresident_groups: 0", "2:18: resident_groups: it must be from 1 to 1024"),
    ] {
        folder.write("mine.yaml", text);
        assert_eq!(folder.refusal("check -b sim:mine.yaml"), format!("mine.yaml:{refusal}"));
    }
    folder.write("mine.yaml", "format: 1\nsubgroup_width: 8");
    assert!(folder.refusal("check -b sim:mine.yaml").ends_with("did you mean `sub_group_width`?"));
    assert!(folder.refusal("check -b sim:gone.yaml").starts_with("gone.yaml: "));
    let misspelt = folder.run("check -b sim:wave46");
    assert!(
        misspelt.code == 3 && misspelt.stderr.contains("choose from warp32, wave64,"),
        "{misspelt:?}"
    );
}

#[test]
fn a_chain_is_skipped_where_groups_cannot_have_32_work_items() {
    let folder = Folder::new();
    folder.write("mine.yaml", "format: 1\nmax_group_size: 16");
    let (code, result, _) = folder.check("vertex/one-track -b sim:mine.yaml");
    assert!(
        code == 3
            && result["reason"] == "the case needs groups of 32, and the device has at most 16"
    );
}
